//! Transposing days into segments, as many keys at a time as fit in memory.

use std::ops::Range;

use daybook_io::par_map_ordered_scoped;
use rayon::prelude::*;

use super::block::Block;
use super::merged_blocks::MergedBlocks;
use super::{IndexTrees, split_into_periods};
use crate::node::{Link, Node, Subtree};
use crate::table::{Projection, Sink};
use crate::tree::PackWriter;
use crate::{Day, DayRange, Error, KeyFilter, Query, Result, Row, Rows, Table, Value};

/// A block has this many cells, which fit in the CPU cache, or more if it takes that to have
/// `MIN_BLOCK_DAYS`.
const BLOCK_CELLS: usize = 1 << 18;
const MIN_BLOCK_DAYS: usize = 64;
/// While it is built, a block takes this many bytes per cell.
const BYTES_PER_CELL: usize = 24;
const MIN_MEMORY: usize = 2 << 20;
/// The segments of adjacent keys share a model, up to about this many cells.
const CELLS_PER_MODEL: usize = 1 << 24;
/// More keys than this, with fewer rows a key, show that keys do not recur.
const MAX_SHORT_SEGMENTS: usize = 4096;
const MIN_SEGMENT_ROWS: usize = 8;

/// A directory entry: the key, the period and the summary; and the segment.
type Entry = (Row, Link);
/// A period, and its days' trees.
type Period = (i64, Vec<(Day, Subtree)>);

pub(super) struct Builder<'a> {
    table: &'a Table,
    trees: &'a IndexTrees,
    /// Without one, only addresses are computed.
    writer: Option<&'a PackWriter>,
    /// The blocks may take this many bytes, and all threads' work as much again.
    max_block_bytes: usize,
}

impl<'a> Builder<'a> {
    /// `memory` is for all threads together.
    pub fn new(
        table: &'a Table,
        trees: &'a IndexTrees,
        writer: Option<&'a PackWriter>,
        memory: usize,
    ) -> Self {
        Builder { table, trees, writer, max_block_bytes: memory.max(MIN_MEMORY) / 2 }
    }

    /// Returns the root of the directory of `days`, or `None` if the keys are unsuited to an index.
    pub fn build(&self, days: DayRange) -> Result<Option<Link>> {
        let list_days = |(period, days)| Ok((period, self.table.subtrees(&KeyFilter::days(days))?));
        let periods =
            split_into_periods(days.from, days).map(list_days).collect::<Result<Vec<Period>>>()?;
        let Some(entries) = self.build_key_range(&KeyFilter::all(), 1, &periods)? else {
            return Ok(None);
        };
        let (rows, links): (Vec<Row>, _) = entries.into_iter().unzip();
        let directory = &self.trees.directory;
        let rows = Rows::from_values(directory.layout().kinds.iter().copied(), &rows);
        let (root, _) = directory.edit(None, Node { level: 0, rows, links }, &Rows::default())?;
        let mut root = root.map(|root| root.link);
        if let Some((writer, root)) = self.writer.zip(root.as_mut()) {
            writer.put_trees(directory, &mut [root])?;
        }
        Ok(root)
    }

    fn get_width(&self) -> usize {
        self.table.rows_tree().layout().kinds.len()
    }

    fn get_max_cells_per_thread(&self) -> usize {
        self.max_block_bytes / rayon::current_num_threads() / BYTES_PER_CELL
    }

    /// Stores the segments of `keys`, which are expected to have one in `divisor` of the rows.
    fn build_key_range(
        &self,
        keys: &KeyFilter,
        divisor: usize,
        periods: &[Period],
    ) -> Result<Option<Vec<Entry>>> {
        let columns = self.table.schema().columns().iter().enumerate();
        let stored = columns.filter(|(_, column)| !column.is_computed()).map(|(index, _)| index);
        let query =
            Query { keys: keys.clone(), columns: Some(stored.collect()), ..Query::default() };
        let projection = Projection::new(self.table.schema(), &query)?;
        let plans = self.plan_blocks(periods, divisor);
        let read_block = |&(period, days): &(i64, &[(Day, Subtree)])| {
            let links = Vec::from_iter(days.iter().map(|(_, subtree)| subtree.link.clone()));
            let span = DayRange { from: days[0].0, to: days[days.len() - 1].0 };
            let mut sink = Sink::new(&projection).with_capacity(count_rows(days) / divisor);
            sink.read(&self.table.rows_tree().with_days(span), &links, &|index| {
                Some(days[index].0)
            })?;
            Ok::<_, Error>(Block::new(sink.finish(), period, self.table.schema().key_len()))
        };
        // Each batch ends in a barrier, but the memory limit is only checked between batches.
        let max_rows = plans.iter().map(|(_, days)| count_rows(days) / divisor).max().unwrap_or(0);
        let batch_cells = 4 * self.get_max_cells_per_thread();
        let blocks_per_thread = (batch_cells / (max_rows * self.get_width()).max(1)).clamp(4, 32);
        let (mut blocks, mut bytes) = (Vec::new(), 0);
        for (index, block) in
            par_map_ordered_scoped(plans.iter().map(Ok), blocks_per_thread, read_block).enumerate()
        {
            blocks.extend(block?.inspect(|block| bytes += block.get_memory()));
            if bytes > self.max_block_bytes {
                // A quarter more than the blocks so far predict.
                let range_count = (plans.len() * 5 / 4).div_ceil(index + 1).max(2);
                let mut entries = Vec::new();
                let Some(ranges) = split_keys(blocks, range_count) else { return Ok(None) };
                for range in &ranges {
                    let (keys, divisor) = (keys.intersect(range), divisor * ranges.len());
                    let Some(part) = self.build_key_range(&keys, divisor, periods)? else {
                        return Ok(None);
                    };
                    entries.extend(part);
                }
                return Ok(Some(entries));
            }
        }
        if blocks.is_empty() {
            return Ok(Some(Vec::new()));
        }
        self.store_segments(&MergedBlocks::new(blocks))
    }

    fn plan_blocks<'p>(
        &self,
        periods: &'p [Period],
        divisor: usize,
    ) -> Vec<(i64, &'p [(Day, Subtree)])> {
        let mut plans = Vec::new();
        for (period, days) in periods {
            let (mut start, mut cell_count) = (0, 0);
            for end in 1..=days.len() {
                cell_count += count_rows(&days[end - 1..end]) * self.get_width() / divisor;
                if end == days.len()
                    || cell_count >= self.get_max_cells_per_thread()
                    || cell_count >= BLOCK_CELLS && end - start >= MIN_BLOCK_DAYS
                {
                    plans.push((*period, &days[start..end]));
                    (start, cell_count) = (end, 0);
                }
            }
        }
        plans
    }

    /// Stores each key's segments next to each other, and returns their entries in order.
    fn store_segments(&self, blocks: &MergedBlocks) -> Result<Option<Vec<Entry>>> {
        let (row_count, key_count) = (blocks.get_row_count(), blocks.key_ranges.len());
        if key_count > MAX_SHORT_SEGMENTS.max(row_count / MIN_SEGMENT_ROWS) {
            return Ok(None);
        }
        let max_cells = CELLS_PER_MODEL.min(4 * self.get_max_cells_per_thread());
        let group_count = (row_count * self.get_width()).div_ceil(max_cells);
        let groups = blocks.key_ranges.par_chunks(key_count.div_ceil(group_count)).with_max_len(1);
        let entries = groups.map(|keys| self.store_group(blocks, keys));
        Ok(Some(entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }

    fn store_group(&self, blocks: &MergedBlocks, keys: &[Range<usize>]) -> Result<Vec<Entry>> {
        let build_entries = |rows: &mut Rows, key_range: &Range<usize>| {
            let mut entries = Vec::new();
            blocks.visit_segments(key_range.clone(), rows, |mut entry, period, rows| {
                let summary = self.trees.segments.layout().summarise(0, rows, 0..rows.len());
                entry.extend([period].into_iter().chain(summary).map(Value::of_cell));
                entries.push((entry, Link::dirty_leaf(rows, 0..rows.len())));
            });
            entries
        };
        let entries =
            keys.par_iter().with_max_len(16).map_init(|| blocks.no_rows.clone(), build_entries);
        let mut entries: Vec<Entry> = entries.flatten_iter().collect();
        let mut links = Vec::from_iter(entries.iter_mut().map(|(_, link)| link));
        match self.writer {
            Some(writer) => writer.put_trees(&self.trees.segments, &mut links)?,
            None => links.into_iter().for_each(|link| {
                *link = Link::Stored { address: link.address(), level: 0, hint: None };
            }),
        }
        Ok(entries)
    }
}

fn count_rows(days: &[(Day, Subtree)]) -> usize {
    days.iter().map(|(_, subtree)| subtree.rows() as usize).sum()
}

/// Splits the values of the first key column into up to `range_count` ranges that are about equally
/// common in `blocks`. Returns `None` if they have only one.
fn split_keys(blocks: Vec<Block>, range_count: usize) -> Option<Vec<KeyFilter>> {
    let mut keys = Rows::join(blocks.iter().map(|block| &block.keys)).columns.remove(0);
    drop(blocks);
    keys.values.sort_unstable();
    let (len, first) = (keys.values.len(), keys.values[0]);
    let quantiles = (1..range_count).map(|index| index * len / range_count);
    let mut rows = Vec::from_iter(quantiles.filter(|&row| keys.values[row] > first));
    if rows.is_empty() {
        rows.push(keys.values.iter().position(|&key| key > first)?);
    }
    rows.dedup_by_key(|row| keys.values[*row]);
    Some(KeyFilter::split_at(rows.iter().map(|&row| keys.value(row).into_owned())))
}
