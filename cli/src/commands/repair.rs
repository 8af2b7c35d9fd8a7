use daybook_api::maintenance::{RepairRequest, Repaired};
use daybook_api::{Error, ErrorKind, Hint, Result};

use crate::console::print_stdout;
use crate::context::Context;
use crate::progress;

/// Rebuild a lost root file, and restore corrupted packs from a remote. No file is deleted
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook repair
  daybook repair /mnt/backup/weather")]
pub struct Args {
    /// A remote's name, or a directory or URL [default: origin, if there is one]
    remote: Option<String>,
    /// Continue without what is lost: drop those days, and the revisions and tags that had them
    #[arg(long)]
    accept_loss: bool,
    /// The id of the current branch's latest revision, if it has to be inferred
    #[arg(long, value_name = "ID")]
    head: Option<String>,
}

pub fn run(Args { remote, accept_loss, head }: Args, context: &Context) -> Result<()> {
    let request = RepairRequest { path: context.location.clone(), remote, accept_loss, head };
    let Repaired { actions, losses, .. } =
        progress::run_with_spinner("Repairing", || context.api.repair(request))?;
    actions.iter().try_for_each(print_stdout)?;
    losses.iter().try_for_each(|loss| print_stdout(format_args!("Lost: {loss}")))?;
    if !losses.is_empty() {
        let error = Error::new(ErrorKind::Corrupted, "not everything could be restored");
        return Err(error.with_hint(Hint::AcceptLoss));
    }
    print_stdout(if actions.is_empty() {
        "Nothing to repair"
    } else {
        "The repository is repaired"
    })
}
