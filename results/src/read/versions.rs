//! A table as its branch has had it over time.
//!
//! Consecutive revisions are compared by their timelines, so only the days and leaves that changed
//! are read.

use std::collections::BTreeMap;
use std::iter::once;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use daybook_io::par_map_ordered;
use daybook_store::{
    Column, Day, DayRange, KeyFilter, MICROS_PER_DAY, Part, Query, Rename, Repository, RevisionId,
    Snapshot, Table,
};

use super::humidity::add_computed_tables;
use super::selection::Selection;
use super::version_rows::{DayChanges, State, VersionLayout};
use crate::{Error, Result, Results, long_decimals};

/// A task that merges days ends when it reaches either limit.
const MAX_TASK_ROWS: u64 = 16_384;
const MAX_TASK_DAYS: usize = 512;

/// The states of one table, up to a revision.
#[derive(Debug, Clone)]
pub struct TableVersions {
    snapshot: Snapshot,
    table: Table,
    /// The table's columns, each in a type that has the values of every state.
    columns: Vec<Column>,
    /// The decimal columns that are output as Arrow decimals.
    long_columns: Vec<String>,
    states: Arc<[State]>,
    local_days: DayRange,
}

/// A section of the result.
enum Section {
    /// Days that have one version of each row, which this state has.
    Scan(usize, DayRange),
    Merge(Vec<DayChanges>),
}

enum Task {
    Scan(usize, Part),
    Merge(Vec<DayChanges>),
}

impl TableVersions {
    /// Loads the table `name` in each revision that its branch had up to `snapshot`, also under its
    /// earlier names. A table with another key counts as absent.
    pub fn load(repository: &Repository, snapshot: &Snapshot, name: &str) -> Result<TableVersions> {
        let table = snapshot.table(name)?;
        let moves = repository.list_branch_states(snapshot)?;
        let states: Arc<[State]> = load_states(repository, moves, &table)?.into();
        let mut columns = table.schema().columns().to_vec();
        for schema in states.iter().map(|it| it.table.schema()).filter(|it| *it != table.schema()) {
            for column in &mut columns {
                if let Ok(index) = schema.column(&column.name) {
                    column.kind = column.kind.widened(schema.columns()[index].kind);
                }
            }
        }
        let (snapshot, local_days) = (snapshot.clone(), repository.scope().days);
        Ok(TableVersions { snapshot, table, columns, long_columns: Vec::new(), states, local_days })
    }

    /// Outputs a column as an Arrow decimal if a double would round any of its versions on `days`.
    pub fn with_exact_decimals(self, days: DayRange) -> Result<TableVersions> {
        let tables = Vec::from_iter(self.states.iter().map(|state| &state.table));
        let days = if self.table.is_daily() { days.intersect(self.local_days) } else { days };
        let long_columns = long_decimals::list_long_columns(&self.columns, &tables, days)?;
        Ok(TableVersions { long_columns, ..self })
    }

    /// The table in the last revision.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Returns a warning if [`TableVersions::list_versions`] cannot read every revision.
    pub fn describe_gaps(&self) -> Option<String> {
        let text = "some earlier revisions are not stored here: their versions are missing, and \
                    known_from and known_to may be later than the true times";
        self.states.iter().any(|state| state.revision.is_none()).then(|| text.to_owned())
    }

    /// Like [`Selection::to_query`], but a station may have rows only in earlier revisions.
    pub fn create_query(&self, selection: &Selection, days: DayRange) -> Result<Query> {
        let (sources, schema) = ([(&self.snapshot, &self.table)], self.table.schema());
        if selection.check_stations(&sources).is_err() {
            for station in &selection.stations {
                let single = Selection { stations: vec![station.clone()], columns: Vec::new() };
                let Err(error) = single.check_stations(&sources) else { continue };
                let query = Query { keys: single.to_key_filter(schema)?, ..Query::default() };
                self.list_versions(&query).next().ok_or(error)??;
            }
        }
        if !self.table.is_daily() && days != DayRange::ALL {
            return Err(Error::NotDaily(self.table.name().to_owned()));
        }
        let (keys, columns) =
            (selection.to_key_filter(schema)?, selection.resolve_columns(schema)?);
        Ok(Query { days, keys, columns: Some(columns), ..Query::default() })
    }

    /// The schema of [`TableVersions::list_versions`] with all columns.
    pub fn get_schema(&self) -> SchemaRef {
        self.create_layout(&Query::default(), true).schema().clone()
    }

    /// Like [`TableVersions::get_schema`], with the present types, so that it reads no revision.
    pub fn describe(table: &Table) -> SchemaRef {
        let columns = table.schema().columns().to_vec();
        VersionLayout::new(table, columns, &[], Arc::default(), KeyFilter::all(), true)
            .schema()
            .clone()
    }

    fn create_layout(&self, query: &Query, has_times: bool) -> VersionLayout {
        let columns = match &query.columns {
            Some(indexes) => indexes.iter().map(|&index| self.columns[index].clone()).collect(),
            None => self.columns.clone(),
        };
        VersionLayout::new(
            &self.table,
            columns,
            &self.long_columns,
            self.states.clone(),
            query.keys.clone(),
            has_times,
        )
    }

    /// Every version of each row: its columns, `commit_date`, `known_from`, `known_to` and
    /// `revision`, by day, key and time. A version ends when one of the selected columns changes.
    pub fn list_versions(&self, query: &Query) -> Results {
        let (states, days) = (self.states.clone(), query.days);
        // Planning is deferred, since SQL may want only the schema.
        let sections = once(()).flat_map(move |()| match plan_versions(&states, days) {
            Ok(sections) => sections.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        self.stream(self.create_layout(query, true), sections)
    }

    /// Each day's rows as the branch had them `delay` microseconds after the end of that day, with
    /// `commit_date` and the `revision` that was read.
    pub fn list_known_after(&self, query: &Query, delay: i64) -> Result<Results> {
        if !self.table.is_daily() {
            return Err(Error::NotDaily(self.table.name().to_owned()));
        }
        // Fails on days that a partial clone lacks.
        self.table.parts(&Query { keys: KeyFilter::all(), ..query.clone() })?;
        // The first day whose cutoff is at or after `time`.
        let find_first_day = |time: i64| {
            let number = time.saturating_sub(delay).saturating_sub(1).div_euclid(MICROS_PER_DAY);
            Day::from_number(number).unwrap_or(Day::MIN)
        };
        let mut sections = Vec::new();
        for (index, state) in self.states.iter().enumerate() {
            let next = self.states.get(index + 1);
            let to = next.map_or(Day::MAX, |next| find_first_day(next.since).plus(-1));
            let days = DayRange { from: find_first_day(state.since), to };
            let days = days.intersect(query.days).intersect(self.local_days);
            let table = if state.revision.is_some() { &state.table } else { &self.table };
            match table.span().map(|span| span.intersect(days)).filter(|days| !days.is_empty()) {
                Some(days) if state.revision.is_none() => {
                    return Err(Error::Store(daybook_store::Error::InvalidRequest(format!(
                        "what was known of {days} is in revisions that are not stored here: \
                         select other days"
                    ))));
                }
                days => sections.extend(days.map(|days| Ok(Section::Scan(index, days)))),
            }
        }
        Ok(self.stream(self.create_layout(query, false), sections.into_iter()))
    }

    fn stream(
        &self,
        layout: VersionLayout,
        sections: impl Iterator<Item = Result<Section>> + Send + 'static,
    ) -> Results {
        let (schema, layout) = (layout.schema().clone(), Arc::new(layout));
        let planner = layout.clone();
        let tasks = sections.flat_map(move |section| {
            let tasks = section.and_then(|section| split_section(&planner, section));
            tasks.unwrap_or_else(|error| Box::new(once(Err(error))))
        });
        let batches = par_map_ordered(tasks, 2, move |task| match task {
            Task::Scan(state, part) => layout.convert_batches(state, &part.read()?),
            Task::Merge(days) => layout.merge_days(&days),
        });
        Results::new(schema, batches.filter_map(Result::transpose))
            .with_revision(self.snapshot.id())
    }
}

/// Loads `table` as each of the branch's `moves` had it.
fn load_states(
    repository: &Repository,
    mut moves: Vec<(i64, Option<RevisionId>)>,
    table: &Table,
) -> Result<Vec<State>> {
    let (latest, handle) = (table.clone(), repository.clone());
    let load_state = move |(since, revision): (i64, Option<RevisionId>)| {
        let snapshot = revision.map(|id| handle.snapshot(id)).transpose()?;
        let parents = snapshot.as_ref().and_then(Snapshot::revision).map(|it| it.parents.clone());
        let table = snapshot.and_then(|it| add_computed_tables(&it).find_table(latest.name()));
        let has_table = table.is_some();
        let table = table.filter(|table| has_same_key(table, &latest));
        let state = State { since, revision, table: table.unwrap_or_else(|| latest.emptied()) };
        Ok((state, has_table, parents.unwrap_or_default()))
    };
    let inputs = moves.clone().into_iter().map(Ok);
    let (mut states, has_table, parents): (Vec<State>, Vec<bool>, Vec<_>) =
        par_map_ordered(inputs, 8, load_state).collect::<Result<_>>()?;

    let stored = states.iter().enumerate().filter_map(|(index, it)| Some((index, it.revision?)));
    for &[(previous, before), (index, after)] in Vec::from_iter(stored).array_windows().rev() {
        // One revision cannot pass a name from one table to another, but a merge or a pull can.
        if has_table[previous] == has_table[index] && parents[index] == [before] {
            continue;
        }
        let (before, after) = (repository.snapshot(before)?, repository.snapshot(after)?);
        let Some(rename) = after.find_rename(table.name(), &before)? else { continue };
        moves.truncate(index);
        let create_empty_state =
            |(since, revision)| State { since, revision, table: table.emptied() };
        let earlier_states = match rename {
            Rename::From(former) if !former.is_local() => {
                moves.into_iter().map(|(since, _)| create_empty_state((since, None))).collect()
            }
            Rename::From(former) if has_same_key(&former, table) => {
                load_states(repository, moves, &former)?
            }
            _ => moves.into_iter().map(create_empty_state).collect(),
        };
        states.splice(..index, earlier_states);
        break;
    }
    Ok(states)
}

fn has_same_key(table: &Table, other: &Table) -> bool {
    let list_key_columns = |table: &Table| {
        let columns = &table.schema().columns()[..table.schema().key_len()];
        Vec::from_iter(columns.iter().map(|column| (column.name.clone(), column.kind)))
    };
    table.cadence() == other.cadence() && list_key_columns(table) == list_key_columns(other)
}

fn plan_versions(states: &[State], days: DayRange) -> Result<Vec<Section>> {
    let mut previous = None::<Table>;
    let stored_states = states.iter().enumerate().filter(|(_, state)| state.revision.is_some());
    let pairs = stored_states.map(|(index, State { table, .. })| {
        let old = previous.replace(table.clone()).unwrap_or_else(|| table.emptied());
        Ok::<_, Error>((index, old, table.clone()))
    });
    let compare = move |(index, old, new): (usize, Table, Table)| {
        Ok((index, old.changed_partitions(&new, days)?))
    };
    let mut changes_by_day = BTreeMap::<_, DayChanges>::new();
    for comparison in par_map_ordered(pairs, 8, compare) {
        let (index, partitions) = comparison?;
        for (_, new) in partitions {
            changes_by_day.entry(new.day()).or_default().push((index, new));
        }
    }
    let (mut sections, mut row_count) = (Vec::new(), 0);
    for (day, changes) in changes_by_day {
        let (first_state, day_rows) = (changes[0].0, changes.iter().map(|(_, it)| it.len()).max());
        match (day.filter(|_| changes.len() == 1), sections.last_mut()) {
            (Some(day), Some(Section::Scan(state, days))) if *state == first_state => days.to = day,
            (Some(day), _) => sections.push(Section::Scan(first_state, DayRange::only(day))),
            (None, Some(Section::Merge(days)))
                if days.len() < MAX_TASK_DAYS && row_count < MAX_TASK_ROWS =>
            {
                days.push(changes);
            }
            (None, _) => {
                sections.push(Section::Merge(vec![changes]));
                row_count = 0;
            }
        }
        row_count += day_rows.unwrap_or(0);
    }
    Ok(sections)
}

fn split_section(
    layout: &VersionLayout,
    section: Section,
) -> Result<Box<dyn Iterator<Item = Result<Task>> + Send>> {
    Ok(match section {
        Section::Merge(days) => Box::new(once(Ok(Task::Merge(days)))),
        Section::Scan(state, days) => {
            let table = layout.get_table(state);
            let parts = table.parts(&Query { days, ..layout.create_query(table) })?;
            Box::new(parts.map(move |part| Ok(Task::Scan(state, part?))))
        }
    })
}
