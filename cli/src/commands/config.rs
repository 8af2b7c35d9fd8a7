use daybook_api::{Error, Result, Session};

use crate::console::print_stdout;
use crate::context::Context;
use crate::progress;

/// Show or change this repository's settings
///
/// The author is DAYBOOK_AUTHOR, else this setting, else git's user, else the login name.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook config
  daybook config author 'Climate desk <desk@example.org>'
  daybook config author --unset
  daybook config index off")]
pub struct Args {
    /// The author of new revisions, or whether to keep the station index
    #[arg(value_parser = ["author", "index"])]
    setting: Option<String>,
    /// Its new value: `Name <address>` or a name alone; `on` or `off`
    value: Option<String>,
    /// Restore the default
    #[arg(long, requires = "setting", conflicts_with = "value")]
    unset: bool,
}

pub fn run(Args { setting, value, unset }: Args, context: &Context) -> Result<()> {
    let (session, is_change) = (context.open()?, value.is_some() || unset);
    match setting.as_deref() {
        Some("author") => {
            if is_change {
                session.set_author(value)?;
            }
            print_stdout(session.get_author()?)
        }
        Some(_) => {
            if is_change {
                let is_enabled = match value.as_deref() {
                    None | Some("on") => true,
                    Some("off") => false,
                    Some(_) => return Err(Error::usage("index must be on or off")),
                };
                progress::run_with_spinner("Indexing", || session.set_index_enabled(is_enabled))?;
            }
            print_stdout(format_index_setting(&session)?)
        }
        None => {
            let (author, index) = (session.get_author()?, format_index_setting(&session)?);
            print_stdout(format_args!("author  {author}\nindex   {index}"))
        }
    }
}

fn format_index_setting(session: &Session) -> Result<&'static str> {
    Ok(if session.is_index_enabled()? { "on" } else { "off" })
}
