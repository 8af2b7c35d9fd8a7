//! Ordered sequences: binary search, and a test of the order.

/// Binary search for the first index in `0..len` at which `below` is false.
pub(crate) fn partition_point(len: usize, below: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if below(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

/// Without AVX2, x86 cannot compare several `i64`s at once.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub(crate) fn is_strictly_ascending(cells: &[i64]) -> bool {
    let count_descents = |cells: &[i64], next: &[i64]| {
        cells.iter().zip(next).map(|(cell, next)| u64::from(cell >= next)).sum::<u64>()
    };
    let next = cells.get(1..).unwrap_or_default();
    cells.chunks(256).zip(next.chunks(256)).all(|(cells, next)| count_descents(cells, next) == 0)
}
