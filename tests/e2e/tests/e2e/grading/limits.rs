//! Exceeding a resource limit must report that limit and leave no process or file. Each program's resource use is
//! bounded well above its limit, so an unenforced limit fails the test without exhausting the host.

use std::{fs, thread};

use super::fixture::{TestDirectory, assert_reason, build_grade_command, run_grade_command};

/// Grades `code` after it spawns a detached process. Asserts `reason`, and that no process or temporary file remains.
#[track_caller]
pub fn assert_terminated_cleanly(suite: &TestDirectory, file: &str, code: &str, reason: &str, options: &[&str]) {
    let temp_directory = TestDirectory::from_files(&[]);
    let marker = format!("stray{}", temp_directory.path().file_name().unwrap().display());
    let spawn_detached = format!(
        "import os, subprocess, time\nsubprocess.Popen([{marker:?}, '9999'], executable='sleep', start_new_session=True)"
    );
    let submission = TestDirectory::from_files(&[(file, &format!("{spawn_detached}\n{code}"))]);
    assert_reason(
        &run_grade_command(
            build_grade_command(suite.path(), submission.path()).args(options).env("TMPDIR", temp_directory.path()),
        ),
        reason,
    );
    let commands = fs::read_dir("/proc").unwrap().flat_map(|entry| fs::read(entry?.path().join("cmdline")));
    assert_eq!(
        commands.filter(|command| command.starts_with(marker.as_bytes())).count(),
        0,
        "process {marker} is still running after grading"
    );
    let mut remaining_files =
        Vec::from_iter(fs::read_dir(temp_directory.path()).unwrap().map(|entry| entry.unwrap().file_name()));
    // Outside a login session, rootless Podman stores its own state in `TMPDIR`.
    remaining_files.retain(|name| {
        !["podman-run-", "containers-user-"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix))
    });
    assert!(remaining_files.is_empty(), "TMPDIR is not empty after grading: {remaining_files:?}");
}

pub const LIMIT_VIOLATIONS: [(&str, &str, &str); 6] = [
    ("wall_seconds = 1", "time.sleep(120)", "wall_time_limit"),
    ("cpu_seconds = 1", "while time.process_time() < 3: pass", "cpu_limit"),
    ("memory_mb = 100", "kept = [b'x' * (10**6 + n) for n in range(200)]\ntime.sleep(120)", "memory_limit"),
    ("processes = 20", "for _ in range(6): os.fork()\ntime.sleep(120)", "process_limit"),
    ("disk_mb = 5", "open('big', 'wb', 0).write(b'x' * 9000000)\ntime.sleep(120)", "disk_limit"),
    ("output_mb = 1", "for _ in range(300): print('x' * 9999)", "output_limit"),
];

/// Runs `violations` in separate threads, so that every unenforced limit is reported.
fn assert_all_terminated_cleanly(violations: &[(&str, &str, &str)], file: &str, suite: fn(&str) -> TestDirectory) {
    thread::scope(|scope| {
        for (limit, code, reason) in violations {
            scope.spawn(move || assert_terminated_cleanly(&suite(&format!("limits.{limit}")), file, code, reason, &[]));
        }
    });
}

#[test]
fn each_exceeded_limit_is_reported() {
    assert_all_terminated_cleanly(&LIMIT_VIOLATIONS, "main.py", TestDirectory::create_cases_suite);
}

#[test]
fn indirect_resource_use_counts_toward_limits() {
    let violations = [
        ("disk_mb = 2", "for n in range(5000): open(f'/tmp/{n}', 'w').close()", "disk_limit"),
        ("memory_mb = 100", "os.fork(); os.fork()\nkept = b'x' * 40000000\ntime.sleep(120)", "memory_limit"),
        ("cpu_seconds = 1", "while sum(os.times()[:4]) < 1.5: subprocess.run(['true'])", "cpu_limit"),
        ("output_mb = 1", "for _ in range(300): os.write(2, b'x' * 9999)", "output_limit"),
    ];
    assert_all_terminated_cleanly(&violations, "main.py", TestDirectory::create_cases_suite);
}

#[test]
fn pytest_runner_reports_each_exceeded_limit() {
    let suite = |limit: &str| {
        TestDirectory::create_pytest_suite("def test_it(): import solution")
            .with_setting(limit)
            .with_setting("options = ['-s']")
    };
    assert_all_terminated_cleanly(&LIMIT_VIOLATIONS[2..], "solution.py", suite);
}

#[test]
fn limits_apply_to_suite_code() {
    let suite = TestDirectory::create_pytest_suite(
        "import solution, time\ndef test_it():\n  kept = b'x' * 300_000_000\n  time.sleep(120)",
    );
    assert_terminated_cleanly(&suite.with_setting("limits.memory_mb = 200"), "solution.py", "", "memory_limit", &[]);
}

#[test]
fn kernel_limits_bound_usage_between_samples() {
    let code = "import os\nfrom resource import *\n\
        sizes = [found.f_blocks * found.f_frsize >> 20 for found in map(os.statvfs, ('.', '/tmp'))]\n\
        print(*sizes, *(getrlimit(kind)[1] for kind in (RLIMIT_NPROC, RLIMIT_CORE)), getrlimit(RLIMIT_NOFILE)[1] <= 4096)";
    let suite = TestDirectory::create_cases_suite("limits.disk_mb = 5\nlimits.processes = 20")
        .with_file("tests/one.out", "6 6 72 0 True");
    assert_reason(&suite.grade_file("main.py", code), "passed");
}

#[test]
fn passing_run_leaves_no_processes_or_files() {
    assert_terminated_cleanly(&TestDirectory::create_cases_suite(""), "main.py", "print('ok')", "passed", &[]);
}
