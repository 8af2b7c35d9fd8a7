//! Counters that another thread can watch while an import runs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use daybook_io::CancellationToken;

use crate::{Error, Result};

/// The progress counters and the cancellation token of an import.
#[derive(Debug, Default)]
pub struct Progress {
    /// Bytes of input, before decompression.
    pub reading: ProgressCounter,
    /// Rows or reports written to the transaction.
    pub storing: ProgressCounter,
    /// Cancelling it makes the import fail with [`Error::Cancelled`].
    pub cancellation: CancellationToken,
}

impl Progress {
    /// Creates counters for an import that `token` can cancel.
    pub fn with_cancellation(token: &CancellationToken) -> Self {
        Self { cancellation: token.clone(), ..Self::default() }
    }

    /// Fails with [`Error::Cancelled`] once the import is cancelled.
    pub fn check(&self) -> Result<()> {
        self.cancellation.check().map_err(|_| Error::Cancelled)
    }
}

/// The work done in one stage, and the work known so far.
#[derive(Debug, Default)]
pub struct ProgressCounter {
    done: AtomicU64,
    total: AtomicU64,
}

impl ProgressCounter {
    /// The work done.
    pub fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    /// The total work, or 0 before the stage begins.
    pub fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }

    /// Adds `amount` to the total.
    pub fn add_total(&self, amount: u64) {
        self.total.fetch_add(amount, Relaxed);
    }

    pub(crate) fn advance(&self, amount: u64) {
        self.done.fetch_add(amount, Relaxed);
    }
}
