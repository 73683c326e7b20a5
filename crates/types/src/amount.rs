use std::fmt;

use serde::{Deserialize, Deserializer, de::Error as _};

/// An amount of one asset: `units` base units, with `decimals` decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount {
    units: u64,
    decimals: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error("amount contains a comma, which is an ambiguous separator; expected a format like 1000 or 1.5")]
    Comma,
    #[error("amount must be a decimal number such as 1.5, without sign, unit or exponent")]
    NotDecimal,
    #[error("the amount has more decimal places than the asset's {0}")]
    TooPrecise(u8),
    #[error("amount exceeds the maximum of 2^64 - 1 base units")]
    TooLarge,
}

impl Amount {
    pub const SOL_DECIMALS: u8 = 9;

    pub const fn new(units: u64, decimals: u8) -> Self {
        Self { units, decimals }
    }

    pub const fn from_lamports(units: u64) -> Self {
        Self::new(units, Self::SOL_DECIMALS)
    }

    /// Parses `text` as a decimal number of whole tokens with at most `decimals` decimal places. Never rounds.
    pub fn parse(text: &str, decimals: u8) -> Result<Self, AmountError> {
        let text = text.trim();
        if text.contains(',') {
            return Err(AmountError::Comma);
        }
        let (integer_part, fraction) = text.split_once('.').unwrap_or((text, ""));
        let digits = || integer_part.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return Err(AmountError::NotDecimal);
        }
        let padding = usize::from(decimals).checked_sub(fraction.len()).ok_or(AmountError::TooPrecise(decimals))?;
        digits()
            .chain(std::iter::repeat_n(b'0', padding))
            .try_fold(0_u64, |units, digit| units.checked_mul(10)?.checked_add(u64::from(digit - b'0')))
            .map(|units| Self { units, decimals })
            .ok_or(AmountError::TooLarge)
    }

    pub const fn units(self) -> u64 {
        self.units
    }

    pub const fn decimals(self) -> u8 {
        self.decimals
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = usize::from(self.decimals);
        let digits = format!("{:0>width$}", self.units, width = decimals + 1);
        let (integer_part, fraction) = digits.split_at(digits.len() - decimals);
        match fraction.trim_end_matches('0') {
            "" => formatter.pad(integer_part),
            fraction => formatter.pad(&format!("{integer_part}.{fraction}")),
        }
    }
}

/// An unparsed amount from a TOML file. Parsing needs the asset's decimals.
#[derive(Clone, Debug)]
pub struct AmountText(pub String);

impl<'de> Deserialize<'de> for AmountText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let to_error = |_| {
            D::Error::custom(
                "expected the amount as a quoted string, such as \"1.5\", to avoid floating-point rounding",
            )
        };
        String::deserialize(deserializer).map(Self).map_err(to_error)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn parse_and_display_round_trip() {
        for (text, decimals, units, expected) in [
            ("1.5", 9, 1_500_000_000, "1.5"),
            (" 0.000001 ", 6, 1, "0.000001"),
            (".50", 2, 50, "0.5"),
            ("100", 0, 100, "100"),
            ("0", 6, 0, "0"),
            ("18446744073.709551615", 9, u64::MAX, "18446744073.709551615"),
        ] {
            let amount = Amount::parse(text, decimals).unwrap();
            assert_eq!((amount.units(), amount.to_string().as_str()), (units, expected));
        }
    }

    #[test]
    fn parse_rejects_invalid_input_with_specific_error() {
        assert_eq!(Amount::parse("1,000", 6), Err(AmountError::Comma));
        assert_eq!(Amount::parse("0.0000001", 6), Err(AmountError::TooPrecise(6)));
        assert_eq!(Amount::parse("18446744073.709551616", 9), Err(AmountError::TooLarge));
        for text in ["", ".", "-1", "+1", "1e3", "1 000", "1.2.3", "1 SOL", "١"] {
            assert_eq!(Amount::parse(text, 6), Err(AmountError::NotDecimal), "{text}");
        }
    }

    #[test]
    fn parse_matches_vectors() {
        assert_vectors("amount-parse.json", |input| {
            match Amount::parse(&input.get_text("text"), input.get("decimals")) {
                Ok(amount) => json!({ "units": amount.units().to_string() }),
                Err(AmountError::TooPrecise(_)) => json!({ "error": "TooPrecise" }),
                Err(error) => json!({ "error": format!("{error:?}") }),
            }
        });
    }

    #[test]
    fn display_matches_vectors() {
        assert_vectors("amount-format.json", |input| {
            Amount::new(input.parse("units"), input.get("decimals")).to_string()
        });
    }
}
