//! Scans, rankings and comparisons, against the same done plainly on a model.

use std::collections::BTreeSet;
use std::ops::Bound;

use daybook_store::*;
use rand::prelude::*;

use crate::disk::Disk;
use crate::model::*;

fn random_query(spec: &TableSpec, rng: &mut StdRng) -> Query {
    let station = |rng: &mut StdRng| spec.station(rng.random_range(0..spec.stations + 2));
    let keys = match rng.random_range(0..5) {
        0 => KeyFilter::of([station(rng)]),
        1 => KeyFilter::of((0..40).map(|_| station(rng))),
        2 => KeyFilter::range(Bound::Excluded(station(rng)), Bound::Included(station(rng))),
        3 => KeyFilter::prefix("S3"),
        _ => KeyFilter::all(),
    };
    let from = day(rng.random_range(-4..spec.days / 2));
    let days = DayRange { from, to: from.plus(rng.random_range(0..spec.days as i32)) };
    let width = spec.schema.columns().len();
    let columns = (0..rng.random_range(1..6)).map(|_| rng.random_range(0..width)).collect();
    let low = rng.random_range(-50..30);
    let bounds =
        [spec.value_column(), width - 4].map(|column| Bounds { column, low, high: low + 60 });
    Query {
        days: if rng.random() { days } else { DayRange::ALL },
        keys,
        columns: rng.random_bool(0.7).then_some(columns),
        bounds: bounds.into_iter().filter(|_| rng.random_bool(0.3)).collect(),
    }
}

fn filter_model(model: &Model, query: &Query) -> Vec<(Day, Row)> {
    let mut rows = flatten(model);
    rows.retain(|(day, row)| {
        let within =
            |b: &Bounds| matches!(row[b.column], Value::Number(n) if b.low <= n && n <= b.high);
        query.days.contains(*day) && query.keys.contains(&row[0]) && query.bounds.iter().all(within)
    });
    rows
}

fn project(rows: Vec<(Day, Row)>, query: &Query) -> Vec<(Day, Row)> {
    let Some(columns) = &query.columns else { return rows };
    rows.iter()
        .map(|(day, row)| (*day, columns.iter().map(|&c| row[c].clone()).collect()))
        .collect()
}

#[test]
fn scan_returns_selected_rows_and_columns() {
    for seed in 0..8 {
        let (_dir, repo, spec, model, mut rng) = random_table(seed);
        let snapshot = repo.head().unwrap();
        for _ in 0..25 {
            let query = random_query(&spec, &mut rng);
            let expected = project(filter_model(&model, &query), &query);
            assert_rows(&scan(&snapshot, &query).unwrap(), &expected, seed);
            let no_columns = Query { columns: Some(Vec::new()), ..query };
            let batches = snapshot.table(TABLE).unwrap().scan(&no_columns).unwrap();
            assert_eq!(batches.map(|batch| batch.unwrap().len).sum::<usize>(), expected.len());
        }
    }
}

#[test]
fn rankings_equal_a_sort_of_all_rows() {
    for seed in 0..8 {
        let (_dir, repo, spec, model, mut rng) = random_table(seed);
        let table = repo.head().unwrap().table(TABLE).unwrap();
        for _ in 0..25 {
            let query = random_query(&spec, &mut rng);
            let numeric = spec.schema.kinds().enumerate().filter(|(_, kind)| *kind != Kind::Text);
            let (any, _) = numeric.choose(&mut rng).unwrap();
            let ranking = Ranking {
                column: if rng.random() { spec.value_column() } else { any },
                limit: *[0, 1, 7, 300].choose(&mut rng).unwrap(),
                lowest: rng.random(),
                per_key: rng.random(),
            };
            let mut expected = filter_model(&model, &query);
            expected.retain(|(_, row)| row[ranking.column] != Value::Null);
            let sign = if ranking.lowest { 1 } else { -1 };
            expected.sort_by_key(|(_, row)| sign * row[ranking.column].cell());
            let mut seen = BTreeSet::new();
            expected.retain(|(_, row)| !ranking.per_key || seen.insert(row[0].clone()));
            expected.truncate(ranking.limit);
            let actual = to_dated_rows(&table.top(&query, ranking).unwrap());
            assert_rows(&actual, &project(expected, &query), seed);
        }
    }
}

type Difference = (Option<Row>, Option<Row>);

fn run_diff(from: &Partition, to: &Partition, keys: &KeyFilter) -> Vec<Difference> {
    let mut actual = Vec::new();
    for batch in from.diff(to, keys).unwrap() {
        let DiffBatch { changes, from, to } = batch.unwrap();
        actual.extend(changes.iter().enumerate().map(|(row, &change)| {
            (
                (change != Change::Added).then(|| from.row(row)),
                (change != Change::Removed).then(|| to.row(row)),
            )
        }));
    }
    actual
}

fn diff_model(from: (&Model, Day), to: (&Model, Day), keys: &KeyFilter) -> Vec<Difference> {
    let [from, to] = [from, to].map(|(model, day)| model.get(&day).cloned().unwrap_or_default());
    let all: BTreeSet<_> =
        from.keys().chain(to.keys()).filter(|key| keys.contains(&key[0])).collect();
    let pairs = all.into_iter().map(|key| (from.get(key).cloned(), to.get(key).cloned()));
    pairs.filter(|(old, new)| old != new).collect()
}

#[test]
fn diffs_between_days_and_revisions_match_the_model() {
    for seed in 0..8 {
        let (_dir, repo, spec, old, mut rng) = random_table(seed);
        let before = repo.head().unwrap().table(TABLE).unwrap();
        for _ in 0..6 {
            let [a, b] = [(); 2].map(|()| day(rng.random_range(-4..spec.days - 3)));
            let keys = random_query(&spec, &mut rng).keys;
            let actual = run_diff(&before.on(a).unwrap(), &before.on(b).unwrap(), &keys);
            assert_rows(&actual, &diff_model((&old, a), (&old, b), &keys), seed);
        }

        let (edits, mut new) = (spec.edits(&old, &mut rng), old.clone());
        apply(&mut new, &edits);
        write(&repo, &spec.schema, &edits).unwrap();
        let after = repo.head().unwrap().table(TABLE).unwrap();
        let partitions = before.changed_partitions(&after, DayRange::ALL).unwrap();
        let changed = edits.keys().copied().filter(|day| old.get(day) != new.get(day));
        assert!(
            partitions.iter().filter_map(|(partition, _)| partition.day()).eq(changed),
            "seed {seed}"
        );
        for (from, to) in partitions {
            let (day, all) = (from.day().unwrap(), KeyFilter::all());
            assert_rows(
                &run_diff(&from, &to, &all),
                &diff_model((&old, day), (&new, day), &all),
                seed,
            );
        }
    }
}

#[test]
fn scan_and_diff_cover_multi_batch_partitions() {
    let (_dir, repo) = repository();
    let columns = vec![Column::new("key", Kind::Text), Column::new("value", Kind::Integer)];
    let schema = Schema::new(columns, 1, 128).unwrap();
    let rows = |step: usize| {
        let row = |key: i64| vec![format!("{key:05}").into(), (key % 4 * step as i64).into()];
        (0..60_000).step_by(step).map(|key| (row(key)[..1].to_vec(), row(key))).collect()
    };
    let model = Model::from([(day(0), rows(2)), (day(1), rows(3))]);
    write(&repo, &schema, &as_edits(&model)).unwrap();
    let snapshot = repo.head().unwrap();
    assert_rows(&scan(&snapshot, &Query::default()).unwrap(), &flatten(&model), 0);
    let [from, to] = [0, 1].map(|number| snapshot.table(TABLE).unwrap().on(day(number)).unwrap());
    let expected = diff_model((&model, day(0)), (&model, day(1)), &KeyFilter::all());
    assert_rows(&run_diff(&from, &to, &KeyFilter::all()), &expected, 0);
}

/// One station's history once waited for two round trips a day, one after another.
#[test]
fn remote_reads_run_concurrently() {
    let local = Disk::default();
    write(&local.init(), &numbers(), &put(1..25, 0..6000, 0)).unwrap();
    let history = |table: &Table| {
        let query = Query { keys: KeyFilter::of(["000700"]), ..Query::default() };
        table.scan(&query).unwrap().into_rows().unwrap().to_values()
    };
    let top = |table: &Table| {
        let ranking = Ranking { column: 1, limit: 30, lowest: false, per_key: false };
        table.top(&Query::default(), ranking).unwrap().rows.to_values()
    };
    let table = |disk: &Disk| disk.repository().unwrap().head().unwrap().table(TABLE).unwrap();
    let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for read in [history, top] {
        let remote = Disk::with(&local.files());
        remote.make_remote();
        assert_rows(&one_core.install(|| read(&table(&remote))), &read(&table(&local)), 0);
        assert!(remote.max_concurrent_reads() > 3, "{}", remote.max_concurrent_reads());
    }
}

#[test]
fn iter_commits_equals_commits() {
    let (_dir, repo) = repository();
    write(&repo, &numbers(), &put((0..9000).step_by(3), 0..1, 0)).unwrap();
    let (snapshot, mut rng) = (repo.head().unwrap(), StdRng::seed_from_u64(1));
    let (mut commits, mut from) = (snapshot.iter_commits(), -10);
    while from < 9100 {
        let days = DayRange { from: day(from), to: day(from + rng.random_range(0..900)) };
        assert_eq!(commits.during(days).unwrap(), snapshot.commits(days).unwrap());
        from += rng.random_range(0..200);
    }
}
