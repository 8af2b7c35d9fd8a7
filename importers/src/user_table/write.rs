//! Builds a table's changes from the sorted rows of a file.

use daybook_store::{
    Changes, Counts, Day, KeyFilter, NULL, Partition, Rows, Schema, Transaction, Value,
};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::ColumnMapping;
use super::origin::RowOrigin;
use super::parse::ParsedRows;
use super::records::{RowDecoder, get_line};
use crate::ingest::external_sort::{Batch, SortedRecords};
use crate::ingest::removal::TableLosses;
use crate::ingest::writer::DayWriter;
use crate::noaa::reconcile::reconcile;
use crate::noaa::tables::{FIRST_REPORT, STATIONS, classify_schema};
use crate::{Options, Remedy, Replace, Result, Summary};

pub(super) fn write_table(
    transaction: &Transaction,
    name: &str,
    ParsedRows { origin, mut records, stats, stations }: ParsedRows,
    mapping: &ColumnMapping,
    options: &Options,
) -> Result<Counts> {
    let (schema, span, spans) = (&mapping.schema, stats.span, &stats.spans);
    transaction.ensure_table(name, ColumnMapping::get_cadence(&mapping.dating), schema)?;
    transaction.change_schema(name, schema)?;
    let replaces = options.replace != Replace::Nothing;
    let losses = (replaces && !options.allow_removals)
        .then(|| Mutex::new(TableLosses::new(schema, span.map(|span| span.to))));
    let decoder = RowDecoder::new(schema);
    let take_batch = |records: &mut SortedRecords<i64>| {
        let batch = records.next_batch(&|_, records| Ok(decoder.sort(&records)))?;
        check_unique_keys(&batch, &decoder, schema, &origin, span.is_some()).map_err(|error| {
            error.with_remedy(mapping.is_single_station.then_some(Remedy::SpecifyKey))
        })?;
        if let Some(mut losses) = losses.as_ref().map(Mutex::lock) {
            for row in batch.iter().flat_map(|(_, records)| decoder.split_rows(records)) {
                let group = decoder.iter_key(row).next().map(|cell| cell.to_value());
                let group = group.filter(|_| !mapping.is_single_station);
                losses.record_line(group.into(), get_line(row));
            }
        }
        Ok(batch)
    };
    // A replacement removes all selected rows of a reference table. In a daily table, it removes
    // each station's rows from its first to its last day in the file.
    let has_spans = span.is_some() && !mapping.is_single_station;
    let stations = if has_spans { KeyFilter::of(spans.keys().cloned()) } else { stations };
    let get_span = |group: &Value| match has_spans {
        true => spans.get(&group.clone().into_owned()).copied(),
        false => span,
    };
    let is_noaa_stations =
        name == STATIONS && classify_schema(name, span.is_some(), schema).is_some();
    let build_changes = |day: Option<Day>, records: &[i64], partition: &Partition| {
        let mut rows = decoder.decode(records);
        if !replaces || is_noaa_stations {
            let lines = decoder.split_rows(records).map(get_line);
            rows = fill_absent_columns(rows, lines, partition, mapping)?;
        }
        if !replaces {
            return Ok(Changes::upsert(rows));
        }
        let mut removals = partition.rows(&stations)?;
        // A station with a span has NOAA's data, which the file cannot replace.
        let is_replaced = |&row: &usize| match day {
            Some(day) => {
                get_span(&removals.columns[0].value(row)).is_some_and(|it| it.contains(day))
            }
            None => !is_noaa_stations || removals.columns[FIRST_REPORT].values[row] == NULL,
        };
        removals = removals.take(&Vec::from_iter((0..removals.len()).filter(is_replaced)));
        if let Some(losses) = &losses {
            let get_last_day = |group: &Value| Some(get_span(group)?.to);
            losses.lock().record_replacement(day, [&removals, &rows], get_last_day);
        }
        Ok(Changes { upserts: rows, removals })
    };

    let counts = if span.is_some() {
        let mut writer = DayWriter::new(transaction, options, Summary::default());
        writer.plan_writes(&[records.record_count()], size_of::<i64>() as u64);
        let edit_day = |_, day, records: &[i64], partition: &Partition| {
            build_changes(Some(day), records, partition)
        };
        writer.edit_days(records, &[name], span.filter(|_| replaces), &take_batch, &edit_day)?;
        writer.finish().rows()
    } else {
        let batch = take_batch(&mut records)?;
        transaction.edit_reference(name, |partition| build_changes(None, &batch[0].1, partition))?
    };
    if mapping.is_source_table(name) {
        let spans = spans.iter().filter_map(|(key, &days)| Some((key.text()?.to_owned(), days)));
        reconcile(transaction, &[transaction.base()], &spans.collect())?;
    }
    losses.map_or(Ok(()), |losses| losses.into_inner().check(name, options.days))?;
    Ok(counts)
}

/// Fails with the first line of `batch` that repeats the day and key of another.
fn check_unique_keys(
    batch: &Batch<i64>,
    decoder: &RowDecoder,
    schema: &Schema,
    origin: &RowOrigin,
    is_daily: bool,
) -> Result<()> {
    let duplicates = batch.par_iter().flat_map_iter(|(day, records)| {
        decoder.find_duplicates(records).map(move |rows| (day, rows))
    });
    let earliest = duplicates.min_by_key(|(_, (_, second))| get_line(second));
    let Some((day, (first, second))) = earliest else { return Ok(()) };
    let key = schema.format_key(&decoder.decode(first).row(0));
    let day = if is_daily { format!(" on {day}") } else { String::new() };
    let [first, second] = [first, second].map(|row| origin.format_row_name(get_line(row)));
    Err(origin.reject(format!("{first} and {second} have the same key: {key}{day}")))
}

/// Copies the stored values of the columns that a row's file lacks into `rows`, which are on `lines`.
fn fill_absent_columns(
    mut rows: Rows,
    lines: impl Iterator<Item = u64>,
    partition: &Partition,
    mapping: &ColumnMapping,
) -> Result<Rows> {
    let mut columns = (0..rows.columns.len()).filter(|&it| mapping.is_incomplete(it)).peekable();
    if columns.peek().is_none() || partition.is_empty() {
        return Ok(rows);
    }
    let keys = KeyFilter::of((0..rows.len()).map(|row| rows.columns[0].value(row)));
    let (stored, lines) = (partition.rows(&keys)?, Vec::from_iter(lines));
    let kept = stored.take(&find_stored_indexes(&rows, &stored, &mapping.schema));
    for column in columns {
        let values = lines.iter().enumerate().map(|(row, &line)| {
            [if mapping.is_absent(column, line) { &kept } else { &rows }.columns[column].value(row)]
        });
        let kind = mapping.schema.columns()[column].kind;
        let merged = Rows::from_values([kind], &Vec::from_iter(values)).columns.remove(0);
        rows.columns[column] = merged;
    }
    Ok(rows)
}

/// For each of `rows`, the index of the stored row with its key, or else `stored.len()`.
fn find_stored_indexes(rows: &Rows, stored: &Rows, schema: &Schema) -> Vec<usize> {
    let mut old = (0..stored.len()).peekable();
    let find = |row| {
        let order = |other: &usize| stored.compare(*other, rows, row, 0..schema.key_len());
        while old.next_if(|other| order(other).is_lt()).is_some() {}
        old.next_if(|other| order(other).is_eq()).unwrap_or(stored.len())
    };
    (0..rows.len()).map(find).collect()
}
