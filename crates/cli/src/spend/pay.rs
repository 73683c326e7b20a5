use std::path::Path;

use clap::Args;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_payments::{Invoice, Journal, PaymentState, quote_payment};
use tranchelock_sdk::{spend::fetch_spend_vault, time::format_time};
use tranchelock_types::{Failure, parse_address};

use crate::{Context, context::VaultArg, text::plan::format_plan};

#[derive(Args)]
pub struct Pay {
    #[command(flatten)]
    vault: VaultArg,
    /// The payee's wallet
    #[arg(long, value_name = "ADDRESS")]
    to: String,
    /// A decimal amount in the asset's units, such as 1.5
    #[arg(long, allow_hyphen_values = true)]
    amount: String,
    /// The invoice id, an idempotency key: each id is paid at most once per journal
    #[arg(long, value_name = "INVOICE")]
    id: String,
    /// A public memo of up to 128 bytes
    #[arg(long)]
    memo: Option<String>,
    /// A Solana Pay reference by which the payee finds the payment
    #[arg(long, value_name = "ADDRESS")]
    reference: Option<String>,
}

impl Pay {
    pub async fn run(self, context: &Context, journal: &Path) -> Result<Outcome, Failure> {
        let (vault, payee) = (self.vault.parse_address()?, parse_address("--to", &self.to)?);
        let reference = self.reference.map(|reference| parse_address("--reference", &reference)).transpose()?;
        let wallet = context.load_wallet()?;
        let (chain, spend_vault, journal) =
            (&wallet.chain, fetch_spend_vault(&wallet.chain, &vault).await?, Journal::open(journal).await?);
        let amount = spend_vault.asset.parse_amount("--amount", &self.amount)?;
        let invoice = Invoice { id: self.id, payee, amount, memo: self.memo.unwrap_or_default(), reference };
        let (id, description) = (invoice.id.trim(), format!("{} to {payee}", spend_vault.asset.format_amount(amount)));

        // An invoice that is already in the journal must not be checked against the current allowance.
        if !context.console.yes {
            match journal.fetch_settlement(chain, &vault, id).await?.map(|entry| entry.state) {
                None => context
                    .console
                    .require_confirmation(&format_plan(&quote_payment(chain, &spend_vault, &wallet.get_address(), &invoice).await?))?,
                Some(PaymentState::InFlight) => context.console.require_confirmation(&format!(
                    "A transaction for invoice {id:?} is in flight. Wait for it, and pay {description} if it fails or expires."
                ))?,
                Some(_) => {}
            }
        }
        let settlement = journal.start_session(chain, &vault).await?.pay_invoice(&wallet.signer, &invoice).await?;

        let sequence = settlement.payment.sequence;
        let build_closed_request_error = |code, description| {
            Failure::refused(
                code,
                format!("The request for invoice {id:?} {description}, so it is not paid. Retry with a new --id."),
            )
        };
        let text = match &settlement.state {
            PaymentState::Paid { signature } if settlement.is_duplicate => {
                format!(
                    "Invoice {id:?} is already paid; no transaction was sent: {description}.\n  transaction  {signature}"
                )
            }
            PaymentState::Paid { signature } => format!("Paid {description}.\n  transaction  {signature}"),
            PaymentState::Requested { expires_at, .. } => format!(
                "Not paid yet: request {sequence}, for {description}, awaits the owner's approval until {}.",
                format_time(*expires_at)
            ),
            PaymentState::Rejected => return Err(build_closed_request_error("RequestRejected", "was rejected")),
            PaymentState::Lapsed => return Err(build_closed_request_error("RequestExpired", "expired")),
            _ => {
                let message = format!(
                    "Transaction {} is unconfirmed and may still execute. Rerun this command.",
                    settlement.signature
                );
                return Err(Failure::unknown("OutcomeUnknown", message));
            }
        };
        let mut fields = json!({"vault": vault.to_string(), "id": id, "payee": payee.to_string(), "amount": spend_vault.asset.format_decimal(amount), "sequence": sequence, "repeated": settlement.is_duplicate});
        for (name, value) in json!(settlement.state).as_object().into_iter().flatten() {
            fields[name] = value.clone();
        }
        Ok(Outcome::new(fields, text))
    }
}
