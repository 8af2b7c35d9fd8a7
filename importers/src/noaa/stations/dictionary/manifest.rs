//! A serializable station dictionary, which can be merged with those of other tasks.

use std::sync::{Arc, OnceLock};

use daybook_store::{DayRange, StringDictionary};
use serde::{Deserialize, Serialize};

use super::{FileStarts, Hours, StationDictionary, StationEntry};
use crate::Options;
use crate::noaa::stations::MetadataIndex;

/// The stations that report in some inputs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StationManifest {
    /// In order of id.
    stations: Vec<StationEntry>,
    file_starts: FileStarts,
    /// The requested stations that no input has. `None` before the first input.
    absent: Option<Vec<String>>,
    nearest: Vec<String>,
}

impl StationManifest {
    pub fn merge(&mut self, other: StationManifest) {
        self.stations.extend(other.stations);
        self.stations.sort_by_key(|station| station.id);
        self.stations.dedup_by(|later, station| {
            let is_same = later.id == station.id;
            if is_same {
                station.reported = station.reported.cover(later.reported);
                station.stored_hours = station.stored_hours.cover(later.stored_hours);
                station.columns |= later.columns;
                station.measured |= later.measured;
                station.replaced = station.replaced.cover(later.replaced);
            }
            is_same
        });
        self.file_starts.extend(other.file_starts);
        self.file_starts.sort();
        match (&mut self.absent, other.absent) {
            (Some(ours), Some(theirs)) => ours.retain(|id| theirs.contains(id)),
            (ours, theirs) => *ours = ours.take().or(theirs),
        }
        if self.nearest.is_empty() {
            self.nearest = other.nearest;
        }
    }

    /// The part of `days` from the first report to the last.
    pub fn span(&self, days: DayRange) -> Option<DayRange> {
        self.cover(|station| station.reported).intersect(Hours::from_days(days)).days()
    }

    /// The days on which stored values may be deleted.
    pub fn replaced_days(&self) -> Option<DayRange> {
        self.cover(|station| station.replaced).days()
    }

    fn cover(&self, hours: impl Fn(&StationEntry) -> Hours) -> Hours {
        self.stations.iter().map(hours).fold(Hours::NONE, Hours::cover)
    }

    /// Computes the replaced hours as if all inputs had been read together.
    pub fn set_replaced_hours(&mut self, options: &Options) {
        self.stations.iter_mut().for_each(|station| station.set_replaced_hours(options));
    }

    /// What a task needs for [`StationDictionary::extend_stations`].
    pub fn clone_stations(&self) -> StationManifest {
        StationManifest { stations: self.stations.clone(), ..StationManifest::default() }
    }

    /// A dictionary with empty `ranks`, since it has no records.
    pub fn into_dictionary(self, metadata: MetadataIndex) -> StationDictionary {
        let StationManifest { stations, file_starts, absent, nearest } = self;
        let (ids, absent) = (collect_ids(&stations), absent.unwrap_or_default());
        let (ranks, keys) = (Vec::new(), OnceLock::new());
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
}

impl StationDictionary {
    pub fn to_manifest(&self) -> StationManifest {
        let (stations, nearest) = (self.stations.clone(), self.nearest.clone());
        let (file_starts, absent) = (self.file_starts.clone(), Some(self.absent.clone()));
        StationManifest { stations, file_starts, absent, nearest }
    }

    /// Adds the stations of the whole import, with their replaced hours restricted to `days`.
    pub fn extend_stations(&mut self, mut all_stations: StationManifest, days: DayRange) {
        all_stations.merge(self.to_manifest());
        let mut stations = all_stations.stations;
        for station in &mut stations {
            station.replaced = station.replaced.intersect(Hours::from_days(days));
        }
        for rank in &mut self.ranks {
            let id = self.stations[*rank as usize].id;
            *rank = stations.partition_point(|station| station.id < id) as u32;
        }
        (self.ids, self.keys) = (collect_ids(&stations), OnceLock::new());
        self.stations = stations;
    }
}

fn collect_ids(stations: &[StationEntry]) -> Arc<StringDictionary> {
    let ids = Vec::from_iter(stations.iter().map(|station| station.id.as_str()));
    Arc::new(StringDictionary::rank(&ids).0)
}
