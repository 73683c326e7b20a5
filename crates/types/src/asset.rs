//! Vault assets: SOL, or an SPL token.

use serde::Serialize;
use solana_address::Address;

use crate::{Amount, Cluster, InvalidValue};

const ASSOCIATED_TOKEN_PROGRAM: Address = Address::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Asset {
    /// `None` for SOL.
    pub mint: Option<Mint>,
    pub decimals: u8,
    /// Set only for SOL and the cluster's USDC mint. Token metadata is untrusted and is never read.
    pub symbol: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mint {
    pub address: Address,
    pub token_program: Address,
}

#[derive(Clone, Debug, Serialize)]
pub struct AssetView {
    /// `SOL`, `USDC` or `unrecognised`.
    pub symbol: &'static str,
    pub mint: Option<String>,
    pub decimals: u8,
    #[serde(skip)]
    pub unit: &'static str,
}

impl Asset {
    pub const SOL: Self = Self { mint: None, decimals: Amount::SOL_DECIMALS, symbol: Some("SOL") };

    pub fn from_mint(mint: Mint, decimals: u8, cluster: Cluster) -> Self {
        Self { mint: Some(mint), decimals, symbol: (cluster.find_usdc_mint() == Some(mint.address)).then_some("USDC") }
    }

    /// Parses the decimal string `text` into base units. `field` identifies the input in an error.
    pub fn parse_amount(&self, field: &str, text: &str) -> Result<u64, InvalidValue> {
        Amount::parse(text, self.decimals).map(Amount::units).map_err(|error| InvalidValue::new(field, error))
    }

    pub fn format_decimal(&self, units: u64) -> String {
        Amount::new(units, self.decimals).to_string()
    }

    pub fn format_amount(&self, units: u64) -> String {
        format!("{} {}", self.format_decimal(units), self.get_unit())
    }

    pub fn get_unit(&self) -> &'static str {
        self.symbol.unwrap_or("tokens")
    }

    pub fn format_name(&self) -> String {
        match (self.mint, self.symbol) {
            (None, _) => "SOL".to_owned(),
            (Some(mint), symbol) => format!("{} (mint {})", symbol.unwrap_or("an unrecognised token"), mint.address),
        }
    }

    pub fn to_view(&self) -> AssetView {
        let mint = self.mint.map(|mint| mint.address.to_string());
        AssetView {
            symbol: self.symbol.unwrap_or("unrecognised"),
            mint,
            decimals: self.decimals,
            unit: self.get_unit(),
        }
    }

    /// Returns `wallet`'s associated token account and its bump seed, or `(wallet, 0)` for SOL.
    pub fn derive_account_and_bump(&self, wallet: &Address) -> (Address, u8) {
        self.mint.map_or((*wallet, 0), |mint| {
            let seeds = [wallet.as_ref(), mint.token_program.as_ref(), mint.address.as_ref()];
            Address::find_program_address(&seeds, &ASSOCIATED_TOKEN_PROGRAM)
        })
    }

    pub fn derive_account_address(&self, wallet: &Address) -> Address {
        self.derive_account_and_bump(wallet).0
    }
}
