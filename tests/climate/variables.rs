//! Derived variables, thresholds, multi-day totals, anomalies and records.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate};
use rand::prelude::*;

use super::{GhcnCsvBuilder, STATION, iter_days_between, parse_column};
use crate::harness::Sandbox;

fn import_positions(sandbox: &Sandbox, positions: &[(&str, f64, f64)]) {
    let format_line = |(id, latitude, longitude): &(&str, f64, f64)| {
        format!("{id} {latitude:8.4} {longitude:9.4} {:6.1}    {:44}\n", 100.0, "HILL")
    };
    sandbox.write("ghcnd-stations.txt", positions.iter().map(format_line).collect::<String>());
    sandbox.run("import ghcn ghcnd-stations.txt").assert_ok();
}

#[test]
fn multi_day_total_completes_only_periods_that_contain_it() {
    let mut rows = GhcnCsvBuilder::default();
    // The last day, the number of days, and the amount in tenths of a millimetre.
    let totals = [("2023-02-17", 2, 249), ("2023-04-02", 4, 400), ("2023-06-30", 30, 600)];
    let mut missing_days = Vec::new();
    for (last_day, day_count, amount) in totals {
        let last_day: NaiveDate = last_day.parse().unwrap();
        rows.add(STATION, last_day, "MDPR", amount);
        rows.add(STATION, last_day, "DAPR", day_count);
        missing_days.extend((0..day_count as u64).map(|back| last_day - chrono::Days::new(back)));
    }
    // The days of this total have their own amounts, and the next lacks its number of days.
    rows.add(STATION, "2023-08-10".parse().unwrap(), "MDPR", 30);
    rows.add(STATION, "2023-08-10".parse().unwrap(), "DAPR", 3);
    rows.add(STATION, "2024-01-10".parse().unwrap(), "MDPR", 30);
    missing_days.push("2024-01-10".parse().unwrap());
    let days = iter_days_between("2023-01-01", "2024-01-31");
    days.filter(|day| !missing_days.contains(day))
        .for_each(|day| rows.add(STATION, day, "PRCP", 10));
    let sandbox = rows.import();

    let months = sandbox.run("series prcp --by month -r csv");
    months.assert_stderr_has("multi-day total").assert_stdout_has("2023-02-01,50.9,28\n");
    let amounts = months.parse_column("prcp");
    assert_eq!(amounts[2..8], ["", "", "31.0", "60.0", "31.0", "31.0"]);
    assert_eq!(amounts[12], "");
    sandbox.run("series prcp --by season -r csv").assert_stdout_has("2023-03-01,128.0,92\n");
    sandbox.run("series prcp --by year -r csv").assert_stdout_has("2023-01-01,453.9,365\n");
    sandbox.run("normals prcp --from 2023 --to 2023 -r csv").assert_stdout_has(",2,50.9,1,");
    // A partial clone used to lack the totals.
    sandbox.run("clone . partial --tables prcp").assert_ok();
    sandbox.run("-C partial series prcp --by year -r csv").assert_stdout_has(",453.9,365\n");
    // The amounts of single days remain unknown.
    sandbox.run("series rx1day,r10mm --by month -r csv").assert_stdout_has("2023-02-01,,26,,26\n");
}

#[test]
fn us_units_and_thresholds_use_the_observed_numbers() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("2010-09-01", "2010-09-30") {
        // 89, 90 and 91 °F, and 0.01 in, as NOAA stores them.
        rows.add(STATION, day, "TMAX", [317, 322, 328][day.day() as usize % 3]);
        rows.add(STATION, day, "PRCP", 3);
    }
    let sandbox = rows.import();
    let run = |arguments: &str| sandbox.run(&format!("{arguments} --station {STATION} -r csv"));
    run("series tmax,prcp --units us").assert_stdout_has("2010-09-01,90.0,0.01\n");
    run("series prcp --units us --by month").assert_stdout_has("2010-09-01,0.3,30\n");
    run("top tmax --units us -n 1").assert_stdout_has("2010-09-02,91.0,");
    run("rainiest --units us -n 1").assert_stdout_has("2010-09-01,0.01,");
    for (options, expected) in [
        ("tmax --at-least 90F", 20.0),
        ("tmax --above 90F", 10.0),
        ("tmax --above 91F", 0.0),
        ("tmax --below 90°F", 10.0),
        ("tmax --at-most 90 --units us", 20.0),
        ("tmax --stat count --above 32.1", 20.0),
        ("tmax --below -5C", 0.0),
        ("tmax --stat max", 32.8),
        ("tmax --stat min --units us", 89.0),
        ("prcp --above 0.01in", 0.0),
        ("prcp --at-least 0.01in", 30.0),
    ] {
        let output = run(&format!("series {options} --by month"));
        assert_eq!(parse_column(&output, &options[..4]), [expected], "{options}");
    }
    let counts = run("series tmax --stat count --by month --from 2010-08 --to 2010-09-10");
    assert_eq!(parse_column(&counts, "tmax"), [0.0, 10.0]);
    run("series tmax --above 1in").assert_error("its unit is °C");
}

/// The length of the longest run of `true`.
fn find_longest_run(flags: impl Iterator<Item = bool>) -> f64 {
    Vec::from_iter(flags).split(|flag| !flag).map(<[_]>::len).max().unwrap() as f64
}

#[test]
fn indices_match_direct_computation_and_are_empty_in_incomplete_periods() {
    let (mut rows, mut rng) = (GhcnCsvBuilder::default(), StdRng::seed_from_u64(3));
    let stations = ["XAC00000001", "XAC00000002", "XAC00000003"];
    // For each station, the days with their tmax, tmin and prcp in tenths.
    let observations = stations.map(|station| {
        let days = iter_days_between("2018-12-01", "2021-02-28").filter_map(|day| {
            let tmin = rng.random_range(-6..6) * 40;
            let prcp = [0, 0, 0, 9, 10, 100, rng.random_range(0..400)][rng.random_range(0..7)];
            let values = [tmin + rng.random_range(0..120), tmin, prcp];
            (station == STATION || !rng.random_ratio(1, 200)).then_some((day, values))
        });
        let days = Vec::from_iter(days);
        for (day, values) in &days {
            let elements = ["TMAX", "TMIN", "PRCP"].into_iter().zip(values);
            elements.for_each(|(element, &value)| rows.add(station, *day, element, value));
        }
        days
    });
    let sandbox = rows.import();
    let names =
        "frost_days,txx,tnn,heating_degree_days,prcptot,sdii,r10mm,consecutive_dry_days,rx5day";
    for (step, month_count) in [("month", 1), ("season", 3), ("year", 12)] {
        let output = sandbox.run(&format!("series {names} --by {step} -r csv"));
        let mut complete_count = 0;
        for row in output.parse_rows() {
            let all = &observations[stations.iter().position(|id| *id == row["station"]).unwrap()];
            let start: NaiveDate = row["time"].parse().unwrap();
            let period = start..start + chrono::Months::new(month_count);
            let days = all.iter().filter(|(day, _)| period.contains(day));
            let days =
                Vec::from_iter(days.map(|(_, values)| values.map(|it| f64::from(it) / 10.0)));
            if (days.len() as i64) < (period.end - period.start).num_days() {
                assert!(names.split(',').all(|name| row[name].is_empty()), "{row:?}");
                continue;
            }
            let iter_column = |index: usize| days.iter().map(move |values| values[index]);
            let iter_wet = || iter_column(2).filter(|&amount| amount >= 1.0);
            let windows = all.windows(5).filter(|days| {
                period.contains(&days[2].0) && (days[4].0 - days[0].0).num_days() == 4
            });
            let expected = [
                iter_column(1).filter(|&tmin| tmin < 0.0).count() as f64,
                iter_column(0).fold(f64::MIN, f64::max),
                iter_column(1).fold(f64::MAX, f64::min),
                days.iter().map(|[tmax, tmin, _]| (18.0 - (tmax + tmin) / 2.0).max(0.0)).sum(),
                iter_wet().sum(),
                iter_wet().sum::<f64>() / iter_wet().count() as f64,
                iter_column(2).filter(|&amount| amount >= 10.0).count() as f64,
                find_longest_run(iter_column(2).map(|amount| amount < 1.0)),
                f64::from(
                    windows.map(|days| days.iter().map(|it| it.1[2]).sum::<i32>()).max().unwrap(),
                ) / 10.0,
            ];
            for (name, expected) in names.split(',').zip(expected) {
                assert!(
                    (row[name].parse::<f64>().unwrap() - expected).abs() < 1e-6,
                    "{name} {row:?}"
                );
            }
            complete_count += 1;
        }
        assert!((2..output.parse_rows().len()).contains(&complete_count));
    }
}

#[test]
fn growing_season_follows_the_hemisphere() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("2021-01-01", "2023-06-30") {
        for (station, is_warm) in [
            (STATION, (4..=9).contains(&day.month())),
            ("XAC00000002", !(4..=9).contains(&day.month())),
        ] {
            rows.add(station, day, "TMAX", if is_warm { 100 } else { 40 });
            rows.add(station, day, "TMIN", 0);
        }
    }
    let sandbox = rows.import();
    import_positions(&sandbox, &[(STATION, 50.0, 10.0), ("XAC00000002", -50.0, 10.0)]);
    let output = sandbox.run("series growing_season_length --from 2021 -r csv");
    assert_eq!(
        output.parse_column("growing_season_length"),
        ["183.0", "183.0", "", "182.0", "182.0"]
    );
    sandbox
        .run("normals growing_season_length --from 2021 --to 2022 -r csv")
        .assert_stdout_has("XAC00000001,,183.0,2,");
}

#[test]
fn variables_read_own_columns_in_any_unit() {
    let mut rows = "station,time,temp\n".to_owned();
    for day in iter_days_between("2024-01-01", "2024-01-31") {
        let low = if day.day() <= 10 { 31 } else { 32 };
        writeln!(rows, "ROOF,{day}T05:00,{low}\nROOF,{day}T15:00,50").unwrap();
    }
    let sandbox = Sandbox::new();
    sandbox.write("own.csv", rows);
    sandbox.run("import table roof own.csv --key station,time --date-column time").assert_ok();
    let run = |arguments: &str| sandbox.run(&format!("series {arguments} --by month -r csv"));
    run("frost_days,txx --input tmin=roof.temp:F,tmax=roof.temp:F")
        .assert_stdout_has("ROOF,2024-01-01,10.0,31,10.0,31\n");
    run("heating_degree_days --input tmean=roof.temp:F --base 65F --units us")
        .assert_stdout_has("ROOF,2024-01-01,749.0,31\n");
    run("frost_days --input tmin=roof.temp").assert_error("it has no unit");
    run("frost_days").assert_error("computed from table tmin or air_temp");

    sandbox.write("own.csv", "station,date,value\nROOF,2024-01-01,7\n");
    sandbox.run("import table tmean own.csv --key station --date-column date").assert_ok();
    sandbox.run("series tmean --station ROOF -r csv").assert_stdout_has("ROOF,2024-01-01,7.0\n");
}

#[test]
fn regional_mean_recovers_trend_although_cold_stations_close() {
    let (mut rows, mut rng) = (GhcnCsvBuilder::default(), StdRng::seed_from_u64(4));
    let ids = Vec::from_iter((1..=8).map(|number| format!("XAC{number:08}")));
    for day in iter_days_between("1961-01-01", "2020-12-31").filter(|day| day.day() == 15) {
        for (index, id) in ids.iter().enumerate().filter(|it| it.0 < 4 || day.year() <= 1990) {
            let climate = if index < 4 { 200.0 } else { -100.0 };
            let warming = 0.3 * f64::from(day.year() - 1961);
            rows.add(
                id,
                day,
                "TMAX",
                (climate + warming + rng.random_range(-10.0..10.0)).round() as i32,
            );
        }
    }
    let sandbox = rows.import();
    let positions =
        ids.iter().zip(0..).map(|(id, index)| (&**id, 30.0 + 5.0 * f64::from(index), 10.0));
    import_positions(&sandbox, &Vec::from_iter(positions));
    let options = "tmax --regional-mean --max-missing 30 --max-gap 30 -r csv";
    let series = sandbox.run(&format!("series {options} --anomaly 1961-1990"));
    assert_eq!(parse_column(&series, "tmax_count")[29..31], [8.0, 4.0]);
    let anomalies = parse_column(&series, "tmax");
    let get_mean = |years: &[f64]| years.iter().sum::<f64>() / 30.0;
    // The mean of the stations' values rises by 15.9 °C.
    assert!(get_mean(&anomalies[..30]).abs() < 1e-9);
    assert!((get_mean(&anomalies[30..]) - 0.9).abs() < 0.05, "{series:?}");
    let trend = sandbox.run(&format!("trend {options}"));
    assert!((parse_column(&trend, "change_per_decade")[0] - 0.3).abs() < 0.015, "{trend:?}");
    trend.assert_stderr_has("4 with too little data in the base period");
}

#[test]
fn regional_mean_weights_cells_by_area_and_anomalies_use_the_base_period() {
    let mut rows = GhcnCsvBuilder::default();
    let stations = [(STATION, 1.0, 1.0), ("XAC00000002", 2.0, 2.0), ("XAC00000003", 61.0, 1.0)];
    for day in iter_days_between("2000-12-01", "2003-02-28") {
        for ((id, ..), warming) in stations.iter().zip([10, 30, 80]) {
            let anomaly = if day > "2002-11-30".parse().unwrap() { warming } else { 0 };
            rows.add(id, day, "TMAX", 10 * day.month() as i32 + anomaly);
        }
    }
    let sandbox = rows.import();
    import_positions(&sandbox, &stations);
    let run =
        |options: &str| sandbox.run(&format!("series tmax --anomaly 2001-2002 {options} -r csv"));
    let weights = [2.5_f64, 62.5].map(|latitude| latitude.to_radians().cos());
    let expected = (2.0 * weights[0] + 8.0 * weights[1]) / (weights[0] + weights[1]);
    let region = run("--regional-mean --by month --from 2003-01 --to 2003-01");
    assert!((parse_column(&region, "tmax")[0] - expected).abs() < 1e-9);
    assert_eq!(parse_column(&run("--by season --from 2002-12"), "tmax"), [1.0, 3.0, 8.0]);
    run(&format!("--station {STATION} --from 2003-02-28")).assert_stdout_has("2003-02-28,1.0\n");
    sandbox
        .run("series tmax --by year --anomaly 1961-1990 -r csv")
        .assert_stderr_has("too few years in the base period: 3")
        .assert_stdout_has("2001-01-01,,365\n");
}

#[test]
fn records_list_each_calendar_day_and_plots_name_their_sources() {
    let mut rows = GhcnCsvBuilder::default();
    for day in iter_days_between("2001-01-01", "2012-12-31") {
        let value = if day.ordinal() == 1 { day.year() % 4 } else { day.year() - 2000 };
        rows.add(STATION, day, "TMAX", 10 * value);
        rows.add(STATION, day, "TMIN", -10);
    }
    let sandbox = rows.import();
    let run = |arguments: &str| sandbox.run(&format!("{arguments} --station {STATION} -r csv"));
    run("records tmax --day 01-01").assert_stdout_eq(
        "
station,day,highest,highest_year,lowest,lowest_year,years
XAC00000001,01-01,3.0,2003,0.0,2004,12
",
    );
    run("records tmean")
        .assert_stdout_has(",02-29,5.5,2012,1.5,2004,3\nXAC00000001,03-01,5.5,2012,0.0,2001,12\n");
    sandbox.run("records tmax").assert_usage_error("--station is required");

    for (line, texts) in [
        ("records tmax", &["2012 against the normal", "Normal, 2001–2012", "Record high"][..]),
        (
            "series tmean --stripes --title 'A <b>'",
            &["A &lt;b&gt;", "mean of 2001–2012", "#B2182B"],
        ),
        ("series tmean --by year --anomaly 2001-2010", &["anomaly from 2001–2010"]),
        ("trend txx", &["°C per decade", "°C in total", "Anomaly from 2001–2012"]),
        ("normals frost_days --from 2001 --to 2012", &["Frost days (days)"]),
    ] {
        run(&format!("{line} --plot plot.svg")).assert_ok();
        let svg = sandbox.read("plot.svg");
        for text in texts.iter().chain(&["GHCN-Daily."]) {
            assert!(svg.contains(text), "{line}: {text}");
        }
    }
    let trend = run("trend heating_degree_days");
    trend.assert_stdout_has(",2001-01-01,2012-12-01,12,144,100.0,");
    assert!((parse_column(&trend, "change_per_decade")[0] + 1820.0).abs() < 10.0, "{trend:?}");
}

#[test]
fn rankings_select_stations_by_id_and_distance() {
    let mut rows = GhcnCsvBuilder::default();
    let stations =
        [(STATION, 50.0, 10.0), ("XAC00000002", 50.3, 10.0), ("XAC00000003", 51.0, 10.0)];
    for (day, ((id, ..), amount)) in
        iter_days_between("2020-05-01", "2020-05-03").zip(stations.iter().zip([10, 20, 30]))
    {
        rows.add(id, day, "PRCP", amount);
    }
    let sandbox = rows.import();
    import_positions(&sandbox, &stations);
    for command in ["top prcp", "rainiest"] {
        let run = |options: &str| sandbox.run(&format!("{command} {options} -r csv"));
        assert_eq!(run("--near 50,10 --radius 40").parse_column("value"), ["2.0", "1.0"]);
        assert_eq!(
            run(&format!("--station {STATION},XAC00000003")).parse_column("value"),
            ["3.0", "1.0"]
        );
        run("--near -50,10 --radius 40").assert_error("within 40 km of -50,10");
        run("--near 50,10").assert_usage_error("--radius");
        run("--station XAC00000009").assert_error("nearest");
    }
    let scan = sandbox.run(&format!("rainiest --scan synthetic.csv --station {STATION} -r csv"));
    assert_eq!(scan.parse_column("value"), ["1.0"]);
    sandbox.run("rainiest --near 50,10 --radius 40 --out report").assert_ok();
    assert!(sandbox.read("report/map.html").contains("2 stations, from 2020-05-01 to 2020-05-02"));
}

#[test]
#[cfg(feature = "sql")]
fn table_functions_return_the_rows_of_their_commands() {
    let sandbox = Sandbox::with_example("ghcn");
    let query = |call: &str| sandbox.run_with("sql -r csv -q", [format!("SELECT * FROM {call}")]);
    for (call, line) in [
        (
            "series('frost_days,txx', by => 'month', from_ => 2024)",
            "series frost_days,txx --by month --from 2024",
        ),
        (
            "series('tmin', by => 'season', below => -2, units => 'metric')",
            "series tmin --by season --below -2",
        ),
        ("normals('tmean', to => 2024, min_years => 1)", "normals tmean --to 2024 --min-years 1"),
        ("trend('tmax', keep_sparse => true, min_coverage => 12.5)", "trend tmax --keep-sparse"),
        ("records('tmax', station => 'XAC00000001')", "records tmax --station XAC00000001"),
    ] {
        query(call).assert_stdout_eq(&sandbox.run(&format!("{line} -r csv")).assert_ok().stdout);
    }
    query(
        "series('txx', by => 'month') a JOIN series('txx', by => 'season') b USING (station, time)",
    )
    .assert_stderr_has("needs every day")
    .assert_stdout_has("XAC00000001,2023-12-01,");
    query("trend('tmax', map => 'a.html')").assert_usage_error("map is not available in SQL");
    query("series('tmax', stationz => 'A')").assert_usage_error("expected one of by, ");
    query("series('tmax', table => 'tmin')").assert_usage_error("table is not available in SQL");
    query("series('tmax', 'month')").assert_error("named literals");
    query("series('tmx')").assert_error("nearest: tmax");
}

#[test]
fn options_that_cannot_apply_are_rejected() {
    let sandbox = Sandbox::with_example("ghcn");
    for (line, message) in [
        ("series frost_days --by day --station XAC00000001", "needs a step of a month"),
        ("series growing_season_length --by month", "only annual values"),
        ("series txx --above 30", "no daily values"),
        ("series tmax --above 30 --below 40", "--above cannot be used with --below"),
        ("series tmax --above 30 --stat mean", "count of days"),
        ("series tmax --above hot", "not a number"),
        ("series tmax --above 30X", "not one of the units"),
        ("series tmean --by year --base 18", "only to degree days"),
        ("series heating_degree_days --by year --base 1in", "not in a unit"),
        ("series txx --base-period 1961-1990", "only to percentile indices"),
        ("series tx90p --base-period 1990-1961", "2 to 200 years"),
        ("series txx --input high=tmax", "tmax, tmin, tmean, prcp"),
        ("series tmax --by month --stripes --plot a.svg", "at one station"),
        ("normals tmax --stat count", "without a threshold"),
        ("normals tmax -o a.nc", "only `daybook series`"),
        ("records tmax --station XAC00000001 --day 02-30", "07-04"),
    ] {
        sandbox.run(line).assert_usage_error(message);
    }
    sandbox.run("series frost_day").assert_error("nearest: frost_days");
    assert_eq!(Sandbox::new().run("variables -r csv").parse_rows().len(), 30);
}

#[test]
fn citation_names_sources_remote_and_revision() {
    let sandbox = Sandbox::with_example("isd");
    sandbox.run_with("import ghcn", [crate::harness::project_path("examples/ghcn")]).assert_ok();
    sandbox.run("remote add origin https://example.org/weather").assert_ok();
    let revisions = sandbox.run("revisions -r csv").parse_rows();
    let (id, date) = (&revisions[0]["revision"], &revisions[0]["time"][..10]);
    let citation = sandbox.run("cite");
    citation
        .assert_stdout_has(&format!("10.7289/V5D21VHZ. GHCN-Daily data accessed {date}."))
        .assert_stdout_has("10.1175/2011BAMS3015.1")
        .assert_stdout_has(&format!("revision {id} of {date}. https://example.org/weather"));
    assert!(!citation.stdout.contains("GHCNh"));
    let earlier = sandbox.run("cite --bibtex --at main~1");
    earlier.assert_stdout_has("@misc{isd,").assert_stdout_has(&revisions[1]["revision"]);
    assert!(!earlier.stdout.contains("GHCN"));
    sandbox.run_with("import ghcnh", [crate::harness::project_path("examples/ghcnh")]).assert_ok();
    sandbox.run("cite").assert_stdout_has("10.25921/jp3d-3v19");
}
