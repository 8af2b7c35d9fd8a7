//! Primitives that all of Daybook's crates share: a [`CancellationToken`], atomic file writes
//! ([`AtomicFileOptions`]) and an ordered parallel map ([`par_map_ordered`]).
//!
//! HTTP and buckets are in `daybook-net`, so that the store builds without network dependencies.

mod atomic_file;
mod cancellation;
mod formula;
mod parallel;
mod user;

pub use atomic_file::{AtomicFileOptions, PendingFile};
pub use cancellation::{CancellationToken, Cancelled, ResourceGuard};
pub use formula::{needs_formula_escape, unescape_formula};
pub use parallel::{ParMapOrdered, par_map_ordered, par_map_ordered_scoped};
pub use user::find_current_user;
