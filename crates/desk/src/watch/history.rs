//! Pagination over the transaction signatures of a reference.

use std::collections::BTreeSet;

use serde::{Deserialize, de::IgnoredAny};
use solana_address::Address;

use super::{IncompleteHistory, MAX_BYTES, summary::CreditSummary};
use crate::{NodeError, node::Node};

const PAGE_SIZE: usize = 1000;
const MAX_PAGES: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    signature: String,
    err: Option<IgnoredAny>,
    confirmation_status: Option<String>,
}

pub struct History<'a> {
    node: &'a Node<'a>,
    reference: String,
    /// The last signature of each page so far.
    cursors: Vec<String>,
    seen: BTreeSet<String>,
    pub is_exhausted: bool,
}

impl<'a> History<'a> {
    pub fn new(node: &'a Node<'a>, reference: &Address) -> Self {
        Self { node, reference: reference.to_string(), cursors: Vec::new(), seen: BTreeSet::new(), is_exhausted: false }
    }

    /// Fetches pages until one has fewer than `PAGE_SIZE` entries. Some nodes use smaller pages, so `is_exhausted` is
    /// set only when a page yields no new cursor.
    ///
    /// Appends successful, finalized transactions to `signatures`, newest first and deduplicated. Counts the others in
    /// `summary`.
    pub fn fetch_signatures(
        &mut self,
        signatures: &mut Vec<String>,
        summary: &mut CreditSummary,
    ) -> Result<(), IncompleteHistory> {
        while self.cursors.len() < MAX_PAGES && self.node.bytes_read() <= MAX_BYTES {
            // Use `confirmed` commitment to distinguish a pending payment from a missing one.
            let page: Vec<Entry> = self.node.send_request(request!(
                "getSignaturesForAddress",
                [self.reference, { "commitment": "confirmed", "limit": PAGE_SIZE, "before": self.cursors.last() }]
            ))?;
            let is_full_page = page.len() >= PAGE_SIZE;
            match page.last().filter(|last| !self.cursors.contains(&last.signature)) {
                Some(last) => self.cursors.push(last.signature.clone()),
                None if is_full_page => return Err(IncompleteHistory::RepeatedPage),
                None => {
                    self.is_exhausted = true;
                    return Ok(());
                }
            }
            for Entry { signature, err, confirmation_status } in page {
                if err.is_some() {
                    summary.failed_count += 1;
                } else if confirmation_status.is_some_and(|status| status != "finalized") {
                    summary.pending_count += 1;
                } else if !is_signature(&signature) {
                    return Err(NodeError::Malformed("signature").into());
                } else if self.seen.insert(signature.clone()) {
                    signatures.push(signature);
                }
            }
            if !is_full_page {
                return Ok(());
            }
        }
        Err(IncompleteHistory::LimitExceeded)
    }
}

/// Validates the format of `text`. Signatures are the only node-supplied strings that reach a model.
fn is_signature(text: &str) -> bool {
    (64..=88).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
