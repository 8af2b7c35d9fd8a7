//! Base periods.

use std::fmt;
use std::str::FromStr;

use daybook_store::DayRange;

use crate::month::Month;
use crate::{Error, Result};

/// From 2 to 200 consecutive calendar years. Parses from `1991-2020`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct YearRange {
    pub(crate) first: i32,
    pub(crate) last: i32,
}

impl YearRange {
    /// The WMO's current period for normals.
    pub(crate) const STANDARD: YearRange = YearRange { first: 1991, last: 2020 };

    pub(crate) fn contains(self, year: i32) -> bool {
        (self.first..=self.last).contains(&year)
    }

    pub(crate) fn year_count(self) -> usize {
        (self.last - self.first + 1) as usize
    }

    pub(crate) fn days(self) -> DayRange {
        Month(self.first * 12).days().cover(Month(self.last * 12 + 11).days())
    }
}

impl FromStr for YearRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse_year = |year: &str| year.trim().parse().ok().filter(|it| (2..=9999).contains(it));
        let years = text.split_once(['-', '–']).and_then(|(first, last)| {
            Some(YearRange { first: parse_year(first)?, last: parse_year(last)? })
        });
        years.filter(|years| (1..200).contains(&(years.last - years.first))).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "{text:?} is not a period of 2 to 200 years, such as 1991-2020"
            ))
        })
    }
}

impl fmt::Display for YearRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}–{}", self.first, self.last)
    }
}
