use daybook_api::Result;
use daybook_api::corrections::RewindRequest;

use crate::context::Context;
use crate::output::print_revised;

/// Create a revision without the days after DAY
///
/// Earlier revisions keep those days, and `daybook revert` brings them back. Their corrections
/// apply again when they are imported again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook rewind 2023-12-31 -m 'January was preliminary'
  daybook rewind latest~7 --dry-run")]
pub struct Args {
    /// The last day to keep: a date, a commit id or HEAD~3
    day: String,
    /// The revision's message, which gives the reason
    #[arg(short, long)]
    message: Option<String>,
    /// Report what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(Args { day, message, dry_run }: Args, context: &Context) -> Result<()> {
    print_revised(context.open()?.rewind(RewindRequest { day, message, dry_run })?)
}
