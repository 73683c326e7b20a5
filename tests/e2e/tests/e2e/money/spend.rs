use std::thread;

use serde_json::json;
use solana_pubkey::Pubkey;
use tranche_lock::state::Payment;
use tranchelock_e2e::{Localnet, run_command};
use tranchelock_rpc::Signer;
use tranchelock_sdk::spend::fetch_spend_vault;

use super::{SOL, SpendVaultFixture, TOKEN, to_owned_string};

#[test]
fn repeated_and_concurrent_pay_calls_pay_invoice_once() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    let responses = thread::scope(|scope| {
        let fixture = &fixture;
        let calls = ["inv-1", "INV-1 ", "inv-1", "inv-2"]
            .map(|id| scope.spawn(move || fixture.pay_invoice("0.4", id).assert_success()));
        calls.map(|call| call.join().unwrap())
    });
    assert_eq!(responses.iter().filter(|response| response["repeated"] == false).count(), 2);
    assert_eq!(responses[0]["signature"], responses[1]["signature"]);
    fixture.pay_invoice("0.3", "inv-1").assert_error(2, "InvoiceConflict");
    assert_eq!(fixture.fetch_payee_balance(), 8 * SOL / 10);
}

#[test]
fn invoice_id_ignores_case_and_unicode_normalization() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    for equivalent_ids in
        [["März", "MÄRZ", "Ma\u{308}rz"], ["Straße", "STRASSE", "strasse"], ["Λόγος", "ΛΌΓΟΣ", "λόγοσ"]]
    {
        assert_eq!(
            equivalent_ids.map(|id| fixture.pay_invoice("0.1", id).assert_success()["repeated"].clone()),
            [false, true, true]
        );
    }
    assert_eq!(fixture.pay_invoice("0.1", "Marz").assert_success()["repeated"], false);
    assert_eq!(fixture.fetch_payee_balance(), 4 * SOL / 10);
}

#[test]
fn empty_home_variable_uses_default_journal() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    for directory in [&fixture.agent.home, &fixture.owner.home] {
        let mut pay = fixture.build_pay_command(&fixture.agent, "0.1", "a");
        run_command(
            pay.arg("--yes").env("TRANCHELOCK_HOME", "").env("HOME", net.get_directory()).current_dir(directory),
        )
        .assert_success();
    }
    assert_eq!(fixture.fetch_payee_balance(), SOL / 10);
}

#[test]
fn cap_error_reports_remaining_allowance_and_allowance_recovers() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, &net.mint.to_string());
    for id in ["a", "b", "c", "d"] {
        fixture.pay_invoice("0.45", id).assert_success();
    }
    let message = fixture.pay_invoice("0.3", "e").assert_error(1, "DailyCapExceeded");
    assert!(
        message.contains("remaining allowance is 0.2 tokens") && message.contains("increases to 2 tokens"),
        "{message}"
    );
    fixture.pay_invoice("1.1", "e").assert_error(1, "PerPaymentCapExceeded");
    fixture.pay_invoice_as(&fixture.owner, "0.1", "e").assert_error(1, "NotAgent");
    let details = fixture.run_owner_command("show", &[]).assert_success();
    assert_eq!((&details["spendable_now"], &details["spent_daily"]), (&json!("0.2"), &json!("1.8")));
    assert_eq!(details["labels"][fixture.payee.to_string()], "Hosting");

    net.advance_clock("25h");
    fixture.pay_invoice("0.3", "e").assert_success();
    assert_eq!(net.fetch_token_balance(&fixture.payee), 21 * TOKEN / 10);
}

#[test]
fn payment_over_threshold_requires_owner_approval() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    for id in ["yes", "no", "never"] {
        assert_eq!(fixture.pay_invoice("0.8", id).assert_success()["status"], "requested");
    }
    assert_eq!(fixture.run_owner_command("requests", &[]).assert_success()["requests"].as_array().unwrap().len(), 3);
    fixture.agent.run_cli(&["spend", "approve", &fixture.vault, "0"]).assert_error(1, "NotOwner");
    assert_eq!(fixture.fetch_payee_balance(), 0);

    let approval = fixture.run_owner_command("approve", &["0"]).assert_success();
    fixture.run_owner_command("approve", &["0"]).assert_error(1, "RequestNotFound");
    fixture.run_owner_command("reject", &["1"]).assert_success();
    net.advance_clock("4d");
    assert_eq!(fixture.pay_invoice("0.8", "yes").assert_success()["signature"], approval["signature"]);
    fixture.pay_invoice("0.8", "no").assert_error(1, "RequestRejected");
    fixture.pay_invoice("0.8", "never").assert_error(1, "RequestExpired");
    assert_eq!(fixture.fetch_payee_balance(), 8 * SOL / 10);
}

#[test]
fn show_lists_rejected_payment_sent_without_preflight() {
    let net = Localnet::start();
    let fixture = SpendVaultFixture::create(&net, "SOL");
    let (agent, unlisted_payee) = (&fixture.agent, Signer::generate().address());
    let spend_vault = net.block_on(fetch_spend_vault(&net.chain, &fixture.vault.parse().unwrap())).unwrap();
    let payment = Payment {
        created_slot: spend_vault.vault.state.created_slot,
        sequence: 0,
        payee: unlisted_payee,
        amount: SOL / 4,
    };
    let spend = spend_vault.create_instruction_builder(&net.chain).build_spend(agent.address, payment);
    let error = net.send_unchecked_transaction(&[spend], &agent.signer).unwrap_err();
    assert!(error.to_string().starts_with("PayeeNotAllowed"), "{error}");

    let rejected_payment = &fixture.run_owner_command("show", &[]).assert_success()["refused"][0];
    assert_eq!(
        [&rejected_payment["error"], &rejected_payment["amount"], &rejected_payment["payee"]].map(to_owned_string),
        ["PayeeNotAllowed", "0.25", &unlisted_payee.to_string()]
    );
    assert_eq!(net.fetch_lamports(&unlisted_payee), 0);
}

#[test]
fn owner_can_pause_set_policy_withdraw_and_close() {
    let net = Localnet::start();
    let (mint, new_agent) = (net.mint.to_string(), net.create_funded_user());
    let fixture = SpendVaultFixture::create(&net, &mint);
    fixture.pay_invoice("0.5", "before").assert_success();
    fixture.run_owner_command("pause", &[]).assert_success();
    fixture.pay_invoice("0.5", "paused").assert_error(1, "VaultPaused");
    fixture.run_owner_command("resume", &[]).assert_success();

    // Covers replacing the full allowlist, and changing the agent with the largest update that fits in one transaction.
    for (count, agent) in [(24, &new_agent), (31, &new_agent), (31, &fixture.agent)] {
        let payees: Vec<Pubkey> = (0..count).map(|_| Signer::generate().address()).collect();
        let policy = fixture.format_policy(&mint, &payees);
        let policy = policy.replace(&fixture.agent.address.to_string(), &agent.address.to_string());
        fixture.run_owner_command("set-policy", &[&net.write_file("next.toml", policy)]).assert_success();
        let details = fixture.run_owner_command("show", &[]).assert_success();
        assert_eq!(details["allowlist"].as_array().unwrap().len(), count + 1);
        assert_eq!(
            [&details["agent"], &details["spent_daily"]].map(to_owned_string),
            [agent.address.to_string(), "0.5".into()]
        );
    }

    fixture.run_owner_command("deposit", &["--amount", "5"]).assert_success();
    fixture.run_owner_command("withdraw", &["--amount", "15"]).assert_error(1, "InsufficientFunds");
    fixture.run_owner_command("withdraw", &["--amount", "4"]).assert_success();
    fixture.run_owner_command("close", &[]).assert_success();
    assert_eq!(net.fetch_token_balance(&fixture.owner.address), 9_995 * TOKEN / 10);

    net.fund_address(&fixture.vault.parse().unwrap());
    assert_eq!(fixture.run_owner_command("withdraw", &["--all"]).assert_success()["amount"], "100");
    assert_eq!(fixture.run_owner_command("withdraw", &["--all", "--asset", &mint]).assert_success()["amount"], "1000");
}

#[test]
fn spend_create_accepts_full_allowlist_and_funds_agent() {
    let net = Localnet::start();
    let mint = net.mint.to_string();
    let fixture = SpendVaultFixture { agent: net.create_unfunded_user(), ..SpendVaultFixture::create(&net, "SOL") };
    let payees: Vec<Pubkey> = (0..31).map(|_| Signer::generate().address()).collect();
    let policy = net.write_file("full.toml", fixture.format_policy(&mint, &payees));
    let created = fixture.owner.run_cli(&["spend", "create", &policy, "--fund-agent", "0.01"]).assert_success();
    assert_eq!(net.fetch_lamports(&fixture.agent.address), SOL / 100);

    let listed = fixture.agent.run_cli(&["spend", "list"]).assert_success();
    assert_eq!(listed["vaults"][0]["vault"], created["vault"]);
    assert_eq!(listed["vaults"][0]["allowlist"].as_array().unwrap().len(), 32);
}

#[test]
fn payment_includes_memo_and_reference() {
    let net = Localnet::start();
    let (fixture, reference) = (SpendVaultFixture::create(&net, "SOL"), Signer::generate().address());
    let (payee, memo) = (fixture.payee.to_string(), "order 7 \u{1b}[31m");
    let pay = |amount, id| {
        let invoice = ["--amount", amount, "--id", id, "--memo", memo, "--reference", &reference.to_string()];
        fixture
            .agent
            .run_cli(&[&["spend", "pay", &fixture.vault, "--to", &payee], &invoice[..]].concat())
            .assert_success()
    };
    let paid = pay("0.1", "small");
    let signatures = net.block_on(net.chain.rpc.fetch_recent_signatures(&reference, 10)).unwrap();
    assert_eq!(signatures[0].signature.to_string(), to_owned_string(&paid["signature"]));

    pay("0.9", "large");
    let details = to_owned_string(&fixture.run_owner_command("requests", &[]).assert_success()["requests"][0]["memo"]);
    assert!(details.starts_with("order 7") && !details.contains('\u{1b}'), "{details}");
    assert!(!fixture.run_owner_command("approve", &["1"]).stderr.contains('\u{1b}'));
    assert_eq!(net.block_on(net.chain.rpc.fetch_recent_signatures(&reference, 10)).unwrap().len(), 2);
}
