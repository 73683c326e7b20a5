use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    STATE_DIRECTORY,
    command::Git,
    objects::{normalize_prefix, write_commit, write_tree},
    read_tree::{self, list_tree},
};
use crate::{Archive, Error, Exclusion, File, error::Result, tree::list_parents};

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the work tree, or the git directory if there is no work tree.
    root: PathBuf,
    prefix: String,
}

impl Repository {
    /// `path` is any directory of a work tree, or a bare repository.
    pub fn open(path: &Path) -> Result<Self> {
        let directory = std::path::absolute(path).map_err(Error::wrap_io(path))?;
        let read_property = |option| Git::new(&directory, &["rev-parse", option]).read_line();
        if read_property("--is-inside-work-tree")? == "true" {
            Ok(Self { root: read_property("--show-toplevel")?.into(), prefix: read_property("--show-prefix")? })
        } else {
            Ok(Self { root: read_property("--absolute-git-dir")?.into(), prefix: String::new() })
        }
    }

    /// The opened directory relative to the top of the work tree: `""` or `"a/b/"`.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The top of the work tree, or the git directory if there is no work tree.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The absolute path of a directory for TrancheLock's files, outside every work tree. It may not exist yet.
    pub fn locate_state_directory(&self) -> Result<PathBuf> {
        Ok(self
            .root
            .join(self.build_git_command(&["rev-parse", "--git-common-dir"]).read_line()?)
            .join(STATE_DIRECTORY))
    }

    /// The full object ID of the commit that `revision` names, if the repository has it.
    pub fn find_commit(&self, revision: &str) -> Result<Option<String>> {
        // A suffix would become part of the pattern in `:/text`, so the object is resolved before it is peeled.
        self.find_object(revision)?.map_or(Ok(None), |object_id| self.find_object(&format!("{object_id}^{{commit}}")))
    }

    /// Like [`Self::find_commit`], and fails if there is no such commit.
    pub fn resolve_commit(&self, revision: &str) -> Result<String> {
        let commit = self.find_commit(revision)?;
        commit.ok_or_else(|| Error::Git(format!("revision {revision:?} is not a commit in {}", self.root.display())))
    }

    /// Returns the unfiltered blobs of `commit` under [`Self::prefix`], and the entries that are invalid in an archive.
    pub fn read_tree(&self, commit: &str) -> Result<(Archive, Vec<Exclusion>)> {
        let commit = self.resolve_commit(commit)?;
        if self.find_object(&format!("{commit}:{}", self.prefix))?.is_none() {
            return Err(Error::Git(format!("commit {commit} has no directory {:?}", self.prefix)));
        }
        read_tree::read_tree(&self.root, &commit, &self.prefix)
    }

    /// The messages of the commits in `base..head`, oldest first, without trailers.
    pub fn read_messages(&self, base: &str, head: &str) -> Result<String> {
        let range = format!("{}..{}", self.resolve_commit(base)?, self.resolve_commit(head)?);
        let format = "--format=%B%x00%(trailers)";
        let output = self.build_git_command(&[
            "log",
            "-z",
            "--reverse",
            "--topo-order",
            "--encoding=UTF-8",
            format,
            &range,
            "--",
        ]);
        let output = String::from_utf8_lossy(&output.run()?).into_owned();
        let fields: Vec<_> = output.split('\0').map(str::trim_end).collect();
        let messages = fields
            .as_chunks()
            .0
            .iter()
            .map(|[message, trailers]| message.rsplit_once(trailers).map_or(*message, |(text, _)| text).trim_end());
        Ok(messages.filter(|message| !message.is_empty()).collect::<Vec<_>>().join("\n\n"))
    }

    /// The nearest tag that is reachable from `commit`.
    pub fn find_latest_tag(&self, commit: &str) -> Result<Option<String>> {
        let commit = self.resolve_commit(commit)?;
        // With `--always`, git prints the commit instead of failing if there is no tag.
        let name = self.build_git_command(&["describe", "--tags", "--abbrev=0", "--always", &commit]).read_line()?;
        Ok(Some(name).filter(|name| *name != commit))
    }

    /// Commits `files` and the removal of `removed` on `parent`, and returns the new commit's object ID.
    ///
    /// Paths are relative to `prefix`, itself relative to the repository root. No ref, index or work tree changes.
    pub fn commit_files(
        &self,
        parent: &str,
        prefix: &str,
        files: &[File],
        removed: &[&str],
        message: &str,
    ) -> Result<String> {
        let parent = self.resolve_commit(parent)?;
        let prefix = normalize_prefix(prefix);
        let paths = files.iter().map(|file| &file.path).chain(removed);
        self.check_outside_submodules(&parent, paths.map(|path| format!("{prefix}{path}")))?;
        let tree = write_tree(&self.root, Some(&parent), &prefix, files, removed)?;
        write_commit(&self.root, &tree, Some(&parent), message)
    }

    /// Creates the branch `name` at `commit`, and returns the commit that the branch points to.
    ///
    /// An existing branch is never moved. It is accepted if its commit has the same tree and parents as `commit`.
    pub fn create_branch(&self, name: &str, commit: &str) -> Result<String> {
        let (reference, commit) = (format!("refs/heads/{name}"), self.resolve_commit(commit)?);
        if name.starts_with('-')
            || name == "HEAD"
            || self.build_git_command(&["check-ref-format", &reference]).run_query()?.is_none()
        {
            return Err(Error::Git(format!("{name:?} is not a valid branch name")));
        }
        // The empty old value makes the update fail if the ref exists.
        let Err(error) = self.build_git_command(&["update-ref", "--no-deref", &reference, &commit, ""]).run() else {
            return Ok(commit);
        };
        let existing = self.find_object(&reference)?.ok_or(error)?;
        let read_content = |commit| self.build_git_command(&["log", "-1", "--format=%T %P", commit, "--"]).read_line();
        if read_content(&existing)? != read_content(&commit)? {
            return Err(Error::Git(format!(
                "branch {name:?} already exists at {existing} with different content; choose another name"
            )));
        }
        Ok(existing)
    }

    fn build_git_command(&self, arguments: &[&str]) -> Git {
        Git::new(&self.root, arguments)
    }

    fn find_object(&self, revision: &str) -> Result<Option<String>> {
        let output =
            self.build_git_command(&["rev-parse", "--verify", "--quiet", "--end-of-options", revision]).run_query()?;
        // `rev-parse --verify` also accepts `^name`, and prints the object ID with the caret.
        Ok(output.filter(|object_id| object_id.bytes().all(|byte| byte.is_ascii_hexdigit())))
    }

    /// Rejects `paths` inside a submodule, which git would replace with a directory of only the changed files.
    fn check_outside_submodules(&self, commit: &str, paths: impl Iterator<Item = String>) -> Result<()> {
        let entries = list_tree(&self.root, commit)?;
        let submodules: HashSet<_> =
            entries.iter().filter(|entry| entry.kind.is_none()).map(|entry| &*entry.path).collect();
        for path in paths {
            if let Some(submodule) = list_parents(&path).find(|parent| submodules.contains(parent.as_bytes())) {
                return Err(Error::Git(format!("cannot commit {path}, which is inside the submodule {submodule}")));
            }
        }
        Ok(())
    }
}
