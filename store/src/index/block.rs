//! The rows of some days, grouped by key and packed: the first half of a transposition.

use std::borrow::Cow;
use std::ops::Range;

use super::grouping::group_by_key;
use crate::node::CanonicalColumn;
use crate::node::packed::find_constant;
use crate::{Batch, ColumnVector, DayRun, NULL, Rows};

/// What a block's key takes while blocks are merged: its cells twice, its piece and its order.
const BYTES_PER_KEY: usize = 48;
/// A column is stored as runs if they have this many rows on average.
const MIN_RUN_LEN: usize = 8;

/// Its days lie in one period. Its rows are ordered by key, and then by day.
pub(super) struct Block {
    pub period: i64,
    /// The distinct keys.
    pub keys: Rows,
    /// Where each key's rows start, and then where the last ends.
    starts: Vec<u32>,
    /// Each row's day, relative to the period.
    pub offsets: Vec<u16>,
    /// The columns after the key.
    pub columns: Vec<BlockColumn>,
}

pub(super) struct BlockColumn {
    /// One for each run if there are `runs`, and otherwise one for each row.
    pub cells: CanonicalColumn,
    runs: Option<Runs>,
}

/// Ranges of rows with one key and one cell. A station's flags seldom change.
struct Runs {
    lengths: Vec<u32>,
    /// The index of each key's first run, and then the number of runs.
    starts: Vec<u32>,
}

/// How rows in day order map to those of a block.
struct Transposition<'a> {
    /// For each row, a number that is ordered like its key.
    key_numbers: Cow<'a, [i64]>,
    /// For each key number, its first row, or 0 if it has none.
    first_rows: Vec<u32>,
    /// The key numbers that have rows.
    used_numbers: Vec<usize>,
    /// For each row, its index in the block.
    positions: Vec<u32>,
    starts: Vec<u32>,
}

impl Block {
    /// Returns `None` if there are no rows.
    pub fn new(mut batches: Vec<Batch>, period: i64, key_len: usize) -> Option<Block> {
        let days = Vec::from_iter(batches.iter().flat_map(|batch| &batch.days).copied());
        let mut keys = match batches.len() {
            0 => return None,
            1 => batches.remove(0).rows,
            _ => Rows::join(batches.iter().map(|batch| &batch.rows)),
        };
        drop(batches);
        let columns = keys.columns.split_off(key_len);
        let transposition = Transposition::new(&keys.columns);
        let (mut offsets, mut positions) = (vec![0; keys.len()], &transposition.positions[..]);
        for DayRun { day, len } in days {
            for &position in positions.split_off(..len).expect("the days add up to the rows") {
                offsets[position as usize] = (i64::from(day) - period) as u16;
            }
        }
        let columns = columns.iter().map(|column| transposition.transpose_column(column)).collect();
        let Transposition { first_rows, used_numbers, starts, .. } = transposition;
        let first_rows = Vec::from_iter(used_numbers.iter().map(|&key| first_rows[key] as usize));
        Some(Block { period, keys: keys.take(&first_rows), starts, offsets, columns })
    }

    /// The approximate memory use in bytes.
    pub fn get_memory(&self) -> usize {
        let measure = |BlockColumn { cells, runs }: &BlockColumn| {
            cells.get_memory()
                + runs.as_ref().map_or(0, |it| 4 * (it.lengths.len() + it.starts.len()))
        };
        let column_bytes: usize = self.columns.iter().map(measure).sum();
        column_bytes + 2 * self.offsets.len() + self.keys.len() * BYTES_PER_KEY
    }

    /// The rows of the key at index `key`.
    #[inline]
    pub fn get_rows(&self, key: usize) -> Range<usize> {
        get_range(&self.starts, key)
    }

    /// Appends the cells of one key in one column, as [`CanonicalColumn::unpack`] does.
    #[inline]
    pub fn unpack(&self, key: usize, column: usize, indexes: &[u32], out: &mut Vec<i64>) {
        let BlockColumn { cells, runs } = &self.columns[column];
        let Some(runs) = runs else { return cells.unpack_range(self.get_rows(key), indexes, out) };
        for run in get_range(&runs.starts, key) {
            out.resize(out.len() + runs.lengths[run] as usize, cells.get(run, indexes));
        }
    }

    /// Loads the end of one key's rows into the CPU cache. Their start follows the previous key's.
    #[inline]
    pub fn preload_rows(&self, key: usize) {
        let rows = self.get_rows(key);
        let rows = [rows.end - 1, rows.end.saturating_sub(33).max(rows.start)];
        std::hint::black_box(rows.map(|row| self.offsets[row]));
        for column in self.columns.iter().filter(|column| column.runs.is_none()) {
            std::hint::black_box(rows.map(|row| column.cells.cells.get(row)));
        }
    }
}

#[inline]
fn get_range(starts: &[u32], index: usize) -> Range<usize> {
    starts[index] as usize..starts[index + 1] as usize
}

impl<'a> Transposition<'a> {
    #[inline(never)]
    fn new(keys: &'a [ColumnVector]) -> Self {
        let (key_numbers, number_count) = number_keys(keys);
        let (mut next, mut first_rows) = (vec![0_u32; number_count], vec![0; number_count]);
        for (row, &key) in key_numbers.iter().enumerate().rev() {
            next[key as usize] += 1;
            first_rows[key as usize] = row as u32;
        }
        let used_numbers = Vec::from_iter((0..number_count).filter(|&key| next[key] > 0));
        let (mut starts, mut end) = (vec![0], 0);
        for &key in &used_numbers {
            end += std::mem::replace(&mut next[key], end);
            starts.push(end);
        }
        let positions = Vec::from_iter(key_numbers.iter().map(|&key| {
            next[key as usize] += 1;
            next[key as usize] - 1
        }));
        Transposition { key_numbers, first_rows, used_numbers, positions, starts }
    }

    fn transpose_column(&self, column: &ColumnVector) -> BlockColumn {
        let pack = |column: &ColumnVector| CanonicalColumn::new(column, 0..column.values.len());
        if let Some((cells, runs)) = self.find_runs(&column.values) {
            return BlockColumn { cells: pack(&column.with_values(cells)), runs: Some(runs) };
        }
        // Packed first, so that the random accesses stay in the CPU cache.
        let mut cells = pack(column);
        cells.cells = cells.cells.scatter(&self.positions);
        BlockColumn { cells, runs: None }
    }

    /// Returns the runs and the cell of each, unless it is smaller to pack `cells`.
    #[inline(never)]
    fn find_runs(&self, cells: &[i64]) -> Option<(Vec<i64>, Runs)> {
        let max_change_count = (cells.len() / MIN_RUN_LEN).checked_sub(self.used_numbers.len())?;
        if find_constant(cells).is_some() {
            return None;
        }
        let get_first_cell = |key: usize| cells[self.first_rows[key] as usize];
        let mut last_cells = Vec::from_iter((0..self.first_rows.len()).map(get_first_cell));
        let (last_cells, mut changes) = (&mut last_cells[..], Vec::new());
        for (row, (&key, &cell)) in self.key_numbers.iter().zip(cells).enumerate() {
            if last_cells[key as usize] != cell {
                std::hint::cold_path();
                last_cells[key as usize] = cell;
                changes.push((self.positions[row], cell));
                // The first rows show whether the rest is worth trying.
                if changes.len() > max_change_count.min(row / MIN_RUN_LEN + 1024) {
                    return None;
                }
            }
        }
        changes.sort_unstable_by_key(|&(position, _)| position);
        let mut changes = changes.into_iter().peekable();
        let (mut run_cells, mut runs) = (Vec::new(), Runs { lengths: Vec::new(), starts: vec![0] });
        for (&key, &[mut start, end]) in self.used_numbers.iter().zip(self.starts.array_windows()) {
            run_cells.push(get_first_cell(key));
            while let Some((position, cell)) = changes.next_if(|change| change.0 < end) {
                runs.lengths.push(position - std::mem::replace(&mut start, position));
                run_cells.push(cell);
            }
            runs.lengths.push(end - start);
            runs.starts.push(run_cells.len() as u32);
        }
        Some((run_cells, runs))
    }
}

/// Returns a number for each row that is ordered like its key, and a bound on those numbers.
fn number_keys(keys: &[ColumnVector]) -> (Cow<'_, [i64]>, usize) {
    if let [ColumnVector { values, strings: Some(strings) }] = keys
        && !values.contains(&NULL)
    {
        return (values.into(), strings.len());
    }
    let (order, sizes) = group_by_key(keys);
    let (mut numbers, mut order) = (vec![0; order.len()], order.into_iter());
    for (number, &size) in (0..).zip(&sizes) {
        order.by_ref().take(size).for_each(|row| numbers[row] = number);
    }
    (numbers.into(), sizes.len())
}
