//! Column types, and how each is encoded in a 64-bit cell.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDateTime};
use serde::{Deserialize, Serialize};

use crate::{Day, Error, MICROS_PER_DAY, Result};

/// The cell that represents NULL, in a column of any kind.
pub const NULL: i64 = i64::MIN;

/// The type of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// UTF-8. The cell is an index into the column's [`StringDictionary`](crate::StringDictionary).
    Text,
    /// The cell itself.
    Integer,
    /// The cell divided by ten to the power of `scale`.
    Decimal {
        /// Digits after the point, at most 18.
        scale: u8,
    },
    /// A 64-bit float: see [`float_to_cell`].
    Float,
    /// 0 or 1.
    Boolean,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01T00:00:00 UTC.
    Timestamp,
}

/// One value, independent of its column. Values of one kind sort as their keys do, NULL first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Value<'a> {
    /// No value.
    Null,
    /// The cell of any kind but text.
    Number(i64),
    /// Text.
    Text(Cow<'a, str>),
}

impl Value<'_> {
    /// The value of a cell that is not text.
    #[inline]
    pub fn of_cell(cell: i64) -> Value<'static> {
        if cell == NULL { Value::Null } else { Value::Number(cell) }
    }

    /// The cell of a value that is not text.
    #[inline]
    pub fn cell(&self) -> i64 {
        if let Value::Number(cell) = self { *cell } else { NULL }
    }

    /// The text, if this is text.
    #[inline]
    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    /// Converts to an owned value.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Text(text) => Value::Text(Cow::Owned(text.into_owned())),
            other => Value::of_cell(other.cell()),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::Text(text.into())
    }
}

impl From<i64> for Value<'_> {
    fn from(cell: i64) -> Self {
        Value::of_cell(cell)
    }
}

impl From<Day> for Value<'_> {
    fn from(day: Day) -> Self {
        Value::Number(day.into())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

/// The cell of a float. Cells order as their floats do; there is one zero, and one NaN above all.
#[inline]
pub fn float_to_cell(float: f64) -> i64 {
    const NAN: i64 = 0x7ff8 << 48;
    // Adding zero turns -0 into +0.
    if float.is_nan() { NAN } else { flip_negative((float + 0.0).to_bits() as i64) }
}

/// The inverse of [`float_to_cell`].
#[inline]
pub fn cell_to_float(cell: i64) -> f64 {
    f64::from_bits(flip_negative(cell) as u64)
}

#[inline]
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl Kind {
    /// Digits after the point, for integers and decimals.
    #[inline]
    pub fn scale(self) -> Option<u8> {
        match self {
            Kind::Integer => Some(0),
            Kind::Decimal { scale } => Some(scale),
            _ => None,
        }
    }

    /// Whether it is an integer, a decimal or a float.
    pub fn is_number(self) -> bool {
        self == Kind::Float || self.scale().is_some()
    }

    /// The narrowest type for the values of both: one with more decimals, a float, or else text.
    pub fn widened(self, other: Kind) -> Kind {
        match self.scale().zip(other.scale()) {
            _ if self == other => self,
            Some((ours, theirs)) => Kind::Decimal { scale: ours.max(theirs) },
            None if self.is_number() && other.is_number() => Kind::Float,
            None => Kind::Text,
        }
    }

    /// A cell other than NULL in real units. A decimal equals its digits parsed as a float.
    #[inline]
    pub fn to_f64(self, cell: i64) -> f64 {
        match self {
            Kind::Float => cell_to_float(cell),
            // Beyond 53 bits, the conversion and the division would each round.
            Kind::Decimal { scale } if cell.wrapping_abs() > 1_i64 << f64::MANTISSA_DIGITS => {
                parse_scaled_integer(cell, scale)
            }
            Kind::Decimal { scale } => cell as f64 / 10_i64.pow(scale.into()) as f64,
            _ => cell as f64,
        }
    }

    /// Whether `cell` is NULL or the one encoding of some value. Text is not checked here.
    pub(crate) fn admits(self, cell: i64) -> bool {
        cell == NULL
            || match self {
                Kind::Float => float_to_cell(cell_to_float(cell)) == cell,
                Kind::Boolean => cell == 0 || cell == 1,
                Kind::Date => Day::from_number(cell).is_some(),
                Kind::Timestamp => Day::from_number(cell.div_euclid(MICROS_PER_DAY)).is_some(),
                Kind::Text | Kind::Integer | Kind::Decimal { .. } => true,
            }
    }

    /// Parses a value in real units, as [`Kind::format`] writes it. Empty text is NULL. A number
    /// with more digits than the column's scale is rejected, not rounded.
    pub fn parse(self, text: &str) -> Result<Value<'static>> {
        if text.is_empty() {
            return Ok(Value::Null);
        }
        let cell = match self {
            Kind::Text => return Ok(text.to_owned().into()),
            Kind::Integer => parse_scaled(text, 0),
            Kind::Decimal { scale } => parse_scaled(text, scale),
            Kind::Float => text.parse().ok().map(float_to_cell),
            Kind::Boolean => text.to_lowercase().parse::<bool>().ok().map(i64::from),
            // pandas represents dates as midnight timestamps.
            Kind::Date => text.trim_end_matches("T00:00:00").parse::<Day>().ok().map(i64::from),
            Kind::Timestamp => parse_timestamp(text),
        };
        let value = cell.filter(|&cell| cell != NULL && self.admits(cell)).map(Value::Number);
        value.ok_or_else(|| Error::invalid_value(text, self.describe_format()))
    }

    fn describe_format(self) -> String {
        match self {
            Kind::Text => "text".into(),
            Kind::Integer | Kind::Decimal { scale: 0 } => "a whole number".into(),
            Kind::Decimal { scale } => format!("a number in steps of {}", format_scaled(1, scale)),
            Kind::Float => "a number".into(),
            Kind::Boolean => "true or false".into(),
            Kind::Date => "a date such as 2001-09-11".into(),
            Kind::Timestamp => "a time such as 2001-09-11T12:00:00".into(),
        }
    }

    /// Formats a value in real units. NULL is empty.
    pub fn format(self, value: &Value) -> String {
        let cell = match value {
            Value::Null => return String::new(),
            Value::Text(text) => return text.to_string(),
            Value::Number(cell) => *cell,
        };
        let text = match self {
            Kind::Decimal { scale } => Some(format_scaled(cell, scale)),
            Kind::Float => Some(format!("{:?}", cell_to_float(cell))),
            Kind::Boolean => Some((cell != 0).to_string()),
            Kind::Date => Day::from_number(cell).map(|day| day.to_string()),
            Kind::Timestamp => DateTime::from_timestamp_micros(cell)
                .map(|time| time.format("%Y-%m-%dT%H:%M:%S%.f").to_string()),
            Kind::Text | Kind::Integer => None,
        };
        text.unwrap_or_else(|| cell.to_string())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::Text => "text",
            Kind::Integer => "integer",
            Kind::Decimal { scale } => return write!(f, "decimal({scale})"),
            Kind::Float => "float",
            Kind::Boolean => "boolean",
            Kind::Date => "date",
            Kind::Timestamp => "timestamp",
        })
    }
}

impl FromStr for Kind {
    type Err = Error;

    /// Parses a type's name as it is displayed, in any letter case.
    fn from_str(text: &str) -> Result<Kind> {
        use Kind::*;
        let decimals = (1..=18).map(|scale| Decimal { scale });
        let mut kinds =
            [Text, Integer, Float, Boolean, Date, Timestamp].into_iter().chain(decimals);
        kinds.find(|kind| kind.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::invalid_value(
                text,
                "text, integer, decimal(N), float, boolean, date or timestamp",
            )
        })
    }
}

fn parse_scaled(text: &str, scale: u8) -> Option<i64> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    let is_numeric = fraction.bytes().all(|byte| byte.is_ascii_digit());
    let (fraction, scale) = (fraction.trim_end_matches('0'), usize::from(scale));
    (has_digit && is_numeric && fraction.len() <= scale).then_some(())?;
    let zero = if integer.ends_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    format!("{integer}{zero}{fraction:0<scale$}").parse().ok()
}

fn format_scaled(cell: i64, scale: u8) -> String {
    let scale = usize::from(scale);
    let digits = format!("{:0>1$}", cell.unsigned_abs(), scale + 1);
    let (integer, fraction) = digits.split_at(digits.len() - scale);
    let sign = if cell < 0 { "-" } else { "" };
    if scale == 0 { format!("{sign}{integer}") } else { format!("{sign}{integer}.{fraction}") }
}

/// Times are UTC unless they carry an offset.
fn parse_timestamp(text: &str) -> Option<i64> {
    let text = text.replacen(' ', "T", 1);
    if let Ok(time) = DateTime::parse_from_rfc3339(&text) {
        return Some(time.timestamp_micros());
    }
    let naive = |form| NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), form).ok();
    let time = naive("%Y-%m-%dT%H:%M:%S%.f").or_else(|| naive("%Y-%m-%dT%H:%M"))?;
    Some(time.and_utc().timestamp_micros())
}

#[cold]
fn parse_scaled_integer(cell: i64, scale: u8) -> f64 {
    format!("{cell}e-{scale}").parse().expect("an integer with an exponent is a valid float")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_converts_to_the_float_that_its_digits_parse_to() {
        for scale in 0..=18 {
            let kind = Kind::Decimal { scale };
            for index in 1..2_000_i64 {
                // A multiplicative hash, shifted to every magnitude from 44 to 63 bits.
                let cell = index.wrapping_mul(0x5851_f42d_4c95_7f2d) >> (index % 20);
                let expected: f64 = kind.format(&Value::Number(cell)).parse().unwrap();
                assert_eq!(kind.to_f64(cell), expected, "cell {cell}, scale {scale}");
            }
        }
    }

    #[test]
    fn parse_and_format_round_trip() {
        let tenths = Kind::Decimal { scale: 1 };
        for (kind, input, expected) in [
            (tenths, "-0.5", "-0.5"),
            (tenths, "-.5", "-0.5"),
            (tenths, "+12", "12.0"),
            (tenths, "1.500", "1.5"),
            (Kind::Integer, "7.0", "7"),
            (Kind::Float, "-0", "0.0"),
            (Kind::Boolean, "TRUE", "true"),
            (Kind::Date, "1763-01-01", "1763-01-01"),
            (Kind::Timestamp, "2001-09-11 14:00:00+02:00", "2001-09-11T12:00:00"),
            (Kind::Timestamp, "1901-01-01T06:00", "1901-01-01T06:00:00"),
        ] {
            assert_eq!(kind.format(&kind.parse(input).unwrap()), expected);
        }
        for bad in ["1.25", "-", ".", "1e3", "1.-5", "1,5", "99999999999999999999"] {
            assert!(tenths.parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn float_cells_order_as_floats_and_have_one_encoding() {
        let floats = [f64::NEG_INFINITY, -1.5, -1e-300, 0.0, 1e-300, 2.0, f64::INFINITY, f64::NAN];
        assert!(floats.map(float_to_cell).is_sorted_by(|a, b| NULL < *a && a < b));
        assert_eq!(float_to_cell(-0.0), float_to_cell(0.0));
        assert_eq!(float_to_cell(-f64::NAN), float_to_cell(f64::NAN));
        assert_eq!(cell_to_float(float_to_cell(-1.5)), -1.5);
    }
}
