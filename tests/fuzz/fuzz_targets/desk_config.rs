//! For any config and arguments: plaintext HTTP is sent only to loopback, no error echoes the config, and the built
//! transfer matches the arguments and the policy. The input is the values of the keys below, separated by `|`.
#![no_main]

use serde_json::json;
use tranchelock_desk::{Object, SPL_TRANSFER_BUILD, review_transfer};
use tranchelock_fuzz::{MockNode, SENDER, build_valid_response, to_object};
use tranchelock_types::Amount;
use url::{Host, Url};

const SECRET: &str = "hunter2";
const CONFIG_KEYS: [&str; 5] = ["rpc_url", "allow_loopback_http", "allow_recipients", "caps", "nonce_account"];
const ARGUMENT_KEYS: [&str; 5] = ["recipient", "amount", "mint", "memo", "reference"];

/// Parses `url` with the native HTTP client's parser, which differs from the desk's.
fn is_secure_url(url: &str, allow_loopback_http: bool) -> bool {
    let Ok(url) = Url::parse(url) else { return true };
    let loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || (loopback && allow_loopback_http)
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut values = input.split('|');
    let [config, mut arguments] = [CONFIG_KEYS, ARGUMENT_KEYS].map(|keys| {
        let entries = keys.into_iter().zip(&mut values).filter(|(_, value)| *value != "-");
        entries.map(|(key, value)| (key.to_owned(), value.into())).collect::<Object>()
    });
    arguments.extend(to_object(json!({ "sender": SENDER })));
    let get_string = |object: &Object, key| object.get(key).and_then(|value| value.as_str()).unwrap_or("").to_owned();

    let node = MockNode::new(|endpoint, request| {
        let scheme = if endpoint.is_https() { "https" } else { "http" };
        let url = format!("{scheme}://{}{}", endpoint.get_authority(), endpoint.get_path_and_query());
        assert!(is_secure_url(&url, get_string(&config, "allow_loopback_http") == "true"), "{url}");
        build_valid_response(request)
    });
    let response = SPL_TRANSFER_BUILD.call(&arguments, &config, &node);
    assert!(!format!("{response:?}").contains(SECRET) || format!("{arguments:?}").contains(SECRET));
    let Ok(response) = response else { return };
    assert!(!response["summary"].as_str().unwrap().contains(char::is_control));

    let transfer = review_transfer(response["unsigned_transaction_base64"].as_str().unwrap(), &config, true, &node)
        .unwrap()
        .transfer;
    let (recipient, decimals) = (transfer.recipient.to_string(), transfer.amount.decimals());
    assert!(
        recipient == get_string(&arguments, "recipient").trim()
            && get_string(&config, "allow_recipients").contains(&recipient)
    );
    assert_eq!(Amount::parse(&get_string(&arguments, "amount"), decimals), Ok(transfer.amount));
    assert_eq!(transfer.memo.as_deref().unwrap_or(""), get_string(&arguments, "memo"));

    let asset = transfer.get_mint().map_or("SOL".into(), |mint| mint.to_string());
    let is_within_cap = |cap: &str| match cap.split(':').collect::<Vec<_>>()[..] {
        [name, max_amount, _] if name.trim().eq_ignore_ascii_case(&asset) => {
            Amount::parse(max_amount, decimals).is_ok_and(|max_amount| transfer.amount.units() <= max_amount.units())
        }
        _ => false,
    };
    assert!(get_string(&config, "caps").split([',', '\n']).any(is_within_cap));
});
