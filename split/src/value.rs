//! The value of a GRIB key or a NetCDF coordinate.

use std::borrow::Cow;

/// A value's text in output names, and its numeric form if it has one: the time `0600` is also 600,
/// and the centre `ecmf` is also 98.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeyValue {
    pub text: Cow<'static, str>,
    pub number: Option<f64>,
}

impl KeyValue {
    pub fn from_text(text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), number: None }
    }

    pub fn from_integer(number: i64) -> Self {
        Self::from_number_and_text(number as f64, number.to_string())
    }

    pub fn from_number_and_text(number: f64, text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), number: Some(number) }
    }

    /// Formats `number` as numpy does: the shortest round-trip representation, with at least one
    /// decimal.
    pub fn from_float(number: impl std::fmt::Debug) -> Self {
        let text = format!("{number:?}");
        Self { number: text.parse().ok(), text: text.into() }
    }

    /// Returns whether a filter's `operand` equals this value, as text or as a number.
    pub fn matches(&self, operand: &str) -> bool {
        self.text == operand || self.number.is_some_and(|number| operand.parse() == Ok(number))
    }
}

/// Decodes a big-endian unsigned integer of up to eight bytes.
pub(crate) fn read_be_uint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
