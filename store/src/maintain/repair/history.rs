//! The revision graph of a repository in which any revision may be lost.

use std::collections::{BTreeMap, BTreeSet};

use crate::objects::Packs;
use crate::root::Root;
use crate::{Error, Result, Revision, RevisionId};

/// The head of a branch whose latest revision is lost together with its id. Reading it fails.
pub(super) const UNKNOWN_REVISION: RevisionId = RevisionId([0; 32]);
pub(super) const RECOVERED_PREFIX: &str = "recovered/";

pub(super) type Revisions = BTreeMap<RevisionId, Revision>;

/// The revision `id`, unless it is lost or beyond the shallow boundary.
pub(super) fn find_revision(packs: &Packs, id: RevisionId) -> Result<Option<Revision>> {
    match Revision::load(packs, id) {
        Err(Error::Missing { .. } | Error::RevisionNotFetched { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// The readable revisions that `heads` reach.
pub(super) fn read_revisions(
    packs: &Packs,
    heads: impl IntoIterator<Item = RevisionId>,
) -> Result<Revisions> {
    let (mut revisions, mut stack) = (Revisions::new(), Vec::from_iter(heads));
    while let Some(id) = stack.pop() {
        if !revisions.contains_key(&id)
            && let Some(revision) = find_revision(packs, id)?
        {
            stack.extend(&revision.parents);
            revisions.insert(id, revision);
        }
    }
    Ok(revisions)
}

/// The ids that `heads` reach, including the first on each path that is not in `revisions`.
pub(super) fn find_reachable(
    revisions: &Revisions,
    heads: impl IntoIterator<Item = RevisionId>,
) -> BTreeSet<RevisionId> {
    let (mut reachable, mut stack) = (BTreeSet::new(), Vec::from_iter(heads));
    while let Some(id) = stack.pop() {
        if reachable.insert(id) {
            stack.extend(revisions.get(&id).into_iter().flat_map(|revision| &revision.parents));
        }
    }
    reachable
}

/// The parents that are not in `revisions` themselves.
pub(super) fn find_boundary(revisions: &Revisions) -> BTreeSet<RevisionId> {
    let parents = revisions.values().flat_map(|revision| &revision.parents);
    parents.copied().filter(|id| !revisions.contains_key(id)).collect()
}

/// The revisions without a child, newest first.
pub(super) fn find_heads(revisions: &Revisions) -> Vec<RevisionId> {
    let parents = BTreeSet::from_iter(revisions.values().flat_map(|revision| &revision.parents));
    let mut heads = Vec::from_iter(revisions.keys().filter(|id| !parents.contains(id)).copied());
    heads.sort_by_key(|id| std::cmp::Reverse(revisions[id].time));
    heads
}

fn format_recovered_name(id: RevisionId) -> String {
    format!("{RECOVERED_PREFIX}{}", id.short())
}

/// Adds a branch for each head of `revisions` that no name of `root` reaches.
pub(super) fn name_unreachable_heads(root: &mut Root, revisions: &Revisions) {
    let reachable = find_reachable(revisions, root.heads());
    for id in find_heads(revisions).into_iter().filter(|id| !reachable.contains(id)) {
        root.branches.entry(format_recovered_name(id)).or_insert(id);
    }
}

/// Removes the branches that [`name_unreachable_heads`] added, once another branch reaches them.
pub(super) fn remove_redundant_names(root: &mut Root, revisions: &Revisions, current: &str) {
    let is_generated =
        |name: &str, id: RevisionId| name != current && name == format_recovered_name(id);
    let others = root.branches.iter().filter(|(name, id)| !is_generated(name, **id));
    let reachable = find_reachable(revisions, others.map(|(_, id)| *id));
    root.branches.retain(|name, id| !is_generated(name, *id) || !reachable.contains(id));
}
