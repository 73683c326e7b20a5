use ed25519_dalek::{Signature, VerifyingKey};
use solana_address::Address;

/// Returns `N` bytes from the operating system's random number generator.
pub fn generate_random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system has a random number generator");
    bytes
}

/// Uses strict Ed25519 verification, as the Solana runtime does.
pub fn verify_signature(address: &Address, message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(address.as_array())
        .is_ok_and(|key| key.verify_strict(message, &Signature::from_bytes(signature)).is_ok())
}
