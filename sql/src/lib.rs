//! Read-only SQL over a repository's days, history and revisions, on DataFusion.
//!
//! [`Statement::parse_all`] parses a script, and a [`Session`] runs each statement on one revision.
//! Its [`QueryResult`] streams the same [`Results`](daybook_results::Results) as every other read.
//!
//! A query passes through these modules, in order:
//!
//! 1. `syntax` parses it, and checks its size.
//! 2. `binder` resolves its names with the `catalog`, and rejects what is not supported.
//! 3. DataFusion plans it. `semantics` and `functions` replace the operators and functions whose
//!    default results are wrong.
//! 4. `pushdown` makes aggregates and top-k queries use the store's statistics. `conditions` converts
//!    the part of a `WHERE` that the store can apply itself to a `filter`.
//! 5. `execution` adds memory accounting, and `scan` distributes the jobs of `sources` to the cores.

mod binder;
mod catalog;
mod conditions;
mod error;
mod execution;
mod filter;
mod functions;
mod options;
mod pushdown;
mod row_selection;
mod scan;
mod semantics;
mod session;
mod sources;
mod state;
mod syntax;
mod table_functions;

pub use error::{Error, Result, WriteKind};
pub use options::Options;
pub use row_selection::RowScope;
pub use session::{QueryResult, Session};
pub use syntax::{Statement, is_complete};
pub use table_functions::{TableFunctionOutput, TableFunctions};
