//! Storage reads grow no faster than the job.

use daybook_store::*;

use crate::disk::{Disk, Files};
use crate::host::{Host, count_bytes};
use crate::model::*;
use crate::sharing::{assert_same_history, pull, set};

fn measure_bytes(files: &Files, operation: impl FnOnce(&Repository)) -> u64 {
    let host = Host::new_local(files);
    count_bytes(&host.record_requests(|| operation(&host.open())))
}

fn get_commits(snapshot: &Snapshot) -> Vec<Commit> {
    snapshot.commits(DayRange::ALL).unwrap().to_vec()
}

#[test]
fn revision_costs_less_than_its_days_tree_to_verify_or_search() {
    const DAY_COUNT: i64 = 20_000;
    const REVISION_COUNT: u64 = 40;
    let disk = Disk::default();
    let repo = disk.init();
    set(&repo, 0..DAY_COUNT, 0..1, 0);
    let (first_files, commits) = (disk.files(), get_commits(&repo.head().unwrap()));
    (0..REVISION_COUNT as i64).for_each(|index| set(&repo, index * 400..index * 400 + 1, 0..1, 1));
    let tree_bytes = 32 * DAY_COUNT as u64;

    let [first, all] =
        [&first_files, &disk.files()].map(|files| measure_bytes(files, assert_valid));
    assert!((all - first) / REVISION_COUNT < tree_bytes / 4, "{first} and {all} bytes");
    let measure_search = |commit: &Commit| {
        measure_bytes(&disk.files(), |repo| {
            let found = repo.resolve_day(&repo.head().unwrap(), &commit.id.short()).unwrap();
            assert!(found.day == commit.day && found.is_superseded);
        })
    };
    let [head, other] = [&commits[commits.len() - 1], &commits[9000]].map(measure_search);
    assert!(head < 2 * tree_bytes && other < 8 * tree_bytes, "{head} and {other} bytes");
}

#[test]
fn every_superseded_commit_resolves_to_the_newest_revision_that_has_it() {
    let repo = Disk::default().init();
    let changes = [0..600, 600..601, 601..900, 700..701, 900..901, 599..600, 901..902, 0..1];
    changes.into_iter().zip(0..).for_each(|(days, salt)| set(&repo, days, 0..1, salt));
    let head = repo.head().unwrap();
    let snapshots = Vec::from_iter(head.ancestry().map(|it| repo.snapshot(it.unwrap().0).unwrap()));
    for commits in snapshots.iter().map(get_commits) {
        for commit in commits.iter().rev().step_by(299) {
            let has_commit =
                |it: &&Snapshot| it.commits(DayRange::only(commit.day)).unwrap() == [*commit];
            let expected = snapshots.iter().find(has_commit).unwrap();
            let found = repo.resolve_day(&head, &commit.id.to_string()).unwrap();
            assert_eq!((found.snapshot.id(), found.day), (expected.id(), commit.day));
        }
    }
    assert!(repo.resolve_day(&head, "0123456789abcdef").is_err());
}

#[test]
fn superseded_commit_resolves_among_hundreds_of_revisions() {
    let repo = Disk::default().init();
    set(&repo, 0..700, 0..1, 0);
    (0..140).for_each(|index| set(&repo, 699 - index * 4..700 - index * 4, 0..1, 1));
    assert_valid(&repo);
    let head = repo.head().unwrap();
    let snapshots = Vec::from_iter(head.ancestry().map(|it| repo.snapshot(it.unwrap().0).unwrap()));
    for (revision_index, day_index) in [(140, 698), (140, 300), (135, 698), (60, 600), (1, 698)] {
        let commit = get_commits(&snapshots[revision_index])[day_index];
        let expected = snapshots.iter().find(|it| get_commits(it)[day_index] == commit).unwrap();
        for digit_count in [11, 64] {
            let found = repo.resolve_day(&head, &commit.id.to_string()[..digit_count]).unwrap();
            assert_eq!((found.snapshot.id(), found.day), (expected.id(), commit.day));
        }
    }
}

#[test]
fn reads_of_verify_grow_linearly_with_the_tables() {
    let (disk, row) = (Disk::default(), numbers().rows(&[["a".into(), 1.into()]]));
    let (repo, mut counts) = (disk.init(), Vec::new());
    for index in 1..=60 {
        let (tx, name) = (repo.begin().unwrap(), format!("table{index}"));
        tx.ensure_table(&name, Cadence::Daily, &numbers()).unwrap();
        let edit = |_, _: &Partition| Ok::<_, Error>(Changes::upsert(row.clone()));
        tx.edit_days(&name, &[day(-1), day(0), day(index)], edit).unwrap();
        tx.commit("Another table").unwrap();
        if index == 10 || index == 60 {
            // With one pack, each lookup costs the same.
            repo.gc(GcOptions::default()).unwrap();
            let host = Host::new_local(&disk.files());
            counts.push(host.record_requests(|| assert_valid(&host.open())).len());
        }
    }
    assert!(counts[1] < 9 * counts[0], "{counts:?}");
}

#[test]
fn pull_does_not_read_back_the_leaves_that_it_has_decoded() {
    let disk = Disk::default();
    let publisher = disk.init();
    set(&publisher, 0..1, 0..10, 0);
    let (old_files, clone) = (disk.files(), Host::new_local(&disk.files()));
    set(&publisher, 1..11, 0..3000, 0);
    let requests = clone.record_requests(|| pull(&clone.open(), &publisher).unwrap());
    let leaf_count = 10 * 3000 / 64;
    let is_new = |name: &String| name.ends_with(".pack") && !old_files.contains_key(name);
    let new_pack_reads = requests.iter().filter(|(name, _)| is_new(name)).count();
    assert!((1..leaf_count / 4).contains(&new_pack_reads), "{new_pack_reads}");
    assert_same_history(&clone.open(), &publisher);
}

#[test]
fn filling_gaps_scans_the_table_once_for_all_keys() {
    let disk = Disk::default();
    let repo = disk.init();
    set(&repo, 0..50, 0..200, 0);
    set(&repo, 50..51, 0..1, 0);
    let fill_gaps = |repo: &Repository, keys: &[i64]| {
        let action = Action::Set([(1, 5.into())].into());
        let to_fix = |key| {
            Fix::new(DayRange::only(day(50)), vec![format!("{key:06}").into()], action.clone())
        };
        repo.begin()?.correct(TABLE, &Vec::from_iter(keys.iter().map(to_fix)), "Gaps")
    };
    let keys = Vec::from_iter(1..200);
    let bytes =
        measure_bytes(&disk.files(), |repo| assert_eq!(fill_gaps(repo, &keys).unwrap(), 199));
    assert!(bytes < 3 * repo.size().unwrap(), "{bytes} bytes");
    let error = fill_gaps(&repo, &[1, 777, 2]).unwrap_err();
    assert!(error.to_string().contains("000777"), "{error}");
}
