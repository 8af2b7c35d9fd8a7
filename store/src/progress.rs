//! The progress of a transfer.

/// Receives the progress of a transfer, from any thread. `()` ignores it.
pub trait Progress: Send + Sync {
    /// The transfer is about to move this many bytes. Of parts of packs, it is an estimate.
    fn start(&self, _bytes: u64, _is_exact: bool) {}

    /// This many more have been moved.
    fn advance(&self, _bytes: u64) {}

    /// The download is complete, and verification has started.
    fn verifying(&self) {}
}

impl Progress for () {}
