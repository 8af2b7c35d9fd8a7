//! Tries a batch at each of an archive's mirrors in turn.

use daybook_store::Day;

use super::{ArchiveState, Run};
use crate::download::distributed::{BatchOrigin, DownloadTasks};
use crate::download::histories::{Histories, MAX_LAG_DAYS, find_histories};
use crate::download::plan::Batch;
use crate::download::site::{PARQUET, RemoteYear, Site};
use crate::download::{Error, Result, stored_coverage};
use crate::noaa::cluster::Job;

impl Run<'_> {
    /// Commits `batch` from the first site that has it, or queues its years in `pending_batches`.
    pub(super) fn download_batch(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        pending_batches: &mut Vec<Batch>,
    ) -> Result<()> {
        let is_by_station = state.is_by_station(batch);
        if is_by_station || state.is_by_year(batch) {
            let mut failures = Vec::new();
            for site_index in state.site_order.clone() {
                state.site_index = site_index;
                match self.download_from_site(state, batch, pending_batches) {
                    Ok(false) => {}
                    Ok(true) => {
                        if site_index > 0 {
                            let [first, used] = [0, site_index].map(|i| &state.sites[i].address);
                            self.report.add_note(format!("used {used} in place of {first}"));
                        }
                        return Ok(());
                    }
                    Err(error) if error.is_remote() => {
                        if error.is_outage() {
                            state.demote_site(site_index);
                        }
                        failures.push((site_index, error));
                    }
                    Err(error) => return Err(error),
                }
            }
            // A fallback's failure does not matter for a year that a working first site lacks, nor
            // does any failure for a year that has not begun.
            let has_response = failures.len() < state.sites.len();
            let is_first_site_working =
                state.last_found.is_some() && failures.iter().all(|&(index, _)| index > 0);
            let is_absent = has_response
                && (is_by_station
                    || is_first_site_working
                    || batch.days.from > self.download_options.get_today());
            if let Some((_, error)) = failures.into_iter().min_by_key(|&(index, _)| index)
                && !is_absent
            {
                return Err(error);
            }
            if !is_by_station {
                return self.record_missing_batch(state, batch);
            }
        }
        state.may_have_station_files = false;
        let years = Vec::from_iter(batch.split_by_year(self.download_options.now));
        pending_batches.extend(years.into_iter().rev());
        Ok(())
    }

    /// Returns false if the current site has no usable file for `batch`.
    fn download_from_site(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        pending_batches: &[Batch],
    ) -> Result<bool> {
        // The version is read before the files, so that they are at least as new.
        state.get_site().get_version();
        let origin = self.locate_batch(state, batch, pending_batches)?;
        match self.commit_batch(state, batch, origin) {
            Err(error)
                if error.get_invalid_file().is_some_and(|file| file.ends_with(PARQUET))
                    && state.get_site().disable_parquet() =>
            {
                self.report.add_note(format!("used text files in place of Parquet: {error}"));
                self.download_from_site(state, batch, pending_batches)
            }
            result => result,
        }
    }

    fn locate_batch(
        &mut self,
        state: &mut ArchiveState,
        batch: &Batch,
        pending_batches: &[Batch],
    ) -> Result<BatchOrigin> {
        let &mut Run { options, download_options, .. } = self;
        if state.is_by_station(batch) {
            let site = state.get_site();
            let found = match find_histories(site, batch, download_options, &options.reading)? {
                Histories::Current(files) => RemoteYear::Stations(files),
                Histories::Absent => RemoteYear::Nothing,
                Histories::Stale(station) => {
                    self.report.add_note(format!(
                        "did not use the by-station files of {}: that of {station} is out of date",
                        site.address
                    ));
                    RemoteYear::Nothing
                }
            };
            return Ok(BatchOrigin::Local(found));
        }
        if let Some(cluster) = &options.cluster
            && state.site_index == state.site_order[0]
            && state.get_site().is_parquet_enabled()
        {
            if state.tasks.as_ref().is_none_or(DownloadTasks::is_done) {
                // A batch that overlaps another must see that batch's rows, so it is read locally.
                let all = || [batch].into_iter().chain(pending_batches.iter().rev());
                let is_disjoint = |item: &Batch| {
                    all().filter(|other| !other.days.intersect(item.days).is_empty()).count() == 1
                };
                let transaction = self.begin_transaction()?;
                let years = all().filter(|item| state.is_by_year(item) && is_disjoint(item));
                let requests = years.map(|batch| self.create_request(state, batch)).collect();
                let (job, site) = (Job::start(cluster, self.repository)?, state.get_site());
                let tasks = DownloadTasks::submit(
                    job,
                    requests,
                    site,
                    &transaction,
                    options,
                    download_options,
                );
                state.tasks = Some(tasks?);
            }
            if let Some(tasks) = state.tasks.as_mut().filter(|tasks| tasks.is_next(batch)) {
                return tasks.receive(options, download_options);
            }
        }
        Ok(BatchOrigin::Local(state.get_site().find(batch.year(), &batch.stations)?))
    }

    /// Records a year without files. Fails if the repository has rows for it.
    fn record_missing_batch(&mut self, state: &mut ArchiveState, batch: &Batch) -> Result<()> {
        let (source, transaction) = (state.archive.source, self.begin_transaction()?);
        if stored_coverage::count_rows(source, transaction.base(), batch.days, &batch.stations, 1)?
            > 0
        {
            let address = state.sites[0].address.to_string();
            return Err(Error::YearWithdrawn { address, year: batch.year() });
        }
        state.absent_years.push(batch.year());
        Ok(())
    }

    /// Puts the sites with the latest version first, if the first site is no longer updated.
    pub(super) fn order_sites(&self, state: &mut ArchiveState) {
        let ArchiveState { sites, site_order, .. } = state;
        if sites.len() > 1 && self.find_outdated_day(&sites[0]).is_some() {
            site_order.sort_by_key(|&index| std::cmp::Reverse(sites[index].get_version()));
        }
        state.site_index = state.site_order[0];
    }

    /// Reports a site that ends before the requested days do because it is no longer updated. That
    /// is a failure for a default mirror, whereas a user's own may be a snapshot on purpose.
    pub(super) fn report_lag(&mut self, state: &ArchiveState) {
        let site = &state.sites[state.site_order[0]];
        let Some(day) = state.last_found.and_then(|_| self.find_outdated_day(site)) else { return };
        if state.archive.batches.iter().any(|batch| batch.days.to > day) {
            let cause = format!("its version is of {day}, so later days are missing");
            let error = Error::StaleMirror { address: site.address.to_string(), cause };
            match self.download_options.mirrors.is_default(site.source, &site.address) {
                true => self.report.add_failure(site.source.name(), error),
                false => self.report.add_note(error.to_string()),
            }
        }
    }

    /// The day of the site's version, if that is too long ago for a site that is being updated.
    pub(super) fn find_outdated_day(&self, site: &Site) -> Option<Day> {
        Some(site.get_version()?.day)
            .filter(|day| day.plus(MAX_LAG_DAYS) < self.download_options.get_today())
    }
}

impl ArchiveState<'_> {
    fn is_by_station(&self, batch: &Batch) -> bool {
        self.may_have_station_files && batch.uses_station_files(self.archive.source)
    }

    fn is_by_year(&self, batch: &Batch) -> bool {
        !self.is_by_station(batch) && batch.years().last == Some(batch.year())
    }

    /// Tries the site last from now on, since each of its failures takes several retries.
    fn demote_site(&mut self, site_index: usize) {
        let first_site = self.site_order[0];
        self.site_order.sort_by_key(|&index| index == site_index);
        if self.site_order[0] != first_site {
            self.tasks = None;
        }
    }
}
