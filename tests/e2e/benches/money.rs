//! Measures the vault and spend commands against localnet, at the typical size and at 10x that size or the maximum.

use std::process::Command;

use tranchelock_e2e::{BenchmarkResults, Localnet, User, get_binary_path, measure_ms, run_command};
use tranchelock_rpc::Signer;
use tranchelock_sdk::tranche::{Proof, fetch_tranche_vault};

struct WorkloadSize {
    name: &'static str,
    vault_count: usize,
    milestone_count: usize,
    payee_count: usize,
    payment_count: usize,
}

const SIZES: [WorkloadSize; 2] = [
    WorkloadSize { name: "usual", vault_count: 5, milestone_count: 3, payee_count: 3, payment_count: 10 },
    WorkloadSize { name: "large", vault_count: 50, milestone_count: 16, payee_count: 32, payment_count: 100 },
];
const SAMPLE_COUNT: usize = 5;

#[derive(Default)]
struct Timings(std::collections::BTreeMap<String, Vec<f64>>);

impl Timings {
    /// Runs `command` with `arguments`, records its duration under `command`, and returns the output's `vault` field.
    fn measure_command(&mut self, user: &User, command: &str, arguments: &[&str]) -> String {
        let (words, mut vault) = (Vec::from_iter(command.split(' ').chain(arguments.iter().copied())), String::new());
        let elapsed_ms = measure_ms(|| {
            vault = user.run_cli(&words).assert_success()["vault"].as_str().unwrap_or_default().to_owned()
        });
        self.0.entry(command.replace([' ', '-'], "_")).or_default().push(elapsed_ms);
        vault
    }
}

fn measure_tranche_vaults(net: &Localnet, size: &WorkloadSize, timings: &mut Timings) {
    let (sponsor, agent, oracle) = (net.create_funded_user(), net.create_funded_user(), Signer::generate());
    let parties = format!("agent = \"{}\"\noracle = \"{}\"\n", agent.address, oracle.address());
    let milestone = format!("[[milestones]]\namount = \"1\"\nspec_hash = \"{}\"\n", "0".repeat(64));
    let terms =
        format!("{parties}asset = \"{}\"\nexpires = \"1d\"\n{}", net.mint, milestone.repeat(size.milestone_count));
    let terms = net.write_file("terms.toml", terms);
    let vaults =
        Vec::from_iter((0..size.vault_count).map(|_| timings.measure_command(&sponsor, "vault create", &[&terms])));
    for vault in &vaults[..SAMPLE_COUNT] {
        let vault_account = net.block_on(fetch_tranche_vault(&net.chain, &vault.parse().unwrap())).unwrap();
        let payload = vault_account
            .state
            .build_release_payload(&vault_account.address, 0, [0; 32], vault_account.unix_time)
            .unwrap();
        let signature = net.block_on(oracle.sign(&payload.to_bytes())).unwrap();
        let proof = serde_json::to_string(&Proof { payload, signature, oracle: oracle.address() }).unwrap();
        timings.measure_command(&agent, "release", &[&net.write_file("proof.json", proof)]);
        timings.measure_command(&agent, "vault show", &[vault]);
        timings.measure_command(&agent, "vault list", &[]);
    }
    net.advance_clock("2d");
    for vault in &vaults[..SAMPLE_COUNT] {
        timings.measure_command(&sponsor, "vault clawback", &[vault]);
        timings.measure_command(&sponsor, "vault close", &[vault]);
    }
}

fn measure_spend_vaults(net: &Localnet, size: &WorkloadSize, timings: &mut Timings) {
    let (owner, agent) = (net.create_funded_user(), net.create_funded_user());
    let payees = Vec::from_iter((0..size.payee_count).map(|_| Signer::generate().address().to_string()));
    let policy = format!(
        "agent = \"{}\"\nasset = \"{}\"\ndeposit = \"10\"\nexpires = \"9d\"\nper_payment_cap = \"1\"\ndaily_cap = \"9\"\n\
         weekly_cap = \"9\"\napproval_threshold = \"0.1\"\nallowlist = {payees:?}\n",
        agent.address, net.mint
    );
    let policy = net.write_file("policy.toml", policy);
    let vaults =
        Vec::from_iter((0..size.vault_count).map(|_| timings.measure_command(&owner, "spend create", &[&policy])));
    let mut sequence = 0;
    let mut pay = |timings: &mut Timings, amount| {
        let id = sequence.to_string();
        timings.measure_command(
            &agent,
            "spend pay",
            &[&vaults[0], "--to", &payees[0], "--amount", amount, "--id", &id],
        );
        sequence += 1;
        id
    };
    (0..size.payment_count).for_each(|_| drop(pay(timings, "0.01")));
    for _ in 0..SAMPLE_COUNT {
        for decision in ["spend approve", "spend reject"] {
            let request = pay(timings, "0.2");
            timings.measure_command(&owner, "spend requests", &[&vaults[0]]);
            timings.measure_command(&owner, decision, &[&vaults[0], &request]);
        }
        timings.measure_command(&owner, "spend show", &[&vaults[0]]);
        timings.measure_command(&owner, "spend list", &[]);
    }
    for vault in &vaults[..SAMPLE_COUNT] {
        timings.measure_command(&owner, "spend pause", &[vault]);
        timings.measure_command(&owner, "spend resume", &[vault]);
        timings.measure_command(&owner, "spend set-policy", &[vault, &policy]);
        timings.measure_command(&owner, "spend deposit", &[vault, "--amount", "1"]);
        timings.measure_command(&owner, "spend withdraw", &[vault, "--amount", "1"]);
        timings.measure_command(&owner, "spend close", &[vault]);
    }
}

fn main() {
    let mut results = BenchmarkResults::default();
    for size in &SIZES {
        let (net, mut timings) = (Localnet::start(), Timings::default());
        measure_tranche_vaults(&net, size, &mut timings);
        measure_spend_vaults(&net, size, &mut timings);
        for (command, samples) in timings.0 {
            results.record_median(&format!("{command}_{}_ms", size.name), samples);
        }
    }
    results.record_median("localnet_start_ms", (0..SAMPLE_COUNT).map(|_| measure_ms(Localnet::start)));
    results.record_value(
        "demo_ms",
        measure_ms(|| {
            run_command(Command::new(get_binary_path("tranchelock")).args(["demo", "--json"])).assert_success()
        }),
    );
    results.print();
}
