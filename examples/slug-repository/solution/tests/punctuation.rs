#[test]
fn slugify_drops_punctuation() {
    assert_eq!(slug::slugify("Ready, set, go!"), "ready-set-go");
}

#[test]
fn slugify_collapses_separators() {
    assert_eq!(slug::slugify("  Input/output -- a primer"), "input-output-a-primer");
}
