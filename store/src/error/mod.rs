//! The engine's error type.

mod conflicts;
mod loss;

use std::path::Path;
use std::{fmt, io};

pub use self::conflicts::{Conflict, Conflicts, Side};
pub use self::loss::{Loss, LossKind};
use crate::{Address, Day, DayRange, Malformed, RevisionId, Scope};

/// The engine's result type.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. A failed write leaves the repository unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Error {
    #[error("{file}: {cause}")]
    Io { file: String, cause: io::Error },

    #[error("{file} is corrupted at byte {offset}: {cause}")]
    Corrupted { file: String, offset: u64, cause: Malformed },

    #[error("{file} is corrupted: its content hash does not match its name")]
    HashMismatch { file: String },

    #[error("object {address} is missing, or a pack's index is corrupted: searched {searched}")]
    Missing { address: Address, searched: String },

    #[error(
        "{file} has format {found}, and this version of Daybook reads formats up to {supported}: upgrade Daybook"
    )]
    NewerFormat { file: String, found: u32, supported: u32 },

    #[error(
        "{file} uses the feature {feature:?}, which this version of Daybook lacks: upgrade Daybook"
    )]
    UnknownFeature { file: String, feature: String },

    #[error("{location} is corrupted: it has packs, but no root file")]
    MissingRoot { location: String },

    #[error("{location} is incomplete: a repair could not restore all of it")]
    Incomplete { location: String },

    #[error("no revision was made, because {branch} still lacks {}", list_losses(.losses))]
    RowsLost { branch: String, losses: Vec<Loss> },

    #[error("no repository at {location}")]
    NoRepository { location: String },

    #[error("there already is a repository at {location}")]
    RepositoryExists { location: String },

    #[error("{location} was modified concurrently by another writer")]
    ConcurrentModification { location: String },

    #[error("{table}{} is outside this partial clone, which contains {scope}", format_days(*.days))]
    OutOfScope { table: String, days: Option<DayRange>, scope: Scope },

    #[error("a partial clone can only be read and pulled into, and this one contains {scope}")]
    PartialClone { scope: Scope },

    #[error("revision {} is older than the local history", .revision.short())]
    RevisionNotFetched { revision: RevisionId },

    #[error("the revisions have no merge base in the local history")]
    NoCommonAncestor,

    #[error(
        "revisions {} and {} may have a merge base that is not in the local history",
        .ours.short(), .theirs.short()
    )]
    IncompleteHistory { ours: RevisionId, theirs: RevisionId },

    #[error(
        "revisions {} and {} have unrelated histories: they have no common ancestor",
        .ours.short(), .theirs.short()
    )]
    UnrelatedHistories { ours: RevisionId, theirs: RevisionId },

    #[error(
        "{table} of {key}{} already has a correction with this scale and offset: {message:?}",
        .day.map(|day| format!(" on {day}")).unwrap_or_default()
    )]
    RepeatedAdjustment { table: String, day: Option<Day>, key: String, message: String },

    #[error("{branch} at {location} has revisions that are not here")]
    RemoteAhead { location: String, branch: String },

    #[error(
        "remote {location} is corrupted or invalid, and nothing was imported from it: {problem}"
    )]
    InvalidRemote { location: String, problem: String },

    #[error("this repository has no remote")]
    NoRemote,

    #[error("no other branch or tag has the latest revisions of {name}")]
    Unmerged { name: String },

    #[error("{name} was a tag of revision {}, and may have been cited", .revision.short())]
    DeletedTag { name: String, revision: RevisionId },

    /// `candidates` has one line for each of the most likely revisions.
    #[error(
        "no valid root file records the latest revision of {branch}, so nothing was changed. Candidates:\n  {}",
        .candidates.join("\n  ")
    )]
    AmbiguousHead { branch: String, candidates: Vec<String> },

    #[error("no {what} named {name:?}{nearest}")]
    Unknown { what: &'static str, name: String, nearest: Suggestions },

    #[error("{prefix} is the start of more than one {what} id: give more of it")]
    Ambiguous { what: &'static str, prefix: String },

    #[error("no commit on {day}{}", format_adjacent_days(*.before, *.after))]
    NoCommit { day: Day, before: Option<Day>, after: Option<Day> },

    #[error("the repository has no days yet")]
    NoDays,

    #[error("there is no revision yet")]
    NoRevision,

    #[error("{0} is a daily table, so a day must be named")]
    DayRequired(String),

    #[error("{text:?} is not {expected}")]
    InvalidValue { text: String, expected: String },

    #[error("{0:?} is not a date such as 2001-09-11, a commit id or HEAD")]
    InvalidDayName(String),

    /// A correction matches no row. `target` is its key and days, and `origin` its input line.
    #[error(
        "{}{table} has no row for {target}",
        .origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default()
    )]
    NoRow { table: String, target: String, origin: Option<String> },

    #[error(
        "the two sides have given {table} different columns, so its rows cannot be merged until one side has all of them"
    )]
    ColumnConflict { table: String },

    #[error("rows are out of order")]
    UnorderedRows,

    #[error("invalid schema: {0}")]
    InvalidSchema(String),

    #[error("cannot write to {table}: {cause}")]
    InvalidRows { table: String, cause: String },

    #[error("{0}")]
    Conflicts(Conflicts),

    /// An invalid argument, or a failed precondition.
    #[error("{0}")]
    InvalidRequest(String),
}

impl Error {
    /// The error for a `name` that is not in `known`, with the most similar names.
    pub fn unknown<S: AsRef<str>>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        Error::Unknown {
            what,
            name: name.to_owned(),
            nearest: Suggestions::from_candidates(name, known),
        }
    }

    /// Whether stored data is corrupted or lost, so that
    /// [`Repository::repair`](crate::Repository::repair) is the remedy.
    pub fn is_corruption(&self) -> bool {
        use io::ErrorKind::{InvalidData, UnexpectedEof};
        match self {
            Error::Corrupted { .. } | Error::HashMismatch { .. } | Error::Missing { .. } => true,
            Error::MissingRoot { .. } | Error::Incomplete { .. } | Error::RowsLost { .. } => true,
            Error::Io { file, cause } if file.ends_with("settings.json") => {
                matches!(cause.kind(), InvalidData | UnexpectedEof)
            }
            _ => false,
        }
    }

    /// Whether [`Error::is_corruption`] is true, or a listed pack does not exist. Readers report a
    /// missing pack as an I/O error, since the usual cause is a concurrent compaction, after which
    /// they retry.
    pub fn needs_repair(&self) -> bool {
        self.is_corruption()
            || matches!(self, Error::Io { file, cause }
                if file.ends_with(".pack") && cause.kind() == io::ErrorKind::NotFound)
    }

    /// Returns a function that adds `path` to an I/O error.
    pub(crate) fn for_path(path: &Path) -> impl Fn(io::Error) -> Error + Copy {
        move |cause| Error::Io { file: path.display().to_string(), cause }
    }

    pub(crate) fn invalid_value(text: &str, expected: impl Into<String>) -> Self {
        Error::InvalidValue { text: text.to_owned(), expected: expected.into() }
    }
}

fn list_losses(losses: &[Loss]) -> String {
    const MAX_LISTED: usize = 10;
    let mut listed = Vec::from_iter(losses.iter().take(MAX_LISTED).map(ToString::to_string));
    let omitted_count = losses.len() - listed.len();
    listed.extend((omitted_count > 0).then(|| format!("and {omitted_count} more")));
    listed.join("; ")
}

fn format_days(days: Option<DayRange>) -> String {
    days.map(|days| format!(", {days},")).unwrap_or_default()
}

fn format_adjacent_days(before: Option<Day>, after: Option<Day>) -> String {
    match (before, after) {
        (Some(before), Some(after)) => format!("; the nearest days are {before} and {after}"),
        (Some(last), None) => format!("; the last day is {last}"),
        (None, Some(first)) => format!("; the first day is {first}"),
        (None, None) => "; the repository has no days yet".to_owned(),
    }
}

/// The known names that are most similar to an unknown one, best first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Suggestions(pub Vec<String>);

impl Suggestions {
    /// The three names in `known` that are most similar to `name`.
    pub fn from_candidates<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let name = name.to_lowercase();
        let similarity = |other: &S| strsim::jaro_winkler(&name, &other.as_ref().to_lowercase());
        let mut scored: Vec<_> =
            known.into_iter().map(|other| (similarity(&other), other)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        Suggestions(scored.iter().take(3).map(|(_, other)| other.as_ref().to_owned()).collect())
    }
}

impl fmt::Display for Suggestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(f, "; nearest: {}", self.0.join(", ")) }
    }
}

/// Maps corrupted or missing data to `None`. An I/O error may be transient, and stays an error.
pub(crate) fn ignore_corruption<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_corruption() => Ok(None),
        result => result.map(Some),
    }
}
