use solana_pubkey::Pubkey;
use tranche_lock::state::{MAX_MEMO_BYTES, Payment};
use tranchelock_sdk::{
    Chain,
    plan::Plan,
    spend::{FundedSpendVault, PaymentOrder, PaymentQuote, plan_payment},
};
use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

use crate::{Error, PaymentRecord, PaymentState, Result};

const MAX_ID_BYTES: usize = 128;

/// A payment that is made at most once for its id, per vault and journal.
#[derive(Clone, Debug)]
pub struct Invoice {
    /// Compared case-insensitively, ignoring leading and trailing whitespace.
    pub id: String,
    pub payee: Pubkey,
    /// The payment amount in base units.
    pub amount: u64,
    pub memo: String,
    pub reference: Option<Pubkey>,
}

impl Invoice {
    /// Returns `InvoiceConflict` unless `payment` has this invoice's payee and amount.
    pub fn check_terms(&self, payment: &Payment) -> Result<()> {
        if (payment.payee, payment.amount) == (self.payee, self.amount) {
            return Ok(());
        }
        Err(Error::InvoiceConflict(self.id.trim().to_owned()))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if !(1..=MAX_ID_BYTES).contains(&self.id.trim().len()) {
            return Err(Error::invalid_value(
                "id",
                format!("expected 1 to {MAX_ID_BYTES} bytes, got {}", self.id.trim().len()),
            ));
        }
        if self.memo.len() > MAX_MEMO_BYTES {
            return Err(Error::invalid_value(
                "memo",
                format!("expected at most {MAX_MEMO_BYTES} bytes, got {}", self.memo.len()),
            ));
        }
        Ok(())
    }
}

/// Trims `id`, and applies Unicode case folding and NFC normalization.
pub(crate) fn canonicalize_id(id: &str) -> String {
    UniCase::new(id.trim().nfd().collect::<String>()).to_folded_case().nfc().collect()
}

/// Validates and simulates the payment of `invoice` by `agent`, without signing.
pub async fn quote_payment(
    chain: &Chain,
    funded_vault: &FundedSpendVault,
    agent: &Pubkey,
    invoice: &Invoice,
) -> Result<Plan<PaymentQuote>> {
    invoice.validate()?;
    let &Invoice { payee, amount, reference, .. } = invoice;
    let order = PaymentOrder { invoice_id: invoice.id.trim(), payee, amount, memo: &invoice.memo, reference };
    Ok(plan_payment(chain, funded_vault, agent, order).await?)
}

/// The identity of a payment in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvoiceKey {
    pub genesis_hash: String,
    pub vault: Pubkey,
    /// The invoice id, normalized by `canonicalize_id`.
    pub id: String,
}

impl InvoiceKey {
    pub fn new(genesis_hash: &str, vault: Pubkey, id: &str) -> Self {
        Self { genesis_hash: genesis_hash.to_owned(), vault, id: canonicalize_id(id) }
    }

    /// The key of a payment that uses no spend vault.
    pub fn for_external_wallet(id: &str) -> Self {
        Self::new("", Pubkey::default(), id)
    }
}

/// The result of paying or querying an invoice whose transaction executed or can execute.
#[derive(Clone, Debug)]
pub struct Settlement {
    pub payment: Payment,
    pub state: PaymentState,
    /// The base58 signature of the agent's transaction.
    pub signature: String,
    /// True if an earlier call signed the payment, so this call signed nothing.
    pub is_duplicate: bool,
}

impl Settlement {
    pub(crate) fn from_record(record: PaymentRecord, is_duplicate: bool) -> Option<Self> {
        let attempt = record.attempt.filter(|_| record.state != PaymentState::Unpaid)?;
        let signature = attempt.transaction.get_signature().to_string();
        Some(Self { payment: attempt.payment, state: record.state, signature, is_duplicate })
    }
}
