//! Read access to a milestone's task: its signed report and its brief.

use std::path::Path;

use solana_pubkey::Pubkey;
use tranche_lock::state::TrancheVault;
use tranchelock_archive::{Archive, Brief, Runner, git::WorkingCopy};
use tranchelock_oracle_protocol::api::{SuiteId, SuiteReport};
use tranchelock_sdk::{Chain, Error, tranche::fetch_tranche_vault};
use tranchelock_types::{Digest, Endpoint};

use crate::{Oracle, OracleError, PinStore, http::ApiRequest};

/// A milestone's suite, with the oracle's verified report.
pub struct MilestoneTask {
    /// The oracle that serves the brief and the dependency archive.
    pub oracle: Oracle,
    pub milestone: u8,
    pub suite_id: SuiteId,
    pub report: SuiteReport,
}

/// Calls [`Oracle::fetch_task`] on the vault's oracle, at `explicit_endpoint` or the pinned URL.
pub async fn fetch_task(
    chain: &Chain,
    vault: &Pubkey,
    pins: &PinStore,
    explicit_endpoint: Option<&Endpoint>,
    milestone: Option<u8>,
) -> Result<MilestoneTask, OracleError> {
    let state = fetch_tranche_vault(chain, vault).await?.state;
    connect_trusted_oracle(chain, &state, pins, explicit_endpoint).await?.fetch_task(&state, milestone).await
}

pub(super) async fn connect_trusted_oracle(
    chain: &Chain,
    vault: &TrancheVault,
    pins: &PinStore,
    explicit_endpoint: Option<&Endpoint>,
) -> Result<Oracle, OracleError> {
    let endpoint = pins.resolve_trusted_endpoint(&vault.oracle, explicit_endpoint)?;
    Oracle::connect(chain, &endpoint, Some(&vault.oracle), Oracle::CONNECT_RETRY_TIMEOUT).await
}

impl Oracle {
    /// Fetches the signed report of `milestone`. The default is the next unpaid milestone, or the last if all are paid.
    pub async fn fetch_task(&self, vault: &TrancheVault, milestone: Option<u8>) -> Result<MilestoneTask, OracleError> {
        let last_index = vault.tranche_count.saturating_sub(1);
        let milestone = milestone.unwrap_or(vault.released_count.min(last_index));
        let tranche = vault.tranches().get(usize::from(milestone));
        let tranche = tranche.ok_or_else(|| {
            Error::invalid_value(
                "milestone index",
                format!("expected an index from 0 to {last_index}, got {milestone}"),
            )
        })?;
        let suite_id = SuiteId { sponsor: vault.sponsor, spec_hash: Digest(tranche.milestone_spec_hash) };
        MilestoneTask::fetch(self, suite_id, milestone).await
    }
}

impl MilestoneTask {
    pub(super) async fn fetch(oracle: &Oracle, suite_id: SuiteId, milestone: u8) -> Result<Self, OracleError> {
        Ok(Self { report: oracle.fetch_report(suite_id).await?, oracle: oracle.clone(), milestone, suite_id })
    }

    pub fn is_project(&self) -> bool {
        self.report.runner == Runner::Project.to_string()
    }

    /// Returns `local_brief` if its hash is the report's `brief_hash`, and otherwise downloads the brief.
    pub async fn fetch_brief_archive(&self, local_brief: Option<&Archive>) -> Result<Archive, OracleError> {
        let hash = self.report.brief_hash;
        if let Some(archive) = local_brief.filter(|archive| Digest(archive.hash()) == hash) {
            return Ok(archive.clone());
        }
        let bytes = self
            .oracle
            .http
            .fetch_archive(ApiRequest::get(format!("/v1/suites/{}/brief", self.suite_id)), hash)
            .await?;
        Ok(Archive::open_with_hash(bytes, hash.0)?)
    }

    /// `None` unless the suite is a project. `local_brief` is used as in [`Self::fetch_brief_archive`].
    pub(super) async fn fetch_project_brief(
        &self,
        local_brief: Option<&Archive>,
    ) -> Result<Option<Brief>, OracleError> {
        if !self.is_project() {
            return Ok(None);
        }
        self.open_brief(&self.fetch_brief_archive(local_brief).await?).map(Some)
    }

    pub(super) fn open_brief(&self, archive: &Archive) -> Result<Brief, OracleError> {
        let matches_report = |brief: &Brief| brief.dependencies.map(Digest) == self.report.dependencies_hash;
        Brief::open(archive)?
            .filter(matches_report)
            .ok_or_else(|| OracleError::NotGenuine(format!("a brief for suite {}", self.report.spec_hash)))
    }
}

/// The stored brief of the working copy whose root is `directory`, if it is one.
pub(super) fn read_local_brief(directory: &Path) -> Result<Option<Archive>, OracleError> {
    Ok(WorkingCopy::open(directory).map(|copy| copy.read_brief_archive()).transpose()?)
}
