//! Tests `--isolation container` with Podman.

use std::process::Command;

use tranchelock_e2e::run_command;

use super::{
    fixture::{LONG_TIMEOUT_SETTING, TestDirectory, assert_reason, build_grade_command, run_grade_command},
    isolation::assert_isolated,
    limits::{LIMIT_VIOLATIONS, assert_terminated_cleanly},
};

const CONTAINER_OPTIONS: [&str; 2] = ["--isolation", "container"];

#[test]
fn containers_cannot_access_host_or_each_other() {
    assert_isolated(&CONTAINER_OPTIONS);
}

#[test]
fn pytest_and_server_suites_pass_in_containers() {
    for example in ["tests/e2e/suites/ordinary", "examples/http-service"] {
        let suite = TestDirectory::copy_from_repository(example).with_setting(LONG_TIMEOUT_SETTING);
        let result = run_grade_command(
            build_grade_command(&suite.pack_suite(), &suite.join("reference")).args(CONTAINER_OPTIONS),
        );
        assert_reason(&result, "passed");
        assert_eq!(result["isolation"], "container");
    }
}

#[test]
fn container_reports_each_exceeded_limit() {
    for (limit, code, reason) in LIMIT_VIOLATIONS {
        assert_terminated_cleanly(
            &TestDirectory::create_cases_suite(&format!("limits.{limit}")),
            "main.py",
            code,
            reason,
            &CONTAINER_OPTIONS,
        );
    }
}

#[test]
fn image_runtime_exposes_no_host_files() {
    let source = "#include <stdio.h>\n#include <unistd.h>\nint main(void) { puts(access(\"/bin/sh\", F_OK) ? \"ok\" : \"host\"); }";
    let directory = TestDirectory::from_files(&[("greet.c", source)]);
    let image = format!("localhost/tranchelock-test-{}", std::process::id());
    let build = format!("mkdir bin && cc -static -o bin/greet greet.c && tar -c bin | podman import - {image}");
    let build_output = run_command(Command::new("sh").args(["-c", &build]).current_dir(directory.path()));
    assert_eq!(build_output.status, 0, "{build_output:#?}");

    let suite = TestDirectory::create_cases_suite("")
        .with_file("suite.toml", "runner = 'cases'\nrun = ['/bin/greet']\nruntime = 'tiny'");
    let mut command = build_grade_command(suite.path(), directory.path());
    command.arg(format!("--runtime=tiny=image:{image}"));
    run_command(&mut command).assert_error(2, "InvalidSettings");
    let result = run_grade_command(command.args(CONTAINER_OPTIONS));
    run_command(Command::new("podman").args(["rmi", &image]));
    assert_reason(&result, "passed");
}
