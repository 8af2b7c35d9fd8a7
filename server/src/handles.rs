//! A pool of cancellable repository handles.
//!
//! Cancellation disables a handle permanently, so a request needs one of its own. A handle that was
//! not cancelled is reused, for its caches.

use std::time::{Duration, Instant};

use daybook_api::Result;
use daybook_io::CancellationToken;
use daybook_store::Repository;
use parking_lot::Mutex;

/// How long a remote's root file is used before it is fetched again.
const REMOTE_REFRESH_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Handle {
    pub repository: Repository,
    pub cancellation: CancellationToken,
}

pub(crate) struct HandlePool {
    repository: Repository,
    idle_handles: Mutex<Vec<Handle>>,
    last_refresh: Mutex<Instant>,
}

impl HandlePool {
    pub fn new(repository: &Repository) -> HandlePool {
        let last_refresh = Mutex::new(Instant::now());
        HandlePool { repository: repository.clone(), idle_handles: Mutex::default(), last_refresh }
    }

    /// Does no I/O. Dropping the lease cancels the handle.
    pub fn acquire(&self) -> Lease<'_> {
        let idle_handle = self.idle_handles.lock().pop();
        let handle = idle_handle.unwrap_or_else(|| {
            let cancellation = CancellationToken::default();
            Handle { repository: self.repository.with_cancellation(&cancellation), cancellation }
        });
        Lease { pool: self, handle, is_released: false }
    }

    /// Lets `handle` see a remote's new revisions, and all that another handle has seen. A local
    /// repository rereads its root file for each request anyway.
    pub fn refresh(&self, handle: &Handle) -> Result<()> {
        let (shared, own) = (&self.repository, &handle.repository);
        if shared.path().is_some() {
            return Ok(());
        }
        if self.claim_refresh() {
            shared.refresh()?;
        }
        if (own.branches()?, own.tags()?) != (shared.branches()?, shared.tags()?) {
            own.refresh()?;
        }
        Ok(())
    }

    /// Returns true to one caller in each interval.
    fn claim_refresh(&self) -> bool {
        let mut last_refresh = self.last_refresh.lock();
        let is_due = last_refresh.elapsed() >= REMOTE_REFRESH_INTERVAL;
        if is_due {
            *last_refresh = Instant::now();
        }
        is_due
    }
}

pub(crate) struct Lease<'a> {
    pool: &'a HandlePool,
    pub handle: Handle,
    is_released: bool,
}

impl Lease<'_> {
    /// Returns the handle to the pool. Its request must have ended.
    pub fn release(mut self) {
        self.is_released = true;
        self.pool.idle_handles.lock().push(self.handle.clone());
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.is_released {
            self.handle.cancellation.cancel();
        }
    }
}
