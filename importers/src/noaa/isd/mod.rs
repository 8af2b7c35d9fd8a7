//! NOAA's Integrated Surface Database: hourly reports as CSV or raw lines, and the station list.

pub(crate) mod csv;
mod group_types;
mod groups;
pub(crate) mod history;
pub(crate) mod raw;

use std::sync::Arc;

use daybook_store::Day;

use self::groups::GroupValues;
use super::hourly::{
    Collector, PRECIPITATION, Reading, Readings, Report, ReportKind, VISIBILITY, WIND_DIRECTION,
    resolve_calm,
};
use super::stations::Details;
use crate::ingest::csv::Cells;

/// The fields of the core tables, in the order of [`hourly::ELEMENTS`].
const FIELDS: [Field; 6] = [
    Field { name: "TMP", missing: 9999, parts: 2, value_part: 0 },
    Field { name: "DEW", missing: 9999, parts: 2, value_part: 0 },
    Field { name: "SLP", missing: 99999, parts: 2, value_part: 0 },
    Field { name: "WND", missing: 9999, parts: 5, value_part: 3 },
    Field { name: "CIG", missing: 99999, parts: 4, value_part: 0 },
    Field { name: "VIS", missing: 999_999, parts: 4, value_part: 0 },
];

const DIRECTION: Field = Field { name: "WND", missing: 999, parts: 5, value_part: 0 };

struct Field {
    name: &'static str,
    missing: i32,
    /// How many parts its cell has in a CSV file, and which is the value. The quality is next.
    parts: usize,
    value_part: usize,
}

impl Field {
    /// `None` if the value is not a number or the quality not a code.
    #[inline(always)]
    fn parse_reading(&self, value: &[u8], quality: u8) -> Option<Reading> {
        let value = crate::ingest::csv::parse_signed_digits(value)
            .filter(|_| quality.is_ascii_alphanumeric())?;
        Some(match quality {
            _ if value == self.missing => Reading::Missing,
            _ if is_flagged(quality) => Reading::Flagged,
            _ => Reading::Value(value),
        })
    }
}

/// Whether a quality code means suspect or erroneous.
#[inline(always)]
fn is_flagged(quality: u8) -> bool {
    matches!(quality, b'2' | b'3' | b'6' | b'7')
}

/// The values of a report that no core table stores.
struct AddedValues {
    direction: Reading,
    groups: GroupValues,
}

impl AddedValues {
    /// Adds them to `readings`, and returns the bits of the report's unsupported values.
    #[inline]
    fn write_to(&self, readings: &mut Readings, report_type: &[u8]) -> u16 {
        self.groups.write_to(readings);
        readings[WIND_DIRECTION] = self.direction;
        resolve_calm(readings);
        // Daily and monthly summaries and modelled radiation do not end a gauge's period.
        if matches!(report_type, [b'S', b'O', b'D' | b'M', ..] | b"NSRDB") {
            readings[PRECIPITATION] = Reading::Absent;
        }
        self.groups.unsupported
    }
}

#[inline]
fn parse_report_kind(text: &[u8]) -> ReportKind {
    match text {
        [b'F' | b'f', b'M' | b'm', b'-', b'1', b'2'] => ReportKind::Synoptic,
        [b'F' | b'f', b'M' | b'm', b'-', b'1', b'6'] => ReportKind::Special,
        _ if text.eq_ignore_ascii_case(b"SAOSP") => ReportKind::Special,
        _ => ReportKind::Routine,
    }
}

pub(crate) struct Worker<'a> {
    pub collector: Collector<'a>,
    pub cells: Cells,
    pub restored_ids: u64,
    /// Whether a table other than the core tables is selected.
    pub reads_groups: bool,
}

impl Worker<'_> {
    #[inline]
    fn add(&mut self, report: &mut Report, unsupported: u16, details: &Arc<Details>) {
        // These two years give every visibility as 0, flagged good.
        let is_filled = |day: Day| matches!(day.ymd(), (1901 | 1902, _, _));
        if report.readings[VISIBILITY] == Reading::Value(0) && is_filled(report.day) {
            report.readings[VISIBILITY] = Reading::Filler;
        }
        self.collector.unsupported |= unsupported;
        self.collector.add(report, details);
    }
}
