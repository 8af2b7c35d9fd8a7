use daybook_api::Result;
use daybook_api::read::BlameRequest;

use crate::arguments::{ColumnsArgs, RevisionArgs};
use crate::console::print_stderr;
use crate::context::Context;
use crate::output::OutputArgs;

/// List every value that a row has had, and the revision that set it, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook blame prcp --day 1950-06-01 --station USW00094728
  daybook blame air_temp --day 2001-09-11 --station 72530094846 --columns hour14,max
  daybook blame stations --station USW00094728")]
pub struct Args {
    /// The table
    table: String,
    /// A date, a commit id or HEAD~3, optionally followed by @REV
    #[arg(long, visible_alias = "date")]
    day: Option<String>,
    /// The station; for a key of several columns, --key once for each
    #[arg(long, visible_alias = "key", value_name = "ID", required = true)]
    #[arg(allow_negative_numbers = true)]
    station: Vec<String>,
    #[command(flatten)]
    columns: ColumnsArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args { table, day, station: key, .. } = args;
    let request = BlameRequest { table, day, key, columns: args.columns.names };
    if args.output.write(context.open_at(&args.at)?.blame(request)?.results)?.row_count == 0 {
        print_stderr("note: no revision has had that row");
    }
    Ok(())
}
