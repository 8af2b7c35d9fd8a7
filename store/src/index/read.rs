//! Choosing between the index and the day trees, and reading segments in day order.

use std::sync::{Arc, OnceLock};
use std::{panic, thread};

use parking_lot::Mutex;

use super::coverage::{list_timeline_leaves, match_leaves};
use super::segments::{MAX_KEYS, SegmentScan, SegmentVisitor, visit_segments};
use super::{IndexTrees, PERIOD_DAYS, split_into_periods};
use crate::bytes::ensure;
use crate::node::{Link, Node, Selection};
use crate::root::IndexFile;
use crate::table::{OpenFile, TableIndex};
use crate::{DayRange, KeyFilter, Malformed, Result, Table};

/// A shorter scan does not look at the index.
const MIN_DAYS: u32 = 32;
/// A remote scan of this many days looks its keys up in all files.
const MIN_READ_AHEAD_DAYS: u32 = 1000;
/// Up to this many rows of a remote file are fetched at once, since a key's segments are adjacent.
const MAX_PREFETCHED_ROWS: i64 = 1 << 20;

/// A contiguous range of a scan's days, and how to read it.
#[derive(Debug, Clone)]
pub(crate) enum ScanStep {
    DayTrees(DayRange),
    Segments(SegmentScan),
}

impl Table {
    pub(crate) fn get_index(&self) -> Option<&TableIndex> {
        let (cache, files) = self.get_index_cache()?;
        Some(cache.get_or_init(|| TableIndex::new(self, files.iter())))
    }
}

impl TableIndex {
    /// Reads nothing yet.
    pub fn new<'a>(table: &Table, files: impl Iterator<Item = &'a IndexFile>) -> TableIndex {
        let files = files.filter(|file| file.serves(table)).map(|file| OpenFile {
            info: file.clone(),
            packs: file.open(table.rows_tree().packs()),
            last_lookup: Mutex::default(),
        });
        TableIndex { files: files.collect(), ranges: OnceLock::new() }
    }

    /// Splits a scan of `days` into steps. Whatever cannot be read of the index is left to the day
    /// trees, which give the same rows.
    pub fn plan_scan(&self, table: &Table, days: DayRange, selection: &Selection) -> Vec<ScanStep> {
        let span = table.span().unwrap_or(days);
        let (stored_days, keys) = (days.intersect(span), &selection.keys);
        let has_few_keys = !keys.is_all() && keys.key_count().is_none_or(|count| count <= MAX_KEYS);
        let is_short = || {
            stored_days.len() < MIN_DAYS && !self.files.iter().any(|file| file.has_looked_up(keys))
        };
        if self.files.is_empty() || !has_few_keys || is_short() {
            return vec![ScanStep::DayTrees(days)];
        }
        let ranges = self.list_ranges(table, stored_days);
        let is_slow = table.rows_tree().packs().storage().is_slow();
        // Statistics go on to the other days, and concurrent requests cost no more time.
        let needs_all = is_slow && stored_days.len() >= MIN_READ_AHEAD_DAYS;
        let directories = self.map_files(|index, file| {
            let is_needed = needs_all || ranges.iter().any(|range| range.0 == index);
            is_needed.then(|| file.look_up(table, keys))?
        });

        let (rows_per_day, mut scans) = (table.row_count() / u64::from(span.len()), Vec::new());
        for (file, range) in ranges {
            let Some(directory) = &directories[file] else { continue };
            let tree = IndexTrees::new(&self.files[file].packs, table).segments;
            for (period, days) in split_into_periods(self.files[file].info.days.from, range) {
                let scan = SegmentScan::new(&tree, directory, period, days);
                scans.extend(
                    (scan.is_prefetched() || scan.is_cheaper(table, rows_per_day))
                        .then_some((days, scan)),
                );
            }
        }
        let to_step = |(days, scan): (_, Option<SegmentScan>)| match scan {
            None => Some(ScanStep::DayTrees(days)),
            Some(scan) => (!scan.entries.is_empty()).then_some(ScanStep::Segments(scan)),
        };
        stored_days.split_around(scans).into_iter().filter_map(to_step).collect()
    }

    /// The disjoint ranges of `days` that the files have, ascending, each with its file's index.
    fn list_ranges(&self, table: &Table, days: DayRange) -> Vec<(usize, DayRange)> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let ranges = self.ranges.get_or_init(|| self.find_ranges(table).unwrap_or_default());
        let mut ranges =
            Vec::from_iter(ranges.iter().map(|&(file, it)| (file, it.intersect(days))));
        let mut last_day = None;
        ranges.retain(|(_, days)| {
            let is_next = !days.is_empty() && last_day < Some(days.from);
            last_day = if is_next { Some(days.to) } else { last_day };
            is_next
        });
        ranges
    }

    /// Like `list_ranges`, without the ends for which mostly other days' rows would be decoded.
    pub fn list_dense_ranges(&self, table: &Table, days: DayRange) -> Vec<(DayRange, usize)> {
        let trim = |(file, range): (usize, DayRange)| {
            let file_days = self.files[file].info.days;
            let periods = split_into_periods(file_days.from, file_days);
            let dense = periods.filter_map(|(_, stored)| {
                Some(stored.intersect(range)).filter(|days| 8 * days.len() > stored.len())
            });
            Some((dense.reduce(DayRange::cover)?, file))
        };
        self.list_ranges(table, days).into_iter().filter_map(trim).collect()
    }

    /// Visits what `selection` selects on `days` from one file, by key and then by day.
    pub fn visit_segments(
        &self,
        table: &Table,
        file: usize,
        days: DayRange,
        selection: &Selection,
        visit: &mut SegmentVisitor,
    ) -> Result<()> {
        let file = &self.files[file];
        let entries = file.read_entries(table, &selection.keys, usize::MAX)?;
        let segments = IndexTrees::new(&file.packs, table).segments;
        visit_segments(&segments, &entries.expect("it has no limit"), days, selection, visit)
    }

    fn find_ranges(&self, table: &Table) -> Result<Vec<(usize, DayRange)>> {
        let timeline = table.root().map(Link::address);
        if self.files.iter().all(|file| Some(file.info.timeline) == timeline) {
            let mut ranges = Vec::from_iter(self.files.iter().map(|it| it.info.days).enumerate());
            ranges.sort_by_key(|(_, days)| days.from);
            return Ok(ranges);
        }
        let coverages =
            self.map_files(|_, file| file.info.read_coverage(&file.packs).unwrap_or_default());
        let mut ranges = Vec::<(usize, DayRange)>::new();
        for (file, days) in
            match_leaves(&list_timeline_leaves(table)?, &coverages).into_iter().flatten()
        {
            match ranges.last_mut() {
                Some(last) if last.0 == file && last.1.to.plus(1) == days.from => {
                    last.1.to = days.to
                }
                _ => ranges.push((file, days)),
            }
        }
        Ok(ranges)
    }

    /// Remote files get a thread each. Those of rayon could steal a task that waits for this one.
    fn map_files<T: Send>(&self, map: impl Fn(usize, &OpenFile) -> T + Sync) -> Vec<T> {
        const MAX_THREADS: usize = 16;
        let (files, map) = (Vec::from_iter(self.files.iter().enumerate()), &map);
        if !self.files[0].packs.storage().is_slow() {
            return files.into_iter().map(|(index, file)| map(index, file)).collect();
        }
        let map_chunk = |chunk: &[(usize, &OpenFile)]| {
            thread::scope(|scope| {
                let threads =
                    chunk.iter().map(|&(index, file)| scope.spawn(move || map(index, file)));
                let results = Vec::from_iter(threads).into_iter().map(|thread| thread.join());
                Vec::from_iter(
                    results.map(|it| it.unwrap_or_else(|cause| panic::resume_unwind(cause))),
                )
            })
        };
        files.chunks(MAX_THREADS).flat_map(map_chunk).collect()
    }
}

impl OpenFile {
    fn has_looked_up(&self, keys: &KeyFilter) -> bool {
        self.last_lookup.lock().as_ref().is_some_and(|(last_keys, _)| last_keys == keys)
    }

    /// Returns the directory's entries for `keys`, unless they are too many or unreadable.
    fn look_up(&self, table: &Table, keys: &KeyFilter) -> Option<Arc<Node>> {
        let mut last = self.last_lookup.lock();
        last.take_if(|(last_keys, _)| last_keys != keys);
        let read = || {
            let max_count = MAX_KEYS * self.info.days.len().div_ceil(PERIOD_DAYS as u32) as usize;
            let mut entries = self.read_entries(table, keys, max_count).ok()??;
            self.prefetch_segments(table, &mut entries).ok()?;
            Some(Arc::new(entries))
        };
        last.get_or_insert_with(|| (keys.clone(), read())).1.clone()
    }

    /// Returns `None` if `keys` have more than `max_count` entries.
    fn read_entries(
        &self,
        table: &Table,
        keys: &KeyFilter,
        max_count: usize,
    ) -> Result<Option<Node>> {
        let directory = IndexTrees::new(&self.packs, table).directory;
        let no_entries = Node::leaf(directory.layout().no_rows());
        let (mut matches, mut count) = (vec![no_entries], 0);
        let (root, mut previous) = (self.info.get_directory_root(), None::<Arc<Node>>);
        for leaf in directory.leaves([&root], keys.clone()) {
            let leaf = leaf?;
            let is_valid =
                self.is_valid_leaf(&leaf, previous.as_deref(), directory.layout().key_len);
            ensure(is_valid, "a segment's period is invalid or out of order")
                .map_err(|cause| directory.wrap_error(&root, cause))?;
            for run in keys.runs(leaf.len(), |entry| leaf.rows.columns[0].value(entry)) {
                count += run.len();
                matches.push(Node::concat(&[(&leaf, run)]));
            }
            if count > max_count {
                return Ok(None);
            }
            previous = Some(leaf);
        }
        let entries = Node::concat(&Vec::from_iter(matches.iter().map(|it| (it, 0..it.len()))));
        match entries.links.iter().find(|link| link.level() > 0) {
            Some(link) => Err(directory.wrap_error(link, Malformed("a segment is not a leaf"))),
            None => Ok(Some(entries)),
        }
    }

    /// Repeated or overlapping segments would give rows twice.
    fn is_valid_leaf(&self, leaf: &Node, previous: Option<&Node>, key_len: usize) -> bool {
        let [from, to] = [self.info.days.from, self.info.days.to].map(i64::from);
        let is_period = |day: &i64| (from..=to).contains(day) && (day - from) % PERIOD_DAYS == 0;
        leaf.rows.columns[key_len - 1].values.iter().all(is_period)
            && leaf.rows.find_unordered_row(key_len).is_none()
            && previous
                .is_none_or(|it| it.rows.compare(it.len() - 1, &leaf.rows, 0, 0..key_len).is_lt())
    }

    fn prefetch_segments(&self, table: &Table, entries: &mut Node) -> Result<()> {
        let row_counts = &entries.rows.columns[table.schema().key_len() + 1].values;
        let row_count = row_counts.iter().fold(0, |sum, count| count.saturating_add(sum));
        if self.packs.storage().is_slow() && row_count <= MAX_PREFETCHED_ROWS {
            let to_link = |Node { rows, .. }| Link::Inline {
                run: 0..rows.len() as u32,
                rows: Arc::new(rows),
                address: None,
            };
            let segments = IndexTrees::new(&self.packs, table).segments.load_all(&entries.links)?;
            entries.links = segments.into_iter().map(to_link).collect();
        }
        Ok(())
    }
}
