//! Changing a repository.
//!
//! A [`Transaction`] edits rows and writes their trees to a new pack as it goes. Committing
//! computes the timelines, the digests and the head commit, finishes the pack, and replaces the
//! root file. Until that one rename, nothing that a reader can see has changed.

mod alter_table;
mod corrections;
mod drop_corrections;
mod edit;
mod fix;
mod move_table;
mod replay;
mod revise;
mod rewind;
mod transaction;

pub use self::fix::{Action, Fix};
pub(crate) use self::move_table::move_rows;
pub use self::replay::Replay;

pub use self::transaction::{Outcome, Transaction};
