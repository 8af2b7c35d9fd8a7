//! Completeness rules for the days of a user's table with a timestamp in its key.

use crate::harness::Sandbox;

/// Imports rows from 1 May with `rain` and `temp` of 1, at each day's minutes after midnight.
fn import_readings(days: &[Vec<u32>]) -> Sandbox {
    let mut rows = "station,time,rain,temp\n".to_owned();
    for (day, minutes) in (1..).zip(days) {
        for minute in minutes {
            rows += &format!("A,2024-05-{day:02}T{:02}:{:02},1,1\n", minute / 60, minute % 60);
        }
    }
    let sandbox = Sandbox::new();
    sandbox.write("own.csv", rows);
    sandbox.run("import table roof own.csv --key station,time --date-column time").assert_ok();
    sandbox
}

fn list_minutes(interval: u32, count: u32) -> Vec<u32> {
    (0..count).map(|index| index * interval).collect()
}

#[track_caller]
fn assert_series(sandbox: &Sandbox, column: &str, options: &str, rule: &str, expected: &[&str]) {
    let output = sandbox.run(&format!("series roof.{column} --station A {options} -r csv"));
    output.assert_stderr_has(&format!("a day needs {rule}"));
    assert_eq!(output.parse_column(&format!("roof_{column}")), expected);
}

#[test]
fn hourly_readings_follow_the_rules_of_hourly_tables() {
    let sandbox = import_readings(&[24, 1, 3, 19, 18, 20, 24].map(|count| list_minutes(60, count)));
    assert_series(&sandbox, "rain", "", "20 of its 24", &["24.0", "", "", "", "", "20.0", "24.0"]);
    let means = ["1.0", "", "", "1.0", "", "1.0", "1.0"];
    assert_series(&sandbox, "temp", "", "a value at least every 6 hours", &means);
    let totals = ["24.0", "", "3.0", "19.0", "18.0", "20.0", "24.0"];
    assert_series(&sandbox, "rain", "--min-hours 3", "3 hours", &totals);
    // The interval does not depend on the selected days.
    assert_series(&sandbox, "rain", "--from 2024-05-02 --to 2024-05-03", "20 of", &["", ""]);
}

#[test]
fn rule_for_totals_is_scaled_to_the_interval() {
    for (interval, required) in [(10, 120), (180, 7), (360, 4)] {
        let count = 24 * 60 / interval;
        let sandbox =
            import_readings(&[count, required - 1, required].map(|it| list_minutes(interval, it)));
        let rule = format!("{required} of its {count} values");
        assert_series(
            &sandbox,
            "rain",
            "",
            &rule,
            &[&format!("{count}.0"), "", &format!("{required}.0")],
        );
    }
}

#[test]
fn daily_readings_and_event_logs_need_one_value() {
    let sandbox = import_readings(&[vec![420], vec![425]]);
    assert_series(&sandbox, "rain", "", "1 value", &["1.0", "1.0"]);
    let sandbox = import_readings(&[vec![3, 10, 200, 900, 1400], vec![5, 6], list_minutes(60, 6)]);
    assert_series(&sandbox, "rain", "", "1 value", &["5.0", "2.0", "6.0"]);
    assert_series(&sandbox, "rain", "--min-hours 2", "2 hours", &["5.0", "", "6.0"]);
}

/// The incomplete days alone look like an event log, whose totals need only one value.
#[test]
fn partial_clone_does_not_infer_the_interval_from_its_own_days() {
    let sandbox = import_readings(&[24, 24, 24, 3, 2].map(|count| list_minutes(60, count)));
    let run_series = |directory: &str, options: &str| {
        let selection = "roof.rain --station A --from 2024-05-04";
        sandbox.run(&format!("-C {directory} series {selection} {options} -r csv"))
    };
    sandbox.run("clone . partial --from 2024-05-04").assert_ok();
    run_series("partial", "").assert_error("reporting interval of table roof");
    assert_eq!(run_series("partial", "--min-hours 3").parse_column("roof_rain"), ["3.0", ""]);
    sandbox.run("clone . covering --from 2024-05-01").assert_ok();
    assert_eq!(run_series("covering", "").parse_column("roof_rain"), ["", ""]);
}
