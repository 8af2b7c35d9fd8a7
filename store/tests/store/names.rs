//! The names of days and revisions.

use daybook_store::*;

use crate::model::*;

/// Days 1970-01-01, -03 and -05, in a revision tagged `v1`; then the middle day is changed.
fn create_repository() -> (tempfile::TempDir, Repository) {
    let (dir, repo) = repository();
    let columns = vec![Column::new("key", Kind::Integer), Column::new("value", Kind::Integer)];
    let schema = Schema::new(columns, 1, 16).unwrap();
    let put = |days: &[i64], value: i64| -> Edits {
        let rows = [(vec![1.into()], Some(vec![1.into(), value.into()]))];
        days.iter().map(|&number| (day(number), rows.clone().into())).collect()
    };
    let mut tx = repo.begin().unwrap();
    edit(&tx, &schema, &put(&[0, 2, 4], 7)).unwrap();
    tx.tag("v1").unwrap();
    tx.commit("First").unwrap();
    write(&repo, &schema, &put(&[2], 8)).unwrap();
    (dir, repo)
}

#[test]
fn at_resolves_branch_tag_id_offset_and_time() {
    let (_dir, repo) = create_repository();
    let (new, old) = (repo.head().unwrap(), repo.at("v1").unwrap());
    let old_time = Kind::Timestamp.format(&old.revision().unwrap().time.into());
    let id = |name: &str| repo.at(name).map(|snapshot| snapshot.id()).map_err(|e| e.to_string());
    assert_ne!(old.id(), new.id());
    for name in ["main~1", "HEAD~", &old.id().unwrap().short().to_uppercase(), &old_time] {
        assert_eq!(id(name), Ok(old.id()), "{name}");
    }
    assert_eq!(id("9999-01-01"), Ok(new.id()));
    assert_eq!(id("main~2").unwrap_err(), "main~2 is before the first revision");
    assert!(
        id("1999-01-01").unwrap_err().starts_with("there was no revision at 1999-01-01: the first")
    );
    assert_eq!(
        id("v2").unwrap_err(),
        r#"no revision, branch or tag named "v2"; nearest: v1, main"#
    );
}

#[test]
fn resolve_day_accepts_date_offset_and_superseded_commit() {
    let (_dir, repo) = create_repository();
    let (new, old) = (repo.head().unwrap(), repo.at("v1").unwrap());
    let resolve = |name: &str| {
        let actual = repo.resolve_day(&new, name).map_err(|error| error.to_string())?;
        Ok::<_, String>((actual.day.number(), actual.snapshot.id(), actual.is_superseded))
    };
    let commit =
        |snapshot: &Snapshot, index: usize| snapshot.commits(DayRange::ALL).unwrap()[index].id;
    assert_eq!(resolve("HEAD"), Ok((4, new.id(), false)));
    assert_eq!(resolve("HEAD~2"), Ok((0, new.id(), false)));
    assert_eq!(resolve("1970-01-03@v1"), Ok((2, old.id(), false)));
    assert_eq!(resolve(&commit(&old, 0).short()), Ok((0, new.id(), false)));
    assert_eq!(resolve(&commit(&old, 2).short()), Ok((4, old.id(), true)));
    assert_eq!(resolve("HEAD~3").unwrap_err(), "HEAD~3 is before the first day");
    assert_eq!(
        resolve("1970-01-02").unwrap_err(),
        "no commit on 1970-01-02; the nearest days are 1970-01-01 and 1970-01-03"
    );
    assert!(resolve("1970").unwrap_err().contains("is not a date"));

    repo.change_settings(|settings| settings.checked_out = Some(day(2))).unwrap();
    assert_eq!((resolve("HEAD").unwrap().0, resolve("latest").unwrap().0), (2, 4));
}

#[test]
fn write_rejects_oversized_root_file() {
    let (_dir, repo) = create_repository();
    let head = repo.head().unwrap().id().unwrap();
    let error = repo.tag(&"x".repeat(16 << 20), head).unwrap_err();
    assert!(error.to_string().contains("over 16 MiB"));
    assert_eq!(repo.tags().unwrap().len(), 1);
}
