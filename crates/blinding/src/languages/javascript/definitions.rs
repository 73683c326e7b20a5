//! Lowers `describe`, `it` and `test` calls, including their parameter tables.

use tranchelock_syntax::{contains_phrase, split_words};

use super::{JavaScript, RUNTIME};
use crate::{
    ir::{Kind, Node, Role, TestDefinition},
    languages::lowering::{Lowering, Syntax, get_field, list_children},
    value::Shape,
};

/// The options with which a test still runs exactly once.
const PLAIN_OPTIONS: [&str; 7] = ["only", "concurrent", "sequential", "timeout", "concurrency", "true", "false"];

/// Code that reads the test's title, which must then not be replaced.
const TITLE_USES: [&str; 5] = ["currentTestName", "t.fullName", "context.name", "task.name", "assert.snapshot("];

impl JavaScript<'_> {
    pub(super) fn lower_test(&self, call: Syntax) -> Option<Node> {
        let (mut callee, mut table) = (get_field(call, "function")?, None);
        if callee.kind() == "call_expression" {
            (callee, table) = (get_field(callee, "function")?, get_field(callee, "arguments"));
        }
        let mut words: Vec<_> = self.get_text(callee).splitn(5, '.').map(str::trim).collect();
        let spreads_rows = table.is_some() && words.pop().filter(|word| matches!(*word, "each" | "for"))? == "each";
        words.retain(|word| !PLAIN_OPTIONS.contains(word));
        let role = match words[..] {
            ["describe" | "suite"] => Role::Suite,
            ["it" | "test"] | ["t", "test"] => Role::Test,
            _ => return None,
        };
        if TITLE_USES.iter().any(|code| self.get_text(call).contains(code)) {
            return None;
        }
        let is_plain = |options: &Syntax| {
            split_words(self.get_text(*options))
                .all(|word| PLAIN_OPTIONS.contains(&word) || word.starts_with(char::is_numeric))
        };
        let (title, function, others) = match self.list_arguments(call)?[..] {
            [title, options, function] if options.kind() == "object" && is_plain(&options) => (title, function, None),
            [title, function] => (title, function, None),
            [title, function, timeout] if ![function, timeout].iter().any(|argument| argument.kind() == "object") => {
                (title, function, Some(timeout))
            }
            _ => return None,
        };
        // Without a table, the first parameter is the test's context, whose `name` is the title.
        let parameter = get_field(function, "parameter")
            .or_else(|| list_children(get_field(function, "parameters")?).into_iter().next());
        let context_name =
            parameter.filter(|_| table.is_none()).and_then(|name| split_words(self.get_text(name)).next());
        if context_name.is_some_and(|name| contains_phrase(self.get_text(function), &format!("{name}.name"))) {
            return None;
        }
        let rows = match table {
            Some(table) => Some(self.lower_table(table)?),
            None => None,
        };
        let label = self.create_label();
        let wrapper = format!("{RUNTIME}.wrap({label:?}, {}, \0)", rows.is_some());
        let parts = [
            self.wrap_node(self.lower(title), title, "\"t\""),
            self.wrap_node(self.lower(function), function, wrapper),
        ];
        let test = self.create_node(
            Kind::Test(TestDefinition { role, label, spreads_rows, is_conditional: false }),
            parts.into_iter().chain(rows),
        );
        Some(self.create_node(Kind::Block, others.map(|timeout| self.lower(timeout)).into_iter().chain([test])))
    }

    fn lower_table(&self, arguments: Syntax) -> Option<Node> {
        let children = list_children(arguments);
        if arguments.kind() != "template_string" {
            return children.first().filter(|_| children.len() == 1).map(|table| self.lower(*table));
        }
        let cells: Vec<_> = children.into_iter().filter(|part| part.kind() == "template_substitution").collect();
        let header = &self.context.text[arguments.start_byte() + 1..cells.first()?.start_byte()];
        let names: Vec<_> = header.split('|').map(str::trim).collect();
        let lower_row = |row: &[Syntax]| {
            let entries = names
                .iter()
                .zip(row)
                .filter_map(|(name, cell)| Some(self.create_entry(name, self.lower(list_children(*cell).pop()?))));
            self.create_node(Kind::Compound(Shape::Object), entries)
        };
        names.iter().all(|name| !name.contains('.')).then(|| self.create_list(cells.chunks(names.len()).map(lower_row)))
    }
}
