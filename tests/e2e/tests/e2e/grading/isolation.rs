//! Tests that a sandbox cannot access the grading host.

use std::{io::ErrorKind, net::TcpListener};

use tranchelock_archive::Submission;
use tranchelock_e2e::run_command;
use tranchelock_grader::{Grader, Reason, Settings};

use super::fixture::{
    TestDirectory, assert_contains, assert_reason, build_grade_command, build_oracle_command, run_grade_command,
};

/// Asserts that neither the tests nor the submission can access a file, environment variable, process or port that this
/// function creates on the host.
pub fn assert_isolated(options: &[&str]) {
    let (private_directory, listener) =
        (TestDirectory::from_files(&[("key.json", "[1]")]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (key, port) = (private_directory.join("key.json"), listener.local_addr().unwrap().port());
    let probe = format!(
        r#"
import glob, os, socket
def reached():
    status = open("/proc/self/status").read()
    found = {{
        "file": os.path.exists({key:?}),
        "variable": "ORACLE_SECRET" in os.environ,
        "process": any(b"--suite" in open(path, "rb").read().split(b"\0") for path in glob.glob("/proc/*/cmdline")),
        "port": socket.socket().connect_ex(("127.0.0.1", {port})) == 0,
        "writable system": os.access("/usr/bin", os.W_OK) or os.access("/", os.W_OK),
        "root": os.getuid() == 0 or "CapEff:\t0000000000000000" not in status,
        "the init's pipes": os.access("/proc/1/fd/1", os.W_OK) or os.access("/proc/1/mem", os.R_OK),
        "no filter": "Seccomp:\t2" not in status or "NoNewPrivs:\t1" not in status,
        "shared terminal session": os.getsid(0) != 1,
    }}
    return [name for name in found if found[name]]
"#
    );
    let tests = format!(
        "{probe}\nimport solution\ndef test_suite_process_is_isolated(): assert reached() == []\n\
         def test_solution_process_is_isolated(): assert solution.reached() == []"
    );
    let (suite, submission) =
        (TestDirectory::create_pytest_suite(&tests), TestDirectory::from_files(&[("solution.py", &probe)]));
    assert_reason(
        &run_grade_command(
            build_grade_command(suite.path(), submission.path()).args(options).env("ORACLE_SECRET", "1"),
        ),
        "passed",
    );
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn sandbox_cannot_access_host() {
    assert_isolated(&[]);
}

/// Every syscall has invalid arguments, so one that passes the filter fails with another errno and has no effect.
#[cfg(target_os = "linux")]
#[test]
fn seccomp_filter_denies_limit_escaping_syscalls() {
    use libc::*;
    #[rustfmt::skip]
    let always_denied = [
        SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_unshare, SYS_setns, SYS_clone3,
        SYS_mount, SYS_chroot, SYS_fsopen, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_io_uring_setup,
        SYS_keyctl, SYS_add_key, SYS_memfd_create, SYS_shmget, SYS_semget, SYS_mq_open, SYS_setpriority,
        SYS_sched_setscheduler,
    ];
    let denied_by_argument = [
        (SYS_socket, [AF_VSOCK, -1, -1, -1]),
        (SYS_socketpair, [AF_PACKET, -1, -1, -1]),
        (SYS_clone, [CLONE_NEWUSER | CLONE_FS, 0, 0, 0]),
        (SYS_mmap, [0, 0, 0, MAP_SHARED | MAP_ANONYMOUS]),
        (SYS_prlimit64, [1, -1, 0, 0]),
    ];
    let calls: Vec<_> = always_denied.map(|call| (call, [-1; 4])).into_iter().chain(denied_by_argument).collect();
    let code = format!(
        "import ctypes, errno\ncall = ctypes.CDLL(None, use_errno=True).syscall\n\
         def is_refused(*words): return call(*map(ctypes.c_long, words)) < 0 and ctypes.get_errno() == errno.ENOSYS\n\
         assert not is_refused({SYS_socket}, {AF_UNIX}, -1, -1)\n\
         print([number for number, words in {calls:?} if not is_refused(number, *words, -1, -1)] or 'ok')"
    );
    assert_reason(&TestDirectory::create_cases_suite("").grade_file("main.py", &code), "passed");
}

#[test]
fn jobs_share_no_files() {
    let (suite, code) =
        (TestDirectory::create_cases_suite(""), "for path in ('mark', '/tmp/mark'): open(path, 'x')\nprint('ok')");
    assert_reason(&suite.grade_file("main.py", code), "passed");
    assert_reason(&suite.grade_file("main.py", code), "passed");
}

#[test]
fn prestarted_sandbox_serves_one_job() {
    let tests = "import solution\ndef test_it():\n  open('mark', 'x')\n  assert solution.mark() == 7";
    let directory = TestDirectory::create_pytest_suite(tests)
        .with_file("reference/solution.py", "def mark(): return open('/tmp/mark', 'x') and 7");
    let grader = Grader::new(Settings::default()).unwrap().with_warm_pool(2);
    let (suite, work) =
        (grader.pack_suite(directory.path()).unwrap(), Submission::pack(&directory.join("reference")).unwrap());
    grader.warm_up_suite(&suite);
    for _ in 0..2 {
        let grade = grader.grade_submission(&suite, &work);
        assert_eq!(grade.reason, Reason::Passed, "{}", grade.output);
    }
}

#[test]
fn grade_returns_error_without_sandbox() {
    let (suite, empty) = (TestDirectory::create_cases_suite(""), TestDirectory::from_files(&[]));
    let result = run_grade_command(build_grade_command(suite.path(), empty.path()).env("PATH", empty.path()));
    assert_eq!([&result["verdict"], &result["reason"]], ["error", "no_sandbox"]);
    assert_contains(&result["output"], "Install the bubblewrap package");
    assert_eq!(
        run_command(build_oracle_command("doctor").env("PATH", empty.path())).assert_exit_status(1)["ok"],
        false
    );
    assert_eq!(run_command(&mut build_oracle_command("doctor")).assert_success()["isolation"], "bubblewrap");
}

#[test]
fn local_dev_requires_flag_and_warns() {
    let suite = TestDirectory::copy_from_repository("examples/ledger-library/1-parse");
    let mut command = build_grade_command(suite.path(), &suite.join("reference"));
    run_command(command.args(["--isolation", "LOCAL_DEV"])).assert_error(2, "LocalDevNotAllowed");
    let result = run_grade_command(command.arg("--allow-local-dev"));
    assert_reason(&result, "passed");
    assert_eq!(result["isolation"], "LOCAL_DEV");
    assert_contains(&result["warning"], "network isolation is not enforced by the OS");
}
