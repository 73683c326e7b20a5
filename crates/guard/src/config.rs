//! The owner's `guard.toml`: the only source of the guard's rules.

use std::{
    collections::HashSet,
    fmt::Display,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use solana_pubkey::Pubkey;
use tranchelock_input::{read_text, read_toml};
use tranchelock_payments::Journal;
use tranchelock_rpc::Signer;
use tranchelock_sdk::{Chain, ChainConfig};
use tranchelock_types::{Failure, parse_address};

use crate::{GuardTool, Quantity, Secrets, StoreError, UntrustedTextStore, error::Result, gate::Intent};

pub const VERSION: u32 = 1;
const DEFAULT_PAYMENTS_PER_HOUR: u32 = 20;

/// A config that passed all validation that needs no RPC node. Its paths are absolute.
pub struct Config {
    pub(crate) path: PathBuf,
    /// SHA-256 of the file's text, recorded in each decision entry.
    pub(crate) digest: String,
    pub(crate) vault: Option<Pubkey>,
    rpc_url: Option<String>,
    program_id: Option<String>,
    max_priority_fee: Option<u64>,
    key: Option<SignerSource>,
    pub(crate) asset: Option<String>,
    pub live: bool,
    pub(crate) daily_total: Option<Quantity>,
    pub(crate) payments_per_hour: u32,
    pub(crate) intents: Vec<Intent>,
    pub tools: Vec<GuardTool>,
    pub(crate) notify_command: Vec<String>,
    pub submissions_directory: Option<PathBuf>,
    pub(crate) state_directory: PathBuf,
    pub(crate) journal_path: PathBuf,
    pub(crate) untrusted_text_path: PathBuf,
}

enum SignerSource {
    File(PathBuf),
    ExternalSigner(ExternalSigner),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExternalSigner {
    address: String,
    command: Vec<String>,
}

impl ExternalSigner {
    /// Resolves the program relative to `config` if it contains a path separator. A bare name is looked up in `PATH`.
    fn resolve_program_path(mut self, config: &Path) -> Self {
        if let Some(program) = self.command.first_mut().filter(|program| program.contains(std::path::is_separator)) {
            *program = resolve_path(config, program).to_string_lossy().into();
        }
        self
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct RawConfig {
    version: Option<u32>,
    vault: Option<String>,
    url: Option<String>,
    program_id: Option<String>,
    max_priority_fee: Option<u64>,
    key: Option<String>,
    signer: Option<ExternalSigner>,
    asset: Option<String>,
    live: bool,
    daily_total: Option<Quantity>,
    payments_per_hour: Option<u32>,
    intents: Vec<Intent>,
    tools: Vec<String>,
    notify: Vec<String>,
    submissions: Option<String>,
    state: Option<String>,
    journal: Option<String>,
    untrusted_text: Option<String>,
}

fn compute_file_digest(path: &Path) -> Result<String> {
    Ok(hex::encode(Sha256::digest(read_text(path)?)))
}

fn build_config_error(path: &Path, reason: impl Display) -> Failure {
    Failure::bad_input("InvalidConfig", format!("{}: {reason}.", path.display()))
}

/// Resolves `text` relative to the directory of `config`, because an MCP client sets an arbitrary working directory.
fn resolve_path(config: &Path, text: &str) -> PathBuf {
    match text.trim().strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => config.with_file_name("").join(text.trim()),
    }
}

fn validate_intents(raw: Vec<Intent>, on_solana: bool) -> Result<Vec<Intent>, String> {
    let mut names = HashSet::new();
    let check = |(index, intent): (usize, Intent)| {
        let with_index = |reason| format!("intent {}: {reason}", index + 1);
        let intent = intent.validate_and_normalize_fields().map_err(with_index)?;
        if on_solana && intent.payee.parse::<Pubkey>().is_err() {
            Err(with_index("`payee` is not a Solana address"))
        } else if !names.insert(intent.name.clone()) {
            Err(with_index("`name` duplicates an earlier intent"))
        } else {
            Ok(intent)
        }
    };
    raw.into_iter().enumerate().map(check).collect()
}

fn parse_tools(names: &[String], has_vault: bool) -> Result<Vec<GuardTool>, String> {
    let mut tools = Vec::new();
    for name in names {
        let tool: GuardTool = name.trim().parse().map_err(|_| {
            format!(
                "unknown tool {name:?} in `tools`; expected one of {}",
                <GuardTool as strum::VariantNames>::VARIANTS.join(", ")
            )
        })?;
        if tool.uses_spend_vault() && !has_vault {
            return Err(format!("tool {name} requires `vault`"));
        }
        tools.extend((!tools.contains(&tool)).then_some(tool));
    }
    Ok(tools)
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let path = &std::path::absolute(path).map_err(StoreError::wrap_io_error(path))?;
        let (digest, raw): (_, RawConfig) = (compute_file_digest(path)?, read_toml(path)?);
        let has_vault = raw.vault.is_some();
        let checks = [
            (raw.version.is_some_and(|version| version != VERSION), "unsupported `version`; expected `version = 1`"),
            (raw.key.is_some() && raw.signer.is_some(), "set either `key` or `signer`, not both"),
            (has_vault && raw.asset.is_some(), "remove `asset`: `vault` determines the asset"),
            (!has_vault && raw.asset.is_none() && !raw.intents.is_empty(), "`intents` requires `vault` or `asset`"),
        ];
        if let Some((_, reason)) = checks.into_iter().find(|(is_violated, _)| *is_violated) {
            return Err(build_config_error(path, reason));
        }
        let tools = parse_tools(&raw.tools, has_vault).map_err(|reason| build_config_error(path, reason))?;
        if tools.contains(&GuardTool::SubmitWork) && raw.submissions.is_none() {
            return Err(build_config_error(path, "tool submit_work requires a `submissions` directory"));
        }
        let resolve_optional = |text: Option<String>| text.map(|text| resolve_path(path, &text));
        Ok(Self {
            path: path.clone(),
            digest,
            vault: raw.vault.map(|vault| parse_address("vault", &vault)).transpose()?,
            rpc_url: raw.url,
            program_id: raw.program_id,
            max_priority_fee: raw.max_priority_fee,
            key: resolve_optional(raw.key)
                .map(SignerSource::File)
                .or(raw.signer.map(|signer| SignerSource::ExternalSigner(signer.resolve_program_path(path)))),
            asset: raw.asset.map(|asset| asset.trim().to_owned()),
            live: raw.live,
            daily_total: raw.daily_total,
            payments_per_hour: raw.payments_per_hour.unwrap_or(DEFAULT_PAYMENTS_PER_HOUR),
            intents: validate_intents(raw.intents, has_vault).map_err(|reason| build_config_error(path, reason))?,
            tools,
            notify_command: raw.notify,
            submissions_directory: resolve_optional(raw.submissions),
            state_directory: resolve_optional(raw.state).unwrap_or_else(|| path.with_extension("state")),
            journal_path: resolve_optional(raw.journal).unwrap_or_else(Journal::get_default_path),
            untrusted_text_path: resolve_optional(raw.untrusted_text)
                .unwrap_or_else(UntrustedTextStore::get_default_path),
        })
    }

    /// The directory that contains the guard's database, audit log and generated keys.
    pub fn state_directory(&self) -> &Path {
        &self.state_directory
    }

    pub fn build_config_error(&self, reason: &str) -> Failure {
        build_config_error(&self.path, reason)
    }

    /// Connects to the configured `url`. Never uses the Solana CLI's URL, whose cluster can change at any time.
    pub fn connect_chain(&self) -> Result<Chain> {
        self.connect_chain_at(None)
    }

    /// Connects to the configured program through `url`, or through the configured URL if `url` is `None`.
    pub fn connect_chain_at(&self, url: Option<String>) -> Result<Chain> {
        let url = url
            .or(self.rpc_url.clone())
            .ok_or_else(|| self.build_config_error("`url` (the RPC endpoint) is required"))?;
        Ok(ChainConfig { url, program_id: self.program_id.clone(), max_priority_fee: self.max_priority_fee }
            .create_chain()?)
    }

    pub(crate) fn load_signer(&self) -> Result<Signer> {
        Ok(
            match self
                .key
                .as_ref()
                .ok_or_else(|| self.build_config_error("`key` (the agent's key file) or `signer` is required"))?
            {
                SignerSource::File(path) => Signer::from_private_file(path)?,
                SignerSource::ExternalSigner(signer) => {
                    Signer::from_command(parse_address("signer.address", &signer.address)?, &signer.command)?
                }
            },
        )
    }

    pub(crate) fn collect_secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.register_url_secrets(self.rpc_url.as_deref().unwrap_or_default());
        // Ignore key loading errors here: the operation that needs the key reports them.
        self.load_signer().iter().for_each(|signer| secrets.register_address(signer.address().to_bytes()));
        secrets
    }

    /// Fails if the file changed since it was loaded: stale rules must not apply, and new rules require a restart.
    pub fn ensure_file_unchanged(&self) -> Result<()> {
        if compute_file_digest(&self.path).is_ok_and(|digest| digest == self.digest) {
            return Ok(());
        }
        Err(Failure::refused(
            "ConfigChanged",
            "The guard's config file changed after startup. The owner must restart this server.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_resolves_signer_path_unless_bare_name() {
        let directory = tempfile::TempDir::new().unwrap();
        let path = directory.path().join("guard.toml");
        for (raw, expected) in [("bin/sign", directory.path().join("bin/sign")), ("node", "node".into())] {
            std::fs::write(&path, format!("signer = {{ address = '', command = ['{raw}'] }}")).unwrap();
            let Some(SignerSource::ExternalSigner(signer)) = Config::read(&path).unwrap().key else {
                panic!("expected an external signer")
            };
            assert_eq!(Path::new(&signer.command[0]), expected);
        }
    }
}
