//! One tree of rows.

use std::collections::{BTreeMap, BTreeSet};

use super::sink::{Projection, Sink};
use crate::node::{Link, Subtree};
use crate::{Address, Day, DayRange, KeyFilter, NULL, Query, Result, Row, Rows, Table};

/// The rows of a daily table on one day, or those of a reference table. Rows are read on demand.
#[derive(Debug, Clone)]
pub struct Partition {
    table: Table,
    day: Option<Day>,
    pub(crate) tree: Option<Subtree>,
}

impl Partition {
    pub(crate) fn new(table: &Table, day: Option<Day>, tree: Option<Subtree>) -> Partition {
        Partition { table: table.clone(), day, tree }
    }

    /// The table that it belongs to.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Its day, unless the table is a reference table.
    pub fn day(&self) -> Option<Day> {
        self.day
    }

    pub(crate) fn days(&self) -> DayRange {
        self.day.map_or(DayRange::ALL, DayRange::only)
    }

    /// The row count.
    pub fn len(&self) -> u64 {
        self.tree.as_ref().map_or(0, Subtree::rows)
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.tree.is_none()
    }

    /// The hash of its rows. Under one schema, equal rows have equal addresses.
    pub fn address(&self) -> Option<Address> {
        self.root().map(Link::address)
    }

    pub(crate) fn root(&self) -> Option<&Link> {
        self.tree.as_ref().map(|tree| &tree.link)
    }

    /// The smallest and largest cell of a column, NULL if it has none, if the timeline's summaries
    /// include it. No row is read.
    pub fn extremes(&self, column: usize) -> Option<(i64, i64)> {
        let schema = self.table.schema();
        schema.columns()[column].summarised.then_some(())?;
        let index = self.table.rows_tree().layout().summary_index(schema.stored_index(column))?;
        let Some(tree) = &self.tree else { return Some((NULL, NULL)) };
        Some((*tree.summary.get(index)?, *tree.summary.get(index + 1)?))
    }

    /// The rows under some keys, with every column, in key order.
    pub fn rows(&self, keys: &KeyFilter) -> Result<Rows> {
        self.read(&Query { keys: keys.clone(), ..Query::default() })
    }

    /// The rows under some whole keys, for those that have one.
    pub(crate) fn find_rows<'a>(
        &self,
        keys: impl ExactSizeIterator<Item = &'a Row>,
    ) -> Result<BTreeMap<Row, Row>> {
        if keys.len() == 0 || self.is_empty() {
            return Ok(BTreeMap::new());
        }
        let keys: BTreeSet<&Row> = keys.collect();
        let rows = self.rows(&KeyFilter::of(keys.iter().map(|key| key[0].clone())))?;
        let key_len = self.table.schema().key_len();
        let keyed =
            (0..rows.len()).map(|row| rows.row(row)).map(|row| (row[..key_len].to_vec(), row));
        Ok(keyed.filter(|(key, _)| keys.contains(key)).collect())
    }

    /// What `query` selects, all at once and on this thread. `query.days` is ignored.
    pub fn read(&self, query: &Query) -> Result<Rows> {
        let projection = Projection::new(self.table.schema(), query)?;
        if let Some(computation) = self.table.computation() {
            return Ok(match self.day.filter(|_| !self.is_empty()) {
                Some(_) => self.table.compute_batch(computation, &projection, self.days())?.rows,
                None => projection.no_rows(),
            });
        }
        let mut sink = Sink::new(&projection);
        let tree = self.table.rows_tree().with_days(self.days());
        sink.read(&tree, self.root().map_or(&[], std::slice::from_ref), &|_| None)?;
        let mut batches = sink.finish();
        Ok(match batches.len() {
            0 => projection.no_rows(),
            1 => batches.remove(0).rows,
            _ => Rows::join(batches.iter().map(|batch| &batch.rows)),
        })
    }
}
