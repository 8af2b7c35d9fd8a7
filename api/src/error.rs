//! The error type of every operation.

use std::fmt;

use daybook_store::Day;
use serde::Serialize;

use crate::message::message;
use crate::{Message, Text};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, Serialize)]
pub struct Error {
    pub kind: ErrorKind,
    /// Contains no credentials.
    pub message: Message,
    pub hint: Option<Hint>,
}

/// A conflicting row: its table, day, key, our values and their values.
type ConflictRow = (String, Option<Text<Day>>, String, String, String);

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ErrorKind {
    /// A parameter is missing or malformed, or conflicts with another.
    Usage,
    /// A parameter's value does not apply to the data, such as a column that is not numeric.
    InvalidValue,
    /// The request is valid, but the repository's state does not allow it.
    FailedPrecondition,
    NotFound,
    UnknownName {
        kind: &'static str,
        name: String,
        nearest: Vec<String>,
    },
    NoCommit {
        day: Text<Day>,
        before: Option<Text<Day>>,
        after: Option<Text<Day>>,
    },
    /// A partial or shallow clone lacks the data.
    NotFetched,
    InvalidInput {
        file: Option<String>,
        line: Option<u64>,
    },
    Query,
    Conflict {
        count: u64,
        rows: Vec<ConflictRow>,
    },
    RemoteAhead,
    Corrupted,
    Io,
    FileNotFound,
    /// The reader of the output has closed it. A broken connection is [`ErrorKind::Io`].
    OutputClosed,
    NoRepository,
    RepositoryExists,
    Cluster,
    Cancelled,
    Other,
}

/// What the user can do about an error. Each front end has its own text for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    AcceptLoss,
    AddRemote,
    AddRow,
    AllowRemovals,
    AllowUnrelatedHistories,
    CreateDirectory,
    CreateRepository,
    DownloadFirst,
    FetchAll,
    FetchHistory,
    FetchMergeBase,
    FindStation,
    ForceAdjustment,
    ForceDeletion,
    ForceTagName,
    ImportDays,
    ImportLostRows,
    ImportPrecipitation,
    ListColumns,
    ListDays,
    ListTables,
    PreferSide,
    PullFirst,
    Repair,
    RepairRemote,
    RevisionIsNotDay,
    SelectHead,
    ShowReferenceTable,
    SkipBadLines,
    SpecifyArchive,
    SpecifyColumn,
    SpecifyDay,
    SpecifyInput,
    SpecifyListSource,
    SpecifySource,
    SpecifyStatistic,
    StationIdLostZeros,
    StationIdRounded,
    WidenClone,
}

impl Error {
    /// Creates an error without a hint, and redacts the credentials in `message`.
    pub fn new(kind: ErrorKind, message: impl Into<Message>) -> Error {
        Error { kind, message: message.into().redact(), hint: None }
    }

    pub fn usage(message: impl Into<Message>) -> Error {
        Error::new(ErrorKind::Usage, message)
    }

    pub fn failed_precondition(message: impl Into<Message>) -> Error {
        Error::new(ErrorKind::FailedPrecondition, message)
    }

    /// Creates an error of kind [`ErrorKind::Other`].
    pub fn other(cause: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Other, cause.to_string())
    }

    pub fn with_hint(self, hint: Hint) -> Error {
        Error { hint: Some(hint), ..self }
    }

    /// Prepends `prefix` and a colon to the message.
    pub fn with_prefix(self, prefix: impl Into<Message>) -> Error {
        Error { message: message![prefix.into().redact(), ": ", self.message], ..self }
    }

    pub(crate) fn with_suffix(self, suffix: impl Into<Message>) -> Error {
        Error { message: message![self.message, suffix.into().redact()], ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Error {}
