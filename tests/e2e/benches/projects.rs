//! Compares the latency from upload to a passing verdict on real repositories with each repository's test command in a
//! new container.
//!
//! `TRANCHELOCK_BENCH_SUITES` names a directory of suites that `suite from-git` wrote. Without it, this measures only
//! a generated repository of 20,000 files with 500 MB of dependencies.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use tranchelock_archive::{Brief, DependencyArchive, Framework, Suite};
use tranchelock_e2e::{
    ApiResponse, BenchmarkResults, FundedAgent, GitRepository, Localnet, Oracle, User, measure_ms, run_command,
    run_script, write_files,
};

const SAMPLE_COUNT: usize = 3;
/// A baseline slower than this is measured only once.
const MAX_REPEATED_MS: f64 = 10_000.0;
/// The delay after a verdict, so that prestarting the next job's sandboxes does not affect a measurement.
const PAUSE: Duration = Duration::from_millis(1500);

/// Copies the reference to `root` and installs its dependencies, without building it.
fn install_baseline(suite_directory: &Path, brief: &Brief, root: &Path) {
    let install = match brief.framework {
        Framework::Pytest => {
            "python3 -m venv ../venv
             ../venv/bin/pip install -q --no-index --no-deps -f ../dependencies/wheels -r ../dependencies/requirements.txt
             ../venv/bin/pip install -q --no-index --no-deps -f ../dependencies/build -e ."
        }
        Framework::Cargo => {
            "test -d ../dependencies/vendor || exit 0; cp ../dependencies/Cargo.lock .; mkdir ../cargo
             sed \"s|/sandbox-dependencies|$PWD/../dependencies|\" ../dependencies/cargo-home/config.toml > ../cargo/config.toml"
        }
        Framework::Go => "true",
        _ => "test ! -d ../dependencies/node_modules || mv ../dependencies/node_modules .",
    };
    let (source, variables) = (suite_directory.display(), brief.config.env.iter());
    let exports: String = variables.map(|(name, value)| format!("export {name}='{value}'\n")).collect();
    let script = format!(
        "cp -a '{source}/reference' project; mkdir dependencies
         test ! -f '{source}/dependencies.tar' || tar -xf '{source}/dependencies.tar' -C dependencies
         cd project; {exports} {install}"
    );
    run_script(root, &script);
}

/// Runs the test framework directly, without the linters and coverage that a project's script may add.
fn run_baseline(brief: &Brief, root: &Path) {
    let (command, locate_command) = match brief.framework {
        Framework::Pytest => ("../venv/bin/python -m pytest -q", "python3 -c 'import sys; print(sys.base_prefix)'"),
        Framework::Cargo => ("cargo test --offline --no-fail-fast", "rustc --print sysroot"),
        Framework::Go => ("go test ./...", "dirname $(dirname $(realpath $(go env GOROOT)/bin/go))"),
        Framework::Vitest => ("node_modules/.bin/vitest run", "node -p 'path.join(process.execPath, \"../..\")'"),
        Framework::Jest => {
            ("node_modules/.bin/jest --coverage=false", "node -p 'path.join(process.execPath, \"../..\")'")
        }
        Framework::NodeTest => ("node --test", "node -p 'path.join(process.execPath, \"../..\")'"),
    };
    static TOOLCHAINS: std::sync::Mutex<BTreeMap<&str, String>> = std::sync::Mutex::new(BTreeMap::new());
    let toolchain = TOOLCHAINS
        .lock()
        .unwrap()
        .entry(locate_command)
        .or_insert_with(|| run_script("/".as_ref(), locate_command).trim().into())
        .clone();
    let (empty_root, root) = (tempfile::tempdir().unwrap(), root.display());
    let mut podman = Command::new("podman");
    podman.args([
        "run",
        "--rm",
        "--network=none",
        "--tmpfs=/tmp:exec",
        "--ulimit=nofile=4096:4096",
        "--ulimit=nproc=4096:4096",
    ]);
    let mounts = std::collections::BTreeSet::from(["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", &toolchain]);
    podman.args(mounts.iter().map(|path| format!("--volume={path}:{path}:ro")));
    // An overlay, so that each container starts without the caches of the one before.
    podman.args([format!("--volume={root}:{root}:O"), format!("--workdir={root}/project")]);
    podman.args([format!("--env=PATH={toolchain}/bin:/usr/bin:/bin"), format!("--env=CARGO_HOME={root}/cargo")]);
    podman
        .args(["--env=HOME=/tmp", "--env=LANG=C.UTF-8"])
        .args(brief.config.env.iter().map(|(name, value)| format!("--env={name}={value}")));
    let output =
        run_command(podman.arg("--rootfs").arg(empty_root.path()).args(command.split(' ')).args(&brief.config.options));
    // Tests that the suite excludes may fail here.
    let log = output.stdout + &output.stderr;
    assert!(
        ["passed", "\nok ", "pass "].iter().any(|success_marker| format!("\n{log}").contains(success_marker)),
        "{log}"
    );
}

fn submit_work_and_wait(oracle: &Oracle, funded_agent: &FundedAgent, work: &[u8]) {
    let api = oracle.create_api_client();
    let request = api
        .build_signed_request(&funded_agent.signer, "PUT", &funded_agent.format_job_path(work), work)
        .header("prefer", "wait=25");
    if !ApiResponse::from(request).assert_success()["proof"].is_object() {
        assert_eq!(funded_agent.wait_for_verdict(&api, work)["verdict"], "pass");
    }
}

/// Returns the language, and the ratio of the service's time to the baseline's.
fn measure_suite(
    net: &Localnet,
    oracle: &Oracle,
    sponsor: &User,
    directory: &Path,
    results: &mut BenchmarkResults,
) -> (&'static str, f64) {
    let name = directory.file_name().unwrap().to_str().unwrap();
    let file = net.get_directory().join(format!("{name}.tar")).display().to_string();
    sponsor.run_cli(&["suite", "pack", directory.to_str().unwrap(), "--output", &file]).assert_success();
    let upload_ms = measure_ms(|| sponsor.run_cli(&["oracle", "upload", &oracle.url, &file]).assert_success());
    results.record_value(&format!("{name}_upload_and_check_ms"), upload_ms);
    let (suite, root) = (Suite::read(file.as_ref()).unwrap(), tempfile::tempdir().unwrap());
    let (brief, work) = (suite.get_project().unwrap().0, suite.draft().extract_reference().unwrap().unwrap());
    install_baseline(directory, brief, root.path());

    let (mut baseline_ms, mut verdict_ms) = (Vec::new(), Vec::new());
    for funded_agent in oracle.create_funded_agents(net, sponsor, &file, SAMPLE_COUNT) {
        thread::sleep(PAUSE);
        if baseline_ms.iter().all(|time| *time < MAX_REPEATED_MS) {
            baseline_ms.push(measure_ms(|| run_baseline(brief, root.path())));
        }
        verdict_ms.push(measure_ms(|| submit_work_and_wait(oracle, &funded_agent, work.bytes())));
    }
    results.record_value(&format!("{name}_submission_bytes"), work.bytes().len() as f64);
    let ratio = results.record_median(&format!("{name}_verdict_ms"), verdict_ms)
        / results.record_median(&format!("{name}_podman_ms"), baseline_ms);
    let language = match brief.framework {
        Framework::Pytest => "python",
        Framework::Cargo => "rust",
        Framework::Go => "go",
        _ => "javascript",
    };
    (language, ratio)
}

fn generate_large_suite(net: &Localnet, sponsor: &User, results: &mut BenchmarkResults) -> PathBuf {
    let (repository, suite) =
        (GitRepository::init(&net.get_directory().join("repository")), net.get_directory().join("large"));
    let padding = "// Two kilobytes of ordinary source code.\n".repeat(48);
    let modules = (0..20_000)
        .map(|index| (format!("src/{}/{index}.js", index / 100), format!("{padding}exports.value = {index};")));
    let test = |index, value| format!("require('node:assert').equal(require('../src/0/{index}.js').value, {value});");
    repository
        .commit("base", modules.chain([("package.json".into(), "{}".into()), ("test/old.js".into(), test(1, 1))]));
    repository.commit("solution", [("src/0/2.js", "exports.value = 7;".into()), ("test/new.js", test(2, 7))]);
    let (source, output) = (repository.path.to_str().unwrap(), suite.to_str().unwrap());
    let arguments = ["suite", "from-git", source, "--base=base", "--solution=solution", "--output", output];
    results.record_value("large_from_git_ms", measure_ms(|| sponsor.run_cli(&arguments).assert_success()));

    let packages = net.get_directory().join("packages");
    let contents = |index: usize| format!("exports.value = {index};\n").repeat(5_000).into_bytes()[..50_000].to_vec();
    write_files(
        &packages,
        (0..10_000).map(|index| (format!("node_modules/package-{}/{index}.js", index / 20), contents(index))),
    );
    DependencyArchive::create(&packages, &suite.join("dependencies.tar")).unwrap();
    suite
}

fn main() {
    let (net, mut results) = (Localnet::start(), BenchmarkResults::default());
    let (sponsor, oracle) = (net.create_funded_user(), Oracle::init(net.create_unfunded_user(), &[]));
    let Some(directory) = env::var_os("TRANCHELOCK_BENCH_SUITES") else {
        let oracle = oracle.start_server();
        let suite = generate_large_suite(&net, &sponsor, &mut results);
        measure_suite(&net, &oracle, &sponsor, &suite, &mut results);
        results.record_value("server_peak_mb", oracle.read_peak_memory_mb());
        return results.print();
    };
    // Reuses the base builds that `suite from-git` cached, because the comparison excludes their build time.
    let cache = env::home_dir().unwrap().join(".cache/tranchelock/projects");
    let oracle = oracle.with_setting("grading.cache_directory", cache.to_str().unwrap()).start_server();
    let mut ratios = BTreeMap::<_, Vec<f64>>::new();
    for suite in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let (language, ratio) = measure_suite(&net, &oracle, &sponsor, &suite, &mut results);
        eprintln!("{}: {ratio:.2}", suite.display());
        ratios.entry(language).or_default().push(ratio.ln());
    }
    for (language, logarithms) in ratios {
        results.record_value(
            &format!("{language}_geometric_mean_ratio"),
            (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp(),
        );
    }
    results.print();
}
