//! Cancelling an operation from another thread.

use std::fmt::Debug;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type ResourceSlot = Mutex<Option<Box<dyn Debug + Send + Sync>>>;

/// The error of a cancelled operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the operation was cancelled")]
pub struct Cancelled;

impl From<Cancelled> for io::Error {
    /// Not `ErrorKind::Interrupted`, which `read_exact` and `write_all` retry.
    fn from(cancelled: Cancelled) -> Self {
        io::Error::other(cancelled)
    }
}

/// A cancellation flag that its clones share. It cannot be reset.
#[derive(Debug, Clone, Default)]
pub struct CancellationToken(Arc<State>);

#[derive(Debug, Default)]
struct State {
    is_cancelled: AtomicBool,
    /// The resources to drop on cancellation. Critical sections also hold this mutex.
    resources: Mutex<Vec<Weak<ResourceSlot>>>,
    remaining_checks: Option<AtomicUsize>,
}

/// Owns a resource until it is dropped or its token is cancelled.
#[derive(Debug)]
pub struct ResourceGuard {
    _slot: Arc<ResourceSlot>,
}

impl CancellationToken {
    /// For fault injection in tests: [`check`](Self::check) fails after `check_limit` calls.
    pub fn with_check_limit(check_limit: usize) -> Self {
        Self(Arc::new(State { remaining_checks: Some(check_limit.into()), ..State::default() }))
    }

    /// Sets the flag. When this returns, no critical section is running or will start, and every
    /// resource passed to [`release_on_cancel`](Self::release_on_cancel) has been dropped.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, SeqCst);
        let mut resources = self.0.resources.lock();
        for slot in resources.drain(..).filter_map(|slot| slot.upgrade()) {
            slot.lock().take();
        }
    }

    /// Whether the flag is set.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(SeqCst)
    }

    /// Fails if the flag is set.
    #[inline]
    pub fn check(&self) -> Result<(), Cancelled> {
        if let Some(remaining_checks) = &self.0.remaining_checks
            && remaining_checks.try_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_err()
        {
            self.0.is_cancelled.store(true, SeqCst);
        }
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    /// Runs `operation` entirely before [`cancel`](Self::cancel) returns, or not at all. It is not
    /// reentrant: `operation` may call only `check` and `is_cancelled` on this token.
    pub fn run_critical_section<T>(&self, operation: impl FnOnce() -> T) -> Result<T, Cancelled> {
        let _guard = self.0.resources.lock();
        self.check().map(|()| operation())
    }

    /// Makes [`cancel`](Self::cancel) drop `resource`, such as a file lock, even if its owner is
    /// blocked. If the token is already cancelled, drops it now and fails.
    pub fn release_on_cancel(
        &self,
        resource: Box<dyn Debug + Send + Sync>,
    ) -> Result<ResourceGuard, Cancelled> {
        let mut resources = self.0.resources.lock();
        self.check()?;
        let slot = Arc::new(Mutex::new(Some(resource)));
        resources.retain(|slot| slot.strong_count() > 0);
        resources.push(Arc::downgrade(&slot));
        Ok(ResourceGuard { _slot: slot })
    }
}
