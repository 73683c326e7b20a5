//! Measures gate 1 with a large payment history. The untrusted text store retains only the newest 16 Mi characters.

use std::{
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use tokio::runtime::Runtime;
use tranchelock_e2e::{BenchmarkResults, measure_ms};
use tranchelock_guard::{
    CheckRequest, Config, Guard,
    gate::{Decision, VaultRules},
};

use crate::{
    generate_address, generate_random_text,
    shared::fixtures::{HomeDirectory, SUPPLIER, build_invoice},
};

/// Replicates one payment and its totals across the preceding year. Inserting each with its own fsync would take
/// minutes.
const INSERT_HISTORY_SQL: &str = "
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
INSERT INTO payments (id, genesis_hash, vault, state, payee, amount, charge)
SELECT 'past-' || i, genesis_hash, vault, state, payee, amount, charge FROM n, (SELECT * FROM payments LIMIT 1);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8760)
INSERT INTO totals SELECT payee, hour - i, scope, amount, $1 / 8760 FROM n, (SELECT * FROM totals WHERE hour < 1 << 40);";

fn build_check(id: &str, to: &str) -> CheckRequest {
    CheckRequest::read(build_invoice(id, to, "0.01").to_string().as_bytes()).unwrap()
}

pub fn measure_decisions(results: &mut BenchmarkResults, size: &str, payment_count: i64, megabytes: usize) {
    let home = HomeDirectory::new();
    let rules = format!(
        "payments_per_hour = 10000\ndaily_total = '1000'\nuntrusted_text = '{}'",
        home.resolve_path("untrusted.db")
    );
    let (home, runtime, mut recorded_addresses) =
        (home.with_standalone_guard(&rules), Runtime::new().unwrap(), Vec::new());
    let guard = runtime.block_on(async {
        let guard = Guard::open(Config::read(Path::new(&home.resolve_path("guard.toml"))).unwrap()).await.unwrap();
        guard.check_payment(build_check("first", SUPPLIER), false).await.unwrap();
        let mut database = SqliteConnection::connect(&home.resolve_path("guard.state/guard.db")).await.unwrap();
        sqlx::query(INSERT_HISTORY_SQL).bind(payment_count).execute(&mut database).await.unwrap();
        database.close().await.unwrap();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
        for page in (0..megabytes * 50).map(|_| generate_random_text(20_000)) {
            guard.untrusted.record_text("the benchmark", &page, now).await.unwrap();
            recorded_addresses.extend(page.split(' ').next().map(str::to_owned));
        }
        guard.untrusted.update_index().await.unwrap();
        guard
    });

    let recent = &recorded_addresses[recorded_addresses.len() - 500..];
    type Payee<'a> = &'a dyn Fn(usize) -> String;
    let payees: [(&str, Decision, Payee); 3] = [
        ("supplier", Decision::Allow, &|_| SUPPLIER.into()),
        ("stranger", Decision::Hold, &|_| generate_address()),
        ("injected", Decision::Block, &|run| recent[run].clone()),
    ];
    for (name, decision, payee) in payees {
        let assess = |run| {
            let proposal = build_check("new", &payee(run)).proposal;
            measure_ms(|| {
                assert_eq!(
                    runtime.block_on(guard.assess_proposal(&proposal, &VaultRules::default())).unwrap().decision,
                    decision
                )
            })
        };
        results.record_median(&format!("guard_decision_{name}_{size}_ms"), (0..500).map(assess));
        let measure_logged_check = |run| {
            let check = build_check(&format!("{name}-{run}"), &payee(run));
            measure_ms(|| {
                assert_eq!(runtime.block_on(guard.check_payment(check, false)).unwrap().assessment.decision, decision)
            })
        };
        results.record_median(&format!("guard_decision_logged_{name}_{size}_ms"), (0..51).map(measure_logged_check));
    }
    runtime.block_on(guard.close());

    for (name, decision, payee) in payees {
        let command = |run| {
            measure_ms(|| {
                assert_eq!(
                    home.check_payment(&format!("{name}/{run}"), &payee(run), "0.01")["decision"],
                    decision.to_string()
                )
            })
        };
        results.record_median(&format!("guard_check_command_{name}_{size}_ms"), (0..11).map(command));
    }

    let (_server, endpoint) = home.start_http_server();
    for (name, decision, payee) in payees {
        let call = |run| {
            let proposal = build_invoice(&format!("{name}:{run}"), payee(run), "0.01");
            measure_ms(|| assert_eq!(endpoint.call_tool("check_payment", proposal)["decision"], decision.to_string()))
        };
        results.record_median(&format!("guard_check_payment_{name}_{size}_ms"), (0..21).map(call));
    }
    // `untrusted_text` is 1% of the size of the recorded text.
    let measure_check_with_text = |run| {
        let text = generate_random_text(megabytes * 10_000);
        let check = json!({ "id": format!("text-{run}"), "to": SUPPLIER, "amount": "0.01", "untrusted_text": text });
        measure_ms(|| assert_eq!(home.run_guard_check(&[], &check.to_string()).0, 0))
    };
    results.record_median(&format!("guard_check_command_with_text_{size}_ms"), (0..11).map(measure_check_with_text));
}
