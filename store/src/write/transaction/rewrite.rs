//! Replacing a transaction's stored partitions, and writing their trees to its pack.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Transaction, check_cadence, unfinished_edit_error};
use crate::node::{Link, Subtree};
use crate::tree::{MODEL_DAYS, MODEL_MEMORY};
use crate::{Cadence, Day, DayRange, Error, KeyFilter, Partition, Result, Table};

impl Transaction {
    /// Replaces the stored partitions of some days, in parallel. `days` must ascend.
    pub(crate) fn rewrite_days<E: From<Error> + Send>(
        &self,
        table: &str,
        days: &[Day],
        rewrite: impl Fn(&Partition) -> Result<Partition, E> + Sync,
    ) -> Result<(), E> {
        if !days.is_sorted_by(|a, b| a < b) {
            let cause = "the days are repeated or out of order".to_owned();
            return Err(Error::InvalidRows { table: table.to_owned(), cause }.into());
        }
        let table = self.start_edit(table, Cadence::Daily)?;
        let (mut pending, mut memory) = (Vec::new(), 0);
        let (mut rest, mut batch_len) = (days, rayon::current_num_threads());
        while let Some(batch) =
            rest.split_off(..batch_len.min(rest.len())).filter(|w| !w.is_empty())
        {
            let partitions = self.partitions(&table, batch)?;
            let rewritten = batch.par_iter().zip(&partitions).with_max_len(8).map(|(&day, old)| {
                let new = rewrite(old)?;
                Ok::<_, E>((!new.has_rows_of(old)).then_some((day, new.tree)))
            });
            let mut batch_memory = 0;
            for (day, tree) in rewritten.collect::<Result<Vec<_>, E>>()?.into_iter().flatten() {
                batch_memory += tree.as_ref().map_or(0, |tree| tree.link.dirty_bytes());
                pending.push((day, tree));
            }
            memory += batch_memory;
            if memory >= MODEL_MEMORY || pending.len() >= MODEL_DAYS || rest.is_empty() {
                self.store_days(&table, std::mem::take(&mut pending))?;
                memory = 0;
            }
            // Each batch ends in a barrier, so grow batches while their memory use is low.
            if batch_memory < MODEL_MEMORY / 16 && batch_len < MODEL_DAYS / 8 {
                batch_len *= 2;
            }
        }
        self.edits().unfinished.remove(table.name());
        Ok(())
    }

    /// Replaces the stored partition of a reference table.
    pub(crate) fn rewrite_reference<E: From<Error>>(
        &self,
        table: &str,
        rewrite: impl FnOnce(&Partition) -> Result<Partition, E>,
    ) -> Result<(), E> {
        let table = self.start_edit(table, Cadence::Reference)?;
        let old = table.reference_partition();
        let new = rewrite(&old)?;
        let mut edits = self.edits();
        if !new.has_rows_of(&old) {
            edits.table(table.name())?.state = table.state().with_partition(&new);
        }
        edits.unfinished.remove(table.name());
        Ok(())
    }

    fn start_edit(&self, name: &str, cadence: Cadence) -> Result<Table> {
        let mut edits = self.edits();
        let state = edits.table(name)?.state.clone();
        check_cadence(&state, cadence)?;
        if !edits.unfinished.insert(name.to_owned()) {
            return Err(unfinished_edit_error(name));
        }
        Ok(Table::new(&self.packs, &state))
    }

    /// The partition of each of `days`, with the edits so far.
    pub(crate) fn partitions(&self, table: &Table, days: &[Day]) -> Result<Vec<Partition>> {
        let mut stored = BTreeMap::new();
        if table.root().is_some() {
            stored.extend(table.subtrees(&KeyFilter::of(days.iter().copied()))?);
        }
        let mut edits = self.edits();
        let edited = &edits.table(table.name())?.days;
        let tree = |day: &Day| edited.get(day).cloned().unwrap_or_else(|| stored.remove(day));
        let trees = days.iter().map(tree).zip(days);
        Ok(trees.map(|(tree, &day)| Partition::new(table, Some(day), tree)).collect())
    }

    /// Writes some days' trees to the pack, and records them for the timeline.
    fn store_days(&self, table: &Table, mut days: Vec<(Day, Option<Subtree>)>) -> Result<()> {
        let (Some(&(from, _)), Some(&(to, _))) = (days.first(), days.last()) else { return Ok(()) };
        let trees = days.iter_mut().filter_map(|(_, tree)| tree.as_mut());
        let mut roots: Vec<&mut Link> = trees.map(|tree| &mut tree.link).collect();
        self.pack.put_days(&table.rows_tree().with_days(DayRange { from, to }), &mut roots)?;
        let mut edits = self.edits();
        edits.touched.extend(days.iter().map(|(day, _)| day));
        edits.table(table.name())?.days.extend(days);
        Ok(())
    }
}
