//! Moving revisions between repositories, and between the branches of one.
//!
//! A remote is another [`Repository`](crate::Repository), whose content is untrusted. A pull has
//! four steps: the revision graph selects the missing revisions; patches or the remote's packs
//! supply their objects, through a cache that lets a transfer resume; [`fetch`] stores and verifies
//! them; and only then does [`merge`] move a branch. A [`push`] uploads packs, and then replaces the
//! remote's root file by compare-and-swap.

mod audit;
mod baseline;
mod branch;
mod distributed;
mod fetch;
#[cfg(test)]
mod invalid_remote_tests;
mod merge;
mod merge_base;
mod names;
mod pull;
mod push;
mod tracking;
mod widen;

use std::io::{self, Read};

pub use self::distributed::{SnapshotSlice, TaskCommit, WorkerTransaction};
pub use self::merge::{MergeKind, Merged, MergedRevision};
pub use self::pull::{Extent, Pulled};
pub use self::push::Pushed;
pub use self::tracking::Fetched;
use crate::maintain::Presence;
use crate::objects::Packs;
use crate::pack::{Location, LookupHint, Pack};
use crate::storage::Storage;
use crate::{Address, Error, PackId, Progress, Result};

/// The number of concurrent network requests.
const CONNECTION_COUNT: usize = 8;
/// The maximum number of attempts of a transfer, if the other side changes concurrently.
const MAX_ATTEMPTS: usize = 8;

/// Runs `work` with enough threads to keep a network busy, however few cores there are.
fn with_connections<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let threads = rayon::current_num_threads().max(CONNECTION_COUNT);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| Error::InvalidRequest(format!("cannot start threads: {cause}")))?
        .install(work)
}

/// Searches only the packs whose tables and days match, since each costs requests on a remote. A
/// false negative only stores an object twice.
fn create_presence_test(
    destination: &Packs,
) -> impl Fn(&Address, Option<Location>, &LookupHint) -> Result<Presence> + Sync {
    |address, _, lookup| {
        let found = destination.find_likely(address, lookup)?;
        Ok(found.map_or(Presence::Missing, |location| Presence::Present(Some(location))))
    }
}

/// Copies a pack unchanged. It is published only if it hashes to its name.
fn copy_pack(pack: &Pack, destination: &dyn Storage, progress: &dyn Progress) -> Result<()> {
    read_pack(pack, destination, progress, |reader| destination.put(pack.file_name(), reader))
}

/// Calls `write` with a reader of `pack` that fails at the end unless it hashes to its name.
fn read_pack<T>(
    pack: &Pack,
    destination: &dyn Storage,
    progress: &dyn Progress,
    write: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> Result<T> {
    let reader = PackReader { pack, progress, hasher: blake3::Hasher::new() };
    write(&mut io::BufReader::with_capacity(1 << 20, reader))
        .map_err(|cause| cause.downcast().unwrap_or_else(destination.wrap_error(pack.file_name())))
}

struct PackReader<'a> {
    pack: &'a Pack,
    progress: &'a dyn Progress,
    hasher: blake3::Hasher,
}

impl Read for PackReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.hasher.count();
        let len = (self.pack.info.size - offset).min(buffer.len() as u64) as usize;
        if len == 0 && PackId::from_hash(self.hasher.finalize()) != self.pack.id() {
            return Err(io::Error::other(Error::HashMismatch { file: self.pack.file() }));
        }
        buffer[..len].copy_from_slice(&self.pack.read(offset, len).map_err(io::Error::other)?);
        self.hasher.update(&buffer[..len]);
        self.progress.advance(len as u64);
        Ok(len)
    }
}
