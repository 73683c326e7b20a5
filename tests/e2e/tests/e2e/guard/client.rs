//! Drives third-party MCP clients through `tests/mcp/client.js`.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use tranchelock_e2e::{get_binary_path, get_repository_root};

use super::fixtures::HomeDirectory;

pub fn get_script_path(name: &str) -> String {
    assert!(get_repository_root().join("node_modules").exists(), "node_modules is missing; run `npm ci`");
    get_repository_root().join("tests/mcp").join(name).to_str().unwrap().to_owned()
}

pub fn get_filesystem_server_path() -> String {
    get_script_path("../../node_modules/.bin/mcp-server-filesystem")
}

pub struct McpClient {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl McpClient {
    /// Connects a client of type `kind` to `tranchelock` run with `arguments`. The server's stderr is appended to `log`
    /// in `home`.
    pub fn start_with_kind(kind: &str, home: &HomeDirectory, arguments: &[&str]) -> Self {
        Self::connect(home, &json!({ "kind": kind, "command": get_binary_path("tranchelock"), "args": arguments }))
    }

    pub fn start(home: &HomeDirectory, arguments: &[&str]) -> Self {
        Self::start_with_kind("handshake", home, arguments)
    }

    pub fn start_guard_server(home: &HomeDirectory) -> Self {
        Self::start(home, &["mcp", "serve"])
    }

    /// Stops the server and connects to a new one in `home`, which avoids restarting Node.js.
    pub fn reconnect_to(&mut self, home: &HomeDirectory) {
        let (command, args, env) =
            (get_binary_path("tranchelock"), ["mcp", "serve"], json!({ "TRANCHELOCK_HOME": home.resolve_path("") }));
        let response = self.send_request(
            "reconnect",
            json!({ "command": command, "args": args, "cwd": home.resolve_path(""), "env": env }),
        );
        assert!(response["error"].is_null(), "{response}");
    }

    pub fn connect(home: &HomeDirectory, options: &Value) -> Self {
        let log = File::options().create(true).append(true).open(home.resolve_path("log")).unwrap();
        let mut command = home.configure_command(Command::new("node"));
        command
            .arg(get_script_path("client.js"))
            .arg(options.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log);
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send_message(&mut self, request: &Value) -> Value {
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("client.js exited without a JSON response")
    }

    /// Returns `{"result": …}` or `{"error": message}`.
    pub fn send_request(&mut self, method: &str, params: Value) -> Value {
        self.send_message(&json!({ "method": method, "params": params }))
    }

    pub fn list_tools(&mut self) -> Vec<String> {
        let tools = &self.send_request("listTools", Value::Null)["result"]["tools"];
        tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Returns the text that a model would receive: the result's content or the error message.
    pub fn call_tool_for_text(&mut self, name: &str, arguments: Value) -> String {
        extract_text(&self.send_request("callTool", json!({ "name": name, "arguments": arguments })))
    }

    pub fn call_tool(&mut self, name: &str, arguments: Value) -> Value {
        parse_json(&self.call_tool_for_text(name, arguments))
    }

    pub fn call_tool_concurrently(&mut self, name: &str, argument_sets: impl Iterator<Item = Value>) -> Vec<Value> {
        let calls = argument_sets
            .map(|arguments| json!({ "method": "callTool", "params": { "name": name, "arguments": arguments } }));
        self.send_message(&calls.collect())
            .as_array()
            .unwrap()
            .iter()
            .map(|response| parse_json(&extract_text(response)))
            .collect()
    }
}

fn extract_text(response: &Value) -> String {
    let text = response["error"].as_str().or(response["result"]["content"][0]["text"].as_str());
    text.unwrap_or_else(|| panic!("{response}")).to_owned()
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| panic!("{text}"))
}

impl Drop for McpClient {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
