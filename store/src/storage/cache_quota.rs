//! The location and the size limit of the cache that all processes of a user share.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Address, Error, Result};

const DIRECTORY_VARIABLE: &str = "DAYBOOK_CACHE_DIR";
const SIZE_VARIABLE: &str = "DAYBOOK_CACHE_MB";
const DEFAULT_MAX_MEGABYTES: u64 = 1024;

/// Files are counted in whole blocks, as they take on a disk.
const BLOCK_BYTES: u64 = 4096;
/// It has a directory for each remote, and in that one for each file.
const RANGES_DIRECTORY: &str = "ranges";
/// Its length is the number of blocks in use. Appending is atomic, so counting needs no lock.
const USAGE_FILE: &str = "usage";

/// Where reads of remote repositories are cached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CacheOptions {
    /// It is created on first use, and may be deleted at any time.
    pub directory: PathBuf,
    /// Beyond this size, the least recently used ranges are deleted.
    pub max_bytes: u64,
}

impl CacheOptions {
    /// From `DAYBOOK_CACHE_DIR` and `DAYBOOK_CACHE_MB`, by default 1 GiB in the user's cache
    /// directory. Returns `None` if the size is 0, or if there is no such directory.
    pub fn from_environment() -> Result<Option<CacheOptions>> {
        let megabytes = get_variable(SIZE_VARIABLE).map_or(Ok(DEFAULT_MAX_MEGABYTES), |value| {
            let (text, expected) =
                (value.to_string_lossy(), format!("a whole number, as {SIZE_VARIABLE} must be"));
            text.parse().map_err(|_| Error::InvalidValue { text: text.into_owned(), expected })
        })?;
        let max_bytes = megabytes.saturating_mul(1 << 20);
        let directory = CacheOptions::find_directory().filter(|_| max_bytes > 0);
        Ok(directory.map(|directory| CacheOptions { directory, max_bytes }))
    }

    /// `DAYBOOK_CACHE_DIR`, or else `daybook` in the user's cache directory, if there is one.
    pub fn find_directory() -> Option<PathBuf> {
        let get_path = |name| get_variable(name).map(PathBuf::from);
        let user_directory = cfg_select! {
            windows => get_path("LOCALAPPDATA"),
            _ => get_path("XDG_CACHE_HOME").filter(|path| path.is_absolute())
                .or_else(|| Some(std::env::home_dir()?.join(".cache"))),
        };
        let directory =
            get_path(DIRECTORY_VARIABLE).and_then(|path| std::path::absolute(path).ok());
        directory.or(user_directory.map(|path| path.join("daybook")))
    }

    /// Remotes share nothing, so that none can affect the reads of another.
    pub(super) fn get_remote_directory(&self, location: &str) -> PathBuf {
        let name = Address::compute(location.as_bytes()).to_string();
        self.directory.join(RANGES_DIRECTORY).join(name)
    }

    /// Counts a new file of `size` bytes, and evicts a quarter of the cache if it is then full.
    pub(super) fn record_usage(&self, size: u64) -> io::Result<()> {
        let path = self.directory.join(USAGE_FILE);
        let mut usage = File::options().create(true).append(true).open(&path)?;
        usage.write_all(&vec![0; size.div_ceil(BLOCK_BYTES) as usize])?;
        let max_blocks = self.max_bytes / BLOCK_BYTES;
        if usage.metadata()?.len() <= max_blocks {
            return Ok(());
        }
        // Whoever had the lock may have evicted enough.
        let usage = File::options().write(true).open(path)?;
        usage.lock()?;
        let counted_blocks = usage.metadata()?.len();
        if counted_blocks > max_blocks {
            let kept_blocks = self.evict_oldest(max_blocks / 4 * 3);
            usage.set_len(kept_blocks + usage.metadata()?.len().saturating_sub(counted_blocks))?;
        }
        Ok(())
    }

    /// Keeps the most recently used `max_blocks`, and returns the number kept.
    fn evict_oldest(&self, max_blocks: u64) -> u64 {
        let remotes = list_paths(&self.directory.join(RANGES_DIRECTORY));
        let directories = Vec::from_iter(remotes.iter().flat_map(|remote| list_paths(remote)));
        let describe = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len().div_ceil(BLOCK_BYTES), path))
        };
        let paths = directories.iter().flat_map(|directory| list_paths(directory));
        let mut files = Vec::from_iter(paths.filter_map(describe));
        files.sort_unstable();
        let mut total_blocks: u64 = files.iter().map(|(_, blocks, _)| blocks).sum();
        for (_, blocks, path) in files {
            if total_blocks > max_blocks && fs::remove_file(path).is_ok() {
                total_blocks -= blocks;
            }
        }
        // This fails for those that are not empty.
        directories.iter().chain(&remotes).for_each(|directory| _ = fs::remove_dir(directory));
        total_blocks
    }
}

fn get_variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The entries of `directory`, or none if it cannot be read.
pub(super) fn list_paths(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
