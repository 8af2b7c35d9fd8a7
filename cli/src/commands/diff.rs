use daybook_api::Result;
use daybook_api::read::DiffRequest;

use crate::arguments::{RevisionArgs, SelectionArgs};
use crate::context::Context;
use crate::output::OutputArgs;

/// Compare two days
///
/// A table shows only the cells that differ. CSV, JSON and Parquet of one TABLE have a row for each
/// station that differs: diff_type, the key, then from_C and to_C for each column C.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook diff 2001-09-10 2001-09-11 --stat
  daybook diff HEAD~1 HEAD air_temp --station 72530094846
  daybook diff 2001-09-11@main~1 2001-09-11 prcp -r csv")]
pub struct Args {
    /// A date, a commit id or HEAD~3, optionally followed by @REV
    #[arg(value_name = "DAY")]
    from: String,
    /// The day to compare it with
    #[arg(value_name = "DAY")]
    to: String,
    /// Only these tables
    #[arg(value_name = "TABLE", value_delimiter = ',')]
    tables: Vec<String>,
    /// Only count the rows added, modified and removed in each table
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let rows = context.open_at(&args.at)?.diff_days(DiffRequest {
        old: args.from,
        new: args.to,
        tables: args.tables,
        stations: args.selection.stations.ids,
        columns: args.selection.columns.names,
        stat: args.stat,
        for_display: args.output.is_table(),
    })?;
    args.output.write_or_note(rows, "No differences")
}
