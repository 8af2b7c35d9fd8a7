//! The station index changes no result, and saves reads.

use std::ops::{Bound, Range};

use daybook_store::*;
use rand::prelude::*;

use crate::disk::{Disk, Fault, Files};
use crate::model::*;
use crate::sharing::{create_clone, set};

const STATION_COUNT: i64 = 20;
/// They straddle 1970, where a period of segments ends.
const DAYS: Range<i64> = -700..800;

fn is_index_file(name: &str) -> bool {
    name.ends_with(".index")
}

fn list_index_files(disk: &Disk) -> Vec<String> {
    disk.files().into_keys().filter(|name| is_index_file(name)).collect()
}

fn remove_index_files(mut files: Files) -> Files {
    files.retain(|name, _| !is_index_file(name));
    files
}

fn update_index(repo: &Repository) -> usize {
    repo.update_index(IndexOptions::default()).unwrap()
}

/// A repository with the table of [`numbers`], and no index yet.
fn create_disk(days: Range<i64>) -> (Disk, Repository) {
    let disk = Disk::default();
    let repo = disk.init();
    set(&repo, days, 0..STATION_COUNT, 0);
    (disk, repo)
}

fn build_station_query() -> Query {
    Query { keys: KeyFilter::of(["000007"]), ..Query::default() }
}

/// Returns the rows of `query` at `revision`, and the bytes read for them.
fn measure_scan(disk: &Disk, revision: &str, query: &Query) -> (Vec<(Day, Row)>, usize) {
    let (snapshot, before) = (disk.repository().unwrap().at(revision).unwrap(), disk.bytes_read());
    (scan(&snapshot, query).unwrap(), disk.bytes_read() - before)
}

#[track_caller]
fn assert_reads_index(disk: &Disk, query: &Query) {
    let (rows, bytes) = measure_scan(disk, "main", query);
    let (expected, tree_bytes) =
        measure_scan(&Disk::with(&remove_index_files(disk.files())), "main", query);
    assert_rows(&rows, &expected, 0);
    assert!(
        !rows.is_empty() && 2 * bytes < tree_bytes,
        "{bytes} bytes, and {tree_bytes} without the index"
    );
}

/// Checks that `indexed` gives by key what `plain` gives by day.
#[track_caller]
fn assert_key_order_matches(indexed: &Snapshot, plain: &Snapshot, query: &Query, seed: u64) {
    let keys = scan(plain, &Query { columns: Some(vec![0]), ..query.clone() }).unwrap();
    let mut expected = Vec::from_iter(keys.into_iter().zip(scan(plain, query).unwrap()));
    expected.sort_by(|((_, a), _), ((_, b), _)| a.cmp(b));
    let mut rows = Vec::new();
    for part in indexed.table(TABLE).unwrap().split_by_key(query, 9000).unwrap() {
        for batch in part.read().unwrap() {
            rows.extend(to_dated_rows(&batch));
        }
    }
    assert_rows(&rows, &Vec::from_iter(expected.into_iter().map(|(_, row)| row)), seed);
}

fn generate_edits(spec: &TableSpec, days: Range<i64>, density: f64, rng: &mut StdRng) -> Edits {
    let mut edits = Edits::new();
    for (number, station) in days.flat_map(|day| (0..STATION_COUNT).map(move |it| (day, it))) {
        if rng.random_bool(density) {
            let row = spec.row(station, rng);
            let key = row[..spec.schema.key_len()].to_vec();
            edits.entry(day(number)).or_default().insert(key, rng.random_bool(0.97).then_some(row));
        }
    }
    edits
}

fn generate_query(spec: &TableSpec, schema: &Schema, rng: &mut StdRng) -> Query {
    let mut pick_station = || spec.station(rng.random_range(0..=STATION_COUNT));
    let [first, second, third] = [(); 3].map(|()| pick_station());
    let keys = match rng.random_range(0..4) {
        0 => KeyFilter::of([first, second, third]),
        1 => KeyFilter::range(Bound::Included(first), Bound::Included(second)),
        _ => KeyFilter::of([first]),
    };
    let from = rng.random_range(DAYS.start - 300..DAYS.end);
    let days = DayRange { from: day(from), to: day(from + rng.random_range(0..1500)) };
    let columns = (0..rng.random_range(0..5)).map(|_| rng.random_range(0..schema.columns().len()));
    let columns = Vec::from_iter(columns);
    let columns = rng.random_bool(0.7).then_some(columns);
    // With a key of two columns, this is its second.
    let bounds = Bounds { column: 1, low: rng.random_range(-40..3), high: rng.random_range(0..60) };
    Query {
        keys,
        days: if rng.random() { days } else { DayRange::ALL },
        columns,
        bounds: Vec::from_iter(rng.random_bool(0.3).then_some(bounds)),
    }
}

fn apply_random_operation(repo: &Repository, spec: &TableSpec, rng: &mut StdRng) {
    let schema = repo.head().unwrap().table(TABLE).unwrap().schema().clone();
    let write_days = |days: Range<i64>, density, rng: &mut StdRng| {
        let mut edits = generate_edits(spec, days, density, rng);
        let rows = edits.values_mut().flat_map(|rows| rows.values_mut()).flatten();
        rows.for_each(|row| row.resize(schema.columns().len(), Value::Null));
        write(repo, &schema, &edits).unwrap();
    };
    let start = rng.random_range(DAYS);
    let run_transaction = |edit: &dyn Fn(&Transaction)| {
        let transaction = repo.begin().unwrap();
        edit(&transaction);
        transaction.commit("Change").unwrap();
    };
    match rng.random_range(0..8) {
        0 => write_days(start..start + 20, 0.5, rng),
        1 => write_days(start..start + 700, 0.9, rng),
        2 => run_transaction(&|transaction| {
            let days = DayRange { from: day(start), to: day(start + 40) };
            let action = Action::Set([(spec.value_column(), 77.into())].into());
            // The station may have no row on those days.
            let _ =
                transaction.correct(TABLE, &[Fix::new(days, vec![spec.station(3)], action)], "Fix");
        }),
        3 => run_transaction(&|transaction| drop(transaction.rewind(day(start.max(500))))),
        4 => run_transaction(&|transaction| {
            let added = Column::new(format!("added{}", schema.columns().len()), Kind::Integer);
            let columns = [schema.columns(), &[added]].concat();
            let wider = Schema::new(columns, schema.key_len(), schema.leaf_size()).unwrap();
            transaction.change_schema(TABLE, &wider).unwrap();
        }),
        5 => {
            let side = format!("side{}", rng.random::<u32>());
            repo.create_branch(&side, &repo.head().unwrap()).unwrap();
            write_days(start..start + 3, 0.5, rng);
            repo.switch(&side).unwrap();
            write_days(start - 300..start - 290, 0.5, rng);
            repo.switch(MAIN_BRANCH).unwrap();
            repo.merge(&repo.at(&side).unwrap(), &MergeRules::default(), "Merge").unwrap();
        }
        6 => drop(repo.gc(GcOptions::default()).unwrap()),
        // Whole days vanish, and with them leaves of the timeline.
        _ => {
            let days = DayRange { from: day(start), to: day(start + 300) };
            let rows = scan(&repo.head().unwrap(), &Query { days, ..Query::default() }).unwrap();
            let mut edits = Edits::new();
            for (day, row) in rows {
                edits.entry(day).or_default().insert(row[..schema.key_len()].to_vec(), None);
            }
            write(repo, &schema, &edits).unwrap();
        }
    }
}

/// `DAYBOOK_INDEX_SEEDS=N` runs more seeds.
#[test]
fn every_revision_reads_the_same_with_a_fresh_a_stale_or_no_index() {
    let seed_count = std::env::var("DAYBOOK_INDEX_SEEDS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seed_count {
        let (mut rng, disk) = (StdRng::seed_from_u64(seed), Disk::default());
        let (spec, repo) = (TableSpec::random(seed, &mut rng), disk.init());
        let schema =
            Schema::new(spec.schema.columns().to_vec(), spec.schema.key_len(), 64).unwrap();
        write(&repo, &schema, &generate_edits(&spec, DAYS, 0.97, &mut rng)).unwrap();
        // The least memory makes the smallest blocks.
        let options = IndexOptions { memory: ((seed % 2) << 30) as usize, verify: false };
        assert_eq!(repo.update_index(options).unwrap(), 1, "seed {seed}");
        assert_reads_index(
            &disk,
            &Query { keys: KeyFilter::of([spec.station(3)]), ..Query::default() },
        );

        for _ in 0..5 {
            apply_random_operation(&repo, &spec, &mut rng);
            if rng.random_bool(0.4) {
                repo.update_index(options).unwrap();
            }
            let plain = Disk::with(&remove_index_files(disk.files())).repository().unwrap();
            for revision in repo.head().unwrap().ancestry() {
                let id = revision.unwrap().0;
                let [indexed, plain] = [&repo, &plain].map(|repo| repo.snapshot(id).unwrap());
                for _ in 0..3 {
                    let query =
                        generate_query(&spec, indexed.table(TABLE).unwrap().schema(), &mut rng);
                    assert_rows(
                        &scan(&indexed, &query).unwrap(),
                        &scan(&plain, &query).unwrap(),
                        seed,
                    );
                    if spec.schema.key_len() == 1 && id == repo.head().unwrap().id().unwrap() {
                        assert_key_order_matches(&indexed, &plain, &query, seed);
                        let all_keys = Query { keys: KeyFilter::all(), ..query };
                        assert_key_order_matches(&indexed, &plain, &all_keys, seed);
                    }
                }
            }
        }
        assert_valid(&repo);
    }
}

#[test]
fn short_history_gets_no_index() {
    let (disk, repo) = create_disk(0..366);
    let files = disk.files();
    assert_eq!(update_index(&repo), 0);
    assert!(disk.files() == files);
}

#[test]
fn keys_that_do_not_recur_get_no_index() {
    let repo = Disk::default().init();
    let edits = DAYS.flat_map(|day| put(day..day + 1, (day + 1000) * 20..(day + 1001) * 20, 0));
    write(&repo, &numbers(), &edits.collect()).unwrap();
    assert_eq!((update_index(&repo), repo.index_size().unwrap()), (0, 0));
}

#[test]
fn keys_are_indexed_in_several_ranges_within_the_memory_limit() {
    let (disk, repo) = create_disk(0..1);
    set(&repo, 0..1, 0..260, 0);
    set(&repo, 1..1200, 1000..1250, 0);
    assert_eq!(repo.update_index(IndexOptions { memory: 0, verify: false }).unwrap(), 1);
    assert_reads_index(
        &disk,
        &Query { keys: KeyFilter::of(["000007", "001249"]), ..Query::default() },
    );
    assert_valid(&repo);
}

#[test]
fn small_changes_leave_the_index_and_new_years_extend_it() {
    let (disk, repo) = create_disk(0..4000);
    update_index(&repo);
    let first_files = list_index_files(&disk);
    set(&repo, 100..101, 7..8, 1);
    set(&repo, 4000..4030, 0..STATION_COUNT, 0);
    assert_eq!((update_index(&repo), list_index_files(&disk)), (0, first_files.clone()));
    assert_reads_index(&disk, &build_station_query());

    set(&repo, 4030..5000, 0..STATION_COUNT, 0);
    assert_eq!((update_index(&repo), list_index_files(&disk).len()), (1, 2));
    assert!(list_index_files(&disk).contains(&first_files[0]));
    // The small file is merged with the new days, and then the first file with both.
    set(&repo, 5000..6500, 0..STATION_COUNT, 0);
    assert_eq!((update_index(&repo), list_index_files(&disk).len()), (1, 1));
    assert_reads_index(&disk, &build_station_query());

    repo.change_settings(|settings| settings.index = false).unwrap();
    assert_eq!((update_index(&repo), list_index_files(&disk).len()), (0, 0));
}

#[test]
fn corrupted_index_gives_correct_rows_and_is_reported_and_rebuilt() {
    let (disk, repo) = create_disk(DAYS);
    let query = build_station_query();
    let expected = measure_scan(&disk, "main", &query).0;
    update_index(&repo);
    let (name, mut rng) = (list_index_files(&disk).remove(0), StdRng::seed_from_u64(1));
    for round in 0..40 {
        let mut files = disk.files();
        let bytes = files.get_mut(&name).unwrap();
        let offset = rng.random_range(0..bytes.len());
        match round % 4 {
            0 => bytes.truncate(offset),
            1 => bytes[offset..].fill(0),
            _ => bytes[offset] ^= 1 << rng.random_range(0..8),
        }
        let corrupted = Disk::with(&files);
        assert_rows(&measure_scan(&corrupted, "main", &query).0, &expected, round);
        if round % 3 == 0 {
            let [indexed, plain] =
                [&corrupted, &disk].map(|it| it.repository().unwrap().head().unwrap());
            assert_key_order_matches(&indexed, &plain, &Query::default(), round);
        }
        if round < 4 {
            let repo = corrupted.repository().unwrap();
            let problems = repo.verify().unwrap().problems;
            assert!(problems.len() == 1 && problems[0].to_string().contains(&name), "{problems:?}");
            assert_eq!(
                repo.update_index(IndexOptions { verify: true, ..IndexOptions::default() })
                    .unwrap(),
                1
            );
            assert_valid(&repo);
            assert_reads_index(&corrupted, &query);
        }
    }
}

#[test]
fn failure_at_any_write_leaves_a_valid_repository() {
    let (files, query) = (create_disk(DAYS).0.files(), build_station_query());
    let (disk, mut rng) = (Disk::with(&files), StdRng::seed_from_u64(2));
    let expected = measure_scan(&disk, "main", &query).0;
    let (repo, start) = (disk.repository().unwrap(), disk.calls());
    update_index(&repo);
    let call_count = disk.calls() - start;
    // The earlier calls read the day trees.
    for (call, fault) in (call_count - 20..call_count)
        .zip([Fault::Crash, Fault::Full, Fault::Once].into_iter().cycle())
    {
        let disk = Disk::with(&files);
        let repo = disk.repository().unwrap();
        disk.fail_at(disk.calls() + call, fault);
        let _ = repo.update_index(IndexOptions::default());
        let disk = Disk::with(&disk.simulate_power_failure(&mut rng));
        assert_rows(&measure_scan(&disk, "main", &query).0, &expected, call as u64);
        let repo = disk.repository().unwrap();
        assert_valid(&repo);
        repo.gc(GcOptions::default()).unwrap();
        assert_eq!(list_index_files(&disk).is_empty(), repo.index_size().unwrap() == 0);
    }
}

#[test]
fn push_publishes_the_index_of_its_own_branch_only() {
    let ((disk, repo), remote_disk) = (create_disk(DAYS), Disk::default());
    let remote = remote_disk.init();
    repo.create_branch("private", &repo.head().unwrap()).unwrap();
    repo.switch("private").unwrap();
    set(&repo, 5..6, 7..8, 1);
    update_index(&repo);
    repo.switch(MAIN_BRANCH).unwrap();
    repo.push(&remote, &()).unwrap();
    assert_eq!(list_index_files(&remote_disk), [""; 0]);

    repo.delete_branch("private", true).unwrap();
    repo.gc(GcOptions::default()).unwrap();
    assert_eq!(list_index_files(&disk), [""; 0]);
    update_index(&repo);
    assert!(repo.push(&remote, &()).unwrap().bytes > 0);
    assert_reads_index(&remote_disk, &build_station_query());
    assert_valid(&remote);
    assert_eq!(repo.push(&remote, &()).unwrap().bytes, 0);
    assert_eq!(create_clone(&remote, &Extent::default()).1.index_size().unwrap(), 0);
}

/// The `index` feature's record in a root file, whose map has it before `reflog`.
fn find_index_record(root: &[u8]) -> Range<usize> {
    let find = |name: &[u8]| root.windows(name.len()).position(|bytes| bytes == name).unwrap();
    find(b"\x05index")..find(b"\x06reflog")
}

#[test]
fn remote_cannot_serve_a_false_index_under_a_revision_id() {
    let [(original, original_repo), (other, other_repo)] = [0, 1].map(|salt| {
        let disk = Disk::default();
        let repo = disk.init();
        set(&repo, DAYS, 0..STATION_COUNT, salt);
        update_index(&repo);
        (disk, repo)
    });
    let query = build_station_query();
    let [expected, false_rows] =
        [&original, &other].map(|disk| measure_scan(disk, "main", &query).0);

    // The other repository's index, labelled with the original revision, schema and timeline.
    let (mut files, mut other_files) = (original.files(), other.files());
    let (mut root, other_root) =
        (files.remove("root").unwrap(), other_files.remove("root").unwrap());
    let mut record = other_root[find_index_record(&other_root)].to_vec();
    let [original_id, other_id] =
        [&original_repo, &other_repo].map(|repo| repo.head().unwrap().id().unwrap());
    let find_label = |bytes: &[u8], id: RevisionId| {
        let start = bytes.windows(32).position(|bytes| bytes == id.0).unwrap();
        // The id, a time of nine bytes and two addresses.
        start..start + 32 + 9 + 64
    };
    let original_record = &root[find_index_record(&root)];
    record.splice(
        find_label(&record, other_id),
        original_record[find_label(original_record, original_id)].to_vec(),
    );
    root.splice(find_index_record(&root), record);
    root.truncate(root.len() - 4);
    root.extend(crc32fast::hash(&root).to_le_bytes());
    files.extend(other_files.into_iter().filter(|(name, _)| is_index_file(name)));
    files.insert("root".to_owned(), root);

    let problems = Disk::with(&files).repository().unwrap().verify().unwrap().problems;
    assert!(problems[0].to_string().contains("the index does not match its table"), "{problems:?}");
    let remote = Disk::with(&files);
    remote.make_remote();
    // A branch is whatever the remote says.
    assert_rows(&measure_scan(&remote, "main", &query).0, &false_rows, 0);
    assert_rows(&measure_scan(&remote, &original_id.to_string(), &query).0, &expected, 0);
}

#[test]
fn failure_at_any_call_of_a_push_leaves_a_valid_index_or_none() {
    let ((disk, repo), query) = (create_disk(DAYS), build_station_query());
    let (remote_disk, mut rng) = (Disk::default(), StdRng::seed_from_u64(3));
    repo.push(&remote_disk.init(), &()).unwrap();
    let (files, expected) = (remote_disk.files(), measure_scan(&disk, "main", &query).0);
    update_index(&repo);
    for call in 1.. {
        let disk = Disk::with(&files);
        disk.fail_at(call, [Fault::Crash, Fault::Full][call % 2]);
        let is_pushed = repo.push(&disk.repository().unwrap(), &()).is_ok();
        let disk = Disk::with(&disk.simulate_power_failure(&mut rng));
        assert_rows(&measure_scan(&disk, "main", &query).0, &expected, call as u64);
        repo.push(&disk.repository().unwrap(), &()).unwrap();
        assert_reads_index(&disk, &query);
        if is_pushed && call % 2 == 0 {
            return assert!(call > 8);
        }
    }
}

#[test]
fn correction_with_an_index_writes_under_200_kb() {
    let (disk, repo) = create_disk(DAYS);
    assert_eq!(update_index(&repo), 1);
    let before = disk.files();
    let action = Action::Set([(1, (-1).into())].into());
    let transaction = repo.begin().unwrap();
    let fix = Fix::new(DayRange::only(day(DAYS.start)), vec!["000007".into()], action);
    transaction.correct(TABLE, &[fix], "Why").unwrap();
    transaction.commit("Why").unwrap();
    assert_eq!(update_index(&repo), 0);
    let mut written = disk.files();
    written.retain(|name, bytes| before.get(name) != Some(bytes));
    assert!(!written.keys().any(|name| is_index_file(name)));
    assert!(written.values().map(Vec::len).sum::<usize>() < 200_000);
    assert_eq!(measure_scan(&disk, "main", &build_station_query()).0[0].1[1], (-1).into());
}
