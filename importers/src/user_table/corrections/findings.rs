//! The output of a quality check as corrections: a table, a row, a column and a value in each line.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use daybook_store::{Action, Day, DayRange, Fix, KeyFilter, Kind, Row, Snapshot, Table, Value};

use super::{Corrections, for_each_row};
use crate::user_table::KnownKeys;
use crate::user_table::frame::Frame;
use crate::{Cause, Result};

/// The columns by which a file of findings is recognized.
pub(super) const FINDING_COLUMNS: [&str; 3] = ["table", "column", "value"];
/// A spreadsheet keeps 15 digits, so a smaller relative difference is no edit.
const MAX_ROUNDING_ERROR: f64 = 1e-12;

/// The indexes of the fields. Others are the user's notes.
struct Fields {
    table: usize,
    date: usize,
    station: usize,
    column: usize,
    value: usize,
    /// `check` and `detail`, which a file that the user wrote may lack.
    report: [Option<usize>; 2],
}

struct FindingReader<'a> {
    frame: &'a Frame,
    fields: Fields,
    /// The line and the value that each cell has been given.
    assignments: BTreeMap<(String, Day, Row, usize), (u64, Value<'static>)>,
}

/// Reads the findings for `only_table`, or else for any table of `snapshot`. An unedited value is
/// cleared, and an edited one is set.
pub(super) fn read_findings(
    frame: &Frame,
    snapshot: &Snapshot,
    only_table: Option<&Table>,
) -> Result<Corrections> {
    let find = |name| frame.find(&[name]);
    let fields = Fields {
        table: find("table")?,
        date: find("date")?,
        station: find("station")?,
        column: find("column")?,
        value: find("value")?,
        // Without `detail`, every reported value would count as confirmed.
        report: match find("check") {
            Ok(check) => [Some(check), Some(find("detail")?)],
            Err(_) => [None, find("detail").ok()],
        },
    };
    let mut reader = FindingReader { frame, fields, assignments: BTreeMap::new() };
    let (mut corrections, mut known_keys) = (Corrections::default(), BTreeMap::new());
    for_each_row(frame, |line, origin, cells| {
        let table =
            snapshot.table(cells[reader.fields.table]).map_err(|error| error.to_string())?;
        if only_table.is_some_and(|only_table| only_table.name() != table.name()) {
            corrections.other_table_count += 1;
            return Ok(());
        }
        let keys = match known_keys.entry(table.name().to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let keys =
                    KnownKeys::load(snapshot, Some(&table), &table.schema().columns()[0].name);
                entry.insert(keys.map_err(|error| error.to_string())?)
            }
        };
        match reader.read_fix(&table, keys, line, cells)? {
            Some(fix) => corrections.push(&table, Fix { origin: Some(origin), ..fix }),
            None => corrections.unknown_station_count += 1,
        }
        Ok(())
    })?;
    Ok(corrections)
}

impl FindingReader<'_> {
    /// Returns `None` for an unknown station, which no correction resolves.
    fn read_fix(
        &mut self,
        table: &Table,
        keys: &KnownKeys,
        line: u64,
        cells: &[&str],
    ) -> Result<Option<Fix>, Cause> {
        let (Fields { date, station, column, value, report, .. }, schema) =
            (&self.fields, table.schema());
        let [check, detail] = report.map(|field| field.map_or("", |field| cells[field]));
        if check == "unknown_station" {
            return Ok(None);
        }
        let day = self.frame.fields[*date].parse_day(cells[*date])?;
        let key = parse_key(table, keys, cells[*station])?;
        let get_reported = |prefix| detail.strip_prefix(prefix)?.split(' ').next();
        if check == "future_date" {
            if get_reported("date ") != Some(&day.to_string()) {
                return Err(
                    "the date or the detail was edited, but a row in the future can only be \
                            deleted: restore this line, and import the row with its true date"
                        .into(),
                );
            }
            return Ok(Some(Fix::new(DayRange::only(day), key, Action::Delete)));
        }
        let column = schema.column(cells[*column]).map_err(|error| error.to_string())?;
        let kind = schema.columns()[column].kind;
        let new_value = match cells[*value] {
            cell if cell.eq_ignore_ascii_case("null") => Value::Null,
            cell => self.frame.fields[*value]
                .parse_value(cell, kind)
                .map_err(|it| format!("in value, {it}"))?,
        };
        let reported = get_reported("value ").and_then(|text| text.parse().ok());
        let is_unedited = reported.is_some_and(|reported| is_equal(kind, &new_value, reported));
        if let Some(reported) = reported.filter(|_| is_unedited) {
            let rows = table.on(day).and_then(|it| it.rows(&KeyFilter::of([key[0].clone()])));
            let rows = rows.map_err(|error| error.to_string())?.to_values();
            let stored = rows.iter().find(|row| row.starts_with(&key)).map(|row| &row[column]);
            // An update or a colleague may have fixed it since the check.
            if stored.is_some_and(|value| *value != Value::Null && !is_equal(kind, value, reported))
            {
                return Err(format!(
                    "the stored value is no longer {reported}: delete this line, or check again"
                ));
            }
        }
        let new_value = if is_unedited { Value::Null } else { new_value.into_owned() };
        let cell = (table.name().to_owned(), day, key.clone(), column);
        let (first_line, first_value) =
            self.assignments.entry(cell).or_insert((line, new_value.clone()));
        if *first_value != new_value {
            let (first_line, name) =
                (self.frame.origin.format_row_name(*first_line), &schema.columns()[column].name);
            return Err(format!("{first_line} sets a different {name} for the same row"));
        }
        Ok(Some(Fix::new(DayRange::only(day), key, Action::Set([(column, new_value)].into()))))
    }
}

/// A key of several columns has them separated by `, `.
fn parse_key(table: &Table, keys: &KnownKeys, text: &str) -> Result<Row, Cause> {
    let schema = table.schema();
    let mut parts = if schema.key_len() == 1 { vec![text] } else { text.split(", ").collect() };
    if parts.len() != schema.key_len() {
        return Err(format!(
            "the station {text:?} is not a key of the form {}",
            schema.key_names()
        ));
    }
    let normalized = keys.normalize_cell(parts[0])?;
    parts[0] = normalized.as_deref().unwrap_or(parts[0]);
    schema.parse_key(&parts).map_err(|error| error.to_string())
}

fn is_equal(kind: Kind, value: &Value, reported: f64) -> bool {
    let &Value::Number(cell) = value else { return false };
    let number = kind.to_f64(cell);
    number == reported || (number - reported).abs() <= MAX_ROUNDING_ERROR * reported.abs()
}
