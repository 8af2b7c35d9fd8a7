//! A user's rows and columns in `stations`. The user's columns follow NOAA's.

use daybook_store::{Changes, DayRange, KeyFilter, Row, Schema, Transaction, Value};

use super::is_noaa_reference;
use super::reference::{FIRST_REPORT, LAST_REPORT, STATIONS, stations_schema};
use crate::{Error, Result};

/// Gives a user's `stations` table NOAA's columns, and returns the schema that the table must have.
pub(crate) fn adopt_stations_table(transaction: &Transaction) -> Result<Schema> {
    let noaa = stations_schema()?;
    let Some(table) = transaction.find_table(STATIONS)? else { return Ok(noaa) };
    if is_noaa_reference(&table) {
        return Ok(table.schema().clone());
    }
    let (mut columns, mut is_compatible) = (noaa.columns().to_vec(), !table.is_daily());
    for own in table.schema().columns() {
        match noaa.column(&own.name) {
            // Imports remove a row whose span has no data, so the spans must be their own.
            Ok(index) => {
                let has_unit = own.unit.is_none() || own.unit == columns[index].unit;
                is_compatible &= has_unit && index < FIRST_REPORT;
            }
            Err(_) => columns.push(own.clone()),
        }
    }
    let schema = Schema::new(columns, 1, noaa.leaf_size())?;
    if !is_compatible || !schema.covers(table.schema()) {
        return Err(Error::SchemaMismatch(STATIONS.into()));
    }
    transaction.change_schema(STATIONS, &schema)?;
    Ok(schema)
}

/// Extends `changes`, which have NOAA's columns, by the stored values of the user's. A removed
/// station that has such values only loses its span.
pub(crate) fn keep_own_columns(transaction: &Transaction, changes: Changes) -> Result<Changes> {
    let noaa_len = LAST_REPORT + 1;
    let table = transaction.find_table(STATIONS)?;
    let Some(table) = table.filter(|table| table.schema().columns().len() > noaa_len) else {
        return Ok(changes);
    };
    let source = transaction.source_table(STATIONS, DayRange::ALL)?.reference_partition();
    let stored = source.rows(&KeyFilter::all())?.to_values();
    let find_stored = |row: &Row| {
        stored.binary_search_by(|other| other[0].cmp(&row[0])).ok().map(|index| &stored[index])
    };
    let (mut upserts, mut removals) = (changes.upserts.to_values(), Vec::new());
    for row in &mut upserts {
        let own_values = find_stored(row).into_iter().flat_map(|stored| &stored[noaa_len..]);
        row.extend(own_values.cloned());
        row.resize(table.schema().columns().len(), Value::Null);
    }
    for mut row in changes.removals.to_values().iter().filter_map(find_stored).cloned() {
        if row[noaa_len..].iter().all(|value| *value == Value::Null) {
            removals.push(row);
        } else {
            row[FIRST_REPORT..noaa_len].fill(Value::Null);
            upserts.push(row);
        }
    }
    upserts.sort();
    Ok(Changes { upserts: table.schema().rows(&upserts), removals: table.schema().rows(&removals) })
}
