//! Zero-copy parser for the instructions sysvar. The SDK's parser copies every account and the instruction data.
//!
//! The sysvar layout is the instruction count, one offset per instruction, the instructions, and the current index. An
//! instruction's layout is its accounts, program ID and data. All integers are `u16`.

use super::{read_array, read_u16};

/// One flag byte and an address.
const ACCOUNT_LEN: usize = 33;

/// Returns the program ID and data of the instruction that precedes the current one.
pub fn read_previous_instruction(sysvar: &[u8]) -> Option<(&[u8; 32], &[u8])> {
    let read_usize = |offset| read_u16(sysvar, offset).map(usize::from);
    let index = read_usize(sysvar.len().checked_sub(2)?)?.checked_sub(1)?;
    let start = read_usize(2 + 2 * index)?;
    let program_offset = start + 2 + read_usize(start)? * ACCOUNT_LEN;
    let data_offset = program_offset + 32 + 2;
    let data = sysvar.get(data_offset..data_offset + read_usize(program_offset + 32)?)?;
    Some((read_array(sysvar, program_offset)?, data))
}
