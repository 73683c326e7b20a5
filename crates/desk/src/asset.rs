use std::fmt;

use solana_address::Address;
use tranchelock_types::Cluster;

use crate::{ToolError, field::Argument};

/// The clusters that have a USDC mint, each with the label of its USDC.
const USDC_CLUSTERS: [(Cluster, &str); 2] = [(Cluster::MainnetBeta, "USDC"), (Cluster::Devnet, "devnet USDC")];

pub(crate) fn list_usdc_mints() -> impl Iterator<Item = Address> {
    USDC_CLUSTERS.into_iter().filter_map(|(cluster, _)| cluster.find_usdc_mint())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Asset {
    Sol,
    Token(Address),
}

impl Asset {
    pub fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("SOL") { Some(Self::Sol) } else { text.parse().ok().map(Self::Token) }
    }

    pub fn get_mint(self) -> Option<Address> {
        match self {
            Self::Sol => None,
            Self::Token(mint) => Some(mint),
        }
    }

    /// Parses the `mint` argument, which defaults to SOL. `resolve_usdc` supplies the mint address for `"USDC"`.
    pub fn from_argument(
        mint: Argument,
        resolve_usdc: impl FnOnce() -> Result<Address, ToolError>,
    ) -> Result<Self, ToolError> {
        match mint.parse_optional(Argument::get_text)?.map(str::trim) {
            None => Ok(Self::Sol),
            Some(name) if name.eq_ignore_ascii_case("USDC") => resolve_usdc().map(Self::Token),
            Some(text) => {
                Self::parse(text).ok_or_else(|| mint.build_error("is not SOL, USDC or a base58 mint address"))
            }
        }
    }
}

/// Formats the unit that follows an amount. Token metadata is controlled by the mint's creator, so it is never read.
impl fmt::Display for Asset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Token(mint) = self else { return formatter.write_str("SOL") };
        let usdc = USDC_CLUSTERS.into_iter().find(|(cluster, _)| cluster.find_usdc_mint() == Some(*mint));
        let label = usdc.map_or("unrecognised tokens", |(_, label)| label);
        write!(formatter, "{label} (mint {mint})")
    }
}
