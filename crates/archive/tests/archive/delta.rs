use tranchelock_archive::*;

use crate::fixture::*;

const MANIFEST_PATH: &str = ".tranchelock/changes.json";

fn create_submission(files: &[File]) -> Submission {
    Archive::from_files(files.iter().copied()).unwrap().into()
}

fn format_manifest(base: &Archive, removed: &str) -> String {
    format!(r#"{{"format":1,"base":"{}","removed":[{removed}]}}"#, hex::encode(base.hash()))
}

#[test]
fn to_delta_contains_only_changes_and_resolves_to_full_tree() {
    let base = create_submission(&[".tranchelock/base", "edited", "mode", "removed", "same"].map(build_file));
    let tree = [
        build_text_file("edited", "new"),
        build_executable("mode", "content\n"),
        build_file("removed/child"),
        build_file("same"),
    ];
    let full_submission = create_submission(&[&tree[..], &[build_file(".tranchelock/work")]].concat());
    let delta = full_submission.to_delta(&base).unwrap();
    assert_eq!(list_paths(delta.iter_files()), [MANIFEST_PATH, "edited", "mode", "removed/child"]);
    assert_eq!(delta.get_content(MANIFEST_PATH).unwrap(), format_manifest(&base, "\"removed\"").as_bytes());
    assert!(delta.is_delta() && !full_submission.is_delta());
    assert_eq!(delta.resolve_tree(&base).unwrap(), tree);
    assert_eq!(full_submission.resolve_tree(&base).unwrap(), tree);
    assert_eq!(delta.to_delta(&base).unwrap().hash(), delta.hash());
}

#[test]
fn to_delta_returns_full_tree_if_link_depends_on_base() {
    let (base, tree) = (create_submission(&[build_file("d/f")]), [build_link("a", "d/../d/f"), build_file("d/f")]);
    assert_eq!(create_submission(&tree).to_delta(&base).unwrap().resolve_tree(&base).unwrap(), tree);
}

#[test]
fn resolve_tree_rejects_wrong_base() {
    let delta = create_submission(&[]).to_delta(&create_submission(&[build_file("a")])).unwrap();
    assert_error(delta.resolve_tree(&create_submission(&[build_text_file("a", "other")])), "base hash");
}

#[test]
fn resolve_tree_rejects_invalid_manifest() {
    let base = create_submission(&[build_file("a")]);
    for (manifest, expected) in [
        ("{".to_owned(), "is not valid"),
        (format_manifest(&base, "").replace(":1,", ":2,"), "format 2"),
        (format_manifest(&base, "\"b\""), "not in the base"),
    ] {
        assert_error(create_submission(&[build_text_file(MANIFEST_PATH, &manifest)]).resolve_tree(&base), expected);
    }
}

#[test]
fn resolve_tree_rejects_invalid_combined_tree() {
    let base = create_submission(&[build_file("d/f"), build_link("up", "d/..")]);
    for (change, removed, expected) in [
        (build_link("d", "."), "\"d/f\"", "points outside the tree"),
        (build_file("up/child"), "", "has child entries"),
        (build_file("d/f/child"), "", "both a file and a directory"),
    ] {
        let manifest = format_manifest(&base, removed);
        assert_error(
            create_submission(&[build_text_file(MANIFEST_PATH, &manifest), change]).resolve_tree(&base),
            expected,
        );
    }
}
