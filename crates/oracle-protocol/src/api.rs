//! Request and response types of the oracle API. Deserialization ignores unknown fields.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{DisplayFromStr, serde_as};
use solana_address::Address;
use solana_signature::Signature;
use tranche_lock::Payload;
use tranchelock_types::Digest;
use utoipa::{IntoParams, ToSchema};

/// The maximum time for which `Prefer: wait=SECONDS` delays a response.
pub const MAX_WAIT_SECONDS: u64 = 25;
/// The largest suite, brief or submission that an oracle may accept or send.
pub const MAX_ARCHIVE_BYTES: u64 = 512 << 20;
/// The largest dependency archive that an oracle may accept or send.
pub const MAX_DEPENDENCY_BYTES: u64 = 16 << 30;

/// Toolchain versions by runtime, then by toolchain name: `python`, `node`, `rust` or `go`.
pub type RuntimeToolchains = BTreeMap<String, BTreeMap<String, String>>;

/// An oracle's identity, capabilities and limits.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Info {
    pub version: String,
    #[serde_as(as = "DisplayFromStr")]
    #[schema(value_type = String)]
    pub oracle: Address,
    #[serde_as(as = "DisplayFromStr")]
    #[schema(value_type = String)]
    pub program_id: Address,
    pub genesis_hash: String,
    /// Whether the oracle accepts any sponsor, and not only those in `sponsors`.
    pub open: bool,
    pub sponsors: Vec<String>,
    pub isolation: String,
    pub runtimes: Vec<String>,
    /// The workers' operating system and architecture, such as `linux-x86_64`. Empty for an oracle before 0.3.0.
    #[serde(default)]
    pub platform: String,
    /// The versions that live workers have, by runtime and toolchain. Differing versions are joined with `, `.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, BTreeMap<String, String>>)]
    pub toolchains: RuntimeToolchains,
    /// The maximum resource limits that a suite may request.
    pub ceilings: BTreeMap<String, Value>,
    pub quotas: Quotas,
    pub retention: Retention,
    /// A `fail` verdict that uses an attempt is published only when Unix time is a multiple of this interval.
    pub fail_interval_seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Quotas {
    pub suite_bytes: u64,
    pub submission_bytes: u64,
    #[serde(default)]
    pub dependency_bytes: u64,
    pub stored_suite_bytes_per_sponsor: u64,
    pub stored_submission_bytes_per_sponsor: u64,
    #[serde(default)]
    pub stored_dependency_bytes_per_sponsor: u64,
    pub pending_jobs_per_sponsor: u32,
    pub errors_per_milestone: u32,
    #[serde(default)]
    pub public_failures_per_milestone: u32,
    pub requests_per_minute_per_key: u32,
    pub requests_per_minute_per_address: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Retention {
    /// How long an upload is retained if no vault references it.
    pub unfunded_seconds: u64,
    /// How long suites and paid work are kept after their last vault has ended.
    pub after_vault_seconds: u64,
}

/// The statement that an oracle signs in response to an identity challenge.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub challenge: Digest,
    #[serde_as(as = "DisplayFromStr")]
    #[schema(value_type = String)]
    pub program_id: Address,
    pub genesis_hash: String,
    /// The oracle's public URL. Signing it prevents another host from relaying the challenge.
    pub url: Option<String>,
}

/// The result of an oracle's suite check.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SuiteReport {
    #[serde_as(as = "DisplayFromStr")]
    #[schema(value_type = String)]
    pub sponsor: Address,
    pub spec_hash: Digest,
    pub runner: String,
    pub runtime: String,
    pub limits: BTreeMap<String, Value>,
    pub attempts: u32,
    pub tests: usize,
    pub isolation: String,
    /// False if the suite has no reference solution. A suite whose reference solution fails is rejected.
    pub reference_passed: bool,
    /// The hash of the packed `public/` part.
    pub brief_hash: Digest,
    /// The test framework of a project suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framework: Option<String>,
    /// The version of each toolchain that the check used, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub toolchains: BTreeMap<String, String>,
    /// The hash of the suite's dependency archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependencies_hash: Option<Digest>,
    /// The number of tests that fail on the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_tests: Option<usize>,
    /// The number of tests in the public run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_tests: Option<usize>,
    /// Absent for `cases` and `command` suites, which run the work and the tests in separate sandboxes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protection: Option<ProtectionCounts>,
}

/// The number of target tests at each protection level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ProtectionCounts {
    /// Tests whose expected value is hidden from the submission, which must compute it.
    pub protected: usize,
    /// Tests whose expected value may be guessable.
    pub weak: usize,
    /// Tests that a submission can pass by controlling the test process.
    pub unprotected: usize,
}

/// A dependency archive that the oracle stores.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StoredDependencies {
    pub hash: Digest,
    /// The archive size in bytes.
    pub size: u64,
}

/// An [`Identity`] or a [`SuiteReport`] as JSON text, with the oracle's signature on it.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Signed {
    pub statement: String,
    #[serde_as(as = "DisplayFromStr")]
    #[schema(value_type = String)]
    pub oracle: Address,
    #[serde_as(as = "DisplayFromStr")]
    #[schema(value_type = String)]
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// Queued, running, or graded but not yet published. The API does not distinguish these states.
    Pending,
    Pass,
    Fail,
    /// An oracle-side error. It uses no attempt, and the same upload may be retried.
    Error,
    /// The work passed, but the vault had ended or changed, so nothing was signed.
    Aborted,
}

/// The result of a suite check, or of collecting a draft's test ids. Visible only to the sponsor.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub verdict: Verdict,
    /// The reason for a verdict other than `pass`.
    pub reason: Option<String>,
    /// The signed report. Set if a suite passed.
    pub report: Option<Signed>,
    /// The properties that the check could not verify. Set if a suite passed.
    pub notes: Option<String>,
    /// The collected test ids. Set if a draft passed.
    pub test_ids: Option<Vec<String>>,
}

/// The status of a submission, as returned to the agent.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub index: u8,
    pub submission_hash: Digest,
    pub verdict: Verdict,
    /// The number of further `fail` verdicts that the milestone allows.
    pub attempts_left: u32,
    /// A fixed message, set for `error`, `aborted` and a public failure.
    pub reason: Option<String>,
    /// For a pass: `payload` in base64, `signature` and `oracle`.
    #[schema(value_type = Option<Object>)]
    pub proof: Option<Value>,
    /// For a public failure, which uses no attempt: the output of the build and the public tests. Only the submitter
    /// receives it, and a list of jobs omits it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_output: Option<String>,
}

/// Every submission to one vault, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Jobs {
    pub jobs: Vec<Job>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: Problem,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// A stable, machine-readable error code.
    pub code: String,
    pub message: String,
}

/// Identifies a sponsor's suite or draft. `Display` formats it as URL path segments.
#[serde_as]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct SuiteId {
    #[serde_as(as = "DisplayFromStr")]
    #[param(value_type = String)]
    pub sponsor: Address,
    #[param(value_type = String)]
    pub spec_hash: Digest,
}

impl fmt::Display for SuiteId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.sponsor, self.spec_hash)
    }
}

/// Identifies a sponsor's dependency archive. `Display` formats it as URL path segments.
#[serde_as]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct DependencyArchiveId {
    #[serde_as(as = "DisplayFromStr")]
    #[param(value_type = String)]
    pub sponsor: Address,
    #[param(value_type = String)]
    pub hash: Digest,
}

impl fmt::Display for DependencyArchiveId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.sponsor, self.hash)
    }
}

/// Identifies a vault. `nonce` distinguishes vaults that reuse an address. `Display` formats it as URL path segments.
#[serde_as]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct VaultId {
    #[serde_as(as = "DisplayFromStr")]
    #[param(value_type = String)]
    pub vault: Address,
    pub nonce: u64,
}

impl fmt::Display for VaultId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.vault, self.nonce)
    }
}

/// Identifies a submission to a milestone. `Display` formats it as URL path segments.
#[serde_as]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct SubmissionId {
    #[serde_as(as = "DisplayFromStr")]
    #[param(value_type = String)]
    pub vault: Address,
    pub nonce: u64,
    /// The zero-based milestone index.
    pub index: u8,
    #[param(value_type = String)]
    pub submission_hash: Digest,
}

impl SubmissionId {
    pub fn to_vault_id(&self) -> VaultId {
        VaultId { vault: self.vault, nonce: self.nonce }
    }
}

impl From<Payload> for SubmissionId {
    fn from(Payload { vault, nonce, milestone_idx: index, submission_hash, .. }: Payload) -> Self {
        Self { vault, nonce, index, submission_hash: Digest(submission_hash) }
    }
}

impl fmt::Display for SubmissionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}/{}", self.to_vault_id(), self.index, self.submission_hash)
    }
}
