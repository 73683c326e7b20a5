use std::{fmt, iter::Sum, ops::Add, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tranchelock_types::{Amount, AmountError};

const DECIMALS: u8 = 18;
const UNITS_PER_WHOLE: u128 = 10_u128.pow(DECIMALS as u32);

/// A fixed-point amount with 18 decimals, for assets on any chain whose decimals are unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(u128);

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub fn saturating_mul(self, factor: u128) -> Self {
        Self(self.0.saturating_mul(factor))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn with_decimals(self, decimals: u8) -> Result<Amount, AmountError> {
        Amount::parse(&self.to_string(), decimals)
    }
}

impl From<Amount> for Quantity {
    /// Truncates `amount` to 18 decimals.
    fn from(amount: Amount) -> Self {
        let scale = 10_u128.checked_pow(amount.decimals().into());
        Self(scale.map_or(0, |scale| u128::from(amount.units()) * UNITS_PER_WHOLE / scale))
    }
}

impl FromStr for Quantity {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        match Amount::parse(text, DECIMALS) {
            // `text` overflows `u64` at 18 decimals, so parse the integer and fractional parts separately.
            Err(AmountError::TooLarge) => {
                let (integer_part, fraction) = text.split_once('.').unwrap_or((text, ""));
                let fraction = Amount::parse(&format!("0.{fraction}"), DECIMALS)?;
                Ok(Self::from(Amount::parse(integer_part, 0)?) + fraction.into())
            }
            other => other.map(|amount| Self(amount.units().into())),
        }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = Amount::new((self.0 % UNITS_PER_WHOLE) as u64, DECIMALS).to_string();
        write!(formatter, "{}{}", self.0 / UNITS_PER_WHOLE, fraction.trim_start_matches('0'))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(quantities: I) -> Self {
        quantities.fold(Self::ZERO, Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let type_error = |_| de::Error::custom("amount must be a string in quotes, such as \"1.5\", not a number");
        String::deserialize(deserializer).map_err(type_error)?.parse().map_err(de::Error::custom)
    }
}

/// Stored as 16 big-endian bytes, because sums can overflow SQLite's 64-bit integers.
impl Quantity {
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        self.0.to_be_bytes().into()
    }

    /// Returns the maximum value unless `bytes` has length 16, so a corrupt total fails closed.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.try_into().map_or(u128::MAX, u128::from_be_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_and_display_preserve_exact_value() {
        for (text, expected) in
            [("1.50", "1.5"), (" 250 ", "250"), ("100.000000000000000001", "100.000000000000000001")]
        {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), expected);
        }
        assert_eq!(Quantity::from(Amount::new(2_500_000, 6)), "2.5".parse().unwrap());
        assert_eq!("1,000".parse::<Quantity>(), Err(AmountError::Comma));
        assert_eq!("99999999999999999999".parse::<Quantity>(), Err(AmountError::TooLarge));
    }
}
