//! Operator configuration of the grader.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::{ContainerSettings, Isolation, Limits, Runtime};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub isolation: Isolation,
    pub container: ContainerSettings,
    /// The maximum value of each suite limit.
    #[serde(deserialize_with = "deserialize_ceilings")]
    pub ceilings: Limits,
    /// Runtimes by name. Unless it is overridden here, `default` uses the host's programs.
    pub runtimes: BTreeMap<String, Runtime>,
    /// Cache of installed dependencies and built bases. Defaults to `tranchelock/projects` in the user cache directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_directory: Option<PathBuf>,
    /// Cache size above which the least recently used entries are evicted.
    pub cache_mb: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            isolation: Isolation::default(),
            container: ContainerSettings::default(),
            ceilings: Limits::CEILINGS,
            runtimes: BTreeMap::new(),
            cache_directory: None,
            cache_mb: 20 << 10,
        }
    }
}

/// Fills omitted fields from `Limits::CEILINGS` instead of `Limits::default()`.
fn deserialize_ceilings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Limits, D::Error> {
    let mut limits_by_name: BTreeMap<String, u32> =
        Limits::CEILINGS.to_named_values().map(|(name, value)| (name.into(), value)).into();
    limits_by_name.extend(BTreeMap::<String, u32>::deserialize(deserializer)?);
    serde_json::from_value(serde_json::json!(limits_by_name)).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deserialize_keeps_defaults_for_omitted_ceilings() {
        let settings: Settings = toml::from_str("ceilings.memory_mb = 100").unwrap();
        assert_eq!(settings.ceilings, Limits { memory_mb: 100, ..Limits::CEILINGS });
        assert!(toml::from_str::<Settings>("ceilings.memory = 100").is_err());
    }
}
