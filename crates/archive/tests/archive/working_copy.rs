use std::fs;

use tranchelock_archive::{git::*, *};

use crate::fixture::*;

#[test]
fn create_working_copy_commits_every_file() {
    let attributes = build_text_file(".gitattributes", "* text=auto ident working-tree-encoding=UTF-16");
    let files = [
        attributes,
        build_text_file(".gitignore", "*.log"),
        build_text_file("a.log", "$Id: 1$\r\n"),
        build_link("b", "c"),
        build_executable("c", ""),
    ];
    let directory = create_directory(&[]);
    let root = directory.path().join("new");
    create_working_copy(&root, &files, &["/TASK.md"]).unwrap();
    write_files(&root, &[build_file("TASK.md")]);
    assert_eq!(run_git(&root, &["status", "--porcelain"]), "");
    assert_eq!(run_git(&root, &["rev-list", "--count", "HEAD"]), "1");
    let (archive, _) = Repository::open(&root).unwrap().read_tree("HEAD").unwrap();
    assert_eq!(archive.iter_files().collect::<Vec<_>>(), files);
    assert_eq!(Submission::pack(&root).unwrap().hash(), archive.hash());
    assert!(matches!(create_working_copy(&root, &files, &[]), Err(Error::DirectoryNotEmpty(_))));
}

#[test]
fn create_working_copy_disables_filters_selected_by_files() {
    let directory = create_directory(&[]);
    let root = directory.path();
    create_working_copy(root, &[build_text_file(".gitattributes", "a filter=test"), build_file("a")], &[]).unwrap();
    let marker = install_marker_script(root, &[".git/filter"]);
    write_files(root, &[build_text_file("a", "edited")]);
    run_git(root, &["-c", "filter.test.clean=.git/filter", "add", "a"]);
    assert!(!marker.exists());
}

#[test]
fn create_working_copy_rejects_active_embedded_repository() {
    let layout = ["bare/HEAD", "bare/objects/a", "bare/refs/a"].map(build_file);
    let create = |extra| create_working_copy(create_directory(&[]).path(), &[&layout[..], &[extra]].concat(), &[]);
    create(build_text_file("bare/config", "[core]\n\tbare = true\n")).unwrap();
    for extra in [
        build_text_file("bare/config", "[core]\n\tfsmonitor = ./run\n"),
        build_executable("bare/hooks/reference-transaction", ""),
        build_link("bare/hooks", "objects"),
        build_file("bare/commondir"),
    ] {
        assert_error(create(extra), "bare git repository");
    }
}

#[test]
fn format_patch_is_accepted_by_git_apply() {
    let before = [
        File::new_regular("binary", b"\0\x01"),
        build_file("mode"),
        build_file("removed"),
        build_file("same"),
        build_file("type"),
    ];
    let after = [
        File::new_regular("binary", b"\0\xff"),
        build_executable("mode", "content\n"),
        build_text_file("removed/é \"x\"", "no newline"),
        build_file("same"),
        build_link("type", "same"),
    ];
    let directory = create_repository(&before);
    fs::write(directory.path().join(".git/patch"), format_patch(&before, &after).unwrap()).unwrap();
    run_git(directory.path(), &["apply", ".git/patch"]);
    assert_eq!(Submission::pack(directory.path()).unwrap().iter_files().collect::<Vec<_>>(), after);
    assert_eq!(format_patch(&before, &before).unwrap(), b"");
}
