//! A tiny repository with NULLs, gaps and many equal values, and its copy in DuckDB.

use std::sync::LazyLock;

use daybook_results::read::{self, Selection};
use daybook_sql::{Options, Session};
use daybook_store::{
    Cadence, Changes, Column, Day, DayRange, Error, Kind, Repository, Schema, Transaction, Value,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use super::duckdb::DuckDb;
use crate::fixture::TENTHS;

pub const STATIONS: [&str; 6] = ["AU1", "AU2", "GM1", "US1", "US2", "ZZ9"];
pub const DAYS: [&str; 10] = [
    "1763-01-31",
    "1969-12-30",
    "1969-12-31",
    "1970-01-01",
    "1970-01-02",
    "2000-02-27",
    "2000-02-28",
    "2000-02-29",
    "2000-03-01",
    "2000-03-05",
];

/// The tables that Daybook derives, computed by DuckDB from the exported rows.
const DERIVED_TABLES: &str = "
    CREATE TABLE t AS SELECT station, value, n, ok, flag FROM history_t WHERE commit_date = '2000-03-05';
    CREATE TABLE hourly_h AS
        SELECT station, commit_date + INTERVAL (hour[5:]::INT) HOUR AS time, value
        FROM (UNPIVOT history_h ON COLUMNS('^hour') INTO NAME hour VALUE value);
    CREATE TABLE changes_t AS
        SELECT station, commit_date AS date, old.value AS from_value, new.value AS to_value
        FROM old_history_t old FULL JOIN history_t new USING (station, commit_date)
        WHERE (old.station, old.value, old.n, old.ok, old.flag)
              IS DISTINCT FROM (new.station, new.value, new.n, new.ok, new.flag)";

static REPOSITORY: LazyLock<(Repository, TempDir)> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let repository = Repository::init(&directory).unwrap();
    import_tables(&repository).unwrap();
    (repository, directory)
});

/// `t` and `p` are daily, `h` is hourly and `s` is a reference table. A second revision changes `t`.
fn import_tables(repository: &Repository) -> Result<(), Error> {
    let create_schema = |columns: Vec<Column>| {
        Schema::new([vec![Column::new("station", Kind::Text)], columns].concat(), 1, 4)
    };
    let value = || Column::new("value", TENTHS).with_unit("mm").summarised();
    let t = create_schema(vec![
        value(),
        Column::new("n", Kind::Integer).summarised(),
        Column::new("ok", Kind::Boolean),
        Column::new("flag", Kind::Text),
    ])?;
    let p = create_schema(vec![value(), Column::new("m", Kind::Integer)])?;
    let h =
        create_schema((0..24).map(|hour| Column::new(format!("hour{hour}"), TENTHS)).collect())?;
    let s = create_schema(vec![Column::new("name", Kind::Text), Column::new("height", TENTHS)])?;

    let transaction = repository.begin()?;
    write_days(&transaction, "t", &t, &DAYS, 1, 0.85)?;
    write_days(&transaction, "p", &p, &DAYS[1..], 2, 0.85)?;
    write_days(&transaction, "h", &h, &[DAYS[0], DAYS[2], DAYS[3], DAYS[7]], 3, 0.15)?;
    transaction.ensure_table("s", Cadence::Reference, &s)?;
    transaction.edit_reference("s", |_| {
        let mut rng = StdRng::seed_from_u64(4);
        let rows: Vec<_> =
            STATIONS[1..].iter().map(|key| create_row(&mut rng, &s, key, 0.8)).collect();
        Ok::<_, Error>(Changes::upsert(s.rows(&rows)))
    })?;
    transaction.commit("Import")?;
    let transaction = repository.begin()?;
    write_days(&transaction, "t", &t, &DAYS[5..8], 5, 0.85)?;
    transaction.commit("Import again").map(drop)
}

fn write_days(
    transaction: &Transaction,
    table: &str,
    schema: &Schema,
    days: &[&str],
    seed: u64,
    fill_rate: f64,
) -> Result<(), Error> {
    transaction.ensure_table(table, Cadence::Daily, schema)?;
    let days: Vec<Day> = days.iter().map(|day| day.parse().unwrap()).collect();
    transaction.edit_days(table, &days, |day, _| {
        let mut rng =
            StdRng::seed_from_u64((day.number() as u64).wrapping_mul(10).wrapping_add(seed));
        let mut rows = Vec::new();
        for key in &STATIONS[..5] {
            if rng.random_bool(0.7) {
                rows.push(create_row(&mut rng, schema, key, fill_rate));
            }
        }
        Ok::<_, Error>(Changes::upsert(schema.rows(&rows)))
    })?;
    Ok(())
}

fn create_row(
    rng: &mut StdRng,
    schema: &Schema,
    key: &'static str,
    fill_rate: f64,
) -> Vec<Value<'static>> {
    let create_cell = |column: &Column| match column.kind {
        _ if !rng.random_bool(fill_rate) => Value::Null,
        Kind::Text => ["a", "Ab", "b_c", "US1"][rng.random_range(0..4)].into(),
        Kind::Boolean => Value::Number(rng.random_range(0..2)),
        Kind::Integer => Value::Number(rng.random_range(-3..6)),
        _ => Value::Number([0, 0, 0, 1, 2, 3, 7, 10, 25, 322, -1, -15][rng.random_range(0..12)]),
    };
    [key.into()].into_iter().chain(schema.columns()[1..].iter().map(create_cell)).collect()
}

pub fn create_session(pushdown: bool) -> Session {
    let repository = REPOSITORY.0.clone();
    let head = repository.head().unwrap();
    Session::new(repository, head, Options { pushdown, ..Options::default() }).unwrap()
}

pub fn start_duckdb() -> Option<DuckDb> {
    let (mut duckdb, directory) = (DuckDb::start()?, TempDir::new().unwrap());
    let [old, head] = ["main~1", "main"].map(|revision| REPOSITORY.0.at(revision).unwrap());
    let all = Selection::default();
    for (name, results) in [
        ("history_t", read::history(&head, "t", DayRange::ALL, &all)),
        ("old_history_t", read::history(&old, "t", DayRange::ALL, &all)),
        ("history_p", read::history(&head, "p", DayRange::ALL, &all)),
        ("history_h", read::history(&head, "h", DayRange::ALL, &all)),
        ("s", read::show(&head, "s", Day::MAX, &all)),
    ] {
        duckdb.load_table(name, results.unwrap(), directory.path());
    }
    duckdb.query(DERIVED_TABLES).unwrap();
    Some(duckdb)
}
