//! Distributed writes: workers edit days through storage that they share with the coordinator.
//!
//! 1. [`Transaction::slice_snapshot`](crate::Transaction::slice_snapshot) describes those days, and
//!    copies their packs to the shared storage.
//! 2. The worker edits the slice in a [`WorkerTransaction`], which leaves its packs of rows there.
//! 3. [`Transaction::attach`](crate::Transaction::attach) copies those unchanged, and enters
//!    the days of its [`TaskCommit`] in the timelines. It decodes only what has a correction.
//!
//! Packs are content-addressed and each [`TaskCommit`] names its own, so retried tasks cannot
//! conflict.

mod attach;
mod slice;
mod worker;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::attach::TaskCommit;
pub use self::slice::SnapshotSlice;
pub use self::worker::WorkerTransaction;
use super::with_connections;
use crate::bytes::Reader;
use crate::node::{CanonicalRows, Link, Subtree, read_columns};
use crate::objects::{Packs, prefetch};
use crate::pack::Location;
use crate::root::{Contents, Root};
use crate::storage::{RangeCache, Storage};
use crate::{Address, Error, Result};

/// A timeline's entry for one day, in serializable form.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct SerializedDayEntry {
    address: Address,
    summary: Vec<i64>,
    root: SerializedRoot,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum SerializedRoot {
    Stored { level: u8, hint: Option<Location> },
    Inline(Vec<u8>),
}

impl SerializedDayEntry {
    /// `tree` has no dirty nodes. `new_packs` are the pending packs, finished.
    fn new(Subtree { link, summary }: Subtree, new_packs: &[Contents]) -> SerializedDayEntry {
        let root = match &link {
            &Link::Stored { level, hint, .. } => {
                let named = |at: Location| match at.pack.get_pending_index() {
                    Some(index) => Some(Location { pack: new_packs.get(index)?.id, ..at }),
                    None => Some(at),
                };
                SerializedRoot::Stored { level, hint: hint.and_then(named) }
            }
            Link::Inline { rows, run, .. } => {
                let mut bytes = Vec::new();
                CanonicalRows::new(rows, run.start as usize..run.end as usize).write(&mut bytes);
                SerializedRoot::Inline(bytes)
            }
            Link::Dirty(_) => unreachable!("a day is stored before it enters a timeline"),
        };
        SerializedDayEntry { address: link.address(), summary, root }
    }

    fn to_subtree(&self) -> Result<Subtree> {
        let address = self.address;
        let link = match &self.root {
            &SerializedRoot::Stored { level, hint } => Link::Stored { address, level, hint },
            SerializedRoot::Inline(bytes) => {
                let rows = read_columns(&mut Reader(bytes)).map_err(|cause| {
                    Error::InvalidRequest(format!(
                        "inline rows from a worker are corrupted: {cause}"
                    ))
                })?;
                let run = 0..rows.len() as u32;
                Link::Inline { rows: Arc::new(rows), run, address: Some(address) }
            }
        };
        Ok(Subtree { link, summary: self.summary.clone() })
    }
}

/// A pack in the shared storage, and the parts of it that are going to be read.
type PackRanges = (Contents, Vec<Range<u64>>);

/// Opens some packs of the shared storage. Where reads are slow, it first fetches the requested
/// parts in few requests to a directory in `temp_directory`.
fn open_shared(
    shared: &Arc<dyn Storage>,
    requested: &[PackRanges],
    temp_directory: &Path,
) -> Result<Packs> {
    let mut root = Root::default();
    requested.iter().for_each(|(contents, _)| root.add_pack(contents.clone()));
    if !shared.is_remote() || requested.is_empty() {
        return Ok(Packs::new(shared.clone(), root));
    }
    let cache = RangeCache::create_temporary(shared, temp_directory)?;
    let packs = Packs::new(Arc::new(cache), root);
    let all = packs.all();
    let ranges = all
        .iter()
        .zip(requested)
        .flat_map(|(pack, (_, ranges))| ranges.iter().map(move |range| (pack, range.clone())));
    with_connections(|| prefetch(ranges))?;
    Ok(packs)
}
