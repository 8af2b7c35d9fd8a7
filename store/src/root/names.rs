//! Branches, tags and reflogs that are set together.

use std::collections::BTreeMap;

use super::Root;
use super::reflog::Reflog;
use crate::RevisionId;

/// Branches and tags to set, together with the current branch.
#[derive(Debug, Default)]
pub(crate) struct Names {
    pub branches: BTreeMap<String, RevisionId>,
    pub tags: BTreeMap<String, RevisionId>,
    /// Each replaces the local one if its branch ends up at its last revision.
    pub reflogs: BTreeMap<String, Reflog>,
}

impl Names {
    pub fn list_names(&self) -> (Vec<String>, Vec<String>) {
        (self.branches.keys().cloned().collect(), self.tags.keys().cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.branches.is_empty() && self.tags.is_empty()
    }

    pub fn apply_to(self, root: &mut Root) {
        root.branches.extend(self.branches);
        root.tags.extend(self.tags);
        for (name, reflog) in self.reflogs {
            if root.branches.get(&name).is_some_and(|&id| reflog.head() == Some(id)) {
                root.reflogs.insert(name, reflog);
            }
        }
    }
}
