//! Syncing a large file in the background while it grows, so that its final sync is short.

use std::fs::File;
use std::thread::JoinHandle;
use std::{io, panic, thread};

const WRITEBACK_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Writeback {
    unsynced_len: usize,
    thread: Option<JoinHandle<io::Result<()>>>,
    has_failed: bool,
}

impl Writeback {
    /// Records that `file` has grown by `len` bytes. Fails if an earlier sync did.
    pub fn record_append(&mut self, file: &File, len: usize) -> io::Result<()> {
        self.unsynced_len += len;
        let is_idle = self.thread.as_ref().is_none_or(JoinHandle::is_finished);
        if self.unsynced_len >= WRITEBACK_BYTES && is_idle {
            self.wait_for_sync()?;
            let spawn = |file: File| thread::Builder::new().spawn(move || file.sync_data());
            // Without a descriptor or a thread, the final sync does all the work.
            (self.thread, self.unsynced_len) = (file.try_clone().and_then(spawn).ok(), 0);
        }
        Ok(())
    }

    /// The system reports a failed write to one sync only, so the failure is remembered.
    pub fn wait_for_sync(&mut self) -> io::Result<()> {
        if self.has_failed {
            return Err(io::Error::other("an earlier sync failed"));
        }
        let Some(thread) = self.thread.take() else { return Ok(()) };
        let result = thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        result.inspect_err(|_| self.has_failed = true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sync_starts_once_enough_bytes_are_appended() {
        let (file, mut writeback) = (tempfile::tempfile().unwrap(), Writeback::default());
        writeback.record_append(&file, WRITEBACK_BYTES - 1).unwrap();
        assert!(writeback.thread.is_none());
        writeback.record_append(&file, 1).unwrap();
        assert!(writeback.thread.is_some());
        writeback.wait_for_sync().unwrap();
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn failed_sync_fails_every_later_one() {
        // A pipe cannot be synced.
        let file = File::from(std::os::fd::OwnedFd::from(io::pipe().unwrap().1));
        let mut writeback = Writeback::default();
        writeback.record_append(&file, WRITEBACK_BYTES).unwrap();
        assert!(writeback.wait_for_sync().is_err());
        assert!(writeback.wait_for_sync().is_err());
    }
}
