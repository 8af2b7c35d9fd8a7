//! The schemas of NOAA's tables, and the test for whether a stored table is one of them.

pub(crate) mod daily;
mod descriptions;
pub(crate) mod hourly;
pub(super) mod own_stations;
mod reference;

use std::collections::BTreeSet;

use daybook_store::{Day, DayRange, KeyFilter, Kind, MICROS_PER_DAY, NULL, Rows, Schema, Table};

pub use self::descriptions::describe_table;
pub use self::reference::*;
use crate::Result;
use crate::ingest::schema::{has_columns, starts_with_columns};

/// The kinds of table that NOAA's imports write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NoaaTable {
    /// One of [`hourly::ELEMENTS`].
    Hourly,
    /// A GHCN-Daily element.
    Daily,
    /// One of the tables in `reference`.
    Reference,
}

/// The kind of NOAA table whose name, cadence and columns `table` has, if any.
pub(crate) fn classify_table(table: &Table) -> Option<NoaaTable> {
    classify_schema(table.name(), table.is_daily(), table.schema())
}

/// Whether `table` has the name, cadence and columns of one of NOAA's tables.
pub fn is_noaa_table(table: &Table) -> bool {
    classify_table(table).is_some()
}

/// Like [`classify_table`], for a table that may not exist yet.
pub(crate) fn classify_schema(name: &str, is_daily: bool, schema: &Schema) -> Option<NoaaTable> {
    let (kind, expected) = match (is_daily, name) {
        // A user's columns may follow NOAA's.
        (false, STATIONS) => {
            let has_noaa_columns = starts_with_columns(schema, &stations_schema().ok()?);
            return has_noaa_columns.then_some(NoaaTable::Reference);
        }
        (false, STATION_DETAILS) => (NoaaTable::Reference, details_schema()),
        (false, COUNTRIES) => (NoaaTable::Reference, countries_schema()),
        (false, SOURCES) => (NoaaTable::Reference, sources_schema().map_err(Into::into)),
        (false, SELECTED_VARIABLES) => (NoaaTable::Reference, selected_variables_schema()),
        (false, STATION_CODES) => (NoaaTable::Reference, station_codes_schema()),
        (false, _) => return None,
        (true, name) => match hourly::ELEMENTS.iter().find(|element| element.table == name) {
            Some(element) => (NoaaTable::Hourly, element.schema()),
            None => (NoaaTable::Daily, daily::Element::new(name.as_bytes())?.schema()),
        },
    };
    has_columns(schema, &expected.ok()?).then_some(kind)
}

/// Whether `table` is a daily table of any source.
pub(crate) fn is_source_table(table: &Table) -> bool {
    table.is_daily() && classify_table(table).is_some()
}

/// Whether `table` is one of NOAA's reference tables, and not a user's table of the same name.
pub(crate) fn is_noaa_reference(table: &Table) -> bool {
    classify_table(table) == Some(NoaaTable::Reference)
}

/// Pairs two versions of a table. An absent version becomes an empty table.
pub(crate) fn pair_versions(old: Option<Table>, new: Option<Table>) -> Option<(Table, Table)> {
    let empty = old.as_ref().or(new.as_ref())?.emptied();
    Some((old.unwrap_or_else(|| empty.clone()), new.unwrap_or(empty)))
}

/// The days on which two versions of a daily table differ, found without reading rows. For
/// `corrections` and `station_details`, the days that the differing rows refer to.
pub(crate) fn find_changed_days(old: Option<Table>, new: Option<Table>) -> Result<BTreeSet<Day>> {
    let mut days = BTreeSet::new();
    let Some((old, new)) = pair_versions(old, new) else { return Ok(days) };
    let time_kind = if new.name() == STATION_DETAILS { Kind::Timestamp } else { Kind::Date };
    for (old, new) in old.changed_partitions(&new, DayRange::ALL)? {
        if let Some(day) = new.day() {
            days.insert(day);
            continue;
        }
        for batch in old.diff(&new, &KeyFilter::all())? {
            let batch = batch?;
            for rows in [&batch.from, &batch.to] {
                days.extend(iter_days(new.table(), rows, time_kind));
            }
        }
    }
    Ok(days)
}

/// The days in the columns of type `time_kind`.
fn iter_days(table: &Table, rows: &Rows, time_kind: Kind) -> impl Iterator<Item = Day> {
    let unit = if time_kind == Kind::Timestamp { MICROS_PER_DAY } else { 1 };
    let columns =
        table.schema().kinds().zip(&rows.columns).filter(move |(kind, _)| *kind == time_kind);
    let cells = columns.flat_map(|(_, cells)| &cells.values).filter(|&&cell| cell != NULL);
    cells.filter_map(move |cell| Day::from_number(cell.div_euclid(unit)))
}
