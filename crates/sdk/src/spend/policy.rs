use std::path::Path;

use serde::Deserialize;
use solana_pubkey::Pubkey;
use tranche_lock::state::{Limits, MAX_PAYEES};
use tranchelock_input::read_toml;
use tranchelock_types::{AmountText, Asset, parse_address};

use crate::{
    Error, Result,
    time::{Expiry, format_time},
};

/// An owner's `policy.toml`, after the validation that needs no RPC request.
#[derive(Clone, Debug)]
pub struct PolicyFile {
    pub agent: Pubkey,
    pub asset: String,
    pub allowlist: Vec<Pubkey>,
    pub labels: Vec<(Pubkey, String)>,
    raw: RawPolicy,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawPolicy {
    agent: String,
    asset: String,
    deposit: Option<AmountText>,
    expires: Expiry,
    per_payment_cap: AmountText,
    daily_cap: AmountText,
    weekly_cap: AmountText,
    approval_threshold: AmountText,
    allowlist: Vec<RawPayee>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a payee as \"ADDRESS\" or { address = \"ADDRESS\", label = \"NAME\" }"
)]
enum RawPayee {
    Plain(String),
    Labelled { address: String, label: String },
}

impl PolicyFile {
    pub fn read(path: &Path) -> Result<Self> {
        let raw: RawPolicy = read_toml(path)?;
        let (mut allowlist, mut labels) = (Vec::new(), Vec::new());
        for (index, payee) in raw.allowlist.iter().enumerate() {
            let (RawPayee::Plain(address) | RawPayee::Labelled { address, .. }) = payee;
            let address = parse_address(&format!("allowlist entry {}", index + 1), address)?;
            if let RawPayee::Labelled { label, .. } = payee {
                labels.push((address, label.trim().to_owned()));
            }
            if !allowlist.contains(&address) {
                allowlist.push(address);
            }
            if allowlist.len() > MAX_PAYEES {
                return Err(Error::invalid_value("allowlist", format!("expected at most {MAX_PAYEES} payees")));
            }
        }
        Ok(Self { agent: parse_address("agent", &raw.agent)?, asset: raw.asset.clone(), allowlist, labels, raw })
    }

    pub fn resolve_limits(&self, asset: &Asset, now: i64) -> Result<Limits> {
        let expires_at = self.raw.expires.to_unix_time(now);
        if expires_at <= now {
            return Err(Error::invalid_value(
                "expires",
                format!(
                    "{} is not after the cluster time, {}; specify a later time",
                    format_time(expires_at),
                    format_time(now)
                ),
            ));
        }
        Ok(Limits {
            per_payment_cap: asset.parse_amount("per_payment_cap", &self.raw.per_payment_cap.0)?,
            daily_cap: asset.parse_amount("daily_cap", &self.raw.daily_cap.0)?,
            weekly_cap: asset.parse_amount("weekly_cap", &self.raw.weekly_cap.0)?,
            approval_threshold: asset.parse_amount("approval_threshold", &self.raw.approval_threshold.0)?,
            expires_at,
        })
    }

    /// The deposit applies only at vault creation.
    pub fn parse_deposit(&self, asset: &Asset) -> Result<u64> {
        Ok(self.raw.deposit.as_ref().map_or(Ok(0), |deposit| asset.parse_amount("deposit", &deposit.0))?)
    }
}
