//! The errors of a statement, and their translation from DataFusion's.

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;

/// Separates a bound name from the number that makes it unique.
pub(crate) const UNIQUE_NAME_SEPARATOR: char = '#';

/// The result of parsing or running SQL.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages describe the fields")]
pub enum Error {
    #[error("cannot read the SQL: {0}")]
    Syntax(String),
    #[error("SQL only reads")]
    ReadOnly { verb: String, kind: WriteKind },
    #[error("the query needs more memory than it may use, and this step of it cannot spill: {0}")]
    OutOfMemory(String),
    #[error("the query was cancelled")]
    Cancelled,
    #[error("cannot start the query's threads: {0}")]
    Threads(std::io::Error),
    #[error("{construct} is not supported{}", alternative.map(|text| format!(": {text}")).unwrap_or_default())]
    Unsupported { construct: String, alternative: Option<&'static str> },
    /// A statement that is well formed, but cannot be planned or computed.
    #[error("{0}")]
    Query(String),
    #[error(transparent)]
    Read(#[from] daybook_results::Error),
}

/// What a rejected write would do, so that the caller can name the operation that does it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is named after its statement")]
pub enum WriteKind {
    Insert,
    Update,
    Delete,
    Drop,
    Copy,
    Call,
    /// A write inside a query.
    Nested,
}

impl Error {
    pub(crate) fn write_in_query() -> Error {
        Error::ReadOnly { verb: "writing".to_owned(), kind: WriteKind::Nested }
    }

    /// The query error for an unknown `name` of this `kind`, with the nearest of `known_names`.
    pub(crate) fn unknown_name(
        kind: &'static str,
        name: &str,
        known_names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Error {
        Error::Query(daybook_store::Error::unknown(kind, name, known_names).to_string())
    }
}

impl From<daybook_store::Error> for Error {
    fn from(error: daybook_store::Error) -> Self {
        Error::Read(error.into())
    }
}

impl From<Error> for daybook_results::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Read(error) => error,
            other => daybook_results::Error::Producer(other.into()),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        DataFusionError::External(error.into())
    }
}

impl From<DataFusionError> for Error {
    /// Removes the wrappers that name DataFusion's own stages.
    fn from(error: DataFusionError) -> Self {
        match error {
            DataFusionError::Context(_, cause) | DataFusionError::Diagnostic(_, cause) => {
                (*cause).into()
            }
            DataFusionError::Collection(mut all) if !all.is_empty() => all.swap_remove(0).into(),
            DataFusionError::External(cause) => match cause.downcast::<Error>() {
                Ok(error) => *error,
                Err(other) => Error::Query(other.to_string()),
            },
            other => translate_error(other.find_root()),
        }
    }
}

/// Phrases of DataFusion's messages, and the construct that each is about.
const UNSUPPORTED_CONSTRUCTS: &[(&[&str], &str, &str)] = &[
    (
        &[
            "does not support logical expression",
            "Correlated scalar subquery",
            "Correlated column",
            "correlated subquery",
            "outer reference",
            "__correlated_sq_",
            "__scalar_sq_",
            "subquery can only be used in",
            "Unsupported logical plan: Subquery",
        ],
        "this form of correlated subquery",
        "compare its columns with the outer row's by = in its WHERE, or write a join",
    ),
    (
        &["does not satisfy order requirements", "does not satisfy distribution requirements"],
        "this combination of sorting with set operations or windows",
        "sort by each distinct column only once",
    ),
    (
        &["Conflicting ordering requirements"],
        "a second ORDER BY among the aggregates of one SELECT",
        "give them the same order, or compute them in separate subqueries",
    ),
    (
        &["can not be used as a sliding accumulator"],
        "a moving frame for this aggregate",
        "start the frame at UNBOUNDED PRECEDING",
    ),
    (
        &["only support Literal types"],
        "a computed offset or default in a window function",
        "use a constant",
    ),
];

fn translate_error(error: &DataFusionError) -> Error {
    let message = match error {
        DataFusionError::SQL(cause, _) => {
            return Error::Syntax(match &**cause {
                ParserError::TokenizerError(text) | ParserError::ParserError(text) => text.clone(),
                ParserError::RecursionLimitExceeded => "it is nested too deeply".to_owned(),
            });
        }
        DataFusionError::ResourcesExhausted(cause) => return Error::OutOfMemory(cause.clone()),
        DataFusionError::External(cause) => {
            // An error that several partitions share cannot be moved out.
            return match cause.downcast_ref::<Error>() {
                Some(Error::OutOfMemory(cause)) => Error::OutOfMemory(cause.clone()),
                _ => Error::Query(cause.to_string()),
            };
        }
        DataFusionError::ArrowError(..) | DataFusionError::Execution(_) => {
            // These quote the user's data, which must stay as it is.
            return Error::Query(error.message().into_owned());
        }
        DataFusionError::NotImplemented(cause) => format!("not supported: {cause}"),
        DataFusionError::Internal(cause) => format!("the query cannot be planned: {cause}"),
        other => other.message().into_owned(),
    };
    for &(phrases, construct, alternative) in UNSUPPORTED_CONSTRUCTS {
        if phrases.iter().any(|phrase| message.contains(phrase)) {
            let (construct, alternative) = (construct.to_owned(), Some(alternative));
            return Error::Unsupported { construct, alternative };
        }
    }
    Error::Query(remove_unique_suffixes(&shorten_message(&message)))
}

/// Keeps the part of `message` that is about the query, and drops Rust's debug output.
fn shorten_message(message: &str) -> String {
    let between = |start: &str, end: &str| Some(message.split_once(start)?.1.split_once(end)?.0);
    if let Some(call) = between("No function matches the given name and argument types '", "'.") {
        return format!("wrong number or types of arguments in {call}");
    }
    if let Some(column) = between("While expanding wildcard, column \"", "\" must appear") {
        return format!("column {column} must be in GROUP BY, or inside an aggregate");
    }
    // A URL keeps its `@`, by which the caller finds the password to redact.
    match message.split_once(" { ").filter(|(start, _)| !start.contains("://")) {
        Some((start, _)) => {
            let start = start.trim_end_matches(|character: char| !character.is_whitespace());
            start.trim_end_matches([' ', ':']).to_owned()
        }
        None => message.to_owned(),
    }
}

/// Turns the binder's `tmax#1.value#4` back into `tmax.value`.
fn remove_unique_suffixes(message: &str) -> String {
    let mut parts = message.split(UNIQUE_NAME_SEPARATOR);
    let first = parts.next().unwrap_or_default();
    let rest =
        parts.map(|part| part.trim_start_matches(|character: char| character.is_ascii_digit()));
    [first].into_iter().chain(rest).collect()
}
