//! Reading one pack.

use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};

use blake3::Hasher;
use blake3::hazmat::{HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root};
use daybook_io::par_map_ordered_scoped;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{
    CHECKSUM_LEN, ENTRY_LEN, FOOTER_LEN, Location, PREFIX_LEN, Prefix, checksum, header, prefix,
};
use crate::bytes::{MAX_OBJECT_BYTES, ensure};
use crate::root::PackInfo;
use crate::storage::{Blob, Storage};
use crate::{Address, Error, Malformed, PackId, Result};

/// The number of index entries per read.
const PAGE_ENTRIES: u64 = 128;
const MAX_CACHED_PAGES: usize = 256;

/// The offset and length of each object.
pub(crate) type MemoryIndex = FxHashMap<Prefix, (u64, u32)>;

#[derive(Debug)]
pub(crate) struct Pack {
    pub info: PackInfo,
    file_name: String,
    /// Replaces the stored index in a corrupted pack, and lists only the intact objects.
    memory_index: Option<MemoryIndex>,
    storage: Arc<dyn Storage>,
    /// Opened on first use. A local file then stays readable even if it is deleted.
    blob: OnceLock<Arc<dyn Blob>>,
    /// The index pages that were searched.
    pages: Mutex<FxHashMap<u64, Arc<[u8]>>>,
}

impl Pack {
    pub fn new(storage: &Arc<dyn Storage>, info: PackInfo) -> Pack {
        let (file_name, (memory_index, blob, pages)) = (info.id.file_name(), Default::default());
        Pack { info, file_name, memory_index, storage: storage.clone(), blob, pages }
    }

    pub fn with_file_name(self, file_name: &str) -> Pack {
        Pack { file_name: file_name.to_owned(), ..self }
    }

    pub fn with_memory_index(self, index: MemoryIndex) -> Pack {
        Pack { memory_index: Some(index), ..self }
    }

    /// Whether a hint into it may lead to a corrupted object.
    pub fn is_salvaged(&self) -> bool {
        self.memory_index.is_some()
    }

    /// A pack that is being written to `blob`. It has no index yet.
    pub(super) fn pending(storage: &Arc<dyn Storage>, id: PackId, blob: Arc<dyn Blob>) -> Pack {
        let info = PackInfo { id, size: u64::MAX, objects: 0, tables: [].into(), days: None };
        Pack { blob: blob.into(), ..Pack::new(storage, info) }
    }

    /// A pack in memory, of `chunks` with their checksums.
    pub fn from_chunks(
        storage: &Arc<dyn Storage>,
        id: PackId,
        chunks: impl IntoIterator<Item = (Prefix, Vec<u8>)>,
    ) -> Pack {
        let (mut bytes, mut index) = (Vec::new(), MemoryIndex::default());
        for (prefix, chunk) in chunks {
            index.insert(prefix, (bytes.len() as u64, chunk.len() as u32));
            bytes.extend(chunk);
        }
        Pack::pending(storage, id, Arc::new(MemoryBlob(bytes))).with_memory_index(index)
    }

    pub fn id(&self) -> PackId {
        self.info.id
    }

    pub fn file_name(&self) -> &str {
        &self.file_name
    }

    pub fn file(&self) -> String {
        self.storage.location(&self.file_name)
    }

    pub fn get_request_size(&self) -> u64 {
        self.storage.request_size()
    }

    /// Called when its content proves wrong, so that a later command sees the remote's repair.
    pub fn invalidate_cache(&self) {
        self.storage.invalidate_cache(&self.file_name);
    }

    pub fn wrap_error(&self, offset: u64, cause: Malformed) -> Error {
        self.invalidate_cache();
        Error::Corrupted { file: self.file(), offset, cause }
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        if len > MAX_OBJECT_BYTES {
            return Err(self.wrap_error(offset, Malformed("a chunk is longer than 256 MiB")));
        }
        if offset.saturating_add(len as u64) > self.info.size {
            return Err(self.wrap_error(offset, Malformed("a chunk extends beyond its pack")));
        }
        let read = || match self.blob.get() {
            Some(blob) => blob.read_at(offset, len),
            None => {
                let blob = self.storage.open(&self.file_name)?;
                self.blob.get_or_init(|| blob).read_at(offset, len)
            }
        };
        read().map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => self.wrap_error(offset, Malformed("the file is truncated")),
            _ => Error::Io { file: self.file(), cause },
        })
    }

    /// Checks the bytes that were read from `offset` as the chunk of `address`.
    #[inline]
    pub fn chunk<'a>(
        &'a self,
        address: &Address,
        offset: u64,
        bytes: &'a [u8],
    ) -> Result<Chunk<'a>> {
        match bytes.split_last_chunk::<CHECKSUM_LEN>() {
            Some((bytes @ [_, ..], stored)) if *stored == checksum(address, bytes) => {
                Ok(Chunk { pack: self, offset, bytes })
            }
            _ => Err(self.wrap_error(offset, Malformed("a chunk's checksum does not match"))),
        }
    }

    /// A chunk whose address, and so whose checksum, is known only once it is decoded.
    pub fn unchecked_chunk<'a>(&'a self, offset: u64, bytes: &'a [u8]) -> Chunk<'a> {
        Chunk { pack: self, offset, bytes }
    }

    /// Interpolation search in the index, since addresses are uniformly distributed.
    pub fn find(&self, address: &Address) -> Result<Option<Location>> {
        if let Some(index) = &self.memory_index {
            let entry = index.get(&prefix(address));
            return Ok(entry.map(|&(offset, len)| Location { pack: self.id(), offset, len }));
        }
        let target = u128::from_be_bytes(prefix(address));
        let (mut low, mut high) = (0, self.info.objects.div_ceil(PAGE_ENTRIES));
        let (mut min_key, mut max_key) = (0, u128::MAX);
        for step in 0.. {
            if low == high {
                break;
            }
            // Falling back to bisection bounds the search in a skewed index.
            let fraction =
                if step < 4 { (target - min_key) as f64 / (max_key - min_key) as f64 } else { 0.5 };
            let page = (low + (fraction * (high - low) as f64) as u64).min(high - 1);
            let bytes = self.read_page(page, true)?;
            let entries = bytes.as_chunks::<ENTRY_LEN>().0;
            let key = |entry: &[u8; ENTRY_LEN]| u128::from_be_bytes(read_field(entry, 0));
            match entries.binary_search_by_key(&target, key) {
                Ok(index) => return Ok(Some(self.parse_entry(&entries[index]).1)),
                Err(0) => (high, max_key) = (page, key(&entries[0]).max(target)),
                Err(end) if end == entries.len() => {
                    (low, min_key) = (page + 1, key(&entries[end - 1]).min(target));
                }
                Err(_) => break,
            }
        }
        Ok(None)
    }

    /// Calls `visit` with each index entry's address and location.
    pub fn visit_entries(&self, mut visit: impl FnMut(&Prefix, Location)) -> Result<()> {
        if let Some(index) = &self.memory_index {
            for (prefix, &(offset, len)) in index {
                visit(prefix, Location { pack: self.id(), offset, len });
            }
            return Ok(());
        }
        for page in 0..self.info.objects.div_ceil(PAGE_ENTRIES) {
            for entry in self.read_page(page, self.storage.is_remote())?.as_chunks::<ENTRY_LEN>().0
            {
                let (prefix, location) = self.parse_entry(entry);
                visit(&prefix, location);
            }
        }
        Ok(())
    }

    /// Reads the whole file, and checks that it hashes to its name and is of this format.
    pub fn check_hash(&self) -> Result<()> {
        // A cache must not hide what has happened to the file itself.
        self.invalidate_cache();
        let (id, has_header) = self.compute_id()?;
        if id != self.id() {
            self.invalidate_cache();
            return Err(Error::HashMismatch { file: self.file() });
        }
        ensure(has_header, "it is not a pack of this format")
            .map_err(|cause| self.wrap_error(0, cause))
    }

    /// Hashes the whole file, on all threads. Also returns whether it starts with a pack's header.
    pub fn compute_id(&self) -> Result<(PackId, bool)> {
        // Each block is a subtree of the hash, so its length must be a power of two.
        let block_len = self.get_request_size().clamp(1 << 20, 4 << 20).next_power_of_two();
        let size = self.info.size;
        if size <= block_len {
            let bytes = self.read(0, size as usize)?;
            return Ok((PackId::compute(&bytes), bytes.starts_with(&header())));
        }
        let hash_block = |offset: u64| {
            let bytes = self.read(offset, block_len.min(size - offset) as usize)?;
            let hash = Hasher::new().set_input_offset(offset).update(&bytes).finalize_non_root();
            Ok((hash, bytes.starts_with(&header())))
        };
        let offsets = (0..size).step_by(block_len as usize).map(Ok);
        let (mut hashes, headers): (Vec<_>, Vec<_>) =
            par_map_ordered_scoped(offsets, 4, hash_block).collect::<Result<_>>()?;
        while hashes.len() > 2 {
            let (pairs, unpaired) = hashes.as_chunks();
            let parents = pairs.iter().map(|[a, b]| merge_subtrees_non_root(a, b, Mode::Hash));
            hashes = parents.chain(unpaired.iter().copied()).collect();
        }
        let hash = merge_subtrees_root(&hashes[0], &hashes[1], Mode::Hash);
        Ok((PackId::from_hash(hash), headers[0]))
    }

    fn parse_entry(&self, entry: &[u8; ENTRY_LEN]) -> (Prefix, Location) {
        let offset = u64::from_le_bytes(read_field(entry, PREFIX_LEN));
        let len = u32::from_le_bytes(read_field(entry, PREFIX_LEN + 8));
        (read_field(entry, 0), Location { pack: self.id(), offset, len })
    }

    fn read_page(&self, page: u64, is_cached: bool) -> Result<Arc<[u8]>> {
        let pages = || self.pages.lock();
        if let Some(bytes) = pages().get(&page) {
            return Ok(bytes.clone());
        }
        let remaining_count = self.info.objects - page * PAGE_ENTRIES;
        let offset = remaining_count
            .checked_mul(ENTRY_LEN as u64)
            .and_then(|len| self.info.size.checked_sub(len)?.checked_sub(FOOTER_LEN as u64))
            .ok_or_else(|| self.wrap_error(0, Malformed("the index is larger than its pack")))?;
        let len = remaining_count.min(PAGE_ENTRIES) as usize * ENTRY_LEN;
        let bytes: Arc<[u8]> = self.read(offset, len)?.into();
        if is_cached {
            let mut pages = pages();
            if pages.len() == MAX_CACHED_PAGES {
                pages.clear();
            }
            pages.insert(page, bytes.clone());
        }
        Ok(bytes)
    }
}

#[derive(Debug)]
struct MemoryBlob(Vec<u8>);

impl Blob for MemoryBlob {
    fn read_at(&self, offset: u64, len: usize) -> std::io::Result<Vec<u8>> {
        let bytes = self.0.get(offset as usize..).and_then(|rest| rest.get(..len));
        Ok(bytes.ok_or(ErrorKind::UnexpectedEof)?.to_vec())
    }
}

fn read_field<const N: usize>(entry: &[u8; ENTRY_LEN], start: usize) -> [u8; N] {
    std::array::from_fn(|index| entry[start + index])
}

/// One object's stored bytes, whose checksum has matched.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub pack: &'a Pack,
    offset: u64,
    bytes: &'a [u8],
}

impl<'a> Chunk<'a> {
    #[inline]
    pub fn header(&self) -> u8 {
        self.bytes[0]
    }

    #[inline]
    pub fn stored_body(&self) -> &'a [u8] {
        &self.bytes[1..]
    }

    pub fn wrap_error(&self, cause: Malformed) -> Error {
        self.pack.wrap_error(self.offset, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::LocalStorage;

    #[test]
    fn parallel_hash_equals_serial_hash() {
        let storage: Arc<dyn Storage> = Arc::new(LocalStorage::new(""));
        for size in [0, 9, 1 << 20, (1 << 20) + 1, 2 << 20, 3 << 20, (6 << 20) + 1025] {
            let bytes = Vec::from_iter((0..size).map(|index| (index % 251) as u8));
            let expected = PackId::compute(&bytes);
            let mut pack = Pack::pending(&storage, expected, Arc::new(MemoryBlob(bytes)));
            pack.info.size = size;
            assert_eq!(pack.compute_id().unwrap(), (expected, false), "{size}");
        }
    }
}
