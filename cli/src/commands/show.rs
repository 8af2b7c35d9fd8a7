use daybook_api::Result;
use daybook_api::read::{ShowRequest, TableRows};

use crate::arguments::{RevisionArgs, SelectionArgs};
use crate::console::print_stderr;
use crate::context::Context;
use crate::output::OutputArgs;

/// Print a table's rows on one day
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook show air_temp 2001-09-11
  daybook show air_temp HEAD~1 --station 72530094846 --columns min,max
  daybook show stations -o stations.csv")]
pub struct Args {
    /// The table
    table: String,
    /// A date, a commit id or HEAD~3, optionally followed by @REV [default: HEAD]
    day: Option<String>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(
    Args { table, day: day_name, selection, at, output }: Args,
    context: &Context,
) -> Result<()> {
    let (stations, columns) = (selection.stations.ids, selection.columns.names);
    let request = ShowRequest { table, day: day_name.clone(), stations, columns };
    let TableRows { rows, table, days } = context.open_at(&at)?.show(request)?;
    let (row_count, day) = (output.write(rows.results)?.row_count, days.from);
    if day_name.is_none() && !table.is_daily() {
        return Ok(());
    }
    if let Some(span) = table.span().filter(|_| row_count == 0) {
        print_stderr(format_args!("note: no rows on {day}; {} spans {span}", table.name()));
    } else if output.is_table() && day_name != Some(day.to_string()) {
        print_stderr(format_args!("{} on {day}", table.name()));
    }
    Ok(())
}
