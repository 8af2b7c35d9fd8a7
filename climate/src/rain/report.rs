//! The rain query and its report.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use daybook_store::{Day, DayRange};

use super::decades::CountryDecade;
use crate::{Leaderboard, LeaderboardEntry, StationSelection, Units};

/// The selection rule of the leaderboard.
pub const SELECTION_RULE: &str = "daily precipitation (prcp) that has no quality flag, is not missing \
                        and is not negative; ties go by earlier date, then station id";

/// Parameters of a rain report.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct RainQuery {
    /// The maximum number of leaderboard entries.
    pub limit: usize,
    /// The date range to rank.
    pub days: DayRange,
    /// Country filter, by name or FIPS code.
    pub country: Option<String>,
    /// The stations to rank.
    pub stations: StationSelection,
    /// The unit system of the rows and the map. The report's other files are in millimetres.
    #[serde(skip)]
    pub units: Units,
    /// Whether to compute [`RainStatistics`], which requires a full scan.
    pub include_statistics: bool,
}

impl Default for RainQuery {
    fn default() -> Self {
        Self {
            limit: 500,
            days: DayRange::ALL,
            country: None,
            stations: StationSelection::default(),
            units: Units::default(),
            include_statistics: false,
        }
    }
}

/// The result of a [`RainQuery`].
#[derive(Debug, Clone)]
pub struct RainReport {
    /// The rainiest days.
    pub leaderboard: Leaderboard,
    /// The query that produced the report.
    pub query: RainQuery,
    /// `None` if the ranking used subtree statistics instead of a full scan.
    pub row_counts: Option<RowCounts>,
    /// Present if `query.include_statistics` is set.
    pub statistics: Option<RainStatistics>,
    /// Whether more than one station has eligible rows.
    pub(super) has_multiple_stations: bool,
}

/// The numbers of input rows of a report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RowCounts {
    /// All rows of the files, or the repository's `prcp` rows in the requested date range and
    /// country.
    pub seen_count: u64,
    /// The rows that match the query and the [`SELECTION_RULE`].
    pub kept_count: u64,
}

/// Aggregates that require a full scan.
#[derive(Debug, Clone)]
pub struct RainStatistics {
    /// Every station's rainiest day, rainiest first.
    pub max_by_station: Vec<LeaderboardEntry>,
    /// Sorted by country, then by decade.
    pub decades: Vec<CountryDecade>,
    /// From the first day with an eligible value to the last.
    pub days: Option<DayRange>,
}

/// A station's share of the leaderboard is outsized if it reaches all three thresholds. This one is
/// the number of entries.
const OUTSIZED_MIN_ENTRIES: usize = 5;
/// The percentage of all entries.
const OUTSIZED_MIN_PERCENT: usize = 10;
/// The multiple of the mean entry count of the other listed stations.
const OUTSIZED_MIN_FACTOR: usize = 3;

impl RainReport {
    /// Returns the leaderboard in the requested units.
    pub fn to_converted_leaderboard(&self) -> Leaderboard {
        self.leaderboard.clone().convert_units("prcp", self.query.units)
    }

    /// Counts the leaderboard entries of each station.
    pub(super) fn count_entries_by_station(&self) -> BTreeMap<&str, usize> {
        let mut entry_counts = BTreeMap::<&str, usize>::new();
        self.leaderboard
            .entries
            .iter()
            .for_each(|entry| *entry_counts.entry(&entry.station).or_default() += 1);
        entry_counts
    }

    /// Returns the stations with an outsized share and their entry counts, in descending order.
    pub(super) fn find_outsized_shares(&self) -> Vec<(&str, usize)> {
        let (entries, entry_counts) = (&self.leaderboard.entries, self.count_entries_by_station());
        let other_station_count = entry_counts.len().saturating_sub(1);
        let is_outsized = |&(_, entry_count): &(&str, usize)| {
            self.has_multiple_stations
                && entry_count >= OUTSIZED_MIN_ENTRIES
                && entry_count * 100 >= OUTSIZED_MIN_PERCENT * entries.len()
                && entry_count * other_station_count
                    >= OUTSIZED_MIN_FACTOR * (entries.len() - entry_count)
        };
        let mut outsized: Vec<_> = entry_counts.into_iter().filter(is_outsized).collect();
        outsized.sort_by_key(|&(_, entry_count)| Reverse(entry_count));
        outsized
    }

    /// Returns one warning per station with an outsized share of the leaderboard.
    pub fn warnings(&self) -> Vec<String> {
        let format_warning = |(station, entry_count)| {
            let name = self.leaderboard.get_details(station).name.as_ref();
            format!(
                "{station}{} holds {entry_count} of these {} days. Such a share can come from an error, \
                 such as values ten times too large. They are listed as reported.",
                name.map(|name| format!(" ({name})")).unwrap_or_default(),
                self.leaderboard.entries.len()
            )
        };
        self.find_outsized_shares().into_iter().map(format_warning).collect()
    }

    /// Returns the bounds of the query's date range, with `None` for an unbounded end.
    pub(super) fn get_date_bounds(&self) -> [Option<Day>; 2] {
        let DayRange { from, to } = self.query.days;
        [(from != Day::MIN).then_some(from), (to != Day::MAX).then_some(to)]
    }
}
