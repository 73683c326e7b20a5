//! Parses and formats timestamps and durations.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, fmt::friendly::SpanParser};
use serde::{Deserialize, Deserializer, de::Error as _};

use crate::Result;

/// An expiry time, either relative or absolute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    After(SignedDuration),
    At(Timestamp),
}

impl Expiry {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        if let Ok(time) = text.parse() {
            return Ok(Self::At(time));
        }
        if text.ends_with('M') && text.trim_end_matches('M').trim().parse::<u64>().is_ok() {
            return Err("the unit M is ambiguous (minutes or months); use minutes or days");
        }
        let span: Span = SpanParser::new().parse_span(text.to_lowercase()).map_err(
            |_| "expected a duration such as \"14d\", or an RFC 3339 timestamp with a UTC offset such as \"2030-01-31T12:00:00Z\"",
        )?;
        span.to_duration(SpanRelativeTo::days_are_24_hours())
            .map(Self::After)
            .map_err(|_| "months and years have no fixed duration; use days, such as \"90d\"")
    }

    /// `now` must come from the Clock sysvar, not from the system clock.
    pub fn to_unix_time(self, now: i64) -> i64 {
        match self {
            Self::After(duration) => now.saturating_add(duration.as_secs()),
            Self::At(time) => time.as_second(),
        }
    }
}

impl<'de> Deserialize<'de> for Expiry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An unquoted timestamp is a TOML datetime value, not a string.
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        Self::parse(&text).map_err(|reason| D::Error::custom(format!("expires: {reason}")))
    }
}

/// Formats `unix_time` as RFC 3339 in UTC.
pub fn format_time(unix_time: i64) -> String {
    Timestamp::from_second(unix_time).map_or_else(|_| format!("{unix_time} (Unix time)"), |time| time.to_string())
}

/// Formats `seconds` in its two largest units, such as `13d 23h`.
pub fn format_duration(seconds: i64) -> String {
    match seconds.unsigned_abs() {
        seconds @ 86_400.. => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3_600),
        seconds @ 3_600.. => format!("{}h {}m", seconds / 3_600, seconds % 3_600 / 60),
        seconds => format!("{}m {}s", seconds / 60, seconds % 60),
    }
}

/// Formats `unix_time` with its offset from `now`.
pub fn format_deadline(unix_time: i64, now: i64) -> String {
    let offset = format_duration(unix_time.saturating_sub(now));
    let offset = if unix_time >= now { format!("in {offset}") } else { format!("{offset} ago") };
    format!("{} ({offset})", format_time(unix_time))
}

#[cfg(test)]
mod tests {
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn expiry_parse_accepts_equivalent_formats() {
        for text in ["14d", " 14 Days ", "2w", "336h", "1970-01-15T00:00:00Z", "1970-01-15 01:00:00+01:00"] {
            assert_eq!(Expiry::parse(text).unwrap().to_unix_time(0), 14 * 86_400, "{text}");
        }
    }

    #[test]
    fn expiry_parse_rejects_ambiguous_input() {
        for text in ["14", "3M", "1 month", "2030-01-31", "2030-01-31T12:00:00", "01/02/2030", ""] {
            assert!(Expiry::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn format_duration_matches_vectors() {
        assert_vectors("duration-format.json", |input| format_duration(input.parse("seconds")));
    }
}
