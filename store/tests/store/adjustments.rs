//! Corrections that depend on earlier ones, repeated corrections, and their ids after gc.

use std::assert_matches;
use std::collections::BTreeSet;

use daybook_store::*;
use rand::distr::{Alphanumeric, SampleString};
use rand::prelude::*;

use crate::corrections::{hourly, lines, replace, scale, set};
use crate::disk::Disk;
use crate::model::{TABLE, day, numbers, put, write};
use crate::scenario::*;
use crate::sharing::create_clone;

const UNDO_OPERATIONS: [fn(&Scenario, &Snapshot) -> Result<Snapshot>; 2] =
    [Scenario::revert_revision, Scenario::drop_revision];

#[test]
fn undoing_a_correction_recomputes_later_adjustments() {
    for undo in UNDO_OPERATIONS {
        for (first, later, expected) in [
            (adjust_by("10", "0"), vec![adjust_by("1", "1")], "A,2 B,1"),
            (set_cell(VALUE, 7), vec![adjust_by("3", "0"), adjust_by("1", "1")], "A,4 B,1"),
            (adjust_by("10", "0"), vec![set_cell(VALUE, 5), adjust_by("2", "0")], "A,10 B,1"),
            (adjust_by("1", "4"), vec![adjust_by("2", "-1")], "A,1 B,1"),
        ] {
            let scenario = Scenario::new();
            let (undone, later_count) = (scenario.correct_row("A", first), later.len());
            later.into_iter().for_each(|action| drop(scenario.correct_row("A", action)));
            let before = scenario.get_head();
            let after = undo(&scenario, &undone).unwrap();
            assert_eq!(
                (format_rows(&after), count_overrides(&after)),
                (expected.into(), later_count)
            );
            assert_eq!(
                format_rows(&scenario.revert_revision(&after).unwrap()),
                format_rows(&before)
            );
        }
    }
}

#[test]
fn undoing_an_added_row_removes_its_adjustment() {
    for undo in UNDO_OPERATIONS {
        let scenario = Scenario::new();
        let addition = Fix { may_add: true, ..build_fix("C", set_cell(VALUE, 5)) };
        let added = scenario.apply_fixes(&[addition]).unwrap();
        scenario.correct_row("C", adjust_by("2", "0"));
        let head = undo(&scenario, &added).unwrap();
        assert_eq!((format_rows(&head), count_overrides(&head)), ("A,1 B,1".into(), 0));
    }
}

#[test]
fn adjustment_that_would_overflow_when_recomputed_is_a_conflict() {
    for undo in UNDO_OPERATIONS {
        let scenario = Scenario::new();
        scenario.import_values(&[("A", i64::MAX)]);
        let literal = scenario.correct_row("A", set_cell(VALUE, 1));
        scenario.correct_row("A", adjust_by("2", "0"));
        assert_matches!(undo(&scenario, &literal), Err(Error::Conflicts(_)));
    }
}

#[test]
fn merge_recomputes_an_adjustment_whose_input_the_other_side_reverted() {
    for merges_into_side in [false, true] {
        let scenario = Scenario::new();
        let scaled = scenario.correct_row("A", adjust_by("10", "0"));
        scenario.switch_to("side").merge_revision(&scaled).unwrap();
        let side = scenario.correct_row("A", adjust_by("1", "1"));
        let main = scenario.switch_to("main").revert_revision(&scaled).unwrap();
        let (branch, theirs) = if merges_into_side { ("side", main) } else { ("main", side) };
        let merged = scenario.switch_to(branch).merge_revision(&theirs).unwrap();
        assert_eq!(format_rows(&merged), "A,2 B,1");
    }
}

#[test]
fn merge_recomputes_an_adjustment_after_each_side_dropped_another_input() {
    let scenario = Scenario::new();
    let first = scenario.correct_row("A", adjust_by("2", "0"));
    let second = scenario.correct_row("A", adjust_by("3", "0"));
    let last = scenario.correct_row("A", adjust_by("1", "100"));
    scenario.switch_to("side").merge_revision(&last).unwrap();
    let side = scenario.drop_revision(&first).unwrap();
    scenario.switch_to("main").drop_revision(&second).unwrap();
    assert_eq!(format_rows(&scenario.merge_revision(&side).unwrap()), "A,101 B,1");
}

#[test]
fn hourly_adjustment_depends_on_every_hour_and_extreme() {
    let scenario = Scenario::empty();
    let import = |transaction: &Transaction| {
        replace(transaction, &hourly(), &["A,1,3,,0.5,3"]);
        Ok(())
    };
    scenario.repo.create_branch("side", &scenario.commit_edit(import).unwrap()).unwrap();
    let side = scenario.switch_to("side").correct_row("A", set(3, "40"));
    let spike = scenario.switch_to("main").correct_row("A", set(2, "30"));
    scenario.correct_row("A", scale("-2"));
    assert_matches!(scenario.merge_revision(&side), Err(Error::Conflicts(_)));
    assert_eq!(lines(&scenario.revert_revision(&spike).unwrap()), ["A,-2.0,-6.0,,-6.0,-1.0,2"]);
}

#[test]
fn repeated_adjustment_is_rejected_unless_forced() {
    let scenario = Scenario::new();
    scenario.correct_row("A", adjust_by("2.0", "0"));
    scenario.correct_row("A", adjust_by("1", "1"));
    for action in [adjust_by("4/2", "0"), adjust_by("1", "1")] {
        let result = scenario.apply_fixes(&[build_fix("A", action)]);
        assert_matches!(result, Err(Error::RepeatedAdjustment { key, .. }) if key == "A");
    }
    let forced = Fix { force: true, ..build_fix("A", adjust_by("2", "0")) };
    assert_eq!(format_rows(&scenario.apply_fixes(&[forced]).unwrap()), "A,6 B,1");

    // Another row, and a row whose adjustment a literal has superseded, are no repeats.
    scenario.correct_row("B", adjust_by("2", "0"));
    scenario.correct_row("A", set_cell(VALUE, 4));
    assert_eq!(format_rows(&scenario.correct_row("A", adjust_by("2", "0"))), "A,8 B,2");
}

#[test]
fn hourly_adjustment_is_no_repeat_once_every_adjusted_hour_is_set() {
    let scenario = Scenario::empty();
    let import = |transaction: &Transaction| {
        replace(transaction, &hourly(), &["A,1,3,,1,3"]);
        Ok(())
    };
    scenario.commit_edit(import).unwrap();
    scenario.correct_row("A", scale("2"));
    scenario.correct_row("A", set(1, "4"));
    let result = scenario.apply_fixes(&[build_fix("A", scale("2"))]);
    assert_matches!(result, Err(Error::RepeatedAdjustment { .. }));
    scenario.correct_row("A", set(2, "5"));
    assert_eq!(lines(&scenario.correct_row("A", scale("2"))), ["A,8.0,10.0,,8.0,10.0,2"]);
}

#[test]
fn setting_the_present_value_survives_imports_and_reverts() {
    let scenario = Scenario::new();
    let before = scenario.get_head();
    let pinned = scenario.correct_row("A", set_cell(VALUE, 1));
    assert_eq!((count_overrides(&pinned), pinned.head().unwrap()), (1, before.head().unwrap()));
    assert_eq!(format_rows(&scenario.import_values(&[("A", 9), ("B", 9)])), "A,1 B,9");

    let scaled = scenario.correct_row("B", adjust_by("2", "0"));
    scenario.correct_row("B", set_cell(VALUE, 18));
    assert_eq!(format_rows(&scenario.revert_revision(&scaled).unwrap()), "A,1 B,18");
}

#[test]
fn repeated_sets_and_deletes_write_nothing() {
    // The second fix clears the flag that the first one sets, so each changes the row on a repeat.
    let actions = [set_cell(FLAG, 7), set_cell(VALUE, 2), set_cell(DEPTH, 3)];
    let mut fixes = Vec::from(actions.map(|action| build_fix("A", action)));
    fixes.push(build_fix("B", Action::Delete));
    let scenario = Scenario::new();
    let head = scenario.apply_fixes(&fixes).unwrap();
    assert_eq!(format_rows(&head), "A,2,,3");
    assert_eq!(scenario.apply_fixes(&fixes).unwrap().id(), head.id());
    assert_eq!(scenario.correct_row("A", set_cell(VALUE, 2)).id(), head.id());
}

#[test]
fn correction_keeps_its_id_and_its_blame_after_its_revision_is_pruned() {
    let scenario = Scenario::empty();
    scenario.import_values(&[("A", 1), ("B", 1)]);
    let revisions = [("A", set_cell(VALUE, 2)), ("B", Action::Delete)]
        .map(|(station, action)| (station, scenario.correct_row(station, action)));
    scenario.import_values(&[("C", 1)]);
    let (_directory, shallow) =
        create_clone(&scenario.repo, &Extent { depth: Some(1), ..Extent::default() });
    scenario.prune_history();

    for (station, revision) in revisions {
        let (id, time) = (revision.id().unwrap(), revision.revision().unwrap().time);
        for (repo, has_real_id) in [(&scenario.repo, true), (&shallow, false)] {
            let head = repo.head().unwrap();
            let listed_id = head.find_correction_ids(&BTreeSet::from([time])).unwrap()[&time];
            assert_eq!(listed_id == id, has_real_id);
            assert_eq!(
                head.find_correction_origin(&listed_id.short()).unwrap().unwrap().time,
                time
            );
            let versions = repo.blame(&head, TABLE, day(0), &vec![station.into()]).unwrap();
            assert_eq!(versions.last().unwrap().correction.as_ref().unwrap().time, time);

            let transaction = repo.begin().unwrap();
            assert_eq!(transaction.drop_corrections(time).unwrap(), 1);
            assert!(
                format_rows(&transaction.snapshot().unwrap()).contains(&format!("{station},1"))
            );
        }
    }
}

#[test]
fn listing_reverting_and_dropping_read_only_the_days_concerned() {
    let disk = Disk::default();
    let repo = disk.init();
    write(&repo, &numbers(), &put(0..1000, 0..10, 1)).unwrap();
    let table = repo.head().unwrap().table(TABLE).unwrap();
    let keys = table.on(day(0)).unwrap().rows(&KeyFilter::all()).unwrap().to_values();
    // An incompressible message makes the corrections most of the stored bytes.
    let message = Alphanumeric.sample_string(&mut StdRng::seed_from_u64(0), 8000);
    let correct = |days: &[DayRange], value: i64| {
        let fixes = days.iter().flat_map(|&days| {
            keys.iter().map(move |row| Fix::new(days, row[..1].to_vec(), set_cell(1, value)))
        });
        let transaction = repo.begin().unwrap();
        transaction.correct(TABLE, &Vec::from_iter(fixes), &message).unwrap();
        transaction.commit("why").unwrap().revision.unwrap()
    };
    correct(&[DayRange::ALL], -1);
    let distant_days = correct(&[5, 990].map(|number| DayRange::only(day(number))), -2);
    correct(&[DayRange::only(day(300))], -3);

    let count_bytes = |operation: &dyn Fn(&Repository, &Snapshot)| {
        let (repo, before) = (disk.repository().unwrap(), disk.bytes_read());
        operation(&repo, &repo.snapshot(distant_days).unwrap());
        disk.bytes_read() - before
    };
    let list = |snapshot: &Snapshot, days| {
        snapshot.select_corrections(&table, days, &KeyFilter::all()).unwrap().len()
    };
    let full_count = count_bytes(&|_, revision| assert_eq!(list(revision, DayRange::ALL), 10_000));
    let counts = [
        count_bytes(&|_, revision| assert_eq!(list(revision, DayRange::only(day(700))), 10)),
        count_bytes(&|repo, revision| {
            repo.begin().unwrap().revert(revision, &MergeRules::default()).unwrap();
        }),
        count_bytes(&|repo, revision| {
            let time = revision.revision().unwrap().time;
            assert_eq!(repo.begin().unwrap().drop_corrections(time).unwrap(), 20);
        }),
    ];
    assert!(counts.iter().all(|count| count * 2 < full_count), "{counts:?} of {full_count} bytes");
}
