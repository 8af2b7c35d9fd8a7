//! Downloads on a cluster. A worker fetches, parses and writes a year; the coordinator commits it.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use chrono::DateTime;
use daybook_cluster::{TaskKind, TaskResults};
use daybook_store::storage::Storage;
use daybook_store::{DayRange, Transaction};
use serde::{Deserialize, Serialize};

use super::batch::{BatchReader, BatchRequest, BatchResult};
use super::plan::Batch;
use super::site::{RemoteYear, Site};
use super::{DownloadOptions, Error, Result};
use crate::ingest::input::remote::reject_credentials;
use crate::noaa::cluster::{ImportTask, Job, TaskInput, TaskOutput, WriteScope, submit_tasks};
use crate::{Options, Source, Staged};

pub(crate) const YEAR_TASK: TaskKind = TaskKind::new::<ImportTask<YearInput>>();

#[derive(Serialize, Deserialize)]
struct YearInput {
    request: BatchRequest,
    address: String,
    /// See [`Site::detect_layout`].
    layout: Option<usize>,
    now: i64,
    connections: usize,
}

impl TaskInput for YearInput {
    const KIND: &'static str = "download";

    type Report = BatchResult;
    type Error = Error;

    fn format_label(&self) -> String {
        self.request.batch.year().to_string()
    }

    fn read<'a>(
        &self,
        source: Source,
        options: &'a Options,
        temp_directory: &Path,
        batch_result: &mut BatchResult,
    ) -> Result<Option<Staged<'a>>> {
        let &YearInput { ref request, connections, .. } = self;
        let now = DateTime::from_timestamp(self.now, 0).unwrap_or_default();
        let download_options = &DownloadOptions { now, connections, ..DownloadOptions::new()? };
        let site = Site::new(source, self.address.parse()?, &download_options.http);
        site.set_layout(self.layout);
        let found = site.find(request.batch.year(), &request.batch.stations)?;
        let reader = BatchReader { source, request, download_options, options, temp_directory };
        let staged = reader.read(found, batch_result);
        batch_result.traffic.bytes = download_options.progress.bytes.done();
        staged
    }
}

/// The running tasks of one archive, one per year.
pub(super) struct DownloadTasks {
    /// Dropped before the job, so that no more tasks start.
    task_results: TaskResults<ImportTask<YearInput>>,
    /// The days of each task whose result has not been received, oldest first.
    pending_days: VecDeque<DayRange>,
    job: Job,
}

impl DownloadTasks {
    /// `transaction` is only read. The batches must not overlap.
    pub fn submit(
        job: Job,
        requests: Vec<BatchRequest>,
        site: &Site,
        transaction: &Transaction,
        options: &Options,
        &DownloadOptions { now, connections, .. }: &DownloadOptions,
    ) -> Result<DownloadTasks> {
        let (address, now) = (site.address.join(""), now.timestamp());
        reject_credentials(&address)?;
        let batches = || requests.iter().map(|request| &request.batch);
        let layout = site.detect_layout(batches().map(|batch| (batch.year(), &batch.stations[..])));
        let pending_days = batches().map(|batch| batch.days).collect();
        let inputs = requests.into_iter().map(|request| {
            let (options, address) = (request.batch.derive_options(options), address.clone());
            let scope =
                WriteScope { days: options.days, all_stations: None, forbids_deletion: false };
            (YearInput { request, address, layout, now, connections }, options, scope)
        });
        let task_results = submit_tasks(&job, site.source, transaction, inputs)?;
        Ok(DownloadTasks { task_results, pending_days, job })
    }

    pub fn is_done(&self) -> bool {
        self.pending_days.is_empty()
    }

    /// Whether the result of `batch` is the next to be received.
    pub fn is_next(&self, batch: &Batch) -> bool {
        self.pending_days.front() == Some(&batch.days)
    }

    pub fn receive(
        &mut self,
        options: &Options,
        download_options: &DownloadOptions,
    ) -> Result<BatchOrigin> {
        self.pending_days.pop_front();
        let (result, output) = self.task_results.receive(|| options.reading.progress.check())?;
        if !result.is_found {
            return output.map(|_| BatchOrigin::Local(RemoteYear::Nothing));
        }
        download_options.progress.bytes.add_total(result.traffic.bytes);
        download_options.progress.bytes.advance(result.traffic.bytes);
        Ok(BatchOrigin::Worker(Box::new((result, output)), self.job.storage.clone()))
    }
}

/// Where a batch's files are read.
pub(super) enum BatchOrigin {
    Local(RemoteYear),
    Worker(Box<(BatchResult, Result<Option<TaskOutput>>)>, Arc<dyn Storage>),
}

impl BatchOrigin {
    /// Like [`BatchReader::read`]. A worker's year has already been parsed.
    pub fn read<'a>(
        self,
        reader: &BatchReader<'_, 'a>,
        batch_result: &mut BatchResult,
    ) -> Result<Option<Staged<'a>>> {
        let (received, shared) = match self {
            BatchOrigin::Local(found) => return reader.read(found, batch_result),
            BatchOrigin::Worker(received, shared) => (*received, shared),
        };
        *batch_result = received.0;
        let (read_result, written) = received.1?.unzip();
        let cached_count = reader.request.cache_entry.files.len() as u64;
        if batch_result.traffic.unchanged + batch_result.traffic.tails > cached_count {
            // The worker skipped files whose rows the repository has lost since the task began.
            let location = "the repository".to_owned();
            return Err(Error::from(daybook_store::Error::ConcurrentModification { location }));
        }
        let parts =
            Vec::from_iter(written.map(|part| part.expect("a batch's scope has all its days")));
        Ok(read_result.map(|read_result| read_result.into_staged(parts, &shared, reader.options)))
    }
}
