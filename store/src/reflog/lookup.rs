//! Reading reflogs.

use chrono::{DateTime, Utc};
use rayon::prelude::*;

use crate::objects::Packs;
use crate::root::{DELETE_BRANCH, DELETE_TAG, LOST, Reflog, Root, Segment};
use crate::storage::Storage;
use crate::{Ancestry, Error, ReflogEntry, Repository, Result, Revision, RevisionId};

impl Repository {
    /// The moves of a branch, newest first. A deleted branch or tag keeps its reflog.
    pub fn reflog(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        let (root, names) = (self.root()?, self.reflog_names()?);
        if !names.iter().any(|known| known == name) && name != self.settings()?.branch {
            return Err(Error::unknown("branch", name, names));
        }
        let inherited_count = root.reflogs.get(name).map_or(0, |reflog| reflog.inherited_count);
        let entries = load_entries(self.packs(), &root, name)?.into_iter();
        Ok(entries.skip(inherited_count as usize).rev().collect())
    }

    /// The branches, and the deleted branches and tags, in alphabetical order.
    pub fn reflog_names(&self) -> Result<Vec<String>> {
        let root = self.root()?;
        let mut names = Vec::from_iter(root.branches.keys().chain(root.reflogs.keys()).cloned());
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// The revision that the current branch had at `time`, which the user typed as `text`.
    pub(crate) fn find_revision_at(&self, time: i64, text: &str) -> Result<RevisionId> {
        let (root, branch, packs) = (self.root()?, self.settings()?.branch, self.packs());
        let head = root.branches.get(&branch).copied();
        let Some(reflog) = root.reflogs.get(&branch) else {
            return find_first_parent_at(packs, head, time, text);
        };
        if let Some(head) = head.filter(|_| time >= Utc::now().timestamp_micros()) {
            return Ok(head);
        }
        let entries = reflog.read_entries_around(&**packs.storage(), time)?;
        let later_index = entries.partition_point(|entry| entry.time <= time);
        let entry = &entries[later_index.saturating_sub(1)];
        match entry.operation.as_str() {
            DELETE_BRANCH | DELETE_TAG => {
                Err(Error::InvalidRequest(format!("there was no branch {branch} at {text}")))
            }
            LOST => Err(Error::InvalidRequest(format!(
                "the revision of {branch} at {text} is unknown: its reflog was lost to corruption"
            ))),
            _ => {
                let read_first =
                    || Ok(reflog.read_entries_around(&**packs.storage(), i64::MIN)?.remove(0));
                entry.check_recorded_by(time, text, read_first)?;
                check_reachable(packs, &root, entry.revision)?;
                match later_index {
                    0 => find_first_parent_at(packs, Some(entry.revision), time, text),
                    _ => Ok(entry.revision),
                }
            }
        }
    }
}

impl Reflog {
    /// The segment, or the recent entries, that `time` falls into. The first if it is before all.
    fn read_entries_around(&self, storage: &dyn Storage, time: i64) -> Result<Vec<ReflogEntry>> {
        if self.segments.is_empty() || self.recent[0].time <= time {
            return Ok(self.recent.clone());
        }
        let later_index = self.segments.partition_point(|segment| segment.first_time <= time);
        self.segments[later_index.saturating_sub(1)].read(storage)
    }

    /// All entries, oldest first. `get_storage` says where to read each segment.
    pub fn read_entries<'a>(
        &self,
        get_storage: impl Sync + Fn(&Segment) -> &'a dyn Storage,
    ) -> Result<Vec<ReflogEntry>> {
        let segments = self.segments.par_iter().map(|segment| segment.read(get_storage(segment)));
        let mut entries = segments.collect::<Result<Vec<_>>>()?.concat();
        entries.extend_from_slice(&self.recent);
        Ok(entries)
    }
}

/// The entries of `name`, oldest first. Format 1 has no reflog, and there first parents are the
/// fallback.
pub(crate) fn load_entries(packs: &Packs, root: &Root, name: &str) -> Result<Vec<ReflogEntry>> {
    if let Some(reflog) = root.reflogs.get(name) {
        return reflog.read_entries(|_| &**packs.storage());
    }
    let (mut entries, mut next) = (Vec::new(), root.branches.get(name).copied());
    while let Some(id) = next.filter(|id| !packs.root().absent.contains(id)) {
        let Revision { time, parents, .. } = Revision::load(packs, id)?;
        let operation = if parents.len() > 1 { "merge" } else { "write" };
        entries.push(ReflogEntry { time, revision: id, operation: operation.to_owned() });
        next = parents.first().copied();
    }
    entries.reverse();
    Ok(entries)
}

/// An id may outlive its revision, or come from a remote without it.
pub(crate) fn check_reachable(packs: &Packs, root: &Root, id: RevisionId) -> Result<()> {
    for revision in Ancestry::new(packs, root.heads()) {
        if revision?.0 == id {
            return Ok(());
        }
    }
    Err(Error::RevisionNotFetched { revision: id })
}

fn find_first_parent_at(
    packs: &Packs,
    head: Option<RevisionId>,
    time: i64,
    text: &str,
) -> Result<RevisionId> {
    let (mut next, mut first_time) = (head, None::<DateTime<Utc>>);
    while let Some(id) = next {
        let revision = Revision::load(packs, id)?;
        if revision.time <= time {
            return Ok(id);
        }
        (next, first_time) = (revision.parents.first().copied(), Some(revision.date_time()));
    }
    let first = first_time.map(|time| format!(": the first is of {}", time.format("%F %T UTC")));
    Err(Error::InvalidRequest(format!(
        "there was no revision at {text}{}",
        first.unwrap_or_default()
    )))
}
