//! Runs a plan's batches in order, and continues after those that fail.

mod commit;
mod diffs;
mod failover;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use daybook_store::{Outcome, Repository, Transaction};

use super::cache::DownloadCache;
use super::distributed::DownloadTasks;
use super::plan::{Archive, Batch, Plan};
use super::site::Site;
use super::successor::build_successor;
use super::{Address, DownloadOptions, Error, Report, Result, sources};
use crate::noaa::renaming::rename_stations;
use crate::noaa::stations::StationId;
use crate::{Options, Source, Summary};

/// After this many consecutive years with an outage, the remaining years are skipped.
const MAX_OUTAGES: usize = 3;
const RENAMING_MESSAGE: &str = "Rename Canada's stations as in GHCN-Daily 3.35";

pub(super) struct Run<'a> {
    repository: &'a Repository,
    options: &'a Options,
    download_options: &'a DownloadOptions,
    is_update: bool,
    cache: DownloadCache,
    report: Report,
}

/// The progress through one archive.
struct ArchiveState<'a> {
    archive: &'a Archive,
    /// One for each of the archive's addresses.
    sites: Vec<Site>,
    /// Indexes into `sites`, in the order in which they are tried.
    site_order: Vec<usize>,
    /// The index of the site that is being tried.
    site_index: usize,
    /// Cleared once no site has current by-station files.
    may_have_station_files: bool,
    /// The stations for which the lists have been committed or have failed.
    listed_for: Option<Vec<StationId>>,
    /// The requested stations for which no data has been found yet.
    missing_stations: BTreeSet<StationId>,
    last_found: Option<i32>,
    absent_years: Vec<i32>,
    outage_count: usize,
    /// The cluster tasks for later batches, at the first site of `site_order`.
    tasks: Option<DownloadTasks>,
}

impl ArchiveState<'_> {
    fn get_site(&self) -> &Site {
        &self.sites[self.site_index]
    }
}

impl<'a> Run<'a> {
    pub fn new(
        repository: &'a Repository,
        options: &'a Options,
        download_options: &'a DownloadOptions,
        is_update: bool,
    ) -> Run<'a> {
        let cache = DownloadCache::open(repository, !options.dry_run);
        Run { repository, options, download_options, is_update, cache, report: Report::default() }
    }

    pub fn execute(mut self, plan: Plan) -> Result<Report> {
        let bytes_before = self.download_options.progress.bytes.done();
        // Fail on an existing tag now, not after hours of downloading.
        self.begin_tag_transaction()?;
        for archive in &plan.archives {
            self.report.sources.insert(archive.source);
            if !self.download_archive(archive) {
                break;
            }
        }
        if !self.options.dry_run
            && self.report.failures.is_empty()
            && let Some(transaction) = self.begin_tag_transaction()?
        {
            transaction.commit("")?;
        }
        if !self.report.revisions.is_empty() && self.options.cluster.is_none() {
            // The revisions are committed even if merging their packs fails.
            let _ = self.repository.merge_packs_of(self.report.revisions.len());
        }
        self.report.head = match self.repository.head().and_then(|head| head.head()) {
            // The failures are more informative than the error of an incomplete head revision.
            Err(_) if !self.report.failures.is_empty() => None,
            head => head?,
        };
        self.report.traffic.bytes = self.download_options.progress.bytes.done() - bytes_before;
        let head = self.repository.head().ok();
        let successor = plan
            .successor
            .map(|(first, stations)| build_successor(first, &stations, head.as_ref()));
        Ok(Report { successor, ..self.report })
    }

    /// A transaction that only creates the tag, if one is requested.
    fn begin_tag_transaction(&self) -> Result<Option<Transaction>> {
        let Some(tag) = &self.options.tag else { return Ok(None) };
        let mut transaction = self.repository.begin()?;
        transaction.tag(tag)?;
        Ok(Some(transaction))
    }

    /// Returns false after a local error, which would fail the next archive too.
    fn download_archive(&mut self, archive: &Archive) -> bool {
        let failures_before = self.report.failures.len();
        let stations = archive.batches.iter().flat_map(|batch| &batch.stations);
        let create_site = |address: &Address| {
            Site::new(archive.source, address.clone(), &self.download_options.http)
        };
        let mut state = ArchiveState {
            archive,
            sites: archive.addresses.iter().map(create_site).collect(),
            site_order: (0..archive.addresses.len()).collect(),
            site_index: 0,
            may_have_station_files: true,
            listed_for: None,
            missing_stations: stations.copied().collect(),
            last_found: None,
            absent_years: Vec::new(),
            outage_count: 0,
            tasks: None,
        };
        let prepared = self.follow_renaming(archive).and_then(|()| {
            self.order_sites(&mut state);
            self.apply_diffs(&mut state)
        });
        let mut pending_batches = match prepared {
            Ok(batches) => Vec::from_iter(batches.into_iter().rev()),
            Err(error) => {
                self.report.add_failure(archive.source.name(), error);
                return false;
            }
        };
        // After a repair, no batch can commit before the one with the lost days.
        let mut blocked_batches: Vec<(Batch, String, Error)> = Vec::new();
        let mut may_be_restored = false;
        while let Some(batch) = pending_batches.pop() {
            let subject = format!("{} {}", archive.source.name(), batch.years());
            if state.outage_count == MAX_OUTAGES {
                self.report.add_failure(format!("{subject} and later"), Error::CircuitOpen);
                break;
            }
            self.download_options.progress.year.store(batch.year(), Relaxed);
            let committed = self.download_batch(&mut state, &batch, &mut pending_batches);
            let last_failure = self.report.failures.last().map(|failure| &failure.error);
            let last_error = committed.as_ref().err().or(last_failure);
            let is_outage_batch =
                last_error.is_some_and(Error::is_outage) && state.last_found < Some(batch.year());
            state.outage_count = if is_outage_batch && !state.absent_years.contains(&batch.year()) {
                state.outage_count + 1
            } else {
                0
            };
            match committed {
                Ok(()) => may_be_restored = !blocked_batches.is_empty(),
                Err(error) if error.is_rows_lost() => blocked_batches.push((batch, subject, error)),
                Err(error) => {
                    let is_local = error.is_local();
                    self.report.add_failure(subject, error);
                    if is_local {
                        return false;
                    }
                }
            }
            if pending_batches.is_empty() && std::mem::take(&mut may_be_restored) {
                pending_batches.extend(blocked_batches.drain(..).rev().map(|(batch, ..)| batch));
            }
        }
        if let Some((_, subject, error)) = blocked_batches.pop() {
            self.report.add_failure(subject, error);
        }
        self.finish_archive(state, self.report.failures.len() > failures_before);
        true
    }

    /// Moves the stored rows of renamed stations to their new ids, in a revision of its own.
    fn follow_renaming(&mut self, archive: &Archive) -> Result<()> {
        let may_be_renamed = |batch: &Batch| {
            batch.stations.is_empty() || batch.stations.iter().any(|id| id.to_former().is_some())
        };
        if archive.source != Source::GhcnDaily || !archive.batches.iter().any(may_be_renamed) {
            return Ok(());
        }
        let transaction = self.begin_transaction()?;
        let renamed_stations = rename_stations(&transaction)?;
        if renamed_stations == 0 {
            return Ok(());
        }
        if self.is_update {
            sources::record_subscriptions(&transaction, &archive.previous, &archive.current)?;
        }
        let outcome = match self.commit_or_preview(transaction, RENAMING_MESSAGE) {
            // After a repair, this run restores the lost days, and the next one renames.
            Err(error) if error.is_rows_lost() => return Ok(()),
            outcome => outcome?,
        };
        self.report.merge(Summary { renamed_stations, ..Summary::default() }, outcome);
        if self.options.dry_run {
            let note = "a dry run counts the downloaded rows of renamed stations as added";
            self.report.add_note(note.into());
        }
        Ok(())
    }

    fn commit_or_preview(&self, transaction: Transaction, message: &str) -> Result<Outcome> {
        Ok(if self.options.dry_run {
            transaction.preview()?
        } else {
            transaction.commit(message)?
        })
    }

    /// Begins a transaction, and reconciles the cache with its base revision.
    fn begin_transaction(&mut self) -> Result<Transaction> {
        let mut transaction = self.repository.begin()?;
        transaction.set_operation(if self.is_update { "update" } else { "import" });
        transaction.defer_compaction();
        self.cache.reconcile(self.repository, transaction.base());
        Ok(transaction)
    }

    fn finish_archive(&mut self, state: ArchiveState, has_failed: bool) {
        self.report_lag(&state);
        let ArchiveState { archive, last_found, absent_years, missing_stations, .. } = state;
        let is_open = archive.current.iter().any(|item| item.years.last.is_none());
        let should_report =
            |&year: &i32| last_found.is_some() && (!is_open || Some(year) < last_found);
        self.report.absent_years.extend(absent_years.into_iter().filter(should_report));
        if has_failed || (self.is_update && archive.batches.is_empty()) {
            return;
        }
        let requested = &archive.current[0];
        if last_found.is_none()
            || (!self.is_update
                && !missing_stations.is_empty()
                && missing_stations.len() == requested.stations.len())
        {
            let subject = match requested.stations.as_slice() {
                [] => requested.years.to_string(),
                [station] => format!("station {station} in {}", requested.years),
                [station, ..] => format!("{station} or the other stations in {}", requested.years),
            };
            let error = Error::NothingFound {
                address: archive.addresses[0].to_string(),
                archive: archive.source,
                subject,
            };
            self.report.add_failure(archive.source.name(), error);
        } else if !self.is_update {
            self.report
                .summary
                .absent_stations
                .extend(missing_stations.iter().map(StationId::to_string));
        }
    }
}
