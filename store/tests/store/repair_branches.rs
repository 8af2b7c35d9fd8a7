//! Repair gives no branch the revisions of another.

use std::assert_matches;
use std::collections::BTreeMap;
use std::fs;

use daybook_store::*;

use crate::disk::Disk;
use crate::model::*;
use crate::repair::{corrupt_root, create_files, read_history, repair_disk, repair_with_head};
use crate::sharing::{create_clone, id, set};

#[test]
fn repair_names_every_head_without_backup() {
    let disk = Disk::default();
    let repo = disk.init();
    write(&repo, &numbers(), &put(0..1, 0..2, 0)).unwrap();
    repo.create_branch("other", &repo.head().unwrap()).unwrap();
    repo.switch("other").unwrap();
    let other = write(&repo, &numbers(), &put(1..2, 0..2, 0)).unwrap().1.revision.unwrap();
    repo.switch("main").unwrap();
    let main = write(&repo, &numbers(), &put(2..3, 0..2, 0)).unwrap().1.revision.unwrap();
    repo.tag("v1", main).unwrap();
    let [with_backup, without_backup, ..] = &corrupt_root(&disk.files())[..] else { panic!() };
    let recovered = format!("recovered/{}", other.short());
    for (files, name, tag_count) in [(with_backup, "other", 1), (without_backup, &recovered, 0)] {
        let disk = Disk::with(files);
        repair_with_head(&disk, main).unwrap();
        let repo = disk.repository().unwrap();
        let expected = BTreeMap::from([("main".to_owned(), main), (name.to_owned(), other)]);
        assert_eq!((repo.branches().unwrap(), repo.tags().unwrap().len()), (expected, tag_count));
    }
}

#[test]
fn repair_advances_stale_backup() {
    let disk = Disk::with(&create_files());
    let repo = disk.repository().unwrap();
    for number in 20..28 {
        let backup = disk.files()["root.backup"].clone();
        write(&repo, &numbers(), &put(number..number + 1, 0..2, 0)).unwrap();
        let mut files = disk.files();
        files.extend([("root.backup".to_owned(), backup), ("root".to_owned(), Vec::new())]);
        let corrupted = Disk::with(&files);
        assert_eq!(repair_disk(&corrupted, None).unwrap().losses, []);
        assert!(read_history(&corrupted.repository().unwrap()) == read_history(&repo));
    }
}

#[test]
fn repair_requires_a_head_if_two_heads_may_continue_main() {
    for is_cloned in [false, true] {
        let (original_directory, original) = repository();
        set(&original, 0..1, 0..2, 0);
        let (directory, repo) = match is_cloned {
            true => create_clone(&original, &Extent::default()),
            false => (original_directory, original),
        };
        repo.create_branch("side", &repo.head().unwrap()).unwrap();
        repo.switch("side").unwrap();
        set(&repo, 0..1, 0..2, 1);
        repo.switch("main").unwrap();
        set(&repo, 0..1, 0..2, 2);
        let [main, side] = ["main", "side"].map(|name| repo.branches().unwrap()[name]);
        for name in ["root", "root.backup"] {
            fs::remove_file(repo.path().unwrap().join(name)).unwrap();
        }

        let repair = |head| {
            Repository::repair(
                Some(directory.path()),
                &RepairOptions { head, ..Default::default() },
            )
        };
        let Err(Error::AmbiguousHead { candidates, .. }) = repair(None) else { panic!() };
        let listed_ids = Vec::from_iter(candidates.iter().map(|line| &line[..12]));
        assert_eq!(listed_ids[..2], [main.short(), side.short()]);
        for invalid in ["", "main", "000000000000"] {
            assert_matches!(repair(Some(invalid.to_owned())), Err(Error::Unknown { .. }));
        }
        assert_matches!(Repository::open(&directory), Err(Error::MissingRoot { .. }));
        let expected = [("main".to_owned(), main), (format!("recovered/{}", side.short()), side)];
        assert_eq!(repair(Some(main.short())).unwrap().branches, expected.into());
    }
}

#[test]
fn repair_takes_the_head_from_a_remote_that_has_every_revision() {
    let files = create_files();
    let remote = Disk::with(&files).repository().unwrap();
    let disk = Disk::with(&corrupt_root(&files)[1]);
    assert_eq!(repair_disk(&disk, Some(&remote)).unwrap().branches, remote.branches().unwrap());
}

#[test]
fn directory_with_only_the_backup_is_corrupted_and_is_restored_from_the_remote() {
    let (_directory, remote) = repository();
    set(&remote, 0..1, 0..2, 0);
    let (directory, clone) = create_clone(&remote, &Extent::default());
    clone.tag("local", id(&clone).unwrap()).unwrap();
    let path = clone.path().unwrap();
    let list_paths =
        || Vec::from_iter(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
    for file in list_paths() {
        if file.ends_with("root") || file.extension() == Some("pack".as_ref()) {
            fs::remove_file(file).unwrap();
        }
    }
    let paths = list_paths();
    let errors = [
        Repository::open(&directory).err(),
        Repository::init(&directory).err(),
        clone.gc(GcOptions::default()).err(),
        clone.remove_if_unused().err(),
    ];
    for error in errors {
        assert_matches!(error, Some(Error::MissingRoot { .. }));
    }
    assert_eq!(list_paths(), paths);

    Repository::repair(Some(directory.path()), &RepairOptions::default()).unwrap();
    let repaired = Repository::open(&directory).unwrap();
    assert!(read_history(&repaired) == read_history(&remote));
    assert_eq!(repaired.at("local").unwrap().id(), id(&remote));
}
