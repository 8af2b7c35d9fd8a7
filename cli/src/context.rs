//! The global options, and the sessions that they select.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use daybook_api::{CleanupGuard, Error, Message, Result, Session, Severity};
use daybook_cluster::Engine;
use daybook_io::CancellationToken;
use daybook_store::storage::{is_url, local_path};

use crate::arguments::RevisionArgs;
use crate::console::print_stderr;
use crate::engines::Engines;
use crate::error::format_term;
use crate::progress::TransferBar;

/// The options that every command takes.
#[derive(Clone, clap::Args)]
pub struct Context {
    /// The repository, as a directory or a URL [default: the nearest .daybook at or above the current directory]
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 900)]
    pub location: Option<PathBuf>,
    /// The host program's engines for `--scheduler` and `--runner`.
    #[arg(skip)]
    pub engines: Option<Arc<dyn Engines>>,
    #[arg(skip = create_api_context(None))]
    pub api: daybook_api::Context,
}

fn create_api_context(cancellation: Option<CancellationToken>) -> daybook_api::Context {
    let mut context = daybook_api::Context::new(cancellation);
    context.on_notice = Arc::new(|severity, message: Message| {
        let label = if severity == Severity::Note { "note" } else { "warning" };
        print_stderr(format_args!("{label}: {}", message.format(format_term)));
    });
    context
}

impl Context {
    /// Opens the repository that `-C` names, or else the nearest one.
    pub fn open(&self) -> Result<Session> {
        self.api.open(self.location.as_deref())
    }

    /// Like [`Context::open`], at the revision that `--at` names.
    pub fn open_at(&self, at: &RevisionArgs) -> Result<Session> {
        at.revision.iter().try_fold(self.open()?, |session, name| session.at(name))
    }

    /// Like [`Context::open`], but rejects a URL without a request to it.
    pub fn open_local(&self) -> Result<Session> {
        match self.location.as_deref().and_then(Path::to_str).is_some_and(is_url) {
            true => Err(Error::usage("for this command, -C must name a directory")),
            false => self.open(),
        }
    }

    pub fn open_or_init(&self, is_dry_run: bool) -> Result<(Session, CleanupGuard)> {
        self.api.open_or_init(self.location.as_deref(), is_dry_run)
    }

    /// Returns the directory for a new repository.
    pub fn get_directory(&self) -> &Path {
        self.location.as_deref().map_or(Path::new("."), local_path)
    }

    pub fn with_engine(&self, engine: Option<Arc<dyn Engine>>) -> Context {
        let mut context = self.clone();
        context.api.engine = engine;
        context
    }

    /// The bar is cleared when the last clone of the result is dropped.
    pub fn with_transfer_bar(&self, label: &'static str) -> Context {
        let mut context = self.clone();
        context.api.transfer_progress = Arc::new(TransferBar::new(label));
        context
    }

    #[cfg(feature = "sql")]
    pub fn with_cancellation(&self, cancellation: CancellationToken) -> Context {
        Context { api: create_api_context(Some(cancellation)), ..self.clone() }
    }
}
