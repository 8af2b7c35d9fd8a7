//! Reads one batch, and commits it as a revision.

use daybook_store::{Snapshot, Transaction};

use super::{ArchiveState, Run};
use crate::download::batch::{self, BatchReader, BatchRequest, BatchResult};
use crate::download::cache::{CacheEntry, CacheKey};
use crate::download::distributed::BatchOrigin;
use crate::download::plan::{Archive, Batch};
use crate::download::site::RemoteYear;
use crate::download::transfer::compute_due_time;
use crate::download::version::parse_modified_hour;
use crate::download::{Error, Result, sources, stored_coverage};
use crate::ingest::calendar::{day_to_year, year_to_days};
use crate::noaa::series_losses::Download;
use crate::{Options, ReadOptions, Replace, Source, Staged, Summary};

/// A batch's transaction, and what has been written to it.
pub(super) struct PendingBatch {
    pub transaction: Transaction,
    summary: Summary,
    /// The cache entry of the lists, if they were read.
    lists_entry: Option<CacheEntry>,
}

impl PendingBatch {
    pub fn new(transaction: Transaction) -> PendingBatch {
        PendingBatch { transaction, summary: Summary::default(), lists_entry: None }
    }

    /// Writes `staged` under the removal policy of a download.
    pub fn write(
        &mut self,
        staged: Staged,
        source: Source,
        batch: &Batch,
        is_single_text: bool,
    ) -> crate::Result<()> {
        let count_rows = &|year, limit| {
            let (base, days) = (self.transaction.base(), year_to_days(year));
            stored_coverage::count_rows(source, base, days, &batch.stations, limit)
        };
        let summary = staged
            .write_checked(&self.transaction, Some(Download { is_single_text, count_rows }))?;
        // Each write returns the shadowed changes of the whole transaction.
        self.summary.overruled.clear();
        self.summary.merge(summary);
        Ok(())
    }
}

impl Run<'_> {
    /// Returns false if the current site has no file for `batch`.
    pub(super) fn commit_batch(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        origin: BatchOrigin,
    ) -> Result<bool> {
        if matches!(origin, BatchOrigin::Local(RemoteYear::Nothing)) {
            return Ok(false);
        }
        let source = state.archive.source;
        let mut pending = PendingBatch::new(self.begin_transaction()?);
        let reader = BatchReader {
            source,
            request: &self.create_request(state, batch),
            download_options: self.download_options,
            options: &batch.derive_options(self.options),
            temp_directory: &self.repository.temp_directory(),
        };
        let mut batch_result = BatchResult::default();
        let staged = origin.read(&reader, &mut batch_result);
        let is_empty = batch_result.traffic.files() == 0;
        // The error is returned, so that the next mirror is tried.
        if is_empty && state.sites.len() > 1 {
            staged?;
            return batch_result.failures.pop().map_or(Ok(false), |failure| Err(failure.error));
        }
        let has_failed = !batch_result.failures.is_empty();
        batch_result.add_to_report(&mut self.report);
        let staged = staged?.map(Staged::check_requested);
        if is_empty {
            return Ok(has_failed);
        }

        state.last_found = state.last_found.max(Some(batch.year()));
        state.missing_stations.retain(|station| !batch_result.stations.contains(station));
        if !matches!(staged, Some(Err(_))) {
            self.write_lists(state, batch, &mut pending)?;
        }
        let is_year_file = batch_result.year_file_name.is_some();
        if let Some(Ok(staged)) = staged {
            (state.missing_stations)
                .retain(|station| staged.dictionary.ids.find(station.as_str()).is_none());
            let is_single_text = is_year_file && source.info().server.is_year_file_single_text;
            let written = pending.write(staged, source, batch, is_single_text);
            let rows = pending.summary.rows();
            if matches!(written, Err(crate::Error::Removals(_))) || rows.changed + rows.removed > 0
            {
                self.check_not_stale(state, batch, &batch_result, pending.transaction.base())?;
            }
            written?;
        }
        if is_year_file && batch_result.traffic.unchanged > 0 {
            state.missing_stations.clear();
        }
        let BatchResult { mut cache_entry, year_file_name, .. } = batch_result;
        // A file that predates the site's version is not at that version.
        if let Some(file) = year_file_name.and_then(|name| cache_entry.files.get_mut(&name))
            && let Some(version) = state.get_site().get_version()
            && parse_modified_hour(file.last_modified.as_deref())
                .is_none_or(|time| time >= (version.day, version.hour))
        {
            file.version = Some(version);
        }
        self.finish_batch(state, batch, pending, cache_entry).map(|()| true)
    }

    /// Fails if the files in `batch_result` are older than the rows in `base`.
    fn check_not_stale(
        &self,
        state: &ArchiveState,
        Batch { days, stations }: &Batch,
        batch_result: &BatchResult,
        base: &Snapshot,
    ) -> Result<()> {
        let (site, modified_days) = (state.get_site(), &batch_result.modified_days);
        let cause = if let Some(version) = site.get_version()
            && let Some(stored) = self.cache.find_latest_version(site.source, *days)
            && version < stored
        {
            format!("its version is of {}, and the stored one of {}", version.day, stored.day)
        } else if let Some((station, day)) =
            stored_coverage::find_later_row(site.source, base, *days, stations, modified_days)?
        {
            format!("its file was last modified before {day}, for which {station} has a stored row")
        } else if state.site_index > 0
            && let Some(day) = self.find_outdated_day(site)
        {
            // A clone, or a year with a correction, has no stored version to compare with.
            format!("it is a fallback, and its version is of {day}")
        } else {
            return Ok(());
        };
        Err(Error::StaleMirror { address: site.address.to_string(), cause })
    }

    /// Writes the lists, unless they are already committed for the batch's stations. They hold no
    /// observations, so a malformed line is skipped, and an unreadable list fails only itself.
    pub(super) fn write_lists(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        pending: &mut PendingBatch,
    ) -> Result<()> {
        if state.listed_for.as_ref() == Some(&batch.stations) {
            return Ok(());
        }
        let source = state.archive.source;
        let sites = Vec::from_iter(state.site_order.iter().map(|&index| &state.sites[index]));
        let cached = self.load_cache_entry(&CacheKey::for_lists(source, &state.sites[0].address));
        let (inputs, cache_entry) =
            batch::fetch_lists(&sites, batch, &cached, self.download_options, &mut self.report);
        if !inputs.is_empty() {
            let options = Options {
                replace: Replace::Nothing,
                reading: ReadOptions { skip_bad_lines: true, ..self.options.reading.clone() },
                ..batch.derive_options(self.options)
            };
            let staged = source.read_part(inputs, &options, &self.repository.temp_directory());
            match staged.map_err(Error::from) {
                Ok(staged) => pending.write(staged, source, batch, false)?,
                Err(error) if error.is_local() => return Err(error),
                Err(error) => {
                    self.report.add_failure("the station list", error);
                    state.listed_for = Some(batch.stations.clone());
                    return Ok(());
                }
            }
        }
        pending.lists_entry = Some(cache_entry);
        Ok(())
    }

    /// Records the subscriptions, commits, and caches `cache_entry` for the current site.
    pub(super) fn finish_batch(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        PendingBatch { transaction, summary, lists_entry }: PendingBatch,
        cache_entry: CacheEntry,
    ) -> Result<()> {
        let Archive { source, ref previous, ref current, .. } = *state.archive;
        if state.missing_stations.len() < batch.stations.len()
            || batch.stations.is_empty()
            || self.is_update
        {
            sources::record_subscriptions(&transaction, previous, current)?;
        }
        let base = transaction.base().id();
        let outcome = self.commit_or_preview(transaction, &self.format_message(source, batch))?;
        self.report.merge(summary, outcome);
        let mut cache_entries = vec![(
            CacheKey::new(source, batch.days, &state.get_site().address)
                .with_variables(source, self.options),
            cache_entry,
        )];
        if let Some(lists_entry) = lists_entry {
            state.listed_for = Some(batch.stations.clone());
            cache_entries.push((CacheKey::for_lists(source, &state.sites[0].address), lists_entry));
        }
        if !self.options.dry_run {
            self.cache.save(outcome.revision.or(base), cache_entries);
        }
        Ok(())
    }

    pub(super) fn load_cache_entry(&self, cache_key: &CacheKey) -> CacheEntry {
        if self.download_options.full {
            CacheEntry::default()
        } else {
            self.cache.load_entry(cache_key)
        }
    }

    pub(super) fn create_request(&self, state: &ArchiveState, batch: &Batch) -> BatchRequest {
        let site = state.get_site();
        let create_key = |days| {
            CacheKey::new(site.source, days, &site.address)
                .with_variables(site.source, self.options)
        };
        let cache_entry = self.load_cache_entry(&create_key(batch.days));
        let next = batch.year() + 1;
        let has_just_closed = || {
            state.archive.batches.iter().filter(|later| later.year() == next).any(|later| {
                // A server error here recurs, and is reported, when that year is downloaded.
                self.cache.load_entry(&create_key(later.days)).files.is_empty()
                    && site.has_year(next, &later.stations).unwrap_or(false)
            })
        };
        let has_tails =
            cache_entry.files.values().any(|entry| entry.tail.is_some() || !entry.is_exact);
        // An import reads every file in full. So does an update once the next year first appears.
        let due_before = match !self.is_update || (has_tails && has_just_closed()) {
            true => i64::MAX,
            false => compute_due_time(
                year_to_days(day_to_year(batch.days.to)).to,
                self.download_options.now,
            ),
        };
        BatchRequest { batch: batch.clone(), cache_entry, due_before }
    }

    fn format_message(&self, source: Source, batch: &Batch) -> String {
        let verb = if self.is_update { "Update" } else { "Download" };
        self.options
            .message
            .clone()
            .unwrap_or_else(|| format!("{verb} {} {}", source.name(), batch.years()))
    }
}
