//! Aggregates precipitation values, in any order, for the report. Both the repository query and the
//! file scan use it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use daybook_store::{Day, DayRange, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::decades::DecadeAggregator;
use super::report::RainStatistics;
use crate::{Error, LeaderboardEntry, Result};

/// The minimum accepted value, in tenths of a millimetre.
pub(super) const MIN_TENTHS_MM: i64 = 0;

/// Sorts by descending value, then by day and station id.
type RankKey<S> = (Reverse<i64>, Day, S);

fn get_rank_key(entry: &LeaderboardEntry) -> RankKey<&str> {
    (Reverse(entry.cell), entry.day, &entry.station)
}

/// The aggregation state of one thread.
#[derive(Serialize, Deserialize)]
pub(super) struct RainAggregator {
    limit: usize,
    rainiest: BTreeMap<RankKey<String>, Vec<Value<'static>>>,
    /// Values that sort after this key cannot enter `rainiest`.
    cutoff: (Reverse<i64>, Day),
    /// `None` unless statistics are requested.
    stations: Option<StationAggregates>,
    /// The year of the previous row, cached because consecutive rows almost always share it.
    year: DayRange,
    duplicate: Option<(String, Day)>,
    kept_count: u64,
}

/// The final result of a [`RainAggregator`].
pub(super) struct RainTotals {
    pub rainiest: Vec<LeaderboardEntry>,
    pub kept_count: u64,
    /// Empty unless statistics are requested.
    pub statistics: RainStatistics,
}

impl RainAggregator {
    pub fn new(limit: usize, include_statistics: bool) -> Self {
        Self {
            limit,
            rainiest: BTreeMap::new(),
            cutoff: (Reverse(MIN_TENTHS_MM), Day::MAX),
            stations: include_statistics.then(StationAggregates::default),
            year: get_year_range(Day::MIN),
            duplicate: None,
            kept_count: 0,
        }
    }

    /// Adds a value that has no quality flag. `get_station` and `get_flags` are lazy, because few
    /// rows need them.
    #[inline]
    pub fn add<'a>(
        &mut self,
        tenths_mm: i64,
        day: Day,
        get_station: impl Fn() -> &'a str,
        get_flags: impl Fn() -> Vec<Value<'static>>,
    ) {
        if tenths_mm < MIN_TENTHS_MM {
            return;
        }
        self.kept_count += 1;
        if (Reverse(tenths_mm), day) <= self.cutoff {
            self.insert_ranked((Reverse(tenths_mm), day, get_station().to_owned()), get_flags());
        }
        let Some(stations) = &mut self.stations else { return };
        if !self.year.contains(day) {
            self.year = get_year_range(day);
        }
        let id = get_station();
        let make_entry = || LeaderboardEntry {
            station: id.to_owned(),
            day,
            cell: tenths_mm,
            flags: get_flags(),
        };
        let station = stations.get_or_insert(id, make_entry);
        if (Reverse(tenths_mm), day) < (Reverse(station.max_entry.cell), station.max_entry.day) {
            station.max_entry = make_entry();
        }
        if !station.get_or_insert_year(self.year.from).add(day, tenths_mm) {
            self.duplicate = Some((id.to_owned(), day));
        }
    }

    fn insert_ranked(&mut self, rank_key: RankKey<String>, flags: Vec<Value<'static>>) {
        self.rainiest.insert(rank_key, flags);
        if self.rainiest.len() > self.limit
            && let Some(((tenths_mm, day, _), _)) = self.rainiest.pop_last()
        {
            self.cutoff = (tenths_mm, day);
        }
    }

    /// Merges the state of another thread.
    pub fn merge(mut self, other: RainAggregator) -> RainAggregator {
        self.kept_count += other.kept_count;
        self.duplicate = self.duplicate.or(other.duplicate);
        other
            .rainiest
            .into_iter()
            .for_each(|(rank_key, flags)| self.insert_ranked(rank_key, flags));
        let Some(stations) = &mut self.stations else { return self };
        for theirs in other.stations.unwrap_or_default().entries {
            let ours = stations.get_or_insert(&theirs.id, || theirs.max_entry.clone());
            if let Some(day) = ours.merge(theirs) {
                self.duplicate = Some((ours.id.to_string(), day));
            }
        }
        self
    }

    pub fn finish(self) -> Result<RainTotals> {
        // Without statistics, a duplicate is detected only if both values are in `rainiest`.
        let mut listed_days = FxHashSet::default();
        let listed_duplicate =
            self.rainiest.keys().find(|(_, day, station)| !listed_days.insert((day, station)));
        let listed_duplicate = listed_duplicate.map(|(_, day, station)| (station.clone(), *day));
        if let Some((station, day)) = self.duplicate.or(listed_duplicate) {
            return Err(Error::DuplicateObservation { station, day });
        }
        let mut decades = DecadeAggregator::default();
        let (mut max_by_station, mut days) = (Vec::new(), None::<DayRange>);
        for station in self.stations.unwrap_or_default().entries {
            for year in &station.years {
                days = days.into_iter().chain(year.get_day_range()).reduce(DayRange::cover);
                decades.add_station_year(
                    &station.id,
                    year.first_day.ymd().0,
                    year.tenths_mm,
                    year.count_days(),
                );
            }
            max_by_station.push(station.max_entry);
        }
        max_by_station.sort_unstable_by(|a, b| get_rank_key(a).cmp(&get_rank_key(b)));
        let entry =
            |((Reverse(cell), day, station), flags)| LeaderboardEntry { station, day, cell, flags };
        let rainiest = self.rainiest.into_iter().map(entry).collect();
        let statistics = RainStatistics { max_by_station, decades: decades.finish(), days };
        Ok(RainTotals { rainiest, kept_count: self.kept_count, statistics })
    }
}

fn get_year_range(day: Day) -> DayRange {
    let make_day =
        |month, day_of_month| Day::from_ymd(day.ymd().0, month, day_of_month).unwrap_or(day);
    DayRange { from: make_day(1, 1), to: make_day(12, 31) }
}

/// Stations in first-seen order. Each day's rows arrive in nearly that order, so `next_index`
/// usually predicts the next station without a hash lookup or cache miss.
#[derive(Default, Serialize, Deserialize)]
struct StationAggregates {
    entries: Vec<StationAggregate>,
    indices: FxHashMap<Box<str>, usize>,
    last_index: usize,
}

impl StationAggregates {
    #[inline]
    fn get_or_insert(
        &mut self,
        id: &str,
        make_entry: impl FnOnce() -> LeaderboardEntry,
    ) -> &mut StationAggregate {
        let predicted = self.entries.get(self.last_index).map(|previous| previous.next_index);
        let index = predicted.filter(|&predicted| *self.entries[predicted].id == *id);
        let index = index.or_else(|| self.indices.get(id).copied()).unwrap_or_else(|| {
            let index = self.entries.len();
            self.entries.push(StationAggregate {
                id: id.into(),
                max_entry: make_entry(),
                years: Vec::new(),
                next_index: index,
            });
            self.indices.insert(id.into(), index);
            index
        });
        self.entries[self.last_index].next_index = index;
        self.last_index = index;
        &mut self.entries[index]
    }
}

#[derive(Serialize, Deserialize)]
struct StationAggregate {
    /// Separate from `max_entry`, which is reallocated, so that consecutive ids stay adjacent in
    /// memory.
    id: Box<str>,
    max_entry: LeaderboardEntry,
    years: Vec<StationYear>,
    /// The index of the station that most recently followed this one.
    next_index: usize,
}

impl StationAggregate {
    /// Returns the year that starts on `first_day`, inserting it if it is absent.
    #[inline]
    fn get_or_insert_year(&mut self, first_day: Day) -> &mut StationYear {
        let index =
            self.years.iter().rposition(|year| year.first_day == first_day).unwrap_or_else(|| {
                // Grow by 12.5%: the whole archive has millions of station-years.
                if self.years.len() == self.years.capacity() {
                    self.years.reserve_exact(1 + self.years.len() / 8);
                }
                self.years.push(StationYear { first_day, tenths_mm: 0, day_bitmap: [0; 6] });
                self.years.len() - 1
            });
        &mut self.years[index]
    }

    /// Merges `other`, and returns a day that occurs in both, if any.
    fn merge(&mut self, other: StationAggregate) -> Option<Day> {
        if get_rank_key(&other.max_entry) < get_rank_key(&self.max_entry) {
            self.max_entry = other.max_entry;
        }
        other
            .years
            .iter()
            .find_map(|theirs| self.get_or_insert_year(theirs.first_day).merge(theirs))
    }
}

#[derive(Serialize, Deserialize)]
struct StationYear {
    first_day: Day,
    tenths_mm: i64,
    /// One bit per day of the year that has a value.
    day_bitmap: [u64; 6],
}

impl StationYear {
    fn get_day_range(&self) -> Option<DayRange> {
        let words = || (0..).step_by(64).zip(self.day_bitmap).filter(|&(_, word)| word != 0);
        let from = words().next().map(|(start, word)| start + word.trailing_zeros() as i32)?;
        let to = words().last().map(|(start, word)| start + word.ilog2() as i32)?;
        Some(DayRange { from: self.first_day.plus(from), to: self.first_day.plus(to) })
    }

    /// Returns whether the day is new.
    #[inline]
    fn add(&mut self, day: Day, tenths_mm: i64) -> bool {
        let ordinal = (day.number() - self.first_day.number()) as usize;
        let (word, bit) = (&mut self.day_bitmap[ordinal / 64], 1 << (ordinal % 64));
        let is_new = *word & bit == 0;
        *word |= bit;
        self.tenths_mm = self.tenths_mm.saturating_add(tenths_mm);
        is_new
    }

    /// Merges `other`, and returns a day that occurs in both, if any.
    fn merge(&mut self, other: &StationYear) -> Option<Day> {
        self.tenths_mm = self.tenths_mm.saturating_add(other.tenths_mm);
        for ((ours, theirs), word) in self.day_bitmap.iter_mut().zip(other.day_bitmap).zip(0..) {
            if *ours & theirs != 0 {
                return Some(
                    self.first_day.plus(word * 64 + (*ours & theirs).trailing_zeros() as i32),
                );
            }
            *ours |= theirs;
        }
        None
    }

    fn count_days(&self) -> i64 {
        self.day_bitmap.iter().map(|word| i64::from(word.count_ones())).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aggregate_rows(rows: &[(&str, &str, i64)]) -> RainAggregator {
        let mut aggregator = RainAggregator::new(3, true);
        for &(station, day, tenths_mm) in rows {
            aggregator.add(tenths_mm, day.parse().unwrap(), || station, Vec::new);
        }
        aggregator
    }

    fn format_entries(entries: &[LeaderboardEntry]) -> Vec<String> {
        entries.iter().map(|entry| format!("{} {}", entry.station, entry.day)).collect()
    }

    #[test]
    fn merge_gives_same_totals_for_any_split() {
        let rows = [
            ("AU2", "1999-12-31", 50),
            ("GM1", "2000-12-31", 90),
            ("AU2", "1999-01-02", 50),
            ("AU1", "1999-01-02", 50),
            ("AU1", "2000-01-01", 0),
            ("GM1", "2000-01-01", -1),
        ];
        for split_index in 0..=rows.len() {
            let totals = aggregate_rows(&rows[split_index..])
                .merge(aggregate_rows(&rows[..split_index]))
                .finish()
                .unwrap();
            let expected = ["GM1 2000-12-31", "AU1 1999-01-02", "AU2 1999-01-02"];
            assert_eq!(format_entries(&totals.rainiest), expected);
            assert_eq!(format_entries(&totals.statistics.max_by_station), expected);
            let decades = totals.statistics.decades.iter();
            let decades: Vec<_> = decades
                .map(|row| {
                    (&row.country[..], row.decade, row.tenths_mm, row.day_count, row.station_years)
                })
                .collect();
            assert_eq!(
                decades,
                [("AU", 1990, 150, 3, 2), ("AU", 2000, 0, 1, 1), ("GM", 2000, 90, 1, 1)]
            );
            assert_eq!(totals.kept_count, 5);
        }
    }

    #[test]
    fn finish_rejects_duplicate_observation() {
        let row = ("AU1", "2000-12-31", 5);
        for with_duplicate in
            [aggregate_rows(&[row, row]), aggregate_rows(&[row]).merge(aggregate_rows(&[row]))]
        {
            let message = with_duplicate.finish().err().unwrap().to_string();
            assert!(message.contains("AU1 on 2000-12-31"), "{message}");
        }
    }
}
