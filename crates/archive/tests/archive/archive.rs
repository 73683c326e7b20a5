use std::process::Command;

use tar::EntryType;
use tranchelock_archive::*;

use crate::fixture::*;

#[test]
fn open_rejects_unsafe_path() {
    let git_aliases = [".git/config", "a/.GIT/hooks/x", ".git./x", "GIT~1/x", ".g\u{200c}it/x", ".git::$DATA/x"];
    for name in ["../x", "a/../../x", "/etc/x", "a//b", "a\\b", "a\nb"].into_iter().chain(git_aliases) {
        for entry_type in [EntryType::Regular, EntryType::Directory] {
            assert_error(Archive::open(build_raw_tar(&[(name, entry_type, 0)])), "valid relative path");
        }
    }
}

#[test]
fn open_rejects_hard_links_devices_and_escaping_links() {
    for entry_type in [EntryType::Link, EntryType::Char, EntryType::Block, EntryType::Fifo] {
        assert_error(Archive::open(build_raw_tar(&[("x", entry_type, 0)])), "hard link or a special file");
    }
    assert_error(Archive::open(build_raw_tar(&[("x", EntryType::Symlink, 0)])), "points outside the tree");
}

#[test]
fn open_rejects_truncated_sparse_and_compressed_input() {
    assert_error(Archive::open(build_raw_tar(&[("x", EntryType::Regular, 1 << 40)])), "truncated");
    assert!(Archive::open(build_raw_tar(&[("x", EntryType::GNUSparse, 0)])).is_err());
    assert_error(Archive::open([&[0x1f, 0x8b][..], &[7; 2000]].concat()), "uncompressed");
}

#[test]
fn archive_rejects_input_over_limits() {
    let names: Vec<_> = (0..=MAX_ARCHIVE_ENTRIES).map(|number| number.to_string()).collect();
    assert_error(Archive::from_files(names.iter().map(|name| build_file(name))), "200000 files");
    assert_error(Archive::open_with_hash(vec![0; MAX_ARCHIVE_BYTES + 1], Hash::default()), "512 MiB");
    for path in ["d/".repeat(48) + "f", vec!["n".repeat(250); 5].join("/"), "n".repeat(256)] {
        assert!(Archive::from_files([build_file(&path)]).is_err(), "{path}");
    }
}

#[test]
fn open_rejects_conflicting_paths() {
    let open = |names: [&str; 2]| Archive::open(build_raw_tar(&names.map(|name| (name, EntryType::Regular, 0))));
    assert_error(open(["a", "./a"]), "duplicate path a");
    assert_error(open(["a/b", "a"]), "both a file and a directory");
}

#[test]
fn from_files_keeps_hash_of_regular_files_stable() {
    let long_path = "d/".repeat(30) + &"n".repeat(90);
    let files = [build_text_file(&long_path, "1"), build_executable("a", "2")];
    let archive = Archive::from_files(files).unwrap();
    assert_eq!(archive.get_content(&long_path), Some(&b"1"[..]));
    assert_eq!(archive.hash(), Archive::from_files(files.into_iter().rev()).unwrap().hash());
    assert_eq!(hex::encode(archive.hash()), "5f34961c913e096232c0b427e8c550501b972a23ef4eebfb4c3552f5720ea99b");
}

#[test]
fn unpack_round_trips_every_kind_and_overwrites_nothing() {
    let (long_path, long_target) = ("l".repeat(150), format!("./a//{}/", "t".repeat(150)));
    let files = [
        build_file("a/b"),
        build_empty_directory("a/c"),
        build_link(&long_path, &long_target),
        build_executable("run", ""),
    ];
    let (archive, directory) = (Archive::from_files(files).unwrap(), create_directory(&[]));
    assert_eq!(archive.iter_files().collect::<Vec<_>>(), files);
    assert_eq!((archive.get_content(&long_path), archive.get_file(&long_path)), (None, Some(files[2])));
    archive.unpack(directory.path()).unwrap();
    assert_eq!(Submission::pack(directory.path()).unwrap().hash(), archive.hash());
    assert!(matches!(archive.unpack(directory.path()), Err(Error::DirectoryNotEmpty(_))));
}

#[test]
fn open_accepts_tar_with_directory_entries() {
    let files = [build_file("a/b"), build_empty_directory("empty"), build_link("link", "a/b")];
    let directory = create_directory(&files);
    let output = Command::new("tar").current_dir(directory.path()).args(["-cf", "-", "."]).output().unwrap();
    assert_eq!(Archive::open(output.stdout).unwrap().iter_files().collect::<Vec<_>>(), files);
}

#[test]
fn iter_files_under_returns_only_prefixed_files() {
    let archive = Archive::from_files(["a.txt", "a/1", "a/b/2", "a0", "b/3"].map(build_file)).unwrap();
    assert_eq!(list_paths(archive.iter_files_under("a/")), ["1", "b/2"]);
    assert_eq!((archive.iter_files_under("").count(), archive.iter_files_under("z/").count()), (5, 0));
}
