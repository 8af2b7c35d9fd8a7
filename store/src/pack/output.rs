//! One pack that is being written.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use super::{
    CHECKSUM_LEN, ENTRY_LEN, FOOTER_LEN, Location, LookupHint, Pack, Prefix, checksum, header,
    prefix,
};
use crate::root::Contents;
use crate::storage::{Storage, TempFile};
use crate::{Address, DayRange, PackId};

const FLUSH_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct OutputPack {
    /// Until it is sealed, the id is provisional, and the size is that of the flushed bytes.
    pub contents: Contents,
    /// Reads the flushed bytes.
    pub reader: Arc<Pack>,
    temp_file: Arc<dyn TempFile>,
    buffer: Vec<u8>,
    /// Set after a failed write, which leaves the file's content unknown.
    is_poisoned: bool,
    hasher: blake3::Hasher,
    entries: Vec<(Prefix, u64, u32)>,
}

impl OutputPack {
    /// Creates the writer's pack number `index`.
    pub fn create(storage: &Arc<dyn Storage>, index: usize, has_nonce: bool) -> io::Result<Self> {
        let (temp_file, id, mut buffer) =
            (storage.create()?, PackId::from_pending_index(index), header());
        if has_nonce {
            // A forked process inherits the keys of `RandomState`.
            let seed = (std::process::id(), SystemTime::now());
            buffer.extend((0..2).flat_map(|_| RandomState::new().hash_one(seed).to_le_bytes()));
        }
        Ok(OutputPack {
            contents: Contents { id, size: 0, objects: 0, tables: BTreeSet::new(), days: None },
            reader: Arc::new(Pack::pending(storage, id, temp_file.clone())),
            temp_file,
            buffer,
            is_poisoned: false,
            hasher: blake3::Hasher::new(),
            entries: Vec::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Its final size, if it gets one more object whose chunk has `chunk_len` bytes.
    pub fn predict_size(&self, chunk_len: usize) -> u64 {
        let index_len = (self.entries.len() + 1) * ENTRY_LEN + FOOTER_LEN;
        self.contents.size + (self.buffer.len() + chunk_len + CHECKSUM_LEN + index_len) as u64
    }

    /// Lists a table and days as its own, even if another table has stored equal nodes first.
    pub fn record_lookup(&mut self, lookup: &LookupHint) {
        let Contents { tables, days, .. } = &mut self.contents;
        if let Some(table) = lookup.table.as_deref().filter(|&table| !tables.contains(table)) {
            tables.insert(table.to_owned());
        }
        if lookup.days != DayRange::ALL {
            *days = Some(days.map_or(lookup.days, |days| days.cover(lookup.days)));
        }
    }

    /// Adds a chunk and its checksum, without an index entry.
    pub fn append_chunk(&mut self, address: &Address, chunk: &[u8]) -> Location {
        let offset = self.contents.size + self.buffer.len() as u64;
        self.buffer.extend_from_slice(chunk);
        self.buffer.extend(checksum(address, chunk));
        Location { pack: self.contents.id, offset, len: (chunk.len() + CHECKSUM_LEN) as u32 }
    }

    pub fn append_object(
        &mut self,
        address: &Address,
        chunk: &[u8],
        is_listed: bool,
    ) -> io::Result<Location> {
        let location = self.append_chunk(address, chunk);
        self.entries.extend(is_listed.then_some((prefix(address), location.offset, location.len)));
        if self.buffer.len() >= FLUSH_BYTES {
            self.flush()?;
        }
        Ok(location)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.is_poisoned, true) {
            return Err(io::Error::other("an earlier write failed"));
        }
        self.temp_file.append(&self.buffer)?;
        self.hasher.update(&self.buffer);
        self.contents.size += self.buffer.len() as u64;
        self.buffer.clear();
        self.is_poisoned = false;
        Ok(())
    }

    /// Writes the index, and computes the final id. Nothing may be added afterwards.
    pub fn seal(&mut self) -> io::Result<()> {
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_unstable_by_key(|(prefix, ..)| u128::from_be_bytes(*prefix));
        for entries in entries.chunks(FLUSH_BYTES / ENTRY_LEN) {
            self.flush()?;
            for (prefix, offset, len) in entries {
                self.buffer
                    .extend(prefix.iter().chain(&offset.to_le_bytes()).chain(&len.to_le_bytes()));
            }
        }
        self.contents.objects = entries.len() as u64;
        self.buffer.extend(self.contents.objects.to_le_bytes());
        self.flush()?;
        self.buffer = Vec::new();
        self.contents.id = PackId::from_hash(self.hasher.finalize());
        Ok(())
    }

    pub fn publish(&self, name: &str) -> io::Result<()> {
        self.temp_file.sync()?;
        self.temp_file.publish(name)
    }
}
