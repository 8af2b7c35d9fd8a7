//! `check`, and `correct` with its findings or with a condition.

mod real_flags;

use std::collections::BTreeMap;
use std::fmt::Write;

use daybook_store::{Day, DayRange};
use rand::prelude::*;

use crate::harness::Sandbox;

/// Values in tenths, by station number, element and day.
type Observations = BTreeMap<(u32, &'static str, Day), i32>;

fn parse_day(text: &str) -> Day {
    text.parse().unwrap()
}

fn iter_days(first: &str, last: &str) -> impl Iterator<Item = Day> + use<> {
    let (first, last) = (DayRange::period(first).unwrap().from, DayRange::period(last).unwrap().to);
    (0..=last.number() - first.number()).map(move |offset| first.plus(offset))
}

fn get_season(day: Day) -> f64 {
    -(f64::from(day.number()) / 365.2425 * std::f64::consts::TAU).cos()
}

/// Stations 1 to 5 have similar weather, and station 1 has `tmin` too.
fn generate_temperatures() -> Observations {
    let (mut rng, mut observations) = (StdRng::seed_from_u64(1), Observations::new());
    for day in iter_days("2001", "2008") {
        let spread = if day.ymd().1 == 7 { 20.0 } else { 50.0 };
        let mean = 150.0 + 100.0 * get_season(day) + rng.random_range(-spread..spread);
        for station in 1..=if day.ymd().0 == 2008 { 5 } else { 1 } {
            observations.insert((station, "TMAX", day), mean as i32 + rng.random_range(-10..10));
        }
        observations.insert((1, "TMIN", day), mean as i32 - rng.random_range(130..150));
    }
    observations
}

fn import_observations(sandbox: &Sandbox, observations: &Observations) {
    let mut text = String::new();
    for ((station, element, day), value) in observations {
        let date = day.to_string().replace('-', "");
        writeln!(text, "XAC{station:08},{date},{element},{value},,,0,").unwrap();
    }
    sandbox.write("in/rows.csv", text);
    let format_station = |number: u32| {
        let latitude = 45.0 + 0.1 * f64::from(number);
        format!("XAC{number:08} {latitude:8.4}   10.0000  100.0    {:44}\n", "MADE UP")
    };
    sandbox.write("in/ghcnd-stations.txt", String::from_iter((1..=5).map(format_station)));
    sandbox.run("import ghcn in").assert_ok();
}

/// Returns `table date station column check` for each finding.
fn list_findings(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let rows = sandbox.run(&format!("check {arguments} -r csv")).parse_rows();
    let columns = ["table", "date", "station", "column", "check"];
    let mut lines = Vec::from_iter(rows.iter().map(|row| columns.map(|it| &*row[it]).join(" ")));
    lines.sort();
    lines
}

#[test]
fn every_planted_error_is_found_by_its_check_and_nothing_else_is() {
    let (sandbox, mut observations, mut expected) =
        (Sandbox::new(), generate_temperatures(), Vec::new());
    let clean = observations.clone();
    let mut plant = |station: u32, element: &'static str, day: Day, value: i32, check: &str| {
        observations.insert((station, element, day), value);
        let is_cell = !["future_date", "unknown_station"].contains(&check);
        let (table, column) = (element.to_lowercase(), if is_cell { "value" } else { "" });
        expected.extend(
            (!check.is_empty()).then(|| format!("{table} {day} XAC{station:08} {column} {check}")),
        );
    };
    plant(1, "TMAX", parse_day("2001-03-05"), 5172, "range");
    plant(1, "TMIN", parse_day("2001-08-05"), -250, "gap");
    plant(1, "TMAX", parse_day("2002-07-15"), 350, "outlier");
    for (day, tmax) in iter_days("2002-04-09", "2002-04-11").zip([160, 150, 160]) {
        plant(1, "TMAX", day, tmax, if tmax == 150 { "consistency" } else { "" });
    }
    // Within the tolerance, so only that day's maximum contradicts it.
    plant(1, "TMIN", parse_day("2002-04-10"), 155, "consistency");
    iter_days("2003-01-08", "2003-01-12").for_each(|day| plant(1, "TMIN", day, -150, ""));
    for (day, tmax) in iter_days("2003-01-09", "2003-01-11").zip([-70, 190, -70]) {
        plant(1, "TMAX", day, tmax, if tmax == 190 { "spike" } else { "" });
    }
    iter_days("2004-05-01", "2004-05-20")
        .for_each(|day| plant(1, "TMAX", day, 211, "repeated_value"));
    for (source, copy) in iter_days("2005-10", "2005-10").zip(iter_days("2006-10", "2006-10")) {
        let value = clean[&(1, "TMIN", source)];
        [source, copy].into_iter().for_each(|day| plant(1, "TMIN", day, value, "duplicate_month"));
    }
    for (station, day) in
        (1..=5).flat_map(|it| iter_days("2008-03-14", "2008-03-16").map(move |day| (it, day)))
    {
        let is_wrong = (station, day) == (3, parse_day("2008-03-15"));
        plant(
            station,
            "TMAX",
            day,
            if is_wrong { 190 } else { 80 },
            if is_wrong { "neighbours" } else { "" },
        );
    }
    plant(9, "TMAX", parse_day("2008-01-01"), 50, "unknown_station");
    plant(2, "TMAX", parse_day("2999-01-01"), 50, "future_date");
    import_observations(&sandbox, &observations);
    let head = sandbox.get_head();

    expected.sort();
    assert_eq!(list_findings(&sandbox, ""), expected);
    assert_eq!(list_findings(&sandbox, "--memory 1B"), expected);
    let select =
        |text: &str| Vec::from_iter(expected.iter().filter(|it| it.contains(text)).cloned());
    assert_eq!(list_findings(&sandbox, "tmin"), select("tmin"));
    assert_eq!(list_findings(&sandbox, "--station XAC00000003"), select("XAC00000003"));
    assert_eq!(list_findings(&sandbox, "--from 2002 --to 2002"), select(" 2002-"));
    assert_eq!(sandbox.get_head(), head);
    sandbox
        .run("check tmax --to 2001")
        .assert_stdout_has("value 517.2 °C is above the highest possible, 57.7 °C");
    sandbox.run("check stations").assert_error("reference table");
    sandbox.run("check --station XAC00000007").assert_error("XAC00000007");

    sandbox.run("check -o findings.csv").assert_ok();
    sandbox
        .run("correct --file findings.csv -m Checked")
        .assert_stderr_has("1 finding of an unknown station");
    assert_eq!(list_findings(&sandbox, ""), select("unknown_station"));
}

#[test]
fn twenty_years_of_tenfold_rain_are_found_also_where_they_are_the_majority() {
    let (sandbox, mut rng, mut observations) =
        (Sandbox::new(), StdRng::seed_from_u64(2), Observations::new());
    let wrong_days = DayRange { from: parse_day("1960-01-01"), to: parse_day("1979-12-31") };
    // Station 3 is correct, and has a dry season with a tenth of the amounts.
    for (station, last_year, seasonal_ratio) in
        [(1, "1999", 2.0_f64), (2, "1983", 1.5), (3, "1964", 4.0)]
    {
        for day in iter_days("1955", last_year) {
            let mean = 50.0 * seasonal_ratio.powf(get_season(day));
            let amount = (-mean * rng.random_range(1e-4..1.0_f64).ln()) as i32 + 1;
            let factor = if station < 3 && wrong_days.contains(day) { 10 } else { 1 };
            observations
                .insert((station, "PRCP", day), i32::from(rng.random_bool(0.3)) * amount * factor);
        }
    }
    import_observations(&sandbox, &observations);
    let rows = sandbox.run("check -r csv").parse_rows();
    for station in 1..=3 {
        let rows = rows.iter().filter(|row| row["station"] == format!("XAC{station:08}"));
        let days =
            rows.filter(|row| row["check"] == "unit_change").map(|row| parse_day(&row["date"]));
        let (inside, outside): (Vec<_>, Vec<_>) = days.partition(|&day| wrong_days.contains(day));
        let is_wrong = |&(&(number, _, day), &value): &(&(u32, &str, Day), &i32)| {
            number == station && station < 3 && wrong_days.contains(day) && value > 0
        };
        let wrong_count = observations.iter().filter(is_wrong).count();
        // The ends of the period are uncertain by a few wet days.
        let error_count = wrong_count.abs_diff(inside.len()) + outside.len();
        assert!(
            error_count <= wrong_count / 200,
            "station {station}: {error_count} of {wrong_count}"
        );
    }
    assert!(rows[0]["detail"].contains("ten times"), "{:?}", rows[0]);
}

/// A table with the key `plot, depth`, and 60 days of four columns.
fn import_own_table(sandbox: &Sandbox) {
    let mut text = "date,plot,depth,moisture,pressure,tmax,tmin\n".to_owned();
    for (index, day) in iter_days("2020-01", "2020-02").enumerate() {
        let moisture = if index == 3 { 4000 } else { 20 + index * 7 % 37 };
        let pressure = (1000 + index * 3 % 11) * if index >= 40 { 10 } else { 1 };
        let (tmax, tmin) = (
            if index == 9 { 99 } else { 10 + index % 5 },
            if index == 20 { 11 } else { index % 4 },
        );
        writeln!(text, "{day},A,10,{moisture},{pressure},{tmax},{tmin}").unwrap();
    }
    sandbox.write("soil.csv", text);
    sandbox.run("import table soil soil.csv --key plot,depth --date-column date").assert_ok();
}

#[test]
fn edited_findings_are_set_and_unedited_ones_are_cleared() {
    let sandbox = Sandbox::new();
    import_own_table(&sandbox);
    let findings = list_findings(&sandbox, "--to 2020-01");
    let expected = [
        "04 A, 10 moisture gap",
        "10 A, 10 tmax range",
        "21 A, 10 tmax consistency",
        "21 A, 10 tmin consistency",
    ];
    assert_eq!(findings, expected.map(|it| format!("soil 2020-01-{it}")));
    let unit_changes = iter_days("2020-02-10", "2020-02")
        .map(|it| format!("soil {it} A, 10 pressure unit_change"));
    assert_eq!(list_findings(&sandbox, "--from 2020-02"), Vec::from_iter(unit_changes));

    sandbox.run("check --to 2020-01-10 -o findings.csv").assert_ok();
    sandbox.write("edited.csv", sandbox.read("findings.csv").replacen(",4000.0,", ",40,", 1));
    for row_count in [2, 0] {
        let output = sandbox.run("correct soil --file edited.csv -m Checked");
        output.assert_stdout_has(&format!("{row_count} corrected"));
        let values = sandbox.run("corrections -r csv").parse_column("corrected_value");
        assert_eq!(values, ["40", ""]);
    }
    sandbox.run("correct soil --file findings.csv -m Stale").assert_error("no longer 4000");
    sandbox.run("check --to 2020-01-10 -o none.parquet").assert_stderr_has("No findings");
    sandbox.run("correct --file none.parquet -m Checked").assert_stdout_has("0 corrected");
    sandbox.run("check --to 2020-01-10 -o none.csv").assert_ok();
    sandbox.run("correct soil --file none.csv -m Checked").assert_stdout_has("0 corrected");
}

#[test]
fn findings_that_cannot_be_applied_are_rejected_or_counted() {
    let sandbox = Sandbox::with_example("ghcn");
    let header = "table,date,station,column,value,check,detail\n";
    for (line, expected) in [
        (
            "prcp,2024-01-17,XAC00000002,,,future_date,date 2042-01-17 is in the future",
            "line 2: the date",
        ),
        ("prcp,2024-01-17,XAC00000002,valeu,1,gap,", "nearest: value"),
        ("prpc,2024-01-17,XAC00000002,value,1,gap,", "prpc"),
        ("prcp,2024-01-17,XAC00000002,value,wet,gap,", "line 2: in value"),
        (
            "prcp,2024-01-17,XAC00000002,value,1,,\nprcp,2024-01-17,XAC00000002,value,2,,",
            "line 2 sets a different",
        ),
    ] {
        sandbox.write("findings.csv", format!("{header}{line}\n"));
        sandbox.run("correct --file findings.csv -m Why").assert_error(expected);
    }
    sandbox
        .run("correct tmax --file findings.csv -m Why")
        .assert_stderr_has("skipped 2 findings in other tables");
    sandbox.write(
        "findings.csv",
        "table,date,station,column,value,check\nprcp,2024-01-17,XAC00000002,value,386,gap\n",
    );
    sandbox.run("correct --file findings.csv -m Why").assert_error("detail");
}

#[test]
fn table_keyed_by_date_is_checked_as_one_station() {
    let (sandbox, mut observations) = (Sandbox::new(), generate_temperatures());
    observations.insert((1, "TMAX", parse_day("2002-01-15")), 400);
    let rows = iter_days("2001", "2003")
        .map(|day| format!("{day},{:.1}\n", f64::from(observations[&(1, "TMAX", day)]) / 10.0));
    sandbox.write("roof.csv", format!("date,tmax\n{}", String::from_iter(rows)));
    sandbox.run("import table roof roof.csv --date-column date --unit tmax=C").assert_ok();
    assert_eq!(list_findings(&sandbox, ""), ["roof 2002-01-15 2002-01-15 tmax gap"]);
    sandbox.run("check -o findings.csv").assert_ok();
    sandbox.run("correct --file findings.csv -m Wrong").assert_stdout_has("1 corrected in roof");
    sandbox.run("show roof 2002-01-15 -r csv").assert_stdout_eq("date,tmax\n2002-01-15,\n");
}

#[test]
fn hourly_findings_name_the_hour() {
    let sandbox = Sandbox::with_example("isd");
    assert_eq!(list_findings(&sandbox, "air_temp sea_level_pressure"), [""; 0]);
    sandbox.run("correct sea_level_pressure --station 99000199999 --day 2024-07-02 --set hour5=950 -m Planted").assert_ok();
    assert_eq!(
        list_findings(&sandbox, "sea_level_pressure"),
        ["sea_level_pressure 2024-07-02 99000199999 hour5 spike"]
    );
}

#[cfg(feature = "sql")]
#[test]
fn condition_selects_rows_within_the_stations_and_days() {
    let sandbox = Sandbox::with_example("ghcn");
    let correct = |table: &str, condition: &str, rest: &str| {
        sandbox.run_with(&format!("correct {table} {rest} -m Why --where"), [condition])
    };
    correct("prcp", "value > 70", "--set value=0 --dry-run").assert_stdout_has("2 corrected");
    correct("prcp", "value > 70", "--station XAC00000002,XAC00000001 --scale 0.1")
        .assert_stdout_has("1 corrected");
    assert_eq!(sandbox.run("corrections -r csv").parse_column("corrected_value"), ["38.6"]);
    correct("prcp", "value > 1000", "--delete").assert_stdout_has("0 corrected");
    correct("tmax", "false OR true -- all", "--day 2024-01-05 --delete")
        .assert_stdout_has("4 corrected");
    let same_day = "date = '2024-01-06' AND station IN (SELECT station FROM stations WHERE name LIKE '%SUMMIT')";
    correct("tmax", same_day, "--offset 1").assert_stdout_has("1 corrected");
    correct("stations", "name LIKE '%VALLEY'", "--set state=XX").assert_stdout_has("1 corrected");
    correct("prcp", "valeu > 1", "--delete").assert_error("valeu");
    correct("prcp", "true; DROP TABLE prcp", "--delete").assert_error("");
    correct("prcp", "true", "--station XAC00000009 --delete").assert_error("XAC00000009");
    import_own_table(&sandbox);
    correct("soil", "pressure > 5000", "--key A --key 10 --scale 0.1 --columns pressure")
        .assert_stdout_has("20 corrected");
}
