//! A storage with a host's limits, which logs its requests.

use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use daybook_store::Repository;
use daybook_store::storage::{Blob, MAX_FILE_BYTES, Storage, TempFile};

use crate::disk::{Disk, Files};

#[derive(Debug, Clone)]
pub struct Host {
    pub disk: Disk,
    pub name: &'static str,
    pub is_remote: bool,
    pub max_file_size: u64,
    pub grace_period: Duration,
    pub log: Arc<Mutex<Vec<Request>>>,
}

/// The name of a file and the range that was read of it. For other requests the range is empty.
pub type Request = (String, Range<u64>);

impl Host {
    pub fn new_remote(files: &Files) -> Host {
        Host {
            disk: Disk::with(files),
            name: "host",
            is_remote: true,
            max_file_size: MAX_FILE_BYTES,
            grace_period: Duration::ZERO,
            log: Arc::default(),
        }
    }

    pub fn new_local(files: &Files) -> Host {
        Host { is_remote: false, ..Host::new_remote(files) }
    }

    /// Creates the repository if there is none.
    pub fn open(&self) -> Repository {
        let storage = Arc::new(self.clone());
        let is_new = self.disk.files().is_empty();
        let repo = if is_new { Repository::init_in(storage) } else { Repository::open_in(storage) };
        let repo = repo.unwrap();
        repo.change_settings(|settings| settings.author = Some("Test".into())).unwrap();
        repo
    }

    /// Returns the requests that `operation` makes.
    pub fn record_requests<T>(&self, operation: impl FnOnce() -> T) -> Vec<Request> {
        self.log.lock().unwrap().clear();
        operation();
        std::mem::take(&mut self.log.lock().unwrap())
    }

    pub fn list_files(&self, extension: &str) -> Files {
        self.disk.files().into_iter().filter(|(name, _)| name.ends_with(extension)).collect()
    }

    fn log_request(&self, name: &str, range: Range<u64>) {
        self.log.lock().unwrap().push((name.to_owned(), range));
    }
}

pub fn count_bytes(requests: &[Request]) -> u64 {
    requests.iter().map(|(_, range)| range.end - range.start).sum()
}

#[track_caller]
pub fn assert_no_byte_read_twice(mut requests: Vec<Request>) {
    requests.retain(|(name, _)| name != "root");
    requests.sort_by_key(|(name, range)| (name.clone(), range.start));
    for [(name, range), (next_name, next)] in requests.array_windows() {
        assert!(name != next_name || range.end <= next.start, "{name}: {range:?} and {next:?}");
    }
}

impl Storage for Host {
    fn location(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    fn max_file_size(&self) -> u64 {
        self.max_file_size
    }

    fn grace_period(&self) -> Duration {
        self.grace_period
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        let bytes = self.disk.read(name, limit);
        self.log_request(name, 0..bytes.as_ref().map_or(0, |bytes| bytes.len() as u64));
        bytes
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Arc::new(HostFile { host: self.clone(), name: name.to_owned() }))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        self.log_request("", 0..0);
        self.disk.list()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        self.disk.lock()
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        self.log_request("", 0..0);
        self.disk.create()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.log_request(name, 0..0);
        self.disk.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.sync()
    }
}

#[derive(Debug)]
struct HostFile {
    host: Host,
    name: String,
}

impl Blob for HostFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.host.log_request(&self.name, offset..offset + len as u64);
        self.host.disk.open(&self.name)?.read_at(offset, len)
    }
}
