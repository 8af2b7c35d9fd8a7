//! `spec/sharing.md`, "Patches".

use std::fs;
use std::path::Path;

use super::bytes::Input;
use super::packs::{Objects, decompress, strip_crc};
use super::records::{Address, PackId, Prefix, Revision, read_record};
use super::{Coverage, hash, hex};

pub struct PatchFile {
    id: PackId,
    size: usize,
    revision: Address,
    parent: Address,
}

struct Delta {
    address: Prefix,
    bases: Vec<Prefix>,
    length: usize,
    frame: Vec<u8>,
}

impl PatchFile {
    pub fn read(input: &mut Input) -> Self {
        Self {
            id: input.array(),
            size: input.uint(),
            revision: input.array(),
            parent: input.array(),
        }
    }

    /// Checks that each delta decodes to the object that the packs have at its address.
    pub fn check(&self, directory: &Path, objects: &Objects, coverage: &mut Coverage) {
        let file = fs::read(directory.join(format!("{}.patch", hex(&self.id)))).unwrap();
        assert_eq!((&hash(&file)[..16], file.len()), (&self.id[..], self.size));
        assert_eq!(Revision::read(&objects.records[&self.revision]).parents[0], self.parent);
        let deltas = read_record(&file, b'X', |input| input.list(Delta::read));
        assert!(deltas.iter().any(|delta| self.revision.starts_with(&delta.address)));
        // If `gc` has dropped the parent, only an older clone has the bases.
        if objects.records.contains_key(&self.parent) {
            deltas.iter().for_each(|delta| delta.check(objects, coverage));
        }
    }
}

impl Delta {
    fn read(input: &mut Input) -> Self {
        Self {
            address: input.array(),
            bases: input.list(Input::array),
            length: input.uint(),
            frame: input.list(Input::byte),
        }
    }

    fn check(&self, objects: &Objects, coverage: &mut Coverage) {
        assert!(self.bases.len() <= 4, "a delta has {} bases", self.bases.len());
        let bases = self.bases.iter().flat_map(|base| objects.plain_chunks[base].iter().copied());
        let content = decompress(&self.frame, &Vec::from_iter(bases), self.length);
        let chunk = strip_crc(&content, Input(&self.address).fixed(4) as u32);
        assert!(chunk == objects.plain_chunks[&self.address], "a delta differs from its object");
        coverage.record(format!("patch of codec {}", chunk[0]));
        coverage.record(format!("patch with {} bases", self.bases.len()));
    }
}
