use solana_address::Address;
use tranchelock_types::Amount;

use crate::{
    ToolError,
    asset::{Asset, list_usdc_mints},
    field::Setting,
};

pub(crate) const ALLOW_RECIPIENTS: &str = tagged!("config", "allow_recipients");
pub(crate) const CAPS: &str = tagged!("config", "caps");

/// The owner's recipient allowlist and per-transfer caps.
pub(crate) struct Policy {
    recipients: Vec<Address>,
    caps: Vec<(Asset, Amount)>,
}

impl Policy {
    pub fn from_config(recipients: Setting, caps: Setting) -> Result<Self, ToolError> {
        let policy = Self {
            recipients: recipients.parse_list("a base58 Solana address", |entry| entry.parse().ok())?,
            caps: caps
                .parse_list("ASSET:AMOUNT:DECIMALS, where ASSET is a mint address, or SOL at 9 decimals", parse_cap)?,
        };
        if policy.caps.iter().any(|(asset, cap)| policy.get_cap(*asset) != Ok(*cap)) {
            return Err(caps.build_error("has conflicting caps for one asset"));
        }
        Ok(policy)
    }

    /// Returns the only USDC mint in `caps`, which identifies the cluster without an RPC request.
    pub fn get_usdc_mint(&self) -> Result<Address, ToolError> {
        let mut capped = list_usdc_mints().filter(|&mint| self.get_cap(Asset::Token(mint)).is_ok());
        match (capped.next(), capped.next()) {
            (Some(mint), None) => Ok(mint),
            _ => {
                bail!(
                    Denied,
                    AssetNotCapped,
                    "`caps` must list exactly one USDC mint to resolve USDC. Pass a mint address."
                )
            }
        }
    }

    pub fn get_cap(&self, asset: Asset) -> Result<Amount, ToolError> {
        match self.caps.iter().find(|(capped, _)| *capped == asset) {
            Some((_, cap)) => Ok(*cap),
            None => bail!(Denied, AssetNotCapped, "`caps` has no entry for {asset}, so the transfer is denied."),
        }
    }

    pub fn check_transfer(&self, recipient: &Address, asset: Asset, amount: Amount) -> Result<(), ToolError> {
        if !self.recipients.contains(recipient) {
            bail!(
                Denied,
                RecipientNotAllowed,
                "Recipient {recipient} is not in `allow_recipients`. Only the owner can add it."
            );
        }
        let cap = self.get_cap(asset)?;
        check_cap_decimals(cap, amount.decimals())?;
        if amount.units() > cap.units() {
            bail!(Denied, OverCap, "Amount {amount} {asset} exceeds the per-transfer cap of {cap}.");
        }
        Ok(())
    }
}

pub(crate) fn check_cap_decimals(cap: Amount, decimals: u8) -> Result<(), ToolError> {
    if cap.decimals() != decimals {
        bail!(
            Denied,
            CapDecimalsMismatch,
            "The mint has {decimals} decimals, which differs from its `caps` entry. The owner must correct `caps`."
        );
    }
    Ok(())
}

fn parse_cap(entry: &str) -> Option<(Asset, Amount)> {
    let (asset, rest) = entry.split_once(':')?;
    let (amount, decimals) = rest.split_once(':')?;
    let (asset, cap) = (Asset::parse(asset.trim())?, Amount::parse(amount, decimals.trim().parse().ok()?).ok()?);
    (asset != Asset::Sol || cap.decimals() == Amount::SOL_DECIMALS).then_some((asset, cap))
}
