//! The immutable files that contain a reflog's older entries.

use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

use crate::bytes::{decode_record, encode_record, ensure};
use crate::storage::Storage;
use crate::{Address, Error, Malformed, Result, RevisionId};

const TAG: u8 = b'L';
const EXTENSION: &str = ".reflog";
/// The number of entries in a segment, and the maximum number in the root file.
pub(crate) const SEGMENT_LEN: usize = 128;

/// One move of a branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReflogEntry {
    /// When it moved, in microseconds since 1970 UTC.
    pub time: i64,
    /// The revision that it moved to. For a deletion and `lost`, the last that it is known to have
    /// had.
    pub revision: RevisionId,
    /// What moved it, such as `import`, `merge` or `pull`.
    pub operation: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Segment {
    /// The hash of the file, and its name.
    address: Address,
    pub first_time: i64,
}

impl Segment {
    pub const MAX_BYTES: u64 = 64 << 10;

    /// Makes the file durable, unless it is one of `stored`.
    pub fn write(
        entries: &[ReflogEntry],
        storage: &dyn Storage,
        stored: &[Segment],
    ) -> Result<Segment> {
        let bytes = encode_record(TAG, &entries);
        let segment = Segment { address: Address::compute(&bytes), first_time: entries[0].time };
        if !stored.contains(&segment) {
            let name = segment.file_name();
            let written = storage.put(&name, &mut &bytes[..]).and_then(|()| storage.sync());
            written.map_err(storage.wrap_error(&name))?;
        }
        Ok(segment)
    }

    pub fn read(&self, storage: &dyn Storage) -> Result<Vec<ReflogEntry>> {
        let file = || storage.location(&self.file_name());
        let corrupted = |cause| Error::Corrupted { file: file(), offset: 0, cause };
        let bytes =
            storage.read(&self.file_name(), Segment::MAX_BYTES).map_err(|cause| {
                match cause.kind() {
                    ErrorKind::NotFound => corrupted(Malformed("the file is missing")),
                    _ => Error::Io { file: file(), cause },
                }
            })?;
        if Address::compute(&bytes) != self.address {
            return Err(Error::HashMismatch { file: file() });
        }
        let entries: Vec<ReflogEntry> = decode_record(TAG, &bytes).map_err(corrupted)?;
        let is_valid = entries.len() == SEGMENT_LEN
            && entries[0].time == self.first_time
            && entries.is_sorted_by_key(|entry| entry.time);
        ensure(is_valid, "a reflog segment does not match the root file").map_err(corrupted)?;
        Ok(entries)
    }

    pub fn copy(&self, source: &dyn Storage, destination: &dyn Storage) -> Result<()> {
        Segment::write(&self.read(source)?, destination, &[]).map(drop)
    }

    pub fn file_name(&self) -> String {
        format!("{}{EXTENSION}", self.address)
    }

    pub fn is_file_name(name: &str) -> bool {
        name.strip_suffix(EXTENSION).and_then(Address::from_hex).is_some()
    }
}
