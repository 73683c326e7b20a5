//! Classifies a suite's files as expected output, test code or input.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use super::{replica::hash_bytes, tests_side::Restriction};
use crate::linux::tree::walk_tree;

const INPUT_WORDS: &str = "in input inputs";
const EXPECTED_WORDS: &str = "expected expect golden want wanted snap";
/// These mark expected output only in `tests/`. In `/tmp` they often name the file that the submission is to write.
const OUTPUT_WORDS: &str = "out output stdout ans answer answers result results solution correct";
const EXPECTED_DIRECTORIES: &str = "expected answers outputs snapshots __snapshots__";
const DATA_DIRECTORIES: &str = "data testdata fixtures input inputs samples examples";
const SOURCE_EXTENSIONS: &str = "py sh bash bats js mjs cjs jsx ts mts tsx rs go c cc cpp java kt rb php pl lua";
const TEST_MARKERS: [&str; 7] = ["assert", "expect(", "SUBMISSION", "def test", "#[test]", "testing.T", "@test"];
/// A shorter file can equal an expected file by coincidence.
const MIN_DISTINCTIVE_BYTES: u64 = 32;

/// The suite's files, by the hash of their contents.
#[derive(Default)]
pub struct Classifier {
    expected: HashMap<u64, Vec<PathBuf>>,
    inputs: HashSet<u64>,
    /// Each file is hashed with and without surrounding whitespace, which a shell's `$(…)` removes.
    test_code: HashMap<u64, PathBuf>,
}

impl Classifier {
    pub fn load(tests_directory: &Path) -> Self {
        let mut classifier = Self::default();
        let _ = walk_tree(tests_directory, |path, metadata| {
            if metadata.is_file() && metadata.len() > 0 {
                classifier.add_file(path, &fs::read(tests_directory.join(path))?);
            }
            Ok(())
        });
        classifier
    }

    fn add_file(&mut self, path: &Path, contents: &[u8]) {
        if is_test_code(path, contents) {
            self.test_code.extend([contents, contents.trim_ascii()].map(|text| (hash_bytes(text), path.into())));
        } else if has_expected_name(path) || has_word(path, OUTPUT_WORDS) && !has_word(path, INPUT_WORDS) {
            self.expected.entry(hash_bytes(contents)).or_default().push(path.into());
        } else {
            self.inputs.insert(hash_bytes(contents));
        }
    }

    pub fn find_test_code(&self, contents: &[u8]) -> Option<&PathBuf> {
        self.test_code.get(&hash_bytes(contents))
    }

    /// Classifies the file at `path` in `/tmp`. `is_argument` is true if the call passes exactly `path`, as a
    /// round-trip test does with the submission's earlier output, which equals an expected file when it is correct.
    pub fn classify_file(&self, path: &Path, hash: u64, size: u64, is_argument: bool) -> Option<Restriction> {
        if self.test_code.contains_key(&hash) {
            return Some(Restriction::TestCode);
        }
        let is_distinctive = !is_argument && size >= MIN_DISTINCTIVE_BYTES && !has_word(path, INPUT_WORDS);
        let is_copy = self.expected.get(&hash).is_some_and(|originals| {
            let has_same_name = originals.iter().any(|original| original.file_name() == path.file_name());
            if self.inputs.contains(&hash) { has_same_name && !is_argument } else { has_same_name || is_distinctive }
        });
        (is_copy || has_expected_name(path)).then_some(Restriction::ExpectedOutput)
    }
}

pub fn has_expected_name(path: &Path) -> bool {
    (has_word(path, EXPECTED_WORDS) || has_directory(path, EXPECTED_DIRECTORIES)) && !has_word(path, INPUT_WORDS)
}

fn is_test_code(path: &Path, contents: &[u8]) -> bool {
    let is_source = path
        .extension()
        .map_or(contents.starts_with(b"#!"), |extension| is_listed(&extension.to_string_lossy(), SOURCE_EXTENSIONS));
    let has_marker = || {
        let text = String::from_utf8_lossy(contents);
        has_word(path, "test tests spec check") || TEST_MARKERS.iter().any(|marker| text.contains(marker))
    };
    is_source
        && !contents.trim_ascii().is_empty()
        && !has_directory(path, DATA_DIRECTORIES)
        && !has_word(path, INPUT_WORDS)
        && has_marker()
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether a run of letters in the file's name is in `list`.
fn has_word(path: &Path, list: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split(|character: char| !character.is_ascii_alphabetic()).any(|word| is_listed(word, list))
}

fn has_directory(path: &Path, list: &str) -> bool {
    path.parent().into_iter().flatten().any(|name| is_listed(&name.to_string_lossy(), list))
}
