//! Users' tables. An input is a line of options, such as `key=station&na=-999`, and then the file.

use std::fs;
use std::path::Path;

use daybook_api::revise::{self, CorrectionInput};
use daybook_importers::user_table::{
    Dating, TableOptions, TableSource, TableSummary, import_table,
};
use daybook_importers::{Options, Replace};
use daybook_store::{Outcome, Repository};

use crate::disk::Disk;
use crate::{add_resaved_variant, detect_parquet};

/// It has a station and a date, for the options that take them from it.
const FILE_NAME: &str = "S1.2024-05-01.csv";

/// The result of the import must not depend on the memory limit. The file is then imported again
/// with the options that the table remembers, and applied as corrections.
pub fn run_input(bytes: &[u8]) {
    let (line, content) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(0, |end| end + 1));
    let Some((table, options)) = parse_options(String::from_utf8_lossy(line).trim_end()) else {
        return;
    };
    detect_parquet(content);
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(FILE_NAME);
    fs::write(&path, content).unwrap();
    let describe = |(summary, outcome): (TableSummary, Outcome)| {
        (summary.schema, summary.counts, summary.bad_lines, outcome.head)
    };
    let repository = Disk::default().init();
    let Ok(in_memory) = import_file(&repository, &path, &table, &options) else { return };
    match content.iter().fold(0, |hash, byte| hash ^ byte) % 3 {
        0 => {
            let options = Options { memory: 1, ..options };
            let spilled = import_file(&Disk::default().init(), &path, &table, &options).unwrap();
            assert_eq!(describe(in_memory), describe(spilled));
        }
        1 => {
            let (missing, trace, units) = Default::default();
            let table = TableOptions { missing, trace, units, ..table };
            drop(import_file(&repository, &path, &table, &options));
        }
        _ => {
            let input = CorrectionInput::Listed(TableSource::File(path));
            drop(revise::correct(&repository, "t", input, true, "Why"));
        }
    }
}

fn import_file(
    repository: &Repository,
    path: &Path,
    table: &TableOptions,
    options: &Options,
) -> daybook_importers::Result<(TableSummary, Outcome)> {
    import_table(repository, "t", TableSource::File(path.to_owned()), table, options)
}

fn parse_options(line: &str) -> Option<(TableOptions, Options)> {
    let (mut table, mut options) = (TableOptions::default(), Options::default());
    for option in line.split('&') {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let items = || Vec::from_iter(value.split(',').map(String::from));
        let pair = value.split_once('=').map(|(column, text)| (column.to_owned(), text));
        match (name, pair) {
            ("key", _) => table.key = items(),
            ("header", _) => table.header = items(),
            ("date", _) => table.dating = Dating::Day(value.parse().ok()?),
            ("date_column", _) if value.contains(',') => table.dating = Dating::Columns(items()),
            ("date_column", _) => table.dating = Dating::Column(value.into()),
            ("date_from_filename", _) => table.dating = Dating::FileName,
            ("station_from_filename", _) => table.station_from_filename = true,
            ("na", Some((column, code))) => table.missing.push((Some(column), code.into())),
            ("na", None) => table.missing.push((None, value.into())),
            ("trace", Some((column, code))) => table.trace.push((column, code.into())),
            ("unit", Some((column, unit))) => table.units.push((column, unit.parse().ok()?)),
            ("type", Some((column, kind))) => table.types.push((column, kind.parse().ok()?)),
            ("alter", _) => table.may_alter = true,
            ("replace", _) => options.replace = Replace::BetweenReports,
            ("skip_bad_lines", _) => options.reading.skip_bad_lines = true,
            _ => {}
        }
    }
    Some((table, options))
}

pub fn create_seeds() -> Vec<Vec<u8>> {
    let rows = "date,station,depth,moisture,tiny,open,seen,note\n\
                2024-05-01,007,10,31.5,1e-12,true,2024-07-01T06:00+02:00,\n\
                2024-05-01,72530094846,-30,1234.25,inf,FALSE,2024-07-01T1:05 PM,\"stones,\n\"\"big\"\"\"\n\
                13 May 2024,007,NA,,0.5,,,dry\n";
    let seeds = [
        ("key=station&date_column=date&replace", rows),
        ("key=station,date&skip_bad_lines", rows),
        ("date_column=date", "station,date,value\n1,20240131,5\n"),
        (
            "date_column=year,month,day,hour&na=-999&na=rain=M&trace=rain=T&unit=t=0.1°C&unit=rain=mm",
            "station,year,month,day,hour,t,rain\nA,2024,5,1,6,123,T\nA,2024,5,1,7,-999,M\nB,2024,5,2,0,-4,1.5\n",
        ),
        (
            "station_from_filename&date_from_filename&header=depth,value&key=station,depth&type=value=decimal(2)",
            "10,1.5\n20,-9.25\n",
        ),
        (
            "date=2024-05-01&key=id&na=none&alter",
            "[{\"id\":\"A\",\"value\":-9999,\"open\":true},{\"id\":\"B\",\"value\":1.5,\"note\":null}]",
        ),
    ];
    let with_options = |(options, text): (&'static str, &str)| {
        add_resaved_variant(text).map(|text| format!("{options}\n{text}").into_bytes())
    };
    seeds.into_iter().flat_map(with_options).collect()
}
