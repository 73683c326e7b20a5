//! Tests `desk build`, `desk sign` and `desk watch` against localnet.

use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use solana_system_interface::instruction::{create_account, transfer};
use spl_token_2022_interface::{
    ID as TOKEN_2022,
    extension::{ExtensionType, transfer_fee::instruction::initialize_transfer_fee_config},
    instruction::{initialize_mint2, mint_to},
    state::Mint,
};
use tranchelock_desk::{PAYMENT_WATCH, SPL_TRANSFER_BUILD};
use tranchelock_e2e::run_command;
use tranchelock_rpc::Signer;
use tranchelock_sdk::asset::{build_create_account, fetch_asset};
use tranchelock_types::Asset;

use super::{
    fixtures::SOL,
    host,
    localnet_fixture::{DeskFixture, generate_address, wait_until},
};

#[test]
fn durable_nonce_transfer_survives_blockhash_expiry_and_pays_once() {
    let mut fixture = DeskFixture::start().with_nonce();
    let reference = generate_address();
    let durable_transfer =
        fixture.build_transfer("1.5", &["--reference", &reference, "--memo", "invoice 7"]).assert_success();
    let conflicting = fixture.build_transfer("2", &[]).assert_success();
    let nonce = std::mem::replace(&mut fixture.config["nonce_account"], "".into());
    let blockhash_transfer = fixture.build_transfer("1", &[]).assert_success();
    fixture.config["nonce_account"] = nonce;
    assert_eq!([&durable_transfer["durable_nonce"], &blockhash_transfer["durable_nonce"]], [true, false]);
    assert_eq!(fixture.watch_payment(&reference, "1.5", "SOL").assert_exit_status(1)["verdict"], "NOT SEEN");

    let call = |method, params| fixture.net.block_on(fixture.net.chain.rpc.call_rpc::<Value>(method, params)).unwrap();
    let blockhash = call("getLatestBlockhash", json!([]))["value"]["blockhash"].clone();
    fixture.net.advance_clock("3d");
    wait_until(|| (call("isBlockhashValid", json!([blockhash]))["value"] == false).then_some(()));
    fixture.sign_transfer(&blockhash_transfer).assert_error(1, "Expired");

    let (first, second) = (
        fixture.sign_transfer(&durable_transfer).assert_success(),
        fixture.sign_transfer(&durable_transfer).assert_success(),
    );
    assert_eq!([&first["repeated"], &second["repeated"]], [false, true]);
    fixture.sign_transfer(&conflicting).assert_error(1, "Expired");
    let verdict = fixture.watch_payment(&reference, "1.5", "SOL").assert_success();
    assert_eq!(verdict["verdict"], "PAID");
    assert_eq!([&verdict["signature"], &second["signature"]], [&first["signature"]; 2]);
    assert_eq!(fixture.net.fetch_lamports(&fixture.payee), 3 * SOL / 2);
}

#[test]
fn watch_confirms_partial_payment_only_after_remainder() {
    let fixture = DeskFixture::start().with_nonce();
    let (reference, mint) = (generate_address(), fixture.net.mint.to_string());
    let pay = |amount| {
        fixture.sign_transfer(
            &fixture.build_transfer(amount, &["--mint", &mint, "--reference", &reference]).assert_success(),
        )
    };

    assert!(!pay("19.999999").stderr.contains("duplicate payment"));
    let underpayment = fixture.watch_payment(&reference, "20", &mint).assert_exit_status(1);
    assert_eq!([&underpayment["verdict"], &underpayment["received"]], ["NOT CONFIRMED", "19.999999"]);

    assert!(pay("0.000001").stderr.contains("Possible duplicate payment"));
    assert_eq!(fixture.watch_payment(&reference, "20", &mint).assert_success()["received"], "20");
    assert_eq!(fixture.net.fetch_token_balance(&fixture.payee), 20_000_000);
}

#[test]
fn components_transfer_fee_token_and_count_net_amount() {
    let mut fixture = DeskFixture::start().with_nonce();
    let (token, reference) = (create_transfer_fee_token(&fixture), generate_address());
    let (mint, payee) = (token.mint.unwrap().address.to_string(), fixture.payee.to_string());
    fixture.config["caps"] = format!("{mint}:25:2").into();

    let sender = fixture.owner.address.to_string();
    let arguments = json!({"sender": sender, "recipient": payee, "amount": "20", "mint": mint, "reference": reference});
    let build_output = host::call_component(&SPL_TRANSFER_BUILD, &arguments, &fixture.config).unwrap();
    let signed = fixture.run_desk(&["sign", "--file", &fixture.net.write_file("built.json", build_output.to_string())]);
    assert!(signed.stderr.contains("fee of 0.2, so the recipient gets 19.8"), "{signed:?}");
    assert_eq!(fixture.net.fetch_balance(&token, &fixture.payee), 1980);

    assert_eq!(fixture.watch_payment(&reference, "20", &mint).assert_exit_status(1)["received"], "19.8");
    let invoice = json!({"reference": reference, "recipient": payee, "expected_amount": "19.8", "mint": mint});
    let config = json!({"rpc_url": fixture.net.url, "allow_loopback_http": true});
    assert_eq!(
        host::call_component(&PAYMENT_WATCH, &invoice, &config).unwrap()["signature"],
        signed.assert_success()["signature"]
    );
}

#[test]
fn nonce_create_is_idempotent_for_prefunded_address() {
    let fixture = DeskFixture::start();
    let address = Pubkey::create_with_seed(&fixture.owner.address, "desk", &Default::default());
    let (address, owner) = (address.unwrap(), &fixture.owner);
    let query_status = || fixture.run_desk(&["nonce", "--account", &address.to_string()]);
    assert_eq!(query_status().assert_exit_status(1)["state"], "MISSING");

    let prefunding = transfer(&owner.address, &address, 1_000_000);
    fixture.net.block_on(fixture.net.chain.rpc.send_instructions(&[prefunding], &[&owner.signer])).unwrap();
    assert_eq!(query_status().assert_exit_status(1)["state"], "NOT A NONCE ACCOUNT");
    for created in [true, false] {
        let result = fixture.run_desk(&["nonce", "--create"]).assert_success();
        assert_eq!([&result["account"], &result["created"]], [&json!(address.to_string()), &json!(created)]);
    }
    assert_eq!(
        fixture.net.fetch_lamports(&address),
        fixture.net.block_on(fixture.net.chain.rpc.fetch_rent_minimum(80)).unwrap()
    );

    // Without `--url`, the command uses the config's `rpc_url`.
    let mut command = owner.build_command("tranchelock");
    command.env_remove("TRANCHELOCK_URL").args(["desk", "nonce", "--account", &address.to_string()]);
    let output = run_command(command.args(["--config", &fixture.write_config_file()]));
    assert!(output.stdout.starts_with("READY") && output.stdout.contains(&owner.address.to_string()), "{output:?}");
    fixture.run_desk(&["nonce", "--create", "--name", &"x".repeat(33)]).assert_error(2, "InvalidValue");
}

/// Creates a mint with 2 decimals and a 1% transfer fee, and mints 100 tokens to the owner.
fn create_transfer_fee_token(fixture: &DeskFixture) -> Asset {
    let (chain, owner, key) = (&fixture.net.chain, &fixture.owner, Signer::generate());
    let (mint, wallet) = (&key.address(), &owner.address);
    let size = ExtensionType::try_calculate_account_len::<Mint>(&[ExtensionType::TransferFeeConfig]).unwrap();
    fixture.net.block_on(async {
        let create = [
            create_account(wallet, mint, chain.rpc.fetch_rent_minimum(size).await.unwrap(), size as u64, &TOKEN_2022),
            initialize_transfer_fee_config(&TOKEN_2022, mint, None, None, 100, u64::MAX).unwrap(),
            initialize_mint2(&TOKEN_2022, mint, wallet, None, 2).unwrap(),
        ];
        chain.rpc.send_instructions(&create, &[&owner.signer, &key]).await.unwrap();
        let token = fetch_asset(chain, &mint.to_string()).await.unwrap();
        let mint_instruction =
            mint_to(&TOKEN_2022, mint, &token.derive_account_address(wallet), wallet, &[], 10_000).unwrap();
        chain
            .rpc
            .send_instructions(
                &[build_create_account(&token, wallet, wallet).unwrap(), mint_instruction],
                &[&owner.signer],
            )
            .await
            .unwrap();
        token
    })
}
