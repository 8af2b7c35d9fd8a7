//! The causal history of all revisions in all repositories. It never selects a merge base.

use std::collections::BTreeSet;

use daybook_store::RevisionId;

use super::dataset::Dataset;

/// The empty dataset, which precedes every revision.
pub const EMPTY: usize = 0;

/// Indexes into a [`Graph`]. An ancestor has a lower index than its descendants.
pub type RevisionSet = BTreeSet<usize>;

pub struct Node {
    pub id: Option<RevisionId>,
    /// The step that made it.
    pub step: Option<usize>,
    pub parents: Vec<usize>,
    /// Itself and all its ancestors.
    pub history: RevisionSet,
    pub dataset: Dataset,
}

pub struct Graph(pub Vec<Node>);

impl Graph {
    pub fn new() -> Graph {
        let (history, dataset) = ([EMPTY].into(), Dataset::default());
        Graph(vec![Node { id: None, step: None, parents: Vec::new(), history, dataset }])
    }

    pub fn add_revision(
        &mut self,
        id: RevisionId,
        step: usize,
        parents: Vec<usize>,
        dataset: Dataset,
    ) -> usize {
        let index = self.0.len();
        let ancestors = parents.iter().flat_map(|&parent| &self.0[parent].history);
        let history = ancestors.copied().chain([index]).collect();
        self.0.push(Node { id: Some(id), step: Some(step), parents, history, dataset });
        index
    }

    #[track_caller]
    pub fn get_index(&self, id: RevisionId) -> usize {
        self.0.iter().position(|node| node.id == Some(id)).expect("an operation made the revision")
    }

    pub fn get_id(&self, index: usize) -> RevisionId {
        self.0[index].id.unwrap()
    }

    pub fn find_by_step(&self, step: usize) -> Option<usize> {
        self.0.iter().position(|node| node.step == Some(step))
    }

    /// A revision counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: usize, descendant: usize) -> bool {
        self.0[descendant].history.contains(&ancestor)
    }

    pub fn get_common_history(&self, left: usize, right: usize) -> RevisionSet {
        &self.0[left].history & &self.0[right].history
    }

    /// Those of `revisions` that are no ancestor of another.
    pub fn find_maximal(&self, revisions: &RevisionSet) -> Vec<usize> {
        let mut maximal = Vec::new();
        for &index in revisions.iter().rev() {
            if !maximal.iter().any(|&later| self.is_ancestor(index, later)) {
                maximal.push(index);
            }
        }
        maximal
    }

    /// The causally latest writes in `history` to the register that `read` reads. A revision
    /// writes it unless all the latest writes that it descends from have its value already, so a
    /// merge that resolves concurrent writes is a write.
    pub fn find_latest_writes<T: PartialEq>(
        &self,
        history: &RevisionSet,
        read: &impl Fn(&Dataset) -> T,
    ) -> Vec<usize> {
        let mut writes = RevisionSet::from([EMPTY]);
        for &index in history {
            let node = &self.0[index];
            let (value, seen) =
                (read(&node.dataset), self.find_maximal(&(&writes & &node.history)));
            if seen.iter().any(|&write| read(&self.0[write].dataset) != value) {
                writes.insert(index);
            }
        }
        self.find_maximal(&writes)
    }
}
