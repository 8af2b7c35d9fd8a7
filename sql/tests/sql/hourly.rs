//! Skipping hours by their day's extremes.

use daybook_results::Format;
use daybook_sql::{Options, Session};
use daybook_store::{
    Action, Cadence, Changes, Column, Day, DayRange, Derivation, Error, Fix, Function, Kind, NULL,
    Repository, Schema, Value,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixture::{format_results, query_results};

const UNLIMITED: i64 = 500;
const STATION_COUNT: i64 = 6;
const DAY_COUNT: i32 = 30;
/// The indexes of `min` and `max`.
const EXTREMES: [usize; 2] = [25, 26];

fn get_day(index: i32) -> Day {
    "2020-01-01".parse::<Day>().unwrap().plus(index)
}

/// Imports random hours into `h`, then corrects random hours and extremes.
fn create_repository(directory: &tempfile::TempDir, rng: &mut StdRng) -> Repository {
    let excluded = rng.random_bool(0.5).then_some(UNLIMITED);
    let mut columns = vec![Column::new("station", Kind::Integer)];
    columns.extend((0..24).map(|hour| Column::new(format!("hour{hour}"), Kind::Integer)));
    columns.extend([("min", Function::Lowest), ("max", Function::Highest)].map(
        |(name, function)| {
            let rule = Derivation { function, inputs: 1..25, excluded };
            Column::new(name, Kind::Integer).derived(rule).summarised()
        },
    ));
    let schema = Schema::new(columns, 1, 4).unwrap();
    let mut create_row = |station| {
        let (mut row, level) = ([NULL; 27], rng.random_range(-100..100));
        let hours: Vec<_> = (0..rng.random_range(1..5))
            .map(|_| match rng.random_range(0..50) {
                0 => (rng.random_range(1..25), UNLIMITED),
                _ => (rng.random_range(1..25), level + rng.random_range(-5..5)),
            })
            .collect();
        row[0] = station;
        schema.set_cells(&mut row, &hours);
        row.map(|cell| if cell == NULL { Value::Null } else { Value::Number(cell) })
    };
    let days: Vec<_> = (0..DAY_COUNT).map(get_day).collect();
    let rows: Vec<Vec<_>> =
        days.iter().map(|_| (0..STATION_COUNT).map(&mut create_row).collect()).collect();

    let repository = Repository::init(directory).unwrap();
    let transaction = repository.begin().unwrap();
    transaction.ensure_table("h", Cadence::Daily, &schema).unwrap();
    let get_changes = |day| Changes::upsert(schema.rows(&rows[days.binary_search(&day).unwrap()]));
    transaction.edit_days("h", &days, |day, _| Ok::<_, Error>(get_changes(day))).unwrap();
    transaction.commit("Import").unwrap();
    for day in [0, 1, 7, rng.random_range(0..DAY_COUNT), DAY_COUNT - 1] {
        let (hour, value) = (rng.random_range(1..25), rng.random_range(-200..200));
        let changes = [hour, EXTREMES[0], EXTREMES[1]].into_iter().zip([value, 0, 0]);
        let changes = changes.map(|(column, cell)| (column, Value::Number(cell)));
        let action = Action::Set(changes.take(rng.random_range(1..=3)).collect());
        let key = vec![Value::Number(rng.random_range(0..STATION_COUNT))];
        let transaction = repository.begin().unwrap();
        let fix = Fix::new(DayRange::only(get_day(day)), key, action);
        transaction.correct("h", &[fix], "Correct").unwrap();
        transaction.commit("Correct").unwrap();
    }
    repository
}

fn query_csv(repository: &Repository, pushdown: bool, sql: &str) -> String {
    let options = Options { pushdown, ..Options::default() };
    let session = Session::new(repository.clone(), repository.head().unwrap(), options).unwrap();
    format_results(query_results(&session, sql), Format::Csv)
}

#[test]
fn value_filters_and_rankings_equal_those_of_a_full_scan() {
    for seed in 0..6 {
        let (directory, mut rng) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let repository = create_repository(&directory, &mut rng);
        for _ in 0..20 {
            let (value, day) = (rng.random_range(-130..130), get_day(rng.random_range(0..9)));
            let conditions = [
                "true".to_owned(),
                format!("value > {value}"),
                format!("value <= {value}"),
                format!("value BETWEEN {value} AND {value} + 30"),
                format!("value = {UNLIMITED}"),
                format!("station = 1 AND time >= '{day} 12:00'"),
                format!("value < {value} AND time < '{day} 12:00'"),
            ];
            let source = format!("hourly_h WHERE {}", conditions[rng.random_range(0..7)]);
            let order = ["ASC", "DESC"][rng.random_range(0..2)];
            let limit = [1, 3, 20, 5000][rng.random_range(0..4)];
            for sql in [
                format!(
                    "SELECT * FROM {source} ORDER BY value {order}, time, station LIMIT {limit}"
                ),
                format!("SELECT count(*), min(value), max(value), max(time) FROM {source}"),
            ] {
                let [actual, expected] = [true, false].map(|on| query_csv(&repository, on, &sql));
                assert_eq!(actual, expected, "seed {seed}: {sql}");
            }
        }
    }
}

#[test]
fn ranking_reaches_the_scan() {
    let directory = tempfile::tempdir().unwrap();
    let repository = create_repository(&directory, &mut StdRng::seed_from_u64(0));
    let plan =
        query_csv(&repository, true, "EXPLAIN SELECT * FROM hourly_h ORDER BY value LIMIT 3");
    assert!(plan.contains("the best 3 hours of h"), "{plan}");
}
