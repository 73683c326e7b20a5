//! Generates the guard's initial config file.

use std::path::{Path, PathBuf};

use solana_pubkey::Pubkey;
use tranchelock_payments::Journal;
use tranchelock_rpc::Signer;
use tranchelock_sdk::ChainConfig;
use tranchelock_types::Failure;

use crate::{StoreError, error::Result, files::create_private_file, vault::Vault};

/// Default key file name, resolved relative to the config's directory.
const KEY_FILE: &str = "agent.json";

pub struct CreatedConfig {
    /// The absolute path of the config file.
    pub path: PathBuf,
    /// Remaining setup steps for the owner.
    pub next_steps: Vec<String>,
}

fn quote_toml_string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn to_absolute_path(path: &Path) -> Result<PathBuf> {
    Ok(std::path::absolute(path).map_err(StoreError::wrap_io_error(path))?)
}

/// Writes a config to `path` that pays from `vault` with the agent's `key`, with one intent per allowlisted payee.
pub async fn create_vault_config(
    path: &Path,
    node: &ChainConfig,
    vault: Pubkey,
    key: Option<&Path>,
) -> Result<CreatedConfig> {
    let vault = Vault::fetch(node.create_chain()?, vault).await?;
    let (key_file, mut next_steps) = (to_absolute_path(key.unwrap_or(&path.with_file_name(KEY_FILE)))?, Vec::new());
    if key.is_some() || key_file.exists() {
        let address = Signer::from_private_file(&key_file)?.address();
        vault.ensure_not_owner(&address)?;
        if address != vault.agent {
            let message =
                format!("Key file {} has address {address}; expected vault agent {}.", key_file.display(), vault.agent);
            return Err(Failure::bad_input("NotAgent", message));
        }
    } else {
        next_steps.push(format!("Save the key file of agent {} as {}.", vault.agent, key_file.display()));
    }
    next_steps
        .push("Review the intents, set `live = true`, and restart the client. Until then nothing is signed.".into());

    let (policy, labels) = (
        vault.fetch_state().await?.build_view()?,
        Journal::load_labels(&Journal::get_default_path(), &vault.address).await?,
    );
    let format_intent = |(index, payee): (usize, &String)| {
        let name = format!("{} {}", labels.get(payee).map_or("payee", String::as_str), index + 1);
        format!(
            "\n[[intents]]\nname = {}\npayee = \"{payee}\"\nmax_amount = \"{}\"\n",
            quote_toml_string(&name),
            policy.per_payment_cap
        )
    };
    let wallet = format!(
        include_str!("templates/vault.toml"),
        vault = vault.address,
        asset = vault.asset.format_name(),
        url = quote_toml_string(&node.url),
        program_id = vault.chain.program.0,
        key = quote_toml_string(&key_file.to_string_lossy()),
    );
    write_config(path, &wallet, &policy.allowlist.iter().enumerate().map(format_intent).collect::<String>(), next_steps)
}

/// Writes a config to `path` that runs only gate 1, for an external wallet that pays in `asset`.
pub fn create_external_wallet_config(path: &Path, asset: &str) -> Result<CreatedConfig> {
    let wallet = format!(include_str!("templates/another-wallet.toml"), asset = quote_toml_string(asset.trim()));
    write_config(path, &wallet, "", vec!["Add an intent for each payee. Until then every payment is held.".into()])
}

fn write_config(path: &Path, wallet: &str, intents: &str, next_steps: Vec<String>) -> Result<CreatedConfig> {
    let config = to_absolute_path(path)?;
    if !create_private_file(&config, [wallet, include_str!("templates/rules.toml"), intents].concat().as_bytes())? {
        return Err(Failure::bad_input("ConfigExists", format!("Config file {} already exists.", config.display())));
    }
    Ok(CreatedConfig { path: config, next_steps })
}
