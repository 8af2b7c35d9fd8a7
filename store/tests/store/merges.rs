//! Merge bases, and the corrections that a merge must keep.

use std::assert_matches;
use std::sync::Arc;

use daybook_store::*;
use rand::prelude::*;

use crate::model::{TABLE, assert_valid, day};
use crate::scenario::*;
use crate::sharing::{create_clone, pull};

/// Merges each branch's head into the other, and ends on `main`. Returns the new head of `side`.
fn merge_crosswise(scenario: &Scenario, [main_rules, side_rules]: [MergeRules; 2]) -> Snapshot {
    let [main, side] = ["main", "side"].map(|name| scenario.repo.at(name).unwrap());
    let merged = scenario.switch_to("side").merge_with_rules(&main, side_rules).unwrap();
    scenario.switch_to("main").merge_with_rules(&side, main_rules).unwrap();
    merged
}

#[test]
fn criss_cross_merge_keeps_a_revert_of_either_base() {
    for (reverted_index, expected) in [(0, "A,1 B,2"), (1, "B,1")] {
        let scenario = Scenario::new();
        let deletion = scenario.correct_row("A", Action::Delete);
        let import = scenario.switch_to("side").import_values(&[("B", 2)]);
        let side = merge_crosswise(&scenario, Default::default());
        scenario.revert_revision([&deletion, &import][reverted_index]).unwrap();
        assert_eq!(format_rows(&scenario.merge_revision(&side).unwrap()), expected);
    }
}

#[test]
fn bases_that_conflict_give_a_conflict_unless_both_sides_agree() {
    let changes: [fn(&Scenario, i64) -> Snapshot; 2] = [
        |scenario, value| scenario.import_values(&[("A", value)]),
        |scenario, value| scenario.correct_row("A", set_cell(VALUE, value)),
    ];
    for change in changes {
        for (sides, expected) in [
            ([Side::Ours, Side::Ours], None),
            ([Side::Theirs, Side::Theirs], None),
            ([Side::Ours, Side::Theirs], Some("A,5 B,1")),
        ] {
            let scenario = Scenario::new();
            change(&scenario, 5);
            change(scenario.switch_to("side"), 6);
            let side = merge_crosswise(&scenario, sides.map(prefer_side));
            match expected {
                Some(rows) => {
                    assert_eq!(format_rows(&scenario.merge_revision(&side).unwrap()), rows)
                }
                None => {
                    assert_matches!(scenario.merge_revision(&side), Err(Error::Conflicts(_)));
                    let merged = scenario.merge_with_rules(&side, prefer_side(Side::Theirs));
                    assert_eq!(format_rows(&merged.unwrap()), format_rows(&side));
                }
            }
        }
    }
}

/// Each branch changes only its own station, so its latest value is the only right result.
#[test]
fn repeated_criss_cross_merges_keep_each_branchs_latest_change() {
    const BRANCHES: [(&str, &str); 3] = [("main", "A"), ("side", "B"), ("third", "C")];
    for seed in 0..4 {
        let (scenario, mut rng) = (Scenario::empty(), StdRng::seed_from_u64(seed));
        let start = scenario.import_values(&[("A", 0), ("B", 0), ("C", 0)]);
        for (branch, _) in &BRANCHES[1..] {
            scenario.repo.create_branch(branch, &start).unwrap();
        }
        // For each branch, the round and the value of the latest change that it has of each
        // station.
        let mut latest = [[(0, 0); 3]; 3];
        for round in 1..=8 {
            for (index, (branch, station)) in BRANCHES.into_iter().enumerate() {
                let value = rng.random_range(0..2);
                scenario.switch_to(branch).import_values(&[(station, value)]);
                latest[index][index] = (round, value);
            }
            let (heads, before) =
                (BRANCHES.map(|(name, _)| scenario.repo.at(name).unwrap()), latest);
            for (ours, theirs) in [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)] {
                let merged = scenario.switch_to(BRANCHES[ours].0).merge_revision(&heads[theirs]);
                latest[ours] =
                    [0, 1, 2].map(|index| latest[ours][index].max(before[theirs][index]));
                let [a, b, c] = latest[ours].map(|(_, value)| value);
                let expected = format!("A,{a} B,{b} C,{c}");
                assert_eq!(format_rows(&merged.unwrap()), expected, "seed {seed}, round {round}");
            }
        }
    }
}

#[test]
fn merge_is_rejected_if_a_base_may_be_beyond_a_shallow_clone() {
    let scenario = Scenario::new();
    scenario.correct_row("A", Action::Delete);
    scenario.import_values(&[("B", 2)]);
    let deletion = scenario.repo.at("main~1").unwrap();
    scenario.switch_to("side").import_values(&[("C", 1)]);
    let side_base = scenario.get_head();
    scenario.merge_revision(&deletion).unwrap();
    scenario.import_values(&[("C", 2)]);
    scenario.switch_to("main").merge_revision(&side_base).unwrap();
    scenario.revert_revision(&deletion).unwrap();
    // At depth 3 from `main` the deletion is absent, and `side` must not reach it either.
    scenario.switch_to("side").import_values(&[("C", 3)]);
    scenario.repo.create_branch("base", &side_base).unwrap();
    let (_directory, clone) =
        create_clone(&scenario.repo, &Extent { depth: Some(3), ..Extent::default() });
    let merge = || clone.merge(&clone.at("side").unwrap(), &MergeRules::default(), "merge");
    assert_matches!(merge(), Err(Error::IncompleteHistory { .. }));

    let everything = Extent { everything: true, ..Extent::default() };
    clone.pull(&scenario.repo, &everything, &MergeRules::default(), Arc::new(())).unwrap();
    assert_eq!(format_rows(&merge().unwrap().head), "A,1 B,2 C,3");
}

#[test]
fn pull_is_rejected_if_a_shallow_remote_may_descend_from_a_local_revision() {
    let scenario = Scenario::new();
    let correction = scenario.correct_row("A", set_cell(VALUE, 5));
    let (_directory, local) = create_clone(&scenario.repo, &Extent::default());
    scenario.drop_revision(&correction).unwrap();
    (2..4).for_each(|value| drop(scenario.import_values(&[("B", value)])));
    let side = scenario.switch_to("side").import_values(&[("C", 1)]);
    scenario.switch_to("main").merge_revision(&side).unwrap();
    // It has the first revision through `side`, and neither the correction nor its drop.
    let (_directory, shallow) =
        create_clone(&scenario.repo, &Extent { depth: Some(3), ..Extent::default() });
    let pull =
        |remote| local.pull(remote, &Extent::default(), &MergeRules::default(), Arc::new(()));
    assert_matches!(pull(&shallow), Err(Error::IncompleteHistory { .. }));
    assert_eq!(format_rows(&pull(&scenario.repo).unwrap().merged.head), "A,1 B,3 C,1");
}

#[test]
fn unrelated_histories_merge_only_if_allowed() {
    let (ours, theirs, empty) = (Scenario::empty(), Scenario::empty(), Scenario::empty());
    let head = ours.import_values(&[("A", 1)]);
    theirs.import_values(&[("B", 2)]);
    assert_matches!(pull(&ours.repo, &theirs.repo), Err(Error::UnrelatedHistories { .. }));
    assert_eq!(ours.get_head().id(), head.id());
    assert_eq!(pull(&empty.repo, &theirs.repo).unwrap().merged.kind, MergeKind::FastForward);

    let rules = MergeRules { allow_unrelated_histories: true, ..MergeRules::default() };
    let pulled = ours.repo.pull(&theirs.repo, &Extent::default(), &rules, Arc::new(()));
    assert_eq!(format_rows(&pulled.unwrap().merged.head), "A,1 B,2");

    ours.repo.create_branch("old", &head).unwrap();
    let unrelated = ours.repo.snapshot(theirs.get_head().id().unwrap()).unwrap();
    let result = ours.switch_to("old").merge_revision(&unrelated);
    assert_matches!(result, Err(Error::UnrelatedHistories { .. }));
}

#[test]
fn hook_edits_the_merge_revision_and_its_error_aborts() {
    let scenario = Scenario::new();
    let side = scenario.switch_to("side").import_values(&[("B", 2)]);
    let main = scenario.switch_to("main").import_values(&[("A", 2)]);
    let failing =
        MergeRules { after_merge: Some(&|_, _, _| Err(Error::NoDays)), ..MergeRules::default() };
    assert_matches!(scenario.merge_with_rules(&side, failing), Err(Error::NoDays));

    let hook = |transaction: &Transaction, ours: &Snapshot, theirs: &Snapshot| {
        assert_eq!([ours.id(), theirs.id()], [main.id(), side.id()]);
        transaction.correct(TABLE, &[build_fix("B", adjust_by("10", "0"))], "hook").map(drop)
    };
    let rules = MergeRules { after_merge: Some(&hook), ..MergeRules::default() };
    assert_eq!(format_rows(&scenario.merge_with_rules(&side, rules).unwrap()), "A,2 B,20");
}

#[test]
fn merge_keeps_several_overrides_that_one_revision_gave_one_row() {
    let scenario = Scenario::new();
    let fixes = [build_fix("A", set_cell(VALUE, 2)), build_fix("A", set_cell(DEPTH, 3))];
    let shared = scenario.apply_fixes(&fixes).unwrap();
    scenario.switch_to("side").merge_revision(&shared).unwrap();
    let side = scenario.correct_row("A", set_cell(FLAG, 4));
    scenario.switch_to("main").correct_row("A", set_cell(DEPTH, 5));
    let merged = scenario.merge_revision(&side).unwrap();
    assert_eq!((format_rows(&merged), count_overrides(&merged)), ("A,2,4,5 B,1".into(), 4));
}

#[test]
fn sides_that_reach_the_same_row_both_keep_their_corrections() {
    let scenario = Scenario::new();
    let literal = scenario.switch_to("side").correct_row("A", set_cell(VALUE, 11));
    scenario.switch_to("main").correct_row("A", adjust_by("10", "0"));
    scenario.correct_row("A", adjust_by("1", "1"));
    let merged = scenario.merge_revision(&literal).unwrap();
    assert_eq!((format_rows(&merged), count_overrides(&merged)), ("A,11 B,1".into(), 3));
    assert_eq!(format_rows(&scenario.drop_revision(&literal).unwrap()), "A,11 B,1");
}

#[test]
fn equal_adjustments_on_both_sides_apply_once() {
    let scenario = Scenario::new();
    let side = scenario.switch_to("side").correct_row("A", adjust_by("10", "0"));
    scenario.switch_to("main").correct_row("A", adjust_by("10", "0"));
    assert_eq!(format_rows(&scenario.merge_revision(&side).unwrap()), "A,10 B,1");
    assert_eq!(format_rows(&scenario.revert_revision(&side).unwrap()), "A,10 B,1");
}

#[test]
fn correction_that_clears_a_column_conflicts_with_one_that_sets_it() {
    let scenario = Scenario::new();
    scenario.switch_to("side").correct_row("A", set_cell(FLAG, 7));
    let side = scenario.correct_row("A", set_cell(DEPTH, 8));
    scenario.switch_to("main").correct_row("A", set_cell(VALUE, 2));
    assert_matches!(scenario.merge_revision(&side), Err(Error::Conflicts(_)));
    let merged = scenario.merge_with_rules(&side, prefer_side(Side::Ours)).unwrap();
    assert_eq!((format_rows(&merged), count_overrides(&merged)), ("A,2,,8 B,1".into(), 2));
}

#[test]
fn table_that_one_side_removed_stays_while_it_has_corrections() {
    let scenario = Scenario::empty();
    let import = scenario.import_values(&[("A", 1)]);
    scenario.repo.create_branch("side", &import).unwrap();
    let deletion = scenario.switch_to("side").correct_row("A", Action::Delete);
    assert!(
        scenario.switch_to("main").revert_revision(&import).unwrap().find_table(TABLE).is_none()
    );
    let merged = scenario.merge_revision(&deletion).unwrap();
    assert_eq!(count_overrides(&merged), 1);
    assert!(merged.list_orphaned_tables().unwrap().is_empty());

    scenario.drop_revision(&deletion).unwrap();
    let head = scenario.import_values(&[("A", 1)]);
    assert_eq!((format_rows(&head), head.span()), ("A,1".into(), Some(DayRange::only(day(0)))));
    assert_valid(&scenario.repo);
}

/// The last revision shared with the hub is then a common ancestor, but not the merge base.
#[test]
fn pull_from_a_pruned_hub_keeps_a_revert_that_came_through_a_peer() {
    let (hub, peer) = (Scenario::empty(), Scenario::empty());
    hub.import_values(&[("A", 1)]);
    let (_directory, clone) = create_clone(&hub.repo, &Extent::default());
    let transaction = clone.begin().unwrap();
    transaction.correct(TABLE, &[build_fix("A", set_cell(VALUE, 2))], "wrong").unwrap();
    transaction.commit("wrong").unwrap();
    pull(&peer.repo, &clone).unwrap();
    peer.revert_revision(&peer.get_head()).unwrap();
    peer.import_values(&[("B", 1)]);
    peer.repo.push(&hub.repo, &()).unwrap();
    hub.prune_history();

    let transaction = clone.begin().unwrap();
    transaction.correct(TABLE, &[build_fix("A", set_cell(DEPTH, 7))], "depth").unwrap();
    transaction.commit("depth").unwrap();
    assert_eq!(format_rows(&pull(&clone, &hub.repo).unwrap().merged.head), "A,1,,7 B,1");
}

/// One base has the correction restored, and the other has it dropped twice.
#[test]
fn criss_cross_merge_keeps_a_drop_that_follows_a_restored_correction() {
    let scenario = Scenario::new();
    let correction = scenario.correct_row("A", set_cell(VALUE, 2));
    scenario.switch_to("side").merge_revision(&correction).unwrap();
    let side_drop = scenario.drop_revision(&correction).unwrap();
    scenario.switch_to("main").drop_revision(&correction).unwrap();
    scenario.merge_revision(&side_drop).unwrap();
    scenario.switch_to("side").revert_revision(&side_drop).unwrap();
    let side = merge_crosswise(&scenario, Default::default());
    assert_eq!([format_rows(&side), format_rows(&scenario.get_head())], ["A,2 B,1"; 2]);
    scenario.drop_revision(&correction).unwrap();
    assert_eq!(format_rows(&scenario.merge_revision(&side).unwrap()), "A,1 B,1");
}
