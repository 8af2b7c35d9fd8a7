//! Requests, responses and errors as JSON, as a server would use them.

use daybook_api::read::HistoryRequest;
use daybook_api::{Context, Error, ErrorKind, Hint, Result, Session, Term};
use daybook_importers::user_table::TableSource;
use daybook_io::CancellationToken;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

fn parse<T: DeserializeOwned>(request: Value) -> T {
    serde_json::from_value(request).unwrap()
}

fn import_csv(session: &Session, directory: &TempDir, text: &str, options: Value) -> Result<Value> {
    let path = directory.path().join("soil.csv");
    std::fs::write(&path, text)?;
    let request =
        json!({"name": "soil", "key": ["plot"], "date_column": "date", "options": options});
    Ok(json!(session.import_table(parse(request), TableSource::File(path))?))
}

fn create_repository() -> (Session, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let session = Context::default().init(directory.path()).unwrap();
    import_csv(&session, &directory, "date,plot,value\n2024-05-01,a,1\n", json!({})).unwrap();
    (session, directory)
}

fn expect_error<T>(result: Result<T>) -> Error {
    result.err().unwrap()
}

#[test]
fn response_serializes_dates_and_ids_as_text() {
    let (session, _directory) = create_repository();
    let status = json!(session.get_status().unwrap());
    assert_eq!((&status["head_day"], &status["tables"]), (&json!("2024-05-01"), &json!(["soil"])));
    let id = session.repository().head().unwrap().id().unwrap();
    assert_eq!(status["revision"], id.to_string());
}

#[test]
fn request_rejects_unknown_field_and_invalid_period() {
    for request in [json!({"table": "soil", "form": "2024"}), json!({"from": "May"})] {
        assert!(serde_json::from_value::<HistoryRequest>(request).is_err());
    }
}

#[test]
fn error_serializes_kind_message_and_hint_without_credentials() {
    let (session, _directory) = create_repository();
    let error = expect_error(session.show(parse(json!({"table": "sol"}))));
    let expected = json!({
        "kind": {"type": "unknown_name", "kind": "table", "name": "sol", "nearest": ["soil"]},
        "message": "no table named \"sol\"; nearest: soil",
        "hint": "list_tables",
    });
    assert_eq!(json!(error), expected);
    let error =
        expect_error(session.show(parse(json!({"table": "http://me:SECRET@127.0.0.1:1/"}))));
    assert!(!json!(error).to_string().contains("SECRET"), "{error}");
}

#[test]
fn hint_does_not_depend_on_message_text() {
    let (session, _directory) = create_repository();
    // Both messages end with "HEAD".
    let day_error = expect_error(session.show(parse(json!({"table": "soil", "day": "main"}))));
    let name_error = expect_error(session.create_tag(parse(json!({"name": "a b"}))));
    assert_eq!((day_error.hint, name_error.hint), (Some(Hint::RevisionIsNotDay), None));
}

#[test]
fn formatting_replaces_terms_but_not_user_text() {
    let (session, directory) = create_repository();
    let text = "date,plot,value,alter\n2024-05-02,a,1,2\n";
    let error = expect_error(import_csv(&session, &directory, text, json!({})));
    let message = error.message.format(|term: &Term| format!("<{term}>"));
    assert!(message.ends_with("has no column alter; <alter> adds columns to a table"), "{message}");
}

#[test]
fn summary_of_skipped_line_names_its_remedy() {
    let (session, directory) = create_repository();
    let text = "date,plot,value\n2024-05-02,a,1\n2024-05-02,b,1.5\n";
    let imported = import_csv(&session, &directory, text, json!({"skip_bad_lines": true})).unwrap();
    assert!(imported["summary"].as_str().unwrap().contains(", and alter widens it"), "{imported}");
}

#[test]
fn correct_rejects_conflicting_parameters() {
    let (session, _directory) = create_repository();
    for (fields, expected) in [
        (json!({"delete": true}), "station or key or where or fixes is required"),
        (json!({"key": ["a"]}), "set or delete or scale or offset or fixes is required"),
        (json!({"key": ["a"], "delete": true, "scale": "2"}), "delete cannot be used with scale"),
        (json!({"key": ["a"], "delete": true, "force": true}), "force requires scale or offset"),
        (
            json!({"key": ["a"], "delete": true, "day": "HEAD", "to": "2024"}),
            "day cannot be used with to",
        ),
        (json!({"key": ["a"], "delete": true, "message": " "}), "message must say why"),
    ] {
        let error = expect_error(session.correct(parse(fields), |_, _| Ok(())));
        assert_eq!((error.to_string(), error.kind), (expected.to_owned(), ErrorKind::Usage));
    }
}

#[test]
fn pinned_or_cancelled_session_commits_nothing() {
    let (session, directory) = create_repository();
    let token = CancellationToken::default();
    let cancelled = Context::new(Some(token.clone())).open(Some(directory.path())).unwrap();
    let cancelled = cancelled.with_cancellable_storage();
    token.cancel();
    for rejecting in [cancelled, session.clone().at("main").unwrap()] {
        assert!(rejecting.create_branch(parse(json!({"name": "other"}))).is_err());
    }
    assert_eq!(session.list_branches().unwrap().len(), 1);
}
