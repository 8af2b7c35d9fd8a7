//! Dates and stations that are in no single column of the file, and the default key.

use std::ops::ControlFlow;

use arrow_array::StringArray;
use daybook_store::{Kind, Table};

use super::frame::{Frame, iter_texts};
use super::load::find_date_in_name;
use super::mapping::list_key_names;
use super::origin::{get_base_name, get_file_index};
use super::{Dating, TableOptions};
use crate::ingest::csv::{normalize_column_name, strip_zero_fraction};
use crate::{Error, Result};

const STATION: &str = "station";
const DATE: &str = "date";
const TIME: &str = "time";
/// The normalized names of a column that is the default key. Without it, a second station's file
/// would overwrite the first's.
const STATION_NAMES: [&str; 10] = [
    "station",
    "stationid",
    "stationsid",
    "stationnumber",
    "staid",
    "stn",
    "climateid",
    "site",
    "siteid",
    "stationname",
];

/// The columns that each file must have.
pub(super) fn list_required_columns(stored: Option<&Table>, options: &TableOptions) -> Vec<String> {
    let mut derived = Vec::from_iter(options.station_from_filename.then_some(STATION));
    let date_names = match &options.dating {
        Dating::Column(name) => std::slice::from_ref(name),
        Dating::Columns(names) => names,
        _ => &[],
    };
    if !matches!(options.dating, Dating::Undated | Dating::Column(_)) {
        derived.extend([DATE, TIME].into_iter().chain(find_date_key(stored)));
    }
    let mut names = list_key_names(stored, options);
    names.retain(|name| {
        let mut others = derived.iter().copied().chain(date_names.iter().map(String::as_str));
        !others.any(|other| normalize_column_name(other) == normalize_column_name(name))
    });
    names.extend_from_slice(date_names);
    names
}

/// The name of the key of `stored`, if that is a date or a time alone.
fn find_date_key(stored: Option<&Table>) -> Option<&str> {
    let schema = stored?.schema();
    let column = &schema.columns()[0];
    (schema.key_len() == 1 && matches!(column.kind, Kind::Date | Kind::Timestamp))
        .then_some(&column.name)
}

/// Adds the fields that `options` derive to `frame`. Returns equivalent options that have a key,
/// and at most one date column.
pub(super) fn add_derived_fields(
    frame: &mut Frame,
    stored: Option<&Table>,
    options: &TableOptions,
) -> Result<TableOptions> {
    let mut key = list_key_names(stored, options);
    if options.station_from_filename {
        if frame.find(&[STATION]).is_ok() {
            return Err(frame.reject(format!("the file has a column {STATION} of its own")));
        }
        let get_stem = |name: &str| get_base_name(name).split('.').next().map(String::from);
        add_file_field(frame, STATION, get_stem)?;
    }
    let choose_name = |frame: &Frame, default: &str| {
        let mut names = find_date_key(stored).into_iter().chain([default]);
        let name = names.find(|name| frame.find(&[name]).is_err());
        name.map_or_else(|| format!("observation_{default}"), String::from)
    };
    let lacks_date_key = find_date_key(stored).is_some_and(|name| frame.find(&[name]).is_err());
    let dating = match &options.dating {
        Dating::Columns(names) => {
            let index = join_date_fields(frame, names)?;
            let is_part = |name: &str| {
                names.iter().any(|part| normalize_column_name(part) == normalize_column_name(name))
            };
            let mut field = frame.fields.remove(index);
            frame.fields.retain(|other| !is_part(&other.name));
            field.name = choose_name(frame, if names.len() == 3 { DATE } else { TIME });
            key.iter_mut().filter(|name| is_part(name)).for_each(|it| it.clone_from(&field.name));
            Dating::Column(frame.fields.push_mut(field).name.clone())
        }
        Dating::FileName => {
            let name = choose_name(frame, DATE);
            add_file_field(frame, &name, |file| Some(find_date_in_name(file).ok()?.to_string()))?;
            Dating::Column(name)
        }
        Dating::Day(day) if key.is_empty() || lacks_date_key => {
            let name = choose_name(frame, DATE);
            add_file_field(frame, &name, |_| Some(day.to_string()))?;
            Dating::Column(name)
        }
        other => other.clone(),
    };
    if key.is_empty() {
        let is_numbered = |name: &&String| name.ends_with("_station_number");
        let numbered = || frame.fields.iter().map(|field| &field.name).find(is_numbered);
        let station = frame.find(&STATION_NAMES).ok().map(|index| &frame.fields[index].name);
        key.extend(station.or_else(numbered).cloned());
        if let Dating::Column(name) = &dating
            && (key.is_empty() || frame.fields[frame.find(&[name])?].has_times(frame)?)
        {
            key.push(name.clone());
        }
    }
    Ok(TableOptions { key, dating, ..options.clone() })
}

/// Adds a field whose value depends on the name of each row's file.
fn add_file_field(
    frame: &mut Frame,
    name: &str,
    get_value: impl Fn(&str) -> Option<String>,
) -> Result<usize> {
    let values = Vec::from_iter(frame.origin.files.iter().map(|file| get_value(&file.name)));
    frame.add_field(name, |frame, chunk| {
        let lines = frame.read_lines(chunk)?.into_iter();
        Ok(lines.map(|line| values[get_file_index(line)].as_deref()).collect())
    })
}

/// Adds a field with the text of a date and its time. `names` are the columns of a date and a time;
/// or of a year, a month and a day, then optionally a time, or an hour and a minute.
fn join_date_fields(frame: &mut Frame, names: &[String]) -> Result<usize> {
    let date_len = match names.len() {
        2 => 1,
        3..=5 => 3,
        count => {
            return Err(Error::Usage(format!(
                "{count} date columns are given; a date has at most a year, a month, a day, an \
                 hour and a minute"
            )));
        }
    };
    let indexes = names.iter().map(|name| frame.find(&[name])).collect::<Result<Vec<_>>>()?;
    // In a column of HHMM, `10` is ten past midnight.
    let mut has_minutes = false;
    if let &[time] = &indexes[date_len..] {
        frame.for_each_cell(&frame.fields[time], |_, cell| {
            has_minutes = !cell.contains(':') && trim_number(cell).len() > 2;
            if has_minutes { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
    }
    let index = frame.add_field(DATE, |frame, chunk| {
        let texts = indexes.iter().map(|&index| frame.read_texts(chunk, &frame.fields[index]));
        let texts: Vec<StringArray> = texts.collect::<Result<_>>()?;
        let mut columns = Vec::from_iter(texts.iter().map(iter_texts));
        let format_row = |_| {
            let cells = columns.iter_mut().filter_map(Iterator::next).map(trim_number);
            let cells = Vec::from_iter(cells);
            let date = cells[..date_len].join("-");
            Some(match cells[date_len..] {
                [""] => format!("{date} :"),
                [time] if time.contains(':') => format!("{date} {time}"),
                [time] if has_minutes && time.is_ascii() => {
                    let time = format!("{time:0>4}");
                    format!("{date} {}:{}", &time[..time.len() - 2], &time[time.len() - 2..])
                }
                [hour] => format!("{date} {hour}:00"),
                [hour, minute] => format!("{date} {hour}:{minute}"),
                _ => date,
            })
        };
        Ok((0..chunk.len).map(format_row).collect())
    })?;
    frame.fields[index].dates = frame.fields[indexes[0]].dates;
    Ok(index)
}

/// Removes the `.0` of a whole number that was saved as a float.
fn trim_number(cell: &str) -> &str {
    let cell = cell.trim();
    &cell[..strip_zero_fraction(cell.as_bytes()).len()]
}
