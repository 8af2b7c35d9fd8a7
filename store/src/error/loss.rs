//! Data that a repair could not restore.

use std::fmt;

use crate::{DayRange, RevisionId};

/// The kind of data in a [`Loss`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LossKind {
    /// Rows of one table: on some days, or those of a reference table.
    Rows,
    /// The list of commits, which a partial clone cannot recompute.
    Commits,
    /// The record of a revision or its list of tables. The tables and days are then those that
    /// the root file listed for the lost packs, if any.
    Revision,
}

/// Data that no pack and no remote has.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// What is lost.
    pub kind: LossKind,
    /// The tables.
    pub tables: Vec<String>,
    /// The first and last day.
    pub days: Option<DayRange>,
    /// The revisions that lack it, newest first. Empty if even the id is lost.
    pub revisions: Vec<RevisionId>,
    /// The branches and tags that name one of those revisions.
    pub names: Vec<String>,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days = self.days.map(|days| days.to_string());
        let content = Vec::from_iter(self.tables.iter().cloned().chain(days)).join(", ");
        match (self.kind, self.revisions.first()) {
            (LossKind::Rows, _) => write!(f, "{content}")?,
            (LossKind::Commits, _) => write!(f, "the list of commits")?,
            (LossKind::Revision, Some(id)) => write!(f, "revision {}", id.short())?,
            (LossKind::Revision, None) => write!(f, "the latest revision")?,
        }
        match (&self.names[..], &self.revisions[..]) {
            ([_, ..], _) => write!(f, " (in {})", self.names.join(", "))?,
            _ if self.kind == LossKind::Revision => {}
            (_, [id]) => write!(f, " (only in the older revision {})", id.short())?,
            (_, ids) => write!(f, " (only in {} older revisions)", ids.len())?,
        }
        match self.kind {
            LossKind::Revision if content.is_empty() => write!(f, "; its days are unknown"),
            LossKind::Revision => write!(f, "; the corrupted or missing packs had {content}"),
            _ => Ok(()),
        }
    }
}
