use std::fs;

use tar::EntryType;
use tranchelock_archive::*;

use crate::fixture::*;

fn visit_bytes(bytes: &[u8]) -> Result<(), Error> {
    let directory = create_directory(&[File::new_regular("a.tar", bytes)]);
    DependencyArchive::open(&directory.path().join("a.tar"))?.for_each_entry(|_, _, _| Ok(()))
}

#[test]
fn create_is_deterministic_and_keeps_every_entry() {
    let large = "x".repeat(200_000);
    let files = [
        build_executable("a/run", &large),
        build_file("a.js"),
        build_empty_directory("empty"),
        build_link("workspace", "../../app"),
    ];
    let output = create_directory(&[]);
    let create = |name, extra_files: &[File]| {
        let source = create_directory(&[&files[..], extra_files].concat());
        DependencyArchive::create(source.path(), &output.path().join(name)).unwrap()
    };
    let archive = create("1.tar", &[]);
    assert_eq!(archive.hash(), create("2.tar", &[build_file("a/.git/config")]).hash());
    let bytes = fs::read(archive.path()).unwrap();
    assert_eq!((archive.hash(), archive.size()), (compute_sha256(&bytes), bytes.len() as u64));
    let mut expected = files.into_iter();
    let result = archive.for_each_entry(|path, kind, content| {
        assert_eq!(Some(File { kind, ..build_text_file(path, &std::io::read_to_string(content)?) }), expected.next());
        Ok(())
    });
    assert!(result.is_ok() && expected.next().is_none());
    visit_bytes(&bytes).unwrap();
}

#[test]
fn create_rejects_absolute_link_and_output_inside_source() {
    let (source, output) = (create_directory(&[build_link("python", "/usr/bin/python")]), create_directory(&[]));
    assert_error(DependencyArchive::create(source.path(), &output.path().join("a.tar")), "not a relative path");
    assert_eq!(fs::read_dir(output.path()).unwrap().count(), 0);
    assert_error(DependencyArchive::create(output.path(), &output.path().join("a.tar")), "inside the source directory");
}

#[test]
fn open_rejects_oversized_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_DEPENDENCY_BYTES + 1).unwrap();
    assert_error(DependencyArchive::open(file.path()), "4 GiB");
}

#[test]
fn for_each_entry_rejects_modified_file() {
    let (source, output) = (create_directory(&[build_file("a")]), create_directory(&[]));
    let archive = DependencyArchive::create(source.path(), &output.path().join("a.tar")).unwrap();
    let mut bytes = fs::read(archive.path()).unwrap();
    bytes[512] ^= 1;
    fs::write(archive.path(), bytes).unwrap();
    assert_error(archive.for_each_entry(|_, _, _| Ok(())), "the hash of");
}

#[test]
fn for_each_entry_rejects_unsafe_entries() {
    let (regular, symlink) = (|name| (name, EntryType::Regular, 0), ("a", EntryType::Symlink, 0));
    for (entries, expected) in [
        (&[regular("../a")][..], "valid relative path"),
        (&[symlink, regular("a/b")], "is nested under a"),
        (&[symlink, regular("a.js"), regular("a/b")], "not sorted"),
        (&[symlink, regular("a")], "duplicate"),
        (&[("a", EntryType::Regular, 100)], "truncated"),
    ] {
        assert_error(visit_bytes(&build_raw_tar(entries)), expected);
    }
}

#[test]
fn for_each_entry_does_not_buffer_oversized_header() {
    let header = build_raw_tar(&[("name", EntryType::GNULongName, 1 << 20)]);
    let bytes = [header, vec![b'a'; 1 << 20], build_raw_tar(&[("a", EntryType::Regular, 0)])].concat();
    assert_error(visit_bytes(&bytes), "not a complete");
}
