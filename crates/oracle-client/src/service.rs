//! Oracle authentication and API requests.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use solana_pubkey::Pubkey;
use tokio::time;
use tranchelock_oracle_protocol::api::{
    Check, Identity, Info, Job, Jobs, Signed, SubmissionId, SuiteId, SuiteReport, VaultId, Verdict,
};
use tranchelock_rpc::Signer;
use tranchelock_sdk::{Chain, tranche::Release};
use tranchelock_types::{Digest, Endpoint, generate_random_bytes};

use crate::{
    OracleError,
    http::{ApiRequest, HttpClient, sanitize_message},
};

/// The retry timeout after authentication, which is long enough for an oracle restart.
const RETRY_TIMEOUT: Duration = Duration::from_secs(120);
/// The maximum time by which the oracle's RPC node may lag behind the caller's.
const MAX_RPC_LAG_SECONDS: usize = 60;

/// An authenticated oracle. Only [`Self::connect`] creates one, after a challenge proves that the service has the key.
#[derive(Clone)]
pub struct Oracle {
    pub(super) http: HttpClient,
    address: Pubkey,
}

impl Oracle {
    /// The retry timeout for the first request: long enough for a restart, short enough to report a mistyped URL
    /// promptly.
    pub const CONNECT_RETRY_TIMEOUT: Duration = Duration::from_secs(5);

    /// Verifies that the service at `endpoint` has the key of `expected_address` (default: the address that it claims),
    /// and that it serves the program and cluster of `chain`. Retries for up to `retry_timeout` while it is
    /// unreachable.
    pub async fn connect(
        chain: &Chain,
        endpoint: &Endpoint,
        expected_address: Option<&Pubkey>,
        retry_timeout: Duration,
    ) -> Result<Self, OracleError> {
        let (http, challenge) = (HttpClient::new(endpoint.clone(), retry_timeout)?, Digest(generate_random_bytes()));
        let identity_request =
            http.fetch_json::<Signed>(ApiRequest::get(format!("/v1/identity?challenge={challenge}")));
        let (signed, genesis_hash) =
            tokio::try_join!(identity_request, async { Ok(chain.rpc.fetch_genesis_hash().await?) })?;
        let address = expected_address.copied().unwrap_or(signed.oracle);
        let reason =
            match signed.verify_statement::<Identity>(&address).filter(|identity| identity.challenge == challenge) {
                None => format!("the service did not prove possession of the key of oracle {address}"),
                Some(identity) if !matches_endpoint(identity.url.as_deref(), endpoint) => match identity.url {
                    Some(url) => format!("the oracle's public_url is {}", sanitize_message(&url)),
                    None => "the oracle has no `public_url`, so any host could relay its responses".into(),
                },
                Some(identity) if identity.genesis_hash != genesis_hash => {
                    format!("the oracle serves another cluster; expected genesis hash {genesis_hash}")
                }
                Some(identity) if identity.program_id != chain.program.0 => {
                    format!("the oracle's program id is {}; expected {}", identity.program_id, chain.program.0)
                }
                Some(_) => return Ok(Self { http: HttpClient { retry_timeout: RETRY_TIMEOUT, ..http }, address }),
            };
        Err(OracleError::OracleNotProven { endpoint: endpoint.clone(), reason })
    }

    /// Disables retries, for requests whose result is optional.
    pub(super) fn without_retries(self) -> Self {
        Self { http: HttpClient { retry_timeout: Duration::ZERO, ..self.http }, ..self }
    }

    pub fn address(&self) -> Pubkey {
        self.address
    }

    pub fn get_endpoint(&self) -> &Endpoint {
        &self.http.endpoint
    }

    pub async fn fetch_info(&self) -> Result<Info, OracleError> {
        self.http.fetch_json(ApiRequest::get("/v1/info".into())).await
    }

    /// Uploads `suite` and waits for its check. Returns the report, and notes on what the check could not verify.
    pub async fn upload_suite(&self, sponsor: &Signer, suite: Bytes) -> Result<(SuiteReport, String), OracleError> {
        let (id, check) = self.upload_and_check_archive("suites", sponsor, suite).await?;
        Ok((self.verify_report(check.report, id)?, check.notes.unwrap_or_default()))
    }

    /// Uploads `draft`, a suite packed without test ids, and returns the ids that the oracle collects.
    pub async fn collect_test_ids(&self, sponsor: &Signer, draft: Bytes) -> Result<Vec<String>, OracleError> {
        let (_, check) = self.upload_and_check_archive("drafts", sponsor, draft).await?;
        check.test_ids.ok_or_else(|| OracleError::NotAnOracle(self.get_endpoint().clone()))
    }

    async fn upload_and_check_archive(
        &self,
        kind: &str,
        sponsor: &Signer,
        upload: Bytes,
    ) -> Result<(SuiteId, Check), OracleError> {
        check_upload_size(upload.len() as u64, self.fetch_info().await?.quotas.suite_bytes)?;
        let id = SuiteId { sponsor: sponsor.address(), spec_hash: Digest::compute_sha256(&upload) };
        let target = format!("/v1/{kind}/{id}");
        let initial_request = ApiRequest::put(target.clone(), upload, id.spec_hash);
        let check = self.poll_until_verdict(sponsor, initial_request, &target, |check: &Check| check.verdict).await?;
        let reason = check.reason.clone().unwrap_or_default();
        match check.verdict {
            Verdict::Pass => Ok((id, check)),
            Verdict::Fail => Err(OracleError::SuiteRejected(reason)),
            _ => Err(OracleError::CheckFailed(sanitize_message(&reason))),
        }
    }

    pub async fn fetch_report(&self, id: SuiteId) -> Result<SuiteReport, OracleError> {
        self.verify_report(self.http.fetch_json(ApiRequest::get(format!("/v1/suites/{id}/report"))).await?, id)
    }

    fn verify_report(&self, signed: Option<Signed>, id: SuiteId) -> Result<SuiteReport, OracleError> {
        let report = signed.and_then(|signed| signed.verify_statement::<SuiteReport>(&self.address));
        let is_for_this_suite = |report: &SuiteReport| (report.sponsor, report.spec_hash) == (id.sponsor, id.spec_hash);
        report
            .filter(is_for_this_suite)
            .ok_or_else(|| OracleError::NotGenuine(format!("a report for suite {}", id.spec_hash)))
    }

    /// Fetches every job of `vault`, oldest first.
    pub async fn fetch_jobs(&self, agent: &Signer, vault: VaultId) -> Result<Vec<Job>, OracleError> {
        let build_request = || ApiRequest::get(format!("/v1/submissions/{vault}")).with_signer(agent, self.address);
        Ok(retry_request_on_rpc_lag(|| self.http.fetch_json::<Jobs>(build_request())).await?.jobs)
    }

    /// Uploads `work`, if any, and waits for the verdict. Call only from [`super::PreparedSubmission`], which checks
    /// the pins.
    pub(super) async fn grade_submission(
        &self,
        agent: &Signer,
        id: SubmissionId,
        work: Option<Bytes>,
    ) -> Result<Job, OracleError> {
        let target = format!("/v1/submissions/{id}");
        let initial_request = || match work.clone() {
            Some(work) => ApiRequest::put(target.clone(), work, id.submission_hash),
            None => ApiRequest::get(target.clone()),
        };
        retry_request_on_rpc_lag(|| self.poll_until_verdict(agent, initial_request(), &target, |job: &Job| job.verdict))
            .await
    }

    /// Downloads the tar archive that `release` paid for, and verifies it against the on-chain submission hash.
    pub async fn download_paid_work(&self, sponsor: &Signer, release: &Release) -> Result<Vec<u8>, OracleError> {
        let id = SubmissionId::from(release.payload);
        let build_request = || {
            ApiRequest::get(format!("/v1/work/{id}?release={}", release.signature)).with_signer(sponsor, self.address)
        };
        retry_request_on_rpc_lag(|| self.http.fetch_archive(build_request(), id.submission_hash)).await
    }

    async fn poll_until_verdict<T: DeserializeOwned>(
        &self,
        caller: &Signer,
        initial_request: ApiRequest<'_>,
        target: &str,
        get_verdict: impl Fn(&T) -> Verdict,
    ) -> Result<T, OracleError> {
        let mut response =
            self.http.fetch_json(initial_request.with_signer(caller, self.address).with_long_poll()).await?;
        while get_verdict(&response) == Verdict::Pending {
            // The delay prevents a busy loop, because an oracle that is shutting down responds immediately.
            time::sleep(Duration::from_millis(200)).await;
            response = self
                .http
                .fetch_json(ApiRequest::get(target.into()).with_signer(caller, self.address).with_long_poll())
                .await?;
        }
        Ok(response)
    }
}

pub(super) fn check_upload_size(size: u64, limit: u64) -> Result<(), OracleError> {
    if size > limit { Err(OracleError::TooLarge { size, limit }) } else { Ok(()) }
}

/// Whether the oracle's signed `url` equals `endpoint`. If `url` is `None`, only a loopback `endpoint` matches.
fn matches_endpoint(url: Option<&str>, endpoint: &Endpoint) -> bool {
    url.map_or(endpoint.is_loopback(), |url| url.parse().as_ref() == Ok(endpoint))
}

/// Retries `request` for up to `MAX_RPC_LAG_SECONDS` on errors that contradict chain state that the caller has read.
async fn retry_request_on_rpc_lag<T, F>(request: impl FnMut() -> F) -> Result<T, OracleError>
where
    F: Future<Output = Result<T, OracleError>>,
{
    let backoff = ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(MAX_RPC_LAG_SECONDS);
    request.retry(backoff).when(|error| error.has_api_error_code(&["MilestoneNotDue", "NotFinal"])).await
}

#[cfg(test)]
mod tests {
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn matches_endpoint_rejects_relayed_identity() {
        let endpoint = "https://relay.example".parse().unwrap();
        assert!(!matches_endpoint(Some("https://oracle.example"), &endpoint));
        assert!(!matches_endpoint(None, &endpoint));
        assert!(matches_endpoint(Some("https://relay.example/"), &endpoint));
    }

    #[test]
    fn matches_endpoint_matches_vectors() {
        assert_vectors("oracle-identity-url.json", |input| {
            matches_endpoint(input.get::<Option<String>>("declared_url").as_deref(), &input.parse("url"))
        });
    }
}
