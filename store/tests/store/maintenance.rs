//! Merging packs and collecting garbage change no id and no result.

use std::fs;

use daybook_store::*;

use crate::disk::Disk;
use crate::model::*;

#[test]
fn every_revision_reads_the_same_after_gc() {
    for seed in 0..4 {
        let (dir, repo, ..) = random_table(seed);
        let history = |repo: &Repository| -> Vec<_> {
            let read = |id| scan(&repo.snapshot(id).unwrap(), &Query::default()).unwrap();
            repo.head()
                .unwrap()
                .ancestry()
                .map(Result::unwrap)
                .map(|(id, _)| (id, read(id)))
                .collect()
        };
        let before = history(&repo);
        let orphan = repo.path().unwrap().join(PackId([7; 16]).file_name());
        fs::write(&orphan, "left by a crash").unwrap();
        assert!(
            repo.gc(GcOptions { dry_run: true, ..GcOptions::default() }).unwrap().garbage_bytes
                >= 15
        );
        assert!(orphan.exists());

        repo.gc(GcOptions::default()).unwrap();
        let repo = Repository::open(&dir).unwrap();
        assert!(history(&repo) == before && !orphan.exists());
        assert_valid(&repo);
        let again = repo.gc(GcOptions::default()).unwrap();
        assert_eq!((again.garbage_bytes, again.packs_merged), (0, 0));
    }
}

/// Each daily update once stored `stations` whole, for the sake of one column.
#[test]
fn reference_table_versions_are_delta_encoded() {
    let columns = [("key", Kind::Text), ("hash", Kind::Integer), ("last", Kind::Integer)];
    let columns = columns.map(|(name, kind)| Column::new(name, kind));
    let schema = Schema::new(columns.into(), 1, 256).unwrap();
    let rows = |last: i64| -> Vec<Row> {
        let hash_key = |key: i64| key.wrapping_mul(0x1e37_79b9_7f4a_7c15).wrapping_pow(3);
        (0..2000)
            .map(|key| vec![format!("{key:06}").into(), hash_key(key).into(), last.into()])
            .collect()
    };
    let (_dir, repo) = repository();
    let mut sizes = Vec::new();
    for last in 0..30 {
        let tx = repo.begin().unwrap();
        tx.ensure_table("stations", Cadence::Reference, &schema).unwrap();
        let edit = |_: &Partition| Ok::<_, Error>(Changes::upsert(schema.rows(&rows(last))));
        tx.edit_reference("stations", edit).unwrap();
        tx.commit("Update").unwrap();
        sizes.push(repo.size().unwrap());
    }
    let size = repo.gc(GcOptions::default()).unwrap().size_after;
    assert!(size < 5 * sizes[0], "{size} bytes against {} for one version", sizes[0]);
    for back in 0..30 {
        let table = repo.at(&format!("main~{back}")).unwrap().table("stations").unwrap();
        let read = table.scan(&Query::default()).unwrap().into_rows().unwrap();
        assert!(read.to_values() == rows(29 - back));
    }
    assert_valid(&repo);
}

#[test]
fn compaction_bounds_pack_and_read_counts() {
    let (daily, bulk) = (Disk::default(), Disk::default());
    let repo = daily.init();
    for number in 0..300 {
        write(&repo, &numbers(), &put(number..number + 1, 0..20, 0)).unwrap();
        assert!(daily.files().len() < 20);
    }
    write(&bulk.init(), &numbers(), &put(0..300, 0..20, 0)).unwrap();
    let read = |disk: &Disk| {
        let (before, snapshot) = (disk.calls(), disk.repository().unwrap().head().unwrap());
        let rows = scan(&snapshot, &Query::default()).unwrap();
        ((snapshot.head().unwrap(), rows), disk.calls() - before)
    };
    let (daily, bulk) = (read(&daily), read(&bulk));
    assert!(daily.0 == bulk.0);
    assert!(daily.1 <= 2 * bulk.1, "{} calls against {}", daily.1, bulk.1);
    assert_eq!(repo.verify().unwrap().revisions, 300);
    assert_valid(&repo);
}

/// A download of 125 years once spent most of its time merging the same rows again and again.
#[test]
fn deferred_compaction_runs_once() {
    let (_dir, repo) = repository();
    let packs = || repo.verify().unwrap().packs;
    for number in 0..8 {
        let mut tx = repo.begin().unwrap();
        tx.defer_compaction();
        edit(&tx, &numbers(), &put(number..number + 1, 0..300, 0)).unwrap();
        tx.commit("One of many").unwrap();
    }
    assert_eq!(packs(), 8);
    repo.merge_packs_of(8).unwrap();
    assert_eq!(packs(), 1);
    assert_valid(&repo);
}
