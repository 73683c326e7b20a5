//! Tests crash recovery by killing the server at each successive RPC request.

use std::{
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use serde_json::json;
use tranchelock_e2e::{ChildGuard, Fault, FaultyNode};

use super::fixtures::{Actors, SOL, append_unsealed_entry, build_invoice, summarize_response, wait_until_true};

#[test]
fn crash_at_any_request_pays_at_most_once_and_records_outcome() {
    const AMOUNT: u64 = SOL / 100;
    let actors = Actors::start();
    let wallet = actors.create_wallet().with_recurring_intents();
    let node = FaultyNode::start(&actors.net.url, |_, _| Fault::None);
    wallet.home.edit_config(&actors.net.url, &node.url);
    wallet.home.edit_config("\nlive =", "\npayments_per_hour = 1000\nlive =");

    let (mut server, mut endpoint) = wallet.home.start_http_server();
    let (mut outcomes, mut paid_count) = (Vec::new(), 0);
    // The last iteration kills the server at the first `getSignatureStatuses`. All later requests repeat that call.
    while !outcomes.iter().any(|(method, _)| method == "getSignatureStatuses") {
        let (id, server_to_kill, crash_method) =
            (paid_count.to_string(), Mutex::new(Some(server)), Arc::new(Mutex::new(String::new())));
        let (mut remaining_requests, crash_method_writer) = (paid_count, crash_method.clone());
        node.set_rule(move |method, _| {
            if remaining_requests > 0 && method != "getSignatureStatuses" {
                remaining_requests -= 1;
                return Fault::None;
            }
            if server_to_kill.lock().unwrap().take().is_some() {
                *crash_method_writer.lock().unwrap() = method.to_owned();
            }
            Fault::Status(502)
        });
        assert_eq!(endpoint.try_call_tool("propose_payment", build_invoice(&id, wallet.supplier, "0.01")), None);
        node.set_rule(|_, _| Fault::None);

        (server, endpoint) = wallet.home.start_http_server();
        let recorded_status =
            endpoint.call_tool("get_payment", json!({ "id": id }))["status"].as_str().unwrap().to_owned();
        match recorded_status.as_str() {
            "paid" => assert_eq!(wallet.fetch_supplier_balance(), (paid_count + 1) * AMOUNT),
            "not_paid" => assert_eq!(wallet.fetch_supplier_balance(), paid_count * AMOUNT),
            other => assert_eq!(other, "unknown"),
        }
        assert_eq!(
            summarize_response(&endpoint.call_tool("propose_payment", build_invoice(&id, wallet.supplier, "0.01"))),
            "paid"
        );
        paid_count += 1;
        assert_eq!(wallet.fetch_supplier_balance(), paid_count * AMOUNT);
        outcomes.push((crash_method.lock().unwrap().clone(), recorded_status));
    }

    assert!(outcomes.contains(&("getLatestBlockhash".into(), "not_paid".into())), "{outcomes:?}");
    assert!(outcomes.iter().any(|(method, _)| method == "sendTransaction"), "{outcomes:?}");
    let spent = &endpoint.call_tool("get_allowance", json!({}))["intents"][0]["spent"]["ever"];
    assert_eq!(*spent, tranchelock_types::Asset::SOL.format_decimal(paid_count * AMOUNT));
    assert_eq!(wallet.home.run_cli(&["audit", "verify"]).assert_success()["receipts_found_on_chain"], paid_count);
}

#[test]
fn pending_payment_is_resolved_without_its_journal() {
    let actors = Actors::start();
    let wallet = actors.create_wallet().with_recurring_intents();
    let node = FaultyNode::start(&actors.net.url, |_, _| Fault::None);
    wallet.home.edit_config(&actors.net.url, &node.url);
    let ((server, endpoint), proposal) = (wallet.home.start_http_server(), build_invoice("1", wallet.supplier, "0.1"));
    let mut server_to_kill = Some(server);
    node.set_rule(move |method, _| {
        drop(server_to_kill.take_if(|_| method == "getSignatureStatuses"));
        Fault::None
    });
    assert_eq!(endpoint.try_call_tool("propose_payment", proposal.clone()), None);

    std::fs::remove_file(wallet.home.resolve_path("journal.sqlite")).unwrap();
    let response = wallet.home.start_http_server().1.call_tool("propose_payment", proposal);
    assert_eq!(json!([response["status"], response["repeated"]]), json!(["paid", true]));
    assert_eq!(wallet.fetch_supplier_balance(), SOL / 10);
}

#[test]
fn guard_with_other_journal_does_not_release_payment_in_progress() {
    let actors = Actors::start();
    let wallet = actors.create_wallet();
    wallet.home.edit_config("\nlive =", "\njournal = 'other.sqlite'\nlive =");
    let (_other_server, other_endpoint) = wallet.home.start_http_server();
    let (mut other_endpoint, (sender, other_status)) = (Some(other_endpoint), mpsc::channel());
    // The payment is reserved, and not yet signed, during `getLatestBlockhash`.
    let node = FaultyNode::start(&actors.net.url, move |method, _| {
        if let Some(endpoint) = other_endpoint.take_if(|_| method == "getLatestBlockhash") {
            let sender = sender.clone();
            thread::spawn(move || sender.send(endpoint.call_tool("get_payment", json!({ "id": "1" }))));
            thread::sleep(Duration::from_secs(2));
        }
        Fault::None
    });
    wallet.home.edit_config("\njournal =", "\n# journal =");
    wallet.home.edit_config(&actors.net.url, &node.url);

    let response =
        wallet.home.start_http_server().1.call_tool("propose_payment", build_invoice("1", wallet.supplier, "0.1"));
    assert_eq!([summarize_response(&response), summarize_response(&other_status.recv().unwrap())], ["paid", "paid"]);
    assert_eq!(wallet.fetch_supplier_balance(), SOL / 10);
}

#[test]
fn resent_journal_transaction_is_not_paid_again_by_guard_with_other_journal() {
    let actors = Actors::start();
    let wallet = actors.create_wallet().with_recurring_intents();
    let node = FaultyNode::start(&actors.net.url, |_, _| Fault::None);
    wallet.home.edit_config(&actors.net.url, &node.url);
    // The node may drop the request of a killed client, so `kill_method` must follow any request that has to arrive.
    let kill_after_send = |process: ChildGuard, kill_method: &'static str| {
        let (mut process, mut has_sent) = (Some(process), false);
        node.set_rule(move |method, _| {
            has_sent |= method == "sendTransaction";
            process.take_if(|_| has_sent && method == kill_method).map_or(Fault::None, |_| Fault::Status(502))
        });
    };

    // A guard with another ledger leaves a signed, unsent transaction in the journal.
    let proposal = build_invoice("1", wallet.supplier, "0.1");
    wallet.home.edit_config("\nlive =", "\nstate = 'other.state'\nlive =");
    let (server, endpoint) = wallet.home.start_http_server();
    kill_after_send(server, "sendTransaction");
    assert_eq!(endpoint.try_call_tool("propose_payment", proposal.clone()), None);

    wallet.home.edit_config("\nstate =", "\n# state =");
    let (server, endpoint) = wallet.home.start_http_server();
    kill_after_send(server, "getSignatureStatuses");
    assert_eq!(endpoint.try_call_tool("propose_payment", proposal.clone()), None);
    wait_until_true(|| wallet.fetch_supplier_balance() == SOL / 10);

    wallet.home.edit_config("\nlive =", "\njournal = 'other.sqlite'\nlive =");
    let response = wallet.home.start_http_server().1.call_tool("propose_payment", proposal);
    assert_eq!(json!([response["status"], response["repeated"]]), json!(["paid", true]));
    assert_eq!(wallet.fetch_supplier_balance(), SOL / 10);
}

#[test]
fn ledger_write_failure_reports_unknown_instead_of_blocked() {
    let actors = Actors::start();
    let wallet = actors.create_wallet();
    let mut ledger = Some(wallet.home.resolve_path("guard.state/guard.db"));
    let node = FaultyNode::start(&actors.net.url, move |method, _| {
        if let Some(path) = ledger.take_if(|_| method == "sendTransaction") {
            std::thread::spawn(move || append_unsealed_entry(&path)).join().unwrap();
        }
        Fault::None
    });
    wallet.home.edit_config(&actors.net.url, &node.url);
    let (_server, endpoint) = wallet.home.start_http_server();
    for _ in 0..2 {
        let response = endpoint.call_tool("propose_payment", build_invoice("1", wallet.supplier, "0.1"));
        assert_eq!(summarize_response(&response), "unknown LogRewritten");
        assert_eq!(wallet.fetch_supplier_balance(), SOL / 10);
    }
}
