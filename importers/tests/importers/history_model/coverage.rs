//! Counts what a run has exercised, so that the test fails if it stops reaching some case.

use std::collections::BTreeMap;

/// The least number of times that each event must occur in a run of the default size.
const MINIMUM_COUNTS: &[(&str, usize)] = &[
    ("--delete", 3),
    ("--file with two lines for one row", 6),
    ("--offset", 6),
    ("--scale", 6),
    ("--set", 12),
    ("adjustment recomputed", 2),
    ("branch", 6),
    ("branch deleted", 1),
    ("clone", 20),
    ("conflict in a merge", 6),
    ("conflict in a revert or drop", 2),
    ("criss-cross merge", 15),
    ("deepening", 3),
    ("drop", 15),
    ("drop of a correction whose revision is pruned", 1),
    ("fast-forward", 3),
    ("gc", 3),
    ("gc that prunes revisions", 4),
    ("import of GHCN-Daily", 15),
    ("import of GHCNh", 12),
    ("import of a user's daily table", 10),
    ("import of a user's reference table", 10),
    ("import of stored rows", 500),
    ("import rejected for a malformed line", 1),
    ("import rejected for a truncated file", 1),
    ("import rejected for its removals", 1),
    ("import that removes rows", 1),
    ("import whose skipped line prevents removals", 1),
    ("merge in pruned history", 10),
    ("merge of unrelated histories", 1),
    ("merge with --ours or --theirs", 5),
    ("pull from a clone", 10),
    ("pull from the hub", 40),
    ("pull of another branch", 1),
    ("push", 10),
    ("push of pruned history", 2),
    ("push rejected", 2),
    ("repair of a pack", 2),
    ("repair of the root file", 1),
    ("repair of the root file without its backup", 1),
    ("repeated adjustment forced", 1),
    ("repeated adjustment rejected", 1),
    ("revert", 25),
    ("revert of a merge", 1),
    ("rewind", 2),
    ("rewind past a correction", 1),
    ("shallow clone", 3),
    ("tag", 2),
    ("tag deleted", 1),
    ("tag rejected for shadowing an id", 2),
    ("three-way merge", 50),
    ("time resolved", 3000),
    ("transfer of a tag", 1),
];

#[derive(Debug, Default)]
pub struct Coverage(BTreeMap<&'static str, usize>);

impl Coverage {
    pub fn record(&mut self, event: &'static str) {
        self.record_if(true, event);
    }

    pub fn record_if(&mut self, has_occurred: bool, event: &'static str) {
        *self.0.entry(event).or_default() += usize::from(has_occurred);
    }

    pub fn add_counts(&mut self, other: Coverage) {
        other.0.into_iter().for_each(|(event, count)| *self.0.entry(event).or_default() += count);
    }

    pub fn assert_minimums(&self) {
        for &(event, minimum) in MINIMUM_COUNTS {
            let count = self.0.get(event).copied().unwrap_or(0);
            assert!(
                count >= minimum,
                "{event:?} occurred {count} times, expected at least {minimum}"
            );
        }
    }
}
