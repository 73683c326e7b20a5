//! Name-based rules that exclude untracked entries from each kind of tree.

use crate::{ExclusionReason, FileKind, filesystem::DiskEntry};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Private tests. Ignore rules do not apply, because tests may be git-ignored and may need credential files.
    Tests,
    /// Code in a suite. Only its own `.gitignore` files apply, so its hash does not depend on a surrounding repository.
    SuiteCode,
    /// An agent's work: the files that git does not ignore, except untracked caches, dependencies and credentials.
    Submission,
    /// Includes every entry except `.git`.
    Verbatim,
}

impl Filter {
    pub(crate) fn applies_ignore_rules(self) -> bool {
        matches!(self, Self::SuiteCode | Self::Submission)
    }

    pub(crate) fn keeps_empty_directories(self) -> bool {
        matches!(self, Self::Submission | Self::Verbatim)
    }

    pub(crate) fn find_exclusion_reason(self, entry: &DiskEntry) -> Option<ExclusionReason> {
        let name = entry.name.as_str();
        let is_directory = entry.kind == Some(FileKind::Directory);
        let has_marker = |marker| is_directory && entry.location.join(marker).exists();
        if self == Self::Verbatim {
            None
        } else if matches_any_name(name, &[".hg", ".svn", ".jj"]) {
            Some(ExclusionReason::VersionControl)
        } else if has_marker("pyvenv.cfg") || (self == Self::Submission && name == "node_modules") {
            Some(ExclusionReason::Dependencies)
        } else if matches_any_name(name, &["__pycache__"]) || has_marker("CACHEDIR.TAG") {
            Some(ExclusionReason::Cache)
        } else if is_os_metadata(name) {
            Some(ExclusionReason::OsMetadata)
        } else if self != Self::Tests && !is_directory && is_credential_file(name) {
            Some(ExclusionReason::Credentials)
        } else {
            None
        }
    }
}

fn matches_any_name(name: &str, candidates: &[&str]) -> bool {
    candidates.iter().any(|candidate| name.eq_ignore_ascii_case(candidate))
}

/// Files that macOS and Windows add to a directory. `._a.in` and `._a.out` would otherwise form a test case.
fn is_os_metadata(name: &str) -> bool {
    matches_any_name(name, &[".DS_Store", "__MACOSX", "Icon\r", "Thumbs.db", "desktop.ini"])
        || name.starts_with("._")
        || name.ends_with(":Zone.Identifier")
}

fn is_credential_file(name: &str) -> bool {
    let is_sample = [".example", ".sample", ".template"].iter().any(|suffix| name.ends_with(suffix));
    [".env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".git-credentials"].contains(&name)
        || (name.starts_with(".env.") && !is_sample)
}
