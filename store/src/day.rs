//! Calendar days and spans of them.

use std::fmt;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

/// The length of a day in the cells of a timestamp.
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The microseconds in an hour.
pub const MICROS_PER_HOUR: i64 = MICROS_PER_DAY / 24;

/// A day of the Gregorian calendar, in the years 1 to 9999.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
pub struct Day(i32);

impl Day {
    /// 0001-01-01.
    pub const MIN: Day = Day(-719_162);
    /// 9999-12-31.
    pub const MAX: Day = Day(2_932_896);

    /// The day `number` days after 1970-01-01.
    #[inline]
    pub fn from_number(number: i64) -> Option<Day> {
        (i64::from(Day::MIN)..=i64::from(Day::MAX)).contains(&number).then_some(Day(number as i32))
    }

    /// Days since 1970-01-01, as Arrow's `Date32` counts them.
    #[inline]
    pub fn number(self) -> i32 {
        self.0
    }

    /// The day with this year, month and day of the month, if there is one.
    #[inline]
    pub fn from_ymd(year: i32, month: u32, day: u32) -> Option<Day> {
        Day::from_date(NaiveDate::from_ymd_opt(year, month, day)?)
    }

    /// Converts from chrono's date.
    #[inline]
    pub fn from_date(date: NaiveDate) -> Option<Day> {
        Day::from_number(date.to_epoch_days().into())
    }

    /// Converts to chrono's date.
    #[inline]
    pub fn date(self) -> NaiveDate {
        NaiveDate::from_epoch_days(self.0).expect("chrono covers the years 1 to 9999")
    }

    /// The year, the month and the day of the month.
    #[inline]
    pub fn ymd(self) -> (i32, u32, u32) {
        let date = self.date();
        (date.year(), date.month(), date.day())
    }

    /// Adds `days`, saturating at [`Day::MIN`] and [`Day::MAX`].
    #[inline]
    pub fn plus(self, days: i32) -> Day {
        Day(self.0.saturating_add(days).clamp(Day::MIN.0, Day::MAX.0))
    }
}

impl From<Day> for i64 {
    #[inline]
    fn from(day: Day) -> i64 {
        day.0.into()
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.ymd();
        write!(f, "{year:04}-{month:02}-{day:02}")
    }
}

impl fmt::Debug for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An inclusive range of days. It is empty if `to` is before `from`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DayRange {
    /// The first day.
    pub from: Day,
    /// The last day.
    pub to: Day,
}

impl DayRange {
    /// Every day.
    pub const ALL: DayRange = DayRange { from: Day::MIN, to: Day::MAX };

    /// A range of one day.
    pub fn only(day: Day) -> Self {
        DayRange { from: day, to: day }
    }

    /// Whether the range contains `day`.
    #[inline]
    pub fn contains(self, day: Day) -> bool {
        self.from <= day && day <= self.to
    }

    /// Whether the range is empty.
    pub fn is_empty(self) -> bool {
        self.to < self.from
    }

    /// The number of days.
    pub fn len(self) -> u32 {
        (self.to.number() - self.from.number() + 1).max(0) as u32
    }

    /// Splits this range into `ranges`, which are ascending and within it, and the gaps around them.
    pub fn split_around<T>(
        self,
        ranges: impl IntoIterator<Item = (DayRange, T)>,
    ) -> Vec<(DayRange, Option<T>)> {
        let (mut parts, mut rest) = (Vec::new(), Some(self).filter(|days| !days.is_empty()));
        for (days, item) in ranges {
            let gap = rest.filter(|rest| rest.from < days.from);
            parts.extend(gap.map(|gap| (DayRange { to: days.from.plus(-1), ..gap }, None)));
            parts.push((days, Some(item)));
            rest = (days.to < self.to).then(|| DayRange { from: days.to.plus(1), ..self });
        }
        parts.extend(rest.map(|rest| (rest, None)));
        parts
    }

    /// The days in both ranges.
    pub fn intersect(self, other: Self) -> Self {
        DayRange { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    /// The shortest range that covers both.
    pub fn cover(self, other: Self) -> Self {
        DayRange { from: self.from.min(other.from), to: self.to.max(other.to) }
    }
}

impl Default for DayRange {
    fn default() -> Self {
        DayRange::ALL
    }
}

impl fmt::Display for DayRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.from == self.to {
            write!(f, "{}", self.from)
        } else {
            write!(f, "{} to {}", self.from, self.to)
        }
    }
}
