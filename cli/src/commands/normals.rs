use daybook_api::Result;
use daybook_api::climate::NormalsRequest;

use crate::arguments::RevisionArgs;
use crate::climate_options::{ClimateOutput, SamplingArgs};
use crate::context::Context;

/// Compute each calendar month's normal, for 1991 to 2020 or other years
#[derive(clap::Args)]
#[command(after_help = "--from or --to alone means the 30 years from or up to then.

Examples:
  daybook normals tmax --station USW00094728
  daybook normals prcp --station USW00094728 --from 1961 --to 1990 --plot rain.png")]
pub struct Args {
    /// A daily table, TABLE.COLUMN, or a variable
    table: String,
    #[command(flatten)]
    sampling: SamplingArgs,
    /// Minimum number of years per calendar month [default: 80% of the period]
    #[arg(long, value_name = "N", help_heading = "Completeness")]
    min_years: Option<u32>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: ClimateOutput,
}

pub fn run(Args { table, sampling, min_years, at, output }: Args, context: &Context) -> Result<()> {
    let session = context.open_at(&at)?;
    let request =
        NormalsRequest { table, min_years, title: output.title.clone(), sampling: sampling.into() };
    output.run_query(|| session.compute_normals(request))
}
