//! ISD's CSV format.
//!
//! A line in NOAA's canonical layout is parsed by position. Every other line, and so every error,
//! goes through the general CSV reader.

use std::ops::Range;
use std::sync::Arc;

use daybook_store::Day;

use super::groups::GroupColumns;
use super::{AddedValues, DIRECTION, FIELDS, Field, Worker, parse_report_kind};
use crate::ingest::csv::{Cells, DateParser, Layout, is_blank, parse_digits};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::Block;
use crate::noaa::column_names::{DATE, STATION};
use crate::noaa::hourly::{ELEMENTS, Reading, Report, WIND_SPEED, minute_of_day};
use crate::noaa::stations::{DetailColumns, Details, ParsedIsdId, RecentDetails, StationId};
use crate::{Cause, Result};

/// The columns with which all of NOAA's files begin.
pub(crate) const COLUMNS: [&str; 16] = [
    "STATION",
    "DATE",
    "SOURCE",
    "LATITUDE",
    "LONGITUDE",
    "ELEVATION",
    "NAME",
    "REPORT_TYPE",
    "CALL_SIGN",
    "QUALITY_CONTROL",
    "WND",
    "CIG",
    "VIS",
    "TMP",
    "DEW",
    "SLP",
];

const STATION_COLUMNS: Range<usize> = 3..7;

/// The patterns of those columns, before and after the four that describe the station.
const PREFIX_PATTERN: &[u8; 40] = br#""___________","____-__-__T__:__:00","_","#;
const SUFFIX_PATTERN: &[u8; 98] =
    br#""_____","_____","____","___,_,_,____,_","_____,_,_,_","______,_,_,_","_____,_","_____,_","_____,_""#;
/// The ranges of the values in the suffix, in the order of [`FIELDS`].
const VALUES: [Range<usize>; 6] = [70..75, 80..85, 90..95, 32..36, 41..46, 55..61];
const DEGREES: Range<usize> = 24..27;

pub(crate) fn has_element(layout: &Layout) -> bool {
    layout.has_column(&FIELDS.map(|field| field.name))
        || (layout.has_column(&["REPORT_TYPE"]) && GroupColumns::find(layout).has_groups())
}

/// Whether `cells` are a report in a file without a header.
pub(crate) fn is_row(cells: &[String]) -> bool {
    let parts = |column: usize| cells[column].split(',').count();
    cells.len() >= COLUMNS.len() && [10, 11, 12, 13, 14, 15].map(parts) == [5, 4, 4, 2, 2, 2]
}

pub(crate) struct Columns {
    layout: Layout,
    station: usize,
    date: usize,
    report_type: usize,
    fields: [Option<usize>; 6],
    groups: GroupColumns,
    details: DetailColumns,
    dates: DateParser,
    is_canonical: bool,
}

impl Columns {
    pub fn find(head: &[u8], layout: Layout) -> Result<Columns, Cause> {
        let date = layout.require_column(DATE)?;
        let mut fields = [None; 6];
        for (column, field) in fields.iter_mut().zip(&FIELDS) {
            *column = layout.find_column(&[field.name])?;
        }
        Ok(Columns {
            station: layout.require_column(STATION)?,
            date,
            report_type: layout.require_column(&["REPORT_TYPE"])?,
            fields,
            groups: GroupColumns::find(&layout),
            details: DetailColumns::find(head, &layout)?,
            dates: layout.create_date_parser(head, date),
            is_canonical: layout.separator() == b','
                && layout.names().first_chunk::<16>().is_some_and(|names| *names == COLUMNS),
            layout,
        })
    }

    /// The report in `cells`, and whether its id had lost leading zeros.
    fn parse_report(&self, cells: &Cells) -> Result<(Report, bool), Cause> {
        let cell = cells.get(self.station);
        let (station, was_restored) = match ParsedIsdId::parse(cell) {
            ParsedIsdId::Complete(id) => (id, false),
            ParsedIsdId::MissingZeros(id) => (id, true),
            ParsedIsdId::Rounded { .. } => return Err(ParsedIsdId::format_rounded_error(cell)),
            ParsedIsdId::Other => {
                let cell = quote_bytes(cell);
                return Err(format!(
                    "{cell} is not a station id of 11 characters, like 72530094846"
                ));
            }
        };
        let date = cells.get(self.date);
        let time = self.dates.read(date)?.day_and_minute();
        let (day, minute) =
            time.ok_or_else(|| format!("{} has no time of day", quote_bytes(date)))?;
        let mut readings = [Reading::Absent; ELEMENTS.len()];
        for ((reading, field), column) in readings.iter_mut().zip(&FIELDS).zip(self.fields) {
            if let Some(column) = column {
                *reading = field.parse_cell(cells.get(column))?;
            }
        }
        let kind = parse_report_kind(cells.get(self.report_type));
        Ok((Report { station, day, minute, kind, readings }, was_restored))
    }

    fn parse_added_values(&self, cells: &Cells) -> Result<AddedValues, Cause> {
        let wind = self.fields[WIND_SPEED].map(|column| DIRECTION.parse_cell(cells.get(column)));
        Ok(AddedValues {
            direction: wind.transpose()?.unwrap_or(Reading::Absent),
            groups: self.groups.parse(&self.layout, cells)?,
        })
    }
}

impl Field {
    fn parse_cell(&self, cell: &[u8]) -> Result<Reading, Cause> {
        let parts = || cell.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let mut selected = parts().skip(self.value_part);
        let reading = match (selected.next(), selected.next()) {
            (Some(value), Some(&[quality])) if parts().count() == self.parts => {
                self.parse_reading(value, quality)
            }
            _ => is_blank(cell).then_some(Reading::Missing),
        };
        reading.ok_or_else(|| {
            let Field { name, parts, .. } = self;
            format!(
                "{name} is {}, not NOAA's {parts} parts with a value and its quality code",
                quote_bytes(cell)
            )
        })
    }
}

pub(crate) fn parse(worker: &mut Worker, columns: &Columns, block: &mut Block) -> Result<()> {
    let mut recent = RecentDetails::default();
    // The previous line's four station cells in canonical form, and their parsed details.
    let mut station_fields: Option<(Vec<u8>, Arc<Details>)> = None;
    let groups = worker.reads_groups.then_some(&columns.groups);
    block.for_each_line(|line| {
        // Only the general reader counts the cells, which detects a truncated file.
        if !line.is_unterminated
            && let Some((text, details)) = &station_fields
            && let Some((mut report, unsupported)) = parse_canonical_report(line.text, text, groups)
        {
            worker.add(&mut report, unsupported, details);
        } else if columns.layout.split(line.text, &mut worker.cells)? {
            let (mut report, was_restored) = columns.parse_report(&worker.cells)?;
            let mut unsupported = 0;
            if worker.reads_groups {
                let report_type = worker.cells.get(columns.report_type);
                let added = columns.parse_added_values(&worker.cells)?;
                unsupported = added.write_to(&mut report.readings, report_type);
            }
            let details = recent.read(&columns.details, &worker.cells)?;
            if columns.is_canonical
                && station_fields.as_ref().is_none_or(|(_, last)| !Arc::ptr_eq(last, details))
            {
                let written = |column| match worker.cells.get(column) {
                    [] => b",".to_vec(),
                    cell => [b"\"", cell, b"\","].concat(),
                };
                station_fields =
                    Some((STATION_COLUMNS.flat_map(written).collect(), Arc::clone(details)));
            }
            worker.restored_ids += u64::from(was_restored);
            worker.add(&mut report, unsupported, details);
        }
        Ok(())
    })
}

/// Also returns the bits of the report's unsupported values.
#[inline]
fn parse_canonical_report(
    line: &[u8],
    station_fields: &[u8],
    groups: Option<&GroupColumns>,
) -> Option<(Report, u16)> {
    let (start, rest) = line.split_first_chunk()?;
    let (after, others) = rest.strip_prefix(station_fields)?.split_first_chunk()?;
    let has_valid_end = matches!(others, [] | [b','] | [b',', .., b'"' | b',']);
    if !(matches_pattern(start, PREFIX_PATTERN)
        && matches_pattern(after, SUFFIX_PATTERN)
        && has_valid_end)
        || start[7..12] == *b"00000"
    {
        return None;
    }
    let number = |at: Range<usize>| parse_digits(&start[at]);
    let mut readings = [Reading::Absent; ELEMENTS.len()];
    readings[..FIELDS.len()].copy_from_slice(&[
        parse_canonical_reading::<0>(after)?,
        parse_canonical_reading::<1>(after)?,
        parse_canonical_reading::<2>(after)?,
        parse_canonical_reading::<3>(after)?,
        parse_canonical_reading::<4>(after)?,
        parse_canonical_reading::<5>(after)?,
    ]);
    let (report_type, mut unsupported) = (&after[1..6], 0);
    if let Some(groups) = groups {
        let added = AddedValues {
            direction: DIRECTION.parse_reading(&after[DEGREES], after[DEGREES.end + 1])?,
            groups: groups.parse_canonical(others, COLUMNS.len() - 1)?,
        };
        unsupported = added.write_to(&mut readings, report_type);
    }
    let report = Report {
        station: StationId::isd(&start[1..12])?,
        day: Day::from_ymd(number(15..19)? as i32, number(20..22)?, number(23..25)?)?,
        minute: minute_of_day(number(26..28)?, number(29..31)?)?,
        kind: parse_report_kind(report_type),
        readings,
    };
    Some((report, unsupported))
}

/// The element is a constant, so that each field compiles to code for its own width.
#[inline(always)]
fn parse_canonical_reading<const ELEMENT: usize>(
    after: &[u8; SUFFIX_PATTERN.len()],
) -> Option<Reading> {
    let Range { start, end } = VALUES[ELEMENT];
    FIELDS[ELEMENT].parse_reading(&after[start..end], after[end + 1])
}

/// Whether `text` matches `pattern`, in which `_` is any byte. No early exit, so it vectorises.
#[inline]
fn matches_pattern<const N: usize>(text: &[u8; N], pattern: &[u8; N]) -> bool {
    text.iter()
        .zip(pattern)
        .fold(true, |fits, (&byte, &selected)| fits & ((selected == b'_') | (byte == selected)))
}
