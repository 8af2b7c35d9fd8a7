use daybook_api::Result;
use daybook_api::refs::SwitchRequest;

use crate::console::print_stdout;
use crate::context::Context;

/// Read and write another branch from now on
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook switch main
  daybook switch --create homogenised")]
pub struct Args {
    /// The branch
    name: String,
    /// Create it first, at the current branch's revision
    #[arg(short, long)]
    create: bool,
}

pub fn run(Args { name, create }: Args, context: &Context) -> Result<()> {
    context.open_local()?.switch_branch(SwitchRequest { name: name.clone(), create })?;
    print_stdout(format_args!("On branch {name}"))
}
