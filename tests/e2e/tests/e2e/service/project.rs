//! Tests the agent's commands on a project suite: `vault brief`, `test` and `submit`.

use std::{fs, path::PathBuf};

use serde_json::json;
use tranchelock_e2e::{CommandOutput, run_command};

use super::{ServiceFixture, project_fixture::*};

/// A funded vault whose suite comes from a repository, and the agent's working copy.
pub(super) struct ProjectContext {
    pub service: ServiceFixture,
    pub repository: ProjectRepository,
    pub vault: String,
    pub working_copy: PathBuf,
}

impl ProjectContext {
    pub fn start(edit_base: impl FnOnce(&ProjectRepository)) -> Self {
        let service = ServiceFixture::new();
        let repository = ProjectRepository::init(&service.net, "");
        repository.write_base();
        edit_base(&repository);
        repository.commit_task(|_| {});
        let suite = repository.pack_suite(&service.sponsor, "base", "solution");
        Self::fund(service, repository, &[&suite])
    }

    pub fn fund(service: ServiceFixture, repository: ProjectRepository, suites: &[&str]) -> Self {
        let vault = service.oracle.create_vault(&service.sponsor, &service.agent.address, suites);
        service.agent.run_cli(&["oracle", "trust", &service.oracle.url]).assert_success();
        let context = Self { working_copy: service.resolve_path("work").into(), service, repository, vault };
        context.fetch_brief().assert_success();
        context
    }

    pub fn fetch_brief(&self) -> CommandOutput {
        self.service.agent.run_cli(&["vault", "brief", &self.vault, "--output", to_str(&self.working_copy)])
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.working_copy, path, content);
    }

    pub fn run_tests(&self) -> CommandOutput {
        self.service.agent.run_cli(&["test", to_str(&self.working_copy)])
    }

    pub fn submit_work(&self) -> CommandOutput {
        self.service.agent.run_cli(&["submit", &self.vault, to_str(&self.working_copy)])
    }
}

#[test]
fn brief_creates_clean_working_copy_without_private_data_and_keeps_changes() {
    let context = ProjectContext::start(|repository| repository.write("TASK.md", "The repository's own file.\n"));
    let directory = &context.working_copy;
    assert_eq!(run_git(directory, &["status", "--porcelain"]), "");
    assert_eq!(run_git(directory, &["rev-list", "--all", "--count"]), "1\n");
    let read = |path: &str| String::from_utf8_lossy(&fs::read(directory.join(path)).unwrap()).into_owned();
    assert_eq!(read("TASK.md"), "The repository's own file.\n");
    assert!(read("TRANCHELOCK-TASK.md").starts_with("Implement multiply"));
    let objects = run_git(directory, &["cat-file", "--batch-all-objects", "--batch-check"]);
    let private_blob = run_git(&context.repository.root, &["rev-parse", "solution:test/multiply.test.js"]);
    assert!(!objects.contains(private_blob.trim()));
    let readable = read(".git/tranchelock/brief.tar") + &read("TRANCHELOCK-TASK.md");
    assert!(readable.contains("public addition"));
    for marker in PRIVATE_MARKERS.into_iter().chain(["multiply.test.js"]) {
        assert!(!readable.contains(marker), "{marker}");
    }

    context.write(SOURCE_PATH, CORRECT_SOURCE);
    context.write("TRANCHELOCK-TASK.md", "notes");
    let repeated = context.fetch_brief().assert_success();
    assert_eq!((&repeated["created"], &repeated["task_file"]), (&json!(false), &json!("TRANCHELOCK-TASK.md")));
    assert_eq!((read(SOURCE_PATH), read("TRANCHELOCK-TASK.md")), (CORRECT_SOURCE.into(), "notes".into()));

    let other_vault = context.service.create_vault(1, "");
    let agent = &context.service.agent;
    agent.run_cli(&["vault", "brief", &other_vault, "-o", to_str(directory)]).assert_error(2, "DirectoryNotEmpty");
    agent.run_cli(&["submit", &other_vault, to_str(directory)]).assert_error(2, "WrongWorkingCopy");
    agent.run_cli(&["submit", &context.vault, to_str(&directory.join("src"))]).assert_error(2, "NotTheWorkingCopyRoot");
}

#[test]
fn public_failure_returns_output_and_only_private_failure_uses_attempt() {
    let context = ProjectContext::start(|_| {});
    for (source, expected_text) in [
        ("export const add = (;\n", "SyntaxError"),
        ("console.log('\\x1b[2J');\nexport const add = () => 987654;\n", "987654"),
    ] {
        context.write(SOURCE_PATH, source);
        let (local, remote) = (context.run_tests().assert_exit_status(1), context.submit_work().assert_exit_status(1));
        assert!(local["output"].as_str().unwrap().contains(expected_text), "{local}");
        assert!(remote["public_output"].as_str().unwrap().contains(expected_text), "{remote}");
        assert_eq!(remote["attempts_left"], 10);
    }
    let text =
        run_command(context.service.agent.build_command("tranchelock").arg("test").arg(&context.working_copy)).stdout;
    assert!(text.starts_with("fail: ") && text.contains("\\u{1b}[2J") && !text.contains('\x1b'), "{text}");

    context.write(SOURCE_PATH, INCORRECT_SOURCE);
    assert_eq!(context.run_tests().assert_success()["passed"], true);
    let output = context.submit_work();
    let failed = output.assert_exit_status(1);
    assert_eq!((&failed["verdict"], &failed["attempts_left"]), (&json!("fail"), &json!(9)));
    assert!(failed["public_output"].is_null());
    assert!(PRIVATE_MARKERS.iter().all(|marker| !format!("{output:?}").contains(marker)), "{output:?}");
}

#[test]
fn submit_rejects_no_graded_change_changed_dependency_and_key_before_upload() {
    let context = ProjectContext::start(|_| {});
    context.write("README.md", "# Changed\n");
    assert!(context.submit_work().assert_error(1, "NoGradedChange").contains("README.md"));

    context.write(SOURCE_PATH, CORRECT_SOURCE);
    context.write("package.json", MANIFEST_WITH_NEW_DEPENDENCY);
    assert!(context.submit_work().assert_error(1, "DependencyChanged").contains("package.json"));
    assert!(context.run_tests().assert_error(1, "DependencyChanged").contains("package.json"));

    run_git(&context.working_copy, &["checkout", "package.json"]);
    context.write("notes/wallet.json", fs::read(&context.service.agent.key_file).unwrap());
    assert!(context.submit_work().assert_error(1, "SecretFound").contains("notes/wallet.json"));
    assert!(context.service.list_submissions().is_empty());
}

#[test]
fn test_command_requires_working_copy_and_sandbox() {
    let context = ProjectContext::start(|_| {});
    let (agent, directory) = (&context.service.agent, to_str(&context.working_copy));
    agent.run_cli(&["test", to_str(&context.repository.root)]).assert_error(2, "NotAWorkingCopy");
    agent
        .run_cli(&["test", directory, "--isolation", "LOCAL_DEV", "--allow-local-dev"])
        .assert_error(2, "SandboxRequired");

    // Git is the only program on this PATH, so there is no bubblewrap.
    let programs = context.service.net.get_directory().join("programs");
    fs::create_dir(&programs).unwrap();
    let search_path = std::env::var_os("PATH").unwrap();
    let git = std::env::split_paths(&search_path).map(|directory| directory.join("git")).find(|path| path.exists());
    std::os::unix::fs::symlink(git.unwrap(), programs.join("git")).unwrap();
    run_command(agent.build_command("tranchelock").env("PATH", programs).args(["test", directory, "--json"]))
        .assert_error(3, "NoSandbox");
}

#[test]
fn dependencies_are_uploaded_and_downloaded_once_and_tests_run_offline() {
    let mut context = ProjectContext::start(ProjectRepository::add_dependency);
    let ServiceFixture { oracle, sponsor, agent, .. } = &context.service;
    context.repository.write(SOURCE_PATH, &format!("{CORRECT_SOURCE}export const negate = (a) => -a;\n"));
    context.repository.write_test("negate", "private negation", "math.negate(8123), -8123");
    context.repository.commit("second", "Add negate");
    let suite = context.repository.pack_suite(sponsor, "solution", "second");
    let terms = sponsor.write_terms(&agent.address, &oracle.address, &[&suite]);
    let created = sponsor.run_cli(&["vault", "create", &terms, "--oracle", &oracle.url]);
    assert!(created.stderr.contains("it has these dependencies already"), "{created:#?}");

    let (vault, directory) =
        (created.assert_success()["vault"].as_str().unwrap().to_owned(), context.service.resolve_path("second"));
    let fetch_brief = |directory: &str| agent.run_cli(&["vault", "brief", &vault, "--output", directory]);
    fetch_brief(to_str(&context.working_copy)).assert_error(2, "WorkingCopyExists");
    assert_eq!(fetch_brief(&directory).assert_success()["dependencies"], "cached");
    // The cache's entry is a hard link to this file, so both are now corrupt.
    let archive_path = context.working_copy.join(".git/tranchelock").join(tranchelock_archive::DEPENDENCY_FILE);
    fs::write(archive_path, "corrupt").unwrap();
    assert_eq!(context.fetch_brief().assert_success()["dependencies"], "downloaded");

    context.write(SOURCE_PATH, CORRECT_SOURCE);
    assert_eq!(context.submit_work().assert_success()["released"], true);
    context.service.oracle.server = None;
    let mut command = context.service.agent.build_command("tranchelock");
    command.env_remove("TRANCHELOCK_URL").current_dir(context.working_copy.join("src"));
    assert_eq!(run_command(command.args(["test", "--json"])).assert_success()["test_count"], 2);
}
