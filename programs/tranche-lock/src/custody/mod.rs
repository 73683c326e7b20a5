//! Storage and transfer of SOL and tokens, for both vault types.
//!
//! SOL is stored in the vault account, in excess of its rent-exempt minimum. Tokens are stored in one token account
//! whose authority is the vault.

mod mint;
mod sol;
mod token;

use anchor_lang::prelude::*;
pub use mint::validate_escrow_mint;
pub(crate) use sol::compute_rent_exempt_minimum;
use solana_address::address_eq;
pub(crate) use token::VaultTokenAccounts;

use crate::errors::{VaultError, ensure};

/// A vault's asset and token account. For SOL, every field except `decimals` is zero.
#[zero_copy]
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Custody {
    pub mint: Pubkey,
    pub token_program: Pubkey,
    pub token_account: Pubkey,
    pub decimals: u8,
}

/// All three accounts are required for a token, and must be omitted for SOL.
#[derive(Accounts)]
pub struct TokenAccounts<'info> {
    /// CHECK: compared with the vault's custody, or derived when the vault is created.
    #[account(mut)]
    pub vault_tokens: Option<UncheckedAccount<'info>>,
    /// CHECK: compared with the vault's custody, or validated when the vault is created.
    pub mint: Option<UncheckedAccount<'info>>,
    /// CHECK: compared with the vault's custody, or with the two token programs.
    pub token_program: Option<UncheckedAccount<'info>>,
}

impl Custody {
    pub const SOL: Self =
        Self { mint: ZERO_ADDRESS, token_program: ZERO_ADDRESS, token_account: ZERO_ADDRESS, decimals: 9 };

    pub fn is_sol(&self) -> bool {
        address_eq(&self.mint, &ZERO_ADDRESS)
    }
}

const ZERO_ADDRESS: Pubkey = Pubkey::new_from_array([0; 32]);

impl<'info> TokenAccounts<'info> {
    #[inline(always)]
    fn get_optional_accounts(&self) -> Result<Option<[&AccountInfo<'info>; 3]>> {
        match (&self.vault_tokens, &self.mint, &self.token_program) {
            (Some(account), Some(mint), Some(program)) => Ok(Some([account, mint, program].map(AsRef::as_ref))),
            (None, None, None) => Ok(None),
            _ => Err(VaultError::WrongTokenAccounts.into()),
        }
    }

    /// Loads the accounts without comparing them with a `Custody`, to create a vault or recover an unsolicited deposit.
    pub(crate) fn load_unverified(&self) -> Result<Option<VaultTokenAccounts<'_, 'info>>> {
        self.get_optional_accounts()?
            .map(|[account, mint, program]| VaultTokenAccounts::load_unverified(account, mint, program))
            .transpose()
    }

    /// Loads the accounts, and fails unless they match `custody`. Returns `None` for SOL.
    #[inline(always)]
    pub(crate) fn load_for_custody(&self, custody: &Custody) -> Result<Option<VaultTokenAccounts<'_, 'info>>> {
        let Some([account, mint, program]) = self.get_optional_accounts()? else {
            ensure(custody.is_sol(), VaultError::WrongTokenAccounts)?;
            return Ok(None);
        };
        ensure(
            !custody.is_sol()
                && address_eq(account.key, &custody.token_account)
                && address_eq(mint.key, &custody.mint)
                && address_eq(program.key, &custody.token_program),
            VaultError::WrongTokenAccounts,
        )?;
        Ok(Some(VaultTokenAccounts { account, mint, program, decimals: custody.decimals }))
    }
}

/// The seeds from which a vault's program-derived address is computed, and with which it signs.
#[derive(Clone, Copy)]
pub(crate) struct VaultSeeds {
    pub prefix: &'static [u8],
    pub holder: Pubkey,
    pub vault_id: [u8; 8],
    pub bump: [u8; 1],
}

impl VaultSeeds {
    pub fn as_slices(&self) -> [&[u8]; 4] {
        [self.prefix, self.holder.as_ref(), &self.vault_id, &self.bump]
    }
}

/// The accounts and signer seeds that are required to transfer a vault's funds.
pub(crate) struct VaultFunds<'a, 'info> {
    pub vault: &'a AccountInfo<'info>,
    pub seeds: VaultSeeds,
    pub tokens: Option<VaultTokenAccounts<'a, 'info>>,
}

impl<'info> VaultFunds<'_, 'info> {
    /// `source` is the depositor's token account, and is not needed for SOL.
    pub fn deposit_from(
        &self,
        depositor: &AccountInfo<'info>,
        source: Option<&AccountInfo<'info>>,
        amount: u64,
    ) -> Result<()> {
        let Some(tokens) = &self.tokens else {
            return sol::transfer_lamports(depositor, self.vault, amount, &[]);
        };
        let balance_before = tokens.read_balance()?;
        tokens.transfer_checked(
            source.ok_or(VaultError::WrongTokenAccounts)?,
            tokens.account,
            depositor,
            amount,
            &[],
            &[],
        )?;
        Ok(ensure(tokens.read_balance()?.checked_sub(balance_before) == Some(amount), VaultError::DepositMismatch)?)
    }

    /// Transfers `amount` to `payee`. `destination` must be `payee` for SOL, or a token account that `payee` owns.
    pub fn pay_out(&self, payee: &Pubkey, destination: &AccountInfo<'info>, amount: u64) -> Result<()> {
        self.pay_out_with_hook_accounts(payee, destination, amount, &[])
    }

    /// Like [`Self::pay_out`], and passes `hook_accounts` to the token program for a transfer hook.
    pub fn pay_out_with_hook_accounts(
        &self,
        payee: &Pubkey,
        destination: &AccountInfo<'info>,
        amount: u64,
        hook_accounts: &[AccountInfo<'info>],
    ) -> Result<()> {
        let Some(tokens) = &self.tokens else {
            ensure(address_eq(destination.key, payee), VaultError::WrongDestination)?;
            return sol::transfer_from_vault(self.vault, destination, amount, &self.seeds);
        };
        ensure(tokens.is_owned_by(destination, payee)?, VaultError::WrongDestination)?;
        ensure(amount <= tokens.read_balance()?, VaultError::InsufficientFunds)?;
        tokens.transfer_checked(
            tokens.account,
            destination,
            self.vault,
            amount,
            &[&self.seeds.as_slices()],
            hook_accounts,
        )
    }

    /// Transfers the token balance to `destination`, closes the token account and refunds its rent to `holder`. Does
    /// nothing for SOL, which is refunded when the vault account is closed.
    pub fn close_token_account(&self, holder: &AccountInfo<'info>, destination: &AccountInfo<'info>) -> Result<()> {
        let Some(tokens) = &self.tokens else { return Ok(()) };
        match tokens.read_balance()? {
            0 => {}
            remaining_balance => self.pay_out(holder.key, destination, remaining_balance)?,
        }
        tokens.close_account(holder, self.vault, &[&self.seeds.as_slices()])
    }
}

/// Fails unless the current slot is after `created_slot`. A vault recreated in the same slot would accept proofs and
/// payments that were signed for the closed one.
pub(crate) fn ensure_later_slot(created_slot: u64) -> Result<()> {
    Ok(ensure(Clock::get()?.slot > created_slot, VaultError::ClosedInCreationSlot)?)
}
