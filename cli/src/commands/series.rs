use daybook_api::Result;
use daybook_api::climate::SeriesRequest;
use daybook_climate::{CompletenessRules, TimeStep, YearRange};

use crate::arguments::{RevisionArgs, parse_list_item};
use crate::climate_options::{ClimateOutput, SamplingArgs};
use crate::context::Context;

/// Tabulate or plot stations' values by hour, day, month, season or year, with explicit gaps
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook series tmax,tmin,prcp --station USW00094728 --by month --from 1991 --plot months.svg
  daybook series air_temp --station 72530094846 --by hour --tz America/Chicago --units us
  daybook series air_temp.min,air_temp.max --station 72530094846 -o extremes.nc
  daybook series tmax --station USW00094728 --at-least 90F
  daybook series tmean --regional-mean --anomaly 1961-1990 --stripes --plot stripes.png")]
pub struct Args {
    /// Daily tables, their columns, or variables: tmax,air_temp.max,frost_days
    #[arg(required = true, value_name = "TABLE,...", value_delimiter = ',', value_parser = parse_list_item)]
    tables: Vec<String>,
    /// hour, day, month, season or year; hours and days need --station [default: day; year for
    /// indices, counts, extremes, --regional-mean and --stripes]
    #[arg(long, value_name = "STEP")]
    by: Option<TimeStep>,
    /// Give deviations from the means of these years, such as 1991-2020
    #[arg(long, value_name = "YEARS")]
    anomaly: Option<YearRange>,
    /// Give the area-weighted mean of the stations' anomalies
    #[arg(long)]
    regional_mean: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    /// Minimum number of months with a value per year
    #[arg(long, value_name = "N", help_heading = "Completeness")]
    #[arg(default_value_t = CompletenessRules::default().min_months)]
    min_months: u32,
    /// Minimum number of years in the base period of an anomaly [default: 80% of it]
    #[arg(long, value_name = "N", help_heading = "Completeness")]
    min_years: Option<u32>,
    /// Plot the anomalies as warming stripes
    #[arg(long, requires = "plot", help_heading = "Output")]
    stripes: bool,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: ClimateOutput,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (session, sampling) = (context.open_at(&args.at)?, args.sampling.into());
    let Args { tables, by, anomaly, regional_mean, min_years, stripes, .. } = args;
    let (min_months, title) = (Some(args.min_months), args.output.title.clone());
    let request = SeriesRequest {
        tables,
        by,
        anomaly,
        regional_mean,
        min_months,
        min_years,
        stripes,
        title,
        sampling,
    };
    args.output.run_query(|| session.compute_series(request))
}
