//! Tests `vault collect` on a project suite, including the branch that it creates.

use std::{fs, path::Path};

use serde_json::json;
use tranchelock_e2e::{CORRECT_SCRIPT, run_command};

use super::{ServiceFixture, project::ProjectContext, project_fixture::*};

#[test]
fn collect_commits_graded_changes_on_base_and_saves_ungraded_as_patch() {
    let service = ServiceFixture::new();
    let repository = ProjectRepository::init(&service.net, "packages/math");
    repository.write_base();
    repository.commit_task(|repository| repository.write("jsconfig.json", "{}\n"));
    let suite = repository.pack_suite(&service.sponsor, "base", "solution");
    let context = ProjectContext::fund(service, repository, &[&suite]);
    let (sponsor, vault, root) = (&context.service.sponsor, &context.vault, &context.repository.root);

    context.write(SOURCE_PATH, CORRECT_SOURCE);
    fs::remove_file(context.working_copy.join("src/unused.js")).unwrap();
    std::os::unix::fs::symlink("math.js", context.working_copy.join("src/index.js")).unwrap();
    context.write("README.md", "# Math, with multiplication\n");
    context.write("test/add.test.js", "throw new Error('not graded');\n");
    context.write("debug.log", "");
    let ungraded = json!(["README.md", "test/add.test.js"]);
    assert_eq!(context.run_tests().assert_success()["ungraded"], ungraded);
    let output = context.submit_work();
    let paid = output.assert_success();
    assert_eq!((&paid["released"], &paid["ungraded"]), (&json!(true), &ungraded));
    assert!(paid["excluded"].as_array().unwrap().contains(&json!({"path": "debug.log", "reason": "ignored"})));
    for expected in ["+export const multiply = (a, b) => b * a;", "not graded: README.md", "Excluded: debug.log"] {
        assert!(output.stderr.contains(expected), "{expected}: {output:#?}");
    }
    sponsor.run_cli(&["vault", "close", vault]).assert_success();

    context.repository.write("staged.txt", "");
    run_git(root, &["add", "--all"]);
    let read_state = || (run_git(root, &["status", "--porcelain", "--branch"]), run_git(root, &["rev-parse", "main"]));
    let state_before = read_state();
    let collect = |branch: &str, directory: &Path| {
        let mut command = sponsor.build_command("tranchelock");
        command.current_dir(directory).args(["vault", "collect", vault, "--json", "--branch", branch]);
        run_command(command.arg("--keypair").arg(&sponsor.key_file))
    };
    let collected = collect("paid", root).assert_success();
    assert_eq!(collect("paid", &context.repository.directory).assert_success(), collected);
    assert!(collect("main", root).assert_error(2, "Git").contains("already exists"));
    collect("paid", &context.working_copy).assert_error(2, "BaseCommitMissing");
    collect("paid", &sponsor.home).assert_error(2, "NoRepository");
    assert_eq!(read_state(), state_before);
    assert_eq!(run_git(root, &["rev-parse", "paid^"]), run_git(root, &["rev-parse", "base"]));
    assert_eq!(
        run_git(root, &["diff", "--name-status", "--no-renames", "--relative=packages/math", "base", "paid"]),
        "A\tjsconfig.json\nA\tsrc/index.js\nM\tsrc/math.js\nD\tsrc/unused.js\n"
    );
    run_git(root, &["switch", "--discard-changes", "paid"]);
    run_git(root, &["apply", collected["collected"][0]["patch"].as_str().unwrap()]);
    assert_eq!(run_git(root, &["diff", "--name-only"]), "packages/math/README.md\npackages/math/test/add.test.js\n");

    for _ in 0..2 {
        assert_eq!(context.service.collect_work(vault).assert_success()["collected"][0]["ungraded"], ungraded);
    }
    let read = |path: &str| fs::read_to_string(context.service.resolve_path(&format!("collected/{path}"))).unwrap();
    assert_eq!(
        (read("milestone-0/README.md"), read("milestone-0/src/math.js")),
        ("# Math\n".into(), CORRECT_SOURCE.into())
    );
    assert!(read("milestone-0.patch").contains("+++ b/README.md"));
}

#[test]
fn paid_work_is_not_resubmitted_and_each_milestone_gets_branch() {
    let service = ServiceFixture::new();
    let repository = ProjectRepository::init(&service.net, "");
    repository.write_base();
    repository.commit_task(|_| {});
    let second_source = format!("{CORRECT_SOURCE}export const negate = (a) => -a;\n");
    repository.write(SOURCE_PATH, &second_source);
    repository.write_test("negate", "private negation", "math.negate(8123), -8123");
    repository.commit("second", "Add negate");
    let first_suite = repository.pack_suite(&service.sponsor, "base", "solution");
    let second_suite = repository.pack_suite(&service.sponsor, "solution", "second");
    let cases_suite = service.net.create_suite("cases", "");
    let context = ProjectContext::fund(service, repository, &[&first_suite, &second_suite, &cases_suite]);
    let (ServiceFixture { sponsor, agent, net, .. }, vault) = (&context.service, &context.vault);
    let assert_already_paid = |milestone: u8| {
        let repeated = context.submit_work().assert_success();
        assert!(repeated["milestone"] == milestone && repeated["signature"].is_null(), "{repeated}");
    };

    context.write(SOURCE_PATH, CORRECT_SOURCE);
    assert!(context.submit_work().assert_success()["signature"].is_string());
    assert_already_paid(0);
    context.write(SOURCE_PATH, second_source);
    assert_eq!(context.submit_work().assert_success()["milestone"], 1);
    assert_already_paid(1);
    // Without `.git`, the directory has no local brief.
    fs::remove_dir_all(context.working_copy.join(".git")).unwrap();
    fs::remove_file(context.working_copy.join("TASK.md")).unwrap();
    assert_already_paid(1);
    assert_eq!(context.service.list_submissions().len(), 2);

    let root = &context.repository.root;
    let collect = |options: &[&str]| {
        sponsor.run_cli(
            &[&["vault", "collect", vault, "--branch", "paid", "--repository", to_str(root)], options].concat(),
        )
    };
    collect(&[]).assert_success();
    collect(&["--milestone", "1"]).assert_success();
    let parents = run_git(root, &["rev-parse", "paid-milestone-0^", "paid-milestone-1^", "paid^"]);
    assert_eq!(parents, run_git(root, &["rev-parse", "base", "solution", "solution"]));
    agent.run_cli(&["submit", vault, &net.write_submission("script", CORRECT_SCRIPT)]).assert_success();
    collect(&["--milestone", "2"]).assert_error(2, "NotAProject");
}
