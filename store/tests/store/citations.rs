//! A revision id, a tag and a past time keep their meaning.

use std::assert_matches;
use std::fs;
use std::thread::{scope, sleep};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use daybook_store::*;

use crate::model::*;
use crate::sharing::{create_clone, id, pull, set};

/// The present time as users type it, different from that of any earlier or later write.
fn get_time() -> String {
    sleep(Duration::from_micros(2));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64;
    sleep(Duration::from_micros(2));
    // A time without a fraction would stand for its whole second.
    Kind::Timestamp.format(&(now | 1).into())
}

fn resolve(repo: &Repository, name: &str) -> Option<RevisionId> {
    repo.at(name).unwrap().id()
}

fn list_operations(repo: &Repository, branch: &str) -> Vec<String> {
    repo.reflog(branch).unwrap().into_iter().map(|entry| entry.operation).collect()
}

fn start_branch(repo: &Repository, name: &str) {
    repo.create_branch(name, &repo.head().unwrap()).unwrap();
    repo.switch(name).unwrap();
}

#[test]
fn fast_forward_merge_does_not_change_a_past_time() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let first = id(&repo);
    start_branch(&repo, "side");
    set(&repo, 0..1, 0..5, 1);
    let (second, before_merge) = (id(&repo), get_time());
    repo.switch("main").unwrap();
    repo.merge(&repo.at("side").unwrap(), &MergeRules::default(), "Merge").unwrap();

    assert_eq!((resolve(&repo, &before_merge), resolve(&repo, &get_time())), (first, second));
    assert_eq!(list_operations(&repo, "main"), ["merge", "write"]);
    start_branch(&repo, "later");
    assert_eq!(resolve(&repo, &before_merge), first);
    assert_eq!(list_operations(&repo, "later"), ["branch"]);
}

#[test]
fn push_and_pull_do_not_change_the_past_of_a_repository_that_was_written_to() {
    let [(_a, author), (_h, hub)] = [(); 2].map(|()| repository());
    set(&author, 0..1, 0..5, 0);
    let before_first_push = get_time();
    author.push(&hub, &()).unwrap();
    assert_eq!(resolve(&hub, &before_first_push), id(&author));

    let (_c, colleague) = create_clone(&hub, &Extent::default());
    set(&colleague, 1..2, 0..5, 0);
    let (first, before_push) = (id(&hub), get_time());
    colleague.push(&hub, &()).unwrap();
    let before_pull = get_time();
    assert_eq!(pull(&author, &hub).unwrap().merged.kind, MergeKind::FastForward);

    assert_eq!((resolve(&hub, &before_push), resolve(&author, &before_pull)), (first, first));
    assert_eq!(resolve(&colleague, &before_push), id(&colleague));
    assert_eq!(list_operations(&hub, "main"), ["push", "write"]);
    assert_eq!(list_operations(&author, "main"), ["pull", "write"]);
}

#[test]
fn mirror_resolves_times_as_its_publisher_does_across_segments() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..1, 0..2, 0);
    let (_dir, mirror) = create_clone(&publisher, &Extent::default());
    let mut citations = Vec::new();
    for salt in 1..270 {
        set(&publisher, 0..1, 0..2, salt);
        citations.push((get_time(), id(&publisher)));
        if salt % 100 == 0 {
            pull(&mirror, &publisher).unwrap();
        }
    }
    pull(&mirror, &publisher).unwrap();
    let (_dir, hub) = repository();
    publisher.push(&hub, &()).unwrap();

    for repo in [&publisher, &mirror, &hub] {
        repo.gc(GcOptions::default()).unwrap();
        assert!(repo.reflog("main").unwrap() == publisher.reflog("main").unwrap());
        for (time, expected) in citations.iter().step_by(7).chain(&citations[125..130]) {
            assert_eq!(resolve(repo, time), *expected, "{time}");
        }
        assert!(fs::metadata(repo.path().unwrap().join("root")).unwrap().len() < 2_000);
    }
}

#[test]
fn time_of_a_dropped_revision_is_an_error() {
    let (_dir, repo) = repository();
    let times = [0, 1, 2].map(|salt| {
        set(&repo, 0..1, 0..5, salt);
        get_time()
    });
    repo.gc(GcOptions { keep_since: Some(Day::MAX), dry_run: false }).unwrap();
    assert_matches!(repo.at(&times[0]), Err(Error::RevisionNotFetched { .. }));
    assert_matches!(repo.at(&times[1]), Err(Error::RevisionNotFetched { .. }));
    assert_eq!(resolve(&repo, &times[2]), id(&repo));
}

#[test]
fn time_during_a_transaction_gives_the_revision_before_it() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let (before, transaction) = (id(&repo), repo.begin().unwrap());
    edit(&transaction, &numbers(), &put(0..1, 0..5, 1)).unwrap();
    let time = get_time();
    transaction.commit("Slow import").unwrap();
    assert_eq!(resolve(&repo, &time), before);
}

#[test]
fn name_cannot_shadow_a_revision_id() {
    let (_dir, publisher) = repository();
    set(&publisher, 0..1, 0..5, 0);
    let (_dir, clone) = create_clone(&publisher, &Extent::default());
    let head = clone.head().unwrap();
    set(&clone, 1..2, 0..5, 0);
    let cited = id(&clone).unwrap();
    for name in [format!("{cited:.4}"), cited.short().to_uppercase(), cited.to_string()] {
        assert_matches!(clone.tag(&name, head.id().unwrap()), Err(Error::InvalidRequest(_)));
        assert_matches!(clone.create_branch(&name, &head), Err(Error::InvalidRequest(_)));
        assert_matches!(clone.begin().unwrap().tag(&name), Err(Error::InvalidRequest(_)));
    }

    // The publisher does not have that revision, so these names are free there.
    let (tag, branch) = (cited.short(), format!("{cited:.10}"));
    publisher.tag(&tag, head.id().unwrap()).unwrap();
    publisher.create_branch(&branch, &publisher.head().unwrap()).unwrap();
    let pulled = pull(&clone, &publisher).unwrap();
    assert_eq!((pulled.clashing_tags, pulled.branches), (vec![tag.clone()], vec![]));
    clone.push(&publisher, &()).unwrap();
    for repo in [&clone, &publisher] {
        assert_eq!([resolve(repo, &tag), resolve(repo, &branch)], [Some(cited); 2]);
    }
}

#[test]
fn last_name_of_a_revision_is_deleted_only_by_force_and_can_be_restored_until_gc() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    start_branch(&repo, "side");
    set(&repo, 1..2, 0..5, 0);
    let tagged = id(&repo).unwrap();
    repo.tag("paper", tagged).unwrap();
    repo.switch("main").unwrap();
    repo.delete_branch("side", false).unwrap();
    assert_matches!(repo.delete_tag("paper", false), Err(Error::Unmerged { .. }));
    repo.delete_tag("paper", true).unwrap();

    // Enough writes for the packs to be merged.
    (1..12).for_each(|salt| set(&repo, 0..1, 0..5, salt));
    assert_eq!(repo.reflog_names().unwrap(), ["main", "paper", "side"]);
    assert_eq!(repo.reflog("paper").unwrap()[0].revision, tagged);
    assert_eq!(scan(&repo.at(&tagged.short()).unwrap(), &Query::default()).unwrap().len(), 10);
    assert_valid(&repo);
    assert!(repo.gc(GcOptions::default()).unwrap().garbage_bytes > 0);
    assert_matches!(repo.at(&tagged.short()), Err(Error::Unknown { .. }));
}

#[test]
fn pull_fetches_other_branches_when_the_remote_lacks_the_current_one() {
    let [(_a, repo), (_h, hub)] = [(); 2].map(|()| repository());
    set(&repo, 0..1, 0..5, 0);
    let (_dir, colleague) = create_clone(&repo, &Extent::default());
    start_branch(&colleague, "review");
    set(&colleague, 1..2, 0..5, 0);
    colleague.push(&hub, &()).unwrap();
    let (before, pulled) = (id(&repo), pull(&repo, &hub).unwrap());
    assert!(pulled.is_branch_missing);
    assert_eq!((id(&repo), resolve(&repo, "review")), (before, id(&colleague)));
}

#[test]
fn pinned_handle_keeps_its_branch_after_a_switch() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let (first, pinned) = (id(&repo), repo.pin_branch().unwrap());
    start_branch(&repo, "side");
    set(&pinned, 1..2, 0..5, 0);
    assert_eq!((resolve(&repo, "side"), resolve(&repo, "main")), (first, id(&pinned)));
    assert_ne!(id(&pinned), first);
}

#[test]
fn concurrent_changes_of_settings_are_all_kept() {
    let (dir, repo) = repository();
    scope(|scope| {
        for thread in 0..4 {
            let handle = Repository::open(&dir).unwrap();
            scope.spawn(move || {
                (0..8)
                    .for_each(|n| _ = handle.add_remote(&format!("r{thread}-{n}"), "/x").unwrap());
            });
        }
    });
    assert_eq!(repo.settings().unwrap().remotes.len(), 32);
}

#[test]
fn dry_run_handle_takes_no_lock_and_cannot_commit() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let (before, _lock_holder) = (id(&repo), repo.begin().unwrap());
    repo.gc(GcOptions { dry_run: true, keep_since: None }).unwrap();
    let transaction = repo.for_dry_run().begin().unwrap();
    edit(&transaction, &numbers(), &put(1..3, 0..500, 0)).unwrap();
    assert_eq!(transaction.preview().unwrap().replay.days.added, 2);
    assert_matches!(transaction.commit("Dry run"), Err(Error::Io { .. }));
    assert_eq!(id(&repo), before);
}

#[test]
fn unknown_feature_asks_for_an_upgrade() {
    let (dir, repo) = repository();
    let path = repo.path().unwrap().join("root");
    let mut bytes = fs::read(&path).unwrap();
    bytes.truncate(bytes.len() - 4);
    let index = bytes.windows(6).position(|window| window == b"reflog").unwrap();
    bytes[index..index + 6].copy_from_slice(b"future");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    fs::write(&path, bytes).unwrap();
    assert_matches!(Repository::open(&dir), Err(Error::UnknownFeature { feature, .. }) if feature == "future");
}

#[test]
fn pull_from_a_second_remote_does_not_change_the_past_of_a_mirror() {
    let [(_a, author), (_h, hub)] = [(); 2].map(|()| repository());
    set(&author, 0..1, 0..5, 0);
    author.push(&hub, &()).unwrap();
    set(&author, 0..1, 0..5, 1);
    let time = get_time();
    let (_dir, mirror) = create_clone(&hub, &Extent::default());
    assert_eq!(resolve(&mirror, &time), id(&hub));
    assert_eq!(pull(&mirror, &author).unwrap().merged.kind, MergeKind::FastForward);
    assert_eq!(resolve(&mirror, &time), id(&hub));
}

#[test]
fn reflog_of_a_deleted_branch_survives_gc_and_reuse_of_its_name() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    start_branch(&repo, "side");
    set(&repo, 0..1, 0..5, 1);
    let before_deletion = get_time();
    repo.switch("main").unwrap();
    repo.delete_branch("side", true).unwrap();
    let after_deletion = get_time();
    repo.gc(GcOptions { keep_since: Some(Day::MAX), dry_run: false }).unwrap();
    start_branch(&repo, "side");
    assert_eq!(list_operations(&repo, "side"), ["branch", "delete", "write", "branch"]);
    assert_matches!(repo.at(&before_deletion), Err(Error::RevisionNotFetched { .. }));
    assert!(repo.at(&after_deletion).unwrap_err().to_string().contains("no branch side"));
}

#[test]
fn name_of_a_deleted_tag_gets_another_revision_only_by_force() {
    let (_dir, repo) = repository();
    set(&repo, 0..1, 0..5, 0);
    let (_dir, clone) = create_clone(&repo, &Extent::default());
    let cited = id(&repo).unwrap();
    repo.tag("paper", cited).unwrap();
    repo.delete_tag("paper", false).unwrap();
    set(&clone, 0..1, 0..5, 1);
    let later = id(&clone).unwrap();
    clone.tag("paper", later).unwrap();
    assert_eq!(clone.push(&repo, &()).unwrap().clashing_tags, ["paper"]);
    assert_eq!(pull(&repo, &clone).unwrap().clashing_tags, ["paper"]);
    repo.gc(GcOptions::default()).unwrap();
    let transaction_error = repo.begin().unwrap().tag("paper").err();
    let branch_error = repo.create_branch("paper", &repo.head().unwrap()).err();
    for error in [transaction_error, branch_error, repo.tag("paper", later).err()] {
        assert_matches!(error, Some(Error::DeletedTag { revision, .. }) if revision == cited);
    }

    repo.tag("paper", cited).unwrap();
    assert_matches!(repo.create_tag("paper", later, true), Err(Error::InvalidRequest(_)));
    repo.delete_tag("paper", false).unwrap();
    repo.create_tag("paper", later, true).unwrap();
    assert_eq!(resolve(&repo, "paper"), Some(later));
}
