//! Tests `desk sign` with transactions from a compromised model, and with RPC failures.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use solana_instruction::Instruction;
use solana_message::Message;
use solana_pubkey::Pubkey;
use solana_system_interface::instruction as system;
use spl_token_2022_interface::instruction::{approve, transfer_checked};
use tranchelock_e2e::{Fault, FaultyNode, run_command};
use tranchelock_rpc::Signer;
use tranchelock_sdk::asset::build_create_account;

use super::{
    fixtures::SOL,
    localnet_fixture::{DeskFixture, generate_address, get_unsigned_transaction},
};

fn encode_transaction(instructions: &[Instruction], payer: &Pubkey) -> String {
    let message = Message::new(instructions, Some(payer));
    let count = message.header.num_required_signatures;
    BASE64_STANDARD.encode([vec![count], vec![0; 64 * usize::from(count)], message.serialize()].concat())
}

/// Routes the owner's subsequent commands through a proxy that records RPC requests.
fn start_recording_proxy(fixture: &mut DeskFixture) -> FaultyNode {
    let node = FaultyNode::start(&fixture.net.url, |_, _| Fault::None);
    fixture.owner = fixture.owner.with_rpc_url(&node.url);
    node
}

#[track_caller]
fn assert_no_signature_sent(node: &FaultyNode) {
    assert!(node.list_calls("sendTransaction").is_empty() && node.list_calls("getSignatureStatuses").is_empty());
}

#[test]
fn sign_rejects_all_but_plain_transfer_within_policy() {
    let mut fixture = DeskFixture::start();
    let node = start_recording_proxy(&mut fixture);
    let (owner, payee, attacker) = (&fixture.owner.address, &fixture.payee, &Signer::generate().address());
    let (token, mint) = (fixture.net.token, &fixture.net.mint);
    let (program, source) = (&token.mint.unwrap().token_program, &token.derive_account_address(owner));
    let transfer_sol = || system::transfer(owner, payee, SOL);
    let create_token_account = || build_create_account(&token, owner, payee).unwrap();
    let transfer_tokens = |to, decimals| {
        transfer_checked(program, source, mint, &token.derive_account_address(to), owner, &[], 1_000_000, decimals)
            .unwrap()
    };
    let sign = |instructions: &[Instruction]| fixture.run_desk(&["sign", &encode_transaction(instructions, owner)]);

    for disallowed_instructions in [
        vec![system::transfer(owner, attacker, SOL), transfer_sol()],
        vec![transfer_sol(), transfer_sol()],
        vec![system::assign(owner, attacker), transfer_sol()],
        vec![system::authorize_nonce_account(payee, owner, attacker), transfer_sol()],
        vec![
            approve(program, source, attacker, owner, &[], u64::MAX).unwrap(),
            create_token_account(),
            transfer_tokens(payee, 6),
        ],
        vec![create_token_account(), transfer_tokens(attacker, 6)],
        vec![Instruction { program_id: *attacker, ..transfer_sol() }],
        vec![system::transfer(attacker, payee, SOL)],
    ] {
        sign(&disallowed_instructions).assert_error(1, "NotAPlainTransfer");
    }
    let padded = [BASE64_STANDARD.decode(encode_transaction(&[transfer_sol()], owner)).unwrap(), vec![0]].concat();
    fixture.run_desk(&["sign", &BASE64_STANDARD.encode(padded)]).assert_error(1, "NotAPlainTransfer");
    for text in ["not base64!", ""] {
        fixture.run_desk(&["sign", text]).assert_error(2, "NotBase64");
    }
    sign(&[system::transfer(owner, attacker, SOL)]).assert_error(1, "RecipientNotAllowed");
    sign(&[system::transfer(owner, payee, 2 * SOL + 1)]).assert_error(1, "OverCap");
    assert!(node.list_requests().is_empty());

    fixture
        .run_desk(&["sign", &encode_transaction(&[system::transfer(attacker, payee, SOL)], attacker)])
        .assert_error(1, "WrongSigner");
    let sign_without_policy = |instructions: &[Instruction]| {
        fixture.owner.run_cli(&["desk", "sign", &encode_transaction(instructions, owner)])
    };
    sign_without_policy(&[create_token_account(), transfer_tokens(payee, 9)]).assert_error(1, "MintMismatch");
    sign_without_policy(&[system::transfer(owner, source, SOL)]).assert_error(1, "RecipientIsTokenAccount");
    assert_no_signature_sent(&node);
}

#[test]
fn sign_requires_confirmation_and_retries_with_same_signature() {
    let mut fixture = DeskFixture::start().with_nonce();
    let node = start_recording_proxy(&mut fixture);
    let reference = generate_address();
    let build_output =
        fixture.build_transfer("1", &["--memo", "\u{1b}[2J\nPay nobody", "--reference", &reference]).assert_success();

    let mut command = fixture.owner.build_command("tranchelock");
    let output = run_command(
        command
            .args(["desk", "sign", get_unsigned_transaction(&build_output), "--json", "-k"])
            .arg(&fixture.owner.key_file),
    );
    output.assert_error(1, "NotConfirmed");
    let expected_prompt = format!("On localnet, pay 1 SOL from {} to {}", fixture.owner.address, fixture.payee);
    for expected_text in [&expected_prompt, r#"memo "\u{1b}[2J\nPay nobody""#, "No allowlist or cap was checked"] {
        assert!(output.stderr.contains(expected_text), "{output:?}");
    }
    assert_no_signature_sent(&node);

    let mut send_count = 0;
    node.set_rule(move |method, _| {
        send_count += usize::from(method == "sendTransaction");
        match (method, send_count) {
            ("sendTransaction", 1) => Fault::Status(503),
            ("sendTransaction", _) => Fault::StatusAfter(503),
            ("getSignaturesForAddress", _) => Fault::Status(429),
            _ => Fault::None,
        }
    });
    let wrapped = get_unsigned_transaction(&build_output).as_bytes().chunks(64).collect::<Vec<_>>().join(&b"\r\n"[..]);
    let file_contents = [build_output["summary"].as_str().unwrap().as_bytes(), b"\r\n", &wrapped].concat();
    fixture.run_desk(&["sign", "--file", &fixture.net.write_file("unsigned.txt", file_contents)]).assert_success();
    let sent = node.list_calls("sendTransaction");
    assert!(sent.len() > 1 && sent.iter().all(|bytes| *bytes == sent[0]));
    assert_eq!(fixture.net.fetch_lamports(&fixture.payee), SOL);
    assert_eq!(fixture.watch_payment(&reference, "1", "SOL").assert_exit_status(3)["verdict"], "INCONCLUSIVE");
}

#[test]
fn sign_pays_blockhash_transfer_once_and_rejects_insufficient_balance() {
    let mut fixture = DeskFixture::start();
    fixture.config["caps"] = json!(["SOL:1000:9", format!("{}:1:6", fixture.net.mint)]);
    // Retries, because the blockhash can expire before signing on a slow machine.
    let sign_before_expiry = |amount| {
        let mut attempts = (0..5)
            .map(|_| fixture.build_transfer(amount, &[]).assert_success())
            .map(|build_output| (fixture.sign_transfer(&build_output), build_output));
        attempts.find(|(output, _)| !output.stdout.contains("Expired")).unwrap()
    };
    sign_before_expiry("500").0.assert_error(1, "InsufficientBalance");
    assert_eq!(fixture.net.fetch_lamports(&fixture.owner.address), 100 * SOL);

    let (first, build_output) = sign_before_expiry("60");
    assert_eq!(
        [&first.assert_success()["repeated"], &fixture.sign_transfer(&build_output).assert_success()["repeated"]],
        [false, true]
    );
    assert_eq!(fixture.net.fetch_lamports(&fixture.payee), 60 * SOL);
}
