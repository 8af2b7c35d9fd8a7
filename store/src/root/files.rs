//! The immutable files that a root file lists: packs, index files and patches.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Address, DayRange, PackId, RevisionId};

const INDEX_EXTENSION: &str = ".index";
const PATCH_EXTENSION: &str = ".patch";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PackInfo {
    pub id: PackId,
    pub size: u64,
    /// The number of entries in its index.
    pub objects: u64,
    /// The tables and days of its nodes. They only decide which packs a search tries first.
    pub tables: BTreeSet<u32>,
    pub days: Option<DayRange>,
}

/// The metadata of a finished pack, for the root file.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Contents {
    pub id: PackId,
    pub size: u64,
    pub objects: u64,
    pub tables: BTreeSet<String>,
    pub days: Option<DayRange>,
}

/// An index file, as the root file lists it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexFile {
    pub table: String,
    pub id: PackId,
    pub size: u64,
    pub object_count: u64,
    /// The revision that it was built from, and that revision's time.
    pub revision: RevisionId,
    pub time: i64,
    /// The table's schema id and timeline root in that revision.
    pub schema: Address,
    pub timeline: Address,
    pub days: DayRange,
    /// The address of the record that lists its timeline leaves.
    pub coverage: Address,
    /// The directory's root: address, level, offset and length.
    pub directory: (Address, u8, u64, u32),
}

impl IndexFile {
    pub fn file_name(&self) -> String {
        IndexFile::format_file_name(&self.id)
    }

    pub fn format_file_name(id: &PackId) -> String {
        format!("{id}{INDEX_EXTENSION}")
    }

    pub fn is_file_name(name: &str) -> bool {
        name.strip_suffix(INDEX_EXTENSION).and_then(PackId::from_hex).is_some()
    }
}

/// A patch, as the root file lists it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PatchFile {
    /// The first half of the file's hash.
    pub id: PackId,
    pub size: u64,
    pub revision: RevisionId,
    pub parent: RevisionId,
}

impl PatchFile {
    pub fn file_name(&self) -> String {
        format!("{}{PATCH_EXTENSION}", self.id)
    }

    pub fn is_file_name(name: &str) -> bool {
        name.strip_suffix(PATCH_EXTENSION).and_then(PackId::from_hex).is_some()
    }
}

/// Whether [`Root::list_files`](super::Root::list_files) can return `name`.
pub(crate) fn is_listable_file(name: &str) -> bool {
    PackId::of_file(name).is_some()
        || IndexFile::is_file_name(name)
        || PatchFile::is_file_name(name)
}
