//! Streaming a table's rows over any days.
//!
//! [`Parts`] walks the timeline and splits the subtrees that may match into parts of about equal
//! work. Any thread can read a [`Part`]. [`Scan`] reads a few at a time on all cores, and yields
//! them in order. Where the station index is cheaper, a part is a period of its segments.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;
use std::vec;

use daybook_io::{ParMapOrdered, par_map_ordered_scoped};

use crate::index::{ScanStep, SegmentScan};
use crate::node::{Link, Node, Subtree};
use crate::table::{Projection, Sink};
use crate::tree::Leaves;
use crate::{Batch, Day, DayRange, Error, KeyFilter, Query, Result, Rows, Table};

/// The maximum row count of a part, so that its cells fit in the CPU cache.
const PART_ROWS: u64 = 8192;
/// The approximate maximum number of cells that a part decodes, counting one leaf a subtree. Few
/// rows of many days reach this first.
const PART_CELLS: u64 = 1 << 20;
const PARTS_PER_THREAD: usize = 8;

impl Table {
    /// The rows that `query` selects, by day and then by key.
    pub fn scan(&self, query: &Query) -> Result<Scan> {
        self.parts(query).map(Scan::new)
    }

    /// The rows that `query` selects and the day of each, all at once and on this thread.
    pub fn read_with_days(&self, query: &Query) -> Result<(Rows, Vec<Day>)> {
        let mut batches = Vec::new();
        for part in self.parts(query)? {
            batches.extend(part?.read()?);
        }
        let no_rows = Projection::new(self.schema(), query)?.no_rows();
        let rows = Rows::join([&no_rows].into_iter().chain(batches.iter().map(|it| &it.rows)));
        Ok((rows, batches.iter().flat_map(Batch::row_days).collect()))
    }

    /// The rows that `query` selects, split into parts for a caller with its own threads.
    pub fn parts(&self, query: &Query) -> Result<Parts> {
        let plan = Plan { table: self.clone(), projection: Projection::new(self.schema(), query)? };
        let days = self.admit(query.days)?;
        let steps = match self.get_index() {
            Some(index) => index.plan_scan(self, days, &plan.projection.selection),
            None if self.is_computed() => {
                let spans = self.split_into_spans(days, &query.keys)?;
                spans.into_iter().map(ScanStep::DayTrees).collect()
            }
            None => vec![ScanStep::DayTrees(days)],
        };
        Ok(Parts::new(Arc::new(plan), steps))
    }
}

#[derive(Debug)]
struct Plan {
    table: Table,
    projection: Projection,
}

/// A subtree that is still to be read.
#[derive(Debug, Clone)]
struct Item {
    day: Option<Day>,
    link: Link,
    rows: u64,
}

impl Item {
    fn from_entry(node: &Node, entry: usize, key_len: usize, day: Option<Day>) -> Item {
        let rows = node.rows.columns[key_len].values[entry] as u64;
        Item { day, link: node.links[entry].clone(), rows }
    }
}

/// The parts of a scan, in order. A clone has the same parts, even if the index becomes unreadable.
#[derive(Debug, Clone)]
pub struct Parts {
    plan: Arc<Plan>,
    /// The steps after the current one, which is of `days`.
    steps: vec::IntoIter<ScanStep>,
    days: DayRange,
    /// The maximum row count per day, if the query lists complete keys.
    key_count: Option<u64>,
    timeline: Leaves,
    queue: VecDeque<Item>,
}

impl Parts {
    fn new(plan: Arc<Plan>, steps: Vec<ScanStep>) -> Parts {
        let Plan { table, projection } = &*plan;
        let key_count =
            projection.selection.keys.key_count().filter(|_| table.schema().key_len() == 1);
        let reference_tree = table.reference_partition().tree;
        let to_item = |tree: Subtree| Item { day: None, rows: tree.rows(), link: tree.link };
        Parts {
            steps: steps.into_iter(),
            days: DayRange::ALL,
            key_count: key_count.map(|keys| keys as u64),
            timeline: table.timeline().leaves(None, KeyFilter::all()),
            queue: reference_tree.map(to_item).into_iter().collect(),
            plan,
        }
    }

    /// An upper bound on the rows selected from `item`.
    fn max_row_count(&self, item: &Item) -> u64 {
        item.rows.min(self.key_count.unwrap_or(u64::MAX))
    }

    /// The next subtree that is small enough for a part.
    fn next_item(&mut self) -> Result<Option<Item>> {
        let Plan { table, projection: Projection { selection, .. } } = &*self.plan;
        let (tree, key_len) = (table.rows_tree(), table.schema().key_len());
        loop {
            let Some(item) = self.queue.pop_front() else {
                let Some(leaf) = self.timeline.next().transpose()? else { return Ok(None) };
                let matching = (0..leaf.len()).filter(|&entry| {
                    self.days.contains(leaf.day(entry))
                        && selection.may_pass_bounds(tree.layout(), &leaf, entry)
                });
                self.queue.extend(
                    matching.map(|entry| Item::from_entry(&leaf, entry, 1, Some(leaf.day(entry)))),
                );
                continue;
            };
            if self.max_row_count(&item) <= PART_ROWS || item.link.level() == 0 {
                return Ok(Some(item));
            }
            let branch =
                tree.with_days(item.day.map_or(DayRange::ALL, DayRange::only)).load(&item.link)?;
            for entry in selection.children(tree.layout(), &branch).into_iter().rev() {
                self.queue.push_front(Item::from_entry(&branch, entry, key_len, item.day));
            }
        }
    }

    fn next_part(&mut self) -> Result<Option<Part>> {
        loop {
            if let Some(part) = self.next_tree_part()? {
                return Ok(Some(part));
            }
            match self.steps.next() {
                None => return Ok(None),
                Some(ScanStep::Segments(scan)) => {
                    return Ok(Some(Part { segments: Some(scan), ..Part::new(&self.plan) }));
                }
                Some(ScanStep::DayTrees(days)) if self.plan.table.is_computed() => {
                    let days = vec![days.from, days.to];
                    return Ok(Some(Part { days, ..Part::new(&self.plan) }));
                }
                Some(ScanStep::DayTrees(days)) => {
                    let table = &self.plan.table;
                    let root = table.root().filter(|_| table.is_daily());
                    self.timeline = table.timeline().leaves(root, KeyFilter::days(days));
                    self.days = days;
                }
            }
        }
    }

    fn next_tree_part(&mut self) -> Result<Option<Part>> {
        let mut part = Part::new(&self.plan);
        let schema = self.plan.table.schema();
        let (leaf_size, width) = (schema.leaf_size() as u64, schema.columns().len() as u64);
        let mut cells = 0;
        while cells < PART_CELLS
            && let Some(item) = self.next_item()?
        {
            let rows = self.max_row_count(&item);
            if part.rows.saturating_add(rows) > PART_ROWS && !part.links.is_empty() {
                self.queue.push_front(item);
                break;
            }
            // Even for one row, a leaf is decoded as far as that row.
            cells += item.rows.clamp(1, leaf_size) * width;
            part.rows += rows;
            part.days.extend(item.day);
            part.links.push(item.link);
        }
        Ok((!part.links.is_empty()).then_some(part))
    }

    fn stop(&mut self) {
        self.steps = vec::IntoIter::default();
        self.queue.clear();
        self.timeline.stop();
    }
}

impl Iterator for Parts {
    type Item = Result<Part>;

    fn next(&mut self) -> Option<Result<Part>> {
        self.next_part().inspect_err(|_| self.stop()).transpose()
    }
}

/// A contiguous section of a scan.
#[derive(Debug)]
pub struct Part {
    plan: Arc<Plan>,
    links: Vec<Link>,
    /// One for each link, in a daily table. In a computed table, the first and the last.
    days: Vec<Day>,
    rows: u64,
    /// Set instead of `links` in a part of the station index.
    segments: Option<SegmentScan>,
}

impl Part {
    fn new(plan: &Arc<Plan>) -> Part {
        Part { plan: plan.clone(), links: Vec::new(), days: Vec::new(), rows: 0, segments: None }
    }

    /// From its first day to its last. In a reference table, all days.
    pub fn days(&self) -> DayRange {
        if let Some(scan) = &self.segments {
            return scan.days;
        }
        let days = self.days.first().zip(self.days.last());
        days.map_or(DayRange::ALL, |(&from, &to)| DayRange { from, to })
    }

    /// Reads its rows, on this thread.
    pub fn read(&self) -> Result<Vec<Batch>> {
        if let Some(scan) = &self.segments {
            return self.read_segments(scan);
        }
        let Plan { table, projection } = &*self.plan;
        if let Some(computation) = table.computation() {
            let batch = table.compute_batch(computation, projection, self.days())?;
            return Ok(Vec::from_iter((batch.len > 0).then_some(batch)));
        }
        let rows =
            if projection.selection.bounds.is_empty() { self.rows.min(PART_ROWS) } else { 0 };
        let mut sink = Sink::new(projection).with_capacity(rows as usize);
        let tree = self.plan.table.rows_tree().with_days(self.days());
        sink.read(&tree, &self.links, &|index| self.days.get(index).copied())?;
        Ok(sink.finish())
    }

    /// An index file may have been replaced, deleted or corrupted, so any failure falls back to the
    /// day trees.
    fn read_segments(&self, scan: &SegmentScan) -> Result<Vec<Batch>> {
        let projection = &self.plan.projection;
        let mut batches = Vec::new();
        match scan.read(&projection.selection) {
            Ok(batch) if batch.len == 0 => {}
            Ok(batch) => batches.push(Batch { rows: projection.apply(batch.rows), ..batch }),
            Err(_) => {
                for part in Parts::new(self.plan.clone(), vec![ScanStep::DayTrees(scan.days)]) {
                    batches.extend(part?.read()?);
                }
            }
        }
        Ok(batches)
    }
}

/// The batches of a scan, in order. It ends after an error.
#[derive(Debug)]
pub struct Scan {
    plan: Arc<Plan>,
    part_results: ParMapOrdered<Parts, ReadPart, Vec<Batch>, Error>,
    current_batches: vec::IntoIter<Batch>,
}

type ReadPart = fn(Part) -> Result<Vec<Batch>>;

impl Scan {
    fn new(parts: Parts) -> Scan {
        let (plan, read_part): (_, ReadPart) = (parts.plan.clone(), |part| part.read());
        let part_results = par_map_ordered_scoped(parts, PARTS_PER_THREAD, read_part);
        Scan { plan, part_results, current_batches: vec::IntoIter::default() }
    }

    /// All the remaining rows at once, without their days.
    pub fn into_rows(self) -> Result<Rows> {
        let no_rows = self.plan.projection.no_rows();
        let batches = self.collect::<Result<Vec<_>>>()?;
        Ok(Rows::join([&no_rows].into_iter().chain(batches.iter().map(|batch| &batch.rows))))
    }
}

impl Iterator for Scan {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        loop {
            if let Some(batch) = self.current_batches.next() {
                return Some(Ok(batch));
            }
            match self.part_results.next()? {
                Ok(batches) => self.current_batches = batches.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
