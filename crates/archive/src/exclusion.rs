use std::fmt;

use serde::Serialize;

/// A file, or a whole directory, that was omitted from a tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exclusion {
    pub path: String,
    pub reason: ExclusionReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ExclusionReason {
    #[strum(to_string = "matches a git ignore rule")]
    Ignored,
    #[strum(to_string = "version control data")]
    VersionControl,
    #[strum(to_string = "cache or build output")]
    Cache,
    #[strum(to_string = "installed dependencies")]
    Dependencies,
    #[strum(to_string = "operating system metadata")]
    OsMetadata,
    #[strum(to_string = "credential file")]
    Credentials,
    #[strum(to_string = "reserved directory")]
    Reserved,
    #[strum(to_string = "empty directory")]
    EmptyDirectory,
    #[strum(to_string = "socket, FIFO or device")]
    SpecialFile,
    #[strum(to_string = "submodule that is not checked out")]
    MissingSubmodule,
    #[strum(to_string = "symbolic link that does not resolve inside the tree")]
    InvalidLink,
    #[strum(to_string = "name that is invalid in an archive")]
    InvalidName,
}

impl fmt::Display for Exclusion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.path.escape_debug(), self.reason)
    }
}
