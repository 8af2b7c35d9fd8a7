//! The revisions that a branch has had over time.

use rustc_hash::FxHashMap;

use super::load_entries;
use crate::root::{DELETE_BRANCH, DELETE_TAG, LOST};
use crate::{Ancestry, ReflogEntry, Repository, Result, RevisionId, Snapshot};

impl Repository {
    /// Each time at which the branch of `snapshot` moved, up to that revision, oldest first, with
    /// the revision that [`Repository::at`] gives from then on. That is `None` where it fails,
    /// because the revision is not stored or not known. For a revision in no reflog, the times are
    /// those of its first parents.
    pub fn list_branch_states(
        &self,
        snapshot: &Snapshot,
    ) -> Result<Vec<(i64, Option<RevisionId>)>> {
        let (root, Some(id)) = (self.root()?, snapshot.id()) else { return Ok(Vec::new()) };
        let stored: FxHashMap<_, _> =
            Ancestry::new(self.packs(), root.heads().chain([id])).collect::<Result<_>>()?;
        let get_revision = |entry: &ReflogEntry| {
            let is_known = ![DELETE_BRANCH, DELETE_TAG, LOST].contains(&&*entry.operation);
            Some(entry.revision).filter(|id| is_known && stored.contains_key(id))
        };
        let mut states = Vec::new();
        for name in [&self.settings()?.branch].into_iter().chain(root.reflogs.keys()) {
            let entries = load_entries(self.packs(), &root, name)?;
            if let Some(last) = entries.iter().rposition(|entry| get_revision(entry) == Some(id)) {
                states
                    .extend(entries[..=last].iter().map(|entry| (entry.time, get_revision(entry))));
                break;
            }
        }
        // Before the first entry, first parents are the fallback.
        let (end, mut next) = states.first().copied().unwrap_or((i64::MAX, Some(id)));
        let (mut earlier, mut is_complete) = (Vec::new(), next.is_some());
        while let Some(id) = next.take() {
            match stored.get(&id) {
                Some(revision) => {
                    earlier.extend((revision.time < end).then_some((revision.time, Some(id))));
                    next = revision.parents.first().copied();
                }
                None => is_complete = false,
            }
        }
        earlier.extend((!is_complete).then_some((i64::MIN, None)));
        Ok(earlier.into_iter().rev().chain(states).collect())
    }
}
