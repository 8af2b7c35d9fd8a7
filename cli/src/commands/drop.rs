use daybook_api::Result;
use daybook_api::tables::DropTableRequest;

use crate::context::Context;
use crate::output::print_revised;

const EXAMPLES: &str = "Example:
  daybook drop table soil -m 'Imported with the wrong key'";

/// Create a revision without a table
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    object: Object,
}

#[derive(clap::Subcommand)]
enum Object {
    /// Remove a table with its corrections. Earlier revisions keep it, and `daybook revert` restores it
    #[command(after_help = EXAMPLES)]
    Table {
        /// The table
        name: String,
        /// The revision's message, which gives the reason
        #[arg(short, long)]
        message: Option<String>,
        /// Report what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(Args { object }: Args, context: &Context) -> Result<()> {
    let Object::Table { name, message, dry_run } = object;
    print_revised(context.open()?.drop_table(DropTableRequest { name, message, dry_run })?)
}
