//! `--revision-time`, `history --versions` and `history --known-after`.

use std::collections::{BTreeMap, BTreeSet};

use daybook_store::{
    Cadence, Changes, Column, Day, Error, KeyFilter, Kind, MICROS_PER_DAY, MICROS_PER_HOUR,
    Repository, Schema, Value,
};
use daybook_testkit::find_test_data;
use rand::prelude::*;

use crate::harness::Sandbox;

type CsvRow = BTreeMap<String, String>;

fn parse_time(text: &str) -> i64 {
    Kind::Timestamp.parse(text).unwrap().cell()
}

fn is_known_at(version: &CsvRow, time: i64) -> bool {
    let known_to = &version["known_to"];
    parse_time(&version["known_from"]) <= time
        && (known_to.is_empty() || time < parse_time(known_to))
}

/// Returns the table's own columns and the day of each row, in order.
fn strip_metadata<'a>(rows: impl IntoIterator<Item = &'a CsvRow>) -> Vec<Vec<&'a str>> {
    let is_kept =
        |name: &str| !["commit_hash", "known_from", "known_to", "revision"].contains(&name);
    let strip = |row: &'a CsvRow| {
        row.iter().filter(|(name, _)| is_kept(name)).map(|(_, it)| &**it).collect()
    };
    rows.into_iter().map(strip).collect()
}

/// Compares the versions of `table` with `--at` the time of every move of the branch.
fn assert_versions_agree_with_at(sandbox: &Sandbox, table: &str) {
    let versions = sandbox.run(&format!("history {table} --versions -r csv")).parse_rows();
    for time in sandbox.run("reflog -r csv").parse_column("time") {
        let expected = sandbox.run(&format!("history {table} --at '{time}' -r csv")).parse_rows();
        let known = versions.iter().filter(|version| is_known_at(version, parse_time(&time)));
        assert!(strip_metadata(known) == strip_metadata(&expected), "{table} at {time}");
    }
}

fn import_rows(sandbox: &Sandbox, text: &str, arguments: &str) -> crate::harness::CommandOutput {
    sandbox.write("rows.csv", text);
    sandbox.run(&format!("import table t rows.csv --key k --date-column date {arguments}"))
}

#[test]
fn real_vintages_are_read_as_they_were_published() {
    let Some(directory) = find_test_data("ghcn/vintages/USW00003870") else { return };
    let sandbox = Sandbox::new();
    let mut published = Vec::new();
    for date in ["2012-12-11", "2025-03-04"] {
        let line = format!(
            "import ghcn --from 2009 --to 2013 --replace --allow-removals --revision-time {date}"
        );
        sandbox.run_with(&line, [directory.join(format!("{date}.dly"))]).assert_ok();
        published.push(sandbox.run("history tmax -r csv").parse_rows());
    }
    assert_ne!(published[0], published[1]);
    assert_eq!(sandbox.run("history tmax --at 2013-01-01 -r csv").parse_rows(), published[0]);
    assert_eq!(sandbox.run("history tmax --at 2025-03-04 -r csv").parse_rows(), published[1]);
    ["tmax", "prcp", "snwd"]
        .iter()
        .for_each(|table| assert_versions_agree_with_at(&sandbox, table));
    let known_to = sandbox.run("history tmax --versions -r csv").parse_column("known_to");
    assert!(known_to.iter().any(|time| time.starts_with("2025-03-04")));
}

#[test]
fn revision_time_cannot_change_what_a_reader_has_seen() {
    let sandbox = Sandbox::new();
    import_rows(&sandbox, "date,k,v\n2010-01-01,a,1\n", "--revision-time 2012-12-11").assert_ok();
    let cited_time = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
    let list_values = |time: &str| sandbox.run(&format!("history t --at {time} -r csv"));
    assert_eq!(list_values(&cited_time).parse_column("v"), ["1"]);
    let later_rows = "date,k,v\n2010-01-01,a,2\n";
    import_rows(&sandbox, later_rows, "--revision-time 2012-12-11")
        .assert_error("is not after the last revision");
    import_rows(&sandbox, later_rows, "--revision-time 2999-01-01").assert_error("in the future");
    import_rows(&sandbox, later_rows, "--revision-time soon").assert_usage_error("soon");
    import_rows(&sandbox, later_rows, "--revision-time 2020-06-01T12:00:00+02:00").assert_ok();

    list_values(&cited_time).assert_error("was added after it");
    list_values("2012-12-10").assert_error("no revision");
    assert_eq!(list_values("2020-06-01T09:59:59").parse_column("v"), ["1"]);
    assert_eq!(list_values("2020-06-01T10:00:00").parse_column("v"), ["2"]);
    for line in ["verify", "clone . copy", "switch --create side"] {
        sandbox.run(line).assert_ok();
    }
    assert_eq!(sandbox.run("-C copy history t --at 2013-01-01 -r csv").parse_column("v"), ["1"]);
    import_rows(&sandbox, "date,k,v\n2010-01-01,a,3\n", "--revision-time 2021-01-01")
        .assert_error("is not after");
}

#[test]
fn versions_follow_corrections_merges_and_new_columns() {
    let sandbox = Sandbox::new();
    import_rows(&sandbox, "date,k,v\n2010-01-01,a,1\n2010-01-01,b,2\n2010-01-02,a,3\n", "")
        .assert_ok();
    for line in [
        "switch --create side",
        "correct t --station a --day 2010-01-01 --set v=7 -m Why",
        "correct t --station a --day 2010-01-01 --set v=8 -m Why",
        "switch main",
        "correct t --station b --day 2010-01-01 --delete -m Why",
        "merge side",
    ] {
        sandbox.run(line).assert_ok();
    }
    assert_versions_agree_with_at(&sandbox, "t");
    let list_values = |arguments: &str| {
        sandbox.run(&format!("history t --versions {arguments} -r csv")).parse_column("v")
    };
    assert_eq!(list_values(""), ["1", "8", "2", "3"]);
    assert_eq!(list_values("--at side"), ["1", "7", "8", "2", "3"]);
    assert_eq!(list_values("--station b"), ["2"]);
    sandbox.run("history t --versions --station c").assert_error("\"c\"");
    sandbox.run("history t --versions --known-after 1d").assert_usage_error("cannot be used");
    sandbox.run("history t --known-after 2").assert_usage_error("hours or days");

    import_rows(&sandbox, "date,k,v,w\n2010-01-02,a,3,x\n2010-01-03,a,0.5,y\n", "--alter")
        .assert_ok();
    assert_eq!(list_values(""), ["1.0", "8.0", "2.0", "3.0", "3.0", "0.5"]);
    assert_eq!(list_values("--columns v --from 2010-01-02"), ["3.0", "0.5"]);
    #[cfg(feature = "sql")]
    {
        let query = "SELECT v FROM versions_t WHERE k = 'a' AND commit_date = '2010-01-02' AND known_to IS NOT NULL";
        sandbox.run_with("sql -r csv -q", [query]).assert_stdout_eq("v\n3.0\n");
        sandbox
            .run("sql -r csv -q \"SELECT count(*) AS n FROM versions_t AS OF '@side'\"")
            .assert_stdout_eq("n\n5\n");
    }
    sandbox.run("clone . shallow --depth 1").assert_ok();
    sandbox.run("-C shallow history t --versions").assert_stderr_has("not stored here");
    sandbox.run("-C shallow history t --known-after 2d").assert_error("not stored here");
}

/// `--known-after` used to omit the days that were known before NOAA renamed the station.
#[test]
fn versions_include_the_former_id_of_a_station() {
    let (sandbox, old_id, new_id) = (Sandbox::new(), "CA001012475", "CAN01012475");
    let (source, day) = (Sandbox::new(), "2020-01-01".parse::<Day>().unwrap());
    for sandbox in [&sandbox, &source] {
        sandbox.write("2020.csv", format!("{new_id},20200101,PRCP,5,,,C,\n"));
    }
    // Imports store only current ids, so the row of an earlier release is written directly.
    source.run("import ghcn 2020.csv").assert_ok();
    let table = Repository::open(source.path(".")).unwrap().head().unwrap().table("prcp").unwrap();
    let stored_rows = table.on(day).unwrap().rows(&KeyFilter::all()).unwrap();
    let mut row = stored_rows.row(0);
    row[0] = old_id.into();
    let repository = Repository::init(sandbox.path(".")).unwrap();
    let time = parse_time("2020-01-02T12:00:00Z");
    let transaction = repository.with_revision_time(time).begin().unwrap();
    transaction.ensure_table("prcp", Cadence::Daily, table.schema()).unwrap();
    let changes = Changes::upsert(table.schema().rows(&[row]));
    transaction.edit_days("prcp", &[day], |_, _| Ok::<_, Error>(changes.clone())).unwrap();
    transaction.commit("As an earlier release").unwrap();
    let transaction = Repository::open(sandbox.path(".")).unwrap().begin().unwrap();
    let changes = Changes { upserts: stored_rows, removals: changes.upserts };
    transaction.edit_days("prcp", &[day], |_, _| Ok::<_, Error>(changes.clone())).unwrap();
    transaction.commit("Rename the station").unwrap();
    sandbox.run("import ghcn 2020.csv").assert_ok();

    for id in [old_id, new_id] {
        let list_stations = |option: &str| {
            sandbox
                .run(&format!("history prcp --station {id} {option} -r csv"))
                .parse_column("station")
        };
        assert_eq!(list_stations("--versions"), [old_id, new_id]);
        assert_eq!(list_stations("--known-after 2d"), [old_id]);
        let blame = sandbox.run(&format!("blame prcp --station {id} --day {day} -r csv"));
        assert_eq!(blame.parse_column("message"), ["As an earlier release"]);
    }
}

/// The value of each day and key is the index of the revision that wrote it.
type Model = BTreeMap<(Day, i64), i64>;

/// Commits random edits at random times around the days, and returns each time with its state.
fn commit_random_revisions(
    sandbox: &Sandbox,
    rng: &mut StdRng,
    first_day: Day,
) -> Vec<(i64, Model)> {
    let repository = Repository::init(sandbox.path(".")).unwrap();
    let columns = ["k", "v"].map(|name| Column::new(name, Kind::Integer));
    let schema = Schema::new(columns.into(), 1, 4).unwrap();
    let (mut time, mut model, mut states) =
        (i64::from(first_day) * MICROS_PER_DAY, Model::new(), Vec::new());
    for index in 0..12 {
        // Times fall on, just before and just after a possible cutoff.
        time = (time / (12 * MICROS_PER_HOUR) + rng.random_range(2..5)) * 12 * MICROS_PER_HOUR
            + rng.random_range(-1..=1);
        let transaction = repository.with_revision_time(time).begin().unwrap();
        transaction.ensure_table("t", Cadence::Daily, &schema).unwrap();
        for day in BTreeSet::from_iter((0..4).map(|_| first_day.plus(rng.random_range(0..12)))) {
            let (mut upserts, mut removals) = (Vec::new(), Vec::new());
            for key in 0..20 {
                match rng.random_range(0..5) {
                    0 | 1 => {
                        model.insert((day, key), index);
                        upserts.push([key, index].map(Value::Number));
                    }
                    2 => removals
                        .extend(model.remove(&(day, key)).map(|_| [key, 0].map(Value::Number))),
                    _ => {}
                }
            }
            let changes =
                Changes { upserts: schema.rows(&upserts), removals: schema.rows(&removals) };
            transaction.edit_days("t", &[day], |_, _| Ok::<_, Error>(changes.clone())).unwrap();
        }
        transaction.commit("Edit").unwrap();
        states.push((time, model.clone()));
    }
    states
}

#[test]
fn known_after_never_returns_a_value_that_was_learned_later() {
    let first_day: Day = "2015-01-01".parse().unwrap();
    let to_model = |rows: Vec<&CsvRow>| {
        let parse = |row: &CsvRow| {
            (
                (row["commit_date"].parse().unwrap(), row["k"].parse().unwrap()),
                row["v"].parse().unwrap(),
            )
        };
        Vec::<((Day, i64), i64)>::from_iter(rows.into_iter().map(parse))
    };
    for seed in 0..8 {
        let sandbox = Sandbox::new();
        let states = commit_random_revisions(&sandbox, &mut StdRng::seed_from_u64(seed), first_day);
        for hours in [0, 12, 48, 120, 10_000] {
            let get_cutoff =
                |day: Day| (i64::from(day) + 1) * MICROS_PER_DAY + hours * MICROS_PER_HOUR;
            let rows =
                sandbox.run(&format!("history t --known-after {hours}h -r csv")).parse_rows();
            let actual = to_model(rows.iter().collect());
            for &((day, _), index) in &actual {
                assert!(
                    states[index as usize].0 <= get_cutoff(day),
                    "seed {seed}, {hours}h, {day}"
                );
            }
            let list_known = |day: Day| {
                let state = states.iter().rfind(|(time, _)| *time <= get_cutoff(day));
                state
                    .into_iter()
                    .flat_map(move |(_, model)| model.range((day, 0)..(day.plus(1), 0)))
            };
            let expected = (0..12).flat_map(|offset| list_known(first_day.plus(offset)));
            assert_eq!(
                actual,
                Vec::from_iter(expected.map(|(&key, &value)| (key, value))),
                "seed {seed}, {hours}h"
            );
        }
        let versions = sandbox.run("history t --versions -r csv").parse_rows();
        for (time, model) in states {
            let known = versions.iter().filter(|version| is_known_at(version, time));
            assert_eq!(to_model(known.collect()), Vec::from_iter(model), "seed {seed}");
        }
    }
}
