//! The `spl_transfer_build` tool.

use serde::Deserialize;
use serde_json::{Value, json};
use solana_hash::Hash;

use crate::{
    ALLOW_LOOPBACK_HTTP, Object, RPC_URL, RpcEndpoint, Tool, ToolError, Transfer, Transport,
    accounts::Accounts,
    asset::Asset,
    field::{self, Argument, Parameter},
    node::{Node, Parsed, WithContext},
    nonce::{self, NONCE_ACCOUNT},
    policy::{ALLOW_RECIPIENTS, CAPS, Policy, check_cap_decimals},
    transfer::MAX_MEMO_BYTES,
};

pub const SUMMARY_PREFIX: &str = "UNSIGNED transfer:";

pub(crate) const CONFIG_KEYS: [&str; 5] = [RPC_URL, ALLOW_LOOPBACK_HTTP, ALLOW_RECIPIENTS, CAPS, NONCE_ACCOUNT];
const PARAMETERS: [Parameter; 6] = [
    Parameter::new_required("sender", "Address of the wallet that will sign and pay."),
    Parameter::new_required("recipient", "Address of the wallet to pay. Not a token account."),
    Parameter::new_required("amount", "Decimal string in the asset's own units, such as \"1.5\"."),
    Parameter::new_optional("mint", "SOL (the default), USDC, or the address of a mint."),
    Parameter::new_optional("memo", "Public note of at most 256 bytes, such as an invoice number."),
    Parameter::new_optional(
        "reference",
        "The invoice's Solana Pay reference, by which payment_watch finds the payment.",
    ),
];

pub static SPL_TRANSFER_BUILD: Tool = Tool {
    name: "spl_transfer_build",
    description: "Build an unsigned Solana transfer of SOL or a token, within the owner's allowlist and caps. It \
        cannot sign or send: give the summary and the bytes to the owner, unchanged. No argument lifts a refusal.",
    parameters: &PARAMETERS,
    config_keys: &CONFIG_KEYS,
    run: run_transfer_build,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LatestBlockhash {
    blockhash: Parsed<Hash>,
    last_valid_block_height: u64,
}

fn run_transfer_build(arguments: &Object, config: &Object, transport: &dyn Transport) -> Result<Value, ToolError> {
    let [sender, recipient, amount, mint, memo, reference] = field::parse_arguments(arguments, PARAMETERS)?;
    let [rpc_url, allow_loopback_http, allow_recipients, caps, nonce_account] =
        field::parse_settings(config, CONFIG_KEYS)?;
    let node = Node::new(RpcEndpoint::from_config(rpc_url, allow_loopback_http)?, transport);
    let policy = Policy::from_config(allow_recipients, caps)?;

    let quantity = amount.parse_quantity()?;
    let asset = Asset::from_argument(mint, || policy.get_usdc_mint())?;
    let transfer = Transfer {
        sender: sender.parse_address()?,
        recipient: recipient.parse_address()?,
        amount: quantity.to_amount(policy.get_cap(asset)?.decimals())?,
        token: None,
        memo: memo.parse_optional(Argument::get_text)?.filter(|memo| !memo.is_empty()).map(str::to_owned),
        reference: reference.parse_optional(Argument::parse_address)?,
        nonce_account: nonce_account.parse_address()?,
        blockhash: Hash::default(),
    };
    if transfer.memo.as_ref().is_some_and(|memo| memo.len() > MAX_MEMO_BYTES) {
        return Err(memo.build_error("is longer than 256 bytes"));
    }
    policy.check_transfer(&transfer.recipient, asset, transfer.amount)?;
    complete_transfer(&node, transfer, asset)
}

/// Adds the blockhash and token data to `transfer` and encodes it. Call it only after the policy check, because it
/// makes the first RPC request.
fn complete_transfer(node: &Node, mut transfer: Transfer, asset: Asset) -> Result<Value, ToolError> {
    let addresses =
        Vec::from_iter([Some(transfer.recipient), asset.get_mint(), transfer.nonce_account].into_iter().flatten());
    let (accounts, validity) = if let Some(nonce) = transfer.nonce_account {
        let accounts = Accounts::fetch(node, &addresses)?;
        transfer.blockhash = nonce::get_nonce_value(&accounts, &nonce, &transfer.sender)?;
        (accounts, format!("Valid until nonce {nonce} advances: only one transfer with this nonce value can execute."))
    } else {
        let latest = request!("getLatestBlockhash", [{ "commitment": "confirmed" }]);
        let [accounts, latest] = node.send_batch([Accounts::build_request(&addresses), latest]);
        let latest = latest.parse_result::<WithContext<LatestBlockhash>>()?.value;
        transfer.blockhash = latest.blockhash.0;
        let validity = format!("Valid for about half a minute, until block height {}.", latest.last_valid_block_height);
        (Accounts::from_response(&addresses, accounts)?, validity)
    };

    let mut scaling_note = "";
    if let Some(mint) = asset.get_mint() {
        let mint = accounts.parse_mint(&mint)?;
        check_cap_decimals(transfer.amount, mint.decimals)?;
        transfer.token = Some(mint.resolve_token(node, transfer.amount)?);
        scaling_note = mint.get_scaling_note();
    }
    accounts.check_recipient(node, &transfer.recipient, transfer.get_lamports())?;

    Ok(json!({
        "summary": format!("{SUMMARY_PREFIX} {transfer}{scaling_note} {validity} The owner must sign to execute it."),
        "unsigned_transaction_base64": transfer.encode()?,
        "durable_nonce": transfer.nonce_account.is_some(),
    }))
}
