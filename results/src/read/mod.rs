//! Reads of a [`Snapshot`](daybook_store::Snapshot), as [`Results`](crate::Results). Most functions
//! have the name of the command that they implement.
//!
//! A [`Selection`] has station and column names from user input. An unknown name is an error with
//! suggestions, before any row is read.

mod audit;
mod catalog;
mod changes;
mod commit_columns;
mod diff;
mod diff_cells;
mod diff_column;
mod diff_layout;
mod humidity;
mod reflog;
mod rows;
mod selection;
mod version_rows;
mod versions;

pub use self::audit::{blame, corrections, revisions, tags};
pub use self::catalog::{columns, log, tables};
pub use self::changes::RevisionChanges;
pub use self::commit_columns::{COMMIT_DATE, COMMIT_HASH};
pub use self::diff::Comparison;
pub use self::diff_cells::Precision;
pub use self::diff_column::DiffColumn;
pub use self::humidity::add_computed_tables;
pub use self::reflog::{list_reflogs, reflog};
pub use self::rows::{RowLayout, export_day, history, partition_history, show};
pub use self::selection::Selection;
pub use self::versions::TableVersions;
