use daybook_api::Result;
use daybook_api::climate::RecordsRequest;
use daybook_climate::MonthDay;

use crate::arguments::RevisionArgs;
use crate::climate_options::{ClimateOutput, SamplingArgs};
use crate::context::Context;

/// List each calendar day's highest and lowest value, or plot a year against them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook records tmax --station USW00094728 --day 07-04 --units us
  daybook records tmax --station USW00094728 --year 2024 --plot 2024.png")]
pub struct Args {
    /// A daily table, TABLE.COLUMN, or a variable such as tmean
    table: String,
    /// Only this calendar day
    #[arg(long, value_name = "MM-DD")]
    day: Option<MonthDay>,
    /// The year to plot against the normal and the records [default: the latest]
    #[arg(long, requires = "plot", help_heading = "Output")]
    year: Option<i32>,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: ClimateOutput,
}

pub fn run(Args { table, day, year, sampling, at, output }: Args, context: &Context) -> Result<()> {
    let (session, title) = (context.open_at(&at)?, output.title.clone());
    let request = RecordsRequest { table, day, year, title, sampling: sampling.into() };
    output.run_query(|| session.compute_records(request))
}
