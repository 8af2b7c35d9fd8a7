//! Counting sorts of rows.

use crate::{ColumnVector, NULL};

/// Returns the indexes of the rows in key order, each key's in their original order, and the row
/// count of each key.
pub(crate) fn group_by_key(keys: &[ColumnVector]) -> (Vec<usize>, Vec<usize>) {
    let (mut order, mut sizes) = (Vec::from_iter(0..keys[0].values.len()), Vec::new());
    for column in keys.iter().rev() {
        let (cells, rows) = (&column.values, order.iter().copied());
        (order, sizes) = if let Some(strings) = &column.strings {
            let get_bucket =
                |row: usize| if cells[row] == NULL { 0 } else { cells[row] as usize + 1 };
            sort_by_bucket(rows, strings.len() + 1, get_bucket)
        } else {
            let mut distinct = cells.clone();
            distinct.sort_unstable();
            distinct.dedup();
            sort_by_bucket(rows, distinct.len(), |row| {
                distinct.partition_point(|&it| it < cells[row])
            })
        };
    }
    if keys.len() > 1 {
        let is_same = |a: &usize, b: &usize| keys.iter().all(|it| it.values[*a] == it.values[*b]);
        sizes = order.chunk_by(is_same).map(<[_]>::len).collect();
    }
    sizes.retain(|&size| size > 0);
    (order, sizes)
}

/// Sorts `order` stably by `get_bucket`, which must be below `bucket_count`. Returns the new order
/// and the size of each bucket.
pub(super) fn sort_by_bucket(
    order: impl ExactSizeIterator<Item = usize> + Clone,
    bucket_count: usize,
    get_bucket: impl Fn(usize) -> usize,
) -> (Vec<usize>, Vec<usize>) {
    let mut sizes = vec![0; bucket_count];
    order.clone().for_each(|row| sizes[get_bucket(row)] += 1);
    let starts = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
    let (mut next, mut sorted) = (starts.collect::<Vec<usize>>(), vec![0; order.len()]);
    for row in order {
        let position = &mut next[get_bucket(row)];
        sorted[*position] = row;
        *position += 1;
    }
    (sorted, sizes)
}
