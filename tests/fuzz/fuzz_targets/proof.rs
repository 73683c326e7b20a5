//! The program accepts a proof if and only if the preceding instruction makes the precompile verify the oracle's
//! signature over the expected payload. The SDK serializes the instructions sysvar.
//!
//! The input is four bytes that select the transaction's layout, followed by the instruction data.
#![no_main]
#![expect(clippy::wrong_self_convention, reason = "the payload is public in the program, and private here")]

#[expect(unused, reason = "the program uses the rest")]
#[path = "../../../programs/tranche-lock/src/proof/mod.rs"]
mod proof;

#[path = "../../../programs/tranche-lock/src/errors.rs"]
mod errors;

use anchor_lang::prelude::{AccountInfo, Pubkey};
use proof::Payload;
use solana_instruction::{BorrowedAccountMeta, BorrowedInstruction};
use solana_instructions_sysvar::{ID as SYSVAR, construct_instructions_data, store_current_index_checked};
use solana_program::{ed25519_program::ID as PRECOMPILE, program_stubs};

const ORACLE: Pubkey = Pubkey::new_from_array([b'k'; 32]);
const MESSAGE: [u8; Payload::LEN] = [b'm'; Payload::LEN];

struct TopLevelSyscallStubs;

impl program_stubs::SyscallStubs for TopLevelSyscallStubs {
    fn sol_get_stack_height(&self) -> u64 {
        1
    }
}

fn is_proof_accepted(sysvar: &mut [u8]) -> bool {
    let mut lamports = 0;
    let account = AccountInfo::new(&SYSVAR, false, false, &mut lamports, sysvar, &SYSVAR, false);
    proof::verify(&account, &ORACLE, &Payload::from_bytes(&MESSAGE).unwrap()).is_ok()
}

/// Returns the key and message of the only signature, if the precompile reads all three from `data`.
fn parse_verified_message(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let [1, _, offsets @ ..] = data.get(..16)? else { return None };
    let header_fields: Vec<_> =
        offsets.chunks(2).map(|pair| usize::from(pair[0]) + 256 * usize::from(pair[1])).collect();
    let [_, 0xFFFF, key, 0xFFFF, message, length, 0xFFFF] = header_fields[..] else { return None };
    Some((data.get(key..key + 32)?, data.get(message..message + length)?))
}

libfuzzer_sys::fuzz_target!(init: drop(program_stubs::set_syscall_stubs(Box::new(TopLevelSyscallStubs))), |input: &[u8]| {
    let Some((&[proof_index, current_index, accounts, program_selector], data)) = input.split_first_chunk() else { return };
    let (proof_index, current_index) = (proof_index % 4, current_index % 4);
    let program = if program_selector % 2 == 0 { &PRECOMPILE } else { &ORACLE };
    let account = |_| BorrowedAccountMeta { pubkey: &PRECOMPILE, is_signer: false, is_writable: true };
    let instructions = [0, 1, 2, 3].map(|index| BorrowedInstruction {
        program_id: if index == proof_index { program } else { &SYSVAR },
        accounts: (0..accounts >> (2 * index) & 3).map(account).collect(),
        data,
    });
    let mut sysvar = construct_instructions_data(&instructions);
    store_current_index_checked(&mut sysvar, current_index.into()).unwrap();

    let is_valid_proof = parse_verified_message(data) == Some((ORACLE.as_ref(), &MESSAGE));
    assert_eq!(is_proof_accepted(&mut sysvar), is_valid_proof && *program == PRECOMPILE && current_index == proof_index + 1);

    // Only the runtime writes the sysvar, so for arbitrary bytes this checks only for out-of-bounds reads.
    is_proof_accepted(&mut input.to_vec());
    assert_eq!(Payload::from_bytes(data).map(|payload| payload.to_bytes()), data.try_into().ok());
});
