//! A directory in an S3 or GCS bucket. It has no lock: a conditional put decides between writers.

use std::fmt::{self, Debug};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use daybook_net::Bucket;
use parking_lot::Mutex;

use super::{convert_error, convert_stream_error};
use crate::storage::{Blob, GRACE_PERIOD, Storage, TempFile};

/// The empty object on which conditional writes are tested. A directory has one of the same name.
const PROBE_FILE: &str = "lock";

#[derive(Clone)]
pub(crate) struct ObjectStorage {
    bucket: Bucket,
    /// Empty, or ends with a slash.
    prefix: String,
    probe_state: Arc<Mutex<ProbeState>>,
}

/// Whether the server has been tested for conditional writes. The test is deferred until the first
/// write, so that a dry run or a push with nothing to send needs no write access.
#[derive(Default, PartialEq)]
enum ProbeState {
    /// No writer of a repository has started. A cluster job's files need no conditional writes.
    #[default]
    NotRequired,
    Pending,
    Passed,
}

impl ObjectStorage {
    pub fn new(bucket: &Bucket, prefix: &str) -> Self {
        ObjectStorage {
            bucket: bucket.clone(),
            prefix: prefix.to_owned(),
            probe_state: Arc::default(),
        }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn require_probe(&self) {
        let mut state = self.probe_state.lock();
        if *state == ProbeState::NotRequired {
            *state = ProbeState::Pending;
        }
    }

    fn run_pending_probe(&self) -> io::Result<()> {
        let mut state = self.probe_state.lock();
        if *state == ProbeState::Pending {
            self.bucket.check_conditional_writes(&self.key(PROBE_FILE)).map_err(convert_error)?;
            *state = ProbeState::Passed;
        }
        Ok(())
    }
}

impl Debug for ObjectStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location(""))
    }
}

impl Storage for ObjectStorage {
    fn location(&self, name: &str) -> String {
        self.bucket.url(&self.key(name))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn grace_period(&self) -> Duration {
        GRACE_PERIOD
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.bucket
            .get(&self.key(name))
            .and_then(|object| object.into_vec(limit))
            .map_err(convert_error)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Arc::new(BucketFile { storage: self.clone(), key: self.key(name) }))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let objects =
            self.bucket.list_children(&self.prefix).map_err(convert_error)?.objects.into_iter();
        Ok(objects
            .filter_map(|o| Some((o.key.strip_prefix(&self.prefix)?.into(), o.len)))
            .collect())
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        self.require_probe();
        Ok(Box::new(()))
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        Ok(Arc::new(BucketTempFile { storage: self.clone(), file: tempfile::tempfile()? }))
    }

    fn put(&self, name: &str, bytes: &mut dyn Read) -> io::Result<()> {
        self.run_pending_probe()?;
        let mut upload = self.bucket.upload(&self.key(name)).map_err(convert_error)?;
        io::copy(bytes, &mut upload).map_err(convert_stream_error)?;
        upload.finish().map_err(convert_error)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.bucket.delete(&self.key(name)).map_err(convert_error)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
struct BucketFile {
    storage: ObjectStorage,
    key: String,
}

impl Blob for BucketFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.storage.bucket.get_range(&self.key, offset..offset + len as u64).map_err(convert_error)
    }
}

/// Buffers in a local temporary file, since an upload needs its name in advance.
#[derive(Debug)]
struct BucketTempFile {
    storage: ObjectStorage,
    file: File,
}

impl Blob for BucketTempFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.file.read_at(offset, len)
    }
}

impl TempFile for BucketTempFile {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.file).write_all(bytes)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn publish(&self, name: &str) -> io::Result<()> {
        (&self.file).rewind()?;
        self.storage.put(name, &mut &self.file)
    }

    fn replace(&self, name: &str, previous: Option<&[u8]>) -> io::Result<()> {
        self.storage.require_probe();
        self.storage.run_pending_probe()?;
        let bytes = self.read_at(0, self.file.metadata()?.len() as usize)?;
        self.storage
            .bucket
            .compare_and_swap(&self.storage.key(name), previous, &bytes)
            .map_err(convert_error)
    }
}
