//! Download of paid submissions, with the brief that is needed to apply a delta.

use tranchelock_archive::{Brief, Submission};
use tranchelock_oracle_protocol::api::SuiteId;
use tranchelock_rpc::Signer;
use tranchelock_sdk::tranche::Release;
use tranchelock_types::{Digest, Status};

use crate::{MilestoneTask, Oracle, OracleError};

pub struct PaidWork {
    pub release: Release,
    pub submission: Submission,
    /// The suite's brief. `Some` for a `project` suite.
    pub brief: Option<Brief>,
}

impl Oracle {
    /// Reads nothing from the vault's account, so it also works after the vault is closed.
    pub async fn fetch_paid_work(&self, sponsor: &Signer, release: &Release) -> Result<PaidWork, OracleError> {
        let submission = Submission::open(self.download_paid_work(sponsor, release).await?)?;
        let suite_id = SuiteId { sponsor: sponsor.address(), spec_hash: Digest(release.payload.milestone_spec_hash) };
        let brief = match MilestoneTask::fetch(self, suite_id, release.payload.milestone_idx).await {
            // A non-delta submission is usable even if the oracle no longer stores its suite.
            Err(OracleError::Refusal { status, .. }) if status != Status::Unknown && !submission.is_delta() => None,
            task => task?.fetch_project_brief(None).await?,
        };
        Ok(PaidWork { release: *release, submission, brief })
    }
}
