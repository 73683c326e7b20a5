//! The names that a source file declares, with their signatures and without their implementations.

use tree_sitter::Node;

use super::{Language, Source, collapse_whitespace, rust_items::read_attributes, split_words};

const FUNCTION_KINDS: [&str; 10] = [
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
    "method_declaration",
    "function_item",
    "function_expression",
    "generator_function",
    "arrow_function",
    "lambda",
];
const TYPE_KINDS: [&str; 11] = [
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "interface_declaration",
    "enum_declaration",
    "struct_item",
    "enum_item",
    "trait_item",
    "mod_item",
    "impl_item",
    "type_spec",
];
/// Node kinds whose entire text is the signature.
const MEMBER_KINDS: [&str; 9] = [
    "function_signature_item",
    "type_item",
    "enum_variant",
    "field_declaration",
    "method_elem",
    "type_alias",
    "type_alias_declaration",
    "property_signature",
    "method_signature",
];
const VARIABLE_KINDS: [&str; 11] = [
    "assignment",
    "assignment_expression",
    "variable_declarator",
    "pair",
    "field_definition",
    "public_field_definition",
    "enum_assignment",
    "const_item",
    "static_item",
    "const_spec",
    "var_spec",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    pub name: String,
    /// The name of the class, type or module that declares it.
    pub container: Option<String>,
    pub signature: String,
    /// Whether it is outside every function and type.
    pub is_top_level: bool,
}

pub fn find_declarations(source: &Source) -> Vec<Declaration> {
    let mut declarations = Vec::new();
    source.walk_nodes(|node, ancestors| {
        declarations.extend(read_declaration(source, node, ancestors));
        true
    });
    declarations
}

fn read_declaration(source: &Source, node: Node, ancestors: &[Node]) -> Option<Declaration> {
    let find_field = |fields: &[&str]| fields.iter().find_map(|field| node.child_by_field_name(field));
    let get_body_start =
        |node: Node| node.child_by_field_name("body").map_or(node.end_byte(), |body| body.start_byte());
    let target = find_field(&["name", "left", "key", "property"]).map(|name| source.get_text(name));
    // A trait's implementation belongs to the interface of its type.
    let implementor =
        node.child_by_field_name("trait").and_then(|_| split_words(source.get_field(node, "type")?).next());
    let target = target.or(implementor);
    let end = match node.kind() {
        // Go's `type T struct { … }`, whose fields are declarations of their own.
        "type_spec" => source.get_text(node).find('{').map_or(node.end_byte(), |brace| node.start_byte() + brace),
        "macro_definition" => node.child_by_field_name("name")?.end_byte(),
        "struct_item" if source.get_text(node).ends_with(';') => node.end_byte(),
        kind if FUNCTION_KINDS.contains(&kind) || TYPE_KINDS.contains(&kind) => get_body_start(node),
        kind if MEMBER_KINDS.contains(&kind) => node.end_byte(),
        kind if VARIABLE_KINDS.contains(&kind) => match find_field(&["value", "right"]) {
            Some(value) if FUNCTION_KINDS.contains(&value.kind()) => get_body_start(value),
            _ if !target?.contains('.') && ancestors.iter().any(|outer| FUNCTION_KINDS.contains(&outer.kind())) => {
                return None;
            }
            value => value.map_or(node.end_byte(), |value| value.start_byte()),
        },
        _ => return None,
    };
    let name = target?.rsplit('.').next()?.trim_matches(['"', '\'']);
    let container = ancestors.iter().rfind(|outer| TYPE_KINDS.contains(&outer.kind()));
    let container = container.and_then(|outer| source.get_field(*outer, "name").or(source.get_field(*outer, "type")));
    let decorators =
        ancestors.last().filter(|outer| source.language == Language::Python && outer.kind() == "decorated_definition");
    let signature = collapse_whitespace(&source.text[decorators.unwrap_or(&node).start_byte()..end]);
    let attributes = match node.kind() {
        "struct_item" | "enum_item" => &source.text[read_attributes(source, node).start..node.start_byte()],
        _ => "",
    };
    let derives: String =
        attributes.lines().filter(|line| line.contains("derive(")).map(|line| format!("{} ", line.trim())).collect();
    let signature = derives + signature.trim_end_matches("=>").trim_end_matches([' ', ':', '=']);
    let is_top_level = container.is_none()
        && !ancestors.iter().any(|outer| FUNCTION_KINDS.contains(&outer.kind()) || outer.kind() == "struct_type");
    Some(Declaration { name: name.into(), container: container.map(String::from), signature, is_top_level })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_declarations_omits_bodies_and_values() {
        for (path, text, expected) in [
            (
                "a.py",
                "LIMIT: int = 7\nclass A(B):\n  @property\n  def _f(self, x=None) -> int:\n    local = 7\n    self.y = 7",
                &["LIMIT: int", "class A(B)", "@property def _f(self, x=None) -> int", "self.y"][..],
            ),
            (
                "a.ts",
                "export const f = (a: number): string => { return '7' }\nfunction g(p) { p.h = function (b) { 7 } }",
                &["f = (a: number): string", "function g(p)", "p.h = function (b)"],
            ),
            (
                "a.rs",
                "pub const N: u8 = 7;\n#[derive(Debug)]\nenum E { V(u8) }\nimpl T for E { fn f(&self) -> u8 { 7 } }",
                &["pub const N: u8", "#[derive(Debug)] enum E", "V(u8)", "impl T for E", "fn f(&self) -> u8"],
            ),
            (
                "a.go",
                "package a\nvar ErrX = New(7)\ntype T struct { F int }\nfunc (t T) m() error { return 7 }",
                &["ErrX", "T struct", "F int", "func (t T) m() error"],
            ),
        ] {
            let declarations = find_declarations(&Source::parse(path, text.as_bytes()).unwrap());
            assert_eq!(
                declarations.iter().map(|declaration| declaration.signature.as_str()).collect::<Vec<_>>(),
                expected
            );
        }
    }
}
