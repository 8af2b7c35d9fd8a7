use std::path::PathBuf;

use daybook_api::ranking::{RainiestDays, RainiestRequest, SELECTION_RULE, ScanRequest};
use daybook_api::summary::format_number;
use daybook_api::{Error, Result};
use daybook_climate::rain::RainQuery;
use indicatif::ProgressBar;

use super::import::download::DownloadArgs;
use crate::arguments::{CountryArgs, DayRangeArgs, RevisionArgs};
use crate::climate_options::RankingArgs;
use crate::cluster::DaskArgs;
use crate::console::{print_stderr, print_warnings};
use crate::context::Context;
use crate::output::OutputArgs;
use crate::progress;

/// Rank the rainiest days in GHCN-Daily, with a report and a map
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook rainiest -n 10 --country Australia
  daybook rainiest -n 10 --near 40.78,-73.97 --radius 50 --units us
  daybook rainiest --out report
  daybook rainiest --scan by_year ghcnd-stations.txt --out report
  daybook rainiest --scan --years 1763- --out report")]
#[command(group = clap::ArgGroup::new("scanning").multiple(true).arg("years").conflicts_with("revision"))]
pub struct Args {
    /// Maximum number of rows
    #[arg(short = 'n', long, value_name = "N", default_value_t = RainQuery::default().limit)]
    limit: usize,
    #[command(flatten)]
    span: DayRangeArgs,
    #[command(flatten)]
    country: CountryArgs,
    #[command(flatten)]
    ranking: RankingArgs,
    /// Also write the list, each station's maximum, statistics by decade and a map to this
    /// directory
    #[arg(long = "out", value_name = "DIR")]
    output_directory: Option<PathBuf>,
    /// Read these files, directories or URLs, not a repository; add ghcnd-stations.txt for
    /// station names and positions
    #[arg(long, value_name = "PATH", num_args = 0.., conflicts_with = "revision", group = "scanning")]
    scan: Option<Vec<PathBuf>>,
    /// With --scan, skip and count malformed lines instead of failing
    #[arg(long, requires = "scanning")]
    skip_bad_lines: bool,
    #[command(flatten)]
    at: RevisionArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    remote: DownloadArgs,
    #[command(flatten)]
    dask: DaskArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let ranking = RainiestRequest {
        limit: Some(args.limit),
        from: args.span.from,
        to: args.span.to,
        country: args.country.name_or_code,
        stations: args.ranking.stations.ids,
        near: args.ranking.near,
        radius: args.ranking.radius,
        units: args.ranking.units,
        output_directory: args.output_directory.clone(),
    };
    // Validate -o first, because a scan can take minutes.
    args.output.check()?;
    let DownloadArgs { years, source } = args.remote;
    let is_scan = args.scan.is_some() || years.is_some();
    let RainiestDays { rows, report, file_names, bad_lines_warning } = if is_scan {
        let (scan, skip_bad_lines) = (args.scan.unwrap_or_default(), args.skip_bad_lines);
        let request = ScanRequest { scan, years, source, skip_bad_lines, ranking };
        let api = context.with_engine(args.dask.connect(context)?).api;
        let update = |bar: &ProgressBar| {
            bar.set_length(api.import_progress.reading.total());
            bar.set_position(api.import_progress.reading.done());
        };
        progress::run_with_bar(progress::create_byte_bar("Scanning", 0), update, || {
            api.scan_rainiest_days(request)
        })?
    } else if args.dask.scheduler.is_some() {
        return Err(Error::usage("--scheduler needs --scan or --years"));
    } else {
        let session = context.open_at(&args.at)?;
        progress::run_with_spinner("Ranking", || session.rank_rainiest_days(ranking))?
    };
    print_warnings(bad_lines_warning.as_slice());
    let write_result = args.output.write(rows.results);

    print_stderr(format_args!("Rule: {SELECTION_RULE}."));
    rows.notes.iter().for_each(print_stderr);
    if let Some(counts) = report.row_counts {
        let [seen, kept] = [counts.seen_count, counts.kept_count].map(format_number);
        print_stderr(format_args!("Rows: {seen} seen, {kept} kept"));
    }
    let stations = &report.leaderboard.stations;
    if !stations.is_empty() && stations.values().all(|station| station.name.is_none()) {
        let verb = if is_scan { "scan" } else { "import" };
        print_stderr(format_args!(
            "note: for names and positions, {verb} NOAA's ghcnd-stations.txt too"
        ));
    }
    print_warnings(&rows.warnings);
    if let Some(directory) = args.output_directory {
        print_stderr(format_args!("Wrote to {}: {}", directory.display(), file_names.join(", ")));
    }
    write_result.map(drop)
}
