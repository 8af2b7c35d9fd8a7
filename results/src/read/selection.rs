//! Resolves station and column names from user input to the store's queries.

use daybook_store::{DayRange, Error, KeyFilter, Query, Schema, Snapshot, Table, Value};

use super::commit_columns::{COMMIT_DATE, COMMIT_HASH};
use crate::Result;

/// The reference table that lists the stations of all tables.
const STATIONS: &str = "stations";

/// A subset of a table's stations and columns. The default selects all of both.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Values of the first key column.
    pub stations: Vec<String>,
    /// The requested non-key columns. The key always comes first.
    pub columns: Vec<String>,
}

impl Selection {
    /// Returns the query for these stations and columns on `days`.
    pub fn to_query(&self, snapshot: &Snapshot, table: &Table, days: DayRange) -> Result<Query> {
        let columns = Some(self.resolve_columns(table.schema())?);
        self.check_stations(&[(snapshot, table)])?;
        Ok(Query { days, keys: self.to_key_filter(table.schema())?, columns, ..Query::default() })
    }

    /// Returns the indexes of the key columns, then of the requested columns, without duplicates.
    pub fn resolve_columns(&self, schema: &Schema) -> Result<Vec<usize>> {
        if self.columns.is_empty() {
            return Ok((0..schema.columns().len()).collect());
        }
        let mut indexes: Vec<_> = (0..schema.key_len()).collect();
        for name in &self.columns {
            match schema.column(name) {
                Ok(index) if !indexes.contains(&index) => indexes.push(index),
                Ok(_) => {}
                // `history` always adds these columns.
                Err(_) if [COMMIT_HASH, COMMIT_DATE].contains(&name.as_str()) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(indexes)
    }

    /// Returns the key filter for the stations, without checking that they exist.
    pub fn to_key_filter(&self, schema: &Schema) -> Result<KeyFilter> {
        if self.stations.is_empty() {
            return Ok(KeyFilter::all());
        }
        let keys = self.stations.iter().map(|station| schema.columns()[0].kind.parse(station));
        Ok(KeyFilter::of(keys.collect::<Result<Vec<_>, _>>()?))
    }

    /// Fails on a station that is neither in the `stations` table nor in any table of `sources`. A
    /// listed station without rows is valid.
    pub fn check_stations(&self, sources: &[(&Snapshot, &Table)]) -> Result<()> {
        if self.stations.is_empty() || sources.is_empty() {
            return Ok(());
        }
        let get_key_name = |table: &Table| table.schema().columns()[0].name.clone();
        let station_lists = sources.iter().filter_map(|(snapshot, table)| {
            snapshot.find_table(STATIONS).filter(|list| get_key_name(list) == get_key_name(table))
        });
        let tables: Vec<Table> =
            station_lists.chain(sources.iter().map(|&(_, table)| table.clone())).collect();

        let mut missing_keys: Vec<&str> = self.stations.iter().map(String::as_str).collect();
        for table in &tables {
            missing_keys = find_missing_keys(table, missing_keys)?;
        }
        let Some(station) = missing_keys.first() else { return Ok(()) };
        let key_kind = if get_key_name(&tables[0]) == "station" { "station" } else { "key" };
        Err(Error::unknown(key_kind, station, list_latest_keys(&tables[0])?).into())
    }
}

/// Returns the `keys` for which `table` has no row on any day.
fn find_missing_keys<'a>(table: &Table, keys: Vec<&'a str>) -> Result<Vec<&'a str>> {
    // Even the plan of a scan for no keys reads the table.
    if keys.is_empty() {
        return Ok(keys);
    }
    let kind = table.schema().columns()[0].kind;
    let parse_key = |key: &'a str| (key, kind.parse(key).unwrap_or(Value::Null));
    let mut missing_keys: Vec<_> = keys.into_iter().map(parse_key).collect();
    let keys = KeyFilter::of(missing_keys.iter().map(|(_, key)| key.clone()));
    let mut parts = table.parts(&Query { keys, columns: Some(vec![0]), ..Query::default() })?;
    while !missing_keys.is_empty()
        && let Some(part) = parts.next()
    {
        for batch in part?.read()? {
            let found_keys =
                KeyFilter::of((0..batch.len).map(|row| batch.rows.columns[0].value(row)));
            missing_keys.retain(|(_, key)| !found_keys.contains(key));
        }
    }
    Ok(missing_keys.into_iter().map(|(text, _)| text).collect())
}

fn list_latest_keys(table: &Table) -> Result<Vec<String>> {
    let last_day = table.partitions(DayRange::ALL)?.pop().and_then(|partition| partition.day());
    let days = last_day.map_or(DayRange::ALL, DayRange::only);
    let rows =
        table.scan(&Query { days, columns: Some(vec![0]), ..Query::default() })?.into_rows()?;
    let kind = table.schema().columns()[0].kind;
    let mut keys: Vec<_> =
        (0..rows.len()).map(|row| kind.format(&rows.columns[0].value(row))).collect();
    keys.dedup();
    Ok(keys)
}
