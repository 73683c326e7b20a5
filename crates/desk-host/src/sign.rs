//! Signing of an unsigned transfer that a model supplied, and that is therefore untrusted.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use solana_signature::Signature;
use solana_transaction::Transaction;
use tranchelock_desk::{
    PAYMENT_WATCH, ReviewedTransfer, SPL_TRANSFER_BUILD, SUMMARY_PREFIX, Transfer, review_transfer,
};
use tranchelock_input::read_text;
use tranchelock_rpc::{Error, SignedTransaction, Signer, TransactionStatus};
use tranchelock_types::{Cluster, Failure, serialize_as_string};

use crate::OwnerDesk;

/// A transfer that passed the desk's checks, with the facts that its sender should review.
pub struct TransferReview {
    transfer: ReviewedTransfer,
    pub cluster: Cluster,
    /// A summary of the existing payments that have the transfer's reference.
    pub existing_payments: Option<String>,
}

impl TransferReview {
    /// Describes the amount, the recipient and every other field of the transfer.
    pub fn get_description(&self) -> &str {
        &self.transfer.description
    }
}

#[derive(Serialize)]
pub struct TransferReceipt {
    #[serde(serialize_with = "serialize_as_string")]
    pub signature: Signature,
    pub summary: String,
    /// True if the transaction was already confirmed, so it was not sent again.
    pub repeated: bool,
}

/// Reads the base64 transaction from `path`, which contains only base64 or the builder's text or JSON response.
pub fn read_unsigned_transaction(path: &Path) -> Result<String, Failure> {
    let text = read_text(path)?;
    let response: Value = serde_json::from_str(&text).unwrap_or_default();
    let without_summary = || text.lines().filter(|line| !line.starts_with(SUMMARY_PREFIX)).collect();
    Ok(response["unsigned_transaction_base64"].as_str().map_or_else(without_summary, str::to_owned))
}

impl OwnerDesk {
    /// Decodes and checks the `base64` transaction, whose sender must be `signer`.
    pub async fn review_transfer(&self, base64: String, signer: &Pubkey) -> Result<TransferReview, Failure> {
        let checks_policy = self.checks_policy;
        let transfer = self
            .desk
            .run_blocking_job(&SPL_TRANSFER_BUILD, move |config, transport| {
                review_transfer(&base64, config, checks_policy, transport)
            })
            .await?;
        let sender = transfer.transfer.sender;
        if sender != *signer {
            let message = format!("The transfer's sender is {sender}, but the signer is {signer}.");
            return Err(Failure::refused("WrongSigner", message).with_subject(signer));
        }
        let (cluster, existing_payments) =
            tokio::join!(self.chain.rpc.fetch_cluster(), self.fetch_existing_payments(&transfer.transfer));
        Ok(TransferReview { transfer, cluster: cluster?, existing_payments: existing_payments? })
    }

    /// Signs the transaction unchanged and sends it. It executes at most once. The signature is sufficient to send the
    /// transfer, and even the status lookup needs it, so call this only after the sender has confirmed `review`.
    pub async fn sign_and_send_transfer(
        &self,
        review: TransferReview,
        signer: &Signer,
    ) -> Result<TransferReceipt, Failure> {
        let review = review.transfer;
        let mut transaction = Transaction::new_unsigned(review.message.clone());
        transaction.signatures = vec![signer.sign(&transaction.message_data()).await?];
        let (is_valid, last_valid_block_height) = self.fetch_validity(&review).await?;
        let signed = SignedTransaction { transaction: transaction.into(), last_valid_block_height };

        let status = if is_valid {
            self.chain.rpc.fetch_transaction_status(&signed).await?
        } else {
            // A false `Expired` could cause a duplicate payment.
            self.chain.rpc.wait_for_final_status(&signed).await?
        };
        let repeated = match status {
            TransactionStatus::Confirmed => true,
            TransactionStatus::Failed(error) => return Err(error.into()),
            TransactionStatus::Expired { .. } => {
                let message = "The transaction has expired, and the RPC node has no record of it. Unless you \
                               have signed it before, build the transfer again.";
                return Err(Failure::refused("Expired", message));
            }
            TransactionStatus::Pending => {
                self.chain.rpc.simulate_transaction(&signed.transaction).await?;
                self.chain.rpc.broadcast_transaction(&signed).await?;
                false
            }
        };
        Ok(TransferReceipt { signature: signed.get_signature(), summary: review.description, repeated })
    }

    /// Another transaction with the same `reference` pays the invoice again. This only warns, to allow partial
    /// payments.
    async fn fetch_existing_payments(&self, transfer: &Transfer) -> Result<Option<String>, Failure> {
        let Some(reference) = transfer.reference else { return Ok(None) };
        let invoice = json!({
            "reference": reference.to_string(),
            "recipient": transfer.recipient.to_string(),
            "mint": transfer.get_mint().map(|mint| mint.to_string()),
            "expected_amount": transfer.amount.to_string(),
        });
        let response = self.call_tool(&PAYMENT_WATCH, invoice).await?;
        Ok(response["summary"].as_str().filter(|_| response["verdict"] != "NOT SEEN").map(String::from))
    }

    /// Returns whether the blockhash or nonce is still valid, and an upper bound on its last valid block height.
    async fn fetch_validity(&self, review: &ReviewedTransfer) -> Result<(bool, Option<u64>), Error> {
        let rpc = &self.chain.rpc;
        let is_valid = match review.transfer.nonce_account {
            Some(_) if !review.nonce_advanced => return Ok((true, None)),
            Some(_) => false,
            None => rpc.is_blockhash_valid(&review.transfer.blockhash).await?,
        };
        // The latest blockhash expires last, so its height is an upper bound.
        let height = if is_valid { rpc.fetch_latest_blockhash().await?.1 } else { rpc.fetch_block_height().await? };
        Ok((is_valid, Some(height)))
    }
}
