//! The names that only the source code shows. No snapshot line contains the name or the path of a Rust item, so moving
//! or renaming one changes nothing.

mod attributes;
mod derives;
mod files;
mod literals;
mod macros;

use std::sync::LazyLock;

use super::snapshot::{Names, assert_snapshot};

#[derive(Default)]
pub struct SourceNames {
    error_codes: Names,
    /// One line for each serialized struct, enum and `json!` object.
    serialized: Names,
    /// Encryption labels, signing domains, address seeds and the formats of stored ids.
    labels: Names,
    /// Environment variables, and the flags and aliases that help output omits.
    hidden_options: Names,
    pub metrics: Names,
}

pub static SOURCE_NAMES: LazyLock<SourceNames> = LazyLock::new(|| {
    let (files, mut names) = (files::parse_product_files(), SourceNames::default());
    derives::collect_derived_names(&files, &mut names);
    literals::collect_literal_names(&files, &mut names);
    names
});

/// Formats `members` as `{a, b}`, sorted.
fn format_members(members: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(Names::from_iter(members)).join(", "))
}

#[test]
fn error_codes_match_snapshot() {
    assert_snapshot("error-codes.txt", &SOURCE_NAMES.error_codes);
}

#[test]
fn serialized_names_match_snapshot() {
    assert_snapshot("serialized.txt", &SOURCE_NAMES.serialized);
}

#[test]
fn encryption_and_signing_labels_match_snapshot() {
    assert_snapshot("labels.txt", &SOURCE_NAMES.labels);
}

#[test]
fn hidden_options_match_snapshot() {
    assert_snapshot("hidden-options.txt", &SOURCE_NAMES.hidden_options);
}
