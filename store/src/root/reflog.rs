//! A reflog as it is stored: its latest entries in the root file, and older ones in segments.

use chrono::Utc;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Root;
use super::segment::{SEGMENT_LEN, Segment};
use crate::bytes::{Parsed, ensure};
use crate::storage::Storage;
use crate::{Address, Error, ReflogEntry, Result, RevisionId};

/// Any entries within this limit fit in a segment.
const MAX_OPERATION_BYTES: usize = 256;
/// The operation of an entry that starts a branch.
pub(crate) const BRANCH: &str = "branch";
/// The operations of the entries that record the deletion of a branch, and of a tag.
pub(crate) const DELETE_BRANCH: &str = "delete";
pub(crate) const DELETE_TAG: &str = "delete tag";
/// The operation of an entry after which the branch's moves are unknown.
pub(crate) const LOST: &str = "lost";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reflog {
    /// Oldest first.
    pub segments: Vec<Segment>,
    /// The entries after the segments. A stored reflog has at least one.
    pub recent: Vec<ReflogEntry>,
    /// The number of leading entries inherited from the branch that this one was started from.
    pub inherited_count: u64,
    /// The hash of the location of the remote that every entry was copied from. Only its later
    /// entries may be copied too: another remote's could change the result for a past time.
    pub mirrored_remote: Option<Address>,
}

impl Reflog {
    /// Writes the segments that `entries` need, except those that `stored` has already.
    pub fn from_entries(
        entries: &[ReflogEntry],
        storage: &dyn Storage,
        stored: &[Segment],
    ) -> Result<Reflog> {
        let mut reflog = Reflog { recent: entries.to_vec(), ..Reflog::default() };
        reflog.spill(storage, stored)?;
        Ok(reflog)
    }

    /// The reflog of a branch that starts now, at this one's revision.
    pub fn fork(&self) -> Reflog {
        let inherited_count = (self.segments.len() * SEGMENT_LEN + self.recent.len()) as u64;
        let mut fork = Reflog { inherited_count, ..self.clone() };
        self.head()
            .into_iter()
            .for_each(|id| fork.append(Utc::now().timestamp_micros(), id, BRANCH));
        fork
    }

    /// The revision of the branch, unless the reflog ends with its deletion.
    pub fn head(&self) -> Option<RevisionId> {
        let entry = self.recent.last()?;
        (![DELETE_BRANCH, DELETE_TAG].contains(&&*entry.operation)).then_some(entry.revision)
    }

    /// Adds an entry. Times ascend even if the clock has gone back.
    pub fn append(&mut self, time: i64, revision: RevisionId, operation: &str) {
        let time = self.recent.last().map_or(time, |last| time.max(last.time.saturating_add(1)));
        self.recent.push(ReflogEntry { time, revision, operation: operation.to_owned() });
        self.mirrored_remote = None;
    }

    pub fn spill(&mut self, storage: &dyn Storage, stored: &[Segment]) -> Result<()> {
        let spilled_len = self.recent.len().saturating_sub(1) / SEGMENT_LEN * SEGMENT_LEN;
        for entries in self.recent[..spilled_len].chunks(SEGMENT_LEN) {
            self.segments.push(Segment::write(entries, storage, stored)?);
        }
        self.recent.drain(..spilled_len);
        Ok(())
    }

    pub fn check(&self) -> Parsed<()> {
        let segment_times = self.segments.iter().map(|segment| segment.first_time);
        let times = segment_times.chain(self.recent.iter().map(|entry| entry.time));
        ensure(!self.recent.is_empty(), "a reflog has no entry")?;
        // Repeats would let a small root file expand to any number of entries.
        let distinct_count = FxHashSet::from_iter(&self.segments).len();
        ensure(distinct_count == self.segments.len(), "a reflog repeats a segment")?;
        let is_short = |entry: &ReflogEntry| entry.operation.len() <= MAX_OPERATION_BYTES;
        ensure(self.recent.iter().all(is_short), "a reflog's operation exceeds 256 bytes")?;
        ensure(times.is_sorted(), "a reflog's times do not ascend")
    }
}

impl Root {
    /// Rejects the name of a deleted tag, which may have been cited, unless `new_tag` is the
    /// revision that it had. `new_tag` is `None` for a branch.
    pub fn check_not_deleted_tag(&self, name: &str, new_tag: Option<RevisionId>) -> Result<()> {
        match self.reflogs.get(name).and_then(|reflog| reflog.recent.last()) {
            Some(entry) if entry.operation == DELETE_TAG && new_tag != Some(entry.revision) => {
                Err(Error::DeletedTag { name: name.to_owned(), revision: entry.revision })
            }
            _ => Ok(()),
        }
    }

    /// Marks as unknown the past of each branch whose reflog does not end at its revision. First
    /// parents must not be the fallback there: they may give other rows than the lost entries did.
    pub fn record_repair(&mut self) {
        for (name, &id) in &self.branches {
            let reflog = self.reflogs.entry(name.clone()).or_default();
            if reflog.head() != Some(id) {
                reflog.append(0, reflog.head().unwrap_or(id), LOST);
                reflog.append(Utc::now().timestamp_micros(), id, "repair");
            }
        }
    }
}
