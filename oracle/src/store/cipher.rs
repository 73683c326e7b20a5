//! Encrypts and decrypts stored data with the storage key.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Serialize, de::DeserializeOwned};

use super::StoreError;

const VERSION: u8 = 1;

/// AEAD with the layout: ciphertext, tag, random nonce, version. The `label` is the associated data, so an attacker
/// with database write access can neither forge a value nor move it to another job.
pub struct Cipher(LessSafeKey);

impl Cipher {
    pub fn new(key: &[u8; 32]) -> Self {
        Self(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).expect("the key has 32 bytes")))
    }

    pub fn encrypt(&self, label: &str, mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] = tranchelock_types::generate_random_bytes();
        bytes.reserve_exact(CHACHA20_POLY1305.tag_len() + NONCE_LEN + 1);
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(label), &mut bytes)
            .expect("the plaintext is within ChaCha20-Poly1305's length limit");
        bytes.extend(nonce);
        bytes.push(VERSION);
        bytes
    }

    pub fn decrypt(&self, label: &str, mut encrypted: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        let length =
            self.decrypt_in_place(label, &mut encrypted).ok_or_else(|| StoreError::Undecryptable(label.into()))?;
        encrypted.truncate(length);
        Ok(encrypted)
    }

    fn decrypt_in_place(&self, label: &str, encrypted: &mut [u8]) -> Option<usize> {
        let (&mut VERSION, rest) = encrypted.split_last_mut()? else { return None };
        let (ciphertext, nonce) = rest.split_last_chunk_mut()?;
        Some(self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(label), ciphertext).ok()?.len())
    }

    pub fn encrypt_json(&self, label: &str, value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
        Ok(self.encrypt(label, serde_json::to_vec(value).map_err(|_| StoreError::Unreadable(label.into()))?))
    }

    pub fn decrypt_json<T: DeserializeOwned>(&self, label: &str, encrypted: Vec<u8>) -> Result<T, StoreError> {
        serde_json::from_slice(&self.decrypt(label, encrypted)?).map_err(|_| StoreError::Unreadable(label.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decrypt_rejects_wrong_key_wrong_label_and_modified_ciphertext() {
        let cipher = Cipher::new(&[1; 32]);
        let encrypted = cipher.encrypt("a", b"secret".to_vec());
        assert_eq!(cipher.decrypt("a", encrypted.clone()).unwrap(), b"secret");
        assert_ne!(encrypted, cipher.encrypt("a", b"secret".to_vec()));
        assert!(cipher.decrypt("b", encrypted.clone()).is_err());
        assert!(Cipher::new(&[2; 32]).decrypt("a", encrypted.clone()).is_err());
        for index in 0..encrypted.len() {
            let mut altered = encrypted.clone();
            altered[index] ^= 1;
            assert!(cipher.decrypt("a", altered).is_err());
            assert!(cipher.decrypt("a", encrypted[..index].to_vec()).is_err());
        }
    }
}
