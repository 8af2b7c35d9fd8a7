//! The requests that revise history. Their rules are in [`crate::revise`].

mod condition;

use daybook_importers::user_table::TableSource;
use daybook_results::read::{self, RevisionChanges, Selection};
use daybook_store::{Day, Ratio, Repository, Side};
use serde::{Deserialize, Serialize};

use self::condition::{RowSelection, correct_selected};
use crate::Term::Parameter;
use crate::message::message;
use crate::parameters::{
    Period, check_dependency, check_exclusive, check_message, check_required, parse_option,
    parse_side, resolve_days,
};
use crate::revise::{self, Change, CorrectionInput, Days, PendingRevision};
use crate::station_ids::trim_unstored_ids;
use crate::summary::{Summary, WriteOutcome, format_number};
use crate::{Error, Result, Rows, Session, Severity, Text};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CorrectRequest {
    /// Only the findings of a check need none.
    pub table: Option<String>,
    /// A list of rows and their values, in place of `stations` to `force`.
    #[serde(skip)]
    pub fixes: Option<TableSource>,
    pub stations: Vec<String>,
    /// One row's key, with a value for each key column.
    pub key: Vec<String>,
    /// A SQL condition that the rows must also meet. Messages call it `where`.
    pub filter: Option<String>,
    pub day: Option<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub set: Vec<(String, String)>,
    #[serde(deserialize_with = "parse_option")]
    pub scale: Option<Ratio>,
    #[serde(deserialize_with = "parse_option")]
    pub offset: Option<Ratio>,
    pub columns: Vec<String>,
    pub delete: bool,
    pub force: bool,
    pub add: bool,
    pub message: Option<String>,
    pub dry_run: bool,
}

impl CorrectRequest {
    fn into_input(self) -> Result<CorrectionInput> {
        let Self {
            fixes, stations, key, day, from, to, set, scale, offset, columns, force, ..
        } = self;
        let keys = [
            ("station", !stations.is_empty()),
            ("key", !key.is_empty()),
            ("where", self.filter.is_some()),
        ];
        let span = [("from", from.is_some()), ("to", to.is_some())];
        let adjustment = [("scale", scale.is_some()), ("offset", offset.is_some())];
        let assignment = [("set", !set.is_empty()), ("delete", self.delete)];
        let (list, single_day) = ([("fixes", fixes.is_some())], [("day", day.is_some())]);
        check_required(&[&keys[..], &list].concat())?;
        check_exclusive(
            &list,
            &[&keys[..], &single_day, &span, &adjustment, &assignment].concat(),
        )?;
        check_required(&[&assignment[..], &adjustment, &list].concat())?;
        check_exclusive(&single_day, &span)?;
        check_exclusive(&assignment, &adjustment)?;
        check_exclusive(&assignment[..1], &assignment[1..])?;
        check_dependency(&[("columns", !columns.is_empty()), ("force", force)], &adjustment)?;
        if let Some(source) = fixes {
            return Ok(CorrectionInput::Listed(source));
        }
        let days = match from.or(to) {
            Some(_) => Some(Days::Span(resolve_days(from, to)?)),
            None => day.map(Days::Named),
        };
        let change = match (self.delete, set.is_empty()) {
            (true, _) => Change::Delete,
            (false, false) => Change::Set(set),
            (false, true) => Change::Adjust { scale, offset, columns, force },
        };
        let keys = stations.into_iter().map(|station| vec![station]);
        let keys = keys.chain((!key.is_empty()).then_some(key)).collect();
        Ok(CorrectionInput::Rows { keys, days, change })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CorrectionsRequest {
    pub tables: Vec<String>,
    pub stations: Vec<String>,
    pub columns: Vec<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
}

/// Reverts a revision, or drops its corrections.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UndoRequest {
    pub revision: String,
    #[serde(deserialize_with = "parse_side")]
    pub prefer: Option<Side>,
    pub message: Option<String>,
    pub dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RewindRequest {
    pub day: String,
    pub message: Option<String>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Revised {
    #[serde(flatten)]
    pub outcome: WriteOutcome,
    /// The number of rows whose corrections were added or dropped.
    pub rows: u64,
    /// The day that was checked out, if the revision removed it.
    pub lost_checkout: Option<Text<Day>>,
}

impl Session {
    pub fn list_corrections(&self, request: CorrectionsRequest) -> Result<Rows> {
        let CorrectionsRequest { tables, stations, columns, from, to } = request;
        let stations = self.resolve_stations(stations, &tables)?;
        let (days, selection) = (resolve_days(from, to)?, Selection { stations, columns });
        Ok(read::corrections(&self.get_snapshot()?, &tables, days, &selection)?.into())
    }

    /// In a dry run, `on_preview` receives the changes and the number of corrected rows. The
    /// changes can be read only until it returns.
    pub fn correct(
        &self,
        mut request: CorrectRequest,
        on_preview: impl FnOnce(RevisionChanges, u64) -> Result<()>,
    ) -> Result<Revised> {
        let CorrectRequest { add, dry_run, .. } = request;
        let reason = check_message(request.message.clone())?.unwrap_or_default().trim().to_owned();
        let (table, condition) = (request.table.clone(), request.filter.clone());
        if !request.stations.is_empty() {
            let snapshot = self.get_snapshot()?;
            request.stations = trim_unstored_ids(request.stations, &[&snapshot], table.as_slice())?;
        }
        let input = request.into_input()?;
        if reason.is_empty() && !dry_run {
            return Err(Error::usage(message![Parameter("message"), " must say why"]));
        }
        let repository = self.select_handle(dry_run)?;
        let pending = match (condition, table.as_deref(), input) {
            (Some(condition), Some(table), CorrectionInput::Rows { keys, days, change }) => {
                let selection = RowSelection { table, keys, days, condition };
                correct_selected(&self.context, &repository, selection, &change, &reason)?
            }
            (_, table, input) => revise::correct(&repository, table, input, add, &reason)?,
        };
        let PendingRevision { transaction, subject, row_count, tables, notes, .. } = &pending;
        notes.iter().for_each(|note| self.context.notify(Severity::Note, note.as_str()));
        if dry_run {
            on_preview(RevisionChanges::from_transaction(transaction, tables)?, *row_count)?;
        }
        let line = ("Rows", format!("{} corrected in {subject}", format_number(*row_count)));
        finish_revision(pending, None, dry_run, Some(line))
    }

    pub fn drop_corrections(&self, request: UndoRequest) -> Result<Revised> {
        let UndoRequest { revision, prefer, message, dry_run } = request;
        let pending = revise::drop_corrections(&self.select_handle(dry_run)?, &revision, prefer)?;
        let row_count = format_number(pending.row_count);
        let line = ("Rows", format!("{row_count} no longer corrected by {}", pending.subject));
        finish_revision(pending, message, dry_run, Some(line))
    }

    pub fn revert(&self, request: UndoRequest) -> Result<Revised> {
        let UndoRequest { revision, prefer, message, dry_run } = request;
        let pending = revise::revert(&self.select_handle(dry_run)?, &revision, prefer)?;
        let line = ("Undoing", pending.subject.clone());
        finish_revision(pending, message, dry_run, Some(line))
    }

    pub fn rewind(
        &self,
        RewindRequest { day, message, dry_run }: RewindRequest,
    ) -> Result<Revised> {
        let pending = revise::rewind(&self.select_handle(dry_run)?, &day)?;
        finish_revision(pending, message, dry_run, None)
    }

    /// The handle of a dry run needs no write permission.
    pub(crate) fn select_handle(&self, is_dry_run: bool) -> Result<Repository> {
        let repository = self.get_writable_repository()?;
        Ok(if is_dry_run { repository.for_dry_run() } else { repository.clone() })
    }
}

pub(crate) fn finish_revision(
    pending: PendingRevision,
    message: Option<String>,
    is_dry_run: bool,
    first_line: Option<(&'static str, String)>,
) -> Result<Revised> {
    let rows = pending.row_count;
    let result = pending.commit_or_preview(check_message(message)?.as_deref(), is_dry_run)?;
    let outcome = WriteOutcome::new(Summary::from_iter(first_line), &result.outcome, is_dry_run);
    Ok(Revised { outcome, rows, lost_checkout: result.lost_checkout.map(Text) })
}
