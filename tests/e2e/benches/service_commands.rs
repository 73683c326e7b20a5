//! Measures the service's commands and endpoints with 20 and 200 files of 10 kB per suite and submission, and the pin
//! commands with 5 and 50 pins. The `money` benchmark covers the vault commands that call no oracle.

use std::fs;

use serde_json::Value;
use tranchelock_archive::{Draft, Submission};
use tranchelock_e2e::{BenchmarkResults, CORRECT_SCRIPT, FundedAgent, Localnet, Oracle, measure_ms, run_command};
use tranchelock_oracle_client::{OraclePin, PayeePin, PinStore};
use tranchelock_rpc::Signer;
use tranchelock_types::Digest;

const RUN_COUNT: usize = 5;

type Timer<'a> = &'a mut dyn FnMut(&str, &mut dyn FnMut(usize));

fn measure_exchange(net: &Localnet, oracle: &Oracle, file_count: usize, measure: Timer) {
    let (api, sponsor, agent) = (oracle.create_api_client(), net.create_funded_user(), net.create_funded_user());
    agent.run_cli(&["oracle", "trust", &oracle.url]).assert_success();
    let write_padding = |get_suite_directory: &str| {
        (0..file_count).for_each(|n| drop(net.write_file(&format!("{get_suite_directory}/{n}.txt"), [b'a'; 10_000])))
    };
    let new_suite = |run| {
        write_padding(&format!("suite-{file_count}-{run}/public"));
        net.create_suite(&format!("suite-{file_count}-{run}"), "")
    };
    let suites: Vec<_> = (0..RUN_COUNT).map(new_suite).collect();
    let get_suite_directory = |run: usize| suites[run].trim_end_matches(".tar");
    write_padding("work");
    let (work, mut vaults, mut paid) = (net.write_submission("work", CORRECT_SCRIPT), Vec::new(), Value::Null);
    let output = |kind: &str, run: usize| format!("{work}-{kind}-{file_count}-{run}");

    // A different sponsor's uploads do not reuse cached check results.
    let uploader = net.create_unfunded_user();
    measure("oracle_upload", &mut |run| {
        drop(uploader.run_cli(&["oracle", "upload", &oracle.url, &suites[run]]).assert_success())
    });
    measure("suite_pack_through_oracle", &mut |run| {
        uploader
            .run_cli(&[
                "suite",
                "pack",
                get_suite_directory(run),
                "-o",
                &output("packed", run),
                "--oracle",
                &oracle.url,
            ])
            .assert_success();
    });
    measure("vault_create", &mut |run| vaults.push(oracle.create_vault(&sponsor, &agent.address, &[&suites[run]])));
    measure("vault_show", &mut |run| drop(agent.run_cli(&["vault", "show", &vaults[run]]).assert_success()));
    measure("vault_brief", &mut |run| {
        agent.run_cli(&["vault", "brief", &vaults[run], "-o", &output("brief", run)]).assert_success();
    });
    measure("attest", &mut |index| {
        let mut attest = oracle.operator.build_command("tranchelock-oracle");
        attest.args(["attest", "--vault", &vaults[index], "--suite", &suites[index], "--submission", &work]);
        run_command(attest.arg("--keypair").arg(&oracle.operator.key_file)).assert_success();
    });
    measure("submit", &mut |run| paid = agent.run_cli(&["submit", &vaults[run], &work]).assert_success());
    // Collects the newest release once beforehand, to exclude the wait for finality from the measurement.
    sponsor.run_cli(&["vault", "collect", &vaults[RUN_COUNT - 1], "-o", &output("final", 0)]).assert_success();
    measure("vault_collect", &mut |run| {
        sponsor.run_cli(&["vault", "collect", &vaults[run], "-o", &output("paid", run)]).assert_success();
    });

    let (packed, draft) =
        (fs::read(&suites[0]).unwrap(), Draft::read(get_suite_directory(0).as_ref()).unwrap().to_bytes());
    let target = |kind: &str, signer: &Signer, body: &[u8]| {
        format!("/v1/{kind}/{}/{}", signer.address(), Digest::compute_sha256(body))
    };
    let suite = target("suites", &sponsor.signer, &packed);
    for part in ["report", "brief"] {
        measure(&format!("get_{part}"), &mut |_| {
            assert_eq!(api.send_unsigned_get(&format!("{suite}/{part}")).status, 200)
        });
    }
    let (work, last_agent) =
        (Submission::read(work.as_ref()).unwrap(), FundedAgent::new(net, &agent.signer, &vaults[RUN_COUNT - 1]));
    let job = last_agent.format_job_path(work.bytes());
    let collected = format!("{}?release={}", job.replace("submissions", "work"), paid["signature"].as_str().unwrap());
    for (name, caller, target) in [
        ("suite", &sponsor, suite),
        ("draft", &uploader, target("drafts", &uploader.signer, &draft)),
        ("job", &agent, job),
        ("jobs", &agent, format!("/v1/submissions/{}", last_agent.vault)),
        ("work", &sponsor, collected),
    ] {
        measure(&format!("get_{name}"), &mut |_| assert_eq!(api.get(&caller.signer, &target).status, 200));
    }

    // Measures the time until the upload is stored. These run last, because their jobs occupy the worker.
    let funded_agents = oracle.create_funded_agents(net, &sponsor, &suites[0], RUN_COUNT);
    measure("put_submission", &mut |run| drop(funded_agents[run].upload_work(&api, work.bytes()).assert_success()));
    for (name, kind, body) in [("put_draft", "drafts", &draft), ("put_suite", "suites", &packed)] {
        measure(name, &mut |_| {
            let sponsor = Signer::generate();
            api.put(&sponsor, &target(kind, &sponsor, body), body).assert_success();
        });
    }
}

fn measure_pin_commands(net: &Localnet, oracle: &Oracle, count: usize, measure: Timer) {
    let user = net.create_funded_user();
    let (pins, addresses) =
        (PinStore::from_home(&user.home), Vec::from_iter((0..count).map(|_| Signer::generate().address())));
    for &address in &addresses {
        pins.trust_oracle(&OraclePin { oracle: address, url: oracle.url.parse().unwrap() }).unwrap();
        pins.trust_payee(&PayeePin { payee: address, owner: address }).unwrap();
    }
    let limits = "per_payment_cap = '1'\ndaily_cap = '1'\nweekly_cap = '1'\napproval_threshold = '1'\nallowlist = []";
    let policy = format!("agent = '{}'\nasset = 'SOL'\ndeposit = '1'\nexpires = '9d'\n{limits}", oracle.address);
    let created = user.run_cli(&["spend", "create", &net.write_file("policy.toml", policy)]).assert_success();
    for (kind, trusted) in [("oracle", oracle.url.as_str()), ("payee", created["vault"].as_str().unwrap())] {
        let command = |words: &[&str]| drop(user.run_cli(&[&[kind], words].concat()).assert_success());
        measure(&format!("{kind}_trust"), &mut |_| command(&["trust", trusted]));
        measure(&format!("{kind}_list"), &mut |_| command(&["list"]));
        measure(&format!("{kind}_forget"), &mut |run| command(&["forget", &addresses[run].to_string()]));
    }
}

fn main() {
    let (net, mut results) = (Localnet::start(), BenchmarkResults::default());
    let mut measure = |name: &str, operation: &mut dyn FnMut(usize)| {
        results.record_median(&format!("{name}_ms"), (0..RUN_COUNT).map(|run| measure_ms(|| operation(run))));
    };
    measure("init", &mut |_| drop(Oracle::init(net.create_unfunded_user(), &[])));
    for scale in [1, 10] {
        let (oracle, count, file_count) = (Oracle::start(&net), 5 * scale, 20 * scale);
        measure_pin_commands(&net, &oracle, count, &mut |name, operation| {
            measure(&format!("{name}_{count}_pins"), operation)
        });
        measure_exchange(&net, &oracle, file_count, &mut |name, operation| {
            measure(&format!("{name}_{file_count}_files"), operation)
        });
    }
    let oracle = Oracle::start(&net);
    let (api, identity) =
        (oracle.create_api_client(), format!("/v1/identity?challenge={}", Digest::compute_sha256(b"")));
    for (name, target) in [
        ("info", "/v1/info"),
        ("identity", &identity),
        ("health", "/healthz"),
        ("readiness", "/readyz"),
        ("openapi", "/openapi.json"),
    ] {
        measure(&format!("get_{name}"), &mut |_| assert_eq!(api.send_unsigned_get(target).status, 200));
    }
    results.print();
}
