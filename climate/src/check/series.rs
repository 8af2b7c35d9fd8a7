//! One variable of one station, as a dense array.

use std::ops::Range;
use std::sync::Arc;

use chrono::Datelike;
use daybook_store::{Day, DayRange};

use super::finding::Check;

/// Absorbs the rounding error in a difference of decimals, before it is compared with a threshold.
pub(super) const EPSILON: f64 = 1e-6;

/// The values of whole calendar months. One that is missing or has been flagged is NaN, so every
/// comparison with it is false.
#[derive(Debug)]
pub(super) struct Series {
    first_day: Day,
    /// 24 in an hourly table, and otherwise 1.
    pub values_per_day: usize,
    pub values: Vec<f64>,
    pub months: Vec<Month>,
    pub flags: Vec<Flag>,
}

#[derive(Debug, Clone)]
pub(super) struct Month {
    /// 0 is January.
    pub calendar_month: usize,
    pub indexes: Range<usize>,
}

/// A value that failed a check.
#[derive(Debug)]
pub(super) struct Flag {
    pub index: usize,
    pub value: f64,
    pub check: Check,
    /// A predicate, of which the value is the subject.
    pub reason: Arc<str>,
}

impl Series {
    /// Creates a series of missing values that covers `span`.
    pub fn new(span: Option<DayRange>, values_per_day: usize) -> Series {
        let first_day = span.map_or(Day::MIN, |span| span.from.plus(1 - span.from.ymd().2 as i32));
        let (mut months, mut day, mut len) = (Vec::new(), first_day, 0);
        while span.is_some_and(|span| day <= span.to) {
            let (date, start) = (day.date(), len);
            len += usize::from(date.num_days_in_month()) * values_per_day;
            months.push(Month { calendar_month: date.month0() as usize, indexes: start..len });
            day = day.plus(date.num_days_in_month().into());
        }
        Series { first_day, values_per_day, values: vec![f64::NAN; len], months, flags: Vec::new() }
    }

    pub fn get_day(&self, index: usize) -> Day {
        self.first_day.plus((index / self.values_per_day) as i32)
    }

    /// Returns the index of the first value of `day`. It is out of bounds if the series lacks `day`.
    #[inline]
    pub fn get_index(&self, day: Day) -> usize {
        ((day.number() - self.first_day.number()) as usize).wrapping_mul(self.values_per_day)
    }

    /// Returns the value at `index`, or NaN if that is out of bounds.
    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        if index < self.values.len() { self.values[index] } else { f64::NAN }
    }

    /// Returns the value of a daily series on `day`.
    #[inline]
    pub fn get_on(&self, day: Day) -> f64 {
        self.get(self.get_index(day))
    }

    /// Iterates over the indexes and values that are present.
    pub fn iter_present(&self) -> impl Iterator<Item = (usize, f64)> + '_ {
        self.values.iter().copied().enumerate().filter(|(_, value)| !value.is_nan())
    }

    /// Flags those of `indexes` that are present, and excludes them from later checks.
    pub fn flag(&mut self, indexes: impl IntoIterator<Item = usize>, check: Check, reason: &str) {
        let reason: Arc<str> = reason.into();
        for index in indexes {
            let value = self.get(index);
            if !value.is_nan() {
                self.values[index] = f64::NAN;
                self.flags.push(Flag { index, value, check, reason: reason.clone() });
            }
        }
    }
}

/// Returns the value below which the share `quantile` of `values` lies, which must not be empty.
pub(super) fn select_quantile(values: &mut [f64], quantile: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * quantile).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
