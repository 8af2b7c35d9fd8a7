use std::path::PathBuf;

use daybook_api::refs::{Checkout, CheckoutRequest};
use daybook_api::summary::format_count;
use daybook_api::{Error, Result};
use daybook_results::Format;

use crate::arguments::RevisionArgs;
use crate::console::print_stderr;
use crate::context::Context;
use crate::output::{EncodingArgs, print_formula_note};

/// Move HEAD to a day, and optionally write its tables as files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook checkout 2001-09-11
  daybook checkout 2001-09-11 -o that-day -r parquet
  daybook checkout latest")]
pub struct Args {
    /// A date, a commit id, HEAD~3, or `latest` to follow the newest day again
    day: String,
    /// Write each table into this directory, as CSV unless -r says otherwise
    #[arg(short = 'o', long = "output", value_name = "DIR", help_heading = "Output")]
    output_directory: Option<PathBuf>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    encoding: EncodingArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let selected_day = context.open_at(&args.at)?.select_day(&args.day)?;
    if let Some(directory) = &args.output_directory {
        let files = selected_day.export(args.encoding.create_writer(Format::Csv), directory)?;
        let rows = format_count(files.iter().map(|file| file.row_count).sum(), "row");
        let tables = format_count(files.len() as u64, "table");
        print_stderr(format_args!("Wrote {tables} with {rows} to {}", directory.display()));
        print_formula_note(files.iter().map(|file| file.escaped_formula_count).sum());
    } else if !selected_day.is_current {
        return Err(Error::failed_precondition(
            "HEAD is always a day of the latest revision: read this one with `daybook show TABLE DAY@REV`, \
             or add -o DIR to write its tables",
        ));
    }
    if !selected_day.is_current {
        print_stderr("HEAD stays where it was, since that day is of another revision");
        return Ok(());
    }
    let Checkout { day, follows_latest } =
        context.open()?.check_out(CheckoutRequest { day: args.day })?;
    let suffix = if follows_latest { ", and follows the latest day" } else { "" };
    print_stderr(format_args!("HEAD is at {}{suffix}", *day));
    Ok(())
}
