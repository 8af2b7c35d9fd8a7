use std::num::ParseFloatError;
use std::path::PathBuf;

use daybook_api::ranking::{CatalogRequest, StationsRequest};
use daybook_api::{ErrorKind, Result};
use daybook_climate::search::Center;

use crate::arguments::{
    CountryArgs, DayRangeArgs, RevisionArgs, StationsArgs, create_archive_parser,
};
use crate::console::{print_stderr, print_warnings};
use crate::context::Context;
use crate::output::OutputArgs;
use crate::progress;

/// Find stations by name, code, region, distance and coverage, here or in NOAA's lists
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook stations --name münchen
  daybook stations --code KORD
  daybook stations --near -33.9,151.2 -n 5
  daybook stations --country Germany --has tmax --from 1991 --to 2020 --min-coverage 95
  daybook stations --catalog --station 72503014732")]
#[command(group = clap::ArgGroup::new("needs_table").multiple(true).args(["from", "to", "min_coverage"]).requires("has"))]
pub struct Args {
    /// Only stations with all these words in their name, in any letter case and with any accents
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only stations with this ICAO code or WMO number
    #[arg(long)]
    code: Option<String>,
    #[command(flatten)]
    country: CountryArgs,
    /// Only stations in this state or province, such as IL
    #[arg(long, value_name = "CODE")]
    state: Option<String>,
    #[command(flatten)]
    stations: StationsArgs,
    /// Sort by distance from a position (south and west are negative), a station id or a code
    #[arg(long, value_name = "LAT,LON|ID|CODE", allow_hyphen_values = true)]
    near: Option<Center>,
    /// Only stations within this distance of --near
    #[arg(long, value_name = "KM", requires = "near")]
    within: Option<f64>,
    /// Maximum number of stations [default: all; 10 with --near and no --within]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Only stations with values in this table, and how many days they cover
    #[arg(long, value_name = "TABLE")]
    has: Option<String>,
    #[command(flatten)]
    span: DayRangeArgs,
    /// Only stations with a value on at least this percentage of the days
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_coverage: Option<f64>,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    catalog_args: CatalogArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "NOAA's lists")]
#[group(conflicts_with = "revision")]
struct CatalogArgs {
    /// Search NOAA's station lists, as without a repository; the options below imply it
    #[arg(long)]
    catalog: bool,
    /// Only these archives
    #[arg(long = "archive", value_name = "ARCHIVE,...", value_delimiter = ',', value_parser = create_archive_parser())]
    archives: Vec<String>,
    /// Station lists, or directories that contain them, on disk or on a web server [default:
    /// NOAA's]
    #[arg(long = "source", value_name = "PATH|URL", num_args = 1..)]
    locations: Vec<PathBuf>,
    /// Revalidate the cached lists with the server, even if they are less than a day old
    #[arg(long)]
    refresh: bool,
}

fn parse_percent(text: &str) -> Result<f64, ParseFloatError> {
    text.trim_end_matches('%').parse()
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let conditions = StationsRequest {
        stations: args.stations.ids,
        name: args.name,
        country: args.country.name_or_code,
        code: args.code,
        state: args.state,
        near: args.near,
        within: args.within,
        limit: args.limit,
        has: args.has,
        from: args.span.from,
        to: args.span.to,
        min_coverage: args.min_coverage,
    };
    args.output.check()?;
    let CatalogArgs { catalog, archives, locations: source, refresh } = args.catalog_args;
    let uses_catalog = catalog || refresh || !archives.is_empty() || !source.is_empty();
    let is_repository_named = context.location.is_some() || args.at.revision.is_some();
    let session = match (!uses_catalog).then(|| context.open_at(&args.at)).transpose() {
        Err(error) if error.kind == ErrorKind::NoRepository && !is_repository_named => {
            print_stderr("note: there is no repository here, so this searches NOAA's lists");
            None
        }
        result => result?,
    };
    let rows = progress::run_with_spinner("Searching", || match &session {
        Some(session) => session.search_stations(conditions),
        None => {
            context.api.search_catalog(CatalogRequest { archives, source, refresh, conditions })
        }
    })?;
    let write_result = args.output.write(rows.results);
    rows.notes.iter().for_each(print_stderr);
    print_warnings(&rows.warnings);
    if write_result?.row_count == 0 && session.is_some() {
        print_stderr("note: the repository has no such station; --catalog searches NOAA's lists");
    }
    Ok(())
}
