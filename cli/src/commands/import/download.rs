//! The options and the output of `import --years` and `update`.

use std::collections::BTreeSet;

use daybook_api::import::{DownloadFailure, Imported, MAX_LISTED_ITEMS, format_list};
use daybook_api::{Error, Result};
use daybook_importers::download::{Address, DownloadProgress, MAX_CONNECTIONS, Successor, Years};
use indicatif::ProgressBar;

use crate::console::print_stderr;
use crate::context::Context;
use crate::error::{format_hint, format_term};
use crate::output::print_summary;
use crate::progress;

/// `--years` and `--source`.
#[derive(clap::Args)]
#[command(next_help_heading = "Downloading")]
pub struct DownloadArgs {
    /// Download these years: 2023, 1901-1905, or 2025- for that year and all that will follow
    #[arg(long, visible_alias = "year", value_name = "YEARS")]
    pub years: Option<Years>,
    /// The URL of the archive's directory [default: NOAA's]
    #[arg(long, value_name = "URL", requires = "years")]
    pub source: Option<Address>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Downloading")]
pub struct TransferArgs {
    /// Read every file in full, including those that seem unchanged
    #[arg(long)]
    pub full: bool,
    /// Number of concurrent downloads [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MAX_CONNECTIONS as i64))]
    pub connections: Option<u8>,
}

/// Runs `download` with a progress bar, and prints its response.
pub fn run_download(context: &Context, download: impl FnOnce() -> Result<Imported>) -> Result<()> {
    let update = |bar: &ProgressBar| update_bar(bar, &context.api.download_progress);
    let imported =
        progress::run_with_bar(progress::create_byte_bar("Fetching", 0), update, download)?;
    let print_result =
        if imported.is_empty_download { Ok(()) } else { print_summary(&imported.outcome.summary) };
    imported.successor.iter().for_each(print_successor);
    // A closed pipe must not hide a failure.
    report_failures(&imported.failures).and(print_result)
}

fn update_bar(bar: &ProgressBar, progress: &DownloadProgress) {
    let (bytes, files) = (&progress.bytes, &progress.files);
    // Station files have no known size, so the remainder is estimated from the mean so far.
    let remaining_bytes =
        (files.total().saturating_sub(files.done()) * bytes.done()).checked_div(files.done());
    bar.set_length(bytes.total().max(bytes.done() + remaining_bytes.unwrap_or(0)));
    bar.set_position(bytes.done());
    bar.set_message(progress.year().map(|year| format!("in {year}")).unwrap_or_default());
}

fn print_successor(Successor { years, stations }: &Successor) {
    let (option, explanation) = match stations.is_empty() {
        true => (
            String::new(),
            "That fetches every station; for some, add --station with the ids that `daybook stations --catalog --station ISD_ID,...` names.",
        ),
        false => (
            format!(" --station {}", stations.join(",")),
            "These ids are made from the stations' WBAN numbers; `daybook stations --catalog --station ISD_ID,...` checks them against NOAA's lists.",
        ),
    };
    print_stderr(format_args!(
        "note: ISD ended in August 2025. GHCNh continues it in the same tables, under other station ids:\n  \
         daybook import ghcnh --years {years}{option}\n{explanation}"
    ));
}

fn report_failures(failures: &[DownloadFailure]) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    for DownloadFailure { item, error } in failures.iter().take(MAX_LISTED_ITEMS) {
        print_stderr(format_args!("failed: {item}: {}", error.message.format(format_term)));
    }
    let hints = failures.iter().filter_map(|failure| failure.error.hint.map(format_hint));
    BTreeSet::from_iter(hints).iter().for_each(|hint| print_stderr(format_args!("hint: {hint}")));
    let items = format_list(&Vec::from_iter(failures.iter().map(|failure| failure.item.clone())));
    Err(Error::other(format!("{items} failed to import; run the same command again to retry")))
}
