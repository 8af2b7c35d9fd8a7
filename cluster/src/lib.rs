//! The interface between Daybook's distributed jobs and an engine such as Dask, which only
//! transports bytes.
//!
//! A job plans [`Task`]s and passes them to [`submit_tasks`]. The [`Engine`] sends each
//! [`TaskRequest`] to a worker, which calls [`run_task`], and the job combines the
//! [`TaskResults`]. Scheduling is left to the engine.
//!
//! ```text
//! request  = build_id kind task           bincode
//! response = build_id error? [output]
//! ```
//!
//! Both start with the sender's build id in every release, so that any two builds detect a
//! mismatch. `build_id.rs`, next to this crate's manifest, computes it.

mod codec;
mod coordinator;
mod error;
mod task;
mod worker;

pub use coordinator::{Engine, ResponseStream, TaskRequest, TaskResults, submit_tasks};
pub use error::{Error, Result};
pub use task::{ResourceLimits, Task};
pub use worker::{TaskKind, run_task};
