//! What a remote has of the objects that a small push refers to.
//!
//! Searching the remote's indexes costs requests for each object. Nearly all that a new revision
//! shares with the remote, it shares with a parent, whose replaced nodes have hints to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::maintain::Presence;
use crate::node::Link;
use crate::objects::Packs;
use crate::pack::Location;
use crate::patch::visit_changed_trees;
use crate::revision::History;
use crate::{Address, Result, RevisionId, Snapshot};

/// A larger push may restore much that only older revisions have, as a revert does.
const MAX_CHANGED_DAYS: u64 = 64;
const MAX_COMPARISONS: usize = 32;

/// Some objects of the remote, each with its location if that is known.
pub(super) struct Baseline(FxHashMap<Address, Option<Location>>);

impl Baseline {
    /// Compares `requested` with `parents`, which `remote` has. Returns `None` for a large push.
    pub fn load(
        local: &Arc<Packs>,
        requested: &History,
        remote: &Arc<Packs>,
        parents: &[RevisionId],
    ) -> Result<Option<Baseline>> {
        if !(1..=MAX_COMPARISONS).contains(&(requested.len() * parents.len())) {
            return Ok(None);
        }
        let snapshots = requested.list_newest_first().into_iter();
        let snapshots: Vec<_> =
            snapshots.map(|id| Snapshot::load(local, Some(id))).collect::<Result<_>>()?;
        let revisions = snapshots.iter().filter_map(Snapshot::revision);
        if revisions.map(|revision| revision.days_changed).sum::<u64>() > MAX_CHANGED_DAYS {
            return Ok(None);
        }
        let mut baseline = Baseline(FxHashMap::default());
        for &parent in parents {
            let parent = Snapshot::load(remote, Some(parent))?;
            parent.dataset().iter_roots().for_each(|root| baseline.insert(root));
            baseline.0.extend(parent.revision().map(|revision| (revision.dataset, None)));
            for snapshot in &snapshots {
                visit_changed_trees([&parent, snapshot], false, &mut |[old, _]| {
                    let children = old.linked.iter().flat_map(|(_, node)| &node.links);
                    children.for_each(|link| baseline.insert(link));
                    Ok(())
                })?;
            }
        }
        Ok(Some(baseline))
    }

    fn insert(&mut self, link: &Link) {
        if let Link::Stored { address, hint, .. } = link {
            let known = self.0.entry(*address).or_default();
            *known = known.or(*hint);
        }
    }

    /// A false negative only stores an object twice.
    pub fn get_presence(&self, address: &Address) -> Presence {
        self.0.get(address).map_or(Presence::Missing, |&hint| Presence::Present(hint))
    }
}
