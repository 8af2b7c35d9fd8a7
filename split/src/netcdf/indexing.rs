//! Index arithmetic for multidimensional arrays.

use std::ops::Range;

/// For each axis of a variable, the single selected index; `None` selects the whole axis.
pub(super) type FixedIndexes = [Option<u64>];

/// Iterates over the Cartesian product of `ranges` in row-major order.
pub(super) fn iter_indexes(ranges: Vec<Range<u64>>) -> impl Iterator<Item = Vec<u64>> {
    let is_empty = ranges.iter().any(Range::is_empty);
    let first = (!is_empty).then(|| ranges.iter().map(|range| range.start).collect::<Vec<_>>());
    std::iter::successors(first, move |indexes| {
        let axis = (0..ranges.len()).rfind(|&axis| indexes[axis] + 1 < ranges[axis].end)?;
        let mut next = indexes[..=axis].to_vec();
        next[axis] += 1;
        next.extend(ranges[axis + 1..].iter().map(|range| range.start));
        Some(next)
    })
}

/// Returns the index range that `fixed` selects on each axis of `shape`.
pub(super) fn select_ranges(shape: &[u64], fixed: &FixedIndexes) -> Vec<Range<u64>> {
    let range = |(&len, fixed_index): (&u64, &Option<u64>)| {
        fixed_index.map_or(0..len, |index| index..len.min(index + 1))
    };
    shape.iter().zip(fixed).map(range).collect()
}

/// Iterates over the contiguous element ranges that `fixed` selects in a row-major array.
pub(super) fn iter_contiguous_ranges(
    shape: &[u64],
    fixed: &FixedIndexes,
) -> impl Iterator<Item = Range<u64>> {
    let (outer, inner) =
        shape.split_at(fixed.iter().rposition(Option::is_some).map_or(0, |index| index + 1));
    let len: u64 = inner.iter().product();
    iter_indexes(select_ranges(outer, fixed)).map(move |indexes| {
        let start =
            len * indexes.iter().zip(outer).fold(0, |start, (index, len)| start * len + index);
        start..start + len
    })
}

/// Returns the per-axis `items` of the axes that have no fixed index.
pub(super) fn drop_fixed_axes<T: Copy>(items: &[T], fixed: &FixedIndexes) -> Vec<T> {
    items
        .iter()
        .zip(fixed)
        .filter(|(_, fixed_index)| fixed_index.is_none())
        .map(|(item, _)| *item)
        .collect()
}
