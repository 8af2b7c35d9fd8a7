//! Importing lost days restores them under their ids, and nothing else can replace them.

use daybook_store::*;

use crate::disk::{Disk, Files};
use crate::model::*;
use crate::repair::{create_files, list_packs, read_history, repair_disk};

/// The files of days 0 to 3, and a repaired copy that has lost rows of day 1.
fn lose_one_day() -> (Files, Disk) {
    let disk = Disk::default();
    write(&disk.init(), &numbers(), &put(0..4, 0..300, 0)).unwrap();
    let files = disk.files();
    let name = list_packs(&files).remove(0);
    let corrupt = |offset: usize| {
        let mut files = files.clone();
        files.get_mut(&name).unwrap()[offset] ^= 1;
        let disk = Disk::with(&files);
        let losses = repair_disk(&disk, None).unwrap().losses;
        (Vec::from_iter(losses.iter().map(Loss::to_string)) == ["t, 1970-01-02 (in main)"])
            .then_some(disk)
    };
    let corrupted = (0..files[&name].len()).step_by(300).find_map(corrupt).unwrap();
    (files, corrupted)
}

#[test]
fn import_restores_head_commit_after_any_corruption() {
    let files = create_files();
    let original = Disk::with(&files).repository().unwrap();
    let (expected, rows) = (original.head().unwrap(), read_history(&original).remove(0).1);
    let mut restored_count = 0;
    for name in list_packs(&files) {
        for offset in (0..files[&name].len()).step_by(53) {
            let mut corrupted = files.clone();
            corrupted.get_mut(&name).unwrap()[offset] ^= 1;
            let disk = Disk::with(&corrupted);
            let mut edits = Edits::new();
            for loss in
                repair_disk(&disk, None).unwrap().losses.iter().filter(|l| l.names == ["main"])
            {
                for (day, row) in rows.iter().filter(|(day, _)| loss.days.unwrap().contains(*day)) {
                    edits.entry(*day).or_default().insert(row[..1].to_vec(), Some(row.clone()));
                }
            }
            restored_count += usize::from(!edits.is_empty());
            let repo = disk.repository().unwrap();
            let outcome = write(&repo, &numbers(), &edits).unwrap().1;
            assert_eq!(outcome.head, expected.head().unwrap(), "{name} at {offset}");
            let head = repo.head().unwrap();
            assert!(scan(&head, &Query::default()).unwrap() == rows, "{name} at {offset}");
            assert_eq!(head.id(), outcome.revision.or(expected.id()));
        }
    }
    assert!(restored_count > 10, "{restored_count}");
}

#[test]
fn partial_import_of_lost_day_is_staged_and_not_readable() {
    let (files, disk) = lose_one_day();
    let repo = disk.repository().unwrap();
    for edits in [put(7..8, 0..5, 0), put(1..2, 0..300, 1), put(1..2, 0..1, 0)] {
        let error = write(&repo, &numbers(), &edits).unwrap_err().to_string();
        assert_eq!(error, "no revision was made, because main still lacks t, 1970-01-02 (in main)");
        assert!(scan(&repo.head().unwrap(), &Query::default()).unwrap_err().is_corruption());
    }
    assert_eq!(write(&repo, &numbers(), &put(1..2, 1..300, 0)).unwrap().1.revision, None);
    assert!(read_history(&repo) == read_history(&Disk::with(&files).repository().unwrap()));
    assert_eq!(repair_disk(&disk, None).unwrap(), Repaired::default());
}

#[test]
fn restoring_import_commits_its_other_changes() {
    let (files, disk) = lose_one_day();
    let (repo, intact) = (disk.repository().unwrap(), Disk::with(&files).repository().unwrap());
    let [restored, expected] =
        [&repo, &intact].map(|repo| write(repo, &numbers(), &put(0..6, 0..300, 0)).unwrap().1);
    assert_eq!(restored.head, expected.head);
    assert!(read_history(&repo)[1..] == read_history(&intact)[1..]);
}

#[test]
fn lost_revision_is_replaced_only_by_import_of_all_its_days() {
    let disk = Disk::default();
    let repo = disk.init();
    write(&repo, &numbers(), &put(0..2, 0..2, 0)).unwrap();
    let older_packs = list_packs(&disk.files());
    let expected = write(&repo, &numbers(), &put(2..5, 0..2, 0)).unwrap().1.head;
    let mut files = disk.files();
    files.retain(|name, _| !name.ends_with(".pack") || older_packs.contains(name));

    let disk = Disk::with(&files);
    let losses = repair_disk(&disk, None).unwrap().losses;
    assert_eq!(losses[0].days, Some(DayRange { from: day(2), to: day(4) }));
    let repo = disk.repository().unwrap();
    let error = write(&repo, &numbers(), &put([2, 4].into_iter(), 0..2, 0)).unwrap_err();
    assert!(matches!(error, Error::RowsLost { .. }) && repo.head().is_err());
    assert_eq!(write(&repo, &numbers(), &put(3..4, 0..2, 0)).unwrap().1.head, expected);
    assert_eq!((read_history(&repo).len(), repo.branches().unwrap().len()), (2, 1));
}

#[test]
fn push_rejects_repository_with_losses() {
    let (remote, repo) = (Disk::default().init(), lose_one_day().1.repository().unwrap());
    assert!(repo.push(&remote, &()).unwrap_err().is_corruption());
    assert!(remote.branches().unwrap().is_empty());
}
