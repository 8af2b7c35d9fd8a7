use std::path::PathBuf;

use daybook_api::Result;
use daybook_api::sharing::CloneRequest;
use daybook_api::summary::{format_count, format_size};

use crate::console::print_stdout;
use crate::context::Context;
use crate::sharing::{CloneFilterArgs, print_credentials_note};

/// Copy a repository, or part of it, from a directory, a web server or a bucket
#[derive(clap::Args)]
#[command(after_help = "An interrupted clone resumes when it is run again.

Examples:
  daybook clone https://example.org/ghcn
  daybook clone s3://bucket/ghcn rain --tables prcp --from 1991 --depth 1")]
pub struct Args {
    /// A directory, or an http://, https://, s3:// or gs:// URL
    url: String,
    /// The clone's directory [default: the last part of URL]
    #[arg(value_name = "DIR")]
    path: Option<PathBuf>,
    #[command(flatten)]
    filter: CloneFilterArgs,
}

pub fn run(Args { url, path, filter }: Args, context: &Context) -> Result<()> {
    let path = path.or_else(|| context.location.as_ref().map(|_| context.get_directory().into()));
    let CloneFilterArgs { span, tables, depth } = filter;
    let request =
        CloneRequest { url: url.clone(), path, from: span.from, to: span.to, tables, depth };
    let cloned = context.with_transfer_bar("Fetching").api.clone_repository(request)?;
    print_credentials_note(&url, &cloned.remote_location);

    let repository = &cloned.repository;
    let revisions = format_count(cloned.revision_count as u64, "revision");
    let (days, size) = (format_count(cloned.day_count, "day"), format_size(repository.size()?));
    print_stdout(format_args!(
        "Cloned into {}: {days}, {revisions}, {size}",
        cloned.path.display()
    ))?;
    if !repository.scope().is_whole() {
        print_stdout(format_args!("It holds {}", repository.scope()))?;
    }
    let head = cloned.head.head_commit.zip(cloned.head.head_day);
    head.map_or(Ok(()), |(commit, day)| {
        print_stdout(format_args!("Head commit {} of {}", *commit, *day))
    })
}
