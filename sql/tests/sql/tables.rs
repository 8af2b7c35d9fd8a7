//! Table names, AS OF and statement types.

use daybook_results::read::{self, Selection};
use daybook_results::{Format, metadata};
use daybook_sql::{Options, Session, Statement, is_complete};
use daybook_store::{DayRange, Repository};

use crate::fixture::{
    REPOSITORY, assert_fails, create_session, format_results, query_cells, query_csv, query_results,
};

fn get_commit_id(day: &str, revision: &str) -> String {
    let snapshot = REPOSITORY.0.at(revision).unwrap();
    snapshot.commits(DayRange::only(day.parse().unwrap())).unwrap()[0].id.to_string()
}

#[test]
fn history_table_matches_history_command_in_order() {
    let head = REPOSITORY.0.head().unwrap();
    let history = read::history(&head, "temp", DayRange::ALL, &Selection::default()).unwrap();
    let expected = format_results(history, Format::Csv);
    assert_eq!(query_csv("SELECT * EXCEPT (committer) FROM dolt_history_temp"), expected);

    let (id, author) = (get_commit_id("2000-03-18", "main"), &head.revision().unwrap().author.name);
    assert_eq!(
        query_csv(
            "SELECT * FROM history_gauge WHERE station = 'A' AND commit_date >= '2000-01-01'"
        ),
        format!(
            "station,value,commit_hash,committer,commit_date\nA,32.2,{id},{author},2000-03-18\n"
        )
    );
    assert_eq!(
        query_cells(&format!("SELECT value FROM history_gauge WHERE commit_hash = '{id}'")),
        "32.2"
    );
}

#[test]
fn as_of_works_wherever_a_table_does() {
    assert_eq!(query_cells("SELECT * FROM gauge"), "A,32.2");
    assert_eq!(query_cells("SELECT gauge.station FROM `Gauge` as of '1999-12-31'"), "A B C");
    assert_eq!(query_cells("SELECT * FROM gauge FOR SYSTEM_TIME AS OF '1763-01-01'"), "A,0.5");
    assert_eq!(query_cells("SELECT * FROM gauge AS OF '1763-01-02'"), "");
    assert_eq!(
        query_cells(
            "SELECT station, old.value, new.value FROM gauge AS OF '2000-01-01@main~1' old
             JOIN gauge AS OF '2000-01-01' AS new USING (station) WHERE old.value <> new.value"
        ),
        "D,4.0,0.4"
    );
    assert_eq!(
        query_cells(
            "WITH eve AS (SELECT * FROM gauge AS OF '1999-12-31') SELECT station FROM eve
             WHERE station NOT IN (SELECT station FROM gauge AS OF DATE '2000-01-01')"
        ),
        "A"
    );
    assert_eq!(
        query_cells("SELECT count(*), max(value) FROM history_gauge AS OF '1999-12-31'"),
        "4,2.0"
    );
    assert_eq!(
        query_cells("SELECT value FROM history_gauge AS OF '@main~1' WHERE station = 'D'"),
        "4.0"
    );
    assert_eq!(query_cells("SELECT date FROM log AS OF '1763-01-02'"), "1763-01-02 1763-01-01");
    assert_eq!(query_cells("SELECT 'x AS OF ''y''' -- AS OF"), "x AS OF 'y'");
}

#[test]
fn as_of_is_never_ignored() {
    for misplaced in [
        "SELECT * FROM gauge g AS OF '1999-12-31'",
        "SELECT * FROM gauge AS g FOR SYSTEM_TIME AS OF '1999-12-31'",
        "SELECT * FROM (SELECT * FROM gauge) AS OF '1999-12-31'",
        "SELECT * FROM gauge AS OF 1999",
        "SELECT * FROM gauge AS OF",
        "SELECT * FROM gauge TIMESTAMP AS OF '1999-12-31'",
        "SELECT * FROM gauge ORDER BY value AS OF '1999-12-31'",
    ] {
        assert_fails(misplaced, "AS OF goes between");
    }
    assert_fails("SELECT * FROM gauge AS OF '1800-01-01'", "nearest days are 1763-02-09 and 1969");
    assert_fails("SELECT * FROM stations AS OF '2000-01-01@nowhere'", "nowhere");
    assert_fails("SELECT * FROM gauge TABLESAMPLE (10 PERCENT)", "TABLESAMPLE");
}

#[test]
fn superseded_commit_is_read_in_its_revision() {
    let id = get_commit_id("2000-01-01", "main~1");
    let sql = format!("SELECT value FROM gauge AS OF '{id}' WHERE station = 'D'");
    let result = create_session().query(&sql).unwrap();
    assert!(result.notes[0].contains("superseded"));
    let schema = result.results.schema().clone();
    let revision = REPOSITORY.0.at("main~1").unwrap().id().unwrap().to_string();
    assert_eq!(schema.metadata().get(metadata::REVISION), Some(&revision));
    assert_eq!(metadata::get_unit(schema.field(0)), Some("mm"));
    assert_eq!(format_results(result.results, Format::Csv), "value\n4.0\n");
}

#[test]
fn diff_table_compares_consecutive_days() {
    let [eve, day] = ["1999-12-31", "2000-01-01"].map(|day| get_commit_id(day, "main"));
    assert_eq!(
        query_csv("SELECT * FROM dolt_diff_gauge WHERE to_commit_date = '2000-01-01'"),
        format!(
            "to_station,to_value,to_commit,to_commit_date,\
             from_station,from_value,from_commit,from_commit_date,diff_type
,,{day},2000-01-01,A,1.0,{eve},1999-12-31,removed
B,2.5,{day},2000-01-01,B,2.0,{eve},1999-12-31,modified
D,0.4,{day},2000-01-01,,,{eve},1999-12-31,added
"
        )
    );
    assert_eq!(
        query_cells(
            "SELECT from_commit IS NULL, from_commit_date, diff_type FROM diff_gauge
             WHERE to_commit_date < '1800-01-01'"
        ),
        "true,,added false,1763-01-01,removed"
    );
}

#[test]
fn log_table_has_dolt_columns() {
    let head = REPOSITORY.0.head().unwrap();
    let author = &head.revision().unwrap().author;
    assert_eq!(
        query_csv("SELECT * FROM dolt_log LIMIT 1"),
        format!(
            "commit_hash,committer,email,date,message\n{},{},{},2000-03-18,Observations of 2000-03-18\n",
            get_commit_id("2000-03-18", "main"),
            author.name,
            author.email
        )
    );
    assert_eq!(query_cells("SELECT count(*) FROM log WHERE year(date) = 1763"), "40");
}

#[test]
fn revisions_and_their_changes_are_tables() {
    assert_eq!(
        query_cells("SELECT message, days_changed FROM revisions WHERE time > '1600-01-01'"),
        "Move a decimal point,1 Read the instruments,300"
    );
    let changes =
        "SELECT date, station, from_value, to_value FROM changes('gauge', 'main~1', 'main')";
    assert_eq!(query_cells(changes), "2000-01-01,D,4.0,0.4");
    assert_eq!(query_cells(&format!("{changes} WHERE date < '2000-01-01'")), "");
    assert_eq!(query_cells("SELECT count(corrected_value) FROM corrections"), "0");
    assert_fails("SELECT * FROM changes('gauge')", "two revisions");
}

#[test]
fn tables_are_listed_and_described() {
    assert!(query_cells("show tables").starts_with("gauge,daily,1763-01-01,2000-03-18,8,mm rain,"));
    assert_eq!(query_cells("DESCRIBE gauge"), "station,text, value,double,mm");
    assert_eq!(
        query_cells("SHOW COLUMNS FROM `gauge`"),
        query_cells("DESC gauge AS OF '1763-01-01'")
    );
    for name in create_session().table_names() {
        assert!(!query_cells(&format!("DESCRIBE {name}")).is_empty());
    }
    assert_fails("SELECT * FROM dolt_history_tmp", "nearest: temp");
    assert_fails("SELECT * FROM guage", "nearest: gauge");
    assert_fails("SELECT valeu FROM gauge", "nearest: value");
    assert_fails("SELECT * FROM history_stations", "reference table");
}

#[test]
fn dates_compare_with_dates_and_times_of_any_year() {
    let days = |condition: &str| {
        query_cells(&format!(
            "SELECT DISTINCT commit_date FROM history_gauge WHERE {condition} ORDER BY 1"
        ))
    };
    for condition in [
        "commit_date = '1763-01-01'",
        "commit_date = '1763-01-01 00:00:00'",
        "commit_date < '1763-01-01 12:00'",
        "commit_date < TIMESTAMP '1763-01-01 00:00:01'",
        "commit_date BETWEEN '1500-01-01 06:00:00' AND DATE '1800-01-01'",
        "commit_date IN ('1763-01-01T00:00:00', '2000-01-01 12:00:00')",
        "CASE commit_date WHEN '1763-01-01' THEN true WHEN '2000-01-01 12:00:00' THEN true END",
        "year(commit_date) = 1763 AND month(commit_date) = 1 AND day(commit_date) = 1",
        "commit_date + INTERVAL 1 DAY = '1763-01-02'",
    ] {
        assert_eq!(days(condition), "1763-01-01", "{condition}");
    }
    assert_eq!(days("commit_date >= '2000-01-01 00:00:01'"), "2000-03-18");
    assert_eq!(days("commit_date > '9999-12-31 23:59:59' OR commit_date > now()"), "");
    assert_fails("SELECT * FROM history_gauge WHERE commit_date >= 2000-01-01", "quote it");
}

#[test]
fn columns_are_named_as_written_and_division_is_true() {
    assert_eq!(
        query_csv("SELECT count(*), 7 / 2, year(max(commit_date)) FROM history_gauge"),
        "count(*),7 / 2,year(max(commit_date))\n8,3.5,2000\n"
    );
    assert_eq!(query_cells("SELECT median(n) FROM (VALUES (1), (2)) AS numbers(n)"), "1.5");
    assert_eq!(
        query_csv("SELECT * FROM gauge a, gauge b"),
        "station,value,station_1,value_1\nA,32.2,A,32.2\n"
    );
}

#[test]
fn write_statement_is_rejected_with_its_kind() {
    use daybook_sql::WriteKind::{Copy, Delete, Insert, Update};
    for (sql, expected) in [
        ("INSERT INTO gauge VALUES ('A', 1)", Insert),
        ("update gauge set value = 1", Update),
        ("SELECT 1; DELETE FROM gauge", Delete),
        ("COPY gauge TO 'out.csv'", Copy),
        ("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'in.csv'", Insert),
    ] {
        let error = Statement::parse_all(sql).err();
        assert!(
            matches!(error, Some(daybook_sql::Error::ReadOnly { kind, .. }) if kind == expected),
            "{sql}"
        );
    }
    assert_fails("SELECT * INTO kept FROM gauge", "SQL only reads");
    assert_fails("EXPLAIN ANALYZE COPY gauge TO 'out.csv'", "the statements are");
    assert_fails("SET datafusion.execution.batch_size = 1", "the statements are");
}

#[test]
fn scripts_split_at_semicolons_outside_quotes() {
    assert_eq!(Statement::parse_all("\u{feff}SELECT ';';; -- one;\n SELECT 2;").unwrap().len(), 2);
    assert_fails("SELECT 1;\nSELECT 2 +)", "Line: 2");
    assert!(is_complete("SELECT 1; -- done"));
    assert!(!is_complete("SELECT 1") && !is_complete("SELECT ';"));
}

#[test]
fn empty_repository_has_empty_log() {
    let directory = tempfile::tempdir().unwrap();
    let repository = Repository::init(&directory).unwrap();
    let head = repository.head().unwrap();
    let session = Session::new(repository, head, Options::default()).unwrap();
    assert_eq!(
        format_results(query_results(&session, "SELECT count(*) FROM log"), Format::Csv),
        "count(*)\n0\n"
    );
}
