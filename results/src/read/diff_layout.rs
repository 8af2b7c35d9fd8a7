//! The columns that a diff compares, and its output with one row per changed row.

use arrow_array::ArrayRef;
use arrow_schema::Field;
use daybook_store::{Change, Column, DayRange, DiffBatch, Schema, Table};

use super::diff_column::DiffColumn;
use super::selection::Selection;
use crate::{Result, long_decimals};

/// The output columns of a diff: `diff_type`, the key, then `from_C` and `to_C` for each compared
/// column.
#[derive(Debug, Clone)]
pub(super) struct DiffLayout {
    schema: Schema,
    /// Excludes the key columns.
    compared_indexes: Vec<usize>,
    /// The decimal columns that a double would round.
    long_columns: Vec<String>,
}

impl DiffLayout {
    /// For the batches of a [`Diff`](daybook_store::Diff) with `schema`.
    pub fn new(schema: &Schema, selection: &Selection) -> Result<Self> {
        let compared_indexes = selection.resolve_columns(schema)?.split_off(schema.key_len());
        Ok(Self { schema: schema.clone(), compared_indexes, long_columns: Vec::new() })
    }

    /// Outputs a column as an Arrow decimal if a double would round its values in `tables` on `days`.
    pub fn keep_decimals_exact(&mut self, tables: &[&Table], days: DayRange) -> Result<()> {
        let columns = self.key_columns().iter().chain(self.compared_columns().map(|(_, it)| it));
        let names = long_decimals::list_long_columns(columns, tables, days)?;
        self.long_columns.extend(names);
        Ok(())
    }

    pub fn key_columns(&self) -> &[Column] {
        &self.schema.columns()[..self.schema.key_len()]
    }

    pub fn compared_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.compared_indexes.iter().map(|&index| (index, &self.schema.columns()[index]))
    }

    /// Drops the rows that were modified only in columns that are not compared.
    pub fn filter_batch(&self, batch: DiffBatch) -> DiffBatch {
        if self.schema.key_len() + self.compared_indexes.len() == self.schema.columns().len() {
            return batch;
        }
        let is_selected = |&row: &usize| {
            batch.changes[row] != Change::Modified
                || self.compared_indexes.iter().any(|&index| is_cell_changed(&batch, row, index))
        };
        let rows: Vec<_> = (0..batch.changes.len()).filter(is_selected).collect();
        let changes = rows.iter().map(|&row| batch.changes[row]).collect();
        DiffBatch { changes, from: batch.from.take(&rows), to: batch.to.take(&rows) }
    }

    /// Returns the fields of [`DiffLayout::build_arrays`].
    pub fn build_fields(&self) -> Vec<Field> {
        self.iter_output_columns()
            .map(|column| column.to_field_with(&self.schema, &self.long_columns))
            .collect()
    }

    /// Converts at least one batch to one array per output column.
    pub fn build_arrays(&self, mut batches: Vec<DiffBatch>) -> Result<Vec<ArrayRef>> {
        let take_array = |(column, field): (DiffColumn, Field)| {
            let to_array = |kind, cells| long_decimals::to_array(&field, kind, cells);
            column.take_array_with(&self.schema, &mut batches, to_array)
        };
        self.iter_output_columns().zip(self.build_fields()).map(take_array).collect()
    }

    fn iter_output_columns(&self) -> impl Iterator<Item = DiffColumn> {
        let keys = (0..self.schema.key_len()).map(DiffColumn::Key);
        let values = (self.compared_indexes.iter())
            .flat_map(|&index| [DiffColumn::From(index), DiffColumn::To(index)]);
        [DiffColumn::DiffType].into_iter().chain(keys).chain(values)
    }
}

/// Whether the two sides of `batch` differ in one cell.
pub(super) fn is_cell_changed(batch: &DiffBatch, row: usize, column_index: usize) -> bool {
    batch.from.compare(row, &batch.to, row, column_index..column_index + 1).is_ne()
}
