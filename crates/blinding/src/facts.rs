//! The analysis results for each node. The set of facts only grows, so the analysis terminates.

use std::collections::{BTreeMap, HashSet};

use crate::ir::NodeId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fact {
    /// A constant whose every use the analysis has seen.
    Evaluated,
    /// A constant that the work may see, or on which the test's behaviour depends.
    Escaped,
    /// A compound whose structure the blinded test needs.
    Traversed,
    /// A variable that is assigned after its declaration.
    Assigned,
    /// A variable that another function reads.
    Captured,
    /// A variable whose value is always treated as unknown.
    Volatile,
    /// A site that is not rewritten, and that only the native run checks.
    Native,
    /// An operand, a condition or a loop that the blinded test records.
    Recorded,
}

#[derive(Clone, Default)]
pub struct Facts {
    facts: HashSet<(NodeId, Fact)>,
    /// By path: the data files that were read as constants, each with a synthetic node id.
    pub files: BTreeMap<String, NodeId>,
}

impl Facts {
    pub fn add_fact(&mut self, id: NodeId, fact: Fact) {
        self.facts.insert((id, fact));
    }

    pub fn has_fact(&self, id: NodeId, fact: Fact) -> bool {
        self.facts.contains(&(id, fact))
    }

    pub fn get_count(&self) -> usize {
        self.facts.len()
    }

    pub fn register_file(&mut self, path: String) -> NodeId {
        let id = NodeId::MAX - self.files.len();
        *self.files.entry(path).or_insert(id)
    }
}
