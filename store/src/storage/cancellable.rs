//! Cancels any work on a repository by failing its storage.
//!
//! The engine is safe against a disk that fails at any call, so it needs no checks of its own.

use std::fmt::Debug;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use daybook_io::CancellationToken;

use super::{Blob, Storage, TempFile};

/// A storage or a file whose reads and writes fail once `token` is cancelled. The operations that
/// need the writers' lock are critical sections, so cancellation can safely release that lock.
#[derive(Debug)]
pub(crate) struct Cancellable<T: ?Sized> {
    inner: Arc<T>,
    token: CancellationToken,
}

impl<T: ?Sized> Cancellable<T> {
    pub(crate) fn new(inner: Arc<T>, token: &CancellationToken) -> Arc<Self> {
        Arc::new(Cancellable { inner, token: token.clone() })
    }

    fn try_inner(&self) -> io::Result<&T> {
        self.token.check()?;
        Ok(&self.inner)
    }
}

impl Storage for Cancellable<dyn Storage> {
    fn location(&self, name: &str) -> String {
        self.inner.location(name)
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn max_file_size(&self) -> u64 {
        self.inner.max_file_size()
    }

    fn grace_period(&self) -> Duration {
        self.inner.grace_period()
    }

    fn invalidate_cache(&self, name: &str) {
        self.inner.invalidate_cache(name);
    }

    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.try_inner()?.read(name, limit)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Blob>> {
        Ok(Cancellable::new(self.try_inner()?.open(name)?, &self.token))
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        self.try_inner()?.list()
    }

    fn lock(&self) -> io::Result<Box<dyn Debug + Send + Sync>> {
        Ok(Box::new(self.token.release_on_cancel(self.try_inner()?.lock()?)?))
    }

    fn create(&self) -> io::Result<Arc<dyn TempFile>> {
        Ok(Cancellable::new(self.try_inner()?.create()?, &self.token))
    }

    fn put(&self, name: &str, bytes: &mut dyn Read) -> io::Result<()> {
        self.try_inner()?.put(name, bytes)
    }

    fn duplicate(&self, name: &str, size: u64, new_name: &str) -> io::Result<()> {
        self.try_inner()?.duplicate(name, size, new_name)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.token.run_critical_section(|| self.inner.remove(name))?
    }

    /// Committed data is synced even after cancellation.
    fn sync(&self) -> io::Result<()> {
        self.inner.sync()
    }
}

impl<T: Blob + ?Sized> Blob for Cancellable<T> {
    fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let bytes = self.try_inner()?.read_at(offset, len)?;
        // A server may respond long after cancellation, when another writer has the lock.
        self.token.check()?;
        Ok(bytes)
    }
}

impl TempFile for Cancellable<dyn TempFile> {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        self.try_inner()?.append(bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.try_inner()?.sync()
    }

    fn publish(&self, name: &str) -> io::Result<()> {
        self.try_inner()?.publish(name)
    }

    fn replace(&self, name: &str, previous: Option<&[u8]>) -> io::Result<()> {
        self.token.run_critical_section(|| self.inner.replace(name, previous))?
    }
}
