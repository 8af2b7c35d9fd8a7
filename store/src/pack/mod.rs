//! Packs: the immutable files that contain every object.
//!
//! ```text
//! pack  = "DAYBPACK" version:u32 chunk* entry* entry-count:u64        little-endian
//! chunk = codec body crc32:u32
//! entry = address[..16] offset:u64 length:u32                        sorted
//! ```
//!
//! A chunk's CRC starts from the first four bytes of its address, so a corrupted index or hint that
//! leads to some other chunk is noticed too.

mod file;
mod output;

use std::sync::Arc;

pub(crate) use self::file::{Chunk, MemoryIndex, Pack};
pub(crate) use self::output::OutputPack;
use crate::{Address, DayRange, PackId};

const MAGIC: &[u8; 8] = b"DAYBPACK";
/// Packs have the same layout in formats 1 and 2.
const VERSION: u32 = 1;
const PREFIX_LEN: usize = 16;
pub(crate) const ENTRY_LEN: usize = PREFIX_LEN + 8 + 4;
pub(crate) const FOOTER_LEN: usize = 8;
pub(crate) const CHECKSUM_LEN: usize = 4;

/// To a codec, the pack that is being written, whose hash is not known yet.
pub(crate) const PENDING_PACK: PackId = PackId([0; 16]);

/// The address that a model's checksum starts from, as it has none of its own.
pub(crate) const NO_ADDRESS: Address = Address([0; 32]);

impl Address {
    /// A zero-padded address, sufficient for a checksum, which uses the first four bytes.
    pub(crate) fn from_prefix(start: &[u8]) -> Address {
        Address(std::array::from_fn(|index| start.get(index).copied().unwrap_or(0)))
    }
}

/// The location of a chunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct Location {
    pub pack: PackId,
    pub offset: u64,
    pub len: u32,
}

impl Location {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.len.into())
    }
}

/// The table and days of an object, which narrow the search for its pack.
#[derive(Debug, Clone, Default)]
pub(crate) struct LookupHint {
    pub table: Option<Arc<str>>,
    pub days: DayRange,
}

/// The pack header.
pub(crate) fn header() -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes()[..]].concat()
}

#[inline]
pub(crate) fn checksum(address: &Address, chunk: &[u8]) -> [u8; CHECKSUM_LEN] {
    if crate::IS_FUZZED {
        return *b"\xfaEND";
    }
    let [a, b, c, d, ..] = address.0;
    let mut hasher = crc32fast::Hasher::new_with_initial(u32::from_le_bytes([a, b, c, d]));
    hasher.update(chunk);
    hasher.finalize().to_le_bytes()
}

/// The address prefix that an index stores.
pub(crate) type Prefix = [u8; PREFIX_LEN];

pub(crate) fn prefix(address: &Address) -> Prefix {
    std::array::from_fn(|index| address.0[index])
}
