//! What a repair did, and what it could not restore.

use std::collections::BTreeMap;

use crate::{Loss, RevisionId, Scope};

/// The result of [`Repository::repair`](crate::Repository::repair). The default means that the
/// repository was intact.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Repaired {
    /// Whether the root file was missing or corrupted.
    pub is_root_rebuilt: bool,
    /// Whether `settings.json` was corrupted, and has the defaults now.
    pub is_settings_reset: bool,
    /// The packs and reflog segments that were corrupted or missing.
    pub corrupted_files: Vec<String>,
    /// Whether packs were replaced by a new one.
    pub is_repacked: bool,
    /// The number of objects fetched from the remote.
    pub fetched_object_count: u64,
    /// Why the configured remote was not used.
    pub remote_error: Option<String>,
    /// The branches that were created or moved, with their revisions.
    pub branches: BTreeMap<String, RevisionId>,
    /// Whether no backup of the root file had those names, so that they were inferred.
    pub are_branches_inferred: bool,
    /// The scope of a partial clone, if it had to be inferred from the packs.
    pub inferred_scope: Option<Scope>,
    /// Parent revisions that no pack has, which were taken for the boundary of a shallow clone.
    pub inferred_boundary: Vec<RevisionId>,
    /// The branches of whose reflogs a part is lost.
    pub incomplete_reflogs: Vec<String>,
    /// The tags that were removed because their revisions are lost, and the loss was accepted.
    pub removed_tags: Vec<String>,
    /// The new names of the files that were moved aside.
    pub quarantined_files: Vec<String>,
    /// What is lost. It is empty if the repair is complete.
    pub losses: Vec<Loss>,
    /// What is lost, and no longer part of the repository because the loss was accepted.
    pub accepted_losses: Vec<Loss>,
}

impl Repaired {
    /// One line for each action and each accepted loss, for display.
    pub fn describe_actions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let corrupted = self.corrupted_files.iter();
        lines.extend(corrupted.map(|name| format!("Found {name} corrupted or missing")));
        lines.extend(self.remote_error.iter().map(|cause| format!("Used no remote: {cause}")));
        if self.is_settings_reset {
            lines.push("Reset settings.json: set the branch, author and remotes again".to_owned());
        }
        lines.extend(self.is_root_rebuilt.then(|| "Rebuilt the root file".to_owned()));
        match self.fetched_object_count {
            0 => {}
            1 => lines.push("Fetched 1 object from the remote".to_owned()),
            count => lines.push(format!("Fetched {count} objects from the remote")),
        }
        lines.extend(self.is_repacked.then(|| "Wrote a new pack".to_owned()));
        let branches = self.branches.iter().filter(|(_, id)| **id != RevisionId::default());
        lines.extend(branches.map(|(name, id)| format!("Set branch {name} to {}", id.short())));
        if self.are_branches_inferred {
            lines.push("Inferred the branches and lost the tags, as there was no root.backup: check the revisions of each branch".to_owned());
        }
        let scope = self.inferred_scope.iter();
        lines.extend(scope.map(|scope| format!("Inferred a partial clone of {scope}")));
        lines.extend(
            self.inferred_boundary.iter().map(|id| {
                format!("Inferred a shallow history: no pack has revision {}", id.short())
            }),
        );
        let reflogs = self.incomplete_reflogs.iter();
        lines.extend(reflogs.map(|name| format!("Marked part of the reflog of {name} as lost")));
        lines.extend(self.accepted_losses.iter().map(|loss| format!("Dropped {loss}")));
        lines.extend(self.removed_tags.iter().map(|name| format!("Removed tag {name}")));
        lines.extend(self.quarantined_files.iter().map(|name| format!("Moved aside: {name}")));
        lines
    }
}
