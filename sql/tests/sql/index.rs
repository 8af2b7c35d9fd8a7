//! Queries that read the station index by key.

use std::sync::LazyLock;

use daybook_results::Format;
use daybook_sql::{Options, Session};
use daybook_store::{
    Cadence, Changes, Column, Day, Error, IndexOptions, Kind, Repository, Schema, Value,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixture::{TENTHS, format_results, get_station_id, query_results, query_rows};

/// Ten years across the end of a period. The index is stale on one day and on the last ten.
static REPOSITORY: LazyLock<(Repository, tempfile::TempDir)> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let repository = Repository::init(&directory).unwrap();
    let columns = vec![
        Column::new("station", Kind::Text),
        Column::new("value", TENTHS).summarised(),
        Column::new("flag", Kind::Text),
    ];
    let schema = Schema::new(columns, 1, 64).unwrap();
    let write_days = |numbers: Vec<i64>, seed: u64| {
        let transaction = repository.begin().unwrap();
        transaction.ensure_table("t", Cadence::Daily, &schema).unwrap();
        let days = Vec::from_iter(numbers.into_iter().filter_map(Day::from_number));
        let create_rows = |day: Day, _: &_| {
            let mut rng = StdRng::seed_from_u64(seed ^ day.number() as u64);
            let rows = Vec::from_iter((0..23).filter_map(|station| {
                let value = rng.random_bool(0.95).then(|| rng.random_range(-300_i64..400));
                let flag = rng.random_bool(0.1).then_some("T");
                let row: [Value; 3] = [get_station_id(station).into(), value.into(), flag.into()];
                rng.random_bool(0.9).then_some(row)
            }));
            Ok::<_, Error>(Changes::upsert(schema.rows(&rows).sorted(1)))
        };
        transaction.edit_days("t", &days, create_rows).unwrap();
        transaction.commit("Import").unwrap();
    };
    write_days(Vec::from_iter(-1900..1900), 0);
    assert_eq!(repository.update_index(IndexOptions::default()).unwrap(), 1);
    write_days([700].into_iter().chain(1900..1910).collect(), 1 << 40);
    (repository, directory)
});

/// Returns the plan of `sql`, after comparing its result with that of a plain scan.
#[track_caller]
fn assert_matches_plain_scan(sql: &str) -> String {
    let repository = &REPOSITORY.0;
    let [session, plain] = [true, false].map(|pushdown| {
        let options = Options { pushdown, ..Options::default() };
        Session::new(repository.clone(), repository.head().unwrap(), options).unwrap()
    });
    let expected = query_rows(&plain, sql);
    assert!(!expected.is_empty() && query_rows(&session, sql) == expected, "{sql}");
    format_results(query_results(&session, &format!("EXPLAIN {sql}")), Format::Csv)
}

#[test]
fn aggregates_from_segments_equal_those_of_a_plain_scan() {
    let totals =
        "count(*) AS a, count(value) AS b, sum(value) AS c, avg(value) AS d, count(flag) AS e";
    let filtered =
        "max(value) FILTER (WHERE value < 3) AS f, count(*) FILTER (WHERE value > 30) AS g";
    for (groups, aggregates, condition) in [
        ("station", totals, "true"),
        ("station", "count(*) AS a, count(station) AS b", "station LIKE 'US%'"),
        ("station, year(commit_date)", filtered, "commit_date > '1965-05-05'"),
        ("substr(station, 1, 2), month(commit_date)", totals, "value > 12.5"),
        ("year(commit_date)", totals, "true"),
        (
            "year(commit_date) % 2",
            "count(DISTINCT year(commit_date)) AS a, sum(value) AS b",
            "true",
        ),
    ] {
        let sql =
            format!("SELECT {groups}, {aggregates} FROM history_t WHERE {condition} GROUP BY ALL");
        let plan = assert_matches_plain_scan(&sql);
        assert!(plan.contains("totals by key of t, from segments"), "{plan}");
    }
}

#[test]
fn random_aggregates_equal_those_of_a_plain_scan() {
    let aggregates = [
        "min(commit_date)",
        "max(commit_date)",
        "count(DISTINCT commit_date)",
        "max(month(commit_date))",
        "count(DISTINCT station)",
        "min(value)",
        "count(*) FILTER (WHERE value < 0)",
    ];
    let groups = ["", "year(commit_date),", "station,", "station, quarter(commit_date),"];
    let conditions = ["station < 'AU010'", "station = 'AU003'", "value > 38"];
    let mut rng = StdRng::seed_from_u64(1);
    for aggregate in aggregates {
        for group in [groups[0], groups[rng.random_range(1..groups.len())]] {
            let condition = conditions[rng.random_range(0..conditions.len())];
            assert_matches_plain_scan(&format!(
                "SELECT {group} {aggregate} AS a, avg(value) AS b FROM history_t WHERE {condition} GROUP BY ALL"
            ));
        }
    }
}

#[test]
fn windows_by_station_and_day_need_no_sort() {
    for condition in ["station < 'GM'", "flag IS NOT NULL"] {
        let plan = assert_matches_plain_scan(&format!(
            "SELECT station, sum(step * dayofyear(commit_date)) AS a, sum(total) AS b FROM (
                SELECT station, commit_date, value - lag(value) OVER w AS step,
                    sum(value) OVER (w ROWS 4 PRECEDING) AS total
                FROM history_t WHERE {condition}
                WINDOW w AS (PARTITION BY station ORDER BY commit_date)
            ) GROUP BY station"
        ));
        assert!(plan.contains("rows of t by key") && !plan.contains("SortExec"), "{plan}");
    }
}
