//! A sled database of the versions of downloaded files.
//!
//! The cache only saves work, and can be deleted at any time. It records the revision that it
//! describes. If the branch is at another revision, it keeps only what cannot affect the next
//! update: files that were read in full, for days that are equal in both revisions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use daybook_store::{Day, DayRange, Repository, RevisionId, Snapshot};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::tail::Tail;
use super::version::ArchiveVersion;
use super::{Address, stored_coverage};
use crate::noaa::hourly::Variables;
use crate::{Options, Source};

const DIRECTORY: &str = "ledger";
const REVISION_KEY: &[u8] = b"revision";
/// Its number changes with the layout of an entry and with the import rules.
const ENTRY_PREFIX: &[u8] = b"entry 2 ";
const MAX_RECORD_BYTES: usize = 1 << 30;

/// The version of one imported file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileState {
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    /// Whether the validators detect every change. A time under two seconds old does not.
    pub has_reliable_validators: bool,
    pub len: u64,
    /// The Unix time of the last full read.
    pub last_full_read: i64,
    /// Whether the last read was a full read, so that no modified line can have been missed.
    pub is_exact: bool,
    /// The hash of a year's file.
    pub content: Option<[u8; 32]>,
    /// A station file's last day, and the hash of its header.
    pub tail: Option<(Tail, [u8; 32])>,
    /// The version of the archive that the rows of a year file are at.
    pub version: Option<ArchiveVersion>,
    /// Whether diffs led to `version`, so that the validators are those of an older file.
    pub follows_diffs: bool,
}

/// The key of a [`CacheEntry`].
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CacheKey {
    kind: String,
    days: DayRange,
    address: String,
}

impl CacheKey {
    pub fn new(source: Source, days: DayRange, address: &Address) -> CacheKey {
        CacheKey { kind: source.keyword().to_owned(), days, address: address.to_string() }
    }

    /// Files that were read for one selection of hourly tables are read again for another.
    pub fn with_variables(mut self, source: Source, options: &Options) -> CacheKey {
        let variables = Variables::from_options(options).ok();
        if source != Source::GhcnDaily && variables != Some(Variables::CORE) {
            let names = variables.into_iter().flat_map(Variables::iter_names);
            self.address.extend(names.flat_map(|name| [" ", name]));
        }
        self
    }

    /// The key of the station and country lists, which apply to all days.
    pub fn for_lists(source: Source, address: &Address) -> CacheKey {
        CacheKey::new(source, DayRange::ALL, address)
    }

    fn to_bytes(&self) -> Vec<u8> {
        [ENTRY_PREFIX, &encode(self)].concat()
    }
}

/// The files of one batch.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CacheEntry {
    pub files: BTreeMap<String, FileState>,
    /// Headers by hash. Thousands of files share one header of several kilobytes.
    pub headers: BTreeMap<[u8; 32], Vec<u8>>,
}

/// If the database is absent or fails, the cache is empty and writes are ignored.
#[derive(Default)]
pub(super) struct DownloadCache {
    database: Option<sled::Db>,
    /// Dropped after the database. It blocks concurrent updates.
    _lock: Option<File>,
}

impl DownloadCache {
    /// Opens the repository's cache, and replaces it if it is corrupt.
    pub fn open(repository: &Repository, may_create: bool) -> DownloadCache {
        let open = || {
            let directory = repository.path()?.join(DIRECTORY);
            if may_create {
                fs::create_dir_all(&directory).ok()?;
            }
            let lock =
                File::options().create(true).append(true).open(directory.join("lock")).ok()?;
            lock.lock().ok()?;
            let path = directory.join("sled");
            let database = open_database(&path).or_else(|| {
                fs::remove_dir_all(&path).ok()?;
                open_database(&path)
            });
            Some(DownloadCache { database, _lock: Some(lock) })
        };
        open().unwrap_or_default()
    }

    /// Makes the cache describe `head` by invalidating every entry that may be stale.
    pub fn reconcile(&mut self, repository: &Repository, head: &Snapshot) {
        let cached_revision: Option<RevisionId> = self.get(REVISION_KEY).flatten();
        if cached_revision == head.id() {
            return;
        }
        let old_snapshot = cached_revision.and_then(|id| repository.snapshot(id).ok());
        let changed = Source::ALL
            .map(|source| stored_coverage::diff_days(source, old_snapshot.as_ref()?, head).ok());
        let is_unchanged = |cache_key: &CacheKey| {
            let mut known = Source::ALL.iter().zip(&changed);
            let days = known
                .find(|(source, _)| source.keyword() == cache_key.kind)
                .and_then(|(_, days)| days.as_ref());
            let is_untouched = |days: &BTreeSet<Day>| {
                days.range(cache_key.days.from..=cache_key.days.to).next().is_none()
            };
            cache_key.days != DayRange::ALL && days.is_some_and(is_untouched)
        };
        let mut batch = sled::Batch::default();
        for cache_key in self.list_keys() {
            if is_unchanged(&cache_key) {
                let mut files = self.load_entry(&cache_key).files;
                files.retain(|_, entry| entry.is_exact);
                files.values_mut().for_each(|entry| entry.tail = None);
                batch.insert(
                    cache_key.to_bytes(),
                    encode(&CacheEntry { files, ..CacheEntry::default() }),
                );
            } else {
                batch.remove(cache_key.to_bytes());
            }
        }
        self.apply(batch, head.id());
    }

    pub fn load_entry(&self, cache_key: &CacheKey) -> CacheEntry {
        self.get(&cache_key.to_bytes()).unwrap_or_default()
    }

    /// The latest version that was imported for any of `days`, from any address.
    pub fn find_latest_version(&self, source: Source, days: DayRange) -> Option<ArchiveVersion> {
        let keys = self.list_keys().into_iter();
        let keys =
            keys.filter(|key| key.kind == source.keyword() && !key.days.intersect(days).is_empty());
        keys.flat_map(|key| self.load_entry(&key).files.into_values())
            .filter_map(|file| file.version)
            .max()
    }

    /// Records that `revision` contains the files of `cache_entries`, and invalidates the entries
    /// of other addresses for the same days.
    pub fn save(
        &mut self,
        revision: Option<RevisionId>,
        cache_entries: Vec<(CacheKey, CacheEntry)>,
    ) {
        let mut batch = sled::Batch::default();
        let others = self.list_keys();
        for (cache_key, mut cache_entry) in cache_entries {
            for other in others
                .iter()
                .filter(|other| other.kind == cache_key.kind && other.address != cache_key.address)
            {
                let is_same_scope =
                    (other.days == DayRange::ALL) == (cache_key.days == DayRange::ALL);
                if is_same_scope && !other.days.intersect(cache_key.days).is_empty() {
                    batch.remove(other.to_bytes());
                }
            }
            let used: BTreeSet<_> = cache_entry
                .files
                .values()
                .filter_map(|entry| Some(entry.tail.as_ref()?.1))
                .collect();
            cache_entry.headers.retain(|hash, _| used.contains(hash));
            batch.insert(cache_key.to_bytes(), encode(&cache_entry));
        }
        self.apply(batch, revision);
    }

    fn list_keys(&self) -> Vec<CacheKey> {
        let keys =
            self.database.iter().flat_map(|database| database.scan_prefix(ENTRY_PREFIX).keys());
        keys.map_while(Result::ok).filter_map(|key| decode(&key[ENTRY_PREFIX.len()..])).collect()
    }

    fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Option<T> {
        decode(&self.database.as_ref()?.get(key).ok()??)
    }

    /// Applies `batch` atomically, so that the entries always match `revision`.
    fn apply(&mut self, mut batch: sled::Batch, revision: Option<RevisionId>) {
        batch.insert(REVISION_KEY, encode(&revision));
        self.database.take_if(|database| {
            database.apply_batch(batch).and_then(|()| database.flush()).is_err()
        });
    }
}

fn open_database(path: &Path) -> Option<sled::Db> {
    let config = || sled::Config::new().path(path).cache_capacity(16 << 20).flush_every_ms(None);
    for _ in 0..500 {
        match config().open() {
            // After an earlier update in this process, sled's threads briefly keep its lock.
            Err(sled::Error::Io(error)) if error.to_string().contains("could not acquire lock") => {
                std::thread::sleep(Duration::from_millis(10));
            }
            opened => return opened.ok(),
        }
    }
    None
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard())
        .expect("plain data can be encoded")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let config = bincode::config::standard().with_limit::<MAX_RECORD_BYTES>();
    bincode::serde::decode_from_slice(bytes, config).ok().map(|(value, _)| value)
}
