//! The importers' interface: it reads and edits source rows, and then reapplies the corrections.

use parking_lot::Mutex;

use super::revise::check_editable;
use crate::correct::Layers;
use crate::dataset::check_table_name;
use crate::{Cadence, Changes, Counts, Day, Error, Partition, Result, Schema, Transaction};

impl Transaction {
    /// Adds a table if there is none of this name, and returns the schema that the table has. A new
    /// table that gets no rows is not kept.
    pub fn ensure_table(&self, name: &str, cadence: Cadence, schema: &Schema) -> Result<Schema> {
        check_table_name(name)?;
        check_editable(name)?;
        self.add_table(name, cadence, schema)
    }

    /// Changes the source's rows on some days of a daily table. `edit` is given each day with those
    /// rows so far, and is called in parallel. `days` must ascend.
    pub fn edit_days<E: From<Error> + Send>(
        &self,
        table: &str,
        days: &[Day],
        edit: impl Fn(Day, &Partition) -> Result<Changes, E> + Sync,
    ) -> Result<Counts, E> {
        let totals = Mutex::new((Counts::default(), None));
        self.revise_days(table, days, |day, layers| {
            let counts = layers.edit_source(edit(day, &layers.source)?)?;
            let (all, last_day) = &mut *totals.lock();
            *all += counts;
            *last_day = (*last_day).max((!layers.source.is_empty()).then_some(day));
            Ok::<_, E>(())
        })?;
        let (counts, last_day) = *totals.lock();
        if let Some(day) = last_day {
            self.resume_corrections(table, day)?;
        }
        Ok(counts)
    }

    /// Changes the source's rows of a reference table. `edit` is given those rows so far.
    pub fn edit_reference<E: From<Error>>(
        &self,
        table: &str,
        edit: impl FnOnce(&Partition) -> Result<Changes, E>,
    ) -> Result<Counts, E> {
        let mut counts = Counts::default();
        self.revise_reference(table, |layers: &mut Layers| {
            counts = layers.edit_source(edit(&layers.source)?)?;
            Ok::<_, E>(())
        })?;
        Ok(counts)
    }
}
