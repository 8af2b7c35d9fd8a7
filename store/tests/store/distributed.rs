//! Days that workers edit, and the coordinator attaches.

use std::assert_matches;
use std::sync::Arc;

use daybook_store::storage::{LocalStorage, Storage};
use daybook_store::*;
use rand::prelude::*;
use tempfile::TempDir;

use crate::disk::Disk;
use crate::model::*;

struct SharedStorage(Arc<dyn Storage>, TempDir);

impl SharedStorage {
    fn new() -> SharedStorage {
        let directory = tempfile::tempdir().unwrap();
        SharedStorage(Arc::new(LocalStorage::new(directory.path())), directory)
    }

    /// Runs a worker on those `edits` that are in `days`.
    fn run_worker(
        &self,
        tx: &Transaction,
        schema: &Schema,
        edits: &Edits,
        days: DayRange,
    ) -> TaskCommit {
        let slice = tx.slice_snapshot(&tx.base().tables(), days, &*self.0).unwrap();
        let worker = slice.open(&self.0, self.1.path()).unwrap();
        let own = edits.range(days.from..=days.to).map(|(day, rows)| (*day, rows.clone()));
        edit(worker.transaction(), schema, &own.collect()).unwrap();
        worker.finish().unwrap()
    }
}

fn count_packs(repo: &Repository) -> usize {
    let files = LocalStorage::new(repo.path().unwrap()).list().unwrap();
    files.iter().filter(|(name, _)| name.ends_with(".pack")).count()
}

/// The head commit, and the source version of each corrected row.
fn read_state(repo: &Repository) -> impl PartialEq + std::fmt::Debug {
    let head = repo.head().unwrap();
    let corrections = head.find_table(TABLE).map(|table| head.corrections(&table).unwrap());
    let sources = corrections.into_iter().flatten().map(|c| (c.day, c.key, c.source, c.is_pending));
    (head.head().unwrap(), Vec::from_iter(sources))
}

#[test]
fn attached_edits_equal_local_edits() {
    for seed in 0..8 {
        let (_local, local, spec, mut model, mut rng) = random_table(seed);
        let (_distributed, distributed, ..) = random_table(seed);
        for round in 0..4 {
            let rows = flatten(&model);
            let fix = |(day, row): &(Day, Row)| {
                let set = Action::Set([(spec.value_column(), Value::Number(round + 777))].into());
                let action = if day.number() % 3 == 0 { Action::Delete } else { set };
                Fix::new(DayRange::only(*day), row[..spec.schema.key_len()].to_vec(), action)
            };
            let fixes: Vec<Fix> = rows.sample(&mut rng, 3).map(fix).collect();
            for repo in [&local, &distributed] {
                let tx = repo.begin().unwrap();
                match round {
                    0 => drop(tx.correct(TABLE, &fixes, "Correct").unwrap()),
                    2 => tx.rewind(day(spec.days / 4)).unwrap(),
                    _ => {}
                }
                tx.commit("Between").unwrap();
            }

            let edits = spec.edits(&model, &mut rng);
            apply(&mut model, &edits);
            write(&local, &spec.schema, &edits).unwrap();
            let (shared, tx) = (SharedStorage::new(), distributed.begin().unwrap());
            let split_day = day(rng.random_range(0..spec.days));
            let commits =
                [(Day::MIN, split_day), (split_day.plus(1), Day::MAX)].map(|(from, to)| {
                    shared.run_worker(&tx, &spec.schema, &edits, DayRange { from, to })
                });
            tx.attach(&commits.each_ref(), &shared.0).unwrap();
            tx.commit("Attach").unwrap();
            assert_eq!(read_state(&distributed), read_state(&local), "seed {seed}, round {round}");
        }
        assert_valid(&distributed);
        distributed.gc(GcOptions::default()).unwrap();
        assert_eq!(read_state(&distributed), read_state(&local), "seed {seed}");
    }
}

#[test]
fn attach_copies_packs_unchanged_without_garbage() {
    let ((_dir, repo), shared) = (repository(), SharedStorage::new());
    for number in 0..8 {
        let tx = repo.begin().unwrap();
        let edits = put(number..number + 1, 0..500, 0);
        let commit = shared.run_worker(&tx, &numbers(), &edits, DayRange::only(day(number)));
        tx.attach(&[&commit], &shared.0).unwrap();
        tx.commit("Attach").unwrap();
    }
    let (sent, kept) =
        (shared.0.list().unwrap(), LocalStorage::new(repo.path().unwrap()).list().unwrap());
    assert_eq!(sent.iter().filter(|pack| kept.contains(pack)).count(), 8);
    assert_eq!(repo.gc(GcOptions { dry_run: true, keep_since: None }).unwrap().garbage_bytes, 0);
    assert_valid(&repo);
}

#[test]
fn stale_corrupted_or_uncommitted_attach_leaves_no_pack() {
    let ((_dir, repo), shared) = (repository(), SharedStorage::new());
    let commit =
        shared.run_worker(&repo.begin().unwrap(), &numbers(), &put(0..2, 0..500, 0), DayRange::ALL);
    let attach = |commits: &[&TaskCommit]| repo.begin().unwrap().attach(commits, &shared.0);
    attach(&[&commit]).unwrap();
    assert_matches!(attach(&[&commit, &commit]), Err(Error::ConcurrentModification { .. }));
    assert_eq!(count_packs(&repo), 0);

    write(&repo, &numbers(), &put(1..2, 0..3, 5)).unwrap();
    assert_matches!(attach(&[&commit]), Err(Error::ConcurrentModification { .. }));

    let path = shared.1.path().join(&shared.0.list().unwrap()[0].0);
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[100] ^= 1;
    std::fs::write(path, bytes).unwrap();
    assert_matches!(attach(&[&commit]), Err(Error::HashMismatch { .. }));
    assert_eq!(count_packs(&repo), 1);
}

#[test]
fn worker_packs_have_a_nonce_only_if_the_repository_is_remote() {
    for (is_remote, expected_pack_count) in [(false, 1), (true, 2)] {
        let (disk, shared) = (Disk::default(), SharedStorage::new());
        let repo = disk.init();
        if is_remote {
            disk.make_remote();
        }
        let (tx, edits) = (repo.begin().unwrap(), put(0..2, 0..500, 0));
        let [_, commit] =
            [(); 2].map(|()| shared.run_worker(&tx, &numbers(), &edits, DayRange::ALL));
        assert_eq!(shared.0.list().unwrap().len(), expected_pack_count);
        tx.attach(&[&commit], &shared.0).unwrap();
        tx.commit("Attach").unwrap();
        assert_eq!(scan(&repo.head().unwrap(), &Query::default()).unwrap().len(), 1000);
        assert_valid(&repo);
    }
}
