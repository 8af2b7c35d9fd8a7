//! Renders an error as a message, a hint and an exit code.

use daybook_api::{Error, ErrorKind, Hint, Term};

use crate::console::print_stderr;

const EXIT_FAILURE: u8 = 1;
pub const EXIT_USAGE: u8 = 2;

/// Prints `error`, and returns the exit code.
pub fn report_error(error: Error) -> u8 {
    if error.kind == ErrorKind::OutputClosed {
        return 0;
    }
    print_stderr(format_args!("error: {}", error.message.format(format_term)));
    error
        .hint
        .into_iter()
        .for_each(|hint| print_stderr(format_args!("hint: {}", format_hint(hint))));
    if error.kind == ErrorKind::Usage { EXIT_USAGE } else { EXIT_FAILURE }
}

/// Formats a parameter as its flag, and an operation as its command.
pub fn format_term(term: &Term) -> String {
    match term {
        Term::Parameter("message") => "-m".to_owned(),
        Term::Parameter("client") => "--scheduler".to_owned(),
        Term::Parameter("fixes") => "--file".to_owned(),
        Term::Parameter("paths") => "PATH".to_owned(),
        Term::Parameter(name) => format!("--{}", name.replace('_', "-")),
        Term::Argument(name, value) => format!("{} {value}", format_term(&Term::Parameter(name))),
        Term::Operation("write", _) => "`daybook sql -q QUERY -o FILE`".to_owned(),
        Term::Operation(name, parameter) => {
            let flag = parameter.map(|name| format!(" {}", format_term(&Term::Parameter(name))));
            format!("`daybook {}{}`", name.replace('_', " "), flag.unwrap_or_default())
        }
        Term::ColumnType(column, name) => format!("--type {column}={name}"),
    }
}

pub fn format_hint(hint: Hint) -> &'static str {
    use Hint::*;
    match hint {
        AcceptLoss => {
            "import the lost days again, or run `daybook repair REMOTE`; `daybook repair --accept-loss` continues without them"
        }
        AddRemote => "`daybook remote add origin URL` names one",
        AddRow => "check the station and the day; with --set on one day, --add makes the row",
        AllowRemovals => "if the input is complete and these are to go, add --allow-removals",
        AllowUnrelatedHistories => {
            "check the name; to combine two separate datasets, add --allow-unrelated-histories"
        }
        CreateDirectory => "create its directory first",
        CreateRepository => {
            "name one with -C DIR, or start one with `daybook import` or `daybook init`"
        }
        DownloadFirst => "start with `daybook import ghcnh --years 2025- --station ID`",
        FetchAll => "`daybook pull --all` makes it whole",
        FetchHistory => "`daybook pull --all` fetches the history that the remote still has",
        FetchMergeBase => {
            "`daybook pull --all` fetches the history that the remote still has; --allow-unrelated-histories merges without it, and may undo deletions and reverts"
        }
        FindStation => "`daybook stations --name TEXT` finds a station's id",
        ForceAdjustment => "`daybook corrections` lists it; to apply it a second time, add --force",
        ForceDeletion => {
            "merge it first, or add --force, after which `daybook gc` deletes those revisions"
        }
        ForceTagName => "choose another name, or reuse it with `daybook tag NAME --force`",
        ImportDays => "`daybook import` adds some",
        ImportLostRows => {
            "import what is still lost; `daybook repair REMOTE` fetches it, and `daybook repair --accept-loss` continues without it"
        }
        ImportPrecipitation => {
            "`daybook import ghcn FILES` stores it, or --scan FILES reads it directly"
        }
        ListColumns => "`daybook tables TABLE` lists a table's columns",
        ListDays => "`daybook log` lists the days",
        ListTables => "`daybook tables` lists the tables",
        PreferSide => "--ours keeps these rows as they are, and --theirs takes the other side's",
        PullFirst => "run `daybook pull`, and push again",
        Repair => {
            "`daybook repair` restores a corrupted repository from its packs and from a remote"
        }
        RepairRemote => "run `daybook repair` in that repository",
        RevisionIsNotDay => {
            "a branch or tag names a revision, not a day: use DAY@NAME, --at NAME, `daybook changes` or `daybook switch`"
        }
        SelectHead => {
            "select one with `daybook repair --head ID`; later revisions get branches named recovered/ID"
        }
        ShowReferenceTable => "`daybook show TABLE` gives its rows",
        SkipBadLines => "--skip-bad-lines counts such lines and continues",
        SpecifyArchive => "name the archive, as in `daybook update ghcnh --source URL`",
        SpecifyColumn => "add --column C",
        SpecifyDay => "add --day",
        SpecifyInput => "import that table, or name a column, as in --input tmin=roof.low",
        SpecifyListSource => {
            "--source takes a list's file, or a directory or URL that contains the lists"
        }
        SpecifySource => "if the archive has moved, give its new address with --source",
        SpecifyStatistic => {
            "--stat sum or --stat mean gives one anyway; --max-missing and --max-gap allow for days without rows"
        }
        StationIdLostZeros => {
            "an ISD id has 11 characters; a spreadsheet may have dropped this one's leading zeros"
        }
        StationIdRounded => "a spreadsheet has rounded this id, and its last digits are lost",
        WidenClone => "`daybook pull` with --from, --to or --tables adds to the clone",
    }
}
