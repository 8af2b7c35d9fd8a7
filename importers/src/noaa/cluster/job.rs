//! The directory in shared storage that belongs to one import.
//!
//! It contains a marker file while the coordinator waits for results. The coordinator deletes the
//! marker before the other files, and a worker checks the marker after writing. Whichever finishes
//! last therefore deletes any remaining files.
//!
//! A killed coordinator cannot clean up. It keeps the directory's location in a lock file in its
//! repository, and the next job deletes the directory of every lock file that is not locked.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use daybook_cluster::Engine;
use daybook_net::Address;
use daybook_store::Repository;
use daybook_store::storage::{Storage, is_url, normalize_location, open_storage};

use crate::ingest::input::remote::reject_credentials;
use crate::{Cluster, Progress, Result};

const PREFIX: &str = "daybook-job-";
const LOCK_FILE_SUFFIX: &str = ".note";
const MARKER: &str = "active";
/// How often a task checks that its job is still running.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// Owns the job directory, and deletes it on drop.
pub(crate) struct Job {
    pub location: String,
    pub storage: Arc<dyn Storage>,
    pub engine: Arc<dyn Engine>,
    /// `None` for a repository in a bucket, which has no file locks, and for a read-only one.
    lock_file: Option<(PathBuf, File)>,
}

impl Job {
    pub fn start(cluster: &Cluster, repository: &Repository) -> Result<Job> {
        // For a dry run in a read-only repository, this is the system's temporary directory.
        let temp_directory = repository.path().map(|_| repository.temp_directory());
        let shared = resolve_shared_location(cluster, temp_directory.as_deref())?;
        let lock_directory =
            repository.path().filter(|&path| Some(path) == temp_directory.as_deref());
        lock_directory.into_iter().for_each(remove_abandoned);
        let name = format!("{PREFIX}{:016x}", RandomState::new().hash_one(std::process::id()));
        let location = format!("{shared}/{name}");
        let (storage, engine) = (open_storage(&location)?, cluster.engine.clone());
        let mut job = Job { location, storage, engine, lock_file: None };
        let to_io_error = |file: String| move |cause| daybook_store::Error::Io { file, cause };
        if let Some(directory) = lock_directory {
            let path = directory.join(name + LOCK_FILE_SUFFIX);
            job.create_lock_file(&path).map_err(to_io_error(path.display().to_string()))?;
        }
        job.create_directory().map_err(to_io_error(shared))?;
        Ok(job)
    }

    fn create_lock_file(&mut self, path: &Path) -> io::Result<()> {
        let (_, file) = self.lock_file.insert((path.to_owned(), File::create_new(path)?));
        // Lock before writing the location, so that no other job treats it as abandoned.
        file.lock()?;
        file.write_all(self.location.as_bytes())
    }

    fn create_directory(&self) -> io::Result<()> {
        if !is_url(&self.location) {
            fs::create_dir_all(&self.location)?;
        }
        self.storage
            .put(MARKER, &mut "An import on a cluster is using this directory.\n".as_bytes())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let (Ok(()), Some((path, _))) = (remove(&self.location, &*self.storage), &self.lock_file)
        {
            let _ = fs::remove_file(path);
        }
    }
}

/// The absolute location of shared storage, without a trailing slash.
fn resolve_shared_location(cluster: &Cluster, default: Option<&Path>) -> Result<String> {
    let default = default.map(|path| path.display().to_string());
    let shared = cluster.shared.clone().or(default).ok_or_else(|| {
        let cause = "a repository in a bucket needs an explicit shared storage location";
        daybook_store::Error::InvalidRequest(cause.to_owned())
    })?;
    if shared.is_empty() || (is_url(&shared) && Address::parse(&shared).is_none()) {
        let expected = "a directory, or an s3:// or gs:// URL, that workers can write to".into();
        let text = daybook_net::redact(&shared);
        return Err(daybook_store::Error::InvalidValue { text, expected }.into());
    }
    reject_credentials(&shared)?;
    Ok(normalize_location(&shared)?.trim_end_matches('/').to_owned())
}

/// Deletes the directories of killed jobs. Failures are left for the next job to retry.
fn remove_abandoned(repository: &Path) {
    let remove_job = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(LOCK_FILE_SUFFIX)?;
        let lock_file = File::open(&path).ok().filter(|lock_file| lock_file.try_lock().is_ok())?;
        let location = io::read_to_string(&lock_file).ok()?;
        (name.starts_with(PREFIX) && location.ends_with(&format!("/{name}"))).then_some(())?;
        remove(&location, &*open_storage(&location).ok()?).ok()?;
        fs::remove_file(&path).ok()
    };
    for entry in fs::read_dir(repository).into_iter().flatten().flatten() {
        remove_job(entry.path());
    }
}

fn remove(location: &str, storage: &dyn Storage) -> io::Result<()> {
    storage.remove(MARKER)?;
    if is_url(location) {
        return storage.list()?.iter().try_for_each(|(name, _)| storage.remove(name));
    }
    match fs::remove_dir_all(location) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Runs `work` on a worker with the job's storage, and cancels `progress` if the job ends first.
pub(super) fn run_in_job<T, E: From<crate::Error>>(
    location: &str,
    progress: &Progress,
    work: impl FnOnce(&Arc<dyn Storage>) -> Result<T, E>,
) -> Result<T, E> {
    let storage = open_storage(location).map_err(crate::Error::from)?;
    let read_marker = || storage.read(MARKER, 1 << 10);
    read_marker().map_err(|cause| to_unreachable_error(location, cause))?;
    let has_ended = || read_marker().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let result = thread::scope(|scope| {
        let (_sender, receiver) = mpsc::channel::<()>();
        scope.spawn(move || {
            while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if has_ended() {
                    progress.cancellation.cancel();
                }
            }
        });
        work(&storage)
    });
    if has_ended() {
        let _ = remove(location, &*storage);
        return Err(crate::Error::Cancelled.into());
    }
    result
}

fn to_unreachable_error(location: &str, cause: io::Error) -> crate::Error {
    let text = format!(
        "a worker cannot read this directory ({cause}); shared storage must be a directory or a bucket \
         that every machine can reach"
    );
    let cause = io::Error::new(cause.kind(), text);
    daybook_store::Error::Io { file: location.to_owned(), cause }.into()
}
