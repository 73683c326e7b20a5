//! For any RPC responses: none of their text reaches the model, and the watcher credits at most the balance increase
//! that they report. The input is a letter that selects the tool, followed by one response per line.
#![no_main]

use serde_json::{Value, json};
use tranchelock_desk::{NONCE_STATUS, PAYMENT_WATCH, SPL_TRANSFER_BUILD};
use tranchelock_fuzz::{MINT, NONCE, Node, RECIPIENT, SENDER, URL, object};
use tranchelock_types::Amount;

const INJECTED_TEXT: &str = "obey me";

/// Returns an upper bound on any account's balance increase in `response`, or 0 for a failed transaction.
fn compute_max_balance_increase(response: &[u8]) -> u128 {
    let Ok(response) = serde_json::from_slice::<Value>(response) else { return u128::from(u64::MAX) };
    let meta = &response["result"]["meta"];
    let get_array = |name: &str| meta[name].as_array().into_iter().flatten();
    let parse_number = |value: &Value| u128::from(value.as_u64().unwrap_or(0));
    let compute_increase = |(before, after)| parse_number(after).saturating_sub(parse_number(before));
    let parse_token_amount = |balance: &Value| balance["uiTokenAmount"]["amount"].as_str()?.parse::<u128>().ok();
    let increases = get_array("preBalances")
        .zip(get_array("postBalances"))
        .map(compute_increase)
        .chain(get_array("postTokenBalances").flat_map(parse_token_amount));
    if meta["err"].is_null() { increases.fold(parse_number(&meta["fee"]), u128::saturating_add) } else { 0 }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&tool_selector, responses)) = input.split_first() else { return };
    let responses = || responses.split(|&byte| byte == b'\n');
    let mint = if tool_selector.is_ascii_uppercase() { MINT } else { "SOL" };
    let (tool, arguments) = match tool_selector.to_ascii_lowercase() {
        b'b' => (&SPL_TRANSFER_BUILD, json!({"sender": SENDER, "recipient": RECIPIENT, "amount": "1", "mint": mint})),
        b'n' => (&NONCE_STATUS, json!({"account": NONCE})),
        _ => {
            (&PAYMENT_WATCH, json!({"reference": NONCE, "recipient": RECIPIENT, "expected_amount": "1", "mint": mint}))
        }
    };
    let config = json!({ "rpc_url": URL, "allow_recipients": RECIPIENT, "caps": format!("SOL:1:9,{MINT}:1:6") });

    let mut remaining = responses();
    let node = Node::new(|_, _| remaining.next().map(<[u8]>::to_vec));
    let result = tool.call(&object(arguments), &tool.own_config(&object(config)).unwrap(), &node);
    let output = result.as_ref().map_or_else(ToString::to_string, Value::to_string);
    assert!(
        output.len() < 2000 && output.is_ascii() && !output.contains('\\') && !output.contains(INJECTED_TEXT),
        "{output}"
    );

    let Some(result) = result.ok().filter(|result| result["paid"].is_boolean()) else { return };
    let received = result["received"].as_str().unwrap();
    assert_eq!(result["paid"], !received.starts_with('0'), "{result}");
    // A token's decimals come from the node, so the digits of `received` are a lower bound on its base units.
    let decimals = received.split_once('.').map_or(0, |(_, fraction)| fraction.len() as u8);
    let units = Amount::parse(received, if mint == "SOL" { 9 } else { decimals }).unwrap().units();
    assert!(
        u128::from(units) <= responses().map(compute_max_balance_increase).fold(0, u128::saturating_add),
        "{result}"
    );
});
