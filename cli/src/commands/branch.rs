use daybook_api::Result;
use daybook_api::refs::{CreateBranchRequest, DeleteRefRequest};

use crate::console::print_stdout;
use crate::context::Context;

/// List the branches, or create or delete one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook branch
  daybook branch homogenised
  daybook branch before-the-fix main~1
  daybook branch --delete homogenised")]
pub struct Args {
    /// The branch to create
    name: Option<String>,
    /// Its initial revision
    #[arg(value_name = "REV", default_value = "HEAD", conflicts_with = "delete")]
    start: String,
    /// Delete it instead, if another branch or a tag has its revisions
    #[arg(short, long, requires = "name")]
    delete: bool,
    /// Delete it even if none has
    #[arg(long, requires = "delete")]
    force: bool,
}

pub fn run(Args { name, start, delete, force }: Args, context: &Context) -> Result<()> {
    let session = context.open()?;
    let Some(name) = name else {
        let current = session.get_branch()?;
        return session.list_branches()?.iter().try_for_each(|(name, id)| {
            print_stdout(format_args!(
                "{} {name}  {}",
                if *name == current { '*' } else { ' ' },
                id.short()
            ))
        });
    };
    if delete {
        let id = session.delete_branch(DeleteRefRequest { name: name.clone(), force })?;
        return print_stdout(format_args!("Deleted {name}, which was at {}", id.short()));
    }
    let id =
        session.create_branch(CreateBranchRequest { name: name.clone(), revision: Some(start) })?;
    print_stdout(format_args!(
        "Started {name} at {}; `daybook switch {name}` goes there",
        id.short()
    ))
}
