//! Durations in `oracle.toml` and in command-line options.

use std::time::Duration;

use humantime_serde::re::humantime::parse_duration;
pub use humantime_serde::serialize;
use serde::{Deserialize, Deserializer, de::Error};

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    // A retention period meant as months but parsed as minutes would delete paid work.
    if text.strip_suffix('m').is_some_and(|number| number.trim().parse::<f64>().is_ok()) {
        return Err("the unit `m` could mean minutes or months; use `min` or `d`, as in \"5min\"".into());
    }
    parse_duration(&text).map_err(|_| "expected a duration with a unit, such as \"15s\" or \"30d\"".into())
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_accepts_unit_variants_and_rejects_ambiguous_input() {
        for text in ["2d", " 2 Days ", "48H", "2880min"] {
            assert_eq!(parse(text), Ok(Duration::from_secs(2 * 86_400)), "{text}");
        }
        for text in ["6m", "6 M", "30", ""] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
