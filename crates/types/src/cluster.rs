use std::fmt;

use serde::Serialize;
use solana_address::Address;

/// A Solana cluster, identified by its genesis hash and not by its host name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cluster {
    MainnetBeta,
    Devnet,
    Testnet,
    /// An unknown genesis hash, served on a loopback address.
    Localnet,
    /// An unknown genesis hash, served by a remote host.
    Custom,
}

impl Cluster {
    pub fn from_genesis_hash(genesis_hash: &str, is_loopback: bool) -> Self {
        match genesis_hash {
            "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d" => Self::MainnetBeta,
            "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG" => Self::Devnet,
            "4uhcVJyU9pJkvQyS88uRDiswHXSCkY3zQawwpjk2NsNY" => Self::Testnet,
            _ if is_loopback => Self::Localnet,
            _ => Self::Custom,
        }
    }

    pub fn is_public(self) -> bool {
        self != Self::Localnet
    }

    /// Returns Circle's USDC mint, which exists only on mainnet-beta and devnet.
    pub fn find_usdc_mint(self) -> Option<Address> {
        match self {
            Self::MainnetBeta => Some(Address::from_str_const("EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v")),
            Self::Devnet => Some(Address::from_str_const("4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU")),
            _ => None,
        }
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn from_genesis_hash_matches_vectors() {
        assert_vectors("cluster.json", |input| {
            let cluster = Cluster::from_genesis_hash(&input.get_text("genesis_hash"), input.get("is_loopback"));
            json!({ "cluster": cluster.to_string(), "usdc_mint": cluster.find_usdc_mint().map(|mint| mint.to_string()) })
        });
    }
}
