//! The program's instructions, accounts, events, types, constants and errors.

use std::fs;

use serde_json::Value;
use tranchelock_e2e::get_repository_root;

use super::snapshot::{Names, assert_snapshot, normalize_schema};

/// Adds one line for `item`, and one for each member. A member's line has its index, which determines the encoding.
fn insert_item(names: &mut Names, prefix: &str, mut item: Value) {
    let object = item.as_object_mut().unwrap();
    let prefix = format!("{prefix} {}", object.remove("name").unwrap().as_str().unwrap());
    for pointer in ["/accounts", "/args", "/type/fields", "/type/variants"] {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let members = item.pointer_mut(parent).and_then(|parent| parent.as_object_mut()?.remove(key));
        for (index, member) in members.iter().flat_map(|members| members.as_array().unwrap()).enumerate() {
            insert_item(names, &format!("{prefix} {key}[{index:02}]"), member.clone());
        }
    }
    // Removing a key can reorder the others.
    item.sort_all_objects();
    names.insert(format!("{prefix} {item}"));
}

#[test]
fn idl_matches_snapshot() {
    let path = get_repository_root().join("programs/tranche-lock/dist/tranche_lock.json");
    let mut idl: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    normalize_schema(&mut idl);
    let mut names = Names::from([format!("program {} {}", idl["metadata"]["name"], idl["address"])]);
    for (section, items) in idl.as_object().unwrap() {
        for item in items.as_array().into_iter().flatten() {
            let prefix = item.get("code").map_or_else(|| section.clone(), |code| format!("{section} {code}"));
            insert_item(&mut names, &prefix, item.clone());
        }
    }
    assert_snapshot("idl.txt", &names);
}
