//! The `payment_watch` tool.

mod credit;
mod history;
mod summary;

use serde_json::Value;
use solana_address::Address;
use tranchelock_types::{Amount, Cluster};

use self::{
    credit::TransactionRecord,
    history::History,
    summary::{CreditSummary, Invoice},
};
use crate::{
    ALLOW_LOOPBACK_HTTP, NodeError, Object, RPC_URL, RpcEndpoint, Tool, ToolError, Transport,
    asset::Asset,
    field::{self, Argument, Parameter},
    node::Node,
};

const MAX_TRANSACTIONS: usize = 2000;
/// Limit on response bytes per call. Parsing consumes Wasmtime fuel, and an attacker who spams a reference controls the
/// transaction size. This limit fits ZeroClaw's default fuel budget.
const MAX_BYTES: usize = 6 << 20;
/// Below ZeroClaw's limit of 16 connections for a plugin.
const MAX_CONCURRENT_REQUESTS: usize = 12;

const CONFIG_KEYS: [&str; 2] = [RPC_URL, ALLOW_LOOPBACK_HTTP];
const PARAMETERS: [Parameter; 4] = [
    Parameter::new_required("reference", "The invoice's Solana Pay reference, a base58 address."),
    Parameter::new_optional(
        "expected_amount",
        "Decimal string that must have arrived. Leave out only if any amount will do.",
    ),
    Parameter::new_optional("mint", "SOL (the default), USDC, or the address of a mint."),
    Parameter::new_optional("recipient", "Address of the wallet that is owed. Without it the answer is never PAID."),
];

pub static PAYMENT_WATCH: Tool = Tool {
    name: "payment_watch",
    description: "Say whether a Solana payment has arrived, from the recipient's balance change in finalized \
        transactions: PAID, NOT CONFIRMED, NOT SEEN, or INCONCLUSIVE when the node cannot say. Part payments add up. \
        Only reads the chain.",
    parameters: &PARAMETERS,
    config_keys: &CONFIG_KEYS,
    run: run_payment_watch,
};

/// The reason that the transaction history could not be read completely.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum IncompleteHistory {
    #[error("{0}")]
    Node(#[from] NodeError),
    #[error("the RPC node returned the same signature page twice")]
    RepeatedPage,
    #[error(
        "the reference's history exceeds the per-call transaction or byte limit ({MAX_TRANSACTIONS} transactions, \
         {MAX_BYTES} bytes)"
    )]
    LimitExceeded,
}

fn run_payment_watch(arguments: &Object, config: &Object, transport: &dyn Transport) -> Result<Value, ToolError> {
    let [reference, expected_amount, mint, recipient] = field::parse_arguments(arguments, PARAMETERS)?;
    let [rpc_url, allow_loopback_http] = field::parse_settings(config, CONFIG_KEYS)?;
    let node = Node::new(RpcEndpoint::from_config(rpc_url, allow_loopback_http)?, transport);

    let mut summary = CreditSummary::default();
    let invoice = Invoice {
        reference: reference.parse_address()?,
        recipient: recipient.parse_optional(Argument::parse_address)?,
        expected: expected_amount.parse_optional(Argument::parse_quantity)?,
        asset: Asset::from_argument(mint, || match fetch_usdc_mint(&node) {
            Ok(usdc) => usdc
                .ok_or_else(|| mint.build_error("is USDC, which has no known mint on this cluster. Pass an address")),
            // Setting `incomplete_reason` skips the scan, so this placeholder mint never appears in the response.
            Err(error) => {
                summary.incomplete_reason = Some(error.into());
                Ok(Address::default())
            }
        })?,
    };
    if let (Asset::Sol, Some(expected)) = (invoice.asset, invoice.expected) {
        expected.to_amount(Amount::SOL_DECIMALS)?;
    }
    scan_history(&node, &invoice, &mut summary)?;
    Ok(summary.build_response(&invoice, || node.send_request(request!("getFirstAvailableBlock", [])).ok()))
}

fn fetch_usdc_mint(node: &Node) -> Result<Option<Address>, NodeError> {
    let genesis_hash: String = node.send_request(request!("getGenesisHash", []))?;
    Ok(Cluster::from_genesis_hash(&genesis_hash, false).find_usdc_mint())
}

fn scan_history(node: &Node, invoice: &Invoice, summary: &mut CreditSummary) -> Result<(), ToolError> {
    let mut history = History::new(node, &invoice.reference);
    let mut remaining_count = MAX_TRANSACTIONS;
    while !history.is_exhausted && !summary.is_paid() && summary.incomplete_reason.is_none() {
        let mut signatures = Vec::new();
        summary.incomplete_reason = history.fetch_signatures(&mut signatures, summary).err();
        // Oldest first: an attacker can spam a reference only after the payment has published it.
        signatures.reverse();
        if signatures.len() > remaining_count {
            signatures.truncate(remaining_count);
            summary.incomplete_reason = Some(IncompleteHistory::LimitExceeded);
        }
        remaining_count -= signatures.len();
        credit_transactions(node, invoice, &signatures, summary)?;
    }
    Ok(())
}

fn credit_transactions(
    node: &Node,
    invoice: &Invoice,
    signatures: &[String],
    summary: &mut CreditSummary,
) -> Result<(), ToolError> {
    for (batch_index, batch) in signatures.chunks(MAX_CONCURRENT_REQUESTS).enumerate() {
        if batch_index > 0 && node.bytes_read() > MAX_BYTES {
            summary.incomplete_reason = Some(IncompleteHistory::LimitExceeded);
            break;
        }
        let requests = batch.iter().map(|signature| {
            request!("getTransaction", [
                signature,
                { "encoding": "json", "commitment": "finalized", "maxSupportedTransactionVersion": 1 }
            ])
        });
        let mut should_stop = false;
        for (signature, response) in batch.iter().zip(node.send_requests(requests)) {
            let credit = |record: TransactionRecord| {
                record.compute_credit(signature, invoice.reference, invoice.recipient, invoice.asset)
            };
            match response.parse_result().and_then(credit) {
                Ok(credit) => summary.add_credit(invoice, signature, credit)?,
                Err(error) => {
                    summary.incomplete_reason = Some(error.into());
                    // Continue after an unparsable transaction, but stop if the node is unreachable or returns an HTTP
                    // error.
                    should_stop |= matches!(error, NodeError::Unreachable | NodeError::Status(_));
                }
            }
        }
        if should_stop || summary.is_paid() {
            break;
        }
    }
    Ok(())
}
