//! Fetching a remote's revisions into the local packs. No branch or tag moves here.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::audit::can_keep_packs;
use super::{copy_pack, create_presence_test, read_pack};
use crate::maintain::{Copier, DecodedLeaves, verify_revisions};
use crate::objects::{Packs, prefetch};
use crate::pack::{LookupHint, Pack};
use crate::revision::History;
use crate::root::Root;
use crate::storage::{MAX_FILE_BYTES, RangeCache, copy_to_temp_file};
use crate::tree::PackWriter;
use crate::writer::Writer;
use crate::{Address, DayRange, Progress, Result, RevisionId, Scope, Snapshot, Table};

pub(super) struct Fetch<'a> {
    /// The remote's packs, read through `cache`.
    pub source: Arc<Packs>,
    /// The objects that the remote's patches have supplied.
    pub patched: Option<Arc<Pack>>,
    pub cache: &'a RangeCache,
    pub progress: &'a dyn Progress,
    /// The resulting scope.
    pub scope: Scope,
    /// The local and the remote revision of the current branch. If the remote lacks it, another
    /// branch is used.
    pub ours: Option<RevisionId>,
    pub theirs: Option<RevisionId>,
    pub has_all_packs: bool,
}

impl Fetch<'_> {
    /// The remote's objects, each from a patch if it is in one.
    pub fn open_objects(&self) -> Arc<Packs> {
        let Some(patched) = &self.patched else { return self.source.clone() };
        let layers = [std::slice::from_ref(patched), &self.source.all()];
        Arc::new(Packs::from_layers(self.source.storage(), &self.source.root(), &layers))
    }

    /// Fetches every pack, for a full clone.
    pub fn fetch_all_packs(&mut self) -> Result<()> {
        self.download(&self.source.all(), None)?;
        self.cache.set_complete();
        self.has_all_packs = true;
        Ok(())
    }

    /// Stores and verifies `requested`, and what a wider scope adds to `local`. They become the
    /// history of `root`, which replaces the root file.
    pub fn fetch_revisions(
        &self,
        writer: &mut Writer,
        root: Root,
        local: &History,
        requested: &History,
    ) -> Result<()> {
        let is_wider = !writer.root.packs.is_empty() && self.scope != writer.root.scope;
        let is_deeper = local.find_boundary().into_iter().any(|parent| requested.contains(parent));
        let mut all = History::default();
        [local, requested].into_iter().for_each(|history| all.extend(history));
        let copied = if is_wider { &all } else { requested }.list_newest_first();
        if copied.is_empty() {
            return Ok(());
        }
        let (scope, absent) = (self.scope.clone(), all.find_boundary());
        let mut root = Root { scope, absent, ..root };

        let mut unpatched = requested.clone();
        if let Some(pack) = &self.patched {
            unpatched.retain(|id, _| !matches!(pack.find(&Address(id.0)), Ok(Some(_))));
        }
        if !self.has_all_packs && (is_wider || !unpatched.is_empty()) {
            let (whole_packs, is_sufficient) =
                self.select_whole_packs(&unpatched, &writer.root, is_wider)?;
            let estimate = (!is_sufficient).then(|| self.estimate_bytes(writer)).transpose()?;
            self.download(&whole_packs, estimate)?;
        }
        if self.has_all_packs
            && root.scope.is_whole()
            && self.keep_packs(writer, &copied, &mut root)?
        {
            return writer.change_root(|old| *old = root);
        }

        let pack = PackWriter::new(writer.packs.storage())?;
        let destination = writer.packs.clone();
        let presence = create_presence_test(&destination);
        let (source, leaves) = (self.open_objects(), DecodedLeaves::default());
        Copier::new(&source, &pack, &presence)
            .with_scope(&self.scope, is_wider)
            .with_decoded_leaves(&leaves)
            .copy_exactly(&copied)?;
        root.add_packs(pack.finish()?);

        self.progress.verifying();
        let stored = writer.packs.with_root(&root).with_address_checks();
        let verified = self.ours.filter(|_| !is_wider);
        let (ids, location) = (copied.iter().rev().copied(), self.source.storage().location(""));
        if let Err(error) = verify_revisions(&stored, verified, ids, leaves, location) {
            let mut new_packs = root.packs.iter().filter(|it| writer.root.pack(it.id).is_none());
            new_packs.try_for_each(|pack| writer.remove(&pack.id.file_name()))?;
            return Err(error);
        }
        if is_wider || is_deeper {
            // Older packs now refer to a later one, which merging packs does not support.
            return writer.repack_as(root, 0, all.list_newest_first());
        }
        writer.change_root(|old| *old = root)
    }

    /// The packs with requested revisions and no others, and whether those are all that is needed.
    fn select_whole_packs(
        &self,
        requested: &History,
        local: &Root,
        is_wider: bool,
    ) -> Result<(Vec<Arc<Pack>>, bool)> {
        let remote = self.source.root();
        if is_wider || self.scope != remote.scope {
            return Ok((Vec::new(), false));
        }
        let locate =
            |id: &RevisionId| self.source.locate(&Address(id.0), None, &LookupHint::default());
        let locations =
            requested.list_newest_first().iter().map(locate).collect::<Result<Vec<_>>>()?;
        let excluded = &requested.find_boundary() - &remote.absent;
        let (mut whole_packs, mut is_sufficient) = (Vec::new(), true);
        let has_any = |pack: &Pack, ids: &BTreeSet<RevisionId>| {
            ids.iter()
                .try_fold(false, |found, id| Ok(found || pack.find(&Address(id.0))?.is_some()))
        };
        let known = BTreeSet::from_iter(local.heads().chain(excluded.iter().copied()));
        let mut precedes_whole_pack = false;
        for pack in self.source.all().into_iter().rev() {
            // A revision that has filled several packs has its record in the last.
            let is_whole: Result<bool> = if locations.iter().any(|it| it.pack == pack.id()) {
                has_any(&pack, &excluded).map(|found| !found).inspect(|&it| is_sufficient &= it)
            } else if precedes_whole_pack && pack.info.size > MAX_FILE_BYTES / 2 {
                has_any(&pack, &known).map(|found| !found)
            } else {
                Ok(false)
            };
            precedes_whole_pack = is_whole?;
            whole_packs.extend(precedes_whole_pack.then_some(pack));
        }
        // A shallow clone also needs what its oldest revision shares with those before.
        Ok((whole_packs, is_sufficient && (self.ours.is_some() || excluded.is_empty())))
    }

    /// Estimates the bytes to fetch, from the fraction of the remote's rows that is requested.
    fn estimate_bytes(&self, writer: &Writer) -> Result<u64> {
        let theirs = Snapshot::load(&self.source, self.theirs)?;
        let ours = Snapshot::load(&writer.packs, self.ours)?;
        let rows = |snapshot: &Snapshot, scope: &Scope| -> f64 {
            let tables = snapshot.tables().into_iter();
            let tables = tables.filter(|table| !table.is_daily() || scope.has_table(table.name()));
            tables.map(|table| estimate_row_count(&table, scope.days)).sum()
        };
        let requested = rows(&theirs, &self.scope) - rows(&ours, &writer.root.scope);
        let all = rows(&theirs, &self.source.root().scope).max(1.0);
        let bytes: f64 = self.source.root().packs.iter().map(|pack| pack.size as f64).sum();
        Ok((bytes * requested / all) as u64)
    }

    fn download(&self, packs: &[Arc<Pack>], estimate: Option<u64>) -> Result<()> {
        let count_cached = |pack: &Pack| self.cache.count_cached_bytes(pack.file_name());
        let missing = packs.iter().map(|pack| pack.info.size.saturating_sub(count_cached(pack)));
        let bytes = missing.fold(0, u64::saturating_add);
        self.progress.start(bytes.max(estimate.unwrap_or(0)), estimate.is_none());
        prefetch(packs.iter().map(|pack| (pack, 0..pack.info.size)))?;
        packs.par_iter().try_for_each(|pack| pack.check_hash())
    }

    /// Copies the remote's packs unchanged as the first local ones, if they pass
    /// [`can_keep_packs`].
    fn keep_packs(
        &self,
        writer: &Writer,
        revisions: &[RevisionId],
        root: &mut Root,
    ) -> Result<bool> {
        self.progress.verifying();
        let location = self.source.storage().location("");
        let (ids, leaves) = (revisions.iter().copied(), DecodedLeaves::default());
        let (packs, storage) = (self.source.all(), writer.packs.storage());
        // The audit and the largest copy are serial, while verification uses the other threads.
        let largest = packs.iter().max_by_key(|pack| pack.info.size);
        let stage = |pack| read_pack(pack, &**storage, &(), |it| copy_to_temp_file(&**storage, it));
        let (staged, verified) = rayon::join(
            || can_keep_packs(&self.source, revisions).then(|| largest.map(|pack| stage(pack))),
            || verify_revisions(&self.source, None, ids, leaves, location),
        );
        verified?;
        let Some(staged) = staged else { return Ok(false) };
        let staged = largest.zip(staged.transpose()?);
        packs.par_iter().try_for_each(|pack| {
            let name = pack.file_name();
            match staged.as_ref().filter(|(largest, _)| largest.id() == pack.id()) {
                Some((_, file)) => file
                    .sync()
                    .and_then(|()| file.publish(name))
                    .map_err(storage.wrap_error(name))?,
                None => copy_pack(pack, &**storage, &())?,
            }
            self.cache.discard(name);
            Ok(())
        })?;
        storage.sync().map_err(storage.wrap_error(""))?;
        let remote = self.source.root();
        (root.tables, root.packs) = (remote.tables.clone(), remote.packs.clone());
        Ok(true)
    }
}

/// Estimates the row count of `table` on `days`, assuming a uniform distribution.
fn estimate_row_count(table: &Table, days: DayRange) -> f64 {
    let len = |days: DayRange| f64::from(days.len());
    let fraction = table.span().map_or(1.0, |span| len(span.intersect(days)) / len(span).max(1.0));
    table.row_count() as f64 * fraction
}
