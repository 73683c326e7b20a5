//! Lowers Rust items: tests, helper functions, constants, modules and imports.

use tranchelock_syntax::{Source, paths::get_directory, rust_items::list_attributes, split_words};

use super::{ALLOW_WARNINGS, Rust};
use crate::{
    Request,
    comparison::Relation,
    ir::{Hoisting, Kind, Node, Role, TestDefinition},
    languages::{
        conditions::Conditions,
        lowering::{Lowering, Syntax, get_field, list_ancestors, list_children, list_descendants},
        normalize_path,
    },
};

/// The attributes that change neither a function's callers nor the thread that it runs on.
const INERT_ATTRIBUTES: [&str; 12] = [
    "allow",
    "expect",
    "cfg",
    "cfg_attr",
    "doc",
    "ignore",
    "inline",
    "must_use",
    "serial",
    "should_panic",
    "test",
    "track_caller",
];

/// The test-side file of the module `name`, as seen from the file at `path`.
fn find_module(request: &Request, path: &str, name: &str) -> Option<String> {
    let directory = get_directory(path);
    let candidates = [format!("{directory}/{name}"), format!("{directory}/../{name}")].into_iter();
    let candidates = candidates
        .flat_map(|stem| [format!("{stem}.rs"), format!("{stem}/mod.rs")])
        .filter_map(|path| normalize_path(&path));
    candidates
        .filter(|other| other != path && is_integration_test(other))
        .find(|other| (request.read_file)(other).is_some())
}

fn is_integration_test(path: &str) -> bool {
    let mut directories = path.split('/');
    directories.clone().any(|directory| directory == "tests") && directories.all(|directory| directory != "src")
}

pub fn list_helper_modules(request: &Request, path: &str, text: &str) -> Vec<String> {
    let Some(source) = Source::parse(path, text.as_bytes()) else { return Vec::new() };
    let items = list_descendants(source.get_root(), &["mod_item", "use_declaration"]).into_iter();
    let names =
        items.filter(|item| get_field(*item, "body").is_none()).flat_map(|item| split_words(source.get_text(item)));
    names.filter_map(|name| find_module(request, path, name)).collect()
}

/// The path of each name that a `use` tree imports, and its local name.
fn flatten_use_tree(source: &Source, tree: Syntax, prefix: &str, imports: &mut Vec<(String, String)>) {
    let (text, path) = (source.get_text(tree), source.get_field(tree, "path").unwrap_or_default());
    match tree.kind() {
        "use_list" => {
            list_children(tree).into_iter().for_each(|child| flatten_use_tree(source, child, prefix, imports))
        }
        "scoped_use_list" => get_field(tree, "list")
            .into_iter()
            .for_each(|list| flatten_use_tree(source, list, &format!("{prefix}{path}::"), imports)),
        "use_as_clause" => {
            imports.push((format!("{prefix}{path}"), source.get_field(tree, "alias").unwrap_or_default().into()))
        }
        _ => imports.push((format!("{prefix}{text}"), text.rsplit("::").next().unwrap_or(text).into())),
    }
}

impl Rust<'_> {
    pub(super) fn has_build_condition(&self, syntax: Syntax) -> bool {
        list_attributes(self.context.source, syntax)
            .iter()
            .any(|(name, attribute)| *name == "cfg" && self.get_text(*attribute) != "#[cfg(test)]")
    }

    /// Returns `None` unless `path` names an item that the tests define.
    pub(super) fn lower_path(&self, path: &str) -> Option<Node> {
        let (modules, name) = path.rsplit_once("::")?;
        match modules.rsplit("::").next()? {
            "self" | "super" if name != "*" => Some(self.create_name(name)),
            module => {
                let module = find_module(self.context.request, self.context.path, module)?;
                Some(self.create_node(
                    if name == "*" { Kind::Import(module) } else { Kind::Export { module, name: name.into() } },
                    [],
                ))
            }
        }
    }

    pub(super) fn lower_item(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let mut statements = match syntax.kind() {
            "use_declaration" => self.lower_imports(syntax)?,
            "mod_item" => vec![self.lower_module(syntax)?],
            "function_item" if let Some(test) = self.lower_test(syntax) => vec![test],
            "function_item" => self.declare_item(syntax, self.lower_function(syntax)?)?,
            "const_item" | "static_item" => {
                let value = self.lower(get_field(syntax, "value")?);
                // A constant's initializer runs at compile time, where it cannot record observations.
                let has_statements = matches!(value.kind, Kind::Block | Kind::Assert(_));
                let mut statements = self.declare_item(
                    syntax,
                    if has_statements { self.create_node(Kind::Opaque, [value]) } else { value },
                )?;
                statements.extend(get_field(syntax, "type").map(|declared| self.lower_opaque_syntax(declared)));
                statements
            }
            _ => return None,
        };
        let keyword = syntax.start_byte()..syntax.start_byte() + 1;
        statements.push(self.create_unknown_node().with_range(keyword).with_template(format!("{ALLOW_WARNINGS} \0")));
        Some(statements)
    }

    fn lower_imports(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let mut imports = Vec::new();
        flatten_use_tree(self.context.source, get_field(syntax, "argument")?, "", &mut imports);
        let lower = |(path, name): (String, String)| match self.lower_path(&path) {
            Some(item) if name == "*" => (!self.has_build_condition(syntax)).then_some(item),
            // The enclosing module's items are visible anyway.
            Some(Node { kind: Kind::Name(original), .. }) if original == name => None,
            Some(item) if self.has_build_condition(syntax) => Some(self.create_node(Kind::Opaque, [item])),
            item => Some(self.create_binding(
                Hoisting::Initialized,
                self.create_name(&name),
                item.unwrap_or_else(|| self.create_unknown_node()),
            )),
        };
        Some(imports.into_iter().filter_map(lower).collect())
    }

    fn lower_module(&self, syntax: Syntax) -> Option<Node> {
        let (name, body) = (self.get_field_text(syntax, "name")?, get_field(syntax, "body")?);
        self.modules.borrow_mut().push(name.into());
        let items = self.lower_statements(&list_children(body));
        self.modules.borrow_mut().pop();
        Some(self.create_node(Kind::Block, items))
    }

    fn declare_item(&self, syntax: Syntax, value: Node) -> Option<Vec<Node>> {
        let (name, attributes) = (self.get_field_text(syntax, "name")?, list_attributes(self.context.source, syntax));
        let is_public = list_children(syntax).first().is_some_and(|first| first.kind() == "visibility_modifier");
        let is_imported_by_file = is_integration_test(self.context.path) && self.modules.borrow().is_empty();
        // The work's code can use a `#[cfg(test)]` item in the same crate.
        let has_external_uses =
            attributes.iter().any(|(name, _)| !INERT_ATTRIBUTES.contains(name) || matches!(*name, "cfg" | "test"))
                || (is_public && !is_imported_by_file)
                || self.is_mutable(syntax)
                || list_children(syntax)
                    .iter()
                    .any(|child| child.kind() == "function_modifiers" && self.get_text(*child).contains("const"));
        let mut statements = vec![self.create_binding(Hoisting::Initialized, self.create_name(name), value)];
        statements.extend(has_external_uses.then(|| self.create_node(Kind::Mutate(name.into()), [])));
        Some(statements)
    }

    /// The modules from the root of the test's crate to this file.
    fn list_file_modules(&self) -> Vec<String> {
        let (path, root) = (self.context.path, (self.context.request.find_unit)(self.context.path));
        let relative = path.strip_prefix(get_directory(&root)).filter(|_| root != path).unwrap_or_default();
        let modules = relative.trim_end_matches(".rs").split('/').filter(|module| !matches!(*module, "" | "mod"));
        modules.map(String::from).collect()
    }

    fn lower_test(&self, syntax: Syntax) -> Option<Node> {
        let (name_syntax, attributes) = (get_field(syntax, "name")?, list_attributes(self.context.source, syntax));
        let (name, has) =
            (self.get_text(name_syntax), |name: &str| attributes.iter().find(|(other, _)| *other == name));
        let is_plain = has("test").is_some() && attributes.iter().all(|(name, _)| INERT_ATTRIBUTES.contains(name));
        let count = |prefix: &str| self.context.text.matches(&format!("{prefix}{name}()")).count();
        // Snapshot libraries name their files after the test.
        if !is_plain || self.get_text(syntax).contains("snapshot!") || count(" ") > count("fn ") {
            return None;
        }
        let (label, mut function, mut edits) = (self.create_label(), self.lower_function(syntax)?, Vec::new());
        // Every test gets a `PanicGuard`, so that the blinded file does not leak which tests have `#[should_panic]`.
        let site = self.create_site(syntax, "");
        let template =
            format!("{{ let _tranchelock_guard = {}::PanicGuard({:?}); \0 }}", self.get_runtime(), site.label);
        let mut body = function.children.pop()?.with_template(template);
        if let Some((_, attribute)) = has("should_panic") {
            let assertion = self.create_node(
                Kind::Assert(site),
                [self.create_comparison(Relation::Truthy, [self.create_unknown_node()])],
            );
            body = self.create_node(Kind::Block, [assertion, self.create_node(Kind::Opaque, [body])]);
            edits.push(
                self.create_unknown_node()
                    .with_range(
                        attribute.prev_sibling().map_or(attribute.start_byte(), |other| other.end_byte())
                            ..attribute.end_byte(),
                    )
                    .with_template(""),
            );
        }
        function.children.push(body);
        let path = [self.list_file_modules(), self.modules.borrow().clone(), vec![name.into()]].concat().join("::");
        let title = self.wrap_node(self.create_literal(path.as_str()), name_syntax, &label);
        let is_conditional = has("ignore").or(has("cfg_attr")).is_some()
            || [syntax].into_iter().chain(list_ancestors(syntax)).any(|item| self.has_build_condition(item));
        edits.push(self.create_node(
            Kind::Test(TestDefinition { role: Role::Test, label, spreads_rows: false, is_conditional }),
            [title, function],
        ));
        Some(self.create_node(Kind::Block, edits))
    }
}
