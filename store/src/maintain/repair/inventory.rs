//! The state of a repository's files before a repair.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::{FileSizes, LossState, list_files};
use super::history::{find_boundary, read_revisions};
use super::salvage::PackFile;
use super::sources::{Sources, hash_files};
use super::survey::Survey;
use crate::error::ignore_corruption;
use crate::pack::Pack;
use crate::root::{Root, Segment};
use crate::storage::Storage;
use crate::{PackId, Result};

pub(super) struct Inventory {
    /// The root file, if it is valid.
    pub root: Option<Root>,
    /// Otherwise its backup, if that is valid.
    pub backup: Option<Root>,
    /// Whether one of those says which packs belong to the repository, and in which order.
    pub has_pack_list: bool,
    pub state: Option<LossState>,
    pub sizes: FileSizes,
    /// The files of the listed packs, or without a list all pack files, by the id in their name.
    pub files: BTreeMap<PackId, PackFile>,
    /// Those that are intact, in the order of the list.
    pub intact: Vec<Arc<Pack>>,
    /// The intact objects of the others.
    pub salvaged: Vec<Arc<Pack>>,
    /// The packs that are corrupted, or listed and missing.
    pub corrupted: Vec<PackId>,
}

impl Inventory {
    pub fn read(storage: &Arc<dyn Storage>) -> Result<Inventory> {
        let root = ignore_corruption(Root::read(&**storage))?;
        let backup = Root::read_backup(&**storage);
        let root =
            root.filter(|root| root.check_not_rolled_back(backup.as_ref(), &**storage).is_ok());
        let backup = backup.filter(|_| root.is_none());
        let sizes = list_files(&**storage)?;
        let present = Vec::from_iter(sizes.keys().filter_map(|name| PackId::of_file(name)));
        // A backup that is one change behind lacks that change's pack.
        let is_current = |backup: &&Root| {
            let is_retired = |id: &PackId| backup.retired.contains_key(&id.file_name());
            present.iter().all(|id| backup.pack(*id).is_some() || is_retired(id))
        };
        let list = root.as_ref().or(backup.as_ref().filter(is_current));
        let ids = match list {
            Some(list) => list.packs.iter().map(|pack| pack.id).collect(),
            None => present,
        };
        let is_selected = |name: &str| PackId::of_file(name).is_some_and(|id| ids.contains(&id));
        let files = hash_files(storage, &sizes, is_selected)?.into_iter();
        let files = BTreeMap::from_iter(files.filter_map(|f| Some((PackId::of_file(&f.name)?, f))));

        let (mut intact, mut salvaged, mut corrupted) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            let info = root.as_ref().or(backup.as_ref()).and_then(|root| root.pack(id));
            match (files.get(&id), info) {
                (Some(file), Some(info)) if file.is_intact() => {
                    intact.push(Arc::new(Pack::new(storage, info.clone())));
                }
                (Some(file), None) if file.is_intact() => intact.push(Arc::new(file.open()?)),
                (file, _) => {
                    corrupted.push(id);
                    salvaged.extend(file.map(|file| file.salvage(info)).transpose()?.map(Arc::new));
                }
            }
        }
        let (has_pack_list, state) = (list.is_some(), LossState::read(&**storage)?);
        Ok(Inventory {
            root,
            backup,
            has_pack_list,
            state,
            sizes,
            files,
            intact,
            salvaged,
            corrupted,
        })
    }

    /// The root file or its backup.
    pub fn last_root(&self) -> Option<&Root> {
        self.root.as_ref().or(self.backup.as_ref())
    }

    /// Whether all files are valid, and the packs have everything that the revisions need.
    pub fn is_intact(&self, storage: &Arc<dyn Storage>) -> Result<bool> {
        let is_valid = self.corrupted.is_empty() && self.state.is_none();
        let Some(root) = self.root.as_ref().filter(|_| is_valid) else { return Ok(false) };
        let packs = Sources::new(storage, self.intact.clone()).open_local(root);
        let revisions = read_revisions(&packs, root.heads())?;
        Ok(find_boundary(&revisions).is_subset(&root.absent)
            && find_corrupted_segments(root, &**storage)?.is_empty()
            && Survey::run(&packs, &revisions)?.gaps.is_empty())
    }

    /// The number of oldest listed packs that are known to refer to nothing corrupted or lost.
    pub fn count_complete_packs(&self) -> usize {
        let is_explained = !self.corrupted.is_empty() || self.state.is_some();
        let Some(root) = self.last_root().filter(|_| self.has_pack_list && is_explained) else {
            return 0;
        };
        let is_complete = |id: &PackId| {
            !self.corrupted.contains(id)
                && self.state.as_ref().is_none_or(|state| state.complete_packs.contains(id))
        };
        root.packs.iter().map(|pack| pack.id).take_while(is_complete).count()
    }
}

/// The segments of the reflogs of `root` that are corrupted or missing, each once.
pub(super) fn find_corrupted_segments(root: &Root, storage: &dyn Storage) -> Result<Vec<Segment>> {
    let segments = root.reflogs.values().flat_map(|reflog| &reflog.segments);
    let mut corrupted = Vec::new();
    for segment in BTreeMap::from_iter(segments.map(|s| (s.file_name(), *s))).into_values() {
        if ignore_corruption(segment.read(storage))?.is_none() {
            corrupted.push(segment);
        }
    }
    Ok(corrupted)
}
