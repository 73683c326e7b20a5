//! Transaction history. Incomplete history on the RPC node is an error, never an empty result.

use std::collections::HashSet;

use serde_json::json;
use solana_instruction::{AccountMeta, Instruction};
use solana_pubkey::Pubkey;
use solana_rpc_client::rpc_client::GetConfirmedSignaturesForAddress2Config;
use solana_rpc_client_api::config::RpcTransactionConfig;
use solana_signature::Signature;
use solana_transaction_status_client_types::{
    EncodedConfirmedTransactionWithStatusMeta, UiLoadedAddresses, UiTransactionEncoding,
};

use crate::{Error, Result, RpcClient};

const PAGE_SIZE: usize = 1_000;
/// Any account can add transactions to an address's history, so a search fails with `HistoryIncomplete` at this limit.
const MAX_HISTORY_ENTRIES: usize = 20_000;

/// One result of `getSignaturesForAddress`.
#[derive(Clone, Copy, Debug)]
pub struct HistoryEntry {
    pub signature: Signature,
    pub slot: u64,
    pub failed: bool,
}

/// A decoded result of `getTransaction`.
#[derive(Debug)]
pub struct ConfirmedTransaction {
    pub signature: Signature,
    pub slot: u64,
    pub block_time: Option<i64>,
    pub error: Option<Error>,
    /// Top-level instructions, with lookup tables resolved. `is_writable` is always false.
    pub instructions: Vec<Instruction>,
    pub logs: Vec<String>,
}

impl ConfirmedTransaction {
    /// Whether events may be missing, because the log was truncated or the RPC node stores no logs.
    pub fn is_log_incomplete(&self) -> bool {
        self.error.is_none() && (self.logs.is_empty() || self.logs.iter().any(|line| line == "Log truncated"))
    }
}

impl RpcClient {
    /// Fetches the newest `limit` (at most 1,000) transactions that reference `address`, including failed ones.
    pub async fn fetch_recent_signatures(&self, address: &Pubkey, limit: usize) -> Result<Vec<HistoryEntry>> {
        self.fetch_signature_page(address, limit, None).await
    }

    /// Fetches every transaction that references `address` in `first_slot` or later, oldest first.
    pub async fn fetch_signature_history(&self, address: &Pubkey, first_slot: u64) -> Result<Vec<HistoryEntry>> {
        let (mut entries, mut seen) = (Vec::<HistoryEntry>::new(), HashSet::new());
        loop {
            let page =
                self.fetch_signature_page(address, PAGE_SIZE, entries.last().map(|entry| entry.signature)).await?;
            if !page.iter().all(|entry| seen.insert(entry.signature)) {
                return Err(Error::HistoryIncomplete(format!(
                    "the RPC node returned duplicate signatures for {address}"
                )));
            }
            entries.extend(page.iter().filter(|entry| entry.slot >= first_slot));
            if page.len() < PAGE_SIZE || page.iter().any(|entry| entry.slot < first_slot) {
                entries.reverse();
                return Ok(entries);
            }
            if entries.len() >= MAX_HISTORY_ENTRIES {
                return Err(Error::HistoryIncomplete(format!(
                    "{address} has more than {MAX_HISTORY_ENTRIES} transactions to search"
                )));
            }
        }
    }

    /// Returns the first `Some` that `matcher` returns for a successful transaction of `address` since `first_slot`.
    pub async fn search_transactions<T>(
        &self,
        address: &Pubkey,
        first_slot: u64,
        mut matcher: impl FnMut(&ConfirmedTransaction) -> Option<T>,
    ) -> Result<Option<T>> {
        for entry in self.fetch_signature_history(address, first_slot).await?.iter().filter(|entry| !entry.failed) {
            let missing_error = || {
                Error::HistoryIncomplete(format!(
                    "the RPC node lists signature {} but returns no transaction for it",
                    entry.signature
                ))
            };
            if let Some(matched) = matcher(&self.fetch_transaction(&entry.signature).await?.ok_or_else(missing_error)?)
            {
                return Ok(Some(matched));
            }
        }
        Ok(None)
    }

    /// `None` if the RPC node has no record of `signature` at this commitment. The transaction may still have executed.
    pub async fn fetch_transaction(&self, signature: &Signature) -> Result<Option<ConfirmedTransaction>> {
        let config = RpcTransactionConfig {
            encoding: Some(UiTransactionEncoding::Base64),
            commitment: Some(self.commitment),
            max_supported_transaction_version: Some(1),
        };
        // The Solana client's own function does not distinguish a null result from a malformed one.
        let response: Option<_> = self.call_rpc("getTransaction", json!([signature.to_string(), config])).await?;
        let decode_response = |response| {
            self.decode_transaction(signature, response).ok_or_else(|| {
                self.build_unavailable_error(&format!(
                    "the getTransaction response contains a malformed transaction for signature {signature}"
                ))
            })
        };
        response.map(decode_response).transpose()
    }

    fn decode_transaction(
        &self,
        signature: &Signature,
        response: EncodedConfirmedTransactionWithStatusMeta,
    ) -> Option<ConfirmedTransaction> {
        let transaction = response
            .transaction
            .transaction
            .decode()
            .filter(|decoded| decoded.signatures.first() == Some(signature))?;
        let meta = response.transaction.meta?;
        let loaded = Option::<UiLoadedAddresses>::from(meta.loaded_addresses).unwrap_or_default();
        let mut keys = transaction.message.static_account_keys().to_vec();
        for address in loaded.writable.iter().chain(&loaded.readonly) {
            keys.push(address.parse().ok()?);
        }
        let resolve_account = |&index: &u8| {
            Some(AccountMeta::new_readonly(*keys.get(usize::from(index))?, transaction.message.is_signer(index.into())))
        };
        let instructions = transaction.message.instructions().iter().map(|compiled| {
            Some(Instruction {
                program_id: resolve_account(&compiled.program_id_index)?.pubkey,
                accounts: compiled.accounts.iter().map(resolve_account).collect::<Option<_>>()?,
                data: compiled.data.clone(),
            })
        });
        let logs = Option::<Vec<String>>::from(meta.log_messages).unwrap_or_default();
        Some(ConfirmedTransaction {
            signature: *signature,
            slot: response.slot,
            block_time: response.block_time,
            error: meta.err.map(|error| self.decode_transaction_error(&transaction, error.into(), &logs)),
            instructions: instructions.collect::<Option<_>>()?,
            logs,
        })
    }

    async fn fetch_signature_page(
        &self,
        address: &Pubkey,
        limit: usize,
        before: Option<Signature>,
    ) -> Result<Vec<HistoryEntry>> {
        let config = GetConfirmedSignaturesForAddress2Config {
            before,
            until: None,
            limit: Some(limit),
            commitment: Some(self.commitment),
        };
        let page = self
            .send_request("getSignaturesForAddress", |client| {
                client.get_signatures_for_address_with_config(address, config)
            })
            .await?;
        page.into_iter()
            .map(|entry| {
                let signature = entry.signature.parse().map_err(|_| {
                    self.build_unavailable_error(&format!(
                        "the getSignaturesForAddress response contains a malformed signature for address {address}"
                    ))
                })?;
                Ok(HistoryEntry { signature, slot: entry.slot, failed: entry.err.is_some() })
            })
            .collect()
    }
}
