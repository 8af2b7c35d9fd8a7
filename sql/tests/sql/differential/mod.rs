//! Daybook's results against DuckDB's, on the same rows.
//!
//! `DAYBOOK_SQL_QUERIES` and `DAYBOOK_SQL_SEED` set the number of random queries and the seed of
//! the first. Query `i` has the seed `DAYBOOK_SQL_SEED + i`, so one can be run again alone.

pub mod data;
mod duckdb;
mod expressions;
mod pushdown;
mod queries;
mod subqueries;
mod windows;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs};

use daybook_sql::Session;

use self::data::{create_session, start_duckdb};
use self::duckdb::{Rows, find_difference, query_daybook, split_dialects};
use self::queries::Generator;

const DEFAULT_QUERY_COUNT: u64 = 400;
/// One query in this many also runs without pushdown.
const PUSHDOWN_OFF_INTERVAL: u64 = 4;

enum Outcome {
    Equal,
    Rejected(String),
    Different(String),
}

fn compare(sessions: &[Session], sql: &str, expected: &Rows) -> Outcome {
    for (session, pushdown) in sessions.iter().zip(["on", "off"]) {
        let difference = match catch_unwind(AssertUnwindSafe(|| query_daybook(session, sql))) {
            Ok(Ok(actual)) => find_difference(sql, actual, expected.clone()),
            Ok(Err(message)) => return Outcome::Rejected(message),
            Err(_) => Some("a panic".to_owned()),
        };
        if let Some(difference) = difference {
            return Outcome::Different(format!("with pushdown {pushdown}, {difference}"));
        }
    }
    Outcome::Equal
}

fn read_setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn random_queries_match_duckdb() {
    let Some(mut duckdb) = start_duckdb() else { return };
    let query_count = read_setting("DAYBOOK_SQL_QUERIES", DEFAULT_QUERY_COUNT);
    let first_seed = read_setting("DAYBOOK_SQL_SEED", 0);
    let sessions = [true, false].map(create_session);
    let (mut equal, mut rejected, mut different, mut non_empty, mut invalid) = (0, 0, 0, 0, 0);
    let mut seeds = first_seed..;
    while equal + rejected + different < query_count {
        let seed = seeds.next().unwrap();
        let [sql, duckdb_sql] = split_dialects(&Generator::new(seed).generate_statement());
        let expected = match duckdb.query(&duckdb_sql) {
            Ok(expected) => expected,
            Err(message) => {
                println!("INVALID {seed}: {duckdb_sql}\n  {message}");
                invalid += 1;
                assert!(invalid <= 5 + query_count / 100, "DuckDB rejects too many queries");
                continue;
            }
        };
        non_empty += u64::from(!expected.is_empty());
        let session_count = if seed % PUSHDOWN_OFF_INTERVAL == 0 { 2 } else { 1 };
        match compare(&sessions[..session_count], &sql, &expected) {
            Outcome::Equal => equal += 1,
            Outcome::Rejected(message) => {
                println!("REJECTED {seed}: {sql}\n  {message}");
                rejected += 1;
            }
            Outcome::Different(difference) => {
                println!("DIFFERENT {seed}: {sql}\n  {difference}");
                different += 1;
            }
        }
    }
    println!(
        "{equal} equal, {rejected} rejected, {different} different; \
         {non_empty} had rows; {invalid} more were rejected by DuckDB"
    );
    assert_eq!(different, 0);
    assert!(rejected * 50 < query_count, "2% or more were rejected");
    assert!(non_empty * 4 >= query_count * 3, "too few queries had rows");
}

/// Each line of `constructs.sql` is a query. It must give DuckDB's result, or, if it ends in
/// `-- error: TEXT`, fail with a message that contains TEXT.
#[test]
fn each_construct_matches_duckdb_or_is_rejected_by_name() {
    let Some(mut duckdb) = start_duckdb() else { return };
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/constructs.sql");
    let (cases, sessions) = (fs::read_to_string(path).unwrap(), [true, false].map(create_session));
    let mut failures = Vec::new();
    for case in cases.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
        let failure = match case.split_once(" -- error: ") {
            Some((sql, expected)) => match query_daybook(&sessions[0], sql) {
                Err(message) if message.contains(expected) && is_readable(&message) => continue,
                other => format!("{other:?}"),
            },
            None => {
                let [sql, duckdb_sql] = split_dialects(case);
                match duckdb.query(&duckdb_sql).map(|rows| compare(&sessions, &sql, &rows)) {
                    Ok(Outcome::Equal) => continue,
                    Ok(Outcome::Rejected(failure) | Outcome::Different(failure)) => failure,
                    Err(message) => format!("DuckDB: {message}"),
                }
            }
        };
        failures.push(format!("{case}\n  {failure:.600}"));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Whether `message` is free of Rust's debug output, build features and generated names.
fn is_readable(message: &str) -> bool {
    let markers = [" { ", "Span(", "Ident", "feature", "DataFusion", "#1", "#2", "<subquery>"];
    !markers.iter().any(|marker| message.contains(marker))
}
