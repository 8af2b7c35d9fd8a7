//! The progress and the result of a download.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use daybook_store::{CommitId, Counts, Day, Outcome, RevisionId};
use serde::{Deserialize, Serialize};

use super::{Error, Years};
use crate::{ProgressCounter, Source, Summary};

/// Counters that another thread can watch while a download runs.
#[derive(Debug, Default)]
pub struct DownloadProgress {
    pub(super) year: AtomicI32,
    /// The bytes received, and the total of the content lengths so far.
    pub bytes: ProgressCounter,
    /// The station files processed, and those found so far.
    pub files: ProgressCounter,
}

impl DownloadProgress {
    /// The year being downloaded, if any.
    pub fn year(&self) -> Option<i32> {
        Some(self.year.load(Relaxed)).filter(|&year| year != 0)
    }
}

/// The result of a download or an update. Some parts may have failed while others were committed.
#[derive(Debug, Default)]
pub struct Report {
    /// The archives that were checked.
    pub sources: BTreeSet<Source>,
    /// The input and the changed rows of all years. The station counts are the maximum over the
    /// years.
    pub summary: Summary,
    /// The transfer statistics.
    pub traffic: TransferStats,
    /// The days added, changed and removed.
    pub days: Counts,
    /// The first changed day, if existing commits got new ids.
    pub replayed_from: Option<Day>,
    /// The new revisions, oldest first.
    pub revisions: Vec<RevisionId>,
    /// The last day and its commit afterwards.
    pub head: Option<(Day, CommitId)>,
    /// Years that neither the server nor the repository has. For an open range, years after the
    /// server's last are excluded.
    pub absent_years: Vec<i32>,
    /// The URLs of files that the server no longer has. Their rows are kept.
    pub withdrawn_files: Vec<String>,
    /// The URLs of files that end within a line. No row after that line was removed.
    pub truncated_files: Vec<String>,
    /// The names of lists that the server does not have.
    pub absent_lists: Vec<String>,
    /// Which mirrors and diffs were used or rejected, and why.
    pub notes: Vec<String>,
    /// The parts that were not committed. The next run retries them.
    pub failures: Vec<Failure>,
    /// Set if ISD is requested beyond its last year and no GHCNh download continues it.
    pub successor: Option<Successor>,
}

/// Counts of the existing files by transfer mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TransferStats {
    /// Files read in full.
    pub whole: u64,
    /// Files read from their last day.
    pub tails: u64,
    /// Files that had not changed.
    pub unchanged: u64,
    /// The bytes of all files received.
    pub bytes: u64,
}

impl TransferStats {
    /// The total number of files.
    pub fn files(&self) -> u64 {
        self.whole + self.tails + self.unchanged
    }
}

/// A year, a station file or a list that was not committed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// Such as `station 72503014732 in 2024`.
    pub subject: String,
    /// The cause.
    pub error: Error,
}

/// The GHCNh download that continues ISD.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Successor {
    /// Starts at the last stored year.
    pub years: Years,
    /// The usual GHCNh ids of the stored stations, if all have a WBAN number and there are at most
    /// 20. NOAA publishes no mapping.
    pub stations: Vec<String>,
}

impl Report {
    pub(super) fn add_failure(&mut self, subject: impl Into<String>, error: Error) {
        self.failures.push(Failure { subject: subject.into(), error });
    }

    pub(super) fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Adds the result of one batch.
    pub(super) fn merge(&mut self, batch: Summary, outcome: Outcome) {
        self.revisions.extend(outcome.revision);
        self.days += outcome.replay.days;
        let replayed_from = outcome.replay.first_day.filter(|_| outcome.replay.replayed > 0);
        self.replayed_from = self.replayed_from.into_iter().chain(replayed_from).min();
        self.summary.merge(batch);
    }
}
