use anchor_lang::prelude::*;

/// The message that the oracle signs. Its Borsh encoding is 153 bytes, in field order.
#[derive(AnchorDeserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payload {
    pub vault: Pubkey,
    pub milestone_idx: u8,
    pub agent: Pubkey,
    pub submission_hash: [u8; 32],
    pub milestone_spec_hash: [u8; 32],
    pub amount: u64,
    pub expires_at: i64,
    /// The vault's creation slot. It invalidates the proof for a later vault at the same address.
    pub nonce: u64,
}

impl Payload {
    pub const LEN: usize = 153;

    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        bytes[0..32].copy_from_slice(self.vault.as_array());
        bytes[32] = self.milestone_idx;
        bytes[33..65].copy_from_slice(self.agent.as_array());
        bytes[65..97].copy_from_slice(&self.submission_hash);
        bytes[97..129].copy_from_slice(&self.milestone_spec_hash);
        bytes[129..137].copy_from_slice(&self.amount.to_le_bytes());
        bytes[137..145].copy_from_slice(&self.expires_at.to_le_bytes());
        bytes[145..153].copy_from_slice(&self.nonce.to_le_bytes());
        bytes
    }

    /// Returns `None` unless `bytes` has exactly 153 bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::try_from_slice(bytes).ok()
    }
}
