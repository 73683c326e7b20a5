//! Helpers for load tests with concurrent agents, each with its own vault.

use std::{
    fs,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tranche_lock::state::Terms;
use tranchelock_archive::{Archive, File};
use tranchelock_oracle_protocol::api::VaultId;
use tranchelock_rpc::Signer;
use tranchelock_sdk::tranche::fetch_tranche_vault;
use tranchelock_types::{Asset, Digest};

use crate::{Api, ApiResponse, Localnet, Oracle, User};

const VAULTS_PER_TRANSACTION: usize = 5;

/// An agent paired with the funded tranche vault that pays it.
#[derive(Clone)]
pub struct FundedAgent {
    pub signer: Signer,
    pub vault: VaultId,
}

/// Returns an archive with `text` as `main.sh`. Each `variant` produces a different hash.
pub fn pack_script(text: &str, variant: usize) -> Vec<u8> {
    Archive::from_files([File::new_regular("main.sh", format!("{text}# {variant}\n").as_bytes())])
        .unwrap()
        .bytes()
        .into()
}

/// Calls `poll` until it returns `Some`. The timeout only terminates a hung test.
#[track_caller]
pub fn wait_until<T>(description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out after 300 s waiting for {description}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// Applies `operation` to `items` on `threads` threads. The results are unordered.
pub fn map_parallel<T: Sync, R: Send>(items: &[T], threads: usize, operation: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let items = Mutex::new(items.iter());
    let process_items = || std::iter::from_fn(|| items.lock().unwrap().next()).map(&operation).collect::<Vec<_>>();
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(process_items)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

impl Oracle {
    /// Uploads `suite`, and creates `agent_count` agents, each with a single-tranche vault that commits to it.
    pub fn create_funded_agents(
        &self,
        net: &Localnet,
        sponsor: &User,
        suite: &str,
        agent_count: usize,
    ) -> Vec<FundedAgent> {
        sponsor.run_cli(&["oracle", "upload", &self.url, suite]).assert_success();
        let (spec_hash, program) = (Digest::compute_sha256(&fs::read(suite).unwrap()).0, net.chain.program);
        let expires_at = net.block_on(net.chain.rpc.fetch_unix_time()).unwrap() + 86_400;
        let agents: Vec<_> = (0..agent_count).map(|_| (Signer::generate(), fastrand::u64(..))).collect();
        let fund_batch = |batch: &&[(Signer, u64)]| {
            let build_instruction = |(agent, id): &(Signer, u64)| {
                let (amounts, spec_hashes) = (vec![1_000_000], vec![spec_hash]);
                let terms = Terms { agent: agent.address(), oracle: self.address, expires_at, amounts, spec_hashes };
                program.build_initialize_vault(&sponsor.address, *id, &Asset::SOL, &terms)
            };
            net.block_on(
                net.chain
                    .rpc
                    .send_instructions(&batch.iter().map(build_instruction).collect::<Vec<_>>(), &[&sponsor.signer]),
            )
            .unwrap()
        };
        map_parallel(&agents.chunks(VAULTS_PER_TRANSACTION).collect::<Vec<_>>(), 8, fund_batch);
        let format_vault_address = |id| program.derive_tranche_vault_address(&sponsor.address, id).to_string();
        agents.into_iter().map(|(agent, id)| FundedAgent::new(net, &agent, &format_vault_address(id))).collect()
    }
}

impl FundedAgent {
    pub fn new(net: &Localnet, agent: &Signer, vault: &str) -> Self {
        let vault_account = net.block_on(fetch_tranche_vault(&net.chain, &vault.parse().unwrap())).unwrap();
        Self {
            signer: agent.clone(),
            vault: VaultId { vault: vault_account.address, nonce: vault_account.state.nonce },
        }
    }

    /// Returns the URL path of the job for `work` at milestone 0.
    pub fn format_job_path(&self, work: &[u8]) -> String {
        format!("/v1/submissions/{}/0/{}", self.vault, Digest::compute_sha256(work))
    }

    pub fn upload_work(&self, api: &Api, work: &[u8]) -> ApiResponse {
        api.put(&self.signer, &self.format_job_path(work), work)
    }

    /// Polls without uploading again, so the test fails if the oracle loses an accepted job.
    #[track_caller]
    pub fn wait_for_verdict(&self, api: &Api, work: &[u8]) -> Value {
        wait_until("a verdict", || {
            let request = api
                .build_signed_request(&self.signer, "GET", &self.format_job_path(work), &[])
                .header("prefer", "wait=25");
            Some(ApiResponse::from(request).into_final()?.assert_success()).filter(|job| job["verdict"] != "pending")
        })
    }

    /// Retries the upload of `work` until it is accepted, then waits for the verdict.
    #[track_caller]
    pub fn submit_work_and_wait(&self, api: &Api, work: &[u8]) -> Value {
        wait_until("the upload to be accepted", || self.upload_work(api, work).into_final()).assert_success();
        self.wait_for_verdict(api, work)
    }
}
