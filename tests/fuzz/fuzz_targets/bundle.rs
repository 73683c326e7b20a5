//! An accepted archive contains only safe paths, has no more content than its encoded size, and round-trips.
//!
//! The input is parsed both as a tar, and as a suite: a manifest followed by file names, separated by NUL bytes.
#![no_main]

use std::path::{Component, Path};

use tranchelock_archive::{Archive, File, FileKind, Suite, sha256};

const BLOCK_SIZE: usize = 512;
const CHECKSUM_RANGE: std::ops::Range<usize> = 148..156;

/// Recomputes the checksum of each block whose checksum starts with `0`, so that mutated headers pass validation.
fn repair_checksums(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for header in bytes.as_chunks_mut::<BLOCK_SIZE>().0.iter_mut().filter(|block| block[CHECKSUM_RANGE.start] == b'0') {
        header[CHECKSUM_RANGE].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[CHECKSUM_RANGE].copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
    }
    bytes
}

fn list_contents(archive: &Archive) -> Vec<(&str, FileKind, &[u8])> {
    archive.files().map(|file| (file.path, file.kind, file.data)).collect()
}

fn check_archive(archive: &Archive) {
    for file in archive.files() {
        let path = Path::new(file.path);
        let is_safe_component =
            |component| matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        assert!(
            path.components().all(is_safe_component) && path.file_name().is_some() && !file.path.contains(['\\', '\0'])
        );
        assert_eq!(archive.files().filter(|other| Path::new(other.path).starts_with(path)).count(), 1);
    }
    assert!(archive.files().map(|file| file.data.len()).sum::<usize>() <= archive.bytes().len());
    assert_eq!(list_contents(&Archive::from_files(archive.files()).unwrap()), list_contents(archive));

    let Ok(suite) = Suite::open(archive.bytes().to_vec(), &sha256(archive.bytes())) else { return };
    assert!(!suite.summary().test_ids.is_empty() && suite.summary().attempts > 0);
    for public_file in
        suite.pack_brief().iter().flat_map(Archive::files).filter(|file| !file.path.starts_with(".tranchelock/"))
    {
        assert!(
            archive
                .files()
                .any(|file| file.path == format!("public/{}", public_file.path) && file.data == public_file.data)
        );
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Archive::open(repair_checksums(input)).iter().for_each(check_archive);

    let mut fields = input.split(|&byte| byte == 0);
    let manifest = File::plain("manifest.json", fields.next().unwrap_or_default());
    let named_files = fields.map_while(|name| Some(File::plain(str::from_utf8(name).ok()?, name)));
    let files: Vec<_> = named_files.take(8).chain([manifest]).collect();
    if let Ok(archive) = Archive::from_files(files.clone()) {
        assert!(files.iter().all(|file| list_contents(&archive).contains(&(file.path, FileKind::Regular, file.data))));
        check_archive(&archive);
    }
});
