//! Measures job latency, startup time and the operator's commands with 1,000 and 10,000 stored jobs.
//!
//! Uses SQLite, or PostgreSQL with the argument `postgres`.

use std::fs;

use tranchelock_e2e::{
    Api, ApiResponse, BenchmarkResults, CORRECT_SCRIPT, FundedAgent, Localnet, Oracle, map_parallel, measure_ms,
    pack_script, run_command,
};

const MAX_ATTEMPTS: usize = 10;
const SAMPLE_COUNT: usize = 50;
const RUN_COUNT: usize = 3;

/// Submits invalid archives, which are stored, failed and logged like other jobs but need no sandbox.
fn submit_failing_jobs(api: &Api, funded_agent: &FundedAgent) {
    for attempt in 0..MAX_ATTEMPTS {
        assert_eq!(funded_agent.submit_work_and_wait(api, &[attempt as u8; 600])["verdict"], "fail");
    }
}

/// Returns the CPU time of the server process, which is independent of other load on the host.
fn read_cpu_time_ms(oracle: &Oracle) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", oracle.server.as_ref().unwrap().0.id())).unwrap();
    let statistics = threads.flatten().filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    statistics.map(|line| line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6).sum()
}

fn main() {
    let (net, mut results) = (Localnet::start(), BenchmarkResults::default());
    let (_database, mut oracle) = Oracle::start_for_load_test(&net);
    let (api, sponsor, suite, work) = (
        oracle.create_api_client(),
        net.create_funded_user(),
        net.create_suite("suite", ""),
        pack_script(CORRECT_SCRIPT, 0),
    );

    for stored_job_count in [1000, 10_000] {
        let create_agents = |vaults| oracle.create_funded_agents(&net, &sponsor, &suite, vaults);
        map_parallel(
            &create_agents((stored_job_count - oracle.list_jobs().len()).div_ceil(MAX_ATTEMPTS)),
            100,
            |funded_agent| submit_failing_jobs(&api, funded_agent),
        );

        let (funded_agents, cpu_ms_before) = (create_agents(SAMPLE_COUNT), read_cpu_time_ms(&oracle));
        let pass = |funded_agent: &FundedAgent| {
            measure_ms(|| assert_eq!(funded_agent.submit_work_and_wait(&api, &work)["verdict"], "pass"))
        };
        results.record_median(&format!("job_ms_at_{stored_job_count}_stored"), funded_agents.iter().map(pass));
        let cpu_ms_used = read_cpu_time_ms(&oracle) - cpu_ms_before;
        results.record_value(
            &format!("server_cpu_ms_per_job_at_{stored_job_count}_stored"),
            cpu_ms_used / SAMPLE_COUNT as f64,
        );

        let mut measure = |name: &str, operation: &mut dyn FnMut()| {
            results.record_median(
                &format!("{name}_ms_at_{stored_job_count}_stored"),
                (0..RUN_COUNT).map(|_| measure_ms(&mut *operation)),
            );
        };
        let vault = funded_agents[0].vault.to_string();
        measure("jobs", &mut || drop(run_command(&mut oracle.build_command("jobs")).assert_success()));
        measure("jobs_of_one_vault", &mut || {
            drop(run_command(oracle.build_command("jobs").arg(&vault)).assert_success())
        });
        measure("get_metrics", &mut || assert_eq!(ApiResponse::from(api.client.get(&oracle.metrics_url)).status, 200));
        measure("worker_start", &mut || drop(oracle.start_worker(1)));
        measure("serve_start", &mut || oracle.restart_server());
    }
    results.print();
}
