//! Measures the MCP tools over HTTP and the owner's commands, on localnet.

use serde_json::json;
use tranchelock_e2e::{BenchmarkResults, CORRECT_SCRIPT, Localnet, Oracle, measure_ms};

use crate::{
    generate_address, generate_random_text,
    shared::fixtures::{Actors, HomeDirectory, build_invoice},
};

/// Measures the operations that scale with the payee count. Each payee has one intent.
pub fn measure_setup(results: &mut BenchmarkResults) {
    let actors = Actors::start();
    let (wallet, key) = (actors.create_wallet(), actors.agent.key_file.to_str().unwrap());
    let home = &wallet.home;
    for payee_count in [3, 30] {
        let (policy, allowlist) =
            (home.read_file("policy.toml"), Vec::from_iter((0..payee_count).map(|_| generate_address())));
        home.write_file(
            "policy.toml",
            &format!("{}allowlist = {allowlist:?}", policy.split("allowlist").next().unwrap()),
        );
        wallet.run_as_owner("set-policy", &[&home.resolve_path("policy.toml")]).assert_success();
        let init = |_| {
            std::fs::remove_file(home.resolve_path("guard.toml")).unwrap();
            measure_ms(|| {
                home.run_cli(&["guard", "init", &wallet.vault, "-k", key, "-u", &actors.net.url]).assert_success()
            })
        };
        results.record_median(&format!("guard_init_{payee_count}_payees_ms"), (0..5).map(init));
        let start = |_| measure_ms(|| home.start_http_server());
        results.record_median(&format!("guard_mcp_serve_start_{payee_count}_payees_ms"), (0..5).map(start));
        let (_server, endpoint) = home.start_http_server();
        let show = || assert!(endpoint.call_tool("get_allowance", json!({}))["intents"][payee_count - 1].is_object());
        results
            .record_median(&format!("guard_get_allowance_{payee_count}_payees_ms"), (0..21).map(|_| measure_ms(show)));
    }
}

pub fn measure_spending(results: &mut BenchmarkResults) {
    let actors = Actors::start();
    let wallet = actors.create_wallet().with_recurring_intents();
    let home = &wallet.home;
    home.edit_config("\nlive =", "\npayments_per_hour = 10000\nlive =");
    home.edit_config("max_amount = \"1\"", "max_amount = '0.001'");
    let mut measure = |name: &str, run_count: usize, operation: &dyn Fn(usize)| {
        results.record_median(&format!("guard_{name}_ms"), (0..run_count).map(|run| measure_ms(|| operation(run))));
    };
    let run = |arguments: &[&str]| drop(home.run_cli(arguments).assert_success());

    let (_server, endpoint) = home.start_http_server();
    let propose = |id: String, to: String, amount, status| {
        assert_eq!(endpoint.call_tool("propose_payment", build_invoice(&id, to, amount))["status"], status)
    };
    for (receipts, additional_count) in [(20, 20), (200, 180)] {
        measure(&format!("propose_paid_{receipts}_receipts"), additional_count, &|n| {
            propose(format!("{receipts}-{n}"), wallet.supplier.to_string(), "0.001", "paid")
        });
        measure(&format!("get_payment_{receipts}_receipts"), 21, &|_| {
            assert_eq!(endpoint.call_tool("get_payment", json!({ "id": "20-0" }))["status"], "paid")
        });
        measure(&format!("get_allowance_{receipts}_receipts"), 21, &|_| {
            assert_eq!(endpoint.call_tool("get_allowance", json!({}))["live"], true)
        });
        measure(&format!("audit_verify_{receipts}_receipts"), 3, &|_| run(&["audit", "verify"]));
        measure(&format!("audit_export_{receipts}_receipts"), 3, &|n| {
            run(&["audit", "export", "--output", &format!("{receipts}-{n}.csv")])
        });
    }
    measure("propose_blocked", 21, &|n| propose(n.to_string(), generate_address(), "x", "blocked"));
    // Each iteration approves or rejects the ten oldest holds.
    for (holds, first) in [(10, 1), (100, 11)] {
        measure(&format!("propose_held_{holds}_holds"), holds, &|n| {
            propose(format!("held-{holds}-{n}"), wallet.supplier.to_string(), "0.002", "held")
        });
        measure(&format!("holds_{holds}_holds"), 5, &|_| run(&["guard", "holds"]));
        measure(&format!("approve_{holds}_holds"), 5, &|n| {
            run(&["guard", "approve", "--yes", &(first + n).to_string()])
        });
        measure(&format!("reject_{holds}_holds"), 5, &|n| run(&["guard", "reject", &(first + 5 + n).to_string()]));
    }
}

pub fn measure_earning(results: &mut BenchmarkResults) {
    let net = Localnet::start();
    let (oracle, agent, suite) = (Oracle::start(&net), net.create_funded_user(), net.create_suite("suite", ""));
    let (home, sponsor) = (HomeDirectory::create_for_earning(&net, &agent), net.create_funded_user());
    let [small_vault, vault] =
        [2, 16].map(|milestones| oracle.create_vault(&sponsor, &agent.address, &vec![suite.as_str(); milestones]));
    home.run_cli(&["oracle", "trust", &oracle.url, "--yes", "--url", &net.url]).assert_success();
    let (_server, endpoint) = home.start_http_server();
    for (milestones, vault) in [(2, &small_vault), (16, &vault)] {
        let show = || assert_eq!(endpoint.call_tool("get_tranche_vault", json!({ "vault": vault }))["state"], "live");
        let name = format!("guard_get_tranche_vault_{milestones}_milestones_ms");
        results.record_median(&name, (0..21).map(|_| measure_ms(show)));
    }
    let write_work = |kilobytes: usize| {
        net.write_file("work/notes.txt", generate_random_text(kilobytes * 1000));
        net.write_submission("work", CORRECT_SCRIPT)
    };
    for kilobytes in [100, 1000] {
        let submit = |_| {
            write_work(kilobytes);
            measure_ms(|| {
                assert_eq!(
                    endpoint.call_tool("submit_work", json!({ "vault": vault, "directory": "." }))["released"],
                    true
                )
            })
        };
        results.record_median(&format!("guard_submit_work_{kilobytes}kb_ms"), (0..3).map(submit));
    }
    let release = |_| {
        let proof = agent
            .run_cli(&["submit", &vault, &write_work(1), "--oracle", &oracle.url, "--no-release"])
            .assert_success();
        measure_ms(|| assert_eq!(endpoint.call_tool("release_tranche", proof)["released"], true))
    };
    results.record_median("guard_release_tranche_ms", (0..3).map(release));
}
