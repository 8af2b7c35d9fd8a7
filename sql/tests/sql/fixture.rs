//! One repository that all tests read, and ways to look at results.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use daybook_results::{Format, Results, Writer};
use daybook_sql::{Options, Session};
use daybook_store::{
    Cadence, Changes, Column, Day, Derivation, Error, Function, Kind, Repository, Schema, Value,
    float_to_cell,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub const TENTHS: Kind = Kind::Decimal { scale: 1 };
pub const STATIONS: usize = 24;

pub fn get_station_id(number: usize) -> String {
    format!("{}{:03}", ["AU", "GM", "US"][number % 3], number)
}

/// Runs of days in 1763, around 1970, and around 2000: enough for several parts of a scan.
pub fn list_days() -> Vec<Day> {
    let run = |first: &str, length| {
        let first: Day = first.parse().unwrap();
        (0..length).map(move |ahead| first.plus(ahead))
    };
    run("1763-01-01", 40).chain(run("1969-12-01", 60)).chain(run("1999-09-01", 200)).collect()
}

/// It lives for as long as the tests do, so its directory is one that `cargo clean` removes.
pub static REPOSITORY: LazyLock<(Repository, tempfile::TempDir)> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let repository = Repository::init(&directory).unwrap();
    import(&repository).unwrap();
    (repository, directory)
});

/// `temp` has a computed column, `rain` has gaps and text, and `gauge` has only eight rows.
/// A second revision changes `gauge` on 2000-01-01.
fn import(repository: &Repository) -> Result<(), Error> {
    let key = || Column::new("station", Kind::Text);
    let of_hours = |function| Derivation { function, inputs: 1..3, excluded: None };
    let temp = vec![
        key(),
        Column::new("hour0", TENTHS),
        Column::new("hour1", TENTHS),
        Column::new("avg", Kind::Float).derived(of_hours(Function::Mean)),
        Column::new("max", TENTHS).with_unit("°C").summarised(),
    ];
    let rain = vec![
        key(),
        Column::new("value", Kind::Decimal { scale: 2 }).summarised(),
        Column::new("hours", Kind::Integer).summarised(),
        Column::new("flag", Kind::Text),
    ];
    let gauge = vec![key(), Column::new("value", TENTHS).with_unit("mm").summarised()];
    let stations = vec![key(), Column::new("name", Kind::Text), Column::new("height", Kind::Float)];
    let [temp, rain, gauge, stations] =
        [temp, rain, gauge, stations].map(|columns| Schema::new(columns, 1, 8).unwrap());

    let tx = repository.begin()?;
    for (name, schema, gaps) in [("temp", &temp, 0.1), ("rain", &rain, 0.5)] {
        tx.ensure_table(name, Cadence::Daily, schema)?;
        let days: Vec<_> =
            list_days().into_iter().filter(|day| name == "temp" || day.number() % 7 != 0).collect();
        tx.edit_days(name, &days, |day, _| {
            let mut rng =
                StdRng::seed_from_u64(day.number() as u64 ^ schema.columns().len() as u64);
            let mut rows = Vec::new();
            for number in 0..STATIONS {
                let mut cell = |low, high| {
                    Value::from(rng.random_bool(0.9).then(|| rng.random_range::<i64, _>(low..high)))
                };
                let mut row = vec![get_station_id(number).into()];
                if name == "temp" {
                    row.extend([cell(-300, 400), cell(-300, 400), Value::Null, cell(-100, 400)]);
                } else {
                    row.extend([cell(0, 3000), cell(0, 25)]);
                    row.push([None, Some("T"), Some("D")][rng.random_range(0..3)].into());
                }
                rows.extend((!rng.random_bool(gaps)).then_some(row));
            }
            Ok::<_, Error>(Changes::upsert(schema.rows(&rows).sorted(1)))
        })?;
    }
    tx.ensure_table("stations", Cadence::Reference, &stations)?;
    tx.edit_reference("stations", |_| {
        let row = |number: usize| {
            let name = format!("PLACE {number}, {}", ["NY US", "CA US", "GM", "AU"][number % 4]);
            let height = Value::Number(float_to_cell(number as f64 * 10.1 - 20.2));
            [get_station_id(number).into(), name.into(), height]
        };
        let rows: Vec<_> = (2..STATIONS + 2).map(row).collect();
        Ok::<_, Error>(Changes::upsert(stations.rows(&rows).sorted(1)))
    })?;

    let read = |tx: &daybook_store::Transaction, day: &str, readings: &[(&str, i64)]| {
        let rows: Vec<_> = readings.iter().map(|&(key, cell)| [key.into(), cell.into()]).collect();
        tx.edit_days("gauge", &[day.parse()?], |_, _| {
            Ok::<_, Error>(Changes::upsert(gauge.rows(&rows)))
        })
        .map(drop)
    };
    tx.ensure_table("gauge", Cadence::Daily, &gauge)?;
    read(&tx, "1763-01-01", &[("A", 5)])?;
    read(&tx, "1999-12-31", &[("A", 10), ("B", 20), ("C", 7)])?;
    read(&tx, "2000-01-01", &[("B", 25), ("C", 7), ("D", 40)])?;
    read(&tx, "2000-03-18", &[("A", 322)])?;
    tx.commit("Read the instruments")?;
    let tx = repository.begin()?;
    read(&tx, "2000-01-01", &[("D", 4)])?;
    tx.commit("Move a decimal point").map(drop)
}

pub fn create_session_with(options: Options) -> Session {
    let repository = REPOSITORY.0.clone();
    Session::new(repository.clone(), repository.head().unwrap(), options).unwrap()
}

pub fn create_session() -> Session {
    create_session_with(Options::default())
}

#[track_caller]
pub fn query_results(session: &Session, sql: &str) -> Results {
    session.query(sql).unwrap_or_else(|error| panic!("{sql}\n{error}")).results
}

pub fn format_results(results: Results, format: Format) -> String {
    let mut bytes = Vec::new();
    Writer::new(format).write(results, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[track_caller]
pub fn query_csv(sql: &str) -> String {
    format_results(query_results(&create_session(), sql), Format::Csv)
}

/// The lines after the header, with a space between them.
#[track_caller]
pub fn query_cells(sql: &str) -> String {
    query_csv(sql).lines().skip(1).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_fails(sql: &str, part: &str) {
    let error = create_session().query(sql).expect_err(sql).to_string();
    assert!(error.contains(part), "{sql:.200}\nexpected {part:?} in: {error}");
}

/// Rows in a form that ignores their order, and the order in which floats were added up.
pub fn normalize_rows(rows: &serde_json::Value) -> Vec<BTreeMap<String, String>> {
    let cell = |(name, value): (&String, &serde_json::Value)| {
        // The offset keeps short decimals away from the edge between two roundings.
        let number = value.as_f64().map(|number| format!("{:.5}", number + 1.234e-7));
        (name.clone(), number.unwrap_or_else(|| value.to_string()))
    };
    let rows = rows.as_array().unwrap().iter();
    let mut rows: Vec<_> =
        rows.map(|row| row.as_object().unwrap().iter().map(cell).collect()).collect();
    rows.sort();
    rows
}

#[track_caller]
pub fn query_rows(session: &Session, sql: &str) -> Vec<BTreeMap<String, String>> {
    normalize_rows(
        &serde_json::from_str(&format_results(query_results(session, sql), Format::Json)).unwrap(),
    )
}
