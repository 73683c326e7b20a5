//! Resolves imports of test-side modules and of `node:assert`.

use std::collections::{HashMap, HashSet};

use tranchelock_syntax::{Source, paths::get_directory};

use super::{BINDER_KINDS, JavaScript};
use crate::{
    Request,
    ir::{Hoisting, Kind, Node},
    languages::{
        literals::strip_delimiters,
        lowering::{Lowering, Syntax, get_field, list_ancestors, list_children, list_descendants},
        normalize_path,
    },
};

const EXTENSIONS: [&str; 8] = ["js", "ts", "mjs", "mts", "cjs", "cts", "jsx", "tsx"];

/// The imports of test-side modules. A module's exports can be blinded only if all their uses are known.
#[derive(Default)]
pub struct Imports {
    /// The resolved path of each named import, keyed by the importing file and the specifier's byte offset.
    named: HashMap<(String, usize), String>,
    /// The file stems of all other path strings, any of which may load a module.
    other_stems: HashSet<String>,
}

/// The local names of `node:assert` and of its functions.
#[derive(Default)]
pub struct AssertNames {
    /// Maps each local name to its exported function, or to `None` for the module itself.
    pub functions: HashMap<String, Option<String>>,
    pub is_strict: bool,
}

fn get_stem(path: &str) -> &str {
    let is_named = |part: &&str| !part.is_empty() && *part != "index" && !part.starts_with("index.");
    let name = path.rsplit('/').find(is_named).unwrap_or_default();
    name.split('.').next().unwrap_or(name)
}

fn resolve_specifier(request: &Request, importer: &str, specifier: &str) -> Option<String> {
    let path =
        normalize_path(&format!("{}/{specifier}", get_directory(importer))).filter(|_| specifier.starts_with('.'))?;
    // TypeScript imports `a.ts` as `a.js`.
    let stem = path.rsplit_once('.').filter(|(_, extension)| EXTENSIONS.contains(extension)).map(|(stem, _)| stem);
    let stems = [stem.unwrap_or(&path).to_owned(), format!("{path}/index")];
    let candidates = stems.iter().flat_map(|stem| EXTENSIONS.map(|extension| format!("{stem}.{extension}")));
    stem.map(|_| path.clone()).into_iter().chain(candidates).find(|path| (request.read_file)(path).is_some())
}

/// The `import` statement or the declarator of `require` that has this specifier.
fn find_import<'t>(source: &Source, specifier: Syntax<'t>) -> Option<Syntax<'t>> {
    let declarator = list_ancestors(specifier).take(4).find(|ancestor| ancestor.kind() == "variable_declarator");
    let declarator = declarator
        .filter(|declarator| source.get_field(*declarator, "value").is_some_and(|value| value.starts_with("require(")));
    specifier.parent().filter(|parent| parent.kind() == "import_statement").or(declarator)
}

/// Returns each local name of `import` with its exported name, or `None` for a namespace or default import.
fn list_bindings<'s>(source: &Source<'s>, import: Syntax) -> Vec<(&'s str, Option<&'s str>)> {
    let clause = get_field(import, "name")
        .or_else(|| list_children(import).into_iter().find(|child| child.kind() == "import_clause"));
    let read_binding = |name: Syntax| {
        let (parent, text) = (name.parent()?, source.get_text(name));
        match parent.kind() {
            "import_specifier" if get_field(parent, "alias").is_some_and(|alias| alias != name) => None,
            "import_specifier" => Some((text, source.get_field(parent, "name"))),
            "pair_pattern" => Some((text, source.get_field(parent, "key"))),
            kind => Some((text, (kind == "object_pattern").then_some(text))),
        }
    };
    clause.into_iter().flat_map(|clause| list_descendants(clause, &BINDER_KINDS)).filter_map(read_binding).collect()
}

impl Imports {
    /// Returns the test-side modules that the file may load.
    pub fn scan_file(&mut self, request: &Request, path: &str, text: &str) -> Vec<String> {
        let Some(source) = Source::parse(path, text.as_bytes()) else { return Vec::new() };
        let mut modules = Vec::new();
        for string in list_descendants(source.get_root(), &["string", "template_string"]) {
            let specifier = strip_delimiters(source.get_text(string));
            let module = resolve_specifier(request, path, specifier);
            let is_named = |import: Syntax| {
                let is_whole_value = get_field(import, "value").is_none_or(|value| value.kind() == "call_expression");
                is_whole_value && list_bindings(&source, import).iter().all(|(_, name)| name.is_some())
            };
            match module.clone().filter(|_| find_import(&source, string).is_some_and(is_named)) {
                Some(module) => drop(self.named.insert((path.into(), string.start_byte()), module)),
                None => self
                    .other_stems
                    .extend(specifier.contains('/').then(|| get_stem(module.as_deref().unwrap_or(specifier)).into())),
            }
            modules.extend(module);
        }
        modules
    }

    pub fn has_only_named_imports(&self, path: &str) -> bool {
        self.named.values().any(|module| module == path) && !self.other_stems.contains(get_stem(path))
    }
}

impl AssertNames {
    pub fn find(source: &Source) -> Self {
        // A global `assert` may be chai's, which vitest exports and which has the same functions.
        let mut names = Self { functions: [("assert".into(), None)].into(), is_strict: false };
        for string in list_descendants(source.get_root(), &["string"]) {
            let specifier = strip_delimiters(source.get_text(string)).trim_start_matches("node:");
            if !matches!(specifier, "assert" | "assert/strict") {
                continue;
            }
            // Supports inline uses such as `require("assert").equal(a, b)`.
            names.functions.insert(format!("require({})", source.get_text(string)), None);
            let Some(import) = find_import(source, string) else { continue };
            names.is_strict =
                source.get_text(import).contains("/strict") || source.get_text(import).contains("strict as");
            for (local, exported) in list_bindings(source, import) {
                names.functions.insert(local.into(), exported.filter(|name| *name != "strict").map(String::from));
            }
        }
        names
    }
}

impl JavaScript<'_> {
    /// Returns `None` unless `import` is a named import from a test-side module.
    pub(super) fn lower_import(&self, import: Syntax, specifier: Option<Syntax>) -> Option<Vec<Node>> {
        let module = self.imports.named.get(&(self.context.path.into(), specifier?.start_byte()))?;
        let bindings = list_bindings(self.context.source, import).into_iter().map(|(local, name)| {
            let export = Kind::Export { module: module.clone(), name: name.unwrap_or_default().into() };
            self.create_binding(Hoisting::Initialized, self.create_name(local), self.create_node(export, []))
        });
        Some(bindings.collect())
    }

    pub(super) fn lower_export(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let is_private = self.imports.has_only_named_imports(self.context.path);
        let Some(declaration) = get_field(syntax, "declaration") else {
            let is_plain_list = get_field(syntax, "value").is_none() && !self.get_text(syntax).contains(" as ");
            return (is_private && is_plain_list).then(Vec::new);
        };
        let mut statements = self.lower_statements(&[declaration]);
        statements.extend((!is_private).then(|| self.lower_words(declaration).with_range(0..0)));
        Some(statements)
    }

    /// Whether `assignment` is `module.exports = { a, b }`, in a module that has only named imports.
    pub(super) fn is_private_export(&self, assignment: Syntax) -> bool {
        let is_list = |object: Syntax| {
            object.kind() == "object"
                && list_children(object).iter().all(|entry| entry.kind() == "shorthand_property_identifier")
        };
        self.get_field_text(assignment, "left") == Some("module.exports")
            && get_field(assignment, "right").is_some_and(is_list)
            && self.imports.has_only_named_imports(self.context.path)
    }
}
