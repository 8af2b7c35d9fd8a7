//! The stations and days of each archive that a repository stores.

use std::collections::{BTreeMap, BTreeSet};

use daybook_store::{CORRECTIONS, Day, DayRange, KeyFilter, Query, Snapshot, Table};

use crate::ingest::calendar::{day_to_year, year_to_days};
use crate::noaa::stations::StationId;
use crate::noaa::tables::{STATION_DETAILS, STATIONS, find_changed_days};
use crate::{Result, Source};

/// Calls `visit` with the station and the day of each of `source`'s rows, until it returns false.
fn for_each_row(
    source: Source,
    snapshot: &Snapshot,
    days: DayRange,
    stations: &[StationId],
    visit: &mut dyn FnMut(StationId, Day) -> bool,
) -> Result<()> {
    let keys = if stations.is_empty() {
        KeyFilter::all()
    } else {
        // An earlier release may have stored a station under its former id.
        let former_ids = Vec::from_iter(stations.iter().filter_map(|id| id.to_former()));
        KeyFilter::of(stations.iter().chain(&former_ids).map(StationId::as_str))
    };
    let query = Query { days, keys, columns: Some(vec![0]), ..Query::default() };
    for table in source.list_tables(snapshot) {
        for batch in table.scan(&query)? {
            let batch = batch?;
            // ISD and GHCNh share their tables, and differ in the form of their ids.
            let parse_row = |(row, day)| {
                Some((source.parse_station_id(batch.rows.columns[0].text(row)?)?, day))
            };
            let mut rows = batch.row_days().enumerate().filter_map(parse_row);
            if !rows.all(|(station, day)| visit(station, day)) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Counts the rows of `stations` (all if empty) on `days`, up to `limit`.
pub(super) fn count_rows(
    source: Source,
    snapshot: &Snapshot,
    days: DayRange,
    stations: &[StationId],
    limit: u64,
) -> Result<u64> {
    let mut rows = 0;
    for_each_row(source, snapshot, days, stations, &mut |_, _| {
        rows += 1;
        rows < limit
    })?;
    Ok(rows)
}

/// A stored row on `days` that is dated after the last modification of its file, which therefore
/// cannot have it. The key `None` in `modified_days` is a file with all of `stations`.
pub(super) fn find_later_row(
    source: Source,
    snapshot: &Snapshot,
    days: DayRange,
    stations: &[StationId],
    modified_days: &BTreeMap<Option<StationId>, Day>,
) -> Result<Option<(StationId, Day)>> {
    // A station's local day can begin before that day in UTC.
    let get_first_impossible_day = |modified: &Day| modified.plus(2);
    let Some(from) = modified_days.values().min().map(get_first_impossible_day) else {
        return Ok(None);
    };
    let (days, mut found) = (DayRange { from: from.max(days.from), ..days }, None);
    if !days.is_empty() {
        for_each_row(source, snapshot, days, stations, &mut |station, day| {
            let modified = modified_days.get(&Some(station)).or(modified_days.get(&None));
            if modified.is_some_and(|modified| day >= get_first_impossible_day(modified)) {
                found = Some((station, day));
            }
            found.is_none()
        })?;
    }
    Ok(found)
}

/// The stations with rows from `source`, by the year of their last report.
pub(super) fn list_stations_by_year(
    source: Source,
    snapshot: &Snapshot,
) -> Result<BTreeMap<i32, Vec<StationId>>> {
    let mut by_year = BTreeMap::<i32, Vec<StationId>>::new();
    let span = source.list_tables(snapshot).iter().filter_map(Table::span).reduce(DayRange::cover);
    let Some((span, table)) = span.zip(snapshot.find_table(STATIONS)) else { return Ok(by_year) };
    let columns = Some(vec![0, table.schema().column("last_report")?]);
    let rows = table.reference_partition().read(&Query { columns, ..Query::default() })?;
    let mut last_days = BTreeMap::new();
    last_days.extend((0..rows.len()).filter_map(|row| {
        Some((
            source.parse_station_id(rows.columns[0].text(row)?)?,
            Day::from_number(rows.columns[1].values[row])?,
        ))
    }));
    // GHCN-Daily and GHCNh share ids, so only the rows show which archive a station belongs to.
    let shares_ids = |other: Source| {
        other != source && other.parse_station_id(source.info().example_id).is_some()
    };
    if Source::ALL
        .into_iter()
        .any(|other| shares_ids(other) && !other.list_tables(snapshot).is_empty())
    {
        let mut missing_stations = std::mem::take(&mut last_days);
        for days in (day_to_year(span.from)..=day_to_year(span.to)).rev().map(year_to_days) {
            let requested: Vec<StationId> = missing_stations.keys().copied().collect();
            if !requested.is_empty() {
                for_each_row(source, snapshot, days, &requested, &mut |station, _| {
                    last_days.extend(missing_stations.remove(&station).map(|_| (station, days.to)));
                    !missing_stations.is_empty()
                })?;
            }
        }
    }
    for (station, day) in last_days {
        by_year.entry(day_to_year(day.min(span.to))).or_default().push(station);
    }
    Ok(by_year)
}

/// The days on which the data from `source` may differ between two revisions.
pub(super) fn diff_days(source: Source, old: &Snapshot, new: &Snapshot) -> Result<BTreeSet<Day>> {
    let mut days = BTreeSet::new();
    let daily = [old, new].into_iter().flat_map(|snapshot| source.list_tables(snapshot));
    let mut names: BTreeSet<String> = daily.map(|table| table.name().to_owned()).collect();
    // These tables store the source's station metadata and its version of corrected rows.
    names.extend([STATION_DETAILS, CORRECTIONS].map(String::from));
    for name in names {
        days.extend(find_changed_days(old.find_table(&name), new.find_table(&name))?);
    }
    Ok(days)
}
