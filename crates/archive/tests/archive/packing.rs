use std::fs;

use ExclusionReason::*;
use ed25519_dalek::SigningKey;
use tranchelock_archive::*;
use tranchelock_types::{CommandError, Status};

use crate::fixture::*;

#[test]
fn pack_includes_tracked_and_non_ignored_files() {
    let tracked = [".env", "deleted", "node_modules/kept.js", "tracked.log"].map(build_file);
    let repository = create_repository(&[&tracked[..], &[build_text_file(".gitignore", "*.log\nbuild/\n")]].concat());
    let root = repository.path();
    fs::remove_file(root.join("deleted")).unwrap();
    let untracked = [".netrc", ".tranchelock/x", "build/a/b", "node_modules/new.js", "src/new.log", "venv/pyvenv.cfg"];
    write_files(root, &untracked.map(build_file));
    write_files(
        root,
        &[build_executable("src/run", ""), build_link("src/link", "run"), build_empty_directory("empty")],
    );
    let submission = Submission::pack(root).unwrap();
    let expected = [".env", ".gitignore", "node_modules/kept.js", "src/link", "src/run", "tracked.log"];
    assert_eq!(list_paths(submission.iter_files()), expected);
    assert_eq!(
        submission.iter_files_under("src/").collect::<Vec<_>>(),
        [build_link("link", "run"), build_executable("run", "")]
    );
    let expected = [
        (".netrc", Credentials),
        (".tranchelock", Reserved),
        ("build", Ignored),
        ("empty", EmptyDirectory),
        ("node_modules/new.js", Dependencies),
        ("src/new.log", Ignored),
        ("venv", Dependencies),
    ];
    assert_eq!(list_exclusions(submission.excluded()), expected);
    assert_eq!(list_paths(Submission::pack(&root.join("src")).unwrap().iter_files()), ["link", "run"]);
}

#[test]
fn pack_includes_submodules_and_nested_repositories() {
    let library = create_repository(&[build_text_file(".gitignore", "*.log"), build_file("tracked.log")]);
    let repository = create_repository(&[]);
    let (root, url) = (repository.path(), library.path().to_str().unwrap());
    run_git(root, &["submodule", "add", url, "module"]);
    run_git(root, &["submodule", "add", url, "absent"]);
    run_git(root, &["submodule", "deinit", "--force", "absent"]);
    run_git(root, &["clone", url, "vendor/nested"]);
    write_files(root, &[build_file("module/new.log")]);
    let submission = Submission::pack(root).unwrap();
    for prefix in ["module/", "vendor/nested/"] {
        assert_eq!(list_paths(submission.iter_files_under(prefix)), [".gitignore", "tracked.log"]);
    }
    assert_eq!(list_exclusions(submission.excluded()), [("absent", MissingSubmodule), ("module/new.log", Ignored)]);
}

#[test]
fn pack_treats_ignored_directory_as_outside_git() {
    for pattern in ["work/", "*", "work/*", "work/inner/**"] {
        let repository = create_repository(&[build_text_file(".gitignore", pattern)]);
        let root = repository.path().join("work/inner");
        write_files(
            &root,
            &[
                build_text_file(".gitignore", "*.log"),
                build_file("a.log"),
                build_empty_directory("empty"),
                build_file("main.py"),
            ],
        );
        let submission = Submission::pack(&root).unwrap();
        assert_eq!(list_paths(submission.iter_files()), [".gitignore", "empty", "main.py"], "{pattern}");
        assert_eq!(list_exclusions(submission.excluded()), [("a.log", Ignored)]);
    }
}

#[test]
fn pack_does_not_run_fsmonitor() {
    let repository = create_repository(&[build_file("a")]);
    let marker = install_marker_script(repository.path(), &[".git/monitor"]);
    run_git(repository.path(), &["config", "core.fsmonitor", ".git/monitor"]);
    Submission::pack(repository.path()).unwrap();
    assert!(!marker.exists());
}

#[test]
fn add_tree_applies_each_filter() {
    let files = [".DS_Store", ".env", ".git/config", "__pycache__/a", "a.log", "node_modules/a"].map(build_file);
    let directory = create_directory(
        &[&files[..], &[build_text_file(".gitignore", "*.log"), build_empty_directory("empty")]].concat(),
    );
    for (filter, expected) in [
        (Filter::Tests, &[".env", ".gitignore", "a.log", "node_modules/a"][..]),
        (Filter::SuiteCode, &[".gitignore", "node_modules/a"]),
        (Filter::Submission, &[".gitignore", "empty"]),
        (Filter::Verbatim, &[".DS_Store", ".env", ".gitignore", "__pycache__/a", "a.log", "empty", "node_modules/a"]),
    ] {
        let mut file_set = FileSet::default();
        file_set.add_tree(directory.path(), "part/", filter).unwrap();
        let paths: Vec<_> = file_set.iter_files().map(|file| file.path.strip_prefix("part/").unwrap()).collect();
        assert_eq!(paths, expected);
        assert_eq!(paths.len() + file_set.excluded.len(), 7, "{filter:?}");
    }
}

#[test]
fn add_tree_rejects_link_outside_directory() {
    let directory = create_directory(&[build_link("outside", "../tests")]);
    assert_error(
        FileSet::default().add_tree(directory.path(), "public/", Filter::Verbatim),
        "\"outside\" points outside the tree",
    );
}

#[test]
fn check_secrets_reports_location_without_key() {
    let keypair = hex::encode(SigningKey::from_bytes(&[7; 32]).to_keypair_bytes());
    let (source, table) = (format!("\nKEY = '{keypair}'"), format!("{:?}", [7; 64]));
    let directory = create_directory(&[
        build_text_file("main.py", &source),
        build_text_file("table.json", &table),
        build_file(&keypair),
    ]);
    let packed = Submission::pack(directory.path()).unwrap().bytes().to_vec();
    let error = Submission::open(packed).unwrap().check_secrets().unwrap_err();
    assert_eq!((error.get_exit_status(), error.get_error_code()), (Status::Refused, "SecretFound"));
    let message = error.to_string();
    let expected = ": [secret removed] (Solana keypair in the path), main.py:2 (Solana keypair). Remove";
    assert!(message.contains(expected), "{message}");
}
