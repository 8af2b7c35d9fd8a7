//! Splits GRIB and NetCDF files by variable, copying values as they are stored.
//!
//! A run has three steps; the second can be distributed over threads or machines:
//!
//! 1. [`SplitPlan::new`] turns [`SplitOptions`] into one [`SplitTask`] for each input, and
//!    rejects inputs whose outputs would collide. ([`SplitOptions::list_tasks`] skips that check,
//!    and opens no file.)
//! 2. [`SplitTask::run`] splits one input. Tasks are serializable and idempotent.
//! 3. [`SplitReport::combine`] merges each task's [`TaskResult`].
//!
//! [`SplitPlan::run`] performs steps 2 and 3 on a local thread pool, and [`SplitPlan::run_on`] on a
//! cluster. All steps access local files and buckets through a [`SplitStorage`].

mod archive;
mod calendar;
mod cluster;
mod collisions;
mod error;
mod execute;
mod filter;
mod grib;
mod naming;
mod netcdf;
mod pattern;
mod plan;
mod storage;
mod task;
mod value;

pub use cluster::TASK;
pub use error::{Error, Result};
pub use grib::ECCODES_VERSION;
pub use naming::Destination;
pub use netcdf::dataset::{Dataset, DatasetValues, DatasetVariable};
pub use plan::{SplitOptions, SplitPlan, SplitReport};
pub use storage::SplitStorage;
pub use task::{SplitTask, TaskResult};
