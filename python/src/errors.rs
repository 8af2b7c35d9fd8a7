//! Renders an error as an exception of `daybook.errors`.

use daybook_api::{Error, ErrorKind, Hint, Term};
use pyo3::prelude::*;
use pythonize::pythonize;

pub fn create_exception(py: Python<'_>, Error { kind, message, hint }: Error) -> PyErr {
    let create = || {
        let (message, hint) = (message.format(format_term), hint.map(format_hint));
        let arguments = (get_class_name(&kind), message, pythonize(py, &kind)?, hint);
        py.import("daybook.errors")?.call_method1("_create_error", arguments)
    };
    create().map_or_else(|error| error, PyErr::from_value)
}

/// Formats a parameter as its keyword argument.
pub fn format_term(term: &Term) -> String {
    match term {
        Term::Parameter("from") => "from_".to_owned(),
        other => other.to_string(),
    }
}

fn get_class_name(kind: &ErrorKind) -> &'static str {
    use ErrorKind::*;
    match kind {
        Usage | InvalidValue => "UsageError",
        FailedPrecondition => "RefusedError",
        NotFound => "NotFoundError",
        UnknownName { .. } => "UnknownNameError",
        NoCommit { .. } => "NoCommitError",
        NotFetched => "NotHeldError",
        InvalidInput { .. } => "InputError",
        Query => "QueryError",
        Conflict { .. } => "ConflictError",
        RemoteAhead => "RemoteAheadError",
        Corrupted => "DamageError",
        Io | OutputClosed => "StorageError",
        FileNotFound => "MissingFileError",
        NoRepository => "NoRepositoryError",
        RepositoryExists => "RepositoryExistsError",
        Cluster => "ClusterError",
        Cancelled | Other => "DaybookError",
    }
}

fn format_hint(hint: Hint) -> &'static str {
    use Hint::*;
    match hint {
        AcceptLoss | ImportLostRows => {
            "import the lost days again, or call daybook.repair() with a remote or with accept_loss=True"
        }
        AddRemote => "add_remote(\"origin\", url) adds a remote",
        AddRow => "check station and day; with set and a single day, add=True creates the row",
        AllowRemovals => "if the input is complete, pass allow_removals=True",
        AllowUnrelatedHistories => {
            "to combine two separate datasets, pass allow_unrelated_histories=True"
        }
        CreateDirectory => "create the parent directory first",
        CreateRepository => "daybook.init(path) creates a repository",
        DownloadFirst => "start with import_ghcnh(years=\"2025-\", station=...)",
        FetchAll | FetchHistory => "pull(all=True) fetches everything that the remote has",
        FetchMergeBase => {
            "pull(all=True) fetches the history; allow_unrelated_histories=True merges without it, and may undo deletions and reverts"
        }
        FindStation => "stations(name=...) finds a station's id",
        ForceAdjustment => "corrections() lists it; to apply it a second time, pass force=True",
        ForceDeletion => {
            "merge it first, or pass force=True, after which gc() deletes those revisions"
        }
        ForceTagName => "choose another name, or reuse it with tag(name, force=True)",
        ImportDays => "import_isd(), import_ghcn(), import_ghcnh() and import_table() add days",
        ImportPrecipitation => {
            "import_ghcn(paths) stores it, or daybook.rainiest(paths) scans the files"
        }
        ListColumns => "tables(table) lists a table's columns",
        ListDays => "log() lists the days",
        ListTables => "tables() lists the tables",
        PreferSide => {
            "prefer=\"ours\" keeps these rows, and prefer=\"theirs\" takes the other side's"
        }
        PullFirst => "call pull(), and push again",
        Repair | RepairRemote => "daybook.repair(path, remote) restores a corrupted repository",
        RevisionIsNotDay => {
            "a branch or tag names a revision, not a day: use \"DAY@NAME\", at=, changes() or switch()"
        }
        SelectHead => "pass the id of one as head; later revisions get branches named recovered/ID",
        ShowReferenceTable => "show(table) returns its rows",
        SkipBadLines => "skip_bad_lines=True counts such lines and continues",
        SpecifyArchive => "name the archive, as in update(\"ghcnh\", source=url)",
        SpecifyColumn => "pass column",
        SpecifyDay => "pass day",
        SpecifyInput => r#"import that table, or name a column, as in input={"tmin": "roof.low"}"#,
        SpecifyListSource => {
            "source takes a list's file, or a directory or URL that contains the lists"
        }
        SpecifySource => "if the archive has moved, pass its new URL as source",
        SpecifyStatistic => {
            "pass stat=\"sum\" or stat=\"mean\"; max_missing and max_gap allow for days without rows"
        }
        StationIdLostZeros => {
            "an ISD id has 11 characters; a spreadsheet may have dropped this one's leading zeros"
        }
        StationIdRounded => "a spreadsheet has rounded this id, and its last digits are lost",
        WidenClone => "pull() with from_, to or tables adds to the clone",
    }
}
