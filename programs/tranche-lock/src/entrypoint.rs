//! Anchor's entrypoint, except that it does not free the account list just before the program exits.

#![allow(unsafe_code)]

use solana_program::entrypoint::{SUCCESS, deserialize};

solana_program::custom_heap_default!();
solana_program::custom_panic_default!();

/// # Safety
/// `input` must be the runtime's serialized parameters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn entrypoint(input: *mut u8) -> u64 {
    // SAFETY: only the runtime calls this, and its buffer outlives the program.
    let (program_id, accounts, data) = unsafe { deserialize(input) };
    crate::entry(program_id, accounts.leak(), data).map_or_else(u64::from, |()| SUCCESS)
}
