//! The selection of tests for one run.

use std::collections::{BTreeMap, BTreeSet};

use tranchelock_archive::TestSet;

use super::report::get_group;
use crate::frameworks::Adapter;

/// Maps each unit to its selected test names, without parameters. `None` selects all tests of the unit.
pub type Units = BTreeMap<String, Option<BTreeSet<String>>>;

pub enum Selection {
    /// Every test that the framework finds.
    All,
    Units(Units),
}

pub fn list_units(adapter: &dyn Adapter, tests: &TestSet) -> Units {
    let mut units = BTreeMap::new();
    for (unit, name) in tests.required.iter().map(|id| get_group(adapter, id)) {
        let names = units.entry(unit.to_owned()).or_insert_with(|| Some(BTreeSet::new()));
        match names {
            Some(names) if adapter.get_conventions().selects_tests && !name.starts_with('*') => {
                names.extend([name.into()])
            }
            _ => *names = None,
        }
    }
    units
}

impl Selection {
    pub fn contains_unit(&self, unit: &str) -> bool {
        match self {
            Self::All => true,
            Self::Units(units) => units.contains_key(unit),
        }
    }

    /// Merges the test names of all units into one filter. `None` if any unit has all of its tests selected.
    pub fn list_names(&self) -> Option<BTreeSet<&str>> {
        let Self::Units(units) = self else { return None };
        let names: Vec<_> = units.values().map(Option::as_ref).collect::<Option<_>>()?;
        Some(names.into_iter().flatten().map(String::as_str).collect())
    }
}
