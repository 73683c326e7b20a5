//! The declarations that the test files of one directory share.

use std::collections::{HashMap, HashSet};

use tranchelock_syntax::{Source, contains_phrase, split_words};

use super::types::{self, Type};
use crate::{
    ir::File,
    languages::{
        literals::strip_delimiters,
        lowering::{Syntax, get_field, list_ancestors, list_children, list_descendants},
        normalize_path,
    },
};

#[derive(Default)]
pub struct Package {
    pub types: HashMap<String, Type>,
    /// Whether the tests depend on their own names.
    pub reads_test_names: bool,
    /// The local names of testify's packages, and of its `Assertions` values.
    pub testify_names: HashSet<String>,
    identifier_counts: HashMap<String, usize>,
    selected_names: HashSet<String>,
    variable_names: HashSet<String>,
}

/// Returns each import's local name, path literal and byte range.
fn list_imports<'s>(source: &Source<'s>) -> Vec<(&'s str, &'s str, std::ops::Range<usize>)> {
    let read = |spec| {
        let literal = source.get_field(spec, "path")?;
        let name = source.get_field(spec, "name").or_else(|| strip_delimiters(literal).rsplit('/').next())?;
        Some((name, literal, spec.byte_range()))
    };
    list_descendants(source.get_root(), &["import_spec"]).into_iter().filter_map(read).collect()
}

impl Package {
    /// Groups `sources` into packages, keyed by directory.
    pub fn read_packages<'d>(sources: impl Iterator<Item = (&'d str, &'d Source<'d>)>) -> HashMap<&'d str, Self> {
        let mut packages = HashMap::<_, Self>::new();
        sources.for_each(|(directory, source)| packages.entry(directory).or_default().add_file(source));
        packages
    }

    fn add_file(&mut self, source: &Source) {
        let declarations =
            list_children(source.get_root()).into_iter().filter(|child| child.kind() == "type_declaration");
        self.types.extend(declarations.flat_map(|declaration| types::list_declared_types(source, declaration)));
        let is_testify = |path: &str| path.ends_with("testify/assert\"") || path.ends_with("testify/require\"");
        self.testify_names.extend(
            list_imports(source).into_iter().filter(|(_, path, _)| is_testify(path)).map(|(name, ..)| name.into()),
        );
        self.reads_test_names |= ["t.Name()", "tb.Name()", "test.run", "goldie", "cupaloy", "snaps"]
            .iter()
            .any(|code| contains_phrase(source.text, code));
        source.walk_nodes(|syntax, _| {
            let text = source.get_text(syntax);
            match syntax.kind() {
                "identifier" => *self.identifier_counts.entry(text.into()).or_default() += 1,
                "selector_expression" => {
                    self.selected_names.extend(source.get_field(syntax, "field").map(String::from))
                }
                "var_spec" | "range_clause" => {
                    let names = source.get_field(syntax, "name").or(source.get_field(syntax, "left"));
                    self.variable_names.extend(split_words(names.unwrap_or_default()).map(String::from));
                }
                "short_var_declaration" => {
                    let package = source.get_field(syntax, "right").and_then(|value| value.split_once(".New("));
                    if package.is_some_and(|(package, _)| self.testify_names.contains(package)) {
                        self.testify_names.extend(source.get_field(syntax, "left").map(String::from));
                    }
                }
                _ => {}
            }
            true
        });
    }

    /// Whether the identifier `name` occurs only in its declaration.
    pub fn is_unreferenced(&self, name: &str) -> bool {
        self.identifier_counts.get(name) == Some(&1)
    }

    /// Whether `expression` starts with a variable that the tests declare.
    pub fn is_declared(&self, expression: &str) -> bool {
        split_words(expression).next().is_some_and(|name| self.variable_names.contains(name))
    }

    /// Whether an external test package may use the top-level identifier `name`.
    pub fn is_used_externally(&self, name: &str) -> bool {
        name.starts_with(char::is_uppercase) && self.selected_names.contains(name)
    }
}

/// Returns the path and source of the `observer` file for the package of `file`.
pub fn create_observer_file(file: &File, observer: &str) -> (String, String) {
    let (directory, package) = file.module.rsplit_once('/').unwrap_or_default();
    let path = normalize_path(&format!("{directory}/tranchelock_{package}_observer_test.go"));
    (path.unwrap_or_default(), observer.replace("package PACKAGE", &format!("package {package}")))
}

/// Whether a parameter or a local variable that is in scope at the identifier `name` has that name.
fn is_local_variable(source: &Source, name: Syntax) -> bool {
    let declares_name = |declaration: Syntax| {
        let declarations = match declaration.kind() {
            "short_var_declaration" | "range_clause" => Vec::from_iter(get_field(declaration, "left")),
            "for_clause" => {
                Vec::from_iter(get_field(declaration, "initializer").and_then(|clause| get_field(clause, "left")))
            }
            "parameter_list" | "var_declaration" => list_children(declaration),
            _ => Vec::new(),
        };
        let mut names = declarations.into_iter().flat_map(list_children).filter(|child| child.kind() == "identifier");
        names.any(|other| source.get_text(other) == source.get_text(name))
    };
    let scopes = list_ancestors(name).take_while(|scope| scope.kind() != "parameter_declaration");
    scopes
        .flat_map(|scope| std::iter::successors(scope.prev_named_sibling(), Syntax::prev_named_sibling))
        .any(declares_name)
}

/// Returns the names in `import_names` that `source` uses as packages.
fn list_qualifiers<'s>(source: &Source<'s>, import_names: &HashSet<&str>) -> HashSet<&'s str> {
    let qualified = list_descendants(source.get_root(), &["selector_expression", "qualified_type"]).into_iter();
    let mut used_names = HashSet::new();
    for name in qualified.filter_map(|syntax| get_field(syntax, "operand").or(get_field(syntax, "package"))) {
        let text = source.get_text(name);
        if import_names.contains(text) && !used_names.contains(text) && !is_local_variable(source, name) {
            used_names.insert(text);
        }
    }
    used_names
}

/// Renames to `_` the imports that only removed assertions used, since Go rejects unused imports.
pub fn blank_unused_imports(file: &File, text: String) -> String {
    let Some((original, blinded)) =
        Source::parse(&file.path, file.text.as_bytes()).zip(Source::parse(&file.path, text.as_bytes()))
    else {
        return text;
    };
    let (imports, mut result) = (list_imports(&blinded), text.clone());
    let import_names = imports.iter().map(|(name, ..)| *name).collect();
    let [used_before, used] = [&original, &blinded].map(|source| list_qualifiers(source, &import_names));
    for (name, path, range) in imports.into_iter().rev() {
        if used_before.contains(name) && !used.contains(name) {
            result.replace_range(range, &format!("_ {path}"));
        }
    }
    result
}
