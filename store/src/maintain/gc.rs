//! Garbage collection.

use std::fs;
use std::io::ErrorKind;
use std::sync::Arc;

use chrono::Utc;
use rustc_hash::FxHashSet;

use super::repack::get_small_pack_size;
use super::retention::drop_old_revisions;
use crate::dataset::{DatasetReader, days_tree};
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::{Prefix, prefix};
use crate::revision::History;
use crate::root::{PackInfo, Root, Segment, is_listable_file};
use crate::storage::RangeCache;
use crate::tree::Tree;
use crate::writer::Writer;
use crate::{Address, Ancestry, Day, DayRange, Error, Repository, Result, RevisionId, Table};

/// A pack of up to this size is merged with any newer ones.
const TINY_PACK: u64 = 256 << 10;

/// How to collect garbage.
#[derive(Debug, Clone, Copy, Default)]
pub struct GcOptions {
    /// Only report what would be done.
    pub dry_run: bool,
    /// Drop the revisions from before this day (UTC), unless a branch or a tag names them, or
    /// merging the branches or pushing to a remote would need them.
    pub keep_since: Option<Day>,
}

/// What collecting garbage did, or would do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct GcReport {
    /// The bytes of objects that nothing needs, and of packs that the root file does not list.
    pub garbage_bytes: u64,
    /// The number of revisions dropped by `keep_since`.
    pub revisions_dropped: usize,
    /// The number that were old enough, but were kept because a remote may lack them.
    pub revisions_unpushed: usize,
    /// The number of packs that were compacted.
    pub packs_merged: usize,
    /// The bytes of all pack files before.
    pub size_before: u64,
    /// The bytes of all pack files afterwards. In a dry run it equals `size_before`.
    pub size_after: u64,
}

impl Repository {
    /// Drops what no branch or tag needs, and merges the small packs. Concurrent readers are
    /// unaffected.
    ///
    /// ```
    /// # use daybook_store::*;
    /// # let dir = tempfile::tempdir().unwrap();
    /// let repo = Repository::init(&dir)?;
    /// assert_eq!(repo.gc(GcOptions::default())?.garbage_bytes, 0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn gc(&self, options: GcOptions) -> Result<GcReport> {
        let generation = self.packs().root().generation;
        let repository = if options.dry_run { self.for_dry_run() } else { self.clone() };
        repository.collect_garbage(options).map_err(|error| match error {
            // In a bucket, another writer has compacted the packs first.
            Error::Io { cause, .. }
                if cause.kind() == ErrorKind::NotFound
                    && self.packs().reload().is_ok_and(|root| root.generation > generation) =>
            {
                Error::ConcurrentModification { location: self.location() }
            }
            error => error,
        })
    }

    fn collect_garbage(&self, options: GcOptions) -> Result<GcReport> {
        let mut writer = Writer::begin(self.packs())?;
        let (mut root, storage) = (Root::clone(&writer.root), self.packs().storage());
        writer.deletion_budget = usize::MAX;
        let settings = self.settings()?;
        root.unnamed.retain(|&id| settings.is_fetched(id));
        let (revisions_dropped, revisions_unpushed) = options
            .keep_since
            .map_or(Ok((0, 0)), |day| self.drop_revisions_before(&mut root, day))?;
        let packs = Arc::new(self.packs().with_root(&root).with_read_ahead()?);
        let reachable = ReachableSet::from_heads(&packs, root.heads())?;
        // An index file or a patch may have rows that only its own revision has.
        let is_reachable = |id: RevisionId| reachable.0.contains(&prefix(&Address(id.0)));
        root.index.retain(|file| is_reachable(file.revision));
        root.patches.retain(|patch| is_reachable(patch.revision));
        let mut garbage = Vec::new();
        for pack in packs.all() {
            let mut bytes = 0;
            pack.visit_entries(|prefix, at| {
                bytes += if reachable.0.contains(prefix) { 0 } else { u64::from(at.len) }
            })?;
            garbage.push(bytes);
        }

        // An interrupted writer leaves a pack that it never listed. In a bucket, which has no lock,
        // such a pack may be one that is about to be listed.
        let files = storage.list().map_err(storage.wrap_error(""))?;
        // Segments that only the old root file lists must survive it, and the next `gc` deletes them.
        let segments = writer.root.reflogs.values().flat_map(|reflog| &reflog.segments);
        let segment_files: FxHashSet<String> = segments.map(Segment::file_name).collect();
        let listed_files = writer.root.list_files();
        let is_orphan = |(name, _): &(String, u64)| {
            let is_orphan_segment = Segment::is_file_name(name) && !segment_files.contains(name);
            let is_unlisted = is_listable_file(name)
                && !listed_files.contains(name)
                && !root.retired.contains_key(name);
            !storage.is_remote() && (is_unlisted || is_orphan_segment)
        };
        let orphans: Vec<_> = files.into_iter().filter(is_orphan).collect();
        // A pull holds the writers' lock for as long as it uses this.
        let cache_directory =
            self.path().map(RangeCache::get_pull_directory).filter(|path| path.exists());
        let orphan_bytes = orphans.iter().map(|(_, size)| size).sum::<u64>()
            + cache_directory.as_deref().map_or(0, RangeCache::measure_directory);

        // A pack that is much larger than the newer ones stays, so that those can still be pulled
        // without it.
        let mut newer = 0;
        let is_small = |pack: &&PackInfo| {
            let is_much_larger = newer > 0 && pack.size > TINY_PACK.max(8 * newer);
            newer += pack.size;
            pack.size < get_small_pack_size(&**storage) && !is_much_larger
        };
        let small = root.packs.iter().rev().take_while(is_small).count();
        // Format 1 had no limit on a pack's size.
        let is_oversized =
            |pack: &PackInfo| pack.size > storage.max_file_size() && pack.objects > 1;
        let is_clean = |(pack, bytes): &(&PackInfo, &u64)| **bytes == 0 && !is_oversized(pack);
        let clean = root.packs.iter().zip(&garbage).take_while(is_clean).count();
        let kept = clean.min(root.packs.len() - if small > 1 { small } else { 0 });
        let size_before = self.size()? + orphan_bytes;
        let mut report = GcReport {
            garbage_bytes: garbage.iter().sum::<u64>() + orphan_bytes,
            revisions_dropped,
            revisions_unpushed,
            packs_merged: root.packs.len() - kept,
            size_before,
            size_after: size_before,
        };
        if !options.dry_run {
            // The root file that no longer lists them must be durable first.
            storage.sync().map_err(storage.wrap_error(""))?;
            orphans.iter().try_for_each(|(name, _)| writer.remove(name))?;
            if let Some(path) = cache_directory {
                fs::remove_dir_all(&path).map_err(Error::for_path(&path))?;
            }
            let (old_root, now) = (writer.root.clone(), Utc::now().timestamp_micros());
            if report.packs_merged > 0 {
                let heads = root.heads().collect();
                writer.repack_as(root, kept, heads)?;
            } else if root != *old_root || root.retired.values().any(|&expiry| expiry <= now) {
                writer.change_root(|old| *old = root)?;
            }
            writer.remove_replaced_index_files(&old_root.index);
            report.size_after = self.size()?;
        }
        Ok(report)
    }

    /// Drops the revisions before `day` from `root`. Returns their number, and how many more would
    /// be dropped if remotes did not lack them.
    fn drop_revisions_before(&self, root: &mut Root, day: Day) -> Result<(usize, usize)> {
        let history = History::load(self.packs(), root.heads())?;
        let without_remotes = drop_old_revisions(&mut root.clone(), &history, day, &[]);
        let settings = self.settings()?;
        // A remote that nothing was exchanged with yet may be at any revision.
        let is_unknown = settings.remotes.values().any(|remote| remote.shared.is_empty());
        let day = if is_unknown { Day::MIN } else { day };
        let kept = drop_old_revisions(root, &history, day, &settings.shared_revisions());
        Ok((history.len() - kept.len(), kept.len().saturating_sub(without_remotes.len())))
    }
}

/// The objects that some revisions need. Finding them reads no leaf of rows.
#[derive(Default)]
pub(crate) struct ReachableSet(pub FxHashSet<Prefix>);

impl ReachableSet {
    pub fn from_heads(
        packs: &Arc<Packs>,
        heads: impl Iterator<Item = RevisionId>,
    ) -> Result<ReachableSet> {
        let (mut reachable, mut reader) = (ReachableSet::default(), DatasetReader::default());
        for revision in Ancestry::new(packs, heads) {
            let (id, revision) = revision?;
            reachable.0.insert(prefix(&Address(id.0)));
            if !reachable.0.insert(prefix(&revision.dataset)) {
                continue;
            }
            let dataset = reader.load(packs, &revision.dataset)?;
            let days = days_tree(packs);
            dataset
                .days
                .iter()
                .try_for_each(|root| reachable.mark(&days, &days, root, DayRange::ALL))?;
            for state in dataset.tables.values() {
                if state.root.iter().all(|root| reachable.0.contains(&prefix(&root.address()))) {
                    continue;
                }
                let table = Table::new(packs, state);
                if let Some(root) = table.root().filter(|_| table.is_local()) {
                    let days =
                        if table.is_daily() { packs.root().scope.days } else { DayRange::ALL };
                    reachable.mark(table.root_tree(), table.rows_tree(), root, days)?;
                }
            }
        }
        Ok(reachable)
    }

    /// `below` reads what the leaves of `tree` link to, if they do. Only a timeline has `days`
    /// other than all.
    fn mark(&mut self, tree: &Tree, below: &Tree, link: &Link, days: DayRange) -> Result<()> {
        let Link::Stored { address, level, .. } = link else { return Ok(()) };
        if !self.0.insert(prefix(address)) || !tree.layout().is_linked(*level) {
            return Ok(());
        }
        let node = tree.load(link)?;
        let links = if days == DayRange::ALL {
            node.links
        } else {
            node.links_at(&node.entries_during(days))
        };
        let (children, days) = if *level == 0 { (below, DayRange::ALL) } else { (tree, days) };
        links.iter().try_for_each(|child| self.mark(children, below, child, days))
    }
}
