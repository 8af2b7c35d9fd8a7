//! The server's query parameters, and the reads that they select. An input is `OPERATION?QUERY`,
//! without percent-encoding.

use std::fmt::Write;
use std::io::Cursor;
use std::sync::LazyLock;

use daybook_api::climate::PlottableRows;
use daybook_api::operations::{Evaluation, Read, ReadVisitor, Request, visit_read};
use daybook_api::text_arguments::ArgumentParser;
use daybook_api::{Context, Result, Rows, Session};
use daybook_importers::{Input, Options, Source, import};
use daybook_store::{Day, Repository};
use serde::Serialize;

use crate::disk::Disk;
use crate::project_path;

const PARSER: ArgumentParser =
    ArgumentParser { interface: "here", reserved_names: &["memory"], extra_names: &[] };
/// A valid result may have any number of rows.
const MAX_BATCH_COUNT: usize = 2;

static REPOSITORY: LazyLock<Repository> = LazyLock::new(create_repository);

/// Two stations with three years of daily values, and one with a few days of reports.
fn create_repository() -> Repository {
    let (mut csv, first): (_, Day) = (String::new(), "2021-01-01".parse().unwrap());
    for (offset, station) in (0..1095).flat_map(|offset| [(offset, 1), (offset, 2)]) {
        let date = first.plus(offset).to_string().replace('-', "");
        let low = 150 - (offset % 365 - 182).abs() + offset * station % 37;
        let rain = (offset * offset % 97 - 60).max(0) * station;
        for (element, value) in [("TMIN", low), ("TMAX", low + 90), ("PRCP", rain)] {
            writeln!(csv, "XAC0000000{station},{date},{element},{value},,,7,").unwrap();
        }
    }
    let read_example = |path: &str| std::fs::read(project_path("examples").join(path)).unwrap();
    let repository = Disk::default().init();
    for (source, name, content) in [
        (Source::GhcnDaily, "daily.csv", csv.into_bytes()),
        (Source::GhcnDaily, "ghcnd-stations.txt", read_example("ghcn/ghcnd-stations.txt")),
        (Source::Isd, "99000299999.csv", read_example("isd/99000299999.csv")),
    ] {
        let inputs = vec![Input::stream(name, Cursor::new(content))];
        import(&repository, source, inputs, &Options::default()).unwrap();
    }
    repository
}

pub fn run_input(bytes: &[u8]) {
    drop(run_query(&String::from_utf8_lossy(bytes)));
}

fn run_query(text: &str) -> Result<()> {
    let (operation, query) = text.split_once('?').unwrap_or((text, ""));
    let pairs = query.split_terminator('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut arguments = Vec::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
    let mut extract = |name: &str| {
        arguments.extract_if(.., |(other, _): &mut (String, String)| other == name).last()
    };
    let (revision, is_plotted) = (extract("at"), extract("svg").is_some());
    let session = Session::new(&REPOSITORY, Context::default())?;
    let session = session.at(revision.as_ref().map_or("HEAD", |(_, name)| name))?;
    visit_read(operation, Runner { session, arguments, is_plotted }).unwrap_or(Ok(()))
}

struct Runner {
    session: Session,
    arguments: Vec<(String, String)>,
    is_plotted: bool,
}

impl Runner {
    fn run<Q: Request, R>(&self, read: Read<Q, R>) -> Result<R> {
        read(&self.session, PARSER.parse(&self.arguments, &[("memory", "64M")])?)
    }
}

fn consume_rows(rows: Rows) -> Result<()> {
    rows.results.take(MAX_BATCH_COUNT).try_for_each(|batch| batch.map(drop).map_err(Into::into))
}

impl ReadVisitor for Runner {
    type Output = Result<()>;

    fn visit_rows<Q: Request, R: Into<Rows>>(self, _: Evaluation, read: Read<Q, R>) -> Result<()> {
        consume_rows(self.run(read)?.into())
    }

    fn visit_plottable<Q: Request>(self, read: Read<Q, PlottableRows>) -> Result<()> {
        let PlottableRows { rows, figure, .. } = self.run(read)?;
        if self.is_plotted { figure.to_svg().map(drop) } else { consume_rows(rows) }
    }

    fn visit_report<Q: Request, R: Serialize>(self, read: Read<Q, R>) -> Result<()> {
        self.run(read).map(drop)
    }
}

const SEEDS: [&str; 20] = [
    "series?table=tmax&station=XAC00000001&at_least=68F&by=season&from=2021-03&to=2023",
    "series?tables=tmin,prcp&by=month&anomaly=2021-2023&min_years=2&units=us&svg",
    "series?table=tmean&regional_mean&anomaly=2021-2022&stripes&title=Mean&svg",
    "series?table=heating_degree_days&station=XAC00000001&base=65F&max_missing=3&max_gap=2&min_months=10",
    "series?tables=tx90p,wsdi,r95p&base_period=2021-2023&station=XAC00000002",
    "series?tables=rx5day,consecutive_dry_days,growing_season_length&station=XAC00000001&splice",
    "series?table=frost_days&input=tmin=tmax.value&include_flagged=1",
    "series?table=air_temp.max&station=99000299999&tz=America/St_Johns&min_hours=4",
    "series?table=air_temp&station=99000299999&by=hour&tz=-06:00&stat=mean",
    "normals?table=prcp&station=XAC00000001&from=2021&to=2023&above=0.1in&min_years=2",
    "trend?table=tmax&min_years=3&min_coverage=50&keep_sparse",
    "records?table=tmin&station=XAC00000001&day=02-28",
    "records?table=tmax&station=XAC00000001&year=2022&base_period=2021-2023&svg",
    "top?table=prcp&n=3&per_station&near=51.2,-30.5&radius=500&country=XA&from=2022",
    "stations?near=51,-30&within=300&has=tmax&from=2021&min_coverage=50&limit=2",
    "history?table=tmax&station[]=XAC00000001&columns=value&from=2022-02&to=2022-03&versions",
    "history?table=prcp&known_after=36h&from=2023-12-30",
    "show?table=tmin&day=2022-01-01&at=main~1",
    "diff?old=2021-01-01&new=HEAD~2&tables=tmax&stat",
    "check?table=tmax&station=XAC00000001&from=2023-10",
];

pub fn create_seeds() -> Vec<Vec<u8>> {
    for seed in SEEDS {
        run_query(seed).unwrap_or_else(|error| panic!("{seed}: {error:?}"));
    }
    SEEDS.map(Vec::from).into()
}
