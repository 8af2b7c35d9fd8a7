//! The stations of an import, identified by interned numbers while reading and by ranks afterwards.

mod manifest;

use std::collections::BTreeSet;
use std::hint::select_unpredictable;
use std::sync::{Arc, OnceLock};

use daybook_store::{ColumnVector, Day, DayRange, Error, KeyFilter, StringDictionary, Suggestions};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub(crate) use self::manifest::StationManifest;
use super::{MetadataIndex, ParsedIsdId, StationId};
use crate::ingest::interner::Interner;
use crate::{Options, Replace, Result};

/// A span of hours since 1970, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hours {
    first: i32,
    last: i32,
}

impl Hours {
    const NONE: Hours = Hours { first: i32::MAX, last: i32::MIN };

    fn from_days(days: DayRange) -> Hours {
        Hours { first: days.from.number() * 24, last: days.to.number() * 24 + 23 }
    }

    #[inline]
    pub fn add(&mut self, hour: i32) {
        *self = self.cover(Hours { first: hour, last: hour });
    }

    #[inline]
    fn cover(self, other: Hours) -> Hours {
        Hours { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    fn intersect(self, other: Hours) -> Hours {
        let both = Hours { first: self.first.max(other.first), last: self.last.min(other.last) };
        if both.first <= both.last { both } else { Hours::NONE }
    }

    pub fn contains(self, hour: i64) -> bool {
        (self.first.into()..=self.last.into()).contains(&hour)
    }

    /// The hours of `day` that are in the span, with hour 0 as the lowest bit.
    pub fn to_day_mask(self, day: Day) -> u32 {
        let Hours { first, last } = self.intersect(Hours::from_days(DayRange::only(day)));
        if first > last { 0 } else { ((2 << (last - first)) - 1) << first.rem_euclid(24) }
    }

    pub fn days(self) -> Option<DayRange> {
        let day = |hour: i32| Day::from_number(hour.div_euclid(24).into());
        Some(DayRange { from: day(self.first)?, to: day(self.last)? })
    }
}

/// The form in which a requested `id` is stored.
fn normalize_id(id: &str) -> String {
    StationId::ghcn(id.as_bytes())
        .map_or_else(|| ParsedIsdId::normalize(id), |id| id.to_current().to_string())
}

/// The station state that all threads share while reading.
pub(crate) struct StationRegistry {
    numbers: Interner<StationId>,
    /// Empty selects all stations.
    requested_ids: FxHashSet<String>,
    /// Whether the removal policy needs the [`FileStarts`].
    tracks_files: bool,
}

impl StationRegistry {
    pub fn new(options: &Options) -> StationRegistry {
        let requested_ids = options.stations.iter().map(|id| normalize_id(id)).collect();
        let tracks_files = options.replace != Replace::Nothing && !options.allow_removals;
        StationRegistry { numbers: Interner::new(), requested_ids, tracks_files }
    }

    pub fn count(&self) -> usize {
        self.numbers.count()
    }

    fn is_selected(&self, station: StationId) -> bool {
        self.requested_ids.is_empty() || self.requested_ids.contains(station.as_str())
    }
}

/// One thread's statistics of one station.
#[derive(Clone, Copy)]
pub(crate) struct StationStats {
    id: StationId,
    /// The index of the station that last followed this one.
    next: u32,
    /// `None` if the station is not selected.
    pub number: Option<u32>,
    /// The file of its latest report.
    file_number: u32,
    /// From its first to its last report since `file_number` changed.
    pub reported: Hours,
    /// From the first to the last value that will be stored.
    pub stored_hours: Hours,
    /// A bit for each hourly table whose column its files have.
    pub columns: u16,
    /// A bit for each hourly table for which some report has a value, accepted or not.
    pub measured: u16,
}

/// One thread's statistics of all stations.
pub(crate) struct LocalStationStats<'a> {
    registry: &'a StationRegistry,
    indexes: FxHashMap<StationId, u32>,
    station_stats: Vec<StationStats>,
    /// The index of the previous station.
    last: u32,
    /// The file of the current block, or 0 if files are not tracked.
    file_number: u32,
    /// The earlier values of [`StationStats::reported`], by station number and file.
    earlier_files: FxHashMap<(u32, u32), Hours>,
}

impl<'a> LocalStationStats<'a> {
    pub fn new(registry: &'a StationRegistry) -> Self {
        LocalStationStats {
            registry,
            indexes: FxHashMap::default(),
            station_stats: Vec::new(),
            last: 0,
            file_number: 0,
            earlier_files: FxHashMap::default(),
        }
    }

    /// Sets the file that the next reports are from.
    pub fn set_file(&mut self, file_number: u32) {
        if self.registry.tracks_files {
            self.file_number = file_number;
        }
    }

    /// The station number, the file and the reported hours. A pair of the first two may repeat.
    fn iter_file_spans(&self) -> impl Iterator<Item = ((u32, u32), Hours)> {
        let latest = (self.station_stats.iter())
            .filter_map(|stats| Some(((stats.number?, stats.file_number), stats.reported)));
        self.earlier_files.iter().map(|(&key, &hours)| (key, hours)).chain(latest)
    }

    /// Predicts the station: nearly always the previous row's, or its successor on the previous
    /// day. Those are adjacent in memory, whereas a map lookup would miss the CPU cache.
    #[inline(always)]
    pub fn get_stats(&mut self, station: StationId) -> &mut StationStats {
        let predicted = (self.station_stats.get(self.last as usize))
            .map_or(0, |last| select_unpredictable(last.id == station, self.last, last.next));
        let is_hit = (self.station_stats.get(predicted as usize))
            .is_some_and(|stats| stats.id == station && stats.file_number == self.file_number);
        self.last = if is_hit { predicted } else { self.find_index(station) };
        &mut self.station_stats[self.last as usize]
    }

    #[inline(never)]
    fn find_index(&mut self, station: StationId) -> u32 {
        let index =
            self.indexes.get(&station).copied().unwrap_or_else(|| self.insert_station(station));
        self.station_stats[self.last as usize].next = index;
        let stats = &mut self.station_stats[index as usize];
        if let Some(number) = stats.number.filter(|_| stats.file_number != self.file_number) {
            let key = (number, stats.file_number);
            let hours = self.earlier_files.entry(key).or_insert(Hours::NONE);
            *hours = hours.cover(std::mem::replace(&mut stats.reported, Hours::NONE));
        }
        stats.file_number = self.file_number;
        index
    }

    #[cold]
    fn insert_station(&mut self, station: StationId) -> u32 {
        let number =
            self.registry.is_selected(station).then(|| self.registry.numbers.intern(station));
        let index = self.station_stats.len() as u32;
        self.station_stats.push(StationStats {
            id: station,
            next: index + 1,
            number,
            file_number: self.file_number,
            reported: Hours::NONE,
            stored_hours: Hours::NONE,
            columns: 0,
            measured: 0,
        });
        self.indexes.insert(station, index);
        index
    }
}

/// The selected stations that report in an import. A station's rank is its index in id order.
pub(crate) struct StationDictionary {
    pub ids: Arc<StringDictionary>,
    /// The rank of each number.
    pub ranks: Vec<u32>,
    /// By rank.
    pub stations: Vec<StationEntry>,
    pub metadata: MetadataIndex,
    file_starts: FileStarts,
    /// The requested stations that the input lacks.
    pub absent: Vec<String>,
    /// If all are absent, the input's ids that are most similar to the first.
    nearest: Vec<String>,
    keys: OnceLock<KeyFilter>,
    forbids_deletion: bool,
}

/// The hour of each station's first report in each of its files, sorted.
type FileStarts = Vec<(StationId, i32)>;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StationEntry {
    pub id: StationId,
    reported: Hours,
    pub stored_hours: Hours,
    /// As [`StationStats::columns`].
    pub columns: u16,
    /// As [`StationStats::measured`].
    pub measured: u16,
    /// The hours whose stored values are deleted unless the input has them.
    pub replaced: Hours,
}

impl StationEntry {
    /// The last selected day, if the input has reports after it.
    pub fn get_cutoff_day(&self) -> Option<Day> {
        (self.replaced.last < self.reported.last).then_some(self.replaced.days()?.to)
    }

    fn set_replaced_hours(&mut self, options: &Options) {
        let replaced = match options.replace {
            Replace::Nothing => Hours::NONE,
            Replace::BetweenReports => self.reported,
        };
        self.replaced = replaced.intersect(Hours::from_days(options.days));
    }
}

impl StationDictionary {
    pub fn new(
        registry: &StationRegistry,
        thread_stats: &[LocalStationStats],
        mut metadata: MetadataIndex,
        options: &Options,
    ) -> StationDictionary {
        let mut numbered = registry.numbers.keys();
        let (ids, ranks) =
            StringDictionary::rank(&numbered.iter().map(StationId::as_str).collect::<Vec<_>>());
        numbered.sort_unstable();
        let create_entry = |id| StationEntry {
            id,
            reported: Hours::NONE,
            stored_hours: Hours::NONE,
            columns: 0,
            measured: 0,
            replaced: Hours::NONE,
        };
        let mut stations: Vec<_> = numbered.into_iter().map(create_entry).collect();
        for stats in thread_stats.iter().flat_map(|local_stats| &local_stats.station_stats) {
            let Some(number) = stats.number else { continue };
            let station = &mut stations[ranks[number as usize] as usize];
            station.stored_hours = station.stored_hours.cover(stats.stored_hours);
            station.columns |= stats.columns;
            station.measured |= stats.measured;
        }
        let mut file_spans =
            Vec::from_iter(thread_stats.iter().flat_map(LocalStationStats::iter_file_spans));
        file_spans.retain(|&(_, hours)| hours != Hours::NONE);
        file_spans.sort_unstable_by_key(|&(key, hours)| (key, hours.first));
        let mut file_starts = FileStarts::new();
        for spans in file_spans.chunk_by(|a, b| a.0 == b.0) {
            let ((number, _), Hours { first, .. }) = spans[0];
            let station = &mut stations[ranks[number as usize] as usize];
            station.reported = spans.iter().map(|span| span.1).fold(station.reported, Hours::cover);
            file_starts.extend(registry.tracks_files.then_some((station.id, first)));
        }
        file_starts.sort_unstable();
        stations.iter_mut().for_each(|station| station.set_replaced_hours(options));

        let is_named = |id: &String| {
            ids.find(id).is_some()
                || StationId::isd(id.as_bytes())
                    .or(StationId::ghcn(id.as_bytes()))
                    .is_some_and(|id| metadata.0.contains_key(&id))
        };
        let requested = options.stations.iter().map(|id| normalize_id(id));
        let absent: Vec<_> = requested.filter(|id| !is_named(id)).collect();
        let mut nearest = Vec::new();
        if !absent.is_empty() && absent.len() == options.stations.len() {
            let seen = thread_stats
                .iter()
                .flat_map(|local_stats| local_stats.indexes.keys())
                .map(StationId::as_str);
            nearest = Suggestions::from_candidates(&absent[0], BTreeSet::from_iter(seen)).0;
        }
        metadata.0.retain(|&station, _| registry.is_selected(station));
        let (ids, keys) = (Arc::new(ids), OnceLock::new());
        StationDictionary {
            ids,
            ranks,
            stations,
            metadata,
            file_starts,
            absent,
            nearest,
            keys,
            forbids_deletion: false,
        }
    }

    /// Fails if stations were requested and the input has none of them.
    pub fn check_requested(&self, options: &Options) -> Result<()> {
        let Some(name) =
            self.absent.first().filter(|_| self.absent.len() == options.stations.len())
        else {
            return Ok(());
        };
        let (name, nearest) = (name.clone(), Suggestions(self.nearest.clone()));
        Err(Error::Unknown { what: "station in the input", name, nearest }.into())
    }

    /// Permits deletion on the days for which `get_complete_days` reports a station's input as
    /// complete. If it also reports truncation, nothing after the last report is deleted.
    pub fn set_complete_days(
        &mut self,
        get_complete_days: impl Fn(StationId) -> Option<(DayRange, bool)>,
    ) {
        if self.forbids_deletion {
            return;
        }
        for station in &mut self.stations {
            if let Some((days, is_truncated)) = get_complete_days(station.id) {
                let last = if is_truncated { station.replaced.last } else { i32::MAX };
                station.replaced =
                    Hours::from_days(days).intersect(Hours { first: i32::MIN, last });
            }
        }
    }

    /// The hours from `day` on at which `station` starts in a file other than its first. Each is
    /// given as its day and its hour of that day, in ascending order.
    pub fn iter_file_starts(
        &self,
        station: &StationEntry,
        day: Day,
    ) -> impl Iterator<Item = (Day, u32)> {
        let from = (station.id, station.reported.first.saturating_add(1).max(day.number() * 24));
        let later = &self.file_starts[self.file_starts.partition_point(|&start| start < from)..];
        later.iter().take_while(move |start| start.0 == from.0).map(move |&(_, hour)| {
            (day.plus(hour.div_euclid(24) - day.number()), hour.rem_euclid(24) as u32)
        })
    }

    /// Whether [`StationDictionary::forbid_deletion`] was called.
    pub fn forbids_deletion(&self) -> bool {
        self.forbids_deletion
    }

    /// Forbids all deletion, even for an hour whose report has no value.
    pub fn forbid_deletion(&mut self) {
        self.forbids_deletion = true;
        self.stations.iter_mut().for_each(|station| station.replaced = Hours::NONE);
    }

    /// Selects the stations' stored rows.
    pub fn keys(&self) -> &KeyFilter {
        self.keys.get_or_init(|| KeyFilter::of(self.ids.iter()))
    }

    /// The days on which stored values may be deleted.
    pub fn replaced_days(&self) -> Option<DayRange> {
        self.stations.iter().fold(Hours::NONE, |all, station| all.cover(station.replaced)).days()
    }

    /// The rank of each id in `keys`, the key column of rows that [`StationDictionary::keys`] selected.
    pub fn find_ranks(&self, keys: &ColumnVector) -> Vec<u32> {
        /// Most stations report on most days, so the next rank is usually within this distance.
        const LOOKAHEAD: usize = 6;
        let mut next = 0;
        let rank = |row| {
            let id = keys.text(row).unwrap_or_default();
            let near =
                (next..self.ids.len()).take(LOOKAHEAD).find(|&rank| self.ids.get(rank) == id);
            next = near.unwrap_or_else(|| self.ids.count_below(id)) + 1;
            next as u32 - 1
        };
        (0..keys.values.len()).map(rank).collect()
    }
}
