//! Changing a table's schema, which rewrites the table.

use super::revise::check_editable;
use crate::dataset::TableState;
use crate::table::convert_value;
use crate::{DayRange, Error, Partition, Result, Schema, Table, Transaction};

impl Transaction {
    /// Rewrites a table under another schema, and so gives all its days new commit ids.
    ///
    /// The key and every column must stay. New columns are NULL. A column may take a wider
    /// type, such as one with more decimals, unless that would round a value. Corrections stay.
    pub fn change_schema(&self, name: &str, schema: &Schema) -> Result<()> {
        check_editable(name)?;
        let old = self.table(name)?;
        if old.schema() == schema {
            return Ok(());
        }
        if !schema.covers(old.schema()) {
            return Err(Error::InvalidSchema(format!(
                "{name} must keep its key and columns, and their types can only widen"
            )));
        }
        let new = Table::new(self.packs(), &TableState::empty(name, old.cadence(), schema));
        self.check_corrected_values(&old, schema)?;
        self.replace_table(name, Some(&new))?;
        let partitions = old.partitions(DayRange::ALL)?;
        let convert = |empty: &Partition| {
            let index = partitions.partition_point(|partition| partition.day() < empty.day());
            partitions[index].convert_to(&new)
        };
        if old.is_daily() {
            self.rewrite_days(
                name,
                &Vec::from_iter(partitions.iter().filter_map(Partition::day)),
                convert,
            )?;
        } else {
            self.rewrite_reference(name, convert)?;
        }
        self.migrate_corrections(&new)
    }

    /// Fails unless `schema` can represent the values that only the corrections of `table` store.
    fn check_corrected_values(&self, table: &Table, schema: &Schema) -> Result<()> {
        for correction in self.read_corrections(table.name(), None)?.all(table)? {
            let overrides = correction.overrides.iter().filter_map(|entry| entry.action.cells());
            let overrides = overrides.flatten().map(|(&index, value)| (index, value));
            for (index, value) in correction.source.iter().flatten().enumerate().chain(overrides) {
                let column = &table.schema().columns()[index];
                let kind = schema.columns()[schema.column(&column.name)?].kind;
                if kind != column.kind {
                    convert_value(value, column, kind)?;
                }
            }
        }
        Ok(())
    }
}
