//! Corrections, merges and schema changes, case by case.

use daybook_store::*;

use crate::model::{assert_valid, day, repository};

const TENTHS: Kind = Kind::Decimal { scale: 1 };

/// Three hours, of which 99.0 means "unlimited", their extremes, and their count.
pub fn hourly() -> Schema {
    let rule = |function| Derivation { function, inputs: 1..4, excluded: Some(990) };
    let mut columns = vec![Column::new("station", Kind::Text)];
    columns.extend(["a", "b", "c"].map(|name| Column::new(name, TENTHS)));
    columns.extend([
        Column::new("min", TENTHS).derived(rule(Function::Lowest)),
        Column::new("max", TENTHS).derived(rule(Function::Highest)),
        Column::new("points", Kind::Integer).derived(rule(Function::Count)),
    ]);
    Schema::new(columns, 1, 16).unwrap()
}

fn parse(schema: &Schema, line: &str) -> Row {
    let texts = line.split(',').chain(std::iter::repeat(""));
    schema.kinds().zip(texts).map(|(kind, text)| kind.parse(text).unwrap()).collect()
}

/// Makes `lines` the source's rows of day 0 of `t`.
pub fn replace(tx: &Transaction, schema: &Schema, lines: &[&str]) {
    let upserts = schema.rows(&Vec::from_iter(lines.iter().map(|line| parse(schema, line))));
    tx.ensure_table("t", Cadence::Daily, schema).unwrap();
    let changes = |_, partition: &Partition| {
        Ok::<_, Error>(Changes {
            upserts: upserts.clone(),
            removals: partition.rows(&KeyFilter::all())?,
        })
    };
    tx.edit_days("t", &[day(0)], changes).unwrap();
}

fn commit(repo: &Repository, message: &str, edit: impl FnOnce(&Transaction)) -> Snapshot {
    let tx = repo.begin().unwrap();
    edit(&tx);
    tx.commit(message).unwrap();
    repo.head().unwrap()
}

pub fn lines(snapshot: &Snapshot) -> Vec<String> {
    let table = snapshot.table("t").unwrap();
    let rows = table.on(day(0)).unwrap().rows(&KeyFilter::all()).unwrap().to_values();
    let texts =
        |row: &Row| Vec::from_iter(table.schema().kinds().zip(row).map(|(k, v)| k.format(v)));
    rows.iter().map(|row| texts(row).join(",")).collect()
}

fn build_fix(station: &'static str, action: Action) -> Fix {
    Fix::new(DayRange::only(day(0)), vec![station.into()], action)
}

pub fn set(column: usize, text: &str) -> Action {
    Action::Set([(column, TENTHS.parse(text).unwrap())].into())
}

pub fn scale(factor: &str) -> Action {
    Action::Adjust(Adjustment {
        scale: factor.parse().unwrap(),
        offset: Ratio::ZERO,
        columns: vec![],
    })
}

fn commit_correction(repo: &Repository, station: &'static str, action: Action) -> Snapshot {
    commit(repo, "correct", |tx| {
        assert_eq!(tx.correct("t", &[build_fix(station, action)], "why").unwrap(), 1)
    })
}

#[test]
fn correction_recomputes_derived_columns() {
    let (_dir, repo) = repository();
    commit(&repo, "import", |tx| replace(tx, &hourly(), &["A,1,3,99,0.5,3"]));
    for (action, expected) in [
        (set(2, "2"), &["A,1.0,2.0,99.0,0.5,2.0,3"][..]),
        (set(1, ""), &["A,,3.0,99.0,0.5,3.0,2"]),
        (scale("0.5"), &["A,0.5,1.5,99.0,0.3,1.5,3"]),
        (scale("-1"), &["A,-1.0,-3.0,99.0,-3.0,-0.5,3"]),
        (Action::Set((1..4).map(|hour| (hour, Value::Null)).collect()), &[]),
    ] {
        let tx = repo.begin().unwrap();
        tx.correct("t", &[build_fix("A", action)], "why").unwrap();
        assert_eq!(lines(&tx.snapshot().unwrap()), expected);
    }
}

#[test]
fn import_reports_shadowed_changes() {
    let (_dir, repo) = repository();
    commit(&repo, "import", |tx| replace(tx, &hourly(), &["A,1,30,,1,30"]));
    commit_correction(&repo, "A", set(2, "3"));
    let import = |rows: &[&str]| {
        let mut changes = Vec::new();
        let head = commit(&repo, "again", |tx| {
            replace(tx, &hourly(), rows);
            changes.extend(tx.overruled().unwrap().iter().map(ShadowedChange::to_string));
        });
        (lines(&head).concat(), changes.concat())
    };
    assert_eq!(import(&["A,2,30,,2,30"]), ("A,2.0,3.0,,2.0,3.0,2".into(), String::new()));
    let message =
        "t of A on 1970-01-01, b: the source went from 30.0 to 4.0; the correction keeps 3.0";
    assert_eq!(import(&["A,2,4,,2,4"]), ("A,2.0,3.0,,2.0,3.0,2".into(), message.into()));
    let (row, message) = import(&[]);
    assert_eq!(row, "A,,3.0,,3.0,3.0,1");
    assert!(message.contains("from 4.0 to nothing"), "{message}");
}

#[test]
fn correct_rejects_invalid_fixes_and_inserts_missing_rows() {
    let (_dir, repo) = repository();
    commit(&repo, "import", |tx| replace(tx, &hourly(), &["ROOF,1,2,3,1,3"]));
    let get_error =
        |fix: Fix| repo.begin().unwrap().correct("t", &[fix], "why").unwrap_err().to_string();
    assert_eq!(
        get_error(build_fix("ROFO", set(1, "1"))),
        "no station named \"ROFO\"; nearest: ROOF"
    );
    let later = Fix { days: DayRange::only(day(1)), ..build_fix("ROOF", set(1, "1")) };
    let with_origin = Fix { origin: Some("line 2".into()), ..later.clone() };
    assert_eq!(get_error(with_origin), "line 2: t has no row for ROOF on 1970-01-02");
    assert!(get_error(build_fix("ROOF", set(6, "1"))).starts_with("points is computed"));
    assert!(get_error(build_fix("ROOF", set(0, "1"))).starts_with("station is part of the key"));
    assert!(get_error(build_fix("ROOF", scale("1e30"))).starts_with("a cannot represent"));
    assert!(get_error(build_fix("ROOF", scale("33"))).starts_with("c cannot represent"));

    let tx = repo.begin().unwrap();
    assert!(tx.ensure_table(CORRECTIONS, Cadence::Reference, &hourly()).is_err());
    let beyond = Fix { days: DayRange::only(day(2)), may_add: true, ..later.clone() };
    tx.correct("t", &[beyond], "why").unwrap();
    tx.commit("why").unwrap();
    let head = commit(&repo, "gap", |tx| assert_eq!(tx.correct("t", &[later], "why").unwrap(), 1));
    assert_eq!(head.day_count(), 3);
}

#[test]
fn corrections_survive_schema_changes() {
    let (_dir, repo) = repository();
    let key = [Column::new("plot", Kind::Text), Column::new("depth", Kind::Integer)];
    let schema = |more: &[Column]| Schema::new([&key, more].concat(), 2, 16).unwrap();
    let narrow = schema(&[Column::new("value", Kind::Integer)]);
    let wide = schema(&[Column::new("note", Kind::Text), Column::new("value", TENTHS)]);
    commit(&repo, "import", |tx| replace(tx, &narrow, &["A,,10", "A,5,20", "B,5,30"]));
    let fixes = [build_fix("A", scale("0.1"))];
    let corrected =
        commit(&repo, "correct", |tx| assert_eq!(tx.correct("t", &fixes, "why").unwrap(), 2));
    commit(&repo, "widen", |tx| tx.change_schema("t", &wide).unwrap());
    assert!(repo.begin().unwrap().change_schema("t", &narrow).is_err());
    let head =
        commit(&repo, "notes", |tx| replace(tx, &wide, &["A,,wet,10", "A,5,,20", "B,5,,30.5"]));
    assert_eq!(lines(&head), ["A,,wet,1.0", "A,5,,2.0", "B,5,,30.5"]);

    let versions = repo.blame(&head, "t", day(0), &vec!["A".into(), Value::Null]).unwrap();
    let messages = versions.iter().map(|version| &version.snapshot.revision().unwrap().message);
    assert_eq!(Vec::from_iter(messages), ["notes", "correct", "import"]);

    let head = commit(&repo, "revert", |tx| tx.revert(&corrected, &MergeRules::default()).unwrap());
    assert_eq!(lines(&head), ["A,,wet,10.0", "A,5,,20.0", "B,5,,30.5"]);
    assert!(head.find_table(CORRECTIONS).is_none());
    assert_valid(&repo);
}

#[test]
fn merge_combines_rows_and_overrides_and_lists_conflicts() {
    let (_dir, repo) = repository();
    let schema = hourly();
    let base =
        commit(&repo, "base", |tx| replace(tx, &schema, &["A,1,,,1,1", "B,1,,,1,1", "C,1,,,1,1"]));
    commit(&repo, "theirs", |tx| replace(tx, &schema, &["A,2,,,2,2", "B,2,,,2,2", "C,1,,,1,1"]));
    let theirs = commit_correction(&repo, "C", set(1, "2"));
    commit(&repo, "back", |tx| tx.merge_changes(&theirs, &base, &MergeRules::default()).unwrap());
    commit(&repo, "ours", |tx| replace(tx, &schema, &["A,1,,,1,1", "B,3,,,3,3", "C,1,,,1,1"]));
    commit_correction(&repo, "A", set(2, "3"));
    commit_correction(&repo, "C", set(1, "3"));

    let merge = |rules| {
        let tx = repo.begin().unwrap();
        tx.merge_changes(&base, &theirs, &rules).map(|()| lines(&tx.snapshot().unwrap()).join(" "))
    };
    assert_eq!(
        merge(MergeRules::default()).unwrap_err().to_string(),
        "2 rows conflict, so nothing was changed:
  t of B on 1970-01-01: ours has a=3.0 min=3.0 max=3.0, theirs has a=2.0 min=2.0 max=2.0
  t of C on 1970-01-01: ours has a=3.0 min=3.0 max=3.0, theirs has a=2.0 min=2.0 max=2.0"
    );
    let prefer = |side| MergeRules { prefer: Some(side), ..MergeRules::default() };
    let a = "A,2.0,3.0,,2.0,3.0,2";
    assert_eq!(
        merge(prefer(Side::Ours)).unwrap(),
        format!("{a} B,3.0,,,3.0,3.0,1 C,3.0,,,3.0,3.0,1")
    );
    assert_eq!(
        merge(prefer(Side::Theirs)).unwrap(),
        format!("{a} B,2.0,,,2.0,2.0,1 C,2.0,,,2.0,2.0,1")
    );
    let rules = MergeRules { resolve: Some(&|_| Some(None)), ..prefer(Side::Ours) };
    assert_eq!(merge(rules).unwrap(), format!("{a} C,3.0,,,3.0,3.0,1"));
}

#[test]
fn correction_changes_only_later_commits_with_a_small_write() {
    let (_dir, repo) = repository();
    let (schema, days) = (hourly(), Vec::from_iter((0..45_000).map(day)));
    let before = commit(&repo, "import", |tx| {
        tx.ensure_table("t", Cadence::Daily, &schema).unwrap();
        let row = |day: Day| parse(&schema, &format!("A,{0},,,{0},{0}", day.number()));
        let changes =
            |day, _: &Partition| Ok::<_, Error>(Changes::upsert(schema.rows(&[row(day)])));
        tx.edit_days("t", &days, changes).unwrap();
    });
    let (size, tx) = (repo.size().unwrap(), repo.begin().unwrap());
    tx.correct("t", &[Fix { days: DayRange::only(day(2)), ..build_fix("A", set(1, "7")) }], "why")
        .unwrap();
    assert_eq!(tx.commit("why").unwrap().replay.replayed, 44_998);
    assert!(repo.size().unwrap() - size < 200_000);

    let after = repo.head().unwrap();
    let [old, new] = [&before, &after].map(|snapshot| snapshot.commits(DayRange::ALL).unwrap());
    assert_eq!(old[..2], new[..2]);
    assert!(old.iter().zip(new).skip(2).all(|(old, new)| old.id != new.id));
}

#[test]
fn tag_cannot_be_moved() {
    let (_dir, repo) = repository();
    let first = commit(&repo, "import", |tx| replace(tx, &hourly(), &["A,1,,,1,1"])).id().unwrap();
    repo.tag("paper", first).unwrap();
    let second = commit_correction(&repo, "A", Action::Delete).id().unwrap();
    repo.tag("paper", first).unwrap();
    for name in ["paper", "main", "2020-01-01", "a b"] {
        assert!(repo.tag(name, second).is_err(), "{name}");
    }
    assert_eq!(lines(&repo.at("paper").unwrap()), ["A,1.0,,,1.0,1.0,1"]);
    assert_eq!(repo.delete_tag("paper", false).unwrap(), first);
    assert!(repo.at("paper").is_err());
}

/// Tables are visited by name, and `corrections` was looked for after its last row had gone.
#[test]
fn drop_of_last_correction_succeeds_for_any_table_name() {
    let (_dir, repo) = repository();
    let (schema, name) = (hourly(), "air");
    let before = commit(&repo, "import", |tx| {
        tx.ensure_table(name, Cadence::Daily, &schema).unwrap();
        let rows = schema.rows(&[parse(&schema, "A,1,,,1,1")]);
        tx.edit_days(name, &[day(0)], |_, _| Ok::<_, Error>(Changes::upsert(rows.clone())))
            .unwrap();
    });
    let corrected = commit(&repo, "correct", |tx| {
        tx.correct(name, &[build_fix("A", set(1, "2"))], "why").unwrap();
    });
    let time = corrected.revision().unwrap().time;
    let after = commit(&repo, "drop", |tx| assert_eq!(tx.drop_corrections(time).unwrap(), 1));
    assert_eq!(after.revision().unwrap().dataset, before.revision().unwrap().dataset);
}

/// A table that had taken the name of another corrected one was searched only on that one's days.
#[test]
fn drop_finds_corrections_after_tables_have_exchanged_names() {
    let (_dir, repo) = repository();
    let (schema, tables) = (hourly(), [("air", day(0)), ("dew", day(50))]);
    commit(&repo, "import", |tx| {
        let rows = schema.rows(&[parse(&schema, "A,1,,,1,1")]);
        for (name, day) in tables {
            tx.ensure_table(name, Cadence::Daily, &schema).unwrap();
            tx.edit_days(name, &[day], |_, _| Ok::<_, Error>(Changes::upsert(rows.clone())))
                .unwrap();
        }
    });
    let corrected = commit(&repo, "correct", |tx| {
        for (name, _) in tables {
            let fix = Fix::new(DayRange::ALL, vec!["A".into()], set(1, "2"));
            assert_eq!(tx.correct(name, &[fix], "why").unwrap(), 1);
        }
    });
    for (name, new_name) in [("air", "old"), ("dew", "air"), ("old", "dew")] {
        commit(&repo, "rename", |tx| tx.rename_table(name, new_name).unwrap());
    }
    let time = corrected.revision().unwrap().time;
    let after = commit(&repo, "drop", |tx| assert_eq!(tx.drop_corrections(time).unwrap(), 2));
    assert!(after.find_table(CORRECTIONS).is_none());
}
