//! The options of an import.

use std::sync::Arc;

use daybook_cluster::Engine;
use daybook_store::{DayRange, Repository};
use serde::{Deserialize, Serialize};

use super::input::ReadOptions;
use crate::Result;

/// Which stored values are deleted if the input lacks them. Deletion is limited to the stations in
/// the input, the source's tables, and [`Options::days`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replace {
    /// None. The import only adds and overwrites.
    #[default]
    Nothing,
    /// For each station, those between its first and last report in the input.
    BetweenReports,
}

/// The units of the values in a file that does not state them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileUnits {
    /// NOAA's integers, such as tenths of a millimetre.
    Raw,
    /// °C, mm and m/s.
    Metric,
    /// °F, inches and miles per hour.
    Us,
}

impl std::str::FromStr for FileUnits {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<FileUnits, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "raw" => Ok(FileUnits::Raw),
            "metric" => Ok(FileUnits::Metric),
            "us" => Ok(FileUnits::Us),
            _ => Err("expected raw, metric or us"),
        }
    }
}

/// The options of an import. They are serialized for cluster workers, without those that only the
/// coordinator needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// The stations to import. Empty selects all.
    pub stations: Vec<String>,
    /// The days to import.
    pub days: DayRange,
    /// The hourly tables to write: their names, `all` or `core`. The repository keeps this
    /// selection, which is the default of later imports.
    pub variables: Option<Vec<String>>,
    /// The selected tables that are not written, because a user's table has the name. An import
    /// sets this itself.
    pub reserved_tables: Vec<String>,
    /// Which stored values may be deleted. None are if a line was skipped.
    pub replace: Replace,
    /// Whether to accept deletions that a truncated or partial input would also cause: of the last
    /// rows of a station's element, of a whole element or column, or of over 5% of a downloaded
    /// year. Without it, those fail with [`Error::Removals`](crate::Error::Removals).
    pub allow_removals: bool,
    /// The approximate memory limit in bytes. Rows beyond it spill to temporary files.
    pub memory: usize,
    /// The units of GHCN-Daily files. If `None`, a file whose units are uncertain is rejected.
    pub file_units: Option<FileUnits>,
    /// The handling of malformed lines, and the progress counters.
    pub reading: ReadOptions,
    /// The thread count. The default is that of the current rayon pool.
    pub threads: Option<usize>,
    /// Count the changes without committing them.
    pub dry_run: bool,
    /// The revision's message. The default describes the input.
    #[serde(skip)]
    pub message: Option<String>,
    /// A tag for the new revision.
    #[serde(skip)]
    pub tag: Option<String>,
    /// Workers that each read and write a year. `memory` and `threads` then apply per task.
    #[serde(skip)]
    pub cluster: Option<Cluster>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            stations: Vec::new(),
            days: DayRange::ALL,
            variables: None,
            reserved_tables: Vec::new(),
            replace: Replace::Nothing,
            allow_removals: false,
            memory: 2 << 30,
            file_units: None,
            reading: ReadOptions::default(),
            threads: None,
            dry_run: false,
            message: None,
            tag: None,
            cluster: None,
        }
    }
}

impl Options {
    /// The handle for one operation. It is pinned to the current branch, and needs no write access
    /// in a dry run.
    pub(crate) fn bind_repository(&self, repository: &Repository) -> Result<Repository> {
        let pinned = repository.pin_branch()?;
        Ok(if self.dry_run { pinned.for_dry_run() } else { pinned })
    }

    /// Runs `work` on a pool of `threads` threads, or else on the current pool.
    pub fn run_in_thread_pool<T: Send>(
        &self,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        match self.threads {
            Some(threads) => {
                rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(work)
            }
            None => work(),
        }
    }
}

/// Workers, and the storage that they share with this machine.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// The engine that runs the tasks.
    pub engine: Arc<dyn Engine>,
    /// A directory, or an `s3://` or `gs://` URL. The default is the repository's directory.
    pub shared: Option<String>,
}
