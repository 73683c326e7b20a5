//! Transfers of dependency archives, which are never held in memory.

use std::path::Path;

use tranchelock_oracle_protocol::api::{DependencyArchiveId, MAX_DEPENDENCY_BYTES, StoredDependencies, SuiteId};
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

use crate::{
    Oracle, OracleError,
    body::{FileSink, RequestBody},
    http::ApiRequest,
    service::check_upload_size,
};

impl Oracle {
    /// Uploads the archive at `path`, whose SHA-256 is `hash`. Returns false, without reading `path`, if the oracle
    /// already stores it for `sponsor`. Either way, its retention period restarts.
    pub async fn upload_dependencies(&self, sponsor: &Signer, hash: Digest, path: &Path) -> Result<bool, OracleError> {
        let target = format!("/v1/dependencies/{}", DependencyArchiveId { sponsor: sponsor.address(), hash });
        match self
            .http
            .fetch_json::<StoredDependencies>(ApiRequest::get(target.clone()).with_signer(sponsor, self.address()))
            .await
        {
            Ok(_) => return Ok(false),
            Err(error) if error.has_api_error_code(&["UnknownDependencies"]) => {}
            Err(error) if error.has_api_error_code(&["NotFound"]) => {
                return Err(OracleError::DependenciesNotSupported(self.get_endpoint().clone()));
            }
            Err(error) => return Err(error),
        }
        let body = RequestBody::from_file(path)?;
        check_upload_size(body.get_size(), self.fetch_info().await?.quotas.dependency_bytes)?;
        self.http
            .fetch_json::<StoredDependencies>(ApiRequest::put(target, body, hash).with_signer(sponsor, self.address()))
            .await?;
        Ok(true)
    }

    /// Downloads the dependency archive of suite `id` to `path`, whose directory must exist. `hash` is the signed
    /// report's `dependencies_hash`. On any error, `path` is unchanged.
    pub async fn download_dependencies(&self, id: SuiteId, hash: Digest, path: &Path) -> Result<(), OracleError> {
        let (call, mut sink) = (ApiRequest::get(format!("/v1/suites/{id}/dependencies")), FileSink::create(path)?);
        self.http.fetch_body_into_sink(&call, MAX_DEPENDENCY_BYTES, &mut sink).await?;
        sink.persist(hash)
    }
}
