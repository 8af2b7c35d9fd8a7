//! A root file with a valid checksum is still rejected if one of its features is invalid.

use crate::root::Root;
use crate::storage::LocalStorage;
use crate::*;

/// Has a station index.
fn create_repository(directory: &std::path::Path) -> Repository {
    let repository = Repository::init(directory).unwrap();
    let schema = Schema::new(vec![Column::new("station", Kind::Text)], 1, 64).unwrap();
    let rows = Vec::from_iter((10..30).map(|number| [Value::from(number.to_string())]));
    let days = Vec::from_iter((-548..652).filter_map(Day::from_number));
    let transaction = repository.begin().unwrap();
    transaction.ensure_table("t", Cadence::Daily, &schema).unwrap();
    let rows = schema.rows(&rows);
    transaction
        .edit_days("t", &days, |_, _| Ok::<_, Error>(Changes::upsert(rows.clone())))
        .unwrap();
    transaction.commit("Add days").unwrap();
    assert_eq!(repository.update_index(IndexOptions::default()).unwrap(), 1);
    repository
}

#[test]
fn invalid_features_are_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let mut root = Root::clone(&create_repository(directory.path()).root().unwrap());
    let storage = LocalStorage::new(directory.path());
    let entries = vec![root.reflogs[MAIN_BRANCH].recent[0].clone(); root::SEGMENT_LEN + 1];
    let reflog = root::Reflog::from_entries(&entries, &storage, &[]).unwrap();
    root.reflogs.insert(MAIN_BRANCH.to_owned(), reflog);

    let read_edited = |edit: fn(&mut Root)| {
        let (mut root, directory) = (root.clone(), tempfile::tempdir().unwrap());
        let storage = LocalStorage::new(directory.path());
        edit(&mut root);
        root.write(&storage, None).unwrap();
        Root::read(&storage).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(read_edited(|_| {}), Ok(()));
    let assert_rejected = |expected: &str, edit: fn(&mut Root)| {
        let message = read_edited(edit).unwrap_err();
        assert!(message.contains(expected), "{message}");
    };
    assert_rejected("an index file has an impossible size", |root| root.index[0].size = u64::MAX);
    assert_rejected("a reflog repeats a segment", |root| {
        root.reflogs.values_mut().for_each(|reflog| reflog.segments.extend_from_within(..));
    });
    assert_rejected("operation exceeds 256 bytes", |root| {
        root.reflogs.values_mut().for_each(|reflog| reflog.recent[0].operation = "x".repeat(257));
    });
}
