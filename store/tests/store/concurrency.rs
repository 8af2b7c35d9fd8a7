//! Readers take no lock, and writers are serialized.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use daybook_store::*;

use crate::model::*;

#[test]
fn snapshot_stays_readable_after_compaction() {
    let (dir, repo) = repository();
    let mut model = Model::new();
    for number in 0..4 {
        let edits = put(number..number + 1, 0..300, 0);
        apply(&mut model, &edits);
        write(&repo, &numbers(), &edits).unwrap();
    }
    // It has opened the newest pack alone.
    let snapshot = Repository::open(&dir).unwrap().head().unwrap();
    write(&repo, &numbers(), &put(0..4, 0..300, 1)).unwrap();
    assert_eq!(repo.gc(GcOptions::default()).unwrap().packs_merged, 5);
    assert_rows(&scan(&snapshot, &Query::default()).unwrap(), &flatten(&model), 0);
}

#[test]
fn concurrent_writes_are_atomic_and_serialized() {
    const WRITES: i64 = 12;
    let (dir, repo) = repository();
    let is_done = AtomicBool::new(false);
    let open = || Repository::open(&dir).unwrap();
    thread::scope(|scope| {
        // Each write adds 100 keys to each of three days.
        let writers = [0, 1].map(|writer| {
            scope.spawn(move || {
                for start in (0..WRITES).map(|write| (write * 2 + writer) * 100) {
                    write(&open(), &numbers(), &put(0..3, start..start + 100, 0)).unwrap();
                    if start % 700 == 0 {
                        open().gc(GcOptions::default()).unwrap();
                    }
                }
            })
        });
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let snapshot = open().head().unwrap();
                let rows = scan(&snapshot, &Query::default()).unwrap();
                assert_eq!(rows.len(), 300 * snapshot.ancestry().map(Result::unwrap).count());
                assert_valid(&open());
            }
        });
        let results = writers.map(|writer| writer.join());
        is_done.store(true, Ordering::Relaxed);
        assert!(results.iter().all(Result::is_ok));
    });
    let mut model = Model::new();
    apply(&mut model, &put(0..3, 0..WRITES * 200, 0));
    assert_rows(&scan(&repo.head().unwrap(), &Query::default()).unwrap(), &flatten(&model), 0);
}

#[test]
fn writer_deletes_orphaned_temp_file() {
    let (_dir, repo) = repository();
    let temp_file = repo.path().unwrap().join("draft-killed");
    fs::write(&temp_file, "half a pack").unwrap();
    write(&repo, &numbers(), &put(0..1, 0..1, 0)).unwrap();
    assert!(!temp_file.exists());
}

#[test]
fn cancelled_transaction_aborts_and_releases_lock() {
    let (_dir, repo) = repository();
    write(&repo, &numbers(), &put(0..3, 0..10, 0)).unwrap();
    let token = daybook_io::CancellationToken::default();
    let cancellable = repo.with_cancellation(&token);
    let transaction = cancellable.begin().unwrap();
    transaction.rewind(cancellable.head().unwrap().span().unwrap().from).unwrap();
    token.cancel();

    let (_, outcome) = write(&repo, &numbers(), &put(0..3, 0..10, 1)).unwrap();
    assert!(transaction.commit("Too late").unwrap_err().to_string().contains("cancelled"));
    assert!(cancellable.head().is_err());
    assert_eq!(repo.head().unwrap().id(), outcome.revision);
    assert_valid(&repo);
}
