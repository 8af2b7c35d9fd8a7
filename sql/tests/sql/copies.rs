//! SQL on a remote, and on clones that leave something out.

use std::sync::Arc;

use daybook_sql::{Options, Session};
use daybook_store::{Extent, Repository};
use daybook_testkit::FileServer;
use tempfile::TempDir;

use crate::fixture::{REPOSITORY, create_session, query_rows};

fn open_session(repository: Repository) -> Session {
    Session::new(repository.clone(), repository.head().unwrap(), Options::default()).unwrap()
}

/// `temp` and `gauge` from 1999-12-01 to 2000-01-31.
fn create_partial_clone() -> (Session, TempDir) {
    let [from, to] = ["1999-12-01", "2000-01-31"].map(|day| day.parse().ok());
    let tables = Some(vec!["temp".into(), "gauge".into()]);
    let (extent, directory) =
        (Extent { from, to, tables, ..Extent::default() }, TempDir::new().unwrap());
    let (clone, _) = REPOSITORY.0.clone_to(&directory, "original", &extent, Arc::new(())).unwrap();
    (open_session(clone), directory)
}

#[test]
fn remote_repository_matches_local_results() {
    let server = FileServer::start(REPOSITORY.1.path());
    let (local, remote) =
        (create_session(), open_session(Repository::open_at(&server.url("")).unwrap()));
    for sql in [
        "SELECT * FROM temp JOIN stations USING (station)",
        "SELECT * FROM history_rain WHERE station = 'AU003'",
        "SELECT year(commit_date), count(*), avg(hour0) FROM history_temp GROUP BY 1",
        "SELECT * FROM history_temp ORDER BY max DESC, station, commit_date LIMIT 5",
        "SELECT * FROM diff_gauge",
        "SELECT * FROM changes('gauge', 'main~1', 'main')",
        "SELECT * FROM log, revisions",
    ] {
        let expected = query_rows(&local, sql);
        assert!(!expected.is_empty() && query_rows(&remote, sql) == expected, "{sql}");
    }
}

#[test]
fn partial_clone_matches_full_repository_on_local_days() {
    let (whole, (partial, _directory)) = (create_session(), create_partial_clone());
    let local_days = "commit_date BETWEEN '1999-12-01' AND '2000-01-31'";
    let steps = "from_commit_date >= '1999-12-01' AND to_commit_date <= '2000-01-31'";
    for (sql, condition) in [
        ("SELECT * FROM history_temp WHERE max > 39", local_days),
        ("SELECT count(*), max(max) FROM history_temp WHERE true", local_days),
        (
            "SELECT station, date FROM log JOIN history_temp ON date = commit_date WHERE true",
            local_days,
        ),
        ("SELECT * FROM diff_temp WHERE to_station = 'AU003'", steps),
        ("SELECT * FROM diff_gauge WHERE true", steps),
        ("SELECT count(*) FROM log JOIN diff_temp ON date = to_commit_date WHERE true", steps),
        ("SELECT * FROM diff_temp WHERE to_commit_date >= '2000-01-29'", steps),
        ("SELECT * FROM diff_temp WHERE to_commit_date <= '1999-12-03'", steps),
        ("SELECT * FROM changes('gauge', 'main~1', 'main') WHERE true", "true"),
        ("SELECT * FROM log WHERE true", "true"),
    ] {
        let expected = query_rows(&whole, &format!("{sql} AND {condition}"));
        assert!(!expected.is_empty() && query_rows(&partial, sql) == expected, "{sql}");
    }
    assert_eq!(
        query_rows(&partial, "SELECT * FROM temp"),
        query_rows(&whole, "SELECT * FROM temp AS OF '2000-01-31'")
    );
}

#[test]
fn partial_clone_rejects_missing_days_and_tables() {
    let (partial, _directory) = create_partial_clone();
    for sql in [
        "SELECT * FROM rain",
        "SELECT count(*) FROM history_rain",
        "SELECT * FROM diff_rain",
        "SELECT * FROM temp AS OF '1999-11-30'",
        "SELECT count(*) FROM history_temp WHERE year(commit_date) = 1999",
        "SELECT * FROM diff_temp AS OF '1999-11-30'",
        "SELECT * FROM diff_temp WHERE to_commit_date = '1999-12-01'",
        "SELECT * FROM diff_temp WHERE from_commit_date = '2000-01-31'",
        "SELECT * FROM diff_temp WHERE to_commit_date >= '2000-02-01'",
    ] {
        let error = partial.query(sql).expect_err(sql).to_string();
        assert!(error.contains("outside this partial clone"), "{sql}: {error}");
    }
}
