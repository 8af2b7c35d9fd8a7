use daybook_api::Result;
use daybook_api::corrections::UndoRequest;

use crate::arguments::select_side;
use crate::context::Context;
use crate::output::print_revised;

/// Create a revision that undoes an earlier one, and keeps what has happened since
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook revert main
  daybook revert main~3 -m 'That file was a draft' --dry-run")]
pub struct Args {
    /// A branch, tag, id, `main~2`, or a date or time
    #[arg(value_name = "REV")]
    revision: String,
    /// Where a row has changed again since, keep it as it is
    #[arg(long, conflicts_with = "theirs")]
    ours: bool,
    /// Where a row has changed again since, restore its value from before REV
    #[arg(long)]
    theirs: bool,
    /// The revision's message, which gives the reason
    #[arg(short, long)]
    message: Option<String>,
    /// Report what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(
    Args { revision, ours, theirs, message, dry_run }: Args,
    context: &Context,
) -> Result<()> {
    let request = UndoRequest { revision, prefer: select_side(ours, theirs), message, dry_run };
    print_revised(context.open()?.revert(request)?)
}
