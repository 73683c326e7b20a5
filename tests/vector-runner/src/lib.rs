//! Runs the files of `tests/vectors/`, whose README describes them.

use std::{fmt::Debug, fs, path::Path, str::FromStr};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Case {
    name: String,
    input: Value,
    expected: Value,
}

/// A case's input, or a part of it. Each accessor panics if the field is missing or has another type.
#[derive(Deserialize)]
pub struct Input(Value);

impl Input {
    pub fn get<T: DeserializeOwned>(&self, field: &str) -> T {
        let value = self.0.get(field).unwrap_or_else(|| panic!("the input has no field {field}"));
        T::deserialize(value).unwrap_or_else(|error| panic!("{field}: {error}"))
    }

    pub fn get_text(&self, field: &str) -> String {
        self.get(field)
    }

    /// For a value that is encoded as a string, such as a 64-bit integer or an address.
    pub fn parse<T: FromStr<Err: Debug>>(&self, field: &str) -> T {
        self.get_text(field).parse().unwrap_or_else(|error| panic!("{field}: {error:?}"))
    }

    pub fn parse_list<T: FromStr<Err: Debug>>(&self, field: &str) -> Vec<T> {
        let parse_item = |text: &String| text.parse().unwrap_or_else(|error| panic!("{field}: {error:?}"));
        self.get::<Vec<String>>(field).iter().map(parse_item).collect()
    }
}

/// Asserts that `rule` maps the input of every case in `file_name` to its expected value.
pub fn assert_vectors<T: Serialize>(file_name: &str, rule: impl Fn(&Input) -> T) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../vectors").join(file_name);
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let cases: Vec<Case> = serde_json::from_str(&text).unwrap_or_else(|error| panic!("{file_name}: {error}"));
    assert!(!cases.is_empty(), "{file_name} has no cases");
    let find_mismatch = |Case { name, input, expected }| {
        let actual = json!(rule(&Input(input)));
        (actual != expected).then(|| format!("{name}: expected {expected}, got {actual}"))
    };
    let mismatches = Vec::from_iter(cases.into_iter().filter_map(find_mismatch));
    assert!(mismatches.is_empty(), "{file_name}:\n{}", mismatches.join("\n"));
}
