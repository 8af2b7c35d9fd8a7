//! Splits a stream into parts and encodes them in parallel.

use arrow_array::RecordBatch;
use daybook_io::par_map_ordered;

use crate::Result;

/// The input of a format's writer.
pub(super) type Batches<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

/// Regroups batches of any size into parts of exactly `rows_per_part` rows. The last may be shorter.
pub(super) fn split_into_parts(
    batches: Batches<'_>,
    rows_per_part: usize,
) -> impl Iterator<Item = Result<Vec<RecordBatch>>> {
    let mut batches = batches.fuse();
    let mut remainder: Option<RecordBatch> = None;
    std::iter::from_fn(move || {
        let mut part = Vec::new();
        let mut remaining_capacity = rows_per_part;
        while remaining_capacity > 0 {
            let mut batch = match remainder.take().map(Ok).or_else(|| batches.next()) {
                Some(Ok(batch)) => batch,
                Some(Err(error)) => return Some(Err(error)),
                None => break,
            };
            if batch.num_rows() > remaining_capacity {
                remainder =
                    Some(batch.slice(remaining_capacity, batch.num_rows() - remaining_capacity));
                batch = batch.slice(0, remaining_capacity);
            }
            remaining_capacity -= batch.num_rows();
            part.push(batch);
        }
        (remaining_capacity < rows_per_part).then_some(Ok(part))
    })
}

/// Runs `encode` on parts of `rows_per_part` rows in parallel, and passes the results to `emit` in order.
pub(super) fn encode_in_order<T: Send + 'static>(
    batches: Batches<'_>,
    rows_per_part: usize,
    encode: impl Fn(usize, &[RecordBatch]) -> Result<T> + Send + Sync + 'static,
    mut emit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let indexed_parts = split_into_parts(batches, rows_per_part)
        .enumerate()
        .map(|(index, part)| Ok((index, part?)));
    par_map_ordered(indexed_parts, 2, move |(index, part)| encode(index, &part))
        .try_for_each(|encoded| emit(encoded?))
}

/// The row count at which a part of text output still fits in the CPU cache.
pub(super) fn get_rows_per_text_part(column_count: usize) -> usize {
    (128 * 1024 / column_count.max(1)).max(1)
}
