//! Dropping old revisions loses no unmerged revision, here or in a clone.

use std::assert_matches;
use std::fs;

use daybook_store::*;

use crate::model::*;
use crate::sharing::{assert_same_history, create_clone, id, pull, revisions, set, widen};

fn drop_old_revisions(repo: &Repository) -> GcReport {
    repo.gc(GcOptions { keep_since: Some(Day::MAX), dry_run: false }).unwrap()
}

fn count_rows(snapshot: &Snapshot) -> usize {
    scan(snapshot, &Query::default()).unwrap().len()
}

#[test]
fn unpushed_revisions_are_kept_until_they_are_pushed() {
    for is_named in [true, false] {
        let [(_a, repo), (_h, hub)] = [(); 2].map(|()| repository());
        if is_named {
            repo.add_remote(ORIGIN, &hub.location()).unwrap();
        }
        (0..2).for_each(|day| set(&repo, day..day + 1, 0..5, 0));
        repo.push(&hub, &()).unwrap();
        (2..5).for_each(|day| set(&repo, day..day + 1, 0..5, 0));
        set(&hub, 9..10, 0..5, 0);

        let report = drop_old_revisions(&repo);
        assert_eq!((report.revisions_dropped, report.revisions_unpushed), (1, 3));
        assert_eq!(pull(&repo, &hub).unwrap().merged.kind, MergeKind::Merge);
        repo.push(&hub, &()).unwrap();
        assert_eq!(count_rows(&hub.head().unwrap()), 30);
        drop_old_revisions(&repo);
        assert_eq!(revisions(&repo).len(), 1);
    }
}

#[test]
fn every_merge_base_of_a_criss_cross_is_kept() {
    let (_dir, repo) = repository();
    let merge = |branch: &str, revision: &Snapshot| {
        repo.switch(branch).unwrap();
        repo.merge(revision, &MergeRules::default(), "Merge").unwrap()
    };
    (0..3).for_each(|salt| set(&repo, 0..1, 0..5, salt));
    repo.create_branch("side", &repo.head().unwrap()).unwrap();
    set(&repo, 1..2, 0..5, 0);
    repo.switch("side").unwrap();
    set(&repo, 2..3, 0..5, 0);
    let [main, side] = ["main", "side"].map(|name| repo.at(name).unwrap());
    merge("main", &side);
    merge("side", &main);
    assert_eq!(drop_old_revisions(&repo).revisions_dropped, 2);
    assert_eq!(count_rows(&merge("main", &repo.at("side").unwrap()).head), 15);
}

#[test]
fn clones_can_be_deepened_and_widened_after_the_publisher_drops_history() {
    let extents = [
        Extent { depth: Some(1), ..Extent::default() },
        Extent { from: Some(day(2)), ..Extent::default() },
        Extent { depth: Some(2), from: Some(day(2)), ..Extent::default() },
    ];
    for (extent, later_days, pulls_first) in
        extents.iter().flat_map(|extent| [(extent, 1, true), (extent, 3, true), (extent, 3, false)])
    {
        let (_dir, publisher) = repository();
        (0..3).for_each(|day| set(&publisher, day..day + 1, 0..300, day));
        let (_dir, clone) = create_clone(&publisher, extent);
        let cited = id(&clone).unwrap();
        let cited_row_count = count_rows(&clone.head().unwrap());
        (3..3 + later_days).for_each(|day| set(&publisher, day..day + 1, 0..300, day));
        drop_old_revisions(&publisher);
        if pulls_first {
            pull(&clone, &publisher).unwrap();
        }

        let everything = Extent { everything: true, ..Extent::default() };
        let pulled = widen(&clone, &publisher, &everything).unwrap();
        assert!(clone.scope().is_whole());
        assert_eq!(count_rows(&clone.head().unwrap()), count_rows(&publisher.head().unwrap()));
        assert_valid(&clone);
        assert_eq!(pulled.former_clone.is_some(), extent.from.is_some());
        let holder = pulled.former_clone.map_or(clone, |path| Repository::open(path).unwrap());
        assert_eq!(count_rows(&holder.at(&cited.short()).unwrap()), cited_row_count);
        assert_valid(&holder);
    }
}

#[test]
fn widening_from_a_remote_that_is_behind_is_rejected() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..3, 0..5, 0);
    let (_dir, stale) = create_clone(&publisher, &Extent::default());
    set(&publisher, 3..4, 0..5, 0);
    let (_dir, clone) =
        create_clone(&publisher, &Extent { from: Some(day(2)), ..Extent::default() });
    let everything = Extent { everything: true, ..Extent::default() };
    assert_matches!(widen(&clone, &stale, &everything), Err(Error::InvalidRequest(_)));
    assert_same_history(&clone, &publisher);
}

#[test]
fn gc_frees_what_an_interrupted_pull_has_left() {
    let (_dir, repo) = repository();
    let incoming = repo.path().unwrap().join("incoming");
    fs::create_dir(&incoming).unwrap();
    fs::write(incoming.join("fetched.pack"), [1; 5000]).unwrap();
    let options = GcOptions { dry_run: true, keep_since: None };
    assert_eq!(repo.gc(options).unwrap().garbage_bytes, 5000);
    assert!(incoming.exists());
    repo.gc(GcOptions::default()).unwrap();
    assert!(!incoming.exists());
}

#[test]
fn everything_is_kept_before_the_first_exchange_with_a_named_remote() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let (_dir, hub) = create_clone(&repo, &Extent::default());
    repo.add_remote(ORIGIN, &hub.location()).unwrap();
    (1..4).for_each(|day| set(&repo, day..day + 1, 0..5, 0));
    assert_eq!(drop_old_revisions(&repo).revisions_unpushed, 3);
    assert_eq!(repo.push(&hub, &()).unwrap().revisions, 3);
}

#[test]
fn id_of_a_pruned_revision_cannot_become_a_name() {
    let (_dir, repo) = repository();
    (0..3).for_each(|day| set(&repo, day..day + 1, 0..5, 0));
    let oldest = revisions(&repo)[2].short();
    drop_old_revisions(&repo);
    assert!(
        repo.tag(&oldest, id(&repo).unwrap()).unwrap_err().to_string().contains("already means")
    );
    assert_matches!(repo.at(&oldest), Err(Error::RevisionNotFetched { .. }));
}

#[test]
fn older_copy_of_the_root_file_blocks_writes_until_repair() {
    let (dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let path = repo.path().unwrap().join("root");
    let older = fs::read(&path).unwrap();
    set(&repo, 1..2, 0..5, 0);
    let latest = id(&repo);
    fs::write(&path, older).unwrap();
    assert_matches!(
        Repository::open(&dir).unwrap().gc(GcOptions::default()),
        Err(Error::Corrupted { .. })
    );
    Repository::repair(Some(dir.path()), &RepairOptions::default()).unwrap();
    let repaired = Repository::open(&dir).unwrap();
    assert_eq!(id(&repaired), latest);
    assert_valid(&repaired);
}

#[test]
fn side_branch_merges_after_both_publisher_and_clone_drop_history() {
    for (branch, other) in [("main", "side"), ("side", "main")] {
        let (_dir, publisher) = repository();
        set(&publisher, 0..1, 0..5, 0);
        let (_dir, clone) = create_clone(&publisher, &Extent::default());
        clone.create_branch("side", &clone.head().unwrap()).unwrap();
        clone.switch("side").unwrap();
        (7..9).for_each(|day| set(&clone, day..day + 1, 0..5, 0));
        (1..4).for_each(|day| set(&publisher, day..day + 1, 0..5, 0));
        assert_eq!(drop_old_revisions(&publisher).revisions_dropped, 3);
        clone.switch("main").unwrap();
        pull(&clone, &publisher).unwrap();
        assert_eq!(drop_old_revisions(&clone).revisions_dropped, 0);

        clone.switch(branch).unwrap();
        let merged = clone.merge(&clone.at(other).unwrap(), &MergeRules::default(), "Merge");
        assert_eq!(count_rows(&merged.unwrap().head), 30);
    }
}

#[test]
fn unpushed_revisions_are_kept_after_a_merge_across_pruned_history() {
    let (_dir, hub) = repository();
    (0..2).for_each(|salt| set(&hub, 0..1, 0..5, salt));
    let (_dir, clone) = create_clone(&hub, &Extent::default());
    (7..9).for_each(|day| set(&clone, day..day + 1, 0..5, 0));
    (1..4).for_each(|day| set(&hub, day..day + 1, 0..5, 0));
    drop_old_revisions(&hub);
    assert_eq!(pull(&clone, &hub).unwrap().merged.kind, MergeKind::Merge);
    assert_eq!(drop_old_revisions(&clone).revisions_dropped, 1);
    assert_eq!(clone.at("main~3").unwrap().day_count(), 1);
}

#[test]
fn push_across_pruned_history_keeps_the_former_head_of_the_remote() {
    let [(_a, publisher), (_h, hub)] = [(); 2].map(|()| repository());
    (0..3).for_each(|salt| set(&publisher, 0..1, 0..5, salt));
    let (_dir, clone) = create_clone(&publisher, &Extent::default());
    clone.push(&hub, &()).unwrap();
    let former_head = id(&hub).unwrap();
    (1..4).for_each(|day| set(&publisher, day..day + 1, 0..5, 0));
    drop_old_revisions(&publisher);
    pull(&clone, &publisher).unwrap();

    let pushed = clone.push(&hub, &()).unwrap();
    assert_eq!(
        (pushed.revisions, pushed.tags),
        (1, vec![format!("before-{}", former_head.short())])
    );
    hub.gc(GcOptions::default()).unwrap();
    assert_eq!((id(&hub), count_rows(&hub.at(&former_head.short()).unwrap())), (id(&publisher), 5));
    assert_valid(&hub);
}
