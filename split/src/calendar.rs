//! Date arithmetic in the calendars of the CF conventions.

const SECONDS_PER_DAY: i64 = 86_400;

/// A year of this magnitude or more is rejected as corrupt.
const MAX_ABS_YEAR: i64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calendar {
    /// Julian until 4 October 1582, Gregorian from the next day, 15 October.
    Standard,
    Gregorian,
    Julian,
    NoLeap,
    AllLeap,
    ThirtyDayMonths,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DateTime {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    /// Seconds since midnight.
    pub second: i64,
}

const GREGORIAN_REFORM: DateTime = DateTime { year: 1582, month: 10, day: 15, second: 0 };

impl Calendar {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "standard" | "gregorian" => Self::Standard,
            "proleptic_gregorian" => Self::Gregorian,
            "julian" => Self::Julian,
            "noleap" | "365_day" => Self::NoLeap,
            "all_leap" | "366_day" => Self::AllLeap,
            "360_day" => Self::ThirtyDayMonths,
            _ => return None,
        })
    }

    /// Returns `start` plus `seconds`, or `None` if either is out of range.
    pub fn add_seconds(self, start: DateTime, seconds: i64) -> Option<DateTime> {
        let is_valid = start.year.abs() < MAX_ABS_YEAR && (1..=12).contains(&start.month);
        if !is_valid || seconds.unsigned_abs() > (MAX_ABS_YEAR * 366 * SECONDS_PER_DAY) as u64 {
            return None;
        }
        let seconds = start.second + seconds;
        let day = self.to_day_number(start) + seconds.div_euclid(SECONDS_PER_DAY);
        let calendar = match self {
            Self::Standard if day < Self::Gregorian.to_day_number(GREGORIAN_REFORM) => Self::Julian,
            Self::Standard => Self::Gregorian,
            other => other,
        };
        let month_start =
            |year, month| calendar.to_day_number(DateTime { year, month, day: 1, second: 0 });
        let mut year = day * 400 / (month_start(400, 1) - month_start(0, 1)) + 2;
        while month_start(year, 1) > day {
            year -= 1;
        }
        let month = (1..=12).rfind(|&month| month_start(year, month) <= day)?;
        let day = day - month_start(year, month) + 1;
        Some(DateTime { year, month, day, second: seconds.rem_euclid(SECONDS_PER_DAY) })
    }

    /// Julian and Gregorian dates of the same day get the same number.
    fn to_day_number(self, time: DateTime) -> i64 {
        const DAYS_BEFORE_MONTH: [i64; 12] =
            [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
        let DateTime { year, month, day, .. } = time;
        let last_february_year = if month > 2 { year } else { year - 1 };
        let count_multiples = |years| last_february_year.div_euclid(years);
        let leap_days = match self {
            Self::Standard if time < GREGORIAN_REFORM => return Self::Julian.to_day_number(time),
            Self::Standard | Self::Gregorian => {
                count_multiples(4) - count_multiples(100) + count_multiples(400)
            }
            Self::Julian => count_multiples(4) - 2,
            Self::NoLeap => 0,
            Self::AllLeap => last_february_year,
            Self::ThirtyDayMonths => return year * 360 + (month - 1) * 30 + day,
        };
        year * 365 + leap_days + DAYS_BEFORE_MONTH[month as usize - 1] + day
    }
}
