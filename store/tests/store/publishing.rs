//! Published repositories respect their hosts' limits on file sizes, caching and requests.

use std::time::Duration;

use daybook_store::*;
use rand::prelude::*;

use crate::disk::{Disk, Files};
use crate::host::{Host, count_bytes};
use crate::model::*;
use crate::patches::import_day;
use crate::sharing::{assert_same_history, create_clone, pull, set};

const MAX_FILE_SIZE: u64 = 12_000;

fn limit_file_size(host: Host) -> Host {
    Host { max_file_size: MAX_FILE_SIZE, ..host }
}

#[track_caller]
fn assert_packs_are_split(host: &Host) {
    let count_objects = |pack: &[u8]| u64::from_le_bytes(*pack.last_chunk().unwrap());
    let packs = host.list_files(".pack");
    for (name, pack) in &packs {
        assert!(pack.len() as u64 <= MAX_FILE_SIZE || count_objects(pack) == 1, "{name}");
    }
    assert!(packs.len() > 2);
}

#[test]
fn every_writer_limits_pack_sizes_and_keeps_packs_in_order() {
    for seed in 0..4 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (spec, mut model) = (TableSpec::random(seed, &mut rng), Model::new());
        let [local, bucket, puller] = [Host::new_local, Host::new_remote, Host::new_local]
            .map(|it| limit_file_size(it(&Files::new())));
        let repo = local.open();
        for round in 0..8 {
            let edits = spec.edits(&model, &mut rng);
            apply(&mut model, &edits);
            write(&repo, &spec.schema, &edits).unwrap();
            // Its versions become deltas when packs are merged.
            import_day(&repo, round, 600);
            repo.push(&bucket.open(), &()).unwrap();
            pull(&puller.open(), &bucket.open()).unwrap();
        }
        for host in [&local, &bucket, &puller] {
            host.open().gc(GcOptions::default()).unwrap();
            assert_packs_are_split(host);
            let rows = scan(&host.open().head().unwrap(), &Query::default()).unwrap();
            assert_rows(&rows, &flatten(&model), seed);
            // A clone keeps packs only if none refers to a later one, and every hint is correct.
            let (_directory, clone) = create_clone(&host.open(), &Extent::default());
            let is_kept = |name: &String| clone.path().unwrap().join(name).exists();
            assert!(host.list_files(".pack").keys().all(is_kept), "seed {seed}");
            assert_eq!(host.open().gc(GcOptions::default()).unwrap().packs_merged, 0);
        }
    }
}

#[test]
fn oversized_pack_is_split_by_push_and_by_gc() {
    let disk = Disk::default();
    let repo = disk.init();
    set(&repo, 0..60, 0..300, 0);
    let remote = limit_file_size(Host::new_local(&Files::new()));
    repo.push(&remote.open(), &()).unwrap();
    let copy = limit_file_size(Host::new_local(&disk.files()));
    copy.open().gc(GcOptions::default()).unwrap();
    for host in [remote, copy] {
        assert_packs_are_split(&host);
        assert_same_history(&host.open(), &repo);
    }
}

#[test]
fn index_files_have_a_limited_size() {
    let (disk, query) =
        (Disk::default(), Query { keys: KeyFilter::of(["000007"]), ..Query::default() });
    let unlimited = disk.init();
    set(&unlimited, -700..800, 0..20, 0);
    let (files, expected) = (disk.files(), scan(&unlimited.head().unwrap(), &query).unwrap());
    unlimited.update_index(IndexOptions::default()).unwrap();
    let max_file_size = unlimited.index_size().unwrap() * 3 / 4;
    let host = Host { max_file_size, ..Host::new_local(&files) };
    let repo = host.open();
    assert!(repo.update_index(IndexOptions::default()).unwrap() > 1);
    assert!(host.list_files(".index").values().all(|file| file.len() as u64 <= max_file_size));
    assert_eq!(repo.update_index(IndexOptions::default()).unwrap(), 0);
    assert_rows(&scan(&repo.head().unwrap(), &query).unwrap(), &expected, 0);
    assert_valid(&repo);
}

#[test]
fn stale_root_stays_usable_for_the_grace_period() {
    for create_host in [Host::new_remote, Host::new_local] {
        let host = Host { grace_period: Duration::from_secs(3600), ..create_host(&Files::new()) };
        let (repo, mut roots) = (Disk::default().init(), Vec::new());
        for number in 0..8 {
            set(&repo, number..number + 1, 0..50, 0);
            repo.push(&host.open(), &()).unwrap();
            roots.push(host.disk.files().remove("root").unwrap());
        }
        assert!(host.open().gc(GcOptions::default()).unwrap().packs_merged > 1);
        host.open().gc(GcOptions::default()).unwrap();
        for (root, day_count) in roots.into_iter().zip(1..) {
            let mut files = host.disk.files();
            files.insert("root".to_owned(), root);
            let (_directory, clone) =
                create_clone(&Host::new_remote(&files).open(), &Extent::default());
            assert_eq!(clone.head().unwrap().day_count(), day_count);
        }
    }
}

#[test]
fn retired_files_are_deleted_by_a_later_push_or_gc() {
    let host = Host { grace_period: Duration::from_micros(1), ..Host::new_remote(&Files::new()) };
    let count_unlisted = || host.list_files(".pack").len() - host.open().verify().unwrap().packs;
    let repo = Disk::default().init();
    let push_day = |number: i64| {
        set(&repo, number..number + 1, 0..50, 0);
        repo.push(&host.open(), &()).unwrap();
        count_unlisted()
    };
    assert_eq!(Vec::from_iter((0..7).map(push_day)), [0, 0, 0, 0, 0, 6, 0]);
    for expected in [2, 0] {
        host.open().gc(GcOptions::default()).unwrap();
        assert_eq!(count_unlisted(), expected);
    }
    assert_same_history(&host.open(), &repo);
}

#[test]
fn root_file_cannot_retire_a_file_of_another_kind() {
    let host = Host { grace_period: Duration::from_secs(3600), ..Host::new_remote(&Files::new()) };
    let repo = host.open();
    (0..6).for_each(|number| set(&repo, number..number + 1, 0..50, 0));
    let mut files = host.disk.files();
    let root = files.get_mut("root").unwrap();
    let start = root.windows(5).position(|bytes| bytes == b".pack").unwrap() - 32;
    root[start..start + 3].copy_from_slice(b"../");
    root.truncate(root.len() - 4);
    root.extend(crc32fast::hash(root).to_le_bytes());
    let error = Disk::with(&files).repository().unwrap_err();
    assert!(error.to_string().contains("a retired file has a name"), "{error}");
}

#[test]
fn push_of_one_day_makes_few_requests_and_keeps_hints() {
    let host = Host { grace_period: Duration::from_micros(1), ..Host::new_remote(&Files::new()) };
    let repo = Disk::default().init();
    set(&repo, 0..200, 0..400, 0);
    import_day(&repo, 0, 1500);
    repo.push(&host.open(), &()).unwrap();
    for number in 1..17 {
        import_day(&repo, number, 1500);
        set(&repo, 200 + number..201 + number, 0..400, 0);
        let requests = host.record_requests(|| repo.push(&host.open(), &()).unwrap());
        // A real bucket adds two requests for the probe, and one for each write of the root file.
        assert!(requests.len() <= 40, "day {number}: {requests:#?}");
    }
    assert!(host.open().verify().unwrap().packs < 12);
    assert!(host.open().size().unwrap() < repo.size().unwrap() * 3 / 2);
    assert_same_history(&create_clone(&host.open(), &Extent::default()).1, &repo);
    // Without hints, each day would be searched for in the indexes.
    let requests = host.record_requests(|| scan(&host.open().head().unwrap(), &Query::default()));
    assert!(count_bytes(&requests) > 0 && requests.len() < 120, "{}", requests.len());
}
