use daybook_api::Result;
use daybook_api::read::TablesRequest;

use crate::arguments::RevisionArgs;
use crate::context::Context;
use crate::output::OutputArgs;

/// List the tables, or one table's columns, types and units
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook tables
  daybook tables air_temp")]
pub struct Args {
    /// List this table's columns
    table: Option<String>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { table, at, output }: Args, context: &Context) -> Result<()> {
    output.write_rows(context.open_at(&at)?.list_tables(TablesRequest { table })?)
}
