use daybook_api::Result;
use daybook_api::sharing::FetchRequest;

use crate::console::print_stdout;
use crate::context::Context;
use crate::sharing::{print_fetched_bytes, print_refs};

/// Fetch a remote's new revisions as REMOTE/BRANCH, and change no local branch
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook fetch
  daybook changes main...origin/checked
  daybook merge origin/checked --dry-run")]
pub struct Args {
    /// A remote's name or its location [default: origin]
    remote: Option<String>,
}

pub fn run(Args { remote }: Args, context: &Context) -> Result<()> {
    let fetched =
        context.with_transfer_bar("Fetching").open_local()?.fetch(FetchRequest { remote })?;
    print_fetched_bytes(fetched.bytes, &fetched.remote_location);
    if fetched.branches.is_empty() {
        print_stdout(format_args!("No branch has moved at {}", fetched.remote_location))?;
    }
    for (name, id) in &fetched.branches {
        print_stdout(format_args!("{name} is now {}", id.short()))?;
    }
    print_refs(&[], &fetched.tags, &fetched.clashing_tags)
}
