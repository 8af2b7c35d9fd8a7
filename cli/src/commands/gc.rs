use daybook_api::Result;
use daybook_api::maintenance::GcRequest;
use daybook_api::parameters::Period;
use daybook_api::summary::{Summary, format_count, format_size};

use crate::console::{print_stderr, print_stdout};
use crate::context::Context;
use crate::output::print_summary;
use crate::progress;

/// Delete unreachable data, and merge packs. No id or result changes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook gc --dry-run
  daybook gc
  daybook gc --keep-since 2026-01")]
pub struct Args {
    /// Report what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also drop the revisions from before this date, except tagged ones and those that merging or pushing needs
    #[arg(long, value_name = "DATE")]
    keep_since: Option<Period>,
}

pub fn run(Args { dry_run, keep_since }: Args, context: &Context) -> Result<()> {
    let (session, request) = (context.open()?, GcRequest { keep_since, dry_run });
    let response = progress::run_with_spinner("Collecting", || session.collect_garbage(request))?;
    if keep_since.is_some() {
        let revisions = format_count(response.revisions_dropped as u64, "revision");
        print_stdout(format_args!(
            "{} {revisions}",
            if dry_run { "Would drop" } else { "Dropped" }
        ))?;
    }
    if response.revisions_unpushed > 0 {
        let revisions = format_count(response.revisions_unpushed as u64, "older revision");
        let locations = response.remote_locations.join(", ");
        print_stderr(format_args!("note: kept {revisions} to stay in sync with {locations}"));
        print_stderr(
            "hint: push first, or forget a remote with `daybook remote remove NAME|LOCATION`",
        );
    }
    let [before, after] = [response.size_before, response.size_after].map(format_size);
    let (packs_label, size) = match dry_run {
        true => ("To merge", format!("{before}; this was a dry run")),
        false => ("Merged", format!("{after}, from {before}")),
    };
    print_summary(&Summary::from_iter([
        ("Garbage", format_size(response.garbage)),
        (packs_label, format_count(response.packs_merged as u64, "pack")),
        ("Size", size),
    ]))
}
