//! Lowers Go test functions and subtests.

use super::Go;
use crate::{
    ir::{Hoisting, Kind, Node, Role, TestDefinition},
    languages::lowering::{Lowering, Syntax, get_field, list_ancestors, list_children},
};

const HANDLE_TYPES: [&str; 6] =
    ["*testing.T", "*testing.B", "*testing.F", "testing.TB", "assert.TestingT", "require.TestingT"];

impl Go<'_> {
    /// The type of the parameter `name`, if it is a test's handle such as `t`.
    pub(super) fn find_handle_type(&self, name: Syntax) -> Option<&str> {
        let parameters =
            list_ancestors(name).filter_map(|function| get_field(function, "parameters")).flat_map(list_children);
        let mut declarations =
            parameters.filter(|parameter| self.get_field_text(*parameter, "name") == Some(self.get_text(name)));
        self.get_field_text(declarations.next()?, "type").filter(|declared| HANDLE_TYPES.contains(declared))
    }

    pub(super) fn lower_function_declaration(&self, syntax: Syntax) -> Option<Vec<Node>> {
        let (name_syntax, mut function) = (get_field(syntax, "name")?, self.lower_function(syntax)?);
        let name = self.get_text(name_syntax);
        let is_test = name.strip_prefix("Test").is_some_and(|rest| !rest.starts_with(char::is_lowercase));
        // A test that constructs its own `testing.T` expects some assertions to fail.
        let creates_handle = ["testing.T{", "new(testing.T)"].iter().any(|code| self.get_text(syntax).contains(code));
        if !is_test || name == "TestMain" || creates_handle || !self.package.is_unreferenced(name) {
            let is_entry_point = is_test || name == "init" || name.starts_with("Fuzz") || name.starts_with("Example");
            let external_use =
                (is_entry_point || self.package.is_used_externally(name)).then(|| self.create_name(name));
            let binding = self.create_binding(Hoisting::Initialized, self.create_name(name), function);
            return Some([binding].into_iter().chain(external_use).collect());
        }
        let label = if self.package.reads_test_names { name.into() } else { format!("Test_{}", self.create_label()) };
        function.children[1].template = Some(format!("{{ tranchelockEnter(\"/{label}\"); \0 }}"));
        let title = self.wrap_node(self.create_literal(name), name_syntax, &label);
        let is_conditional = self.context.text.contains("//go:build");
        let definition = TestDefinition { role: Role::Test, label, spreads_rows: false, is_conditional };
        Some(vec![self.create_node(Kind::Test(definition), [title, function])])
    }

    pub(super) fn lower_subtest(&self, title: Syntax, function: Syntax) -> Node {
        let (label, lowered) = (self.create_label(), self.lower(title));
        let (preserved_title, hidden_title) = match self.package.reads_test_names {
            true => (Some(lowered), self.create_unknown_node()),
            false => (None, self.wrap_node(lowered, title, "tranchelockHideTitle(func() { _ = \0 })")),
        };
        let function = self.wrap_node(self.lower(function), function, format!("tranchelockWrap({label:?}, \0)"));
        let definition = TestDefinition { role: Role::Subtest, label, spreads_rows: false, is_conditional: false };
        self.create_node(
            Kind::Block,
            preserved_title.into_iter().chain([self.create_node(Kind::Test(definition), [hidden_title, function])]),
        )
    }
}
