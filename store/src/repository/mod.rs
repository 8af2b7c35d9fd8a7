//! Opening a repository.

mod open;
mod remotes;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use daybook_io::CancellationToken;
use parking_lot::Mutex;

use crate::objects::Packs;
use crate::root::{BACKUP_FILE, Root, check_root_not_lost, has_data_files, is_bare_repository};
use crate::storage::{
    CacheOptions, Cancellable, DryRunStorage, LocalStorage, RangeCache, Storage, is_url,
    local_path, normalize_location,
};
use crate::{
    Author, Error, MAIN_BRANCH, REPOSITORY_DIRECTORY, Result, RevisionId, Scope, Settings, Snapshot,
};

/// A dataset with all its revisions. Clones share one handle, and any thread may use it.
#[derive(Debug, Clone)]
pub struct Repository(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    packs: Arc<Packs>,
    path: Option<PathBuf>,
    /// The settings of a repository that has no local directory to store them in.
    settings: Arc<Mutex<Settings>>,
    author: OnceLock<Author>,
    cancellation: Option<CancellationToken>,
    ignores_checkout: bool,
    pinned_branch: Option<String>,
    /// The time of the next revision, if that is not the present.
    revision_time: Option<Arc<AtomicI64>>,
}

impl Shared {
    fn duplicate(&self) -> Shared {
        Shared {
            packs: self.packs.clone(),
            path: self.path.clone(),
            settings: self.settings.clone(),
            author: OnceLock::new(),
            cancellation: self.cancellation.clone(),
            ignores_checkout: self.ignores_checkout,
            pinned_branch: self.pinned_branch.clone(),
            revision_time: self.revision_time.clone(),
        }
    }
}

impl Repository {
    /// Creates an empty repository in `dir`, and `dir` itself if it is missing.
    pub fn init(dir: impl AsRef<Path>) -> Result<Repository> {
        if let Some(url) = dir.as_ref().to_str().filter(|dir| is_url(dir)) {
            return Err(Error::invalid_value(&normalize_location(url)?, "a directory"));
        }
        if is_bare_repository(local_path(&dir)) {
            check_root_not_lost(&LocalStorage::new(local_path(&dir)))?;
        }
        Repository::init_directory(local_path(&dir).join(REPOSITORY_DIRECTORY), false)
    }

    /// Creates an empty repository whose files are directly in `path`.
    pub(crate) fn init_directory(path: PathBuf, is_published: bool) -> Result<Repository> {
        let create = || {
            fs::create_dir_all(&path)?;
            LocalStorage::new(path.join("..")).sync()
        };
        create().map_err(Error::for_path(&path))?;
        let storage = LocalStorage::new(&path).with_published(is_published);
        Repository::create(Arc::new(storage), Some(path))
    }

    /// Opens the repository in `dir`, which may also be the `.daybook` directory itself.
    pub fn open(dir: impl AsRef<Path>) -> Result<Repository> {
        Repository::open_directory(dir.as_ref(), false)
    }

    /// A repository without a `.daybook` directory was made by a push, and so is published too.
    pub(crate) fn open_directory(dir: &Path, is_published: bool) -> Result<Repository> {
        let path = Repository::find_directory(dir);
        let is_published = is_published || !path.ends_with(REPOSITORY_DIRECTORY);
        let storage = Arc::new(LocalStorage::new(&path).with_published(is_published));
        Ok(Repository::new(Root::read(&*storage)?, storage, Some(path)))
    }

    /// The directory that has the files of the repository in `dir`.
    pub(crate) fn find_directory(dir: &Path) -> PathBuf {
        let dir = local_path(dir);
        if is_bare_repository(dir) { dir.to_owned() } else { dir.join(REPOSITORY_DIRECTORY) }
    }

    /// Opens the nearest repository at or above `dir`.
    pub fn discover(dir: impl AsRef<Path>) -> Result<Repository> {
        Repository::open(Repository::discover_parent(dir.as_ref())?)
    }

    /// The nearest directory at or above `dir` that has a `.daybook` directory, or that a push made.
    pub(crate) fn discover_parent(dir: &Path) -> Result<PathBuf> {
        let absolute = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let has_repository = |dir: &&Path| {
            dir.join(REPOSITORY_DIRECTORY).is_dir() || dir.join(BACKUP_FILE).is_file()
        };
        match absolute.ancestors().find(has_repository) {
            Some(dir) => Ok(dir.to_owned()),
            None => {
                Err(Error::NoRepository { location: format!("{} or above", absolute.display()) })
            }
        }
    }

    /// Creates an empty repository in `storage`.
    pub fn init_in(storage: Arc<dyn Storage>) -> Result<Repository> {
        Repository::create(storage, None)
    }

    /// Opens the repository in any storage. Its settings last only as long as the handle.
    pub fn open_in(storage: Arc<dyn Storage>) -> Result<Repository> {
        Ok(Repository::new(Root::read(&*storage)?, storage, None))
    }

    fn create(storage: Arc<dyn Storage>, path: Option<PathBuf>) -> Result<Repository> {
        let _lock = storage.lock_writers()?;
        if let Err(error) = Root::read(&*storage)
            && !matches!(error, Error::NoRepository { .. })
        {
            return Err(error);
        }
        let root = Root::default();
        root.write(&*storage, None)?;
        Ok(Repository::new(root, storage, path))
    }

    /// A handle for the settings of a repository whose root file may be unreadable.
    pub(crate) fn without_root(storage: Arc<dyn Storage>, path: Option<PathBuf>) -> Repository {
        Repository::new(Root::default(), storage, path)
    }

    fn new(root: Root, storage: Arc<dyn Storage>, path: Option<PathBuf>) -> Repository {
        let packs = Arc::new(Packs::new(storage, root));
        Repository(Arc::new(Shared {
            packs,
            path,
            settings: Arc::default(),
            author: OnceLock::new(),
            cancellation: None,
            ignores_checkout: false,
            pinned_branch: None,
            revision_time: None,
        }))
    }

    /// A new handle on the same repository, whose operations fail once `token` is cancelled. When
    /// `cancel` returns, the handle can no longer commit, and its writers' lock is released.
    pub fn with_cancellation(&self, token: &CancellationToken) -> Repository {
        let storage = Cancellable::new(self.packs().storage().clone(), token);
        let packs = Arc::new(Packs::new(storage, Root::clone(&self.packs().root())));
        Repository(Arc::new(Shared {
            packs,
            cancellation: Some(token.clone()),
            ..self.0.duplicate()
        }))
    }

    /// A new handle on a remote repository that keeps what it reads in a cache on disk. The root
    /// file is not cached, and objects are checked as if they had been fetched.
    pub fn with_cache(&self, options: CacheOptions) -> Repository {
        let storage = Arc::new(RangeCache::open_shared(self.packs().storage(), options));
        let packs = Arc::new(Packs::new(storage, Root::clone(&self.packs().root())));
        Repository(Arc::new(Shared { packs, ..self.0.duplicate() }))
    }

    /// A handle for which `HEAD` is the latest day, whichever is checked out.
    pub fn ignoring_checkout(&self) -> Repository {
        Repository(Arc::new(Shared { ignores_checkout: true, ..self.0.duplicate() }))
    }

    /// A handle that stays on the current branch, even if another process switches branches.
    pub fn pin_branch(&self) -> Result<Repository> {
        self.root()?;
        let pinned_branch = Some(self.settings()?.branch);
        Ok(Repository(Arc::new(Shared { pinned_branch, ..self.0.duplicate() })))
    }

    /// A handle that stays on the existing branch `name`.
    pub fn with_branch(&self, name: &str) -> Result<Repository> {
        let branches = self.branches()?;
        if !branches.contains_key(name) {
            return Err(Error::unknown("branch", name, branches.keys()));
        }
        let pinned_branch = Some(name.to_owned());
        Ok(Repository(Arc::new(Shared { pinned_branch, ..self.0.duplicate() })))
    }

    /// A handle whose first transaction is dated to `time`, in microseconds since 1970 UTC, and
    /// each later one a microsecond later. They fail unless that is after the branch's last move.
    pub fn with_revision_time(&self, time: i64) -> Repository {
        let revision_time = Some(Arc::new(AtomicI64::new(time)));
        Repository(Arc::new(Shared { revision_time, ..self.0.duplicate() }))
    }

    pub(crate) fn take_revision_time(&self) -> Option<i64> {
        self.0.revision_time.as_ref().map(|time| time.fetch_add(1, Ordering::Relaxed))
    }

    /// A handle whose transactions take no lock and cannot be committed, and so need no
    /// permission to write to the repository.
    pub fn for_dry_run(&self) -> Repository {
        let (repository, root) = (self.packs().storage().clone(), self.packs().root());
        let storage =
            DryRunStorage::new(repository, LocalStorage::for_temp_files(self.temp_directory()));
        let packs = Arc::new(Packs::new(Arc::new(storage), Root::clone(&root)));
        Repository(Arc::new(Shared { packs, ..self.0.duplicate() }))
    }

    /// The directory for large temporary files: the repository's if it is writable, since the
    /// system's may be in memory.
    pub fn temp_directory(&self) -> PathBuf {
        let writable = self.path().filter(|path| tempfile::tempfile_in(path).is_ok());
        writable.map_or_else(std::env::temp_dir, Path::to_owned)
    }

    /// This repository, with the cancellation token of `other`, if it has one.
    pub(crate) fn with_cancellation_of(&self, other: &Repository) -> Repository {
        other
            .0
            .cancellation
            .as_ref()
            .map_or_else(|| self.clone(), |token| self.with_cancellation(token))
    }

    /// Deletes the `.daybook` directory if nothing was ever written to it and no writer has the
    /// lock, and returns whether it did.
    pub fn remove_if_unused(&self) -> Result<bool> {
        let path = self.path().filter(|path| path.ends_with(REPOSITORY_DIRECTORY));
        let Some(path) = path else { return Ok(false) };
        let failure = |cause| Error::Io { file: self.location(), cause };
        let directory = LocalStorage::new(path);
        let Some(_lock) = directory.try_lock().map_err(failure)? else { return Ok(false) };
        let is_unused = Root::read(&directory)? == Root::default() && !has_data_files(&directory)?;
        if is_unused {
            fs::remove_dir_all(path).map_err(failure)?;
        }
        Ok(is_unused)
    }

    /// The directory of its files, if it is a local one: `.daybook`, unless a push made it.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// Its path or URL, for messages.
    pub fn location(&self) -> String {
        self.packs().storage().location("")
    }

    pub(crate) fn packs(&self) -> &Arc<Packs> {
        &self.0.packs
    }

    /// The current root file. A remote's is fetched only by [`Repository::refresh`].
    pub(crate) fn root(&self) -> Result<Arc<Root>> {
        let packs = self.packs();
        if packs.storage().is_remote() { Ok(packs.root()) } else { packs.reload() }
    }

    /// Reloads the root file, to see a remote's new revisions.
    pub fn refresh(&self) -> Result<()> {
        self.packs().reload().map(drop)
    }

    /// The total size of its packs, in bytes.
    pub fn size(&self) -> Result<u64> {
        Ok(self.root()?.packs.iter().fold(0, |sum, pack| pack.size.saturating_add(sum)))
    }

    /// The tables and days that it contains: all, unless it is a partial clone.
    pub fn scope(&self) -> Scope {
        self.packs().root().scope.clone()
    }

    /// The format of its root file, as last read or written. The first write makes it
    /// [`FORMAT`](crate::FORMAT).
    pub fn format(&self) -> u32 {
        self.packs().root().format()
    }

    /// Each branch's latest revision. A branch appears with its first revision.
    pub fn branches(&self) -> Result<BTreeMap<String, RevisionId>> {
        Ok(self.root()?.branches.clone())
    }

    /// The revision that each tag names.
    pub fn tags(&self) -> Result<BTreeMap<String, RevisionId>> {
        Ok(self.root()?.tags.clone())
    }

    /// The latest revision of the current branch.
    pub fn head(&self) -> Result<Snapshot> {
        let id = self.root()?.branches.get(&self.settings()?.branch).copied();
        Snapshot::load_named(self.packs(), id)
    }

    /// One revision, by its id.
    pub fn snapshot(&self, id: RevisionId) -> Result<Snapshot> {
        Snapshot::load(self.packs(), Some(id))
    }

    /// The local settings.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = match self.path() {
            Some(path) => Settings::read(path)?,
            None => self.0.settings.lock().clone(),
        };
        // Without `main`, default to the first branch, so that a remote does not appear empty.
        let branches = &self.packs().root().branches;
        if settings.branch == MAIN_BRANCH && !branches.contains_key(MAIN_BRANCH) {
            branches.keys().take(1).for_each(|first| settings.branch.clone_from(first));
        }
        if let Some(pinned) = self.0.pinned_branch.clone().filter(|name| *name != settings.branch) {
            (settings.branch, settings.checked_out) = (pinned, None);
        }
        settings.checked_out.take_if(|_| self.0.ignores_checkout);
        Ok(settings)
    }

    /// Changes the local settings. This does not wait for a running import.
    pub fn change_settings(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        let mut settings = self.0.settings.lock();
        let Some(path) = self.path() else {
            change(&mut settings);
            return Ok(());
        };
        let _lock = Settings::lock(path)?;
        *settings = Settings::read(path)?;
        change(&mut settings);
        settings.write(path)
    }

    /// The author of this handle's revisions: see [`Settings::resolve_author`].
    pub fn author(&self) -> Result<&Author> {
        let settings = self.settings()?;
        Ok(self.0.author.get_or_init(|| settings.resolve_author()))
    }
}
