//! Reading and writing a transaction's `corrections` table.

use crate::correct::{
    CorrectionRows, CorrectionTable, Entry, KEY_LEN, SCHEMA, encode_entry, exclude_keys,
};
use crate::{
    CORRECTIONS, Cadence, Change, Correction, DayRange, KeyFilter, Partition, Result,
    ShadowedChange, Table, Transaction,
};

impl Transaction {
    /// The corrections of a table so far, on some days or on all.
    pub(crate) fn read_corrections(
        &self,
        table: &str,
        days: Option<DayRange>,
    ) -> Result<CorrectionRows> {
        self.load_corrections()?.read_range(table, days)
    }

    /// Replaces the corrections of `table` with those in `new`, when the table itself is replaced.
    pub(crate) fn replace_corrections(&self, table: &str, new: &CorrectionTable) -> Result<()> {
        let old = self.load_corrections()?;
        if old.is_equal_for(new, &exclude_keys(&[table]))? {
            return self
                .replace_table(CORRECTIONS, Some(&new.table).filter(|it| it.row_count() > 0));
        }
        let mut entries = Vec::new();
        for batch in old.diff(new, &KeyFilter::of([table]))? {
            let batch = batch?;
            let keys = batch.keys(KEY_LEN);
            entries.extend(batch.changes.iter().enumerate().map(|(row, &change)| {
                (keys.row(row), (change != Change::Removed).then(|| batch.to.row(row)))
            }));
        }
        self.write_corrections(entries)
    }

    /// Writes to the corrections table, which exists only while it has rows.
    pub(super) fn write_corrections(&self, mut entries: Vec<Entry>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let _guard = self.corrections_lock.lock();
        self.add_table(CORRECTIONS, Cadence::Reference, &SCHEMA)?;
        let rows = entries.iter().map(|(key, row)| (key, row.as_ref()));
        self.rewrite_reference(CORRECTIONS, |partition| partition.with_rows(rows))?;
        if self.table(CORRECTIONS)?.row_count() == 0 {
            self.replace_table(CORRECTIONS, None)?;
        }
        Ok(())
    }

    /// Reserializes a table's corrections with its current column types. Should a column become
    /// text later, they then agree with its rows: both have `5.0`, and neither `5`.
    pub(crate) fn migrate_corrections(&self, table: &Table) -> Result<()> {
        let encode = |correction: &Correction| {
            encode_entry(
                &Partition::new(table, correction.day, None),
                &correction.key,
                Some(correction),
            )
        };
        self.write_corrections(
            self.read_corrections(table.name(), None)?.all(table)?.iter().map(encode).collect(),
        )
    }

    /// The corrected values that the source has changed in this transaction.
    pub fn overruled(&self) -> Result<Vec<ShadowedChange>> {
        let Some((before, now)) =
            self.base().find_table(CORRECTIONS).zip(self.find_table(CORRECTIONS)?)
        else {
            return Ok(Vec::new());
        };
        let mut changes = Vec::new();
        for batch in
            before.reference_partition().diff(&now.reference_partition(), &KeyFilter::all())?
        {
            let batch = batch?;
            let (before, now) = (CorrectionRows(batch.from), CorrectionRows(batch.to));
            for row in 0..batch.changes.len() {
                let names = [&before, &now].map(|records| records.0.columns[0].text(row));
                let [Some(name), Some(_)] = names else { continue };
                // Only the schema matters here, and the timeline need not be brought up to date.
                let table = self.get_empty_table(name)?;
                let (old, new) = (before.parse(&table, row)?, now.parse(&table, row)?);
                changes.extend(ShadowedChange::between(&table, &old, &new));
            }
        }
        Ok(changes)
    }
}
