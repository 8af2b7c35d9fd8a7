//! Changing the source rows and the corrections of partitions, and storing both.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::correct::{CorrectionRows, Entry, Layers, encode_entry};
use crate::table::with_days;
use crate::{CORRECTIONS, Correction, Day, DayRange, Error, Partition, Result, Table, Transaction};

/// Applies `change` to the layers of `stored`, and appends the changed corrections to `entries`.
fn revise_partition<E: From<Error>>(
    stored: &Partition,
    records: &CorrectionRows,
    entries: &Mutex<Vec<Entry>>,
    change: impl FnOnce(&mut Layers) -> Result<(), E>,
) -> Result<Partition, E> {
    let mut layers = Layers::from_stored(stored, records)?;
    let before = layers.corrections.clone();
    change(&mut layers)?;
    let (partition, after) = (layers.compose()?, &layers.corrections);
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = keys.into_iter().filter(|&key| before.get(key) != after.get(key));
    let changed: Vec<Entry> =
        changed.map(|key| encode_entry(stored, key, after.get(key))).collect();
    if !changed.is_empty() {
        entries.lock().extend(changed);
    }
    Ok(partition)
}

impl Transaction {
    /// Changes the layers of some days, in parallel. `days` must ascend.
    pub(crate) fn revise_days<E: From<Error> + Send>(
        &self,
        table: &str,
        days: &[Day],
        change: impl Fn(Day, &mut Layers) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let (records, entries) =
            (self.load_corrections()?.read_days(table, days)?, Mutex::default());
        self.rewrite_days(table, days, |stored| {
            let day = stored.days().from;
            revise_partition(stored, &records, &entries, |layers| change(day, layers))
        })?;
        Ok(self.write_corrections(std::mem::take(&mut entries.lock()))?)
    }

    /// Changes the layers of a reference table.
    pub(crate) fn revise_reference<E: From<Error>>(
        &self,
        table: &str,
        change: impl FnOnce(&mut Layers) -> Result<(), E>,
    ) -> Result<(), E> {
        check_editable(table)?;
        let (records, entries) = (self.read_corrections(table, None)?, Mutex::default());
        self.rewrite_reference(table, |stored| {
            revise_partition(stored, &records, &entries, change)
        })?;
        Ok(self.write_corrections(std::mem::take(&mut entries.lock()))?)
    }

    /// Changes the layers of some partitions of either kind of table. `None` is a reference
    /// table's.
    pub(crate) fn revise(
        &self,
        table: &str,
        partitions: impl IntoIterator<Item = Option<Day>>,
        change: impl Fn(&mut Layers) -> Result<()> + Sync,
    ) -> Result<()> {
        let partitions: BTreeSet<Option<Day>> = partitions.into_iter().collect();
        match partitions.first() {
            None => Ok(()),
            Some(None) => self.revise_reference(table, change),
            Some(Some(_)) => {
                let days: Vec<Day> = partitions.into_iter().flatten().collect();
                self.revise_days(table, &days, |_, layers| change(layers))
            }
        }
    }

    /// Moves each correction of `table` whose first key column `get_new_key` maps, and returns their
    /// number. Move the source rows first. If the new key has a correction too, the overrides of both
    /// apply in the order of their times.
    pub fn move_corrections(
        &self,
        table: &str,
        get_new_key: impl Fn(&str) -> Option<String> + Sync,
    ) -> Result<u64> {
        let find_new_key = |correction: &Correction| get_new_key(correction.key[0].text()?);
        let mut corrections =
            self.read_corrections(table, None)?.all(&self.get_empty_table(table)?)?;
        corrections.retain(|correction| find_new_key(correction).is_some());
        self.revise(table, corrections.iter().map(|correction| correction.day), |layers| {
            let is_moved = |_: &_, correction: &mut Correction| find_new_key(correction).is_some();
            for (_, mut moved) in Vec::from_iter(layers.corrections.extract_if(.., is_moved)) {
                moved.key[0] = find_new_key(&moved).into();
                if let Some(source) = &mut moved.source {
                    source[0] = moved.key[0].clone();
                }
                match layers.corrections.entry(moved.key.clone()) {
                    btree_map::Entry::Vacant(entry) => {
                        entry.insert(moved);
                    }
                    btree_map::Entry::Occupied(mut entry) => {
                        let overrides = &mut entry.get_mut().overrides;
                        moved.overrides.append(overrides);
                        moved.overrides.sort_by_key(|entry| entry.time);
                        moved.overrides.dedup();
                        moved.overrides.into_iter().for_each(|entry| entry.append_to(overrides));
                    }
                }
            }
            Ok(())
        })?;
        Ok(corrections.len() as u64)
    }

    /// A table with the edits so far, as its source has it on `days`: without their corrections.
    pub fn source_table(&self, name: &str, days: DayRange) -> Result<Table> {
        let table = self.table(name)?;
        let records = self.read_corrections(name, table.is_daily().then_some(days))?;
        if records.is_empty() {
            return Ok(table);
        }
        let state = if table.is_daily() {
            let days: Vec<Day> = records.days().into_iter().flatten().collect();
            let stored = self.partitions(&table, &days)?;
            let sources = days.par_iter().zip(&stored);
            let sources = sources.map(|(&day, partition)| {
                Ok((day, Layers::from_stored(partition, &records)?.source.tree))
            });
            Arc::new(with_days(&table, &sources.collect::<Result<BTreeMap<_, _>>>()?)?)
        } else {
            table.state().with_partition(
                &Layers::from_stored(&table.reference_partition(), &records)?.source,
            )
        };
        Ok(Table::new(self.packs(), &state))
    }
}

pub(super) fn check_editable(table: &str) -> Result<()> {
    if table != CORRECTIONS {
        return Ok(());
    }
    let cause = "Daybook keeps that table itself, as the record of all corrections".to_owned();
    Err(Error::InvalidRows { table: table.to_owned(), cause })
}
