//! A job's record, and the queries that read it.

use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as};
use solana_address::Address;
use sqlx::{Row, any::AnyRow};
use tranchelock_grader::Isolation;
use tranchelock_oracle_protocol::api::{Signed, SubmissionId, SuiteId, SuiteReport, VaultId, Verdict};
use tranchelock_sdk::tranche::Proof;
use tranchelock_types::Digest;

use super::{Reader, StoreError};
use crate::attestation::PassRecord;

/// The operation that a worker performs on a job's upload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Check a suite.
    Suite(SuiteId),
    /// Collect the test ids of a suite that was packed without them.
    Draft(SuiteId),
    Submission(Submission),
}

/// A submission, with its milestone's on-chain state at the time it was accepted.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub id: SubmissionId,
    pub suite: SuiteId,
    #[serde_as(as = "DisplayFromStr")]
    pub agent: Address,
    /// The request's signer: `agent`, or its agent key if `agent` is a spend vault.
    #[serde_as(as = "DisplayFromStr")]
    pub submitter: Address,
    pub attempts: u32,
    /// The slot at which the vault was read. Later reads reject an RPC node that is behind it.
    pub slot: u64,
}

impl Task {
    pub fn format_id(&self) -> String {
        match self {
            Self::Suite(id) => format!("suites/{id}"),
            Self::Draft(id) => format!("drafts/{id}"),
            Self::Submission(submission) => Self::format_submission_id(&submission.id),
        }
    }

    pub fn format_submission_id(id: &SubmissionId) -> String {
        format!("submissions/{id}")
    }

    pub fn get_kind(&self) -> &'static str {
        match self {
            Self::Suite(_) => "suite",
            Self::Draft(_) => "draft",
            Self::Submission(_) => "submission",
        }
    }

    pub fn get_suite_id(&self) -> SuiteId {
        match self {
            Self::Suite(id) | Self::Draft(id) => *id,
            Self::Submission(submission) => submission.suite,
        }
    }

    pub fn as_submission(&self) -> Option<&Submission> {
        if let Self::Submission(submission) = self { Some(submission) } else { None }
    }

    pub fn get_upload_hash(&self) -> Digest {
        self.as_submission().map_or(self.get_suite_id().spec_hash, |submission| submission.id.submission_hash)
    }

    pub(super) fn format_subject(&self) -> String {
        self.as_submission()
            .map_or(self.get_upload_hash().to_string(), |submission| submission.id.to_vault_id().to_string())
    }
}

/// A worker moves a job from `Queued` through `Running` to `Held` or `Ready`. The server makes the later transitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    /// Graded, and delayed until the next multiple of `fail_interval`.
    Held,
    /// Graded, and waiting for the server to publish it.
    Ready,
    Pass,
    Fail,
    /// The build or a public test failed, which consumes no attempt.
    PublicFail,
    Error,
    Aborted,
}

impl State {
    pub fn to_verdict(self) -> Verdict {
        match self {
            Self::Queued | Self::Running | Self::Held | Self::Ready => Verdict::Pending,
            Self::Pass => Verdict::Pass,
            Self::Fail | Self::PublicFail => Verdict::Fail,
            Self::Error => Verdict::Error,
            Self::Aborted => Verdict::Aborted,
        }
    }
}

/// The result that a worker records for a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobResult {
    Passed(PassRecord),
    Failed {
        isolation: Isolation,
    },
    /// The build or a public test failed, so no private test ran.
    PublicFailed {
        isolation: Isolation,
    },
    Errored {
        started: bool,
    },
    Checked {
        report: Box<SuiteReport>,
        notes: String,
    },
    Collected(Vec<String>),
    /// The reason that a suite or draft is invalid, which is shown to its sponsor.
    Rejected(String),
}

/// The response fields that are published with a verdict.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobResponse {
    pub reason: Option<String>,
    pub proof: Option<Proof>,
    pub report: Option<Signed>,
    pub notes: Option<String>,
    pub test_ids: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub task: Task,
    pub state: State,
    pub sequence: i64,
    pub expired_lease_count: i64,
    pub error_count: i64,
    pub public_failure_count: i64,
    pub created_at: i64,
    pub result: Option<JobResult>,
    pub response: JobResponse,
}

macro_rules! select_jobs {
    ($rest:literal) => {
        sqlx::query(concat!(
            "SELECT id, task, state, sequence, losses, errors, public_failures, created_at, finding, answer FROM jobs ",
            $rest
        ))
    };
}

impl Reader<'_> {
    pub async fn find_job(&mut self, id: &str) -> Result<Option<Job>, StoreError> {
        let row = select_jobs!("WHERE id = $1").bind(id).fetch_optional(&mut *self.connection).await?;
        row.map(|row| self.decode_job(&row)).transpose()
    }

    /// Returns the jobs of `vault`, oldest first.
    pub async fn list_submissions(&mut self, vault: VaultId) -> Result<Vec<Job>, StoreError> {
        let rows = select_jobs!("WHERE subject = $1").bind(vault.to_string()).fetch_all(&mut *self.connection).await?;
        let mut jobs = rows.iter().map(|row| self.decode_job(row)).collect::<Result<Vec<_>, _>>()?;
        jobs.sort_by_key(|job| job.sequence);
        Ok(jobs)
    }

    /// Returns up to `limit` jobs whose id contains `text`, newest first.
    pub async fn search_jobs(&mut self, text: &str, limit: u32) -> Result<Vec<Job>, StoreError> {
        let rows = select_jobs!("WHERE replace(id, $1, '') <> id OR $1 = '' ORDER BY sequence DESC LIMIT $2")
            .bind(text)
            .bind(i64::from(limit))
            .fetch_all(&mut *self.connection)
            .await?;
        rows.iter().map(|row| self.decode_job(row)).collect()
    }

    fn decode_job(&self, row: &AnyRow) -> Result<Job, StoreError> {
        let id: String = row.try_get("id")?;
        let task: Task = serde_json::from_str(row.try_get("task")?)
            .map_err(|_| StoreError::Unreadable(format!("task of job {id}")))?;
        let state = row.try_get::<&str, _>("state")?.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?;
        let (result, response): (Option<Vec<u8>>, Option<Vec<u8>>) = (row.try_get("finding")?, row.try_get("answer")?);
        if task.format_id() != id {
            return Err(StoreError::Undecryptable(id));
        }
        Ok(Job {
            state,
            sequence: row.try_get("sequence")?,
            expired_lease_count: row.try_get("losses")?,
            error_count: row.try_get("errors")?,
            public_failure_count: row.try_get("public_failures")?,
            created_at: row.try_get("created_at")?,
            result: result
                .map(|ciphertext| self.cipher.decrypt_json(&format!("finding of {id}"), ciphertext))
                .transpose()?,
            response: response
                .map(|ciphertext| self.cipher.decrypt_json(&format!("answer of {id}"), ciphertext))
                .transpose()?
                .unwrap_or_default(),
            task,
        })
    }
}
