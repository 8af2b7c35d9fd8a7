//! Imports and downloads on a cluster. A worker reads its input as a local run does, and writes the
//! days to shared storage; the coordinator attaches them to its transaction.

pub(crate) mod files;
mod job;

use std::path::Path;
use std::sync::Arc;

use daybook_cluster::{ResourceLimits, Task, TaskResults};
use daybook_store::storage::Storage;
use daybook_store::{DayRange, SnapshotSlice, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::job::Job;
use self::job::run_in_job;
use super::staged::{ReadResult, WriteResult};
use super::stations::StationManifest;
use crate::{Error, Options, Result, Source, Staged};

/// What a task reads: a set of files, or a year on a server.
pub(crate) trait TaskInput: Serialize + DeserializeOwned + Send + Sync {
    /// See [`Task::KIND`].
    const KIND: &'static str;

    /// What the coordinator receives even if the task fails.
    type Report: Default + Serialize + DeserializeOwned + Send;
    type Error: From<Error> + Serialize + DeserializeOwned + Send;

    fn format_label(&self) -> String;

    /// Returns `None` if there is nothing to write.
    fn read<'a>(
        &self,
        source: Source,
        options: &'a Options,
        temp_directory: &Path,
        report: &mut Self::Report,
    ) -> Result<Option<Staged<'a>>, Self::Error>;
}

/// What a task may write and delete.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriteScope {
    pub days: DayRange,
    /// The stations of the whole import, if their stored values may be deleted.
    pub all_stations: Option<StationManifest>,
    /// Whether another task has skipped a line.
    pub forbids_deletion: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ImportTask<I> {
    source: Source,
    input: I,
    options: Options,
    scope: WriteScope,
    job_location: String,
    /// The repository's state on the days of `scope`.
    slice: SnapshotSlice,
}

/// A task writes nothing if its input has days outside its [`WriteScope`].
pub(crate) type TaskOutput = (ReadResult, Option<WriteResult>);

impl<I: TaskInput> Task for ImportTask<I> {
    const KIND: &'static str = I::KIND;

    type Output = (I::Report, Result<Option<TaskOutput>, I::Error>);

    fn format_label(&self) -> String {
        self.input.format_label()
    }

    fn run(self, limits: &ResourceLimits) -> Self::Output {
        let ImportTask { source, input, mut options, scope, job_location, slice } = self;
        options.memory = options.memory.min(limits.memory.unwrap_or(usize::MAX));
        let (mut report, temp_directory) = (I::Report::default(), &limits.temp_directory);
        let read_and_write = |shared: &Arc<dyn Storage>| {
            let staged = input.read(source, &options, temp_directory, &mut report)?;
            let Some(mut staged) = staged else { return Ok(None) };
            let read_result = staged.take_read_result();
            let span = read_result.manifest.span(options.days);
            if span.is_some_and(|span| span.intersect(scope.days) != span) {
                return Ok(Some((read_result, None)));
            }
            if let Some(all_stations) = scope.all_stations {
                staged.dictionary.extend_stations(all_stations, scope.days);
            }
            if scope.forbids_deletion {
                staged.dictionary.forbid_deletion();
            }
            Ok(Some((read_result, Some(staged.write_days(&slice, shared, temp_directory)?))))
        };
        let progress = &options.reading.progress;
        let result =
            options.run_in_thread_pool(|| Ok(run_in_job(&job_location, progress, read_and_write)));
        (report, result.unwrap_or_else(|error| Err(error.into())))
    }
}

/// Submits a task for each item of `inputs`, whose scopes must not overlap. `transaction` is only
/// read.
pub(crate) fn submit_tasks<I: TaskInput>(
    job: &Job,
    source: Source,
    transaction: &Transaction,
    inputs: impl Iterator<Item = (I, Options, WriteScope)>,
) -> Result<TaskResults<ImportTask<I>>> {
    let tables = source.list_tables(transaction.base());
    let tasks = inputs.map(|(input, options, scope)| {
        let slice = transaction.slice_snapshot(&tables, scope.days, &*job.storage)?;
        Ok(ImportTask { source, input, options, scope, job_location: job.location.clone(), slice })
    });
    daybook_cluster::submit_tasks(&*job.engine, tasks)
}
