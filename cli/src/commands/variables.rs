use daybook_api::Result;
use daybook_api::climate::list_variables;

use crate::context::Context;
use crate::output::OutputArgs;

/// List the climate indices and other variables that series, normals and trend compute
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook variables
  daybook series frost_days --station USW00094728")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { output }: Args, _: &Context) -> Result<()> {
    output.write_rows(list_variables()?)
}
