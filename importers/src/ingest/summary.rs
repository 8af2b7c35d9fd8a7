//! The statistics of an import, a download, or one task of either.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use daybook_store::{Counts, DayRange, ShadowedChange};
use serde::{Deserialize, Serialize};

use super::input::ReadSummary;

/// The note to show if [`Summary::is_replace_suspended`].
pub const SUSPENDED_REPLACE_NOTE: &str =
    "kept the stored rows that the input lacks, since a skipped line may hold any of them";

/// What an import read and changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The files read and skipped, and the malformed lines.
    pub read: ReadSummary,
    /// Hourly reports or daily observations in the input, selected or not.
    pub reports: u64,
    /// What was read but not stored, by reason.
    pub left_out: SkippedCounts,
    /// The hourly variables that were not stored.
    pub unstored: UnstoredVariables,
    /// Reports whose station id had its leading zeros restored.
    pub restored_ids: u64,
    /// Stored stations that were moved to the ids that NOAA now gives them.
    pub renamed_stations: usize,
    /// The selected stations that report in the input.
    pub stations: usize,
    /// The selected stations in the input's station lists.
    pub listed_stations: usize,
    /// Those of [`Options::stations`](crate::Options::stations) that the input lacks. If it lacks
    /// all of them, the import fails instead.
    pub absent_stations: Vec<String>,
    /// The number of days with selected reports.
    pub days: usize,
    /// The first and last of those.
    pub span: Option<DayRange>,
    /// The rows changed in each daily table.
    pub daily_tables: BTreeMap<String, Counts>,
    /// The rows removed from all daily tables, by year.
    pub removed_by_year: BTreeMap<i32, u64>,
    /// Whether stored rows that the input lacks were kept, because lines were skipped.
    pub is_replace_suspended: bool,
    /// The rows changed in each reference table.
    pub reference_tables: BTreeMap<String, Counts>,
    /// The corrected values that the source has changed. Their corrections still apply.
    #[serde(skip)]
    pub overruled: Vec<ShadowedChange>,
    /// The bytes spilled to temporary files.
    pub spilled_bytes: u64,
}

impl Summary {
    /// The rows changed in all daily tables.
    pub fn rows(&self) -> Counts {
        let mut all = Counts::default();
        self.daily_tables.values().for_each(|&counts| all += counts);
        all
    }

    /// Adds the summary of a later part with disjoint days. Each station count is the maximum of
    /// both.
    pub(crate) fn merge(&mut self, later: Summary) {
        self.read.merge(later.read);
        self.reports += later.reports;
        self.left_out += later.left_out;
        self.unstored.unselected.extend(later.unstored.unselected);
        self.unstored.reserved.extend(later.unstored.reserved);
        self.unstored.unsupported.extend(later.unstored.unsupported);
        self.restored_ids += later.restored_ids;
        self.renamed_stations += later.renamed_stations;
        self.stations = self.stations.max(later.stations);
        self.listed_stations = self.listed_stations.max(later.listed_stations);
        self.days += later.days;
        self.is_replace_suspended |= later.is_replace_suspended;
        self.span = self.span.into_iter().chain(later.span).reduce(DayRange::cover);
        self.overruled.extend(later.overruled);
        self.spilled_bytes += later.spilled_bytes;
        for (year, rows) in later.removed_by_year {
            *self.removed_by_year.entry(year).or_default() += rows;
        }
        for (ours, theirs) in [
            (&mut self.daily_tables, later.daily_tables),
            (&mut self.reference_tables, later.reference_tables),
        ] {
            theirs
                .into_iter()
                .for_each(|(table, counts)| *ours.entry(table).or_default() += counts);
        }
    }
}

/// The names of the hourly variables that an import did not store, by reason.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UnstoredVariables {
    /// Tables that are not among [`Options::variables`](crate::Options::variables).
    pub unselected: BTreeSet<String>,
    /// Tables whose name a user's table has.
    pub reserved: BTreeSet<String>,
    /// Kinds of values in the input for which there is no table.
    pub unsupported: BTreeSet<String>,
}

/// Counts of what was read but not stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedCounts {
    /// Hourly values flagged suspect or erroneous.
    pub flagged: u64,
    /// Hourly values outside the documented range.
    pub out_of_range: u64,
    /// The visibilities of 1901 and 1902, and the values of GHCNh's lines at 24:00.
    pub filler: u64,
    /// Reports of 31 December's last half hour.
    pub year_end: u64,
    /// Daily rows without a value.
    pub missing: u64,
    /// Reports outside the selected stations or days.
    pub not_asked_for: u64,
}

impl AddAssign for SkippedCounts {
    fn add_assign(&mut self, other: SkippedCounts) {
        self.flagged += other.flagged;
        self.out_of_range += other.out_of_range;
        self.filler += other.filler;
        self.year_end += other.year_end;
        self.missing += other.missing;
        self.not_asked_for += other.not_asked_for;
    }
}
