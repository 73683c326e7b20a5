//! A vault's details, with its oracle's signed suite reports and the pin status of its oracle and payee.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use tranche_lock::state::TrancheVault;
use tranchelock_oracle_protocol::api::{SuiteId, SuiteReport};
use tranchelock_sdk::{
    Chain,
    account::ProgramAccount,
    tranche::{VaultDetails, fetch_vault_details},
};
use tranchelock_types::{Digest, Endpoint, Failure};

use crate::{
    Oracle, OracleError, PinStore,
    report::{find_toolchain_changes, list_risks},
};

#[derive(Clone, Debug, Serialize)]
pub struct VaultReview {
    #[serde(flatten)]
    pub details: VaultDetails,
    pub oracle_service: OracleStatus,
    /// The error for each missing pin. Its message is also in `details.warnings`.
    #[serde(skip)]
    pub missing_pins: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OracleStatus {
    pub url: Option<Endpoint>,
    pub pinned: bool,
    /// Whether the service at `url` passed the identity challenge for the vault's oracle key.
    pub proven: bool,
    /// Indexed by milestone. `None` if the report is unavailable or its signature is invalid.
    pub reports: Vec<Option<SuiteReport>>,
}

/// An unreachable or unauthenticated oracle produces a warning, not an error, so that the terms are still returned.
pub async fn review_vault(
    chain: &Chain,
    account: &ProgramAccount<TrancheVault>,
    pins: &PinStore,
    explicit_endpoint: Option<&Endpoint>,
) -> Result<VaultReview, OracleError> {
    let vault = &account.state;
    let url = match pins.resolve_known_endpoint(&vault.oracle, explicit_endpoint) {
        Err(OracleError::OracleNotKnown(_)) => None,
        url => Some(url?),
    };
    let pinned = pins.find_oracle_endpoint(&vault.oracle)?.is_some();
    let mut oracle_status = OracleStatus { url, pinned, proven: false, reports: Vec::new() };
    let (details, warnings) =
        tokio::join!(fetch_vault_details(chain, account), oracle_status.fetch_reports(chain, vault));
    let mut details = details?;
    let mut missing_pins =
        Vec::from_iter((!pinned).then(|| Failure::from(OracleError::OracleNotTrusted(vault.oracle))));
    if let Some(owner) = &details.agent_vault_owner
        && !pins.has_payee(&vault.agent)?
    {
        let message =
            format!("You have not pinned the payee spend vault. Its owner, {owner}, can withdraw every payment.");
        missing_pins.push(Failure::refused("PayeeNotTrusted", message).with_subject(vault.agent));
    }
    details.warnings.extend(missing_pins.iter().map(Failure::to_string).chain(warnings));
    Ok(VaultReview { details, oracle_service: oracle_status, missing_pins })
}

impl OracleStatus {
    /// Authenticates the oracle, sets `proven` and `reports`, and returns the resulting warnings.
    async fn fetch_reports(&mut self, chain: &Chain, vault: &TrancheVault) -> Vec<String> {
        let Some(url) = &self.url else { return Vec::new() };
        let oracle = match Oracle::connect(chain, url, Some(&vault.oracle), Duration::ZERO).await {
            Ok(oracle) => oracle.without_retries(),
            Err(error) => return vec![format!("No suite report could be verified. {error}")],
        };
        self.proven = true;
        let ids = vault.tranches().iter().map(|tranche| Digest(tranche.milestone_spec_hash));
        let reports = join_all(ids.map(|spec_hash| oracle.fetch_report(SuiteId { sponsor: vault.sponsor, spec_hash })));
        let (reports, info) = tokio::join!(reports, oracle.fetch_info());
        let list_changes = |report: &SuiteReport| match &info {
            Ok(info) => find_toolchain_changes(report, &info.toolchains),
            Err(_) if report.toolchains.is_empty() => Vec::new(),
            Err(error) => vec![format!("The oracle's toolchains could not be verified. {error}")],
        };
        let mut warnings = Vec::new();
        for (index, report) in reports.iter().enumerate().skip(vault.released_count.into()) {
            let risks = match report {
                Ok(report) => list_risks(report).map(String::from).chain(list_changes(report)).collect(),
                Err(error) => vec![format!("The suite has no verified report, so grading may be unavailable. {error}")],
            };
            warnings.extend(risks.iter().map(|risk| format!("Milestone {index}: {risk}")));
        }
        self.reports = reports.into_iter().map(Result::ok).collect();
        warnings
    }
}
