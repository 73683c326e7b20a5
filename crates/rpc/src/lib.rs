//! A Solana RPC client that reads accounts and history, and signs, sends and confirms transactions.

mod accounts;
mod client;
mod confirm;
mod error;
mod history;
#[cfg(test)]
mod scripted_node;
mod send;
mod signer;
mod transaction_error;
mod url;

pub use crate::{
    accounts::AccountSnapshot,
    client::RpcClient,
    confirm::TransactionStatus,
    error::{Error, Result},
    history::{ConfirmedTransaction, HistoryEntry},
    send::{LAMPORTS_PER_SIGNATURE, SignedTransaction},
    signer::Signer,
    transaction_error::{ErrorDecoder, FailedTransaction},
    url::LOCAL_URL,
};
