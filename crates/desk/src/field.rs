//! Argument and config parsing. One field list defines a tool's schema, its allowed keys and its parsed values.

use serde_json::{Map, Value};
use solana_address::Address;
use tranchelock_types::{Amount, AmountError};

use crate::ToolError;

pub type Object = Map<String, Value>;

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    pub name: &'static str,
    pub required: bool,
    pub description: &'static str,
}

impl Parameter {
    pub const fn new_required(name: &'static str, description: &'static str) -> Self {
        Self { name, required: true, description }
    }

    pub const fn new_optional(name: &'static str, description: &'static str) -> Self {
        Self { name, required: false, description }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    name: &'static str,
    value: Option<&'a Value>,
}

#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    key: &'static str,
    value: Option<&'a Value>,
}

pub(crate) fn parse_arguments<const N: usize>(
    provided: &Object,
    parameters: [Parameter; N],
) -> Result<[Argument<'_>; N], ToolError> {
    let names = parameters.map(|parameter| parameter.name);
    if let Some(unknown) = find_unknown_key(provided, &names) {
        bail!(BadInput, UnknownArgument, "Unknown argument{unknown}. Expected one of: {}.", names.join(", "));
    }
    // Treat `null` as absent, because models send it for omitted arguments.
    Ok(names.map(|name| Argument { name, value: provided.get(name).filter(|value| !value.is_null()) }))
}

pub(crate) fn parse_settings<'a, const N: usize>(
    config: &'a Object,
    keys: [&'static str; N],
) -> Result<[Setting<'a>; N], ToolError> {
    check_config_keys(config, &keys)?;
    Ok(keys.map(|key| Setting { key, value: config.get(key) }))
}

pub(crate) fn check_config_keys(config: &Object, keys: &[&str]) -> Result<(), ToolError> {
    match find_unknown_key(config, keys) {
        Some(unknown) => {
            bail!(BadInput, UnknownConfigKey, "Unknown config key{unknown}. Expected one of: {}.", keys.join(", "))
        }
        None => Ok(()),
    }
}

/// Returns a message suffix for the first key not in `known`. The suffix is empty unless the key looks like an
/// identifier, because it may be a secret pasted by mistake.
fn find_unknown_key(object: &Object, known: &[&str]) -> Option<String> {
    let key = object.keys().find(|key| !known.contains(&key.as_str()))?;
    let is_identifier = key.len() <= 24 && key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    Some(if is_identifier { format!(" `{key}`") } else { String::new() })
}

impl<'a> Argument<'a> {
    pub fn build_error(self, reason: &str) -> ToolError {
        tool_error!(BadInput, InvalidArgument, "`{}` {reason}.", self.name)
    }

    /// Applies `parse` if the argument is present.
    pub fn parse_optional<T>(self, parse: impl FnOnce(Self) -> Result<T, ToolError>) -> Result<Option<T>, ToolError> {
        self.value.map(|_| parse(self)).transpose()
    }

    pub fn get_text(self) -> Result<&'a str, ToolError> {
        self.value
            .ok_or_else(|| self.build_error("is required"))?
            .as_str()
            .ok_or_else(|| self.build_error("must be a string"))
    }

    pub fn parse_address(self) -> Result<Address, ToolError> {
        self.get_text()?.trim().parse().map_err(|_| self.build_error("is not a base58 Solana address"))
    }

    pub fn parse_quantity(self) -> Result<Quantity<'a>, ToolError> {
        if self.value.is_some_and(Value::is_number) {
            let name = self.name;
            bail!(BadInput, AmountIsNumber, "`{name}` must be a string such as \"1.5\": a JSON number may be rounded.");
        }
        let quantity = Quantity { name: self.name, text: self.get_text()?.trim() };
        let decimal_count = quantity.text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        if quantity.to_amount(u8::try_from(decimal_count).unwrap_or(u8::MAX))?.units() == 0 {
            bail!(BadInput, InvalidAmount, "`{}` must be greater than zero.", self.name);
        }
        Ok(quantity)
    }
}

/// A positive decimal whose asset's decimals may not be known yet.
#[derive(Clone, Copy)]
pub(crate) struct Quantity<'a> {
    name: &'static str,
    text: &'a str,
}

impl Quantity<'_> {
    pub fn to_amount(self, decimals: u8) -> Result<Amount, ToolError> {
        Amount::parse(self.text, decimals)
            .map_err(|error: AmountError| tool_error!(BadInput, InvalidAmount, "`{}`: {error}.", self.name))
    }
}

impl<'a> Setting<'a> {
    pub fn build_error(self, reason: &str) -> ToolError {
        tool_error!(BadInput, InvalidConfig, "Config key `{}` {reason}. The owner must correct it.", self.key)
    }

    /// Returns the trimmed string, or `""` if the key is absent.
    pub fn get_text(self) -> Result<&'a str, ToolError> {
        self.value
            .map_or(Ok(""), |value| value.as_str().map(str::trim).ok_or_else(|| self.build_error("must be a string")))
    }

    /// Also accepts `"true"` and `"false"`, because hosts without typed config pass every value as a string.
    pub fn parse_bool(self) -> Result<bool, ToolError> {
        match self.value {
            None => Ok(false),
            Some(Value::Bool(flag)) => Ok(*flag),
            Some(value) => value
                .as_str()
                .and_then(|text| text.parse().ok())
                .ok_or_else(|| self.build_error("must be true or false")),
        }
    }

    pub fn parse_address(self) -> Result<Option<Address>, ToolError> {
        match self.get_text()? {
            "" => Ok(None),
            text => text.parse().map(Some).map_err(|_| self.build_error("is not a base58 Solana address")),
        }
    }

    /// Parses a comma- or newline-separated list. An error reports the entry's position, never its text.
    pub fn parse_list<T>(self, expected_format: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, ToolError> {
        let entries = self.get_text()?.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty());
        let list: Vec<T> = entries
            .zip(1_u32..)
            .map(|(entry, position)| {
                parse(entry).ok_or_else(|| {
                    self.build_error(&format!(
                        "has an invalid entry at position {position}; expected {expected_format}"
                    ))
                })
            })
            .collect::<Result<_, _>>()?;
        if list.is_empty() {
            return Err(self.build_error("is missing or empty, so all transfers are denied"));
        }
        Ok(list)
    }
}
