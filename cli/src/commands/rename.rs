use daybook_api::Result;
use daybook_api::tables::RenameTableRequest;

use crate::context::Context;
use crate::output::print_revised;

const EXAMPLES: &str = "Example:
  daybook rename table soil soil_moisture";

/// Rename one of your tables, as a new revision
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    object: Object,
}

#[derive(clap::Subcommand)]
enum Object {
    /// Rename a table with its corrections. Its days get new commit ids
    #[command(after_help = EXAMPLES)]
    Table {
        /// The table
        name: String,
        /// Its new name: letters, digits and _
        new_name: String,
        /// The revision's message
        #[arg(short, long)]
        message: Option<String>,
        /// Report what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(Args { object }: Args, context: &Context) -> Result<()> {
    let Object::Table { name, new_name, message, dry_run } = object;
    print_revised(context.open()?.rename_table(RenameTableRequest {
        name,
        new_name,
        message,
        dry_run,
    })?)
}
