//! Writes the blinded text of a file.

use std::{collections::HashSet, ops::Range};

use crate::{
    facts::{Fact, Facts},
    ir::{File, HOLE, Kind, Node, NodeId, Site},
};

pub struct Renderer<'a> {
    pub file: &'a File,
    pub facts: &'a Facts,
    /// The nodes whose text is in the result.
    pub visible_nodes: &'a mut HashSet<NodeId>,
    /// Whether to rewrite the assertions that the judge does not check, too.
    pub is_forger: bool,
}

/// Substitutes `pieces` for the `HOLE` placeholders in `template`, in order.
fn fill_template(template: &str, pieces: &[&str]) -> String {
    let mut parts = template.split(HOLE);
    parts.next().into_iter().chain(pieces.iter().copied().zip(parts).flat_map(<[_; 2]>::from)).collect()
}

/// Collects the outermost descendants of `node` that have a source range.
fn collect_source_nodes<'n>(node: &'n Node, source_nodes: &mut Vec<&'n Node>) {
    for child in &node.children {
        if child.range.is_empty() { collect_source_nodes(child, source_nodes) } else { source_nodes.push(child) }
    }
}

impl Renderer<'_> {
    pub fn render_node(&mut self, node: &Node) -> String {
        let is_recorded = self.facts.has_fact(node.id, Fact::Recorded);
        let is_rewritten =
            |site: &Site| is_recorded && (site.is_always_rewritten || !self.facts.has_fact(node.id, Fact::Native));
        let text = match (&node.kind, &node.dummy) {
            _ if node.template.as_ref().is_some_and(|template| !template.contains(HOLE)) => String::new(),
            (_, Some(dummy)) if self.is_erasable(node) => dummy.clone(),
            (Kind::Assert(site), _) if is_rewritten(site) || (is_recorded && self.is_forger) => {
                self.render_assertion(node, site)
            }
            (Kind::Condition(site), _) if is_rewritten(site) => {
                fill_template(&site.template, &[&self.render_children(node)])
            }
            (Kind::Loop(Some(site)), _) if is_rewritten(site) => fill_template(
                &site.template,
                &[&self.render_node(&node.children[1]), &self.render_node(&node.children[2])],
            ),
            _ => self.render_children(node),
        };
        node.template.as_ref().map(|template| fill_template(template, &[&text])).unwrap_or(text)
    }

    fn is_erasable(&self, node: &Node) -> bool {
        let is_needed =
            |part: &Node| self.facts.has_fact(part.id, Fact::Escaped) || self.facts.has_fact(part.id, Fact::Traversed);
        self.facts.has_fact(node.id, Fact::Evaluated)
            && (matches!(node.kind, Kind::Exit(_)) && !is_needed(node)
                || node.is_closed() && !node.contains(&is_needed))
    }

    fn render_children(&mut self, node: &Node) -> String {
        let (mut children, mut text, mut position) = (Vec::new(), String::new(), node.range.start);
        self.visible_nodes.extend((!node.range.is_empty()).then_some(node.id));
        collect_source_nodes(node, &mut children);
        children.sort_by_key(|child| child.range.start);
        for child in children {
            if !node.range.is_empty() {
                self.copy_source(position..child.range.start.max(position), &mut text);
            }
            text.push_str(&self.render_node(child));
            position = position.max(child.range.end);
        }
        self.copy_source(position..node.range.end.max(position), &mut text);
        text
    }

    fn render_assertion(&mut self, node: &Node, site: &Site) -> String {
        let mut arguments = Vec::new();
        for operand in node.children.iter().flat_map(Node::list_operands) {
            if self.facts.has_fact(operand.id, Fact::Recorded) {
                let text = self.render_node(operand);
                let view = operand.view.as_ref().map(|view| fill_template(view, &[&text])).unwrap_or(text);
                arguments.push(fill_template(&site.operand_template, &[&view]));
            } else if let Some(template) = site.unused_template.filter(|_| !operand.is_closed()) {
                arguments.push(fill_template(template, &[&self.render_node(operand)]));
            }
        }
        fill_template(&site.template, &[&arguments.iter().flat_map(|argument| [argument, ", "]).collect::<String>()])
    }

    /// Appends the source in `range` to `text`, without comments.
    fn copy_source(&self, range: Range<usize>, text: &mut String) {
        let (File { comments, text: source, .. }, mut position) = (self.file, range.start);
        let first = comments.partition_point(|comment| comment.start < range.start);
        for comment in comments[first..].iter().take_while(|comment| comment.end <= range.end) {
            // A line break can end a statement.
            let separator = if source[comment.clone()].contains('\n') { "\n" } else { "" };
            let before = &source[position..comment.start];
            let is_inline = source[comment.clone()].ends_with("*/");
            text.extend([before.trim_end_matches([' ', '\t']), if is_inline { " " } else { "" }, separator]);
            position = comment.end;
        }
        text.push_str(&source[position..range.end]);
    }
}
