//! Reads the cells of any Arrow column, and formats those that are not text.

use core::fmt::NumBuffer;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{Array, StringArray, StringViewArray};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{ArrowError, DataType};

use crate::Result;

/// One value, classified by its quoting and escaping rules.
pub(super) enum Cell<'a> {
    Null,
    Integer(i64),
    Float(f64),
    /// Any other number or a boolean: never quoted.
    Literal(&'a str),
    /// A date or time: a JSON string that needs no escaping.
    Time(&'a str),
    Text(&'a str),
}

/// Reads one column's cells.
pub(super) struct CellReader<'a> {
    nulls: Option<NullBuffer>,
    values: ColumnValues<'a>,
    buffer: String,
    buffered_date: Option<i32>,
}

/// The store's types have a fast path; Arrow's formatter handles the others.
enum ColumnValues<'a> {
    Integers(&'a [i64]),
    Floats(&'a [f64]),
    Strings(&'a StringArray),
    Views(&'a StringViewArray),
    Dates(&'a [i32], ArrayFormatter<'a>),
    Literals(ArrayFormatter<'a>),
    Times(ArrayFormatter<'a>),
    Others(ArrayFormatter<'a>),
}

const FORMAT_OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);

impl<'a> CellReader<'a> {
    pub(super) fn new(array: &'a dyn Array) -> Result<Self> {
        let build_formatter = || ArrayFormatter::try_new(array, &FORMAT_OPTIONS);
        let values = match array.data_type() {
            DataType::Int64 => ColumnValues::Integers(array.as_primitive::<Int64Type>().values()),
            DataType::Float64 => ColumnValues::Floats(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8 => ColumnValues::Strings(array.as_string()),
            DataType::Utf8View => ColumnValues::Views(array.as_string_view()),
            DataType::Date32 => {
                ColumnValues::Dates(array.as_primitive::<Date32Type>().values(), build_formatter()?)
            }
            other => match get_value_type(other) {
                DataType::Boolean => ColumnValues::Literals(build_formatter()?),
                number if number.is_numeric() => ColumnValues::Literals(build_formatter()?),
                time if time.is_temporal() => ColumnValues::Times(build_formatter()?),
                _ => ColumnValues::Others(build_formatter()?),
            },
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { nulls, values, buffer: String::new(), buffered_date: None })
    }

    #[inline(always)]
    pub(super) fn get(&mut self, row: usize) -> Result<Cell<'_>, ArrowError> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(Cell::Null);
        }
        let buffer = &mut self.buffer;
        Ok(match &self.values {
            ColumnValues::Integers(values) => Cell::Integer(values[row]),
            ColumnValues::Floats(values) => Cell::Float(values[row]),
            ColumnValues::Strings(values) => Cell::Text(values.value(row)),
            ColumnValues::Views(values) => Cell::Text(values.value(row)),
            ColumnValues::Dates(values, formatter) => {
                // Rows are ordered by day, so the previous row's text can usually be reused.
                if self.buffered_date.replace(values[row]) != Some(values[row]) {
                    format_value(formatter, row, buffer)?;
                }
                Cell::Time(buffer)
            }
            ColumnValues::Literals(formatter) => {
                Cell::Literal(format_value(formatter, row, buffer)?)
            }
            ColumnValues::Times(formatter) => Cell::Time(format_value(formatter, row, buffer)?),
            ColumnValues::Others(formatter) => Cell::Text(format_value(formatter, row, buffer)?),
        })
    }
}

/// The type of a column's values, however they are encoded.
pub(super) fn get_value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => get_value_type(values),
        DataType::RunEndEncoded(_, values) => get_value_type(values.data_type()),
        other => other,
    }
}

fn format_value<'s>(
    formatter: &ArrayFormatter<'_>,
    row: usize,
    buffer: &'s mut String,
) -> Result<&'s str, ArrowError> {
    buffer.clear();
    formatter.value(row).write(buffer)?;
    Ok(buffer)
}

#[inline]
pub(super) fn push_integer(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(value.format_into(&mut NumBuffer::new()).as_bytes());
}

/// Appends the shortest text that parses to `value`.
#[inline]
pub(super) fn push_float(out: &mut Vec<u8>, value: f64) {
    // Fast path: most observations are small multiples of 0.1.
    let tenths = (value.abs() * 10.0 + 0.5) as u32;
    if f64::from(tenths) / 10.0 == value.abs() {
        if value.is_sign_negative() {
            out.push(b'-');
        }
        let to_digit = |number: u32| b'0' + (number % 10) as u8;
        match tenths {
            0..100 => out.extend([to_digit(tenths / 10), b'.', to_digit(tenths)]),
            100..1000 => {
                out.extend([to_digit(tenths / 100), to_digit(tenths / 10), b'.', to_digit(tenths)])
            }
            _ => {
                push_integer(out, i64::from(tenths / 10));
                out.extend([b'.', to_digit(tenths)]);
            }
        }
    } else {
        out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
    }
}

/// Whether `array` has only ASCII letters, digits and underscores, as ids and flags do. One
/// vectorized pass then replaces the per-cell escaping checks.
pub(super) fn is_alphanumeric_column(array: &dyn Array) -> bool {
    array.as_string_opt::<i32>().is_some_and(|strings| {
        let offsets = strings.value_offsets();
        let bytes = &strings.value_data()[offsets[0] as usize..offsets[strings.len()] as usize];
        let is_word_byte = |byte: u8| {
            (byte.wrapping_sub(b'0') < 10) | ((byte | 32).wrapping_sub(b'a') < 26) | (byte == b'_')
        };
        bytes.iter().fold(true, |is_all_words, &byte| is_all_words & is_word_byte(byte))
    })
}
