use anchor_lang::{
    prelude::*,
    solana_program::{program::invoke_signed, system_instruction},
};
use solana_address::address_eq;

use super::VaultSeeds;
use crate::errors::{VaultError, ensure};

/// Returns the current rent-exempt minimum for `data_len` bytes. Anchor's `Rent` uses emulated floating point for this.
#[allow(deprecated)]
pub fn compute_rent_exempt_minimum(data_len: usize) -> Result<u64> {
    let Rent { lamports_per_byte_year: lamports_per_byte, exemption_threshold, burn_percent } = Rent::get()?;
    let rent =
        solana_rent::Rent { lamports_per_byte, exemption_threshold: exemption_threshold.to_le_bytes(), burn_percent };
    Ok(rent.try_minimum_balance(data_len).ok_or(VaultError::AmountOverflow)?)
}

/// Transfers `amount` lamports. `from` must be owned by the system program.
pub fn transfer_lamports<'info>(
    from: &AccountInfo<'info>,
    to: &AccountInfo<'info>,
    amount: u64,
    signers: &[&[&[u8]]],
) -> Result<()> {
    Ok(invoke_signed(&system_instruction::transfer(from.key, to.key, amount), &[from.clone(), to.clone()], signers)?)
}

pub fn transfer_from_vault<'info>(
    vault: &AccountInfo<'info>,
    to: &AccountInfo<'info>,
    amount: u64,
    seeds: &VaultSeeds,
) -> Result<()> {
    // SOL sent to a closed vault's address is in a system-owned account, which this program cannot debit directly.
    if !address_eq(vault.owner, &crate::ID) {
        ensure(amount <= vault.lamports(), VaultError::InsufficientFunds)?;
        return transfer_lamports(vault, to, amount, &[&seeds.as_slices()]);
    }
    let available_lamports = vault.lamports().saturating_sub(compute_rent_exempt_minimum(vault.data_len())?);
    ensure(amount <= available_lamports, VaultError::InsufficientFunds)?;
    ensure(to.lamports() > 0 || amount >= compute_rent_exempt_minimum(0)?, VaultError::BelowRentMinimum)?;
    vault.sub_lamports(amount)?;
    to.add_lamports(amount)?;
    Ok(())
}
