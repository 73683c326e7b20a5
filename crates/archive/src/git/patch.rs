use super::{
    command::Git,
    objects::{create_temporary_directory, normalize_prefix, write_tree},
    working_copy::init_repository,
};
use crate::{File, error::Result, tree::subtract_tree};

/// Returns a patch for `git apply` that transforms `before` into `after`. It is empty if no file differs.
pub fn format_patch(before: &[File], after: &[File]) -> Result<Vec<u8>> {
    format_patch_under("", before, after)
}

/// Like [`format_patch`], for trees that are the directory `prefix` of a repository.
pub fn format_patch_under(prefix: &str, before: &[File], after: &[File]) -> Result<Vec<u8>> {
    diff_trees(&normalize_prefix(prefix), before, after, &["--binary"])
}

/// Returns a human-readable diff from `before` to `after`, without binary file content. The text is not escaped.
pub fn format_diff(before: &[File], after: &[File]) -> Result<String> {
    Ok(String::from_utf8_lossy(&diff_trees("", before, after, &[])?).into_owned())
}

fn diff_trees(prefix: &str, before: &[File], after: &[File], options: &[&str]) -> Result<Vec<u8>> {
    let (old_files, new_files) = (subtract_tree(before, after), subtract_tree(after, before));
    if old_files.is_empty() && new_files.is_empty() {
        return Ok(Vec::new());
    }
    let directory = create_temporary_directory()?;
    let root = directory.path();
    init_repository(root)?;
    let old_tree = write_tree(root, None, prefix, &old_files, &[])?;
    let new_tree = write_tree(root, None, prefix, &new_files, &[])?;
    Git::new(root, &[&["diff-tree", "--patch", "--no-renames"], options, &[&old_tree, &new_tree]].concat()).run()
}
