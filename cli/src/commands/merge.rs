use daybook_api::Result;
use daybook_api::sharing::MergeRequest;

use crate::arguments::select_side;
use crate::context::Context;
use crate::sharing::{MergeArgs, print_merge};

/// Merge another branch into the current one
#[derive(clap::Args)]
#[command(
    after_help = "If both have changed a row differently, nothing changes and the rows are listed.

Examples:
  daybook merge homogenised
  daybook merge origin/checked --dry-run
  daybook merge homogenised --theirs"
)]
pub struct Args {
    /// A branch, or any other revision
    name: String,
    #[command(flatten)]
    merge: MergeArgs,
    /// The merge revision's message
    #[arg(short, long)]
    message: Option<String>,
    /// Report what would change, or the conflicts, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(Args { name, merge, message, dry_run }: Args, context: &Context) -> Result<()> {
    let MergeArgs { ours, theirs, allow_unrelated_histories } = merge;
    let prefer = select_side(ours, theirs);
    let request = MergeRequest { name, prefer, allow_unrelated_histories, message, dry_run };
    print_merge(&context.open()?.merge(request)?)
}
