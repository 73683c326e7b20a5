use serde_json::{Value, json};
use solana_program_pack::Pack;
use spl_token_2022_interface::state::{Account, AccountState};
use tranchelock_e2e::{Localnet, run_command};
use tranchelock_sdk::asset::read_balance;
use tranchelock_types::Asset;

use super::{SOL, SpendVaultFixture, TOKEN, TrancheParties, to_owned_string};

#[test]
fn tranche_is_released_once_and_remainder_is_refunded_after_expiry() {
    let net = Localnet::start();
    for (name, asset, unit) in [("SOL".to_owned(), Asset::SOL, SOL), (net.mint.to_string(), net.token, TOKEN)] {
        // A third party pays the release fee, so the agent's balance equals the tranche amount.
        let (parties, relayer) = (
            TrancheParties { agent: net.create_unfunded_user(), ..TrancheParties::new(&net) },
            net.create_funded_user(),
        );
        let (sponsor, fetch_balance) = (&parties.sponsor, |wallet| net.fetch_balance(&asset, wallet));
        let balance_before = fetch_balance(&sponsor.address);
        let vault = parties.create_vault(&parties.format_terms(&name, &["1.5", "2", "4"]));

        relayer.run_cli(&["release", &parties.write_proof(&vault, sponsor)]).assert_error(1, "WrongOraclePublicKey");
        let (first_proof, replay_error) = (parties.write_proof(&vault, &parties.oracle), "ProofReplayDetected");
        assert_eq!(relayer.run_cli(&["release", &first_proof]).assert_success()["amount"], "1.5");
        relayer.run_cli(&["release", &first_proof]).assert_error(1, replay_error);
        sponsor.run_cli(&["vault", "clawback", &vault]).assert_error(1, "VaultNotExpired");
        sponsor.run_cli(&["vault", "close", &vault]).assert_error(1, "VaultNotSettled");

        let late_proof = parties.write_proof(&vault, &parties.oracle);
        net.advance_clock("15d");
        relayer.run_cli(&["release", &late_proof]).assert_error(1, "VaultExpired");
        relayer.run_cli(&["vault", "clawback", &vault]).assert_error(1, "NotSponsor");
        assert_eq!(sponsor.run_cli(&["vault", "clawback", &vault]).assert_success()["amount"], "6");
        sponsor.run_cli(&["vault", "close", &vault]).assert_success();
        sponsor.run_cli(&["vault", "show", &vault]).assert_error(2, "VaultNotFound");

        let fees = if asset.mint.is_none() { 3 * 5_000 } else { 0 };
        assert_eq!(fetch_balance(&parties.agent.address), unit * 3 / 2);
        assert_eq!(fetch_balance(&sponsor.address), balance_before - unit * 3 / 2 - fees);
    }
}

#[test]
fn vault_show_reports_tranches_fees_expiry_and_warnings() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    let vault = parties.create_vault(&parties.format_terms(&net.mint.to_string(), &["1"; 16]));
    parties.agent.run_cli(&["release", &parties.write_proof(&vault, &parties.oracle)]).assert_success();

    let vault_info = parties.agent.run_cli(&["vault", "show", &vault]).assert_success();
    let states = Vec::from_iter(
        vault_info["tranches"].as_array().unwrap().iter().map(|tranche| to_owned_string(&tranche["state"])),
    );
    assert_eq!(states[..3], ["paid", "current", "waiting"]);
    assert_eq!((&vault_info["locked"], &vault_info["asset"]["symbol"]), (&json!("15"), &json!("unrecognised")));
    assert_eq!(vault_info["oracle"], parties.oracle.address.to_string());
    assert_eq!(vault_info["sol_for_fees"], "0.00165");
    assert!((13 * 86_400..=14 * 86_400).contains(&vault_info["seconds_left"].as_i64().unwrap()));
    assert!(vault_info["warnings"].to_string().contains("freeze authority"));

    for party in [&parties.sponsor, &parties.agent] {
        assert_eq!(party.run_cli(&["vault", "list"]).assert_success()["vaults"][0]["vault"], vault);
    }
    assert_eq!(parties.oracle.run_cli(&["vault", "list"]).assert_success()["vaults"], json!([]));
}

#[test]
fn vault_create_requires_confirmation_and_unique_id() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    let (sponsor, terms) = (&parties.sponsor, net.write_file("terms.toml", parties.format_terms("SOL", &["3"])));
    let unconfirmed = run_command(
        sponsor.build_command("tranchelock").args(["vault", "create", &terms, "--json", "-k"]).arg(&sponsor.key_file),
    );
    unconfirmed.assert_error(1, "NotConfirmed");
    assert!(unconfirmed.stderr.contains("Lock 3 SOL"), "{unconfirmed:?}");
    assert_eq!(net.fetch_lamports(&sponsor.address), 100 * SOL);

    let create = || sponsor.run_cli(&["vault", "create", &terms, "--vault-id", "1"]);
    create().assert_success();
    let balance_after_create = net.fetch_lamports(&sponsor.address);
    create().assert_error(2, "InvalidValue");
    assert_eq!(net.fetch_lamports(&sponsor.address), balance_after_create);
}

#[test]
fn release_pays_into_spend_vault_of_same_asset() {
    let net = Localnet::start();
    let (parties, mint) = (TrancheParties::new(&net), net.mint.to_string());
    let fixture = SpendVaultFixture::create(&net, &mint);
    let terms = |asset| parties.format_terms(asset, &["2"]).replace(&parties.agent.address.to_string(), &fixture.vault);

    let other_asset = parties.sponsor.run_cli(&["vault", "create", &net.write_file("sol.toml", terms("SOL"))]);
    assert!(other_asset.assert_error(2, "InvalidValue").contains("cannot spend SOL"));
    let vault = parties.create_vault(&terms(&mint));
    let vault_info = fixture.agent.run_cli(&["vault", "show", &vault]).assert_success();
    assert_eq!(vault_info["agent_vault_owner"], fixture.owner.address.to_string());
    fixture.agent.run_cli(&["release", &parties.write_proof(&vault, &parties.oracle)]).assert_success();
    assert_eq!(fixture.run_owner_command("show", &[]).assert_success()["balance"], "12");
}

#[test]
fn refund_uses_alternate_token_account_when_default_is_frozen() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    let vault = parties.create_vault(&parties.format_terms(&net.mint.to_string(), &["2"]));
    net.fund_address(&vault.parse().unwrap());

    let (frozen, alternate_account) =
        (net.token.derive_account_address(&parties.sponsor.address), net.create_unfunded_user().address);
    let [account] = net.block_on(net.chain.rpc.fetch_accounts([frozen])).unwrap().map(Option::unwrap);
    for (address, state) in [(frozen, AccountState::Frozen), (alternate_account, AccountState::Initialized)] {
        let mut data = account.data.clone();
        Account { amount: 0, state, ..Account::unpack(&data).unwrap() }.pack_into_slice(&mut data);
        let account_update =
            json!({"lamports": account.lamports, "owner": account.owner.to_string(), "data": hex::encode(data)});
        net.block_on(
            net.chain.rpc.call_rpc::<Value>("surfnet_setAccount", json!([address.to_string(), account_update])),
        )
        .unwrap();
    }

    net.advance_clock("15d");
    for command in ["clawback", "close"] {
        parties.sponsor.run_cli(&["vault", command, &vault]).assert_success();
    }
    let [alternate_account] = net.block_on(net.chain.rpc.fetch_accounts([alternate_account])).unwrap();
    assert_eq!(read_balance(&net.token, alternate_account.as_ref()), 1_002 * TOKEN);
}
