//! States that only format 1 writers produced: overrides without a method, and orphaned
//! corrections.

use std::assert_matches;

use crate::*;

const TABLE: &str = "rain";

fn get_day() -> Day {
    "1950-06-01".parse().unwrap()
}

fn commit_edit<T>(
    repo: &Repository,
    edit: impl FnOnce(&Transaction) -> Result<T>,
) -> Result<Snapshot> {
    let transaction = repo.begin()?;
    edit(&transaction)?;
    transaction.commit("edit")?;
    repo.head()
}

/// A repository whose only row has the value 1.
fn create_repository() -> (tempfile::TempDir, Repository) {
    let directory = tempfile::tempdir().unwrap();
    let repo = Repository::init(&directory).unwrap();
    let columns = vec![Column::new("station", Kind::Text), Column::new("value", Kind::Integer)];
    let schema = Schema::new(columns, 1, 16).unwrap();
    let rows = schema.rows(&[["A".into(), Value::Number(1)]]);
    let import = |transaction: &Transaction| {
        transaction.ensure_table(TABLE, Cadence::Daily, &schema)?;
        transaction.edit_days(TABLE, &[get_day()], |_, _| Ok(Changes::upsert(rows.clone())))
    };
    commit_edit(&repo, import).unwrap();
    (directory, repo)
}

/// Adjusts the row, and stores the override as format 1 did.
fn adjust_row(repo: &Repository, scale: &str, offset: &str) -> Result<Snapshot> {
    let adjustment = Adjustment { scale: scale.parse()?, offset: offset.parse()?, columns: vec![] };
    let fix = Fix::new(DayRange::only(get_day()), vec!["A".into()], Action::Adjust(adjustment));
    commit_edit(repo, |transaction| {
        transaction.correct(TABLE, &[fix], "why")?;
        transaction.revise(TABLE, [Some(get_day())], |layers| {
            let overrides = layers.corrections.values_mut().flat_map(|it| &mut it.overrides);
            overrides.for_each(|entry| entry.method = Method::Unknown);
            Ok(())
        })
    })
}

fn read_value(transaction: &Transaction) -> i64 {
    let partition = transaction.table(TABLE).unwrap().on(get_day()).unwrap();
    partition.rows(&KeyFilter::all()).unwrap().columns[1].values[0]
}

#[test]
fn undoing_the_input_of_an_override_without_method_is_a_conflict() {
    let (_directory, repo) = create_repository();
    let scaled = adjust_row(&repo, "10", "0").unwrap();
    adjust_row(&repo, "1", "1").unwrap();
    let time = scaled.revision().unwrap().time;
    for (prefer, expected) in
        [(None, None), (Some(Side::Ours), Some(11)), (Some(Side::Theirs), Some(1))]
    {
        for is_revert in [true, false] {
            let transaction = repo.begin().unwrap();
            let result = match is_revert {
                true => {
                    transaction.revert(&scaled, &MergeRules { prefer, ..MergeRules::default() })
                }
                false => transaction.drop_corrections_preferring(time, prefer).map(drop),
            };
            match expected {
                Some(value) => {
                    assert_eq!(result.map(|()| read_value(&transaction)).unwrap(), value)
                }
                None => assert_matches!(result, Err(Error::Conflicts(_))),
            }
        }
    }
}

#[test]
fn repeat_of_an_override_without_method_is_rejected() {
    let (_directory, repo) = create_repository();
    adjust_row(&repo, "10", "0").unwrap();
    assert_matches!(adjust_row(&repo, "10", "0"), Err(Error::RepeatedAdjustment { .. }));
}

#[test]
fn orphaned_correction_is_listed_and_its_drop_is_merged() {
    let (_directory, repo) = create_repository();
    let time = adjust_row(&repo, "10", "0").unwrap().revision().unwrap().time;
    let orphaned =
        commit_edit(&repo, |transaction| transaction.replace_table(TABLE, None)).unwrap();
    let tables = orphaned.list_orphaned_tables().unwrap();
    assert_eq!(Vec::from_iter(tables.iter().map(Table::name)), [TABLE]);
    let corrections = orphaned.corrections(&tables[0]).unwrap();
    assert_eq!(corrections[0].corrected(tables[0].schema()), Some(vec!["A".into(), "10".into()]));

    let dropped = commit_edit(&repo, |transaction| transaction.drop_corrections(time)).unwrap();
    assert!(dropped.find_table(CORRECTIONS).is_none());
    let restored = commit_edit(&repo, |it| it.revert(&dropped, &MergeRules::default())).unwrap();
    assert_eq!(restored.corrections(&tables[0]).unwrap(), corrections);
}
