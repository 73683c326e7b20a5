//! Resolves symbolic links against the entries of a tree, without a file system.

use std::collections::HashMap;

use crate::{
    Error, File, FileKind,
    error::Result,
    tree::{MAX_PATH_BYTES, has_forbidden_character, is_git_directory},
};

/// Linux follows at most 40 links in one lookup.
const MAX_CHAIN_LENGTH: usize = 40;
const ROOT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum LinkError {
    #[error("points outside the tree")]
    OutsideTree,
    #[error("points into .git")]
    EntersGitDirectory,
    #[error("is part of a loop or of a chain of more than {MAX_CHAIN_LENGTH} links")]
    Loop,
    #[error("has a target that is not a valid relative path")]
    InvalidTarget,
    #[error("has `..` after a name that is not in the tree")]
    UnknownParent,
    #[error("has child entries")]
    HasChildren,
    #[error("is named .gitmodules, which git rejects")]
    Gitmodules,
}

/// Checks that every symbolic link in `files` resolves inside the tree and outside `.git`, and has no child entries.
pub fn check_links<'a>(files: impl IntoIterator<Item = File<'a>>) -> Result<()> {
    match find_invalid_links(&files.into_iter().collect::<Vec<_>>()).first() {
        Some((path, error)) => Err(Error::BadArchive(format!(
            "the symbolic link {path:?} {error}; replace it with a copy of its target, or remove it"
        ))),
        None => Ok(()),
    }
}

/// A link that resolves through an invalid link is invalid too, so the tree is valid without the returned paths.
pub(crate) fn find_invalid_links<'a>(files: &[File<'a>]) -> Vec<(&'a str, LinkError)> {
    if files.iter().all(|file| file.kind != FileKind::Symlink) {
        return Vec::new();
    }
    let mut trie = Trie { nodes: vec![Node::default()], children: HashMap::new() };
    let indices: Vec<_> = files.iter().map(|file| trie.insert_file(file)).collect();
    let links = files.iter().zip(indices).filter(|(file, _)| file.kind == FileKind::Symlink);
    links.filter_map(|(file, index)| Some((file.path, trie.resolve_node(index, 0).err()?))).collect()
}

#[derive(Clone, Copy)]
struct Destination {
    /// The node index, or `None` for a path that is not in the tree.
    index: Option<usize>,
    chain_length: usize,
}

type Resolution = std::result::Result<Destination, LinkError>;

#[derive(Default)]
struct Node<'a> {
    name: &'a str,
    parent: Option<usize>,
    has_children: bool,
    target: Option<&'a [u8]>,
    /// The memoized link resolution, so that each target is traversed once.
    resolution: Option<Resolution>,
}

struct Trie<'a> {
    nodes: Vec<Node<'a>>,
    children: HashMap<(usize, &'a str), usize>,
}

impl<'a> Trie<'a> {
    fn insert_file(&mut self, file: &File<'a>) -> usize {
        let index = file.path.split('/').fold(ROOT, |parent, name| {
            self.nodes[parent].has_children = true;
            *self.children.entry((parent, name)).or_insert_with(|| {
                self.nodes.push(Node { name, parent: Some(parent), ..Node::default() });
                self.nodes.len() - 1
            })
        });
        if file.kind == FileKind::Symlink {
            self.nodes[index].target = Some(file.data);
        }
        index
    }

    fn resolve_node(&mut self, index: usize, depth: usize) -> Resolution {
        let node = &mut self.nodes[index];
        let Some(target) = node.target else { return Ok(Destination { index: Some(index), chain_length: 0 }) };
        if let Some(resolution) = node.resolution {
            return resolution;
        }
        if depth >= MAX_CHAIN_LENGTH {
            return Err(LinkError::Loop);
        }
        // A lookup that returns to this node before it is resolved is a loop.
        node.resolution = Some(Err(LinkError::Loop));
        let resolution = if node.has_children {
            Err(LinkError::HasChildren)
        } else if node.name.eq_ignore_ascii_case(".gitmodules") {
            Err(LinkError::Gitmodules)
        } else {
            self.follow_target(self.nodes[index].parent, target, depth)
        };
        *self.nodes[index].resolution.insert(resolution)
    }

    fn follow_target(&mut self, mut index: Option<usize>, target: &'a [u8], depth: usize) -> Resolution {
        if target.starts_with(b"/") {
            return Err(LinkError::OutsideTree);
        }
        let mut chain_length = 1;
        for name in parse_target(target).ok_or(LinkError::InvalidTarget)?.split('/') {
            match name {
                "" | "." => {}
                ".." => {
                    // On a case-insensitive file system, an unknown name can be an alias of a link.
                    let current = index.ok_or(LinkError::UnknownParent)?;
                    index = Some(self.nodes[current].parent.ok_or(LinkError::OutsideTree)?);
                }
                _ if is_git_directory(name) => return Err(LinkError::EntersGitDirectory),
                _ => {
                    index = index.and_then(|parent| self.children.get(&(parent, name)).copied());
                    if let Some(child) = index {
                        let destination = self.resolve_node(child, depth + 1)?;
                        index = destination.index;
                        chain_length = chain_length.max(destination.chain_length + 1);
                    }
                }
            }
        }
        if chain_length > MAX_CHAIN_LENGTH { Err(LinkError::Loop) } else { Ok(Destination { index, chain_length }) }
    }
}

/// Returns `target` if it is a relative path of permitted length and characters.
pub(crate) fn parse_target(target: &[u8]) -> Option<&str> {
    str::from_utf8(target).ok().filter(|target| {
        (1..=MAX_PATH_BYTES).contains(&target.len()) && !target.starts_with('/') && !has_forbidden_character(target)
    })
}
