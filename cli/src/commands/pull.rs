use daybook_api::Result;
use daybook_api::sharing::PullRequest;

use crate::arguments::select_side;
use crate::console::{print_stderr, print_stdout};
use crate::context::Context;
use crate::sharing::{CloneFilterArgs, MergeArgs, print_fetched_bytes, print_merge, print_refs};

/// Fetch a remote's new revisions, and fast-forward or merge
#[derive(clap::Args)]
#[command(
    after_help = "--from, --to, --tables and --depth add to what a partial or shallow clone holds.

Examples:
  daybook pull
  daybook pull origin checked
  daybook pull --theirs
  daybook pull --from 1961 --tables tmax"
)]
pub struct Args {
    /// A remote's name, or a directory or URL [default: origin]
    remote: Option<String>,
    /// The remote's branch to merge into the current one [default: the one of the same name]
    branch: Option<String>,
    #[command(flatten)]
    filter: CloneFilterArgs,
    /// Fetch all that a partial or shallow clone lacks
    #[arg(long, conflicts_with_all = ["from", "to", "tables", "depth"])]
    all: bool,
    #[command(flatten)]
    merge: MergeArgs,
}

pub fn run(Args { remote, branch, filter, all, merge }: Args, context: &Context) -> Result<()> {
    let pulled = context.with_transfer_bar("Fetching").open_local()?.pull(PullRequest {
        remote,
        branch,
        from: filter.span.from,
        to: filter.span.to,
        tables: filter.tables,
        depth: filter.depth,
        all,
        prefer: select_side(merge.ours, merge.theirs),
        allow_unrelated_histories: merge.allow_unrelated_histories,
    })?;
    print_fetched_bytes(pulled.bytes, &pulled.remote_location);
    if pulled.is_branch_missing {
        let branch = &pulled.merged.branch;
        print_stderr(format_args!(
            "note: the remote has no branch {branch}; fetched its other branches"
        ));
    } else {
        print_merge(&pulled.merged)?;
    }
    if let Some(directory) = &pulled.former_clone {
        print_stderr(format_args!(
            "note: the remote has dropped some of this clone's revisions, so they cannot be widened; read them with -C {directory}"
        ));
    }
    if let Some(scope) = &pulled.new_scope {
        print_stdout(format_args!("This clone now holds {scope}"))?;
    }
    print_refs(&pulled.branches, &pulled.tags, &pulled.clashing_tags)
}
