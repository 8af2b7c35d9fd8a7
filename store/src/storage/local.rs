//! Storage in a local directory.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use daybook_io::{AtomicFileOptions, PendingFile};
use parking_lot::Mutex;

use super::writeback::Writeback;
use super::{Blob, GRACE_PERIOD, Storage, TempFile};
use crate::REPOSITORY_DIRECTORY;

const LOCK_FILE: &str = "lock";

/// A directory on a local file system.
#[derive(Debug, Clone)]
pub struct LocalStorage {
    path: PathBuf,
    is_published: bool,
    is_temporary: bool,
}

impl LocalStorage {
    /// The directory at `path`, which must exist before anything is written.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        LocalStorage { path: path.into(), is_published: false, is_temporary: false }
    }

    /// A directory for files that are deleted before anything depends on their durability.
    pub(crate) fn for_temp_files(path: impl Into<PathBuf>) -> Self {
        LocalStorage { is_temporary: true, ..LocalStorage::new(path) }
    }

    /// Sets whether caches may serve its files, so that it needs a grace period.
    pub(crate) fn with_published(self, is_published: bool) -> Self {
        LocalStorage { is_published, ..self }
    }

    /// Any other directory than `.daybook` may also have a user's files.
    fn get_temp_file_prefix(&self) -> &'static str {
        if self.path.ends_with(REPOSITORY_DIRECTORY) { "draft-" } else { ".daybook-draft-" }
    }

    /// The writers' lock, unless a writer has it.
    pub(crate) fn try_lock(&self) -> io::Result<Option<File>> {
        let file = self.lock_file()?;
        Ok(file.try_lock().is_ok().then_some(file))
    }

    fn lock_file(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(self.path.join(LOCK_FILE))
    }
}

impl Storage for LocalStorage {
    fn location(&self, name: &str) -> String {
        self.path.join(name).components().as_path().display().to_string()
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn grace_period(&self) -> Duration {
        if self.is_published { GRACE_PERIOD } else { Duration::ZERO }
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(self.path.join(name))?.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Arc::new(File::open(self.path.join(name))?))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            match entry.metadata() {
                Ok(metadata) if metadata.is_file() => {
                    files.push((entry.file_name().to_string_lossy().into_owned(), metadata.len()));
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(files)
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        let file = self.lock_file()?;
        file.lock()?;
        // An unlocked temporary file was left by a killed writer.
        let prefix = self.get_temp_file_prefix();
        for (name, _) in self.list()?.iter().filter(|(name, _)| name.starts_with(prefix)) {
            if File::open(self.path.join(name)).is_ok_and(|temp_file| temp_file.try_lock().is_ok())
            {
                self.remove(name)?;
            }
        }
        Ok(Box::new(file))
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        let (file, path) =
            AtomicFileOptions::new(self.get_temp_file_prefix()).create_in(&self.path)?;
        file.lock_shared()?;
        let (path, writeback) = (Mutex::new(Some(path)), Mutex::default());
        Ok(Arc::new(LocalTempFile { file, storage: self.clone(), path, writeback }))
    }

    fn duplicate(&self, name: &str, size: u64, new_name: &str) -> io::Result<()> {
        // Some file systems have no hard links.
        fs::hard_link(self.path.join(name), self.path.join(new_name))
            .or_else(|_| super::copy_file(self, name, size, new_name))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn sync(&self) -> io::Result<()> {
        // Windows cannot open a directory as a file, and journals its names anyway.
        if cfg!(windows) { Ok(()) } else { File::open(&self.path)?.sync_all() }
    }
}

impl Blob for File {
    #[cfg(unix)]
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        std::os::unix::fs::FileExt::read_exact_at(self, &mut bytes, offset)?;
        Ok(bytes)
    }

    #[cfg(windows)]
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        let read = std::os::windows::fs::FileExt::seek_read(self, &mut bytes, offset)?;
        if read == len { Ok(bytes) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

#[derive(Debug)]
struct LocalTempFile {
    file: File,
    storage: LocalStorage,
    /// Deletes the file when dropped, unless it was published.
    path: Mutex<Option<PendingFile>>,
    writeback: Mutex<Writeback>,
}

impl Blob for LocalTempFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.file.read_at(offset, len)
    }
}

impl TempFile for LocalTempFile {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&self.file).write_all(bytes)?;
        if self.storage.is_temporary {
            return Ok(());
        }
        self.writeback.lock().record_append(&self.file, bytes.len())
    }

    fn sync(&self) -> io::Result<()> {
        self.writeback.lock().wait_for_sync()?;
        self.file.sync_all()
    }

    fn publish(&self, name: &str) -> io::Result<()> {
        let path = self.path.lock().take();
        path.ok_or(ErrorKind::NotFound)?.commit(&self.storage.path.join(name))
    }

    /// The caller holds the lock, so nothing comes between the comparison and the rename.
    fn replace(&self, name: &str, previous: Option<&[u8]>) -> io::Result<()> {
        let current = match fs::read(self.storage.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            bytes => Some(bytes?),
        };
        if current.as_deref() == previous {
            self.publish(name)
        } else {
            Err(ErrorKind::AlreadyExists.into())
        }
    }
}
