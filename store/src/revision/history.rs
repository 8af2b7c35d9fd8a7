//! The revision graph, and the revisions that a pull must fetch.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::objects::Packs;
use crate::root::Root;
use crate::{Ancestry, Error, Result, Revision, RevisionId};

/// A revision graph with only times and parents.
#[derive(Debug, Clone, Default)]
pub(crate) struct History(FxHashMap<RevisionId, GraphNode>);

#[derive(Debug, Clone)]
struct GraphNode {
    time: i64,
    parents: Vec<RevisionId>,
}

impl History {
    /// These revisions, and those of their ancestors that are stored locally.
    pub fn load(packs: &Packs, heads: impl IntoIterator<Item = RevisionId>) -> Result<History> {
        let mut history = History::default();
        for revision in Ancestry::new(packs, heads) {
            let (id, revision) = revision?;
            history.insert(id, revision);
        }
        Ok(history)
    }

    fn insert(&mut self, id: RevisionId, Revision { time, parents, .. }: Revision) {
        self.0.insert(id, GraphNode { time, parents });
    }

    pub fn extend(&mut self, other: &History) {
        self.0.extend(other.0.iter().map(|(id, node)| (*id, node.clone())));
    }

    /// These revisions, and the pruned ones that `root` has a record of.
    pub fn with_pruned(&self, root: &Root) -> History {
        let pruned = root.pruned.clone().into_iter();
        let nodes = pruned.map(|(id, (time, parents))| (id, GraphNode { time, parents }));
        History(nodes.chain(self.0.clone()).collect())
    }

    pub fn retain(&mut self, predicate: impl Fn(RevisionId, i64) -> bool) {
        self.0.retain(|id, node| predicate(*id, node.time));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, id: RevisionId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn time(&self, id: RevisionId) -> Option<i64> {
        self.0.get(&id).map(|node| node.time)
    }

    pub fn parents(&self, id: RevisionId) -> &[RevisionId] {
        self.0.get(&id).map_or(&[], |node| &node.parents)
    }

    /// Rejects a name for a branch or tag that already represents one of these revisions, for one
    /// of their parents, or for one that `root` has pruned.
    pub fn check_not_id(&self, name: &str, root: &Root) -> Result<()> {
        let ids = self.0.iter().flat_map(|(id, node)| node.parents.iter().chain([id]));
        let ids = ids.chain(root.pruned.keys());
        match ids.take_while(|_| RevisionId::is_prefix(name)).find(|id| id.starts_with(name)) {
            Some(id) => Err(Error::InvalidRequest(format!(
                "{name} cannot name a branch or tag: it already means revision {}",
                id.short()
            ))),
            None => Ok(()),
        }
    }

    pub fn list_newest_first(&self) -> Vec<RevisionId> {
        let mut ids: Vec<RevisionId> = self.0.keys().copied().collect();
        ids.sort_by_key(|id| std::cmp::Reverse((self.0[id].time, *id)));
        ids
    }

    /// The parents that are not among these revisions themselves.
    pub fn find_boundary(&self) -> BTreeSet<RevisionId> {
        let parents = self.0.values().flat_map(|node| &node.parents);
        parents.copied().filter(|&parent| !self.contains(parent)).collect()
    }

    /// Those of these revisions that are reachable from `heads`.
    pub fn select_reachable(&self, heads: impl IntoIterator<Item = RevisionId>) -> History {
        let (mut reachable, mut stack) = (History::default(), Vec::from_iter(heads));
        while let Some(id) = stack.pop() {
            if let Some(node) = self.0.get(&id)
                && reachable.0.insert(id, node.clone()).is_none()
            {
                stack.extend(&node.parents);
            }
        }
        reachable
    }

    /// Whether `id` is one of these revisions, or a parent that has been left out.
    pub fn descends_from(&self, id: RevisionId) -> bool {
        self.contains(id) || self.0.values().any(|node| node.parents.contains(&id))
    }

    /// The revisions under `heads` that `remote` has and this history lacks. One is taken if it is
    /// fewer than `depth` edges from a head, or no older than `since`.
    pub fn find_missing(
        &self,
        remote: &Packs,
        heads: impl IntoIterator<Item = RevisionId>,
        depth: usize,
        since: Option<i64>,
    ) -> Result<History> {
        let (mut missing, mut seen) = (History::default(), FxHashSet::default());
        let mut queue: VecDeque<_> = heads.into_iter().map(|id| (id, 0)).collect();
        while let Some((id, distance)) = queue.pop_front() {
            let is_within_depth = distance < depth;
            // Beyond an absent revision the remote has nothing, even if this history continues.
            if !seen.insert(id) || remote.root().absent.contains(&id) {
                continue;
            }
            let parents = match self.0.get(&id) {
                Some(node) if is_within_depth => node.parents.clone(),
                Some(_) => continue,
                None if !is_within_depth && since.is_none() => continue,
                None => {
                    let revision = Revision::load(remote, id)?;
                    if !is_within_depth && since.is_some_and(|since| revision.time < since) {
                        continue;
                    }
                    let parents = revision.parents.clone();
                    missing.insert(id, revision);
                    parents
                }
            };
            queue.extend(parents.into_iter().map(|parent| (parent, distance + 1)));
        }
        Ok(missing)
    }
}
