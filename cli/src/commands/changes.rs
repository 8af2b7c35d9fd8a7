use daybook_api::Result;
use daybook_api::read::ChangesRequest;

use crate::arguments::{DayRangeArgs, RevisionArgs, SelectionArgs, parse_list_item};
use crate::context::Context;
use crate::output::OutputArgs;

/// Compare two revisions over all days
///
/// With no REV, this shows what the last revision did; with one, what that one did; with two, what
/// turns the first into the second. A...B shows what B has changed since its merge base with A.
/// A table shows only the cells that differ. CSV, JSON and Parquet
/// have a row for each that differs: table, date, diff_type, the key, then from_C and to_C.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook changes --stat
  daybook changes paper-2024 main --tables prcp --columns value --to 2023
  daybook changes main...origin/checked
  daybook changes main~2 -r csv")]
pub struct Args {
    /// A branch, tag, id, `main~2`, a date or time, or A...B
    #[arg(value_name = "REV", conflicts_with = "revision")]
    first: Option<String>,
    /// The revision to compare it with
    #[arg(value_name = "REV")]
    second: Option<String>,
    /// Only these tables
    #[arg(long, visible_alias = "table", value_name = "T,...")]
    #[arg(value_delimiter = ',', value_parser = parse_list_item)]
    tables: Vec<String>,
    /// Only count the rows appended, backfilled and removed, and the changed cells of each column
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    span: DayRangeArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let rows = context.open_at(&args.at)?.diff_revisions(ChangesRequest {
        revision: args.first,
        other: args.second,
        tables: args.tables,
        stations: args.selection.stations.ids,
        columns: args.selection.columns.names,
        from: args.span.from,
        to: args.span.to,
        stat: args.stat,
        for_display: args.output.is_table(),
    })?;
    args.output.write_or_note(rows, "No changes")
}
