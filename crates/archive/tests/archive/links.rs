use tranchelock_archive::*;

use crate::fixture::*;

#[test]
fn check_links_accepts_links_inside_tree() {
    let links = [
        build_link("a", "."),
        build_link("d/up", "../d/f"),
        build_link("deep", "d/e"),
        build_link("b", "deep/../../a/d"),
    ];
    check_links(links.into_iter().chain([
        build_file("d/f"),
        build_file("d/e/f"),
        build_link("dangling", "missing/file"),
    ]))
    .unwrap();
}

#[test]
fn check_links_rejects_escape() {
    for files in [
        &[build_link("a", "/etc")][..],
        &[build_link("d/a", "../..")],
        &[build_link("a", "."), build_link("b", "a/..")],
        &[build_link("a", "c/.."), build_link("c", "d/e"), build_link("d/e", "..")],
    ] {
        assert_error(check_links(files.iter().copied()), "points outside the tree");
    }
}

#[test]
fn check_links_rejects_escape_through_case_alias() {
    assert_error(check_links([build_link("A", "."), build_link("b", "a/..")]), "not in the tree");
}

#[test]
fn check_links_rejects_git_directory() {
    for target in [".git", "d/.GIT/config", "missing/.git"] {
        assert_error(check_links([build_link("a", target), build_file("d/f")]), "points into .git");
    }
}

#[test]
fn check_links_rejects_link_with_children() {
    assert_error(check_links([build_file("a/b/c"), build_link("a", "d")]), "has child entries");
}

#[test]
fn check_links_rejects_loops_and_invalid_targets() {
    assert_error(check_links([build_link("a", "b"), build_link("b", "a")]), "loop");
    for target in ["", "..\\x", "a\0b"] {
        assert_error(check_links([build_link("a", target)]), "not a valid relative path");
    }
}

#[test]
fn check_links_terminates_on_long_and_branching_chains() {
    let check_chain = |length: usize, format_target: fn(usize) -> String| {
        let chain: Vec<_> = (0..length).map(|index| (index.to_string(), format_target(index + 1))).collect();
        let last = length.to_string();
        check_links(chain.iter().map(|(path, target)| build_link(path, target)).chain([build_link(&last, ".")]))
    };
    assert_error(check_chain(100_000, |next| next.to_string()), "more than 40");
    // Without memoization this takes 2^38 steps.
    check_chain(38, |next| format!("{next}/{next}")).unwrap();
}

#[test]
fn extract_subtree_rejects_link_outside_subtree() {
    let archive = Archive::from_files([build_link("public/a", "../tests/t"), build_file("tests/t")]).unwrap();
    assert_error(archive.extract_subtree("public/"), "points outside the tree");
    assert_eq!(list_paths(archive.extract_subtree("tests/").unwrap().iter_files()), ["t"]);
}
