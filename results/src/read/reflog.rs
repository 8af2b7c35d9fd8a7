//! The reflog: the times at which branches moved, and to which revisions.

use std::cmp::Reverse;

use daybook_store::{Column, Kind, ReflogEntry, Repository, Row};

use crate::{Result, Results, metadata};

/// `time, revision, operation` for each move of `branch`, or of the current one, newest first.
pub fn reflog(repository: &Repository, branch: Option<&str>) -> Result<Results> {
    let entries = repository.reflog(branch.unwrap_or(&repository.settings()?.branch))?;
    to_results(&[], &Vec::from_iter(entries.into_iter().map(to_row)))
}

/// `time, revision, operation, name` for every branch and every deleted name, newest first.
pub fn list_reflogs(repository: &Repository) -> Result<Results> {
    let mut rows = Vec::new();
    for name in repository.reflog_names()? {
        let to_named_row = |entry| [to_row(entry), vec![name.clone().into()]].concat();
        rows.extend(repository.reflog(&name)?.into_iter().map(to_named_row));
    }
    rows.sort_by_key(|row| Reverse(row[0].cell()));
    to_results(&[Column::new("name", Kind::Text)], &rows)
}

fn to_row(ReflogEntry { time, revision, operation }: ReflogEntry) -> Row {
    vec![time.into(), revision.to_string().into(), operation.into()]
}

fn to_results(extra_columns: &[Column], rows: &[Row]) -> Result<Results> {
    let columns = [
        Column::new("time", Kind::Timestamp),
        Column::new("revision", Kind::Text),
        Column::new("operation", Kind::Text),
    ];
    let results = Results::from_values(&[&columns, extra_columns].concat(), rows)?;
    Ok(results.map_fields(&["revision"], metadata::as_id))
}
