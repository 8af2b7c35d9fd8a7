//! Year ranges.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use chrono::{DateTime, Datelike, Utc};
use daybook_store::{Day, DayRange};

use crate::ingest::calendar::year_to_days;

/// The oldest reports in any of the archives are from 1718.
const VALID_YEARS: RangeInclusive<i32> = 1700..=9998;

/// `1901`, `1901-1905`, or `2025-` for that year and all that will follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Years {
    pub(super) first: i32,
    pub(super) last: Option<i32>,
}

impl Years {
    /// The years that can have files at `now`. East of Greenwich, a year begins before it does in
    /// UTC.
    pub(super) fn to_range(self, now: DateTime<Utc>) -> RangeInclusive<i32> {
        self.first..=self.last.unwrap_or(i32::MAX).min(now.year() + 1)
    }

    pub(super) fn days(self) -> DayRange {
        DayRange {
            from: year_to_days(self.first).from,
            to: self.last.map_or(Day::MAX, |last| year_to_days(last).to),
        }
    }
}

impl FromStr for Years {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Years, Self::Err> {
        let year = |text: &str| {
            let year = text.trim().parse().ok().filter(|year| VALID_YEARS.contains(year));
            year.ok_or("expected years from 1700 on, as in 2023, 1901-1905 or 2025-")
        };
        let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
        let last = (!last.trim().is_empty()).then(|| year(last)).transpose()?;
        let years = Years { first: year(first)?, last };
        if years.days().is_empty() { Err("the first year is after the last") } else { Ok(years) }
    }
}

impl fmt::Display for Years {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.last {
            Some(last) if last == self.first => write!(f, "{last}"),
            Some(last) => write!(f, "{}-{last}", self.first),
            None => write!(f, "{}-", self.first),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn years_round_trip_and_reject_invalid_ranges() {
        for text in ["1901", "1901-1905", "2025-"] {
            assert_eq!(text.parse::<Years>().unwrap().to_string(), text);
        }
        assert_eq!(" 1901 – 1905".parse::<Years>(), "1901-1905".parse());
        for text in ["", "-1905", "1905-1901", "1901-05", "23", "1901,1902", "1901-1902-1903"] {
            assert!(text.parse::<Years>().is_err(), "{text}");
        }
    }
}
