//! The rows and columns that a read selects.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::layout::Layout;
use super::{Node, Subtree};
use crate::{Day, DayRange, KeyFilter, NULL, Rows, StringDictionary, Value};

/// An inclusive range filter on one column. NULL never matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// The column's index. It cannot be text or computed.
    pub column: usize,
    /// The inclusive lower bound.
    pub low: i64,
    /// The inclusive upper bound.
    pub high: i64,
}

impl Bounds {
    #[inline]
    pub(crate) fn admits(self, cell: i64) -> bool {
        self.overlaps(cell, cell)
    }

    #[inline]
    fn overlaps(self, min: i64, max: i64) -> bool {
        (max != NULL) & (self.low <= max) & (min <= self.high)
    }
}

/// The runs of a dictionary that match a filter.
pub(crate) type KeyRuns = Arc<[Range<usize>]>;

/// A filter and a projection, in terms of a tree's stored columns.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub keys: KeyFilter,
    pub bounds: Vec<Bounds>,
    pub columns: Vec<usize>,
    /// A cache of the matching keys in the most recent dictionary.
    resolved: Mutex<Option<(Arc<StringDictionary>, KeyRuns)>>,
}

impl Selection {
    pub fn new(keys: KeyFilter, bounds: Vec<Bounds>, columns: Vec<usize>) -> Self {
        Selection { keys, bounds, columns, resolved: Mutex::default() }
    }

    /// The runs of `dictionary` that match the key filter.
    pub fn key_runs(&self, dictionary: &Arc<StringDictionary>) -> KeyRuns {
        let mut resolved = self.resolved.lock();
        resolved.take_if(|(known, _)| !Arc::ptr_eq(known, dictionary));
        let resolve = || self.keys.runs(dictionary.len(), |index| dictionary.get(index).into());
        resolved.get_or_insert_with(|| (dictionary.clone(), resolve().into())).1.clone()
    }

    /// Sets `selected_rows` to the matching rows in `run`.
    pub fn select_rows(&self, rows: &Rows, run: Range<usize>, selected_rows: &mut Vec<usize>) {
        selected_rows.clear();
        if self.keys.is_all() {
            selected_rows.extend(run);
        } else {
            let matching = self.keys.runs(run.len(), |row| rows.columns[0].value(run.start + row));
            selected_rows.extend(matching.into_iter().flatten().map(|row| run.start + row));
        }
        for bounds in &self.bounds {
            selected_rows.retain(|&row| bounds.admits(rows.columns[bounds.column].values[row]));
        }
    }

    /// Whether the summary of a linked entry allows rows within the bounds.
    pub fn may_pass_bounds(&self, rows: &Layout, node: &Node, entry: usize) -> bool {
        let summary = &node.rows.columns[node.rows.columns.len() - rows.summary_len()..];
        self.bounds.iter().all(|bounds| {
            rows.summary_index(bounds.column).is_none_or(|index| {
                bounds.overlaps(summary[index].values[entry], summary[index + 1].values[entry])
            })
        })
    }

    /// The entries of a branch of rows that may lead to rows that match.
    pub fn children(&self, layout: &Layout, branch: &Node) -> Vec<usize> {
        let mut children = branch.children_with(&self.keys);
        children.retain(|&entry| self.may_pass_bounds(layout, branch, entry));
        children
    }
}

impl Node {
    /// The entries of a branch whose subtrees may contain some of `keys`.
    pub fn children_with(&self, keys: &KeyFilter) -> Vec<usize> {
        let last = |entry: usize| self.rows.columns[0].value(entry);
        // The key before is included, as a key of several columns can continue in the next child.
        let first = |entry: usize| entry.checked_sub(1).map_or(Value::Null, last);
        let may_contain =
            |&entry: &usize| keys.is_all() || keys.overlaps(&first(entry), &last(entry));
        (0..self.len()).filter(may_contain).collect()
    }

    /// The key of an entry of a timeline or of the days tree.
    #[inline]
    pub(crate) fn day(&self, entry: usize) -> Day {
        let day = Day::from_number(self.rows.columns[0].values[entry]);
        day.expect("a node's days are checked when it is read")
    }

    /// The entries of a timeline's node that a read of some days follows. A partial clone contains
    /// the subtrees of those for its own days.
    pub(crate) fn entries_during(&self, days: DayRange) -> Vec<usize> {
        match self.level {
            0 => (0..self.len()).filter(|&entry| days.contains(self.day(entry))).collect(),
            _ => self.children_with(&KeyFilter::days(days)),
        }
    }

    /// The entries of a timeline's leaf for some days.
    pub(crate) fn subtrees(&self, days: &KeyFilter) -> impl Iterator<Item = (Day, Subtree)> {
        let runs = days.runs(self.len(), |entry| self.rows.columns[0].value(entry));
        runs.into_iter().flatten().map(|entry| (self.day(entry), self.subtree(entry, 1)))
    }
}
