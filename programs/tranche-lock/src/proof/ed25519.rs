use anchor_lang::prelude::Pubkey;

use super::{Payload, read_array, read_u16};
use crate::errors::{VaultError, VaultResult, ensure};

/// The instruction index that makes the precompile read from its own instruction data.
const CURRENT_INSTRUCTION_INDEX: u16 = u16::MAX;

/// The public key and message that the precompile verified.
#[derive(Debug, PartialEq, Eq)]
pub struct SignedMessage<'a> {
    pub key: &'a [u8; 32],
    pub message: &'a [u8; Payload::LEN],
}

/// Reads the key and message from the Ed25519 instruction `data`, at the offsets that the precompile used.
pub fn parse_signed_message(data: &[u8]) -> VaultResult<SignedMessage<'_>> {
    const MALFORMED: VaultError = VaultError::InvalidEd25519InstructionData;

    let header: &[u8; 16] = data.first_chunk().ok_or(MALFORMED)?;
    ensure(header[0] != 0, MALFORMED)?;
    ensure(header[0] == 1, VaultError::MultipleSignaturesNotAllowed)?;

    let read_field = |offset| read_u16(header, offset).ok_or(MALFORMED);
    let (signature_index, key_offset, key_index) = (read_field(4)?, read_field(6)?, read_field(8)?);
    let (message_offset, message_len, message_index) = (read_field(10)?, read_field(12)?, read_field(14)?);
    ensure(
        signature_index == CURRENT_INSTRUCTION_INDEX
            && key_index == CURRENT_INSTRUCTION_INDEX
            && message_index == CURRENT_INSTRUCTION_INDEX,
        VaultError::InvalidInstructionIndexOffset,
    )?;
    ensure(usize::from(message_len) == Payload::LEN, VaultError::WrongMessageLength)?;

    Ok(SignedMessage {
        key: read_array(data, key_offset.into()).ok_or(MALFORMED)?,
        message: read_array(data, message_offset.into()).ok_or(MALFORMED)?,
    })
}

/// The y coordinates of the eight small-order points, and their two non-canonical encodings (at or above the field
/// modulus), as little-endian words.
const SMALL_ORDER_Y_COORDINATES: [[u64; 4]; 7] = [
    [0, 0, 0, 0],
    [1, 0, 0, 0],
    [0xb027_b2c2_8f95_e826, 0xf098_eff2_89f4_c345, 0x3933_c6d3_05ac_dfd5, 0x05fc_536d_8802_38b1],
    [0x4fd8_4d3d_706a_17c7, 0x0f67_100d_760b_3cba, 0xc6cc_392c_fa53_202a, 0x7a03_ac92_77fd_c74e],
    [u64::MAX - 19, u64::MAX, u64::MAX, u64::MAX >> 1],
    [u64::MAX - 18, u64::MAX, u64::MAX, u64::MAX >> 1],
    [u64::MAX - 17, u64::MAX, u64::MAX, u64::MAX >> 1],
];

/// Returns false if `key` is off the curve (it has no private key) or has small order (its signatures are forgeable).
pub fn is_valid_signing_key(key: &Pubkey) -> bool {
    let mut y: [u64; 4] = bytemuck::cast(key.to_bytes());
    y[3] &= u64::MAX >> 1;
    key.is_on_curve() && !SMALL_ORDER_Y_COORDINATES.contains(&y)
}
