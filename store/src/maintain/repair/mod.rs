//! Recovering from a lost root file and from corrupted or missing packs.
//!
//! [`inventory`] hashes the packs and salvages the intact objects of the others. [`rebuild`]
//! derives a root file if there is none. [`survey`] finds what the revisions need and no source
//! has, and [`reconstruct`] recomputes what it can of that. [`plan`] then copies everything from
//! the first corrupted pack on into one new pack, and replaces the root file.
//!
//! A lost object keeps its link, so reading it fails and no id changes. [`restore`] lets imports
//! supply such objects.

mod branches;
mod files;
mod history;
mod inventory;
mod job;
mod losses;
mod plan;
mod rebuild;
mod reconstruct;
mod reflogs;
mod report;
mod restore;
mod run;
mod salvage;
mod sources;
mod survey;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use daybook_io::CancellationToken;

pub(crate) use self::files::check_no_losses;
use self::files::{quarantine_name, remove_file};
use self::inventory::Inventory;
use self::job::Job;
pub(crate) use self::job::PendingCommit;
pub use self::report::Repaired;
pub(crate) use self::restore::Restoration;
use crate::root::{QUARANTINE_SUFFIX, Root};
use crate::settings::SETTINGS_FILE;
use crate::storage::{Cancellable, LocalStorage, Storage, is_url, open_storage};
use crate::{Error, REPOSITORY_DIRECTORY, Repository, Result, Settings};

const DOWNLOAD_CACHE_DIRECTORY: &str = "ledger";

/// How to repair a repository.
#[derive(Debug, Clone, Default)]
pub struct RepairOptions {
    /// The name or location of the remote to fetch from. By default the configured remote is
    /// used if there is one and it is readable.
    pub remote: Option<String>,
    /// Continue without what is lost: give each affected branch a new revision without the lost
    /// days, and drop the incomplete revisions and their tags.
    pub accept_loss: bool,
    /// The id, or an id prefix, of the latest revision of the current branch. It is used only if
    /// no root file or remote gives that. Several candidates are otherwise [`Error::AmbiguousHead`].
    pub head: Option<String>,
    /// Cancels the repair.
    pub cancellation: CancellationToken,
}

impl Repository {
    /// Repairs the repository in a directory or a bucket, or by default the nearest one at or above
    /// the current directory. It need not be possible to open it. What cannot be restored is in
    /// [`Repaired::losses`].
    ///
    /// ```
    /// # use daybook_store::*;
    /// # let directory = tempfile::tempdir().unwrap();
    /// Repository::init(&directory)?;
    /// let repaired = Repository::repair(Some(directory.path()), &RepairOptions::default())?;
    /// assert_eq!(repaired, Repaired::default());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn repair(location: Option<&Path>, options: &RepairOptions) -> Result<Repaired> {
        let (storage, directory) = find_storage(location)?;
        let storage: Arc<dyn Storage> = Cancellable::new(storage, &options.cancellation);
        let _lock = storage.lock_writers()?;
        let settings = match directory.as_deref().map(Settings::read) {
            Some(Err(error)) if error.is_corruption() => None,
            settings => Some(settings.transpose()?.unwrap_or_default()),
        };
        let open_remote = || {
            let location = match (&settings, options.remote.as_deref()) {
                (Some(settings), name) if directory.is_some() => {
                    if name.is_none() && settings.remotes.is_empty() {
                        return Ok(None);
                    }
                    Repository::without_root(storage.clone(), directory.clone())
                        .remote_location(name)?
                }
                (_, Some(location)) => location.to_owned(),
                (_, None) => return Ok(None),
            };
            Ok(Some(Repository::open_at(&location)?.with_cancellation(&options.cancellation)))
        };
        let defaults = Settings::default();
        let job = Job {
            storage: &storage,
            settings: settings.as_ref().unwrap_or(&defaults),
            is_remote_explicit: options.remote.is_some(),
            accept_loss: options.accept_loss,
            head: options.head.as_deref(),
            pending: None,
        };
        let mut repaired = repair_storage(&job, open_remote)?;
        if settings.is_none() {
            repaired.quarantined_files.push(quarantine_name(&storage, SETTINGS_FILE)?);
            remove_file(&*storage, SETTINGS_FILE)?;
            repaired.is_settings_reset = true;
        }
        if let Some(directory) = directory.filter(|_| !repaired.losses.is_empty()) {
            repaired.quarantined_files.extend(quarantine_download_cache(&directory)?);
        }
        Ok(repaired)
    }

    /// The same for a repository in any storage, which has no settings.
    pub fn repair_in(
        storage: Arc<dyn Storage>,
        remote: Option<&Repository>,
        accept_loss: bool,
        head: Option<&str>,
    ) -> Result<Repaired> {
        let _lock = storage.lock_writers()?;
        let (storage, settings) = (&storage, &Settings::default());
        let job =
            Job { storage, settings, is_remote_explicit: true, accept_loss, head, pending: None };
        repair_storage(&job, || Ok(remote.cloned()))
    }
}

fn repair_storage(
    job: &Job,
    open_remote: impl FnOnce() -> Result<Option<Repository>>,
) -> Result<Repaired> {
    let inventory = Inventory::read(job.storage)?;
    if inventory.is_intact(job.storage)? {
        return Ok(Repaired::default());
    }
    let remote_error = match open_remote() {
        Ok(None) => return job.run(&inventory, None),
        Ok(Some(remote)) => match job.run(&inventory, Some(&remote)) {
            // The local objects have been checked, so the corruption is the remote's.
            Err(error) if error.needs_repair() => error,
            result => return result,
        },
        Err(error) => error,
    };
    if job.is_remote_explicit {
        return Err(remote_error);
    }
    Ok(Repaired { remote_error: Some(remote_error.to_string()), ..job.run(&inventory, None)? })
}

/// The storage of a repository that may be corrupted, and its directory if it is local.
fn find_storage(location: Option<&Path>) -> Result<(Arc<dyn Storage>, Option<PathBuf>)> {
    let check = |storage: Arc<dyn Storage>| match Root::read(&*storage) {
        Err(error) if !error.is_corruption() => Err(error),
        _ => Ok(storage),
    };
    if let Some(url) = location.and_then(Path::to_str).filter(|location| is_url(location)) {
        let nested = format!("{}/{REPOSITORY_DIRECTORY}", url.trim_end_matches('/'));
        return match check(open_storage(&nested)?) {
            Err(Error::NoRepository { .. }) => Ok((check(open_storage(url)?)?, None)),
            storage => Ok((storage?, None)),
        };
    }
    let directory = match location {
        Some(directory) => Repository::find_directory(directory),
        None => Repository::find_directory(&Repository::discover_parent(Path::new("."))?),
    };
    Ok((check(Arc::new(LocalStorage::new(&directory)))?, Some(directory)))
}

/// Downloads skip the files that this cache lists as imported, which include the lost days'.
fn quarantine_download_cache(directory: &Path) -> Result<Option<String>> {
    let time = chrono::Utc::now().timestamp_micros();
    let name = format!("{DOWNLOAD_CACHE_DIRECTORY}.{time}{QUARANTINE_SUFFIX}");
    let cache = directory.join(DOWNLOAD_CACHE_DIRECTORY);
    match fs::rename(&cache, directory.join(&name)) {
        Ok(()) => Ok(Some(name)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::for_path(&cache)(cause)),
    }
}
