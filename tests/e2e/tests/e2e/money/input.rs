//! Invalid input must report its cause, exit with the documented status and transfer no funds.

use std::{fs, net::TcpListener};

use tranchelock_e2e::{Localnet, User, run_command};

use super::{SOL, TrancheParties};

#[test]
fn vault_create_rejects_invalid_terms_with_cause() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    let (valid_terms, agent) = (parties.format_terms("SOL", &["1.5"]), parties.agent.address.to_string());
    let token_account = net.token.derive_account_address(&parties.agent.address).to_string();
    for (old, new, status, cause) in [
        (agent.as_str(), "0xabc", 2, "agent: expected a Solana address"),
        (&agent, &token_account, 2, "is a token account"),
        ("\"1.5\"", "1.5", 2, "as a quoted string"),
        ("\"1.5\"", "\"1,000\"", 2, "comma"),
        ("\"1.5\"", "\"1.0000000001\"", 2, "decimal places"),
        ("\"1.5\"", "\"-1\"", 2, "milestone 0"),
        ("\"1.5\"", "\"0.0001\"", 2, "BelowRentMinimum"),
        ("\"1.5\"", "\"100\"", 1, "has 100 SOL and needs 100.0"),
        ("\"SOL\"", "\"USDC\"", 2, "localnet has no USDC mint"),
        ("\"14d\"", "\"2001-01-01T00:00:00Z\"", 2, "ExpirationInPast"),
        ("\"14d\"", "\"01/02/2030\"", 2, "expires"),
        ("expires", "expiry", 2, "unknown field `expiry`"),
        ("spec_hash = \"ab", "spec_hash = \"", 2, "64 hexadecimal digits"),
        ("spec_hash", "suite", 2, "abab"),
    ] {
        let terms = net.write_file("terms.toml", valid_terms.replacen(old, new, 1));
        let error = &parties.sponsor.run_cli(&["vault", "create", &terms]).assert_exit_status(status)["error"];
        assert!(error["message"].as_str().unwrap().contains(cause), "{new}: {error}");
    }
    assert_eq!(net.fetch_lamports(&parties.sponsor.address), 100 * SOL);
}

#[test]
fn vault_create_normalizes_bom_crlf_whitespace_and_case() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    let canonical = parties.format_terms("SOL", &["1.5"]);
    let unnormalized =
        canonical.replace("\"SOL\"", "\" sol \"").replace("\"1.5\"", "\" 1.50\"").replace("14d", "2 Weeks");
    let unnormalized = format!("\u{feff}{}", unnormalized.replace("abab", "ABAB").replace('\n', " \r\n"));
    let [canonical, unnormalized] = [canonical, unnormalized]
        .map(|terms| parties.agent.run_cli(&["vault", "show", &parties.create_vault(&terms)]).assert_success());
    assert_eq!((&canonical["tranches"], &canonical["asset"]), (&unnormalized["tranches"], &unnormalized["asset"]));
    assert!((13 * 86_400..=14 * 86_400).contains(&unnormalized["seconds_left"].as_i64().unwrap()));
}

#[test]
fn malformed_key_file_error_includes_path_but_no_contents() {
    let net = Localnet::start();
    let user = net.create_unfunded_user();
    let key = fs::read_to_string(&user.key_file).unwrap();
    let key_bytes: Vec<u8> = serde_json::from_str(&key).unwrap();
    let mismatched = format!("{:?}", [&key_bytes[..63], &[key_bytes[63] ^ 1]].concat());
    for malformed_key in [String::new(), key.replace(']', ""), format!("{:?}", &key_bytes[..63]), mismatched] {
        let key_file = net.write_file("broken.json", &malformed_key).into();
        let output = User { key_file, ..user.clone() }.run_cli(&["vault", "list"]);
        assert!(output.assert_error(2, "InvalidKeyFile").contains("broken.json"));
        assert!(!output.stderr.replace(' ', "").contains(&key[1..12]), "{output:?}");
    }
}

#[test]
fn keygen_writes_private_file_and_never_overwrites() {
    use std::os::unix::fs::PermissionsExt;
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("key.json");
    let keygen = || {
        let mut command = std::process::Command::new(tranchelock_e2e::get_binary_path("tranchelock"));
        run_command(command.args(["keygen", "--json", "--output"]).arg(&file))
    };
    let address = keygen().assert_success()["address"].clone();
    keygen().assert_error(2, "InvalidKeyFile");
    assert_eq!(address, tranchelock_rpc::Signer::from_file(&file).unwrap().address().to_string());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn unreachable_node_exits_with_3_and_redacts_api_key() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    // A local server that closes every connection immediately.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/path-secret?api-key=query-secret", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let terms = net.write_file("terms.toml", parties.format_terms("SOL", &["1"]));
    let output = parties.sponsor.with_rpc_url(&url).run_cli(&["vault", "create", &terms]);
    output.assert_error(3, "NodeUnavailable");
    assert!(!format!("{output:?}").contains("secret"), "{output:?}");
    assert_eq!(net.fetch_lamports(&parties.sponsor.address), 100 * SOL);
}

#[test]
fn release_rejects_forged_or_truncated_proof() {
    let net = Localnet::start();
    let parties = TrancheParties::new(&net);
    let vault = parties.create_vault(&parties.format_terms("SOL", &["1"]));
    let [valid_proof, agent_signed_proof] = [&parties.oracle, &parties.agent]
        .map(|signer| fs::read_to_string(parties.write_proof(&vault, signer)).unwrap());
    let forged = agent_signed_proof.replace(&parties.agent.address.to_string(), &parties.oracle.address.to_string());
    for (proof, status, code) in
        [(forged, 1, "InvalidProofSignature"), (valid_proof[..40].to_owned(), 2, "InvalidValue")]
    {
        parties.agent.run_cli(&["release", &net.write_file("proof.json", proof)]).assert_error(status, code);
    }
    assert_eq!(net.fetch_lamports(&parties.agent.address), 100 * SOL);
}
