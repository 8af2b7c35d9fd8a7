//! The ids by which corrections are listed and dropped.
//!
//! An override stores the time of its revision, since the revision's id depends on the override.
//! The id is looked up by that time. Garbage collection keeps the ids of pruned revisions for this.
//! If there is no record of the revision, as in a shallow clone, a substitute id is derived from
//! the time.

use std::collections::{BTreeMap, BTreeSet};

use super::CorrectionTable;
use crate::{Error, Result, RevisionId, Snapshot};

/// The revision that made some overrides. Its record may have been pruned.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CorrectionOrigin {
    /// Its id, or the substitute id.
    pub id: RevisionId,
    /// The [`Override::time`](crate::Override::time) of those overrides.
    pub time: i64,
    /// Their message.
    pub message: String,
}

impl Snapshot {
    fn list_correction_messages(&self) -> Result<BTreeMap<i64, String>> {
        let mut messages = BTreeMap::new();
        let empty = CorrectionTable::new(self.packs(), None)?;
        empty.visit_changed_origins(&CorrectionTable::from_snapshot(self)?, |_, _, origin| {
            messages.entry(origin.time).or_insert_with(|| origin.message.into_owned());
        })?;
        Ok(messages)
    }

    /// The id of the revision that made the overrides of each of `times`, or its substitute id.
    pub fn find_correction_ids(&self, times: &BTreeSet<i64>) -> Result<BTreeMap<i64, RevisionId>> {
        let mut ids: BTreeMap<_, _> =
            times.iter().map(|&time| (time, derive_substitute_id(time))).collect();
        let root = self.packs().root();
        let pruned = root.pruned.iter().map(|(&id, &(time, _))| (time, id));
        ids.extend(pruned.filter(|(time, _)| times.contains(time)));
        for ancestor in self.ancestry() {
            let (id, revision) = ancestor?;
            if times.first().is_none_or(|&earliest| revision.time < earliest) {
                break;
            }
            ids.entry(revision.time).and_modify(|known| *known = id);
        }
        Ok(ids)
    }

    /// The origin of some overrides whose id or substitute id starts with `prefix`.
    pub fn find_correction_origin(&self, prefix: &str) -> Result<Option<CorrectionOrigin>> {
        if !RevisionId::is_prefix(prefix) {
            return Ok(None);
        }
        let messages = self.list_correction_messages()?;
        let ids = self.find_correction_ids(&messages.keys().copied().collect())?;
        let mut origins = messages.into_iter().filter_map(|(time, message)| {
            let candidates = [ids[&time], derive_substitute_id(time)];
            let id = candidates.into_iter().find(|id| id.starts_with(prefix))?;
            Some(CorrectionOrigin { id, time, message })
        });
        match (origins.next(), origins.next()) {
            (_, Some(_)) => Err(Error::Ambiguous { what: "revision", prefix: prefix.to_owned() }),
            (origin, None) => Ok(origin),
        }
    }
}

fn derive_substitute_id(time: i64) -> RevisionId {
    RevisionId(blake3::derive_key("daybook correction origin", &time.to_le_bytes()))
}
