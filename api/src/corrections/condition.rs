//! Corrections of the rows that meet a SQL condition.

use daybook_store::Repository;

use crate::revise::{Change, Days, PendingRevision};
use crate::{Context, Result};

/// The rows of `table` that have one of `keys`, if any are given, and meet `condition`.
#[cfg_attr(not(feature = "sql"), expect(dead_code, reason = "only SQL can select them"))]
pub(super) struct RowSelection<'a> {
    pub table: &'a str,
    pub keys: Vec<Vec<String>>,
    pub days: Option<Days>,
    pub condition: String,
}

#[cfg(feature = "sql")]
pub(super) fn correct_selected(
    context: &Context,
    repository: &Repository,
    RowSelection { table, keys, days, condition }: RowSelection,
    change: &Change,
    reason: &str,
) -> Result<PendingRevision> {
    use daybook_sql::{Options, RowScope};
    use daybook_store::DayRange;

    use crate::revise::{apply_fixes, begin_operation, parse_keys, resolve_days};

    /// Each row becomes a fix in memory.
    const MAX_ROW_COUNT: usize = 1_000_000;

    // The query runs under the writers' lock, so the rows cannot change before they are corrected.
    let transaction = begin_operation(repository, "correct")?;
    let snapshot = transaction.base();
    let table = daybook_results::read::add_computed_tables(snapshot).table(table)?;
    table.check_stored()?;
    let days =
        days.map(|days| resolve_days(repository, snapshot, &table, Some(days))).transpose()?;
    let keys = Vec::from_iter(parse_keys(snapshot, &table, &keys)?);
    let stations = keys.iter().map(|key| table.schema().format_key(&key[..1])).collect();
    daybook_results::read::Selection { stations, columns: Vec::new() }
        .check_stations(&[(snapshot, &table)])?;
    let options = Options { cancellation: context.cancellation(), ..Options::default() };
    let session = daybook_sql::Session::new(repository.clone(), snapshot.clone(), options)?;
    let scope = RowScope { table: &table, keys: &keys, days: days.unwrap_or_default() };
    let rows = session.select_rows(scope, &condition, MAX_ROW_COUNT)?.into_iter();
    // A condition with `UNION ALL` can repeat a row, which must not be scaled twice.
    let rows = std::collections::BTreeSet::from_iter(rows).into_iter();
    let rows = rows.map(|(day, key)| (day.map_or(DayRange::ALL, DayRange::only), key));
    let fixes = [(table.name().to_owned(), change.create_fixes(table.schema(), rows)?)];
    Ok(apply_fixes(repository, transaction, fixes.into(), reason)?)
}

#[cfg(not(feature = "sql"))]
pub(super) fn correct_selected(
    _: &Context,
    _: &Repository,
    _: RowSelection,
    _: &Change,
    _: &str,
) -> Result<PendingRevision> {
    let cause =
        crate::message::message![crate::Term::Parameter("where"), " needs a build with SQL"];
    Err(crate::Error::usage(cause))
}
