//! A submission to a `project` suite, partitioned into graded and ungraded changes.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;
use tranchelock_archive::{Archive, Brief, Error, Exclusion, File, FileKind, Submission, check_links};

use super::{changes::Changes, layout::Layout};
use crate::frameworks::get_adapter;

pub struct Work<'a> {
    brief: &'a Brief,
    pub(super) layout: Layout,
    submitted: Changes<'a>,
    pub(super) graded: Changes<'a>,
}

/// Loads `path`, a directory or a packed submission, as a delta against the base if `brief` is set. Also returns the
/// files that packing excluded.
pub fn read_submission(path: &Path, brief: Option<&Brief>) -> Result<(Submission, Vec<Exclusion>), Error> {
    let submission = Submission::read(path)?;
    let mut excluded = submission.excluded().to_vec();
    let Some(brief) = brief else { return Ok((submission, excluded)) };
    // Files of the base count as tracked, even without a git repository and if an ignore rule matches them.
    let read_tracked = |file: File<'_>| {
        let (root, location) = (path.canonicalize().ok()?, path.join(file.path).canonicalize().ok()?);
        let is_plain_file = file.kind != FileKind::Symlink && location == root.join(file.path) && location.is_file();
        is_plain_file.then(|| fs::read(location).ok())?
    };
    let missing = brief.base.iter_files().filter(|file| path.is_dir() && submission.get_file(file.path).is_none());
    let tracked: Vec<_> = missing.filter_map(|file| Some((file, read_tracked(file)?))).collect();
    // Every working copy contains the task statement, so its exclusion is not reported.
    let is_statement =
        |name: &str| name.ends_with(".md") && fs::read(path.join(name)).is_ok_and(|text| text == brief.task.as_bytes());
    excluded.retain(|exclusion| brief.base.get_file(&exclusion.path).is_none() && !is_statement(&exclusion.path));
    if tracked.is_empty() {
        return Ok((submission.to_delta(&brief.base)?, excluded));
    }
    let files = submission.iter_files().filter(|file| file.kind != FileKind::Directory);
    let merged = Archive::from_files(files.chain(tracked.iter().map(|(file, data)| File { data, ..*file })))?;
    Ok((Submission::from(merged).to_delta(&brief.base)?, excluded))
}

impl<'a> Work<'a> {
    pub fn new(brief: &'a Brief, submission: &Submission) -> Result<Self, Error> {
        let layout = Layout::new(brief.framework, &brief.config.editable)?;
        let submitted = Changes::from_tree(&brief.base, &submission.resolve_tree(&brief.base)?);
        let graded = submitted.filter_editable_paths(&layout);
        // A symlink that resolves inside the submitted tree can escape the graded tree.
        check_links(graded.list_all_files())?;
        Ok(Self { brief, layout, submitted, graded })
    }

    /// Returns the base with the graded changes applied: the input of the public tests, and the deliverable.
    pub fn list_graded_tree(&self) -> Vec<File<'_>> {
        self.graded.list_all_files()
    }

    pub fn list_submitted_tree(&self) -> Vec<File<'_>> {
        self.submitted.list_all_files()
    }

    /// Each graded path that differs from the base, with its file unless it is removed.
    pub fn list_graded_changes(&self) -> impl Iterator<Item = (&str, Option<File<'_>>)> {
        self.graded.list_paths().map(|path| (path, self.graded.get_file(path)))
    }

    /// The paths whose changes are not graded, in whole or in part.
    pub fn list_ungraded_paths(&self) -> Vec<&str> {
        let paths: BTreeSet<_> = self.submitted.list_paths().chain(self.graded.list_paths()).collect();
        paths.into_iter().filter(|path| self.submitted.get_file(path) != self.graded.get_file(path)).collect()
    }

    /// The manifests and lock files whose dependencies differ from the base's. Grading would ignore the difference.
    pub fn list_changed_dependencies(&self) -> Vec<&str> {
        let adapter = get_adapter(self.brief.framework);
        let is_empty = |value: &Value| {
            value.as_object().is_some_and(|map| map.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
        };
        let read = |file: Option<File>| {
            file.and_then(|file| adapter.read_dependencies(file.path, file.data)).filter(|value| !is_empty(value))
        };
        let is_changed = |path: &&str| {
            let before = self.brief.base.get_file(path);
            // The project's tools generate a lock file if the base has none.
            let is_generated = before.is_none() && path.contains("lock");
            !is_generated && !self.layout.is_test(path) && read(before) != read(self.submitted.get_file(path))
        };
        self.submitted.list_paths().filter(is_changed).collect()
    }
}
