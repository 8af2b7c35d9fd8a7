//! `series`, `normals` and `trend`.

mod hourly;
mod plots;
mod readings;
mod series;
mod trends;
mod variables;

use std::fmt::Write;
use std::process::Command;

use chrono::{Datelike, NaiveDate};
use daybook_testkit::{find_program, find_test_data, require_or_skip};

use crate::harness::{CommandOutput, Sandbox, project_path};

const STATION: &str = "XAC00000001";

fn iter_days_between(from: &str, to: &str) -> impl Iterator<Item = NaiveDate> + use<> {
    let to: NaiveDate = to.parse().unwrap();
    from.parse::<NaiveDate>().unwrap().iter_days().take_while(move |day| *day <= to)
}

/// Builds a GHCN-Daily CSV file. Values are in the element's raw unit, usually tenths.
#[derive(Default)]
struct GhcnCsvBuilder(String);

impl GhcnCsvBuilder {
    fn add(&mut self, station: &str, day: NaiveDate, element: &str, raw_value: i32) {
        writeln!(self.0, "{station},{},{element},{raw_value},,,C,", day.format("%Y%m%d")).unwrap();
    }

    fn import(self) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("synthetic.csv", self.0);
        sandbox.run("import ghcn synthetic.csv").assert_ok();
        sandbox
    }
}

fn parse_column(outcome: &CommandOutput, column: &str) -> Vec<f64> {
    outcome.parse_column(column).iter().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn normals_report_years_used_and_require_min_years() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("1990-01-01", "2021-03-31").filter(|day| day.month() <= 3) {
        let missing_year_count = [0, 6, 7][day.month0() as usize];
        if day.year() > 1990 + missing_year_count || day.year() == 1990 {
            rows.add(STATION, day, "TMAX", day.year() - 1990);
            rows.add(STATION, day, "PRCP", 10);
        }
    }
    let sandbox = rows.import();
    let run =
        |arguments: &str| sandbox.run(&format!("normals {arguments} --station {STATION} -r csv"));
    run("tmax")
        .assert_stderr_has("1991–2020")
        .assert_stderr_has("needs 24 years")
        .assert_stderr_has("too few years: 1")
        .assert_stdout_has(
            "station,month,tmax,years,first_year,last_year,lowest,highest
XAC00000001,1,1.55,30,1991,2020,0.1,3.0
XAC00000001,2,1.85,24,1997,2020,0.7,3.0
XAC00000001,3,,23,1998,2020,,
XAC00000001,4,,0,,,,
",
        );
    run("tmax --min-years 23").assert_stdout_has(",3,1.9,23,");
    run("tmax --units us").assert_stdout_has(",2,35.325,24,");
    run("prcp")
        .assert_stdout_has(",1,31.0,30,")
        .assert_stdout_has(",2,28.25,24,1997,2020,28.0,29.0");
    run("tmax --from 1990")
        .assert_stderr_has("1990–2019")
        .assert_stdout_has(",1,1.45,30,1990,2019,");
    run("tmax --to 2021").assert_stderr_has("1992–2021");
    run("tmax --to 1900")
        .assert_stderr_has("no values of tmax")
        .assert_stderr_has("spans 1990-01-01 to 2021-03-31");
    run("prcp --from 2020-01-05 --to 2020-01-20")
        .assert_stderr_has("no month that is complete enough");
}

#[test]
fn statistics_of_real_files_match_duckdb_and_numpy() {
    let (Some(daily), Some(hourly)) = (find_test_data("ghcn"), find_test_data("isd/raw")) else {
        return;
    };
    let Some(python) = find_program("python3") else { return };
    let import_check =
        CommandOutput::capture(Command::new(&python).args(["-c", "import duckdb, numpy"]));
    let Some(()) =
        require_or_skip((import_check.code == Some(0)).then_some(()), "Python's duckdb and numpy")
    else {
        return;
    };
    let sandbox = Sandbox::new();
    let mut oracle = Command::new(python);
    oracle.arg(project_path("tests/climate/duckdb_oracle.py")).arg(env!("CARGO_BIN_EXE_daybook"));
    CommandOutput::capture(oracle.args([daily, hourly]).current_dir(sandbox.path("")))
        .assert_stdout_has("all results match");
}
