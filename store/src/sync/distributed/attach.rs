//! Committing the days that cluster workers have edited.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{SerializedDayEntry, open_shared};
use crate::root::Contents;
use crate::storage::Storage;
use crate::sync::copy_pack;
use crate::{Address, Cadence, Day, Error, Partition, Result, Schema, Transaction};

/// The days that a [`WorkerTransaction`](super::WorkerTransaction) has changed. Their rows are in
/// its packs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskCommit {
    /// There are none if all its days are small enough to be inlined in their timelines.
    pub(super) packs: Vec<Contents>,
    pub(super) tables: Vec<TableEdits>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct TableEdits {
    pub name: String,
    pub schema: Schema,
    pub days: Vec<DayEdit>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct DayEdit {
    pub day: Day,
    /// What the repository had when the slice was made.
    pub stored: Option<Address>,
    /// The new source rows.
    pub source: Option<SerializedDayEntry>,
}

impl Transaction {
    /// Applies `commits`, whose packs are in `shared`, and reapplies the corrections. Fails with
    /// [`Error::ConcurrentModification`] if a day has changed since its slice was made, or if two
    /// of `commits` edit the same day.
    ///
    /// The commit will merge no packs, since that would re-encode all these rows.
    pub fn attach(&self, commits: &[&TaskCommit], shared: &Arc<dyn Storage>) -> Result<()> {
        let mut packs: Vec<&Contents> = commits.iter().flat_map(|commit| &commit.packs).collect();
        packs.retain(|pack| self.packs().root().pack(pack.id).is_none());
        self.register_packs(&packs);
        let storage = self.packs().storage();
        packs.par_iter().try_for_each(|&pack| {
            let requested = [(pack.clone(), std::iter::once(0..pack.size).collect())];
            let source = open_shared(shared, &requested, &std::env::temp_dir())?;
            copy_pack(&source.all()[0], &**storage, &())
        })?;

        let mut by_table = BTreeMap::<&str, Vec<&TableEdits>>::new();
        for table in commits.iter().flat_map(|commit| &commit.tables) {
            by_table.entry(&table.name).or_default().push(table);
        }
        by_table.into_par_iter().try_for_each(|(name, parts)| self.attach_table(name, &parts))
    }

    fn attach_table(&self, name: &str, parts: &[&TableEdits]) -> Result<()> {
        let conflict =
            || Error::ConcurrentModification { location: self.packs().storage().location("") };
        for TableEdits { schema, .. } in parts {
            if self.ensure_table(name, Cadence::Daily, schema)? != *schema {
                return Err(conflict());
            }
        }
        let mut edits: Vec<&DayEdit> = parts.iter().flat_map(|part| &part.days).collect();
        edits.sort_by_key(|edit| edit.day);
        let days: Vec<Day> = edits.iter().map(|edit| edit.day).collect();
        let table = self.table(name)?;
        let is_unchanged = days.is_sorted_by(|a, b| a < b)
            && (self.partitions(&table, &days)?.iter().map(Partition::address))
                .eq(edits.iter().map(|edit| edit.stored));
        if !is_unchanged {
            return Err(conflict());
        }

        self.revise_days(name, &days, |day, layers| {
            let edit = edits[days.partition_point(|&other| other < day)];
            layers.source.tree =
                edit.source.as_ref().map(SerializedDayEntry::to_subtree).transpose()?;
            Ok::<_, Error>(())
        })?;
        let last_edit = edits.iter().rfind(|edit| edit.source.is_some());
        last_edit.map_or(Ok(()), |edit| self.resume_corrections(name, edit.day))
    }
}
