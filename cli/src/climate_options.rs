//! Options and output shared by `series`, `normals`, `trend` and `records`, and by the rankings.

use std::path::{Path, PathBuf};

use daybook_api::climate::{PlottableRows, Sampling};
use daybook_api::summary::format_count;
use daybook_api::{Result, Text};
use daybook_climate::search::Position;
use daybook_climate::{
    CompletenessRules, ImageFormat, InputColumn, Quantity, Statistic, Units, YearRange, Zone,
};
use daybook_io::CancellationToken;

use crate::arguments::{DayRangeArgs, StationsArgs};
use crate::console::print_stderr;
use crate::output::OutputArgs;
use crate::progress;

const COMPLETENESS_HEADING: &str = "Completeness";
const VARIABLES_HEADING: &str = "Thresholds and variables";

/// Selects the values to read, and how they are aggregated into days and months.
#[derive(clap::Args)]
pub struct SamplingArgs {
    #[command(flatten)]
    stations: StationsArgs,
    #[command(flatten)]
    span: DayRangeArgs,
    /// The column to read [default: value; on hourly tables the mean of the hours]
    #[arg(long, value_name = "C")]
    column: Option<String>,
    /// mean, sum, min, max, count or direction [default: sum for rain and snowfall, direction for wind's, else mean]
    #[arg(long = "stat", value_name = "STATISTIC")]
    statistic: Option<Statistic>,
    /// Make the times and days of hourly tables local: a zone such as America/Chicago, -06:00,
    /// or local for each station's longitude [default: UTC; local for variables]
    #[arg(long = "tz", value_name = "ZONE", allow_hyphen_values = true)]
    zone: Option<Zone>,
    /// metric, or us for °F, inches, feet, miles, mph and inHg
    #[arg(long, default_value = "metric")]
    units: Units,
    /// Also use the values that failed NOAA's quality checks
    #[arg(long)]
    include_flagged: bool,
    /// Fill each station's gaps from the other ids of its site, such as its GHCNh successor
    #[arg(long)]
    splice: bool,
    /// Count the days with a value above this, which may have a unit: 30, 90F, 1in
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = VARIABLES_HEADING)]
    above: Option<Quantity>,
    /// Count the days with a value below this
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = VARIABLES_HEADING)]
    below: Option<Quantity>,
    /// Count the days with this value or more
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = VARIABLES_HEADING)]
    at_least: Option<Quantity>,
    /// Count the days with this value or less
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = VARIABLES_HEADING)]
    at_most: Option<Quantity>,
    /// The base temperature of degree days: 18 or 65F [default: 18C; 10C for growing]
    #[arg(long, value_name = "X", allow_hyphen_values = true, help_heading = VARIABLES_HEADING)]
    base: Option<Quantity>,
    /// The years that percentiles come from [default: 1961-1990], or the normal that records plots
    #[arg(long, value_name = "YEARS", help_heading = VARIABLES_HEADING)]
    base_period: Option<YearRange>,
    /// Compute variables from these columns, with a unit if they have none: tmin=roof.low:F
    #[arg(long = "input", value_name = "NAME=COLUMN,...", value_delimiter = ',', help_heading = VARIABLES_HEADING)]
    inputs: Vec<InputColumn>,
    /// Accept a day of an hourly or timestamped table with this many hours [default: a value every 6 hours; 20 for a total]
    #[arg(long, value_name = "N", help_heading = COMPLETENESS_HEADING)]
    min_hours: Option<u32>,
    /// Maximum number of missing days per month [default: 10 for a mean, else 0]
    #[arg(long, value_name = "DAYS", help_heading = COMPLETENESS_HEADING)]
    max_missing: Option<u32>,
    /// Maximum number of consecutive missing days per month
    #[arg(long, value_name = "DAYS", help_heading = COMPLETENESS_HEADING, default_value_t = CompletenessRules::default().max_gap)]
    max_gap: u32,
}

impl From<SamplingArgs> for Sampling {
    fn from(args: SamplingArgs) -> Sampling {
        Sampling {
            stations: args.stations.ids,
            from: args.span.from,
            to: args.span.to,
            column: args.column,
            stat: args.statistic,
            above: args.above,
            below: args.below,
            at_least: args.at_least,
            at_most: args.at_most,
            base: args.base,
            base_period: args.base_period,
            inputs: args.inputs.into_iter().map(Text).collect(),
            tz: args.zone,
            units: Some(args.units),
            include_flagged: args.include_flagged,
            splice: args.splice,
            min_hours: args.min_hours,
            max_missing: args.max_missing,
            max_gap: Some(args.max_gap),
        }
    }
}

/// The stations and units of a ranking.
#[derive(clap::Args)]
pub struct RankingArgs {
    #[command(flatten)]
    pub stations: StationsArgs,
    /// Only stations within --radius of this position; south and west are negative
    #[arg(long, value_name = "LAT,LON", allow_hyphen_values = true)]
    pub near: Option<Position>,
    /// The distance from --near
    #[arg(long, value_name = "KM")]
    pub radius: Option<f64>,
    /// metric, or us for °F, inches, feet, miles, mph and inHg
    #[arg(long)]
    pub units: Option<Units>,
}

/// `--plot` and the output options for rows.
#[derive(clap::Args)]
pub struct ClimateOutput {
    /// Also plot the result, as FILE.svg or FILE.png
    #[arg(long, value_name = "FILE", help_heading = "Output", value_parser = parse_plot_path)]
    plot: Option<PathBuf>,
    /// The title of the plot or the map
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    pub title: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

fn parse_plot_path(text: &str) -> daybook_climate::Result<PathBuf> {
    ImageFormat::from_path(Path::new(text)).map(|_| text.into())
}

impl ClimateOutput {
    /// Runs `query` with a spinner. Writes its rows and notes even if the plot or the map fails.
    pub fn run_query(self, query: impl FnOnce() -> Result<PlottableRows>) -> Result<()> {
        let netcdf_path = self.output.get_netcdf_path();
        if netcdf_path.is_none() {
            self.output.check()?;
        }
        let PlottableRows { rows, figure, dataset, map_result } =
            progress::run_with_spinner("Reading", query)?;
        // Write the plot first, so that it exists even if stdout is a closed pipe.
        let plot_result = self
            .plot
            .map(|path| figure.write_file(&path, &CancellationToken::default()).map(|()| path));
        let write_result = match dataset.zip(netcdf_path) {
            Some((dataset, path)) => dataset.write_file(path).map(|row_count| {
                let count = format_count(row_count, "row");
                print_stderr(format_args!("Wrote {count} to {}", path.display()));
                rows.notes.iter().for_each(print_stderr);
            }),
            None => self.output.write_rows(rows),
        };
        let report_file = |noun: &str, result: Option<Result<PathBuf>>| {
            let print = |path: PathBuf| {
                print_stderr(format_args!("Wrote the {noun} to {}", path.display()))
            };
            result.map_or(Ok(()), |result| result.map(print))
        };
        let plot_result = report_file("plot", plot_result);
        report_file("map", map_result).and(plot_result).and(write_result)
    }
}
