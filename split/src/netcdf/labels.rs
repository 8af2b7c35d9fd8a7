//! Formats the coordinate values of a dimension for output names.

use super::file::NetCdfFile;
use super::metadata::Attributes;
use crate::Result;
use crate::calendar::{Calendar, DateTime};
use crate::value::KeyValue;

/// Returns the coordinate's values, unpacked and with times decoded, or zero-based indexes if it
/// has no usable coordinate.
pub(super) fn read_labels(file: &mut dyn NetCdfFile, dimension: usize) -> Result<Vec<KeyValue>> {
    let metadata = file.metadata();
    let len = metadata.dimensions[dimension].len;
    let coordinate = metadata.get_coordinate(metadata.find_labeled_dimension(dimension));
    let indexes = || (0..len as i64).map(KeyValue::from_integer).collect();
    let Some(variable) =
        coordinate.filter(|&index| metadata.variables[index].dimensions.len() == 1)
    else {
        return Ok(indexes());
    };
    let attributes = metadata.variables[variable].attributes.clone();
    let Some(mut values) = file.read_values(variable)?.filter(|values| values.len() as u64 == len)
    else {
        return Ok(indexes());
    };
    let get_number = |name| attributes.get(name).and_then(|text| text.parse::<f64>().ok());
    if let packing @ ((Some(_), _) | (_, Some(_))) =
        (get_number("scale_factor"), get_number("add_offset"))
    {
        for value in &mut values {
            if let Some(raw_value) = value.number {
                *value = KeyValue::from_float(
                    raw_value * packing.0.unwrap_or(1.0) + packing.1.unwrap_or(0.0),
                );
            }
        }
    }
    Ok(decode_times(&values, &attributes).unwrap_or(values))
}

/// Formats CF times as `YYYY-MM-DDTHH:MM`, with seconds only if any value has them.
fn decode_times(values: &[KeyValue], attributes: &Attributes) -> Option<Vec<KeyValue>> {
    let units = attributes.get("units")?.to_ascii_uppercase();
    let (unit, epoch) = units.split_once(" SINCE ")?;
    let unit = match unit.trim().trim_end_matches('S') {
        "DAY" | "D" => 86_400.0,
        "HOUR" | "HR" | "H" => 3600.0,
        "MINUTE" | "MIN" => 60.0,
        "SECOND" | "SEC" | "" => 1.0,
        "MILLISECOND" => 1e-3,
        "MICROSECOND" => 1e-6,
        "NANOSECOND" => 1e-9,
        _ => return None,
    };
    let calendar =
        Calendar::from_name(attributes.get("calendar").map_or("standard", String::as_str))?;
    let epoch = parse_time(epoch.trim())?;
    let time = |value: &KeyValue| {
        let seconds = value.number.filter(|number| number.is_finite())? * unit;
        calendar.add_seconds(epoch, seconds.round() as i64)
    };
    let times: Vec<DateTime> = values.iter().map(time).collect::<Option<_>>()?;
    let has_seconds = times.iter().any(|time| time.second % 60 != 0);
    let format_time = |DateTime { year, month, day, second }| {
        let (hour, minute) = (second / 3600, second / 60 % 60);
        let seconds = if has_seconds { format!(":{:02}", second % 60) } else { String::new() };
        KeyValue::from_text(format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}{seconds}"))
    };
    Some(times.into_iter().map(format_time).collect())
}

/// Parses `1900-1-1`, `1970-01-01T00:00:00Z` or `1992-10-8 15:15:42.5 -6:00`, and converts it to
/// UTC.
fn parse_time(text: &str) -> Option<DateTime> {
    let text = text.trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches('Z');
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let rest = rest.trim();
    let (time_of_day, zone) = rest.split_at(rest.find(['+', '-', ' ']).unwrap_or(rest.len()));
    let parse_seconds = |time_of_day: &str| {
        let components = time_of_day.split_terminator(':').zip([3600.0, 60.0, 1.0]);
        let seconds =
            components.map(|(component, unit)| Some(component.parse::<f64>().ok()? * unit));
        seconds.sum::<Option<f64>>().filter(|seconds| *seconds <= 86_400.0).map(|sum| sum as i64)
    };
    let utc_offset = parse_seconds(zone.trim_start_matches(['+', '-', ' ']))?;
    let second =
        parse_seconds(time_of_day)? + if zone.contains('-') { utc_offset } else { -utc_offset };
    let mut components =
        date.split('-').map(|component| component.parse::<u32>().ok().map(i64::from));
    let (year, month) = (components.next()??, components.next().unwrap_or(Some(1))?);
    Some(DateTime { year, month, day: components.next().unwrap_or(Some(1))?, second })
}
