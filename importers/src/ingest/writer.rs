//! The write path of every import: one transaction, and sorted records written in batches of days.

use std::collections::BTreeSet;

use daybook_store::{Changes, Day, DayRange, Outcome, Partition, Repository, Transaction};
use parking_lot::Mutex;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::external_sort::{Batch, Record, SortedRecords};
use crate::{Options, Result, Summary};

/// The approximate maximum memory that the store uses to edit one table.
const EDIT_BYTES: u64 = 200 << 20;

/// Runs `write` in a transaction, and commits it unless this is a dry run. `write` returns its
/// summary and the default message of the revision.
pub(crate) fn run_import<S: Send>(
    repository: &Repository,
    options: &Options,
    write: impl FnOnce(&Repository, &Transaction) -> Result<(S, String)> + Send,
) -> Result<(S, Outcome)> {
    options.run_in_thread_pool(|| {
        // The lock and the tag come first, so that neither can fail after hours of reading.
        let repository = &options.bind_repository(repository)?;
        let mut transaction = repository.begin()?;
        transaction.set_operation("import");
        if let Some(tag) = &options.tag {
            transaction.tag(tag)?;
        }
        let (summary, message) = write(repository, &transaction)?;
        if options.dry_run {
            return Ok((summary, transaction.preview()?));
        }
        Ok((summary, transaction.commit(options.message.as_ref().unwrap_or(&message))?))
    })
}

/// Builds the changes to a table on one day, from the table's index and that day's records.
type EditDay<'a, R> = dyn Fn(usize, Day, &[R], &Partition) -> Result<Changes> + Sync + 'a;

/// Writes records to daily tables, and counts the changes.
pub(crate) struct DayWriter<'a> {
    transaction: &'a Transaction,
    options: &'a Options,
    /// Whether memory allows all tables to be edited at once.
    is_parallel: bool,
    pub log: Mutex<WriteLog>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WriteLog {
    pub summary: Summary,
    /// The days with records.
    pub days: BTreeSet<Day>,
}

impl<'a> DayWriter<'a> {
    pub fn new(transaction: &'a Transaction, options: &'a Options, summary: Summary) -> Self {
        let log = Mutex::new(WriteLog { summary, days: BTreeSet::new() });
        DayWriter { transaction, options, is_parallel: false, log }
    }

    pub fn finish(self) -> Summary {
        let WriteLog { summary, days } = self.log.into_inner();
        let span = days.first().zip(days.last()).map(|(&from, &to)| DayRange { from, to });
        Summary { days: days.len(), span, ..summary }
    }

    /// Sets the progress total and the parallelism from each table's record count and
    /// `record_bytes`.
    pub fn plan_writes(&mut self, tables: &[u64], record_bytes: u64) {
        self.options.reading.progress.storing.add_total(tables.iter().sum());
        let all_edits: u64 =
            tables.iter().map(|records| EDIT_BYTES.min(records * record_bytes)).sum();
        self.is_parallel = all_edits <= self.options.memory as u64 / 3;
    }

    /// Runs a job for each table, in parallel if memory allows, since one table does not saturate
    /// all threads.
    pub fn for_each<T: Send>(
        &self,
        jobs: Vec<T>,
        job: impl Fn(T) -> Result<()> + Sync + Send,
    ) -> Result<()> {
        if self.is_parallel {
            jobs.into_par_iter().with_max_len(1).try_for_each(job)
        } else {
            jobs.into_iter().try_for_each(job)
        }
    }

    /// Writes `records` to `tables`, in the batches that `take_batch` removes from them. The stored
    /// days in `to_replace` are edited even if they have no records, so that rows can be removed.
    pub fn edit_days<R: Record>(
        &self,
        mut records: SortedRecords<R>,
        tables: &[&str],
        to_replace: Option<DayRange>,
        take_batch: &dyn Fn(&mut SortedRecords<R>) -> Result<Batch<R>>,
        edit_day: &EditDay<R>,
    ) -> Result<()> {
        let progress = &self.options.reading.progress;
        let stored_days = tables.iter().map(|name| self.list_stored_days(name, to_replace));
        let mut stored_days = stored_days.collect::<Result<Vec<_>>>()?;
        loop {
            let batch = take_batch(&mut records)?;
            self.log.lock().days.extend(batch.iter().map(|&(day, _)| day));
            // A batch also visits the stored days up to its last day; the final batch visits the
            // rest.
            let last =
                batch.last().filter(|_| !records.is_empty()).map_or(Day::MAX, |&(day, _)| day);
            let take_days = |days: &mut Vec<Day>| {
                Vec::from_iter(days.drain(..days.partition_point(|&day| day <= last)))
            };
            let jobs = tables.iter().zip(stored_days.iter_mut().map(take_days)).enumerate();
            self.for_each(jobs.collect(), |(table, (&name, mut days))| {
                days.extend(batch.iter().map(|&(day, _)| day));
                days.sort();
                days.dedup();
                let counts = self.transaction.edit_days(name, &days, |day, partition| {
                    progress.check()?;
                    let found = batch.binary_search_by_key(&day, |&(day, _)| day);
                    let records = found.map_or(&[][..], |index| &batch[index].1);
                    edit_day(table, day, records, partition)
                        .inspect(|_| progress.storing.advance(records.len() as u64))
                })?;
                if !days.is_empty() {
                    *self.log.lock().summary.daily_tables.entry(name.into()).or_default() += counts;
                }
                Ok(())
            })?;
            if records.is_empty() {
                return Ok(());
            }
        }
    }

    fn list_stored_days(&self, name: &str, days: Option<DayRange>) -> Result<Vec<Day>> {
        let Some(days) = days.filter(|days| !days.is_empty()) else { return Ok(Vec::new()) };
        let partitions = self.transaction.source_table(name, days)?.partitions(days)?;
        Ok(partitions.iter().filter_map(Partition::day).collect())
    }
}
