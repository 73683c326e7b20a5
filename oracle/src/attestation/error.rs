use solana_pubkey::Pubkey;
use tranche_lock::VaultError;
use tranchelock_sdk::Error;
use tranchelock_types::{CommandError, Status};

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum AttestError {
    #[error(transparent)]
    Chain(#[from] Error),
    #[error("The RPC node is at slot {found}; expected slot {needed} or later. Try again.")]
    NodeLags { found: u64, needed: u64 },
    #[error("The RPC node's genesis hash is {found}, but this oracle is pinned to {pinned}. Check the RPC URL.")]
    WrongCluster { found: String, pinned: String },

    #[error("The tranche vault account {0} no longer exists, so nothing was signed.")]
    VaultNotFound(Pubkey),
    #[error(
        "`vault.nonce` changed from {expected} to {found}: the vault was closed and another has been created at its \
         address. Nothing was signed."
    )]
    VaultChanged { found: u64, expected: u64 },
    #[error("`vault.oracle` is {0}; expected this oracle's address. Nothing was signed.")]
    WrongOracle(Pubkey),
    #[error("{0}. Nothing was signed.")]
    NotDue(VaultError),
    #[error("The passing run's `spec_hash` or `submission_hash` differs from the payload's. Nothing was signed.")]
    OtherWork,
    #[error("A LOCAL_DEV run has no isolation, so it is never signed for a public cluster.")]
    LocalDevOnPublicCluster,
}

impl AttestError {
    /// Returns `false` if retrying the RPC or signer request could succeed.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::Chain(_) | Self::NodeLags { .. } | Self::WrongCluster { .. })
    }
}

impl From<tranchelock_rpc::Error> for AttestError {
    fn from(error: tranchelock_rpc::Error) -> Self {
        Self::Chain(error.into())
    }
}

impl CommandError for AttestError {
    fn get_exit_status(&self) -> Status {
        match self {
            Self::Chain(error) => error.get_exit_status(),
            Self::NodeLags { .. } => Status::Unknown,
            Self::WrongCluster { .. } => Status::BadInput,
            _ => Status::Refused,
        }
    }

    fn get_error_code(&self) -> &str {
        match self {
            Self::Chain(error) => error.get_error_code(),
            Self::NotDue(VaultError::VaultExpired) => "VaultExpired",
            Self::NotDue(VaultError::VaultAlreadyCompleted) => "VaultAlreadyCompleted",
            other => other.as_ref(),
        }
    }

    fn get_subject(&self) -> Option<String> {
        match self {
            Self::Chain(error) => error.get_subject(),
            _ => None,
        }
    }
}
