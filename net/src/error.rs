//! Network errors. Their messages contain no credentials.

use std::io;

use crate::{redact, redact_message};

/// The HTTP statuses that are retried.
pub(crate) const RETRYABLE_STATUSES: [u16; 6] = [408, 429, 500, 502, 503, 504];

/// The result of a network call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call. Readers and writers give it wrapped in an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("{url}: {kind}")]
pub struct Error {
    /// The requested URL, without credentials.
    pub url: String,
    /// Why it failed.
    pub kind: ErrorKind,
}

/// The cause of an [`Error`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The server returned 404 or 410.
    #[error("not found")]
    Absent,
    /// The address or a setting cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The credentials are missing or insufficient.
    #[error("access denied: {0}")]
    Denied(String),
    /// An HTTP status that is a failure, after any retries.
    #[error("the server returned {0}")]
    Status(reqwest::StatusCode),
    /// No usable response, after any retries.
    #[error("{0}")]
    Failed(String),
    /// The response is not a directory listing, or has no matching file.
    #[error("{0}")]
    NoListing(&'static str),
    /// The requested range lies past the end of the file.
    #[error("the file is shorter than the requested range")]
    OutOfRange,
    /// The server sent other bytes than those requested.
    #[error("requested {requested}, but the server sent {sent}")]
    WrongRange {
        /// The `Range` header.
        requested: String,
        /// The `Content-Range` header.
        sent: String,
    },
    /// The file was replaced while the transfer was interrupted. A new request may succeed.
    #[error("the file changed while it was being read")]
    Changed,
    /// The file is longer than the caller allows.
    #[error("longer than the limit of {0} bytes")]
    TooLarge(u64),
    /// A conditional put lost to another writer.
    #[error("the object was changed by another writer")]
    Conflict,
    /// The bucket's server lacks a feature that the request uses.
    #[error("the server does not implement the request")]
    NotImplemented,
    /// The bucket's server does not enforce the preconditions of a put.
    #[error(
        "the server {0}; without conditional writes, concurrent writers would overwrite each \
         other's revisions. Push to a local directory and upload that instead"
    )]
    NoConditionalWrites(&'static str),
}

impl Error {
    pub(crate) fn new(url: &str, kind: ErrorKind) -> Self {
        Self { url: redact(url), kind }
    }

    /// Whether the file does not exist, as opposed to a failed request.
    pub fn is_absent(&self) -> bool {
        self.kind == ErrorKind::Absent
    }

    /// Whether the server timed out, or was unreachable or overloaded.
    pub fn is_outage(&self) -> bool {
        match &self.kind {
            ErrorKind::Status(status) => RETRYABLE_STATUSES.contains(&status.as_u16()),
            kind => matches!(kind, ErrorKind::Failed(_)),
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = if error.is_absent() { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
        Self::new(kind, error)
    }
}

/// The innermost cause, such as "connection refused" or "timed out".
pub(crate) fn format_root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    redact_message(&error.to_string())
}
