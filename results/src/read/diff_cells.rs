//! The text output of a diff, with one row per changed cell.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use arrow_schema::{DataType, Field};
use daybook_store::{Column, ColumnVector, DiffBatch, Kind, NULL};

use super::diff_column::{format_diff_type, get_key_side};
use super::diff_layout::{DiffLayout, is_cell_changed};
use crate::metadata;

/// How the values of changed cells are formatted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// The text parses to the same value.
    Exact,
    /// For display: a computed mean has three decimals.
    Rounded,
}

/// The non-key columns in lists of changed cells and of corrections.
const RESERVED_COLUMN_NAMES: &str = "table date diff_type column from to unit source_value \
                                     corrected_value status revision time author message";

/// Returns the output name for the keys of `layouts`: their common single key column's, or `key`.
pub(super) fn choose_key_name<'a>(layouts: impl Iterator<Item = &'a DiffLayout>) -> &'a str {
    let get_name = |layout: &'a DiffLayout| match layout.key_columns() {
        [key] if !RESERVED_COLUMN_NAMES.split(' ').any(|name| name == key.name) => &key.name,
        _ => "key",
    };
    layouts.map(get_name).reduce(|a, b| if a == b { a } else { "key" }).unwrap_or("station")
}

/// Returns the fields `table, diff_type`, `key_name`, then `column, from, to, unit`.
pub(super) fn build_cell_fields(key_name: &str) -> Vec<Field> {
    let build_field = |name| Field::new(name, DataType::Utf8, true);
    let mut fields = Vec::from(["table", "diff_type"].map(build_field));
    fields.extend([key_name, "column"].map(build_field).map(metadata::as_label));
    fields.extend(["from", "to", "unit"].map(build_field));
    fields
}

/// Converts diff batches to the arrays of [`build_cell_fields`].
#[derive(Default)]
pub(super) struct CellDiffBuilder([StringBuilder; 7]);

impl CellDiffBuilder {
    /// Appends the changed cells of `batch`, and returns the number of output rows. A composite key
    /// is joined by commas. A row without non-key values produces one output row.
    pub fn append_batch(
        &mut self,
        table_name: &str,
        layout: &DiffLayout,
        batch: &DiffBatch,
        precision: Precision,
    ) -> usize {
        let mut output_row_count = 0;
        for (row, &change) in batch.changes.iter().enumerate() {
            let key = layout.key_columns().iter().zip(&get_key_side(batch, row).columns);
            let key = key.map(|(column, cells)| column.kind.format(&cells.value(row)));
            let key = key.collect::<Vec<_>>().join(",");
            let mut append_row = |cell_texts: [Option<&str>; 4]| {
                let row_texts = [table_name, format_diff_type(change), &key].map(Some);
                let texts = row_texts.into_iter().chain(cell_texts);
                self.0
                    .iter_mut()
                    .zip(texts)
                    .for_each(|(builder, text)| builder.append_option(text));
                output_row_count += 1;
            };
            let mut changed_columns = (layout.compared_columns())
                .filter(|&(index, _)| is_cell_changed(batch, row, index))
                .peekable();
            if changed_columns.peek().is_none() {
                append_row([None; 4]);
            }
            for (index, column) in changed_columns {
                let [from, to] = [&batch.from, &batch.to]
                    .map(|side| format_value(column, &side.columns[index], row, precision));
                let unit = column.unit.as_deref();
                append_row([Some(&column.name), from.as_deref(), to.as_deref(), unit]);
            }
        }
        output_row_count
    }

    pub fn finish(mut self) -> Vec<ArrayRef> {
        self.0.iter_mut().map(|builder| Arc::new(builder.finish()) as ArrayRef).collect()
    }
}

fn format_value(
    column: &Column,
    cells: &ColumnVector,
    row: usize,
    precision: Precision,
) -> Option<String> {
    let is_rounded =
        precision == Precision::Rounded && column.is_computed() && column.kind == Kind::Float;
    match cells.values[row] {
        NULL => None,
        cell if is_rounded => Some(format!("{:.3}", column.kind.to_f64(cell))),
        _ => Some(column.kind.format(&cells.value(row))),
    }
}
