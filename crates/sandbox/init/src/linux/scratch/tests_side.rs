//! The tests' replica: decides which contents the submission gets, and validates the changes that it sends back.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock},
};

use super::{
    ROOT,
    classify::{Classifier, has_expected_name},
    links::resolve_path,
    replica::{Contents, Replica, is_tool_cache, operation, send_operation},
};
use crate::linux::{files, get_options, resource_monitor, streams::send_frame};
use crate::wire::{Frame, Kind, mode};

/// The reason that the submission has only a placeholder for a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Restriction {
    NotPassed,
    ExpectedOutput,
    TestCode,
}

impl Restriction {
    fn get_description(self) -> &'static str {
        match self {
            Self::NotPassed => {
                "which the tests did not pass to it. If it needs the file, pass its path or its directory as an argument"
            }
            Self::ExpectedOutput => {
                "which contains expected output. A submission could pass by copying it. If it is an input file, add \
                 `input` to its name"
            }
            Self::TestCode => {
                "which is test code. A submission that executes test code controls the test result. If it is an input \
                 file, move it to tests/data/"
            }
        }
    }
}

struct State {
    replica: Replica,
    /// An entry outlives the submission's removal of the file, so that it cannot replace the file in two calls.
    withheld: BTreeMap<PathBuf, Restriction>,
    submission_links: BTreeSet<PathBuf>,
    /// Maps the id of each active call to the paths that it passes.
    passed_paths: BTreeMap<u32, Vec<PathBuf>>,
}

static STATE: Mutex<State> = Mutex::new(State {
    replica: Replica::new(),
    withheld: BTreeMap::new(),
    submission_links: BTreeSet::new(),
    passed_paths: BTreeMap::new(),
});
static CLASSIFIER: OnceLock<Classifier> = OnceLock::new();

/// Classifies the suite's files. Must run before the test tool starts.
pub fn initialize_classifier() {
    CLASSIFIER.get_or_init(|| Classifier::load(&get_options().work_directory.join("tests")));
}

pub fn is_initialized() -> bool {
    CLASSIFIER.get().is_some()
}

fn report_violation(message: String) {
    send_frame(Frame::new(Kind::Violation, 0, message));
}

/// Reports a violation if `data`, an argument or the stdin of a call, is the text of a file of test code.
pub fn check_call_input(data: &[u8]) {
    if let Some(path) = CLASSIFIER.get().and_then(|classifier| classifier.find_test_code(data)) {
        let reason = Restriction::TestCode.get_description();
        report_violation(format!("A `submission` call received the contents of tests/{}, {reason}.", path.display()));
    }
}

/// Sends the changes since the last call, and the contents of the files that the `Spawn` frame passes.
pub fn begin_call(id: u32, spawn: &Frame) {
    let Some(classifier) = CLASSIFIER.get() else { return };
    let mut fields = spawn.split_fields().skip(1);
    let directory = files::decode_path(fields.next().unwrap_or_default());
    let arguments: Vec<_> = fields.skip_while(|field| !field.is_empty()).skip(1).collect();
    arguments.iter().copied().for_each(check_call_input);

    let State { replica, withheld, passed_paths, .. } = &mut *STATE.lock().unwrap();
    passed_paths.insert(id, list_passed_paths(directory, &arguments));
    let passed: Vec<_> = passed_paths.values().flatten().collect();
    let is_passed = |path: &Path| passed.iter().any(|root| path.starts_with(root));
    let (removed, changed) = replica.scan_changes();
    for path in removed {
        withheld.remove(&path);
        send_operation(operation::REMOVE, &path, b"");
    }
    withheld.retain(|path, _| replica.entries.contains_key(path) || !is_passed(path));
    let changed = BTreeSet::from_iter(changed);
    for (path, entry) in &replica.entries {
        let is_changed = changed.contains(path);
        if !is_changed && !(withheld.contains_key(path) && is_passed(path)) {
            continue;
        }
        let restriction = match entry.contents {
            Contents::File { hash, size, .. } => classifier
                .classify_file(path, hash, size, passed.contains(&path))
                .or((!is_passed(path)).then_some(Restriction::NotPassed)),
            _ => None,
        };
        match restriction {
            Some(restriction) => withheld.insert(path.clone(), restriction),
            None => withheld.remove(path),
        };
        if is_changed || restriction.is_none() {
            replica.send_entry(path, restriction.is_some());
        }
    }
}

pub fn end_call(id: u32) {
    STATE.lock().unwrap().passed_paths.remove(&id);
}

/// The working directory and the arguments, alone or as in `--output=PATH`, that are strictly inside [`ROOT`].
fn list_passed_paths(directory: &Path, arguments: &[&[u8]]) -> Vec<PathBuf> {
    let argument_paths =
        arguments.iter().flat_map(|field| field.splitn(2, |&byte| byte == b'=')).map(files::decode_path);
    let absolute =
        argument_paths.map(|path| directory.join(path)).chain([directory.into()]).filter(|path| path.is_absolute());
    absolute.filter_map(|path| resolve_path(&path)).filter(|path| path.starts_with(ROOT) && path != ROOT).collect()
}

pub fn apply_change(frame: &Frame) {
    let Some((kind, name, contents)) = frame.parse_file() else { return };
    let (path, mut state) = (files::decode_path(name), STATE.lock().unwrap());
    let is_new_entry = ![mode::APPEND, operation::COMMIT].contains(&kind);
    // Whether the tests created `path` after the last call began.
    let is_unsent = || {
        !state.replica.entries.contains_key(path) && fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_dir())
    };
    let restriction = state.withheld.get(path).copied().or_else(|| is_unsent().then_some(Restriction::NotPassed));
    let (action, restriction) = match (kind, restriction.filter(|_| is_new_entry)) {
        (operation::ACCESSED, None) => return,
        (_, None) | (operation::REMOVE, Some(Restriction::NotPassed)) => {
            if kind == mode::SYMLINK {
                state.submission_links.insert(path.into());
            }
            return state
                .replica
                .apply_operation(kind, path, contents)
                .unwrap_or_else(|_| resource_monitor::enforce_limits());
        }
        (operation::ACCESSED, Some(restriction)) => ("read", restriction),
        (operation::REMOVE, Some(restriction)) => ("removed", restriction),
        (_, Some(restriction)) => ("modified", restriction),
    };
    report_violation(format!("The submission {action} {}, {}.", path.display(), restriction.get_description()));
}

/// Checks every link that the submission created, because a later change can alter what an older link resolves to.
pub fn check_links() {
    let State { withheld, submission_links, .. } = &mut *STATE.lock().unwrap();
    submission_links.retain(|link| link.is_symlink());
    let is_protected = |path: &PathBuf| {
        let first_withheld = withheld.range(path.clone()..).next();
        has_expected_name(path) || first_withheld.is_some_and(|(withheld_path, _)| withheld_path.starts_with(path))
    };
    let is_allowed = |target: PathBuf| {
        let is_scratch = target.starts_with(ROOT) && target != Path::new(ROOT) && !is_tool_cache(&target);
        target.starts_with("/usr") || target == Path::new("/dev/null") || (is_scratch && !is_protected(&target))
    };
    // A link at a protected path would redirect the tests' own reads and writes of it.
    for link in
        submission_links.extract_if(.., |link| is_protected(link) || !resolve_path(link).is_some_and(is_allowed))
    {
        let target = fs::read_link(&link).unwrap_or_default();
        report_violation(format!(
            "The submission linked {} to {}, which could make the tests read one of their files as its output.",
            link.display(),
            target.display()
        ));
    }
}
