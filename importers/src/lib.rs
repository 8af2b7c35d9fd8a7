//! Imports NOAA's archives and users' tables into a Daybook repository.
//!
//! [`import`] reads the files of a [`Source`] according to [`Options`], commits them, and returns a
//! [`Summary`]. A caller that writes more tables in the same revision can run its two steps itself:
//! [`Source::read`] returns a [`Staged`] import, and [`Staged::write`] adds it to a transaction.
//!
//! The modules form three layers, and each imports only from those below it:
//!
//! - [`download`] downloads and updates the archives. [`user_table`] imports CSV, Parquet and
//!   Arrow data; it is in this layer because it validates station ids and maintains `stations`.
//! - `noaa` parses the archives and maintains their tables: see [`ghcn`], [`hourly`], [`stations`]
//!   and [`catalog`]. [`scan_ghcn`] parses files without a repository, and [`merge_rules`] keeps
//!   `stations` consistent in a merge.
//! - `ingest` unpacks files into blocks of lines ([`input`]), splits CSV, sorts records by day
//!   within a memory budget, writes them, and decides which stored values an import may delete.

pub mod download;
mod ingest;
mod noaa;
pub mod user_table;

use daybook_cluster::TaskKind;

pub use ingest::error::{Cause, Error, Remedy, Result, SourceLocation};
pub use ingest::input::{self, Input, ReadOptions};
pub use ingest::options::{Cluster, FileUnits, Options, Replace};
pub use ingest::progress::{Progress, ProgressCounter};
pub use ingest::summary::{SUSPENDED_REPLACE_NOTE, SkippedCounts, Summary, UnstoredVariables};
pub use noaa::import::import;
pub use noaa::renaming::{list_station_aliases, resolve_station_ids};
pub use noaa::source::{GhcnScan, Source, scan_ghcn};
pub use noaa::staged::Staged;
pub use noaa::tables::{describe_table, is_noaa_table};
pub use noaa::undo::{merge_rules, revert, rewind};
pub use noaa::{catalog, ghcn, hourly, stations};

/// The task kinds that a worker must register to run imports.
pub const TASKS: [TaskKind; 2] = [noaa::cluster::files::FILES_TASK, download::YEAR_TASK];
