//! The lowering code that all language front ends share.

use std::{cell::Cell, collections::BTreeSet, ops::Range};

pub use tranchelock_syntax::Node as Syntax;
use tranchelock_syntax::{Source, split_words};

use super::{
    call_sites::{find_call_site, list_helpers},
    literals::negate_number,
};
use crate::{
    Request,
    ir::{Exit, File, HOLE, Hoisting, Kind, Node, NodeId, Site},
    operations::Operation,
    value::{Shape, Value},
};

/// Bounds the recursion of lowering, interpreting and rendering.
const MAX_SYNTAX_DEPTH: usize = 200;

/// The id counters that the files of one suite share.
#[derive(Default)]
pub struct Counters {
    nodes: Cell<NodeId>,
    /// Separate from `nodes`, since the work can read labels and must not infer the size of an expected value.
    labels: Cell<usize>,
}

/// The lowering state of one source file.
pub struct Context<'a> {
    pub request: &'a Request<'a>,
    pub path: &'a str,
    pub text: &'a str,
    pub source: &'a Source<'a>,
    pub counters: &'a Counters,
}

/// Returns the named children of `syntax`, excluding comments.
pub fn list_children(syntax: Syntax) -> Vec<Syntax> {
    syntax.named_children(&mut syntax.walk()).filter(|child| !child.kind().ends_with("comment")).collect()
}

pub fn get_field<'t>(syntax: Syntax<'t>, field: &str) -> Option<Syntax<'t>> {
    syntax.child_by_field_name(field)
}

pub fn list_ancestors(syntax: Syntax) -> impl Iterator<Item = Syntax> {
    std::iter::successors(syntax.parent(), Syntax::parent)
}

/// Returns the nodes under and including `syntax` whose kind is in `kinds`, in source order.
pub fn list_descendants<'t>(syntax: Syntax<'t>, kinds: &[&str]) -> Vec<Syntax<'t>> {
    let (mut descendants, mut pending) = (Vec::new(), vec![syntax]);
    while let Some(next) = pending.pop() {
        descendants.extend(kinds.contains(&next.kind()).then_some(next));
        pending.extend(list_children(next).into_iter().rev());
    }
    descendants
}

/// Returns the byte range of `element` with its leading whitespace and trailing comma, so that all are removed.
pub fn get_element_range(element: Syntax) -> Range<usize> {
    let comma = std::iter::successors(element.next_sibling(), Syntax::next_sibling).find(|next| !next.is_extra());
    let end = comma.filter(|comma| comma.kind() == ",").unwrap_or(element).end_byte();
    element.prev_sibling().map_or(element.start_byte(), |previous| previous.end_byte())..end
}

pub trait Lowering {
    fn get_context(&self) -> &Context<'_>;

    /// Lowers `syntax`, or returns `None` if its kind is not modelled.
    fn lower_known_syntax(&self, syntax: Syntax) -> Option<Node>;

    /// Lowers a variable declaration, or returns `None` if `syntax` is not one.
    fn lower_declaration(&self, syntax: Syntax) -> Option<Vec<Node>>;

    /// Whether `syntax` can fail a test by itself, including forms that `lower_known_syntax` does not model.
    fn is_assertion(&self, syntax: Syntax) -> bool;

    fn lower(&self, syntax: Syntax) -> Node {
        let mut node = self.lower_known_syntax(syntax).unwrap_or_else(|| self.lower_opaque_syntax(syntax));
        if let Some(site) = find_call_site(self, syntax) {
            node.call_site = Some(site.into());
        }
        node
    }

    fn format_location(&self, syntax: Syntax) -> String {
        format!("{}:{}", self.get_context().path, syntax.start_position().row + 1)
    }

    fn lower_syntax_nodes(&self, syntaxes: &[Syntax]) -> Vec<Node> {
        syntaxes.iter().map(|syntax| self.lower(*syntax)).collect()
    }

    fn lower_statements(&self, statements: &[Syntax]) -> Vec<Node> {
        let lower = |syntax: &Syntax| match syntax.is_error() {
            true => vec![self.lower_words(*syntax)],
            false => self.lower_declaration(*syntax).unwrap_or_else(|| vec![self.lower(*syntax)]),
        };
        statements.iter().flat_map(lower).collect()
    }

    fn lower_opaque_syntax(&self, syntax: Syntax) -> Node {
        self.create_opaque_node(self.lower_statements(&list_children(syntax))).with_range(syntax.byte_range())
    }

    /// Treats every word in `syntax` as a use of a variable.
    fn lower_words(&self, syntax: Syntax) -> Node {
        let words: BTreeSet<_> = split_words(self.get_text(syntax)).collect();
        self.create_node(Kind::Opaque, words.into_iter().map(|word| self.create_name(word)))
            .with_range(syntax.byte_range())
    }

    /// Wraps `body` in a loop whose iteration count is unknown to the judge.
    fn lower_unknown_loop(&self, body: Node) -> Node {
        self.create_node(Kind::Loop(None), [self.create_literal(Value::Null), self.create_unknown_node(), body])
    }

    /// `break` or `continue`. `switch_kinds` are the statements that end at a `break`.
    fn lower_jump(&self, syntax: Syntax, switch_kinds: &[&str], loop_kinds: &[&str]) -> Node {
        let mut targets = list_ancestors(syntax).map(|ancestor| ancestor.kind());
        let target = targets.find(|kind| switch_kinds.contains(kind) || loop_kinds.contains(kind));
        match (list_children(syntax).is_empty(), syntax.kind().starts_with("break")) {
            (true, true) if target.is_some_and(|kind| switch_kinds.contains(&kind)) => self.create_unknown_node(),
            (true, is_break) => self.create_node(Kind::Exit(if is_break { Exit::Break } else { Exit::Continue }), []),
            (false, _) => self.create_node(Kind::Opaque, [self.lower_words(syntax), self.create_uncertain_exit()]),
        }
    }

    /// Lowers a negative number literal such as `-5`. The operand is the last child in all three grammars.
    fn lower_negative_number(&self, syntax: Syntax) -> Option<Node> {
        let operand = self.get_text(syntax).starts_with('-').then(|| list_children(syntax).pop())??;
        let Node { kind: Kind::Literal(value), dummy, .. } =
            self.lower_known_syntax(operand).filter(|_| operand.child_count() == 0)?
        else {
            return None;
        };
        Some(Node { dummy, ..self.create_literal(negate_number(&value)?) })
    }

    fn lower_arithmetic(&self, syntax: Syntax) -> Option<Node> {
        let operation = match self.get_field_text(syntax, "operator")? {
            "+" => Operation::Add,
            "-" => Operation::Subtract,
            "*" => Operation::Multiply,
            "/" => Operation::Divide,
            _ => return None,
        };
        Some(self.create_node(
            Kind::Apply(operation),
            self.lower_syntax_nodes(&[get_field(syntax, "left")?, get_field(syntax, "right")?]),
        ))
    }

    fn lower_file(&self, module: String, is_directive: impl Fn(&str) -> bool) -> File {
        let Context { source, path, text, .. } = self.get_context();
        let (mut comments, is_too_deep) = (Vec::new(), self.is_too_deep());
        source.walk_nodes(|syntax, _| {
            let is_comment = syntax.kind().ends_with("comment");
            let comment = text[syntax.byte_range()].trim_end_matches(['\r', '\n']);
            comments.extend(
                (is_comment && !is_directive(comment))
                    .then(|| syntax.start_byte()..syntax.start_byte() + comment.len()),
            );
            !is_comment
        });
        let statements = list_children(source.get_root()).into_iter().flat_map(|statement| {
            match is_too_deep || statement.has_error() {
                true => vec![self.lower_words(statement)],
                false => self.lower_statements(&[statement]),
            }
        });
        let helpers = if is_too_deep { Vec::new() } else { list_helpers(self) };
        let root = self.create_node(Kind::Block, statements).with_range(0..text.len());
        File { path: path.to_string(), module, text: text.to_string(), comments, root, helpers }
    }

    fn is_too_deep(&self) -> bool {
        let mut max_depth = 0;
        self.get_context().source.walk_nodes(|_, ancestors| {
            max_depth = ancestors.len().max(max_depth);
            true
        });
        max_depth > MAX_SYNTAX_DEPTH
    }

    fn get_text(&self, syntax: Syntax) -> &str {
        &self.get_context().text[syntax.byte_range()]
    }

    fn get_field_text(&self, syntax: Syntax, field: &str) -> Option<&str> {
        Some(self.get_text(get_field(syntax, field)?))
    }

    /// Creates a synthetic node, with an empty source range.
    fn create_node(&self, kind: Kind, children: impl IntoIterator<Item = Node>) -> Node {
        let ids = &self.get_context().counters.nodes;
        let id = ids.replace(ids.get() + 1);
        Node {
            id,
            range: 0..0,
            kind,
            children: children.into_iter().collect(),
            dummy: None,
            template: None,
            view: None,
            call_site: None,
        }
    }

    /// The declarations among `children` are visible to all the others.
    fn create_opaque_node(&self, children: Vec<Node>) -> Node {
        let (mut declarations, others): (Vec<_>, Vec<_>) =
            children.into_iter().partition(|child| matches!(child.kind, Kind::Bind(_)));
        let others = self.create_node(Kind::Opaque, others);
        if declarations.is_empty() {
            return others;
        }
        declarations.push(others);
        self.create_node(Kind::Opaque, [self.create_node(Kind::Block, declarations)])
    }

    fn create_unknown_node(&self) -> Node {
        self.create_node(Kind::Opaque, [])
    }

    /// Creates a node that may skip the rest of the function.
    fn create_uncertain_exit(&self) -> Node {
        self.create_node(Kind::Opaque, [self.create_node(Kind::Exit(Exit::Return), [])])
    }

    fn create_name(&self, name: &str) -> Node {
        self.create_node(Kind::Name(name.into()), [])
    }

    fn create_literal(&self, value: impl Into<Value>) -> Node {
        self.create_node(Kind::Literal(value.into()), [])
    }

    fn create_list(&self, items: impl IntoIterator<Item = Node>) -> Node {
        self.create_node(Kind::Compound(Shape::List), items)
    }

    fn create_entry(&self, key: &str, value: Node) -> Node {
        self.create_node(Kind::Compound(Shape::Entry), [self.create_literal(key), value])
    }

    fn create_member(&self, object: Node, key: impl Into<Value>) -> Node {
        self.create_node(Kind::Member, [object, self.create_literal(key)])
    }

    fn create_binding(&self, hoisting: Hoisting, pattern: Node, value: Node) -> Node {
        self.create_node(Kind::Bind(hoisting), [pattern, value])
    }

    /// Wraps `node` in a parent that has `template`, which preserves the template of `node` itself.
    fn wrap_node(&self, node: Node, syntax: Syntax, template: impl Into<String>) -> Node {
        self.create_node(Kind::Apply(Operation::Identity), [node])
            .with_range(syntax.byte_range())
            .with_template(template)
    }

    /// Creates an operand that records the result of applying the template `view` to `syntax`.
    fn create_view(&self, syntax: Syntax, view: impl Into<String>) -> Node {
        self.create_node(Kind::Opaque, [self.lower(syntax)]).with_range(syntax.byte_range()).with_view(view)
    }

    fn create_label(&self) -> String {
        let labels = &self.get_context().counters.labels;
        format!("t{}", labels.replace(labels.get() + 1))
    }

    /// Creates a site for `syntax`. `LABEL` in `template` is replaced with the site's label.
    fn create_site(&self, syntax: Syntax, template: &str) -> Site {
        let label = self.create_label();
        Site {
            location: self.format_location(syntax),
            template: template.replacen("LABEL", &format!("{label:?}"), 1),
            operand_template: HOLE.into(),
            label,
            ..Site::default()
        }
    }

    /// Lowers a call such as `t.Skip()`. Skipping a test that is required by its id is a failure.
    fn create_skip(&self, messages: Vec<Node>) -> Node {
        let may_skip = self.get_context().request.required.iter().any(|id| id.contains("::*"));
        self.create_node(Kind::Exit(if may_skip { Exit::Return } else { Exit::Fail }), messages)
    }
}
