use std::time::{Duration, Instant};

use base64::prelude::*;
use ed25519_dalek::{Signer, SigningKey};
use tranchelock_types::secrets::{Scanner, Secret, SecretKind};

fn create_key() -> SigningKey {
    SigningKey::from_bytes(&std::array::from_fn(|index| (index * 37 + 11) as u8))
}

fn generate_bytes(count: usize) -> Vec<u8> {
    let mut state = 1_u64;
    let next_byte = |_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 56) as u8
    };
    (0..count).map(next_byte).collect()
}

fn wrap_lines(text: &str, width: usize, separator: &str) -> String {
    text.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap()).collect::<Vec<_>>().join(separator)
}

fn list_encodings(bytes: &[u8]) -> Vec<String> {
    let join = |format: fn(&u8) -> String, separator| bytes.iter().map(format).collect::<Vec<_>>().join(separator);
    let base58 = bs58::encode(bytes).into_string();
    vec![
        format!("{bytes:?}"),
        join(u8::to_string, " "),
        join(u8::to_string, ",\r\n    "),
        join(u8::to_string, ",\\n  "),
        join(|byte| format!("{byte:#04x}_u8"), ", "),
        join(|byte| byte.cast_signed().to_string(), ", "),
        join(|byte| format!("\\x{byte:02x}"), ""),
        format!("https://example.com/{base58}/path"),
        format!("key:\\n{base58}"),
        base58,
        hex::encode(bytes),
        format!("0x{}", hex::encode_upper(bytes)),
        wrap_lines(&hex::encode(bytes), 60, "\n"),
        BASE64_STANDARD.encode(bytes),
        BASE64_URL_SAFE_NO_PAD.encode(bytes),
        wrap_lines(&BASE64_STANDARD.encode(bytes), 76, "\n"),
        wrap_lines(&BASE64_STANDARD.encode(format!("{bytes:?}\n")), 76, "\n"),
    ]
}

fn scan_file(path: &str, data: impl AsRef<[u8]>) -> Vec<(usize, SecretKind)> {
    Scanner::default().scan_file(path, data.as_ref()).into_iter().map(|Secret { line, kind }| (line, kind)).collect()
}

fn format_pem(label: &str, body: &str) -> String {
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

#[test]
fn scan_finds_keypair_in_every_encoding_in_utf8_and_utf16() {
    for encoding in list_encodings(&create_key().to_keypair_bytes()) {
        let source = format!("\u{feff}// 乁\n\nconst KEY = \"{encoding}\";\n");
        let encode_utf16 = |encode: fn(u16) -> [u8; 2]| source.encode_utf16().flat_map(encode).collect::<Vec<_>>();
        for data in [source.clone().into_bytes(), encode_utf16(u16::to_le_bytes), encode_utf16(u16::to_be_bytes)] {
            assert_eq!(scan_file("main.js", data), [(3, SecretKind::SolanaKeypair)], "{encoding}");
        }
    }
    assert_eq!(scan_file("key.bin", create_key().to_keypair_bytes()), [(1, SecretKind::SolanaKeypair)]);
}

#[test]
fn scan_finds_keypair_inside_long_list_and_large_file() {
    let keypair = create_key().to_keypair_bytes().to_vec();
    let table = [generate_bytes(101), keypair.clone(), generate_bytes(50)].concat();
    assert_eq!(scan_file("table.json", format!("{table:?}")).len(), 1);
    let source = format!("{}{keypair:?}", "let value = 1;\n".repeat(200_000));
    assert_eq!(scan_file("large.js", source), [(200_001, SecretKind::SolanaKeypair)]);
}

#[test]
fn scan_ignores_signatures_digests_and_number_tables() {
    let signature = create_key().sign(b"message").to_bytes().to_vec();
    for bytes in [signature, generate_bytes(64), vec![7; 64], (0..64).collect()] {
        for encoding in list_encodings(&bytes) {
            assert_eq!(scan_file("data.json", &encoding), [], "{encoding}");
        }
        assert_eq!(scan_file("package-lock.json", format!("\"sha512-{}\"", BASE64_STANDARD.encode(bytes))), []);
    }
}

#[test]
fn scan_finds_pem_block_with_body() {
    let body = wrap_lines(&BASE64_STANDARD.encode(generate_bytes(300)), 64, "\n");
    let encrypted = format!("Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{}\n\n{body}", "0F".repeat(16));
    for pem in [
        format_pem("PRIVATE KEY", &BASE64_STANDARD.encode(generate_bytes(48))),
        format_pem("OPENSSH PRIVATE KEY", &body),
        format_pem("RSA PRIVATE KEY", &encrypted),
        format_pem("PGP PRIVATE KEY BLOCK", &body),
    ] {
        let json = format!("{pem:?}").replace('/', "\\/");
        for text in [pem.replace('\n', "\\n\" +\n  \""), json, BASE64_STANDARD.encode(&pem), pem] {
            assert_eq!(scan_file("key", format!("\n{text}")), [(2, SecretKind::PemPrivateKey)], "{text}");
        }
    }
}

#[test]
fn scan_ignores_pem_header_without_body() {
    let body = BASE64_STANDARD.encode(generate_bytes(48));
    for text in [
        "if line.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse(line) }".to_owned(),
        format_pem("PRIVATE KEY", &"X".repeat(64)),
        format_pem("PRIVATE KEY", &format!("{body}...")),
        format_pem("PRIVATE KEY", "") + &format_pem("CERTIFICATE", &body),
        format_pem("PUBLIC KEY", &body),
    ] {
        assert_eq!(scan_file("parser.rs", &text), [], "{text}");
    }
}

#[test]
fn scan_finds_registry_tokens_but_not_placeholders() {
    for (path, template) in [
        ("web/.npmrc", "fund=false\n//registry.example/:_authToken=VALUE\n"),
        (".pypirc", "[index]\npassword = VALUE\n"),
        (".netrc", "machine example.com\n  login user password VALUE\n"),
        (".git-credentials", "\nhttps://user:VALUE@example.com\n"),
    ] {
        assert_eq!(scan_file(path, template.replace("VALUE", "abc123")), [(2, SecretKind::RegistryToken)], "{path}");
        assert_eq!(scan_file(path, template.replace("VALUE", "${TOKEN}")), [], "{path}");
        assert_eq!(scan_file("README.md", template), []);
    }
    assert_eq!(
        scan_file(".npmrc", "always-auth=true\nregistry=https://registry.example/\n_authToken=\nfund=false"),
        []
    );
}

#[test]
fn scan_time_is_bounded_on_tables_and_repeated_prefixes() {
    let start = Instant::now();
    for text in [
        format!("{:?}", generate_bytes(200_000)),
        "1,".repeat(1 << 20),
        "-----BEGIN PRIVATE KEY-----".repeat(20_000),
        wrap_lines(&BASE64_STANDARD.encode(generate_bytes(1 << 20)), 76, "\n"),
    ] {
        assert_eq!(scan_file("table", text), []);
    }
    assert!(start.elapsed() < Duration::from_secs(60));
}
