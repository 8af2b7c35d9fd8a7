//! Compaction: replacing the newest packs by fewer.
//!
//! It is always the newest, because an object refers only to its own pack and earlier ones. So a
//! walk from the branches and tags can stop at any object in a pack that stays, and no hint in
//! such a pack goes stale.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::copy::{Copier, Presence};
use crate::objects::prefetch;
use crate::pack::Location;
use crate::root::{PackInfo, Root};
use crate::storage::Storage;
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Address, PackId, Repository, Result, RevisionId};

/// Larger packs are compacted only if they contain garbage.
pub(super) fn get_small_pack_size(storage: &dyn Storage) -> u64 {
    storage.max_file_size() / 2
}

const PACKS_PER_MERGE: usize = 6;
/// In a bucket, one merge has at most this many packs and one full pack's bytes, which bounds the
/// requests of a push.
const MAX_REMOTE_PACKS_PER_MERGE: usize = 10;

impl Repository {
    /// Runs the compaction that the last `commits` commits have deferred with
    /// [`Transaction::defer_compaction`](crate::Transaction::defer_compaction).
    pub fn merge_packs_of(&self, commits: usize) -> Result<()> {
        Writer::begin(self.packs())?.merge_newest(commits, 0)
    }
}

impl Writer {
    /// Merges the newest packs once several are of similar size. The number of small packs then
    /// stays logarithmic, and so does the number of times that a byte is written again.
    pub fn merge_small_packs(&mut self) -> Result<()> {
        self.merge_newest(1, 0)
    }

    /// Like [`Writer::merge_small_packs`], but only once the result would fill a pack.
    pub fn merge_many_small_packs(&mut self) -> Result<()> {
        self.merge_newest(1, self.packs.storage().max_file_size())
    }

    /// The newest `forced_count` packs count as being of similar size, whatever their sizes.
    fn merge_newest(&mut self, forced_count: usize, min_bytes: u64) -> Result<()> {
        let (storage, mut newer) = (&**self.packs.storage(), 0);
        let is_bounded = storage.is_remote() && forced_count == 1 && min_bytes == 0;
        let is_mergeable = |&(age, pack): &(usize, &PackInfo)| {
            let is_similar = pack.size < get_small_pack_size(storage)
                && (age < forced_count || pack.size <= 2 * newer);
            newer += pack.size;
            let is_in_bounds = age < MAX_REMOTE_PACKS_PER_MERGE && newer <= storage.max_file_size();
            is_similar && (is_in_bounds || !is_bounded)
        };
        let count = self.root.packs.iter().rev().enumerate().take_while(is_mergeable).count();
        let kept = self.root.packs.len() - count;
        let size: u64 = self.root.packs[kept..].iter().map(|pack| pack.size).sum();
        if count < PACKS_PER_MERGE || size < min_bytes { Ok(()) } else { self.repack(kept) }
    }

    /// Replaces all but the first `kept` packs by new ones with what branches and tags need of them.
    fn repack(&mut self, kept: usize) -> Result<()> {
        self.repack_as(Root::clone(&self.root), kept, self.root.heads().collect())
    }

    /// Like [`Writer::repack`] for `root` and `heads`, and makes the result the root file.
    pub fn repack_as(&mut self, mut root: Root, kept: usize, heads: Vec<RevisionId>) -> Result<()> {
        let old: FxHashSet<PackId> = root.packs[kept..].iter().map(|pack| pack.id).collect();
        // The old packs are about to be deleted, so every copied object is verified.
        let source = Arc::new(self.packs.with_root(&root).with_read_ahead()?.with_address_checks());
        let (old_packs, is_remote) = (&source.all()[kept..], source.storage().is_remote());
        if is_remote {
            source.run_on_io_pool(|| prefetch(old_packs.iter().map(|it| (it, 0..it.info.size))))?;
        }
        let locate = |address: &Address, hint: Option<Location>, lookup: &_| {
            if !is_remote || hint.is_some_and(|hint| root.pack(hint.pack).is_some()) {
                return source.locate(address, hint, lookup).map(Some);
            }
            // A search of the packs that stay would cost requests, only for a hint.
            old_packs.iter().rev().find_map(|pack| pack.find(address).transpose()).transpose()
        };
        let presence = |address: &_, hint, lookup: &_| {
            Ok(match locate(address, hint, lookup)? {
                Some(location) if old.contains(&location.pack) => Presence::Missing,
                location => Presence::Present(location),
            })
        };
        let writer = PackWriter::new(self.packs.storage())?;
        Copier::new(&source, &writer, &presence)
            .with_scope(&root.scope, false)
            .copy_revisions(heads)?;
        let contents = writer.finish()?;
        let new = Vec::from_iter(contents.iter().map(|pack| pack.id));
        root.packs.truncate(kept);
        root.add_packs(contents);
        self.change_root(|old| *old = root).inspect_err(|_| self.remove_orphaned_packs(&new))?;
        old.iter().filter(|id| !new.contains(id)).try_for_each(|id| self.remove(&id.file_name()))
    }
}
