//! Restoring lost rows by importing them, or continuing without them.
//!
//! While a branch's latest revision is incomplete, a transaction starts from that revision without
//! its lost parts. Its commit only stages what it has put to replace them. Once the staged objects
//! have the lost addresses, the revision is complete again and keeps its id.

use std::sync::Arc;

use super::files::{LossState, list_files, quarantine_name, remove_file};
use super::inventory::Inventory;
use super::job::{Job, PendingCommit};
use super::losses::{find_head_gaps, salvage_dataset};
use super::reconstruct::fill_gaps;
use super::sources::Sources;
use super::survey::Gap;
use crate::dataset::Dataset;
use crate::objects::Packs;
use crate::root::Contents;
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Result, RevisionId, Settings};

/// The state of a transaction on a branch whose latest revision is incomplete.
#[derive(Debug)]
pub(crate) struct Restoration {
    /// Also reads the quarantined packs, which contain the staged objects.
    pub packs: Arc<Packs>,
    /// What the transaction starts from.
    pub base: Dataset,
    /// The dataset of the latest revision and its gaps, unless that record is lost.
    incomplete: Option<(Dataset, Vec<Gap>)>,
    state: LossState,
}

impl Restoration {
    /// `None` unless a repair has left the latest revision of `branch` incomplete.
    pub fn begin(writer: &Writer, branch: &str) -> Result<Option<Restoration>> {
        let (storage, root) = (writer.packs.storage(), &writer.root);
        let head = root.branches.get(branch).filter(|_| !storage.is_remote());
        let Some(&head) = head else { return Ok(None) };
        let Some(state) = LossState::read(&**storage)? else { return Ok(None) };
        let mut sources = Sources::new(storage, writer.packs.all());
        if find_head_gaps(&sources.open_local(root), head)?.is_some_and(|(_, g)| g.is_empty()) {
            return Ok(None);
        }
        root.scope.check_writable()?;
        sources.add_unlisted(&list_files(&**storage)?, |id| root.pack(id).is_some())?;
        let packs = sources.open_local(root);
        let base = salvage_dataset(&packs, head, state.staged_datasets.get(branch))?;
        Ok(Some(Restoration { incomplete: find_head_gaps(&packs, head)?, packs, base, state }))
    }

    /// Stages `pending`, whose nodes are in `pack` and `attached` and readable through `packs`.
    /// If that completes the revision, repairs the repository and commits any other changes.
    /// Otherwise fails with [`Error::RowsLost`].
    pub fn commit(
        mut self,
        mut pending: PendingCommit,
        (packs, pack, attached): (&Arc<Packs>, PackWriter, Vec<Contents>),
    ) -> Result<Option<RevisionId>> {
        let storage = packs.storage();
        let staged = match &self.incomplete {
            Some((dataset, gaps)) => fill_gaps(packs, dataset, gaps, Some(&pending.dataset))?,
            None => pending.dataset.clone(),
        };
        let (staged, result) = (staged.store(packs, &pack)?, pending.dataset.store(packs, &pack)?);
        for contents in attached.into_iter().chain(pack.finish()?) {
            if self.packs.root().pack(contents.id).is_none() {
                quarantine_name(storage, &contents.id.file_name())?;
                remove_file(&**storage, &contents.id.file_name())?;
            }
        }
        self.state.staged_datasets.insert(pending.branch.clone(), staged);
        self.state.write(&**storage)?;

        let inventory = Inventory::read(storage)?;
        let mut sources = Sources::new(storage, inventory.intact.clone());
        sources.add_unlisted(&inventory.sizes, |id| inventory.files.contains_key(&id))?;
        pending.dataset = Dataset::load(&sources.open_local(&self.packs.root()), &result)?;
        let settings = &Settings { branch: pending.branch.clone(), ..Settings::default() };
        let (is_remote_explicit, accept_loss) = (false, false);
        let job = Job {
            storage,
            settings,
            is_remote_explicit,
            accept_loss,
            head: None,
            pending: Some(&pending),
        };
        Ok(job.run(&inventory, None)?.branches.get(&pending.branch).copied())
    }
}
