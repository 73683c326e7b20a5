//! Transaction plans: what an operation will do, as data, and the instructions that do it.

use solana_instruction::Instruction;
use solana_pubkey::Pubkey;
use tranchelock_types::Asset;

use crate::{
    Chain, Result,
    asset::{TokenAccount, build_create_account, check_funds, fetch_account_creation_rent},
};

/// One or more transactions, of which the first has passed simulation. Nothing is signed.
#[derive(Clone, Debug)]
pub struct Plan<F> {
    /// The values that the signer should review.
    pub facts: F,
    pub warnings: Vec<Warning>,
    /// The instructions of the plan's first transaction.
    pub instructions: Vec<Instruction>,
    /// Instructions that exceed the first transaction's size limit, as further transactions in send order.
    pub follow_up_steps: Vec<Vec<Instruction>>,
}

/// A side effect of a plan that the signer did not request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// The fee payer also pays the rent of `wallet`'s new token account.
    TokenAccountRent { wallet: Pubkey, lamports: u64 },
    /// The signer's associated token account cannot receive transfers, so `destination` receives the refund.
    RefundRedirected { destination: Pubkey },
    /// The agent can sign its own proofs.
    AgentIsOracle,
}

/// Collects the instructions and warnings of a plan whose fee `payer` pays.
pub struct PlanBuilder<'a> {
    chain: &'a Chain,
    payer: Pubkey,
    instructions: Vec<Instruction>,
    pub(crate) warnings: Vec<Warning>,
}

impl<'a> PlanBuilder<'a> {
    pub fn new(chain: &'a Chain, payer: &Pubkey) -> Self {
        Self { chain, payer: *payer, instructions: Vec::new(), warnings: Vec::new() }
    }

    /// Appends `instructions`, and simulates the transaction.
    pub async fn build<F>(mut self, facts: F, instructions: Vec<Instruction>) -> Result<Plan<F>> {
        self.instructions.extend(instructions);
        self.chain.rpc.simulate_instructions(&self.instructions, &self.payer).await?;
        Ok(Plan { facts, warnings: self.warnings, instructions: self.instructions, follow_up_steps: Vec::new() })
    }

    /// Adds the creation of `wallet`'s associated token account, if it is missing.
    pub(crate) async fn prepare_token_account(&mut self, asset: &Asset, wallet: &Pubkey) -> Result<()> {
        let lamports = fetch_account_creation_rent(self.chain, asset, wallet).await?;
        if lamports > 0 {
            check_funds(self.chain, &self.payer, &Asset::SOL, 0, lamports).await?;
            self.warnings.push(Warning::TokenAccountRent { wallet: *wallet, lamports });
            self.instructions.extend(build_create_account(asset, &self.payer, wallet));
        }
        Ok(())
    }

    /// Returns the account that receives the payer's refund, and adds its creation if needed. If the associated token
    /// account is frozen, requires memos or has another owner, selects another token account of the payer.
    pub(crate) async fn prepare_refund_account(&mut self, asset: &Asset) -> Result<Pubkey> {
        let wallet = self.payer;
        let associated_address = asset.derive_account_address(&wallet);
        let Some(mint) = asset.mint else { return Ok(associated_address) };
        let is_usable = |token_account: TokenAccount| {
            token_account.owner == wallet && !token_account.frozen && !token_account.requires_memo
        };
        let [account] = self.chain.rpc.fetch_accounts([associated_address]).await?;
        if account.as_ref().and_then(TokenAccount::from_account).is_none_or(is_usable) {
            self.prepare_token_account(asset, &wallet).await?;
            return Ok(associated_address);
        }
        let accounts = self.chain.rpc.fetch_token_accounts(&wallet, &mint.address).await?;
        let fallback = accounts.iter().find(|(_, account)| TokenAccount::from_account(account).is_some_and(is_usable));
        let destination = fallback.map_or(associated_address, |(address, _)| *address);
        self.warnings.push(Warning::RefundRedirected { destination });
        Ok(destination)
    }
}
