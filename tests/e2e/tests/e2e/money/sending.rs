//! Tests transaction sending with dropped requests, rate limits, inflated priority fees and incomplete history.

use std::{collections::HashSet, process::Stdio, sync::mpsc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tranchelock_e2e::{ChildGuard, Fault, FaultyNode, Localnet, run_command};
use tranchelock_rpc::Signer;

use super::{SOL, SpendVaultFixture};

fn count_distinct_transactions(node: &FaultyNode) -> usize {
    node.list_calls("sendTransaction").iter().map(|params| params[0].to_string()).collect::<HashSet<_>>().len()
}

#[test]
fn dropped_or_unacknowledged_transaction_is_resent_unchanged() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    let (mut send_count, mut lookup_count) = (0, 0);
    let node = FaultyNode::start(&net.url, move |method, _| {
        send_count += u32::from(method == "sendTransaction");
        lookup_count += u32::from(method == "getSignatureStatuses");
        match (method, send_count) {
            ("sendTransaction", 1) => Fault::Status(503),
            ("sendTransaction", _) => Fault::StatusAfter(502),
            ("getSignatureStatuses", _) if lookup_count % 2 == 1 => Fault::Status(429),
            _ => Fault::None,
        }
    });
    fixture.pay_invoice_as(&fixture.agent.with_rpc_url(&node.url), "0.5", "a").assert_success();
    assert!(node.list_calls("sendTransaction").len() > 1);
    assert_eq!((count_distinct_transactions(&node), fixture.fetch_payee_balance()), (1, SOL / 2));
}

#[test]
fn priority_fee_is_capped() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    let node = FaultyNode::start(&net.url, |method, _| match method {
        "getRecentPrioritizationFees" => Fault::Result(json!([{"slot": 1, "prioritizationFee": u64::MAX}])),
        _ => Fault::None,
    });
    fixture.pay_invoice_as(&fixture.agent.with_rpc_url(&node.url), "0.5", "a").assert_success();
    let fee = 100 * SOL - net.fetch_lamports(&fixture.agent.address);
    assert!((104_000..=105_000).contains(&fee), "{fee}");
}

#[test]
fn payment_killed_during_send_executes_exactly_once() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    for (id, is_forwarded) in [("lost", false), ("landed", true)] {
        let (sender, receiver) = mpsc::channel();
        let node = FaultyNode::start(&net.url, move |method, _| match method {
            "sendTransaction" if is_forwarded => {
                let sender = sender.clone();
                Fault::Edit(Box::new(move |_| sender.send(()).unwrap_or_default()))
            }
            "sendTransaction" => {
                sender.send(()).unwrap_or_default();
                Fault::Status(503)
            }
            "getSignatureStatuses" => Fault::Status(503),
            _ => Fault::None,
        });
        let mut pay = fixture.build_pay_command(&fixture.agent.with_rpc_url(&node.url), "0.5", id);
        let process = ChildGuard(pay.arg("--yes").stderr(Stdio::null()).spawn().unwrap());
        receiver.recv().unwrap();
        drop(process);
        if !is_forwarded {
            // The retry may create a new transaction, so it requires confirmation.
            run_command(&mut fixture.build_pay_command(&fixture.agent, "0.5", id)).assert_error(1, "NotConfirmed");
        }
        assert_eq!(fixture.pay_invoice("0.5", id).assert_success()["status"], "paid");
    }
    assert_eq!(fixture.fetch_payee_balance(), SOL);
}

#[test]
fn incomplete_node_history_does_not_cause_duplicate_payment() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    // The proxy forwards the payment, then reports its signature as unknown and its blockhash as expired.
    let (chain, runtime) = (net.chain.clone(), tokio::runtime::Runtime::new().unwrap());
    let (payee, handle) = (fixture.payee, runtime.handle().clone());
    let node = FaultyNode::start(&net.url, move |method, _| {
        let edit = |edit: fn(&mut Value)| Fault::Edit(Box::new(edit));
        let is_paid = || {
            let (chain, (sender, receiver)) = (chain.clone(), mpsc::channel());
            handle.spawn(async move { sender.send(chain.rpc.fetch_accounts([payee]).await.unwrap()[0].is_some()) });
            receiver.recv().unwrap()
        };
        match method {
            "getEpochInfo" if is_paid() => Fault::Result(
                json!({"absoluteSlot": 0, "blockHeight": u64::MAX, "epoch": 0, "slotIndex": 0, "slotsInEpoch": 1}),
            ),
            "getSignatureStatuses" => edit(|result| result["value"] = json!([null])),
            "getSignaturesForAddress" => Fault::Result(json!([])),
            _ => Fault::None,
        }
    });
    for _ in 0..2 {
        fixture.pay_invoice_as(&fixture.agent.with_rpc_url(&node.url), "0.5", "a").assert_error(3, "HistoryIncomplete");
    }
    assert_eq!(fixture.pay_invoice("0.5", "a").assert_success()["status"], "paid");
    assert_eq!((count_distinct_transactions(&node), fixture.fetch_payee_balance()), (1, SOL / 2));
}

#[test]
fn approval_with_truncated_log_is_not_reported_expired() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    for id in ["direct", "through another program"] {
        fixture.pay_invoice("0.8", id).assert_success();
    }
    let approvals = ["0", "1"]
        .map(|sequence| fixture.run_owner_command("approve", &[sequence]).assert_success()["signature"].clone());
    net.advance_clock("4d");
    let node = FaultyNode::start(&net.url, move |method, params| {
        let approval = approvals.iter().position(|approval| method == "getTransaction" && *approval == params[0]);
        let Some(approval) = approval else { return Fault::None };
        Fault::Edit(Box::new(move |result| {
            result["meta"]["logMessages"] = json!(["Log truncated"]);
            if approval == 1 {
                let mut bytes = BASE64_STANDARD.decode(result["transaction"][0].as_str().unwrap()).unwrap();
                let program = bytes.windows(32).position(|key| key == tranche_lock::ID.as_ref()).unwrap();
                bytes[program] ^= 1;
                result["transaction"][0] = json!(BASE64_STANDARD.encode(bytes));
            }
        }))
    });
    let agent = fixture.agent.with_rpc_url(&node.url);
    assert_eq!(fixture.pay_invoice_as(&agent, "0.8", "direct").assert_success()["status"], "paid");
    fixture.pay_invoice_as(&agent, "0.8", "through another program").assert_error(3, "HistoryIncomplete");
}

#[test]
fn interrupted_policy_change_does_not_grant_new_agent_old_limits() {
    let net = Localnet::start();
    let (fixture, new_agent) = (SpendVaultFixture::create(&net, "SOL"), Signer::generate().address().to_string());
    let payees = Vec::from_iter((0..31).map(|_| Signer::generate().address()));
    let policy = fixture.format_policy("SOL", &payees).replace(&fixture.agent.address.to_string(), &new_agent);
    let policy = policy.replace(&fixture.payee.to_string(), &payees[0].to_string());
    let policy = net.write_file("next.toml", policy.replace("daily_cap = \"2\"", "daily_cap = \"0.1\""));
    let mut has_sent = false;
    let node = FaultyNode::start(&net.url, move |method, _| {
        has_sent |= method == "sendTransaction";
        if has_sent && method == "simulateTransaction" { Fault::Status(503) } else { Fault::None }
    });
    let owner = fixture.owner.with_rpc_url(&node.url);
    owner.run_cli(&["spend", "set-policy", &fixture.vault, &policy]).assert_error(3, "NodeUnavailable");

    let show_vault = || fixture.run_owner_command("show", &[]).assert_success();
    assert_eq!(
        (&show_vault()["agent"], &show_vault()["allowlist"]),
        (&json!(fixture.agent.address.to_string()), &json!([]))
    );
    fixture.run_owner_command("set-policy", &[&policy]).assert_success();
    assert_eq!((&show_vault()["agent"], &show_vault()["daily_cap"]), (&json!(new_agent), &json!("0.1")));
}
