//! Merges of branches that have dropped, renamed and imported tables at random.

use std::collections::{BTreeMap, BTreeSet};

use daybook_store::*;
use rand::prelude::*;

use crate::model::day;
use crate::scenario::{Scenario, VALUE, build_schema};

const NAMES: [&str; 3] = ["a", "b", "c"];
/// The tag of all tables that the base lacks, which merge by name.
const NEW_TAG: i64 = 3;

/// Adds a row whose key is `row_id`, and whose value is its table's `tag`.
fn import_row(scenario: &Scenario, name: &str, row_id: usize, tag: i64) {
    let schema = build_schema();
    let rows = schema.rows(&[[row_id.to_string().into(), tag.into(), Value::Null, Value::Null]]);
    let import = |transaction: &Transaction| {
        transaction.ensure_table(name, Cadence::Daily, &schema)?;
        transaction.edit_days(name, &[day(0)], |_, _| Ok(Changes::upsert(rows.clone())))
    };
    scenario.commit_edit(import).unwrap();
}

fn read_rows(table: &Table) -> Vec<Row> {
    table.on(day(0)).unwrap().rows(&KeyFilter::all()).unwrap().to_values()
}

fn read_all_rows(snapshot: &Snapshot) -> BTreeSet<Row> {
    snapshot.tables().iter().flat_map(read_rows).collect()
}

/// Commits random edits. A table that is imported under a dropped table's name has that one's tag.
fn edit_branch(scenario: &Scenario, first_row_id: usize, rng: &mut StdRng) -> Vec<String> {
    let (mut tags, mut log) = (BTreeMap::from_iter(NAMES.into_iter().zip(0..)), Vec::new());
    for row_id in first_row_id..first_row_id + rng.random_range(1..=4) {
        let head = scenario.get_head();
        let (used, free): (Vec<&str>, Vec<&str>) =
            NAMES.into_iter().partition(|name| head.find_table(name).is_some());
        match (used.choose(rng), free.choose(rng)) {
            (Some(&name), Some(&new_name)) if rng.random_bool(0.6) => {
                scenario.commit_edit(|it| it.rename_table(name, new_name)).unwrap();
                let tag = tags.remove(name).unwrap();
                tags.insert(new_name, tag);
                log.push(format!("rename {name} {new_name}"));
            }
            (Some(&name), _) if rng.random_bool(if free.is_empty() { 0.6 } else { 0.25 }) => {
                scenario.commit_edit(|it| it.drop_table(name)).unwrap();
                log.push(format!("drop {name}"));
            }
            _ => {
                let name = *NAMES.choose(rng).unwrap();
                import_row(scenario, name, row_id, *tags.entry(name).or_insert(NEW_TAG));
                log.push(format!("import {name}"));
            }
        }
    }
    log
}

#[test]
fn merge_never_mixes_or_splits_tables() {
    const SEED_COUNT: u64 = 150;
    let scenario = Scenario::empty();
    for (index, name) in NAMES.into_iter().enumerate() {
        import_row(&scenario, name, index, index as i64);
    }
    let (base, mut renamed_merge_count) = (scenario.get_head(), 0);
    for seed in 0..SEED_COUNT {
        let mut rng = StdRng::seed_from_u64(seed);
        let [(theirs, their_log), (ours, our_log)] = [10, 20].map(|first_row_id| {
            let branch = format!("seed_{seed}_{first_row_id}");
            scenario.repo.create_branch(&branch, &base).unwrap();
            let log = edit_branch(scenario.switch_to(&branch), first_row_id, &mut rng);
            (scenario.get_head(), log)
        });
        let context = format!("seed {seed}: ours {our_log:?}, theirs {their_log:?}");
        let merged = match scenario.merge_revision(&theirs) {
            Err(Error::InvalidRequest(cause))
                if cause.contains("another table is named") || cause.contains("is renamed to") =>
            {
                assert_eq!(scenario.get_head().id(), ours.id(), "{context}");
                continue;
            }
            result => result.unwrap_or_else(|error| panic!("{context}: {error}")),
        };
        let mut seen_tags = BTreeSet::new();
        for table in merged.tables() {
            let tags = BTreeSet::from_iter(read_rows(&table).iter().map(|row| row[VALUE].clone()));
            assert_eq!(tags.len(), 1, "{context}: {} mixes tables", table.name());
            for tag in tags.into_iter().filter(|tag| *tag != Value::from(NEW_TAG)) {
                assert!(seen_tags.insert(tag), "{context}: {} is split", table.name());
            }
        }
        let [base_rows, our_rows, their_rows] = [&base, &ours, &theirs].map(read_all_rows);
        let mut expected = &our_rows | &their_rows;
        expected.retain(|row| {
            !base_rows.contains(row) || (our_rows.contains(row) && their_rows.contains(row))
        });
        assert_eq!(read_all_rows(&merged), expected, "{context}");
        renamed_merge_count += u64::from(context.contains("rename"));
    }
    assert!(renamed_merge_count > SEED_COUNT / 10, "{renamed_merge_count}");
}
