//! Milestone escrow that is released by an oracle's proof, and spend limits that are enforced on chain.

use anchor_lang::prelude::*;
#[cfg(all(target_arch = "bpf", feature = "upstream-llvm"))]
use solana_compiler_builtins as _;
// Only builds with an entrypoint expand `security_txt!`, and a dependency cannot depend on a feature being off.
use solana_security_txt as _;

pub mod custody;
#[cfg(all(feature = "lean-entrypoint", target_os = "solana"))]
mod entrypoint;
pub mod errors;
pub mod events;
pub mod instructions;
pub mod proof;
pub mod state;

pub use errors::VaultError;
use instructions::*;
pub use proof::Payload;
use state::*;

#[cfg(not(feature = "custom-id"))]
declare_id!("TrancheLock11111111111111111111111111111111");
#[cfg(feature = "custom-id")]
declare_id!(Pubkey::from_str_const(env!("TRANCHE_LOCK_PROGRAM_ID")));

#[cfg(any(not(feature = "no-entrypoint"), feature = "lean-entrypoint"))]
solana_security_txt::security_txt! {
    name: "TrancheLock",
    project_url: "See the README in the source distribution",
    contacts: "other:the maintainer of the deployment, as SECURITY.md in its source describes",
    policy: "Report privately. Test on localnet, never on other people's vaults. See SECURITY.md.",
    preferred_languages: "en",
    auditors: "None"
}

/// The layout version, stored in every account immediately after the discriminator.
#[constant]
pub const ACCOUNT_VERSION: u8 = 1;

#[program]
pub mod tranche_lock {
    use super::*;

    /// Pays the next tranche to the agent. The preceding instruction must verify the oracle's proof.
    pub fn release_tranche(
        ctx: Context<ReleaseTranche>,
        milestone_idx: u8,
        submission_hash: [u8; 32],
        nonce: u64,
    ) -> Result<()> {
        ctx.accounts.release_tranche(milestone_idx, submission_hash, nonce)
    }

    /// Executes `payment` from a spend vault if the policy allows it. The agent must sign.
    pub fn spend(ctx: Context<Spend>, payment: Payment, destination_bump: u8) -> Result<()> {
        ctx.accounts.spend_funds(&payment, destination_bump)
    }

    /// Creates a tranche vault and deposits the sum of `amounts`. The terms are immutable.
    pub fn initialize_vault(
        ctx: Context<InitializeVault>,
        vault_id: u64,
        agent: Pubkey,
        oracle: Pubkey,
        expires_at: i64,
        amounts: Vec<u64>,
        spec_hashes: Vec<[u8; 32]>,
    ) -> Result<()> {
        let terms = Terms { agent, oracle, expires_at, amounts, spec_hashes };
        ctx.accounts.initialize_vault(vault_id, ctx.bumps.vault, &terms)
    }

    /// Refunds all unreleased tranches to the sponsor. Allowed only after `expires_at`.
    pub fn clawback(ctx: Context<Clawback>) -> Result<()> {
        ctx.accounts.claw_back_funds()
    }

    /// Closes a settled vault, and transfers its rent and any unsolicited deposits to the sponsor.
    pub fn close_vault<'info>(ctx: Context<'info, CloseVault<'info>>) -> Result<()> {
        ctx.accounts.close_vault(ctx.remaining_accounts)
    }

    pub fn initialize_spend_vault(
        ctx: Context<InitializeSpendVault>,
        vault_id: u64,
        agent: Pubkey,
        limits: Limits,
        allowlist: Vec<Pubkey>,
    ) -> Result<()> {
        ctx.accounts.initialize_vault(vault_id, ctx.bumps.vault, agent, limits, &allowlist)
    }

    pub fn deposit(ctx: Context<Deposit>, amount: u64) -> Result<()> {
        ctx.accounts.deposit_funds(amount)
    }

    /// Transfers `amount` of any asset at a spend vault's address to its owner, even after the vault is closed.
    pub fn withdraw<'info>(ctx: Context<'info, Withdraw<'info>>, vault_id: u64, amount: u64) -> Result<()> {
        ctx.accounts.withdraw_funds(vault_id, ctx.bumps.vault, amount, ctx.remaining_accounts)
    }

    /// Applies `remove` and then `add` to the allowlist, and replaces `limits` if set. Spent totals are not reset.
    pub fn set_policy(
        ctx: Context<Manage>,
        limits: Option<Limits>,
        remove: Vec<Pubkey>,
        add: Vec<Pubkey>,
    ) -> Result<()> {
        ctx.accounts.set_policy(limits, remove, add)
    }

    /// Replaces the vault's `agent` and cancels all open requests.
    pub fn set_agent(ctx: Context<Manage>, agent: Pubkey) -> Result<()> {
        ctx.accounts.set_agent(agent)
    }

    pub fn set_paused(ctx: Context<Manage>, paused: bool) -> Result<()> {
        ctx.accounts.set_paused(paused)
    }

    /// Queues `payment` for the owner's approval. The agent must sign.
    pub fn request_payment(
        ctx: Context<RequestPayment>,
        payment: Payment,
        reference: Option<Pubkey>,
        memo: String,
    ) -> Result<()> {
        ctx.accounts.request_payment(&payment, reference, &memo)
    }

    /// Executes an open request. Every policy check applies except `approval_threshold`.
    pub fn approve_request(ctx: Context<Spend>, payment: Payment, destination_bump: u8) -> Result<()> {
        ctx.accounts.approve_request(&payment, destination_bump)
    }

    pub fn reject_request(ctx: Context<Manage>, payment: Payment) -> Result<()> {
        ctx.accounts.reject_request(&payment)
    }

    /// Closes a spend vault, and transfers its funds and rent to its owner.
    pub fn close_spend_vault(ctx: Context<CloseSpendVault>) -> Result<()> {
        ctx.accounts.close_vault()
    }
}
