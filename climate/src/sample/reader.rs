//! Reads a variable in parallel, in chunks of whole months.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use daybook_io::par_map_ordered;
use daybook_results::read::Selection;
use daybook_store::{Batch, ColumnVector, Day, DayRange, KeyFilter, NULL, Query};

use super::percentiles::Thresholds;
use super::station_index::StationIndexer;
use super::variable::Variable;
use crate::Result;
use crate::month::Month;

/// Target number of rows decoded per chunk. A chunk spans whole months.
const TARGET_CHUNK_ROWS: u64 = 1 << 16;
const CHUNKS_PER_THREAD: usize = 2;
/// Bounds the memory for many short records. A segment that two chunks share is decoded twice.
const MONTHS_PER_CHUNK_IN_KEY_ORDER: i32 = 2400;

/// Reads one variable for a set of stations and a date range.
#[derive(Debug, Clone)]
pub(crate) struct VariableReader {
    pub(super) variable: Arc<Variable>,
    pub(super) indexer: Arc<StationIndexer>,
    pub(super) keys: KeyFilter,
    pub(super) requested_station_count: u64,
    /// Whether it reads each chunk by station and then by day.
    pub(super) is_in_key_order: bool,
    pub(super) days: DayRange,
    /// By station index. Empty unless they were loaded.
    pub(super) thresholds: Arc<[Thresholds]>,
}

/// A batch of rows with their station indices.
pub(super) struct StationBatch<'a> {
    pub batch: &'a Batch,
    /// For each row, an index into `station_indices`.
    pub keys: &'a [i64],
    pub station_indices: &'a [u32],
    /// The requested columns.
    pub columns: &'a [ColumnVector],
}

impl VariableReader {
    pub fn new(
        variable: &Arc<Variable>,
        indexer: &Arc<StationIndexer>,
        stations: &[String],
        days: DayRange,
    ) -> Result<Self> {
        let selection = Selection { stations: stations.to_vec(), ..Selection::default() };
        Ok(Self {
            variable: variable.clone(),
            indexer: indexer.clone(),
            keys: selection.to_key_filter(variable.table.schema())?,
            requested_station_count: stations.len() as u64,
            is_in_key_order: false,
            days,
            thresholds: Arc::new([]),
        })
    }

    /// Returns a reader of the stations that `keys` selects.
    pub fn with_keys(self, keys: KeyFilter) -> Self {
        Self { keys, ..self }
    }

    /// Returns a reader of `variable`, whose key must have the same type.
    pub(super) fn with_variable(&self, variable: &Arc<Variable>) -> Self {
        Self { variable: variable.clone(), ..self.clone() }
    }

    pub(super) fn with_days(&self, days: DayRange) -> Self {
        Self { days, ..self.clone() }
    }

    /// Returns a station's latitude and longitude, if the variable has loaded them.
    pub(super) fn get_position(&self, station_index: u32) -> Option<(f64, f64)> {
        self.variable.positions.get(&*self.indexer.get_id(station_index)).copied()
    }

    /// Runs `read_chunk` on each chunk in parallel, and passes the results to `consume` in time
    /// order.
    pub(super) fn process_chunks<T: Send + 'static>(
        &self,
        read_chunk: impl Fn(&VariableReader, DayRange) -> daybook_store::Result<T>
        + Send
        + Sync
        + 'static,
        mut consume: impl FnMut(T),
    ) -> Result<()> {
        let days =
            self.variable.get_local_day_range().map(|available| available.intersect(self.days));
        let Some(days) = days.filter(|days| !days.is_empty()) else { return Ok(()) };
        let (first_month, last_month) = (Month::from_day(days.from), Month::from_day(days.to));
        let months_per_chunk = self.get_months_per_chunk(last_month.0 - first_month.0 + 1);
        let chunks =
            (first_month.0..=last_month.0).step_by(months_per_chunk as usize).map(|start| {
                let end = Month((start + months_per_chunk - 1).min(last_month.0));
                Ok(Month(start).days().cover(end.days()).intersect(days))
            });
        let reader = self.clone();
        for result in
            par_map_ordered(chunks, CHUNKS_PER_THREAD, move |days| read_chunk(&reader, days))
        {
            consume(result?);
        }
        Ok(())
    }

    fn get_months_per_chunk(&self, month_count: i32) -> i32 {
        if self.is_in_key_order {
            return MONTHS_PER_CHUNK_IN_KEY_ORDER;
        }
        let table = &self.variable.table;
        let day_count =
            table.span().map_or(1, |span| span.from.number().abs_diff(span.to.number()) + 1);
        let mut rows_per_day = table.row_count() / u64::from(day_count);
        if self.requested_station_count > 0 {
            // A leaf is decoded up to the requested row: half of it on average.
            rows_per_day = rows_per_day
                .min(self.requested_station_count * table.schema().leaf_size() as u64 / 2);
        }
        let to_months = |rows_per_day: u64| TARGET_CHUNK_ROWS / (30 * rows_per_day).max(1);
        let months = to_months(rows_per_day).clamp(1, 12) as i32;
        if self.requested_station_count == 0 {
            return months;
        }
        // Each chunk decodes whole segments of the station index, which span eleven years.
        let chunk_count = (rayon::current_num_threads() * CHUNKS_PER_THREAD) as i32;
        months.max(
            (month_count / chunk_count + 1).min(to_months(self.requested_station_count) as i32),
        )
    }

    /// Selects `columns` of its stations. Returns `None` if the variable has none of `days`.
    pub(super) fn create_query(
        &self,
        days: DayRange,
        columns: impl IntoIterator<Item = usize>,
    ) -> Option<Query> {
        let days =
            Some(self.variable.stored_days?.intersect(days)).filter(|days| !days.is_empty())?;
        let columns = Some(columns.into_iter().collect());
        Some(Query { days, keys: self.keys.clone(), columns, bounds: Vec::new() })
    }

    /// Calls `visit` for each batch in `days`, in order and on the calling thread.
    pub(super) fn scan(
        &self,
        days: DayRange,
        columns: impl IntoIterator<Item = usize>,
        mut visit: impl FnMut(StationBatch),
    ) -> daybook_store::Result<()> {
        let station_key_indices = self.variable.get_station_key_indices();
        let columns = station_key_indices.iter().copied().chain(columns);
        let Some(query) = self.create_query(days, columns) else { return Ok(()) };
        for part in self.variable.table.parts(&query)? {
            for batch in &part?.read()? {
                let (key, columns) = batch.rows.columns.split_at(station_key_indices.len());
                let formatted_ids;
                let ids = match key {
                    // Only the first key column is guaranteed to be non-NULL.
                    [ids] if station_key_indices == [0] && ids.strings.is_some() => ids,
                    _ => {
                        formatted_ids =
                            self.format_station_ids(&station_key_indices, key, batch.len);
                        &formatted_ids
                    }
                };
                let station_indices =
                    self.indexer.index_dictionary(ids.strings.as_ref().expect("ids are text"));
                visit(StationBatch {
                    batch,
                    keys: &ids.values,
                    station_indices: &station_indices,
                    columns,
                });
            }
        }
        Ok(())
    }

    /// Formats station ids for a key that is not a single text column: `7`, `north/20`, or the
    /// table name if no column identifies a station.
    fn format_station_ids(
        &self,
        station_key_indices: &[usize],
        key: &[ColumnVector],
        row_count: usize,
    ) -> ColumnVector {
        let table = &self.variable.table;
        let format_id = |row: usize| {
            let format_part = |(&index, cells): (&usize, &ColumnVector)| {
                table.schema().columns()[index].kind.format(&cells.value(row))
            };
            let parts: Vec<_> = station_key_indices.iter().zip(key).map(format_part).collect();
            if parts.is_empty() { table.name().to_owned() } else { parts.join("/") }
        };
        let ids: Vec<_> = (0..row_count).map(format_id).collect();
        ColumnVector::texts(ids.iter().map(|text| Some(text.as_str())))
    }
}

/// The first column, with its NULLs replaced from the second if there is one.
pub(super) fn coalesce(columns: &[ColumnVector]) -> Cow<'_, [i64]> {
    let cells = &columns[0].values;
    let Some(fallbacks) = columns.get(1) else { return cells.into() };
    let choose = |(&cell, &fallback): (&i64, &i64)| if cell == NULL { fallback } else { cell };
    cells.iter().zip(&fallbacks.values).map(choose).collect()
}

impl StationBatch<'_> {
    /// Returns the station index of `row`.
    #[inline]
    pub fn get_station_index(&self, row: usize) -> u32 {
        self.station_indices[self.keys[row] as usize]
    }

    /// Iterates over the days and their row ranges.
    pub fn iter_days(&self) -> impl Iterator<Item = (Day, Range<usize>)> {
        self.batch.days.iter().scan(0, |end, run| {
            *end += run.len;
            Some((run.day, *end - run.len..*end))
        })
    }
}
