use daybook_api::Result;
use daybook_api::summary::{Summary, format_count, format_size};

use crate::arguments::RevisionArgs;
use crate::context::Context;
use crate::output::print_summary;

/// Show the repository's contents, and how to cite this revision
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook status
  daybook status --at main~1")]
pub struct Args {
    #[command(flatten)]
    at: RevisionArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let status = context.open_at(&args.at)?.get_status()?;
    let mut lines =
        Summary::from_iter([("Repository", status.location), ("Branch", status.branch)]);
    let Some((id, revision)) = status.head.revision.zip(status.revision_record) else {
        lines.push("Revision", "none yet; `daybook import` makes the first");
        return print_summary(&lines);
    };
    let time = revision.date_time().format("%F %T UTC");
    lines.push("Revision", format!("{} of {time}, by {}", id.short(), revision.author));
    lines.push_all("", revision.message.lines().next());
    lines.push_all("Tag", status.tags);
    if let (Some(commit), Some(latest_day), Some(span)) =
        (status.head.head_commit, status.latest_day, status.span)
    {
        let following = format!("{}, following the latest day", *latest_day);
        lines.push("Head commit", commit.to_string());
        lines.push("Checked out", status.checked_out.map_or(following, |day| day.to_string()));
        lines.push("Days", format!("{}, {span}", format_count(status.days, "day")));
    }
    let tables = format_count(status.tables.len() as u64, "table");
    lines.push("Tables", format!("{tables}, {}", format_count(status.rows, "row")));
    lines.push("Size", format_size(status.size));
    lines.push_all("Index", (status.index_size > 0).then(|| format_size(status.index_size)));
    lines.push("Cite as", format!("Daybook revision {}", *id));
    lines.push("", format!("which any command reads again with --at {}", id.short()));
    print_summary(&lines)
}
