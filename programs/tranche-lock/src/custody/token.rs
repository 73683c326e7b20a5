use std::{mem, ptr};

use anchor_lang::{
    Ids,
    prelude::*,
    solana_program::{
        instruction::Instruction,
        program::{invoke_signed, invoke_signed_unchecked},
        program_pack::Pack,
        system_instruction,
    },
};
use anchor_spl::{
    associated_token,
    token_2022::spl_token_2022::{instruction, pod::PodAccount, state::Account},
    token_interface::TokenInterface,
};
use solana_address::address_eq;

use super::{Custody, mint, sol, validate_escrow_mint};
use crate::errors::{VaultError, ensure};

/// The instruction discriminator of `TransferChecked` in both token programs.
const TRANSFER_CHECKED: u8 = 12;

/// A vault's token account, with its mint and token program.
pub(crate) struct VaultTokenAccounts<'a, 'info> {
    pub account: &'a AccountInfo<'info>,
    pub mint: &'a AccountInfo<'info>,
    pub program: &'a AccountInfo<'info>,
    pub decimals: u8,
}

impl<'a, 'info> VaultTokenAccounts<'a, 'info> {
    pub fn load_unverified(
        account: &'a AccountInfo<'info>,
        mint: &'a AccountInfo<'info>,
        program: &'a AccountInfo<'info>,
    ) -> Result<Self> {
        ensure(TokenInterface::ids().contains(program.key) && mint.owner == program.key, VaultError::InvalidMint)?;
        let decimals = mint::unpack_mint(&mint.try_borrow_data()?)?.base.decimals;
        Ok(Self { account, mint, program, decimals })
    }

    /// Returns the `Custody` for a new vault. Fails if the mint has an unsupported extension.
    pub fn build_custody(&self) -> Result<Custody> {
        Ok(Custody {
            mint: self.mint.key(),
            token_program: self.program.key(),
            token_account: self.account.key(),
            decimals: validate_escrow_mint(&self.mint.try_borrow_data()?)?,
        })
    }

    /// Searches for the bump with the hash and curve syscalls, at a quarter of `find_program_address`'s cost.
    pub fn derive_associated_account(&self, wallet: &Pubkey) -> Result<Pubkey> {
        let address_and_bump =
            Pubkey::derive_program_address(&self.build_associated_seeds(wallet), &associated_token::ID);
        Ok(address_and_bump.ok_or(VaultError::WrongDestination)?.0)
    }

    /// A non-canonical `bump` cannot derive another token account: only the associated token program can create one at
    /// such an address, and it uses only the canonical bump.
    pub fn is_associated_account(&self, address: &Pubkey, wallet: &Pubkey, bump: u8) -> bool {
        address_eq(
            address,
            &Pubkey::derive_address(&self.build_associated_seeds(wallet), Some(bump), &associated_token::ID),
        )
    }

    fn build_associated_seeds<'s>(&'s self, wallet: &'s Pubkey) -> [&'s [u8]; 3] {
        [wallet.as_ref(), self.program.key.as_ref(), self.mint.key.as_ref()]
    }

    #[inline(always)]
    pub fn read_balance(&self) -> Result<u64> {
        let data = self.account.try_borrow_data()?;
        Ok(parse_base_account(&data).ok_or(VaultError::WrongTokenAccounts)?.amount.into())
    }

    /// An associated token account's owner can be reassigned, so its address does not prove that `holder` owns it. The
    /// transfer checks that `account` is an initialized token account of this mint.
    pub fn is_owned_by(&self, account: &AccountInfo, holder: &Pubkey) -> Result<bool> {
        Ok(parse_base_account(&account.try_borrow_data()?).is_some_and(|state| address_eq(&state.owner, holder)))
    }

    pub fn transfer_checked(
        &self,
        from: &AccountInfo<'info>,
        to: &AccountInfo<'info>,
        authority: &AccountInfo<'info>,
        amount: u64,
        signers: &[&[&[u8]]],
        hook_accounts: &[AccountInfo<'info>],
    ) -> Result<()> {
        let mut data = vec![TRANSFER_CHECKED; 10];
        data[1..9].copy_from_slice(&amount.to_le_bytes());
        data[9] = self.decimals;
        let accounts = vec![
            AccountMeta::new(*from.key, false),
            AccountMeta::new_readonly(*self.mint.key, false),
            AccountMeta::new(*to.key, false),
            AccountMeta::new_readonly(*authority.key, true),
        ];
        let mut transfer = Instruction { program_id: *self.program.key, accounts, data };
        if hook_accounts.is_empty() {
            return invoke_transfer(&transfer, [from, self.mint, to, authority], signers);
        }
        transfer.accounts.extend(hook_accounts.iter().flat_map(|account| account.to_account_metas(Some(false))));
        let infos = [from, self.mint, to, authority].into_iter().chain(hook_accounts).cloned();
        Ok(invoke_signed(&transfer, &infos.collect::<Vec<_>>(), signers)?)
    }

    /// Creates the token account at the program-derived address of `seeds`, with `vault` as its authority.
    pub fn create_account(&self, payer: &AccountInfo<'info>, vault: &Pubkey, seeds: &[&[u8]]) -> Result<()> {
        let (address, program, space) = (self.account.key, self.program.key, Account::LEN as u64);
        let rent = sol::compute_rent_exempt_minimum(Account::LEN)?;
        let accounts = [payer.clone(), self.account.clone()];
        let invoke_system_program = |instruction| invoke_signed(&instruction, &accounts, &[seeds]);
        if self.account.lamports() == 0 {
            invoke_system_program(system_instruction::create_account(payer.key, address, rent, space, program))?;
        } else {
            // `create_account` fails if the address already has a nonzero lamport balance.
            sol::transfer_lamports(payer, self.account, rent.saturating_sub(self.account.lamports()), &[])?;
            invoke_system_program(system_instruction::allocate(address, space))?;
            invoke_system_program(system_instruction::assign(address, program))?;
        }
        let initialize = instruction::initialize_account3(program, address, self.mint.key, vault)?;
        Ok(invoke_signed(&initialize, &[self.account.clone(), self.mint.clone()], &[])?)
    }

    pub fn close_account(
        &self,
        rent_recipient: &AccountInfo<'info>,
        vault: &AccountInfo<'info>,
        signers: &[&[&[u8]]],
    ) -> Result<()> {
        let close = instruction::close_account(self.program.key, self.account.key, rent_recipient.key, vault.key, &[])?;
        Ok(invoke_signed(&close, &[self.account.clone(), rent_recipient.clone(), vault.clone()], signers)?)
    }
}

/// `invoke_signed` for a transfer's four `accounts`, without its reference counting and account lookup.
#[allow(unsafe_code)]
fn invoke_transfer(transfer: &Instruction, accounts: [&AccountInfo<'_>; 4], signers: &[&[&[u8]]]) -> Result<()> {
    // The same borrow checks as `invoke_signed` makes.
    let [from, mint, to, authority] = accounts;
    for writable_account in [from, to] {
        writable_account.try_borrow_mut_lamports()?;
        writable_account.try_borrow_mut_data()?;
    }
    for readonly_account in [mint, authority] {
        readonly_account.try_borrow_lamports()?;
        readonly_account.try_borrow_data()?;
    }
    // SAFETY: the copies are only read, are never dropped (a program cannot unwind), and end before the originals do.
    let infos = unsafe { [ptr::read(from), ptr::read(mint), ptr::read(to), ptr::read(authority)] };
    let result = invoke_signed_unchecked(transfer, &infos, signers);
    mem::forget(infos);
    Ok(result?)
}

fn parse_base_account(data: &[u8]) -> Option<&PodAccount> {
    bytemuck::try_from_bytes(data.get(..Account::LEN)?).ok()
}
