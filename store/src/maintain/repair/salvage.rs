//! Opening a pack without a root file, and finding the intact objects of a corrupted one.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::bytes::{MAX_OBJECT_BYTES, measure_record};
use crate::codec::{self, ModelRef, ModelStore, Object};
use crate::dataset::Dataset;
use crate::error::ignore_corruption;
use crate::pack::{
    CHECKSUM_LEN, ENTRY_LEN, FOOTER_LEN, Location, MemoryIndex, Pack, Prefix, header, prefix,
};
use crate::root::PackInfo;
use crate::storage::Storage;
use crate::{Address, PackId, Result, Revision};

/// How far a scan advances in one buffer. The buffer also contains the longest chunk after that.
const SCAN_STEP_BYTES: u64 = 32 << 20;

/// A file that should be a pack, with the hash of the bytes that it actually has.
#[derive(Debug, Clone)]
pub(super) struct PackFile {
    storage: Arc<dyn Storage>,
    pub name: String,
    pub size: u64,
    pub content_hash: PackId,
}

impl PackFile {
    pub fn read(storage: &Arc<dyn Storage>, name: &str, size: u64) -> Result<PackFile> {
        let (storage, name) = (storage.clone(), name.to_owned());
        let mut file = PackFile { storage, name, size, content_hash: PackId([0xff; 16]) };
        (file.content_hash, _) = file.open_as(size, 0).compute_id()?;
        Ok(file)
    }

    /// Whether its content hashes to the id at the start of its name.
    pub fn is_intact(&self) -> bool {
        self.name.starts_with(&self.content_hash.file_name())
    }

    /// Opens it with the index that its footer describes. An impossible footer gives no entries.
    pub fn open(&self) -> Result<Pack> {
        let Some(index_space) = self.size.checked_sub((header().len() + FOOTER_LEN) as u64) else {
            return Ok(self.open_as(self.size, 0));
        };
        let footer = self.open_as(self.size, 0).read(self.size - FOOTER_LEN as u64, FOOTER_LEN)?;
        let entry_count = u64::from_le_bytes(std::array::from_fn(|index| footer[index]));
        let is_possible = entry_count <= index_space / ENTRY_LEN as u64;
        Ok(self.open_as(self.size, if is_possible { entry_count } else { 0 }))
    }

    /// The id is the content hash, so no hint that names the original pack leads into a
    /// corrupted copy.
    fn open_as(&self, size: u64, objects: u64) -> Pack {
        let info = PackInfo { id: self.content_hash, size, objects, tables: [].into(), days: None };
        Pack::new(&self.storage, info).with_file_name(&self.name)
    }

    /// Opens it with an index of exactly the objects that decode and match their addresses.
    /// `listed` is its entry in the root file, which locates the index if the footer does not.
    pub fn salvage(&self, listed: Option<&PackInfo>) -> Result<Pack> {
        let pack = match listed.filter(|info| info.size <= self.size) {
            Some(info) => self.open_as(info.size, info.objects),
            None => self.open()?,
        };
        let scanner = Scanner { models: ModelStore::default(), pack };
        let mut entries = Vec::new();
        scanner.pack.visit_entries(|prefix, location| entries.push((*prefix, location)))?;
        entries.sort_unstable_by_key(|(_, location)| location.offset);
        let checks = entries.par_iter().map(|(prefix, at)| scanner.check_entry(prefix, *at));
        let checks = checks.collect::<Result<Vec<_>>>()?;

        let (mut index, mut position) = (MemoryIndex::default(), header().len() as u64);
        for ((prefix, location), is_decodable) in entries.into_iter().zip(checks) {
            let Some(is_decodable) = is_decodable else { continue };
            scanner.scan_range(position..location.offset, &mut index)?;
            position = position.max(location.end());
            index.extend(is_decodable.then_some((prefix, (location.offset, location.len))));
        }
        scanner.scan_range(position..scanner.pack.info.size, &mut index)?;
        Ok(scanner.pack.with_memory_index(index))
    }
}

struct Scanner {
    pack: Pack,
    models: ModelStore,
}

impl Scanner {
    /// `None` if the checksum does not match. Otherwise whether the object decodes, which also
    /// depends on its delta base or model.
    fn check_entry(&self, expected: &Prefix, location: Location) -> Result<Option<bool>> {
        let read = self.pack.read(location.offset, location.len as usize);
        let Some(bytes) = ignore_corruption(read)? else { return Ok(None) };
        let Ok(chunk) = self.pack.chunk(&Address::from_prefix(expected), location.offset, &bytes)
        else {
            return Ok(None);
        };
        // With a valid checksum and another address, the entry is corrupted and the chunk is not.
        Ok(match ignore_corruption(Object::decode(&self.models, chunk))? {
            Some(object) => (prefix(&object.compute_address()) == *expected).then_some(true),
            None => Some(false),
        })
    }

    /// Tries each offset of a range that no valid index entry covers as the start of a chunk.
    fn scan_range(&self, range: Range<u64>, index: &mut MemoryIndex) -> Result<()> {
        let mut position = range.start;
        while position < range.end {
            let start = position;
            let buffer_len = (range.end - start).min(SCAN_STEP_BYTES + MAX_OBJECT_BYTES as u64 / 2);
            let buffer = self.pack.read(start, buffer_len as usize)?;
            while position < range.end.min(start + SCAN_STEP_BYTES) {
                match self.parse_chunk(position, &buffer[(position - start) as usize..])? {
                    Some((address, len)) => {
                        index.insert(prefix(&address), (position, len as u32));
                        position += len as u64;
                    }
                    None => position += 1,
                }
            }
        }
        Ok(())
    }

    /// The address and length of the chunk at the start of `bytes`, if an intact one is there.
    fn parse_chunk(&self, offset: u64, bytes: &[u8]) -> Result<Option<(Address, usize)>> {
        let mut io_result = Ok(());
        let count_streams = |model: ModelRef| {
            (model.offset.saturating_add(model.len.into()) <= offset).then_some(())?;
            let model = ignore_corruption(self.models.load(&self.pack, model));
            Some(model.map_err(|error| io_result = Err(error)).ok()??.texts().count())
        };
        let measure_any_record = |bytes: &[u8]| match Revision::is_tagged(bytes) {
            true => measure_record::<Revision>(bytes),
            false => Dataset::measure_record(bytes),
        };
        let len = codec::measure_chunk(bytes, count_streams, measure_any_record);
        io_result?;
        let Some(stored) = len.ok().and_then(|len| bytes.get(..len + CHECKSUM_LEN)) else {
            return Ok(None);
        };
        let chunk = self.pack.unchecked_chunk(offset, &stored[..stored.len() - CHECKSUM_LEN]);
        let object = ignore_corruption(Object::decode(&self.models, chunk))?;
        let address = object.map(|object| object.compute_address());
        let address = address.filter(|address| self.pack.chunk(address, offset, stored).is_ok());
        Ok(address.map(|address| (address, stored.len())))
    }
}
