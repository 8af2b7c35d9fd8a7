//! The cache of remote reads saves requests, has a bounded size, and can change no result.

use std::fs;
use std::path::{Path, PathBuf};

use daybook_store::storage::CacheOptions;
use daybook_store::*;
use rand::prelude::*;
use tempfile::TempDir;

use crate::disk::{Disk, Files};
use crate::host::{Host, assert_no_byte_read_twice, count_bytes};
use crate::model::*;
use crate::sharing::{create_clone, set};

struct Fixture {
    files: Files,
    directory: TempDir,
    max_bytes: u64,
}

impl Fixture {
    fn new() -> Fixture {
        let disk = Disk::default();
        set(&disk.init(), 0..100, 0..1000, 0);
        Fixture { files: disk.files(), directory: TempDir::new().unwrap(), max_bytes: 1 << 30 }
    }

    /// Each handle shares only the cache's directory with others, as a process does.
    fn open(&self, host: &Host) -> Repository {
        let directory = self.directory.path().join("cache");
        host.open().with_cache(CacheOptions { directory, max_bytes: self.max_bytes })
    }

    fn read(&self, host: &Host, query: &Query) -> Result<Vec<(Day, Row)>> {
        scan(&self.open(host).head()?, query)
    }

    #[track_caller]
    fn assert_reads_correctly(&self, host: &Host, query: &Query) {
        let expected = scan(&Disk::with(&self.files).repository().unwrap().head().unwrap(), query);
        assert_rows(&self.read(host, query).unwrap(), &expected.unwrap(), 0);
    }

    fn corrupt_pack(&self) -> Files {
        let mut files = self.files.clone();
        let (_, pack) = files.iter_mut().find(|(name, _)| name.ends_with(".pack")).unwrap();
        let offset = pack.len() / 3;
        pack[offset] ^= 1;
        files
    }
}

fn list_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| list_files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

fn generate_query(rng: &mut StdRng) -> Query {
    let (from, key) = (rng.random_range(0..90), format!("{:06}", rng.random_range(0..1000)));
    let (days, keys) = (DayRange { from: day(from), to: day(from + 9) }, KeyFilter::of([key]));
    if rng.random() {
        Query { days, ..Query::default() }
    } else {
        Query { keys, ..Query::default() }
    }
}

#[test]
fn no_byte_is_fetched_twice_by_one_handle_or_by_later_ones() {
    let (fixture, mut rng) = (Fixture::new(), StdRng::seed_from_u64(0));
    let host = Host::new_remote(&fixture.files);
    let queries =
        Vec::from_iter((0..8).map(|_| generate_query(&mut rng)).chain([Query::default()]));
    let read_all = || queries.iter().for_each(|query| fixture.assert_reads_correctly(&host, query));
    assert_no_byte_read_twice(host.record_requests(read_all));
    assert!(host.record_requests(read_all).iter().all(|(name, _)| name == "root"));
}

#[test]
fn concurrent_handles_read_correctly_within_the_size_limit() {
    let fixture = Fixture { max_bytes: 64 << 10, ..Fixture::new() };
    let host = Host::new_remote(&fixture.files);
    assert!(host.open().size().unwrap() > 2 * fixture.max_bytes);
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (fixture, host, mut rng) = (&fixture, &host, StdRng::seed_from_u64(seed));
            scope.spawn(move || {
                (0..6).for_each(|_| fixture.assert_reads_correctly(host, &generate_query(&mut rng)))
            });
        }
    });
    let sizes =
        list_files(fixture.directory.path()).into_iter().map(|it| it.metadata().unwrap().len());
    assert!(sizes.sum::<u64>() <= fixture.max_bytes);
}

#[test]
fn corrupted_or_unwritable_cache_changes_no_result() {
    let (fixture, mut rng) = (Fixture::new(), StdRng::seed_from_u64(1));
    let (host, query) = (Host::new_remote(&fixture.files), generate_query(&mut rng));
    for round in 0..4 {
        fixture.assert_reads_correctly(&host, &query);
        for path in list_files(fixture.directory.path()) {
            let mut bytes = fs::read(&path).unwrap();
            match round % 2 {
                0 => *bytes.choose_mut(&mut rng).unwrap() ^= 1,
                _ => bytes.truncate(rng.random_range(0..bytes.len())),
            }
            fs::write(path, bytes).unwrap();
        }
    }
    let cache = fixture.directory.path().join("cache");
    fs::remove_dir_all(&cache).unwrap();
    fs::write(cache, "not a directory").unwrap();
    fixture.assert_reads_correctly(&host, &query);
}

#[test]
fn false_bytes_are_rejected_and_affect_no_later_read_and_no_other_remote() {
    let (fixture, query) = (Fixture::new(), Query::default());
    let [valid, corrupted] = [&fixture.files, &fixture.corrupt_pack()].map(Host::new_remote);
    assert!(fixture.read(&corrupted, &query).unwrap_err().is_corruption());
    fixture.assert_reads_correctly(&valid, &query);
    let other = Host { name: "other", ..corrupted };
    assert!(fixture.read(&other, &query).unwrap_err().is_corruption());
    let requests = valid.record_requests(|| fixture.assert_reads_correctly(&valid, &query));
    assert!(requests.iter().all(|(name, _)| name == "root"));
}

#[test]
fn verify_reads_the_remote_and_not_the_cache() {
    let fixture = Fixture::new();
    let host = Host::new_remote(&fixture.files);
    assert_no_byte_read_twice(host.record_requests(|| assert_valid(&fixture.open(&host))));
    let corrupted = fixture.open(&Host::new_remote(&fixture.corrupt_pack()));
    assert!(!corrupted.verify().unwrap().problems.is_empty());
}

#[test]
fn clone_fetches_a_pack_of_several_megabytes_in_one_request() {
    let (disk, mut rng) = (Disk::default(), StdRng::seed_from_u64(2));
    let columns = vec![Column::new("key", Kind::Integer), Column::new("text", Kind::Text)];
    let mut generate_row = |key: i64| {
        let text = String::from_iter((0..5000).map(|_| format!("{:x}", rng.random::<u64>())));
        (vec![key.into()], Some(vec![key.into(), text.into()]))
    };
    let edits = (0..2).map(|number| (day(number), (0..120).map(&mut generate_row).collect()));
    write(&disk.init(), &Schema::new(columns, 1, 16).unwrap(), &edits.collect()).unwrap();
    let host = Host::new_remote(&disk.files());
    let mut requests = host.record_requests(|| create_clone(&host.open(), &Extent::default()));
    requests.retain(|(name, _)| name != "root");
    assert_eq!(requests.len() as u64, count_bytes(&requests).div_ceil(8 << 20));
    assert!(count_bytes(&requests) > 3 << 20);
}
