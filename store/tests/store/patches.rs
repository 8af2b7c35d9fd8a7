//! A pull of a new day costs about that day's rows, and a patch can change no result.

use daybook_store::*;
use rand::prelude::*;

use crate::disk::{Disk, Fault, Files};
use crate::host::{Host, assert_no_byte_read_twice, count_bytes};
use crate::model::*;
use crate::sharing::{assert_same_history, create_clone, id, pull, set};

/// Enough for a pack that gets a patch.
const STATION_COUNT: u64 = 5000;

/// Adds a day to the table `rain`, and sets `last` in `stations`, for most of the stations.
pub fn import_day(repo: &Repository, number: i64, station_count: u64) {
    try_import_day(repo, number, station_count).unwrap();
}

fn try_import_day(repo: &Repository, number: i64, station_count: u64) -> Result<Outcome> {
    let create_schema = |names: &[&str]| {
        let columns = names.iter().map(|name| Column::new(*name, Kind::Integer));
        let columns = [Column::new("station", Kind::Text)].into_iter().chain(columns);
        Schema::new(columns.collect(), 1, 64).unwrap()
    };
    let (rain, stations) = (create_schema(&["value"]), create_schema(&["x", "y", "z", "last"]));
    let (mut fixed, mut rng) = (StdRng::seed_from_u64(99), StdRng::seed_from_u64(number as u64));
    let (mut rain_rows, mut station_rows) = (Vec::new(), Vec::new());
    for index in 0..station_count {
        let key = Value::from(format!("{index:05}{:04x}", fixed.random::<u16>()));
        let position = [(); 3].map(|()| Value::from(fixed.random::<i64>() >> 1));
        if number == 0 || rng.random_bool(0.97) {
            rain_rows.push(vec![key.clone(), rng.random_range(0..4).into()]);
            station_rows.push([&[key], &position[..], &[number.into()]].concat());
        }
    }
    let tx = repo.begin()?;
    tx.ensure_table("rain", Cadence::Daily, &rain)?;
    tx.ensure_table("stations", Cadence::Reference, &stations)?;
    let upsert = |schema: &Schema, rows: &[Row]| Ok::<_, Error>(Changes::upsert(schema.rows(rows)));
    tx.edit_days("rain", &[day(number)], |_, _| upsert(&rain, &rain_rows))?;
    tx.edit_reference("stations", |_| upsert(&stations, &station_rows))?;
    tx.commit("A new day")
}

/// The files of a publisher after one day, and after two.
fn create_publisher_states() -> [Files; 2] {
    let disk = Disk::default();
    let repo = disk.init();
    [0, 1].map(|number| {
        import_day(&repo, number, STATION_COUNT);
        disk.files()
    })
}

#[test]
fn pull_transfers_only_patches_also_after_compaction_and_small_changes() {
    let (publisher, bucket) = (Disk::default().init(), Host::new_remote(&Files::new()));
    import_day(&publisher, 0, STATION_COUNT);
    let day_size = publisher.size().unwrap();
    publisher.push(&bucket.open(), &()).unwrap();
    let [(_a, daily), (_b, weekly)] =
        [(); 2].map(|()| create_clone(&bucket.open(), &Extent::default()));
    for number in 1..7 {
        if number == 3 {
            set(&publisher, 0..1, 0..5, 0);
        }
        import_day(&publisher, number, STATION_COUNT);
        publisher.push(&bucket.open(), &()).unwrap();
        let requests = bucket.record_requests(|| pull(&daily, &bucket.open()).unwrap());
        assert!(requests.iter().all(|(name, _)| !name.ends_with(".pack")), "{requests:?}");
        assert!(count_bytes(&requests) < day_size / 5, "{requests:?}, {day_size}");
    }
    assert!(pull(&weekly, &bucket.open()).unwrap().bytes < day_size);
    [daily, weekly].iter().for_each(|clone| assert_same_history(clone, &publisher));

    (0..4).for_each(|salt| set(&publisher, 0..1, 0..5, salt + 1));
    publisher.push(&bucket.open(), &()).unwrap();
    assert_eq!(bucket.list_files(".patch").len(), 8);
}

#[test]
fn partial_and_shallow_clones_pull_through_patches() {
    let [old, new] = create_publisher_states().map(|files| Host::new_remote(&files));
    for extent in [
        Extent { tables: Some(Vec::new()), ..Extent::default() },
        Extent { from: Some(day(1)), ..Extent::default() },
        Extent { depth: Some(1), ..Extent::default() },
    ] {
        let (_directory, clone) = create_clone(&old.open(), &extent);
        let requests = new.record_requests(|| pull(&clone, &new.open()).unwrap());
        assert!(count_bytes(&requests) < old.open().size().unwrap() / 2, "{extent:?}");
        assert_no_byte_read_twice(requests);
        assert_same_history(&clone, &new.open());
    }
}

/// Replaces the patch among `files`, and its id in the root file.
fn replace_patch(files: &mut Files, edit: impl FnOnce(&mut Vec<u8>)) {
    let (_, mut patch) = files.extract_if(.., |name, _| name.ends_with(".patch")).next().unwrap();
    let compute_id = |bytes: &[u8]| PackId(*blake3::hash(bytes).as_bytes().first_chunk().unwrap());
    let old_id = compute_id(&patch);
    edit(&mut patch);
    let root = files.get_mut("root").unwrap();
    let start = root.windows(16).position(|bytes| bytes == old_id.0).unwrap();
    root[start..start + 16].copy_from_slice(&compute_id(&patch).0);
    root.truncate(root.len() - 4);
    root.extend(crc32fast::hash(root).to_le_bytes());
    files.insert(format!("{}.patch", compute_id(&patch)), patch);
}

#[test]
fn missing_corrupted_or_false_patch_falls_back_to_the_packs() {
    let ([old, new], mut rng) = (create_publisher_states(), StdRng::seed_from_u64(0));
    let expected = Disk::with(&new).repository().unwrap();
    let name = new.keys().find(|name| name.ends_with(".patch")).unwrap();
    for round in 0..6 {
        let mut files = new.clone();
        let mut corrupt = |bytes: &mut Vec<u8>| {
            (0..round).for_each(|_| *bytes.choose_mut(&mut rng).unwrap() ^= 0x10);
        };
        match round {
            0 => drop(files.remove(name)),
            1 => corrupt(files.get_mut(name).unwrap()),
            _ => replace_patch(&mut files, corrupt),
        }
        let clone = Disk::with(&old).repository().unwrap();
        pull(&clone, &Host::new_remote(&files).open()).unwrap();
        assert_same_history(&clone, &expected);
    }
}

#[test]
fn failure_while_writing_a_patch_leaves_a_valid_repository() {
    let ([old, _], mut rng) = (create_publisher_states(), StdRng::seed_from_u64(0));
    let disk = Disk::with(&old);
    import_day(&disk.repository().unwrap(), 1, STATION_COUNT);
    // The last calls write the patch and the root file.
    for (call, fault) in
        (disk.calls() - 14..disk.calls()).zip([Fault::Crash, Fault::Once].iter().cycle())
    {
        let disk = Disk::with(&old);
        disk.fail_at(call, *fault);
        let _ = try_import_day(&disk.repository().unwrap(), 1, STATION_COUNT);
        let files = disk.simulate_power_failure(&mut rng);
        let (clone, host) = (Disk::with(&old).repository().unwrap(), Host::new_local(&files));
        pull(&clone, &host.open()).unwrap();
        assert_eq!(id(&clone), id(&host.open()));
    }
}

#[test]
fn gc_deletes_the_patch_of_a_dropped_revision() {
    let [old, _] = create_publisher_states();
    let host = Host::new_local(&old);
    let repo = host.open();
    repo.create_branch("private", &repo.head().unwrap()).unwrap();
    repo.switch("private").unwrap();
    import_day(&repo, 1, STATION_COUNT);
    repo.switch(MAIN_BRANCH).unwrap();
    set(&repo, 0..1, 0..5, 0);
    let remote = Host::new_local(&old);
    repo.push(&remote.open(), &()).unwrap();
    assert_eq!([&host, &remote].map(|it| it.list_files(".patch").len()), [1, 0]);
    repo.delete_branch("private", true).unwrap();
    repo.gc(GcOptions::default()).unwrap();
    assert!(host.list_files(".patch").is_empty());
}
