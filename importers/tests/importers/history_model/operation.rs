//! The operations of a run. They name revisions by the steps that made them, so that any
//! subsequence can be replayed: an operation whose precondition no longer holds is skipped.

use std::fmt;
use std::ops::RangeInclusive;

use daybook_importers::Replace;
use daybook_store::Side;

use super::dataset::{Cells, Key, Method, TableId};
use super::files::{Format, Line};

/// The index of the hub. The clones follow it.
pub const HUB: usize = 0;
pub const CLONES: RangeInclusive<usize> = 1..=3;
pub const BRANCHES: [&str; 2] = ["main", "side"];

#[derive(Clone)]
pub struct Step {
    pub number: usize,
    pub repository: usize,
    pub operation: Operation,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} in repository {}: {:?}", self.number, self.repository, self.operation)
    }
}

#[derive(Clone, Debug)]
pub enum Operation {
    Import(Import),
    Correct(Correction),
    /// Each line sets one cell, and several lines may name one row.
    CorrectFromFile(Vec<(Key, usize, i64)>),
    Drop {
        step: usize,
    },
    Revert {
        step: usize,
        prefer: Option<Side>,
    },
    Rewind {
        day: usize,
    },
    /// Makes the branch at the head if there is none.
    Switch {
        branch: &'static str,
    },
    DeleteBranch {
        branch: &'static str,
    },
    /// Merges `branch`, or its first parent.
    Merge {
        branch: &'static str,
        takes_parent: bool,
        prefer: Option<Side>,
    },
    Tag {
        name: String,
    },
    /// Tries to give the head the id of an earlier revision as a tag.
    TagWithId {
        step: usize,
    },
    DeleteTag {
        name: String,
    },
    Push,
    Pull {
        remote: usize,
        prefer: Option<Side>,
        depth: Depth,
    },
    /// Replaces the repository with a clone of the hub.
    Clone {
        depth: Option<usize>,
    },
    /// Replaces the repository with an empty one, whose history is unrelated to the hub's.
    Init,
    Gc {
        drops_history: bool,
    },
    /// Corrupts the repository, and repairs it.
    Repair(Corruption),
}

#[derive(Clone, Debug)]
pub struct Import {
    pub format: Format,
    pub lines: Vec<Line>,
    pub replace: Replace,
    pub allow_removals: bool,
    pub defect: Option<Defect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    /// The line at `index` has an unreadable value.
    Malformed { index: usize, skip_bad_lines: bool },
    /// The file ends after this many lines.
    Truncated { line_count: usize },
}

#[derive(Clone, Debug)]
pub struct Correction {
    pub table: TableId,
    pub station: usize,
    pub days: RangeInclusive<usize>,
    pub method: Method,
    /// What [`Method::Set`] sets.
    pub cells: Cells,
    pub force: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Unchanged,
    AtLeast(usize),
    All,
}

#[derive(Clone, Copy, Debug)]
pub enum Corruption {
    /// The root file is deleted, truncated or zeroed.
    Root { kind: RootCorruption, keeps_backup: bool },
    /// One byte of one pack is inverted. Both numbers are taken modulo what exists.
    Pack { index: usize, offset: usize },
}

#[derive(Clone, Copy, Debug)]
pub enum RootCorruption {
    Deleted,
    Truncated,
    Zeroed,
}
