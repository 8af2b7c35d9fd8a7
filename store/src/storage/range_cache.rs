//! A storage that keeps on disk the byte ranges that it reads of a remote's immutable files.

use std::fmt::{self, Debug};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::cache_quota::list_paths;
use super::cached_file::{CachedFile, FetchHandler, OpenFiles};
use super::{Blob, CacheOptions, Storage, TempFile};
use crate::{Error, REPOSITORY_DIRECTORY, Result};

/// A remote's storage, of which no byte is fetched twice. Its content stays untrusted.
pub(crate) struct RangeCache {
    remote: Arc<dyn Storage>,
    directory: PathBuf,
    on_fetch: Arc<FetchHandler>,
    files: Mutex<FxHashMap<String, Arc<CachedFile>>>,
    open_files: Arc<OpenFiles>,
    /// The sizes of the files whose requests read ahead.
    read_ahead_limits: FxHashMap<String, u64>,
    /// A transfer's own cache is never invalidated: it must store the bytes that it has verified.
    is_shared: bool,
    is_complete: AtomicBool,
    _temp_directory: Option<TempDir>,
}

impl RangeCache {
    /// An unbounded cache in `directory`, for one transfer. `on_fetch` gets each request's size.
    pub fn new(
        remote: &Arc<dyn Storage>,
        directory: PathBuf,
        on_fetch: impl Fn(u64) + Send + Sync + 'static,
    ) -> RangeCache {
        RangeCache {
            remote: remote.clone(),
            directory,
            on_fetch: Arc::new(move |size, stored| stored.inspect(|()| on_fetch(size))),
            files: Mutex::default(),
            open_files: Arc::default(),
            read_ahead_limits: FxHashMap::default(),
            is_shared: false,
            is_complete: false.into(),
            _temp_directory: None,
        }
    }

    /// An unbounded cache in a new directory in `parent`, which is deleted on drop.
    pub fn create_temporary(remote: &Arc<dyn Storage>, parent: &Path) -> Result<RangeCache> {
        let directory = tempfile::tempdir_in(parent).map_err(Error::for_path(parent))?;
        let cache = RangeCache::new(remote, directory.path().to_owned(), |_| ());
        Ok(RangeCache { _temp_directory: Some(directory), ..cache })
    }

    /// The bounded cache that processes share. A failure to write to it fails no read.
    pub fn open_shared(remote: &Arc<dyn Storage>, options: CacheOptions) -> RangeCache {
        let directory = options.get_remote_directory(&remote.location(""));
        let on_fetch = move |size, stored: io::Result<()>| {
            stored.and_then(|()| options.record_usage(size + 4)).or(Ok(()))
        };
        let cache = RangeCache::new(remote, directory, |_| ());
        RangeCache { on_fetch: Arc::new(on_fetch), is_shared: true, ..cache }
    }

    /// Makes each request for one of these files, given with their sizes, larger than the last.
    pub fn with_read_ahead(self, files: impl Iterator<Item = (String, u64)>) -> RangeCache {
        RangeCache { read_ahead_limits: files.collect(), ..self }
    }

    /// The directory of a pull's cache, given that of the repository's files.
    pub fn get_pull_directory(repository: &Path) -> PathBuf {
        // Any other directory than `.daybook` may also have a user's files.
        let is_private = repository.ends_with(REPOSITORY_DIRECTORY);
        repository.join(if is_private { "incoming" } else { ".daybook-incoming" })
    }

    /// The bytes of the cache that a transfer has left in `directory`.
    pub fn measure_directory(directory: &Path) -> u64 {
        let measure = |path: &PathBuf| match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => RangeCache::measure_directory(path),
            metadata => metadata.map_or(0, |metadata| metadata.len()),
        };
        list_paths(directory).iter().map(measure).sum()
    }

    pub fn count_cached_bytes(&self, name: &str) -> u64 {
        self.open_file(name).map_or(0, |file| file.count_cached_bytes())
    }

    /// Marks every file as fully cached, so that reads no longer count as slow.
    pub fn set_complete(&self) {
        self.is_complete.store(true, Ordering::Relaxed);
    }

    /// Deletes the ranges of one file.
    pub fn discard(&self, name: &str) {
        let _ = self.open_file(name).map(|file| file.clear());
    }

    /// Deletes the cache. Errors are ignored, since leftover files are harmless.
    pub fn clear(&self) {
        self.files.lock().clear();
        self.open_files.close_all();
        let _ = fs::remove_dir_all(&self.directory);
    }

    fn open_file(&self, name: &str) -> io::Result<Arc<CachedFile>> {
        let mut files = self.files.lock();
        if let Some(file) = files.get(name) {
            return Ok(file.clone());
        }
        let (remote, limit) = (self.remote.open(name)?, self.read_ahead_limits.get(name).copied());
        let file = CachedFile::open(
            remote,
            self.directory.join(name),
            self.on_fetch.clone(),
            limit,
            self.open_files.clone(),
        );
        Ok(files.entry(name.to_owned()).or_insert(Arc::new(file)).clone())
    }
}

impl Debug for RangeCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remote.fmt(f)
    }
}

impl Storage for RangeCache {
    fn location(&self, name: &str) -> String {
        self.remote.location(name)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn is_slow(&self) -> bool {
        !self.is_complete.load(Ordering::Relaxed)
    }

    fn request_size(&self) -> u64 {
        self.remote.request_size()
    }

    fn max_file_size(&self) -> u64 {
        self.remote.max_file_size()
    }

    fn grace_period(&self) -> Duration {
        self.remote.grace_period()
    }

    fn invalidate_cache(&self, name: &str) {
        if self.is_shared { self.discard(name) } else { self.remote.invalidate_cache(name) }
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.remote.read(name, limit)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(self.open_file(name)?)
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        self.remote.list()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        self.remote.lock()
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        self.remote.create()
    }

    fn put(&self, name: &str, bytes: &mut dyn io::Read) -> io::Result<()> {
        self.remote.put(name, bytes)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.remote.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.remote.sync()
    }
}
