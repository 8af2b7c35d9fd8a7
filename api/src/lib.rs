//! The application layer: every operation of Daybook, for all front ends.
//!
//! An operation takes a request and returns a response or an [`Error`]. Those on a repository are
//! methods of [`Session`], and the others are methods of [`Context`], which carries the caller's
//! cancellation token, progress counters and cluster. Requests implement `Deserialize`, and their
//! fields are named after the options in the manual. A response is [`Rows`] or implements
//! `Serialize`.
//!
//! Nothing here prints, or names a command-line flag: a [`Message`] refers to parameters by
//! [`Term`], and each front end formats those and each [`Hint`] in its own syntax.
//!
//! ```
//! use daybook_api::read::ShowRequest;
//! use daybook_api::{Context, ErrorKind, Hint};
//!
//! # let directory = tempfile::tempdir().unwrap();
//! let session = Context::default().init(directory.path())?;
//! let request = ShowRequest { table: "prcp".to_owned(), ..ShowRequest::default() };
//! let error = session.show(request).err().unwrap();
//! assert!(matches!(error.kind, ErrorKind::UnknownName { .. }));
//! assert_eq!(error.hint, Some(Hint::ListTables));
//! # Ok::<(), daybook_api::Error>(())
//! ```

#![allow(missing_docs, reason = "a field named after an option is documented in the manual")]

pub mod check;
pub mod citation;
mod classify;
pub mod climate;
mod context;
pub mod corrections;
mod error;
pub mod import;
mod index;
pub mod maintenance;
mod message;
pub mod netcdf;
pub mod operations;
pub mod parameters;
pub mod point_in_time;
pub mod ranking;
pub mod read;
pub mod refs;
pub mod revise;
mod rows;
mod session;
pub mod sharing;
pub mod split;
#[cfg(feature = "sql")]
pub mod sql;
mod station_ids;
pub mod summary;
#[cfg(feature = "sql")]
mod table_functions;
pub mod tables;
mod text;
pub mod text_arguments;

pub use context::{Context, Severity};
pub use error::{Error, ErrorKind, Hint, Result};
pub use message::{Message, Term};
pub use rows::{Restart, Rows};
pub use session::{CleanupGuard, Session, open_repository};
pub use text::Text;
