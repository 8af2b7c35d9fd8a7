//! Conversion of the store's columns to Arrow arrays.
//!
//! A decimal becomes the `Float64` that its digits parse to, so it equals the same literal.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use daybook_store::{Column, ColumnVector, Day, Kind, NULL, StringDictionary, cell_to_float};

use crate::{Result, metadata};

/// An offset, because Arrow needs a time zone database to parse zone names.
const UTC: &str = "+00:00";

/// Returns the Arrow type for `kind`.
pub fn to_data_type(kind: Kind) -> DataType {
    match kind {
        Kind::Text => DataType::Utf8,
        Kind::Integer => DataType::Int64,
        Kind::Decimal { .. } | Kind::Float => DataType::Float64,
        Kind::Boolean => DataType::Boolean,
        Kind::Date => DataType::Date32,
        Kind::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
    }
}

/// Returns a field with the name, type and unit of `column`.
pub fn to_field(column: &Column) -> Field {
    let field = Field::new(&column.name, to_data_type(column.kind), true);
    metadata::with_unit(field, column.unit.as_deref())
}

/// Converts `cells` to an array, unscaling decimals.
pub fn to_array(kind: Kind, cells: ColumnVector) -> Result<ArrayRef> {
    let ColumnVector { values, strings } = cells;
    let nulls = build_null_buffer(&values);
    Ok(match kind {
        Kind::Text => {
            let strings = strings.unwrap_or_default();
            let non_null_count = values.len() - nulls.as_ref().map_or(0, NullBuffer::null_count);
            StringArrayBuilder::from_cells(&values, &strings, non_null_count).finish(nulls)?
        }
        Kind::Integer => Arc::new(Int64Array::new(values.into(), nulls)),
        Kind::Decimal { .. } if has_long_cells(&values) => {
            Arc::new(Float64Array::new(map_values(values, |cell| kind.to_f64(cell)).into(), nulls))
        }
        Kind::Decimal { scale } => {
            let power = 10_i64.pow(scale.into()) as f64;
            Arc::new(Float64Array::new(
                map_values(values, |cell| cell as f64 / power).into(),
                nulls,
            ))
        }
        Kind::Float => Arc::new(Float64Array::new(map_values(values, cell_to_float).into(), nulls)),
        Kind::Boolean => {
            let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row] == 1);
            Arc::new(BooleanArray::new(bits, nulls))
        }
        Kind::Date => {
            Arc::new(Date32Array::new(map_values(values, |cell| cell as i32).into(), nulls))
        }
        Kind::Timestamp => {
            Arc::new(TimestampMicrosecondArray::new(values.into(), nulls).with_timezone(UTC))
        }
    })
}

/// Builds a string array without nulls from `row_count` items.
pub(crate) fn build_string_array<'a>(
    row_count: usize,
    items: impl Iterator<Item = &'a str>,
) -> Result<ArrayRef> {
    let mut builder = StringArrayBuilder::new(row_count, 0);
    items.for_each(|text| builder.push(text.as_bytes()));
    builder.finish(None)
}

/// Expands runs of (day, row count) to a date array.
pub(crate) fn build_day_array(runs: impl IntoIterator<Item = (Day, usize)>) -> ArrayRef {
    let mut days = Vec::new();
    for (day, row_count) in runs {
        days.extend(repeat_n(day.number(), row_count));
    }
    Arc::new(Date32Array::from(days))
}

/// Expands runs of (hexadecimal id, row count) to a string array.
pub(crate) fn build_id_array<const DIGITS: usize>(
    runs: impl Iterator<Item = ([u8; DIGITS], usize)> + Clone,
) -> Result<ArrayRef> {
    let row_count = runs.clone().map(|(_, row_count)| row_count).sum();
    let mut builder = StringArrayBuilder::new(row_count, row_count * DIGITS);
    for (id, row_count) in runs {
        (0..row_count).for_each(|_| builder.push(&id));
    }
    builder.finish(None)
}

fn build_null_buffer(values: &[i64]) -> Option<NullBuffer> {
    let build_validity = || BooleanBuffer::collect_bool(values.len(), |row| values[row] != NULL);
    values.contains(&NULL).then(|| build_validity().into())
}

/// Whether a cell other than NULL has more bits than a double, so that dividing it rounds twice.
fn has_long_cells(cells: &[i64]) -> bool {
    // NULL is `i64::MIN`, which sets only the sign bit.
    let bits = cells.iter().fold(0_i64, |bits, cell| bits | cell.wrapping_abs());
    (bits & i64::MAX) >> f64::MANTISSA_DIGITS != 0
}

/// Reuses the allocation of `values` if `T` has the same size.
fn map_values<T>(values: Vec<i64>, map_value: impl Fn(i64) -> T) -> Vec<T> {
    values.into_iter().map(map_value).collect()
}

/// Builds a string array whose null buffer is computed separately.
struct StringArrayBuilder {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
}

impl StringArrayBuilder {
    fn new(row_count: usize, byte_count: usize) -> Self {
        let mut offsets = Vec::with_capacity(row_count + 1);
        offsets.push(0);
        Self { bytes: Vec::with_capacity(byte_count), offsets }
    }

    fn from_cells(cells: &[i64], strings: &StringDictionary, non_null_count: usize) -> Self {
        if non_null_count == 0 {
            return Self { bytes: Vec::new(), offsets: vec![0; cells.len() + 1] };
        } else if let Some(builder) = Self::from_short_texts(cells, strings) {
            return builder;
        }
        let mean_len = strings.parts().0.len().div_ceil(strings.len());
        let mut builder = Self::new(cells.len(), non_null_count * mean_len);
        let get_text = |&cell: &i64| if cell == NULL { "" } else { strings.get(cell as usize) };
        cells.iter().map(get_text).for_each(|text| builder.push(text.as_bytes()));
        builder
    }

    /// Copies a word for each cell, without a branch. Returns `None` unless `strings` has few
    /// texts that all fit in one, as flags do.
    fn from_short_texts(cells: &[i64], strings: &StringDictionary) -> Option<Self> {
        const WORD_LEN: usize = 4;
        let to_word = |text: &str| {
            let mut word = [0; WORD_LEN];
            word.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
            Some((word, text.len()))
        };
        let texts = (4 * strings.len() <= cells.len()).then(|| strings.iter().chain([""]))?;
        let words = texts.map(to_word).collect::<Option<Vec<_>>>()?;
        let max_len = words.iter().map(|word| word.1).max()?;
        let mut bytes = vec![0; cells.len() * max_len + WORD_LEN];
        let (mut offsets, mut end) = (vec![0; cells.len() + 1], 0);
        for (offset, &cell) in offsets[1..].iter_mut().zip(cells) {
            // NULL takes the last word.
            let (word, len) = words[(cell as u64).min(words.len() as u64 - 1) as usize];
            bytes[end..end + WORD_LEN].copy_from_slice(&word);
            end += len;
            *offset = end as i32;
        }
        bytes.truncate(end);
        Some(Self { bytes, offsets })
    }

    #[inline]
    fn push(&mut self, text: &[u8]) {
        match text {
            [] => {}
            &[flag] => self.bytes.push(flag),
            _ => self.bytes.extend_from_slice(text),
        }
        self.offsets.push(self.bytes.len() as i32);
    }

    fn finish(self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let size = self.bytes.len();
        i32::try_from(size).map_err(|_| ArrowError::OffsetOverflowError(size))?;
        let offsets = OffsetBuffer::new(self.offsets.into());
        Ok(Arc::new(StringArray::try_new(offsets, self.bytes.into(), nulls)?))
    }
}
