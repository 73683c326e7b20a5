use ed25519_dalek::{Signer, SigningKey};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tranchelock_audit::{Position, is_signed_by};
use tranchelock_types::Cluster;

use crate::{
    Quantity,
    ledger::{encode_address, payments::Charge},
    vault::{Vault, format_asset_id},
};

const VERSION: u32 = 1;

/// The guard's signed attestation that `transaction` paid invoice `id`, as allowed by `decision_entry`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    pub version: u32,
    pub receipt_id: String,
    /// `true` on localnet, where assets have no value.
    #[serde(rename = "referenceAdapter")]
    pub reference_adapter: bool,
    pub genesis_hash: String,
    pub vault: String,
    /// With `sequence`, identifies the payment on chain.
    pub created_slot: u64,
    pub sequence: u64,
    pub id: String,
    pub to: String,
    pub amount: Quantity,
    /// `SOL`, or the mint's address.
    pub asset: String,
    pub transaction: String,
    pub decision_entry: Position,
    pub signer: String,
    pub signature: String,
}

impl Receipt {
    pub(crate) fn issue(
        vault: &Vault,
        charge: &Charge,
        confirmed_payment: &tranche_lock::state::Payment,
        transaction: &str,
        key: &SigningKey,
    ) -> Self {
        let reference_adapter = vault.cluster == Cluster::Localnet;
        let digest = Sha256::digest(format!("{transaction} {}", confirmed_payment.sequence));
        let mut receipt = Self {
            version: VERSION,
            receipt_id: format!("{}_{}", if reference_adapter { "ref" } else { "rcpt" }, hex::encode(&digest[..12])),
            reference_adapter,
            genesis_hash: vault.genesis_hash.clone(),
            vault: vault.address.to_string(),
            created_slot: confirmed_payment.created_slot,
            sequence: confirmed_payment.sequence,
            id: charge.proposal.id.clone(),
            to: charge.proposal.to.clone(),
            amount: charge.proposal.amount,
            asset: format_asset_id(&vault.asset),
            transaction: transaction.to_owned(),
            decision_entry: charge.decision.clone(),
            signer: encode_address(key),
            signature: String::new(),
        };
        receipt.signature = bs58::encode(key.sign(&receipt.build_signed_message()).to_bytes()).into_string();
        receipt
    }

    /// Whether `signature` is valid for `signer`. The caller must decide whether to trust `signer`.
    pub fn is_signed(&self) -> bool {
        self.version == VERSION && is_signed_by(&self.signer, &self.signature, &self.build_signed_message())
    }

    /// Serializes every field except `signature`, in order. The 0xFF prefix cannot start a transaction message.
    fn build_signed_message(&self) -> Vec<u8> {
        let Self {
            version,
            receipt_id,
            reference_adapter,
            genesis_hash,
            vault,
            created_slot,
            sequence,
            id,
            to,
            amount,
            asset,
            transaction,
            decision_entry,
            signer,
            signature: _,
        } = self;
        let fields = json!([
            version,
            receipt_id,
            reference_adapter,
            genesis_hash,
            vault,
            created_slot,
            sequence,
            id,
            to,
            amount,
            asset,
            transaction,
            decision_entry.sequence,
            decision_entry.hash,
            signer
        ]);
        [b"\xff", format!("tranchelock receipt\n{fields}").as_bytes()].concat()
    }
}
