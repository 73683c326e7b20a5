//! The endpoint from which a sponsor downloads paid work.

use axum::{extract::State, response::Response};
use serde::Deserialize;
use serde_with::{DisplayFromStr, serde_as};
use solana_signature::Signature;
use tranchelock_oracle_protocol::api::SubmissionId;
use utoipa::IntoParams;

use super::{
    ApiError, Archive, ServiceState,
    extract::{Caller, Path, Query},
    transfer,
};
use crate::store::{BlobKey, Part, Task};

#[serde_as]
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReleaseQuery {
    /// The transaction that released the tranche.
    #[serde_as(as = "DisplayFromStr")]
    #[param(value_type = String)]
    release: Signature,
}

/// Download the submission that a finalized release paid for
#[utoipa::path(get, path = "/v1/work/{vault}/{nonce}/{index}/{submission_hash}", params(SubmissionId, ReleaseQuery),
    operation_id = "collect", security(("signature" = [])),
    responses((status = OK, body = Archive, content_type = "application/x-tar")))]
pub async fn download_paid_work(
    State(service): ServiceState,
    Path(id): Path<SubmissionId>,
    Query(query): Query<ReleaseQuery>,
    caller: Caller,
) -> Result<Response, ApiError> {
    // The release is verified first, so that no earlier response reveals whether the submission exists or passed.
    let releases = service.attester.node.fetch_finalized_releases(&query.release).await?.ok_or(ApiError::NotFinal)?;
    let release = releases.iter().find(|release| SubmissionId::from(release.payload) == id).ok_or(ApiError::NotPaid)?;
    let job = service.find_job(&Task::format_submission_id(&id)).await?.ok_or(ApiError::UnknownJob)?;
    if !job.response.proof.is_some_and(|proof| (proof.payload, proof.oracle) == (release.payload, release.oracle)) {
        return Err(ApiError::NotPaid);
    }
    caller.ensure_sponsor(job.task.get_suite_id().sponsor)?;
    transfer::send_archive(service, BlobKey::for_job(&job.task, Part::Upload)).await
}
