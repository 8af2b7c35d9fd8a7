//! Reads of rows, days and revisions.

use std::path::Path;

use daybook_importers::{list_station_aliases, resolve_station_ids};
use daybook_results::read::{self, Comparison, Precision, RevisionChanges, Selection};
use daybook_results::{WriteStats, Writer};
use daybook_store::{Day, DayRange, ResolvedDay, Revision, Snapshot, Table};
use serde::{Deserialize, Serialize};

use crate::parameters::{Period, check_exclusive, parse_option, resolve_days};
use crate::point_in_time::Delay;
use crate::station_ids::resolve_stations_in;
use crate::summary::Head;
use crate::{Result, Rows, Session, Severity, Text};

#[derive(Serialize)]
pub struct Status {
    /// Empty if the context hides locations.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub location: String,
    pub branch: String,
    #[serde(flatten)]
    pub head: Head,
    pub tags: Vec<String>,
    pub first_day: Option<Text<Day>>,
    pub checked_out: Option<Text<Day>>,
    pub days: u64,
    pub tables: Vec<String>,
    pub rows: u64,
    pub size: u64,
    /// The bytes of the station index, which `size` does not include.
    pub index_size: u64,
    /// The scope of a partial clone.
    pub partial: Option<String>,
    /// The day that `latest` refers to. In a partial clone it can be before `head_day`.
    pub latest_day: Option<Text<Day>>,
    #[serde(skip)]
    pub span: Option<DayRange>,
    #[serde(skip)]
    pub revision_record: Option<Revision>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TablesRequest {
    /// Lists the columns of this table instead of the tables.
    pub table: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogRequest {
    pub limit: Option<usize>,
    pub from: Option<Period>,
    pub to: Option<Period>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowRequest {
    pub table: String,
    pub day: Option<String>,
    pub stations: Vec<String>,
    pub columns: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryRequest {
    pub table: String,
    pub stations: Vec<String>,
    pub columns: Vec<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    /// Lists every version of each row.
    pub versions: bool,
    /// Lists each day's rows as they were known this long after its end.
    #[serde(deserialize_with = "parse_option")]
    pub known_after: Option<Delay>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PartitionRequest {
    pub history: HistoryRequest,
    /// The approximate number of rows per partition.
    pub partition_rows: u64,
}

/// The response of `show` and `history`.
pub struct TableRows {
    pub rows: Rows,
    pub table: Table,
    /// The days that were read.
    pub days: DayRange,
}

impl From<TableRows> for Rows {
    fn from(response: TableRows) -> Rows {
        response.rows
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiffRequest {
    pub old: String,
    pub new: String,
    pub tables: Vec<String>,
    pub stations: Vec<String>,
    pub columns: Vec<String>,
    pub stat: bool,
    /// Lists only the cells that differ, rounded for display.
    pub for_display: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChangesRequest {
    pub revision: Option<String>,
    pub other: Option<String>,
    pub tables: Vec<String>,
    pub stations: Vec<String>,
    pub columns: Vec<String>,
    pub from: Option<Period>,
    pub to: Option<Period>,
    pub stat: bool,
    /// Lists only the cells that differ, rounded for display.
    pub for_display: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RevisionsRequest {
    pub limit: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReflogRequest {
    pub branch: Option<String>,
    pub all: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlameRequest {
    pub table: String,
    pub day: Option<String>,
    /// A value for each key column.
    pub key: Vec<String>,
    pub columns: Vec<String>,
}

/// A day to check out or export.
pub struct SelectedDay {
    resolved: ResolvedDay,
    /// Whether the day belongs to the latest revision, so that it can be checked out.
    pub is_current: bool,
}

impl SelectedDay {
    /// Writes each table to a file in `output_directory`.
    pub fn export(&self, writer: Writer, output_directory: &Path) -> Result<Vec<WriteStats>> {
        Ok(read::export_day(&self.resolved.snapshot, self.resolved.day, writer, output_directory)?)
    }
}

impl Session {
    pub fn get_status(&self) -> Result<Status> {
        let (repository, snapshot) = (&self.repository, self.get_snapshot()?);
        let (settings, scope) = (repository.settings()?, repository.scope());
        let (tables, head) = (snapshot.tables(), snapshot.head()?);
        let tags = repository.tags()?.into_iter().filter(|(_, id)| Some(*id) == snapshot.id());
        let latest_day = repository.resolve_day(&snapshot, "latest").ok().map(|latest| latest.day);
        Ok(Status {
            location: if self.context.hides_locations {
                String::new()
            } else {
                repository.location()
            },
            branch: settings.branch,
            head: Head::new(snapshot.id(), head),
            tags: tags.map(|(name, _)| name).collect(),
            first_day: snapshot.span().map(|span| Text(span.from)),
            checked_out: settings.checked_out.map(Text),
            days: snapshot.day_count(),
            tables: tables.iter().map(|table| table.name().to_owned()).collect(),
            rows: tables.iter().map(Table::row_count).sum(),
            size: repository.size()?,
            index_size: repository.index_size()?,
            partial: (!scope.is_whole()).then(|| scope.to_string()),
            latest_day: latest_day.or(head.map(|(day, _)| day)).map(Text),
            span: snapshot.span(),
            revision_record: snapshot.revision().cloned(),
        })
    }

    pub fn list_tables(&self, request: TablesRequest) -> Result<Rows> {
        let snapshot = self.get_snapshot()?;
        Ok(Rows::from(match &request.table {
            Some(table) => read::columns(&snapshot, table)?,
            None => read::tables(&snapshot, Some(daybook_importers::describe_table))?,
        }))
    }

    pub fn list_commits(&self, request: LogRequest) -> Result<Rows> {
        let (days, snapshot) = (resolve_days(request.from, request.to)?, self.get_snapshot()?);
        Rows::stream(move || read::log(&snapshot, days, request.limit))
    }

    pub fn show(&self, request: ShowRequest) -> Result<TableRows> {
        let ShowRequest { table: name, day, stations, columns } = request;
        let day = day.as_deref();
        let resolved = self.repository.resolve_day_of_table(&self.get_snapshot()?, &name, day)?;
        let ResolvedDay { snapshot, day, .. } = self.notify_if_superseded(resolved, day);
        let stations = resolve_stations_in(stations, &[&snapshot], &[&name])?;
        let selection = Selection { stations, columns };
        let table = snapshot.table(&name)?;
        let rows = Rows::stream(move || read::show(&snapshot, &name, day, &selection))?;
        Ok(TableRows { rows, table, days: DayRange::only(day) })
    }

    pub fn read_history(&self, request: HistoryRequest) -> Result<TableRows> {
        let HistoryRequest { table: name, stations, columns, from, to, versions, known_after } =
            request;
        check_exclusive(&[("versions", versions)], &[("known_after", known_after.is_some())])?;
        let (days, snapshot) = (resolve_days(from, to)?, self.get_snapshot()?);
        let stations = self.resolve_stations(stations, &[&name])?;
        let (table, selection) = (snapshot.table(&name)?, Selection { stations, columns });
        let rows = match versions || known_after.is_some() {
            true => self.read_versions(&snapshot, &name, days, &selection, known_after)?,
            false => Rows::stream(move || read::history(&snapshot, &name, days, &selection))?,
        };
        Ok(TableRows { rows, table, days })
    }

    /// Splits a history into partitions of whole days, and returns the first and last day of each.
    pub fn partition_history(&self, request: PartitionRequest) -> Result<Vec<[Text<Day>; 2]>> {
        let HistoryRequest { table, stations, columns, from, to, versions, known_after } =
            request.history;
        let point_in_time = [("versions", versions), ("known_after", known_after.is_some())];
        check_exclusive(&point_in_time, &[("to_dask", true)])?;
        let (days, table) = (resolve_days(from, to)?, self.get_snapshot()?.table(&table)?);
        let stations = self.resolve_stations(stations, &[table.name()])?;
        let selection = Selection { stations, columns };
        let spans = read::partition_history(&table, days, &selection, request.partition_rows)?;
        Ok(spans.into_iter().map(|span| [Text(span.from), Text(span.to)]).collect())
    }

    pub fn diff_days(&self, request: DiffRequest) -> Result<Rows> {
        let DiffRequest { old, new, tables, stations, columns, stat, for_display } = request;
        let snapshot = self.get_snapshot()?;
        let (old, new) = (self.resolve_day(&snapshot, &old)?, self.resolve_day(&snapshot, &new)?);
        let stations = resolve_stations_in(stations, &[&old.snapshot, &new.snapshot], &tables)?;
        let selection = Selection { stations, columns };
        let start = move || {
            let sides = [(&old.snapshot, old.day), (&new.snapshot, new.day)];
            let comparison = Comparison::new(sides, &tables, &selection)?;
            match tables.len() {
                _ if stat => comparison.into_stats(),
                _ if for_display => Ok(comparison.into_cells(Precision::Rounded)),
                1 => comparison.into_rows(),
                _ => Ok(comparison.into_cells(Precision::Exact)),
            }
        };
        if stat { Ok(start()?.into()) } else { Rows::stream(start) }
    }

    pub fn diff_revisions(&self, request: ChangesRequest) -> Result<Rows> {
        let ChangesRequest { revision, other, tables, stations, columns, stat, .. } = request;
        let (days, snapshot) = (resolve_days(request.from, request.to)?, self.get_snapshot()?);
        let [old, new] = match revision.as_deref().and_then(|name| name.split_once("...")) {
            Some((ours, theirs)) if other.is_none() => {
                self.resolve_range(&snapshot, [ours, theirs])?
            }
            _ => {
                RevisionChanges::resolve_revisions(&self.repository, &snapshot, [revision, other])?
            }
        };
        let stations = resolve_stations_in(stations, &[&old, &new], &tables)?;
        let selection = Selection { stations, columns };
        let start = move || {
            let changes = RevisionChanges::new([&old, &new], &tables, days, &selection)?;
            match (stat, request.for_display) {
                (true, _) => changes.into_stats(),
                (false, true) => Ok(changes.into_cells(Precision::Rounded)),
                (false, false) => Ok(changes.into_rows()),
            }
        };
        if stat { Ok(start()?.into()) } else { Rows::stream(start) }
    }

    /// Returns the merge base of `A...B`, and `B`. An empty name means `current`.
    fn resolve_range(&self, current: &Snapshot, names: [&str; 2]) -> Result<[Snapshot; 2]> {
        // The name of a branch or tag may have three dots.
        if let Ok(named) = self.repository.at(&names.join("...")) {
            return Ok([named.parent()?, named]);
        }
        let resolve = |name: &str| {
            if name.is_empty() { Ok(current.clone()) } else { self.repository.at(name) }
        };
        let (ours, theirs) = (resolve(names[0])?, resolve(names[1])?);
        let mut bases = self.repository.list_merge_bases([&ours, &theirs])?;
        if let count @ 2.. = bases.len() {
            let text = format!("there are {count} merge bases; comparing with the newest");
            self.context.notify(Severity::Warning, text);
        }
        Ok([bases.swap_remove(0), theirs])
    }

    pub fn list_revisions(&self, request: RevisionsRequest) -> Result<Rows> {
        Ok(read::revisions(&self.get_snapshot()?, request.limit)?.into())
    }

    pub fn read_reflog(&self, ReflogRequest { branch, all }: ReflogRequest) -> Result<Rows> {
        check_exclusive(&[("branch", branch.is_some())], &[("all", all)])?;
        Ok(Rows::from(match all {
            true => read::list_reflogs(&self.repository)?,
            false => read::reflog(&self.repository, branch.as_deref())?,
        }))
    }

    pub fn blame(&self, BlameRequest { table, day, key, columns }: BlameRequest) -> Result<Rows> {
        let day = day.as_deref();
        let resolved = self.repository.resolve_day_of_row(&self.get_snapshot()?, &table, day)?;
        let ResolvedDay { snapshot, day, .. } = self.notify_if_superseded(resolved, day);
        // A repository may have both ids of a station, and then the one given is meant.
        let resolved = resolve_station_ids(key.clone(), &[&snapshot], &[&table])?;
        let key = if resolved.len() == key.len() { resolved } else { key };
        let alias = list_station_aliases(&key, &snapshot.table(&table)?).into_iter().next();
        let (repository, former_id) = (&self.repository, alias.as_deref());
        Ok(read::blame(repository, &snapshot, &table, day, &key, former_id, &columns)?.into())
    }

    pub fn select_day(&self, name: &str) -> Result<SelectedDay> {
        let resolved = self.resolve_day(&self.get_snapshot()?, name)?;
        let is_current = resolved.snapshot.id() == self.repository.head()?.id();
        Ok(SelectedDay { resolved, is_current })
    }
}
