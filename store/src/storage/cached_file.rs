//! The cached byte ranges of one remote file.
//!
//! Each range is an immutable file called `START-END`, with those bytes and then their CRC-32. So
//! processes share a directory without a lock, and a range that is missing or corrupted is fetched
//! again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use daybook_io::AtomicFileOptions;
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use super::Blob;
use super::cache_quota::list_paths;

/// Each request that reads ahead is four times as large as the one before, up to the maximum.
const MIN_READ_AHEAD_BYTES: u64 = 256 << 10;
const MAX_READ_AHEAD_BYTES: u64 = 16 << 20;

/// Receives the size of each fetched range and the result of storing it. Its own result is that of
/// the read.
pub(super) type FetchHandler = dyn Fn(u64, io::Result<()>) -> io::Result<()> + Send + Sync;

/// The range files of one cache that were read last, as opening one costs more than a small read.
#[derive(Default)]
pub(super) struct OpenFiles(Mutex<FxHashMap<OsString, Arc<File>>>);

impl OpenFiles {
    const MAX_COUNT: usize = 64;

    fn open(&self, path: PathBuf) -> io::Result<Arc<File>> {
        let mut files = self.0.lock();
        if let Some(file) = files.get(path.as_os_str()) {
            return Ok(file.clone());
        }
        if files.len() == Self::MAX_COUNT {
            files.clear();
        }
        let file = Arc::new(File::open(&path)?);
        files.insert(path.into(), file.clone());
        Ok(file)
    }

    /// Must be called before a range is fetched again.
    pub fn close_all(&self) {
        self.0.lock().clear();
    }
}

pub(super) struct CachedFile {
    open_files: Arc<OpenFiles>,
    remote: Arc<dyn Blob>,
    directory: PathBuf,
    on_fetch: Arc<FetchHandler>,
    /// The remote file's size, if requests read ahead.
    read_ahead_limit: Option<u64>,
    state: Mutex<State>,
    fetch_ended: Condvar,
}

struct State {
    /// By start. Other processes' ranges may overlap, but the ends ascend too.
    ranges: BTreeMap<u64, (u64, RangeState)>,
    read_ahead_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum RangeState {
    Fetching,
    /// Stored by another process.
    Unchecked,
    Checked,
}

impl CachedFile {
    pub fn open(
        remote: Arc<dyn Blob>,
        directory: PathBuf,
        on_fetch: Arc<FetchHandler>,
        read_ahead_limit: Option<u64>,
        open_files: Arc<OpenFiles>,
    ) -> CachedFile {
        let parse_name = |path: PathBuf| {
            let (start, end) = path.file_name()?.to_str()?.split_once('-')?;
            Some((start.parse::<u64>().ok()?, end.parse::<u64>().ok()?))
        };
        let mut stored = Vec::from_iter(list_paths(&directory).into_iter().filter_map(parse_name));
        stored.sort_unstable();
        let (mut ranges, mut last_end) = (BTreeMap::new(), 0);
        for (start, end) in stored {
            if end > start.max(last_end) {
                ranges.insert(start, (end, RangeState::Unchecked));
                last_end = end;
            }
        }
        let state = Mutex::new(State { ranges, read_ahead_bytes: MIN_READ_AHEAD_BYTES });
        let fetch_ended = Condvar::new();
        CachedFile { open_files, remote, directory, on_fetch, read_ahead_limit, state, fetch_ended }
    }

    pub fn count_cached_bytes(&self) -> u64 {
        let lengths = Vec::from_iter(self.state.lock().ranges.iter().map(|(a, (b, _))| b - a));
        lengths.into_iter().fold(0, u64::saturating_add)
    }

    pub fn clear(&self) {
        self.state.lock().ranges.retain(|_, (_, state)| *state == RangeState::Fetching);
        let _ = fs::remove_dir_all(&self.directory);
        self.open_files.close_all();
    }

    fn get_path(&self, range: &Range<u64>) -> PathBuf {
        self.directory.join(format!("{}-{}", range.start, range.end))
    }

    /// Returns the range that contains the start of `requested`. If its state is `Fetching`, the
    /// caller must fetch it, and other threads wait for that.
    fn acquire_range(&self, requested: &Range<u64>) -> (Range<u64>, RangeState) {
        let mut state = self.state.lock();
        let gap_start = loop {
            match state.ranges.range(..=requested.start).next_back() {
                Some((_, &(end, _))) if end <= requested.start => break end,
                Some((_, (_, RangeState::Fetching))) => self.fetch_ended.wait(&mut state),
                Some((&start, &(end, range_state))) => return (start..end, range_state),
                None => break 0,
            }
        };
        let Range { mut start, mut end } = requested.clone();
        if let Some(size) = self.read_ahead_limit {
            // Both ways, since a pack has its index and its newest nodes at the end.
            let extra_bytes = state.read_ahead_bytes;
            end = end.max(start.saturating_add(extra_bytes / 2).min(size));
            start = start.min(end.saturating_sub(extra_bytes)).max(gap_start);
            state.read_ahead_bytes = (4 * extra_bytes).min(MAX_READ_AHEAD_BYTES);
        }
        let end = state.ranges.range(start..end).next().map_or(end, |(&next_start, _)| next_start);
        state.ranges.insert(start, (end, RangeState::Fetching));
        (start..end, RangeState::Fetching)
    }

    /// Changes the state of `range`, or removes it for `None`, if that state is still `old`.
    fn update_range(&self, range: &Range<u64>, old: RangeState, new: Option<RangeState>) {
        let ranges = &mut self.state.lock().ranges;
        if ranges.get(&range.start) == Some(&(range.end, old)) {
            ranges.remove(&range.start);
            ranges.extend(new.map(|new| (range.start, (range.end, new))));
        }
        self.fetch_ended.notify_all();
    }

    fn fetch_range(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut guard = FetchGuard { file: self, range, new_state: None };
        let bytes = self.remote.read_at(range.start, (range.end - range.start) as usize)?;
        let write = |file: &mut File| {
            file.write_all(&bytes)?;
            file.write_all(&crc32fast::hash(&bytes).to_le_bytes())
        };
        let options = AtomicFileOptions::new("draft-").with_private_mode();
        let stored = fs::create_dir_all(&self.directory)
            .and_then(|()| options.write(&self.get_path(range), write));
        guard.new_state = stored.is_ok().then_some(RangeState::Checked);
        (self.on_fetch)(bytes.len() as u64, stored)?;
        Ok(bytes)
    }

    /// Reads all of a range that another process has stored, and marks it as recently used.
    fn check_range(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let (path, len) = (self.get_path(range), (range.end - range.start) as usize);
        let mut bytes = fs::read(&path)?;
        let checksum = bytes.split_off(len.min(bytes.len()));
        if checksum != crc32fast::hash(&bytes).to_le_bytes() {
            fs::remove_file(path)?;
            return Err(ErrorKind::InvalidData.into());
        }
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        self.update_range(range, RangeState::Unchecked, Some(RangeState::Checked));
        Ok(bytes)
    }

    /// Reads from the start of `requested` to its end, or to that of the range that it starts in.
    fn read_start(&self, requested: Range<u64>) -> io::Result<Vec<u8>> {
        loop {
            let (range, state) = self.acquire_range(&requested);
            let offset = requested.start - range.start;
            let len = (requested.end.min(range.end) - requested.start) as usize;
            let select = |bytes: Vec<u8>| match bytes.len() == len {
                true => bytes,
                false => bytes[offset as usize..][..len].to_vec(),
            };
            let stored = match state {
                RangeState::Fetching => return self.fetch_range(&range).map(select),
                RangeState::Unchecked => self.check_range(&range).map(select),
                RangeState::Checked => self
                    .open_files
                    .open(self.get_path(&range))
                    .and_then(|file| file.read_at(offset, len)),
            };
            match stored {
                Ok(bytes) => return Ok(bytes),
                Err(_) => {
                    self.open_files.close_all();
                    self.update_range(&range, state, None);
                }
            }
        }
    }
}

/// Ends a fetch and wakes the threads that wait for it, also after an error or a panic.
struct FetchGuard<'a> {
    file: &'a CachedFile,
    range: &'a Range<u64>,
    new_state: Option<RangeState>,
}

impl Drop for FetchGuard<'_> {
    fn drop(&mut self) {
        self.file.update_range(self.range, RangeState::Fetching, self.new_state);
    }
}

impl Blob for CachedFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            let part = self.read_start(offset + bytes.len() as u64..offset + len as u64)?;
            if bytes.is_empty() { bytes = part } else { bytes.extend(part) }
        }
        Ok(bytes)
    }
}

impl std::fmt::Debug for CachedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.remote.fmt(f)
    }
}
