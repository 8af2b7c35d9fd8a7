use daybook_api::Result;
use daybook_api::point_in_time::Delay;
use daybook_api::read::{HistoryRequest, TableRows};

use crate::arguments::{DayRangeArgs, RevisionArgs, SelectionArgs};
use crate::console::print_stderr;
use crate::context::Context;
use crate::output::OutputArgs;

/// Print a table's rows over all days, oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook history air_temp --station 72530094846 --from 2000 --columns min,max
  daybook history prcp -o prcp.parquet
  daybook history tmax --station USW00094728 --versions
  daybook history tmax --from 2024 --known-after 2d")]
pub struct Args {
    /// A daily table
    table: String,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    span: DayRangeArgs,
    /// List every version of each row, with known_from, known_to and revision
    #[arg(long)]
    versions: bool,
    /// List each day's rows as they were known this long after its end, such as 36h or 2d
    #[arg(long, value_name = "DELAY", conflicts_with = "versions")]
    known_after: Option<Delay>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args {
        table,
        selection,
        span: DayRangeArgs { from, to },
        versions,
        known_after,
        at,
        output,
    } = args;
    let (stations, columns) = (selection.stations.ids, selection.columns.names);
    let request = HistoryRequest { table, stations, columns, from, to, versions, known_after };
    let TableRows { rows, table, .. } = context.open_at(&at)?.read_history(request)?;
    let row_count = output.write(rows.results)?.row_count;
    if let Some(span) = table.span().filter(|_| row_count == 0) {
        let cause = if known_after.is_some() { " were known by then" } else { "" };
        print_stderr(format_args!("note: no such rows{cause}; {} spans {span}", table.name()));
    }
    Ok(())
}
