//! Counts the days on which each station has a value, in one parallel scan.

use std::sync::Arc;

use daybook_store::{
    Batch, Day, DayRange, DayRun, Function, KeyFilter, Kind, NULL, Query, StringDictionary, Table,
};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::column_semantics::{check_daily, find_default_column};
use crate::{Error, Result};

/// The days on which one station has a value.
#[derive(Clone, Copy)]
pub(super) struct Coverage {
    pub day_count: u32,
    pub first_day: Day,
    pub last_day: Day,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { day_count: 0, first_day: Day::MAX, last_day: Day::MIN }
    }
}

impl Coverage {
    /// Merges `other`. The two must be disjoint, except that `other` may start on `self.last_day`.
    fn merge(&mut self, other: Coverage) {
        self.day_count +=
            other.day_count - u32::from(self.day_count > 0 && self.last_day == other.first_day);
        (self.first_day, self.last_day) =
            (self.first_day.min(other.first_day), self.last_day.max(other.last_day));
    }
}

pub(super) type CoverageByStation = FxHashMap<String, Coverage>;

/// Fails unless `table` is a daily table whose first key column is text.
pub(super) fn check_table(table: &Table) -> Result<()> {
    check_daily(table)?;
    let name = table.name();
    match table.schema().columns()[0].kind {
        Kind::Text => Ok(()),
        _ => Err(Error::InvalidArgument(format!(
            "the first key column of table {name} must be a text station id"
        ))),
    }
}

/// Computes the coverage of each station in `stations` that has a value. A row counts unless its
/// value is NULL, as it is after a failed quality check. Every row of an hourly table has a value,
/// so its hour columns are not read.
pub(super) fn compute_coverage(
    table: &Table,
    stations: KeyFilter,
    days: DayRange,
) -> Result<CoverageByStation> {
    let value_index =
        table.schema().column("value").ok().or(find_default_column(table, Function::Mean).ok());
    let value_index =
        value_index.filter(|&index| table.schema().columns()[index].derived.is_none());
    let columns = std::iter::once(0).chain(value_index).collect();
    let query = Query { days, keys: stations, columns: Some(columns), bounds: Vec::new() };
    if table.schema().key_len() > 1 {
        // A station's rows for one day can span two parts, so the parts must be counted in order.
        let mut counter = CoverageCounter::default();
        for batch in table.scan(&query)? {
            counter.add(&batch?);
        }
        return Ok(counter.finish());
    }
    let counters = table.parts(&query)?.par_bridge().try_fold(
        CoverageCounter::default,
        |mut counter, part| {
            part?.read()?.iter().for_each(|batch| counter.add(batch));
            Ok(counter)
        },
    );
    counters.map(|counter| counter.map(CoverageCounter::finish)).try_reduce(
        CoverageByStation::default,
        |a, b| {
            let (mut larger, smaller) = if a.len() < b.len() { (b, a) } else { (a, b) };
            smaller
                .into_iter()
                .for_each(|(station, part)| larger.entry(station).or_default().merge(part));
            Ok(larger)
        },
    )
}

/// Counts by dictionary index, and resolves station ids only when the dictionary changes.
#[derive(Default)]
struct CoverageCounter {
    dictionary: Option<Arc<StringDictionary>>,
    by_index: Vec<Coverage>,
    /// The indices with a non-zero count. A dictionary can be much larger than its batches.
    used_indices: Vec<usize>,
    by_station: CoverageByStation,
}

impl CoverageCounter {
    fn add(&mut self, batch: &Batch) {
        let (stations, values) = (&batch.rows.columns[0], batch.rows.columns.last());
        let Some((dictionary, values)) = stations.strings.as_ref().zip(values) else { return };
        if !self.dictionary.as_ref().is_some_and(|current| Arc::ptr_eq(current, dictionary)) {
            self.flush();
            self.by_index.resize(self.by_index.len().max(dictionary.len()), Coverage::default());
            self.dictionary = Some(Arc::clone(dictionary));
        }
        let (by_index, mut start) = (&mut self.by_index[..], 0);
        for &DayRun { day, len } in &batch.days {
            let rows = stations.values[start..][..len].iter().zip(&values.values[start..]);
            start += len;
            for (&index, _) in rows.filter(|&(_, &value)| value != NULL) {
                let coverage = &mut by_index[index as usize];
                if coverage.day_count == 0 {
                    std::hint::cold_path();
                    *coverage = Coverage { day_count: 1, first_day: day, last_day: day };
                    self.used_indices.push(index as usize);
                }
                coverage.day_count += u32::from(coverage.last_day != day);
                coverage.last_day = day;
            }
        }
    }

    fn flush(&mut self) {
        let Some(dictionary) = self.dictionary.take() else { return };
        self.by_station.reserve(self.used_indices.len().saturating_sub(self.by_station.len()));
        for index in self.used_indices.drain(..) {
            let (station, partial) =
                (dictionary.get(index), std::mem::take(&mut self.by_index[index]));
            match self.by_station.get_mut(station) {
                Some(coverage) => coverage.merge(partial),
                None => drop(self.by_station.insert(station.to_owned(), partial)),
            }
        }
    }

    fn finish(mut self) -> CoverageByStation {
        self.flush();
        self.by_station
    }
}
