//! Editing: trees behave as maps, and their ids depend on content alone.

use std::fs;

use daybook_store::*;
use rand::prelude::*;

use crate::model::*;

#[test]
fn random_edits_match_the_model_and_a_bulk_build() {
    for seed in 0..12 {
        let mut rng = StdRng::seed_from_u64(seed);
        let spec = TableSpec::random(seed, &mut rng);
        let ((_dir, repo), mut model) = (repository(), Model::new());
        for round in 0..10 {
            let tx = repo.begin().unwrap();
            for _ in 0..=round % 2 {
                let edits = spec.edits(&model, &mut rng);
                assert_eq!(edit(&tx, &spec.schema, &edits).unwrap(), apply(&mut model, &edits));
            }
            let head = tx.commit("Edit").unwrap().head;
            let snapshot = repo.head().unwrap();
            assert_rows(&scan(&snapshot, &Query::default()).unwrap(), &flatten(&model), seed);
            assert!(snapshot.days(DayRange::ALL).unwrap().iter().eq(model.keys()));

            let (_dir, new_repo) = repository();
            let tx = new_repo.begin().unwrap();
            edit(&tx, &spec.schema, &as_edits(&model)).unwrap();
            assert_eq!(tx.preview().unwrap().head, head, "seed {seed}, round {round}");
        }
        assert_valid(&repo);
        // Equal datasets have equal timelines and days trees too.
        let (_dir, new_repo) = repository();
        write(&new_repo, &spec.schema, &as_edits(&model)).unwrap();
        let dataset = |repo: &Repository| repo.head().unwrap().revision().map(|r| r.dataset);
        assert!(model.is_empty() || dataset(&new_repo) == dataset(&repo), "seed {seed}");
    }
}

#[test]
fn rewriting_stored_rows_changes_no_file() {
    for seed in 0..4 {
        let (_dir, repo, spec, model, _) = random_table(seed);
        let files = || {
            let paths =
                fs::read_dir(repo.path().unwrap()).unwrap().map(|file| file.unwrap().path());
            paths
                .map(|path| (fs::read(&path).unwrap(), path))
                .collect::<std::collections::BTreeSet<_>>()
        };
        let before = files();
        let (counts, outcome) = write(&repo, &spec.schema, &as_edits(&model)).unwrap();
        assert_eq!((counts, outcome.revision), (Counts::default(), None));
        assert!(files() == before);
    }
}

#[test]
fn ids_are_independent_of_thread_count() {
    let (_dir, repo, spec, model, _) = random_table(2);
    for threads in [1, 5] {
        let (_dir, other) = repository();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (_, outcome) = pool.install(|| write(&other, &spec.schema, &as_edits(&model))).unwrap();
        assert_eq!(outcome.head, repo.head().unwrap().head().unwrap());
    }
}

#[test]
fn edit_of_past_day_replays_later_commits_with_a_small_write() {
    let (_dir, repo) = repository();
    write(&repo, &numbers(), &put(0..5000, 0..2, 0)).unwrap();
    write(&repo, &numbers(), &put(10..11, 0..50_000, 0)).unwrap();
    let (before, size) = (repo.head().unwrap(), repo.size().unwrap());

    let (_, outcome) = write(&repo, &numbers(), &put(10..11, 777..778, 1)).unwrap();
    assert_eq!(outcome.replay.first_day, Some(day(10)));
    assert_eq!((outcome.replay.days_changed(), outcome.replay.replayed), (1, 4990));
    assert!(repo.size().unwrap() < size + 40_000);
    let after = repo.head().unwrap();
    let pairs =
        before.commits(DayRange::ALL).unwrap().iter().zip(after.commits(DayRange::ALL).unwrap());
    assert!(pairs.map(|(old, new)| old.id == new.id).eq((0..5000).map(|day| day < 10)));
}

#[test]
fn invalid_rows_are_rejected_and_abort_the_transaction() {
    let (_dir, repo) = repository();
    let row = |key: Option<&'static str>| [key.into(), Value::Number(1)];
    for (rows, cause) in [
        (numbers().rows(&[row(Some("b")), row(Some("a"))]), "key a is repeated or out of order"),
        (numbers().rows(&[row(None)]), "a row has no key"),
        (Rows::new(vec![ColumnVector::numbers(vec![1]); 2]), "column key is not 1 cells of text"),
        (Rows::new(vec![ColumnVector::texts([Some("a")])]), "1 columns are given for 2"),
    ] {
        let tx = repo.begin().unwrap();
        tx.ensure_table(TABLE, Cadence::Daily, &numbers()).unwrap();
        let result =
            tx.edit_days(TABLE, &[day(0)], |_, _| Ok::<_, Error>(Changes::upsert(rows.clone())));
        assert_eq!(result.unwrap_err().to_string(), format!("cannot write to t: {cause}"));
        assert!(tx.commit("Half an edit").is_err());
    }
    assert_eq!(repo.head().unwrap().id(), None);
}

#[test]
fn reference_table_is_visible_on_every_day_and_changes_no_commit() {
    let (_dir, repo) = repository();
    let (_, first) = write(&repo, &numbers(), &put(0..2, 0..3, 0)).unwrap();
    let rows: Vec<Row> = put(1..2, 0..900, 0)[&day(1)].values().flatten().cloned().collect();
    let tx = repo.begin().unwrap();
    tx.ensure_table("names", Cadence::Reference, &numbers()).unwrap();
    let all = numbers().rows(&rows);
    for changes in [Changes::upsert(all.clone()), Changes::remove(all.slice(0..850))] {
        tx.edit_reference("names", |_| Ok::<_, Error>(changes)).unwrap();
    }
    let second = tx.commit("Add names").unwrap();
    assert!(second.revision.is_some() && second.head == first.head);
    let table = repo.head().unwrap().table("NAMES").unwrap();
    assert_eq!(table.on(day(-5)).unwrap().rows(&KeyFilter::all()).unwrap(), all.slice(850..900));
    assert_eq!(table.scan(&Query::default()).unwrap().into_rows().unwrap(), all.slice(850..900));
}
