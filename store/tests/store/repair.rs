//! Repair restores ids and rows, or names exactly what is lost. It deletes nothing.

use std::fs;
use std::sync::Arc;

use daybook_store::*;
use rand::prelude::*;

use crate::disk::{Disk, Fault, Files};
use crate::model::*;

/// Three packs with every codec: modelled, plain and inline leaves, branches, models and deltas.
pub fn create_files() -> Files {
    let disk = Disk::default();
    let repo = disk.init();
    let mut edits = put(0..2, 0..140, 0);
    edits.extend(put(2..8, 0..2, 0));
    write(&repo, &numbers(), &edits).unwrap();
    write(&repo, &numbers(), &put(8..9, 0..2, 0)).unwrap();
    repo.gc(GcOptions::default()).unwrap();
    write(&repo, &numbers(), &put(1..2, 5..6, 1)).unwrap();
    write(&repo, &numbers(), &put(9..10, 0..140, 0)).unwrap();
    disk.files()
}

pub fn list_packs(files: &Files) -> Vec<String> {
    files.keys().filter(|name| name.ends_with(".pack")).cloned().collect()
}

pub fn repair_disk(disk: &Disk, remote: Option<&Repository>) -> Result<Repaired> {
    Repository::repair_in(Arc::new(disk.clone()), remote, false, None)
}

pub fn repair_with_head(disk: &Disk, head: RevisionId) -> Result<Repaired> {
    Repository::repair_in(Arc::new(disk.clone()), None, false, Some(&head.short()))
}

/// The id and rows of every revision of the current branch, after a verification.
pub fn read_history(repo: &Repository) -> Vec<(RevisionId, Vec<(Day, Row)>)> {
    assert_valid(repo);
    let read_rows = |id| (id, scan(&repo.snapshot(id).unwrap(), &Query::default()).unwrap());
    repo.head().unwrap().ancestry().map(|revision| read_rows(revision.unwrap().0)).collect()
}

#[track_caller]
fn assert_packs_preserved(before: &Files, after: &Files) {
    for name in list_packs(before) {
        assert!(after.values().any(|bytes| *bytes == before[&name]), "{name} was deleted");
    }
}

/// The root file deleted, truncated and zeroed, each with and without its backup.
pub fn corrupt_root(files: &Files) -> Vec<Files> {
    let root = &files["root"];
    let mut variants = Vec::new();
    for bytes in [None, Some(root[..root.len() / 2].to_vec()), Some(vec![0; root.len()])] {
        let mut files = files.clone();
        files.remove("root");
        files.extend(bytes.map(|bytes| ("root".to_owned(), bytes)));
        variants.push(files.clone());
        files.remove("root.backup").unwrap();
        variants.push(files);
    }
    variants
}

/// One pack missing, truncated, zeroed, extended, or with a flipped byte every `step` bytes.
fn corrupt_pack(files: &Files, name: &str, step: usize) -> Vec<Files> {
    let bytes = &files[name];
    let flip_byte = |offset: usize| {
        let mut bytes = bytes.clone();
        bytes[offset] ^= 1 << (offset % 8);
        bytes
    };
    let mut contents = Vec::from_iter((0..bytes.len()).rev().step_by(step).map(flip_byte));
    contents.extend([0, bytes.len() / 2, bytes.len() - 1].map(|len| bytes[..len].to_vec()));
    contents.extend([vec![0; bytes.len()], [bytes, &b"tail"[..]].concat()]);
    let replace = |content: Option<Vec<u8>>| {
        let mut files = files.clone();
        files.remove(name);
        files.extend(content.map(|content| (name.to_owned(), content)));
        files
    };
    contents.into_iter().map(Some).chain([None]).map(replace).collect()
}

#[test]
fn repair_of_intact_repository_changes_no_file() {
    let (files, disk) = (create_files(), Disk::with(&create_files()));
    let before = disk.files();
    let remote = Disk::with(&files).repository().unwrap();
    assert_eq!(repair_disk(&disk, Some(&remote)).unwrap(), Repaired::default());
    assert!(disk.files() == before);
}

#[test]
fn repair_rebuilds_lost_root_without_rewriting_packs() {
    let files = create_files();
    let expected = read_history(&Disk::with(&files).repository().unwrap());
    for corrupted in corrupt_root(&files) {
        let disk = Disk::with(&corrupted);
        assert!(disk.repository().unwrap_err().is_corruption());
        assert!(Repository::init_in(Arc::new(disk.clone())).unwrap_err().is_corruption());
        let repaired = repair_with_head(&disk, expected[0].0).unwrap();
        assert!(repaired.is_root_rebuilt && repaired.losses.is_empty());
        assert_eq!(list_packs(&disk.files()), list_packs(&files));
        assert_eq!(repaired.quarantined_files.len(), usize::from(corrupted.contains_key("root")));
        // Merging packs loses objects if their order is wrong.
        let repo = disk.repository().unwrap();
        (20..28).for_each(|n| _ = write(&repo, &numbers(), &put(n..n + 1, 0..2, 0)).unwrap());
        assert!(read_history(&repo)[8..] == expected);
    }
}

#[test]
fn repair_restores_any_corrupted_pack_from_remote() {
    let files = create_files();
    let remote = Disk::with(&files).repository().unwrap();
    let expected = read_history(&remote);
    let without_root = corrupt_root(&files).swap_remove(1);
    for name in list_packs(&files) {
        let variants = corrupt_pack(&files, &name, 41).into_iter();
        // Without a root file or a backup, nothing shows that a pack is missing.
        let rootless = corrupt_pack(&without_root, &name, 173).into_iter();
        for (index, corrupted) in
            variants.chain(rootless.filter(|f| f.contains_key(&name))).enumerate()
        {
            let disk = Disk::with(&corrupted);
            let repaired = repair_disk(&disk, Some(&remote)).unwrap();
            assert_eq!(
                (&repaired.losses, &repaired.corrupted_files),
                (&vec![], &vec![name.clone()])
            );
            let repo = disk.repository().unwrap();
            assert!(read_history(&repo) == expected, "{name}, variant {index}");
            assert_eq!(repo.branches().unwrap(), remote.branches().unwrap());
            assert_eq!(repair_disk(&disk, None).unwrap(), Repaired::default());
            repo.gc(GcOptions::default()).unwrap();
            if corrupted.contains_key(&name) {
                assert!(disk.files().values().any(|bytes| *bytes == corrupted[&name]));
            }
        }
    }
}

#[test]
fn repair_rebuilds_pack_index_without_remote() {
    let files = create_files();
    let expected = read_history(&Disk::with(&files).repository().unwrap());
    for name in list_packs(&files) {
        let mut corrupted = files.clone();
        let pack = corrupted.get_mut(&name).unwrap();
        let entry_count = u64::from_le_bytes(*pack.last_chunk().unwrap()) as usize;
        pack.truncate(pack.len() - 8 - 28 * entry_count);
        let disk = Disk::with(&corrupted);
        assert_eq!(repair_disk(&disk, None).unwrap().losses, []);
        assert!(read_history(&disk.repository().unwrap()) == expected);
        assert_packs_preserved(&corrupted, &disk.files());
    }
}

#[test]
fn repair_survives_fault_at_every_storage_call() {
    let files = create_files();
    let remote = Disk::with(&files).repository().unwrap();
    let expected = remote.head().unwrap().id();
    let first_pack = list_packs(&files).into_iter().max_by_key(|name| files[name].len()).unwrap();
    let mut cases = corrupt_root(&files)[1..3].to_vec();
    for base in [&files, &corrupt_root(&files)[5]] {
        cases.push(base.clone());
        cases.last_mut().unwrap().get_mut(&first_pack).unwrap()[20] ^= 1;
    }
    let mut rng = StdRng::seed_from_u64(0);
    for corrupted in cases {
        let disk = Disk::with(&corrupted);
        repair_disk(&disk, Some(&remote)).unwrap();
        let (mut outcomes, mut failure_count) = (Vec::new(), 0);
        for (call, fault) in (0..disk.calls()).flat_map(|n| [(n, Fault::Once), (n, Fault::Crash)]) {
            let disk = Disk::with(&corrupted);
            disk.fail_at(call, fault);
            failure_count += usize::from(repair_disk(&disk, Some(&remote)).is_err());
            outcomes.push(disk.files());
            outcomes.extend((0..3).map(|_| disk.simulate_power_failure(&mut rng)));
        }
        assert!(failure_count > 20, "{failure_count}");
        outcomes.sort();
        outcomes.dedup();
        for outcome in outcomes {
            let disk = Disk::with(&outcome);
            assert_eq!(repair_disk(&disk, Some(&remote)).unwrap().losses, []);
            let repo = disk.repository().unwrap();
            assert_eq!((repo.head().unwrap().id(), repo.branches().unwrap().len()), (expected, 1));
            assert_valid(&repo);
            assert_packs_preserved(&corrupted, &disk.files());
        }
    }
}

#[test]
fn repair_rejects_root_of_newer_format() {
    let mut files = create_files();
    let root = files.get_mut("root").unwrap();
    root[8] = 99;
    root.truncate(root.len() - 4);
    root.extend(crc32fast::hash(root).to_le_bytes());
    let disk = Disk::with(&files);
    assert!(matches!(repair_disk(&disk, None), Err(Error::NewerFormat { found: 99, .. })));
    assert!(disk.files() == files);
}

#[test]
fn repair_refetches_reflog_segment_or_marks_it_lost() {
    let disk = Disk::default();
    let repo = disk.init();
    (0..130).for_each(|salt| _ = write(&repo, &numbers(), &put(0..1, 0..1, salt)).unwrap());
    let mut files = disk.files();
    files.iter_mut().find(|(name, _)| name.ends_with(".reflog")).unwrap().1[9] ^= 1;
    assert_eq!(Disk::with(&files).repository().unwrap().verify().unwrap().problems.len(), 1);
    let expected = repo.reflog("main").unwrap();

    let (with_remote, without_remote) = (Disk::with(&files), Disk::with(&files));
    repair_disk(&with_remote, Some(&repo)).unwrap();
    assert_eq!(with_remote.repository().unwrap().reflog("main").unwrap(), expected);
    assert_eq!(repair_disk(&without_remote, None).unwrap().incomplete_reflogs, ["main"]);
    let repaired = without_remote.repository().unwrap();
    assert_eq!(repaired.reflog("main").unwrap()[..2], expected[..2]);
    let time = chrono::DateTime::from_timestamp_micros(expected[50].time).unwrap();
    let error = repaired.at(&time.format("%FT%T%.6fZ").to_string()).unwrap_err();
    assert!(error.to_string().ends_with("its reflog was lost to corruption"), "{error}");
}

#[test]
fn repair_keeps_extent_of_partial_and_shallow_clones() {
    let (directory, remote) = repository();
    (0..3).for_each(|n| _ = write(&remote, &numbers(), &put(n * 3..n * 3 + 3, 0..140, 0)).unwrap());
    let extents = [
        Extent { depth: Some(1), ..Extent::default() },
        Extent { from: Some(day(2)), to: Some(day(6)), ..Extent::default() },
        Extent { tables: Some(Vec::new()), ..Extent::default() },
    ];
    let read_state = |repo: &Repository| {
        assert_valid(repo);
        let head = repo.head().unwrap();
        (head.id(), head.ancestry().count(), repo.scope(), scan(&head, &Query::default()).ok())
    };
    for (extent, is_root_lost) in extents.iter().flat_map(|e| [(e, false), (e, true)]) {
        let (target, location) = (tempfile::tempdir().unwrap(), directory.path().to_str().unwrap());
        let (clone, _) = remote.clone_to(&target, location, extent, Arc::new(())).unwrap();
        let (expected, path) = (read_state(&clone), clone.path().unwrap());
        if is_root_lost {
            if extent.from.is_some() {
                clone.remove_remote(ORIGIN).unwrap();
            }
            fs::remove_file(path.join("root")).unwrap();
            fs::remove_file(path.join("root.backup")).unwrap();
        } else {
            let mut paths = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
            fs::remove_file(paths.find(|path| path.extension() == Some("pack".as_ref())).unwrap())
                .unwrap();
        }
        // Without its remote, nothing shows which revision the branch had.
        let head = extent.from.and(expected.0).map(|id| id.short());
        let options = RepairOptions { head, ..RepairOptions::default() };
        let repaired = Repository::repair(Some(target.path()), &options).unwrap();
        assert_eq!((repaired.losses, repaired.fetched_object_count == 0), (vec![], is_root_lost));
        let clone = Repository::open(&target).unwrap();
        assert!(read_state(&clone) == expected, "{extent:?}");
    }
}

#[test]
fn repair_keeps_unpushed_revisions_and_resets_corrupted_settings() {
    let (directory, remote) = repository();
    write(&remote, &numbers(), &put(0..3, 0..140, 0)).unwrap();
    let (target, location) = (tempfile::tempdir().unwrap(), directory.path().to_str().unwrap());
    let (clone, _) = remote.clone_to(&target, location, &Extent::default(), Arc::new(())).unwrap();
    let path = clone.path().unwrap();
    let mut paths = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let shared_pack = paths.find(|path| path.extension() == Some("pack".as_ref())).unwrap();
    write(&clone, &numbers(), &put(3..4, 0..140, 0)).unwrap();
    write(&remote, &numbers(), &put(4..5, 0..140, 0)).unwrap();
    let expected = read_history(&clone);

    fs::write(shared_pack, "corrupted").unwrap();
    fs::write(path.join("settings.json"), "{\"bra").unwrap();
    assert!(clone.head().unwrap_err().is_corruption());
    let options = RepairOptions { remote: Some(location.to_owned()), ..RepairOptions::default() };
    let repaired = Repository::repair(Some(target.path()), &options).unwrap();
    assert!(repaired.is_settings_reset && repaired.losses.is_empty());
    assert!(read_history(&Repository::open(&target).unwrap()) == expected);
    let settings = fs::read(path.join(repaired.quarantined_files.last().unwrap())).unwrap();
    assert_eq!(settings, b"{\"bra");
}

#[test]
fn directory_without_root_is_never_initialized_or_removed() {
    let (directory, repo) = repository();
    write(&repo, &numbers(), &put(0..1, 0..2, 0)).unwrap();
    let (_other_directory, other) = repository();
    let path = repo.path().unwrap();
    fs::remove_file(path.join("root")).unwrap();
    let count_files = || fs::read_dir(path).unwrap().count();
    let file_count = count_files();
    for location in [directory.path(), path] {
        let errors = [
            Repository::open(location).err(),
            Repository::discover(location).err(),
            Repository::init(location).err(),
            Repository::open_or_init_at(location.to_str().unwrap()).err(),
            other.clone_to(location, &other.location(), &Extent::default(), Arc::new(())).err(),
            repo.gc(GcOptions::default()).err(),
            repo.remove_if_unused().err(),
        ];
        for error in errors {
            assert!(matches!(error, Some(Error::MissingRoot { .. })), "{error:?}");
        }
    }
    assert_eq!(count_files(), file_count);
}

/// Checks that exactly the reported days of the latest revision are unreadable.
#[test]
fn repair_without_remote_reports_exactly_the_unreadable_days() {
    let files = create_files();
    let expected = Disk::with(&files).repository().unwrap().head().unwrap();
    let read_day = |snapshot: &Snapshot, day| {
        Ok::<_, Error>(snapshot.table(TABLE)?.on(day)?.rows(&KeyFilter::all())?.to_values())
    };
    let mut lost_day_count = 0;
    for corrupted in list_packs(&files).iter().flat_map(|name| corrupt_pack(&files, name, 59)) {
        let disk = Disk::with(&corrupted);
        let mut losses = repair_disk(&disk, None).unwrap().losses;
        losses.retain(|loss| loss.names == ["main"]);
        assert_packs_preserved(&corrupted, &disk.files());
        let repo = disk.repository().unwrap();
        assert_eq!(repo.branches().unwrap()["main"], expected.id().unwrap());
        for day in (0..10).map(day) {
            let is_lost = |l: &Loss| l.kind == LossKind::Revision || l.days.unwrap().contains(day);
            match repo.head().and_then(|head| read_day(&head, day)) {
                Ok(rows) => assert!(
                    rows == read_day(&expected, day).unwrap() && !losses.iter().any(is_lost)
                ),
                Err(error) => {
                    assert!(error.is_corruption() && losses.iter().any(is_lost), "{error}")
                }
            }
            lost_day_count += usize::from(losses.iter().any(is_lost));
        }

        let before = disk.files();
        assert!(!repair_disk(&disk, None).unwrap().is_repacked && disk.files() == before);
        Repository::repair_in(Arc::new(disk.clone()), None, true, None).unwrap();
        let repo = disk.repository().unwrap();
        write(&repo, &numbers(), &put(30..31, 0..2, 0)).unwrap();
        repo.gc(GcOptions::default()).unwrap();
        assert_valid(&repo);
    }
    assert!(lost_day_count > 50, "{lost_day_count}");
}
