use daybook_api::Result;
use daybook_api::citation::CiteRequest;

use crate::arguments::RevisionArgs;
use crate::console::print_stdout;
use crate::context::Context;

/// Print references for the data's sources and for this revision
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook cite
  daybook cite --bibtex --at main~1")]
pub struct Args {
    /// Print BibTeX entries
    #[arg(long)]
    bibtex: bool,
    #[command(flatten)]
    at: RevisionArgs,
}

pub fn run(Args { bibtex, at }: Args, context: &Context) -> Result<()> {
    print_stdout(context.open_at(&at)?.cite(CiteRequest { bibtex })?.text)
}
