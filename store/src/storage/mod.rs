//! The storage interface, for local directories, HTTP servers and buckets.
//!
//! A repository is one flat directory of named files. A file is written as a [`TempFile`] that no
//! reader sees, and is then published atomically.

mod cache_quota;
mod cached_file;
mod cancellable;
mod dry_run;
mod local;
mod location;
#[cfg(feature = "remote")]
mod network;
mod range_cache;
mod writeback;

use std::fmt::Debug;
use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use self::cache_quota::CacheOptions;
pub(crate) use self::cancellable::Cancellable;
pub(crate) use self::dry_run::DryRunStorage;
pub use self::local::LocalStorage;
pub(crate) use self::location::{check_location, list_candidate_roots};
pub use self::location::{
    get_clone_directory, is_url, local_path, normalize_location, open_storage,
};
pub(crate) use self::range_cache::RangeCache;
use crate::{Error, Result};

/// Git hosts reject files of over 100 MB.
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// GCS caches a public object for an hour, and CDNs commonly do for up to a day.
const GRACE_PERIOD: Duration = Duration::from_secs(24 * 3600);

/// A directory of files.
pub trait Storage: Debug + Send + Sync {
    /// The path or URL of a file, or of the directory for `""`, as messages should show it.
    fn location(&self, name: &str) -> String;

    /// Whether the content is untrusted. Every object is then checked against its address.
    fn is_remote(&self) -> bool;

    /// Whether reads have high latency, so that they should be concurrent and larger.
    fn is_slow(&self) -> bool {
        self.is_remote()
    }

    /// The size of the requests with which a whole file is read. Hosts limit the number of
    /// requests, and an interrupted transfer loses the ones in progress.
    fn request_size(&self) -> u64 {
        if self.is_remote() { 8 << 20 } else { 1 << 20 }
    }

    /// The maximum size of a new pack or index file, unless it has a single object.
    fn max_file_size(&self) -> u64 {
        MAX_FILE_BYTES
    }

    /// How long a file stays after the root file has stopped listing it, for the readers that a
    /// cache gives an older root file.
    fn grace_period(&self) -> Duration {
        Duration::ZERO
    }

    /// Discards what earlier processes may have cached of a file, which may be corrupted.
    fn invalidate_cache(&self, _name: &str) {}

    /// Reads a small, mutable file. Fails if it exceeds `limit` bytes.
    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>>;

    /// Opens an immutable file. `NotFound`, now or on a later read, means that it was deleted.
    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>>;

    /// The names and sizes of the files.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;

    /// Acquires the writers' lock until the result is dropped. Storage without locks relies on
    /// [`TempFile::replace`] instead.
    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>>;

    /// Creates a temporary file, which is deleted on drop unless it was published.
    fn create(&self) -> io::Result<Arc<dyn TempFile>>;

    /// Writes a file atomically. `name` must be content-addressed.
    fn put(&self, name: &str, bytes: &mut dyn io::Read) -> io::Result<()> {
        let temp_file = copy_to_temp_file(self, bytes)?;
        temp_file.sync()?;
        temp_file.publish(name)
    }

    /// Links or copies a file of `size` bytes to `new_name`, which must be content-addressed.
    fn duplicate(&self, name: &str, size: u64, new_name: &str) -> io::Result<()> {
        copy_file(self, name, size, new_name)
    }

    /// Deletes a file.
    fn remove(&self, name: &str) -> io::Result<()>;

    /// Makes the directory entries durable.
    fn sync(&self) -> io::Result<()>;
}

pub(crate) fn copy_to_temp_file(
    storage: &(impl Storage + ?Sized),
    bytes: &mut dyn io::Read,
) -> io::Result<Arc<dyn TempFile>> {
    let (temp_file, mut buffer) = (storage.create()?, vec![0; 1 << 20]);
    while let read @ 1.. = bytes.read(&mut buffer)? {
        temp_file.append(&buffer[..read])?;
    }
    Ok(temp_file)
}

fn copy_file(
    storage: &(impl Storage + ?Sized),
    name: &str,
    size: u64,
    new_name: &str,
) -> io::Result<()> {
    const BLOCK_BYTES: u64 = 4 << 20;
    let (source, temp_file) = (storage.open(name)?, storage.create()?);
    for offset in (0..size).step_by(BLOCK_BYTES as usize) {
        temp_file.append(&source.read_at(offset, BLOCK_BYTES.min(size - offset) as usize)?)?;
    }
    temp_file.sync()?;
    temp_file.publish(new_name)
}

/// A file that is read in ranges.
pub trait Blob: Debug + Send + Sync {
    /// Exactly `len` bytes from `offset`.
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>>;
}

/// A file that is being written, and can be read back.
pub trait TempFile: Blob {
    /// Adds bytes at the end.
    fn append(&self, bytes: &[u8]) -> io::Result<()>;

    /// Makes the content durable.
    fn sync(&self) -> io::Result<()>;

    /// Renames the file to `name`, which must be content-addressed.
    fn publish(&self, name: &str) -> io::Result<()>;

    /// Compare-and-swap: atomically replaces `name` if its content is still `previous` (or it is
    /// still absent). Otherwise fails with `AlreadyExists`.
    fn replace(&self, name: &str, previous: Option<&[u8]>) -> io::Result<()>;
}

/// The name of the directory that contains a repository.
pub const REPOSITORY_DIRECTORY: &str = ".daybook";

impl dyn Storage + '_ {
    /// Returns a function that adds the location of the file `name` to an I/O error.
    pub(crate) fn wrap_error(&self, name: &str) -> impl Fn(io::Error) -> Error + Copy {
        move |cause| Error::Io { file: self.location(name), cause }
    }

    pub(crate) fn lock_writers(&self) -> Result<Box<dyn Debug + Send + Sync>> {
        self.lock().map_err(self.wrap_error(""))
    }
}

pub(crate) fn create_temp_directory() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(Error::for_path(&std::env::temp_dir()))
}
