//! Renaming and dropping a table, with its corrections.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::revise::check_editable;
use crate::correct::{CorrectionRows, KEY_LEN};
use crate::dataset::{TableState, check_table_name};
use crate::{CORRECTIONS, Error, KeyFilter, Result, Row, Rows, Snapshot, Table, Transaction};

impl Transaction {
    /// Renames a table. No row is rewritten, but its days get new commit ids.
    pub fn rename_table(&self, name: &str, new_name: &str) -> Result<()> {
        let table = self.table(name)?;
        check_table_name(new_name)?;
        check_editable(new_name)?;
        if self.find_table(new_name)?.is_some() {
            return Err(Error::InvalidRequest(format!("a table named {new_name} exists")));
        }
        let state = TableState { name: new_name.to_owned(), ..TableState::clone(table.state()) };
        self.replace_table(new_name, Some(&Table::new(self.packs(), &Arc::new(state))))?;
        let entries = move_entries(&self.read_corrections(name, None)?.0, KEY_LEN, Some(new_name));
        self.write_corrections(Vec::from_iter(entries))?;
        self.drop_table(name)
    }

    /// Removes a table and its corrections.
    pub fn drop_table(&self, name: &str) -> Result<()> {
        check_editable(name)?;
        self.table(name)?;
        let CorrectionRows(corrections) = self.read_corrections(name, None)?;
        let keys = corrections.to_values().into_iter().map(|row| (row[..KEY_LEN].to_vec(), None));
        self.write_corrections(keys.collect())?;
        self.replace_table(name, None)
    }
}

impl Snapshot {
    /// These tables after [`Transaction::rename_table`], or [`Transaction::drop_table`] if
    /// `new_name` is `None`, in memory. [`move_rows`] is applied to the tables `keyed_names`. The
    /// days' digests are not updated, so the result is only an input for a merge.
    pub(crate) fn with_moved_table(
        &self,
        name: &str,
        new_name: Option<&str>,
        keyed_names: &[String],
    ) -> Result<Snapshot> {
        let mut dataset = self.dataset().clone();
        for keyed_name in keyed_names.iter().map(String::as_str).chain([CORRECTIONS]) {
            if let Some(table) = self.find_table(keyed_name) {
                let moved = move_rows(&table, name, new_name)?;
                dataset.tables.insert(keyed_name.to_owned(), moved);
            }
        }
        if let Some((state, new_name)) = dataset.tables.remove(name).zip(new_name) {
            let state = TableState { name: new_name.to_owned(), ..TableState::clone(&state) };
            dataset.tables.insert(new_name.to_owned(), Arc::new(state));
        }
        Ok(Snapshot::new(self.packs(), None, dataset))
    }
}

/// The reference table `table`, with `new_name` in place of `name` in its first key column. If
/// `new_name` is `None`, those rows are removed.
pub(crate) fn move_rows(
    table: &Table,
    name: &str,
    new_name: Option<&str>,
) -> Result<Arc<TableState>> {
    let partition = table.reference_partition();
    let rows = partition.rows(&KeyFilter::of([name]))?;
    let entries = move_entries(&rows, table.schema().key_len(), new_name);
    let partition = partition.with_rows(entries.iter().map(|(key, row)| (key, row.as_ref())))?;
    Ok(table.state().with_partition(&partition))
}

/// The removals and insertions, by key, that set the first column of `rows` to `new_name`.
fn move_entries(rows: &Rows, key_len: usize, new_name: Option<&str>) -> BTreeMap<Row, Option<Row>> {
    let mut entries = BTreeMap::new();
    for mut row in rows.to_values() {
        entries.insert(row[..key_len].to_vec(), None);
        if let Some(new_name) = new_name {
            row[0] = new_name.to_owned().into();
            entries.insert(row[..key_len].to_vec(), Some(row));
        }
    }
    entries
}
