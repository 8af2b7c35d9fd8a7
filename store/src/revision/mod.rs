//! Revisions: states of the dataset, with author, time and message.

mod history;

use std::collections::BinaryHeap;
use std::fmt;

use chrono::{DateTime, Utc};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

pub(crate) use self::history::History;
use crate::bytes::encode_record;
use crate::objects::Packs;
use crate::{Address, CommitId, Day, Error, Result, RevisionId};

const TAG: u8 = b'R';

/// The author of a revision.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    /// The name.
    pub name: String,
    /// The email address, which may be empty.
    pub email: String,
}

impl Author {
    /// Parses `Name <email>` or `Name`.
    pub fn parse(text: &str) -> Author {
        let (name, email) = text.split_once('<').unwrap_or((text, ""));
        Author {
            name: name.trim().to_owned(),
            email: email.trim_end_matches(['>', ' ']).to_owned(),
        }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Author { name, email } = self;
        if email.is_empty() { f.write_str(name) } else { write!(f, "{name} <{email}>") }
    }
}

/// One state of the dataset. Its id is the hash of these fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// None for the first revision and two for a merge, the branch's own first.
    pub parents: Vec<RevisionId>,
    /// The address of its tables and days.
    pub dataset: Address,
    /// Its last day and that day's commit, unless it has no days.
    pub head: Option<(Day, CommitId)>,
    /// The number of days added, changed or removed since the first parent.
    pub days_changed: u64,
    /// The author.
    pub author: Author,
    /// The time, in microseconds since 1970 UTC. It is later than its parents' times.
    pub time: i64,
    /// The message.
    pub message: String,
}

impl Revision {
    /// [`Revision::time`] as a chrono type.
    pub fn date_time(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.time).unwrap_or_default()
    }

    pub(crate) fn load(packs: &Packs, id: RevisionId) -> Result<Revision> {
        if packs.root().absent.contains(&id) {
            return Err(Error::RevisionNotFetched { revision: id });
        }
        packs.record(TAG, &Address(id.0))
    }

    /// Whether a record's bytes are those of a revision.
    pub(crate) fn is_tagged(record: &[u8]) -> bool {
        record.starts_with(&[TAG])
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        encode_record(TAG, self)
    }
}

/// Iterates over some revisions and their local ancestors, newest first, without duplicates.
#[derive(Debug)]
pub struct Ancestry<'a> {
    packs: &'a Packs,
    seen: FxHashSet<RevisionId>,
    unread: Vec<RevisionId>,
    queue: BinaryHeap<QueueEntry>,
}

#[derive(Debug, PartialEq, Eq)]
struct QueueEntry(RevisionId, Revision);

impl Ord for QueueEntry {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.1.time, self.0).cmp(&(other.1.time, other.0))
    }
}

impl PartialOrd for QueueEntry {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<'a> Ancestry<'a> {
    pub(crate) fn new(packs: &'a Packs, heads: impl IntoIterator<Item = RevisionId>) -> Self {
        let (seen, queue) = (packs.root().absent.iter().copied().collect(), BinaryHeap::new());
        Ancestry { packs, seen, unread: heads.into_iter().collect(), queue }
    }
}

impl Iterator for Ancestry<'_> {
    type Item = Result<(RevisionId, Revision)>;

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(id) = self.unread.pop() {
            if self.seen.insert(id) {
                match Revision::load(self.packs, id) {
                    Ok(revision) => self.queue.push(QueueEntry(id, revision)),
                    Err(error) => return Some(Err(error)),
                }
            }
        }
        let QueueEntry(id, revision) = self.queue.pop()?;
        self.unread.extend(&revision.parents);
        Some(Ok((id, revision)))
    }
}
