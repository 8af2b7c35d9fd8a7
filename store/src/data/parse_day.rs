//! Days and ranges of days from input that may be invalid.

use std::str::FromStr;

use chrono::{Months, NaiveDate};

use crate::{Day, DayRange, Error, Result};

impl TryFrom<i64> for Day {
    type Error = Error;

    fn try_from(number: i64) -> Result<Day> {
        Day::from_number(number).ok_or_else(|| {
            Error::invalid_value(&number.to_string(), "a day of the years 1 to 9999")
        })
    }
}

impl FromStr for Day {
    type Err = Error;

    /// Parses `2001-09-11`.
    fn from_str(text: &str) -> Result<Day> {
        match DayRange::period(text) {
            Ok(DayRange { from, to }) if from == to => Ok(from),
            _ => Err(Error::invalid_value(text, "a date such as 2001-09-11")),
        }
    }
}

impl DayRange {
    /// The days of a year (`1950`), a month (`1950-06`) or a date (`1950-06-01`).
    pub fn period(text: &str) -> Result<Self> {
        let parse = || {
            let parts: Vec<u32> = text.split('-').map(|n| n.parse().ok()).collect::<Option<_>>()?;
            // A short year would turn `01-02-03` into a date in antiquity.
            (text.split('-').next()?.len() == 4).then_some(())?;
            let (month, months) = match parts[..] {
                [_] => (1, 12),
                [_, month] => (month, 1),
                [year, month, day] => {
                    return Day::from_ymd(year as i32, month, day).map(Self::only);
                }
                _ => return None,
            };
            let first = NaiveDate::from_ymd_opt(parts[0] as i32, month, 1)?;
            let last = (first + Months::new(months)).pred_opt()?;
            Some(DayRange { from: Day::from_date(first)?, to: Day::from_date(last)? })
        };
        parse().ok_or_else(|| {
            Error::invalid_value(text, "a year, month or date such as 1950, 1950-06 or 1950-06-01")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn period_parses_years_months_and_dates() {
        let period = |text| DayRange::period(text).map(|range| range.to_string()).ok();
        assert_eq!(period("1763").unwrap(), "1763-01-01 to 1763-12-31");
        assert_eq!(period("2024-02").unwrap(), "2024-02-01 to 2024-02-29");
        assert_eq!(period("1969-12-31").unwrap(), "1969-12-31");
        assert_eq!(period("9999").unwrap(), format!("9999-01-01 to {}", Day::MAX));
        assert_eq!(period("0001-01-01").unwrap(), Day::MIN.to_string());
        for bad in ["", "50", "01-02-03", "2023-02-29", "2023-13", "0000", "2023-1-1-1"] {
            assert_eq!(period(bad), None, "{bad}");
        }
    }
}
