use std::path::{Path, PathBuf};

use daybook_api::Result;
use daybook_api::climate::TrendRequest;
use daybook_climate::TrendQuery;
use daybook_climate::map::MapPage;

use crate::arguments::RevisionArgs;
use crate::climate_options::{ClimateOutput, SamplingArgs};
use crate::context::Context;

/// Fit each station's change per decade to its monthly anomalies
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook trend tmean --station USW00094728 --plot warming.png
  daybook trend tmin --from 1951 --to 2020 --map warming.html -o trends.csv")]
pub struct Args {
    /// A daily table, TABLE.COLUMN, or a variable
    table: String,
    /// Fit the area-weighted mean of the stations' anomalies
    #[arg(long)]
    regional_mean: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    /// Minimum number of years in which a station has a monthly value
    #[arg(long, value_name = "N", help_heading = "Completeness")]
    #[arg(default_value_t = TrendQuery::default().min_years)]
    min_years: u32,
    /// Minimum percentage of months with a value, from --from to --to or within the station's
    /// record
    #[arg(long, value_name = "PERCENT", help_heading = "Completeness")]
    #[arg(default_value_t = TrendQuery::default().min_coverage)]
    min_coverage: f64,
    /// List the stations with too little data too, with their coverage and no trend
    #[arg(long, help_heading = "Completeness")]
    keep_sparse: bool,
    /// Also draw the changes on a world map, as FILE.html
    #[arg(long, value_name = "FILE", help_heading = "Output", value_parser = parse_map_path)]
    map: Option<PathBuf>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: ClimateOutput,
}

fn parse_map_path(text: &str) -> daybook_climate::Result<PathBuf> {
    MapPage::check_path(Path::new(text)).map(|()| text.into())
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args { table, keep_sparse, regional_mean, map, .. } = args;
    let title = args.output.title.clone();
    let (min_years, min_coverage) = (Some(args.min_years), Some(args.min_coverage));
    let (session, sampling) = (context.open_at(&args.at)?, args.sampling.into());
    let request = TrendRequest {
        table,
        min_years,
        min_coverage,
        keep_sparse,
        regional_mean,
        title,
        map,
        sampling,
    };
    args.output.run_query(|| session.compute_trends(request))
}
