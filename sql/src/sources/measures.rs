//! Counts, sums and extremes of stored cells.

use daybook_store::{Kind, NULL, Partition, Table, cell_to_float, float_to_cell};
use multiversion::multiversion;

use crate::functions::DecimalSum;

/// The sum of a chunk of cells within this distance of 0 fits in an `i64`.
const MAX_SMALL_CELL: u64 = 1 << 40;
const CHUNK_LEN: usize = 1 << 20;

/// A partial aggregate. Columns are identified by their index in the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    RowCount,
    /// How many cells are not NULL.
    NonNullCount(usize),
    /// In real units, as a float.
    Sum(usize),
    Min(usize),
    Max(usize),
}

impl Measure {
    /// The name of its column.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn column(self) -> Option<usize> {
        match self {
            Self::RowCount => None,
            Self::NonNullCount(index) | Self::Sum(index) | Self::Min(index) | Self::Max(index) => {
                Some(index)
            }
        }
    }

    pub fn get_kind(self, table: &Table) -> Kind {
        match self {
            Self::RowCount | Self::NonNullCount(_) => Kind::Integer,
            Self::Sum(_) => Kind::Float,
            Self::Min(index) | Self::Max(index) => table.schema().columns()[index].kind,
        }
    }

    pub fn get_input_kind(self, table: &Table) -> Kind {
        self.column().map_or(Kind::Integer, |index| table.schema().columns()[index].kind)
    }

    /// Whether the timeline stores it for each day.
    pub fn is_in_statistics(self, table: &Table) -> bool {
        match self {
            Self::RowCount => !table.is_computed(),
            Self::NonNullCount(_) | Self::Sum(_) => false,
            Self::Min(index) | Self::Max(index) => {
                table.is_daily() && table.schema().columns()[index].summarised
            }
        }
    }

    pub fn compute_from_statistics(self, partition: &Partition) -> i64 {
        let extremes = |column| partition.extremes(column).expect("the measure is summarised");
        match self {
            Self::Min(column) => extremes(column).0,
            Self::Max(column) => extremes(column).1,
            _ => partition.len() as i64,
        }
    }

    pub fn compute_from_cells(self, table: &Table, cells: &[i64]) -> i64 {
        let kind = self.get_input_kind(table);
        if let (Self::Sum(_), Kind::Float) = (self, kind) {
            let mut sum = DecimalSum::default();
            let non_null = cells.iter().filter(|&&cell| cell != NULL);
            non_null.for_each(|&cell| sum.add_term(cell_to_float(cell), 1));
            return sum.get_sum().map_or(NULL, float_to_cell);
        }
        let mut totals = Totals::default();
        totals.add_all(cells);
        totals.get_cell(self, kind)
    }
}

#[derive(Clone, Copy)]
pub struct Totals {
    pub row_count: i64,
    non_null_count: i64,
    sum: i128,
    min: i64,
    max: i64,
}

impl Default for Totals {
    fn default() -> Self {
        Totals { row_count: 0, non_null_count: 0, sum: 0, min: i64::MAX, max: NULL }
    }
}

impl Totals {
    #[inline]
    pub fn add(&mut self, cell: i64) {
        self.row_count += 1;
        if cell != NULL {
            self.non_null_count += 1;
            self.sum += i128::from(cell);
            (self.min, self.max) = (self.min.min(cell), self.max.max(cell));
        }
    }

    pub fn add_all(&mut self, cells: &[i64]) {
        for cells in cells.chunks(CHUNK_LEN) {
            let [count, sum, min, max] = summarize_cells(cells);
            if count > 0 && min.unsigned_abs().max(max.unsigned_abs()) > MAX_SMALL_CELL {
                cells.iter().for_each(|&cell| self.add(cell));
                continue;
            }
            self.row_count += cells.len() as i64;
            self.non_null_count += count;
            self.sum += i128::from(sum);
            (self.min, self.max) = (self.min.min(min), self.max.max(max));
        }
    }

    /// `kind` is that of the cells. For a sum it must not be a float.
    pub fn get_cell(&self, measure: Measure, kind: Kind) -> i64 {
        match measure {
            Measure::RowCount => self.row_count,
            Measure::NonNullCount(_) => self.non_null_count,
            _ if self.non_null_count == 0 => NULL,
            Measure::Min(_) => self.min,
            Measure::Max(_) => self.max,
            Measure::Sum(_) => {
                let scale = kind.scale().expect("floats are summed by `DecimalSum`");
                float_to_cell(self.sum as f64 / 10_i64.pow(scale.into()) as f64)
            }
        }
    }
}

/// The count, the wrapping sum, the minimum and the maximum of the cells that are not NULL.
#[multiversion(targets("x86_64+avx2"))]
fn summarize_cells(cells: &[i64]) -> [i64; 4] {
    let (mut count, mut sum, mut min, mut max) = (0, 0_i64, i64::MAX, NULL);
    for &cell in cells {
        let is_null = cell == NULL;
        count += i64::from(!is_null);
        sum = sum.wrapping_add(if is_null { 0 } else { cell });
        (min, max) = (min.min(if is_null { i64::MAX } else { cell }), max.max(cell));
    }
    [count, sum, min, max]
}
