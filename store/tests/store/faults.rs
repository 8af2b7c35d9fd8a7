//! After any storage fault, the store has the old state or the new one.

use daybook_store::*;
use rand::prelude::*;

use crate::disk::{Disk, Fault, Files};
use crate::model::*;

/// A repository after `writes` small writes, each in a pack of its own.
fn create_files(writes: i64) -> Files {
    let disk = Disk::default();
    let repo = disk.init();
    for write_number in 0..writes {
        write(&repo, &numbers(), &put(write_number..write_number + 2, 0..150, write_number))
            .unwrap();
    }
    disk.files()
}

#[derive(Debug, PartialEq)]
struct State {
    head: Option<(Day, CommitId)>,
    revisions: usize,
    rows: Vec<(Day, Row)>,
}

fn read_state(repo: &Repository) -> State {
    assert_valid(repo);
    let snapshot = repo.head().unwrap();
    let rows = scan(&snapshot, &Query::default()).unwrap();
    State { head: snapshot.head().unwrap(), revisions: snapshot.ancestry().count(), rows }
}

/// Fails each storage call of `operation` in turn, in each way.
fn assert_atomic_under_faults(files: &Files, operation: impl Fn(&Repository) -> Result<()>) {
    let disk = Disk::with(files);
    operation(&disk.repository().unwrap()).unwrap();
    let calls = disk.calls();
    let new = read_state(&disk.repository().unwrap());
    let old = read_state(&Disk::with(files).repository().unwrap());

    let mut rng = StdRng::seed_from_u64(0);
    let mut failure_count = 0;
    for (call, fault) in
        (0..=calls).flat_map(|call| [Fault::Once, Fault::Full, Fault::Crash].map(|f| (call, f)))
    {
        let disk = Disk::with(files);
        disk.fail_at(call, fault);
        let result = disk.repository().and_then(|repo| operation(&repo));
        failure_count += usize::from(result.is_err());
        let mut outcomes = vec![disk.files()];
        outcomes.extend(
            (0..8).filter(|_| fault == Fault::Crash).map(|_| disk.simulate_power_failure(&mut rng)),
        );
        outcomes.sort();
        outcomes.dedup();
        // Nothing can be wrong with files that have not changed.
        for files in outcomes.iter().filter(|outcome| *outcome != files || result.is_ok()) {
            let repo = Disk::with(files).repository().unwrap();
            let actual = read_state(&repo);
            assert!(actual == new || actual == old && result.is_err(), "{fault:?} at call {call}");
            if actual == old {
                operation(&repo).unwrap();
            }
            repo.gc(GcOptions::default()).unwrap();
            assert!(read_state(&repo) == new, "{fault:?} at call {call}, run again");
        }
    }
    assert!(failure_count > 10, "only {failure_count} of the faults caused an error");
}

fn import(repo: &Repository) -> Result<()> {
    write(repo, &numbers(), &put(-1..3, 100..200, 77)).map(drop)
}

#[test]
fn first_import_survives_every_fault() {
    assert_atomic_under_faults(&create_files(0), import);
}

#[test]
fn backfill_with_compaction_survives_every_fault() {
    let files = create_files(5);
    let disk = Disk::with(&files);
    import(&disk.repository().unwrap()).unwrap();
    assert!(disk.files().len() < files.len());
    assert_atomic_under_faults(&files, import);
}

#[test]
fn gc_survives_every_fault() {
    assert_atomic_under_faults(&create_files(3), |repo| repo.gc(GcOptions::default()).map(drop));
}

#[test]
fn correction_survives_every_fault() {
    assert_atomic_under_faults(&create_files(3), |repo| {
        let fix =
            Fix::new(DayRange::ALL, vec!["000007".into()], Action::Set([(1, (-1).into())].into()));
        let tx = repo.begin()?;
        tx.correct(TABLE, &[fix], "Why")?;
        tx.commit("Why").map(drop)
    });
}
