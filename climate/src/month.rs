//! Calendar months as consecutive integers.

use daybook_store::{Day, DayRange};

/// A calendar month, counted from January of the year 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Month(pub i32);

impl Month {
    pub fn from_day(day: Day) -> Self {
        let (year, month, _) = day.ymd();
        Month(year * 12 + month as i32 - 1)
    }

    pub fn year(self) -> i32 {
        self.0 / 12
    }

    /// The zero-based month of the year: January is 0.
    pub fn index_in_year(self) -> usize {
        (self.0 % 12) as usize
    }

    pub fn first_day(self) -> Day {
        Day::from_ymd(self.year(), self.index_in_year() as u32 + 1, 1).unwrap_or(Day::MAX)
    }

    #[inline]
    pub fn day_count(self) -> u32 {
        const DAY_COUNTS: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        match self.index_in_year() {
            1 => 28 + u32::from(Day::from_ymd(self.year(), 2, 29).is_some()),
            index => DAY_COUNTS[index],
        }
    }

    pub fn days(self) -> DayRange {
        let from = self.first_day();
        DayRange { from, to: from.plus(self.day_count() as i32 - 1) }
    }
}
