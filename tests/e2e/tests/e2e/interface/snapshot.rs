//! Compares generated text with a committed file, or rewrites the file.

use std::{collections::BTreeSet, env, fs};

use serde_json::Value;
use tranchelock_e2e::get_repository_root;

const UPDATE_VARIABLE: &str = "UPDATE_SNAPSHOTS";

/// The lines of a snapshot, sorted and without duplicates.
pub type Names = BTreeSet<String>;

/// Asserts that `names` are the lines of the snapshot `file_name`.
#[track_caller]
pub fn assert_snapshot(file_name: &str, names: &Names) {
    assert!(!names.is_empty(), "found no names for {file_name}");
    let text: String = names.iter().map(|name| format!("{name}\n")).collect();
    assert_file_is_current(&format!("tests/e2e/snapshots/{file_name}"), &text, str::to_owned);
}

/// Asserts that the file at `path`, relative to the repository root, equals `generated` after `normalize`.
#[track_caller]
pub fn assert_file_is_current(path: &str, generated: &str, normalize: fn(&str) -> String) {
    let absolute_path = get_repository_root().join(path);
    let committed = fs::read_to_string(&absolute_path).map(|text| normalize(&text)).unwrap_or_default();
    let actual = normalize(generated);
    if committed == actual {
        return;
    }
    if env::var(UPDATE_VARIABLE).is_ok_and(|value| value == "1") {
        fs::create_dir_all(absolute_path.parent().unwrap()).unwrap();
        return fs::write(absolute_path, generated).unwrap();
    }
    panic!(
        "{path} (-) differs from the product (+):\n{}{}If the change is intended, rerun with {UPDATE_VARIABLE}=1.",
        format_unmatched_lines('-', &committed, &actual),
        format_unmatched_lines('+', &actual, &committed),
    );
}

fn format_unmatched_lines(sign: char, text: &str, other_text: &str) -> String {
    let other_lines: BTreeSet<_> = other_text.lines().collect();
    text.lines().filter(|line| !other_lines.contains(line)).map(|line| format!("{sign} {line}\n")).collect()
}

/// Removes help texts and messages from an IDL or a JSON Schema, and sorts whatever has no significant order.
pub fn normalize_schema(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize_schema),
        Value::Object(object) => {
            // An object under one of these keys is the schema of a property with that name.
            object
                .retain(|key, value| value.is_object() || !["description", "docs", "msg", "summary"].contains(&&**key));
            object.sort_keys();
            for key in ["enum", "required"] {
                if let Some(Value::Array(items)) = object.get_mut(key) {
                    items.sort_by_key(Value::to_string);
                }
            }
            object.values_mut().for_each(normalize_schema);
        }
        _ => {}
    }
}

/// Removes the object at `key` from `parent`, and returns its entries.
pub fn take_entries(parent: &mut Value, key: &str) -> serde_json::Map<String, Value> {
    let removed = parent.as_object_mut().unwrap().remove(key);
    removed.map_or_default(|object| serde_json::from_value(object).unwrap())
}

/// Adds one line for each property of the JSON Schema `schema`, and one for the rest of it.
pub fn insert_schema(names: &mut Names, prefix: &str, mut schema: Value) {
    let properties = take_entries(&mut schema, "properties");
    names.extend(properties.iter().map(|(name, property)| format!("{prefix}.{name} {property}")));
    names.insert(format!("{prefix} {schema}"));
}
