//! `daybook import`.

pub(crate) mod download;
mod table;

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use daybook_api::Result;
use daybook_api::import::{ArchiveRequest, ImportOptions, Imported};
use daybook_api::parameters::ByteSize;
use daybook_api::point_in_time::RevisionTime;
use daybook_importers::{FileUnits, Progress};
use indicatif::ProgressBar;

use self::download::{DownloadArgs, TransferArgs, run_download};
use crate::arguments::{DayRangeArgs, StationsArgs};
use crate::cluster::ClusterArgs;
use crate::console::print_stderr;
use crate::context::Context;
use crate::output::print_summary;
use crate::progress;

/// Import NOAA's files or your own, creating the repository if there is none
#[derive(clap::Args)]
#[command(after_help = "Examples:
  daybook import isd examples/isd
  daybook import ghcn examples/ghcn
  daybook import ghcnh --years 2025- --station USW00014732")]
pub struct Args {
    #[command(subcommand)]
    source: SourceArgs,
}

#[derive(clap::Subcommand)]
enum SourceArgs {
    /// Hourly reports of the Integrated Surface Database: CSV, raw lines and isd-history.csv
    #[command(after_help = "Examples:
  daybook import isd --years 1901-1905
  daybook import isd --years 1901-2025 --scheduler tcp://head:8786 --shared s3://mine/scratch
  daybook import isd 2023.tar.gz isd-history.csv
  daybook import isd 2023.tar.gz --station 72530094846 --from 2023-06
  daybook import isd 725300-94846-2014.gz --replace --dry-run")]
    Isd(ArchiveArgs),
    /// GHCN-Daily: by-year, by-station, .dly and wide files, and the station and country lists
    #[command(after_help = "Examples:
  daybook import ghcn --years 1900- --station USW00094728
  daybook import ghcn by_year ghcnd-stations.txt ghcnd-countries.txt
  daybook import ghcn ghcnd_all.tar.gz --memory 8G
  daybook import ghcn order.csv --units us
  daybook import ghcn USW00094728.dly --replace -m 'As published in March'")]
    Ghcn(GhcnArgs),
    /// Hourly reports of GHCNh, which continues ISD: pipe-separated files and the station list
    #[command(after_help = "Examples:
  daybook import ghcnh --years 2025- --station USW00014732
  daybook import ghcnh GHCNh_USW00014732_por.psv ghcnh-station-list.csv")]
    Ghcnh(ArchiveArgs),
    /// Your own or another agency's CSV, JSON or Parquet files: of many days, of one day, or a reference table
    #[command(after_help = "Examples:
  daybook import table soil soil.csv --key plot,depth --date-column date
  daybook import table soil today.csv --date 2024-05-09 --alter
  daybook import table dwd station.zip --date-column mess_datum --na -999 --unit tmk=°C
  daybook import table plots plots.parquet --key plot")]
    Table(table::Args),
}

#[derive(clap::Args)]
struct GhcnArgs {
    /// The units of files that do not show theirs, such as Climate Data Online orders: raw, metric or us
    #[arg(long, value_name = "UNITS")]
    units: Option<FileUnits>,
    #[command(flatten)]
    archive: ArchiveArgs,
}

#[derive(clap::Args)]
struct ArchiveArgs {
    /// Files, directories, .gz, .tar.gz and .zip, or URLs of files
    #[arg(value_name = "PATH", required_unless_present = "years")]
    #[arg(conflicts_with_all = ["DownloadArgs", "TransferArgs"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    remote: DownloadArgs,
    #[command(flatten)]
    transfers: TransferArgs,
    #[command(flatten)]
    workers: ClusterArgs,
}

/// The options of every import.
#[derive(clap::Args)]
struct CommonArgs {
    #[command(flatten)]
    stations: StationsArgs,
    #[command(flatten)]
    span: DayRangeArgs,
    /// Between each station's first and last report in the input, remove what the input lacks
    #[arg(long)]
    replace: bool,
    /// Date the revision to when the input became known: after the branch's last revision, in UTC
    #[arg(long, value_name = "TIME")]
    revision_time: Option<RevisionTime>,
    #[command(flatten)]
    run: RunArgs,
}

/// The options that `update` has too.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// The hourly tables that this and later imports write: names, all, or core for the original
    /// six [default: the repository's selection; all in a new one]
    #[arg(long, value_name = "TABLE,...", value_delimiter = ',')]
    variables: Option<Vec<String>>,
    /// Accept removals that a truncated or partial input would also cause
    #[arg(long)]
    allow_removals: bool,
    /// Skip and count malformed lines instead of failing. Nothing is then removed
    #[arg(long)]
    skip_bad_lines: bool,
    /// Report what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The revision's message
    #[arg(short, long)]
    message: Option<String>,
    /// Tag the revision
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    /// Number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Approximate memory limit, such as 500M or 8G; the rest spills to temporary files
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    memory: ByteSize,
}

impl From<CommonArgs> for ImportOptions {
    fn from(
        CommonArgs { stations, span: DayRangeArgs { from, to }, replace, revision_time, run }: CommonArgs,
    ) -> Self {
        let stations = stations.ids.iter().map(|id| id.trim().to_owned()).collect();
        ImportOptions { stations, from, to, replace, revision_time, ..run.into() }
    }
}

impl From<RunArgs> for ImportOptions {
    fn from(args: RunArgs) -> Self {
        ImportOptions {
            variables: args.variables,
            allow_removals: args.allow_removals,
            skip_bad_lines: args.skip_bad_lines,
            dry_run: args.dry_run,
            message: args.message,
            tag: args.tag,
            threads: args.threads.map(NonZeroUsize::get),
            memory: Some(args.memory),
            ..ImportOptions::default()
        }
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (archive, args, units) = match args.source {
        SourceArgs::Isd(args) => ("isd", args, None),
        SourceArgs::Ghcn(args) => ("ghcn", args.archive, args.units),
        SourceArgs::Ghcnh(args) => ("ghcnh", args, None),
        SourceArgs::Table(args) => return table::run(args, context),
    };
    let context = context.with_engine(args.workers.dask.connect(context)?);
    let request = ArchiveRequest {
        archive: archive.to_owned(),
        paths: args.paths,
        years: args.remote.years,
        source: args.remote.source,
        units,
        full: args.transfers.full,
        connections: args.transfers.connections.map(usize::from),
        shared: args.workers.shared,
        options: args.common.into(),
    };
    let (session, _guard) = context.open_or_init(request.options.dry_run)?;
    if request.years.is_some() {
        return run_download(&context, || session.import_archive(request));
    }
    let update = |bar: &ProgressBar| update_bar(bar, &context.api.import_progress);
    let imported = progress::run_with_bar(progress::create_byte_bar("Reading", 0), update, || {
        session.import_archive(request)
    })?;
    print_summary(&imported.outcome.summary)?;
    if imported.is_first_import && imported.outcome.head.revision.is_some() {
        suggest_commands(&context, &imported);
    }
    Ok(())
}

/// Prints commands that read the tables of a first import.
fn suggest_commands(context: &Context, imported: &Imported) {
    let tables = &imported.extended_tables;
    let preferred = tables.iter().find(|name| ["air_temp", "prcp"].contains(&name.as_str()));
    let Some(table) = preferred.or(tables.first()) else { return };
    let mut commands = vec!["tables".to_owned(), "log -n 5".to_owned(), "show stations".to_owned()];
    commands.push(format!("show {table}"));
    commands.extend((imported.outcome.days.added > 1).then(|| format!("diff HEAD~1 HEAD {table}")));
    commands.push(format!("top {table} -n 5"));
    let location = context.location.as_ref().and_then(|path| shlex::try_quote(path.to_str()?).ok());
    // Under `cargo run`, the program is not on the PATH.
    let profile = if cfg!(debug_assertions) { "" } else { " --release" };
    let features = if cfg!(feature = "sql") { "" } else { " --no-default-features" };
    let mut program = env::var_os("CARGO")
        .map_or("daybook".into(), |_| format!("cargo run{profile}{features} --"));
    program.extend(location.map(|location| format!(" -C {location}")));
    print_stderr("\nTry next:");
    commands.iter().for_each(|command| print_stderr(format_args!("  {program} {command}")));
}

fn update_bar(bar: &ProgressBar, counters: &Progress) {
    let is_storing = counters.storing.total() > 0;
    if is_storing && bar.prefix() == "Reading" {
        bar.set_style(progress::create_count_bar("Storing", 0, "values").style());
        bar.set_prefix("Storing");
        bar.reset();
    }
    let meter = if is_storing { &counters.storing } else { &counters.reading };
    bar.set_length(meter.total().max(meter.done()));
    bar.set_position(meter.done());
}
