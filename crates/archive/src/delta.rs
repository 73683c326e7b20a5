//! The delta format: the files that differ from a base tree, and a manifest.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    Archive, Error, File, Hash, check_links,
    error::Result,
    tree::{is_reserved, normalize_tree, subtract_tree},
};

const MANIFEST_PATH: &str = ".tranchelock/changes.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    format: u32,
    #[serde(with = "hex")]
    base: Hash,
    removed: Vec<String>,
}

pub(crate) fn is_delta(archive: &Archive) -> bool {
    archive.get_file(MANIFEST_PATH).is_some()
}

fn list_tree(archive: &Archive) -> impl Iterator<Item = File<'_>> {
    archive.iter_files().filter(|file| !is_reserved(file.path))
}

pub(crate) fn create_delta(tree: &[File], base: &Archive) -> Result<Archive> {
    let base_tree: Vec<_> = list_tree(base).collect();
    let changed = subtract_tree(tree, &base_tree);
    // A delta is an archive too, so its links must be valid without the base.
    if check_links(changed.iter().copied()).is_err() {
        return Archive::from_files(tree.iter().copied());
    }
    let paths: HashSet<_> = tree.iter().map(|file| file.path).collect();
    let removed = base_tree.iter().filter(|file| !paths.contains(file.path)).map(|file| file.path.into()).collect();
    let manifest = serde_json::to_vec(&Manifest { format: FORMAT, base: base.hash(), removed });
    let manifest = manifest.map_err(Error::new_bad_archive)?;
    Archive::from_files(changed.into_iter().chain([File::new_regular(MANIFEST_PATH, &manifest)]))
}

pub(crate) fn resolve_tree<'a>(submission: &'a Archive, base: &'a Archive) -> Result<Vec<File<'a>>> {
    if !is_delta(submission) {
        return normalize_tree(list_tree(submission));
    }
    let mut tree: BTreeMap<_, _> = list_tree(base).map(|file| (file.path, file)).collect();
    for path in read_manifest(submission, base)?.removed {
        if tree.remove(path.as_str()).is_none() {
            let path = path.escape_debug().to_string();
            return Err(Error::BadArchive(format!("{MANIFEST_PATH} removes {path:.200}, which is not in the base")));
        }
    }
    tree.extend(list_tree(submission).map(|file| (file.path, file)));
    normalize_tree(tree.into_values())
}

fn read_manifest(delta: &Archive, base: &Archive) -> Result<Manifest> {
    // The parser's message can quote input of any length.
    let manifest: Manifest = serde_json::from_slice(delta.get_content(MANIFEST_PATH).unwrap_or_default())
        .map_err(|error| Error::BadArchive(format!("{MANIFEST_PATH} is not valid: {:.200}", error.to_string())))?;
    if manifest.format != FORMAT {
        return Err(Error::BadArchive(format!("{MANIFEST_PATH} has format {}; expected {FORMAT}", manifest.format)));
    }
    if manifest.base != base.hash() {
        let (actual, expected) = (hex::encode(manifest.base), hex::encode(base.hash()));
        return Err(Error::BadArchive(format!("the delta's base hash is {actual}; expected {expected}")));
    }
    Ok(manifest)
}
