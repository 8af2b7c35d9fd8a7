//! Telling a repository that has lost its root file from a location without a repository.

use std::io::ErrorKind;
use std::path::Path;

use super::{BACKUP_FILE, FILE};
use crate::storage::{LocalStorage, Storage};
use crate::{Error, PackId, REPOSITORY_DIRECTORY, Result};

/// Whether `storage` has packs, listed or not, quarantined files, or a backup of the root file.
pub(crate) fn has_data_files(storage: &dyn Storage) -> Result<bool> {
    Ok(list_names(storage)?.iter().any(|name| is_data_file(name)))
}

/// Fails if `storage` has data files and no root file.
pub(crate) fn check_root_not_lost(storage: &dyn Storage) -> Result<()> {
    let names = list_names(storage)?;
    // A concurrent process may have created the repository since the root file was looked for.
    if names.iter().any(|name| is_data_file(name)) && !names.iter().any(|name| name == FILE) {
        return Err(Error::MissingRoot { location: storage.location("") });
    }
    Ok(())
}

/// Whether `directory` itself contains a repository's files, rather than a `.daybook` subdirectory.
pub(crate) fn is_bare_repository(directory: &Path) -> bool {
    !directory.join(REPOSITORY_DIRECTORY).exists()
        && (directory.join(FILE).is_file()
            || has_data_files(&LocalStorage::new(directory)).unwrap_or(false))
}

fn is_data_file(name: &str) -> bool {
    PackId::of_file(name).is_some() || name == BACKUP_FILE || is_quarantined_pack(name)
}

/// The file names, or none where there is no directory or it cannot be listed, as over HTTP.
fn list_names(storage: &dyn Storage) -> Result<Vec<String>> {
    use ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    match storage.list() {
        Ok(files) => Ok(files.into_iter().map(|(name, _)| name).collect()),
        Err(cause) => match cause.kind() {
            NotFound => Ok(Vec::new()),
            PermissionDenied | ReadOnlyFilesystem | Unsupported if storage.is_remote() => {
                Ok(Vec::new())
            }
            _ => Err(Error::Io { file: storage.location(""), cause }),
        },
    }
}

pub(crate) const QUARANTINE_SUFFIX: &str = ".quarantined";

pub(crate) fn is_quarantined_pack(name: &str) -> bool {
    name.contains(".pack.") && name.ends_with(QUARANTINE_SUFFIX)
}
