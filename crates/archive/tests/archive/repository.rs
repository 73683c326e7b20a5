use std::{env, fs, process::Command};

use ExclusionReason::*;
use tranchelock_archive::{git::Repository, *};

use crate::fixture::*;

#[test]
fn read_tree_returns_exact_blobs_under_prefix() {
    let attributes = build_text_file(".gitattributes", "* export-ignore eol=crlf");
    let files = [attributes, build_text_file("empty", ""), build_link("link", "run"), build_executable("run", "a\n")];
    let directory = create_repository(&[build_file("outside")]);
    let project = directory.path().join("a/b");
    write_files(&project, &[&files[..], &[build_link("escape", "../../outside"), build_file("back\\slash")]].concat());
    commit_all_files(directory.path(), "Add project");
    let repository = Repository::open(&project).unwrap();
    assert_eq!(repository.prefix(), "a/b/");
    let (archive, excluded) = repository.read_tree("HEAD").unwrap();
    assert_eq!(archive.iter_files().collect::<Vec<_>>(), files);
    assert_eq!(list_exclusions(&excluded), [("back\\slash", InvalidName), ("escape", InvalidLink)]);
    assert_error(repository.read_tree("HEAD~"), "has no directory");
}

#[test]
fn read_tree_includes_available_submodule_and_reports_missing_one() {
    let (library, directory) = (create_repository(&[build_file("lib.rs")]), create_repository(&[]));
    let root = directory.path();
    run_git(root, &["submodule", "add", "--name", "name", library.path().to_str().unwrap(), "module"]);
    commit_all_files(root, "Add submodule");
    let repository = Repository::open(root).unwrap();
    assert!(repository.read_tree("HEAD").unwrap().0.get_content("module/lib.rs").is_some());
    run_git(root, &["submodule", "deinit", "--force", "module"]);
    assert!(repository.read_tree("HEAD").unwrap().0.get_content("module/lib.rs").is_some());
    assert_error(
        repository.commit_files("HEAD", "", &[build_file("module/lib.rs")], &[], "Edit"),
        "inside the submodule",
    );
    run_git(root, &["clone", "--bare", ".", "bare.git"]);
    let (_, excluded) = Repository::open(&root.join("bare.git")).unwrap().read_tree("main").unwrap();
    assert_eq!(list_exclusions(&excluded), [("module", MissingSubmodule)]);
}

#[test]
fn resolve_commit_treats_revision_as_data() {
    let directory = create_repository(&[build_file("a")]);
    let repository = Repository::open(directory.path()).unwrap();
    let head = run_git(directory.path(), &["rev-parse", "HEAD"]);
    run_git(directory.path(), &["update-ref", "refs/tags/--all", &head]);
    for revision in ["main", ":/Initial", "--all"] {
        assert_eq!(repository.resolve_commit(revision).unwrap(), head);
    }
    for revision in ["--git-dir", "missing", "HEAD:a", "^HEAD", "HEAD..HEAD", "HEAD~5", ""] {
        assert_error(repository.resolve_commit(revision), "is not a commit");
    }
    assert_error(Repository::open(create_directory(&[]).path()), "not a git repository");
}

#[test]
fn history_queries_return_messages_and_tag() {
    let directory = create_repository(&[]);
    let (root, repository) = (directory.path(), Repository::open(directory.path()).unwrap());
    assert_eq!(repository.find_latest_tag("HEAD").unwrap(), None);
    run_git(root, &["tag", "v1.0"]);
    commit_all_files(root, "First\n\nBody.\n\nSigned-off-by: A <a@example.com>\nCo-authored-by: B <b@example.com>");
    commit_all_files(root, "fix: second");
    assert_eq!(repository.read_messages("v1.0", "HEAD").unwrap(), "First\n\nBody.\n\nfix: second");
    assert_eq!(repository.find_latest_tag("HEAD").unwrap().as_deref(), Some("v1.0"));
}

#[test]
fn commit_files_changes_neither_index_nor_work_tree_and_runs_no_hook() {
    let directory = create_repository(&["app/edited", "app/removed", "other"].map(build_file));
    let root = directory.path();
    run_git(root, &["config", "user.name", ""]);
    let marker = install_marker_script(root, &[".git/hooks/reference-transaction", ".git/hooks/post-index-change"]);
    let index = fs::read(root.join(".git/index")).unwrap();
    let repository = Repository::open(&root.join("app")).unwrap();
    let files = [build_executable("--new", "1"), build_text_file("edited", "2"), build_link("link", "edited")];
    let commit = repository.commit_files("HEAD", "app/", &files, &["removed"], "--amend").unwrap();
    repository.create_branch("paid", &commit).unwrap();
    assert!(!marker.exists());
    assert_eq!(repository.read_tree("paid").unwrap().0.iter_files().collect::<Vec<_>>(), files);
    assert_eq!(fs::read(root.join(".git/index")).unwrap(), index);
    assert_eq!(run_git(root, &["status", "--porcelain"]), "");
    assert_eq!(run_git(root, &["log", "--format=%s", "paid"]), "--amend\nInitial");
    assert_eq!(run_git(root, &["show", "paid:other"]), "content");
    assert_error(repository.commit_files("HEAD", "", &[build_file(".git/config")], &[], "Edit"), "valid relative path");
}

#[test]
fn create_branch_never_moves_existing_branch() {
    let directory = create_repository(&[]);
    let repository = Repository::open(directory.path()).unwrap();
    let commit = |path, message| repository.commit_files("HEAD", "", &[build_file(path)], &[], message).unwrap();
    let first = commit("a", "First");
    assert_eq!(repository.create_branch("paid", &first).unwrap(), first);
    assert_eq!(repository.create_branch("paid", &commit("a", "Retry")).unwrap(), first);
    assert_error(repository.create_branch("paid", &commit("b", "Other")), "already exists");
    assert_eq!(repository.resolve_commit("paid").unwrap(), first);
    for name in ["--force", "HEAD", "../tags/a", "a b", ""] {
        assert_error(repository.create_branch(name, &first), "not a valid branch name");
    }
}

#[test]
fn git_ignores_inherited_repository_variables() {
    // The environment is shared by all threads, so the test repeats itself in a child process.
    if let Some(path) = env::var_os("TEST_REPOSITORY") {
        return assert_eq!(
            list_paths(Repository::open(path.as_ref()).unwrap().read_tree("HEAD").unwrap().0.iter_files()),
            ["a"]
        );
    }
    let (expected, other) = (create_repository(&[build_file("a")]), create_repository(&[build_file("b")]));
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("git_ignores_inherited_repository_variables");
    command.env("TEST_REPOSITORY", expected.path()).env("GIT_DIR", other.path().join(".git"));
    assert!(command.output().unwrap().status.success());
}
