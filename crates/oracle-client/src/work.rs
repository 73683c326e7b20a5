//! Packed submissions and their descriptions.

use bytes::Bytes;
use serde::Serialize;
use tranchelock_archive::Exclusion;
use tranchelock_types::{escape_text, indent_untrusted_text};

const MAX_LISTED_FILES: usize = 200;

/// A submission archive, with the data for its confirmation prompt.
#[derive(Clone, Debug)]
pub struct PackedWork {
    pub archive: Bytes,
    /// Each file's path and size.
    pub files: Vec<(String, usize)>,
    /// Text, such as a diff, that the confirmation prompt shows instead of `files`.
    pub preview: Option<String>,
    pub changes: ChangeSummary,
}

/// The submission's paths by category. Only a `project` suite has `graded` and `ungraded` paths.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ChangeSummary {
    /// The changed paths that are graded.
    pub graded: Vec<String>,
    /// The paths whose changes are uploaded, but not graded in whole or in part.
    pub ungraded: Vec<String>,
    /// The paths that were excluded from the archive.
    pub excluded: Vec<Exclusion>,
}

impl ChangeSummary {
    /// Returns one escaped line for each ungraded or excluded path.
    pub fn list_notes(&self) -> Vec<String> {
        let ungraded = self.ungraded.iter().map(|path| match self.graded.contains(path) {
            true => format!("warning: the code in {} is graded, but not the changes to its tests", escape_text(path)),
            false => format!("warning: this change is not graded: {}", escape_text(path)),
        });
        self.excluded.iter().map(|exclusion| format!("Excluded: {exclusion}")).chain(ungraded).collect()
    }
}

impl PackedWork {
    pub(super) fn format_contents(&self) -> Vec<String> {
        self.preview.as_deref().map_or_else(|| self.format_file_list().collect(), indent_untrusted_text)
    }

    fn format_file_list(&self) -> impl Iterator<Item = String> {
        let omitted_count = self.files.len().saturating_sub(MAX_LISTED_FILES);
        let lines = self
            .files
            .iter()
            .take(MAX_LISTED_FILES)
            .map(|(path, size)| format!("  {} ({size} bytes)", escape_text(path)));
        lines.chain((omitted_count > 0).then(|| format!("  … and {omitted_count} more")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_contents_prefers_preview_to_file_list() {
        let files = vec![("main.go".into(), 7)];
        let work = PackedWork { archive: Bytes::new(), files, preview: None, changes: ChangeSummary::default() };
        assert_eq!(work.format_contents(), ["  main.go (7 bytes)"]);
        let work = PackedWork { preview: Some("-old\n+\tnew\n".into()), ..work };
        assert_eq!(work.format_contents(), ["  -old", "  +    new"]);
    }
}
