//! Measures the proxy's overhead by alternating direct and proxied calls to the official filesystem server.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use tranchelock_e2e::{BenchmarkResults, ChildGuard, measure_ms};

use crate::{
    generate_random_text,
    shared::{
        client::{get_filesystem_server_path, get_script_path},
        fixtures::HomeDirectory,
    },
};

/// A minimal MCP client, so that a client library's overhead does not distort the measurement.
struct RawMcpClient(ChildGuard, BufReader<ChildStdout>);

impl RawMcpClient {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut raw_client = Self(ChildGuard(child), stdout);
        let client = json!({ "name": "benchmark", "version": "1" });
        raw_client.send_request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        raw_client.send_message(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        raw_client
    }

    fn send_message(&mut self, message: &Value) {
        self.0.0.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn send_request(&mut self, method: &str, params: Value) -> String {
        self.send_message(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        line
    }
}

/// Measures `mcp lock`, and `tools/list` through the proxy, which compares the tools with the lock on each request.
pub fn measure_tool_listing(results: &mut BenchmarkResults) {
    let (home, script) = (HomeDirectory::new(), get_script_path("mock-server.js"));
    for tool_count in [15, 150] {
        let (extra_tools_variable, file) = (format!("SPARE_TOOLS={}", tool_count - 5), format!("{tool_count}.lock"));
        let server = ["--", "env", &extra_tools_variable, "node", &script];
        let lock = || home.run_cli(&[&["mcp", "lock", "--output", &file], &server[..]].concat()).assert_success();
        results.record_median(&format!("guard_mcp_lock_{tool_count}_tools_ms"), (0..3).map(|_| measure_ms(lock)));
        let mut proxy =
            RawMcpClient::start(home.build_command(&[&["mcp", "proxy", "--lock", &file], &server[..]].concat()));
        let list = |_| {
            measure_ms(|| {
                assert_eq!(proxy.send_request("tools/list", json!({})).matches("inputSchema").count(), tool_count)
            })
        };
        results.record_median(&format!("guard_proxy_list_{tool_count}_tools_ms"), (0..51).map(list));
    }
}

pub fn measure_tool_calls(results: &mut BenchmarkResults) {
    let (home, server) = (HomeDirectory::new(), get_filesystem_server_path());
    home.run_cli(&["mcp", "lock", "--output", "files.lock", "--", "node", &server, "."]).assert_success();
    let mut node = home.configure_command(Command::new("node"));
    node.args([&server, "."]);
    let proxy = home.build_command(&["mcp", "proxy", "--lock", "files.lock", "--", "node", &server, "."]);
    let mut servers = [node, proxy].map(RawMcpClient::start);

    for kilobytes in [1, 10, 100] {
        let pair = |_| {
            home.write_file("page.txt", &generate_random_text(kilobytes * 1000));
            let call = json!({ "name": "read_text_file", "arguments": { "path": home.resolve_path("page.txt") } });
            servers.each_mut().map(|server| {
                measure_ms(|| assert!(server.send_request("tools/call", call.clone()).len() > kilobytes * 1000))
            })
        };
        let pairs: Vec<[f64; 2]> = (0..600).map(pair).skip(100).collect();
        results.record_median(&format!("guard_direct_call_{kilobytes}kb_ms"), pairs.iter().map(|[direct, _]| *direct));
        results.record_median(
            &format!("guard_proxy_adds_{kilobytes}kb_ms"),
            pairs.iter().map(|[direct, proxied]| proxied - direct),
        );
    }
}
