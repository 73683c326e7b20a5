//! Measures 1,000 submissions from 50 concurrent agents.
//!
//! Uses SQLite, or PostgreSQL with the argument `postgres`.

use tranchelock_e2e::{
    Api, BenchmarkResults, CORRECT_SCRIPT, FundedAgent, INCORRECT_SCRIPT, Localnet, Oracle, map_parallel, measure_ms,
    pack_script,
};

const AGENT_COUNT: usize = 50;
const MAX_ATTEMPTS: usize = 10;

/// Submits nine failing attempts and then a passing one.
fn exhaust_attempts(api: &Api, funded_agent: &FundedAgent) {
    for attempt in 1..=MAX_ATTEMPTS {
        let (work, verdict, attempts_left) = if attempt < MAX_ATTEMPTS {
            (INCORRECT_SCRIPT, "fail", MAX_ATTEMPTS - attempt)
        } else {
            (CORRECT_SCRIPT, "pass", 1)
        };
        let job = funded_agent.submit_work_and_wait(api, &pack_script(work, attempt));
        assert!(job["verdict"] == verdict && job["attempts_left"] == attempts_left, "{job}");
    }
}

fn main() {
    let (net, mut results) = (Localnet::start(), BenchmarkResults::default());
    let (_database, oracle) = Oracle::start_for_load_test(&net);
    let (api, funded_agents) = (
        oracle.create_api_client(),
        oracle.create_funded_agents(
            &net,
            &net.create_funded_user(),
            &net.create_suite("suite", ""),
            1000 / MAX_ATTEMPTS,
        ),
    );
    let elapsed_ms =
        measure_ms(|| map_parallel(&funded_agents, AGENT_COUNT, |funded_agent| exhaust_attempts(&api, funded_agent)));
    results.record_value("right_verdicts_per_s_of_1000_from_50_agents", 1000.0 * 1000.0 / elapsed_ms);
    results.record_value("server_peak_mb_after_1000", oracle.read_peak_memory_mb());
    results.print();
}
