//! The rules of the operations that revise history: correct, drop, revert and rewind.
//!
//! Each function returns a [`PendingRevision`], to commit or preview.

use std::collections::{BTreeMap, BTreeSet};

use daybook_importers::user_table::{KnownKeys, TableSource, read_fixes};
use daybook_importers::{Error, Result};
use daybook_store::{
    Action, Adjustment, CorrectionOrigin, Day, DayRange, Error as StoreError, Fix, Outcome, Ratio,
    Repository, Revision, RevisionId, Row, Schema, Side, Snapshot, Table, Transaction,
};

use crate::summary::format_count;

/// The rows to correct, and the change to make.
pub enum CorrectionInput {
    /// The same change to some rows on some days.
    Rows {
        /// Each row's key, with a value for each of its columns.
        keys: Vec<Vec<String>>,
        /// Only a reference table has none.
        days: Option<Days>,
        /// What to do to them.
        change: Change,
    },
    /// A list with the columns `date`, the key, and those to set; or the findings of a check.
    Listed(TableSource),
}

/// The days of a [`CorrectionInput`].
#[derive(Clone, Debug)]
pub enum Days {
    /// A date, a commit id or `HEAD~3`.
    Named(String),
    /// A range of days.
    Span(DayRange),
}

/// What a [`CorrectionInput`] does to its rows.
#[derive(Clone, Debug)]
pub enum Change {
    /// Gives columns these values, in real units. Nothing, or `null`, empties one.
    Set(Vec<(String, String)>),
    /// Multiplies, then adds.
    Adjust {
        /// The factor, if not 1.
        scale: Option<Ratio>,
        /// What to add, if not 0.
        offset: Option<Ratio>,
        /// The columns, if not the table's usual ones.
        columns: Vec<String>,
        /// Whether to apply it to rows that already have a correction with this scale and offset.
        force: bool,
    },
    /// Removes them.
    Delete,
}

/// A revision that is ready to commit. Dropping it changes nothing.
#[derive(Debug)]
pub struct PendingRevision {
    /// Its edits.
    pub transaction: Transaction,
    /// For messages: a table, a day or a revision.
    pub subject: String,
    /// The number of rows whose corrections it adds or drops.
    pub row_count: u64,
    /// The tables that it corrects.
    pub tables: Vec<String>,
    /// What was skipped of its input.
    pub notes: Vec<String>,
    repository: Repository,
    message: String,
}

/// The result of a [`PendingRevision`].
#[derive(Clone, Copy, Debug)]
pub struct RevisionResult {
    /// The revision and the commits.
    pub outcome: Outcome,
    /// The day that was checked out, if it was removed. `HEAD` then follows the latest day.
    pub lost_checkout: Option<Day>,
}

impl PendingRevision {
    pub(crate) fn new(
        repository: &Repository,
        transaction: Transaction,
        subject: String,
        message: String,
    ) -> Self {
        let (repository, tables, notes) = (repository.clone(), Vec::new(), Vec::new());
        PendingRevision { transaction, subject, row_count: 0, tables, notes, repository, message }
    }

    /// Commits it, with `message` or else its default. A dry run only computes the outcome.
    pub fn commit_or_preview(
        self,
        message: Option<&str>,
        is_dry_run: bool,
    ) -> Result<RevisionResult> {
        let PendingRevision { transaction, repository, message: default_message, .. } = self;
        let outcome = match is_dry_run {
            true => transaction.preview()?,
            false => transaction.commit(message.unwrap_or(&default_message))?,
        };
        let lost_checkout =
            outcome.revision.map_or(Ok(None), |_| repository.clear_invalid_checkout())?;
        Ok(RevisionResult { outcome, lost_checkout })
    }
}

/// Corrects rows of `table`, with the message `reason`. Only the findings of a check need no table.
/// With `may_add`, rows may be new that are of an unknown station, outside the stored days, or in a
/// reference table.
pub fn correct<'a>(
    repository: &Repository,
    table: impl Into<Option<&'a str>>,
    input: CorrectionInput,
    may_add: bool,
    reason: &str,
) -> Result<PendingRevision> {
    let transaction = begin_operation(repository, "correct")?;
    let base = daybook_results::read::add_computed_tables(transaction.base());
    let table = table.into().map(|name| base.table(name)).transpose()?;
    table.iter().try_for_each(Table::check_stored)?;
    let (mut fixes, mut notes) = (BTreeMap::new(), Vec::new());
    fixes.extend(table.iter().map(|table| (table.name().to_owned(), Vec::new())));
    match (input, table) {
        (CorrectionInput::Listed(list), table) => {
            let listed = read_fixes(list, transaction.base(), table.as_ref())?;
            fixes.extend(listed.fixes);
            let skipped = [
                (listed.other_table_count, "in other tables"),
                (listed.unknown_station_count, "of an unknown station, which no value corrects"),
            ];
            for (count, cause) in skipped.into_iter().filter(|(count, _)| *count > 0) {
                notes.push(format!("skipped {} {cause}", format_count(count, "finding")));
            }
        }
        (CorrectionInput::Rows { keys, days, change }, Some(table)) => {
            let days = resolve_days(repository, transaction.base(), &table, days)?;
            let rows =
                parse_keys(transaction.base(), &table, &keys)?.into_iter().map(|key| (days, key));
            fixes.insert(table.name().to_owned(), change.create_fixes(table.schema(), rows)?);
        }
        (CorrectionInput::Rows { .. }, None) => {
            return Err(Error::Usage("name the table to correct".into()));
        }
    }
    fixes.values_mut().flatten().for_each(|fix| fix.may_add = may_add);
    Ok(PendingRevision { notes, ..apply_fixes(repository, transaction, fixes, reason)? })
}

pub(crate) fn apply_fixes(
    repository: &Repository,
    transaction: Transaction,
    fixes_by_table: BTreeMap<String, Vec<Fix>>,
    reason: &str,
) -> Result<PendingRevision> {
    let mut row_count = 0;
    for (table, fixes) in &fixes_by_table {
        row_count += transaction.correct(table, fixes, reason)?;
    }
    let tables = Vec::from_iter(fixes_by_table.into_keys());
    let subject = if tables.is_empty() { "any table".to_owned() } else { tables.join(", ") };
    let pending = PendingRevision::new(repository, transaction, subject, reason.to_owned());
    Ok(PendingRevision { tables, row_count, ..pending })
}

/// Returns the distinct keys, in order.
pub(crate) fn parse_keys(
    snapshot: &Snapshot,
    table: &Table,
    keys: &[Vec<String>],
) -> Result<BTreeSet<Row>> {
    let known_keys = KnownKeys::load(snapshot, Some(table), &table.schema().columns()[0].name)?;
    keys.iter().map(|key| known_keys.parse(table, key)).collect()
}

/// Drops all corrections that a revision made, so that the source's values show again. Where a
/// later correction depends on one and cannot be recomputed, `prefer` decides.
pub fn drop_corrections(
    repository: &Repository,
    revision: &str,
    prefer: Option<Side>,
) -> Result<PendingRevision> {
    let transaction = begin_operation(repository, "drop")?;
    let origin = resolve_origin(repository, transaction.base(), revision)?;
    let subject = origin.id.short();
    let row_count = transaction.drop_corrections_preferring(origin.time, prefer)?;
    if row_count == 0 {
        let cause = format!(
            "no correction stems from revision {subject}; the list of corrections names each one's revision"
        );
        return Err(StoreError::InvalidRequest(cause).into());
    }
    let message = format!("Drop the corrections of {subject}: {}", origin.message);
    Ok(PendingRevision {
        row_count,
        ..PendingRevision::new(repository, transaction, subject, message)
    })
}

/// Undoes a revision. Where a row has changed again since, `prefer` decides.
pub fn revert(
    repository: &Repository,
    revision: &str,
    prefer: Option<Side>,
) -> Result<PendingRevision> {
    let (transaction, snapshot) =
        (begin_operation(repository, "revert")?, repository.at(revision)?);
    let (id, revision) = get_revision(&snapshot)?;
    daybook_importers::revert(&transaction, &snapshot, prefer)?;
    let subject = format!("{}: {}", id.short(), revision.message);
    let message = format!("Revert {subject}");
    Ok(PendingRevision::new(repository, transaction, subject, message))
}

/// Removes the days after `day`.
pub fn rewind(repository: &Repository, day: &str) -> Result<PendingRevision> {
    let transaction = begin_operation(repository, "rewind")?;
    let day = repository.resolve_day(transaction.base(), day)?.day;
    daybook_importers::rewind(&transaction, day)?;
    let (subject, message) = (day.to_string(), format!("Rewind to {day}"));
    Ok(PendingRevision::new(repository, transaction, subject, message))
}

pub(crate) fn begin_operation(
    repository: &Repository,
    operation: &'static str,
) -> Result<Transaction> {
    let mut transaction = repository.begin()?;
    transaction.set_operation(operation);
    Ok(transaction)
}

/// The revision that `name` means, or else the pruned revision of a correction in `head`.
fn resolve_origin(
    repository: &Repository,
    head: &Snapshot,
    name: &str,
) -> Result<CorrectionOrigin> {
    let error = match repository.at(name) {
        Ok(snapshot) => {
            let (id, Revision { time, message, .. }) = get_revision(&snapshot)?;
            return Ok(CorrectionOrigin { id, time: *time, message: message.clone() });
        }
        Err(error @ (StoreError::Unknown { .. } | StoreError::RevisionNotFetched { .. })) => error,
        Err(error) => return Err(error.into()),
    };
    Ok(head.find_correction_origin(name)?.ok_or(error)?)
}

fn get_revision(snapshot: &Snapshot) -> Result<(RevisionId, &Revision), StoreError> {
    snapshot.id().zip(snapshot.revision()).ok_or(StoreError::NoRevision)
}

pub(crate) fn resolve_days(
    repository: &Repository,
    snapshot: &Snapshot,
    table: &Table,
    days: Option<Days>,
) -> Result<DayRange> {
    match (days, table.is_daily()) {
        (None, true) => Err(StoreError::DayRequired(table.name().to_owned()).into()),
        (None, false) => Ok(DayRange::ALL),
        (Some(_), false) => {
            Err(Error::Usage(format!("{} is a reference table, which has no days", table.name())))
        }
        (Some(Days::Span(days)), true) => Ok(days),
        (Some(Days::Named(name)), true) => {
            Ok(DayRange::only(repository.resolve_any_day(snapshot, &name)?.day))
        }
    }
}

impl Change {
    /// Returns a fix for each of `rows`, which are days and a key.
    pub(crate) fn create_fixes(
        &self,
        schema: &Schema,
        rows: impl Iterator<Item = (DayRange, Row)>,
    ) -> Result<Vec<Fix>> {
        let (action, force) =
            (self.to_action(schema)?, matches!(self, Change::Adjust { force: true, .. }));
        Ok(rows.map(|(days, key)| Fix { force, ..Fix::new(days, key, action.clone()) }).collect())
    }

    fn to_action(&self, schema: &Schema) -> Result<Action> {
        match self {
            Change::Delete => Ok(Action::Delete),
            Change::Adjust { scale, offset, columns, .. } => Ok(Action::Adjust(Adjustment {
                scale: scale.unwrap_or(Ratio::ONE),
                offset: offset.unwrap_or(Ratio::ZERO),
                columns: columns
                    .iter()
                    .map(|name| schema.column(name))
                    .collect::<Result<_, _>>()?,
            })),
            Change::Set(values) => {
                let mut cells = BTreeMap::new();
                for (name, text) in values {
                    let column = schema.column(name)?;
                    let text = if text.eq_ignore_ascii_case("null") { "" } else { text };
                    let value = schema.columns()[column].kind.parse(text);
                    let value = value.map_err(|cause| Error::CannotSet(name.clone(), cause))?;
                    if cells.insert(column, value).is_some() {
                        return Err(Error::Usage(format!("the column {name} is set twice")));
                    }
                }
                Ok(Action::Set(cells))
            }
        }
    }
}
