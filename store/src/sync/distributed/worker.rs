//! A worker's transaction on a snapshot slice.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::attach::{DayEdit, TableEdits};
use super::slice::TableSlice;
use super::{SerializedDayEntry, SnapshotSlice, TaskCommit, open_shared};
use crate::dataset::TableState;
use crate::node::{Link, Subtree};
use crate::objects::Packs;
use crate::storage::Storage;
use crate::table::with_days;
use crate::tree::PackWriter;
use crate::{Partition, Result, Table, Transaction};

/// Edits of a [`SnapshotSlice`]'s days. They take no lock, and produce a [`TaskCommit`] instead of
/// a revision.
#[derive(Debug)]
pub struct WorkerTransaction<'a> {
    transaction: Transaction,
    slice: &'a SnapshotSlice,
}

impl SnapshotSlice {
    /// Starts a transaction. `shared` has the slice's packs, and receives the new one. Fetched
    /// ranges are cached in `temp_directory`.
    pub fn open(
        &self,
        shared: &Arc<dyn Storage>,
        temp_directory: &Path,
    ) -> Result<WorkerTransaction<'_>> {
        let packs = Arc::new(open_shared(shared, &self.packs, temp_directory)?);
        let state = |(name, table): (&String, &TableSlice)| {
            Ok((name.clone(), Arc::new(table.build_source_state(name, &packs)?)))
        };
        let tables = self.tables.iter().map(state).collect::<Result<_>>()?;
        let pack = PackWriter::for_destination(shared, self.is_remote)?;
        let transaction = Transaction::detached(&packs, tables, pack)?;
        Ok(WorkerTransaction { transaction, slice: self })
    }
}

impl TableSlice {
    /// The table's source rows. `attach` reapplies the corrections.
    fn build_source_state(&self, name: &str, packs: &Arc<Packs>) -> Result<TableState> {
        let table = Table::new(packs, &TableState::empty(name, self.cadence, &self.schema));
        let mut days = BTreeMap::new();
        for (&day, slice) in &self.days {
            let stored = slice.stored.as_ref().map(SerializedDayEntry::to_subtree).transpose()?;
            let rows = slice.source_rows.iter().map(|(key, row)| (key, row.as_ref()));
            days.insert(day, Partition::new(&table, Some(day), stored).with_rows(rows)?.tree);
        }
        with_days(&table, &days)
    }
}

impl WorkerTransaction<'_> {
    /// For editing days. What it does to reference tables is not kept.
    pub fn transaction(&self) -> &Transaction {
        &self.transaction
    }

    /// Publishes its packs in the shared storage, and returns the changed days.
    pub fn finish(self) -> Result<TaskCommit> {
        let (pack, edited) = self.transaction.into_days()?;
        let is_new = |tree: &Subtree| matches!(tree.link, Link::Stored { hint: Some(at), .. } if at.pack.get_pending_index().is_some());
        let has_rows = edited.iter().flat_map(|(_, days)| days.values().flatten()).any(is_new);
        let packs = if has_rows { pack.finish()? } else { Vec::new() };

        let mut tables = Vec::new();
        for (state, days) in edited {
            let slice = self.slice.tables.get(&state.name);
            let day = |(day, tree): (_, Option<Subtree>)| {
                let stored = slice.and_then(|table| table.days.get(&day)?.stored.as_ref());
                let source = tree.map(|tree| SerializedDayEntry::new(tree, &packs));
                DayEdit { day, stored: stored.map(|stored| stored.address), source }
            };
            let days = days.into_iter().map(day).collect();
            let (name, schema) = (state.name.clone(), state.schema.clone());
            tables.push(TableEdits { name, schema, days });
        }
        Ok(TaskCommit { packs, tables })
    }
}
