//! Detached transactions for cluster workers, and the packs that the coordinator receives from
//! them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Transaction, unfinished_edit_error};
use crate::dataset::{Dataset, TableState};
use crate::node::Subtree;
use crate::objects::Packs;
use crate::root::{Contents, Root};
use crate::storage::Storage;
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Author, Day, Result, Snapshot};

/// A table, and the days of it that have other rows now.
type EditedDays = (Arc<TableState>, BTreeMap<Day, Option<Subtree>>);

/// Packs written by workers. Their files are deleted on drop, unless they have been taken.
#[derive(Debug)]
pub(crate) struct ExternalPacks {
    storage: Arc<dyn Storage>,
    packs: Vec<Contents>,
}

impl ExternalPacks {
    pub fn take(mut self) -> Vec<Contents> {
        std::mem::take(&mut self.packs)
    }
}

impl Drop for ExternalPacks {
    fn drop(&mut self) {
        // In a bucket, which has no lock, another may be about to list the same pack.
        if !self.storage.is_remote() {
            // The next `gc` deletes any file that this fails to.
            self.packs.iter().for_each(|pack| drop(self.storage.remove(&pack.id.file_name())));
        }
    }
}

impl Transaction {
    /// A transaction that starts from `tables` and writes its rows to `pack`. It cannot be
    /// committed.
    pub(crate) fn detached(
        packs: &Arc<Packs>,
        tables: BTreeMap<String, Arc<TableState>>,
        pack: PackWriter,
    ) -> Result<Transaction> {
        let base =
            |packs: &_| Ok(Snapshot::new(packs, None, Dataset { tables, ..Dataset::default() }));

        Transaction::new(Writer::without_lock(packs), pack, String::new(), Author::default(), base)
    }

    /// Its pack, which is not finished yet, and the days that it has changed.
    pub(crate) fn into_days(self) -> Result<(PackWriter, Vec<EditedDays>)> {
        let edits = self.edits.into_inner();
        if let Some(name) = edits.unfinished.first() {
            return Err(unfinished_edit_error(name));
        }
        let edited = edits.tables.into_values().filter(|edit| !edit.days.is_empty());
        Ok((self.pack, edited.map(|edit| (edit.state, edit.days)).collect()))
    }

    /// Makes `packs` readable once they have been copied here, and lists them at commit.
    pub(crate) fn register_packs(&self, packs: &[&Contents]) {
        let (mut attached, storage) = (self.attached.lock(), self.packs.storage().clone());
        let attached = attached.get_or_insert_with(|| ExternalPacks { storage, packs: Vec::new() });
        let mut root = Root::clone(&self.packs.root());
        for &pack in packs {
            root.add_pack(pack.clone());
            attached.packs.push(pack.clone());
        }
        self.packs.set_root(root);
    }
}
