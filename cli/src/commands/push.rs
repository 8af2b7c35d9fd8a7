use daybook_api::Result;
use daybook_api::sharing::PushRequest;
use daybook_api::summary::format_count;

use crate::console::print_stdout;
use crate::context::Context;
use crate::sharing::print_refs;

/// Send a branch and its tags to a directory or a bucket
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook push
  daybook push origin checked
  daybook push s3://bucket/ghcn
  daybook push /var/www/ghcn")]
pub struct Args {
    /// A remote's name, or a directory or URL [default: origin]
    remote: Option<String>,
    /// The branch to send [default: the current one]
    branch: Option<String>,
}

pub fn run(Args { remote, branch }: Args, context: &Context) -> Result<()> {
    let session = context.with_transfer_bar("Sending").open_local()?;
    let pushed = session.push(PushRequest { remote, branch })?;
    // Dropping the session clears the progress bar.
    drop(session);
    let (branch, location) = (&pushed.branch, &pushed.remote_location);
    print_stdout(match pushed.revisions as u64 {
        0 => format!("{branch} at {location} is up to date"),
        count => format!("Pushed {} of {branch} to {location}", format_count(count, "revision")),
    })?;
    print_refs(&[], &pushed.tags, &pushed.clashing_tags)
}
