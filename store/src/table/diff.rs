//! The rows in which two partitions differ.

use std::cmp::Ordering;
use std::collections::VecDeque;

use super::sink::{Projection, Sink};
use crate::data::partition_point;
use crate::node::Link;
use crate::tree::Tree;
use crate::{
    Column, ColumnVector, Counts, Error, KeyFilter, NULL, Partition, Query, Result, Rows, Schema,
};

/// The approximate number of rows per side in one batch.
const BATCH_ROWS: usize = 8192;

/// The kind of change to one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Only the second partition has it.
    Added,
    /// Both have it, with different values.
    Modified,
    /// Only the first has it.
    Removed,
}

/// Some rows that differ, in key order, with every column of [`Diff::schema`]. It is never empty.
#[derive(Debug, Clone)]
pub struct DiffBatch {
    /// One for each row.
    pub changes: Vec<Change>,
    /// The first partition's rows. Those of added keys are all NULL, the key too.
    pub from: Rows,
    /// The second partition's rows. Those of removed keys are all NULL, the key too.
    pub to: Rows,
}

impl DiffBatch {
    /// The row count for each kind of change.
    pub fn counts(&self) -> Counts {
        let count = |kind| self.changes.iter().filter(|&&change| change == kind).count() as u64;
        Counts {
            added: count(Change::Added),
            changed: count(Change::Modified),
            removed: count(Change::Removed),
        }
    }

    /// Each row's key, from whichever side has it.
    pub fn keys(&self, key_len: usize) -> Rows {
        let [from, to] =
            [&self.from, &self.to].map(|rows| Rows::new(rows.columns[..key_len].to_vec()));
        let pick = |(row, &change)| if change == Change::Added { row + from.len() } else { row };
        Rows::join([&from, &to])
            .take(&self.changes.iter().enumerate().map(pick).collect::<Vec<_>>())
    }
}

impl Partition {
    /// The changes from these rows to those of `other`, for `keys`. Shared subtrees are not read. A
    /// column that only one side has is NULL on the other, and a widened column is compared in the
    /// wider type.
    pub fn diff(&self, other: &Partition, keys: &KeyFilter) -> Result<Diff> {
        if self.table().is_computed() || other.table().is_computed() {
            return self.materialize(keys)?.diff(&other.materialize(keys)?, keys);
        }
        let schemas = [self, other].map(|partition| partition.table().schema());
        let schema = match schemas {
            [from, to] if to.covers(from) => to,
            [from, to] if from.covers(to) => from,
            _ => {
                let table = other.table().name();
                return Err(Error::InvalidRequest(format!(
                    "the columns of {table} differ too much to compare"
                )));
            }
        };
        let has_other_types = |own: &Schema| {
            let differs = |column: &Column, wide: &Column| {
                column.name == wide.name && column.kind != wide.kind
            };
            own != schema
                && own.columns().iter().any(|c| schema.columns().iter().any(|w| differs(c, w)))
        };
        match schemas.map(has_other_types) {
            [true, _] => return self.convert_to(other.table())?.diff(other, keys),
            [_, true] => return self.diff(&other.convert_to(self.table())?, keys),
            _ => {}
        }
        let trees = [self, other]
            .map(|partition| partition.table().rows_tree().with_days(partition.days()));
        let leaves =
            Tree::unshared_leaves([(&trees[0], self.root()), (&trees[1], other.root())], keys)?;
        let side = |side: usize| {
            let query = Query { keys: keys.clone(), ..Query::default() };
            let own =
                |name: &str| schemas[side].columns().iter().position(|column| column.name == name);
            Ok(Side {
                projection: Projection::new(schemas[side], &query)?,
                columns: schema.columns().iter().map(|column| own(&column.name)).collect(),
                tree: trees[side].clone(),
                leaves: leaves[side].clone().into(),
                rows: schema.no_rows(),
            })
        };
        Ok(Diff { sides: [side(0)?, side(1)?], schema: schema.clone() })
    }
}

/// The batches of a comparison, in key order. It ends after an error.
#[derive(Debug)]
pub struct Diff {
    sides: [Side; 2],
    schema: Schema,
}

#[derive(Debug)]
struct Side {
    tree: Tree,
    projection: Projection,
    /// For each column of the comparison, this side's own.
    columns: Vec<Option<usize>>,
    leaves: VecDeque<Link>,
    /// Read, and not yet compared.
    rows: Rows,
}

impl Side {
    fn needs_rows(&self) -> bool {
        self.rows.len() < BATCH_ROWS / 2 && !self.leaves.is_empty()
    }

    fn refill(&mut self, schema: &Schema) -> Result<()> {
        while self.needs_rows() {
            let count = (BATCH_ROWS / self.tree.layout().leaf_size).min(self.leaves.len());
            let leaves: Vec<Link> = self.leaves.drain(..count).collect();
            let mut sink = Sink::new(&self.projection);
            sink.read(&self.tree, &leaves, &|_| None)?;
            let mut parts = vec![std::mem::take(&mut self.rows)];
            for mut batch in sink.finish() {
                let column = |(own, kind): (&Option<usize>, _)| match own {
                    Some(own) => std::mem::take(&mut batch.rows.columns[*own]),
                    None => ColumnVector::empty(kind).with_values(vec![NULL; batch.len]),
                };
                parts
                    .push(Rows::new(self.columns.iter().zip(schema.kinds()).map(column).collect()));
            }
            self.rows = Rows::join(&parts);
        }
        Ok(())
    }
}

impl Diff {
    /// The columns of the batches: those of the side that has them all.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of differing rows, for each kind of change.
    pub fn counts(mut self) -> Result<Counts> {
        self.try_fold(Counts::default(), |mut counts, batch| {
            counts += batch?.counts();
            Ok(counts)
        })
    }

    fn next_batch(&mut self) -> Result<Option<DiffBatch>> {
        let (schema, [from, to]) = (&self.schema, &mut self.sides);
        let key = 0..schema.key_len();
        loop {
            if from.leaves.len() > 1 && to.leaves.len() > 1 {
                let (from, to) = rayon::join(|| from.refill(schema), || to.refill(schema));
                from.and(to)?;
            } else {
                from.refill(schema).and(to.refill(schema))?;
            }
            if from.rows.is_empty() && to.rows.is_empty() {
                return Ok(None);
            }
            // A row can be compared once the other side has been read past its key.
            let count_comparable = |side: &Side, other: &Side| {
                partition_point(side.rows.len(), |row| {
                    other.leaves.is_empty()
                        || side
                            .rows
                            .compare(row, &other.rows, other.rows.len() - 1, key.clone())
                            .is_le()
                })
            };
            let ends = [count_comparable(from, to), count_comparable(to, from)];
            if ends == [0, 0] {
                return Err(Error::UnorderedRows);
            }
            let batch = compare([&from.rows, &to.rows], ends, schema.key_len());
            for (side, end) in [&mut *from, &mut *to].into_iter().zip(ends) {
                side.rows = side.rows.slice(end..side.rows.len());
            }
            if !batch.changes.is_empty() {
                return Ok(Some(batch));
            }
        }
    }
}

/// Merges the rows of both sides up to their `ends`.
fn compare([from, to]: [&Rows; 2], ends: [usize; 2], key_len: usize) -> DiffBatch {
    const ABSENT: usize = usize::MAX;
    let (mut changes, mut from_rows, mut to_rows) = (Vec::new(), Vec::new(), Vec::new());
    let (mut old, mut new) = (0, 0);
    while old < ends[0] || new < ends[1] {
        let order = match (old < ends[0], new < ends[1]) {
            (true, true) => from.compare(old, to, new, 0..key_len),
            (true, false) => Ordering::Less,
            (false, _) => Ordering::Greater,
        };
        if order.is_ne() || from.compare(old, to, new, key_len..from.columns.len()).is_ne() {
            changes.push(match order {
                Ordering::Less => Change::Removed,
                Ordering::Equal => Change::Modified,
                Ordering::Greater => Change::Added,
            });
            from_rows.push(if order.is_le() { old } else { ABSENT });
            to_rows.push(if order.is_ge() { new } else { ABSENT });
        }
        old += usize::from(order.is_le());
        new += usize::from(order.is_ge());
    }
    DiffBatch { changes, from: from.take(&from_rows), to: to.take(&to_rows) }
}

impl Iterator for Diff {
    type Item = Result<DiffBatch>;

    fn next(&mut self) -> Option<Result<DiffBatch>> {
        let step = self.next_batch();
        if step.is_err() {
            for side in &mut self.sides {
                (side.leaves, side.rows) = (VecDeque::new(), self.schema.no_rows());
            }
        }
        step.transpose()
    }
}
