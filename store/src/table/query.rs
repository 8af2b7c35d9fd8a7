//! What a read selects, and the batches that it gives.

use std::fmt::Debug;
use std::vec;

use crate::{Bounds, Day, DayRange, KeyFilter, Rows};

/// Which days, rows and columns to read. The default is everything.
#[derive(Debug, Clone, Default)]
pub struct Query {
    /// The days. A reference table ignores them.
    pub days: DayRange,
    /// The values of the first key column.
    pub keys: KeyFilter,
    /// The indexes of the output columns, in order.
    pub columns: Option<Vec<usize>>,
    /// Conditions that rows must all meet. On summarised columns they skip whole subtrees.
    pub bounds: Vec<Bounds>,
}

/// Some rows of a scan, in order of day and key. It is never empty.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// The requested columns.
    pub rows: Rows,
    /// The days of the rows. A reference table has none.
    pub days: Vec<DayRun>,
    /// The row count, even if no column was requested.
    pub len: usize,
}

/// Adjacent rows of one day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DayRun {
    /// The day.
    pub day: Day,
    /// The row count.
    pub len: usize,
}

impl Batch {
    /// A batch of `rows`, whose days are `row_days`.
    pub fn from_days(rows: Rows, row_days: &[Day]) -> Batch {
        let runs = row_days.chunk_by(Day::eq).map(|run| DayRun { day: run[0], len: run.len() });
        Batch { rows, days: runs.collect(), len: row_days.len() }
    }

    /// The rows of each day.
    pub(crate) fn split_by_day(&self) -> impl Iterator<Item = (Day, Batch)> {
        self.days.iter().scan(0, |end, &run| {
            *end += run.len;
            let rows = self.rows.slice(*end - run.len..*end);
            Some((run.day, Batch { rows, days: vec![run], len: run.len }))
        })
    }

    /// Each row's day.
    pub fn row_days(&self) -> impl Iterator<Item = Day> + '_ {
        self.days.iter().flat_map(|run| std::iter::repeat_n(run.day, run.len))
    }
}
