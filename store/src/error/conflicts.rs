//! The rows that a merge could not resolve.

use std::fmt;

use crate::{Day, Error, Result};

/// One side of a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// What the transaction has.
    Ours,
    /// The side that is merged in. In a revert, that is the state before the reverted revision.
    Theirs,
}

/// A row that a merge could not resolve.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conflict {
    /// Its table.
    pub table: String,
    /// Its day, unless that is a reference table.
    pub day: Option<Day>,
    /// Its key, formatted for display.
    pub key: String,
    /// Our values, where they differ from theirs.
    pub ours: String,
    /// Their values, where they differ from ours.
    pub theirs: String,
}

/// The rows that a merge could not resolve.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conflicts {
    /// The number of entries.
    pub count: u64,
    /// The first [`Conflicts::MAX_LISTED`] of them, by table, day and key.
    pub listed: Vec<Conflict>,
}

impl Conflicts {
    /// The maximum length of `listed`.
    pub const MAX_LISTED: usize = 100;

    pub(crate) fn into_result(self) -> Result<()> {
        if self.count > 0 { Err(Error::Conflicts(self)) } else { Ok(()) }
    }

    pub(crate) fn add(&mut self, conflict: Conflict) {
        self.count += 1;
        self.listed.insert(self.listed.partition_point(|other| *other < conflict), conflict);
        self.listed.truncate(Conflicts::MAX_LISTED);
    }
}

impl fmt::Display for Conflicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = if self.count == 1 { "row conflicts" } else { "rows conflict" };
        write!(f, "{} {rows}, so nothing was changed:", self.count)?;
        for Conflict { table, day, key, ours, theirs } in &self.listed {
            let day = day.map(|day| format!(" on {day}")).unwrap_or_default();
            write!(f, "\n  {table} of {key}{day}: ours has {ours}, theirs has {theirs}")?;
        }
        match self.count - self.listed.len() as u64 {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
