//! Verification, compaction, garbage collection and repair. None of them changes an id or a query
//! result.

mod copy;
mod gc;
mod repack;
mod repair;
mod retention;
mod verify;
mod verify_history;
mod verify_tree;

pub(crate) use self::copy::{Copier, Presence};
pub(crate) use self::gc::ReachableSet;
pub use self::gc::{GcOptions, GcReport};
pub(crate) use self::repair::{PendingCommit, Restoration, check_no_losses};
pub use self::repair::{RepairOptions, Repaired};
pub use self::verify::Verified;
pub(crate) use self::verify::verify_revisions;
pub(crate) use self::verify_tree::DecodedLeaves;
pub use self::verify_tree::Problem;
