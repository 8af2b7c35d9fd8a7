//! An open repository, and how one is opened or created.

use std::fs;
use std::path::{Path, PathBuf};

use daybook_results::read::add_computed_tables;
use daybook_store::storage::{CacheOptions, is_url, local_path};
use daybook_store::{Repository, ResolvedDay, RevisionId, Snapshot};
use tempfile::TempDir;

use crate::Term::Parameter;
use crate::message::message;
use crate::{Context, Error, ErrorKind, Result, Severity};

/// A repository on one branch, and the [`Context`] of its operations.
#[derive(Clone)]
pub struct Session {
    /// Stays on its branch, even if another process switches.
    pub(crate) repository: Repository,
    /// If set, reads use this revision and writes are rejected.
    pinned_snapshot: Option<Snapshot>,
    pub context: Context,
}

/// Opens the repository at a path or URL, or else the nearest one. For a local repository this
/// starts no thread, so the process can still fork.
pub fn open_repository(location: Option<&Path>) -> Result<Repository> {
    Ok(match location.map(|path| (path, path.to_str().filter(|text| is_url(text)))) {
        Some((_, Some(url))) => match CacheOptions::from_environment()? {
            Some(options) => Repository::open_at(url)?.with_cache(options),
            None => Repository::open_at(url)?,
        },
        Some((path, None)) => Repository::open(path)?,
        None => Repository::discover(".")?,
    })
}

impl Context {
    /// Starts a session on the result of [`open_repository`].
    pub fn open(&self, location: Option<&Path>) -> Result<Session> {
        Session::new(&open_repository(location)?, self.clone())
    }

    /// Creates an empty repository in `directory`.
    pub fn init(&self, directory: &Path) -> Result<Session> {
        Session::new(&Repository::init(directory)?, self.clone())
    }

    /// Opens a repository for an import, and creates it if there is none. A dry run creates a
    /// temporary one.
    pub fn open_or_init(
        &self,
        location: Option<&Path>,
        is_dry_run: bool,
    ) -> Result<(Session, CleanupGuard)> {
        let mut guard = CleanupGuard::default();
        match self.open(location) {
            Err(error) if error.kind == ErrorKind::NoRepository => {}
            result => return Ok((result?, guard)),
        }
        if is_dry_run {
            let temp_directory = guard.temp_directory.insert(tempfile::tempdir_in(".")?);
            return Ok((self.init(temp_directory.path())?, guard));
        }
        let directory = location.map_or(Path::new("."), local_path);
        let missing = directory.ancestors().take_while(|ancestor| !ancestor.exists());
        guard.new_directories = missing.map(PathBuf::from).collect();
        let session = match self.init(directory) {
            // Another process has just created it.
            Err(error) if error.kind == ErrorKind::RepositoryExists => self.open(location)?,
            result => result?,
        };
        guard.new_repository = Some(session.repository.clone());
        Ok((session, guard))
    }
}

/// When dropped, removes what [`Context::open_or_init`] created, unless a revision was committed.
#[derive(Default)]
pub struct CleanupGuard {
    temp_directory: Option<TempDir>,
    new_repository: Option<Repository>,
    new_directories: Vec<PathBuf>,
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        if let Some(Ok(true)) = self.new_repository.as_ref().map(Repository::remove_if_unused) {
            // A directory that has gained other files is kept.
            let _ = self.new_directories.iter().try_for_each(fs::remove_dir);
        }
    }
}

impl Session {
    /// Starts a session on the current branch, which shares the caches of `repository`.
    pub fn new(repository: &Repository, context: Context) -> Result<Session> {
        Ok(Session { repository: repository.pin_branch()?, pinned_snapshot: None, context })
    }

    /// Makes cancellation also interrupt the repository's I/O and prevent its commits. The session
    /// then has its own caches.
    pub fn with_cancellable_storage(self) -> Session {
        Session { repository: self.context.bind_cancellation(self.repository), ..self }
    }

    /// Pins the session to the revision that `name` refers to.
    pub fn at(self, name: &str) -> Result<Session> {
        Ok(Session { pinned_snapshot: Some(self.repository.at(name)?), ..self })
    }

    /// Pins the session to the revision `id`.
    pub fn at_id(self, id: RevisionId) -> Result<Session> {
        Ok(Session { pinned_snapshot: Some(self.repository.snapshot(id)?), ..self })
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn get_branch(&self) -> Result<String> {
        Ok(self.repository.settings()?.branch)
    }

    /// Returns the revision to read, with a notice if the repository is a partial clone.
    pub(crate) fn get_snapshot(&self) -> Result<Snapshot> {
        let scope = self.repository.scope();
        if !scope.is_whole() {
            self.context.notify(Severity::Note, format!("this partial clone holds only {scope}"));
        }
        let snapshot = self.pinned_snapshot.clone().map_or_else(|| self.repository.head(), Ok)?;
        Ok(add_computed_tables(&snapshot))
    }

    pub(crate) fn get_writable_repository(&self) -> Result<&Repository> {
        if let Some(id) = self.pinned_snapshot.as_ref().and_then(Snapshot::id) {
            let cause =
                format!("this is revision {}, which only reads: open it without ", id.short());
            return Err(Error::failed_precondition(message![cause, Parameter("at")]));
        }
        self.context.watch_format(&self.repository);
        Ok(&self.repository)
    }

    /// Like `get_writable_repository`, for an operation that needs the local settings.
    pub(crate) fn get_local_repository(&self) -> Result<&Repository> {
        let repository = self.get_writable_repository()?;
        let cause = "this operation needs a local repository: clone it first";
        repository.path().map(|_| repository).ok_or_else(|| Error::failed_precondition(cause))
    }

    pub(crate) fn resolve_day(&self, snapshot: &Snapshot, name: &str) -> Result<ResolvedDay> {
        Ok(self.notify_if_superseded(self.repository.resolve_day(snapshot, name)?, Some(name)))
    }

    pub(crate) fn notify_if_superseded(&self, day: ResolvedDay, name: Option<&str>) -> ResolvedDay {
        if let Some(text) = name.and_then(|name| day.note(name)) {
            self.context.notify(Severity::Note, text);
        }
        ResolvedDay { snapshot: add_computed_tables(&day.snapshot), ..day }
    }
}
