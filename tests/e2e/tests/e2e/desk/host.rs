//! Runs the checked-in WebAssembly components under wasmtime.

use std::{
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};
use tranchelock_desk::Tool;
use tranchelock_e2e::get_repository_root;

/// Shared by all tests, so that each component is compiled once. The process exits when its stdin closes.
static HOST: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let mut command = Command::new("python3");
    command.args(["-c", include_str!("host.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    Mutex::new(command.spawn().unwrap())
});

pub fn get_plugin_directory(tool: &Tool) -> PathBuf {
    get_repository_root().join("plugins").join(tool.name.replace('_', "-"))
}

pub fn get_component_path(tool: &Tool) -> PathBuf {
    get_plugin_directory(tool).join(format!("{}.wasm", tool.name))
}

/// Calls the component's `execute` export. Returns its result, metadata, consumed fuel and elapsed time.
pub fn execute_component(tool: &Tool, input: &str) -> Value {
    let mut line = String::new();
    {
        let mut host = HOST.lock().unwrap();
        writeln!(host.stdin.as_mut().unwrap(), "{}", json!({ "path": get_component_path(tool), "input": input }))
            .unwrap();
        BufReader::new(host.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    }
    let result: Value =
        serde_json::from_str(&line).expect("host.py returned no JSON; install the wasmtime package for python3");
    assert!(result["trap"].is_null(), "{}", result["trap"]);
    result
}

/// Returns the tool's output, or an error formatted as `Code: message`.
pub fn call_component(tool: &Tool, arguments: &Value, config: &Value) -> Result<Value, String> {
    let mut input = arguments.clone();
    input["__config"] = config.clone();
    let result = execute_component(tool, &input.to_string());
    match result["success"].as_bool().unwrap() {
        true => Ok(serde_json::from_str(result["output"].as_str().unwrap()).unwrap()),
        false => Err(result["error"].as_str().unwrap().into()),
    }
}
