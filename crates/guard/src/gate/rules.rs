//! The owner's payment rules. The config file is their only source.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::address::{canonicalize_payee, is_graphic_ascii};
use crate::Quantity;

#[derive(Clone, Debug)]
pub struct Rules {
    /// Accepted identifiers of the asset in which all amounts are denominated.
    pub asset: Vec<String>,
    pub intents: Vec<Intent>,
    pub daily_total: Option<Quantity>,
    pub payments_per_hour: u32,
}

/// Payments that the owner expects.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub name: String,
    pub payee: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<Quantity>,
    /// Not named `daily_total`: TOML would parse a top-level `daily_total` written below an intent as this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_day: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Quantity>,
    #[serde(default, deserialize_with = "deserialize_timestamp", skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
}

/// Accepts a TOML datetime or a string.
fn deserialize_timestamp<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let parse_error =
        |_| de::Error::custom("`expires` must be a timestamp with an offset, such as \"2030-01-31T18:00:00Z\"");
    text.trim().parse().map(Some).map_err(parse_error)
}

impl Intent {
    pub(crate) fn validate_and_normalize_fields(self) -> Result<Self, &'static str> {
        // An exact `amount` allows one payment, unless `total` or `per_day` is set.
        let total = self.total.or(self.amount.filter(|_| self.per_day.is_none()));
        let intent = Self { name: self.name.trim().to_owned(), payee: canonicalize_payee(&self.payee), total, ..self };
        if intent.name.is_empty() {
            Err("`name` is empty")
        } else if intent.payee.is_empty() || !is_graphic_ascii(&intent.payee) {
            Err("`payee` must be non-empty ASCII without whitespace; retype it")
        } else if intent.amount.is_some() == intent.max_amount.is_some() {
            Err("set either `amount` or `max_amount`")
        } else {
            Ok(intent)
        }
    }

    pub(super) fn get_max_payment(&self) -> Quantity {
        self.amount.or(self.max_amount).unwrap_or_default()
    }
}
