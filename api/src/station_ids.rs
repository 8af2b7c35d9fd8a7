//! Resolves station ids: those with surrounding whitespace, and those that NOAA has renamed.

use daybook_importers::stations::StationId;
use daybook_importers::{is_noaa_table, resolve_station_ids};
use daybook_store::{KeyFilter, Kind, Query, Snapshot, Table};

use crate::{Result, Session};

impl Session {
    /// The form of `ids` that the session's revision stores, for a read of `table_names`.
    pub(crate) fn resolve_stations(
        &self,
        ids: Vec<String>,
        table_names: &[impl AsRef<str>],
    ) -> Result<Vec<String>> {
        if ids.iter().all(|id| id.trim() == id && StationId::find_alias(id).is_none()) {
            return Ok(ids);
        }
        resolve_stations_in(ids, &[&self.get_snapshot()?], table_names)
    }
}

/// The form of `ids` that a read of NOAA's files gives.
pub(crate) fn resolve_file_stations(ids: Vec<String>) -> Result<Vec<String>> {
    resolve_stations_in(ids, &[], &[""; 0])
}

/// The form of `ids` that `snapshots` store, for a read of `table_names`.
pub(crate) fn resolve_stations_in(
    ids: Vec<String>,
    snapshots: &[&Snapshot],
    table_names: &[impl AsRef<str>],
) -> Result<Vec<String>> {
    Ok(resolve_station_ids(
        trim_unstored_ids(ids, snapshots, table_names)?,
        snapshots,
        table_names,
    )?)
}

/// Trims each of `ids`, unless it is exactly a key of one of `table_names` in `snapshots`.
pub(crate) fn trim_unstored_ids(
    mut ids: Vec<String>,
    snapshots: &[&Snapshot],
    table_names: &[impl AsRef<str>],
) -> Result<Vec<String>> {
    for id in ids.iter_mut().filter(|id| id.trim() != id.as_str()) {
        let tables = snapshots.iter().flat_map(|snapshot| select_tables(snapshot, table_names));
        if !has_key(tables, id)? {
            *id = id.trim().to_owned();
        }
    }
    Ok(ids)
}

/// The tables of `names`, each `TABLE` or `TABLE.COLUMN`. Selects all tables if there are no
/// names, or if one is not a table: a derived variable can read any table.
fn select_tables(snapshot: &Snapshot, names: &[impl AsRef<str>]) -> Vec<Table> {
    let find_table = |name: &str| {
        snapshot.find_table(name).or_else(|| snapshot.find_table(name.split_once('.')?.0))
    };
    let tables: Option<Vec<_>> = names.iter().map(|name| find_table(name.as_ref())).collect();
    tables.filter(|tables| !tables.is_empty()).unwrap_or_else(|| snapshot.tables())
}

fn has_key(tables: impl Iterator<Item = Table>, id: &str) -> Result<bool> {
    let query = Query { keys: KeyFilter::of([id]), columns: Some(vec![0]), ..Query::default() };
    for table in tables {
        // NOAA's ids have no whitespace, and a search for an absent key reads every day.
        let may_have_key = table.schema().columns()[0].kind == Kind::Text
            && table.is_local()
            && !(table.is_daily() && is_noaa_table(&table));
        if may_have_key && table.scan(&query)?.next().transpose()?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
