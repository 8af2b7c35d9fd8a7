//! The conversion of diff batches to typed Arrow columns, for `diff`, `changes` and SQL.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field};
use daybook_store::{Change, ColumnVector, DiffBatch, Kind, Rows, Schema};

use crate::{Result, arrays, long_decimals, metadata};

/// An output column of a diff. Each index refers to a column of the diff's schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DiffColumn {
    /// `added`, `modified` or `removed`.
    DiffType,
    /// A key column, from the side that has the row.
    Key(usize),
    /// The old value, named `from_C`.
    From(usize),
    /// The new value, named `to_C`.
    To(usize),
}

impl DiffColumn {
    /// Returns the column's name, type and unit.
    pub fn to_field(self, schema: &Schema) -> Field {
        self.to_field_with(schema, &[])
    }

    /// Like [`DiffColumn::to_field`], but the decimals in `long_columns` are Arrow decimals.
    pub(super) fn to_field_with(self, schema: &Schema, long_columns: &[String]) -> Field {
        let build_field =
            |index: usize| long_decimals::to_field(&schema.columns()[index], long_columns);
        let build_side_field = |side: &str, index: usize| {
            build_field(index).with_name(format!("{side}_{}", schema.columns()[index].name))
        };
        match self {
            Self::DiffType => Field::new("diff_type", DataType::Utf8, false),
            Self::Key(index) => metadata::as_label(build_field(index)),
            Self::From(index) => build_side_field("from", index),
            Self::To(index) => build_side_field("to", index),
        }
    }

    /// Returns the column for all rows of `batches`, which must not be an empty slice. `From` and
    /// `To` move their values out of `batches`, so each can be taken once, and only after `Key`.
    pub fn take_array(self, schema: &Schema, batches: &mut [DiffBatch]) -> Result<ArrayRef> {
        self.take_array_with(schema, batches, arrays::to_array)
    }

    /// Like [`DiffColumn::take_array`], with `to_array` converting the cells.
    pub(super) fn take_array_with(
        self,
        schema: &Schema,
        batches: &mut [DiffBatch],
        to_array: impl Fn(Kind, ColumnVector) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let get_kind = |index: usize| schema.columns()[index].kind;
        let row_count = batches.iter().map(|batch| batch.changes.len()).sum();
        match self {
            Self::DiffType => {
                let changes = batches.iter().flat_map(|batch| &batch.changes);
                arrays::build_string_array(row_count, changes.map(|&c| format_diff_type(c)))
            }
            Self::Key(index) => {
                let keys = batches.iter().flat_map(|batch| {
                    let rows = 0..batch.changes.len();
                    rows.map(move |row| (&get_key_side(batch, row).columns[index], row))
                });
                if get_kind(index) == Kind::Text {
                    let texts = keys.map(|(cells, row)| cells.text(row));
                    return Ok(Arc::new(texts.collect::<StringArray>()));
                }
                let values = keys.map(|(cells, row)| cells.values[row]);
                to_array(get_kind(index), ColumnVector::numbers(values.collect()))
            }
            Self::From(index) => {
                let sides = batches.iter_mut().map(|batch| &mut batch.from);
                to_array(get_kind(index), take_column(sides, index))
            }
            Self::To(index) => {
                let sides = batches.iter_mut().map(|batch| &mut batch.to);
                to_array(get_kind(index), take_column(sides, index))
            }
        }
    }
}

/// Moves column `index` out of each of `sides`, and concatenates them.
fn take_column<'a>(sides: impl Iterator<Item = &'a mut Rows>, index: usize) -> ColumnVector {
    let mut parts: Vec<_> =
        sides.map(|rows| Rows::new(vec![std::mem::take(&mut rows.columns[index])])).collect();
    let mut rows = if parts.len() == 1 { parts.remove(0) } else { Rows::join(&parts) };
    rows.columns.remove(0)
}

/// Returns a side of `batch` that has the key of `row`.
pub(super) fn get_key_side(batch: &DiffBatch, row: usize) -> &Rows {
    if batch.changes[row] == Change::Added { &batch.to } else { &batch.from }
}

/// Returns the value of the `diff_type` column for `change`.
pub(super) fn format_diff_type(change: Change) -> &'static str {
    match change {
        Change::Added => "added",
        Change::Modified => "modified",
        Change::Removed => "removed",
    }
}
