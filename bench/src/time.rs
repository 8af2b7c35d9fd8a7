//! The `time` command: queries in process, through the functions that the commands call.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Args, Subcommand};
use daybook_climate::{NormalsQuery, SamplingOptions, SeriesQuery, TimeStep, TopQuery, TrendQuery};
use daybook_results::read::{self, Comparison, Selection};
use daybook_results::{Format, Results, Writer};
use daybook_store::{Day, DayRange, Repository, Snapshot};

/// Time a query from opening the repository to its last row, and then printing those rows
#[derive(Args)]
pub struct TimeArgs {
    repository: PathBuf,
    /// The directory for the results, as 0.csv, 1.csv and so on
    #[arg(value_name = "RESULTS")]
    output_directory: PathBuf,
    /// The number of timed runs to take the median of, after one warm-up run
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    #[command(subcommand)]
    query: Query,
}

#[derive(Subcommand)]
enum Query {
    /// One day of some tables
    Show { day: Day, tables: Vec<String> },
    /// Two days of one table
    Diff { from: Day, to: Day, table: String },
    /// One station's rows, or all
    History {
        table: String,
        #[arg(long)]
        station: Option<String>,
    },
    /// Every commit
    Log,
    /// The highest values, with their stations' names
    Top {
        table: String,
        #[arg(short = 'n')]
        count: usize,
    },
    /// Values on a regular time axis
    Series {
        #[command(flatten)]
        sample: SamplingArgs,
        #[arg(long, default_value = "day")]
        by: TimeStep,
    },
    /// Monthly normals
    Normals(SamplingArgs),
    /// Change per decade, with the stations' names
    Trend {
        #[command(flatten)]
        sample: SamplingArgs,
        #[arg(long)]
        keep_sparse: bool,
    },
}

#[derive(Args)]
struct SamplingArgs {
    table: String,
    #[arg(long)]
    station: Vec<String>,
    #[arg(long, value_parser = DayRange::period, default_value = "0001")]
    from: DayRange,
    #[arg(long, value_parser = DayRange::period, default_value = "9999")]
    to: DayRange,
}

impl SamplingArgs {
    fn to_table_and_sampling(&self) -> (String, SamplingOptions) {
        let (stations, days) = (self.station.clone(), self.from.cover(self.to));
        (self.table.clone(), SamplingOptions { stations, days, ..SamplingOptions::default() })
    }
}

impl Query {
    fn execute(&self, snapshot: &Snapshot) -> Result<Vec<Results>> {
        let all = Selection::default();
        Ok(match self {
            Self::Show { day, tables } => {
                let show = |table: &String| read::show(snapshot, table, *day, &all);
                tables.iter().map(show).collect::<Result<_, _>>()?
            }
            Self::Diff { from, to, table } => {
                let sides = [(snapshot, *from), (snapshot, *to)];
                vec![Comparison::new(sides, std::slice::from_ref(table), &all)?.into_rows()?]
            }
            Self::History { table, station } => {
                let selection = Selection { stations: Vec::from_iter(station.clone()), ..all };
                vec![read::history(snapshot, table, DayRange::ALL, &selection)?]
            }
            Self::Log => vec![read::log(snapshot, DayRange::ALL, None)?],
            Self::Top { table, count } => {
                let query = TopQuery { limit: *count, ..TopQuery::default() };
                vec![daybook_climate::rank_values(snapshot, table, &query)?.to_results()?]
            }
            Self::Series { sample, by } => {
                let (table, sampling) = sample.to_table_and_sampling();
                let query = SeriesQuery {
                    tables: vec![table],
                    time_step: Some(*by),
                    sampling,
                    ..SeriesQuery::default()
                };
                vec![daybook_climate::compute_series(snapshot, &query)?.to_results()]
            }
            Self::Normals(sample) => {
                let (table, sampling) = sample.to_table_and_sampling();
                let query = NormalsQuery { table, sampling, min_years: None };
                vec![daybook_climate::compute_normals(snapshot, &query)?.to_results()?]
            }
            Self::Trend { sample, keep_sparse } => {
                let ((table, sampling), keep_sparse) =
                    (sample.to_table_and_sampling(), *keep_sparse);
                let query = TrendQuery { table, sampling, keep_sparse, ..TrendQuery::default() };
                vec![daybook_climate::compute_trends(snapshot, &query)?.to_results()?]
            }
        })
    }
}

/// Durations in seconds.
#[derive(Clone, Copy)]
pub struct Timings {
    pub query: f64,
    pub printing: f64,
}

impl TimeArgs {
    pub fn run(&self) -> Result<Timings> {
        self.run_once()?;
        let runs = (0..self.repeats).map(|_| self.run_once()).collect::<Result<Vec<_>>>()?;
        let median = |get_seconds: fn(&Timings) -> f64| {
            let mut seconds: Vec<_> = runs.iter().map(get_seconds).collect();
            seconds.sort_by(f64::total_cmp);
            seconds[seconds.len() / 2]
        };
        Ok(Timings { query: median(|run| run.query), printing: median(|run| run.printing) })
    }

    fn run_once(&self) -> Result<Timings> {
        let start = Instant::now();
        let snapshot = Repository::open(&self.repository)?.head()?;
        let result_sets = self.query.execute(&snapshot)?.into_iter().map(materialize);
        let result_sets = result_sets.collect::<Result<Vec<_>>>()?;
        let query = start.elapsed().as_secs_f64();

        let mut printing = 0.0;
        for (index, result_set) in result_sets.into_iter().enumerate() {
            let file = std::fs::File::create(self.output_directory.join(format!("{index}.csv")))?;
            let start = Instant::now();
            Writer::new(Format::Csv).write(result_set, file)?;
            printing += start.elapsed().as_secs_f64();
        }
        Ok(Timings { query, printing })
    }
}

/// Evaluates the lazy `results` into memory.
fn materialize(results: Results) -> Result<Results> {
    let schema = results.schema().clone();
    let batches = results.collect::<Result<Vec<_>, _>>()?;
    Ok(Results::new(schema, batches.into_iter().map(Ok)))
}
