use daybook_api::Result;
use daybook_api::read::RevisionsRequest;

use crate::arguments::RevisionArgs;
use crate::context::Context;
use crate::output::OutputArgs;

/// List who changed the dataset, when and why, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook revisions -n 5
  daybook revisions --at paper-2024 -r csv")]
pub struct Args {
    /// Only the newest N
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { limit, at, output }: Args, context: &Context) -> Result<()> {
    output.write_rows(context.open_at(&at)?.list_revisions(RevisionsRequest { limit })?)
}
