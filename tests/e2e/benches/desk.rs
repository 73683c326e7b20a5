//! Measures the desk's tools against a mock node on loopback, as a command, an MCP tool, a library call and a
//! component. Also measures the owner's commands on a localnet.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/desk"]
mod desk {
    pub mod fixtures;
    pub mod host;
    pub mod localnet_fixture;
    pub mod node;
    pub mod scenario;
}

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/e2e/guard/fixtures.rs"]
mod guard;

use std::{fs, process::Command};

use desk::{
    fixtures::{MINT, NONCE, RECIPIENT, SENDER, SOL, Transaction, build_nonce_account},
    host,
    localnet_fixture::{DeskFixture, generate_address},
    scenario::{Scenario, create_build_scenario, create_nonce_status_scenario, create_watch_scenario},
};
use guard::HomeDirectory;
use tranchelock_desk::TOOLS;
use tranchelock_e2e::{BenchmarkResults, measure_ms, run_command};

fn create_allowlist_scenario(count: usize) -> Scenario {
    let recipients: Vec<_> = (1..count).map(|_| generate_address()).chain([RECIPIENT.into()]).collect();
    create_build_scenario().with_argument("mint", MINT).with_config("allow_recipients", recipients.join(","))
}

fn create_partial_payments_scenario(count: u64) -> Scenario {
    (0..count).fold(create_watch_scenario(), |scenario, _| {
        scenario.with_transaction(Transaction::from_sol_transfer(2 * SOL / count))
    })
}

fn build_desk_command(home: &HomeDirectory, subcommand: &str, scenario: &Scenario) -> Command {
    let mut command = home.build_command(&["desk", subcommand, "--config", "desk.toml"]);
    for (name, value) in scenario.arguments.as_object().unwrap() {
        command.args([&format!("--{}", name.replace('_', "-")), value.as_str().unwrap()]);
    }
    command
}

fn measure_tools(results: &mut BenchmarkResults) {
    let spam_scenario =
        create_partial_payments_scenario(1).with_mock_state(|state| state.add_failed_signatures(20_000));
    for (subcommand, size, mut scenario, run_count) in [
        ("build", "10_recipients", create_allowlist_scenario(10), 51),
        ("build", "100_recipients", create_allowlist_scenario(100), 51),
        ("nonce", "status", create_nonce_status_scenario().with_account(NONCE, build_nonce_account(1, 1, SENDER)), 51),
        ("watch", "1_payment", create_partial_payments_scenario(1), 51),
        ("watch", "10_parts", create_partial_payments_scenario(10), 51),
        ("watch", "1000_parts", create_partial_payments_scenario(1000), 5),
        ("watch", "under_20000_failures", spam_scenario, 5),
    ] {
        let (_node, home) = (scenario.start_node(), HomeDirectory::new());
        home.write_file("desk.toml", &toml::to_string(&scenario.config).unwrap());
        let name = |unit: &str| format!("desk_{subcommand}_{size}_{unit}");
        let mut command = build_desk_command(&home, subcommand, &scenario);
        results.record_median(
            &name("command_ms"),
            (0..run_count).map(|_| measure_ms(|| run_command(&mut command).assert_success())),
        );
        results
            .record_median(&name("library_ms"), (0..run_count).map(|_| measure_ms(|| scenario.call_native().unwrap())));

        let (_server, endpoint) = home.start_http_server_with_options(&["--desk", "desk.toml"]);
        let expected = scenario.call_native().unwrap();
        let call = || assert_eq!(endpoint.call_tool(scenario.tool.name, scenario.arguments.clone()), expected);
        results.record_median(&name("mcp_ms"), (0..run_count).map(|_| measure_ms(call)));

        let mut input = scenario.arguments.clone();
        input["__config"] = scenario.config.clone();
        let execute = |metric: &str| {
            let result = host::execute_component(scenario.tool, &input.to_string());
            assert_eq!(result["success"], true);
            result[metric].as_f64().unwrap()
        };
        results.record_value(&name("component_fuel"), execute("fuel"));
        results.record_median(&name("component_ms"), (0..run_count).map(|_| execute("seconds") * 1000.0));
    }
}

/// Each command sends one transaction and waits one slot for confirmation, so neither has a size parameter.
fn measure_owner_commands(results: &mut BenchmarkResults) {
    let fixture = DeskFixture::start().with_nonce();
    let create = |run: usize| {
        measure_ms(|| fixture.run_desk(&["nonce", "--create", "--name", &run.to_string()]).assert_success())
    };
    results.record_median("desk_nonce_create_command_ms", (0..11).map(create));
    let sign = |_| {
        let build_output = fixture.build_transfer("1", &["--reference", &generate_address()]).assert_success();
        measure_ms(|| fixture.sign_transfer(&build_output).assert_success())
    };
    results.record_median("desk_sign_command_ms", (0..11).map(sign));
}

fn main() {
    let mut results = BenchmarkResults::default();
    measure_tools(&mut results);
    measure_owner_commands(&mut results);
    let size = |tool| fs::metadata(host::get_component_path(tool)).unwrap().len();
    results.record_value("desk_components_bytes", TOOLS.map(size).iter().sum::<u64>() as f64);
    results.print();
}
