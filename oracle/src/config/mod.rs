//! A service's data directory: its config, its storage key, and the components built from them.

mod duration;
mod file;
mod key;
mod setup;

use std::{
    env, io,
    path::{Path, PathBuf},
    thread,
};

use clap::Args;
use solana_pubkey::Pubkey;
use tranchelock_grader::Grader;
use tranchelock_input::{read_text, read_toml};
use tranchelock_sdk::Chain;
use tranchelock_types::Failure;

use crate::{
    attestation::{Attester, Node},
    store::{Cipher, Store},
};

pub use file::{Config, Quotas};
pub use key::KeyArgs;
pub use setup::Setup;

const CONFIG_FILE: &str = "oracle.toml";
const STORAGE_KEY_FILE: &str = "storage.key";
const SQLITE_FILE: &str = "oracle.db";

#[derive(Args)]
pub struct DataArgs {
    /// The service's data directory
    #[arg(long, value_name = "DIR", env = "TRANCHELOCK_ORACLE_DATA", default_value = "oracle-data")]
    data: PathBuf,
}

impl DataArgs {
    fn resolve_directory(&self) -> Result<PathBuf, Failure> {
        std::path::absolute(&self.data).map_err(map_io_error(&self.data))
    }

    fn has_config(&self) -> Result<bool, Failure> {
        self.data.join(CONFIG_FILE).try_exists().map_err(map_io_error(&self.data))
    }

    pub fn load(&self) -> Result<Config, Failure> {
        if !self.has_config()? {
            let message = format!("{} has no {CONFIG_FILE}. Check --data, or run `init`.", self.data.display());
            return Err(Failure::bad_input("NoConfig", message));
        }
        let mut config = Config { directory: self.resolve_directory()?, ..read_toml(&self.data.join(CONFIG_FILE))? };
        config.database_url = env::var("TRANCHELOCK_DATABASE_URL").ok().or(config.database_url);
        config.validate()?;
        Ok(config)
    }
}

impl Config {
    fn validate(&self) -> Result<(), Failure> {
        let path = self.directory.join(CONFIG_FILE);
        let build_error = |reason| Failure::bad_input("InvalidConfig", format!("{}: {reason}.", path.display()));
        self.find_validation_error().map(build_error).map_or(Ok(()), Err)
    }

    pub fn is_sponsor_allowed(&self, sponsor: &Pubkey) -> bool {
        self.open || self.sponsors.iter().any(|allowed_sponsor| allowed_sponsor.0 == *sponsor)
    }

    fn resolve_key_path(&self) -> Option<PathBuf> {
        self.keypair.as_ref().map(|path| self.directory.join(path))
    }

    pub fn create_attester(&self) -> Result<Attester, Failure> {
        let signer = key::create_signer(
            self.resolve_key_path().as_deref(),
            self.signer_command.as_deref(),
            Some(self.address.0),
        )?;
        let chain = Chain::new(&self.rpc_url, self.program_id.0)?;
        Ok(Attester::new(signer, Node::new(chain, self.genesis_hash.clone())))
    }

    pub fn create_grader(&self, allow_local_dev: bool) -> Result<Grader, Failure> {
        let mut settings = self.grading.clone();
        settings.cache_directory =
            Some(self.directory.join(settings.cache_directory.unwrap_or_else(|| "cache".into())));
        let grader = if allow_local_dev { Grader::with_local_dev(settings) } else { Grader::new(settings) }?;
        check_secrets_not_exposed(
            &grader,
            self.resolve_key_path().iter().chain([&self.directory]).map(PathBuf::as_path),
        )?;
        Ok(grader)
    }

    /// Only `serve` creates the database. A worker that created its own would wait indefinitely on an empty queue.
    pub fn require_database(&self) -> Result<(), Failure> {
        if self.database_url.is_some() || self.directory.join(SQLITE_FILE).exists() {
            return Ok(());
        }
        let message = format!(
            "{} has no {SQLITE_FILE}. Run `serve` there first or, for PostgreSQL, set `database_url` or \
             TRANCHELOCK_DATABASE_URL.",
            self.directory.display()
        );
        Err(Failure::bad_input("NoDatabase", message))
    }

    pub async fn open_store(&self) -> Result<Store, Failure> {
        let url = self.database_url.clone().unwrap_or_else(|| build_sqlite_url(&self.directory.join(SQLITE_FILE)));
        let (oracle, program, cluster) = (self.address.0, self.program_id.0, &self.genesis_hash);
        let owner = format!("oracle {oracle} of program {program} on cluster {cluster}");
        Ok(Store::open(&url, self.load_cipher()?, &owner).await?)
    }

    fn load_cipher(&self) -> Result<Cipher, Failure> {
        let path = self.directory.join(STORAGE_KEY_FILE);
        let build_error = |reason| Failure::bad_input("InvalidKeyFile", format!("{}: {reason}.", path.display()));
        let key = hex::FromHex::from_hex(read_text(&path)?.trim());
        #[cfg(unix)]
        if !path.metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::mode(&file) & 0o077 == 0) {
            return Err(build_error("the key file is accessible to other users; run `chmod 600` on it"));
        }
        Ok(Cipher::new(&key.map_err(|_| build_error("expected a storage key of 64 hexadecimal digits"))?))
    }
}

fn build_sqlite_url(path: &Path) -> String {
    // Form encoding and percent-encoding differ only in how they encode a space.
    let path: String = url::form_urlencoded::byte_serialize(path.as_os_str().as_encoded_bytes()).collect();
    format!("sqlite:{}?mode=rwc", path.replace('+', "%20"))
}

pub fn check_secrets_not_exposed<'a>(
    grader: &Grader,
    secrets: impl IntoIterator<Item = &'a Path>,
) -> Result<(), Failure> {
    secrets.into_iter().find(|path| grader.is_path_exposed(path)).map_or(Ok(()), |path| {
        let message = format!("{} is in a runtime directory, which sandboxes can read. Move it.", path.display());
        Err(Failure::bad_input("SecretExposed", message))
    })
}

/// Runs the required `doctor` checks, so that a broken sandbox fails at startup rather than during a job.
pub fn check_sandbox(grader: &Grader) -> Result<(), Failure> {
    grader.run_diagnostics().findings.iter().find(|check| check.required && !check.ok).map_or(Ok(()), |check| {
        let message = format!("Required sandbox check failed ({}: {}). Run `doctor`.", check.name, check.detail);
        Err(Failure::unknown("NoSandbox", message))
    })
}

/// Returns at least 2, so that one slot is always reserved for submissions.
pub fn compute_default_slot_count() -> u16 {
    thread::available_parallelism().map_or(2, |count| count.get().clamp(2, 1024) as u16)
}

pub fn map_io_error(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::bad_input("UnusableFile", format!("Cannot use {}: {error}.", path.display()))
}
