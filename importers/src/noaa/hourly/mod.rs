//! The rules that turn hourly reports of any source into one row per station and day.
//!
//! A parser passes each [`Report`] to a collector, which assigns its hour and validates its values.
//! After all input is read, each day's reports become rows of the tables in [`ELEMENTS`].

mod cloud;
mod collect;
mod hours;
mod rows;
mod variables;

use daybook_store::Day;

pub(crate) use self::cloud::{decode_cover, merge_layers, prefers_total};
pub(crate) use self::collect::{Collected, Collector, Shared, day_of_report};
pub use self::variables::{RELATIVE_HUMIDITY, Variables};
pub(crate) use self::variables::{Unsupported, record_variables, resolve_variables};
use super::stations::StationId;
pub(crate) use super::tables::hourly::{
    ALTIMETER, CLOUD_COVER, CORE_COUNT, PRECIPITATION, STATION_PRESSURE, WIND_DIRECTION, WIND_GUST,
    WIND_SPEED,
};
pub use super::tables::hourly::{ELEMENTS, Element, Quantity, VISIBILITY};

/// A report's value for each of [`ELEMENTS`].
pub type Readings = [Reading; ELEMENTS.len()];

/// One station's observations at one time.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// The reporting station.
    pub station: StationId,
    /// The date in UTC.
    pub day: Day,
    /// Minutes from that day's start, up to and including 24:00.
    pub minute: u32,
    /// The report type.
    pub kind: ReportKind,
    /// One for each of [`ELEMENTS`].
    pub readings: Readings,
}

/// A [`Report::minute`]. Some early files write midnight as 24:00.
#[inline]
pub(crate) fn minute_of_day(hour: u32, minute: u32) -> Option<u32> {
    let total = hour.saturating_mul(60).saturating_add(minute);
    (minute < 60 && total <= 24 * 60).then_some(total)
}

/// The report types that the rules distinguish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportKind {
    /// FM-12.
    Synoptic,
    /// FM-16 or SAOSP, sent between routine reports because the weather changed.
    Special,
    /// Any other.
    Routine,
}

/// One element's value in a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// A value that passed the source's checks, scaled by [`Element::scale`].
    Value(i32),
    /// A trace of precipitation, which is stored as 0, or the direction of a calm, which leaves
    /// its hour empty.
    Negligible,
    /// The source has no value.
    Missing,
    /// The source flags its value as suspect or erroneous.
    Flagged,
    /// The source's value is a known placeholder.
    Filler,
    /// The file has no such column, so the stored value of this hour is kept.
    Absent,
}

impl Reading {
    /// Applies the condition code of an amount of precipitation. Code 3 marks ordinary amounts,
    /// although NOAA's document says otherwise.
    #[inline]
    pub(crate) fn with_condition(self, code: u8) -> Reading {
        match (self, code) {
            (Reading::Value(0), b'2' | b'T') => Reading::Negligible,
            // Unmeasurable, accumulated over several hours, deleted or incomplete.
            (Reading::Value(_), b'1' | b'4'..=b'8' | b'I' | b'J') => Reading::Flagged,
            _ => self,
        }
    }
}

/// Removes the direction of a calm, and returns whether `readings` have one.
#[inline]
pub(crate) fn resolve_calm(readings: &mut Readings) -> bool {
    let is_calm =
        readings[WIND_SPEED] == Reading::Value(0) && readings[WIND_DIRECTION] != Reading::Absent;
    if is_calm {
        readings[WIND_DIRECTION] = Reading::Negligible;
    }
    is_calm
}
