//! Reflogs: when each branch moved, and to which revision.
//!
//! A revision's own time says when it was made, not when it became part of a branch. Reading a
//! branch "as of" a time therefore uses its reflog, to which a merge, push or pull can only append.
//!
//! The latest entries are in the root file, so they change atomically with the branch. Older ones
//! are in immutable segment files, which keeps the root file small.

mod backdating;
mod lookup;
mod states;

use chrono::Utc;

pub(crate) use self::backdating::format_time;
pub(crate) use self::lookup::{check_reachable, load_entries};
use crate::objects::Packs;
use crate::root::{DELETE_BRANCH, DELETE_TAG, Reflog, Root};
use crate::{Result, RevisionId};

impl Reflog {
    /// The stored reflog of `name`, or else one made from the first parents of its branch.
    fn load(packs: &Packs, root: &Root, name: &str) -> Result<Reflog> {
        match root.reflogs.get(name) {
            Some(reflog) => Ok(reflog.clone()),
            None => {
                Reflog::from_entries(&load_entries(packs, root, name)?, &**packs.storage(), &[])
            }
        }
    }
}

impl Root {
    /// Appends an entry for each branch that has moved since `old` and each name that is gone,
    /// unless its reflog says so already.
    pub fn record_moves(&mut self, old: &Root, packs: &Packs, cause: MoveCause) -> Result<()> {
        let moved = self.branches.iter().filter(|(name, id)| old.branches.get(*name) != Some(id));
        let deleted = old.branches.iter().chain(&old.tags);
        let deleted = deleted.filter(|(name, _)| self.find_name(name).is_none());
        let get_deletion =
            |name| if old.tags.contains_key(name) { DELETE_TAG } else { DELETE_BRANCH };
        let moves: Vec<_> = moved
            .filter(|(name, id)| self.reflogs.get(*name).and_then(Reflog::head) != Some(**id))
            .map(|(name, &id)| (name.clone(), id, cause.operation))
            .chain(deleted.map(|(name, &id)| (name.clone(), id, get_deletion(name))))
            .collect();
        let now = Utc::now().timestamp_micros();
        for (name, id, operation) in moves {
            let stored = self.reflogs.remove(&name);
            let mut reflog = stored.map_or_else(|| Reflog::load(packs, old, &name), Ok)?;
            match cause.new_revision.filter(|&(new_id, _)| cause.is_backdated && new_id == id) {
                Some((_, time)) => {
                    reflog.append(time, id, &backdating::format_operation(operation, now))
                }
                None => reflog.append(cause.get_time(id, now), id, operation),
            }
            reflog.spill(&**packs.storage(), &[])?;
            self.reflogs.insert(name, reflog);
        }
        Ok(())
    }
}

/// What a writer puts in the entries that it appends.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MoveCause {
    pub operation: &'static str,
    /// The revision that the writer has just made, and its time.
    pub new_revision: Option<(RevisionId, i64)>,
    /// Whether the user chose that time.
    pub is_backdated: bool,
}

impl MoveCause {
    /// A new revision's entry has that revision's time, so that this time finds it. It is never
    /// backdated by over a second, as a reader may have cited the time in between.
    fn get_time(&self, revision: RevisionId, now: i64) -> i64 {
        match self.new_revision {
            Some((id, time)) if id == revision => time.clamp(now - 1_000_000, now),
            _ => now,
        }
    }
}
