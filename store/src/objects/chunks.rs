//! Coalesced and prefetched chunk reads.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Listing, Packs};
use crate::pack::{Chunk, Location, LookupHint, Pack};
use crate::{Address, Result};

/// Chunks this close are read together, as skipping the gap would cost more than reading it.
const LOCAL_GAP: u64 = 4 << 10;
const REMOTE_GAP: u64 = 16 << 10;
const MAX_READ: u64 = 4 << 20;
/// The maximum number of concurrent remote reads, independent of the core count.
const MAX_REQUESTS: usize = 16;

static IO_POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    let pool = ThreadPoolBuilder::new().num_threads(MAX_REQUESTS);
    pool.thread_name(|_| "daybook-read".into()).build().expect("a process can start threads")
});

impl Packs {
    /// Runs I/O-bound parallel `work`, on the I/O pool if the storage has high latency.
    pub fn run_on_io_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.storage().is_slow() { IO_POOL.install(work) } else { work() }
    }
}

/// Reads ranges of packs whose storage caches them, on all threads of the current pool.
pub(crate) fn prefetch<'a>(
    ranges: impl Iterator<Item = (&'a Arc<Pack>, Range<u64>)> + Send,
) -> Result<()> {
    let requests = ranges.flat_map(|(pack, range)| {
        let (end, max_len) = (range.end, pack.get_request_size());
        range.step_by(max_len as usize).map(move |start| (pack, start, max_len.min(end - start)))
    });
    requests
        .par_bridge()
        .try_for_each(|(pack, start, len)| pack.read(start, len as usize).map(drop))
}

/// See [`Packs::read_in_order`].
pub(crate) struct Chunks<'a> {
    packs: &'a Packs,
    listing: Arc<Listing>,
    lookup: &'a LookupHint,
    /// The hints of the objects in a run are their true locations.
    objects: Vec<(Address, Option<Location>)>,
    next: usize,
    current: Option<(Run, Vec<u8>)>,
    /// The runs after the current one that have been requested.
    requested: VecDeque<(Run, Receiver<Result<Vec<u8>>>)>,
}

/// Adjacent chunks that one read fetches.
#[derive(Clone)]
struct Run {
    pack: Arc<Pack>,
    offset: u64,
    len: u64,
    /// The index of the first requested object that is not among them.
    end: usize,
}

impl Run {
    fn read(&self) -> Result<Vec<u8>> {
        self.pack.read(self.offset, self.len as usize)
    }
}

impl<'a> Chunks<'a> {
    pub(super) fn new(
        packs: &'a Packs,
        objects: Vec<(Address, Option<Location>)>,
        lookup: &'a LookupHint,
    ) -> Self {
        let (listing, requested) = (packs.listing(), VecDeque::new());
        Chunks { packs, listing, lookup, objects, next: 0, current: None, requested }
    }

    pub fn next(&mut self) -> Result<Chunk<'_>> {
        let current = match self.current.take().filter(|(run, _)| self.next < run.end) {
            Some(current) => current,
            None => self.advance()?,
        };
        let (run, bytes) = self.current.insert(current);
        let (address, location) = &self.objects[self.next];
        let Location { offset, len, .. } = location.expect("planning a run locates its chunks");
        self.next += 1;
        let start = (offset - run.offset) as usize;
        run.pack.chunk(address, offset, &bytes[start..start + len as usize])
    }

    fn advance(&mut self) -> Result<(Run, Vec<u8>)> {
        let (run, response) = match self.requested.pop_front() {
            Some((run, response)) => (run, Some(response)),
            None => (self.plan_run(self.next)?, None),
        };
        if self.packs.storage().is_slow() {
            self.prefetch_after(&run);
        }
        let bytes = match response {
            Some(response) => response.recv().expect("each request sends its outcome")?,
            None => run.read()?,
        };
        Ok((run, bytes))
    }

    /// Prefetches the runs after `current`, up to `MAX_REQUESTS` runs and `MAX_READ` bytes.
    fn prefetch_after(&mut self, current: &Run) {
        while self.requested.len() < MAX_REQUESTS
            && self.requested.iter().map(|(run, _)| run.len).sum::<u64>() < MAX_READ
            && let start = self.requested.back().map_or(current.end, |(run, _)| run.end)
            && start < self.objects.len()
            // A pool thread that waits for the pool could deadlock.
            && IO_POOL.current_thread_index().is_none()
            // A failure here is reported when that object is read.
            && let Ok(run) = self.plan_run(start)
        {
            let (sender, response) = mpsc::sync_channel(1);
            self.requested.push_back((run.clone(), response));
            IO_POOL.spawn(move || drop(sender.send(run.read())));
        }
    }

    /// The run that begins with one of the requested objects.
    fn plan_run(&mut self, start: usize) -> Result<Run> {
        let gap = if self.packs.storage().is_slow() { REMOTE_GAP } else { LOCAL_GAP };
        let first = self.locate(start)?;
        let (mut end, mut end_offset) = (start + 1, first.end());
        while end < self.objects.len()
            && let Ok(next) = self.locate(end)
            && next.pack == first.pack
            && (first.offset..=end_offset.saturating_add(gap)).contains(&next.offset)
            && next.end() - first.offset <= MAX_READ
        {
            (end, end_offset) = (end + 1, end_offset.max(next.end()));
        }
        let pack = self.packs.pack(&self.listing, first.pack).expect("it was just located");
        Ok(Run { pack, offset: first.offset, len: end_offset - first.offset, end })
    }

    fn locate(&mut self, index: usize) -> Result<Location> {
        let (address, hint) = &mut self.objects[index];
        Ok(*hint.insert(self.packs.locate_in(&self.listing, address, *hint, self.lookup)?))
    }
}

impl Drop for Chunks<'_> {
    /// Waits for prefetches, since a pull's cache files must not be written after it has ended.
    fn drop(&mut self) {
        self.requested.drain(..).for_each(|(_, response)| drop(response.recv()));
    }
}
