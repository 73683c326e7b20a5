//! A verdict does not depend on the host's load, its signals, or the process attributes that the grader inherits.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tranchelock_e2e::{ChildGuard, run_command};

use super::fixture::{
    LONG_TIMEOUT_SETTING, TestDirectory, assert_contains, assert_reason, build_grade_command, run_grade_command,
};

/// Runs `command` as the arguments of the shell commands `prefix`, which end in `exec`.
fn wrap_command(prefix: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prefix} \"$@\""), "sh"]).arg(command.get_program()).args(command.get_args());
    shell.env_remove("TRANCHELOCK_GRADER_CONFIG");
    shell
}

fn grade_code_with_prefix(prefix: &str, suite: &TestDirectory, code: &str) -> Value {
    let submission = TestDirectory::from_files(&[("main.py", code)]);
    run_grade_command(&mut wrap_command(prefix, &build_grade_command(suite.path(), submission.path())))
}

/// Grades `code` on one CPU shared with `process_count` busy-looping processes. Each has its own session, and therefore
/// its own scheduling group.
fn grade_code_under_load(process_count: usize, wall_seconds: u32, code: &str) -> Value {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:\t")).unwrap();
    let processor = allowed.split([',', '-']).next().unwrap();
    let script = "import os, time\nos.setsid()\nend = time.time() + 60\nwhile time.time() < end: pass";
    let spawn =
        |_| ChildGuard(Command::new("taskset").args(["-c", processor, "python3", "-c", script]).spawn().unwrap());
    let _load: Vec<_> = (0..process_count).map(spawn).collect();
    let suite = TestDirectory::create_cases_suite(&format!("limits.wall_seconds = {wall_seconds}"));
    grade_code_with_prefix(&format!("exec taskset -c {processor}"), &suite, code)
}

/// The cases run sequentially in one test, so that they do not add to each other's load.
#[test]
fn external_load_extends_wall_time_limit_up_to_bound() {
    // Busy-loops for 5 s of wall time, and gets about 20% of the CPU.
    let code = "import time\nend = time.time() + 5\nwhile time.time() < end: pass\nprint('ok')";
    assert_reason(&grade_code_under_load(4, 4, code), "passed");
    assert_reason(&grade_code_under_load(4, 2, "import time\ntime.sleep(120)"), "wall_time_limit");
    let starved = grade_code_under_load(12, 2, "while True: pass");
    assert_eq!([&starved["verdict"], &starved["reason"]], ["error", "starved"]);
}

#[test]
fn submission_load_does_not_extend_wall_time_limit() {
    let code = "import os\ntry: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); os._exit(1)\nexcept OSError: pass\n\
        for _ in range(5): os.fork()\nwhile True: pass";
    let result = TestDirectory::create_cases_suite("limits.wall_seconds = 2\nlimits.cpu_seconds = 600")
        .grade_file("main.py", code);
    assert_reason(&result, "wall_time_limit");
}

/// Waits for a process whose `argv[0]` is `name`.
fn wait_for_process(name: &str) -> String {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        let mut entries = fs::read_dir("/proc").unwrap().flatten();
        let has_name = |entry: &fs::DirEntry| {
            fs::read(entry.path().join("cmdline")).is_ok_and(|line| line.starts_with(format!("{name}\0").as_bytes()))
        };
        if let Some(entry) = entries.find(has_name) {
            return entry.file_name().into_string().unwrap();
        }
        assert!(Instant::now() < deadline, "timed out after 120 s waiting for process {name}");
        thread::sleep(Duration::from_millis(20));
    }
}

fn has_pidfd_exit_status() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    Vec::from_iter(release.split('.').take(2).map(|number| number.parse::<u32>().unwrap())) >= vec![6, 15]
}

#[test]
fn sigkill_from_host_yields_error_verdict() {
    // With the second prefix, the killed process is not a child of init, and the command exits normally.
    let prefixes = ["", "if os.fork(): os.wait(); raise SystemExit(1)\ntime.sleep(1)"];
    for prefix in &prefixes[..if has_pidfd_exit_status() { 2 } else { 1 }] {
        let suite = TestDirectory::create_cases_suite("");
        let name = format!("victim{}", suite.path().file_name().unwrap().display());
        let code = format!("import os, time\n{prefix}\nos.execvp('sleep', [{name:?}, '120'])");
        let result = thread::scope(|scope| {
            scope.spawn(|| run_command(Command::new("sh").args(["-c", "kill -KILL $0", &wait_for_process(&name)])));
            suite.grade_file("main.py", &code)
        });
        assert_eq!([&result["verdict"], &result["reason"]], ["error", "killed_by_host"], "{prefix}");
    }
}

#[test]
fn sigkill_from_submission_yields_fail_verdict() {
    for code in [
        "os.kill(os.getpid(), 9)",
        "os.killpg(0, 9)",
        "signal.raise_signal(9)",
        "signal.pidfd_send_signal(os.pidfd_open(os.getpid()), 9)",
        "os.kill(os.getppid(), 9) if os.fork() == 0 else time.sleep(120)",
        "resource.setrlimit(resource.RLIMIT_CPU, (1, 1))\nwhile True: pass",
        "r, w = os.pipe()\nfor pair in (fcntl.F_SETOWN, os.getpid()), (10, 9), (fcntl.F_SETFL, os.O_ASYNC):\n  \
         fcntl.fcntl(r, *pair)\nos.write(w, b'x')\ntime.sleep(120)",
        "os._exit(137)",
    ] {
        let code = format!("import fcntl, os, resource, signal, time\n{code}");
        assert_reason(&TestDirectory::create_cases_suite("").grade_file("main.py", &code), "tests_failed");
    }
}

#[test]
fn submission_can_kill_own_children_in_every_case() {
    let config = format!("runner = 'cases'\nrun = ['sh', 'main.sh']\n{LONG_TIMEOUT_SETTING}");
    let suite = TestDirectory::create_cases_suite("")
        .with_file("suite.toml", config)
        .with_file("tests/two.in", "")
        .with_file("tests/two.out", "ok\n");
    let code = "for n in $(seq 20); do sleep 120 & children=\"$children $!\"; done
        sleep 120 & sleep 0.1; kill -KILL $children && wait $children; [ $? = 137 ] && echo ok";
    assert_reason(&suite.grade_file("main.sh", code), "passed");
}

#[test]
fn inherited_limits_umask_and_signal_actions_are_reset() {
    let code = "import os, signal\nfrom resource import *\n\
        print(*(getrlimit(kind)[0] for kind in (RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_CPU, RLIMIT_AS, RLIMIT_FSIZE)))\n\
        print(oct(os.umask(0)), signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)";
    let suite = TestDirectory::create_cases_suite("").with_file("tests/one.out", "8388608 4096 -1 -1 -1\n0o22 True\n");
    let lowered = "ulimit -Ss 2048; ulimit -Sn 256; ulimit -St 900; ulimit -Sv 64000000; ulimit -Sf 900000";
    for prefix in [&format!("{lowered}; umask 077; trap '' TERM; exec"), "ulimit -Ss $(ulimit -Hs); exec"] {
        assert_reason(&grade_code_with_prefix(prefix, &suite, code), "passed");
    }
}

#[test]
fn low_hard_limit_is_raised_or_yields_error_verdict() {
    let code = "import resource\nprint('ok' * (resource.getrlimit(resource.RLIMIT_STACK)[0] == 8 << 20))";
    let result = grade_code_with_prefix("ulimit -s 2048; exec", &TestDirectory::create_cases_suite(""), code);
    // Raising a hard limit needs CAP_SYS_RESOURCE.
    if result["verdict"] != "pass" {
        assert_reason(&result, "no_sandbox");
        assert_contains(&result["output"], "RLIMIT_STACK (ulimit -s) is 2097152");
    }
}
