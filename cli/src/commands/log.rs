use daybook_api::Result;
use daybook_api::read::LogRequest;

use crate::arguments::{DayRangeArgs, RevisionArgs};
use crate::context::Context;
use crate::output::OutputArgs;

/// List the commits, one for each day, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook log -n 5
  daybook log --from 2001-09 --to 2001-09 -r csv")]
pub struct Args {
    /// Only the newest N
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    span: DayRangeArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { limit, span, at, output }: Args, context: &Context) -> Result<()> {
    let request = LogRequest { limit, from: span.from, to: span.to };
    output.write_rows(context.open_at(&at)?.list_commits(request)?)
}
