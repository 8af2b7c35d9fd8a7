//! The response of an import, and its summary.

use std::collections::{BTreeMap, BTreeSet};

use daybook_importers::download::{Report, Successor, TransferStats};
use daybook_importers::user_table::TableSummary;
use daybook_importers::{
    SUSPENDED_REPLACE_NOTE, SkippedCounts, Source, Summary as ArchiveSummary, UnstoredVariables,
};
use daybook_store::{Counts, Outcome, ShadowedChange};
use serde::Serialize;

use crate::Error;
use crate::Term::{Operation, Parameter};
use crate::classify::describe_remedy;
use crate::message::message;
use crate::summary::{
    Head, Summary, WriteOutcome, format_changes, format_count, format_number, format_size,
};

/// The maximum number of files, years or failures that a message lists.
pub const MAX_LISTED_ITEMS: usize = 20;
const MAX_LISTED_SHADOWED_CHANGES: usize = 5;

#[derive(Serialize)]
pub struct Imported {
    #[serde(flatten)]
    pub outcome: WriteOutcome,
    /// The number of items that were read but not stored, by reason.
    pub left_out: BTreeMap<&'static str, u64>,
    /// The hourly variables that were not stored.
    pub unstored_variables: Vec<String>,
    /// The changes in the source that corrections hide.
    pub overruled: Vec<String>,
    /// The changes in all daily tables, or in the user's table.
    pub rows: Counts,
    pub tables: BTreeMap<String, Counts>,
    /// The years or stations of a download that were not committed.
    pub failures: Vec<DownloadFailure>,
    /// The GHCNh download that continues ISD, if this one has reached the end of ISD.
    #[serde(skip)]
    pub successor: Option<Successor>,
    /// Whether a download has neither fetched nor revalidated any file.
    pub is_empty_download: bool,
    /// Whether files were imported into a repository without days.
    pub is_first_import: bool,
    /// The daily tables that gained rows.
    pub extended_tables: Vec<String>,
}

#[derive(Serialize)]
pub struct DownloadFailure {
    /// The year or station.
    pub item: String,
    pub error: Error,
}

impl Imported {
    fn new(
        outcome: WriteOutcome,
        skipped_counts: &[(&'static str, u64)],
        shadowed_changes: &[ShadowedChange],
        rows: Counts,
        tables: impl IntoIterator<Item = (String, Counts)>,
    ) -> Imported {
        Imported {
            outcome,
            left_out: skipped_counts.iter().copied().filter(|&(_, count)| count > 0).collect(),
            overruled: shadowed_changes.iter().map(ToString::to_string).collect(),
            rows,
            tables: tables.into_iter().filter(|(_, counts)| !counts.is_empty()).collect(),
            unstored_variables: Vec::new(),
            failures: Vec::new(),
            successor: None,
            is_empty_download: false,
            is_first_import: false,
            extended_tables: Vec::new(),
        }
    }

    fn from_archive(outcome: WriteOutcome, summary: ArchiveSummary) -> Imported {
        let SkippedCounts { flagged, out_of_range, filler, year_end, missing, not_asked_for } =
            summary.left_out;
        let skipped_counts = [
            ("flagged", flagged),
            ("out_of_range", out_of_range),
            ("filler", filler),
            ("year_end", year_end),
            ("missing", missing),
            ("not_asked_for", not_asked_for),
            ("bad_lines", summary.read.bad_lines),
        ];
        let extended = summary.daily_tables.iter().filter(|(_, counts)| counts.added > 0);
        let (rows, extended_tables) =
            (summary.rows(), extended.map(|(name, _)| name.clone()).collect());
        let tables = summary.daily_tables.into_iter().chain(summary.reference_tables);
        let UnstoredVariables { unselected, reserved, unsupported } = summary.unstored;
        Imported {
            extended_tables,
            unstored_variables: [unselected, reserved, unsupported].into_iter().flatten().collect(),
            ..Imported::new(outcome, &skipped_counts, &summary.overruled, rows, tables)
        }
    }

    pub(super) fn from_files(
        archive: Source,
        summary: ArchiveSummary,
        outcome: &Outcome,
        is_dry_run: bool,
    ) -> Imported {
        let mut lines = Summary::default();
        describe_archive(&mut lines, &summary, archive == Source::GhcnDaily);
        describe_renaming(&mut lines, summary.renamed_stations);
        Imported::from_archive(WriteOutcome::new(lines, outcome, is_dry_run), summary)
    }

    pub(super) fn from_download(report: Report, is_dry_run: bool) -> Imported {
        let head = Head::new(report.revisions.last().copied(), report.head);
        let summary = describe_download(&report, is_dry_run);
        let outcome = WriteOutcome { head, days: report.days, summary };
        let failures = report.failures.into_iter();
        Imported {
            failures: failures
                .map(|failure| DownloadFailure {
                    item: failure.subject,
                    error: failure.error.into(),
                })
                .collect(),
            successor: report.successor,
            is_empty_download: report.traffic.files() == 0 && report.revisions.is_empty(),
            ..Imported::from_archive(outcome, report.summary)
        }
    }

    pub(super) fn from_table(
        name: &str,
        summary: TableSummary,
        outcome: &Outcome,
        is_dry_run: bool,
    ) -> Imported {
        let outcome = WriteOutcome::new(describe_table(&summary), outcome, is_dry_run);
        let TableSummary { bad_lines, not_asked_for, counts, .. } = summary;
        let skipped_counts = [("bad_lines", bad_lines), ("not_asked_for", not_asked_for)];
        Imported::new(
            outcome,
            &skipped_counts,
            &summary.overruled,
            counts,
            [(name.to_lowercase(), counts)],
        )
    }
}

fn describe_archive(lines: &mut Summary, summary: &ArchiveSummary, is_daily: bool) {
    let record_noun = if is_daily { "value" } else { "report" };
    let mut read =
        vec![format_count(summary.read.files, "file"), format_count(summary.reports, record_noun)];
    if summary.listed_stations > 0 {
        read.push(format_count(summary.listed_stations as u64, "listed station"));
    }
    lines.push("Read", read.join(", "));
    if let Some(span) = summary.span {
        let days = format_count(summary.days as u64, "day");
        let stations = format_count(summary.stations as u64, "station");
        lines.push("Days", format!("{days} from {} to {}, at {stations}", span.from, span.to));
    }
    let mut rows = format_changes(summary.rows());
    let table_count = summary.daily_tables.values().filter(|counts| !counts.is_empty()).count();
    if table_count > 0 {
        rows += &format!(", in {}", format_count(table_count as u64, "daily table"));
    }
    lines.push("Rows", rows);
    for (table, label) in [("stations", "Stations"), ("countries", "Countries")] {
        let counts = summary.reference_tables.get(table).filter(|counts| !counts.is_empty());
        lines.push_all(label, counts.copied().map(format_changes));
    }

    let skipped = summary.left_out;
    for (count, noun, reason) in [
        (skipped.flagged, "value", "flagged suspect or erroneous"),
        (skipped.out_of_range, "value", "outside the documented range"),
        (skipped.filler, "value", "known to be spurious"),
        (skipped.year_end, "report", "of 31 December's last half hour"),
        (skipped.missing, "row", "without a value"),
        (skipped.not_asked_for, record_noun, "of other stations or days than asked for"),
    ] {
        lines.push_all(
            "Left out",
            (count > 0).then(|| format!("{} {reason}", format_count(count, noun))),
        );
    }
    describe_unstored_variables(lines, &summary.unstored);
    if let Some((location, cause)) = &summary.read.first_bad_line {
        let bad_lines = format_count(summary.read.bad_lines, "bad line");
        lines.push("Left out", format!("{bad_lines}, such as {location}: {cause}"));
    }
    for (reason, &count) in &summary.read.skipped_files {
        lines.push("Left out", format!("{} ({reason})", format_count(count, "file")));
    }
    if summary.restored_ids > 0 {
        let reports = format_count(summary.restored_ids, "report");
        lines.push(
            "Note",
            format!("put back the leading zeros that the station id had lost in {reports}"),
        );
    }
    if !summary.absent_stations.is_empty() {
        let stations = summary.absent_stations.join(", ");
        lines.push("Note", format!("the input has nothing from {stations}"));
    }
    lines.push_all("Note", summary.is_replace_suspended.then_some(SUSPENDED_REPLACE_NOTE));
    describe_spill(lines, summary.spilled_bytes);
    describe_shadowed_changes(lines, &summary.overruled);
}

fn describe_unstored_variables(lines: &mut Summary, unstored: &UnstoredVariables) {
    let join_names = |names: &BTreeSet<String>| {
        (!names.is_empty()).then(|| Vec::from_iter(names.iter().map(String::as_str)).join(", "))
    };
    if let Some(names) = join_names(&unstored.unselected) {
        lines.push(
            "Left out",
            message!["not selected by ", Parameter("variables"), format!(": {names}")],
        );
    }
    for (names, reason) in [
        (&unstored.reserved, "a table of yours has the name"),
        (&unstored.unsupported, "no table for"),
    ] {
        lines.push_all("Left out", join_names(names).map(|names| format!("{reason}: {names}")));
    }
}

fn describe_table(summary: &TableSummary) -> Summary {
    let mut lines = Summary::default();
    let columns = summary.schema.columns().iter();
    let columns = Vec::from_iter(columns.map(|column| format!("{} {}", column.name, column.kind)));
    let mut read = format_count(summary.rows_read, "row");
    if summary.file_count > 1 {
        read += &format!(" in {}", format_count(summary.file_count, "file"));
    }
    lines.push("Read", read);
    if !summary.skipped_files.is_empty() {
        let files = format_count(summary.skipped_files.len() as u64, "file");
        let names = format_list(&summary.skipped_files);
        lines.push("Left out", format!("{files} without the key or the date: {names}"));
    }
    lines.push_all("Days", summary.span.map(|span| span.to_string()));
    lines.push("Key", summary.schema.key_names());
    lines.push("Columns", columns.join(", "));
    lines.push("Rows", format_changes(summary.counts));
    if summary.not_asked_for > 0 {
        let rows = format_count(summary.not_asked_for, "row");
        lines.push("Left out", format!("{rows} of other stations or days than asked for"));
    }
    if let Some((location, cause)) = &summary.first_bad_line {
        let bad_lines = format_count(summary.bad_lines, "bad line");
        let remedy = summary.bad_line_remedy.as_ref().map(describe_remedy).unwrap_or_default();
        lines.push(
            "Left out",
            message![format!("{bad_lines}, such as {location}: {cause}"), remedy],
        );
    }
    lines.push_all("Note", summary.notes.iter().cloned());
    if summary.has_mixed_column {
        let [na, trace] = ["na", "trace"].map(Parameter);
        lines.push("Note", message![na, " and ", trace, " declare codes among numbers"]);
    }
    describe_spill(&mut lines, summary.spilled_bytes);
    describe_shadowed_changes(&mut lines, &summary.overruled);
    lines
}

fn describe_download(report: &Report, is_dry_run: bool) -> Summary {
    let mut lines = Summary::default();
    let TransferStats { whole, tails, unchanged, bytes } = report.traffic;
    let [tails, unchanged] = [tails, unchanged].map(format_number);
    let (files, size) = (format_count(whole, "file"), format_size(bytes));
    lines.push(
        "Fetched",
        format!("{files} whole, {tails} from the end, {unchanged} unchanged; {size}"),
    );
    if report.summary.read.files > 0 {
        describe_archive(
            &mut lines,
            &report.summary,
            report.sources.iter().eq(&[Source::GhcnDaily]),
        );
    }
    let year_ranges = report.absent_years.chunk_by(|year, next| year + 1 == *next);
    let absent_years = Vec::from_iter(year_ranges.map(|years| match years {
        [first, .., last] => format!("{first}-{last}"),
        _ => years[0].to_string(),
    }));
    for (text, items) in [
        ("the server has nothing for", &absent_years),
        ("stations may lack names, since the server has no", &report.absent_lists),
        ("kept the rows of what the server no longer has:", &report.withdrawn_files),
        ("left out the unfinished last line of", &report.truncated_files),
    ] {
        lines.push_all(
            "Note",
            (!items.is_empty()).then(|| format!("{text} {}", format_list(items))),
        );
    }
    describe_renaming(&mut lines, report.summary.renamed_stations);
    lines.push_all("Note", report.notes.iter().cloned());
    if !report.days.is_empty() {
        let Counts { added, changed, removed } = report.days;
        let (added, changed) = (format_count(added, "new day"), format_count(changed, "past day"));
        let mut commits = format!("{added}, {changed} changed, {} removed", format_number(removed));
        commits.extend(report.replayed_from.map(|day| format!("; replayed from {day}")));
        lines.push("Commits", commits);
    }
    lines.push_head(report.head.filter(|_| !is_dry_run), &report.revisions, is_dry_run);
    lines
}

fn describe_renaming(lines: &mut Summary, station_count: usize) {
    if station_count > 0 {
        let stations = format_count(station_count as u64, "Canadian station");
        lines.push(
            "Renamed",
            format!("{stations} from CA0… to CAN…, as NOAA has, with corrections"),
        );
    }
}

fn describe_spill(lines: &mut Summary, bytes: u64) {
    if bytes > 0 {
        let text = format!("{} spilled to disk; more ", format_size(bytes));
        lines.push("Note", message![text, Parameter("memory"), " would be faster"]);
    }
}

fn describe_shadowed_changes(lines: &mut Summary, changes: &[ShadowedChange]) {
    if !changes.is_empty() {
        let values = format_count(changes.len() as u64, "corrected value");
        let text = format!("the source changed {values}; the corrections stay, and ");
        lines.push("Corrected", message![text, Operation("corrections", None), " shows both"]);
    }
    let listed = changes.iter().take(MAX_LISTED_SHADOWED_CHANGES);
    lines.push_all("Corrected", listed.map(ToString::to_string));
}

/// Joins up to [`MAX_LISTED_ITEMS`] items, and counts the rest.
pub fn format_list(items: &[String]) -> String {
    match items.split_at_checked(MAX_LISTED_ITEMS) {
        Some((listed, rest @ [_, ..])) => {
            format!("{} and {} more", listed.join(", "), format_number(rest.len() as u64))
        }
        _ => items.join(", "),
    }
}
