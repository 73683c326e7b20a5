use solana_pubkey::Pubkey;
use tranchelock_rpc::{Result, RpcClient};
use tranchelock_types::parse_address;

use crate::Program;

/// An RPC client, and the id of the program on its cluster. Cheap to clone.
#[derive(Clone)]
pub struct Chain {
    pub rpc: RpcClient,
    pub program: Program,
}

impl Chain {
    /// Creates an RPC client for `url` that decodes the program's error codes, without sending a request.
    pub fn new(url: &str, program_id: Pubkey) -> Result<Self> {
        let program = Program(program_id);
        Ok(Self { rpc: RpcClient::new(url)?.with_error_decoder(program), program })
    }
}

/// The unparsed settings of a [`Chain`]. `url` may contain an API key, so the type does not implement `Debug`.
#[derive(Clone)]
pub struct ChainConfig {
    /// An RPC URL, or a cluster name such as `devnet`.
    pub url: String,
    pub program_id: Option<String>,
    /// The maximum priority fee, in lamports per transaction.
    pub max_priority_fee: Option<u64>,
}

impl ChainConfig {
    /// Creates a `Chain` from these settings, without sending a request.
    pub fn create_chain(&self) -> Result<Chain> {
        let program_id = self.program_id.as_ref().map_or(Ok(tranche_lock::ID), |id| parse_address("program id", id))?;
        let mut chain = Chain::new(&self.url, program_id)?;
        if let Some(max_priority_fee) = self.max_priority_fee {
            chain.rpc = chain.rpc.with_max_priority_fee(max_priority_fee);
        }
        Ok(chain)
    }
}
