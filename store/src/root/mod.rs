//! The root file: the one file of a repository that changes.
//!
//! ```text
//! root = "DAYBOOK\n" format:u32 record crc32:u32        little-endian; the CRC covers all before it
//! ```
//!
//! The record of format 2 is that of format 1, and then a map of named features to their bytes.

mod files;
mod guard;
mod location;
mod names;
mod reflog;
mod scope;
mod segment;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

pub(crate) use self::files::{Contents, IndexFile, PackInfo, PatchFile, is_listable_file};
pub(crate) use self::guard::{
    QUARANTINE_SUFFIX, check_root_not_lost, has_data_files, is_bare_repository, is_quarantined_pack,
};
pub use self::location::check_outside_repository;
pub(crate) use self::names::Names;
pub(crate) use self::reflog::{BRANCH, DELETE_BRANCH, DELETE_TAG, LOST, Reflog};
pub use self::segment::ReflogEntry;
pub(crate) use self::segment::{SEGMENT_LEN, Segment};
use crate::bytes::{Parsed, Reader, decode_record, encode_record, ensure};
use crate::storage::Storage;
use crate::{Day, Error, Malformed, PackId, Result, RevisionId, Scope};

/// The version of the on-disk format that this code writes. It reads every earlier one too.
pub const FORMAT: u32 = 2;

/// What to tell the user when a write has changed
/// [`Repository::format`](crate::Repository::format).
pub const UPGRADE_NOTICE: &str =
    "was upgraded to format 2; older releases of Daybook will ask for an upgrade to open it";

pub(crate) const FILE: &str = "root";
pub(crate) const BACKUP_FILE: &str = "root.backup";
const REFLOG_FEATURE: &str = "reflog";
const REFLOG_TAG: u8 = b'M';
const PRUNED_FEATURE: &str = "pruned";
const PRUNED_TAG: u8 = b'P';
const INDEX_FEATURE: &str = "index";
const INDEX_TAG: u8 = b'I';
const PATCHES_FEATURE: &str = "patches";
const PATCHES_TAG: u8 = b'H';
const RETIRED_FEATURE: &str = "retired";
const RETIRED_TAG: u8 = b'G';
const MAGIC: &[u8; 8] = b"DAYBOOK\n";
const TAG: u8 = b'O';
pub(crate) const MAX_BYTES: u64 = 16 << 20;
const TOO_LONG: Malformed = Malformed("a root file has at most 16 MiB");
/// About 300 kB, which every write copies and every remote read downloads.
const MAX_PRUNED_COUNT: usize = 4096;
const MAX_PACK_BYTES: u64 = 1 << 48;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Root {
    /// Incremented by each change, to detect stale copies.
    pub generation: u64,
    pub branches: BTreeMap<String, RevisionId>,
    pub tags: BTreeMap<String, RevisionId>,
    /// The names that the packs' `tables` index.
    pub tables: Vec<String>,
    /// Oldest first. All that an object refers to is in its own pack or an earlier one.
    pub packs: Vec<PackInfo>,
    /// The tables and days that it contains.
    pub scope: Scope,
    /// The shallow boundary: parents of its revisions that it does not contain.
    pub absent: BTreeSet<RevisionId>,
    /// By the name of a branch, or of a deleted branch or tag.
    #[serde(skip)]
    pub reflogs: BTreeMap<String, Reflog>,
    /// Revisions whose last name was deleted. They stay until `gc`, so that they can be named
    /// again.
    #[serde(skip)]
    pub unnamed: BTreeSet<RevisionId>,
    /// The time and parents of the newest revisions that `gc` has dropped. A correction knows its
    /// revision only by the time, and a merge needs the parents to find its bases.
    #[serde(skip)]
    pub pruned: BTreeMap<RevisionId, (i64, Vec<RevisionId>)>,
    /// The files of the station index. Of one table's, the newest is last.
    #[serde(skip)]
    pub index: Vec<IndexFile>,
    /// The patches of the latest revisions, oldest first.
    #[serde(skip)]
    pub patches: Vec<PatchFile>,
    /// The names of the files that older root files list, each with the time from which it may be
    /// deleted: see [`Storage::grace_period`].
    #[serde(skip)]
    pub retired: BTreeMap<String, i64>,
    /// Whether the file that this was read from has format 1.
    #[serde(skip)]
    pub is_format_1: bool,
}

type Features = BTreeMap<String, Vec<u8>>;

impl Root {
    pub fn read(storage: &dyn Storage) -> Result<Root> {
        match Root::read_file(storage, FILE) {
            Err(error @ Error::NoRepository { .. }) => check_root_not_lost(storage).and(Err(error)),
            result => result,
        }
    }

    /// The copy that the last local writer left. After a crash it may be one change behind.
    pub fn read_backup(storage: &dyn Storage) -> Option<Root> {
        Root::read_file(storage, BACKUP_FILE).ok()
    }

    /// Fails if an older copy has replaced the root file. A further write would let `gc` delete the
    /// later revisions, whose packs only `backup` lists.
    pub fn check_not_rolled_back(
        &self,
        backup: Option<&Root>,
        storage: &dyn Storage,
    ) -> Result<()> {
        let later_packs = backup
            .filter(|backup| backup.generation > self.generation)
            .into_iter()
            .flat_map(|backup| &backup.packs);
        let mut unlisted = later_packs.filter(|pack| self.pack(pack.id).is_none());
        if unlisted.any(|pack| storage.open(&pack.id.file_name()).is_ok()) {
            let cause = Malformed("it is older than root.backup, and lacks later packs");
            return Err(Error::Corrupted { file: storage.location(FILE), offset: 0, cause });
        }
        Ok(())
    }

    fn read_file(storage: &dyn Storage, name: &str) -> Result<Root> {
        let file = storage.location(name);
        let bytes = storage.read(name, MAX_BYTES).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::NoRepository { location: storage.location("") },
            ErrorKind::FileTooLarge => {
                Error::Corrupted { file: file.clone(), offset: MAX_BYTES, cause: TOO_LONG }
            }
            _ => Error::Io { file: file.clone(), cause },
        })?;
        let to_error = |cause| Error::Corrupted { file: file.clone(), offset: 0, cause };
        let (mut root, features): (Root, Features) =
            match unwrap_envelope(&bytes).map_err(to_error)? {
                (1, record) => {
                    let root = decode_record(TAG, record).map_err(to_error)?;
                    (Root { is_format_1: true, ..root }, Features::new())
                }
                (FORMAT, record) => decode_record(TAG, record).map_err(to_error)?,
                (found, _) => return Err(Error::NewerFormat { file, found, supported: FORMAT }),
            };
        for (feature, record) in features {
            match feature.as_str() {
                REFLOG_FEATURE => {
                    (root.reflogs, root.unnamed) =
                        decode_record(REFLOG_TAG, &record).map_err(to_error)?;
                }
                PRUNED_FEATURE => {
                    root.pruned = decode_record(PRUNED_TAG, &record).map_err(to_error)?
                }
                INDEX_FEATURE => {
                    root.index = decode_record(INDEX_TAG, &record).map_err(to_error)?
                }
                PATCHES_FEATURE => {
                    root.patches = decode_record(PATCHES_TAG, &record).map_err(to_error)?
                }
                RETIRED_FEATURE => {
                    root.retired = decode_record(RETIRED_TAG, &record).map_err(to_error)?
                }
                _ => return Err(Error::UnknownFeature { file, feature }),
            }
        }
        root.validate().map_err(to_error)
    }

    fn validate(self) -> Parsed<Root> {
        let ids: BTreeSet<PackId> = self.packs.iter().map(|pack| pack.id).collect();
        ensure(
            ids.len() == self.packs.len() && ids.iter().all(|id| id.get_pending_index().is_none()),
            "a pack id is duplicated or reserved",
        )?;
        let is_possible = |pack: &PackInfo| pack.objects < pack.size && pack.size < MAX_PACK_BYTES;
        ensure(self.packs.iter().all(is_possible), "a pack has an impossible size")?;
        let is_possible = |file: &IndexFile| file.size < MAX_PACK_BYTES;
        ensure(self.index.iter().all(is_possible), "an index file has an impossible size")?;
        let mut indexes = self.packs.iter().flat_map(|pack| &pack.tables);
        ensure(
            indexes.all(|&index| (index as usize) < self.tables.len()),
            "a table is not listed",
        )?;
        let mut names = self.branches.keys().chain(self.tags.keys()).chain(self.reflogs.keys());
        ensure(
            names.all(|name| is_valid_name(name)),
            "a branch or tag has a name that is not allowed",
        )?;
        ensure(
            self.heads().all(|id| !self.absent.contains(&id)),
            "a branch or tag refers to an absent revision",
        )?;
        ensure(
            self.retired.keys().all(|name| is_listable_file(name)),
            "a retired file has a name that is not allowed",
        )?;
        self.reflogs.values().try_for_each(Reflog::check)?;
        Ok(self)
    }

    pub fn format(&self) -> u32 {
        if self.is_format_1 { 1 } else { FORMAT }
    }

    fn to_bytes(&self) -> Vec<u8> {
        let record = if self.is_format_1 {
            encode_record(TAG, self)
        } else {
            let features = [
                (REFLOG_FEATURE, false, encode_record(REFLOG_TAG, &(&self.reflogs, &self.unnamed))),
                (PRUNED_FEATURE, self.pruned.is_empty(), encode_record(PRUNED_TAG, &self.pruned)),
                (INDEX_FEATURE, self.index.is_empty(), encode_record(INDEX_TAG, &self.index)),
                (
                    PATCHES_FEATURE,
                    self.patches.is_empty(),
                    encode_record(PATCHES_TAG, &self.patches),
                ),
                (
                    RETIRED_FEATURE,
                    self.retired.is_empty(),
                    encode_record(RETIRED_TAG, &self.retired),
                ),
            ];
            let features = features.into_iter().filter(|(_, is_empty, _)| !is_empty);
            let features =
                Features::from_iter(features.map(|(name, _, record)| (name.into(), record)));
            encode_record(TAG, &(self, features))
        };
        let mut bytes = [MAGIC, &self.format().to_le_bytes()[..], &record].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Durably replaces the root file, provided that it still equals `previous`.
    pub fn write(&self, storage: &dyn Storage, previous: Option<&Root>) -> Result<()> {
        let bytes = self.to_bytes();
        if bytes.len() as u64 > MAX_BYTES {
            let max_mib = MAX_BYTES >> 20;
            let cause =
                format!("the branches, tags and packs would take over {max_mib} MiB to list");
            return Err(Error::InvalidRequest(cause));
        }
        let write = || {
            let temp_file = storage.create()?;
            temp_file.append(&bytes)?;
            temp_file.sync()?;
            temp_file.replace(FILE, previous.map(Root::to_bytes).as_deref())?;
            storage.sync()
        };
        write().map_err(|cause| match (cause.kind(), previous) {
            (ErrorKind::AlreadyExists, Some(_)) => {
                Error::ConcurrentModification { location: storage.location("") }
            }
            (ErrorKind::AlreadyExists, None) => {
                Error::RepositoryExists { location: storage.location("") }
            }
            _ => Error::Io { file: storage.location(FILE), cause },
        })?;
        if !storage.is_remote() && self.generation > 0 {
            write_backup(storage, &bytes);
        }
        Ok(())
    }

    /// Removes the oldest records of pruned revisions, beyond [`MAX_PRUNED_COUNT`]. Those revisions
    /// are then unknown, like the ones beyond the boundary of a shallow clone.
    pub fn trim_pruned(&mut self) {
        let mut records = Vec::from_iter(self.pruned.iter().map(|(&id, &(time, _))| (time, id)));
        records.sort_unstable();
        for (_, id) in records.into_iter().rev().skip(MAX_PRUNED_COUNT) {
            self.pruned.remove(&id);
        }
    }

    pub fn pack(&self, id: PackId) -> Option<&PackInfo> {
        self.packs.iter().find(|pack| pack.id == id)
    }

    /// One of its packs, as another root file can list it.
    pub fn contents(&self, pack: &PackInfo) -> Contents {
        let tables = pack.tables.iter().map(|&index| self.tables[index as usize].clone()).collect();
        Contents { id: pack.id, size: pack.size, objects: pack.objects, tables, days: pack.days }
    }

    /// Lists a pack as the newest.
    pub fn add_pack(&mut self, contents: Contents) {
        let Contents { id, size, objects, tables, days } = contents;
        let index = |name: String| {
            self.tables.iter().position(|known| *known == name).unwrap_or_else(|| {
                self.tables.push(name);
                self.tables.len() - 1
            }) as u32
        };
        let tables = tables.into_iter().map(index).collect();
        if self.pack(id).is_none() {
            self.packs.push(PackInfo { id, size, objects, tables, days });
        }
    }

    pub fn add_packs(&mut self, packs: impl IntoIterator<Item = Contents>) {
        packs.into_iter().for_each(|contents| self.add_pack(contents));
    }

    /// The names of its packs, index files and patches.
    pub fn list_files(&self) -> BTreeSet<String> {
        let packs = self.packs.iter().map(|pack| pack.id.file_name());
        let patches = self.patches.iter().map(PatchFile::file_name);
        packs.chain(patches).chain(self.index.iter().map(IndexFile::file_name)).collect()
    }

    /// Checks that a new branch or tag may be called `name`. `current` may have no revision yet.
    /// `new_tag` is the revision of a tag, if that revision exists already.
    pub fn check_new_name(
        &self,
        name: &str,
        current: &str,
        new_tag: Option<RevisionId>,
    ) -> Result<()> {
        if !is_valid_name(name) {
            let expected = "a name of letters, digits and -_./ that is not a date or HEAD";
            return Err(Error::invalid_value(name, expected));
        }
        if name == current || self.branches.contains_key(name) || self.tags.contains_key(name) {
            return Err(Error::InvalidRequest(format!(
                "there already is a branch or tag named {name}"
            )));
        }
        self.check_not_deleted_tag(name, new_tag)
    }

    /// The revision of the branch or tag called `name`.
    pub fn find_name(&self, name: &str) -> Option<RevisionId> {
        self.branches.get(name).or(self.tags.get(name)).copied()
    }

    /// The revisions that branches and tags name, branches first.
    pub fn named_heads(&self) -> impl Iterator<Item = RevisionId> + '_ {
        self.branches.values().chain(self.tags.values()).copied()
    }

    /// The revisions that the repository keeps, with their ancestors.
    pub fn heads(&self) -> impl Iterator<Item = RevisionId> + '_ {
        self.named_heads().chain(self.unnamed.iter().copied())
    }
}

/// Packs contain neither names nor reflogs, so `repair` takes those from this copy. The change is
/// committed even if this fails, and no copy is better than a stale one.
fn write_backup(storage: &dyn Storage, bytes: &[u8]) {
    let write = || {
        let temp_file = storage.create()?;
        temp_file.append(bytes)?;
        temp_file.publish(BACKUP_FILE)
    };
    let _ = write().or_else(|_| storage.remove(BACKUP_FILE));
}

fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_./".contains(c);
    let is_reserved = name.parse::<Day>().is_ok() || name.eq_ignore_ascii_case("HEAD");
    name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed) && !is_reserved
}

/// The format and the record. Every later format keeps this envelope.
fn unwrap_envelope(bytes: &[u8]) -> Parsed<(u32, &[u8])> {
    let mut reader = Reader(bytes);
    ensure(reader.bytes(MAGIC.len()) == Ok(MAGIC), "it is not a Daybook root file")?;
    let format = u32::from_le_bytes(reader.array()?);
    let record = reader.bytes(reader.0.len().saturating_sub(4))?;
    let checksum = u32::from_le_bytes(reader.array()?);
    ensure(checksum == crc32fast::hash(&bytes[..bytes.len() - 4]), "its checksum does not match")?;
    Ok((format, record))
}
