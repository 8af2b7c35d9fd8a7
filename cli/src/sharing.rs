//! The options and the output that `clone`, `pull`, `push` and `merge` share.

use clap::builder::TypedValueParser;
use daybook_api::sharing::Merged;
use daybook_api::summary::{describe_lost_checkout, format_count, format_size};
use daybook_api::{Result, Text};
use daybook_store::{Day, DayRange, MergeKind};

use crate::arguments::{DayRangeArgs, parse_list_item};
use crate::console::{print_stderr, print_stdout};

const MAX_LISTED_RANGES: usize = 10;

/// `--from`, `--to`, `--tables` and `--depth`.
#[derive(clap::Args)]
pub struct CloneFilterArgs {
    #[command(flatten)]
    pub span: DayRangeArgs,
    /// These daily tables; reference tables are always fetched in full
    #[arg(long, value_name = "T,...", value_delimiter = ',', value_parser = parse_list_item)]
    pub tables: Option<Vec<String>>,
    /// The latest N revisions of each branch
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..).map(|depth| depth as usize))]
    pub depth: Option<usize>,
}

/// `--ours`, `--theirs` and `--allow-unrelated-histories`.
#[derive(clap::Args)]
pub struct MergeArgs {
    /// Where both sides changed a row, keep the current branch's
    #[arg(long, conflicts_with = "theirs")]
    pub ours: bool,
    /// Where both sides changed a row, take the other side's
    #[arg(long)]
    pub theirs: bool,
    /// Merge even if the two sides have no common ancestor
    #[arg(long)]
    pub allow_unrelated_histories: bool,
}

/// Prints the new days, the changed past days, and the revisions that caused them.
pub fn print_merge(merged: &Merged) -> Result<()> {
    let (branch, head) =
        (&merged.branch, merged.head.revision.map(|id| id.0).unwrap_or_default().short());
    let revisions = format_count(merged.arrivals.len() as u64, "revision");
    print_stdout(match merged.kind {
        MergeKind::UpToDate => return print_stdout(format_args!("{branch} is up to date")),
        MergeKind::FastForward if merged.dry_run => {
            format!("Would fast-forward {branch} by {revisions}, to {head}")
        }
        MergeKind::Merge if merged.dry_run => format!("Would merge {revisions} into {branch}"),
        MergeKind::FastForward => format!("Fast-forwarded {branch} by {revisions}, to {head}"),
        MergeKind::Merge => format!("Merged {revisions} into {branch}, as {head}"),
    })?;
    let new_days = format_count(merged.new_days.len() as u64, "new day");
    print_stdout(match merged.new_days[..] {
        [] => new_days,
        [Text(day)] => format!("{new_days}: {day}"),
        [Text(first), .., Text(last)] => format!("{new_days}: {first} to {last}"),
    })?;
    for (days, verb) in [(&merged.changed_days, "changed"), (&merged.removed_days, "removed")] {
        if !days.is_empty() {
            let past_days = format_count(days.len() as u64, "past day");
            print_stdout(format_args!("{past_days} {verb}: {}", format_day_ranges(days)))?;
        }
    }
    merged.descriptions.iter().try_for_each(|line| print_stdout(format_args!("  {line}")))?;
    if let count @ 1.. = merged.arrivals.len() - merged.descriptions.len() {
        print_stdout(format_args!("  and {count} more: see `daybook revisions`"))?;
    }
    if let Some(day) = merged.lost_checkout {
        print_stderr(format_args!("note: {}", describe_lost_checkout(day)));
    }
    if let Some(tag) = merged.former_head.as_ref().filter(|_| !merged.dry_run) {
        print_stderr(format_args!(
            "note: the remote has dropped some history; the revisions from before are tagged {tag}"
        ));
    }
    Ok(())
}

pub fn print_fetched_bytes(byte_count: u64, remote_location: &str) {
    if byte_count > 0 {
        print_stderr(format_args!("Fetched {} from {remote_location}", format_size(byte_count)));
    }
}

/// Joins consecutive days: `1950-06-01 to 1950-06-03, 1951-01-01`.
fn format_day_ranges(days: &[Text<Day>]) -> String {
    let chunks = days.chunk_by(|day, next| day.plus(1) == next.0);
    let mut ranges = chunks.map(|days| DayRange { from: days[0].0, to: days[days.len() - 1].0 });
    let mut listed =
        Vec::from_iter(ranges.by_ref().take(MAX_LISTED_RANGES).map(|range| range.to_string()));
    listed.extend(ranges.next_back().map(|last| format!("and more up to {}", last.to)));
    listed.join(", ")
}

/// Prints the branches and tags that were transferred, and the tags that conflict.
pub fn print_refs(branches: &[String], tags: &[String], conflicting_tags: &[String]) -> Result<()> {
    for (names, label) in [(branches, "Other branches"), (tags, "New tags")] {
        if !names.is_empty() {
            print_stdout(format_args!("{label}: {}", names.join(", ")))?;
        }
    }
    for tag in conflicting_tags {
        print_stderr(format_args!(
            "note: left out the tag {tag}, as the two sides use that name differently"
        ));
    }
    Ok(())
}

/// Prints a note if credentials were removed from `url` to give `stored_location`.
pub fn print_credentials_note(url: &str, stored_location: &str) {
    if daybook_store::storage::is_url(url) && url != stored_location {
        print_stderr(
            "note: a password or query is never stored; give `daybook pull` the whole URL each time",
        );
    }
}
