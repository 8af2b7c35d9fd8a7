//! Reads a variable from the station index, a range of stations at a time.

use std::sync::Arc;

use daybook_store::{Day, DayRange, KeyPart, KeyRows, Result};

use super::day_sink::{DayCell, DaySink, StationRun};
use super::decoder::TABULATED_CELLS;
use super::reader::{VariableReader, coalesce};
use super::station_index::StationIndexer;
use super::variable::{ValueSource, Variable};
use crate::dense_series::DenseSeries;

const ROWS_PER_PART: u64 = 1 << 18;
/// Up to this many stations are read in day order, which needs fewer requests to a remote.
const MAX_STATIONS_IN_DAY_ORDER: u64 = 16;

impl VariableReader {
    /// Returns a reader for each range of stations, with station indices of its own, or `None` if
    /// reading in day order is faster.
    pub(super) fn split_by_station(&self) -> Result<Option<Vec<VariableReader>>> {
        let variable = &*self.variable;
        let Some(query) = self.create_query(self.days, []) else { return Ok(None) };
        if (1..=MAX_STATIONS_IN_DAY_ORDER).contains(&self.requested_station_count) {
            return Ok(None);
        }
        let is_indexed = |variable: &Variable| match variable.source {
            ValueSource::Column { .. } => variable.table.prefers_key_order(&query),
            ValueSource::Hours { .. } => Ok(false),
        };
        let second_input = variable.derivation.as_ref().and_then(|it| it.second_input.as_deref());
        if !is_indexed(variable)? || !second_input.map_or(Ok(true), is_indexed)? {
            return Ok(None);
        }
        // Without an index, each part would scan all of such a table.
        for totals in variable.multi_day_totals.iter().flatten() {
            if totals.table.row_count() > ROWS_PER_PART / 16 && !is_indexed(totals)? {
                return Ok(None);
            }
        }
        let to_reader = |part: &KeyPart| VariableReader {
            indexer: Arc::new(StationIndexer::default()),
            keys: part.keys().clone(),
            is_in_key_order: true,
            ..self.clone()
        };
        Ok(Some(
            variable.table.split_by_key(&query, ROWS_PER_PART)?.iter().map(to_reader).collect(),
        ))
    }

    /// Passes each station's days to `sink` in as few runs as possible. `to_cell` converts the first
    /// of `columns` that is not NULL.
    pub(super) fn read_runs(
        &self,
        days: DayRange,
        columns: impl IntoIterator<Item = usize>,
        to_cell: &dyn Fn(i64) -> DayCell,
        sink: &mut impl DaySink,
    ) -> Result<()> {
        let Some(query) = self.create_query(days, columns) else { return Ok(()) };
        let table = Vec::from_iter(TABULATED_CELLS.map(to_cell));
        let (mut run, mut cells) = (None::<(u32, i64)>, Vec::new());
        let mut flush = |run: Option<(u32, i64)>, cells: &mut Vec<DayCell>| {
            let Some((station_index, first_number)) = run else { return };
            let first_day = Day::from_number(first_number).expect("it is within the scan's days");
            let hour_counts = &DenseSeries::default();
            sink.push_run(StationRun { station_index, first_day, cells, hour_counts });
            cells.clear();
        };
        self.variable.table.scan_by_key(&query)?.visit(&mut |KeyRows { key, days, rows }| {
            let station_index = self.indexer.get_or_insert_index(key);
            flush(run.take_if(|run| run.0 != station_index), &mut cells);
            let (_, first_number) = *run.get_or_insert((station_index, days[0]));
            cells.resize((days[days.len() - 1] - first_number + 1) as usize, DayCell::NO_ROW);
            let stored = coalesce(&rows.columns);
            scatter_cells(days.iter().zip(&*stored), first_number, &table, to_cell, &mut cells);
        })?;
        flush(run, &mut cells);
        Ok(())
    }
}

/// Converts the cell of each day number. `table` has the results for [`TABULATED_CELLS`].
#[inline(never)]
fn scatter_cells<'a>(
    rows: impl Iterator<Item = (&'a i64, &'a i64)>,
    first_number: i64,
    table: &[DayCell],
    to_cell: &dyn Fn(i64) -> DayCell,
    cells: &mut [DayCell],
) {
    rows.for_each(|(day, &cell)| {
        let tabulated = table.get(cell.wrapping_sub(TABULATED_CELLS.start) as usize).copied();
        cells[(day - first_number) as usize] = tabulated.unwrap_or_else(|| {
            std::hint::cold_path();
            to_cell(cell)
        });
    });
}
