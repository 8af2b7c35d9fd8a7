//! Cloning, pulling and pushing change no id and no result.

use std::assert_matches;
use std::path::Path;
use std::sync::Arc;

use daybook_store::*;
use rand::prelude::*;
use tempfile::TempDir;

use crate::disk::Disk;
use crate::model::*;

pub fn create_clone(remote: &Repository, extent: &Extent) -> (TempDir, Repository) {
    let dir = tempfile::tempdir().unwrap();
    let clone = try_clone(remote, dir.path(), extent).unwrap().0;
    clone.change_settings(|settings| settings.author = Some("Colleague".into())).unwrap();
    (dir, clone)
}

pub fn try_clone(remote: &Repository, dir: &Path, extent: &Extent) -> Result<(Repository, Pulled)> {
    remote.clone_to(dir, &remote.location(), extent, Arc::new(()))
}

pub fn widen(clone: &Repository, remote: &Repository, extent: &Extent) -> Result<Pulled> {
    clone.pull(remote, extent, &MergeRules::default(), Arc::new(()))
}

pub fn pull(clone: &Repository, remote: &Repository) -> Result<Pulled> {
    widen(clone, remote, &Extent::default())
}

pub fn set(repo: &Repository, days: std::ops::Range<i64>, keys: std::ops::Range<i64>, salt: i64) {
    write(repo, &numbers(), &put(days, keys, salt)).unwrap();
}

pub fn id(repo: &Repository) -> Option<RevisionId> {
    repo.head().unwrap().id()
}

pub fn revisions(repo: &Repository) -> Vec<RevisionId> {
    repo.head().unwrap().ancestry().map(|revision| revision.unwrap().0).collect()
}

/// Every revision of the clone reads as it does in the original.
#[track_caller]
pub fn assert_same_history(clone: &Repository, original: &Repository) {
    assert_eq!(id(clone), id(original));
    let in_scope = Query { days: clone.scope().days, ..Query::default() };
    for id in revisions(clone) {
        let [copy, original] = [clone, original].map(|repo| repo.snapshot(id).unwrap());
        assert_rows(
            &scan(&copy, &Query::default()).unwrap(),
            &scan(&original, &in_scope).unwrap(),
            0,
        );
        assert!(copy.commits(DayRange::ALL).unwrap() == original.commits(DayRange::ALL).unwrap());
    }
    assert_valid(clone);
}

#[test]
fn clones_of_any_extent_track_publisher_edits_and_gc() {
    for seed in [0, 1, 5] {
        let (_dir, publisher, spec, mut model, mut rng) = random_table(seed);
        let days: Vec<Day> = model.keys().copied().collect();
        let extent = Extent {
            from: (seed % 2 == 1).then(|| days[days.len() / 3]),
            to: (seed % 4 == 1).then(|| days[days.len() * 2 / 3]),
            depth: (seed % 3 == 2).then_some(2),
            ..Extent::default()
        };
        let remote = Disk::default().init();
        publisher.push(&remote, &()).unwrap();
        let (_dir, clone) = create_clone(&remote, &extent);
        assert_eq!(revisions(&clone).len(), extent.depth.unwrap_or(revisions(&publisher).len()));
        assert_same_history(&clone, &publisher);
        for _ in 0..8 {
            let edits = spec.edits(&model, &mut rng);
            apply(&mut model, &edits);
            write(&publisher, &spec.schema, &edits).unwrap();
            publisher.push(&remote, &()).unwrap();
            if let Some(repo) = [&publisher, &remote, &clone].get(rng.random_range(0..9)) {
                repo.gc(GcOptions::default()).unwrap();
            }
            pull(&clone, &remote).unwrap();
        }
        assert_same_history(&clone, &publisher);

        widen(&clone, &remote, &Extent { everything: true, ..Extent::default() }).unwrap();
        assert!(clone.scope().is_whole());
        for number in 0..7 {
            let mut edits = spec.edits(&model, &mut rng);
            edits.retain(|day, _| i64::from(*day) % 7 == number);
            apply(&mut model, &edits);
            write(&clone, &spec.schema, &edits).unwrap();
        }
        clone.push(&publisher, &()).unwrap();
        assert_eq!(revisions(&clone), revisions(&publisher));
        assert_same_history(&clone, &publisher);
    }
}

#[test]
fn full_clone_and_first_push_copy_packs_unchanged() {
    let (_dir, publisher, ..) = random_table(1);
    let disk = Disk::default();
    publisher.push(&disk.init(), &()).unwrap();
    let (_dir, clone) = create_clone(&disk.repository().unwrap(), &Extent::default());
    for (name, bytes) in disk.files().iter().filter(|(name, _)| name.ends_with(".pack")) {
        for repo in [&publisher, &clone] {
            assert!(std::fs::read(repo.path().unwrap().join(name)).unwrap() == *bytes);
        }
    }
    assert!(clone.size().unwrap() == publisher.size().unwrap());
}

#[test]
fn partial_clone_rejects_reads_outside_its_scope() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..700, 0..150, 0);
    let tx = publisher.begin().unwrap();
    tx.ensure_table("other", Cadence::Daily, &numbers()).unwrap();
    let row = numbers().rows(&[["a".into(), 1.into()]]);
    tx.edit_days("other", &[day(300)], |_, _| Ok::<_, Error>(Changes::upsert(row.clone())))
        .unwrap();
    tx.commit("Another table").unwrap();

    let tables = Some(vec![TABLE.to_uppercase()]);
    let extent = Extent { from: Some(day(300)), to: Some(day(309)), tables, ..Extent::default() };
    let (_dir, clone) = create_clone(&publisher, &extent);
    assert_same_history(&clone, &publisher);
    assert!(clone.size().unwrap() < publisher.size().unwrap() / 3);
    let head = clone.head().unwrap();
    let (table, other) = (head.table(TABLE).unwrap(), head.table("other").unwrap());
    assert_eq!(clone.resolve_day(&head, "HEAD").unwrap().day, day(309));
    assert_eq!(head.tables().len(), 1);
    let during = |from, to| Query { days: DayRange { from, to }, ..Query::default() };
    let ranking = Ranking { column: 1, limit: 1, lowest: false, per_key: false };
    let errors = [
        table.on(day(299)).err(),
        other.on(day(300)).err(),
        table.scan(&during(day(305), day(310))).err(),
        table.scan(&during(Day::MIN, day(200))).err(),
        table.top(&during(day(0), Day::MAX), ranking).err(),
        table.changed_partitions(&table.emptied(), DayRange::only(day(1))).err(),
    ];
    for error in errors {
        assert_matches!(error, Some(Error::OutOfScope { .. }));
    }
    assert_eq!(table.top(&Query::default(), ranking).unwrap().len, 1);
    assert_matches!(clone.begin(), Err(Error::PartialClone { .. }));
    assert_matches!(clone.push(&publisher, &()), Err(Error::PartialClone { .. }));

    let tables = Some(vec!["other".to_owned()]);
    let wider = Extent { from: Some(day(290)), tables, ..Extent::default() };
    assert!(widen(&clone, &publisher, &wider).unwrap().bytes < publisher.size().unwrap() / 3);
    assert_eq!(clone.scope().to_string(), "other, t from 1970-10-18 to 1970-11-06");
    assert_eq!(clone.head().unwrap().table("other").unwrap().on(day(300)).unwrap().len(), 1);
    assert_eq!(clone.gc(GcOptions::default()).unwrap().garbage_bytes, 0);
    assert_same_history(&clone, &publisher);
    let beyond = Extent { from: Some(day(0)), ..Extent::default() };
    let error = try_clone(&clone, &_dir.path().join("x"), &beyond).unwrap_err();
    assert!(error.to_string().contains("contains only"), "{error}");
    assert_same_history(&create_clone(&clone, &Extent::default()).1, &publisher);
}

#[test]
fn edits_on_both_sides_merge_and_a_conflict_changes_nothing() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..5, 0..200, 0);
    let (_dir, clone) = create_clone(&publisher, &Extent::default());
    set(&clone, 1..2, 7..8, 1);
    set(&publisher, 1..2, 8..9, 1);
    set(&publisher, 5..7, 0..200, 0);
    let Merged { kind, new_days, changed_days, arrivals, .. } =
        pull(&clone, &publisher).unwrap().merged;
    assert_eq!(
        (kind, new_days, changed_days),
        (MergeKind::Merge, vec![day(5), day(6)], vec![day(1)])
    );
    assert_eq!(
        arrivals.iter().map(|arrival| arrival.changes_past).collect::<Vec<_>>(),
        [false, true]
    );
    let (_dir, expected_repo) = repository();
    set(&expected_repo, 0..7, 0..200, 0);
    set(&expected_repo, 1..2, 7..9, 1);
    assert_eq!(
        clone.head().unwrap().head().unwrap(),
        expected_repo.head().unwrap().head().unwrap()
    );

    set(&clone, 2..3, 7..8, 1);
    set(&publisher, 2..3, 7..8, 2);
    publisher.tag("v2", id(&publisher).unwrap()).unwrap();
    let before = id(&clone);
    assert_matches!(pull(&clone, &publisher), Err(Error::Conflicts(c)) if c.count == 1);
    assert!(id(&clone) == before && clone.tags().unwrap().is_empty());
    let rules = MergeRules { prefer: Some(Side::Theirs), ..MergeRules::default() };
    let pulled = clone.pull(&publisher, &Extent::default(), &rules, Arc::new(())).unwrap();
    assert_eq!(pulled.tags, ["v2"]);
    clone.push(&publisher, &()).unwrap();
    assert_same_history(&clone, &publisher);
}

#[test]
fn branches_merge_and_are_deleted_only_when_merged() {
    let (_dir, repo) = repository();
    set(&repo, 0..2, 0..20, 0);
    repo.create_branch("side", &repo.head().unwrap()).unwrap();
    repo.switch("side").unwrap();
    set(&repo, 2..3, 0..20, 0);
    repo.switch("main").unwrap();
    assert_matches!(repo.delete_branch("side", false), Err(Error::Unmerged { .. }));
    let remote = Disk::default().init();
    repo.push(&remote, &()).unwrap();
    assert_eq!(remote.gc(GcOptions::default()).unwrap().garbage_bytes, 0, "only main was sent");
    let merge =
        || repo.merge(&repo.at("side").unwrap(), &MergeRules::default(), "Merge").unwrap().kind;
    assert_eq!([merge(), merge()], [MergeKind::FastForward, MergeKind::UpToDate]);
    assert_eq!(
        create_clone(&repo, &Extent::default()).1.branches().unwrap(),
        repo.branches().unwrap()
    );
    repo.delete_branch("side", false).unwrap();
    assert!(repo.switch("side").is_err());
}

#[test]
fn pull_from_stale_root_is_a_no_op() {
    let disk = Disk::default();
    let publisher = disk.init();
    set(&publisher, 0..1, 0..20, 0);
    set(&publisher, 1..2, 0..20, 0);
    let stale = Disk::with(&disk.files()).repository().unwrap();
    set(&publisher, 2..3, 0..20, 0);
    for depth in [None, Some(1)] {
        let (_dir, clone) = create_clone(&publisher, &Extent { depth, ..Extent::default() });
        assert_eq!(pull(&clone, &stale).unwrap().merged.kind, MergeKind::UpToDate);
        assert_same_history(&clone, &publisher);
    }
}

#[test]
fn keep_since_drops_old_untagged_revisions_and_clones_still_follow() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..3, 0..500, 0);
    let tagged = id(&publisher).unwrap();
    publisher.tag("paper", tagged).unwrap();
    set(&publisher, 0..3, 0..500, 1);
    let [(_a, plain), (_b, edited)] =
        [(); 2].map(|()| create_clone(&publisher, &Extent::default()));
    let last_head = id(&plain).unwrap();
    set(&edited, 9..10, 0..5, 0);
    (2..5).for_each(|salt| set(&publisher, 0..3, 0..500, salt));

    let options = GcOptions { keep_since: Some(Day::MAX), dry_run: true };
    assert_eq!(publisher.gc(options).unwrap().revisions_dropped, 3);
    assert_eq!(revisions(&publisher).len(), 5);
    let report = publisher.gc(GcOptions { dry_run: false, ..options }).unwrap();
    assert!(report.size_after < report.size_before / 2);
    assert_eq!(revisions(&publisher).len(), 1);
    assert_matches!(publisher.at("main~1"), Err(Error::RevisionNotFetched { .. }));
    assert_eq!(scan(&publisher.at("paper").unwrap(), &Query::default()).unwrap().len(), 1500);
    let versions =
        publisher.blame(&publisher.head().unwrap(), TABLE, day(0), &vec!["000001".into()]);
    assert_eq!(versions.unwrap().len(), 1);
    assert_valid(&publisher);
    assert_same_history(&create_clone(&publisher, &Extent::default()).1, &publisher);

    let former = pull(&plain, &publisher).unwrap().merged.former_head.unwrap();
    assert_same_history(&plain, &publisher);
    assert_eq!(plain.at(&former).unwrap().id(), Some(last_head));
    assert_eq!(pull(&edited, &publisher).unwrap().merged.kind, MergeKind::Merge);
    assert_eq!(scan(&edited.head().unwrap(), &Query::default()).unwrap().len(), 1505);
    assert_valid(&edited);
}

#[test]
fn push_from_shallow_clone_keeps_remote_history() {
    let (_dir, publisher) = repository();
    (0..3).for_each(|day| set(&publisher, day..day + 1, 0..5, 0));
    let (_dir, clone) = create_clone(&publisher, &Extent { depth: Some(1), ..Extent::default() });
    set(&publisher, 3..4, 0..5, 0);
    clone.create_branch("side", &clone.head().unwrap()).unwrap();
    clone.switch("side").unwrap();
    set(&clone, 4..5, 0..5, 0);
    clone.push(&publisher, &()).unwrap();
    assert_eq!(publisher.verify().unwrap().revisions, 5);
    assert_valid(&publisher);

    let other_remote = Disk::default().init();
    clone.push(&other_remote, &()).unwrap();
    assert_eq!(other_remote.verify().unwrap().revisions, 2);
    assert_valid(&other_remote);
}

/// Whole packs were sent unless they contained a revision of a branch that still existed.
#[test]
fn push_omits_deleted_branch() {
    let (_dir, repo) = repository();
    set(&repo, 0..2, 0..20, 0);
    let start = repo.head().unwrap();
    repo.create_branch("private", &start).unwrap();
    repo.switch("private").unwrap();
    set(&repo, 2..3, 0..20, 0);
    repo.switch("main").unwrap();
    let private = repo.delete_branch("private", true).unwrap();
    let remote = Disk::default().init();
    repo.push(&remote, &()).unwrap();
    assert_matches!(remote.snapshot(private), Err(Error::Missing { .. }));
    assert_same_history(&remote, &repo);
}

/// The merge went back to the last pull, and so brought back rows that had been pushed since.
#[test]
fn pushed_revision_is_merge_base_after_remote_prunes_it() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..1, 0..5, 0);
    let (_dir, clone) = create_clone(&publisher, &Extent::default());
    set(&clone, 1..2, 0..5, 0);
    clone.push(&publisher, &()).unwrap();
    let tx = publisher.begin().unwrap();
    tx.rewind(day(0)).unwrap();
    tx.commit("That day was wrong").unwrap();
    set(&publisher, 2..3, 0..5, 0);
    publisher.gc(GcOptions { keep_since: Some(Day::MAX), dry_run: false }).unwrap();
    assert_eq!(pull(&clone, &publisher).unwrap().merged.removed_days, [day(1)]);
    assert_same_history(&clone, &publisher);
}

/// Only the current branch's pulls were recorded, so the publisher's revisions were treated as
/// local changes.
#[test]
fn revision_pulled_on_another_branch_is_not_merged_again() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..1, 0..5, 0);
    publisher.create_branch("work", &publisher.head().unwrap()).unwrap();
    let (_dir, clone) = create_clone(&publisher, &Extent::default());
    clone.switch("work").unwrap();
    set(&publisher, 0..1, 0..5, 1);
    pull(&clone, &publisher).unwrap();
    clone.switch("main").unwrap();
    publisher.delete_branch("work", false).unwrap();
    set(&publisher, 0..1, 0..5, 0);
    set(&publisher, 1..2, 0..5, 0);
    publisher.gc(GcOptions { keep_since: Some(Day::MAX), dry_run: false }).unwrap();
    pull(&clone, &publisher).unwrap();
    assert_eq!(id(&clone), id(&publisher));
}

#[test]
fn keep_since_leaves_branches_able_to_merge() {
    let (_dir, repo) = repository();
    (0..3).for_each(|salt| set(&repo, 0..1, 0..5, salt));
    repo.create_branch("side", &repo.head().unwrap()).unwrap();
    (0..2).for_each(|salt| set(&repo, 1..2, 0..5, salt));
    repo.switch("side").unwrap();
    set(&repo, 2..3, 0..5, 0);
    let report = repo.gc(GcOptions { keep_since: Some(Day::MAX), dry_run: false }).unwrap();
    assert_eq!(report.revisions_dropped, 2);
    let merged = repo.merge(&repo.at("main").unwrap(), &MergeRules::default(), "Merge").unwrap();
    assert_eq!(merged.new_days, [day(1)]);
    assert_valid(&repo);
}
