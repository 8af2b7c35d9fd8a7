//! Decoding segments: those of a few keys into day order, or those of many as they are.

use std::ops::Range;
use std::sync::Arc;

use super::PERIOD_DAYS;
use super::grouping::sort_by_bucket;
use crate::bytes::ensure;
use crate::codec::{LeafReader, Loaded};
use crate::node::{Link, Node, Selection};
use crate::tree::Tree;
use crate::{Batch, Bounds, ColumnVector, Day, DayRange, DayRun, KeyFilter, Result, Rows, Table};

/// The maximum number of keys that a scan in day order reads. It holds a period of each.
pub(super) const MAX_KEYS: usize = 256;
/// A row costs about this many times as much in a segment, which is decoded in all columns and
/// sorted, as in a day's leaf on the way to another row.
const SEGMENT_ROW_COST: u64 = 4;

/// Receives a text key, and the day numbers and the selected columns of some of its rows.
pub(crate) type SegmentVisitor<'a> = dyn FnMut(&str, Vec<i64>, Rows) + 'a;

/// The segments of some keys in one period.
#[derive(Debug, Clone)]
pub(crate) struct SegmentScan {
    pub days: DayRange,
    /// The number of the period's first day.
    start: i64,
    tree: Tree,
    directory: Arc<Node>,
    /// The number of the table's key columns. In the directory, the period and the row count follow.
    key_len: usize,
    /// Indexes into `directory`, in key order.
    pub(super) entries: Vec<usize>,
}

impl SegmentScan {
    pub(super) fn new(
        tree: &Tree,
        directory: &Arc<Node>,
        period: i64,
        days: DayRange,
    ) -> SegmentScan {
        let key_len = directory.rows.columns.len() - tree.layout().summary_len() - 1;
        let periods = &directory.rows.columns[key_len].values;
        let entries = (0..periods.len()).filter(|&entry| periods[entry] == period).collect();
        let (tree, directory) = (tree.clone(), directory.clone());
        SegmentScan { days, start: period, tree, directory, key_len, entries }
    }

    /// Whether its segments have been fetched and decoded.
    pub(super) fn is_prefetched(&self) -> bool {
        matches!(self.directory.links.first(), Some(Link::Inline { .. }))
    }

    /// The day trees decode half a leaf for each key and day, and at most the whole day.
    pub(super) fn is_cheaper(&self, table: &Table, rows_per_day: u64) -> bool {
        let row_counts = &self.directory.rows.columns[self.key_len + 1].values;
        let row_count = self.entries.iter().map(|&entry| row_counts[entry].min(PERIOD_DAYS) as u64);
        let decoded_per_day =
            rows_per_day.min((self.entries.len() * table.schema().leaf_size() / 2) as u64);
        self.entries.len() <= MAX_KEYS
            && row_count.sum::<u64>() * SEGMENT_ROW_COST
                <= decoded_per_day * u64::from(self.days.len())
    }

    /// Returns the rows and columns of `selection`, by day and key.
    pub fn read(&self, selection: &Selection) -> Result<Batch> {
        let (key_len, directory) = (self.key_len, &*self.directory);
        let [low, high] = [self.days.from, self.days.to].map(|day| i64::from(day) - self.start);
        let mut segment_selection = transpose_selection(selection, key_len);
        segment_selection.bounds.insert(0, Bounds { column: 0, low, high });
        let mut entries = self.entries.clone();
        entries.retain(|&entry| {
            let mut key_bounds = selection.bounds.iter().filter(|bounds| bounds.column < key_len);
            key_bounds.all(|it| it.admits(directory.rows.columns[it.column].values[entry]))
                && segment_selection.may_pass_bounds(self.tree.layout(), directory, entry)
        });
        if entries.is_empty() {
            return Ok(Batch::default());
        }

        let (links, mut segments) = (directory.links_at(&entries), Vec::new());
        visit_leaves(&self.tree, &links, &segment_selection, |_, rows| segments.push(rows))?;
        let row_entries = entries
            .iter()
            .zip(&segments)
            .flat_map(|(&entry, rows)| std::iter::repeat_n(entry, rows.len()));
        let row_entries = Vec::from_iter(row_entries);
        let mut rows = Rows::join(&segments);
        let offsets = rows.columns.remove(0).values;
        // The bounds have left only offsets within the period.
        let (order, day_sizes) =
            sort_by_bucket(0..offsets.len(), PERIOD_DAYS as usize, |row| offsets[row] as usize);
        let mut values =
            if entries.len() > 1 { rows.take(&order) } else { rows }.columns.into_iter();
        let columns = selection.columns.iter().map(|&column| {
            match directory.rows.columns[..key_len].get(column) {
                Some(key) => {
                    key.with_values(order.iter().map(|&row| key.values[row_entries[row]]).collect())
                }
                None => values.next().expect("each column after the key is read"),
            }
        });
        let days = (self.start..).zip(day_sizes).filter(|&(_, len)| len > 0).map(|(day, len)| {
            DayRun { day: Day::from_number(day).expect("it is within the scan's days"), len }
        });
        Ok(Batch { rows: Rows::new(columns.collect()), days: days.collect(), len: order.len() })
    }
}

/// Visits the rows on `days` of the segments in `directory`, whose table has a single text key.
pub(super) fn visit_segments(
    tree: &Tree,
    directory: &Node,
    days: DayRange,
    selection: &Selection,
    visit: &mut SegmentVisitor,
) -> Result<()> {
    let [keys, periods] = [0, 1].map(|column| &directory.rows.columns[column]);
    let [from, to] = [days.from, days.to].map(i64::from);
    let segment_selection = transpose_selection(selection, 1);
    let entries = Vec::from_iter((0..directory.len()).filter(|&entry| {
        (from - PERIOD_DAYS + 1..=to).contains(&periods.values[entry])
            && segment_selection.may_pass_bounds(tree.layout(), directory, entry)
    }));
    visit_leaves(tree, &directory.links_at(&entries), &segment_selection, |index, mut rows| {
        let (entry, offsets) = (entries[index], &mut rows.columns[0].values);
        let start = periods.values[entry];
        offsets.iter_mut().for_each(|offset| *offset += start);
        let run =
            offsets.partition_point(|&day| day < from)..offsets.partition_point(|&day| day <= to);
        if run.is_empty() {
            return;
        } else if run.len() < rows.len() {
            rows = rows.slice(run);
        }
        let days = rows.columns.remove(0).values;
        if let Some(position) = selection.columns.iter().position(|&column| column == 0) {
            rows.columns.insert(position, keys.with_values(vec![keys.values[entry]; days.len()]));
        }
        visit(keys.text(entry).unwrap_or_default(), days, rows);
    })
}

/// The part of `selection` that is not about the key, for a segment. It also reads the days, first.
fn transpose_selection(selection: &Selection, key_len: usize) -> Selection {
    let transpose = |column: usize| Some(column.checked_sub(key_len)? + 1);
    let bounds = selection.bounds.iter();
    let bounds = bounds.filter_map(|it| Some(Bounds { column: transpose(it.column)?, ..*it }));
    let columns = selection.columns.iter().filter_map(|&column| transpose(column));
    Selection::new(KeyFilter::all(), bounds.collect(), [0].into_iter().chain(columns).collect())
}

/// Calls `visit` with the index of each of `links`, and what `selection` selects from that leaf.
fn visit_leaves(
    tree: &Tree,
    links: &[Link],
    selection: &Selection,
    mut visit: impl FnMut(usize, Rows),
) -> Result<()> {
    let mut reader = LeafReader::new(selection);
    let select = |rows: &Rows, run: Range<usize>| {
        // The codec of other leaves implies this.
        let offsets = &rows.columns[0].values[run.clone()];
        let is_valid = offsets.is_sorted_by(|a, b| a < b)
            && offsets.iter().all(|offset| (0..PERIOD_DAYS).contains(offset));
        ensure(is_valid, "a segment's days are out of order")?;
        let mut selected = Vec::new();
        selection.select_rows(rows, run, &mut selected);
        let columns = selection.columns.iter().map(|&column| &rows.columns[column]);
        let take = |cells: &ColumnVector| {
            cells.with_values(selected.iter().map(|&row| cells.values[row]).collect())
        };
        Ok(Rows::new(columns.map(take).collect()))
    };
    tree.visit(links, &mut |index, loaded| {
        let to_error = |cause| tree.wrap_error(&links[index], cause);
        let rows = match loaded {
            Loaded::Coded(leaf) => {
                let mut rows = leaf.create_empty_rows(&selection.columns);
                reader.read(&leaf, &mut rows)?;
                rows
            }
            Loaded::Rows(rows, run) => select(rows, run).map_err(to_error)?,
            Loaded::Node(leaf) => select(&leaf.rows, 0..leaf.len()).map_err(to_error)?,
        };
        visit(index, rows);
        Ok(())
    })
}
