//! Memory, size and cancelling.

use std::assert_matches;
use std::thread;
use std::time::Duration;

use daybook_results::Format;
use daybook_sql::{Error, Options};

use crate::fixture::{
    assert_fails, create_session_with, format_results, query_cells, query_results,
};

const SMALL_MEMORY_LIMIT: usize = 4 << 20;

#[test]
fn sort_over_memory_limit_spills() {
    let session = create_session_with(Options { memory: SMALL_MEMORY_LIMIT, ..Options::default() });
    let sql = "SELECT value FROM generate_series(1, 600000) ORDER BY -value";
    let plan =
        format_results(query_results(&session, &format!("EXPLAIN ANALYZE {sql}")), Format::Csv);
    let spills = plan.split("spill_count=").skip(1).any(|rest| !rest.starts_with('0'));
    assert!(spills, "{plan}");
    let sorted = format_results(query_results(&session, sql), Format::Csv);
    assert!(
        sorted.lines().skip(1).map(|line| line.parse::<i32>().unwrap()).eq((1..=600_000).rev())
    );
}

#[test]
fn hash_join_over_memory_limit_falls_back_to_sort_merge() {
    let session =
        create_session_with(Options { memory: 3 * SMALL_MEMORY_LIMIT, ..Options::default() });
    let sql = "SELECT count(*) AS n FROM generate_series(1, 500000) a
               JOIN generate_series(1, 500000) b ON a.value * 1000 = b.value * 2000";
    assert_eq!(format_results(query_results(&session, sql), Format::Csv), "n\n250000\n");
}

#[test]
fn unspillable_aggregate_over_memory_limit_fails() {
    let session = create_session_with(Options { memory: SMALL_MEMORY_LIMIT, ..Options::default() });
    let outcome = session.query("SELECT array_agg(value) FROM generate_series(1, 5000000)");
    assert_matches!(outcome, Err(Error::OutOfMemory(_)));
}

#[test]
fn cancellation_fails_running_query_and_no_other_session() {
    let options = Options::default();
    let (cancellation, session) = (options.cancellation.clone(), create_session_with(options));
    let endless =
        "SELECT sum(a.max * b.max * c.max) FROM history_temp a, history_temp b, history_temp c";
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_secs(1));
            cancellation.cancel();
        });
        assert_matches!(session.query(endless), Err(Error::Cancelled));
    });
    let session = create_session_with(Options::default());
    assert_eq!(format_results(query_results(&session, "SELECT 1 AS one"), Format::Csv), "one\n1\n");
}

#[test]
fn deep_statements_are_rejected_and_long_lists_accepted() {
    assert_fails(&format!("SELECT {}1{}", "(".repeat(500), ")".repeat(500)), "nested too deeply");
    assert_fails(&format!("SELECT 1{}", " + 1".repeat(5000)), "deep");
    assert_fails(&format!("SELECT 1{}", " + 1".repeat(100_000)), "words and operators");
    assert_fails(&format!("SELECT 1{}", " UNION SELECT 1".repeat(2000)), "SELECTs and tables");
    assert_eq!(query_cells(&format!("SELECT 1{} AS n", " + 1".repeat(100))), "101");
    let stations: String = (0..3000).map(|number| format!(", 'S{number}'")).collect();
    assert_eq!(
        query_cells(&format!("SELECT value FROM gauge WHERE station IN ('A'{stations})")),
        "32.2"
    );
}

#[test]
fn lists_of_negative_numbers_dates_and_rows_have_no_length_limit() {
    let numbers: String = (1..25_000).map(|number| format!(", -{number}")).collect();
    assert_eq!(
        query_cells(&format!("SELECT value FROM gauge WHERE value IN (32.2{numbers})")),
        "32.2"
    );
    let rows = ", (-1, NULL, DATE '2000-01-01')".repeat(25_000);
    daybook_sql::Statement::parse_all(&format!("VALUES (1, 2, NULL){rows}")).unwrap();
}

#[test]
fn exponential_expansion_is_rejected() {
    let chain_ctes = |definition: &str| {
        let ctes = (1..30).map(|level| {
            format!(
                ", t{level} AS ({})",
                definition.replace("previous", &format!("t{}", level - 1))
            )
        });
        let ctes: String = ctes.collect();
        format!(
            "WITH t0 AS (SELECT value FROM gauge){ctes} SELECT count(*) FROM t29 WHERE value > 0"
        )
    };
    assert_fails(&chain_ctes("FROM previous UNION ALL FROM previous"), "expands to more than");
    assert_fails(&chain_ctes("SELECT value + value AS value FROM previous"), "expand to more than");
    let aliases: String =
        (1..40).map(|level| format!(", a{0} + a{0} AS a{level}", level - 1)).collect();
    assert_fails(&format!("SELECT value AS a0{aliases} FROM gauge"), "expand to more than");
    let nested_macros = format!("SELECT {}now(){}", "last_day(".repeat(30), ")".repeat(30));
    assert_fails(&nested_macros, "expand to more than");
}

#[test]
fn window_over_memory_limit_fails() {
    let session = create_session_with(Options { memory: SMALL_MEMORY_LIMIT, ..Options::default() });
    for window in ["", "ROWS BETWEEN CURRENT ROW AND 100000000 FOLLOWING"] {
        let sql = format!(
            "SELECT max(mean) FROM (SELECT avg(value) OVER ({window}) AS mean FROM range(100000000))"
        );
        assert_matches!(session.query(&sql), Err(Error::OutOfMemory(_)), "{sql}");
    }
}

#[test]
fn window_needs_memory_only_for_its_largest_partition() {
    let session =
        create_session_with(Options { memory: 2 * SMALL_MEMORY_LIMIT, ..Options::default() });
    let sql = "SELECT min(n) AS low, max(n) AS high, count(*) AS n
               FROM (SELECT count(*) OVER (PARTITION BY value // 8192) AS n FROM range(409600))";
    assert_eq!(
        format_results(query_results(&session, sql), Format::Csv),
        "low,high,n\n8192,8192,409600\n"
    );
}

#[test]
fn session_runs_on_the_callers_runtime() {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).enable_time().build().unwrap();
    let session = create_session_with(Options {
        runtime: Some(runtime.handle().clone()),
        ..Options::default()
    });
    // Its partitions stay blocked on the unread rows.
    let unread =
        query_results(&session, "SELECT a.max + b.max FROM history_temp a, history_temp b");
    assert!(runtime.metrics().num_alive_tasks() > 0);
    drop(unread);
}
