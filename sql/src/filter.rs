//! The part of a condition that the store can apply itself.

use daybook_store::{Bounds, DayRange, KeyFilter, Kind, Snapshot};

/// What a condition on a column lets a source skip.
#[derive(Debug, Clone, Copy)]
pub enum ColumnRole<'a> {
    Day,
    /// The earlier day of a comparison.
    DayBefore,
    /// A timestamp within the day, by its index.
    Time(usize),
    /// The id of the day's commit in this revision.
    Commit(&'a Snapshot),
    /// The first key column.
    Key(Kind),
    /// A stored column that is not text, by its index.
    Cell(usize, Kind),
}

/// Passes at least the rows that meet some condition. The default passes all rows.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub days: DayRange,
    pub days_before: DayRange,
    pub keys: KeyFilter,
    pub bounds: Vec<Bounds>,
    /// Whether rows that fail the condition may pass too.
    pub is_inexact: bool,
}

impl Filter {
    pub fn and(self, other: Filter) -> Filter {
        Filter {
            days: self.days.intersect(other.days),
            days_before: self.days_before.intersect(other.days_before),
            keys: self.keys.intersect(&other.keys),
            bounds: [self.bounds, other.bounds].concat(),
            is_inexact: self.is_inexact || other.is_inexact,
        }
    }

    pub fn or(self, other: Filter) -> Filter {
        Filter {
            days: self.days.cover(other.days),
            days_before: self.days_before.cover(other.days_before),
            keys: self.keys.union(&other.keys),
            bounds: Vec::new(),
            is_inexact: !(self.is_exactly_keys() && other.is_exactly_keys()),
        }
    }

    pub fn passes_all_rows(&self) -> bool {
        [self.days, self.days_before] == [DayRange::ALL; 2]
            && self.bounds.is_empty()
            && self.keys.is_all()
    }

    fn is_exactly_keys(&self) -> bool {
        [self.days, self.days_before] == [DayRange::ALL; 2]
            && self.bounds.is_empty()
            && !self.is_inexact
    }

    pub fn from_keys(keys: KeyFilter) -> Filter {
        Filter { keys, ..Filter::default() }
    }
}
