//! Adds stations to the import writer: their ranks, their lost rows and their reference tables.

use std::collections::BTreeMap;

use daybook_store::{
    Cadence, Changes, Day, DayRange, KeyFilter, Partition, Rows, Schema, Transaction,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::series_losses::{Download, LossKind, SeriesLosses};
use super::stations::{StationDictionary, StationId};
use crate::ingest::external_sort::{Record, SortedRecords};
use crate::ingest::schema::has_columns;
use crate::ingest::writer::{DayWriter, WriteLog};
use crate::{Error, Options, Result, Summary};

/// One table on one day.
pub(crate) struct DayEdit<'a, R> {
    /// An index into the tables given to [`Writer::edit_days`].
    pub table: usize,
    pub day: Day,
    /// Sorted by rank. Empty if the day is visited only for deletions.
    pub records: &'a [R],
    /// The stored rows of the import's stations, and the rank of each.
    pub stored: &'a Rows,
    pub stored_ranks: &'a [u32],
}

/// The result of a [`DayEdit`].
pub(crate) struct DayChanges {
    pub changes: Changes,
    /// The ranks whose stored rows lose values, for the removal policy to check.
    pub losses: Vec<(u32, LossKind)>,
}

pub(crate) struct Writer<'a> {
    pub transaction: &'a Transaction,
    pub dictionary: &'a StationDictionary,
    pub day_writer: DayWriter<'a>,
    /// By rank, from the first to the last day given to [`Writer::record_missing_rows`].
    pub losses: Mutex<BTreeMap<u32, DayRange>>,
    series_losses: Mutex<SeriesLosses>,
}

/// The serializable state of a writer on another machine.
#[derive(Serialize, Deserialize)]
pub(crate) struct WriterState {
    log: WriteLog,
    losses: Vec<(StationId, DayRange)>,
    series_losses: SeriesLosses,
}

impl<'a> Writer<'a> {
    pub fn new(
        transaction: &'a Transaction,
        dictionary: &'a StationDictionary,
        options: &'a Options,
        summary: Summary,
    ) -> Self {
        let day_writer = DayWriter::new(transaction, options, summary);
        let (losses, series_losses) = Default::default();
        Writer { transaction, dictionary, day_writer, losses, series_losses }
    }

    pub fn finish(self) -> Summary {
        self.day_writer.finish()
    }

    pub fn into_state(self) -> WriterState {
        let by_id = |(rank, days)| (self.dictionary.stations[rank as usize].id, days);
        WriterState {
            log: self.day_writer.log.into_inner(),
            losses: self.losses.into_inner().into_iter().map(by_id).collect(),
            series_losses: self.series_losses.into_inner(),
        }
    }

    /// Merges another writer's state, once its days are in the transaction.
    pub fn merge_state(&self, state: WriterState) {
        let WriteLog { summary, days } = &mut *self.day_writer.log.lock();
        summary.merge(state.log.summary);
        days.extend(state.log.days);
        self.series_losses.lock().merge(state.series_losses);
        let mut losses = self.losses.lock();
        for (id, lost) in state.losses {
            let Some(rank) = self.dictionary.ids.find(id.as_str()) else { continue };
            losses.entry(rank as u32).and_modify(|days| *days = days.cover(lost)).or_insert(lost);
        }
    }

    /// Writes `records` to `tables`. `sort_day` sorts a day's records by rank, and `changes` builds
    /// one table's rows from them.
    pub fn edit_days<R: Record>(
        &self,
        records: SortedRecords<R>,
        tables: &[(String, Schema)],
        sort_day: &(dyn Fn(Day, Vec<R>) -> Result<Vec<R>> + Sync),
        changes: &(dyn Fn(DayEdit<R>) -> DayChanges + Sync),
    ) -> Result<()> {
        for (name, schema) in tables {
            self.ensure_table(name, Cadence::Daily, schema)?;
        }
        self.day_writer.edit_days(
            records,
            &Vec::from_iter(tables.iter().map(|(name, _)| name.as_str())),
            self.dictionary.replaced_days(),
            &|records| records.next_batch(sort_day),
            &|table, day, records, partition| {
                self.edit_day(table, day, records, partition, changes)
            },
        )
    }

    fn edit_day<R>(
        &self,
        table: usize,
        day: Day,
        records: &[R],
        partition: &Partition,
        changes: &dyn Fn(DayEdit<R>) -> DayChanges,
    ) -> Result<Changes> {
        let stored = &if partition.is_empty() {
            Rows::default()
        } else {
            partition.rows(self.dictionary.keys())?
        };
        let stored_ranks = &stored
            .columns
            .first()
            .map(|keys| self.dictionary.find_ranks(keys))
            .unwrap_or_default();
        let DayChanges { changes, losses } =
            changes(DayEdit { table, day, records, stored, stored_ranks });
        let get_id = |rank: usize| self.dictionary.stations[rank].id;
        let last_rank = changes.upserts.columns.first().and_then(|ranks| ranks.values.last());
        self.series_losses.lock().record(
            partition.table().name(),
            day,
            last_rank.map(|&rank| get_id(rank as usize)),
            losses.into_iter().map(|(rank, kind)| (get_id(rank as usize), kind)),
        );
        if !changes.removals.is_empty() {
            *self.day_writer.log.lock().summary.removed_by_year.entry(day.ymd().0).or_default() +=
                changes.removals.len() as u64;
            let ranks = changes.removals.columns[0].values.iter();
            self.record_missing_rows(day, ranks.map(|&rank| rank as u32));
        }
        Ok(changes)
    }

    /// Records that `ranks` have no row in some table on `day`, although they had one, or the
    /// input has a value for one.
    pub fn record_missing_rows(&self, day: Day, ranks: impl IntoIterator<Item = u32>) {
        let (mut losses, day) = (self.losses.lock(), DayRange::only(day));
        for rank in ranks {
            losses.entry(rank).and_modify(|days| *days = days.cover(day)).or_insert(day);
        }
    }

    fn ensure_table(&self, name: &str, cadence: Cadence, schema: &Schema) -> Result<()> {
        let is_compatible =
            has_columns(&self.transaction.ensure_table(name, cadence, schema)?, schema);
        if is_compatible { Ok(()) } else { Err(Error::SchemaMismatch(name.to_owned())) }
    }

    pub fn read_reference_rows(
        &self,
        name: &str,
        schema: &Schema,
        keys: &KeyFilter,
    ) -> Result<Rows> {
        self.ensure_table(name, Cadence::Reference, schema)?;
        Ok(self.transaction.source_table(name, DayRange::ALL)?.reference_partition().rows(keys)?)
    }

    pub fn edit_reference(&self, name: &str, schema: &Schema, changes: Changes) -> Result<()> {
        if !changes.upserts.is_empty() || !changes.removals.is_empty() {
            self.ensure_table(name, Cadence::Reference, schema)?;
            let counts = self.transaction.edit_reference(name, |_| Ok::<_, Error>(changes))?;
            self.day_writer.log.lock().summary.reference_tables.insert(name.to_owned(), counts);
        }
        Ok(())
    }

    /// Applies the removal policy to the days written.
    pub fn check_removals(&self, download: Option<Download>) -> Result<()> {
        let losses = std::mem::take(&mut *self.series_losses.lock());
        let summary = self.day_writer.log.lock().summary.clone();
        losses.check(self.transaction, self.dictionary, &summary, download)
    }
}

/// One station in the input, the stored rows, or both.
pub(crate) struct JoinedRow<'a, T> {
    pub rank: u32,
    pub new: Option<&'a T>,
    /// Its stored row.
    pub old: Option<usize>,
}

/// A full outer merge join of `items` and the stored rows, both sorted by rank.
pub(crate) fn join<'a, T>(
    items: &'a [T],
    get_rank: impl Fn(&T) -> u32,
    stored_ranks: &[u32],
) -> impl Iterator<Item = JoinedRow<'a, T>> {
    let mut items = items.iter().peekable();
    let mut stored = stored_ranks.iter().copied().enumerate().peekable();
    std::iter::from_fn(move || {
        let (new, old) =
            (items.peek().map(|item| get_rank(item)), stored.peek().map(|&(_, rank)| rank));
        let rank = new.into_iter().chain(old).min()?;
        let new = items.next_if(|_| new == Some(rank));
        let old = stored.next_if(|_| old == Some(rank)).map(|(row, _)| row);
        Some(JoinedRow { rank, new, old })
    })
}
