//! Storage for dry runs, which must work where the repository can only be read.

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Blob, LocalStorage, Storage, TempFile, copy_to_temp_file};

/// Reads a repository without its lock. What a transaction writes stays in temporary files.
#[derive(Debug)]
pub(crate) struct DryRunStorage {
    repository: Arc<dyn Storage>,
    temp_directory: LocalStorage,
    /// The packs of cluster workers, by name.
    added_files: Mutex<HashMap<String, Arc<dyn TempFile>>>,
}

impl DryRunStorage {
    pub fn new(repository: Arc<dyn Storage>, temp_directory: LocalStorage) -> Self {
        DryRunStorage { repository, temp_directory, added_files: Mutex::default() }
    }
}

fn reject_write<T>() -> io::Result<T> {
    Err(io::Error::new(ErrorKind::Unsupported, "a dry run cannot change the repository"))
}

impl Storage for DryRunStorage {
    fn location(&self, name: &str) -> String {
        self.repository.location(name)
    }

    fn is_remote(&self) -> bool {
        self.repository.is_remote()
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.repository.read(name, limit)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        let added_file = self.added_files.lock().get(name).cloned();
        added_file.map_or_else(|| self.repository.open(name), |file| Ok(file))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        self.repository.list()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        Ok(Box::new(()))
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        Ok(Arc::new(DryRunTempFile(self.temp_directory.create()?)))
    }

    fn put(&self, name: &str, bytes: &mut dyn io::Read) -> io::Result<()> {
        let temp_file = copy_to_temp_file(self, bytes)?;
        self.added_files.lock().insert(name.to_owned(), temp_file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.added_files.lock().remove(name).map_or_else(reject_write, |_| Ok(()))
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
struct DryRunTempFile(Arc<dyn TempFile>);

impl Blob for DryRunTempFile {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.0.read_at(offset, len)
    }
}

impl TempFile for DryRunTempFile {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.append(bytes)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn publish(&self, _: &str) -> io::Result<()> {
        reject_write()
    }

    fn replace(&self, _: &str, _: Option<&[u8]>) -> io::Result<()> {
        reject_write()
    }
}
