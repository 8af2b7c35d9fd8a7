//! Daybook's engine: a content-addressed, versioned store of daily rows. It is domain-independent.
//!
//! It has two time axes. A [`Commit`] is one observation day, and its id depends on the data alone.
//! A [`Revision`] is one state of the whole dataset, with an author, a time and a message. Changing
//! a past day gives that day and all later ones new commit ids in one new revision, and the old
//! revision stays readable.
//!
//! - A [`Repository`] is a directory of immutable packs and one root file, in any [`storage`].
//! - A [`Snapshot`] is one revision. It has [`Table`]s, which have a [`Partition`] of rows for each
//!   day.
//! - [`Table::scan`], [`Table::top`] and [`Partition::diff`] give [`Rows`], which are columnar.
//! - A [`Transaction`] makes the next revision. It edits the source's rows, applies [`Correction`]s
//!   to them, rewinds, reverts and merges.
//! - [`Repository::clone_to`], [`Repository::pull`] and [`Repository::push`] move revisions between
//!   repositories. A partial clone contains only its [`Scope`].
//! - A [`SnapshotSlice`] lets a cluster worker edit some days, and return a [`TaskCommit`].
//!
//! ```
//! use daybook_store::*;
//!
//! # let dir = tempfile::tempdir().unwrap();
//! let repo = Repository::init(&dir)?;
//! let mm = Kind::Decimal { scale: 1 };
//! let columns = vec![Column::new("station", Kind::Text), Column::new("value", mm).summarised()];
//! let schema = Schema::new(columns, 1, 1024)?;
//! let days: [Day; 2] = ["1950-06-01".parse()?, "1950-06-02".parse()?];
//!
//! let write = |days: &[Day], value: &str| {
//!     let tx = repo.begin()?;
//!     tx.ensure_table("rain", Cadence::Daily, &schema)?;
//!     let row = ["ROOF".into(), mm.parse(value)?];
//!     tx.edit_days("rain", days, |_, _| Ok::<_, Error>(Changes::upsert(schema.rows(&[&row]))))?;
//!     tx.commit("Read the gauge")
//! };
//! let first = write(&days, "12.5")?;
//! let second = write(&days[..1], "1.2")?;
//! assert_eq!(second.replay.replayed, 2);
//! assert_ne!(second.head, first.head);
//!
//! let before = repo.at("main~1")?.table("rain")?.on(days[0])?.rows(&KeyFilter::all())?;
//! assert_eq!(mm.format(&before.columns[1].value(0)), "12.5");
//! # Ok::<(), Error>(())
//! ```

mod bytes;
mod codec;
mod commit;
mod correct;
mod data;
mod dataset;
mod day;
mod error;
mod id;
mod index;
#[cfg(test)]
mod invalid_root_tests;
mod maintain;
mod merge;
mod node;
mod objects;
mod pack;
mod patch;
mod progress;
mod published;
mod read;
mod reflog;
mod repository;
mod resolve;
mod revision;
mod root;
mod scope;
mod settings;
pub mod storage;
mod sync;
mod table;
mod tags;
mod tree;
mod write;
mod writer;

pub use bytes::Malformed;
pub use commit::{Commit, Commits};
pub use correct::{
    Adjustment, Correction, CorrectionOrigin, Method, Override, OverrideAction, Ratio,
    ShadowedChange, Version,
};
pub use data::{
    Cadence, Column, ColumnVector, Derivation, Function, KeyFilter, Kind, NULL, Row, Rows, Schema,
    StringDictionary, Value, cell_to_float, float_to_cell,
};
pub use dataset::CORRECTIONS;
pub use day::{Day, DayRange, MICROS_PER_DAY, MICROS_PER_HOUR};
pub use error::{Conflict, Conflicts, Error, Loss, LossKind, Result, Side, Suggestions};
pub use id::{Address, CommitId, PackId, RevisionId};
pub use index::IndexOptions;
pub use maintain::{GcOptions, GcReport, Problem, RepairOptions, Repaired, Verified};
pub use merge::{MergeHook, MergeRules, Resolver, RowConflict};
pub use node::Bounds;
pub use progress::Progress;
pub use published::PublishedFile;
pub use read::{KeyPart, KeyRows, Part, Parts, Ranking, Rename, Scan};
pub use repository::Repository;
pub use resolve::ResolvedDay;
pub use revision::{Ancestry, Author, Revision};
pub use root::{FORMAT, ReflogEntry, UPGRADE_NOTICE, check_outside_repository};
pub use scope::Scope;
pub use settings::{MAIN_BRANCH, ORIGIN, Remote, Settings};
pub use storage::REPOSITORY_DIRECTORY;
pub use sync::{
    Extent, Fetched, MergeKind, Merged, MergedRevision, Pulled, Pushed, SnapshotSlice, TaskCommit,
    WorkerTransaction,
};
pub use table::{
    Batch, Change, Changes, Computation, DayRun, Diff, DiffBatch, Partition, Query, Snapshot, Table,
};
pub use tree::Counts;
pub use write::{Action, Fix, Outcome, Replay, Transaction};

/// A build for `fuzz/` skips checksums, address checks and compression, which would reject every
/// mutated input before it reaches a decoder.
const IS_FUZZED: bool = cfg!(fuzzing);
