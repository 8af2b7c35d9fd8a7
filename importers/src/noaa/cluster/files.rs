//! An import of files on a cluster, with one task per year.
//!
//! Files are grouped by the year in their names. A task writes its days only if they lie in that
//! year; otherwise it only reports them, and a second round assigns each set of files with
//! overlapping days to one task. With [`Replace`], deletions depend on all files together, so the
//! first round only reads.

use std::path::Path;

use daybook_cluster::TaskKind;
use daybook_store::{Day, DayRange, Transaction};

use super::{ImportTask, Job, TaskInput, WriteScope, submit_tasks};
use crate::ingest::calendar::year_to_days;
use crate::ingest::input::FileSet;
use crate::ingest::removal;
use crate::noaa::staged::{ReadResult, WriteResult};
use crate::noaa::stations::StationManifest;
use crate::noaa::tables::NoaaTable;
use crate::{Error, Input, Options, Replace, Result, Source, Staged};

pub(crate) const FILES_TASK: TaskKind = TaskKind::new::<ImportTask<FileSet>>();

const NO_DAYS: DayRange = DayRange { from: Day::MAX, to: Day::MIN };

impl TaskInput for FileSet {
    const KIND: &'static str = "import";

    type Report = ();
    type Error = Error;

    fn format_label(&self) -> String {
        FileSet::format_label(self)
    }

    fn read<'a>(
        &self,
        source: Source,
        options: &'a Options,
        temp_directory: &Path,
        (): &mut (),
    ) -> Result<Option<Staged<'a>>> {
        let inputs = self.open_inputs(&options.reading.progress)?;
        source.read_part(inputs, options, temp_directory).map(Some)
    }
}

/// The files that one task reads, the days assigned to it, and its output.
struct Partition {
    files: FileSet,
    days: DayRange,
    written: Option<WriteResult>,
}

/// Reads `inputs` and writes their days on the cluster. The result is not yet in `transaction`.
pub(crate) fn stage_files<'a>(
    source: Source,
    inputs: Vec<Input>,
    options: &'a Options,
    job: &Job,
    transaction: &Transaction,
) -> Result<Staged<'a>> {
    let progress = &options.reading.progress;
    // Runs a task for each partition that has not been written.
    let run_round = |partitions: &mut [Partition],
                     (all_stations, forbids_deletion): (Option<&StationManifest>, bool),
                     on_read: &mut dyn FnMut(&mut Partition, ReadResult)| {
        let unwritten = Vec::from_iter(partitions.iter_mut().filter(|item| item.written.is_none()));
        if unwritten.is_empty() {
            return Ok(());
        }
        let inputs = unwritten.iter().map(|&&mut Partition { ref files, days, .. }| {
            let all_stations = all_stations.map(StationManifest::clone_stations);
            (files.clone(), options.clone(), WriteScope { days, all_stations, forbids_deletion })
        });
        let mut task_results = submit_tasks(job, source, transaction, inputs)?;
        for partition in unwritten {
            let ((), output) = task_results.receive(|| progress.check())?;
            let read_result;
            (read_result, partition.written) = output?.unwrap_or_default();
            on_read(partition, read_result);
        }
        Ok::<_, Error>(())
    };

    let is_first_import = source.list_tables(transaction.base()).is_empty();
    let may_remove = options.replace != Replace::Nothing && !is_first_import;
    let years = FileSet::by_year(inputs)?;
    let is_single_task = years.len() == 1;
    let create_partition = |files: FileSet| {
        let days = match files.year() {
            _ if is_first_import && is_single_task => DayRange::ALL,
            Some(year) if !may_remove => year_to_days(year).intersect(options.days),
            _ => NO_DAYS,
        };
        Partition { files, days, written: None }
    };
    let mut partitions = Vec::from_iter(years.into_iter().map(create_partition));
    let mut combined = ReadResult::default();
    run_round(&mut partitions, (None, false), &mut |partition, read_result| {
        partition.days = read_result.manifest.span(options.days).unwrap_or(NO_DAYS);
        partition.files.count_as_read(progress);
        combined.merge(read_result);
    })?;
    let forbids_deletion = !removal::permits_deletion(combined.bad_line_count());
    let replace = if forbids_deletion { Replace::Nothing } else { options.replace };
    combined.manifest.set_replaced_hours(&Options { replace, ..options.clone() });
    if forbids_deletion && !is_first_import && source.info().table_kind == NoaaTable::Hourly {
        // An hourly report without a value has cleared its hour, even without `Replace`.
        partitions.iter_mut().for_each(|partition| partition.written = None);
    }

    let mut partitions = merge_overlapping(partitions);
    let replaced = combined.manifest.replaced_days().filter(|_| may_remove);
    if let Some(days) = replaced {
        extend_to_cover(days, &mut partitions);
    }
    let all_stations = replaced.map(|_| &combined.manifest);
    run_round(&mut partitions, (all_stations, forbids_deletion), &mut |_, _| {})?;

    let parts = partitions.into_iter().map(|Partition { files, written, .. }| {
        written.ok_or_else(|| Error::InvalidFile {
            file: files.first_name().to_owned(),
            cause: "it, or another file of its task, changed during the import".to_owned(),
        })
    });
    Ok(combined.into_staged(parts.collect::<Result<_>>()?, &job.storage, options))
}

/// Merges partitions whose days overlap, and drops those without days.
fn merge_overlapping(mut partitions: Vec<Partition>) -> Vec<Partition> {
    partitions.retain(|partition| !partition.days.is_empty());
    partitions.sort_by_key(|partition| partition.days.from);
    partitions.dedup_by(|later, earlier| {
        let overlaps = later.days.from <= earlier.days.to;
        if overlaps {
            earlier.files.append(&mut later.files);
            (earlier.days, earlier.written) = (earlier.days.cover(later.days), None);
        }
        overlaps
    });
    partitions
}

/// Assigns each of `days` to a partition, including days without reports.
fn extend_to_cover(days: DayRange, partitions: &mut Vec<Partition>) {
    if partitions.is_empty() {
        partitions.push(Partition { files: FileSet::default(), days, written: None });
    }
    let mut end = days.to;
    for partition in partitions.iter_mut().rev() {
        partition.days.to = partition.days.to.max(end);
        end = partition.days.from.plus(-1);
    }
    partitions[0].days.from = partitions[0].days.from.min(days.from);
}
