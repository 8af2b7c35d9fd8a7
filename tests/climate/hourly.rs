//! Hourly tables: local times and days, and unlimited ceilings.

use std::fmt::Write;

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::{iter_days_between, parse_column};
use crate::harness::{CommandOutput, Sandbox};

/// Imports a station with a report for every hour of `date_ranges`. Its temperature equals the UTC
/// hour. Its ceiling is 1,000 m at midnight on the first three days of a month, and otherwise
/// unlimited.
fn import_hourly_station(date_ranges: &[(&str, &str)]) -> Sandbox {
    let mut rows = "STATION,DATE,REPORT_TYPE,WND,CIG,VIS,TMP,DEW,SLP\n".to_owned();
    for day in date_ranges.iter().flat_map(|(from, to)| iter_days_between(from, to)) {
        for hour in 0..24 {
            let ceiling = if hour == 0 && day.day() <= 3 { 1000 } else { 22000 };
            writeln!(
                rows,
                r#"99000199999,{day}T{hour:02}:00:00,FM-15,"090,1,N,0031,1","{ceiling:05},1,9,N","016093,1,9,9","+{hour:03}0,1","+0000,1","10182,1""#
            )
            .unwrap();
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("hours.csv", rows);
    sandbox.run("import isd hours.csv").assert_ok();
    sandbox
}

fn run_series(sandbox: &Sandbox, arguments: &str) -> CommandOutput {
    sandbox.run(&format!("series {arguments} --station 99000199999 -r csv"))
}

#[test]
fn dst_transition_days_contain_each_hour_once() {
    let sandbox =
        import_hourly_station(&[("2018-02-15", "2018-04-03"), ("2018-10-05", "2018-11-06")]);
    for (zone, day, hour_count, first, third, last) in [
        ("America/Chicago", "2018-03-11", 23, "00:00:00-06:00", "03:00:00-05:00", "23:00:00-05:00"),
        ("america/chicago", "2018-11-04", 25, "00:00:00-05:00", "01:00:00-06:00", "23:00:00-06:00"),
        ("Europe/Berlin", "2018-03-25", 23, "00:00:00+01:00", "03:00:00+02:00", "23:00:00+02:00"),
        ("Europe/Berlin", "2018-10-28", 25, "00:00:00+02:00", "02:00:00+02:00", "23:00:00+01:00"),
        // DST transitions at midnight.
        (
            "America/Sao_Paulo",
            "2018-11-04",
            23,
            "01:00:00-02:00",
            "03:00:00-02:00",
            "23:00:00-02:00",
        ),
        (
            "America/Sao_Paulo",
            "2018-02-17",
            25,
            "00:00:00-02:00",
            "02:00:00-02:00",
            "23:00:00-03:00",
        ),
        // Fractional UTC offsets, and a 30-minute DST transition.
        (
            "America/St_Johns",
            "2018-03-11",
            23,
            "00:30:00-03:30",
            "03:30:00-02:30",
            "23:30:00-02:30",
        ),
        (
            "Australia/Adelaide",
            "2018-04-01",
            25,
            "00:30:00+10:30",
            "02:30:00+10:30",
            "23:30:00+09:30",
        ),
        (
            "Australia/Lord_Howe",
            "2018-10-07",
            23,
            "00:30:00+10:30",
            "03:00:00+11:00",
            "23:00:00+11:00",
        ),
        ("+05:45", "2018-03-11", 24, "00:45:00+05:45", "02:45:00+05:45", "23:45:00+05:45"),
        ("-0330", "2018-03-11", 24, "00:30:00-03:30", "02:30:00-03:30", "23:30:00-03:30"),
        ("UTC-6", "2018-03-11", 24, "00:00:00-06:00", "02:00:00-06:00", "23:00:00-06:00"),
        ("+14", "2018-03-01", 24, "00:00:00+14:00", "02:00:00+14:00", "23:00:00+14:00"),
    ] {
        let options = format!("--tz {zone} --from {day} --to {day}");
        let by_hour = run_series(&sandbox, &format!("air_temp --by hour {options}"));
        let (times, values) = (by_hour.parse_column("time"), parse_column(&by_hour, "air_temp"));
        assert_eq!(times.len(), hour_count, "{options}");
        let expected_times = [first, third, last].map(|time| format!("{day}T{time}"));
        assert_eq!(
            [&times[0], &times[2], &times[hour_count - 1]],
            expected_times.each_ref(),
            "{options}"
        );
        let to_utc = |time: &String| -> NaiveDateTime {
            chrono::DateTime::parse_from_rfc3339(time).unwrap().naive_utc()
        };
        assert!(
            times.iter().zip(&values).all(|(time, &value)| f64::from(to_utc(time).hour()) == value)
        );
        assert!(
            times.windows(2).all(|pair| (to_utc(&pair[1]) - to_utc(&pair[0])).num_minutes() == 60)
        );

        let by_day = run_series(&sandbox, &format!("air_temp {options}"));
        assert_eq!(parse_column(&by_day, "air_temp_count"), [hour_count as f64], "{options}");
        let mean = values.iter().sum::<f64>() / hour_count as f64;
        assert!((parse_column(&by_day, "air_temp")[0] - mean).abs() < 1e-9, "{options}");
    }
}

#[test]
fn daily_values_require_min_hours_and_extremes_use_time_zone() {
    let sandbox = import_hourly_station(&[("2018-03-01", "2018-03-01")]);
    let run = |arguments: &str| run_series(&sandbox, arguments);
    run("air_temp,air_temp.min,air_temp.max --tz +2").assert_stdout_eq(
        "
station,time,air_temp,air_temp_count,air_temp_min,air_temp_min_count,air_temp_max,air_temp_max_count
99000199999,2018-03-01,10.5,22,0.0,22,21.0,22
99000199999,2018-03-02,,2,,2,,2
",
    );
    run("air_temp --tz +2 --min-hours 2").assert_stdout_has("2018-03-02,22.5,2");
    run("air_temp --by hour").assert_stdout_has("99000199999,2018-03-01T23:00:00Z,23.0");
    run("air_temp.median").assert_stdout_has("2018-03-01,11.5\n");
    run("air_temp.median --tz +2").assert_usage_error("defined per UTC day");
    let us_result = run("wind_speed,visibility,sea_level_pressure --by hour --units us");
    for (table, expected) in
        [("wind_speed", 7.0), ("visibility", 10.0), ("sea_level_pressure", 30.067)]
    {
        assert!((parse_column(&us_result, table)[0] - expected).abs() < 1e-4, "{table}");
    }
}

#[test]
fn unlimited_ceiling_counts_as_observed_but_is_excluded_from_mean() {
    let sandbox = import_hourly_station(&[("2018-03-01", "2018-03-31")]);
    let run = |arguments: &str| run_series(&sandbox, arguments);
    run("sky_ceiling_height --by hour")
        .assert_stderr_has("22000 means unlimited")
        .assert_stdout_has("T01:00:00Z,22000.0");
    run("sky_ceiling_height").assert_stdout_has("2018-03-03,1000.0,1\n99000199999,2018-03-04,,0\n");
    for column in ["avg", "max", "hour0"] {
        run(&format!("sky_ceiling_height --column {column} --by month"))
            .assert_stdout_has("2018-03-01,1000.0,3\n");
    }
    run("sky_ceiling_height --by month --tz +1 --to 2018-03")
        .assert_stdout_has("2018-03-01,1000.0,3\n");
}

#[test]
fn partial_clone_returns_only_complete_local_days() {
    let sandbox = import_hourly_station(&[("2018-02-01", "2018-02-09")]);
    sandbox.run("clone . part --from 2018-02-03 --to 2018-02-05").assert_ok();
    for (zone, days) in
        [("-8", "--from 2018-02-03 --to 2018-02-04"), ("+8", "--from 2018-02-04 --to 2018-02-05")]
    {
        let run_in_partial_clone =
            |days| run_series(&sandbox, &format!("air_temp -C part --tz {zone} {days}"));
        let full_result = run_series(&sandbox, &format!("air_temp --tz {zone} {days}"));
        assert_eq!(full_result.parse_column("air_temp_count"), ["24", "24"]);
        run_in_partial_clone("").assert_stdout_eq(&full_result.stdout);
        run_in_partial_clone(days).assert_stdout_eq(&full_result.stdout);
        run_in_partial_clone("--from 2018-02-03 --to 2018-02-05").assert_error("daybook pull");
    }
}

/// Imports reports from 90° W, with the temperature in tenths that `get_temperature` returns for a
/// day of March 2018 and a UTC hour.
fn import_temperatures(get_temperature: impl Fn(u32, u32) -> Option<i32>) -> Sandbox {
    let mut rows =
        "STATION,DATE,LATITUDE,LONGITUDE,REPORT_TYPE,WND,CIG,VIS,TMP,DEW,SLP\n".to_owned();
    for (day, hour) in (1..=31).flat_map(|day| (0..24).map(move |hour| (day, hour))) {
        if let Some(tenths) = get_temperature(day, hour) {
            writeln!(
                rows,
                r#"99000199999,2018-03-{day:02}T{hour:02}:00:00,40.0,-90.0,FM-15,"090,1,N,0031,1","22000,1,9,N","016093,1,9,9","{tenths:+05},1","+0000,1","10182,1""#
            )
            .unwrap();
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("hours.csv", rows);
    sandbox.run("import isd hours.csv").assert_ok();
    sandbox
}

#[test]
fn daily_mean_requires_hours_that_span_the_day() {
    let sandbox = import_temperatures(|day, hour| {
        let is_observed = match day {
            1 => hour < 3,
            2 => (4..=20).contains(&hour),
            3 => !(10..16).contains(&hour),
            4 => hour % 3 == 0,
            _ => hour % 6 == 0,
        };
        is_observed.then_some(100)
    });
    let values = run_series(&sandbox, "air_temp").parse_column("air_temp");
    assert_eq!(values[..5], ["", "", "", "10.0", "10.0"]);
    run_series(&sandbox, "air_temp --min-hours 3").assert_stdout_has("2018-03-01,10.0,3\n");
    // The DST transitions shorten March 11 and 25.
    for zone in ["America/Chicago", "America/New_York", "Europe/Berlin", "Europe/London"] {
        let days = run_series(
            &sandbox,
            &format!("air_temp --tz {zone} --from 2018-03-06 --to 2018-03-30"),
        );
        assert_eq!(parse_column(&days, "air_temp"), [10.0; 25], "{zone}");
    }
}

#[test]
fn variables_and_rankings_use_local_days() {
    // One warm evening that spans midnight in UTC.
    let sandbox = import_temperatures(|day, hour| match (day, hour) {
        (10, 23) => Some(290),
        (11, 1) => Some(300),
        _ => Some(100),
    });
    let count_summer_days = |options: &str| {
        let line = format!("summer_days --by month --to 2018-03 --max-missing 1 {options}");
        run_series(&sandbox, &line).parse_column("summer_days").pop().unwrap()
    };
    assert_eq!([count_summer_days(""), count_summer_days("--tz UTC")], ["1.0", "2.0"]);
    run_series(&sandbox, "tmean")
        .assert_stderr_has("local time")
        .assert_stdout_has("2018-03-10,20.0,24\n");
    sandbox
        .run("top air_temp -n 2 -r csv")
        .assert_stderr_has("Days are in UTC")
        .assert_stdout_has("2018-03-11,30.0");
    let top = sandbox.run("top air_temp -n 2 --tz America/Chicago -r csv");
    assert_eq!(top.parse_column("date"), ["2018-03-10", "2018-02-28"]);
    assert_eq!(top.parse_column("value"), ["30.0", "10.0"]);
    sandbox.run("top tmean --per-station --units us -r csv").assert_stdout_has("2018-03-10,68.0");
    sandbox
        .run("records air_temp --station 99000199999 --day 03-11 -r csv")
        .assert_stdout_has("03-11,30.0,2018,10.0,2018,1\n");
}

#[test]
fn clear_sky_is_plotted_as_unlimited() {
    let sandbox = import_hourly_station(&[("2018-03-01", "2018-03-09")]);
    for step in ["hour", "day"] {
        run_series(&sandbox, &format!("sky_ceiling_height --by {step} --plot sky.svg")).assert_ok();
        let svg = sandbox.read("sky.svg");
        assert!(svg.contains("Unlimited") && !svg.contains("Missing"), "{step}");
    }
}
