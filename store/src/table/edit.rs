//! Changing the rows of a partition, and the days of a table, in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::dataset::TableState;
use crate::node::{Node, Subtree};
use crate::{
    Column, ColumnVector, Counts, Day, Error, Kind, NULL, Partition, Result, Row, Rows, Table,
};

/// Rows to upsert into a partition, and keys to remove from it. The default changes nothing.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// Whole rows in ascending key order, with all the schema's columns. Computed columns are
    /// ignored, and may be left empty.
    pub upserts: Rows,
    /// Keys in ascending order. Further columns are ignored, and so is a key that is also upserted.
    pub removals: Rows,
}

impl Changes {
    /// Upserts these rows.
    pub fn upsert(upserts: Rows) -> Changes {
        Changes { upserts, ..Changes::default() }
    }

    /// Removes these keys.
    pub fn remove(removals: Rows) -> Changes {
        Changes { removals, ..Changes::default() }
    }
}

impl Partition {
    /// This partition with `changes` applied, in memory.
    pub(crate) fn apply_changes(&self, mut changes: Changes) -> Result<(Partition, Counts)> {
        let table = self.table();
        let (columns, key_len) = (table.schema().columns(), table.schema().key_len());
        changes.removals.columns.truncate(key_len);
        let upserts = Node::leaf(to_stored_rows(table, changes.upserts, columns)?);
        let removals = to_stored_rows(table, changes.removals, &columns[..key_len])?;
        let rows = table.rows_tree().with_days(self.days());
        let (tree, counts) = rows.edit(self.root(), upserts, &removals)?;
        Ok((
            if counts.is_empty() { self.clone() } else { Partition::new(table, self.day(), tree) },
            counts,
        ))
    }

    /// This partition with each key's row upserted or, for `None`, removed. Keys must ascend.
    pub(crate) fn with_rows<'a>(
        &self,
        rows: impl IntoIterator<Item = (&'a Row, Option<&'a Row>)>,
    ) -> Result<Partition> {
        let (mut upserts, mut removals) = (Vec::new(), Vec::new());
        for (key, row) in rows {
            row.map_or_else(|| removals.push(key), |row| upserts.push(row));
        }
        if upserts.is_empty() && removals.is_empty() {
            return Ok(self.clone());
        }
        let schema = self.table().schema();
        let removals = Rows::from_values(schema.kinds().take(schema.key_len()), &removals);
        Ok(self.apply_changes(Changes { upserts: schema.rows(&upserts), removals })?.0)
    }

    /// Whether both have the same rows, given that they have one schema.
    pub(crate) fn has_rows_of(&self, other: &Partition) -> bool {
        self.len() == other.len() && self.address() == other.address()
    }
}

/// Checks rows against some columns of their table, and drops the computed ones.
fn to_stored_rows(table: &Table, rows: Rows, columns: &[Column]) -> Result<Rows> {
    let reject = |cause: String| Err(Error::InvalidRows { table: table.name().to_owned(), cause });
    let len = rows.len();
    if len == 0 {
        let stored = columns.iter().filter(|column| !column.is_computed());
        return Ok(Rows::new(stored.map(|column| ColumnVector::empty(column.kind)).collect()));
    }
    if rows.columns.len() != columns.len() {
        return reject(format!("{} columns are given for {}", rows.columns.len(), columns.len()));
    }
    let mut stored = Vec::with_capacity(columns.len());
    for (cells, column) in rows.columns.into_iter().zip(columns).filter(|(_, c)| !c.is_computed()) {
        if cells.values.len() != len || !has_kind(&cells, column.kind) {
            return reject(format!("column {} is not {len} cells of {}", column.name, column.kind));
        }
        stored.push(cells);
    }
    let rows = Rows::new(stored);
    let key_len = table.schema().key_len();
    if let Some(row) = rows.find_unordered_row(key_len) {
        let key = table.schema().format_key(&rows.row(row));
        return reject(format!("key {key} is repeated or out of order"));
    }
    if rows.columns[0].values[0] == NULL {
        return reject(format!("a row has no {}", columns[0].name));
    }
    Ok(rows)
}

fn has_kind(cells: &ColumnVector, kind: Kind) -> bool {
    match (&cells.strings, kind) {
        (Some(strings), Kind::Text) => {
            crate::node::canonical::check_indexes(&cells.values, strings).is_ok()
        }
        (Some(_), _) | (None, Kind::Text) => false,
        (None, Kind::Integer | Kind::Decimal { .. }) => true,
        (None, _) => cells.values.iter().all(|&cell| kind.admits(cell)),
    }
}

/// A daily table with some days' trees replaced or, for `None`, removed.
pub(crate) fn with_days(
    table: &Table,
    days: &BTreeMap<Day, Option<Subtree>>,
) -> Result<TableState> {
    let timeline = table.timeline();
    let mut upserts = Node::leaf(timeline.layout().no_rows());
    let mut removals = Vec::new();
    for (&day, tree) in days {
        let Some(Subtree { link, summary }) = tree else {
            removals.push(day.into());
            continue;
        };
        let entry = [day.into()].into_iter().chain(summary.iter().copied());
        upserts
            .rows
            .columns
            .iter_mut()
            .zip(entry)
            .for_each(|(cells, cell)| cells.values.push(cell));
        upserts.links.push(link.clone());
    }
    let (root, counts) =
        timeline.edit(table.root(), upserts, &Rows::new(vec![ColumnVector::numbers(removals)]))?;
    let mut state = TableState::clone(table.state());
    if !counts.is_empty() {
        state.days = root.as_ref().map(|root| timeline.span(&root.link)).transpose()?;
        state.rows = root.as_ref().map_or(0, Subtree::rows);
        state.root = root.map(|root| root.link);
    }
    Ok(state)
}

impl TableState {
    /// This reference table with the rows of `partition`.
    pub fn with_partition(&self, partition: &Partition) -> Arc<TableState> {
        Arc::new(TableState {
            root: partition.root().cloned(),
            rows: partition.len(),
            ..self.clone()
        })
    }
}
