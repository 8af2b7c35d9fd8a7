/// The result of a call to an engine.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a cluster returned no result, or cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    #[error(
        "a worker has Daybook {worker_build_id}, and the coordinator has {coordinator_build_id}: \
         install the same build on every machine"
    )]
    BuildMismatch { worker_build_id: String, coordinator_build_id: String },
    #[error("{0} has a password or a query, and tasks carry no credentials to workers")]
    Credentials(String),
    #[error("on a worker: {0}")]
    Worker(String),
    /// An error of the engine itself, such as an unreachable scheduler.
    #[error("{0}")]
    Engine(Box<dyn std::error::Error + Send + Sync>),
}
