//! The forecast step of a field.

use super::header::HeaderReader;
use crate::calendar::{Calendar, DateTime};
use crate::value::KeyValue;

const SECONDS_PER_MINUTE: i64 = 60;
const SECONDS_PER_HOUR: i64 = 60 * SECONDS_PER_MINUTE;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;

/// The time range of a field, in seconds from its reference time.
pub(super) struct StepRange {
    start: i64,
    end: i64,
    /// The stored time unit in seconds, used to format a zero step.
    unit: i64,
}

impl StepRange {
    pub fn from_grib1(header: &HeaderReader, step_type: Option<&str>) -> Option<Self> {
        let (p1, p2) = (header.get("P1")?, header.get("P2")?);
        let (start, end) = match (header.get("timeRangeIndicator")?, step_type) {
            (10, _) => (p1 << 8 | p2, p1 << 8 | p2),
            (_, Some("instant" | "avgd" | "avgfc" | "avgua" | "avgia" | "varins")) => (p1, p1),
            (0, Some("accum")) => (0, p1),
            _ => (p1, p2),
        };
        let unit = match header.get("unitOfTimeRange")? {
            _ if (start, end) == (0, 0) => SECONDS_PER_HOUR,
            13 => 15 * SECONDS_PER_MINUTE,
            14 => 30 * SECONDS_PER_MINUTE,
            254 => 1,
            code => get_unit_seconds(code)?,
        };
        Some(Self { start: start * unit, end: end * unit, unit: SECONDS_PER_HOUR })
    }

    pub fn from_grib2(header: &HeaderReader, uses_legacy_names: bool) -> Option<Self> {
        let to_seconds = |count: i64, unit| {
            if count == 0 { Some(0) } else { count.checked_mul(get_unit_seconds(unit)?) }
        };
        let code = header.get("indicatorOfUnitForForecastTime")?;
        let (start, unit) = (
            to_seconds(header.get("forecastTime")?, code)?,
            get_unit_seconds(code).unwrap_or(SECONDS_PER_HOUR),
        );
        let Some(increments) = header.get_all("typeOfTimeIncrement") else {
            return Some(Self { start, end: start, unit });
        };
        // Only a range in which the forecast time increments extends the step.
        let range = match increments[..] {
            [1] if uses_legacy_names => None,
            [_] => Some(0),
            _ => increments.iter().position(|&increment| increment == 2),
        };
        let len = match range {
            None => 0,
            Some(i) => {
                let get_item = |key| header.get_all(key)?.get(i).copied();
                to_seconds(
                    get_item("lengthOfTimeRange")?,
                    get_item("indicatorOfUnitForTimeRange")?,
                )?
            }
        };
        Some(Self { start, end: start.checked_add(len)?, unit })
    }

    pub fn format_start(&self) -> KeyValue {
        self.format_step(self.start)
    }

    pub fn format_end(&self) -> KeyValue {
        self.format_step(self.end)
    }

    pub fn format_range(&self) -> KeyValue {
        match self.start == self.end {
            true => self.format_end(),
            false => KeyValue::from_text(format!(
                "{}-{}",
                self.format_start().text,
                self.format_end().text
            )),
        }
    }

    /// Returns the time at which the range ends.
    pub fn get_validity_time(&self, header: &HeaderReader) -> Option<DateTime> {
        let read_time = |suffix| {
            let get_component = |unit| header.get(&format!("{unit}{suffix}"));
            let second = get_component("hour")? * SECONDS_PER_HOUR
                + get_component("minute")? * SECONDS_PER_MINUTE;
            Some(DateTime {
                year: get_component("year")?,
                month: get_component("month")?,
                day: get_component("day")?,
                second,
            })
        };
        read_time("OfEndOfOverallTimeInterval")
            .or_else(|| Calendar::Gregorian.add_seconds(read_time("")?, self.end))
    }

    /// Formats in hours if both bounds are whole hours; otherwise with a unit suffix, as in `90m`.
    fn format_step(&self, seconds: i64) -> KeyValue {
        let bounds =
            if (self.start, self.end) == (0, 0) { [self.unit; 2] } else { [self.start, self.end] };
        let is_multiple_of = |unit| bounds.iter().all(|seconds| seconds % unit == 0);
        let hours = seconds as f64 / SECONDS_PER_HOUR as f64;
        match (is_multiple_of(SECONDS_PER_HOUR), is_multiple_of(SECONDS_PER_MINUTE)) {
            (true, _) => KeyValue::from_integer(seconds / SECONDS_PER_HOUR),
            (false, true) => {
                KeyValue::from_number_and_text(hours, format!("{}m", seconds / SECONDS_PER_MINUTE))
            }
            (false, false) => KeyValue::from_number_and_text(hours, format!("{seconds}s")),
        }
    }
}

fn get_unit_seconds(unit: i64) -> Option<i64> {
    Some(match unit {
        0 => SECONDS_PER_MINUTE,
        1 => SECONDS_PER_HOUR,
        2 => SECONDS_PER_DAY,
        3 => 30 * SECONDS_PER_DAY,
        4 => 365 * SECONDS_PER_DAY,
        10 => 3 * SECONDS_PER_HOUR,
        11 => 6 * SECONDS_PER_HOUR,
        12 => 12 * SECONDS_PER_HOUR,
        13 => 1,
        _ => return None,
    })
}
