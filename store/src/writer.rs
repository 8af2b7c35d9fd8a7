//! Exclusive write access to a repository.

use std::fmt::Debug;
use std::sync::Arc;

use chrono::Utc;

use crate::objects::Packs;
use crate::reflog::MoveCause;
use crate::revision::History;
use crate::root::Root;
use crate::{Error, PackId, Result, RevisionId};

/// The writers' lock, and the root file as read under it.
#[derive(Debug)]
pub(crate) struct Writer {
    pub packs: Arc<Packs>,
    pub root: Arc<Root>,
    pub cause: MoveCause,
    /// How many more retired files it may delete.
    pub deletion_budget: usize,
    _lock: Box<dyn Debug + Send + Sync>,
}

/// Bounds the requests of a push. On average, each retires two files.
const DELETION_BUDGET: usize = 8;
const DEFAULT_CAUSE: MoveCause =
    MoveCause { operation: "write", new_revision: None, is_backdated: false };

impl Writer {
    /// Acquires the lock, and reloads the root file.
    pub fn begin(packs: &Arc<Packs>) -> Result<Writer> {
        let _lock = packs.storage().lock_writers()?;
        // Read first, so that a dry run, which has no lock, cannot see it ahead of the root file.
        let storage = &**packs.storage();
        let backup = if storage.is_remote() { None } else { Root::read_backup(storage) };
        let root = packs.reload()?;
        root.check_not_rolled_back(backup.as_ref(), storage)?;
        Ok(Writer { root, _lock, ..Writer::without_lock(packs) })
    }

    /// For packs that belong to no repository, and so have no root file to change.
    pub fn without_lock(packs: &Arc<Packs>) -> Writer {
        Writer {
            packs: packs.clone(),
            root: packs.root(),
            cause: DEFAULT_CAUSE,
            deletion_budget: DELETION_BUDGET,
            _lock: Box::new(()),
        }
    }

    /// Names the operation in the reflog entries that it appends.
    pub fn with_operation(mut self, operation: &'static str) -> Writer {
        self.cause.operation = operation;
        self
    }

    /// Like [`Root::check_new_name`], and also rejects a `name` that is a prefix of a revision id.
    pub fn check_new_name(
        &self,
        name: &str,
        current: &str,
        new_tag: Option<RevisionId>,
    ) -> Result<()> {
        if RevisionId::is_prefix(name) {
            History::load(&self.packs, self.root.heads())?.check_not_id(name, &self.root)?;
        }
        self.root.check_new_name(name, current, new_tag)
    }

    /// Removes the branch or tag `name`, whose revision is `id`. Unless `force` is set, another
    /// name must reach that revision.
    pub fn delete_name(&mut self, name: &str, id: RevisionId, force: bool) -> Result<()> {
        let mut root = Root::clone(&self.root);
        root.branches.remove(name);
        root.tags.remove(name);
        if !History::load(&self.packs, root.named_heads())?.contains(id) {
            if !force {
                return Err(Error::Unmerged { name: name.to_owned() });
            }
            root.unnamed.insert(id);
        }
        self.change_root(|old| *old = root)
    }

    /// Replaces the root file, in the current format, and records in the reflogs how names have
    /// moved. Any pack that `change` adds must be durable already.
    pub fn change_root(&mut self, change: impl FnOnce(&mut Root)) -> Result<()> {
        let mut root = Root::clone(&self.root);
        change(&mut root);
        root.record_moves(&self.root, &self.packs, self.cause)?;
        root.trim_pruned();
        self.update_retired_files(&mut root);
        root.is_format_1 = false;
        root.generation = self.root.generation.saturating_add(1);
        root.write(&**self.packs.storage(), Some(&self.root))?;
        let old = std::mem::replace(&mut self.root, self.packs.set_root(root));
        let dropped = old.patches.iter().filter(|patch| !self.root.patches.contains(patch));
        // `gc` retries after a failure.
        dropped.for_each(|patch| _ = self.remove(&patch.file_name()));
        Ok(())
    }

    /// Retires the files that `root` no longer lists, and deletes those whose grace period has ended.
    fn update_retired_files(&mut self, root: &mut Root) {
        let (storage, now) = (self.packs.storage(), Utc::now().timestamp_micros());
        let grace_period = storage.grace_period().as_micros() as i64;
        if grace_period == 0 && root.retired.is_empty() {
            return;
        }
        let listed = root.list_files();
        root.retired.retain(|name, &mut expiry| {
            let is_deleted = !listed.contains(name) && expiry <= now && self.deletion_budget > 0;
            self.deletion_budget -= usize::from(is_deleted);
            !listed.contains(name) && !(is_deleted && storage.remove(name).is_ok())
        });
        let dropped = self.root.list_files().into_iter();
        let dropped = dropped.filter(|name| grace_period > 0 && !listed.contains(name));
        root.retired.extend(dropped.map(|name| (name, now + grace_period)));
    }

    /// Deletes a file that the root file does not list, unless it is retired.
    pub fn remove(&self, name: &str) -> Result<()> {
        let storage = self.packs.storage();
        let result =
            if self.root.retired.contains_key(name) { Ok(()) } else { storage.remove(name) };
        result.map_err(storage.wrap_error(name))
    }

    /// After a failed replacement of a bucket's root file, deletes the `pack_ids` that were
    /// uploaded for it. A failure only leaves unlisted files, so it is not reported.
    pub(crate) fn remove_orphaned_packs(&self, pack_ids: &[PackId]) {
        if pack_ids.is_empty() || !self.packs.storage().is_remote() {
            return;
        }
        // Until the generation changes, a request that timed out can still take effect.
        if let Ok(current) = self.packs.reload()
            && current.generation > self.root.generation
        {
            let orphans = pack_ids.iter().filter(|&&id| current.pack(id).is_none());
            orphans.for_each(|id| _ = self.remove(&id.file_name()));
        }
    }
}
