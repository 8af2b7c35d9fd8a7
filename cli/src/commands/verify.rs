use daybook_api::maintenance::Verified;
use daybook_api::summary::format_count;
use daybook_api::{Error, ErrorKind, Hint, Result};

use crate::console::print_stdout;
use crate::context::Context;
use crate::progress;

/// Check every pack, address, summary and commit id, and report corruption
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook verify")]
pub struct Args {}

pub fn run(Args {}: Args, context: &Context) -> Result<()> {
    let session = context.open()?;
    let Verified { packs, revisions, nodes, problems } =
        progress::run_with_spinner("Verifying", || session.verify())?;
    problems.iter().try_for_each(print_stdout)?;
    if !problems.is_empty() {
        let problems = format_count(problems.len() as u64, "problem");
        let message = format!("the repository is corrupted: found {problems}");
        return Err(Error::new(ErrorKind::Corrupted, message).with_hint(Hint::Repair));
    }
    let (packs, nodes) = (format_count(packs as u64, "pack"), format_count(nodes, "node"));
    print_stdout(format_args!(
        "No corruption in {packs}, {} and {nodes}",
        format_count(revisions, "revision")
    ))
}
