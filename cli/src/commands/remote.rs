use daybook_api::Result;
use daybook_api::sharing::{AddRemoteRequest, RemoveRemoteRequest};

use crate::console::print_stdout;
use crate::context::Context;
use crate::sharing::print_credentials_note;

/// List, add or remove the repositories to pull from and push to
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook remote add origin s3://bucket/ghcn
  daybook remote list")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a remote: a directory, or an http://, https://, s3:// or gs:// URL
    #[command(after_help = "Example:
  daybook remote add origin s3://bucket/ghcn")]
    Add { name: String, url: String },
    /// Remove a remote
    #[command(
        visible_alias = "rm",
        after_help = "Example:
  daybook remote remove origin"
    )]
    Remove { name: String },
    /// Show each remote's name and location
    #[command(after_help = "Example:
  daybook remote list")]
    List,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let session = context.open_local()?;
    match args.action.unwrap_or(Action::List) {
        Action::Add { name, url } => print_credentials_note(
            &url,
            &session.add_remote(AddRemoteRequest { name, url: url.clone() })?,
        ),
        Action::Remove { name } => session.remove_remote(RemoveRemoteRequest { name })?,
        Action::List => {
            for (name, location) in session.list_remotes()? {
                print_stdout(format_args!("{name}  {location}"))?;
            }
        }
    }
    Ok(())
}
