//! API errors. No message includes upload content, run output or the details of an internal error.

use axum::{
    Json,
    extract::rejection::{PathRejection, QueryRejection},
    http::{
        StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use bytesize::ByteSize;
use solana_pubkey::Pubkey;
use tranche_lock::VaultError;
use tranchelock_oracle_protocol::{
    api::{ErrorBody, Problem, SuiteId},
    signing::MAX_SKEW_SECONDS,
};

use crate::{attestation::AttestError, service::LimitError, store::StoreError};

#[derive(Debug, thiserror::Error, strum::AsRefStr)]
pub enum ApiError {
    #[error("{0}")]
    BadRequest(String),
    #[error("The body's SHA-256 hash must equal both the signed BODY_HASH and the hash in the path.")]
    BodyMismatch,
    #[error("Missing or malformed header; expected `Authorization: TrancheLock CALLER.TIME.BODY_HASH.SIGNATURE`.")]
    NotSigned,
    #[error("SIGNATURE is not CALLER's signature of this oracle's address, the method, the path, BODY_HASH and TIME.")]
    BadSignature,
    #[error(
        "The request's TIME differs from the oracle's clock by {0} seconds; the limit is {MAX_SKEW_SECONDS}. \
         Synchronize your clock, and sign the request again."
    )]
    StaleRequest(u64),
    #[error("The sponsor {0} is not in this oracle's `sponsors` allowlist. The operator can add its address.")]
    SponsorNotServed(Pubkey),
    #[error(
        "The request's signer is not the sponsor: expected {sponsor}, got {signer}. Sign it with the sponsor's key."
    )]
    NotTheSponsor { signer: Pubkey, sponsor: Pubkey },
    #[error(
        "The request's signer, {signer}, is not authorized for `vault.agent`, {agent}. Sign it with the agent's key."
    )]
    NotTheAgent { signer: Pubkey, agent: Pubkey },
    #[error("`vault.oracle` is {0}; expected this oracle's address.")]
    WrongOracle(Pubkey),
    #[error("No endpoint matches the request's method and path. See /openapi.json.")]
    NotFound,
    #[error(
        "This oracle stores no checked suite for `sponsor` {} and `spec_hash` {}. The sponsor must upload it.",
        .0.sponsor, .0.spec_hash
    )]
    UnknownSuite(SuiteId),
    #[error("This oracle stores no dependency archive for the requested `sponsor` and `hash` or `spec_hash`.")]
    UnknownDependencies,
    #[error("No job has the requested id. It was never uploaded to this oracle, or its retention period has expired.")]
    UnknownJob,
    #[error("The oracle's RPC node returned no tranche vault for the `vault` address {0}.")]
    VaultNotFound(Pubkey),
    #[error("The upload timed out; the timeout is 10 seconds plus 1 second per 100 kB.")]
    UploadTooSlow,
    #[error("An upload requires a Content-Length header.")]
    LengthRequired,
    #[error("The upload's Content-Length exceeds this oracle's limit of {0}.")]
    TooLarge(ByteSize),
    #[error("The vault has expired or has no unreleased tranches.")]
    VaultEnded,
    #[error(
        "`vault.nonce`, {found}, differs from the requested `nonce`, {expected}: the vault was closed and recreated at \
         its address."
    )]
    VaultChanged { found: u64, expected: u64 },
    #[error("The tranche of milestone `index` is already released.")]
    MilestonePaid,
    #[error("The oracle's RPC node reports an unreleased milestone before `index`. Release that milestone first.")]
    MilestoneNotDue,
    #[error("Another submission has passed this milestone (`index` {0}). Release its proof.")]
    AlreadyPassed(u8),
    #[error("All {0} attempts at this milestone have been used.")]
    NoAttemptsLeft(u32),
    #[error("This milestone has reached its quota of {0} grading errors. Contact the oracle's operator.")]
    TooManyErrors(u32),
    #[error("The `release` transaction is not finalized on the oracle's RPC node. Retry once it is finalized.")]
    NotFinal,
    #[error("The `release` transaction did not release a tranche with this oracle's proof for `submission_hash`.")]
    NotPaid,
    #[error(
        "The upload exceeds the sponsor's or the oracle's storage quota. Wait for older uploads to expire, or contact \
         the operator to raise `quotas`."
    )]
    StorageFull,
    #[error("Rate limit exceeded. Retry in {0} seconds.")]
    RateLimited(u64),
    #[error(
        "This milestone has reached its quota of {quota} build errors and failed public tests, so it accepts the next \
         submission in {retry_after_seconds} seconds. Run the public tests locally first. No attempt was used."
    )]
    TooManyPublicFailures { quota: u32, retry_after_seconds: u64 },
    #[error("The sponsor's pending job count has reached `quotas.pending_jobs_per_sponsor`, which is {0}.")]
    QueueFull(u32),
    #[error("Another submission to this milestone (`index` {0}) is pending. Retry after its verdict is published.")]
    AnotherPending(u8),
    #[error("The oracle has reached its limit of concurrent uploads or identity requests.")]
    Busy,
    #[error("The oracle's RPC node is unavailable or returned stale data.")]
    NodeUnavailable,
    #[error("The request failed with an internal error, which is recorded in the oracle's log.")]
    Unavailable,
}

impl ApiError {
    /// Logs `error` and omits it from the response.
    pub fn from_node_error(error: impl std::fmt::Display) -> Self {
        tracing::warn!(%error, "node unavailable");
        Self::NodeUnavailable
    }

    /// Logs `error` and omits it from the response.
    pub fn from_internal_error(error: impl std::fmt::Display) -> Self {
        tracing::error!(%error, "request failed");
        Self::Unavailable
    }

    fn get_status_code(&self) -> StatusCode {
        use ApiError::*;
        match self {
            BadRequest(_) | BodyMismatch => StatusCode::BAD_REQUEST,
            NotSigned | BadSignature | StaleRequest(_) => StatusCode::UNAUTHORIZED,
            SponsorNotServed(_) | NotTheSponsor { .. } | NotTheAgent { .. } | WrongOracle(_) => StatusCode::FORBIDDEN,
            NotFound | UnknownSuite(_) | UnknownDependencies | UnknownJob | VaultNotFound(_) => StatusCode::NOT_FOUND,
            UploadTooSlow => StatusCode::REQUEST_TIMEOUT,
            LengthRequired => StatusCode::LENGTH_REQUIRED,
            TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            VaultEnded
            | VaultChanged { .. }
            | MilestonePaid
            | MilestoneNotDue
            | NotFinal
            | AlreadyPassed(_)
            | NoAttemptsLeft(_)
            | TooManyErrors(_)
            | NotPaid
            | StorageFull => StatusCode::CONFLICT,
            RateLimited(_) | TooManyPublicFailures { .. } | QueueFull(_) | AnotherPending(_) => {
                StatusCode::TOO_MANY_REQUESTS
            }
            Busy | NodeUnavailable | Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn get_retry_after_seconds(&self) -> Option<u64> {
        match self {
            Self::RateLimited(seconds) | Self::TooManyPublicFailures { retry_after_seconds: seconds, .. } => {
                Some(*seconds)
            }
            Self::QueueFull(_) | Self::AnotherPending(_) => Some(2),
            Self::Busy | Self::NodeUnavailable | Self::Unavailable => Some(1),
            _ => None,
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = ErrorBody { error: Problem { code: self.as_ref().into(), message: self.to_string() } };
        let retry_header = self.get_retry_after_seconds().map(|seconds| [(RETRY_AFTER, seconds)]);
        let challenge =
            (self.get_status_code() == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "TrancheLock")]);
        (self.get_status_code(), retry_header, challenge, Json(body)).into_response()
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::from_internal_error(error)
    }
}

impl From<LimitError> for ApiError {
    fn from(error: LimitError) -> Self {
        match error {
            LimitError::RateLimited(seconds) => Self::RateLimited(seconds),
            LimitError::Busy => Self::Busy,
        }
    }
}

impl From<AttestError> for ApiError {
    fn from(error: AttestError) -> Self {
        match error {
            AttestError::VaultNotFound(vault) => Self::VaultNotFound(vault),
            AttestError::VaultChanged { found, expected } => Self::VaultChanged { found, expected },
            AttestError::WrongOracle(oracle) => Self::WrongOracle(oracle),
            AttestError::NotDue(VaultError::ProofReplayDetected) => Self::MilestonePaid,
            AttestError::NotDue(VaultError::MilestoneMismatch) => Self::MilestoneNotDue,
            AttestError::NotDue(_) => Self::VaultEnded,
            error => Self::from_node_error(error),
        }
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::BadRequest(rejection.body_text())
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::BadRequest(rejection.body_text())
    }
}
