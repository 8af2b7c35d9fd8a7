//! A corrected row, and how its overrides apply.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{Adjustment, Day, Row, Schema, Value};

/// The corrections of one partition, by key.
pub(crate) type Corrections = BTreeMap<Row, Correction>;

/// A row with manual overrides.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Correction {
    /// Its day, unless its table is a reference table.
    pub day: Option<Day>,
    /// Its key.
    pub key: Row,
    /// The row as the source has it, if it has one.
    pub source: Option<Row>,
    /// Its overrides, oldest first.
    pub overrides: Vec<Override>,
    /// Whether a rewind has removed its day. It then has no effect until the table reaches that day
    /// again, and `source` is what the source had before.
    pub is_pending: bool,
}

/// What one revision did to one row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    /// The [`Revision::time`](crate::Revision::time) of that revision, which identifies it.
    pub time: i64,
    /// The author.
    pub author: String,
    /// The message.
    pub message: String,
    /// Its effect on the row.
    pub action: OverrideAction,
    /// How its values were obtained.
    pub method: Method,
    /// Its index among the row's overrides with the same time, author and message.
    pub(crate) ordinal: usize,
}

/// How the values of an [`Override`] were obtained.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Method {
    /// They were given, and do not depend on the row.
    Literal,
    /// They were computed from the row, with the earlier overrides applied.
    Adjusted(Arc<Adjustment>),
    /// Format 1 did not record it.
    Unknown,
}

/// The effect of an override on its row.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum OverrideAction {
    /// Sets these columns.
    Set(BTreeMap<usize, Value<'static>>),
    /// Deletes the row.
    Delete,
}

impl Correction {
    /// The columns that some override sets.
    pub fn columns(&self) -> BTreeSet<usize> {
        let cells = self.overrides.iter().filter_map(|entry| entry.action.cells());
        cells.flat_map(BTreeMap::keys).copied().collect()
    }
}

impl OverrideAction {
    /// The values that it sets, by column, unless it deletes the row.
    pub fn cells(&self) -> Option<&BTreeMap<usize, Value<'static>>> {
        if let OverrideAction::Set(cells) = self { Some(cells) } else { None }
    }

    /// Its cells, and NULL for the columns that those clear, unless it deletes the row.
    pub fn list_writes(&self, schema: &Schema) -> Option<BTreeMap<usize, Value<'static>>> {
        let cells = self.cells()?;
        let cleared = cells.keys().flat_map(|&column| &schema.columns()[column].clears);
        let mut writes: BTreeMap<_, _> = cleared.map(|&column| (column, Value::Null)).collect();
        writes.extend(cells.clone());
        Some(writes)
    }

    pub(crate) fn apply(&self, schema: &Schema, key: &Row, row: Option<Row>) -> Option<Row> {
        let changes = self.list_writes(schema)?;
        let (columns, was_absent) = (schema.columns(), row.is_none());
        let mut row = row.unwrap_or_else(|| key.clone());
        row.resize(columns.len(), Value::Null);

        let mut numbers: Vec<i64> = row.iter().map(Value::cell).collect();
        let changed: Vec<_> =
            changes.iter().map(|(&column, value)| (column, value.cell())).collect();
        schema.set_cells(&mut numbers, &changed);
        changes.into_iter().for_each(|(column, value)| row[column] = value);
        for (index, _) in columns.iter().enumerate().filter(|(_, column)| column.derived.is_some())
        {
            row[index] = Value::of_cell(numbers[index]);
        }

        // An import stores no row for a series without values, and neither may a correction.
        let series =
            columns.iter().find_map(|column| Some(column.derived.as_ref()?.inputs.clone()));
        let content = series.or(was_absent.then_some(schema.key_len()..columns.len()));
        let is_blank = content.is_some_and(|cells| row[cells].iter().all(|v| *v == Value::Null));
        (!is_blank).then_some(row)
    }
}
