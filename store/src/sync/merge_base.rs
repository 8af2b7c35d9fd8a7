//! Finding the best common ancestors of two revisions.

use std::sync::Arc;

use crate::merge::{MergeBase, VirtualBase};
use crate::objects::Packs;
use crate::revision::History;
use crate::{Error, Repository, Result, RevisionId, Snapshot};

/// Bounds the number of nested virtual bases in one merge, which is otherwise exponential in the
/// number of criss-cross merges. Beyond it a base is unknown, which can only add conflicts.
const MAX_VIRTUAL_BASES: usize = 32;

/// The common ancestors that are not ancestors of another one.
pub(crate) struct CommonAncestors {
    /// Newest first.
    pub ids: Vec<RevisionId>,
    /// False if pruned or unfetched ancestors may be, or may lead to, further ones.
    pub is_complete: bool,
}

impl Repository {
    /// The best common ancestors of two revisions, newest first. It fails if there is none, or if
    /// an absent revision may be or hide one.
    pub fn list_merge_bases(&self, sides: [&Snapshot; 2]) -> Result<Vec<Snapshot>> {
        let [Some(ours), Some(theirs)] = sides.map(Snapshot::id) else {
            return Err(Error::NoRevision);
        };
        let graph = History::load(self.packs(), [ours, theirs])?.with_pruned(&*self.root()?);
        let [own, other] = [ours, theirs].map(|id| graph.select_reachable([id]));
        let bases = own.find_merge_bases(&other, None);
        let problem = match bases.is_complete {
            true if !bases.ids.is_empty() => {
                return bases.ids.into_iter().map(|id| self.at(&id.to_string())).collect();
            }
            true => "have no common ancestor",
            false => "may have a merge base that this repository lacks",
        };
        let (ours, theirs) = (ours.short(), theirs.short());
        Err(Error::InvalidRequest(format!("revisions {ours} and {theirs} {problem}")))
    }
}

impl History {
    /// The merge bases of two histories. `known_ancestor` is a revision of `self` that `other` descends
    /// from, even if the revisions between them are absent.
    pub fn find_merge_bases(
        &self,
        other: &History,
        known_ancestor: Option<RevisionId>,
    ) -> CommonAncestors {
        let shared = self.list_newest_first().into_iter().filter(|&id| other.contains(id));
        let common = self.select_reachable(shared.chain(known_ancestor));
        let (mut ids, mut covered) = (Vec::new(), History::default());
        for id in common.list_newest_first() {
            if !covered.contains(id) {
                ids.push(id);
                covered.extend(&common.select_reachable([id]));
            }
        }
        let covered_boundary = common.find_boundary();
        // The time of a side's newest revision with an absent parent that no common one has.
        let find_gap_time = |side: &History| {
            let is_gap = |id| !side.contains(id) && !covered_boundary.contains(&id);
            let has_gap = |&id: &RevisionId| side.parents(id).iter().copied().any(is_gap);
            side.time(side.list_newest_first().into_iter().find(has_gap)?)
        };
        let has_own_revision_before = |side: &History, time| {
            let mut own_ids =
                side.list_newest_first().into_iter().filter(|&id| !common.contains(id));
            own_ids.any(|id| side.time(id) < Some(time))
        };
        let is_complete = match [self, other].map(find_gap_time) {
            [None, None] => true,
            [Some(time), None] => !has_own_revision_before(other, time),
            [None, Some(time)] => !has_own_revision_before(self, time),
            [Some(_), Some(_)] => false,
        };
        CommonAncestors { ids, is_complete }
    }

    /// The base that the revisions `ids` make together. Without any, that is the empty state.
    /// Only the revisions in `stored` can be read.
    pub(super) fn load_merge_base(
        &self,
        packs: &Arc<Packs>,
        stored: &History,
        ids: &[RevisionId],
    ) -> Result<MergeBase<Snapshot>> {
        self.load_nested_base(packs, stored, ids, MAX_VIRTUAL_BASES)
    }

    fn load_nested_base(
        &self,
        packs: &Arc<Packs>,
        stored: &History,
        ids: &[RevisionId],
        budget: usize,
    ) -> Result<MergeBase<Snapshot>> {
        let mut merged = MergeBase::Single(Snapshot::load(packs, ids.first().copied())?);
        for index in 1..ids.len() {
            let left = self.select_reachable(ids[..index].iter().copied());
            let right = self.select_reachable([ids[index]]);
            let ancestors = left.find_merge_bases(&right, None);
            let is_shallow =
                || !(left.find_boundary().is_empty() && right.find_boundary().is_empty());
            let is_known = ancestors.is_complete
                && ancestors.ids.iter().all(|&id| stored.contains(id))
                && !(ancestors.ids.is_empty() && is_shallow());
            let nested_budget = budget.checked_sub(1).map(|rest| rest / (ids.len() - 1));
            let base = nested_budget
                .filter(|_| is_known)
                .map(|budget| self.load_nested_base(packs, stored, &ancestors.ids, budget))
                .transpose()?;
            let right = Snapshot::load(packs, Some(ids[index]))?;
            merged = MergeBase::Virtual(Box::new(VirtualBase { base, left: merged, right }));
        }
        Ok(merged)
    }
}
