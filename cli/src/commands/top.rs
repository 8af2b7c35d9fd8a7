use daybook_api::Result;
use daybook_api::ranking::TopRequest;
use daybook_climate::{TopQuery, Zone};

use crate::arguments::{CountryArgs, DayRangeArgs, RevisionArgs};
use crate::climate_options::RankingArgs;
use crate::context::Context;
use crate::output::OutputArgs;

/// Rank a table's highest or lowest values
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook top tmax -n 20 --per-station
  daybook top air_temp --station 72530094846 --tz America/Chicago --units us
  daybook top air_temp --lowest --country Finland --from 1990 --to 1999")]
pub struct Args {
    /// A daily table, or a variable such as tmean
    table: String,
    /// The column to rank [default: value; on hourly tables max, or min with --lowest]
    #[arg(long, value_name = "C")]
    column: Option<String>,
    /// Maximum number of rows
    #[arg(short = 'n', long, value_name = "N", default_value_t = TopQuery::default().limit)]
    limit: usize,
    /// Rank the lowest values first
    #[arg(long)]
    lowest: bool,
    /// Rank only each station's most extreme day
    #[arg(long)]
    per_station: bool,
    #[command(flatten)]
    span: DayRangeArgs,
    #[command(flatten)]
    country: CountryArgs,
    #[command(flatten)]
    ranking: RankingArgs,
    /// Rank an hourly table's days in this zone, such as America/Chicago, -06:00 or local
    /// [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<Zone>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args { table, column, lowest, per_station, span: DayRangeArgs { from, to }, .. } = args;
    let (limit, country) = (Some(args.limit), args.country.name_or_code);
    let RankingArgs { stations, near, radius, units } = args.ranking;
    let (stations, tz) = (stations.ids, args.tz);
    let request = TopRequest {
        table,
        column,
        limit,
        lowest,
        per_station,
        from,
        to,
        country,
        stations,
        near,
        radius,
        units,
        tz,
    };
    args.output.write_rows(context.open_at(&args.at)?.rank_values(request)?)
}
