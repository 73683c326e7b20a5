//! Compares the latency from upload to proof on a 50-test pytest suite with pytest under `podman run --network none`.
//!
//! The baseline does less work: it mounts no image, uses the host's Python and bytecode, runs tests and code in one
//! process, and stores, verifies and signs nothing.

use std::{fs, path::Path, process::Command, thread, time::Duration};

use tranchelock_archive::{Archive, File};
use tranchelock_e2e::{
    Api, ApiResponse, BenchmarkResults, FundedAgent, Localnet, Oracle, Postgres, map_parallel, measure_ms, run_command,
};

const TEST_COUNT: usize = 50;
const SAMPLE_COUNT: usize = 11;
const BURST_SIZE: usize = 16;
const SOLUTION: &str = "def clamp(value, low, high):\n    return max(low, min(value, high))\n";

fn create_suite(net: &Localnet) -> String {
    let test = |n: usize| format!("def test_{n}():\n    assert clamp({n}, 10, 40) == {}\n\n", n.clamp(10, 40));
    let tests = format!("from solution import clamp\n\n{}", (0..TEST_COUNT).map(test).collect::<String>());
    for (path, text) in [
        ("suite/suite.toml", "runner = 'pytest'\nmodules = ['solution']\n"),
        ("suite/tests/test_clamp.py", &tests),
        ("suite/reference/solution.py", SOLUTION),
        ("plain/test_clamp.py", &tests),
        ("plain/solution.py", SOLUTION),
    ] {
        net.write_file(path, text);
    }
    net.pack_suite("suite")
}

fn create_baseline_runner(directory: &Path) -> impl Fn() + Sync {
    let query = "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')";
    let python = run_command(Command::new("python3").args(["-c", query])).stdout;
    move || {
        let root = tempfile::tempdir().unwrap();
        let mut mounts: Vec<_> = python.lines().skip(1).chain(["/usr", "/lib", "/lib64"]).collect();
        mounts.sort_unstable();
        mounts.dedup();
        let mut run_podman = Command::new("podman");
        run_podman.args(["run", "--rm", "--network", "none", "--tmpfs=/tmp"]);
        // Podman's default ulimits exceed the hard limits on some hosts.
        run_podman.args(["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]);
        run_podman
            .args(mounts.iter().filter(|path| Path::new(path).exists()).map(|path| format!("-v={path}:{path}:ro")));
        run_podman
            .arg(format!("-v={}:/plain-pytest:ro", directory.join("plain").display()))
            .arg("--workdir=/plain-pytest");
        run_podman.args(["--env=PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "--rootfs"]).arg(root.path());
        let output =
            run_command(run_podman.args(python.lines().take(1)).args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]));
        assert!(output.stdout.contains(&format!("{TEST_COUNT} passed")), "{output:#?}");
    }
}

fn submit_work_until_proof(api: &Api, funded_agent: &FundedAgent) {
    let work = Archive::from_files([File::new_regular("solution.py", SOLUTION.as_bytes())]).unwrap();
    let request = api.build_signed_request(
        &funded_agent.signer,
        "PUT",
        &funded_agent.format_job_path(work.bytes()),
        work.bytes(),
    );
    if !ApiResponse::from(request.header("prefer", "wait=25")).assert_success()["proof"].is_object() {
        assert_eq!(funded_agent.wait_for_verdict(api, work.bytes())["verdict"], "pass");
    }
}

fn measure_throughput<T: Sync>(items: &[T], concurrency: usize, operation: impl Fn(&T) + Sync) -> f64 {
    items.len() as f64 * 1000.0 / measure_ms(|| map_parallel(items, concurrency, operation))
}

fn main() {
    let (net, mut results) = (Localnet::start(), BenchmarkResults::default());
    let (sponsor, suite, run_podman) =
        (net.create_funded_user(), create_suite(&net), create_baseline_runner(net.get_directory()));
    let load = fs::read_to_string("/proc/loadavg").unwrap();
    results.record_value("load_average_at_start", load.split(' ').next().unwrap().parse().unwrap());

    let mut oracle = Oracle::start(&net);
    let (api, funded_agents) = (
        oracle.create_api_client(),
        oracle.create_funded_agents(&net, &sponsor, &suite, SAMPLE_COUNT + 1 + 2 * BURST_SIZE),
    );
    let (idle, rest) = funded_agents.split_at(SAMPLE_COUNT);
    run_podman();
    let (baseline_ms, service_ms): (Vec<_>, Vec<_>) = idle
        .iter()
        .map(|funded_agent| {
            let times = (measure_ms(&run_podman), measure_ms(|| submit_work_until_proof(&api, funded_agent)));
            // Waits for the next job's sandboxes to prestart, so that they affect neither measurement.
            thread::sleep(Duration::from_secs(1));
            times
        })
        .unzip();
    let ratio = results.record_median("upload_to_proof_ms", service_ms)
        / results.record_median("podman_pytest_ms", baseline_ms);
    results.record_value("upload_to_proof_over_podman_ratio", ratio);

    let processors = thread::available_parallelism().unwrap().get();
    results.record_value(
        "sqlite_verdicts_per_s",
        measure_throughput(&rest[1..], 2 * processors, |funded_agent| submit_work_until_proof(&api, funded_agent)),
    );
    results
        .record_value("podman_pytest_runs_per_s", measure_throughput(&[(); BURST_SIZE], processors, |()| run_podman()));
    oracle.restart_server();
    results.record_value(
        "first_upload_to_proof_after_a_restart_ms",
        measure_ms(|| submit_work_until_proof(&api, &rest[0])),
    );
    drop(oracle);

    let postgres = Postgres::start();
    let oracle =
        Oracle::init(net.create_unfunded_user(), &["--database-url", &postgres.url, "--slots", "0"]).start_server();
    let (api, mut workers) = (oracle.create_api_client(), vec![oracle.start_worker(1)]);
    for burst in oracle.create_funded_agents(&net, &sponsor, &suite, 2 * BURST_SIZE).chunks(BURST_SIZE) {
        let name = format!("postgres_{}_one_slot_workers_verdicts_per_s", workers.len());
        results.record_value(
            &name,
            measure_throughput(burst, 4, |funded_agent| submit_work_until_proof(&api, funded_agent)),
        );
        workers.push(oracle.start_worker(1));
    }
    results.print();
}
