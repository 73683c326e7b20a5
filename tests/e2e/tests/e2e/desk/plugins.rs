//! Tests the components' host interface and the example config.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tranchelock_desk::{NONCE_STATUS, PAYMENT_WATCH, TOOLS};
use tranchelock_e2e::get_repository_root;

use super::{
    fixtures::*,
    host::{self, get_plugin_directory},
    scenario::{create_build_scenario, create_watch_scenario},
};

fn read_toml(path: &Path) -> Value {
    toml::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
fn component_metadata_matches_native_tool_and_manifest() {
    for tool in TOOLS {
        let (metadata, manifest) =
            (host::execute_component(tool, "{}"), read_toml(&get_plugin_directory(tool).join("manifest.toml")));
        assert_eq!([&metadata["name"], &metadata["description"]], [tool.name, tool.description]);
        assert_eq!(metadata["schema"], Value::Object(tool.build_schema()));
        assert_eq!(metadata["schema"]["additionalProperties"], false);
        assert_eq!([&metadata["plugin"], &metadata["version"]], [&manifest["name"], &manifest["version"]]);
    }
}

#[test]
fn component_rejects_non_object_input_without_trap() {
    for input in ["", "[]", &"[".repeat(100_000), &json!({ "account": "x".repeat(1 << 20) }).to_string()] {
        assert!(host::execute_component(&NONCE_STATUS, input)["error"].as_str().unwrap().contains("one JSON object"));
    }
}

#[test]
fn component_rejects_config_of_other_tool() {
    let error =
        host::call_component(&PAYMENT_WATCH, &create_watch_scenario().arguments, &create_build_scenario().config)
            .unwrap_err();
    assert!(error.starts_with("UnknownConfigKey"), "{error}");
}

#[test]
fn native_call_rejects_config_argument() {
    let forged = json!({ "allow_recipients": THIRD_PARTY });
    let mut scenario =
        create_build_scenario().with_argument("recipient", THIRD_PARTY).with_argument("__config", forged);
    let _node = scenario.start_node();
    let error = scenario.call_native().unwrap_err();
    assert!(error.starts_with("UnknownArgument"), "{error}");
}

#[test]
fn example_config_allows_only_desk_tools_and_prompts_before_build() {
    let example = read_toml(&get_repository_root().join("examples/desk/zeroclaw.toml"));
    let profile = &example["risk_profiles"][example["agents"]["desk"]["risk_profile"].as_str().unwrap()];
    assert_eq!(profile["level"], "supervised");
    assert_eq!(profile["allowed_tools"], json!(TOOLS.map(|tool| tool.name)));
    assert_eq!(profile["always_ask"], json!(["spl_transfer_build"]));
    assert_eq!(profile["auto_approve"], json!(["payment_watch", "nonce_status"]));

    for (index, tool) in TOOLS.iter().enumerate() {
        let (entry, manifest) =
            (&example["plugins"]["entries"][index], read_toml(&get_plugin_directory(tool).join("manifest.toml")));
        let instance = json!([manifest["name"], "tool", manifest["name"]]).to_string();
        assert_eq!(entry["name"], format!("zpi1_{}", BASE64_URL_SAFE_NO_PAD.encode(instance)));
        let declared = manifest["config_schema"]["properties"].as_object().unwrap();
        assert!(entry["config"].as_object().unwrap().keys().all(|key| declared.contains_key(key)));
    }
}
