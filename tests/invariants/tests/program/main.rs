//! Tests of the program's sBPF binary. A rejection must return the exact error and leave every account unchanged. A
//! success is checked for every balance change.

mod assets;
mod invariants;
mod proof;
mod released;
mod requests;
mod spend;
mod spend_owner;
mod stateful;
mod tranche;
mod windows;

use solana_instruction::Instruction;
use solana_pubkey::Pubkey;

/// Returns `instruction` with every occurrence of account `from` replaced by `to`.
fn replace_account(mut instruction: Instruction, from: Pubkey, to: Pubkey) -> Instruction {
    let matching_accounts = instruction.accounts.iter_mut().filter(|account| account.pubkey == from);
    assert_ne!(
        matching_accounts.map(|account| account.pubkey = to).count(),
        0,
        "account {from} is not in instruction.accounts"
    );
    instruction
}

/// Returns `instruction` with `is_signer` cleared on every account.
fn clear_signers(mut instruction: Instruction) -> Instruction {
    instruction.accounts.iter_mut().for_each(|account| account.is_signer = false);
    instruction
}
