//! What the caller supplies to an operation besides its request.

use std::sync::Arc;

use daybook_cluster::Engine;
use daybook_importers::Progress;
use daybook_importers::download::DownloadProgress;
use daybook_io::CancellationToken;
use daybook_store::{FORMAT, Repository, UPGRADE_NOTICE};
use parking_lot::Mutex;

use crate::{Message, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Note,
    Warning,
}

/// Cancellation, progress reporting and the cluster of one operation. Clones share them.
#[derive(Clone)]
pub struct Context {
    cancellation: Option<CancellationToken>,
    /// The counters of an import or a scan.
    pub import_progress: Arc<Progress>,
    /// The counters of a download.
    pub download_progress: Arc<DownloadProgress>,
    /// Receives the progress of a clone, a pull or a push.
    pub transfer_progress: Arc<dyn daybook_store::Progress>,
    /// Runs the tasks of an import, a scan or a split. Messages call it `client`.
    pub engine: Option<Arc<dyn Engine>>,
    /// Receives each notice when it arises, such as that a commit is superseded.
    pub on_notice: Arc<dyn Fn(Severity, Message) + Send + Sync>,
    /// Omits paths and URLs from the status and the citation, for a client on another machine.
    pub hides_locations: bool,
    /// The repositories that had an older format when they were opened for writing.
    outdated_repositories: Arc<Mutex<Vec<Repository>>>,
}

impl Default for Context {
    fn default() -> Context {
        Context::new(None)
    }
}

impl Context {
    /// Creates a context whose operations fail once `cancellation` is cancelled.
    pub fn new(cancellation: Option<CancellationToken>) -> Context {
        let progress = cancellation.as_ref().map(Progress::with_cancellation);
        Context {
            cancellation,
            import_progress: Arc::new(progress.unwrap_or_default()),
            download_progress: Arc::default(),
            transfer_progress: Arc::new(()),
            engine: None,
            on_notice: Arc::new(|_, _| {}),
            hides_locations: false,
            outdated_repositories: Arc::default(),
        }
    }

    pub fn cancellation(&self) -> CancellationToken {
        self.cancellation.clone().unwrap_or_default()
    }

    /// Returns a notice for each repository whose format was upgraded by a write in this context.
    pub fn list_upgrade_notices(&self) -> Vec<String> {
        let repositories = self.outdated_repositories.lock();
        let upgraded = repositories.iter().filter(|repository| repository.format() == FORMAT);
        upgraded.map(|repository| format!("{} {UPGRADE_NOTICE}", repository.location())).collect()
    }

    pub(crate) fn watch_format(&self, repository: &Repository) {
        let outdated = (repository.format() < FORMAT).then(|| repository.clone());
        self.outdated_repositories.lock().extend(outdated);
    }

    /// Returns a handle whose I/O fails after cancellation.
    pub(crate) fn bind_cancellation(&self, repository: Repository) -> Repository {
        match &self.cancellation {
            Some(cancellation) => repository.with_cancellation(cancellation),
            None => repository,
        }
    }

    pub(crate) fn check_cancellation(&self) -> Result<()> {
        Ok(self.cancellation().check()?)
    }

    pub(crate) fn notify(&self, severity: Severity, message: impl Into<Message>) {
        (self.on_notice)(severity, message.into());
    }
}
