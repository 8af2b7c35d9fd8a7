//! Import errors.

pub(crate) mod serialized;

use std::{fmt, io};

/// A file name and a line number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct SourceLocation {
    /// The path or URL, followed by the member name for an archive.
    pub file: String,
    /// The 1-based line number.
    pub line: u64,
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

/// The cause of a failed import. Nothing has been committed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages describe the fields")]
pub enum Error {
    // A network error already contains its URL.
    #[error("cannot read {file}: {}", .cause.to_string().trim_start_matches(&format!("{}: ", .file)))]
    Read { file: String, cause: io::Error },
    #[error("{location}: the file is truncated or corrupt ({cause}); download it again")]
    Corrupt { location: SourceLocation, cause: io::Error },
    /// A file of another format, or one that exceeds a limit.
    #[error("{file}: {cause}")]
    InvalidFile { file: String, cause: String },
    /// The only error that `skip_bad_lines` ignores.
    #[error("{location}: {cause}")]
    BadLine { location: SourceLocation, cause: String },
    #[error("{key} is given twice, as {} ({}) and as {} ({}); import one at a time", values[0], locations[0], values[1], locations[1])]
    Conflict { key: String, values: Box<[String; 2]>, locations: Box<[SourceLocation; 2]> },
    #[error(
        "the columns of table {0} differ from those that this import writes; if it is yours, rename it"
    )]
    SchemaMismatch(String),
    /// The deletions, one finding per line. `Options::allow_removals` permits them.
    #[error("the input may be truncated or partial, so nothing was changed:{0}")]
    Removals(String),
    /// An invalid combination of arguments.
    #[error("{0}")]
    Usage(String),
    #[error("cannot set {0}: {1}")]
    CannotSet(String, daybook_store::Error),
    #[error("one import is limited to {0}; import the files in several parts")]
    TooLarge(&'static str),
    #[error("cannot write or read a temporary spill file: {0}")]
    Spill(io::Error),
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error("the import was cancelled")]
    Cancelled,
    /// An error that a change to the import's options avoids.
    #[error("{error}")]
    WithRemedy { error: Box<Error>, remedy: Remedy },
    #[error(transparent)]
    Cluster(#[from] daybook_cluster::Error),
    #[error(transparent)]
    Store(#[from] daybook_store::Error),
}

impl Error {
    pub(crate) fn with_remedy(self, remedy: impl Into<Option<Remedy>>) -> Error {
        match remedy.into() {
            Some(remedy) => Error::WithRemedy { error: Box::new(self), remedy },
            None => self,
        }
    }
}

/// The change of options that avoids an error. The caller formats it, with its names for them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is named after the change")]
pub enum Remedy {
    AddColumns,
    AddUnit,
    ChangeType(daybook_store::Kind),
    CorrectInstead,
    DeclareMissing(&'static str),
    DeclareTrace,
    DropLeadingZeros { column: String, is_key: bool },
    IncreaseMemory,
    OmitDate,
    ReadKeysAsText { column: String },
    SpecifyDate,
    SpecifyKey,
    SpecifyUnit,
    SpecifyUnits,
    UseCommitDate,
    WidenColumn,
}

/// The result of an import, or of a step of one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A parse error message. The input layer adds the location.
pub type Cause = String;

/// Quotes input for an error message, truncated and with control characters escaped.
pub(crate) fn quote_bytes(bytes: &[u8]) -> String {
    const MAX_SHOWN_BYTES: usize = 48;
    let suffix = if bytes.len() > MAX_SHOWN_BYTES { "…" } else { "" };
    format!("{:?}{suffix}", String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SHOWN_BYTES)]))
}
