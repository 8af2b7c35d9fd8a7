//! Moves the rows that an earlier release stored under Canada's former GHCN-Daily ids.
//!
//! Imports store only current ids, so a gust under a former id is always in the former units.

use std::collections::{BTreeMap, BTreeSet};

use daybook_store::{
    CORRECTIONS, Changes, ColumnVector, Day, DayRange, KeyFilter, NULL, Partition, Query, Rows,
    Snapshot, Table, Transaction,
};

use super::ghcn::{Element, canada};
use super::reconcile::reconcile;
use super::spans::{SpanQuery, find_spans};
use super::stations::StationId;
use super::tables::{NoaaTable, STATIONS, classify_table};
use crate::{Error, Result};

/// Columns of an element's table.
const VALUE: usize = 1;
const FLAGGED_VALUE: usize = 2;
const SFLAG: usize = 5;

/// Replaces each of `ids` that NOAA has renamed with the ids that `snapshots` have for its station,
/// or without snapshots with the current id. Nothing is replaced if `table_names` has a user's table.
pub fn resolve_station_ids(
    ids: Vec<String>,
    snapshots: &[&Snapshot],
    table_names: &[impl AsRef<str>],
) -> Result<Vec<String>> {
    let find_tables = |name| snapshots.iter().filter_map(move |snapshot| snapshot.find_table(name));
    let mut tables = table_names.iter().flat_map(|name| find_tables(name.as_ref()));
    if tables.any(|table| classify_table(&table).is_none()) {
        return Ok(ids);
    }
    let mut resolved = Vec::new();
    for id in ids {
        let mut stored_ids = BTreeSet::new();
        if let Some(alias) = StationId::find_alias(&id) {
            stored_ids.extend(snapshots.is_empty().then(|| alias.to_current().to_string()));
            let keys = KeyFilter::of([id.as_str(), alias.as_str()]);
            for table in find_tables(STATIONS).filter(has_renamed_keys) {
                let rows = table.reference_partition().rows(&keys)?;
                let row_ids = (0..rows.len()).filter_map(|row| rows.columns[0].text(row));
                stored_ids.extend(row_ids.map(String::from));
            }
        }
        match stored_ids.is_empty() {
            true => resolved.push(id),
            false => resolved.extend(stored_ids),
        }
    }
    Ok(resolved)
}

/// The other id of each of `ids` that NOAA has renamed, unless `table` is a user's. Earlier
/// revisions may have the station's rows under it.
pub fn list_station_aliases(ids: &[String], table: &Table) -> Vec<String> {
    let aliases = ids.iter().filter_map(|id| StationId::find_alias(id));
    aliases.filter(|_| has_renamed_keys(table)).map(|alias| alias.to_string()).collect()
}

/// Moves the rows, details and corrections of former ids to the current ids. If both ids have a
/// row, that of the current id is kept. Returns the number of renamed stations.
pub(crate) fn rename_stations(transaction: &Transaction) -> Result<usize> {
    let mut tables = Vec::new();
    for name in transaction.table_names() {
        tables.push(transaction.table(&name)?);
    }
    let former_ids = list_former_ids(transaction, &tables)?;
    if former_ids.is_empty() {
        return Ok(0);
    }
    for table in &tables {
        let (name, key_len) = (table.name(), table.schema().key_len());
        if classify_table(table) == Some(NoaaTable::Daily) {
            let source = transaction.source_table(name, DayRange::ALL)?;
            let partitions = source.partitions(DayRange::ALL)?;
            let days: Vec<Day> = partitions.iter().filter_map(Partition::day).collect();
            let element = Element::new(name.as_bytes());
            transaction.edit_days(name, &days, |_, rows| build_changes(rows, key_len, element))?;
        } else if has_renamed_keys(table) {
            transaction.edit_reference(name, |rows| build_changes(rows, key_len, None))?;
        }
    }
    let current_ids = Vec::from_iter(former_ids.iter().map(|id| id.to_current().to_string()));
    let queries = current_ids.iter().map(|station| SpanQuery {
        station,
        bounds: Some(DayRange::ALL),
        known: None,
    });
    let spans = find_spans(transaction, queries.collect())?;
    let spans = current_ids.iter().cloned().zip(spans).filter_map(|(id, span)| Some((id, span?)));
    reconcile(transaction, &[transaction.base()], &BTreeMap::from_iter(spans))?;
    for table in tables.iter().filter(|table| has_renamed_keys(table)) {
        transaction.move_corrections(table.name(), find_current_id)?;
    }
    Ok(former_ids.len())
}

fn has_renamed_keys(table: &Table) -> bool {
    match classify_table(table) {
        Some(NoaaTable::Reference) => table.schema().columns()[0].name == "station",
        kind => kind == Some(NoaaTable::Daily),
    }
}

fn parse_former_id(id: &str) -> Option<StationId> {
    StationId::ghcn(id.as_bytes()).filter(|id| id.has_prefix(StationId::FORMER_PREFIX))
}

fn find_current_id(id: &str) -> Option<String> {
    parse_former_id(id).map(|id| id.to_current().to_string())
}

/// The former ids that have rows, details or corrections. A merge can bring a correction alone.
fn list_former_ids(transaction: &Transaction, tables: &[Table]) -> Result<BTreeSet<StationId>> {
    let mut ids = BTreeSet::new();
    let mut add_ids = |table: &Table, keys, column: usize| {
        for batch in table.scan(&Query { keys, columns: Some(vec![column]), ..Query::default() })? {
            let keys = &batch?.rows.columns[0];
            ids.extend((0..keys.values.len()).filter_map(|row| parse_former_id(keys.text(row)?)));
        }
        Ok::<_, Error>(())
    };
    let renamed_tables = || tables.iter().filter(|table| has_renamed_keys(table));
    for table in renamed_tables().filter(|table| !table.is_daily()) {
        add_ids(table, KeyFilter::prefix(StationId::FORMER_PREFIX), 0)?;
    }
    if let Some(corrections) = transaction.find_table(CORRECTIONS)? {
        let key_column = corrections.schema().column("key")?;
        add_ids(&corrections, KeyFilter::of(renamed_tables().map(Table::name)), key_column)?;
    }
    Ok(ids)
}

/// The changes that rename the rows of `partition`, and convert them if they are of `element`.
fn build_changes(
    partition: &Partition,
    key_len: usize,
    element: Option<Element>,
) -> Result<Changes> {
    let removals = partition.rows(&KeyFilter::prefix(StationId::FORMER_PREFIX))?;
    if removals.is_empty() {
        return Ok(Changes::default());
    }
    let mut renamed = removals.clone();
    let ids = (0..removals.len()).map(|row| removals.columns[0].text(row).unwrap_or_default());
    let ids = Vec::from_iter(ids.map(|id| find_current_id(id).unwrap_or_else(|| id.to_owned())));
    renamed.columns[0] = ColumnVector::texts(ids.iter().map(|id| Some(id.as_str())));

    let existing = partition.rows(&KeyFilter::prefix(StationId::RENAMED_PREFIX))?;
    let get_key = |rows: &Rows, row: usize| {
        Vec::from_iter(rows.columns[..key_len].iter().map(|cells| cells.value(row).into_owned()))
    };
    let existing_keys = BTreeSet::from_iter((0..existing.len()).map(|row| get_key(&existing, row)));
    let mut kept_rows = Vec::from_iter(0..renamed.len());
    if !existing_keys.is_empty() {
        kept_rows.retain(|&row| !existing_keys.contains(&get_key(&renamed, row)));
    }
    if let Some(element) = element.filter(|&element| canada::is_gust(element)) {
        kept_rows.retain(|&row| convert_gust(&mut renamed, row, element));
    }
    Ok(Changes { upserts: renamed.take(&kept_rows).sorted(key_len), removals })
}

/// Converts the value in `row`. Returns false if it means that no gust was reported.
fn convert_gust(rows: &mut Rows, row: usize, element: Element) -> bool {
    let sflag = rows.columns[SFLAG].text(row).and_then(|flag| flag.chars().next());
    let column = if rows.columns[VALUE].values[row] == NULL { FLAGGED_VALUE } else { VALUE };
    let cell = &mut rows.columns[column].values[row];
    let Ok(value) = i32::try_from(*cell) else { return true };
    let converted = canada::convert_former_value(element, sflag, value);
    *cell = converted.unwrap_or(value).into();
    converted.is_some()
}
