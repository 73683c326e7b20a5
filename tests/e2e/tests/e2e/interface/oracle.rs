//! Snapshot tests of a running oracle's OpenAPI document and metrics.

use std::sync::LazyLock;

use serde_json::Value;
use tranchelock_e2e::{Api, Localnet, Oracle};

use super::{
    snapshot::{Names, assert_file_is_current, assert_snapshot, insert_schema, normalize_schema, take_entries},
    source::SOURCE_NAMES,
};

struct ServedDocuments {
    openapi: Value,
    metrics: String,
}

static DOCUMENTS: LazyLock<ServedDocuments> = LazyLock::new(|| {
    let net = Localnet::start();
    let oracle = Oracle::start(&net);
    let openapi = oracle.create_api_client().send_unsigned_get("/openapi.json").assert_success();
    let metrics = Api::new(&oracle.metrics_url, oracle.address).send_unsigned_get("");
    assert_eq!(metrics.status, 200, "{metrics:#?}");
    ServedDocuments { openapi, metrics: metrics.body }
});

fn insert_operation(names: &mut Names, route: &str, mut operation: Value) {
    for (status, response) in take_entries(&mut operation, "responses") {
        names.insert(format!("{route} response {status} {response}"));
    }
    for (key, value) in operation.as_object().unwrap() {
        match value {
            // Tags are derived from Rust module names, and only group the operations in a viewer.
            _ if key == "tags" => {}
            Value::Array(items) => names.extend(items.iter().map(|item| format!("{route} {key} {item}"))),
            _ => drop(names.insert(format!("{route} {key} {value}"))),
        }
    }
}

#[test]
fn openapi_names_match_snapshot() {
    let (mut document, mut names) = (DOCUMENTS.openapi.clone(), Names::new());
    normalize_schema(&mut document);
    for (path, operations) in take_entries(&mut document, "paths") {
        for (method, operation) in operations.as_object().unwrap() {
            insert_operation(&mut names, &format!("{path} {}", method.to_uppercase()), operation.clone());
        }
    }
    for (section, components) in take_entries(&mut document, "components") {
        for (name, schema) in components.as_object().unwrap() {
            insert_schema(&mut names, &format!("{section} {name}"), schema.clone());
        }
    }
    assert_snapshot("openapi.txt", &names);
}

#[test]
fn typescript_client_openapi_matches_served_document() {
    let normalize = |text: &str| {
        let mut document: Value = serde_json::from_str(text).unwrap_or_default();
        document.sort_all_objects();
        format!("{document:#}")
    };
    assert_file_is_current("clients/typescript/openapi.json", &format!("{:#}\n", DOCUMENTS.openapi), normalize);
}

#[test]
fn metrics_match_snapshot() {
    // A labelled metric is served only after its first sample, so the source supplies the rest.
    let mut names = SOURCE_NAMES.metrics.clone();
    let served_metrics = DOCUMENTS.metrics.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    names.extend(served_metrics.map(|metric| format!("served {metric}")));
    assert_snapshot("metrics.txt", &names);
}
