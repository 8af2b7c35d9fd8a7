//! Download errors.

use daybook_net::ErrorKind as NetErrorKind;
use daybook_store::DayRange;
use serde::{Deserialize, Serialize};

use crate::Source;
use crate::ingest::error::serialized::{SerializedError, impl_serde_via};

/// The reason why a download, or one year or station of it, was not committed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages describe the fields")]
pub enum Error {
    #[error("{address} is not a directory URL: {cause}")]
    BadAddress { address: String, cause: &'static str },
    #[error("the row of the sources table for {kind} {years} cannot be used: {cause}")]
    BadRecord { kind: String, years: String, cause: String },
    #[error("{address} has no {} files for {subject}", archive.name())]
    NothingFound { address: String, archive: Source, subject: String },
    #[error(
        "{address} has no files for {year}, but the repository has rows for that year; they were kept"
    )]
    YearWithdrawn { address: String, year: i32 },
    #[error("{address} is out of date: {cause}")]
    StaleMirror { address: String, cause: String },
    #[error("{location} has no {what}")]
    NoList { location: String, what: &'static str },
    #[error("skipped, because earlier requests to the server failed")]
    CircuitOpen,
    #[error("the repository records no download, and has no NOAA station to continue")]
    NothingToUpdate,
    #[error("the repository has several archives, and one address cannot apply to all")]
    SeveralArchives,
    #[error("the years {years} have none of the days {days}")]
    NoDays { years: super::Years, days: DayRange },
    #[error(transparent)]
    Net(#[from] daybook_net::Error),
    #[error(transparent)]
    Import(#[from] crate::Error),
}

/// The result of a download, or of a step of one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<daybook_store::Error> for Error {
    fn from(error: daybook_store::Error) -> Error {
        Error::Import(error.into())
    }
}

impl Error {
    /// Whether the server gave no usable response, even after retries.
    pub(super) fn is_outage(&self) -> bool {
        match self {
            Error::Net(error) => error.is_outage(),
            _ => matches!(self, Error::CircuitOpen),
        }
    }

    /// The file that could not be downloaded or parsed, if that is the cause.
    pub(super) fn get_invalid_file(&self) -> Option<&str> {
        use crate::Error::{BadLine, Corrupt, InvalidFile, Read};
        match self {
            Error::Import(InvalidFile { file, .. } | Read { file, .. }) => Some(file),
            Error::Import(BadLine { location, .. } | Corrupt { location, .. }) => {
                Some(&location.file)
            }
            _ => None,
        }
    }

    /// Whether the cause is the server, so that another mirror may succeed.
    pub(super) fn is_remote(&self) -> bool {
        use crate::Error::{Corrupt, Read};
        matches!(
            self,
            Error::Net(_)
                | Error::CircuitOpen
                | Error::StaleMirror { .. }
                | Error::Import(Read { .. } | Corrupt { .. })
        )
    }

    /// Whether the cause is on this machine or its cluster, so that the next year would fail too.
    pub(super) fn is_local(&self) -> bool {
        use crate::Error::{Cancelled, Cluster, SchemaMismatch, Spill, Store};
        matches!(
            self,
            Error::Import(Cancelled | Cluster(_) | SchemaMismatch(_) | Spill(_) | Store(_))
        )
    }

    /// Whether the batch was only staged, as the branch lacks rows that a repair could not restore.
    pub(super) fn is_rows_lost(&self) -> bool {
        matches!(self, Error::Import(crate::Error::Store(daybook_store::Error::RowsLost { .. })))
    }
}

/// A serializable download error, which keeps an outage distinct from a permanent failure.
#[derive(Serialize, Deserialize)]
enum SerializedDownloadError {
    Import(SerializedError),
    Absent { url: String },
    Net { url: String, text: String, is_outage: bool },
    CircuitOpen,
}

impl From<&Error> for SerializedDownloadError {
    fn from(error: &Error) -> SerializedDownloadError {
        match error {
            Error::Import(error) => SerializedDownloadError::Import(error.into()),
            Error::Net(net) if net.is_absent() => {
                SerializedDownloadError::Absent { url: net.url.clone() }
            }
            Error::Net(net) => SerializedDownloadError::Net {
                url: net.url.clone(),
                text: net.kind.to_string(),
                is_outage: net.is_outage(),
            },
            Error::CircuitOpen => SerializedDownloadError::CircuitOpen,
            other => SerializedDownloadError::Import(SerializedError::Other(other.to_string())),
        }
    }
}

impl From<SerializedDownloadError> for Error {
    fn from(serialized: SerializedDownloadError) -> Error {
        let net = |url, kind| Error::Net(daybook_net::Error { url, kind });
        match serialized {
            SerializedDownloadError::Import(serialized) => Error::Import(serialized.into()),
            SerializedDownloadError::Absent { url } => net(url, NetErrorKind::Absent),
            SerializedDownloadError::Net { url, text, is_outage: true } => {
                net(url, NetErrorKind::Failed(text))
            }
            SerializedDownloadError::Net { url, text, is_outage: false } => {
                net(url, NetErrorKind::Invalid(text))
            }
            SerializedDownloadError::CircuitOpen => Error::CircuitOpen,
        }
    }
}

impl_serde_via!(Error, SerializedDownloadError);
