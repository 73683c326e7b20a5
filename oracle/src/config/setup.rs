//! The `init` command, and the setup options that `serve` shares with it.

use std::{
    fs::DirBuilder,
    io::{self, Write},
    path::Path,
    time::Duration,
};

use clap::Args;
use futures_util::TryFutureExt;
use serde_json::json;
use tempfile::NamedTempFile;
use tranchelock_console::Outcome;
use tranchelock_sdk::{Chain, program::fetch_deployment};
use tranchelock_types::{Endpoint, Failure, generate_random_bytes, parse_address};

use super::{CONFIG_FILE, Config, DataArgs, KeyArgs, STORAGE_KEY_FILE, duration, file::ConfigAddress, map_io_error};

const HEADER: &str = "# A TrancheLock oracle. docs/operator.md explains each setting. Restart after a change.\n\n";

#[derive(Args)]
pub struct Setup {
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    key: KeyArgs,
    /// The RPC URL, or mainnet-beta, devnet, testnet or localhost [default: localhost]
    #[arg(long, short, env = "TRANCHELOCK_URL", hide_env_values = true)]
    url: Option<String>,
    /// The address at which the program is deployed
    #[arg(long, env = "TRANCHELOCK_PROGRAM_ID", value_name = "ADDRESS")]
    program_id: Option<String>,
    /// Serve this sponsor; repeatable
    #[arg(long = "sponsor", value_name = "ADDRESS")]
    sponsors: Vec<String>,
    /// Serve any sponsor, which lets anyone run code in the sandbox
    #[arg(long, conflicts_with = "sponsors")]
    open: bool,
    /// The API's listen address; port 0 selects a free port [default: 127.0.0.1:7433]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The https URL at which other machines reach the service
    #[arg(long, value_name = "URL")]
    public_url: Option<Endpoint>,
    /// A postgres:// URL [default: SQLite, in the data directory]
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
    /// The number of concurrent jobs in the supervised worker; 0 disables it [default: the CPU count, at least 2]
    #[arg(long, value_name = "N")]
    slots: Option<u16>,
    /// Failing verdicts are published only at multiples of this interval [default: 15s]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    fail_interval: Option<Duration>,
}

impl Setup {
    pub async fn init(self) -> Result<Outcome, Failure> {
        let config = self.create_config().await?;
        let (oracle, path) = (config.address.0.to_string(), config.directory.join(CONFIG_FILE).display().to_string());
        let text = format!("Wrote {path} and {STORAGE_KEY_FILE} for oracle {oracle}. Back up both, and run `serve`.");
        Ok(Outcome::new(json!({"oracle": oracle, "config": path, "genesis_hash": config.genesis_hash}), text))
    }

    /// Loads the config, creating it first if none exists and a signer is specified. Options may override its other
    /// settings, but not `address`, `program_id`, `sponsors`, `open` or `database_url`.
    pub async fn load_or_create_config(&self) -> Result<Config, Failure> {
        if self.key.has_signer() && !self.data.has_config()? {
            self.create_config().await?;
        }
        let mut config = self.data.load()?;
        let get_immutable_settings = |config: &Config| {
            json!([config.address, config.program_id, config.sponsors, config.open, config.database_url])
        };
        let original_settings = get_immutable_settings(&config);
        self.apply_options(&mut config)?;
        if get_immutable_settings(&config) != original_settings {
            let message = format!(
                "The key, program, sponsor or database options differ from {}. Edit that file, or omit the options.",
                config.directory.join(CONFIG_FILE).display()
            );
            return Err(Failure::bad_input("ConfigMismatch", message));
        }
        config.validate()?;
        Ok(config)
    }

    async fn create_config(&self) -> Result<Config, Failure> {
        let directory = self.data.resolve_directory()?;
        if self.data.has_config()? {
            let message = format!("{} already has a config. Edit it, or pass a different --data.", directory.display());
            return Err(Failure::bad_input("AlreadyInitialized", message));
        }
        let address = ConfigAddress(self.key.load_signer()?.address());
        let mut config = Config { directory, address, rpc_url: "localhost".into(), ..Config::default() };
        self.apply_options(&mut config)?;
        let chain = Chain::new(&config.rpc_url, config.program_id.0)?;
        let (_, cluster) = tokio::try_join!(fetch_deployment(&chain), chain.rpc.fetch_cluster().err_into())?;
        config.genesis_hash = chain.rpc.fetch_genesis_hash().await?.into();
        if config.sponsors.is_empty() && !config.open {
            if cluster.is_public() {
                let message = format!("On {cluster}, specify each allowed sponsor with --sponsor, or pass --open.");
                return Err(Failure::bad_input("NoSponsors", message));
            }
            config.open = true;
        }
        config.validate()?;
        write_config(&config).map_err(map_io_error(&config.directory))?;
        Ok(config)
    }

    fn apply_options(&self, config: &mut Config) -> Result<(), Failure> {
        if self.key.has_signer() {
            config.address = ConfigAddress(self.key.load_signer()?.address());
            let to_absolute_path = |path: &Path| std::path::absolute(path).map_err(map_io_error(path));
            config.keypair = self.key.keypair.as_deref().map(to_absolute_path).transpose()?;
            config.signer_command = self.key.signer_command.clone();
        }
        if let Some(id) = &self.program_id {
            config.program_id = ConfigAddress(parse_address("--program-id", id)?);
        }
        if !self.sponsors.is_empty() {
            let sponsors = self.sponsors.iter().map(|sponsor| parse_address("--sponsor", sponsor).map(ConfigAddress));
            config.sponsors = sponsors.collect::<Result<_, _>>()?;
        }
        config.open |= self.open;
        config.rpc_url = self.url.clone().unwrap_or(config.rpc_url.clone());
        config.listen = self.listen.clone().unwrap_or(config.listen.clone());
        config.public_url = self.public_url.clone().or(config.public_url.take());
        config.database_url = self.database_url.clone().or(config.database_url.take());
        config.slots = self.slots.or(config.slots);
        config.fail_interval = self.fail_interval.unwrap_or(config.fail_interval);
        Ok(())
    }
}

/// The config file is written last, so that its presence implies a complete directory. An existing storage key is
/// preserved.
fn write_config(config: &Config) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&config.directory)?;
    let create_private_file = |name: &str, text: String| {
        let mut file = NamedTempFile::new_in(&config.directory)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(config.directory.join(name)).map(drop).map_err(io::Error::from)
    };
    if !config.directory.join(STORAGE_KEY_FILE).try_exists()? {
        create_private_file(STORAGE_KEY_FILE, hex::encode(generate_random_bytes::<32>()) + "\n")?;
    }
    create_private_file(CONFIG_FILE, HEADER.to_owned() + &toml::to_string(config).map_err(io::Error::other)?)
}
