//! The oracles and payees that the user trusts. Each pin is a separate file, named by its address, so that concurrent
//! commands do not overwrite each other's changes.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_with::{DisplayFromStr, serde_as};
use solana_pubkey::Pubkey;
use tempfile::NamedTempFile;
use tranchelock_input::read_toml;
use tranchelock_sdk::Error;
use tranchelock_types::Endpoint;

use crate::OracleError;

const FORMAT_VERSION: u32 = 1;
const ORACLES_DIRECTORY: &str = "oracles";
const PAYEES_DIRECTORY: &str = "payees";
/// Oracles to which the user uploaded suites. An entry here does not authorize uploads of work.
const USED_ORACLES_DIRECTORY: &str = "used";

#[derive(Clone, Debug)]
pub struct PinStore(PathBuf);

#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OraclePin {
    #[serde_as(as = "DisplayFromStr")]
    pub oracle: Pubkey,
    pub url: Endpoint,
}

/// A spend vault that may receive tranche payments. `payee` is derived from `owner`, so the owner cannot change.
#[serde_as]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PayeePin {
    #[serde_as(as = "DisplayFromStr")]
    pub payee: Pubkey,
    #[serde_as(as = "DisplayFromStr")]
    pub owner: Pubkey,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct VersionedPin<T> {
    version: u32,
    pin: T,
}

impl PinStore {
    /// `home` is usually [`tranchelock_input::get_home_directory`].
    pub fn from_home(home: &Path) -> Self {
        Self(home.join("pins"))
    }

    pub fn find_oracle_endpoint(&self, oracle: &Pubkey) -> Result<Option<Endpoint>, OracleError> {
        Ok(self.read_pin::<OraclePin>(ORACLES_DIRECTORY, oracle)?.map(|pin| pin.url))
    }

    pub fn list_oracles(&self) -> Result<Vec<OraclePin>, OracleError> {
        self.list_pins(ORACLES_DIRECTORY)
    }

    pub fn trust_oracle(&self, pin: &OraclePin) -> Result<(), OracleError> {
        self.write_pin(ORACLES_DIRECTORY, &pin.oracle, pin)
    }

    /// Returns the oracles that are pinned at `url` or recorded as used at `url`.
    pub fn list_oracles_by_url(&self, url: &Endpoint) -> Result<Vec<Pubkey>, OracleError> {
        let pins = [self.list_oracles()?, self.list_pins(USED_ORACLES_DIRECTORY)?].concat();
        Ok(pins.iter().filter(|pin| pin.url == *url).map(|pin| pin.oracle).collect())
    }

    /// Returns false if `oracle` was neither pinned nor recorded as used.
    pub fn remove_oracle(&self, oracle: &Pubkey) -> Result<bool, OracleError> {
        Ok(self.remove_pin(ORACLES_DIRECTORY, oracle)? | self.remove_pin(USED_ORACLES_DIRECTORY, oracle)?)
    }

    /// Records the endpoint of a suite upload, for [`Self::resolve_known_endpoint`].
    pub fn record_used_oracle(&self, pin: &OraclePin) -> Result<(), OracleError> {
        self.write_pin(USED_ORACLES_DIRECTORY, &pin.oracle, pin)
    }

    /// Returns the endpoint for uploads of work: `explicit_endpoint` if set, otherwise the pinned endpoint of `oracle`.
    pub fn resolve_trusted_endpoint(
        &self,
        oracle: &Pubkey,
        explicit_endpoint: Option<&Endpoint>,
    ) -> Result<Endpoint, OracleError> {
        explicit_endpoint.map_or_else(
            || self.find_oracle_endpoint(oracle)?.ok_or(OracleError::OracleNotTrusted(*oracle)),
            |url| Ok(url.clone()),
        )
    }

    /// Returns the endpoint for requests that upload no work. Falls back to the endpoint of an earlier suite upload.
    pub fn resolve_known_endpoint(
        &self,
        oracle: &Pubkey,
        explicit_endpoint: Option<&Endpoint>,
    ) -> Result<Endpoint, OracleError> {
        match self.resolve_trusted_endpoint(oracle, explicit_endpoint) {
            Err(OracleError::OracleNotTrusted(_)) => self
                .read_pin::<OraclePin>(USED_ORACLES_DIRECTORY, oracle)?
                .map(|pin| pin.url)
                .ok_or(OracleError::OracleNotKnown(*oracle)),
            result => result,
        }
    }

    pub fn has_payee(&self, payee: &Pubkey) -> Result<bool, OracleError> {
        Ok(self.read_pin::<PayeePin>(PAYEES_DIRECTORY, payee)?.is_some_and(|pin| pin.payee == *payee))
    }

    pub fn list_payees(&self) -> Result<Vec<PayeePin>, OracleError> {
        self.list_pins(PAYEES_DIRECTORY)
    }

    pub fn trust_payee(&self, pin: &PayeePin) -> Result<(), OracleError> {
        self.write_pin(PAYEES_DIRECTORY, &pin.payee, pin)
    }

    /// Returns false if `payee` was not pinned.
    pub fn remove_payee(&self, payee: &Pubkey) -> Result<bool, OracleError> {
        self.remove_pin(PAYEES_DIRECTORY, payee)
    }

    fn get_pin_path(&self, kind: &str, address: &Pubkey) -> PathBuf {
        self.0.join(kind).join(format!("{address}.toml"))
    }

    fn read_pin<T: DeserializeOwned>(&self, kind: &str, address: &Pubkey) -> Result<Option<T>, OracleError> {
        let path = self.get_pin_path(kind, address);
        path.try_exists().map_err(map_io_error(&path))?.then(|| read_pin_file(&path)).transpose()
    }

    fn list_pins<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>, OracleError> {
        let directory = self.0.join(kind);
        if !directory.try_exists().map_err(map_io_error(&directory))? {
            return Ok(Vec::new());
        }
        let paths = fs::read_dir(&directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = paths.map_err(map_io_error(&directory))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
        paths.sort();
        paths.iter().map(|path| read_pin_file(path)).collect()
    }

    fn write_pin(&self, kind: &str, address: &Pubkey, pin: &impl Serialize) -> Result<(), OracleError> {
        let (directory, path) = (self.0.join(kind), self.get_pin_path(kind, address));
        let write = || {
            fs::create_dir_all(&directory)?;
            let mut file = NamedTempFile::new_in(&directory)?;
            let text = toml::to_string(&VersionedPin { version: FORMAT_VERSION, pin }).map_err(io::Error::other)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().map_err(map_io_error(&path))
    }

    fn remove_pin(&self, kind: &str, address: &Pubkey) -> Result<bool, OracleError> {
        let path = self.get_pin_path(kind, address);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            result => result.map(|()| true).map_err(map_io_error(&path)),
        }
    }
}

fn read_pin_file<T: DeserializeOwned>(path: &Path) -> Result<T, OracleError> {
    match read_toml(path)? {
        VersionedPin { version: FORMAT_VERSION, pin } => Ok(pin),
        _ => Err(Error::invalid_value(
            &path.display().to_string(),
            format!("unsupported pin version; expected {FORMAT_VERSION}. Upgrade tranchelock"),
        )
        .into()),
    }
}

fn map_io_error(path: &Path) -> impl FnOnce(io::Error) -> OracleError {
    move |source| OracleError::UnusablePins { path: path.into(), source }
}
