//! The info, identity and health check endpoints.

use std::time::Duration;

use axum::{Json, extract::State};
use serde::Deserialize;
use tokio::time;
use tranchelock_oracle_protocol::api::{Identity, Info, Quotas, Retention, Signed};
use tranchelock_types::Digest;
use utoipa::IntoParams;

use super::{ApiError, ServiceState, extract::Query};
use crate::worker::serialize_limits;

/// Get the oracle's configuration, quotas and toolchains
#[utoipa::path(get, path = "/v1/info", operation_id = "info", responses((status = OK, body = Info)))]
pub async fn get_info(State(service): ServiceState) -> Result<Json<Info>, ApiError> {
    let probe = service.store.acquire_session().await?.as_reader().load_merged_probe().await?;
    let config = &service.config;
    let (quotas, retention) = (&config.quotas, &config.retention);
    Ok(Json(Info {
        version: env!("CARGO_PKG_VERSION").into(),
        oracle: config.address.0,
        program_id: config.program_id.0,
        genesis_hash: config.genesis_hash.clone(),
        open: config.open,
        sponsors: config.sponsors.iter().map(|sponsor| sponsor.0.to_string()).collect(),
        isolation: config.grading.isolation.to_string(),
        runtimes: service.runtimes.clone(),
        platform: probe.platform,
        toolchains: probe.toolchains,
        ceilings: serialize_limits(config.grading.ceilings),
        quotas: Quotas {
            suite_bytes: quotas.suite_size.as_u64(),
            submission_bytes: quotas.submission_size.as_u64(),
            dependency_bytes: quotas.dependency_size.as_u64(),
            stored_suite_bytes_per_sponsor: quotas.stored_suites_per_sponsor.as_u64(),
            stored_submission_bytes_per_sponsor: quotas.stored_submissions_per_sponsor.as_u64(),
            stored_dependency_bytes_per_sponsor: quotas.stored_dependencies_per_sponsor.as_u64(),
            pending_jobs_per_sponsor: quotas.pending_jobs_per_sponsor.get(),
            errors_per_milestone: quotas.errors_per_milestone.get(),
            public_failures_per_milestone: quotas.public_failures_per_milestone.get(),
            requests_per_minute_per_key: quotas.requests_per_minute_per_key.get(),
            requests_per_minute_per_address: quotas.requests_per_minute_per_address.get(),
        },
        retention: Retention {
            unfunded_seconds: retention.unfunded.as_secs(),
            after_vault_seconds: retention.after_vault.as_secs(),
        },
        fail_interval_seconds: config.fail_interval.as_secs_f64(),
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IdentityQuery {
    /// 32 random bytes, in hexadecimal.
    #[param(value_type = String)]
    challenge: Digest,
}

/// Get a signed Identity, which proves that this service holds the oracle's key
#[utoipa::path(get, path = "/v1/identity", operation_id = "identity", params(IdentityQuery),
    responses((status = OK, body = Signed)))]
pub async fn get_identity(
    State(service): ServiceState,
    Query(query): Query<IdentityQuery>,
) -> Result<Json<Signed>, ApiError> {
    let config = &service.config;
    let identity = Identity {
        challenge: query.challenge,
        program_id: config.program_id.0,
        genesis_hash: config.genesis_hash.clone(),
        url: config.public_url.as_ref().map(ToString::to_string),
    };
    // Concurrency is limited because this endpoint is unauthenticated and an external signer spawns a process per call.
    let _permit =
        time::timeout(Duration::from_secs(5), service.identity_permits.acquire()).await.map_err(|_| ApiError::Busy)?;
    service.attester.sign_statement(&identity).await.map(Json).map_err(ApiError::from_internal_error)
}

/// Check that the process is running
#[utoipa::path(get, path = "/healthz", operation_id = "health", responses((status = OK, body = String)))]
pub async fn check_health() -> &'static str {
    "ok"
}

/// Check that the database and the pinned cluster are reachable
#[utoipa::path(get, path = "/readyz", operation_id = "readiness", responses((status = OK, body = String)))]
pub async fn check_readiness(State(service): ServiceState) -> Result<&'static str, ApiError> {
    service.store.ping().await?;
    if service.is_node_available().await { Ok("ready") } else { Err(ApiError::NodeUnavailable) }
}
