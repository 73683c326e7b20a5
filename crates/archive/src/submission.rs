use std::{ops::Deref, path::Path};

use crate::{Archive, Error, Exclusion, File, FileSet, Filter, delta, error::Result, find_secrets};

/// An agent's work, as a whole tree or as a delta. The SHA-256 of its bytes is the `submission_hash`.
#[derive(Clone, Debug)]
pub struct Submission {
    archive: Archive,
    excluded: Vec<Exclusion>,
}

impl Submission {
    /// Packs `directory` with [`Filter::Submission`]. This does not scan for keys; see [`Self::check_secrets`].
    pub fn pack(directory: &Path) -> Result<Self> {
        let mut file_set = FileSet::default();
        file_set.add_tree(directory, "", Filter::Submission)?;
        Ok(Self { archive: Archive::from_files(file_set.iter_files())?, excluded: file_set.excluded })
    }

    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        Archive::open(bytes).map(Self::from)
    }

    /// Packs a directory, or opens a packed file.
    pub fn read(path: &Path) -> Result<Self> {
        if path.is_dir() { Self::pack(path) } else { Self::open(Archive::read_bytes(path)?) }
    }

    /// The entries that [`Self::pack`] omitted.
    pub fn excluded(&self) -> &[Exclusion] {
        &self.excluded
    }

    /// Fails if a file contains a secret. For a delta, that covers the changed files only.
    pub fn check_secrets(&self) -> Result<()> {
        let locations = find_secrets(self.iter_files());
        if locations.is_empty() { Ok(()) } else { Err(Error::SecretFound(locations)) }
    }

    pub fn is_delta(&self) -> bool {
        delta::is_delta(&self.archive)
    }

    /// The files that differ from `base`, and the list of removed paths.
    ///
    /// Returns the whole tree if a changed symbolic link can only be validated together with unchanged entries.
    pub fn to_delta(&self, base: &Archive) -> Result<Self> {
        Ok(Self { archive: delta::create_delta(&self.resolve_tree(base)?, base)?, excluded: self.excluded.clone() })
    }

    /// The whole tree, sorted by path, without the reserved `.tranchelock` directory.
    pub fn resolve_tree<'a>(&'a self, base: &'a Archive) -> Result<Vec<File<'a>>> {
        delta::resolve_tree(&self.archive, base)
    }
}

impl From<Archive> for Submission {
    fn from(archive: Archive) -> Self {
        Self { archive, excluded: Vec::new() }
    }
}

impl Deref for Submission {
    type Target = Archive;

    fn deref(&self) -> &Archive {
        &self.archive
    }
}
