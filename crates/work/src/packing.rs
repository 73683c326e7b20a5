//! Packs work, and rejects secrets, dependency changes and submissions with no graded change.

use std::path::Path;

use tranchelock_archive::{Brief, Exclusion, FileKind, Submission, git::format_diff};
use tranchelock_grader::{Work as ProjectWork, read_submission};
use tranchelock_oracle_client::{ChangeSummary, PackedWork};
use tranchelock_types::Failure;

use crate::Error;

/// Packs the directory or packed file at `path`: as a delta against the base if there is a `brief`, otherwise whole.
pub fn pack_work(path: &Path, brief: Option<&Brief>) -> Result<PackedWork, Failure> {
    let (submission, excluded) = read_submission(path, brief)?;
    submission.check_secrets()?;
    let files = list_uploaded_files(&submission);
    let (changes, preview) = match brief {
        None if files.is_empty() => return Err(Error::EmptySubmission(path.into()).into()),
        None => (ChangeSummary { excluded, ..ChangeSummary::default() }, None),
        Some(brief) => {
            let work = ProjectWork::new(brief, &submission)?;
            let changes = check_changes(&work, excluded)?;
            if changes.graded.is_empty() {
                let editable = brief.config.editable.clone();
                return Err(Error::NoGradedChange { editable, notes: changes.list_notes() }.into());
            }
            (changes, Some(format_diff(&brief.base.iter_files().collect::<Vec<_>>(), &work.list_graded_tree())?))
        }
    };
    Ok(PackedWork { archive: submission.bytes().to_vec().into(), files, preview, changes })
}

/// Fails if a dependency differs from the base's.
pub(crate) fn check_changes(work: &ProjectWork, excluded: Vec<Exclusion>) -> Result<ChangeSummary, Error> {
    let to_strings = |paths: Vec<&str>| paths.into_iter().map(String::from).collect::<Vec<_>>();
    let changed_dependencies = to_strings(work.list_changed_dependencies());
    if !changed_dependencies.is_empty() {
        return Err(Error::DependencyChanged(changed_dependencies));
    }
    // Git stores no empty directory, so the sponsor would receive nothing for one.
    let graded =
        work.list_graded_changes().filter(|(_, file)| file.is_none_or(|file| file.kind != FileKind::Directory));
    let graded = graded.map(|(path, _)| path.into()).collect();
    Ok(ChangeSummary { graded, ungraded: to_strings(work.list_ungraded_paths()), excluded })
}

/// Each file's path and size, without a delta's manifest.
fn list_uploaded_files(submission: &Submission) -> Vec<(String, usize)> {
    let is_delta = submission.is_delta();
    let files = submission.iter_files().filter(|file| file.kind != FileKind::Directory);
    let files = files.filter(|file| !(is_delta && file.path.starts_with(".tranchelock/")));
    files.map(|file| (file.path.to_owned(), file.data.len())).collect()
}
