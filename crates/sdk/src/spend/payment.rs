//! Policy checks and plans for the payments of a spend vault's agent.

use solana_pubkey::Pubkey;
use tranche_lock::{VaultError, state::Payment};
use tranchelock_types::Asset;

use super::{FundedSpendVault, attach_memo_and_reference};
use crate::{
    Chain, Error, Result,
    asset::{check_funds, check_wallet_addresses},
    plan::{Plan, PlanBuilder},
    time::{format_deadline, format_time},
};

/// The parameters of a payment that an agent requests from a vault.
#[derive(Clone, Copy, Debug)]
pub struct PaymentOrder<'a> {
    pub invoice_id: &'a str,
    pub payee: Pubkey,
    /// The payment amount, in base units.
    pub amount: u64,
    pub memo: &'a str,
    pub reference: Option<Pubkey>,
}

/// A payment that the vault's policy currently allows, directly or as an approval request.
#[derive(Clone, Debug)]
pub struct PaymentQuote {
    pub payment: Payment,
    pub needs_approval: bool,
    pub vault: Pubkey,
    pub asset: Asset,
    pub invoice_id: String,
}

impl FundedSpendVault {
    /// Applies the program's policy checks to `payee` and `amount`. A cap error includes the remaining allowance.
    pub fn check_payment(&self, payee: &Pubkey, amount: u64) -> Result<()> {
        let (vault, now) = (&self.vault.state, self.vault.unix_time);
        let mut result = vault.check_payment(payee, amount, now);
        if amount > self.balance && !vault.requires_approval(amount) {
            result = result.and(Err(VaultError::InsufficientFunds));
        }
        result.map_err(|vault_error| self.build_payment_error(vault_error))
    }

    pub(super) fn build_payment_error(&self, vault_error: VaultError) -> Error {
        let (vault, now, format_amount) =
            (&self.vault.state, self.vault.unix_time, |units| self.asset.format_amount(units));
        let next_increase = vault.find_next_allowance_increase(now).map(|(time, allowance)| {
            format!(" The allowance increases to {} at {}.", format_amount(allowance), format_deadline(time, now))
        });
        let allowance = |cap| {
            format!(
                "The cap is {}, and the remaining allowance is {}.{}",
                format_amount(cap),
                format_amount(
                    vault.compute_remaining_allowance(now).map_or(0, |allowance| allowance.compute_available_amount())
                ),
                next_increase.unwrap_or_default()
            )
        };
        let detail = match vault_error {
            VaultError::PerPaymentCapExceeded => format!("The cap is {}.", format_amount(vault.limits.per_payment_cap)),
            VaultError::DailyCapExceeded => allowance(vault.limits.daily_cap),
            VaultError::WeeklyCapExceeded => allowance(vault.limits.weekly_cap),
            VaultError::InsufficientFunds => format!("The vault balance is {}.", format_amount(self.balance)),
            VaultError::VaultExpired => format!("The vault expired at {}.", format_time(vault.limits.expires_at)),
            _ => String::new(),
        };
        Error::from_vault_error(vault_error, &detail)
    }
}

/// Validates and simulates the payment of `order` by `agent`, without signing.
pub async fn plan_payment(
    chain: &Chain,
    funded_vault: &FundedSpendVault,
    agent: &Pubkey,
    order: PaymentOrder<'_>,
) -> Result<Plan<PaymentQuote>> {
    let (vault, asset, PaymentOrder { invoice_id, payee, amount, memo, reference }) =
        (&funded_vault.vault.state, &funded_vault.asset, order);
    if *agent != vault.agent {
        return Err(Error::from_vault_error(VaultError::NotAgent, &format!("The agent is {}.", vault.agent)));
    }
    funded_vault.check_payment(&payee, amount)?;
    check_wallet_addresses(chain, "payee", &[payee]).await?;
    check_funds(chain, agent, &Asset::SOL, 0, 0).await?;

    let payment = Payment { created_slot: vault.created_slot, sequence: vault.next_sequence, payee, amount };
    let (builder, needs_approval) = (funded_vault.create_instruction_builder(chain), vault.requires_approval(amount));
    let mut plan = PlanBuilder::new(chain, agent);
    let instructions = if needs_approval {
        vec![builder.build_request_payment(*agent, payment, reference, memo)]
    } else {
        plan.prepare_token_account(asset, &payee).await?;
        attach_memo_and_reference(builder.build_spend(*agent, payment), memo, reference)
    };
    let quote = PaymentQuote {
        payment,
        needs_approval,
        vault: builder.address,
        asset: *asset,
        invoice_id: invoice_id.to_owned(),
    };
    plan.build(quote, instructions).await
}
