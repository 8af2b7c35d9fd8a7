//! The filters and aggregates that reach the store.

use daybook_sql::{Options, Session};
use daybook_store::{Cadence, Changes, Column, Error, Kind, Repository, Schema, Value};

use crate::fixture::{
    create_session, create_session_with, format_results, query_csv, query_results, query_rows,
};

#[track_caller]
fn assert_scans(sql: &str, scan: &str) {
    let plan = query_csv(&format!("EXPLAIN ANALYZE {sql}"));
    assert!(plan.contains(&format!("Scan: {scan}")), "{sql}\nexpected {scan:?} in:\n{plan}");
}

#[test]
fn columns_days_keys_and_bounds_reach_the_scan() {
    for (condition, scan) in [
        ("station = 'US002'", "some keys"),
        ("station IN ('US002', 'AU000', 'GM001', 'GM004')", "some keys"),
        ("station BETWEEN 'GM' AND 'GN' OR station LIKE 'AU%'", "some keys"),
        ("commit_date >= '2000-01-01 06:00:00'", "days=2000-01-02 to 9999-12-31"),
        ("year(commit_date) = 1763", "days=1763-01-01 to 1763-12-31"),
        ("max > 30", "bounded values"),
    ] {
        let sql = format!("SELECT hour0 FROM history_temp WHERE {condition}");
        assert_scans(&sql, &format!("rows of temp, columns=[hour0], {scan}"));
    }
}

#[test]
fn join_build_side_filters_scanned_stations() {
    for sql in [
        "SELECT max FROM history_temp JOIN stations USING (station) WHERE name LIKE '%NY US'",
        "SELECT max FROM history_temp WHERE station IN (SELECT station FROM stations WHERE height > 200)",
    ] {
        assert_scans(sql, "rows of temp, columns=[station, max], some keys");
    }
}

#[test]
fn counts_extremes_and_rankings_use_the_summaries() {
    assert_scans(
        "SELECT count(*), min(max), max(commit_date) FROM history_temp",
        "summaries of temp",
    );
    assert_scans("SELECT count(*) FROM stations", "summaries of stations");
    assert_scans(
        "SELECT month(commit_date), max(t.max) FROM history_temp t WHERE day(commit_date) = 1 GROUP BY 1",
        "summaries of temp",
    );
    assert_scans(
        "SELECT year(commit_date), avg(hours) FROM history_rain GROUP BY 1",
        "daily totals",
    );
    assert_scans(
        "SELECT * FROM history_temp ORDER BY max DESC LIMIT 5 OFFSET 2",
        "the best 7 of temp",
    );
    assert_scans(
        "SELECT station FROM rain r ORDER BY r.value, station LIMIT 3",
        "the best 3 of rain",
    );
}

#[test]
fn aggregates_by_station_equal_those_of_a_full_scan() {
    let sessions = [true, false]
        .map(|pushdown| create_session_with(Options { pushdown, ..Options::default() }));
    let aggregates = "count(*) AS a, count(value) AS b, sum(value) AS c, round(avg(hours), 9) AS d,
        min(value) AS e, max(hours) AS f, count(flag) AS g, count(DISTINCT station) AS h,
        count(*) FILTER (WHERE value > 0.5) AS i, sum(value) FILTER (WHERE hours BETWEEN 2 AND 9 AND value < 3) AS j,
        max(value) FILTER (WHERE value > 1e6) AS k";
    for (groups, condition) in [
        ("station", "true"),
        ("station", "value > 0.2 AND station LIKE 'US%'"),
        ("station", "month(commit_date) = 12 AND station <> 'US002'"),
        ("station, year(commit_date)", "true"),
        ("substr(station, 1, 2), month(commit_date) % 2", "commit_date > '1763-01-20'"),
        ("commit_date < '1970-01-05'", "hours >= 3"),
    ] {
        let sql = format!(
            "SELECT {groups}, {aggregates} FROM history_rain WHERE {condition} GROUP BY ALL ORDER BY ALL"
        );
        assert_scans(&sql, "totals by key of rain");
        let [actual, expected] = sessions.each_ref().map(|session| query_rows(session, &sql));
        assert!(!expected.is_empty());
        assert_eq!(actual, expected, "{sql}");
    }
}

#[test]
fn aggregates_that_need_single_days_read_rows() {
    for sql in [
        "SELECT station, min(commit_date) FROM history_rain GROUP BY 1",
        "SELECT station, commit_date, count(*) FROM history_rain GROUP BY 1, 2",
        "SELECT station, count(*) FILTER (WHERE commit_date > '1970-01-01') FROM history_rain GROUP BY 1",
        "SELECT station, count(*) FILTER (WHERE flag IS NULL) FROM history_rain GROUP BY 1",
    ] {
        assert_scans(sql, "rows of rain");
    }
}

#[test]
fn threshold_is_exact_for_every_stored_value() {
    let directory = tempfile::tempdir().unwrap();
    let repository = Repository::init(&directory).unwrap();
    // Scaled by a float product, dozens of these are just beside their whole number.
    let cells: Vec<i64> = (-60..60).chain(3180..3260).collect();
    let kind = Kind::Decimal { scale: 2 };
    let columns = vec![Column::new("id", Kind::Integer), Column::new("max", kind).summarised()];
    let schema = Schema::new(columns, 1, 8).unwrap();
    let rows: Vec<_> =
        cells.iter().map(|&cell| [Value::Number(cell), Value::Number(cell)]).collect();
    let tx = repository.begin().unwrap();
    tx.ensure_table("t", Cadence::Reference, &schema).unwrap();
    tx.edit_reference("t", |_| Ok::<_, Error>(Changes::upsert(schema.rows(&rows)))).unwrap();
    tx.commit("Count").unwrap();

    for pushdown in [true, false] {
        let options = Options { pushdown, ..Options::default() };
        let session =
            Session::new(repository.clone(), repository.head().unwrap(), options).unwrap();
        for (below, &cell) in cells.iter().enumerate() {
            let value = kind.format(&Value::Number(cell));
            let count = |op| {
                query_rows(&session, &format!("SELECT id FROM t WHERE max {op} {value}")).len()
            };
            assert_eq!(count(">="), cells.len() - below, "max >= {value}");
            assert_eq!(count("<="), below + 1, "max <= {value}");
        }
    }
}

#[test]
fn recursive_cte_reexecutes_scan() {
    let sql = "WITH RECURSIVE walk(day) AS (
                   SELECT DATE '1763-01-01' UNION ALL
                   SELECT DISTINCT commit_date + 1 FROM history_temp JOIN walk ON commit_date = day
                   WHERE day < '1763-01-05'
               ) SELECT * FROM walk";
    assert_eq!(query_rows(&create_session(), sql).len(), 5);
}

#[test]
fn hourly_filters_and_aggregates_reach_the_scan() {
    let session = crate::differential::data::create_session(true);
    for (sql, scan) in [
        ("value FROM hourly_h WHERE station = 'AU1'", "hours of h, columns=[value], some keys"),
        ("value FROM hourly_h WHERE time >= '1970-01-01 06:00'", "days=1970-01-01 to 9999-12-31"),
        ("value FROM hourly_h WHERE time < DATE '1970-01-01'", "days=0001-01-01 to 1969-12-31"),
        ("value FROM hourly_h WHERE year(time) = 1763", "days=1763-01-01 to 1763-12-31"),
        ("value FROM hourly_h WHERE date(time) = '1970-01-01'", "days=1970-01-01"),
        ("time FROM hourly_h WHERE value > 1", "columns=[time], bounded values"),
        ("value FROM hourly_h JOIN s USING (station) WHERE height > 0", "value], some keys"),
        ("hour(time), avg(value), count(*) FROM hourly_h GROUP BY 1", "hourly totals of h"),
    ] {
        let plan = query_results(&session, &format!("EXPLAIN ANALYZE SELECT {sql}"));
        let plan = format_results(plan, daybook_results::Format::Csv);
        assert!(plan.contains(scan), "{sql}\nexpected {scan:?} in:\n{plan}");
    }
}
