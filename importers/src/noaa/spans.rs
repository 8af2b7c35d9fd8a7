//! The first and last day on which a station has a source row. Corrections do not count.
//!
//! Every operation that can move a span states what it knows as a [`SpanQuery`], and
//! [`find_spans`] reads the rest from the tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use daybook_store::{Day, DayRange, KeyFilter, Query, Table, Transaction};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::tables::is_source_table;
use crate::Result;

/// The factor by which the scanned windows grow in each round.
const WINDOW_GROWTH: i32 = 4;

/// What is known of one station's span without reading rows.
pub(crate) struct SpanQuery<'a> {
    pub station: &'a str,
    /// The days to search. `None` if the station has no rows.
    pub bounds: Option<DayRange>,
    /// A range within `bounds` with a row on its first and on its last day.
    pub known: Option<DayRange>,
}

/// The smallest range that contains all `ranges`.
pub(crate) fn cover_ranges(ranges: impl IntoIterator<Item = DayRange>) -> Option<DayRange> {
    ranges.into_iter().reduce(DayRange::cover)
}

/// The span of each query's station over the daily tables of all sources. It reads nothing for a
/// query whose `known` equals its `bounds`.
pub(crate) fn find_spans(
    transaction: &Transaction,
    queries: Vec<SpanQuery>,
) -> Result<Vec<Option<DayRange>>> {
    let mut tables = Vec::new();
    if !queries.iter().all(SpanQuery::is_resolved) {
        for name in transaction.table_names() {
            tables.extend(Some(transaction.table(&name)?).filter(is_source_table));
        }
    }
    // The largest table resolves most ends, which the others then skip.
    tables.sort_by_key(|table| Reverse(table.row_count()));
    let names = Vec::from_iter(tables.iter().map(Table::name));
    find_spans_in(transaction, &names, queries)
}

/// Like [`find_spans`], over the tables named. It scans inwards from both ends of `bounds` in
/// growing windows, so the rows read are proportional to how far an end has moved.
pub(crate) fn find_spans_in(
    transaction: &Transaction,
    table_names: &[&str],
    mut queries: Vec<SpanQuery>,
) -> Result<Vec<Option<DayRange>>> {
    let mut pending: Vec<&mut SpanQuery> = queries.iter_mut().collect();
    pending.retain(|query| !query.is_resolved());
    if !pending.is_empty() {
        // Windows would otherwise grow across the days that a rewind has removed.
        let spans = table_names.iter().map(|name| find_source_span(transaction, name));
        let span = cover_ranges(spans.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        for query in &mut pending {
            let possible = query.bounds.zip(span).map(|(bounds, span)| bounds.intersect(span));
            let possible = possible.filter(|days| !days.is_empty());
            query.bounds = cover_ranges(possible.into_iter().chain(query.known));
        }
    }
    let mut window_len = 1;
    loop {
        pending.retain(|query| !query.is_resolved());
        if pending.is_empty() {
            return Ok(queries.into_iter().map(|query| query.known).collect());
        }
        for name in table_names {
            scan_windows(transaction, name, &mut pending, window_len)?;
        }
        pending.iter_mut().for_each(|query| query.exclude_windows(window_len));
        window_len *= WINDOW_GROWTH;
    }
}

/// The days of a table's source rows. Only corrections at its ends or beyond are read.
fn find_source_span(transaction: &Transaction, name: &str) -> Result<Option<DayRange>> {
    let DayRange { from, to } = transaction.table(name)?.span().unwrap_or(DayRange::only(Day::MIN));
    let before = transaction.source_table(name, DayRange { from: Day::MIN, to: from })?;
    let after = transaction.source_table(name, DayRange { from: to, to: Day::MAX })?;
    Ok(cover_ranges(before.span().into_iter().chain(after.span())))
}

/// Extends each query's `known` by the rows that one table has in its current windows.
fn scan_windows(
    transaction: &Transaction,
    table_name: &str,
    queries: &mut [&mut SpanQuery],
    window_len: i32,
) -> Result<()> {
    // Queries whose windows lie in one block share a scan.
    let mut blocks = BTreeMap::<Day, (DayRange, Vec<usize>)>::new();
    for (index, query) in queries.iter().enumerate() {
        for window in query.iter_windows(window_len) {
            let block_start = get_aligned_block(window.from, window_len).from;
            let (days, indexes) = blocks.entry(block_start).or_insert((window, Vec::new()));
            *days = days.cover(window);
            indexes.push(index);
        }
    }
    let Some(all_days) = cover_ranges(blocks.values().map(|&(days, _)| days)) else {
        return Ok(());
    };
    let table = transaction.source_table(table_name, all_days)?;
    let scan_block = |(days, indexes): &(DayRange, Vec<usize>)| {
        scan_stations(&table, *days, indexes.iter().map(|&index| (index, &*queries[index])))
    };
    let found: Vec<_> =
        blocks.par_iter().map(|(_, block)| scan_block(block)).collect::<Result<_>>()?;
    for (index, days) in found.into_iter().flatten() {
        queries[index].known = cover_ranges(queries[index].known.into_iter().chain([days]));
    }
    Ok(())
}

/// By query index, from the first to the last of `days` on which `table` has a row in its bounds.
fn scan_stations<'a>(
    table: &Table,
    days: DayRange,
    queries: impl Iterator<Item = (usize, &'a SpanQuery<'a>)>,
) -> Result<FxHashMap<usize, DayRange>> {
    let mut found = FxHashMap::<usize, DayRange>::default();
    if table.span().is_none_or(|span| span.intersect(days).is_empty()) {
        return Ok(found);
    }
    let mut by_station = FxHashMap::<&str, Vec<(usize, DayRange)>>::default();
    for (index, query) in queries {
        by_station.entry(query.station).or_default().extend(query.bounds.map(|days| (index, days)));
    }
    let keys = KeyFilter::of(by_station.keys().copied());
    for batch in table.scan(&Query { days, keys, columns: Some(vec![0]), ..Query::default() })? {
        let batch = batch?;
        for (row, day) in batch.row_days().enumerate() {
            let station = batch.rows.columns[0].text(row).unwrap_or_default();
            let matching = by_station.get(station).into_iter().flatten();
            for &(index, _) in matching.filter(|(_, bounds)| bounds.contains(day)) {
                let day = DayRange::only(day);
                found.entry(index).and_modify(|days| *days = days.cover(day)).or_insert(day);
            }
        }
    }
    Ok(found)
}

impl SpanQuery<'_> {
    fn is_resolved(&self) -> bool {
        self.bounds == self.known
    }

    /// The unverified days in the block at each end of `bounds`.
    fn iter_windows(&self, window_len: i32) -> impl Iterator<Item = DayRange> {
        let known = self.known;
        let windows = self.bounds.into_iter().flat_map(move |bounds| {
            let head = known.map_or(Some(bounds), |known| {
                (bounds.from < known.from).then(|| DayRange { to: known.from.plus(-1), ..bounds })
            });
            let tail = known.map_or(Some(bounds), |known| {
                (known.to < bounds.to).then(|| DayRange { from: known.to.plus(1), ..bounds })
            });
            [(head, bounds.from), (tail, bounds.to)]
                .map(|(days, end)| Some(days?.intersect(get_aligned_block(end, window_len))))
        });
        windows.flatten()
    }

    /// Narrows `bounds` once all tables have been scanned in the current windows.
    fn exclude_windows(&mut self, window_len: i32) {
        let remaining = self.bounds.map(|DayRange { from, to }| DayRange {
            from: get_aligned_block(from, window_len).to.plus(1),
            to: get_aligned_block(to, window_len).from.plus(-1),
        });
        // `remaining` may be inverted: each end then still stops at that of `known`.
        self.bounds =
            cover_ranges(remaining.into_iter().chain(self.known)).filter(|days| !days.is_empty());
    }
}

/// The block of `len` days that contains `day`, with blocks counted from [`Day::MIN`].
fn get_aligned_block(day: Day, len: i32) -> DayRange {
    let from = day.plus(-((day.number() - Day::MIN.number()) % len));
    DayRange { from, to: from.plus(len - 1) }
}
