//! A column's unit, as a user states it.

use std::str::FromStr;

use daybook_store::{Kind, Value};

/// The largest magnitude of [`Unit::exponent`].
const MAX_EXPONENT: i8 = 9;

/// A unit with an optional power of ten before it, such as `mm` or `0.1 °C`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// The unit of the stored values. A bare factor has none.
    pub(super) name: Option<String>,
    /// The file's values are multiplied by ten to this power.
    pub(super) exponent: i8,
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Unit, String> {
        let text = text.trim();
        let name = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let factor = text[..text.len() - name.len()].parse::<f64>();
        let is_factor = |&exponent: &i8| format!("1e{exponent}").parse() == factor;
        let (name, exponent) = match (-MAX_EXPONENT..=MAX_EXPONENT).find(is_factor) {
            _ if name == text && !text.is_empty() => (text, 0),
            // As in `1/s`.
            Some(0) if !name.starts_with([' ', '*']) => (text, 0),
            Some(exponent) if !name.starts_with(['^', '-']) => {
                (name.trim_start_matches([' ', '*']), exponent)
            }
            _ => {
                return Err(format!(
                    "{text:?} is not a unit, with or without a power of ten, such as mm or 0.1°C"
                ));
            }
        };
        Ok(Unit { name: (!name.is_empty()).then(|| normalize_unit(name).to_owned()), exponent })
    }
}

/// Maps the ASCII names of temperature units to those of NOAA's tables.
pub(super) fn normalize_unit(name: &str) -> &str {
    match name {
        "C" | "degC" => "°C",
        "F" | "degF" => "°F",
        other => other,
    }
}

/// The decimals of a column with a factor. There is at least one, so that an export, which then has
/// decimal points, is never mistaken for unconverted whole numbers.
pub(super) fn get_converted_scale(exponent: i8) -> u8 {
    (-exponent).max(1).unsigned_abs()
}

/// Formats `number` times ten to the power of `exponent`, exactly.
pub(super) fn format_converted(number: i64, exponent: i8) -> String {
    let scale = get_converted_scale(exponent);
    match number.checked_mul(10_i64.pow(scale.saturating_add_signed(exponent).into())) {
        Some(cell) => Kind::Decimal { scale }.format(&Value::Number(cell)),
        None => format!("{number}e{exponent}"),
    }
}
