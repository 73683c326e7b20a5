//! The messages that callers and oracles sign.
//!
//! Each message is plain text, so that a wallet can display and sign it. It cannot be a release payload, because it is
//! longer than 153 bytes. It cannot be a transaction, because its first byte, `T`, would specify 84 signatures, which
//! exceeds the transaction size limit.

use std::{fmt, str::FromStr};

use serde::{Serialize, de::DeserializeOwned};
use solana_address::Address;
use solana_signature::Signature;
use tranchelock_types::{Digest, verify_signature};

use crate::api::{Identity, Signed, SuiteReport};

/// The maximum difference between a request's `time` and the oracle's clock, in either direction.
pub const MAX_SKEW_SECONDS: u64 = 300;

const SCHEME: &str = "TrancheLock";

/// The request fields that the caller signs.
pub struct Request<'a> {
    pub oracle: Address,
    pub method: &'a str,
    /// The path, starting at `/v1/`, and the query string.
    pub target: &'a str,
    pub body_hash: Digest,
    /// Unix time, in seconds.
    pub time: i64,
}

impl Request<'_> {
    pub fn build_message(&self) -> Vec<u8> {
        let Self { oracle, method, target, body_hash, time } = self;
        format!(
            "TrancheLock oracle request v1\nOracle: {oracle}\nRequest: {method} {target}\nBody SHA-256: {body_hash}\nTime: {time}"
        )
        .into_bytes()
    }
}

/// The `Authorization` header. It includes `body_hash`, so a request can be rejected before its body is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Authorization {
    pub caller: Address,
    pub time: i64,
    pub body_hash: Digest,
    pub signature: Signature,
}

impl Authorization {
    pub fn verify_request(&self, oracle: Address, method: &str, target: &str) -> bool {
        let request = Request { oracle, method, target, body_hash: self.body_hash, time: self.time };
        verify_signature(&self.caller, &request.build_message(), self.signature.as_array())
    }
}

impl fmt::Display for Authorization {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEME} {}.{}.{}.{}", self.caller, self.time, self.body_hash, self.signature)
    }
}

impl FromStr for Authorization {
    type Err = ();

    fn from_str(header: &str) -> Result<Self, ()> {
        let (_, token) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME)).ok_or(())?;
        let [caller, time, body_hash, signature] =
            token.trim().split('.').collect::<Vec<_>>().try_into().map_err(drop)?;
        Ok(Self {
            caller: caller.parse().map_err(drop)?,
            time: time.parse().map_err(drop)?,
            body_hash: body_hash.parse().map_err(drop)?,
            signature: signature.parse().map_err(drop)?,
        })
    }
}

/// A JSON document that an oracle signs.
pub trait Statement: Serialize + DeserializeOwned {
    const TITLE: &str;

    /// The bytes to sign for this statement's JSON `text`.
    fn build_message(text: &str) -> Vec<u8> {
        format!("TrancheLock {} v1\n{text}", Self::TITLE).into_bytes()
    }
}

impl Statement for Identity {
    const TITLE: &str = "oracle identity";
}

impl Statement for SuiteReport {
    const TITLE: &str = "suite report";
}

impl Signed {
    /// Returns the parsed statement if `oracle` signed it as type `S`.
    pub fn verify_statement<S: Statement>(&self, oracle: &Address) -> Option<S> {
        verify_signature(oracle, &S::build_message(&self.statement), self.signature.as_array())
            .then(|| serde_json::from_str(&self.statement).ok())?
    }
}

#[cfg(test)]
mod tests {
    use ed25519_dalek::{Signer as _, SigningKey};
    use serde_json::json;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    const ORACLE: Address = Address::new_from_array([0; 32]);

    fn sign_message(message: &[u8]) -> (Address, Signature) {
        let key = SigningKey::from_bytes(&[7; 32]);
        (key.verifying_key().to_bytes().into(), key.sign(message).to_bytes().into())
    }

    fn build_shortest_request() -> Request<'static> {
        Request { oracle: ORACLE, method: "GET", target: "/", body_hash: Digest::compute_sha256(b""), time: 0 }
    }

    fn build_shortest_identity() -> String {
        let identity =
            Identity { challenge: Digest::compute_sha256(b""), program_id: ORACLE, genesis_hash: "".into(), url: None };
        serde_json::to_string(&identity).unwrap()
    }

    #[test]
    fn request_message_matches_documented_format() {
        let expected = "TrancheLock oracle request v1\nOracle: 11111111111111111111111111111111\nRequest: GET /\n\
            Body SHA-256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855\nTime: 0";
        assert_eq!(build_shortest_request().build_message(), expected.as_bytes());
    }

    #[test]
    fn signed_messages_are_not_valid_payloads_or_transactions() {
        let report = SuiteReport {
            sponsor: ORACLE,
            spec_hash: Digest::compute_sha256(b""),
            runner: "".into(),
            runtime: "".into(),
            limits: Default::default(),
            attempts: 0,
            tests: 0,
            isolation: "".into(),
            reference_passed: true,
            brief_hash: Digest::compute_sha256(b""),
            framework: None,
            toolchains: Default::default(),
            dependencies_hash: None,
            target_tests: None,
            public_tests: None,
            protection: None,
        };
        let report = SuiteReport::build_message(&serde_json::to_string(&report).unwrap());
        for message in
            [build_shortest_request().build_message(), Identity::build_message(&build_shortest_identity()), report]
        {
            assert!(message.len() > 153);
            let (versioned, signature_bytes) = (message[0] >= 0x80, usize::from(message[0]) * 64);
            assert!(!versioned && signature_bytes > 4096);
        }
    }

    #[test]
    fn verify_request_rejects_any_changed_field() {
        let (caller, signature) = sign_message(&build_shortest_request().build_message());
        let header = Authorization { caller, time: 0, body_hash: Digest::compute_sha256(b""), signature };
        assert_eq!(header.to_string().parse(), Ok(header));
        assert!(header.verify_request(ORACLE, "GET", "/"));
        assert!(!header.verify_request(caller, "GET", "/"));
        assert!(!header.verify_request(ORACLE, "PUT", "/"));
        assert!(!header.verify_request(ORACLE, "GET", "/?a"));
        assert!(!Authorization { time: 1, ..header }.verify_request(ORACLE, "GET", "/"));
        assert!(
            !Authorization { body_hash: Digest::compute_sha256(b"a"), ..header }.verify_request(ORACLE, "GET", "/")
        );
    }

    #[test]
    fn verify_request_rejects_small_order_key() {
        let mut identity_point = [0; 64];
        identity_point[0] = 1;
        let caller = Address::try_from(&identity_point[..32]).unwrap();
        let header =
            Authorization { caller, time: 0, body_hash: Digest::compute_sha256(b""), signature: identity_point.into() };
        assert!(!header.verify_request(ORACLE, "GET", "/"));
    }

    #[test]
    fn verify_statement_rejects_wrong_signer_or_type() {
        let statement = build_shortest_identity();
        let (oracle, signature) = sign_message(&Identity::build_message(&statement));
        let signed = Signed { statement, oracle, signature };
        assert!(signed.verify_statement::<Identity>(&oracle).is_some());
        assert!(signed.verify_statement::<Identity>(&ORACLE).is_none());
        let (_, signature) = sign_message(&SuiteReport::build_message(&signed.statement));
        assert!(Signed { signature, ..signed }.verify_statement::<Identity>(&oracle).is_none());
    }

    #[test]
    fn request_signing_matches_vectors() {
        assert_vectors("request-signing.json", |input| {
            let key = SigningKey::from_bytes(&input.parse::<Digest>("seed").0);
            let (method, target, time) = (&input.get_text("method"), &input.get_text("path"), input.get("time"));
            let body_hash = Digest::compute_sha256(input.get_text("body").as_bytes());
            let message = Request { oracle: input.parse("oracle"), method, target, body_hash, time }.build_message();
            let (caller, signature) = (key.verifying_key().to_bytes().into(), key.sign(&message).to_bytes().into());
            let authorization = Authorization { caller, time, body_hash, signature }.to_string();
            json!({ "message": String::from_utf8(message).unwrap(), "authorization": authorization })
        });
    }

    #[test]
    fn statement_message_matches_vectors() {
        assert_vectors("statement-message.json", |input| {
            let build_message = match input.get_text("title").as_str() {
                "oracle identity" => Identity::build_message,
                "suite report" => SuiteReport::build_message,
                title => panic!("unknown title {title}"),
            };
            String::from_utf8(build_message(&input.get_text("statement"))).unwrap()
        });
    }
}
