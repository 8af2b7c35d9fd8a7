//! Loads Arrow record batches, whose columns are typed.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use daybook_store::Kind;

use super::Loader;
use crate::user_table::convert::get_scale;
use crate::user_table::frame::{Field, cast_strictly};
use crate::user_table::types::MAX_DECIMALS;
use crate::{Cause, Result};

/// The approximate number of cells decoded at a time.
const CELLS_PER_BATCH: usize = 1 << 17;

pub(super) fn get_batch_rows(columns: usize) -> usize {
    (CELLS_PER_BATCH / columns.max(1)).max(1)
}

/// Loads the batches, unless they lack a required column; then returns that cause.
pub(super) fn read(reader: impl RecordBatchReader, loader: &mut Loader) -> Result<Option<Cause>> {
    let (mut fields, mut kinds) = (Vec::new(), Vec::new());
    for (index, column) in reader.schema().fields().iter().enumerate() {
        let (name, data_type) = (column.name(), column.data_type());
        let kind = infer_kind(data_type).ok_or_else(|| {
            loader.reject(format!("column {name} has the unsupported type {data_type}"))
        })?;
        let field = fields.push_mut(Field::new(name, index));
        (field.declared, field.unit) = (Some(kind), column.metadata().get("unit").cloned());
        kinds.push(kind);
    }
    if let Some(cause) = loader.find_absent_column(&fields) {
        return Ok(Some(cause));
    }
    loader.start_file(false, b',')?;
    loader.set_columns(fields)?;
    let (batch_rows, mut row_numbers) = (get_batch_rows(kinds.len()), 1..1);
    for batch in reader {
        let batch = batch.map_err(|cause| loader.reject(cause))?;
        for (start, len) in split_range(batch.num_rows(), batch_rows) {
            let columns = batch.columns().iter().zip(&kinds);
            let columns =
                columns.map(|(array, &kind)| normalize_type(&array.slice(start, len), kind));
            let columns: Vec<_> =
                columns.collect::<Result<_, _>>().map_err(|cause| loader.reject(cause))?;
            let chunk_rows = len * loader.get_max_chunk_bytes() / count_bytes(&columns).max(1);
            for (start, len) in split_range(len, chunk_rows.max(1)) {
                let chunk = Vec::from_iter(columns.iter().map(|array| array.slice(start, len)));
                row_numbers = row_numbers.end..row_numbers.end + len as u64;
                let bytes = count_bytes(&chunk);
                loader.push_arrays(row_numbers.clone(), chunk, bytes)?;
            }
        }
    }
    Ok(None)
}

/// The start and length of each part of `0..len`.
fn split_range(len: usize, max_part_len: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).step_by(max_part_len).map(move |start| (start, max_part_len.min(len - start)))
}

fn count_bytes(columns: &[ArrayRef]) -> usize {
    let texts = columns.iter().filter_map(|array| array.as_string_opt::<i32>());
    let text_bytes = texts.flatten().flatten().map(str::len);
    columns.iter().map(|array| array.len() * size_of::<i64>()).chain(text_bytes).sum()
}

/// Unpacks dictionaries, and casts to one Arrow type each for text, dates and timestamps.
fn normalize_type(array: &dyn Array, kind: Kind) -> Result<ArrayRef, ArrowError> {
    let data_type = match (kind, array.data_type()) {
        // Keep the time zone, so that midnight in Berlin does not become the previous day.
        (_, DataType::Timestamp(_, zone)) => {
            &DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        (Kind::Timestamp, _) => &DataType::Timestamp(TimeUnit::Microsecond, None),
        (Kind::Date, _) => &DataType::Date32,
        (Kind::Text, _) => &DataType::Utf8,
        (_, DataType::Dictionary(_, values)) => values,
        (_, data_type) => data_type,
    };
    cast_strictly(array, data_type)
}

fn infer_kind(data_type: &DataType) -> Option<Kind> {
    use DataType::*;
    Some(match data_type {
        Boolean => Kind::Boolean,
        Utf8 | LargeUtf8 | Utf8View | Time32(_) | Time64(_) => Kind::Text,
        Date32 | Date64 => Kind::Date,
        Timestamp(..) => Kind::Timestamp,
        Dictionary(_, values) => return infer_kind(values),
        _ if data_type.is_floating() => Kind::Float,
        _ => match get_scale(data_type)? {
            ..=0 => Kind::Integer,
            scale @ 1..=MAX_DECIMALS => Kind::Decimal { scale: scale.unsigned_abs() },
            _ => Kind::Float,
        },
    })
}
