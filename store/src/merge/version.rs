//! One table and its corrections, as one side of a merge has them.

use std::collections::{BTreeMap, BTreeSet};

use crate::correct::{CorrectionRows, CorrectionTable, Layers};
use crate::{Day, DayRange, KeyFilter, Partition, Result, Table};

pub(super) struct TableVersion<'a> {
    pub name: &'a str,
    pub table: Option<Table>,
    pub corrections: CorrectionTable,
}

/// The stored partitions and the corrections of a [`TableVersion`] on some days.
pub(super) struct SelectedPartitions {
    partitions: BTreeMap<Option<Day>, Partition>,
    records: CorrectionRows,
}

impl TableVersion<'_> {
    pub fn is_equal(&self, other: &TableVersion) -> Result<bool> {
        let identity = |table: &Table| {
            (table.cadence(), table.schema().id(), table.root().map(|root| root.address()))
        };
        Ok(self.table.as_ref().map(identity) == other.table.as_ref().map(identity)
            && self.corrections.is_equal_for(&other.corrections, &KeyFilter::of([self.name]))?)
    }

    /// Whether `wide` has the table's key and all its columns.
    pub fn is_covered_by(&self, wide: &Table) -> bool {
        self.table.as_ref().is_none_or(|table| {
            wide.cadence() == table.cadence() && wide.schema().covers(table.schema())
        })
    }

    /// The days on which the rows or the corrections differ. `empty` represents a missing table.
    pub fn list_changed_days(
        &self,
        other: &TableVersion,
        empty: &Table,
    ) -> Result<BTreeSet<Option<Day>>> {
        let [old, new] = [self, other].map(|version| version.table.as_ref().unwrap_or(empty));
        let mut days = self.corrections.list_changed_days(&other.corrections, self.name)?;
        days.extend(
            old.changed_partitions(new, DayRange::ALL)?
                .iter()
                .map(|(partition, _)| partition.day()),
        );
        Ok(days)
    }

    pub fn select_partitions(&self, days: &BTreeSet<Option<Day>>) -> Result<SelectedPartitions> {
        if days.contains(&None) {
            let partitions =
                self.table.iter().map(|table| (None, table.reference_partition())).collect();
            return Ok(SelectedPartitions {
                partitions,
                records: self.corrections.read_range(self.name, None)?,
            });
        }
        let days = Vec::from_iter(days.iter().flatten().copied());
        let mut partitions = BTreeMap::new();
        if let Some(table) = self.table.as_ref().filter(|table| table.is_daily()) {
            for (day, tree) in table.subtrees(&KeyFilter::of(days.iter().copied()))? {
                partitions.insert(Some(day), Partition::new(table, Some(day), Some(tree)));
            }
        }
        Ok(SelectedPartitions {
            partitions,
            records: self.corrections.read_days(self.name, &days)?,
        })
    }
}

impl SelectedPartitions {
    /// The layers of `day`, in the schema of `merged`.
    pub fn load_layers(&self, merged: &Table, day: Option<Day>) -> Result<Layers> {
        let partition = match self.partitions.get(&day) {
            Some(partition) => partition.convert_to(merged)?,
            None => Partition::new(merged, day, None),
        };
        Layers::from_stored(&partition, &self.records)
    }
}
