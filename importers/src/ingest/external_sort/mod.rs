//! Partitions records by day within a memory budget, regardless of their input order.
//!
//! Each thread appends small records to buckets, one per series and window of a few days, and
//! periodically moves them to a shared pool. When the pool exceeds the budget, it spills to a
//! temporary file. A window is long enough for input sorted by station to reuse a bucket, and short
//! enough to fit in memory.
//!
//! The records that a thread pushes for one day between two spill checks stay adjacent and in order,
//! so a row of any length can be a run of records.

mod spill_codec;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use daybook_store::Day;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::spill::{Span, SpillFile};
use crate::{Error, Result};

/// Buckets grow by chunks of up to this size, so that records are never reallocated.
const MAX_CHUNK_BYTES: usize = 64 << 10;
const FIRST_CHUNK_RECORDS: usize = 16;
/// The approximate overhead of a bucket and of a chunk.
const BUCKET_BYTES: usize = 128;
const CHUNK_BYTES: usize = 64;
/// The store trains at least one compression model per batch. A larger batch only takes more memory.
const MAX_BATCH_RECORDS: usize = 12_000_000;
const MAX_BATCH_DAYS: usize = 4096;

/// A record that can be partitioned by day.
pub(crate) trait Record: Pod + Send + Sync {
    /// A power of two.
    const WINDOW_DAYS: i32;

    /// The record's day, modulo [`Record::WINDOW_DAYS`].
    fn day_in_window(&self) -> usize;
}

/// Identifies the records of one table or group of tables.
pub(crate) type Series = u32;

/// A series, and the first day of a window.
type Key = (Series, i32);

/// The memory limits that all threads share, and the spill file.
pub(crate) struct Budget<R> {
    thread_bytes: usize,
    pool_bytes: usize,
    batch_bytes: usize,
    file: Arc<SpillFile>,
    pool: Mutex<Pool<R>>,
}

impl<R: Record> Budget<R> {
    /// A budget of `memory` bytes. Buffered records get half; the rest is for batches, and for the
    /// store to encode them.
    pub fn new(memory: usize, directory: &Path) -> Self {
        Budget {
            thread_bytes: memory / 8 / rayon::current_num_threads(),
            pool_bytes: memory / 8 * 3,
            batch_bytes: memory / 8,
            file: Arc::new(SpillFile::new(directory)),
            pool: Mutex::new(Pool { windows: BTreeMap::new(), bytes: 0, evicted: Vec::new() }),
        }
    }

    /// Spills all evicted records. It compresses without the lock, so that other threads that are
    /// out of memory can spill in parallel.
    fn spill(&self) -> io::Result<()> {
        let next_window = || self.pool.lock().evicted.pop();
        while let Some((key, chunks)) = next_window() {
            let records = chunks.iter().map(Vec::len).sum();
            let span = self.file.append(&spill_codec::pack(chunks)?)?;
            let extent = Extent { file: Arc::clone(&self.file), span, records };
            self.pool.lock().windows.entry(key).or_default().extents.push(extent);
        }
        Ok(())
    }
}

/// One thread's records.
pub(crate) struct Buckets<'a, R> {
    budget: &'a Budget<R>,
    buckets: Vec<Bucket<R>>,
    bucket_indexes: FxHashMap<Key, usize>,
    /// The bucket that each series used last, by a hash of the series.
    recent: [usize; 256],
    bytes: usize,
}

struct Bucket<R> {
    key: Key,
    open: Vec<R>,
    full: Vec<Vec<R>>,
    bytes: usize,
}

impl<'a, R: Record> Buckets<'a, R> {
    pub fn new(budget: &'a Budget<R>) -> Self {
        Buckets {
            budget,
            buckets: Vec::new(),
            bucket_indexes: FxHashMap::default(),
            recent: [0; 256],
            bytes: 0,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, series: Series, day: Day, record: R) {
        let key = (series, day.number() & -R::WINDOW_DAYS);
        let slot = (series.wrapping_mul(0x9e37_79b9) >> 24) as usize;
        match self.buckets.get_mut(self.recent[slot]) {
            Some(bucket) if bucket.key == key && bucket.open.len() < bucket.open.capacity() => {
                bucket.open.push(record)
            }
            _ => self.recent[slot] = self.find_and_push(key, record),
        }
    }

    #[inline(never)]
    fn find_and_push(&mut self, key: Key, record: R) -> usize {
        let index = *self.bucket_indexes.entry(key).or_insert_with(|| {
            self.bytes += BUCKET_BYTES;
            self.buckets.push(Bucket {
                key,
                open: Vec::new(),
                full: Vec::new(),
                bytes: BUCKET_BYTES,
            });
            self.buckets.len() - 1
        });
        let Bucket { open, full, bytes, .. } = &mut self.buckets[index];
        if open.len() == open.capacity() {
            let records =
                (open.len() * 3 / 2).clamp(FIRST_CHUNK_RECORDS, MAX_CHUNK_BYTES / size_of::<R>());
            let added_bytes = records * size_of::<R>() + CHUNK_BYTES;
            (*bytes, self.bytes) = (*bytes + added_bytes, self.bytes + added_bytes);
            let filled = std::mem::replace(open, Vec::with_capacity(records));
            full.extend((!filled.is_empty()).then_some(filled));
        }
        open.push(record);
        index
    }

    /// Spills if the budget is exceeded. Call it after each block of input.
    pub fn spill_if_needed(&mut self) -> Result<()> {
        if self.bytes > self.budget.thread_bytes {
            let mut pool = self.budget.pool.lock();
            self.drain_into(&mut pool);
            if pool.bytes > self.budget.pool_bytes {
                pool.evict(self.budget.pool_bytes / 4 * 3);
            }
            drop(pool);
            self.budget.spill().map_err(Error::Spill)?;
        }
        Ok(())
    }

    fn drain_into(&mut self, pool: &mut Pool<R>) {
        self.bucket_indexes.clear();
        pool.bytes += std::mem::take(&mut self.bytes);
        for Bucket { key, open, full, bytes } in self.buckets.drain(..) {
            let window = pool.windows.entry(key).or_default();
            window.records += open.len() + full.iter().map(Vec::len).sum::<usize>();
            window.bytes += bytes;
            window.chunks.extend(full.into_iter().chain([open]));
        }
    }
}

/// The records moved out of the threads' buckets. Spilling them together creates one extent per
/// window and spill, regardless of the thread count.
struct Pool<R> {
    windows: BTreeMap<Key, Window<R>>,
    /// The size of the records in memory.
    bytes: usize,
    /// Chunks that are waiting to be spilled.
    evicted: Vec<(Key, Vec<Vec<R>>)>,
}

impl<R> Pool<R> {
    /// Marks records for spilling until at most `max_bytes` remain. It starts with those that are
    /// consumed last, so that the others' memory is free before these are read back.
    fn evict(&mut self, max_bytes: usize) {
        for (key, window) in self.windows.iter_mut().rev() {
            if self.bytes <= max_bytes {
                return;
            } else if !window.chunks.is_empty() {
                self.bytes -= std::mem::take(&mut window.bytes);
                self.evicted.push((*key, std::mem::take(&mut window.chunks)));
            }
        }
    }
}

/// Some records of a window, in the temporary file.
struct Extent {
    file: Arc<SpillFile>,
    span: Span,
    records: usize,
}

/// All threads' records of one window.
struct Window<R> {
    records: usize,
    chunks: Vec<Vec<R>>,
    /// The size of `chunks`.
    bytes: usize,
    extents: Vec<Extent>,
}

impl<R> Default for Window<R> {
    fn default() -> Self {
        Window { records: 0, chunks: Vec::new(), bytes: 0, extents: Vec::new() }
    }
}

impl<R: Record> Window<R> {
    fn into_days(mut self, first_day: i32) -> io::Result<Vec<(Day, Vec<R>)>> {
        for extent in &self.extents {
            self.chunks.push(spill_codec::unpack(&extent.file.read(extent.span)?, extent.records)?);
        }
        let mut days: Vec<Vec<R>> = vec![Vec::new(); R::WINDOW_DAYS as usize];
        let mean_day_len = self.records.div_ceil(days.len());
        let capacity =
            if days.len() == 1 { mean_day_len } else { mean_day_len + mean_day_len / 16 };
        for chunk in self.chunks {
            for run in chunk.chunk_by(|a, b| a.day_in_window() == b.day_in_window()) {
                let day = &mut days[run[0].day_in_window()];
                if day.is_empty() {
                    day.reserve_exact(capacity);
                }
                match run {
                    [record] => day.push(*record),
                    _ => day.extend_from_slice(run),
                }
            }
        }
        let filled = (i64::from(first_day)..).zip(days).filter(|(_, records)| !records.is_empty());
        Ok(filled.filter_map(|(day, records)| Some((Day::from_number(day)?, records))).collect())
    }
}

/// The records of one series, to be consumed in day order.
pub(crate) struct SortedRecords<R> {
    /// By their first day.
    windows: BTreeMap<i32, Window<R>>,
    batch_records: usize,
}

/// Days in order, each with its records.
pub(crate) type Batch<R> = Vec<(Day, Vec<R>)>;

impl<R> Default for SortedRecords<R> {
    fn default() -> Self {
        SortedRecords { windows: BTreeMap::new(), batch_records: 0 }
    }
}

impl<R: Record> SortedRecords<R> {
    /// Merges the threads' buckets, and groups them by series.
    pub fn from_buckets(threads: Vec<Buckets<R>>) -> BTreeMap<Series, SortedRecords<R>> {
        let mut all: BTreeMap<Series, SortedRecords<R>> = BTreeMap::new();
        let Some(budget) = threads.first().map(|thread| thread.budget) else { return all };
        let mut pool = budget.pool.lock();
        threads.into_iter().for_each(|mut thread| thread.drain_into(&mut pool));
        for ((series, first_day), window) in std::mem::take(&mut pool.windows) {
            let series = all.entry(series).or_default();
            series.batch_records = (budget.batch_bytes / size_of::<R>()).min(MAX_BATCH_RECORDS);
            series.windows.insert(first_day, window);
        }
        all
    }

    /// The number of remaining records.
    pub fn record_count(&self) -> u64 {
        self.windows.values().map(|window| window.records as u64).sum()
    }

    /// The first day of the earliest window whose records take over `max_bytes`.
    pub fn find_oversized_window(&self, max_bytes: usize) -> Option<Day> {
        let mut windows = self.windows.iter();
        let (&first_day, _) =
            windows.find(|(_, window)| window.records * size_of::<R>() > max_bytes)?;
        Day::from_number(first_day.into())
    }

    pub fn is_empty(&self) -> bool {
        self.windows.is_empty()
    }

    /// The size of the remaining records in temporary files.
    pub fn spilled_bytes(&self) -> u64 {
        self.windows
            .values()
            .flat_map(|window| &window.extents)
            .map(|extent| extent.span.len as u64)
            .sum()
    }

    /// Removes as many of the earliest days as the budget allows, and at least one window.
    /// `sort_day` sorts each day's records.
    pub fn next_batch(
        &mut self,
        sort_day: &(dyn Fn(Day, Vec<R>) -> Result<Vec<R>> + Sync),
    ) -> Result<Batch<R>> {
        let (mut windows, mut records) = (Vec::new(), 0);
        while let Some(next) = self.windows.first_entry()
            && windows.len() < MAX_BATCH_DAYS / R::WINDOW_DAYS as usize
            && (records == 0 || records + next.get().records <= self.batch_records)
        {
            records += next.get().records;
            windows.push(next.remove_entry());
        }
        let load = |(first_day, window): (i32, Window<R>)| {
            let days = window.into_days(first_day).map_err(Error::Spill)?;
            days.into_iter().map(|(day, records)| Ok((day, sort_day(day, records)?))).collect()
        };
        let batches: Vec<Result<Batch<R>>> =
            windows.into_par_iter().with_max_len(1).map(load).collect();
        batches.into_iter().try_fold(Vec::new(), |mut all, batch| {
            all.extend(batch?);
            Ok(all)
        })
    }
}
