//! The unit of work of a distributed job.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A part of a job. It contains no credentials, and may run more than once, also concurrently.
pub trait Task: Serialize + DeserializeOwned + Send {
    /// The unique name of this task type.
    const KIND: &'static str;

    /// The task's result, including its own errors.
    type Output: Serialize + DeserializeOwned + Send;

    /// Returns a short label for dashboards, such as the task's year.
    fn format_label(&self) -> String;

    /// Runs the task, in a rayon pool of `limits.thread_count` threads.
    fn run(self, limits: &ResourceLimits) -> Self::Output;
}

/// The resource limits of one task, whose worker may be running others.
#[derive(Debug, Clone)]
pub struct ResourceLimits {
    /// The maximum number of threads.
    pub thread_count: NonZeroUsize,
    /// The approximate memory limit in bytes, if any.
    pub memory: Option<usize>,
    /// The directory for temporary files.
    pub temp_directory: PathBuf,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self { thread_count: NonZeroUsize::MIN, memory: None, temp_directory: std::env::temp_dir() }
    }
}
