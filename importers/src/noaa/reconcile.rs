//! Updates `stations` after any change of rows other than an import of NOAA's files.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use daybook_store::{
    Address, CORRECTIONS, Cadence, Changes, Day, DayRange, KeyFilter, Row, Rows, Snapshot, Table,
    Transaction, Value,
};

use super::spans::{SpanQuery, cover_ranges, find_spans};
use super::station_tables::derive_details;
use super::tables::own_stations::keep_own_columns;
use super::tables::{
    FIRST_REPORT, LAST_REPORT, STATION_DETAILS, STATIONS, find_changed_days, is_noaa_reference,
    is_source_table, pair_versions, stations_schema,
};
use crate::{Error, Result};

/// A revision that the transaction's rows derive from.
struct Parent {
    stations: Rc<Rows>,
    /// The days on which the transaction's source rows may differ from the revision's.
    changed_days: BTreeSet<Day>,
}

/// Reads each distinct version of `stations` once. The parents usually share the current one.
#[derive(Default)]
struct StationReader(BTreeMap<Option<Address>, Rc<Rows>>);

impl StationReader {
    fn read(&mut self, table: &Table) -> Result<Rc<Rows>> {
        let partition = table.reference_partition();
        Ok(match self.0.entry(partition.address()) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(partition.rows(&KeyFilter::all())?.into()).clone(),
        })
    }
}

/// Makes `stations` match the transaction's rows. Each of those is a row of one of `parents`, or
/// lies within its station's range in `written`, which has a row at both ends.
///
/// Rows are read only for a span that ends on a day that differs from the parent it comes from.
pub(crate) fn reconcile(
    transaction: &Transaction,
    parents: &[&Snapshot],
    written: &BTreeMap<String, DayRange>,
) -> Result<()> {
    let schema = stations_schema()?;
    let current = match transaction.find_table(STATIONS)? {
        Some(table) if !is_noaa_reference(&table) => return Ok(()),
        Some(_) => Some(transaction.source_table(STATIONS, DayRange::ALL)?),
        None => None,
    };
    let (mut stale_details, mut changed_days) = (BTreeSet::new(), Vec::new());
    let mut is_shared = true;
    for parent in parents {
        stale_details.extend(find_changed_details(transaction, parent)?);
        changed_days.push(list_changed_source_days(transaction, parent)?);
        is_shared &= has_source_rows(parent, current.as_ref())?;
    }
    // If all have the same spans, and each day is intact in some parent, no span can move.
    let is_intact = |day| changed_days.iter().any(|days| !days.contains(day));
    let are_days_intact = changed_days.iter().flatten().all(is_intact);
    if is_shared && are_days_intact && written.is_empty() && stale_details.is_empty() {
        return Ok(());
    }
    let mut reader = StationReader::default();
    let current = current.map(|table| reader.read(&table)).transpose()?.unwrap_or_default();
    let parents = parents.iter().zip(changed_days);
    let parents = parents.map(|(snapshot, days)| Parent::load(snapshot, days, &mut reader));
    let parents: Vec<Parent> = parents.collect::<Result<_>>()?;

    let mut ids = Vec::from_iter(written.keys().map(String::as_str));
    for Parent { stations, .. } in &parents {
        let with_span = (0..stations.len()).filter(|&row| get_span(stations, row).is_some());
        ids.extend(with_span.map(|row| get_id(stations, row)));
    }
    ids.sort();
    ids.dedup();
    let current_rows = find_rows(&current, &ids);
    let parent_rows = Vec::from_iter(parents.iter().map(|it| find_rows(&it.stations, &ids)));
    let build_query = |(index, &id): (usize, _)| {
        let spans = parents.iter().zip(&parent_rows).map(|(parent, rows)| {
            (&parent.changed_days, rows[index].and_then(|row| get_span(&parent.stations, row)))
        });
        build_query(id, spans, written.get(id).copied())
    };
    let (queries, inconsistent): (Vec<_>, Vec<_>) = ids.iter().enumerate().map(build_query).unzip();

    let (mut upserts, mut removals) = (Vec::new(), Vec::new());
    for (index, span) in find_spans(transaction, queries)?.into_iter().enumerate() {
        match (span, current_rows[index]) {
            // A user added this row to one parent, so the three-way merge decides.
            (None, Some(_)) if inconsistent[index] => {}
            (None, row) => removals.extend(row.map(|row| current.row(row))),
            (_, Some(row))
                if span == get_span(&current, row) && !stale_details.contains(ids[index]) => {}
            (Some(span), _) => upserts.push((index, span)),
        }
    }
    if upserts.is_empty() && removals.is_empty() {
        return Ok(());
    }
    let stale_ids = upserts.iter().filter_map(|&(index, _)| {
        (stale_details.contains(ids[index]) || current_rows[index].is_none()).then_some(ids[index])
    });
    let mut derived = derive_details(transaction, stale_ids)?;
    let build_row = |&(index, span): &(usize, DayRange)| {
        // A revert can remove all that `station_details` had on a station that keeps some rows.
        let in_parents = parents.iter().map(|parent| &parent.stations).zip(&parent_rows);
        let mut versions = [(&current, &current_rows)].into_iter().chain(in_parents);
        let stored = versions.find_map(|(stations, rows)| Some(stations.row(rows[index]?)));
        let id = ids[index];
        let mut row = match derived.remove(id) {
            Some((row, true)) => row,
            other => {
                stored.or(other.map(|(row, _)| row)).unwrap_or_else(|| vec![id.to_owned().into()])
            }
        };
        row.resize(FIRST_REPORT, Value::Null);
        row.extend([span.from, span.to].map(Value::from));
        row
    };
    let upserts: Vec<Row> = upserts.iter().map(build_row).collect();
    let changes = Changes { upserts: schema.rows(&upserts), removals: schema.rows(&removals) };
    let changes = keep_own_columns(transaction, changes)?;
    transaction.ensure_table(STATIONS, Cadence::Reference, &schema)?;
    transaction.edit_reference(STATIONS, |_| Ok::<_, Error>(changes)).map(drop)
}

/// Also returns whether the parents' spans contradict each other, so that all days are searched.
/// `parents` gives each one's changed days and its span for `station`.
fn build_query<'a, 'p>(
    station: &'a str,
    parents: impl Iterator<Item = (&'p BTreeSet<Day>, Option<DayRange>)> + Clone,
    written: Option<DayRange>,
) -> (SpanQuery<'a>, bool) {
    let mut bounds = cover_ranges(parents.clone().filter_map(|(_, span)| span).chain(written));
    let mut known = written;
    for (changed_days, span) in parents {
        let ends = span.into_iter().flat_map(|span| [span.from, span.to]);
        let intact_ends = ends.filter(|day| !changed_days.contains(day)).map(DayRange::only);
        known = cover_ranges(intact_ends.chain(known));
        // Outside the parent's span, a row can only be on a changed day.
        let changed_ends = changed_days.first().into_iter().chain(changed_days.last());
        let possible =
            cover_ranges(changed_ends.copied().map(DayRange::only).chain(span).chain(written));
        bounds = bounds.zip(possible).map(|(a, b)| a.intersect(b)).filter(|days| !days.is_empty());
    }
    match cover_ranges(bounds.into_iter().chain(known)) == bounds {
        true => (SpanQuery { station, bounds, known }, false),
        false => (SpanQuery { station, bounds: Some(DayRange::ALL), known: None }, true),
    }
}

impl Parent {
    fn load(
        snapshot: &Snapshot,
        changed_days: BTreeSet<Day>,
        reader: &mut StationReader,
    ) -> Result<Parent> {
        let mut stations = Rc::default();
        if let Some(table) = snapshot.find_table(STATIONS).filter(is_noaa_reference) {
            stations = reader.read(&table)?;
            let corrections = snapshot.corrections(&table)?;
            if !corrections.is_empty() {
                let rows = stations.to_values().into_iter();
                let mut rows = BTreeMap::from_iter(rows.map(|row| (row[..1].to_vec(), Some(row))));
                rows.extend(corrections.into_iter().map(|it| (it.key, it.source)));
                stations =
                    table.schema().rows(&Vec::from_iter(rows.into_values().flatten())).into();
            }
        }
        Ok(Parent { stations, changed_days })
    }
}

/// Whether `stations` in `snapshot` has no corrections, and has the rows of `table`.
fn has_source_rows(snapshot: &Snapshot, table: Option<&Table>) -> Result<bool> {
    let own = snapshot.find_table(STATIONS).filter(is_noaa_reference);
    let Some((own, table)) = own.zip(table) else { return Ok(false) };
    Ok(own.reference_partition().address() == table.reference_partition().address()
        && snapshot.corrections(&own)?.is_empty())
}

/// The days on which the transaction's source rows may differ from those of `snapshot`.
fn list_changed_source_days(
    transaction: &Transaction,
    snapshot: &Snapshot,
) -> Result<BTreeSet<Day>> {
    let mut names = BTreeSet::from_iter(transaction.table_names());
    names.extend(snapshot.tables().iter().map(|table| table.name().to_owned()));
    let mut changed_days = BTreeSet::new();
    for name in names {
        // A correction hides a change of its source row, which then shows in `corrections`.
        let is_relevant = |table: &Table| name == CORRECTIONS || is_source_table(table);
        let versions = [snapshot.find_table(&name), transaction.find_table(&name)?];
        let [old, new] = versions.map(|table| table.filter(is_relevant));
        changed_days.extend(find_changed_days(old, new)?);
    }
    Ok(changed_days)
}

/// The stations whose rows in `station_details` differ between `parent` and the transaction.
fn find_changed_details(transaction: &Transaction, parent: &Snapshot) -> Result<Vec<String>> {
    let versions = [parent.find_table(STATION_DETAILS), transaction.find_table(STATION_DETAILS)?];
    let [old, new] = versions.map(|table| table.filter(is_noaa_reference));
    let mut ids = Vec::new();
    if let Some((old, new)) = pair_versions(old, new) {
        for batch in
            old.reference_partition().diff(&new.reference_partition(), &KeyFilter::all())?
        {
            let keys = batch?.keys(1);
            ids.extend((0..keys.len()).map(|row| get_id(&keys, row).to_owned()));
        }
    }
    Ok(ids)
}

/// The index in `stations` of each of `ids`. Both are in ascending order.
fn find_rows(stations: &Rows, ids: &[&str]) -> Vec<Option<usize>> {
    let mut rows = (0..stations.len()).peekable();
    let find_row = |&id: &&str| {
        while rows.next_if(|&row| get_id(stations, row) < id).is_some() {}
        rows.next_if(|&row| get_id(stations, row) == id)
    };
    ids.iter().map(find_row).collect()
}

fn get_id(stations: &Rows, row: usize) -> &str {
    stations.columns[0].text(row).unwrap_or_default()
}

fn get_span(stations: &Rows, row: usize) -> Option<DayRange> {
    let [from, to] = [FIRST_REPORT, LAST_REPORT]
        .map(|column| Day::from_number(stations.columns[column].values[row]));
    Some(DayRange { from: from?, to: to? }).filter(|span| !span.is_empty())
}
