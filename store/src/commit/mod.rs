//! Commits: one for each day that has rows.
//!
//! Their ids are folded from the days' digests and never stored. Replaying later days on top of a
//! correction is therefore one hash a day, and writes nothing for them.

mod compare;
mod lanes;

use std::collections::BTreeSet;

pub(crate) use self::compare::{fold_trees, have_same_commits};
pub(crate) use self::lanes::MAX_LANES;
use crate::node::{Link, Node};
use crate::tree::{Leaves, Tree};
use crate::{ColumnVector, CommitId, Day, DayRange, KeyFilter, Result, Rows};

/// One observation day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Commit {
    /// The day.
    pub day: Day,
    /// The hash of its rows and those of all earlier days.
    pub id: CommitId,
    /// Its row count, over all daily tables.
    pub rows: u64,
}

/// An entry of the days tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct DayEntry {
    pub day: Day,
    pub rows: u64,
    pub digest: [u8; 32],
}

impl DayEntry {
    #[inline]
    fn read(leaf: &Node, entry: usize) -> DayEntry {
        let cell = |column: usize| leaf.rows.columns[column].values[entry];
        let mut digest = [0; 32];
        for (bytes, column) in digest.as_chunks_mut().0.iter_mut().zip(2..) {
            *bytes = cell(column).to_le_bytes();
        }
        DayEntry { day: leaf.day(entry), rows: cell(1) as u64, digest }
    }

    /// The bytes that its commit id is the hash of, with the parent's id as the key.
    pub fn to_message(self) -> [u8; 36] {
        let mut message = [0; 36];
        message[..4].copy_from_slice(&self.day.number().to_le_bytes());
        message[4..].copy_from_slice(&self.digest);
        message
    }

    pub fn iter_leaf(leaf: &Node) -> impl Iterator<Item = DayEntry> {
        (0..leaf.len()).map(|entry| DayEntry::read(leaf, entry))
    }

    /// The entries of the leaves that may contain some of `days`.
    pub fn read_overlapping(
        tree: &Tree,
        root: Option<&Link>,
        days: KeyFilter,
    ) -> Result<Vec<DayEntry>> {
        let mut entries = Vec::new();
        for leaf in tree.leaves(root, days) {
            let leaf = leaf?;
            entries.extend(DayEntry::iter_leaf(&leaf));
        }
        Ok(entries)
    }

    pub fn find(entries: &[DayEntry], day: Day) -> Option<&DayEntry> {
        entries.get(entries.binary_search_by_key(&day, |entry| entry.day).ok()?)
    }

    /// The days on which two ascending lists differ.
    pub fn list_differing_days<'a>(
        mut ours: &'a [DayEntry],
        mut theirs: &'a [DayEntry],
    ) -> BTreeSet<Day> {
        let mut days = BTreeSet::new();
        while let Some(day) = ours.first().into_iter().chain(theirs.first()).map(|it| it.day).min()
        {
            let [our_entry, their_entry] = [&mut ours, &mut theirs].map(|entries| {
                entries.first().filter(|entry| entry.day == day)?;
                entries.split_off_first()
            });
            if our_entry != their_entry {
                days.insert(day);
            }
        }
        days
    }

    pub fn to_rows(entries: &[DayEntry]) -> Rows {
        let column = |cell: &dyn Fn(&DayEntry) -> i64| {
            ColumnVector::numbers(entries.iter().map(cell).collect())
        };
        let word =
            |word: usize| column(&|entry| i64::from_le_bytes(entry.digest.as_chunks().0[word]));
        let head = [column(&|entry| entry.day.into()), column(&|entry| entry.rows as i64)];
        Rows::new(head.into_iter().chain((0..4).map(word)).collect())
    }
}

/// Folds `entries` into the commits that follow `id`, and sets `id` to the last one.
fn fold_commits(
    id: &mut CommitId,
    entries: impl Iterator<Item = DayEntry>,
) -> impl Iterator<Item = Commit> {
    entries.map(|entry| {
        // With the parent as the key, the rest fits in one block.
        *id = CommitId(blake3::keyed_hash(&id.0, &entry.to_message()).into());
        Commit { day: entry.day, id: *id, rows: entry.rows }
    })
}

/// A lazy iterator over a revision's commits, oldest first.
#[derive(Debug)]
pub struct Commits {
    leaves: Leaves,
    last: CommitId,
    folded: Vec<Commit>,
}

impl Commits {
    pub(crate) fn new(days: &Tree, root: Option<&Link>) -> Commits {
        // An id depends on all earlier days, so little of a long read is wasted.
        let leaves = days.leaves(root, KeyFilter::all()).with_read_ahead(64);
        Commits { leaves, last: CommitId::default(), folded: Vec::new() }
    }

    /// The commits on `days`. Earlier ones are discarded, so `days.from` must not decrease between
    /// calls.
    pub fn during(&mut self, days: DayRange) -> Result<&[Commit]> {
        loop {
            self.folded.drain(..self.folded.partition_point(|commit| commit.day < days.from));
            let needs_more = self.folded.last().is_none_or(|commit| commit.day < days.to);
            let Some(leaf) = needs_more.then(|| self.leaves.next()).flatten().transpose()? else {
                let len = self.folded.partition_point(|commit| commit.day <= days.to);
                return Ok(&self.folded[..len]);
            };
            self.folded.extend(fold_commits(&mut self.last, DayEntry::iter_leaf(&leaf)));
        }
    }

    pub(crate) fn into_all(mut self) -> Result<Vec<Commit>> {
        self.during(DayRange::ALL)?;
        Ok(self.folded)
    }
}
