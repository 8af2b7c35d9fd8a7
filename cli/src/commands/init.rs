use std::path::PathBuf;

use daybook_api::Result;

use crate::console::print_stderr;
use crate::context::Context;

/// Create an empty repository
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook init
  daybook init weather")]
pub struct Args {
    /// Its directory [default: the current directory]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let session = context.api.init(args.directory.as_deref().unwrap_or(context.get_directory()))?;
    print_stderr(format_args!(
        "Created an empty repository in {}",
        session.repository().location()
    ));
    Ok(())
}
