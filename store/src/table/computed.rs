//! Daily tables whose rows are computed from other tables when they are read.

use std::collections::BTreeSet;
use std::fmt::Debug;

use super::sink::Projection;
use crate::{Batch, Changes, DayRange, Error, KeyFilter, Partition, Result, Rows, Table};

/// The approximate row count of a span, which is computed at once.
const SPAN_ROWS: u64 = 8192;
/// The maximum day count of a span, so that a scan of few keys still runs in parallel.
const SPAN_DAYS: i32 = 1024;

/// The function that gives the rows of a [`Table::computed`].
pub trait Computation: Debug + Send + Sync {
    /// The tables that it reads, of which there is at least one. A day has rows only if the first
    /// has, and no more of them.
    fn inputs(&self) -> &[Table];

    /// The rows on `days`, in every column. Those that [`Column::is_computed`] may be empty, and
    /// rows outside `keys` may be left out.
    ///
    /// [`Column::is_computed`]: crate::Column::is_computed
    fn compute(&self, days: DayRange, keys: &KeyFilter) -> Result<Batch>;
}

impl Table {
    /// Fails if it is computed, naming its inputs.
    pub fn check_stored(&self) -> Result<()> {
        let Some(computation) = self.computation() else { return Ok(()) };
        let inputs = Vec::from_iter(computation.inputs().iter().map(Table::name)).join(" and ");
        let name = self.name();
        Err(Error::InvalidRequest(format!("{name} is not stored: it is computed from {inputs}")))
    }

    /// Splits the days of a computed table's scan into spans of about equal work.
    pub(crate) fn split_into_spans(
        &self,
        days: DayRange,
        keys: &KeyFilter,
    ) -> Result<Vec<DayRange>> {
        let max_rows_per_day = keys.key_count().map_or(u64::MAX, |count| count as u64);
        let (mut spans, mut row_count) = (Vec::<DayRange>::new(), 0);
        for partition in self.partitions(days)? {
            let (days, len) = (partition.days(), partition.len().min(max_rows_per_day));
            match spans.last_mut() {
                Some(span)
                    if row_count + len <= SPAN_ROWS && days.to < span.from.plus(SPAN_DAYS) =>
                {
                    (span.to, row_count) = (days.to, row_count + len);
                }
                _ => {
                    spans.push(days);
                    row_count = len;
                }
            }
        }
        Ok(spans)
    }

    /// The rows of `computation` on `days` that `projection` selects. The batch may be empty.
    pub(crate) fn compute_batch(
        &self,
        computation: &dyn Computation,
        projection: &Projection,
        days: DayRange,
    ) -> Result<Batch> {
        let selection = &projection.selection;
        let batch = computation.compute(days, &selection.keys)?;
        let row_days = Vec::from_iter(batch.row_days());
        let columns = batch.rows.columns.into_iter().zip(self.schema().columns());
        let stored = columns.filter(|(_, column)| !column.is_computed());
        let stored = Rows::new(stored.map(|(cells, _)| cells).collect());
        let (mut selected, mut day_rows, mut start) = (Vec::new(), Vec::new(), 0);
        for run in batch.days {
            selection.select_rows(&stored, start..start + run.len, &mut day_rows);
            selected.append(&mut day_rows);
            start += run.len;
        }
        let take_column = |&column: &usize| {
            let cells = &stored.columns[column];
            cells.with_values(selected.iter().map(|&row| cells.values[row]).collect())
        };
        let rows = projection.apply(Rows::new(selection.columns.iter().map(take_column).collect()));
        Ok(Batch::from_days(rows, &Vec::from_iter(selected.iter().map(|&row| row_days[row]))))
    }

    /// Like [`Table::changed_partitions`], if either table is computed: the days on which an input
    /// differs.
    pub(super) fn list_changed_computed_partitions(
        &self,
        other: &Table,
        days: DayRange,
    ) -> Result<Vec<(Partition, Partition)>> {
        let mut changed_days = BTreeSet::new();
        match self.computation().zip(other.computation()) {
            Some((ours, theirs)) => {
                for (ours, theirs) in ours.inputs().iter().zip(theirs.inputs()) {
                    let pairs = ours.changed_partitions(theirs, days)?;
                    changed_days.extend(pairs.iter().filter_map(|(partition, _)| partition.day()));
                }
            }
            None => {
                for table in [self, other] {
                    changed_days.extend(table.partitions(days)?.iter().filter_map(Partition::day));
                }
            }
        }
        changed_days.into_iter().map(|day| Ok((self.on(day)?, other.on(day)?))).collect()
    }
}

impl Partition {
    /// The same rows under `keys` in a tree in memory, if its table is computed.
    pub(super) fn materialize(&self, keys: &KeyFilter) -> Result<Partition> {
        if !self.table().is_computed() {
            return Ok(self.clone());
        }
        let empty = Partition::new(&self.table().emptied(), self.day(), None);
        Ok(empty.apply_changes(Changes::upsert(self.rows(keys)?))?.0)
    }
}
