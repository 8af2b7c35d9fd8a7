use std::io;
use std::path::PathBuf;

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;

/// The result of a read or a write.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error while reading or writing results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("there is no format {0:?}: use table, csv, json or parquet")]
    UnknownFormat(String),
    #[error("{0} is a reference table, which has no days")]
    NotDaily(String),
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] daybook_store::Error),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    #[error(transparent)]
    Parquet(ParquetError),
    /// An error from a stream's producer in another crate, such as a SQL query.
    #[error(transparent)]
    Producer(Box<dyn std::error::Error + Send + Sync>),
}

impl From<ParquetError> for Error {
    /// Unwraps the sink's I/O errors, so that callers can detect a full disk or a closed pipe.
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => match cause.downcast::<io::Error>() {
                Ok(cause) => Self::Output(*cause),
                Err(cause) => Self::Parquet(ParquetError::External(cause)),
            },
            other => Self::Parquet(other),
        }
    }
}
