//! All signing with the oracle's key, and the preconditions of each signature.

mod error;
mod node;

pub use error::AttestError;
pub use node::{Node, VaultSnapshot};
use serde::{Deserialize, Serialize};
use solana_pubkey::Pubkey;
use tranche_lock::Payload;
use tranchelock_audit::{Position, Seal};
use tranchelock_grader::{Isolation, Pass};
use tranchelock_oracle_protocol::{
    api::{Signed, SubmissionId},
    signing::Statement,
};
use tranchelock_rpc::Signer;
use tranchelock_sdk::{Error, tranche::Proof};
use tranchelock_types::Digest;

/// A serializable [`Pass`]. It is created only by the grader, or by decrypting a record with the storage key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassRecord {
    spec_hash: Digest,
    submission_hash: Digest,
    isolation: Isolation,
}

impl From<&Pass> for PassRecord {
    fn from(pass: &Pass) -> Self {
        let (spec_hash, submission_hash) = (Digest(pass.spec_hash()), Digest(pass.submission_hash()));
        Self { spec_hash, submission_hash, isolation: pass.isolation() }
    }
}

impl PassRecord {
    pub fn isolation(&self) -> Isolation {
        self.isolation
    }
}

/// The only owner of the oracle's signer.
pub struct Attester {
    signer: Signer,
    pub node: Node,
}

impl Attester {
    pub fn new(signer: Signer, node: Node) -> Self {
        Self { signer, node }
    }

    pub fn get_address(&self) -> Pubkey {
        self.signer.address()
    }

    /// Builds the release payload for `id`. Fails unless the vault in `snapshot` has `id.nonce`, has this oracle as its
    /// `oracle`, and can release milestone `id.index`.
    pub fn build_payload(&self, snapshot: &VaultSnapshot, id: &SubmissionId) -> Result<Payload, AttestError> {
        let vault = snapshot.get_vault(id.to_vault_id())?;
        if vault.oracle != self.get_address() {
            return Err(AttestError::WrongOracle(vault.oracle));
        }
        vault
            .build_release_payload(&id.vault, id.index, id.submission_hash.0, snapshot.unix_time)
            .map_err(AttestError::NotDue)
    }

    pub async fn check_isolation(&self, isolation: Isolation) -> Result<(), AttestError> {
        if isolation == Isolation::LocalDev && self.node.is_public().await? {
            return Err(AttestError::LocalDevOnPublicCluster);
        }
        Ok(())
    }

    /// Refetches the vault at `min_slot` or later, and signs the payload if it still matches `pass_record`.
    pub async fn sign_proof(
        &self,
        pass_record: &PassRecord,
        id: &SubmissionId,
        min_slot: u64,
    ) -> Result<Proof, AttestError> {
        let ((), snapshot) =
            tokio::try_join!(self.node.check_cluster(), self.node.fetch_vault_snapshot(&id.vault, min_slot))?;
        self.check_isolation(pass_record.isolation).await?;
        let payload = self.build_payload(&snapshot, id)?;
        if (payload.milestone_spec_hash, payload.submission_hash)
            != (pass_record.spec_hash.0, pass_record.submission_hash.0)
        {
            return Err(AttestError::OtherWork);
        }
        Ok(Proof { payload, signature: self.signer.sign(&payload.to_bytes()).await?, oracle: self.get_address() })
    }

    pub async fn sign_statement<S: Statement>(&self, statement: &S) -> Result<Signed, Error> {
        let statement = serde_json::to_string(statement).expect("a `Statement` serializes to JSON");
        Ok(Signed {
            signature: self.signer.sign(&S::build_message(&statement)).await?,
            statement,
            oracle: self.get_address(),
        })
    }

    pub async fn sign_audit_seal(&self, position: Position) -> Result<Seal, Error> {
        let signature = self.signer.sign(&position.build_seal_message()).await?;
        Ok(Seal::new(position, self.get_address().to_bytes(), *signature.as_array()))
    }
}
