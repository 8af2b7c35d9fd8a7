//! The packs from which a repair can take objects.

use std::sync::Arc;

use rayon::prelude::*;
use tempfile::TempDir;

use super::files::FileSizes;
use super::salvage::PackFile;
use crate::objects::Packs;
use crate::pack::Pack;
use crate::root::{Root, is_quarantined_pack};
use crate::storage::{LocalStorage, Storage, create_temp_directory};
use crate::tree::PackWriter;
use crate::{PackId, Result};

/// Hashes the files whose names pass `filter`.
pub(super) fn hash_files(
    storage: &Arc<dyn Storage>,
    sizes: &FileSizes,
    filter: impl Fn(&str) -> bool + Sync,
) -> Result<Vec<PackFile>> {
    let selected = sizes.par_iter().filter(|(name, _)| filter(name));
    selected.map(|(name, &size)| PackFile::read(storage, name, size)).collect()
}

/// An object is taken from the first of `primary`, `secondary` and `remote` that has it.
pub(super) struct Sources {
    storage: Arc<dyn Storage>,
    /// The intact packs of the repository, oldest first.
    pub primary: Vec<Arc<Pack>>,
    /// Salvaged, unlisted, quarantined and temporary packs.
    pub secondary: Vec<Arc<Pack>>,
    pub remote: Vec<Arc<Pack>>,
    temp_directories: Vec<TempDir>,
}

impl Sources {
    pub fn new(storage: &Arc<dyn Storage>, primary: Vec<Arc<Pack>>) -> Sources {
        let (secondary, remote, temp_directories) = Default::default();
        Sources { storage: storage.clone(), primary, secondary, remote, temp_directories }
    }

    /// Adds the quarantined packs and the packs that are not `is_listed`, each content once.
    pub fn add_unlisted(
        &mut self,
        sizes: &FileSizes,
        is_listed: impl Fn(PackId) -> bool + Sync,
    ) -> Result<()> {
        let is_unlisted = |name: &str| match PackId::of_file(name) {
            Some(id) => !is_listed(id),
            None => is_quarantined_pack(name),
        };
        for file in hash_files(&self.storage, sizes, is_unlisted)? {
            let mut known = self.primary.iter().chain(&self.secondary);
            if known.all(|pack| pack.id() != file.content_hash) {
                let pack = if file.is_intact() { file.open()? } else { file.salvage(None)? };
                self.secondary.push(Arc::new(pack));
            }
        }
        Ok(())
    }

    /// Adds the objects that `write` stores, through a pack in a temporary directory.
    pub fn add_computed<T>(&mut self, write: impl FnOnce(&PackWriter) -> Result<T>) -> Result<T> {
        let directory = create_temp_directory()?;
        let storage: Arc<dyn Storage> = Arc::new(LocalStorage::for_temp_files(directory.path()));
        let writer = PackWriter::new(&storage)?;
        let result = write(&writer)?;
        let mut root = Root::default();
        root.add_packs(writer.finish()?);
        self.secondary.extend(Packs::new(storage, root).all());
        self.temp_directories.push(directory);
        Ok(result)
    }

    /// All the sources as one object store, with the scope and shallow boundary of `root`.
    pub fn open_all(&self, root: &Root) -> Arc<Packs> {
        let layers = [&self.primary[..], &self.secondary, &self.remote];
        Arc::new(Packs::from_layers(&self.storage, root, &layers))
    }

    /// The same without the remote.
    pub fn open_local(&self, root: &Root) -> Arc<Packs> {
        Arc::new(Packs::from_layers(&self.storage, root, &[&self.primary, &self.secondary]))
    }
}
