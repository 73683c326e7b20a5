//! Dependency archive endpoints. Downloads are unauthenticated, but require a checked suite that references the
//! archive.

use std::sync::Arc;

use axum::{Json, body::Body, extract::State, response::Response};
use tranchelock_oracle_protocol::api::{DependencyArchiveId, StoredDependencies, SuiteId};

use super::{
    ApiError, Archive, ServiceState,
    extract::{Caller, Path},
    intake, suites,
    transfer::{self, RequestBody, Upload},
};
use crate::{
    service::Service,
    store::{Reader, UsageKey},
};

/// Upload a dependency archive
#[utoipa::path(put, path = "/v1/dependencies/{sponsor}/{hash}", params(DependencyArchiveId),
    security(("signature" = [])), request_body(content = Archive, content_type = "application/x-tar"),
    responses((status = OK, body = StoredDependencies)))]
pub async fn upload_dependencies(
    State(service): ServiceState,
    Path(id): Path<DependencyArchiveId>,
    caller: Caller,
    body: Body,
) -> Result<Json<StoredDependencies>, ApiError> {
    let mut request_body = RequestBody::new(body, service.config.quotas.dependency_size)?;
    let result = accept_upload(service, id, &caller, &mut request_body).await;
    request_body.discard().await;
    result.map(Json)
}

/// Check whether a dependency archive is stored. Restarts its retention period, as another upload would
#[utoipa::path(get, path = "/v1/dependencies/{sponsor}/{hash}", params(DependencyArchiveId),
    security(("signature" = [])), responses((status = OK, body = StoredDependencies)))]
pub async fn get_dependencies_status(
    State(service): ServiceState,
    Path(id): Path<DependencyArchiveId>,
    caller: Caller,
) -> Result<Json<StoredDependencies>, ApiError> {
    intake::authorize_sponsor_upload(&service, id.sponsor, &caller)?;
    renew_archive_if_stored(&service, id).await?.map(Json).ok_or(ApiError::UnknownDependencies)
}

/// Download the dependency archive that a checked suite references
#[utoipa::path(get, path = "/v1/suites/{sponsor}/{spec_hash}/dependencies", params(SuiteId),
    responses((status = OK, body = Archive, content_type = "application/x-tar")))]
pub async fn download_dependencies(
    State(service): ServiceState,
    Path(id): Path<SuiteId>,
) -> Result<Response, ApiError> {
    // The report is encrypted and authenticated; the `dependencies_hash` column is not.
    let hash = suites::load_report(&service, id).await?.dependencies_hash.ok_or(ApiError::UnknownDependencies)?;
    let archive_id = DependencyArchiveId { sponsor: id.sponsor, hash };
    let stored = service.store.acquire_session().await?.as_reader().find_dependencies(archive_id).await?;
    transfer::send_archive(service, stored.ok_or(ApiError::UnknownDependencies)?.build_blob_key()).await
}

async fn renew_archive_if_stored(
    service: &Service,
    id: DependencyArchiveId,
) -> Result<Option<StoredDependencies>, ApiError> {
    let mut writer = service.store.begin_write().await?;
    let stored = writer.renew_dependencies(id, intake::compute_unfunded_deadline(service)).await?;
    writer.commit().await?;
    Ok(stored.map(|stored| StoredDependencies { hash: id.hash, size: stored.size }))
}

async fn accept_upload(
    service: Arc<Service>,
    id: DependencyArchiveId,
    caller: &Caller,
    request_body: &mut RequestBody,
) -> Result<StoredDependencies, ApiError> {
    intake::authorize_sponsor_upload(&service, id.sponsor, caller)?;
    if caller.body_hash != id.hash {
        return Err(ApiError::BodyMismatch);
    }
    if let Some(stored) = renew_archive_if_stored(&service, id).await? {
        return Ok(stored);
    }
    let size = request_body.remaining_bytes();
    // Checking the quota before reading the body avoids spooling an upload that cannot be stored.
    check_quota(&service, service.store.acquire_session().await?.as_reader(), id, size).await?;
    let upload = request_body.read_upload(&service, id.sponsor, id.hash, caller.address).await?;
    // A disconnect cancels this handler, which must not stop the write between two batches.
    tokio::spawn(store_upload(service, id, upload)).await.map_err(ApiError::from_internal_error)??;
    Ok(StoredDependencies { hash: id.hash, size })
}

async fn store_upload(service: Arc<Service>, id: DependencyArchiveId, upload: Upload) -> Result<(), ApiError> {
    let (size, delete_at) = (upload.blob.size, intake::compute_unfunded_deadline(&service));
    let mut writer = service.store.begin_write().await?;
    if writer.as_reader().find_dependencies(id).await?.is_some() {
        return Ok(());
    }
    check_quota(&service, writer.as_reader(), id, size).await?;
    let registered = writer.begin_dependency_upload(id, size, delete_at).await?;
    writer.commit().await?;
    Ok(service.store.write_dependencies(&registered, upload.blob).await?)
}

async fn check_quota(
    service: &Service,
    reader: Reader<'_>,
    id: DependencyArchiveId,
    size: u64,
) -> Result<(), ApiError> {
    let quota = service.config.quotas.stored_dependencies_per_sponsor;
    intake::check_storage_quota(service, reader, UsageKey::for_dependencies(id.sponsor), quota, size).await
}
