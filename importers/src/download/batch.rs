//! Fetches and parses the files of one batch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use daybook_net::redact;
use daybook_store::{Day, DayRange};
use serde::{Deserialize, Serialize};

use super::cache::{CacheEntry, FileState};
use super::plan::Batch;
use super::site::{PARQUET, RemoteFile, RemoteYear, Site, find_first};
use super::transfer::{Fetched, TextFile, Transfer, map_concurrently};
use super::version::parse_modified_day;
use super::{DownloadOptions, Error, Failure, Report, Result, TransferStats};
use crate::noaa::stations::StationId;
use crate::{Input, Options, Source, Staged};

/// After this many consecutive outages, the remaining files of a year are skipped.
const MAX_OUTAGES: usize = 16;

/// A batch, and what is cached about its files.
#[derive(Serialize, Deserialize)]
pub(super) struct BatchRequest {
    pub batch: Batch,
    pub cache_entry: CacheEntry,
    /// See [`Transfer::due_before`].
    pub due_before: i64,
}

/// The result of downloading a batch's files.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct BatchResult {
    /// Whether the server has the batch's year.
    pub is_found: bool,
    /// The cache name of the year file, if the server has the year as one file.
    pub year_file_name: Option<String>,
    /// The day on which each changed file was last modified, by its station if it has one.
    pub modified_days: BTreeMap<Option<StationId>, Day>,
    /// The cache entry to save if the batch is committed.
    pub cache_entry: CacheEntry,
    pub traffic: TransferStats,
    pub failures: Vec<Failure>,
    pub withdrawn: Vec<String>,
    pub truncated: Vec<String>,
    /// The stations that have a file of their own.
    pub stations: BTreeSet<StationId>,
    /// The days that each station's file covers, and whether the file is truncated.
    coverage: BTreeMap<StationId, (DayRange, bool)>,
}

impl BatchResult {
    /// Records the result for `file`, and returns the input to parse, if any.
    fn record_file(
        &mut self,
        file: &RemoteFile,
        name: String,
        days: DayRange,
        fetched: Fetched<TextFile>,
    ) -> Option<Input> {
        let (entry, input) = match fetched {
            Fetched::Absent => {
                self.withdrawn
                    .extend(self.cache_entry.files.remove(&name).map(|_| redact(&file.url)));
                return None;
            }
            Fetched::Unchanged(entry) => {
                self.traffic.unchanged += 1;
                (*entry, None)
            }
            Fetched::Changed(TextFile { input, entry, header, from, is_truncated }) => {
                self.record_modified_day(file.station, &entry);
                self.traffic.tails += u64::from(from.is_some());
                self.traffic.whole += u64::from(from.is_none());
                self.cache_entry
                    .headers
                    .extend(entry.tail.as_ref().map(|&(_, hash)| (hash, header)));
                let days =
                    DayRange { from: from.map_or(days.from, |from| from.max(days.from)), ..days };
                self.coverage.extend(file.station.map(|station| (station, (days, is_truncated))));
                self.truncated.extend(is_truncated.then(|| redact(&file.url)));
                (entry, Some(input))
            }
        };
        self.stations.extend(file.station);
        self.cache_entry.files.insert(name, entry);
        input
    }

    fn record_modified_day(&mut self, station: Option<StationId>, entry: &FileState) {
        let day = parse_modified_day(entry.last_modified.as_deref());
        self.modified_days.extend(day.map(|day| (station, day)));
    }

    /// Adds the statistics and failures to `report`, whether or not the batch is committed.
    pub fn add_to_report(&mut self, report: &mut Report) {
        report.traffic.whole += self.traffic.whole;
        report.traffic.tails += self.traffic.tails;
        report.traffic.unchanged += self.traffic.unchanged;
        self.failures.sort_by(|a, b| a.subject.cmp(&b.subject));
        report.failures.append(&mut self.failures);
        report.withdrawn_files.append(&mut self.withdrawn);
        report.truncated_files.append(&mut self.truncated);
    }
}

/// Fetches the lists that have changed, or were last read for other stations. Each comes from the
/// first of `sites` that has it.
pub(super) fn fetch_lists(
    sites: &[&Site],
    batch: &Batch,
    cache_entry: &CacheEntry,
    download_options: &DownloadOptions,
    report: &mut Report,
) -> (Vec<Input>, CacheEntry) {
    let source = sites[0].source;
    let transfer = Transfer { source, download_options, cache_entry, due_before: i64::MIN };
    let mut batch_result =
        BatchResult { cache_entry: cache_entry.clone(), ..BatchResult::default() };
    let mut inputs = Vec::new();
    for (index, paths) in source.info().server.lists.iter().enumerate() {
        let title = paths[0].rsplit('/').next().unwrap_or_default().to_owned();
        let candidates =
            Vec::from_iter(sites.iter().map(|site| site.locate_lists().swap_remove(index)));
        let found = find_first(&candidates, |files| {
            find_first(files, |file| {
                let name = format_cache_name(&file.url, batch);
                let fetched = transfer.fetch_text(file, &name)?;
                Ok((!matches!(fetched, Fetched::Absent)).then_some((file, name, fetched)))
            })
        });
        match found {
            Ok(Some((file, name, fetched))) => {
                for other in candidates.iter().flatten() {
                    batch_result.cache_entry.files.remove(&format_cache_name(&other.url, batch));
                }
                inputs.extend(batch_result.record_file(file, name, batch.days, fetched))
            }
            Ok(None) if report.absent_lists.contains(&title) => {}
            Ok(None) => report.absent_lists.push(title),
            Err(error) => report.add_failure(title, error),
        }
    }
    (inputs, batch_result.cache_entry)
}

/// The cache name of a file with all stations, which depends on the batch's station filter.
fn format_cache_name(url: &str, batch: &Batch) -> String {
    redact(url) + &format_cache_suffix(batch)
}

pub(super) fn format_cache_suffix(batch: &Batch) -> String {
    let ids: String = batch.stations.iter().map(StationId::as_str).collect();
    format!(" {:.16}", blake3::hash(ids.as_bytes()).to_hex())
}

/// Reads the files of one batch.
pub(super) struct BatchReader<'r, 'a> {
    pub source: Source,
    pub request: &'r BatchRequest,
    pub download_options: &'r DownloadOptions,
    pub options: &'a Options,
    pub temp_directory: &'r Path,
}

impl<'a> BatchReader<'_, 'a> {
    /// Parses the changed files of `found`.
    pub fn read(
        &self,
        found: RemoteYear,
        batch_result: &mut BatchResult,
    ) -> Result<Option<Staged<'a>>> {
        let &BatchReader { source, request, download_options, .. } = self;
        let &BatchRequest { ref cache_entry, due_before, .. } = request;
        let transfer = &Transfer { source, download_options, cache_entry, due_before };
        batch_result.cache_entry = cache_entry.clone();
        batch_result.is_found = !matches!(found, RemoteYear::Nothing);
        match found {
            RemoteYear::Nothing => Ok(None),
            RemoteYear::YearFile(url) => self.read_year_file(transfer, &url, batch_result),
            RemoteYear::Stations(files) => self.read_station_files(transfer, &files, batch_result),
        }
    }

    fn read_year_file(
        &self,
        transfer: &Transfer,
        url: &str,
        batch_result: &mut BatchResult,
    ) -> Result<Option<Staged<'a>>> {
        let batch = &self.request.batch;
        let name = format_cache_name(url, batch);
        let (mut entry, stream) = match transfer.fetch_year_file(url, &name, self.temp_directory)? {
            Fetched::Absent => return Ok(None),
            Fetched::Unchanged(entry) => (*entry, None),
            Fetched::Changed(stream) => (stream.entry, Some((stream.input, stream.content))),
        };
        let (input, content) = stream.unzip();
        batch_result.traffic.whole += u64::from(input.is_some());
        batch_result.traffic.unchanged += u64::from(input.is_none());
        batch_result.record_modified_day(None, &entry);
        batch_result.year_file_name = Some(name.clone());
        let mut staged = self.parse(input.into_iter())?;
        if let Some(staged) = &mut staged {
            staged.dictionary.set_complete_days(|_| Some((batch.days, false)));
        }
        entry.content = content.map_or(entry.content, |content| content.get().copied());
        batch_result.cache_entry.files.insert(name, entry);
        Ok(staged)
    }

    fn read_station_files(
        &self,
        transfer: &Transfer,
        files: &[RemoteFile],
        batch_result: &mut BatchResult,
    ) -> Result<Option<Staged<'a>>> {
        let DownloadOptions { progress, connections, .. } = self.download_options;
        let (batch, years) = (&self.request.batch, self.request.batch.years());
        progress.files.add_total(files.len() as u64);
        let outage_count = AtomicUsize::new(0);
        let fetch = |file| {
            self.options.reading.progress.check()?;
            if outage_count.load(Relaxed) >= MAX_OUTAGES {
                return Err(Error::CircuitOpen);
            }
            let fetched = transfer.fetch_any_format(file);
            if fetched.as_ref().is_err_and(Error::is_outage) {
                outage_count.fetch_add(1, Relaxed);
            } else {
                outage_count.store(0, Relaxed);
            }
            fetched
        };
        let mut staged = map_concurrently(files, *connections, fetch, |results| {
            let inputs = results.filter_map(|(file, fetched)| {
                progress.files.advance(1);
                match fetched {
                    Ok((format, fetched)) => {
                        for other in file.iter_formats().filter(|other| other.url != format.url) {
                            batch_result.cache_entry.files.remove(&redact(&other.url));
                        }
                        batch_result.record_file(format, redact(&format.url), batch.days, fetched)
                    }
                    Err(error) => {
                        let station = file.station.map(|id| id.to_string()).unwrap_or_default();
                        batch_result.failures.push(Failure {
                            subject: format!("station {station} in {years}"),
                            error,
                        });
                        None
                    }
                }
            });
            self.parse(inputs)
        })?;
        if let Some(staged) = &mut staged {
            staged
                .dictionary
                .set_complete_days(|station| batch_result.coverage.get(&station).copied());
        }
        if batch.stations.is_empty() {
            // Find files that the listing no longer has. Names of all-station files contain a
            // space.
            let listed: BTreeSet<String> = files
                .iter()
                .flat_map(RemoteFile::iter_formats)
                .map(|file| redact(&file.url))
                .collect();
            let withdrawn_entries = batch_result
                .cache_entry
                .files
                .extract_if(.., |name, _| !name.contains(' ') && !listed.contains(name));
            // Parquet files are not listed once the text files are used in their place.
            let has_parquet = listed.iter().any(|name| name.ends_with(PARQUET));
            let names = withdrawn_entries.map(|(name, _)| name);
            batch_result
                .withdrawn
                .extend(names.filter(|name| has_parquet || !name.ends_with(PARQUET)));
        }
        Ok(staged)
    }

    /// Returns `None` if `inputs` is empty.
    fn parse(&self, inputs: impl Iterator<Item = Input> + Send) -> Result<Option<Staged<'a>>> {
        let mut inputs = inputs.peekable();
        if inputs.peek().is_none() {
            return Ok(None);
        }
        Ok(Some(self.source.read_part(inputs, self.options, self.temp_directory)?))
    }
}
