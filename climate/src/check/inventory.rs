//! The stations of a group of variables, and loading their series in chunks.

use std::ops::Bound::Included;
use std::sync::Arc;

use daybook_io::CancellationToken;
use daybook_store::{
    Batch, Day, DayRange, KeyFilter, Kind, NULL, Query, StringDictionary, Table, Value,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::group::Group;
use super::series::Series;
use crate::Result;

/// A series is padded to whole months, by at most this many days.
const MAX_PADDING_DAYS: usize = 60;
/// A longer list of keys is slower to apply than a range.
const MAX_LISTED_KEYS: usize = 4096;
/// The name of the only station of a table whose key is the day.
const SOLE_STATION: &str = "";

pub(super) struct Inventory<'a> {
    group: &'a Group,
    /// The keys that were scanned.
    keys: &'a KeyFilter,
    /// For each variable, the days that are checked, if it has any.
    days: Vec<Option<DayRange>>,
    pub stations: Vec<Station>,
    indexes_by_name: FxHashMap<Arc<str>, usize>,
}

/// One key of the tables, or all rows of a table whose key is their day.
pub(super) struct Station {
    /// The formatted key, or [`SOLE_STATION`].
    pub name: Arc<str>,
    pub first_key: Value<'static>,
    /// For each variable, the first and last day with a row.
    pub spans: Vec<Option<DayRange>>,
}

impl Station {
    /// Returns the formatted key of its row on `day`.
    pub fn format_key(&self, table: &Table, day: Day) -> Arc<str> {
        match is_keyed_by_date(table) && &*self.name == SOLE_STATION {
            true => day.to_string().into(),
            false => self.name.clone(),
        }
    }
}

fn is_keyed_by_date(table: &Table) -> bool {
    (table.schema().key_len(), table.schema().columns()[0].kind) == (1, Kind::Date)
}

/// Stations that are in memory together.
#[derive(Default)]
pub(super) struct Chunk {
    /// The stations to report on.
    pub targets: Vec<usize>,
    /// The targets and their neighbours.
    loaded: FxHashSet<usize>,
    byte_count: usize,
}

impl<'a> Inventory<'a> {
    /// Finds the stations among `keys` that have rows up to `last_day`. It reads only key columns.
    pub fn scan(
        group: &'a Group,
        keys: &'a KeyFilter,
        last_day: Day,
        cancellation: &CancellationToken,
    ) -> Result<Inventory<'a>> {
        let (mut stations, mut all_days) = (Vec::<Station>::new(), Vec::new());
        let mut indexes_by_name = FxHashMap::<Arc<str>, usize>::default();
        for (variable_index, variable) in group.variables.iter().enumerate() {
            let span = variable.table.local_span()?;
            let days = span.map(|span| DayRange { to: span.to.min(last_day), ..span });
            all_days.push(days.filter(|days| !days.is_empty()));
            let Some(days) = all_days[variable_index] else { continue };
            let mut spans = Vec::<Option<DayRange>>::new();
            let find_or_insert = |name: &str, first_key: Value| {
                let index = indexes_by_name.get(name).copied().unwrap_or_else(|| {
                    let (name, first_key) = (Arc::<str>::from(name), first_key.into_owned());
                    indexes_by_name.insert(name.clone(), stations.len());
                    let spans = vec![None; group.variables.len()];
                    stations.push(Station { name, first_key, spans });
                    stations.len() - 1
                });
                Some(index)
            };
            let extend_span = |station: usize, day: Day, _: &Batch, _| {
                if spans.len() <= station {
                    spans.resize(station + 1, None);
                }
                spans[station].get_or_insert(DayRange::only(day)).to = day;
            };
            let query = create_query(&variable.table, days, keys, []);
            visit_rows(&variable.table, &query, cancellation, find_or_insert, extend_span)?;
            for (station, span) in stations.iter_mut().zip(spans) {
                station.spans[variable_index] = span;
            }
        }
        Ok(Inventory { group, keys, days: all_days, stations, indexes_by_name })
    }

    /// Returns the stations among `keys` whose rows overlap `days`, in key order.
    pub fn select_stations(&self, keys: &KeyFilter, days: DayRange) -> Vec<usize> {
        let is_selected = |&index: &usize| {
            let Station { first_key, spans, .. } = &self.stations[index];
            keys.contains(first_key)
                && spans.iter().flatten().any(|it| !it.intersect(days).is_empty())
        };
        let mut selected = Vec::from_iter((0..self.stations.len()).filter(is_selected));
        selected.sort_by_key(|&index| &self.stations[index].first_key);
        selected
    }

    /// Splits `targets` into chunks whose series, with their neighbours', take about `memory` bytes.
    pub fn plan_chunks<I: Iterator<Item = usize>>(
        &self,
        targets: &[usize],
        list_neighbours: impl Fn(usize) -> I,
        memory: usize,
    ) -> Vec<Chunk> {
        let mut chunks = Vec::<Chunk>::new();
        for &target in targets {
            if chunks.last().is_none_or(|chunk| chunk.byte_count >= memory) {
                chunks.push(Chunk::default());
            }
            let last_index = chunks.len() - 1;
            let chunk = &mut chunks[last_index];
            chunk.targets.push(target);
            for station in list_neighbours(target).chain([target]) {
                if chunk.loaded.insert(station) {
                    chunk.byte_count += self.estimate_bytes(station);
                }
            }
        }
        chunks
    }

    fn estimate_bytes(&self, station: usize) -> usize {
        let spans = self.group.variables.iter().zip(&self.stations[station].spans);
        let value_counts = spans.filter_map(|(variable, span)| {
            let day_count = span.map(|span| (span.to.number() - span.from.number()) as usize)?;
            Some((day_count + MAX_PADDING_DAYS) * variable.columns.len())
        });
        value_counts.sum::<usize>() * size_of::<f64>()
    }

    /// Returns each station's series, one for each variable. A station outside `chunk` has none.
    pub fn load(
        &self,
        chunk: &Chunk,
        cancellation: &CancellationToken,
    ) -> Result<Vec<Vec<Series>>> {
        let create_record = |(index, station): (usize, &Station)| {
            let spans = self.group.variables.iter().zip(&station.spans);
            let series = spans.map(|(variable, &span)| Series::new(span, variable.columns.len()));
            if chunk.loaded.contains(&index) { series.collect() } else { Vec::new() }
        };
        let mut records: Vec<Vec<Series>> =
            self.stations.par_iter().enumerate().map(create_record).collect();
        let keys = self.create_key_filter(chunk);
        for (variable_index, variable) in self.group.variables.iter().enumerate() {
            let Some(days) = self.days[variable_index] else { continue };
            let (table, schema) = (&variable.table, variable.table.schema());
            let kinds =
                Vec::from_iter(variable.columns.clone().map(|it| schema.columns()[it].kind));
            let find_station = |name: &str, _: Value| {
                self.indexes_by_name.get(name).copied().filter(|it| chunk.loaded.contains(it))
            };
            let store_row = |station: usize, day: Day, batch: &Batch, row: usize| {
                let series = &mut records[station][variable_index];
                let first_index = series.get_index(day);
                for (offset, kind) in kinds.iter().enumerate() {
                    let cell = batch.rows.columns[schema.key_len() + offset].values[row];
                    if cell != NULL {
                        series.values[first_index + offset] = kind.to_f64(cell);
                    }
                }
            };
            let query = create_query(table, days, &keys, variable.columns.clone());
            visit_rows(table, &query, cancellation, find_station, store_row)?;
        }
        Ok(records)
    }

    /// Returns a filter that passes at least the loaded stations of `chunk`.
    fn create_key_filter(&self, chunk: &Chunk) -> KeyFilter {
        if is_keyed_by_date(&self.group.variables[0].table) {
            return self.keys.clone();
        }
        let keys = chunk.loaded.iter().map(|&index| self.stations[index].first_key.clone());
        match keys.clone().min().zip(keys.clone().max()) {
            Some((low, high)) if chunk.loaded.len() > MAX_LISTED_KEYS => {
                KeyFilter::range(Included(low), Included(high))
            }
            _ => KeyFilter::of(keys),
        }
    }
}

pub(super) fn check_cancellation(cancellation: &CancellationToken) -> Result<()> {
    let to_error = |cancelled| daybook_results::Error::Producer(Box::new(cancelled));
    Ok(cancellation.check().map_err(to_error)?)
}

/// Returns a query for the key columns, and then `value_columns`.
fn create_query(
    table: &Table,
    days: DayRange,
    keys: &KeyFilter,
    value_columns: impl IntoIterator<Item = usize>,
) -> Query {
    let columns = (0..table.schema().key_len()).chain(value_columns).collect();
    Query { days, keys: keys.clone(), columns: Some(columns), ..Query::default() }
}

/// Calls `visit` with the station, day, batch and index of each row of `query`, in day order.
/// `resolve` maps a formatted key and its first value to a station, or to `None` to skip its rows.
fn visit_rows(
    table: &Table,
    query: &Query,
    cancellation: &CancellationToken,
    mut resolve: impl FnMut(&str, Value) -> Option<usize>,
    mut visit: impl FnMut(usize, Day, &Batch, usize),
) -> Result<()> {
    let (schema, is_keyed_by_date) = (table.schema(), is_keyed_by_date(table));
    // Consecutive batches usually share a dictionary, so each of its entries is resolved once.
    let (mut dictionary, mut cache) = (Arc::<StringDictionary>::default(), Vec::new());
    for batch in table.scan(query)? {
        check_cancellation(cancellation)?;
        let batch = batch?;
        let keys = &batch.rows.columns[0];
        let strings = keys.strings.as_ref().filter(|_| schema.key_len() == 1);
        if let Some(strings) = strings.filter(|strings| !Arc::ptr_eq(strings, &dictionary)) {
            (dictionary, cache) = (strings.clone(), vec![None; strings.len()]);
        }
        for (row, day) in batch.row_days().enumerate() {
            let station = match strings.and_then(|_| cache.get_mut(keys.values[row] as usize)) {
                Some(cached) => *cached.get_or_insert_with(|| {
                    resolve(keys.text(row).unwrap_or_default(), keys.value(row))
                }),
                None if is_keyed_by_date && keys.values[row] == i64::from(day) => {
                    resolve(SOLE_STATION, keys.value(row))
                }
                None => resolve(&schema.format_key(&batch.rows.row(row)), keys.value(row)),
            };
            if let Some(station) = station {
                visit(station, day, &batch, row);
            }
        }
    }
    Ok(())
}
