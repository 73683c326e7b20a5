//! Command-line options and defaults for the RPC URL, program id and keypair.

use std::path::PathBuf;

use clap::Args;
use tranchelock_input::get_user_config_path;
use tranchelock_rpc::{Error, LOCAL_URL, Result, Signer};
use tranchelock_sdk::{Chain, ChainConfig};

use crate::solana_config::SolanaConfig;

#[derive(Args, Clone, Default)]
pub struct ChainArgs {
    /// The RPC URL, or mainnet-beta, devnet, testnet or localhost [default: from the Solana CLI config, else localhost]
    #[arg(long, short, global = true, env = "TRANCHELOCK_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// The address at which the program is deployed
    #[arg(long, global = true, env = "TRANCHELOCK_PROGRAM_ID", value_name = "ADDRESS")]
    pub program_id: Option<String>,
    /// The maximum priority fee per transaction, in lamports [default: 100000]
    #[arg(long, global = true, value_name = "LAMPORTS")]
    pub max_priority_fee: Option<u64>,
}

impl ChainArgs {
    /// Applies the default URL.
    pub fn resolve_config(&self) -> Result<ChainConfig> {
        let url = match &self.url {
            Some(url) => url.clone(),
            None => SolanaConfig::load()?.json_rpc_url.unwrap_or_else(|| LOCAL_URL.to_owned()),
        };
        Ok(ChainConfig { url, program_id: self.program_id.clone(), max_priority_fee: self.max_priority_fee })
    }

    /// Creates the `Chain` client without sending an RPC request.
    pub fn create_chain(&self) -> Result<Chain> {
        self.resolve_config()?.create_chain()
    }
}

/// The keypair option of interactive commands. The oracle and the executor require an explicit key path instead.
#[derive(Args, Clone, Default)]
pub struct KeypairArgs {
    /// The keypair file that signs and pays fees [default: from the Solana CLI config]
    #[arg(long, short, global = true, value_name = "FILE")]
    pub keypair: Option<PathBuf>,
}

impl KeypairArgs {
    pub fn load_signer(&self) -> Result<Signer> {
        if let Some(path) = &self.keypair {
            return Signer::from_file(path);
        }
        let path = SolanaConfig::load()?.keypair_path.unwrap_or_else(|| get_user_config_path("solana/id.json"));
        if !path.exists() {
            let reason =
                "the keypair file does not exist; pass --keypair FILE, or create one with `tranchelock keygen`".into();
            return Err(Error::InvalidKeyFile { path, reason });
        }
        Signer::from_file(&path)
    }
}
