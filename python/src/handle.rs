//! An open repository, and the session that each call gets on it.

use std::path::{Path, PathBuf};

use daybook_api::{Context, Result, Session, open_repository};
use daybook_io::CancellationToken;
use daybook_store::storage::is_url;
use daybook_store::{Repository, RevisionId};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::cancellation::{run_cancellable, run_on_worker};
use crate::errors::create_exception;

/// A repository at its latest revision, or pinned to one.
#[pyclass(frozen, module = "daybook._daybook")]
pub struct Handle {
    repository: Repository,
    pinned_revision: Option<RevisionId>,
    /// The cancellable repository of the last [`Access::Eager`] call, which is kept for its caches.
    cached: Mutex<Option<(Repository, CancellationToken)>>,
}

/// How a call uses the repository. Cancellation disables a cancellable repository for good.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// It does little until its rows are read, so it uses the shared repository.
    Lazy,
    /// It reads nothing after it returns, so the next call can reuse its cancellable repository.
    Eager,
    /// It gets a new cancellable repository, which its response may keep.
    Isolated,
    /// Like `Isolated`, and then it invalidates the caches.
    Write,
}

impl Handle {
    fn new(repository: Repository) -> Handle {
        Handle { repository, pinned_revision: None, cached: Mutex::default() }
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Runs `operation` on a worker thread, with a context from `create_context`.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        access: Access,
        create_context: impl FnOnce(&CancellationToken) -> Context,
        operation: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let mut token = CancellationToken::default();
        let repository = match access {
            Access::Eager => match self.cached.lock().take() {
                Some((repository, cached_token)) => {
                    token = cached_token;
                    repository
                }
                None => self.repository.with_cancellation(&token),
            },
            _ => self.repository.clone(),
        };
        let (context, revision) = (create_context(&token), self.pinned_revision);
        let worker_repository = repository.clone();
        let result = run_cancellable(py, &token, move |_| {
            let mut session = Session::new(&worker_repository, context)?;
            if matches!(access, Access::Isolated | Access::Write) {
                session = session.with_cancellable_storage();
            }
            let response = operation(&revision.into_iter().try_fold(session, Session::at_id)?)?;
            // Only a local repository rereads its root for each call.
            if access == Access::Write && worker_repository.path().is_none() {
                worker_repository.refresh()?;
            }
            Ok(response)
        });
        match access {
            Access::Eager if !token.is_cancelled() => {
                *self.cached.lock() = Some((repository, token))
            }
            Access::Write => *self.cached.lock() = None,
            _ => {}
        }
        result
    }
}

#[pymethods]
impl Handle {
    /// The `.daybook` directory or the URL, without credentials.
    #[getter]
    fn location(&self) -> String {
        self.repository.location()
    }

    #[getter]
    fn pinned_revision(&self) -> Option<String> {
        self.pinned_revision.map(|id| id.to_string())
    }

    /// Returns a handle that is pinned to the revision that `name` currently refers to.
    fn at(&self, py: Python<'_>, name: String) -> PyResult<Handle> {
        let repository = self.repository.clone();
        run_on_worker(py, move |_| {
            let id = repository.at(&name)?.id().ok_or(daybook_store::Error::NoRevision)?;
            Ok(Handle { pinned_revision: Some(id), ..Handle::new(repository.ignoring_checkout()) })
        })
    }

    /// Rereads the root of a remote repository.
    fn refresh(&self, py: Python<'_>) -> PyResult<()> {
        let repository = self.repository.clone();
        run_on_worker(py, move |_| Ok(repository.refresh()?))?;
        *self.cached.lock() = None;
        Ok(())
    }
}

/// Opens the repository at an absolute path or a URL, or else the nearest one.
#[pyfunction]
pub fn open(py: Python<'_>, location: Option<PathBuf>) -> PyResult<Handle> {
    let is_remote = location.as_deref().and_then(Path::to_str).is_some_and(is_url);
    let open = move || open_repository(location.as_deref()).map(Handle::new);
    match is_remote {
        true => run_on_worker(py, move |_| open()),
        // This starts no thread, so the process can still fork.
        false => py.detach(open).map_err(|error| create_exception(py, error)),
    }
}

#[pyfunction]
pub fn init(py: Python<'_>, directory: PathBuf) -> PyResult<Handle> {
    run_on_worker(py, move |_| {
        Context::default().init(&directory)?;
        open_repository(Some(&directory)).map(Handle::new)
    })
}
