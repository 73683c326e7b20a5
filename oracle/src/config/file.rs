//! The schema of `oracle.toml`. `docs/operator.md` explains each setting.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::PathBuf,
    time::Duration,
};

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use solana_address::Address;
use tranchelock_grader::Settings;
use tranchelock_oracle_protocol::api::{MAX_ARCHIVE_BYTES, MAX_DEPENDENCY_BYTES};
use tranchelock_types::Endpoint;

pub const VERSION: u32 = 1;
const DAY: Duration = Duration::from_secs(86_400);

/// A base58 address. Deserialization ignores surrounding whitespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConfigAddress(pub Address);

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The directory of the config file, against which relative paths are resolved.
    #[serde(skip)]
    pub directory: PathBuf,
    pub version: u32,

    pub address: ConfigAddress,
    pub keypair: Option<PathBuf>,
    pub signer_command: Option<Vec<String>>,
    pub rpc_url: String,
    pub genesis_hash: String,
    pub program_id: ConfigAddress,

    pub sponsors: Vec<ConfigAddress>,
    pub open: bool,

    pub listen: String,
    pub public_url: Option<Endpoint>,
    pub proxies: Vec<IpAddr>,
    pub metrics_listen: String,

    pub database_url: Option<String>,
    pub slots: Option<u16>,
    pub suite_cache_size: ByteSize,
    #[serde(with = "super::duration")]
    pub lease: Duration,
    #[serde(with = "super::duration")]
    pub fail_interval: Duration,

    pub quotas: Quotas,
    pub retention: Retention,
    pub grading: Settings,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            directory: PathBuf::new(),
            version: VERSION,
            address: ConfigAddress::default(),
            keypair: None,
            signer_command: None,
            rpc_url: String::new(),
            genesis_hash: String::new(),
            program_id: ConfigAddress(tranche_lock::ID),
            sponsors: Vec::new(),
            open: false,
            listen: SocketAddr::from((Ipv4Addr::LOCALHOST, 7433)).to_string(),
            public_url: None,
            proxies: Vec::new(),
            metrics_listen: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).to_string(),
            database_url: None,
            slots: None,
            suite_cache_size: ByteSize::mib(512),
            lease: Duration::from_secs(10),
            fail_interval: Duration::from_secs(15),
            quotas: Quotas::default(),
            retention: Retention::default(),
            grading: Settings::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    pub suite_size: ByteSize,
    pub submission_size: ByteSize,
    pub dependency_size: ByteSize,
    pub stored_suites_per_sponsor: ByteSize,
    pub stored_submissions_per_sponsor: ByteSize,
    pub stored_dependencies_per_sponsor: ByteSize,
    pub stored_in_all: ByteSize,
    pub pending_jobs_per_sponsor: NonZeroU32,
    pub errors_per_milestone: NonZeroU32,
    pub public_failures_per_milestone: NonZeroU32,
    pub requests_per_minute_per_key: NonZeroU32,
    pub requests_per_minute_per_address: NonZeroU32,
    pub connections: NonZeroU32,
}

impl Default for Quotas {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).expect("a default quota is nonzero");
        Self {
            suite_size: ByteSize::mib(256),
            submission_size: ByteSize::mib(256),
            dependency_size: ByteSize::gib(2),
            stored_suites_per_sponsor: ByteSize::gib(8),
            stored_submissions_per_sponsor: ByteSize::gib(16),
            stored_dependencies_per_sponsor: ByteSize::gib(16),
            stored_in_all: ByteSize::gib(200),
            pending_jobs_per_sponsor: count(100),
            errors_per_milestone: count(5),
            public_failures_per_milestone: count(100),
            requests_per_minute_per_key: count(600),
            requests_per_minute_per_address: count(12_000),
            // This limit is below the default `RLIMIT_NOFILE` of 1,024 file descriptors.
            connections: count(800),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(with = "super::duration")]
    pub unfunded: Duration,
    #[serde(with = "super::duration")]
    pub after_vault: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { unfunded: DAY, after_vault: 30 * DAY }
    }
}

impl Config {
    /// Returns a message for the first invalid setting.
    pub fn find_validation_error(&self) -> Option<String> {
        let durations = [
            ("lease", self.lease),
            ("fail_interval", self.fail_interval),
            ("retention.unfunded", self.retention.unfunded),
            ("retention.after_vault", self.retention.after_vault),
        ];
        let valid_range = Duration::from_millis(100)..=3650 * DAY;
        if self.version != VERSION {
            Some(format!("`version` is {}; expected {VERSION}", self.version))
        } else if self.address == ConfigAddress::default() || self.genesis_hash.is_empty() {
            Some("`address` or `genesis_hash` is missing; `init` writes both".into())
        } else if self.open && !self.sponsors.is_empty() {
            Some("`sponsors` and `open = true` are mutually exclusive; remove one".into())
        } else if !self.open && self.sponsors.is_empty() {
            Some("`sponsors` is empty and `open` is false; list `sponsors`, or set `open = true`".into())
        } else if let Some((name, duration)) = durations.iter().find(|(_, duration)| !valid_range.contains(duration)) {
            Some(format!("`{name}` is {duration:?}; it must be from 100ms to 3650d"))
        } else if self.quotas.suite_size.max(self.quotas.submission_size).as_u64() > MAX_ARCHIVE_BYTES {
            Some(format!(
                "`quotas.suite_size` and `quotas.submission_size` must be at most {}",
                ByteSize(MAX_ARCHIVE_BYTES)
            ))
        } else if self.quotas.dependency_size.as_u64() > MAX_DEPENDENCY_BYTES {
            Some(format!("`quotas.dependency_size` must be at most {}", ByteSize(MAX_DEPENDENCY_BYTES)))
        } else if self.database_url.as_deref().is_some_and(|url| !crate::store::is_postgres(url)) {
            Some("`database_url` must start with postgres://; omit it to use SQLite".into())
        } else {
            None
        }
    }
}

impl Serialize for ConfigAddress {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for ConfigAddress {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.trim().parse().map(Self).map_err(|_| D::Error::custom("expected a base58 Solana address"))
    }
}
