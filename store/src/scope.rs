//! The part of a dataset that a partial clone contains.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Day, DayRange};

/// Some days of some daily tables. Reference tables and the list of commits are always complete.
/// The default is everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// The daily tables, or `None` for all, future ones included.
    pub tables: Option<BTreeSet<String>>,
    /// The days.
    pub days: DayRange,
}

impl Scope {
    /// Whether it includes every table and day.
    pub fn is_whole(&self) -> bool {
        *self == Scope::default()
    }

    /// Whether it has the daily table of this name.
    pub fn has_table(&self, name: &str) -> bool {
        self.tables.as_ref().is_none_or(|tables| tables.contains(name))
    }

    /// The smallest scope that includes both.
    pub fn cover(&self, other: &Scope) -> Scope {
        let tables = self.tables.as_ref().zip(other.tables.as_ref()).map(|(a, b)| a | b);
        Scope { tables, days: self.days.cover(other.days) }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tables {
            None => f.write_str("all tables")?,
            Some(tables) if tables.is_empty() => f.write_str("the reference tables")?,
            Some(tables) => f.write_str(&Vec::from_iter(tables.iter().cloned()).join(", "))?,
        }
        match (self.days.from, self.days.to) {
            (Day::MIN, Day::MAX) => Ok(()),
            (Day::MIN, to) => write!(f, " up to {to}"),
            (from, Day::MAX) => write!(f, " from {from} on"),
            (from, to) => write!(f, " from {from} to {to}"),
        }
    }
}
