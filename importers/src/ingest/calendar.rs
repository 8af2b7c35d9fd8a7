//! Conversions between days, years and numeric dates.

use daybook_store::{Day, DayRange};

pub(crate) fn year_to_days(year: i32) -> DayRange {
    let day = |month, day| Day::from_ymd(year, month, day).unwrap_or(Day::MAX);
    DayRange { from: day(1, 1), to: day(12, 31) }
}

pub(crate) fn day_to_year(day: Day) -> i32 {
    day.ymd().0
}

/// Converts a number with the digits `YYYYMMDD`.
#[inline]
pub(crate) fn number_to_day(number: u32) -> Option<Day> {
    Day::from_ymd((number / 10_000) as i32, number / 100 % 100, number % 100)
}
