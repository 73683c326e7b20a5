//! A message that `desk sign` accepts is signed unmodified, and contains one transfer of the displayed amount and no
//! other instruction that could transfer funds. The input is a serialized transaction message.
#![no_main]

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;
use tranchelock_desk::review_transfer;
use tranchelock_fuzz::{MockNode, SYSTEM, TOKEN, URL, build_valid_response, to_object};

const MEMO: &str = "MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr";
const ASSOCIATED_TOKEN: &str = "ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let base64 = BASE64_STANDARD.encode([&[1][..], &[0; 64], input].concat());
    let node = MockNode::new(|_, request| build_valid_response(request));
    let Ok(review) = review_transfer(&base64, &to_object(json!({ "rpc_url": URL })), false, &node) else { return };
    let (message, transfer) = (&review.message, &review.transfer);
    assert_eq!(message.serialize(), input);
    assert_eq!((message.header.num_required_signatures, message.account_keys[0]), (1, transfer.sender));
    assert!(!review.description.contains(char::is_control));

    let mut amounts = Vec::new();
    for instruction in &message.instructions {
        let key = |index: u8| message.account_keys[usize::from(index)];
        match (key(instruction.program_id_index).to_string().as_str(), instruction.data.as_slice()) {
            (SYSTEM, [2, 0, 0, 0, amount @ ..]) => {
                assert_eq!(key(instruction.accounts[1]), transfer.recipient);
                amounts.push(amount);
            }
            (TOKEN, [12, amount @ .., 6]) => amounts.push(amount),
            (ASSOCIATED_TOKEN, [1]) => assert_eq!(key(instruction.accounts[2]), transfer.recipient),
            (SYSTEM, [4, 0, 0, 0]) | (MEMO, _) => {}
            other => panic!("review accepted unexpected instruction {other:?}"),
        }
    }
    assert_eq!(amounts, [transfer.amount.units().to_le_bytes()]);
});
