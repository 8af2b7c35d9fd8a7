//! Finds GHCN-Daily's by-station files, and detects those that a server no longer regenerates.

use std::collections::BTreeMap;

use daybook_store::Day;

use super::plan::Batch;
use super::site::{RemoteFile, RemoteYear, Site, find_first};
use super::transfer::map_concurrently;
use super::version::parse_modified_day;
use super::{DownloadOptions, Result};
use crate::ingest::calendar::year_to_days;
use crate::ingest::input::remote::create_url_input;
use crate::noaa::ghcn::{Observation, Visitor};
use crate::noaa::stations::StationId;
use crate::{ReadOptions, scan_ghcn};

/// NOAA regenerates all files at least weekly, so one that lags by more days than this is stale.
pub(super) const MAX_LAG_DAYS: i32 = 14;
/// The number of years, counted back from a batch's last, that are searched for a year file.
const PROBED_YEARS: usize = 10;

/// What a server has for the stations of a batch.
pub(super) enum Histories {
    Absent,
    /// The file of this station lags behind the year files.
    Stale(StationId),
    Current(Vec<RemoteFile>),
}

pub(super) fn find_histories(
    site: &Site,
    batch: &Batch,
    download_options: &DownloadOptions,
    read_options: &ReadOptions,
) -> Result<Histories> {
    let patterns = site.source.info().server.station_histories;
    let found = find_first(0..patterns.len(), |index| {
        let files = batch.stations.iter().map(|&id| locate_file(site, patterns[index], id));
        let files = Vec::from_iter(files);
        Ok(site.has_any(&files)?.then_some((index, files)))
    })?;
    let Some((index, mut files)) = found else { return Ok(Histories::Absent) };
    // The later patterns are those of the bucket, which is known to have stale files.
    let is_bucket = index > 0;
    let year_files = match list_latest_year_files(site, batch, download_options) {
        Err(_) if !is_bucket => Vec::new(),
        year_files => year_files?,
    };
    let Some((_, year_url)) = year_files.first() else { return Ok(Histories::Current(files)) };
    let year_file_day = get_modified_day(site, year_url)?.flatten();

    let check_file = |file: &RemoteFile| {
        let Some(station) = file.station else { return FileCheck::Absent };
        let candidates =
            patterns[index..].iter().map(|pattern| locate_file(site, pattern, station));
        select_file(site, &Vec::from_iter(candidates), year_file_day)
    };
    let checks: BTreeMap<_, _> =
        map_concurrently(&files, download_options.connections, check_file, |results| {
            results.filter_map(|(file, check)| Some((file.station?, check))).collect()
        });
    let mut urls = Vec::new();
    for (file, (station, check)) in files.iter_mut().zip(checks) {
        match check {
            FileCheck::Absent => {}
            FileCheck::Stale => return Ok(Histories::Stale(station)),
            FileCheck::Current(url) => {
                urls.push(url.clone());
                *file = RemoteFile::from_url(url, Some(station));
            }
        }
    }
    if !is_bucket {
        return Ok(Histories::Current(files));
    }

    // A copy of the bucket may have lost the modification times, so the contents are compared too.
    let scan = |urls: &[String]| scan_last_days(urls, batch, download_options, read_options);
    let last_days = scan(&urls)?;
    let get_last_day = |station: &StationId| last_days.get(station).copied().unwrap_or(Day::MIN);
    let today = download_options.get_today();
    for (year, url) in year_files {
        let end = year_to_days(year).to.min(batch.days.to).min(today).plus(-MAX_LAG_DAYS);
        let early_stations =
            Vec::from_iter(batch.stations.iter().filter(|id| get_last_day(id) < end));
        if early_stations.is_empty() {
            break;
        }
        let later_days = scan(&[url])?;
        let is_stale =
            |id: &&StationId| later_days.get(*id).is_some_and(|&day| day > get_last_day(id));
        if let Some(&station) = early_stations.into_iter().find(is_stale) {
            return Ok(Histories::Stale(station));
        }
    }
    Ok(Histories::Current(files))
}

/// The file of `station`, with that of its former id as the fallback.
fn locate_file(site: &Site, pattern: &str, station: StationId) -> RemoteFile {
    let locate =
        |id| RemoteFile { station: Some(station), ..site.locate_station_file(pattern, id) };
    RemoteFile { fallbacks: Vec::from_iter(station.to_former().map(locate)), ..locate(station) }
}

/// The last two year files of `batch`, newest first.
fn list_latest_year_files(
    site: &Site,
    batch: &Batch,
    download_options: &DownloadOptions,
) -> Result<Vec<(i32, String)>> {
    let mut files = Vec::new();
    for year in batch.years().to_range(download_options.now).rev().take(PROBED_YEARS) {
        if let RemoteYear::YearFile(url) = site.find(year, &[])? {
            files.push((year, url));
        }
        if files.len() == 2 {
            break;
        }
    }
    Ok(files)
}

/// `None` if the file is absent, and `Some(None)` if its time is unknown.
fn get_modified_day(site: &Site, url: &str) -> Result<Option<Option<Day>>> {
    let info = site.stat_file(url)?;
    Ok(info.map(|info| parse_modified_day(info.validators.last_modified.as_deref())))
}

enum FileCheck {
    Absent,
    Stale,
    Current(String),
}

/// The first of `candidates` that was not modified long before `year_file_day`.
fn select_file(site: &Site, candidates: &[RemoteFile], year_file_day: Option<Day>) -> FileCheck {
    let is_stale =
        |day: Day| year_file_day.is_some_and(|year_day| day.plus(MAX_LAG_DAYS) < year_day);
    let mut check = FileCheck::Absent;
    for file in candidates.iter().flat_map(RemoteFile::iter_formats) {
        match get_modified_day(site, &file.url) {
            Ok(None) => {}
            Ok(Some(Some(day))) if is_stale(day) => check = FileCheck::Stale,
            // An error recurs, and is reported, when the file is downloaded.
            _ => return FileCheck::Current(file.url.clone()),
        }
    }
    check
}

/// The last day of each station of `batch` in the files at `urls`.
fn scan_last_days(
    urls: &[String],
    batch: &Batch,
    download_options: &DownloadOptions,
    read_options: &ReadOptions,
) -> Result<BTreeMap<StationId, Day>> {
    let inputs = urls
        .iter()
        .map(|url| create_url_input(&download_options.http, url, &read_options.progress));
    let create_visitor = || LastDays { stations: &batch.stations, days: BTreeMap::new() };
    let visitors = scan_ghcn(inputs, read_options, create_visitor)?.visitors;
    let mut merged = create_visitor();
    for (station, day) in visitors.into_iter().flat_map(|visitor| visitor.days) {
        merged.add_day(station, day);
    }
    Ok(merged.days)
}

struct LastDays<'a> {
    /// Sorted.
    stations: &'a [StationId],
    days: BTreeMap<StationId, Day>,
}

impl LastDays<'_> {
    fn add_day(&mut self, station: StationId, day: Day) {
        self.days.entry(station).and_modify(|last| *last = day.max(*last)).or_insert(day);
    }
}

impl Visitor for LastDays<'_> {
    fn observe(&mut self, observation: &Observation, _line: u64) {
        if self.stations.binary_search(&observation.station).is_ok() {
            self.add_day(observation.station, observation.day);
        }
    }
}
