use daybook_api::Result;
use daybook_api::check::CheckRequest;
use daybook_api::parameters::ByteSize;

use crate::arguments::{DayRangeArgs, RevisionArgs, StationsArgs};
use crate::context::Context;
use crate::output::OutputArgs;

/// List the values that are probably wrong, and why
///
/// It changes nothing. `daybook correct --file` takes its output: a value that you have edited is
/// set, and one that you have not is cleared. Delete the lines of values that are right.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook check
  daybook check tmax tmin --station USW00094728 --from 2020 -o findings.csv")]
pub struct Args {
    /// Daily tables [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    #[command(flatten)]
    stations: StationsArgs,
    #[command(flatten)]
    span: DayRangeArgs,
    /// Approximate memory for the values that are checked at once, such as 500M or 8G [default: 1GiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args { tables, stations, span: DayRangeArgs { from, to }, memory, at, output } = args;
    output.check()?;
    let request = CheckRequest { tables, stations: stations.ids, from, to, memory };
    output.write_rows(context.open_at(&at)?.check(request)?)
}
