//! The files that repair adds to a repository: quarantined copies, and the record of a loss.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::salvage::PackFile;
use crate::bytes::{decode_record, encode_record};
use crate::root::{Contents, QUARANTINE_SUFFIX};
use crate::storage::Storage;
use crate::{Address, Error, PackId, Result};

const STATE_FILE: &str = "incomplete";
const STATE_TAG: u8 = b'I';
const MAX_STATE_BYTES: u64 = 16 << 20;

/// Gives `file` a second, durable name that no other command reads or deletes, and returns it.
/// The name includes the content hash, so it never replaces other content.
pub(super) fn quarantine_file(storage: &dyn Storage, file: &PackFile) -> Result<String> {
    let name = format!("{}.{}{QUARANTINE_SUFFIX}", file.name, file.content_hash.short());
    let copy = storage.duplicate(&file.name, file.size, &name).and_then(|()| storage.sync());
    copy.map_err(storage.wrap_error(&name)).map(|()| name)
}

/// The same for the file called `name`.
pub(super) fn quarantine_name(storage: &Arc<dyn Storage>, name: &str) -> Result<String> {
    let size = list_files(&**storage)?.get(name).copied().unwrap_or(0);
    quarantine_file(&**storage, &PackFile::read(storage, name, size)?)
}

pub(super) fn remove_file(storage: &dyn Storage, name: &str) -> Result<()> {
    storage.remove(name).and_then(|()| storage.sync()).map_err(storage.wrap_error(name))
}

/// Exists while the listed packs refer to objects that are lost.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct LossState {
    /// The oldest packs, none of which refers to a lost object.
    pub complete_packs: Vec<PackId>,
    pub lost_object_count: u64,
    /// What the root file said of the corrupted and missing packs.
    pub lost_packs: Vec<Contents>,
    /// For each branch, its dataset with the rows that imports have supplied so far.
    pub staged_datasets: BTreeMap<String, Address>,
}

impl LossState {
    /// An unreadable file gives the default, which assumes nothing about any pack.
    pub fn read(storage: &dyn Storage) -> Result<Option<LossState>> {
        match storage.read(STATE_FILE, MAX_STATE_BYTES) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            bytes => {
                let bytes = bytes.map_err(storage.wrap_error(STATE_FILE))?;
                Ok(Some(decode_record(STATE_TAG, &bytes).unwrap_or_default()))
            }
        }
    }

    pub fn write(&self, storage: &dyn Storage) -> Result<()> {
        let result = storage.put(STATE_FILE, &mut &encode_record(STATE_TAG, self)[..]);
        result.and_then(|()| storage.sync()).map_err(storage.wrap_error(STATE_FILE))
    }

    pub fn remove(storage: &dyn Storage) -> Result<()> {
        remove_file(storage, STATE_FILE)
    }
}

/// Fails if a repair has left losses in `storage`, whose packs must then not be published.
pub(crate) fn check_no_losses(storage: &dyn Storage) -> Result<()> {
    if storage.is_remote() || LossState::read(storage)?.is_none() {
        return Ok(());
    }
    Err(Error::Incomplete { location: storage.location("") })
}

/// The size of each file, by name.
pub(super) type FileSizes = BTreeMap<String, u64>;

pub(super) fn list_files(storage: &dyn Storage) -> Result<FileSizes> {
    Ok(storage.list().map_err(storage.wrap_error(""))?.into_iter().collect())
}
