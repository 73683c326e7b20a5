//! The form to which every language's tests are lowered. Each node keeps its range in the source file.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    rc::Rc,
};

use crate::{
    comparison::Relation,
    operations::Operation,
    value::{Shape, Value},
};

pub type NodeId = usize;
/// The placeholder for rendered source in a template.
pub const HOLE: char = '\0';

pub struct Node {
    pub id: NodeId,
    /// The byte range in the source file. Empty for a synthetic node.
    pub range: Range<usize>,
    pub kind: Kind,
    pub children: Vec<Node>,
    /// The source text that replaces this node if it is a constant that does not escape.
    pub dummy: Option<String>,
    /// A template that is always applied to the node's text.
    pub template: Option<String>,
    /// A template that is applied to an operand's text when it is recorded.
    pub view: Option<String>,
    /// Set if the node's syntax is a call or an assertion, whatever it is lowered to.
    pub call_site: Option<Box<CallSite>>,
}

pub struct CallSite {
    /// The node's source location, formatted as `path:line`.
    pub location: String,
    pub callee_names: Vec<String>,
    pub is_assertion: bool,
}

/// A named definition in a test file. The interpreter does not follow every call of one.
#[derive(Default)]
pub struct Helper {
    pub names: Vec<String>,
    pub callee_names: HashSet<String>,
    pub has_assertion: bool,
}

pub enum Kind {
    /// Code that is not modelled. Its children may run any number of times, and the work may see their values.
    Opaque,
    Literal(Value),
    Name(String),
    /// A top-level name of another module.
    Export {
        module: String,
        name: String,
    },
    /// Makes all top-level names of a module visible.
    Import(String),
    Compound(Shape),
    /// A member access, with the children `[object, key]`.
    Member,
    Apply(Operation),
    /// A file read, with the children `[directory, path]`.
    ReadFile,
    /// The current test's next stored snapshot.
    Snapshot(Rc<Snapshots>),
    /// A function definition, with the children `[parameters, body]`.
    Function,
    /// A function call, with the children `[callee, arguments…]`.
    Call,
    Block,
    /// `[pattern, value]`. In a pattern, `Opaque` binds the names among its children to unknown values.
    Bind(Hoisting),
    /// An assignment to the named variable, with the children `[value]`.
    Assign(String),
    /// Changes the variable in a way that is not modelled.
    Mutate(String),
    /// A conditional, with the children `[condition, consequence, alternative]`.
    Branch,
    /// `[predicate]`. The site records the predicate's value if it depends on the work.
    Condition(Site),
    /// `[pattern, rows, body]`. The site records the key of each row of an unordered table.
    Loop(Option<Site>),
    Exit(Exit),
    /// Its children never run in a passing test, or serve only as labels.
    Message,
    /// Like `Opaque`, but its children run for each test that is defined after it in its suite.
    Hook,
    /// A test definition, with the children `[title, function]`, plus the table if the test is parameterized.
    Test(TestDefinition),
    /// An assertion, with the children `[predicate, messages…]`.
    Assert(Site),
    Predicate(Predicate),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hoisting {
    /// The binding is in scope only for the statements that follow it.
    None,
    /// The binding is in scope throughout its block.
    Declared,
    /// Like `Declared`, and initialized before the block's other statements.
    Initialized,
}

/// The kind of an early exit, ordered by how much code it skips.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Continue,
    Break,
    Return,
    Fail,
}

/// A boolean operation. Child nodes that are not predicates are its operands.
#[derive(Clone, Copy)]
pub enum Predicate {
    Not,
    All,
    Any,
    /// Two predicates have the same truth value.
    Same,
    Compare(Relation),
    /// Its child predicate applies to this member of the first operand's recorded value.
    Select(&'static str),
}

/// A source location at which the blinded test records values.
#[derive(Default)]
pub struct Site {
    pub label: String,
    /// The site's source location, formatted as `path:line`.
    pub location: String,
    pub template: String,
    /// The template that is applied to each recorded operand.
    pub operand_template: String,
    /// Keeps the variables of an unrecorded operand in use, where the compiler demands it.
    pub unused_template: Option<&'static str>,
    /// Whether constant operands are also rendered, as dummy values that type inference needs.
    pub records_constants: bool,
    /// Whether to rewrite the site even if it is `Fact::Native`, because the original would fail in the blinded run.
    pub is_always_rewritten: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A group of tests, whose title is a prefix of their names.
    Suite,
    Test,
    /// A test whose result is part of the enclosing test's result.
    Subtest,
}

pub struct TestDefinition {
    pub role: Role,
    /// Identifies the test in the recorded observations.
    pub label: String,
    /// Whether a row that is a list supplies several arguments.
    pub spreads_rows: bool,
    /// Whether a build condition may exclude the test.
    pub is_conditional: bool,
}

pub struct Snapshots {
    /// Shared by all snapshot assertions in one file, since they share counters.
    pub id: NodeId,
    /// The stored values, keyed by the test's titles and the counter joined with spaces.
    pub values: HashMap<String, Value>,
}

pub struct File {
    pub path: String,
    /// Files with the same module share their top-level names.
    pub module: String,
    pub text: String,
    /// The byte ranges of the comments to remove, in source order.
    pub comments: Vec<Range<usize>>,
    /// The module's root node, always a `Block`.
    pub root: Node,
    pub helpers: Vec<Helper>,
}

impl Node {
    pub fn with_dummy(self, dummy: impl Into<String>) -> Self {
        Self { dummy: Some(dummy.into()), ..self }
    }

    pub fn with_template(self, template: impl Into<String>) -> Self {
        Self { template: Some(template.into()), ..self }
    }

    pub fn with_view(self, view: impl Into<String>) -> Self {
        Self { view: Some(view.into()), ..self }
    }

    pub fn with_range(self, range: Range<usize>) -> Self {
        Self { range, ..self }
    }

    /// Whether `condition` holds for this node or a descendant.
    pub fn contains(&self, condition: &impl Fn(&Self) -> bool) -> bool {
        condition(self) || self.children.iter().any(|child| child.contains(condition))
    }

    /// Whether this node has no variable and no side effect, so that its text can be removed.
    pub fn is_closed(&self) -> bool {
        !self.contains(&|node| {
            !matches!(
                node.kind,
                Kind::Literal(_) | Kind::Compound(_) | Kind::Apply(_) | Kind::Snapshot(_) | Kind::Message
            )
        })
    }

    /// Whether this statement always fails the test.
    pub fn is_failure(&self) -> bool {
        match self.kind {
            Kind::Block => {
                let is_exit = |node: &Self| matches!(node.kind, Kind::Exit(exit) if exit != Exit::Fail);
                let first = self.children.iter().find(|child| child.is_failure() || child.contains(&is_exit));
                first.is_some_and(Self::is_failure)
            }
            _ => matches!(self.kind, Kind::Exit(Exit::Fail)),
        }
    }

    /// The operands of a predicate, in the order in which they are recorded.
    pub fn list_operands(&self) -> Vec<&Self> {
        match self.kind {
            Kind::Predicate(_) => self.children.iter().flat_map(Self::list_operands).collect(),
            _ => vec![self],
        }
    }
}
