//! A file of corrections: a date, a key and the values to set, in each row.

mod findings;

use std::collections::BTreeMap;

use daybook_store::{Action, DayRange, Fix, Kind, Row, Snapshot, Table, Value};

use self::findings::{FINDING_COLUMNS, read_findings};
use super::frame::{Frame, iter_texts};
use super::{KnownKeys, TableSource, load};
use crate::ingest::csv::is_blank;
use crate::{Cause, Error, Options, Result};

const DATE: &[&str] = &["date", "day", "commit_date"];
/// Annotation columns, which are ignored unless the table has them. Any other unknown column is
/// rejected, since it may be misspelled.
const IGNORED_COLUMNS: &[&str] =
    &["commit_hash", "comment", "comments", "note", "notes", "reason", "remark", "remarks", "why"];
/// Each row becomes a [`Fix`] in memory.
const MAX_BYTES: usize = 64 << 20;

/// The content of a file of corrections.
#[derive(Debug, Default)]
pub struct Corrections {
    /// By table.
    pub fixes: BTreeMap<String, Vec<Fix>>,
    /// The number of findings that were skipped as they are of another table than the requested one.
    pub other_table_count: u64,
    /// The number that were skipped as they report an unknown station.
    pub unknown_station_count: u64,
}

impl Corrections {
    fn push(&mut self, table: &Table, fix: Fix) {
        self.fixes.entry(table.name().to_owned()).or_default().push(fix);
    }
}

/// Reads the findings of a quality check, or a list of corrections to `table`. In a list, an empty
/// cell keeps the stored value, and the word `NULL` clears it.
pub fn read_fixes(
    list: TableSource,
    snapshot: &Snapshot,
    table: Option<&Table>,
) -> Result<Corrections> {
    // Unlike a line of data, a correction must never be skipped.
    let frame = load_frame(list, table).map_err(|error| match error {
        Error::BadLine { location, cause } => {
            Error::InvalidFile { file: location.to_string(), cause }
        }
        other => other,
    })?;
    let is_findings = FINDING_COLUMNS.iter().all(|name| frame.find(&[name]).is_ok());
    match table {
        Some(table) if !is_findings || table.schema().column("column").is_ok() => {
            let keys = KnownKeys::load(snapshot, Some(table), &table.schema().columns()[0].name)?;
            read_list(&frame, table, &keys)
        }
        _ => read_findings(&frame, snapshot, table),
    }
}

/// The header has the key of `table`, or else the columns of findings.
fn load_frame(list: TableSource, table: Option<&Table>) -> Result<Frame> {
    let load_with_header = |list, names: &[String]| {
        let too_long = format!(
            "the corrections take over {} MiB; split them into several files",
            MAX_BYTES >> 20
        );
        let (limit, options) = (Some((MAX_BYTES, too_long, None)), Options::default());
        Ok(load(list, names, limit, &options, &std::env::temp_dir())?.0)
    };
    let finding_names = FINDING_COLUMNS.map(String::from);
    let Some(schema) = table.map(Table::schema) else {
        return load_with_header(list, &finding_names);
    };
    let key_names =
        Vec::from_iter(schema.columns()[..schema.key_len()].iter().map(|it| it.name.clone()));
    match list {
        TableSource::File(path) if key_names != ["station"] && path.is_file() => {
            load_with_header(TableSource::File(path.clone()), &finding_names)
                .or_else(|_| load_with_header(TableSource::File(path), &key_names))
        }
        list => load_with_header(list, &key_names),
    }
}

/// Calls `visit` with the line number, the location and the cells of each row.
fn for_each_row(
    frame: &Frame,
    mut visit: impl FnMut(u64, String, &[&str]) -> Result<(), Cause>,
) -> Result<()> {
    for chunk in &frame.chunks {
        let texts = frame.fields.iter().map(|field| frame.read_texts(chunk, field));
        let texts: Vec<_> = texts.collect::<Result<_>>()?;
        let mut cells: Vec<_> = texts.iter().map(iter_texts).collect();
        for line in frame.read_lines(chunk)? {
            let origin = format!("{}, {}", frame.origin.file, frame.origin.format_row_name(line));
            let row: Vec<&str> = cells.iter_mut().filter_map(Iterator::next).collect();
            visit(line, origin.clone(), &row)
                .map_err(|cause| Error::InvalidFile { file: origin, cause })?;
        }
    }
    Ok(())
}

fn read_list(frame: &Frame, table: &Table, keys: &KnownKeys) -> Result<Corrections> {
    let (schema, columns) = (table.schema(), table.schema().columns());
    let date = table.is_daily().then(|| frame.find(DATE)).transpose()?;

    let key = columns[..schema.key_len()].iter().map(|column| frame.find(&[&column.name]));
    let key = key.collect::<Result<Vec<_>>>()?;
    let mut set = Vec::new();
    for (index, field) in frame.fields.iter().enumerate() {
        let column = columns.iter().position(|column| field.has_name(&column.name));
        // pandas and R write their row numbers in a first column without a name.
        let is_ignored =
            IGNORED_COLUMNS.contains(&&*field.name) || field.index == 0 && field.is_unnamed();
        if Some(index) != date && !key.contains(&index) && (column.is_some() || !is_ignored) {
            let column = column.map_or_else(|| schema.column(&field.name), Ok);
            set.push((index, column.map_err(|unknown| frame.reject(unknown.to_string()))?));
        }
    }
    if set.is_empty() || frame.chunks.is_empty() {
        return Err(frame.reject("the file has no values to set".into()));
    }

    let mut seen = BTreeMap::new();
    let mut fix = |line: u64, cells: &[&str]| {
        let value = |field: usize, column: usize| {
            let (cell, field) = (cells[field], &frame.fields[field]);
            let normalized = if column == 0 { keys.normalize_cell(cell)? } else { None };
            let value =
                field.parse_value(normalized.as_deref().unwrap_or(cell), columns[column].kind);
            value.map(Value::into_owned).map_err(|cause| format!("in {}, {cause}", field.name))
        };
        let day = date.map(|date| frame.fields[date].parse_day(cells[date])).transpose()?;
        let key = key.iter().enumerate().map(|(column, &field)| value(field, column));
        let key: Row = key.collect::<Result<_, _>>()?;
        let mut values = BTreeMap::new();
        for &(field, column) in &set {
            let new = match cells[field] {
                cell if cell.eq_ignore_ascii_case("null") => Value::Null,
                cell if cell.is_empty()
                    || columns[column].kind != Kind::Text && is_blank(cell.as_bytes()) =>
                {
                    continue;
                }
                _ => value(field, column)?,
            };
            let (first, first_value) =
                seen.entry((day, key.clone(), column)).or_insert((line, new.clone()));
            if *first_value != new {
                let (first, name) = (frame.origin.format_row_name(*first), &columns[column].name);
                return Err(format!("{first} sets a different {name} for the same row"));
            }
            values.insert(column, new);
        }
        if values.is_empty() {
            return Err(
                "the row sets nothing: an empty cell keeps a value, and NULL empties it".into()
            );
        }
        Ok(Fix::new(day.map_or(DayRange::ALL, DayRange::only), key, Action::Set(values)))
    };

    let mut corrections = Corrections::default();
    for_each_row(frame, |line, origin, cells| {
        corrections.push(table, Fix { origin: Some(origin), ..fix(line, cells)? });
        Ok(())
    })?;
    Ok(corrections)
}
