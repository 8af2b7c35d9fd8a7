//! ISD's raw format: fixed-width lines, parsed by position.

use std::ops::Range;
use std::sync::Arc;

use daybook_store::Day;

use super::groups::GroupValues;
use super::{AddedValues, DIRECTION, FIELDS, Worker, parse_report_kind};
use crate::ingest::calendar::number_to_day;
use crate::ingest::csv::{parse_digits, parse_signed_digits};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::{Block, Line};
use crate::noaa::hourly::{ELEMENTS, Reading, Report, minute_of_day};
use crate::noaa::stations::{Details, StationId};
use crate::{Cause, Result};

/// The part that every line has. Its first four digits give the length of the rest.
const FIXED_BYTES: usize = 105;
const STATION: Range<usize> = 4..15;
const DATE_AND_TIME: Range<usize> = 15..27;
const LATITUDE: Range<usize> = 28..34;
const LONGITUDE: Range<usize> = 34..41;
const REPORT_TYPE: Range<usize> = 41..46;
const ELEVATION: Range<usize> = 46..51;
const DEGREES: Range<usize> = 60..63;
/// In the order of [`FIELDS`]. The quality code follows each.
const VALUES: [Range<usize>; 6] = [87..92, 93..98, 99..104, 65..69, 70..75, 78..84];

/// A line's latitude, longitude and elevation, unscaled.
type RawPosition = [Option<i32>; 3];

pub(crate) fn is_line(line: &[u8]) -> bool {
    let is_signed = |field: Range<usize>| matches!(line[field.start], b'+' | b'-');
    line.len() >= ELEVATION.end
        && line[..DATE_AND_TIME.end].iter().all(u8::is_ascii_alphanumeric)
        && is_signed(LATITUDE)
        && is_signed(LONGITUDE)
}

pub(crate) fn parse(worker: &mut Worker, block: &mut Block) -> Result<()> {
    // US stations alternate between two positions, so the last two are cached.
    let mut recent_positions: [Option<(RawPosition, Arc<Details>)>; 2] = [None, None];
    block.for_each_line(|line| {
        let fixed = get_fixed_part(line)?;
        let (mut report, mut unsupported) = (parse_report(fixed)?, 0);
        if worker.reads_groups {
            let direction = DIRECTION.parse_reading(&fixed[DEGREES], fixed[DEGREES.end]);
            let added = AddedValues {
                direction: direction.ok_or_else(|| {
                    format_field_error(fixed, "wind direction", DEGREES.start..DEGREES.end + 1)
                })?,
                groups: GroupValues::from_raw(&line.text[FIXED_BYTES..])?,
            };
            unsupported = added.write_to(&mut report.readings, &fixed[REPORT_TYPE]);
        }
        let numbers =
            [LATITUDE, LONGITUDE, ELEVATION].map(|field| parse_signed_digits(&fixed[field]));
        if numbers.contains(&None) {
            return Err(format!(
                "{} is no position and elevation",
                quote_bytes(&fixed[LATITUDE.start..ELEVATION.end])
            ));
        }
        if recent_positions[0].as_ref().is_none_or(|(known, _)| *known != numbers) {
            recent_positions.swap(0, 1);
            recent_positions[0].take_if(|(known, _)| *known != numbers);
        }
        let (_, details) = recent_positions[0].get_or_insert_with(|| {
            let degrees = |thousandths: Option<i32>| thousandths.map(|n| f64::from(n) / 1000.0);
            let station_fields = Details::from_position(
                degrees(numbers[0]),
                degrees(numbers[1]),
                numbers[2].map(f64::from),
            );
            (numbers, Arc::new(station_fields))
        });
        worker.add(&mut report, unsupported, details);
        Ok(())
    })
}

fn get_fixed_part<'a>(line: Line<'a>) -> Result<&'a [u8; FIXED_BYTES], Cause> {
    let too_short = |min_count| {
        format!("the line is truncated: it has {} of {min_count} characters", line.text.len())
    };
    let fixed = line.text.first_chunk().ok_or_else(|| too_short(FIXED_BYTES))?;
    let rest =
        parse_digits(&fixed[..STATION.start]).ok_or("the line does not start with its length")?;
    // Editors strip trailing spaces, so a short line counts as truncated only at the end of a file.
    let stated = FIXED_BYTES + rest as usize;
    if line.is_unterminated && line.text.len() < stated {
        Err(too_short(stated))
    } else {
        Ok(fixed)
    }
}

fn format_field_error(line: &[u8], field_name: &str, field: Range<usize>) -> Cause {
    let (position, text) = (field.start + 1, quote_bytes(&line[field]));
    format!("the {field_name} {text} at position {position} is not valid")
}

fn parse_report(line: &[u8; FIXED_BYTES]) -> Result<Report, Cause> {
    let invalid = |field_name: &str, field| format_field_error(line, field_name, field);
    let station = StationId::isd(&line[STATION]).ok_or_else(|| invalid("station", STATION))?;
    let (day, minute) =
        parse_time(&line[DATE_AND_TIME]).ok_or_else(|| invalid("time", DATE_AND_TIME))?;
    let mut readings = [Reading::Absent; ELEMENTS.len()];
    for ((reading, field), at) in readings.iter_mut().zip(&FIELDS).zip(VALUES) {
        *reading = (field.parse_reading(&line[at.clone()], line[at.end]))
            .ok_or_else(|| invalid(field.name, at.start..at.end + 1))?;
    }
    Ok(Report { station, day, minute, kind: parse_report_kind(&line[REPORT_TYPE]), readings })
}

#[inline]
fn parse_time(text: &[u8]) -> Option<(Day, u32)> {
    let day = number_to_day(parse_digits(&text[..8])?)?;
    Some((day, minute_of_day(parse_digits(&text[8..10])?, parse_digits(&text[10..12])?)?))
}
