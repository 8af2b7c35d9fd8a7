use daybook_api::Result;
use daybook_api::refs::{CreateTagRequest, DeleteRefRequest};

use crate::console::print_stdout;
use crate::context::Context;
use crate::output::OutputArgs;

/// Name a revision, so that it can be cited and read with --at; with no NAME, list the tags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook tag paper-2024
  daybook tag before-update main~1
  daybook tag --delete draft")]
pub struct Args {
    /// Letters, digits and -_./
    name: Option<String>,
    /// The revision [default: the latest]
    #[arg(value_name = "REV")]
    revision: Option<String>,
    /// Remove the tag, if a branch or another tag has its revisions
    #[arg(short, long, requires = "name", conflicts_with = "revision")]
    delete: bool,
    /// With --delete, remove it even if none has. Without, reuse the name of a deleted tag
    #[arg(long, requires = "name")]
    force: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { name, revision, delete, force, output }: Args, context: &Context) -> Result<()> {
    let session = context.open()?;
    let Some(name) = name else { return output.write_rows(session.list_tags()?) };
    if delete {
        let id = session.delete_tag(DeleteRefRequest { name: name.clone(), force })?;
        return print_stdout(format_args!("Removed {name}, which named revision {}", id.short()));
    }
    let id = session.create_tag(CreateTagRequest { name: name.clone(), revision, force })?;
    print_stdout(format_args!("Tagged revision {} as {name}", id.short()))
}
