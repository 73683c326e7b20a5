//! Lowers each language's tests to the intermediate representation, and writes its blinded files.

mod call_sites;
mod conditions;
mod go;
mod javascript;
mod literals;
mod lowering;
mod rust;

use std::collections::BTreeMap;

use tranchelock_syntax::Language;

pub use self::{call_sites::find_asserting_names, rust::parse_texts};
use crate::{Request, ir::File};

/// The placeholder for `Request::output_directory` in the observers' source.
const DIRECTORY_PLACEHOLDER: &str = "OUTPUT_DIRECTORY";

/// File contents, keyed by path.
type Texts = BTreeMap<String, String>;

/// Returns the lowered files of `request`, and the contents of the files that are blinded without analysis.
pub fn lower_files(request: &Request) -> (Vec<File>, Texts) {
    match request.language {
        Language::JavaScript => javascript::lower_files(request),
        Language::Go => (go::lower_files(request), Texts::new()),
        Language::Rust => (rust::lower_files(request), Texts::new()),
        Language::Python => Default::default(),
    }
}

/// Adds the blinded `text` of `file`, with the code that records its observations.
pub fn write_file(request: &Request, file: &File, text: String, files: &mut Texts) {
    let configure = |observer: &str| observer.replace(DIRECTORY_PLACEHOLDER, &request.output_directory);
    let text = match request.language {
        Language::JavaScript => javascript::add_observer(&text, &configure(javascript::OBSERVER)),
        Language::Rust => rust::add_observer(&text, &configure(rust::OBSERVER)),
        Language::Go => {
            files.extend([go::create_observer_file(file, &configure(go::OBSERVER))]);
            go::blank_unused_imports(file, text)
        }
        Language::Python => text,
    };
    files.insert(file.path.clone(), text);
}

/// Reads the request's files, and those that `list_imports` finds in them.
fn read_files_transitively(request: &Request, mut list_imports: impl FnMut(&str, &str) -> Vec<String>) -> Texts {
    let (mut texts, mut pending) = (Texts::new(), Vec::from_iter(request.paths.iter().cloned()));
    while let Some(path) = pending.pop() {
        if let Some(text) = (!texts.contains_key(&path)).then(|| (request.read_file)(&path)).flatten() {
            pending.extend(list_imports(&path, &text));
            texts.insert(path, text);
        }
    }
    texts
}

/// Resolves `.` and `..` in `path`. Returns `None` if it is outside the project.
pub fn normalize_path(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    (!path.starts_with('/')).then(|| parts.join("/"))
}
