//! Extractors for a request's headers, path and query string.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    extract::{self, FromRequestParts},
    http::{header::AUTHORIZATION, request::Parts},
};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use solana_address::Address;
use tranchelock_oracle_protocol::{
    api::MAX_WAIT_SECONDS,
    signing::{Authorization, MAX_SKEW_SECONDS},
};
use tranchelock_types::Digest;
use utoipa::{
    PartialSchema,
    openapi::path::{Parameter, ParameterIn},
};

use super::ApiError;
use crate::service::Service;

/// The authenticated signer of a request.
pub struct Caller {
    pub address: Address,
    /// The signed SHA-256 hash, which the handler must compare with the body's.
    pub body_hash: Digest,
}

impl Caller {
    pub fn ensure_sponsor(&self, sponsor: Address) -> Result<(), ApiError> {
        if self.address == sponsor { Ok(()) } else { Err(ApiError::NotTheSponsor { signer: self.address, sponsor }) }
    }
}

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, ApiError> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok());
        let authorization: Authorization = header.and_then(|header| header.parse().ok()).ok_or(ApiError::NotSigned)?;
        let skew = authorization.time.abs_diff(Timestamp::now().as_second());
        if skew > MAX_SKEW_SECONDS {
            return Err(ApiError::StaleRequest(skew));
        }
        let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
        if !authorization.verify_request(service.attester.get_address(), parts.method.as_str(), target) {
            return Err(ApiError::BadSignature);
        }
        // The rate limit applies after signature verification, so that a forged request cannot consume another key's
        // quota.
        service.limits.check_key_rate_limit(authorization.caller)?;
        Ok(Self { address: authorization.caller, body_hash: authorization.body_hash })
    }
}

/// The long-polling timeout for a pending verdict, from `Prefer: wait=SECONDS` (RFC 7240).
pub struct WaitPreference(pub Duration);

impl<S: Sync> FromRequestParts<S> for WaitPreference {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let preferences = parts.headers.get_all("prefer").into_iter().filter_map(|header| header.to_str().ok());
        let seconds = preferences
            .flat_map(|header| header.split(','))
            .find_map(|preference| preference.trim().strip_prefix("wait=")?.parse().ok());
        Ok(Self(Duration::from_secs(seconds.unwrap_or(0).min(MAX_WAIT_SECONDS))))
    }
}

/// Wraps Axum's extractor of the same name, so that rejections are JSON errors.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(extract::Path::from_request_parts(parts, state).await?.0))
    }
}

/// Wraps Axum's extractor of the same name, so that rejections are JSON errors.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(extract::Query::try_from_uri(&parts.uri)?.0))
    }
}

impl utoipa::IntoParams for WaitPreference {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let header =
            Parameter::builder().name("Prefer").parameter_in(ParameterIn::Header).schema(Some(String::schema()));
        vec![header.description(Some("`wait=SECONDS` long-polls a pending job for up to 25 seconds.")).build()]
    }
}
