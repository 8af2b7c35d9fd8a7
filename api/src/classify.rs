//! Assigns each library error its kind and its hint, by variant.

use std::io;

use daybook_importers::stations::ParsedIsdId;
use daybook_importers::{Remedy, SourceLocation, download};

use crate::Term::{Argument, ColumnType, Operation, Parameter};
use crate::message::message;
use crate::{Error, ErrorKind as Kind, Hint, Message, Text};

type Cause = dyn std::error::Error + 'static;

macro_rules! impl_from {
    ($($(#[$attribute:meta])* $source:ty => $convert:expr,)*) => {$(
        $(#[$attribute])*
        impl From<$source> for Error {
            fn from(error: $source) -> Error {
                let convert: fn(&$source) -> Error = $convert;
                convert(&error)
            }
        }
    )*};
}

impl_from! {
    daybook_store::Error => convert_store_error,
    daybook_results::Error => convert_results_error,
    daybook_importers::Error => convert_import_error,
    download::Error => convert_download_error,
    daybook_climate::Error => convert_climate_error,
    daybook_split::Error => convert_split_error,
    #[cfg(feature = "sql")]
    daybook_sql::Error => convert_sql_error,
    daybook_cluster::Error => |error| create_error(error, Kind::Cluster, None),
    daybook_io::Cancelled => |error| create_error(error, Kind::Cancelled, None),
    io::Error => |error| create_error(error, classify_io_error(error), None),
}

/// The message has the chain of causes, without those that it already quotes.
fn create_error(error: &Cause, kind: Kind, hint: Option<Hint>) -> Error {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    let message = causes.map(ToString::to_string).fold(error.to_string(), |message, cause| {
        if message.contains(&cause) { message } else { format!("{message}: {cause}") }
    });
    Error { hint, ..Error::new(kind, message) }
}

fn classify_io_error(error: &io::Error) -> Kind {
    if error.kind() == io::ErrorKind::NotFound { Kind::FileNotFound } else { Kind::Io }
}

fn convert_store_error(error: &daybook_store::Error) -> Error {
    use daybook_store::Error::*;
    let (kind, hint) = match error {
        RowsLost { .. } => (Kind::Corrupted, Some(Hint::ImportLostRows)),
        InvalidRemote { .. } => (Kind::Corrupted, Some(Hint::RepairRemote)),
        _ if error.needs_repair() => (Kind::Corrupted, Some(Hint::Repair)),
        Io { cause, .. } => (classify_io_error(cause), None),
        NoRepository { .. } => (Kind::NoRepository, Some(Hint::CreateRepository)),
        RepositoryExists { .. } => (Kind::RepositoryExists, None),
        OutOfScope { .. } => (Kind::NotFetched, Some(Hint::WidenClone)),
        PartialClone { .. } => (Kind::NotFetched, Some(Hint::FetchAll)),
        RevisionNotFetched { .. } => (Kind::NotFetched, Some(Hint::FetchHistory)),
        NoCommonAncestor | IncompleteHistory { .. } => {
            (Kind::NotFetched, Some(Hint::FetchMergeBase))
        }
        UnrelatedHistories { .. } => {
            (Kind::FailedPrecondition, Some(Hint::AllowUnrelatedHistories))
        }
        RepeatedAdjustment { .. } => (Kind::FailedPrecondition, Some(Hint::ForceAdjustment)),
        Unmerged { .. } => (Kind::FailedPrecondition, Some(Hint::ForceDeletion)),
        DeletedTag { .. } => (Kind::FailedPrecondition, Some(Hint::ForceTagName)),
        AmbiguousHead { .. } => (Kind::FailedPrecondition, Some(Hint::SelectHead)),
        NoRow { .. } => (Kind::FailedPrecondition, Some(Hint::AddRow)),
        ColumnConflict { .. } => {
            let remedy = message![": add them with ", Operation("import_table", Some("alter"))];
            return create_error(error, Kind::FailedPrecondition, None).with_suffix(remedy);
        }
        UnorderedRows => {
            let remedy = message![": run ", Operation("verify", None)];
            return create_error(error, Kind::FailedPrecondition, None).with_suffix(remedy);
        }
        InvalidRequest(_) | NewerFormat { .. } | UnknownFeature { .. } => {
            (Kind::FailedPrecondition, None)
        }
        RemoteAhead { .. } => (Kind::RemoteAhead, Some(Hint::PullFirst)),
        ConcurrentModification { .. } => (Kind::RemoteAhead, None),
        Unknown { what, name, nearest } => {
            let hint = select_name_hint(what, name);
            let name = if name.contains("://") { daybook_net::redact(name) } else { name.clone() };
            let nearest = nearest.0.clone();
            (Kind::UnknownName { kind: what, name, nearest }, hint)
        }
        NoCommit { day, before, after } => {
            let (day, before, after) = (Text(*day), before.map(Text), after.map(Text));
            (Kind::NoCommit { day, before, after }, Some(Hint::ListDays))
        }
        NoDays => (Kind::NotFound, Some(Hint::ImportDays)),
        NoRemote => (Kind::NotFound, Some(Hint::AddRemote)),
        NoRevision => (Kind::NotFound, None),
        DayRequired(_) => (Kind::Usage, Some(Hint::SpecifyDay)),
        InvalidDayName(_) => (Kind::InvalidValue, Some(Hint::RevisionIsNotDay)),
        Ambiguous { .. } | InvalidValue { .. } | InvalidSchema(_) => (Kind::InvalidValue, None),
        InvalidRows { .. } => (Kind::InvalidInput { file: None, line: None }, None),
        Conflicts(conflicts) => {
            let rows = conflicts.listed.iter().cloned();
            let rows =
                rows.map(|row| (row.table, row.day.map(Text), row.key, row.ours, row.theirs));
            let kind = Kind::Conflict { count: conflicts.count, rows: rows.collect() };
            (kind, Some(Hint::PreferSide))
        }
        _ => (Kind::Other, None),
    };
    create_error(error, kind, hint)
}

fn select_name_hint(category: &str, name: &str) -> Option<Hint> {
    Some(match category {
        "commit" => Hint::ListDays,
        "table" => Hint::ListTables,
        "column" => Hint::ListColumns,
        "station" => match ParsedIsdId::parse(name.as_bytes()) {
            ParsedIsdId::MissingZeros(_) => Hint::StationIdLostZeros,
            ParsedIsdId::Rounded { .. } => Hint::StationIdRounded,
            _ => Hint::FindStation,
        },
        _ => return None,
    })
}

fn convert_results_error(error: &daybook_results::Error) -> Error {
    use daybook_results::Error::*;
    let (kind, hint) = match error {
        Store(cause) => return convert_store_error(cause),
        Producer(cause) => return convert_producer_error(&**cause),
        UnknownFormat(_) => (Kind::InvalidValue, None),
        NotDaily(_) => (Kind::InvalidValue, Some(Hint::ShowReferenceTable)),
        File { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
            (Kind::FileNotFound, Some(Hint::CreateDirectory))
        }
        Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe => (Kind::OutputClosed, None),
        File { cause, .. } | Output(cause) => (classify_io_error(cause), None),
        _ => (Kind::Other, None),
    };
    create_error(error, kind, hint)
}

/// Converts the error of a crate above `daybook_results` that has produced a result stream.
fn convert_producer_error(error: &Cause) -> Error {
    #[cfg(feature = "sql")]
    if let Some(error) = error.downcast_ref() {
        return convert_sql_error(error);
    }
    match error.downcast_ref() {
        Some(error) => convert_climate_error(error),
        None if error.is::<daybook_io::Cancelled>() => create_error(error, Kind::Cancelled, None),
        None => create_error(error, Kind::Other, None),
    }
}

fn convert_import_error(error: &daybook_importers::Error) -> Error {
    use daybook_importers::Error::*;
    let invalid_line = |SourceLocation { file, line }: &SourceLocation| Kind::InvalidInput {
        file: Some(file.clone()),
        line: Some(*line),
    };
    let (kind, hint) = match error {
        Store(cause) => return convert_store_error(cause),
        WithRemedy { error, remedy } => {
            return convert_import_error(error).with_suffix(describe_remedy(remedy));
        }
        Read { cause, .. } | Spill(cause) => (classify_io_error(cause), None),
        BadLine { location, .. } => (invalid_line(location), Some(Hint::SkipBadLines)),
        Corrupt { location, .. } => (invalid_line(location), None),
        Conflict { locations, .. } => (invalid_line(&locations[1]), None),
        InvalidFile { file, .. } => {
            (Kind::InvalidInput { file: Some(file.clone()), line: None }, None)
        }
        Usage(_) => (Kind::Usage, None),
        CannotSet(..) => (Kind::InvalidValue, None),
        Removals(_) => (Kind::FailedPrecondition, Some(Hint::AllowRemovals)),
        SchemaMismatch(_) | TooLarge(_) => (Kind::FailedPrecondition, None),
        Cluster(_) => (Kind::Cluster, None),
        Cancelled => (Kind::Cancelled, None),
        _ => (Kind::Other, None),
    };
    create_error(error, kind, hint)
}

/// Returns the text that continues the message of the error that `remedy` avoids.
pub(crate) fn describe_remedy(remedy: &Remedy) -> Message {
    use Remedy::*;
    let alter = Parameter("alter");
    let as_number = message![", and ", Argument("na", "none"), " as a number"];
    let date = message![Parameter("date"), " or ", Parameter("date_column")];
    match remedy.clone() {
        AddColumns => message!["; ", alter, " adds columns to a table"],
        AddUnit => message!["; ", alter, " adds one, and leaves the stored values as they are"],
        DeclareMissing(code) => {
            message!["; ", Argument("na", code), " reads it as missing", as_number]
        }
        DeclareTrace => message!["; ", Parameter("trace"), " reads it as 0", as_number],
        SpecifyUnit => message!["; state its ", Parameter("unit"), ", with or without the factor"],
        ChangeType(data_type) => message!["; ", alter, format!(" lets it become {data_type}")],
        WidenColumn => message![", and ", alter, " widens it"],
        DropLeadingZeros { column, is_key } => {
            let alternative =
                (!is_key).then(|| message![", and ", alter, " makes the column text"]);
            message![
                "; ",
                ColumnType(column, "integer"),
                " drops the zeros",
                alternative.unwrap_or_default()
            ]
        }
        ReadKeysAsText { column } => {
            message!["; ", ColumnType(column, "text"), " takes keys as they are"]
        }
        SpecifyKey => {
            message![", so ", Parameter("key"), " must name the columns that tell its rows apart"]
        }
        SpecifyUnits => message!["; ", Parameter("units"), " must be raw, metric or us"],
        SpecifyDate => message![", so its rows need ", date],
        OmitDate => message![", so its rows can have no ", date],
        UseCommitDate => message![
            " or, for a file that `history` wrote, use ",
            Argument("date_column", "commit_date")
        ],
        CorrectInstead => message![", or correct it with ", Operation("correct", Some("fixes"))],
        IncreaseMemory => message!["; allow more with ", Parameter("memory")],
    }
}

fn convert_download_error(error: &download::Error) -> Error {
    use download::Error::*;
    let (kind, hint) = match error {
        Import(cause) => return convert_import_error(cause),
        BadAddress { .. } | NoDays { .. } => (Kind::InvalidValue, None),
        SeveralArchives => (Kind::InvalidValue, Some(Hint::SpecifyArchive)),
        NothingFound { .. } | YearWithdrawn { .. } | StaleMirror { .. } => {
            (Kind::NotFound, Some(Hint::SpecifySource))
        }
        NoList { .. } => (Kind::NotFound, Some(Hint::SpecifyListSource)),
        NothingToUpdate => (Kind::NotFound, Some(Hint::DownloadFirst)),
        Net(_) | CircuitOpen => (Kind::Io, None),
        _ => (Kind::FailedPrecondition, None),
    };
    create_error(error, kind, hint)
}

fn convert_climate_error(error: &daybook_climate::Error) -> Error {
    use daybook_climate::Error::*;
    let (kind, hint) = match error {
        Store(cause) => return convert_store_error(cause),
        Results(cause) => return convert_results_error(cause),
        Input(cause) => return convert_import_error(cause),
        Fetch(cause) => return convert_download_error(cause),
        InvalidArgument(_) => (Kind::Usage, None),
        NoDefaultColumn { .. } => (Kind::InvalidValue, Some(Hint::SpecifyColumn)),
        NoDefaultStatistic { .. } => (Kind::InvalidValue, Some(Hint::SpecifyStatistic)),
        NoPrecipitationTable => (Kind::NotFound, Some(Hint::ImportPrecipitation)),
        EmptyPlot(_) | NoStationNearby { .. } => (Kind::NotFound, None),
        MissingInput { .. } => (Kind::NotFound, Some(Hint::SpecifyInput)),
        UnconvertibleUnit { .. } => (Kind::InvalidValue, None),
        UnknownInterval { .. } => (Kind::NotFetched, Some(Hint::FetchAll)),
        DuplicateObservation { .. } => (Kind::InvalidInput { file: None, line: None }, None),
        Render(_) => (Kind::Other, None),
        _ => (Kind::InvalidValue, None),
    };
    create_error(error, kind, hint)
}

fn convert_split_error(error: &daybook_split::Error) -> Error {
    use daybook_split::Error::*;
    let kind = match error {
        Usage(_) => Kind::Usage,
        NoMatch(_) => Kind::FileNotFound,
        File { cause, .. } | Io(cause) => classify_io_error(cause),
        Net(_) => Kind::Io,
        Cluster(_) => Kind::Cluster,
        Cancelled => Kind::Cancelled,
        _ => Kind::InvalidInput { file: None, line: None },
    };
    create_error(error, kind, None)
}

#[cfg(feature = "sql")]
fn convert_sql_error(error: &daybook_sql::Error) -> Error {
    match error {
        daybook_sql::Error::Read(daybook_results::Error::Producer(cause))
            if let Some(error) = cause.downcast_ref::<Error>() =>
        {
            error.clone()
        }
        daybook_sql::Error::Read(cause) => convert_results_error(cause),
        daybook_sql::Error::Cancelled => create_error(error, Kind::Cancelled, None),
        daybook_sql::Error::ReadOnly { verb, kind } => {
            let remedy =
                message![format!(": instead of {verb}, use "), name_write_operations(*kind)];
            create_error(error, Kind::Query, None).with_suffix(remedy)
        }
        _ => create_error(error, Kind::Query, None),
    }
}

#[cfg(feature = "sql")]
fn name_write_operations(kind: daybook_sql::WriteKind) -> Message {
    use daybook_sql::WriteKind::*;
    let name = |operation| Operation(operation, None);
    match kind {
        Insert => name("import_table").into(),
        Update => Operation("correct", Some("set")).into(),
        Delete => Operation("correct", Some("delete")).into(),
        Drop => message![name("revert"), " or ", name("rewind")],
        Copy => name("write").into(),
        Call => message![
            "a command such as ",
            name("checkout"),
            ", ",
            name("tag"),
            " or ",
            name("merge")
        ],
        Nested => {
            message![name("import_table"), ", ", name("correct"), " or ", name("write")]
        }
    }
}
