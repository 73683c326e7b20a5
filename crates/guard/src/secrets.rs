//! Secret redaction for all output: results, logs, errors, receipts and notifications.
//!
//! The shared scanner finds keys. This module adds the configured literals, such as API keys, and JSON traversal.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use tranchelock_types::{
    Failure,
    secrets::{REDACTED, Scanner},
};

#[derive(Clone, Default)]
pub struct Secrets {
    scanner: Scanner,
    literals: Vec<String>,
}

impl Secrets {
    /// Registers `address`, so that its 32-byte seed is redacted.
    pub fn register_address(&mut self, address: [u8; 32]) {
        self.scanner.register_address(address);
    }

    /// Registers `text` as a secret. Ignores values under 12 bytes, which would match ordinary words.
    pub fn register_literal(&mut self, text: &str) {
        if text.len() >= 12 {
            self.literals.push(text.to_owned());
        }
    }

    /// Registers the credentials, path segments and query values of `url`, where RPC providers put API keys.
    pub fn register_url_secrets(&mut self, url: &str) {
        let Ok(url) = url::Url::parse(url) else { return };
        let query = url.query().into_iter().flat_map(|query| query.split(['&', '=']));
        for part in url.path().split('/').chain(query).chain([url.username()]).chain(url.password()) {
            self.register_literal(part);
        }
    }

    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut redacted = self.scanner.redact_secrets(text);
        for literal in &self.literals {
            if redacted.contains(literal) {
                redacted = redacted.replace(literal, REDACTED).into();
            }
        }
        redacted
    }

    pub fn text_contains_secret(&self, text: &str) -> bool {
        matches!(self.redact_text(text), Cow::Owned(_))
    }

    /// Whether `text` contains a value that was registered with [`Self::register_literal`].
    pub fn contains_literal(&self, text: &str) -> bool {
        self.literals.iter().any(|literal| text.contains(literal))
    }

    pub fn scanner(&self) -> &Scanner {
        &self.scanner
    }

    /// Redacts every secret in `value`, and returns whether any was found.
    pub fn redact_value(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => match self.redact_text(text) {
                Cow::Borrowed(_) => return false,
                Cow::Owned(redacted) => *text = redacted,
            },
            Value::Array(items) => {
                let bytes: Option<Vec<u8>> = items.iter().map(|item| item.as_u64()?.try_into().ok()).collect();
                if !bytes.is_some_and(|bytes| self.scanner.is_key(&bytes)) {
                    return items.iter_mut().fold(false, |found, item| self.redact_value(item) | found);
                }
                *value = REDACTED.into();
            }
            Value::Object(fields) => {
                let original_count = fields.len();
                fields.retain(|name, _| !self.text_contains_secret(name));
                let found = fields.len() < original_count;
                return fields.values_mut().fold(found, |found, field| self.redact_value(field) | found);
            }
            _ => return false,
        }
        true
    }

    pub fn to_redacted_json(&self, value: &impl Serialize) -> Value {
        let mut value = serde_json::json!(value);
        self.redact_value(&mut value);
        value
    }

    pub fn redact_failure(&self, failure: Failure) -> Failure {
        Failure { message: self.redact_text(&failure.message).into_owned(), ..failure }
    }

    /// Redacts and escapes `line`, then passes it to the binary's logger.
    pub fn log_line(&self, line: &str) {
        log::info!("{}", tranchelock_types::escape_text(&self.redact_text(line)));
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use ed25519_dalek::SigningKey;
    use serde_json::json;

    use super::*;

    fn create_test_key() -> SigningKey {
        SigningKey::from_bytes(&std::array::from_fn(|index| (index * 37 + 11) as u8))
    }

    fn list_encodings(bytes: &[u8]) -> [String; 7] {
        let base58 = bs58::encode(bytes).into_string();
        [
            format!("https://example.com/{base58}"),
            base58,
            format!("0x{}", hex::encode_upper(bytes)),
            BASE64_STANDARD.encode(bytes),
            format!("{bytes:?}"),
            format!("{bytes:#?}"),
            BASE64_STANDARD.encode(json!(bytes).to_string()),
        ]
    }

    #[test]
    fn redact_removes_keypair_in_every_encoding() {
        for encoded in list_encodings(&create_test_key().to_keypair_bytes()) {
            let text = format!("key: {encoded} end");
            let redacted = Secrets::default().redact_text(&text);
            assert!(redacted.contains(REDACTED) && redacted.len() < 50 && redacted.ends_with(" end"), "{redacted}");
        }
        let numbers = create_test_key().to_keypair_bytes().map(|byte| byte.to_string()).join(",");
        for row in [format!("999,{numbers}"), format!("{numbers},7")] {
            assert_eq!(Secrets::default().redact_text(&row), REDACTED);
        }
        let nested = json!({ "a": [{ "b": create_test_key().to_keypair_bytes().to_vec() }] });
        assert_eq!(Secrets::default().to_redacted_json(&nested), json!({ "a": [{ "b": REDACTED }] }));
    }

    #[test]
    fn redact_removes_keys_at_any_offset_and_preserves_other_text() {
        let [_, base58, _, _, list, ..] = list_encodings(&create_test_key().to_keypair_bytes());
        for offset in 0..130 {
            let text: String = "é 1, word ".chars().cycle().take(offset).collect();
            let build_text = |first: &str, second: &str| format!("{text}={first} {text}:{second}.{text}={first}");
            assert_eq!(
                Secrets::default().redact_text(&build_text(&base58, &list)),
                build_text(REDACTED, &format!("[{REDACTED}]"))
            );
        }
        let pem_block = format!("a -----BEGIN PRIVATE KEY-----\n{base58}\n-----END PRIVATE KEY-----. b");
        assert_eq!(Secrets::default().redact_text(&pem_block), format!("a {REDACTED}. b"));
    }

    #[test]
    fn redact_removes_registered_seed_and_preserves_public_values() {
        let mut secrets = Secrets::default();
        secrets.register_address(create_test_key().verifying_key().to_bytes());
        for encoded in list_encodings(create_test_key().as_bytes()) {
            assert!(secrets.redact_text(&encoded).contains(REDACTED), "{encoded}");
        }
        let signature = ed25519_dalek::Signer::sign(&create_test_key(), b"x").to_bytes();
        for public in
            list_encodings(create_test_key().verifying_key().as_bytes()).into_iter().chain(list_encodings(&signature))
        {
            assert_eq!(secrets.redact_text(&public), public);
        }
    }

    #[test]
    fn redact_removes_url_api_keys_and_pem_keys() {
        let mut secrets = Secrets::default();
        secrets.register_url_secrets("https://rpc.example.com/v2/path-key-0123456789?api-key=query-key-0123456789");
        let redacted = secrets.redact_text("at /v2/path-key-0123456789?api-key=query-key-0123456789");
        assert_eq!(redacted, format!("at /v2/{REDACTED}?api-key={REDACTED}"));
        assert_eq!(secrets.redact_text("-----BEGIN EC PRIVATE KEY-----\nMHcC\n-----END EC PRIVATE KEY-----"), REDACTED);
    }
}
