//! Snapshot tests of the tools that `mcp serve` lists, and their parameters.

use regex::Regex;
use serde_json::Value;

use super::snapshot::{Names, assert_snapshot, insert_schema, normalize_schema};
use crate::guard::{
    client::McpClient,
    fixtures::{Actors, HomeDirectory},
};

fn set_config_key(home: &HomeDirectory, key: &str, value: impl Into<toml::Value>) {
    let mut config: toml::Table = toml::from_str(&home.read_file("guard.toml")).unwrap();
    config.insert(key.into(), value.into());
    home.write_file("guard.toml", &config.to_string());
}

/// Enables all of the guard's tools. Their names are read from the error for an unknown tool, which lists them.
fn enable_all_tools(home: &HomeDirectory) {
    set_config_key(home, "tools", vec!["unknown"]);
    let message = home.run_cli(&["guard", "check"]).assert_error(2, "InvalidConfig");
    let tool_list = Regex::new(r"\w+(, \w+){2,}").unwrap().find(&message).expect(&message).as_str();
    set_config_key(home, "tools", Vec::from_iter(tool_list.split(", ")));
}

#[test]
fn mcp_tools_match_snapshot() {
    let actors = Actors::start();
    let home = actors.create_wallet().home;
    enable_all_tools(&home);
    set_config_key(&home, "submissions", actors.net.write_submission("work", ""));
    home.write_file("desk.toml", &format!("rpc_url = '{}'\nallow_loopback_http = true", actors.net.url));
    let mut client = McpClient::start(&home, &["mcp", "serve", "--config", "guard.toml", "--desk", "desk.toml"]);
    let mut response = client.send_request("listTools", Value::Null);
    normalize_schema(&mut response);
    let mut names = Names::new();
    for tool in response["result"]["tools"].as_array().unwrap_or_else(|| panic!("{response}")) {
        insert_schema(&mut names, tool["name"].as_str().unwrap(), tool["inputSchema"].clone());
    }
    assert_snapshot("mcp-tools.txt", &names);
}
