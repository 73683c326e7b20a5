//! Suite and draft endpoints. No endpoint returns a suite's private content.

use axum::{Json, body::Body, extract::State as Extract, response::Response};
use tranchelock_oracle_protocol::api::{Check, Signed, SuiteId, SuiteReport, Verdict};

use super::{
    ApiError, Archive, ServiceState,
    extract::{Caller, Path, WaitPreference},
    intake,
    transfer::{self, RequestBody},
};
use crate::{
    service::Service,
    store::{BlobKey, Job, JobResponse, JobResult, Part, State, Task},
};

/// Upload a packed suite and enqueue its check
#[utoipa::path(put, path = "/v1/suites/{sponsor}/{spec_hash}", params(SuiteId, WaitPreference), security(("signature" = [])),
    request_body(content = Archive, content_type = "application/x-tar"), responses((status = OK, body = Check)))]
pub async fn upload_suite(
    Extract(service): ServiceState,
    Path(id): Path<SuiteId>,
    caller: Caller,
    wait: WaitPreference,
    body: Body,
) -> Result<Json<Check>, ApiError> {
    handle_upload(&service, Task::Suite(id), &caller, wait, body).await
}

/// Get the result of a suite's check
#[utoipa::path(get, path = "/v1/suites/{sponsor}/{spec_hash}", params(SuiteId, WaitPreference), security(("signature" = [])),
    operation_id = "suite_check", responses((status = OK, body = Check)))]
pub async fn get_suite_check(
    Extract(service): ServiceState,
    Path(id): Path<SuiteId>,
    caller: Caller,
    wait: WaitPreference,
) -> Result<Json<Check>, ApiError> {
    build_check_response(&service, Task::Suite(id), &caller, wait).await
}

/// Upload a suite packed without test ids and enqueue their collection
#[utoipa::path(put, path = "/v1/drafts/{sponsor}/{spec_hash}", params(SuiteId, WaitPreference), security(("signature" = [])),
    request_body(content = Archive, content_type = "application/x-tar"), responses((status = OK, body = Check)))]
pub async fn upload_draft(
    Extract(service): ServiceState,
    Path(id): Path<SuiteId>,
    caller: Caller,
    wait: WaitPreference,
    body: Body,
) -> Result<Json<Check>, ApiError> {
    handle_upload(&service, Task::Draft(id), &caller, wait, body).await
}

/// Get the test ids of a draft
#[utoipa::path(get, path = "/v1/drafts/{sponsor}/{spec_hash}", params(SuiteId, WaitPreference), security(("signature" = [])),
    operation_id = "draft_check", responses((status = OK, body = Check)))]
pub async fn get_draft_check(
    Extract(service): ServiceState,
    Path(id): Path<SuiteId>,
    caller: Caller,
    wait: WaitPreference,
) -> Result<Json<Check>, ApiError> {
    build_check_response(&service, Task::Draft(id), &caller, wait).await
}

/// Get the signed SuiteReport of a suite that passed its check
#[utoipa::path(get, path = "/v1/suites/{sponsor}/{spec_hash}/report", operation_id = "report", params(SuiteId),
    responses((status = OK, body = Signed)))]
pub async fn get_report(Extract(service): ServiceState, Path(id): Path<SuiteId>) -> Result<Json<Signed>, ApiError> {
    load_checked_suite_job(&service, id).await?.response.report.map(Json).ok_or(ApiError::UnknownSuite(id))
}

/// Download the suite's public files
#[utoipa::path(get, path = "/v1/suites/{sponsor}/{spec_hash}/brief", operation_id = "brief", params(SuiteId),
    responses((status = OK, body = Archive, content_type = "application/x-tar")))]
pub async fn download_brief(Extract(service): ServiceState, Path(id): Path<SuiteId>) -> Result<Response, ApiError> {
    let task = load_checked_suite_job(&service, id).await?.task;
    transfer::send_archive(service, BlobKey::for_job(&task, Part::Brief)).await
}

pub async fn load_checked_suite_job(service: &Service, id: SuiteId) -> Result<Job, ApiError> {
    service
        .find_job(&Task::Suite(id).format_id())
        .await?
        .filter(|job| job.state == State::Pass)
        .ok_or(ApiError::UnknownSuite(id))
}

pub async fn load_report(service: &Service, id: SuiteId) -> Result<SuiteReport, ApiError> {
    match load_checked_suite_job(service, id).await?.result {
        Some(JobResult::Checked { report, .. }) => Ok(*report),
        _ => Err(ApiError::UnknownSuite(id)),
    }
}

async fn handle_upload(
    service: &Service,
    task: Task,
    caller: &Caller,
    wait: WaitPreference,
    body: Body,
) -> Result<Json<Check>, ApiError> {
    let mut request_body = RequestBody::new(body, service.config.quotas.suite_size)?;
    let result = accept_upload(service, &task, caller, &mut request_body).await;
    request_body.discard().await;
    result?;
    build_check_response(service, task, caller, wait).await
}

async fn accept_upload(
    service: &Service,
    task: &Task,
    caller: &Caller,
    request_body: &mut RequestBody,
) -> Result<(), ApiError> {
    intake::authorize_sponsor_upload(service, task.get_suite_id().sponsor, caller)?;
    if caller.body_hash != task.get_upload_hash() {
        return Err(ApiError::BodyMismatch);
    }
    let upload =
        request_body.read_upload(service, task.get_suite_id().sponsor, task.get_upload_hash(), caller.address).await?;
    let deadline = intake::compute_unfunded_deadline(service);

    let mut writer = service.store.begin_write().await?;
    match writer.as_reader().find_job(&task.format_id()).await?.map(|job| job.state.to_verdict()) {
        Some(Verdict::Pending | Verdict::Pass) => writer.extend_expiry(&task.format_id(), deadline).await?,
        _ => {
            intake::enqueue_job(service, &mut writer, task, upload).await?;
            writer.set_expiry(&task.format_id(), deadline).await?;
        }
    }
    writer.commit().await?;
    service.notifier.notify_remote_subscribers();
    Ok(())
}

async fn build_check_response(
    service: &Service,
    task: Task,
    caller: &Caller,
    WaitPreference(wait): WaitPreference,
) -> Result<Json<Check>, ApiError> {
    caller.ensure_sponsor(task.get_suite_id().sponsor)?;
    let Job { state, response, .. } =
        intake::wait_for_verdict(service, &task.format_id(), wait).await?.ok_or(ApiError::UnknownJob)?;
    let JobResponse { reason, report, notes, test_ids, .. } = response;
    Ok(Json(Check { verdict: state.to_verdict(), reason, report, notes, test_ids }))
}
