//! Tests the tool list and the authentication of `mcp serve`.

use serde_json::{Value, json};
use tranchelock_e2e::Localnet;

use super::{
    client::McpClient,
    fixtures::{Actors, HomeDirectory, SUPPLIER, UNKNOWN_PAYEE, build_invoice, summarize_response},
};

#[test]
fn serve_exposes_only_configured_tools_with_closed_schemas() {
    let actors = Actors::start();
    let wallet = actors.create_wallet();
    wallet.home.edit_config("\"propose_payment\", ", "");
    let mut client = McpClient::start_with_kind("stateless", &wallet.home, &["mcp", "serve"]);
    assert_eq!(client.list_tools(), ["get_allowance", "get_payment"]);
    for tool in client.send_request("listTools", Value::Null)["result"]["tools"].as_array().unwrap() {
        assert_eq!(tool["inputSchema"]["additionalProperties"], false);
    }
    assert_eq!(
        summarize_response(&client.call_tool("propose_payment", build_invoice("1", wallet.supplier, "0.1"))),
        "NoSuchTool"
    );
    assert_eq!(summarize_response(&client.call_tool("get_allowance", json!({ "live": "true" }))), "InvalidArgument");
    assert_eq!(client.call_tool("get_allowance", json!({}))["spendable_now"], "3");
    assert_eq!(wallet.home.export_entries()[0]["body"]["tool"], "propose_payment");
}

#[test]
fn http_server_requires_loopback_and_token() {
    let home = HomeDirectory::new().with_standalone_guard("");
    // 192.0.2.0/24 is reserved for documentation, so no local interface has this address.
    home.run_cli(&["mcp", "serve", "--listen", "192.0.2.1:0"]).assert_error(2, "NotLoopback");
    let (_server, endpoint) = home.start_http_server();
    let request = || endpoint.build_request("check_payment", build_invoice("refused", SUPPLIER, "1"));
    for (request, status) in [
        (request(), 401),
        (request().bearer_auth(&endpoint.token[1..]), 401),
        (request().bearer_auth(&endpoint.token).header("Origin", "https://page.test"), 403),
        (request().bearer_auth(&endpoint.token).header("Host", "rebound.test"), 403),
    ] {
        assert_eq!(request.send().unwrap().status(), status);
    }
    for kind in ["handshake", "stateless", "vercel"] {
        let mut client =
            McpClient::connect(&home, &json!({ "kind": kind, "url": endpoint.url, "token": endpoint.token }));
        assert_eq!(summarize_response(&client.call_tool("check_payment", build_invoice(kind, SUPPLIER, "1"))), "ALLOW");
    }
    assert_eq!(home.export_entries().len(), 6);
}

#[test]
fn serve_desk_requires_no_key_or_guard() {
    let (net, home) = (Localnet::start(), HomeDirectory::new());
    let sender = net.create_funded_user().address.to_string();
    let config = format!(
        "rpc_url = '{}'\nallow_loopback_http = true\nallow_recipients = '{SUPPLIER}'\ncaps = 'SOL:1:9'",
        net.url
    );
    home.write_file("desk.toml", &config);
    let mut client = McpClient::start(&home, &["mcp", "serve", "--desk", "desk.toml"]);
    assert_eq!(client.list_tools(), ["spl_transfer_build", "payment_watch", "nonce_status"]);
    let mut build = |recipient| {
        client.call_tool("spl_transfer_build", json!({ "sender": sender, "recipient": recipient, "amount": "0.5" }))
    };
    assert!(build(SUPPLIER)["unsigned_transaction_base64"].is_string());
    assert_eq!(build(UNKNOWN_PAYEE)["error"]["status"], "refused");
    assert_eq!(
        client.call_tool("payment_watch", json!({ "reference": UNKNOWN_PAYEE, "recipient": SUPPLIER }))["paid"],
        false
    );
    assert_eq!(client.call_tool("nonce_status", json!({ "account": UNKNOWN_PAYEE }))["ready"], false);
    assert_eq!(std::fs::read_dir(home.resolve_path("")).unwrap().count(), 2, "expected only desk.toml and log");
}
