//! The resolution of a time axis.

use std::ops::Range;
use std::str::FromStr;

use chrono::Datelike;
use daybook_store::{Day, DayRange};

use crate::month::Month;
use crate::validation::parse_choice;
use crate::{Error, Result, Zone};

/// The interval between the rows of a series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeStep {
    /// A whole UTC hour, for hourly tables.
    Hour,
    /// A calendar day.
    Day,
    /// A calendar month.
    Month,
    /// December to February, March to May, June to August, or September to November.
    Season,
    /// A calendar year.
    Year,
}

impl FromStr for TimeStep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(
            text,
            &[
                (Self::Hour, &["hour", "hours", "hourly"]),
                (Self::Day, &["day", "days", "daily"]),
                (Self::Month, &["month", "months", "monthly"]),
                (Self::Season, &["season", "seasons", "seasonal"]),
                (Self::Year, &["year", "years", "yearly", "annual"]),
            ],
        )
    }
}

impl TimeStep {
    /// Returns the steps that overlap the local `days`. Hours and days are counted from the Unix
    /// epoch, and the others from year 0.
    pub(crate) fn to_step_range(self, days: DayRange, zone: Zone) -> Range<i64> {
        let (from, to) = (i64::from(days.from), i64::from(days.to));
        let get_step = |day| self.get_month_step(Month::from_day(day));
        match self {
            Self::Hour => zone.get_first_hour(from)..zone.get_first_hour(to + 1),
            Self::Day => from..to + 1,
            _ => get_step(days.from)..get_step(days.to) + 1,
        }
    }

    /// Returns the first day of `step`; for an hour, its UTC day.
    pub(crate) fn first_day(self, step: i64) -> Day {
        match self {
            Self::Hour => Self::Day.first_day(step.div_euclid(24)),
            Self::Day => Day::MIN.plus((step - i64::from(Day::MIN)) as i32),
            _ => self.first_month(step).first_day(),
        }
    }

    /// The number of months in a step; 0 for hours and days.
    #[inline]
    pub(crate) fn month_count(self) -> i32 {
        match self {
            Self::Hour | Self::Day => 0,
            Self::Month => 1,
            Self::Season => 3,
            Self::Year => 12,
        }
    }

    /// Returns the month, season or year that contains `month`.
    #[inline]
    pub(crate) fn get_month_step(self, month: Month) -> i64 {
        i64::from(match self {
            Self::Season => (month.0 + 1) / 3,
            Self::Year => month.year(),
            _ => month.0,
        })
    }

    /// The inverse of [`TimeStep::get_month_step`].
    #[inline]
    pub(crate) fn first_month(self, step: i64) -> Month {
        Month(step as i32 * self.month_count() - i32::from(self == Self::Season))
    }

    /// The number of calendar days, months, seasons or years in a year.
    pub(crate) fn steps_per_year(self) -> usize {
        12_usize.checked_div(self.month_count() as usize).unwrap_or(366)
    }

    /// Returns the day, month, season or year that contains January 1 of `year`.
    pub(crate) fn get_first_step(self, year: i32) -> i64 {
        match self {
            Self::Hour | Self::Day => Month(year * 12).first_day().into(),
            _ => self.get_month_step(Month(year * 12)),
        }
    }

    /// Returns the year of `step`; for a winter, that of its January.
    pub(crate) fn get_year(self, step: i64) -> i32 {
        match self {
            Self::Hour | Self::Day => self.first_day(step).date().year(),
            _ => step as i32 / self.steps_per_year() as i32,
        }
    }

    /// Returns the position of `step` in its year. A day has the position of its date in a leap
    /// year.
    pub(crate) fn get_index_in_year(self, step: i64) -> usize {
        if self.month_count() > 0 {
            return step as usize % self.steps_per_year();
        }
        let date = self.first_day(step).date();
        date.ordinal0() as usize + usize::from(!date.leap_year() && date.month() > 2)
    }

    pub(crate) fn adjective(self) -> &'static str {
        match self {
            Self::Hour => "hourly",
            Self::Day => "daily",
            Self::Month => "monthly",
            Self::Season => "seasonal",
            Self::Year => "annual",
        }
    }
}
