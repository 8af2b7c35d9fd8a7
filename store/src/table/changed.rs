//! The partitions in which two revisions of a table differ.

use std::sync::Arc;

use crate::node::{Link, Node};
use crate::tree::{Leaves, Tree};
use crate::{Day, DayRange, KeyFilter, Partition, Result, Table};

impl Table {
    /// The partitions that differ between this table and the same table of another revision, as
    /// (this one's, the other's), oldest first. Ranges of days that they share are not read. Both
    /// must have the same cadence.
    pub fn changed_partitions(
        &self,
        other: &Table,
        days: DayRange,
    ) -> Result<Vec<(Partition, Partition)>> {
        if self.is_computed() || other.is_computed() {
            return self.list_changed_computed_partitions(other, days);
        }
        let mut pairs = Vec::new();
        self.visit_changes(other, days, |ours, theirs| pairs.push((ours, theirs)))?;
        Ok(pairs)
    }

    /// Only the days of all such partitions, which take far less memory.
    pub(crate) fn changed_days(&self, other: &Table) -> Result<Vec<Day>> {
        let mut days = Vec::new();
        self.visit_changes(other, DayRange::ALL, |ours, _| days.extend(ours.day()))?;
        // A timeline that has not been verified yet may be out of order.
        days.sort_unstable();
        Ok(days)
    }

    fn visit_changes(
        &self,
        other: &Table,
        days: DayRange,
        mut visit: impl FnMut(Partition, Partition),
    ) -> Result<()> {
        let is_same_schema = self.schema() == other.schema();
        if !(self.is_daily() && other.is_daily()) {
            let [ours, theirs] = [self, other].map(Table::reference_partition);
            let [our_entry, their_entry] = [&ours, &theirs].map(|partition| {
                partition.root().map(|root| (root.address(), root.level(), partition.len()))
            });
            if our_entry != their_entry || !is_same_schema {
                visit(ours, theirs);
            }
            return Ok(());
        }
        let days = self.admit(days)?.intersect(other.admit(days)?);
        let sides = [self, other].map(|table| (table.timeline(), table.root()));
        let [ours, theirs] = Tree::unshared_leaves(sides, &KeyFilter::days(days))?;
        let [mut ours, mut theirs] = [(self, ours), (other, theirs)].map(|(table, links)| {
            let leaves = table.timeline().leaves(&links, KeyFilter::all());
            TimelineCursor { leaves, days, leaf: None, index: 0 }
        });
        while let Some(day) = ours.peek_day()?.into_iter().chain(theirs.peek_day()?).min() {
            let entries = [ours.take(day), theirs.take(day)];
            if !is_same_schema || !matches!(entries, [Some(a), Some(b)] if are_equal(a, b)) {
                let [ours, theirs] =
                    entries.map(|entry| entry.map(|(leaf, index)| leaf.subtree(index, 1)));
                visit(
                    Partition::new(self, Some(day), ours),
                    Partition::new(other, Some(day), theirs),
                );
            }
        }
        Ok(())
    }
}

/// A timeline's leaf, and the index of one of its entries.
type Entry<'a> = (&'a Node, usize);

/// Equal rows have equal summaries, unless one is invalid, which verification must detect.
fn are_equal((ours, our_index): Entry, (theirs, their_index): Entry) -> bool {
    let describe = |link: &Link| (link.address(), link.level());
    let mut columns = ours.rows.columns.iter().zip(&theirs.rows.columns);
    describe(&ours.links[our_index]) == describe(&theirs.links[their_index])
        && columns.all(|(ours, theirs)| ours.values[our_index] == theirs.values[their_index])
}

/// Iterates over the timeline entries for `days` in some leaves.
struct TimelineCursor {
    leaves: Leaves,
    days: DayRange,
    leaf: Option<Arc<Node>>,
    index: usize,
}

impl TimelineCursor {
    fn peek_day(&mut self) -> Result<Option<Day>> {
        loop {
            match self.leaf.as_ref().filter(|leaf| self.index < leaf.len()) {
                Some(leaf) if self.days.contains(leaf.day(self.index)) => {
                    return Ok(Some(leaf.day(self.index)));
                }
                Some(_) => self.index += 1,
                None => {
                    (self.leaf, self.index) = (self.leaves.next().transpose()?, 0);
                    if self.leaf.is_none() {
                        return Ok(None);
                    }
                }
            }
        }
    }

    /// The entry that was peeked at, if it is that of `day`.
    fn take(&mut self, day: Day) -> Option<Entry<'_>> {
        let leaf = self.leaf.as_deref().filter(|leaf| leaf.day(self.index) == day)?;
        self.index += 1;
        Some((leaf, self.index - 1))
    }
}
