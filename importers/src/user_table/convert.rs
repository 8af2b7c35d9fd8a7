//! Converts typed Arrow columns to cells without formatting them.
//!
//! Each function gives the result of parsing the values as text, or `None` if some value needs that
//! parser: one that is invalid for the column, so that the error quotes it, or one that is defined
//! by its decimal digits, such as the 32-bit float 0.1.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, TimestampMicrosecondType};
use arrow_schema::DataType::{self, *};
use chrono::{DateTime, Offset};
use daybook_store::{Day, Kind, MICROS_PER_DAY, NULL, float_to_cell};

use super::frame::cast_strictly;
use crate::ingest::csv::ParsedDateTime;

/// The cells of `array` in a column of `kind`.
pub(super) fn convert_cells(array: &dyn Array, kind: Kind) -> Option<Vec<i64>> {
    match (array.data_type(), kind) {
        (Boolean, Kind::Boolean) => map_cells(array.as_boolean(), |value| Some(value.into())),
        (Date32 | Timestamp(..), Kind::Date | Kind::Timestamp) => {
            map_cells(convert_date_times(array)?, |value| value.to_cell(kind))
        }
        (Float64, _) if kind.is_number() => {
            let values = array.as_primitive::<Float64Type>().iter();
            let values = values.map(|value| value.filter(|value| !value.is_nan()));
            map_cells(values, |value| convert_float(value, kind))
        }
        (data_type, _) if kind.is_number() => {
            let scale = get_scale(data_type).filter(|scale| (0..=38).contains(scale))?;
            let array = cast_strictly(array, &Decimal128(38, scale)).ok()?;
            let values = array.as_primitive::<Decimal128Type>();
            map_cells(values, |digits| convert_decimal(digits, scale.unsigned_abs(), kind))
        }
        _ => None,
    }
}

/// The dates or timestamps in `array`. A timestamp's day is that in its time zone.
pub(super) fn convert_date_times(array: &dyn Array) -> Option<Vec<Option<ParsedDateTime>>> {
    match array.data_type() {
        Date32 => map_values(array.as_primitive::<Date32Type>(), |number| {
            Some(ParsedDateTime { day: Day::from_number(number.into())?, time: None })
        }),
        Timestamp(_, zone) => {
            let zone: Tz = zone.as_deref().unwrap_or("+00:00").parse().ok()?;
            map_values(array.as_primitive::<TimestampMicrosecondType>(), |micros| {
                let local = DateTime::from_timestamp_micros(micros)?.with_timezone(&zone);
                let offset = i64::from(local.offset().fix().local_minus_utc()) * 1_000_000;
                let day = Day::from_number((micros + offset).div_euclid(MICROS_PER_DAY))?;
                Some(ParsedDateTime { day, time: Some(micros - i64::from(day) * MICROS_PER_DAY) })
            })
        }
        _ => None,
    }
}

/// The scale of a decimal or integer type.
pub(super) fn get_scale(data_type: &DataType) -> Option<i8> {
    match *data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(scale)
        }
        _ => (data_type.is_integer() || data_type.is_null()).then_some(0),
    }
}

fn convert_float(value: f64, kind: Kind) -> Option<i64> {
    let Some(scale) = kind.scale() else { return Some(float_to_cell(value)) };
    // No two decimals of up to 15 digits have the same float.
    let digits = (value * 10_i64.pow(scale.into()) as f64).round();
    (digits.abs() < 1e15 && kind.to_f64(digits as i64) == value).then_some(digits as i64)
}

fn convert_decimal(digits: i128, scale: u8, kind: Kind) -> Option<i64> {
    let unit = 10_i128.pow(scale.into());
    let Some(new_scale) = kind.scale() else {
        // A quotient is correctly rounded if both operands are exact.
        let is_exact = scale == 0 || scale <= 22 && digits.unsigned_abs() < 1 << 53;
        return is_exact.then(|| float_to_cell(digits as f64 / unit as f64));
    };
    let scaled = digits.checked_mul(10_i128.pow(new_scale.into()))?;
    (scaled / unit).try_into().ok().filter(|&cell| scaled % unit == 0 && cell != NULL)
}

fn map_values<T, U>(
    values: impl IntoIterator<Item = Option<T>>,
    convert: impl Fn(T) -> Option<U>,
) -> Option<Vec<Option<U>>> {
    values.into_iter().map(|value| value.map_or(Some(None), |v| convert(v).map(Some))).collect()
}

fn map_cells<T>(
    values: impl IntoIterator<Item = Option<T>>,
    convert: impl Fn(T) -> Option<i64>,
) -> Option<Vec<i64>> {
    values.into_iter().map(|value| value.map_or(Some(NULL), &convert)).collect()
}
