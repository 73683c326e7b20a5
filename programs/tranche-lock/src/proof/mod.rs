//! Proof verification. This is the only module that depends on the Ed25519 precompile.

mod ed25519;
mod payload;
mod sysvar;

use anchor_lang::{
    prelude::*,
    solana_program::instruction::{TRANSACTION_LEVEL_STACK_HEIGHT, get_stack_height},
};
pub use ed25519::{SignedMessage, is_valid_signing_key, parse_signed_message};
pub use payload::Payload;
use solana_address::address_eq;
use solana_program::{ed25519_program, sysvar::instructions};

use crate::errors::{VaultError, ensure};

/// Checks that the preceding instruction had the precompile verify `oracle`'s signature over exactly `expected`. The
/// precompile fails the whole transaction if the signature is invalid.
pub(crate) fn verify_proof(instructions_sysvar: &AccountInfo, oracle: &Pubkey, expected: &Payload) -> Result<()> {
    // In a cross-program invocation, the sysvar's current index is the caller's top-level instruction, not this one.
    ensure(get_stack_height() == TRANSACTION_LEVEL_STACK_HEIGHT, VaultError::CrossProgramCall)?;
    ensure(address_eq(instructions_sysvar.key, &instructions::ID), VaultError::WrongInstructionsSysvar)?;

    let sysvar_data = instructions_sysvar.try_borrow_data()?;
    let (program, data) =
        sysvar::read_previous_instruction(&sysvar_data).ok_or(VaultError::MissingEd25519Instruction)?;
    ensure(program == ed25519_program::ID.as_array(), VaultError::InvalidEd25519ProgramId)?;

    let signed_message = parse_signed_message(data)?;
    ensure(signed_message.key == oracle.as_array(), VaultError::WrongOraclePublicKey)?;
    ensure(*signed_message.message == expected.to_bytes(), VaultError::InvalidMessageBytes)?;
    Ok(())
}

fn read_u16(bytes: &[u8], offset: usize) -> Option<u16> {
    read_array(bytes, offset).copied().map(u16::from_le_bytes)
}

fn read_array<const N: usize>(bytes: &[u8], offset: usize) -> Option<&[u8; N]> {
    bytes.get(offset..)?.first_chunk()
}
