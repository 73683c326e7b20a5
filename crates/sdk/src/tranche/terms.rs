use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;
use tranchelock_input::{InputError, read_toml};
use tranchelock_types::{AmountText, parse_address};

use crate::{Error, Result, time::Expiry};

/// A sponsor's `terms.toml`, after the validation that needs no RPC request.
#[derive(Clone, Debug)]
pub struct TermsFile {
    pub agent: Pubkey,
    pub oracle: Pubkey,
    pub asset: String,
    pub expires: Expiry,
    pub milestones: Vec<Milestone>,
}

#[derive(Clone, Debug)]
pub struct Milestone {
    pub amount: String,
    pub spec_hash: [u8; 32],
    /// The path of the packed suite. `None` if the terms specify only `spec_hash`.
    pub suite: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawTerms {
    agent: String,
    oracle: String,
    asset: String,
    expires: Expiry,
    milestones: Vec<RawMilestone>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawMilestone {
    amount: AmountText,
    suite: Option<String>,
    spec_hash: Option<String>,
}

impl TermsFile {
    /// Suite paths are resolved relative to the directory of `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let raw: RawTerms = read_toml(path)?;
        let milestones = raw.milestones.into_iter().enumerate();
        Ok(Self {
            agent: parse_address("agent", &raw.agent)?,
            oracle: parse_address("oracle", &raw.oracle)?,
            asset: raw.asset,
            expires: raw.expires,
            milestones: milestones
                .map(|(index, milestone)| milestone.into_milestone(index, path))
                .collect::<Result<_>>()?,
        })
    }
}

impl RawMilestone {
    fn into_milestone(self, index: usize, terms_path: &Path) -> Result<Milestone> {
        let invalid_milestone = |reason: &str| Error::invalid_value(&format!("milestone {index}"), reason);
        let suite = self.suite.map(|suite| terms_path.with_file_name("").join(suite.trim()));
        let actual_hash = match &suite {
            Some(suite) if suite.is_dir() => {
                return Err(Error::invalid_value(
                    &format!("suite of milestone {index}"),
                    "expected a packed suite, got a directory",
                ));
            }
            Some(suite) => {
                Some(hash_file(suite).map_err(|source| InputError::UnreadableFile { path: suite.clone(), source })?)
            }
            None => None,
        };
        let expected_hash = self.spec_hash.map(|text| hex::FromHex::from_hex(text.trim())).transpose();
        let spec_hash = match (
            actual_hash,
            expected_hash.map_err(|_| invalid_milestone("spec_hash is not 64 hexadecimal digits"))?,
        ) {
            (Some(actual_hash), Some(expected_hash)) if actual_hash != expected_hash => {
                return Err(invalid_milestone(&format!(
                    "spec_hash is {}, but the SHA-256 of suite is {}",
                    hex::encode::<[u8; 32]>(expected_hash),
                    hex::encode::<[u8; 32]>(actual_hash)
                )));
            }
            (actual_hash, expected_hash) => actual_hash
                .or(expected_hash)
                .ok_or_else(|| invalid_milestone("either suite or spec_hash is required"))?,
        };
        Ok(Milestone { amount: self.amount.0, spec_hash, suite })
    }
}

fn hash_file(path: &Path) -> io::Result<[u8; 32]> {
    let (mut reader, mut digest) = (BufReader::new(File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        digest.update(chunk);
        let byte_count = chunk.len();
        reader.consume(byte_count);
    }
    Ok(digest.finalize().into())
}
