use daybook_api::Result;
use daybook_api::read::ReflogRequest;

use crate::context::Context;
use crate::output::OutputArgs;

/// List when a branch moved, to which revision and by which operation, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook reflog
  daybook reflog homogenised
  daybook reflog --all")]
pub struct Args {
    /// A branch, or a deleted branch or tag [default: the current branch]
    branch: Option<String>,
    /// Every branch, and every deleted branch and tag, with a column for the name
    #[arg(long, conflicts_with = "branch")]
    all: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { branch, all, output }: Args, context: &Context) -> Result<()> {
    output.write_rows(context.open()?.read_reflog(ReflogRequest { branch, all })?)
}
