//! Series: gaps, completeness rules, units, and table-specific aggregation.

use chrono::Datelike;

use super::{GhcnCsvBuilder, STATION, iter_days_between};
use crate::harness::Sandbox;

#[test]
fn series_has_regular_time_axis_and_omits_flagged_values() {
    let sandbox = GhcnCsvBuilder(
        "XAC00000001,20240227,TMAX,100,,,C,
XAC00000001,20240229,TMAX,5172,,X,C,
XAC00000001,20240301,TMAX,-5,,,C,
XAC00000001,20240302,PRCP,254,,,C,
XAC00000002,20240228,TMAX,211,,,C,
"
        .to_owned(),
    )
    .import();
    sandbox.run("series tmax,prcp --station XAC00000002,XAC00000001 -r csv").assert_stdout_eq(
        "
station,time,tmax,prcp
XAC00000002,2024-02-28,21.1,
XAC00000001,2024-02-27,10.0,
XAC00000001,2024-02-28,,
XAC00000001,2024-02-29,,
XAC00000001,2024-03-01,-0.5,
XAC00000001,2024-03-02,,25.4
",
    );
    let run = |arguments: &str| {
        sandbox.run(&format!("series tmax,prcp --station {STATION} -r csv {arguments}"))
    };
    assert_eq!(run("--include-flagged").parse_column("tmax")[2], "517.2");
    run("--from 2024-03-01 --to 2024-03-03 --units us").assert_stdout_eq(
        "
station,time,tmax,prcp
XAC00000001,2024-03-01,31.1,
XAC00000001,2024-03-02,,1.0
XAC00000001,2024-03-03,,
",
    );
    assert_eq!(run("--from 1900 --to 1999").parse_rows().len(), 36_524);
    run("--to 1999")
        .assert_stderr_has("XAC00000001 has no values of tmax")
        .assert_stdout_eq("station,time,tmax,prcp\n");
    run("--tz Asia/Tokyo")
        .assert_stderr_has("tmax has no hours")
        .assert_stdout_has("2024-02-27,10.0");
    sandbox
        .run("series tmax --station XAC00000002 --units us")
        .assert_stdout_has("°F")
        .assert_stdout_has("70.0");
}

#[test]
fn incomplete_period_has_null_value_and_day_count() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("2022-01-01", "2023-12-31") {
        let is_missing = match (day.year(), day.month()) {
            (2023, 1) => day.day() % 3 == 0,
            (2023, 3) => day.day() % 3 == 1,
            (2023, 4) => day.day() > 26,
            (2023, 5) => day.day() > 26,
            (2023, 6) => true,
            _ => false,
        };
        if !is_missing {
            rows.add(STATION, day, "TMAX", 10 * day.month() as i32);
            rows.add(STATION, day, "PRCP", 1);
        }
    }
    let sandbox = rows.import();
    let run = |arguments: &str| sandbox.run(&format!("series tmax,prcp -r csv {arguments}"));
    run("--by month --from 2023 --to 2023-06")
        .assert_stderr_has("may lack 10 days, at most 4 in a row")
        .assert_stdout_eq(
            "
station,time,tmax,tmax_count,prcp,prcp_count
XAC00000001,2023-01-01,1.0,21,,21
XAC00000001,2023-02-01,2.0,28,2.8,28
XAC00000001,2023-03-01,,20,,20
XAC00000001,2023-04-01,4.0,26,,26
XAC00000001,2023-05-01,,26,,26
XAC00000001,2023-06-01,,0,,0
",
        );
    let lenient = run("--by month --from 2023 --to 2023-06 --max-missing 11 --max-gap 5");
    assert_eq!(lenient.parse_column("prcp"), ["2.1", "2.8", "2.0", "2.6", "2.6", ""]);
    run("--by year")
        .assert_stdout_has("2022-01-01,6.5,365,36.5,365\nXAC00000001,2023-01-01,,305,,305\n");
    run("--by year --min-months 9 --from 2023")
        .assert_stdout_has("2023-01-01,7.111111111111111,259,,305");
    run("--by year --stat mean --to 2022").assert_stdout_has("6.5,365,0.1,365");
}

#[test]
fn directions_use_vector_mean_and_special_elements_require_statistic() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("2023-04-01", "2023-06-30") {
        let pair = [[350, 10], [300, 20], [90, 270]][day.month() as usize - 4];
        if day.day() <= 30 {
            rows.add(STATION, day, "WDF2", pair[day.day() as usize % 2]);
        }
        ["PGTM", "WT03", "MDPR"].iter().for_each(|element| rows.add(STATION, day, element, 1));
    }
    let sandbox = rows.import();
    for stat in ["", "--stat mean"] {
        let months = sandbox.run(&format!("series wdf2 --by month -r csv {stat}"));
        assert_eq!(months.parse_column("wdf2"), ["360.0", "340.0", ""]);
    }
    sandbox
        .run("normals wdf2 --from 2023 --to 2023 -r csv")
        .assert_stdout_has(",5,340.0,1,2023,2023,,\n");
    sandbox.run("series wdf2 --by month --stat sum").assert_usage_error("directions");
    sandbox.run("trend wdf2").assert_usage_error("directions");
    for table in ["pgtm", "wt03", "mdpr"] {
        sandbox.run(&format!("series {table} --by month")).assert_error("--stat");
        sandbox.run(&format!("series {table} --station {STATION}")).assert_ok();
    }
    sandbox.run("series wt03 --by month --stat sum -r csv").assert_stdout_has("2023-05-01,31.0,31");
}

#[test]
fn series_supports_user_tables_with_any_key() {
    let sandbox = Sandbox::new();
    let import = |name: &str, key: &str, date: &str, rows: &str| {
        sandbox.write("own.csv", rows);
        sandbox
            .run(&format!("import table {name} own.csv --key {key} --date-column {date}"))
            .assert_ok();
    };
    import(
        "soil",
        "plot,depth",
        "date",
        "date,plot,depth,ph\n2024-05-01,7,10,6.5\n2024-05-01,7,30,7.5\n2024-05-02,7,30,7.0\n2024-05-02,8,10,5.0\n",
    );
    sandbox.run("series soil --station 7 -r csv").assert_stdout_eq(
        "
station,time,soil
7/10,2024-05-01,6.5
7/30,2024-05-01,7.5
7/30,2024-05-02,7.0
",
    );
    import(
        "roof",
        "station,time",
        "time",
        "station,time,rain_mm,temp,wind_dir,remark
A,2024-05-01T06:00,0.1,1e1,350,x
A,2024-05-01T18:00,0.2,2e1,30,
B,2024-05-01T18:00,9.0,0,90,
A,2024-05-03T06:00,1.0,,180,
",
    );
    sandbox.run("series roof.rain_mm,roof.temp,roof.wind_dir --station A -r csv").assert_stdout_eq(
        "
station,time,roof_rain_mm,roof_temp,roof_wind_dir
A,2024-05-01,0.3,15.0,10.0
A,2024-05-02,,,
A,2024-05-03,1.0,,180.0
",
    );
    let months = sandbox.run(
        "series roof --column rain_mm --by month --max-missing 31 --max-gap 31 --units us -r csv",
    );
    months
        .assert_stderr_has("monthly total")
        .assert_stderr_has("not converted")
        .assert_stdout_has("A,2024-05-01,1.3,2\nB,2024-05-01,9.0,1");
    sandbox.run("series roof --station A").assert_error("--column");
    sandbox.run("series roof.remark --station A").assert_error("is not numeric");

    import("wells", "well", "date", "date,well,level\n2024-05-01,7,3\n2024-05-01,12,4\n");
    sandbox
        .run("series wells --station 012 -r csv")
        .assert_stdout_eq("station,time,wells\n12,2024-05-01,4.0\n");
}

#[test]
fn station_groups_preserve_requested_order() {
    let mut rows = GhcnCsvBuilder::default();
    let ids: Vec<_> =
        (1..=20).rev().map(|station_number| format!("XAC{station_number:08}")).collect();
    for (id, day) in ids.iter().zip(iter_days_between("2000-01-01", "2000-12-31")) {
        rows.add(id, day, "TMAX", 10 * day.day() as i32);
    }
    // A range of 3,000 years limits each station group to a few stations.
    rows.add("XAC00000099", "4999-01-01".parse().unwrap(), "TMAX", 0);
    let outcome = rows.import().run(&format!("series tmax --station {} -r csv", ids.join(",")));
    assert_eq!(outcome.parse_column("station"), ids);
    assert_eq!(super::parse_column(&outcome, "tmax"), Vec::from_iter((1..=20).map(f64::from)));
}

#[test]
fn invalid_arguments_fail_with_specific_messages() {
    let sandbox = Sandbox::with_example("ghcn");
    for (line, message) in [
        ("series tmax", "requires station ids"),
        ("series tmax --by hour --station XAC00000002", "one value per day"),
        ("series tmax --by week", "hour, day, month, season, year"),
        ("series tmax,tmax --by year", "duplicate column name tmax"),
        ("series tmax --by year --min-months 13", "from 1 to 12"),
        ("series tmax --by year --plot a.pdf", ".svg or .png"),
        ("series tmax --by year --tz Chicago", "nearest: America/Chicago"),
        ("series tmax --by year --tz +25", "offset"),
        ("series tmax --by year --tz 5", "with its sign"),
        ("normals tmax --units kelvin", "metric, us"),
        ("trend tmax --min-years 2", "from 3"),
        ("trend tmax --min-coverage NaN", "from 0 to 100"),
        ("trend tmax --map a.png", ".html"),
    ] {
        sandbox.run(line).assert_usage_error(message);
    }
    sandbox.run("series tmx --by year").assert_error("nearest: tmax");
    sandbox.run("normals tmax --station XAC00000020").assert_error("nearest: XAC0000000");
    sandbox.run("trend stations").assert_error("reference table");
}

#[test]
fn mean_wind_direction_excludes_calm_reports() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("2023-05-01", "2023-05-31") {
        rows.add(STATION, day, "WDF2", if day.day() > 10 { 0 } else { 180 });
    }
    let sandbox = rows.import();
    sandbox
        .run("series wdf2 --by month -r csv")
        .assert_stderr_has("calms")
        .assert_stdout_has("2023-05-01,180.0,10\n");
    sandbox
        .run(&format!("series wdf2 --station {STATION} -r csv"))
        .assert_stdout_has("2023-05-31,0.0\n");
}

#[test]
fn table_keyed_only_by_timestamp_requires_no_station() {
    let sandbox = Sandbox::new();
    sandbox.write("own.csv", "time,rain_inches\n2024-05-01 06:00,1\n2024-05-01 18:00,2\n");
    sandbox.run("import table roof own.csv --key time --date-column time").assert_ok();
    sandbox.run("series roof -r csv").assert_stdout_eq("station,time,roof\nroof,2024-05-01,3.0\n");
}
