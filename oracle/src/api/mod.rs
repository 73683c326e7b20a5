//! The HTTP API. `docs/oracle-api.md` describes it for callers.

mod address_limit;
mod dependencies;
mod error;
mod extract;
mod info;
mod intake;
mod milestone;
mod spool;
mod submissions;
mod suites;
mod transfer;
mod work;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    extract::{MatchedPath, Request, State},
    http::{
        HeaderName, Method,
        header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER},
    },
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use error::ApiError;
use tower_http::cors::{Any, CorsLayer};
use tranchelock_oracle_protocol::api::{ErrorBody, Identity, SuiteReport};
use utoipa::{
    OpenApi,
    openapi::{
        ContentBuilder, Ref, ResponseBuilder,
        security::{ApiKey, ApiKeyValue, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::service::Service;

type ServiceState = State<Arc<Service>>;

/// The bytes of a tar archive.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "only used as an OpenAPI schema")]
struct Archive(Vec<u8>);

#[derive(OpenApi)]
#[openapi(
    info(title = "TrancheLock oracle", description = "Checks private suites, grades work, and signs release proofs."),
    components(schemas(ErrorBody, Identity, SuiteReport))
)]
struct ApiDoc;

pub fn build_router(service: Arc<Service>) -> Router {
    let (router, document) = OpenApiRouter::with_openapi(ApiDoc::openapi())
        .routes(routes!(info::get_info))
        .routes(routes!(info::get_identity))
        .routes(routes!(info::check_health))
        .routes(routes!(info::check_readiness))
        .routes(routes!(suites::upload_suite, suites::get_suite_check))
        .routes(routes!(suites::upload_draft, suites::get_draft_check))
        .routes(routes!(suites::get_report))
        .routes(routes!(suites::download_brief))
        .routes(routes!(dependencies::upload_dependencies, dependencies::get_dependencies_status))
        .routes(routes!(dependencies::download_dependencies))
        .routes(routes!(submissions::upload_submission, submissions::get_submission))
        .routes(routes!(submissions::list_submissions))
        .routes(routes!(work::download_paid_work))
        .split_for_parts();
    let document = Json(add_shared_components(document));
    // Any origin is allowed, because requests are authenticated by signature, never by cookie.
    let cors_layer = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::PUT])
        .allow_headers([AUTHORIZATION, CONTENT_TYPE, HeaderName::from_static("prefer")])
        .expose_headers([RETRY_AFTER])
        .max_age(Duration::from_secs(7200));
    router
        .route("/openapi.json", get(async || document))
        .fallback(async || ApiError::NotFound)
        .method_not_allowed_fallback(async || ApiError::NotFound)
        .layer(middleware::from_fn_with_state(service.clone(), address_limit::limit_requests_by_address))
        .layer(middleware::from_fn_with_state(service.clone(), record_request))
        .layer(cors_layer)
        .with_state(service)
}

/// Adds the security scheme and the default error response that all operations share.
fn add_shared_components(mut document: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let header = ApiKeyValue::with_description(
        "Authorization",
        "`TrancheLock CALLER.TIME.BODY_HASH.SIGNATURE`, where the caller's Solana key signs the lines \
         `TrancheLock oracle request v1`, `Oracle: ADDRESS`, `Request: METHOD PATH`, `Body SHA-256: BODY_HASH` and \
         `Time: TIME`, in Unix seconds.",
    );
    let signature = SecurityScheme::ApiKey(ApiKey::Header(header));
    document.components.get_or_insert_default().add_security_scheme("signature", signature);

    let body = ContentBuilder::new().schema(Some(Ref::from_schema_name("ErrorBody"))).build();
    let error_response = ResponseBuilder::new().description("An error. If Retry-After is set, a retry may succeed.");
    let error_response = error_response.content("application/json", body).build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.put].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), error_response.clone().into());
        }
    }
    document
}

async fn record_request(State(service): ServiceState, request: Request, next: Next) -> Response {
    let start_time = Instant::now();
    // Label values come from fixed sets, so that a caller cannot increase metric cardinality.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method =
        ["GET", "PUT"].into_iter().find(|known_method| request.method().as_str() == *known_method).unwrap_or("other");
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), start_time.elapsed().as_secs_f64());
    tracing::info!(method, route, status, seconds, "request");
    let labels = [("method", method.into()), ("route", route), ("status", status.to_string())];
    service.metrics.requests.get_or_create(&labels).inc();
    service.metrics.request_seconds.observe(seconds);
    response
}
