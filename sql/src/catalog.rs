//! The tables of one statement.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::Result as PlanResult;
use daybook_results::read::{self, RevisionChanges, Selection, TableVersions};
use daybook_results::{Results, metadata};
use daybook_store::{
    CORRECTIONS, Column, Day, DayRange, Kind, Repository, RevisionId, Snapshot, Table, Value,
};
use parking_lot::Mutex;

use crate::functions::format_sql_type;
use crate::scan::SourceProvider;
use crate::sources::{DiffSource, HourlySource, ListSource, RowSource, Source, VersionSource};
use crate::syntax::split_as_of;
use crate::{Error, Result, TableFunctionOutput, TableFunctions};

pub const CATALOG_NAME: &str = "daybook";
pub const SCHEMA_NAME: &str = "main";
pub const INFORMATION_SCHEMA: &str = "information_schema";
pub const CHANGES: &str = "changes";

#[derive(Debug)]
pub struct Catalog {
    repository: Repository,
    snapshot: Snapshot,
    pushdown: bool,
    /// DataFusion compares scans by table name, so a name includes everything that selects the
    /// rows: `AS OF`, and the arguments of `changes`.
    sources: Mutex<HashMap<String, Arc<dyn Source>>>,
    hides_field_metadata: AtomicBool,
    usage: Mutex<Usage>,
    table_functions: Option<Arc<dyn TableFunctions>>,
}

/// The revisions that a statement reads, and the warnings from resolving them.
#[derive(Debug, Default)]
pub struct Usage {
    pub revisions: Vec<Option<RevisionId>>,
    pub notes: Vec<String>,
}

impl Catalog {
    pub fn new(repository: &Repository, snapshot: &Snapshot, pushdown: bool) -> Self {
        Catalog {
            repository: repository.clone(),
            snapshot: snapshot.clone(),
            pushdown,
            sources: Mutex::default(),
            hides_field_metadata: AtomicBool::new(false),
            usage: Mutex::default(),
            table_functions: None,
        }
    }

    pub fn with_table_functions(self, table_functions: Option<Arc<dyn TableFunctions>>) -> Self {
        Catalog { table_functions, ..self }
    }

    pub fn get_function_names(&self) -> &'static [&'static str] {
        self.table_functions.as_ref().map_or(&[], |functions| functions.names())
    }

    /// Registers a call of one of [`Catalog::get_function_names`], and returns its table name.
    pub fn register_call(
        &self,
        function: &'static str,
        subject: &str,
        options: &[(String, String)],
    ) -> Result<String> {
        let name = format!("{function}{:?}", (subject, options));
        let is_new = !self.sources.lock().contains_key(&name);
        if let Some(functions) = self.table_functions.as_ref().filter(|_| is_new) {
            let TableFunctionOutput { open, notes } = functions.call(function, subject, options)?;
            let source = ListSource::new(function, None, move |_| open())?;
            self.sources.lock().insert(name.clone(), Arc::new(source));
            let mut usage = self.usage.lock();
            usage.revisions.push(self.snapshot.id());
            usage.notes.extend(notes);
        }
        Ok(name)
    }

    pub fn take_usage(&self) -> Usage {
        std::mem::take(&mut *self.usage.lock())
    }

    /// Removes units and display hints from the columns of every table.
    pub fn hide_field_metadata(&self) {
        self.hides_field_metadata.store(true, Ordering::Relaxed);
    }

    pub fn register_table(&self, name: &str) -> Result<()> {
        if !self.sources.lock().contains_key(name) {
            let source = self.open_source(name)?;
            self.sources.lock().insert(name.to_owned(), source);
        }
        Ok(())
    }

    /// Registers `changes(table, from, to)`, and returns its table name.
    pub fn register_changes(&self, table: &str, from: &str, to: &str) -> Result<String> {
        let (old, new) = (self.repository.at(from)?, self.repository.at(to)?);
        self.usage.lock().revisions.push(new.id());
        let (name, tables) = (format!("{CHANGES}{:?}", (table, from, to)), [table.to_owned()]);
        let source = ListSource::new(CHANGES, Some("date"), move |days| {
            Ok(RevisionChanges::new([&old, &new], &tables, days, &Selection::default())?
                .into_rows())
        })?;
        self.sources.lock().insert(name.clone(), Arc::new(source));
        Ok(name)
    }

    /// Returns the schema of a registered table.
    pub fn get_schema(&self, name: &str) -> SchemaRef {
        self.sources.lock()[name].schema()
    }

    fn open_source(&self, name: &str) -> Result<Arc<dyn Source>> {
        let (name, (snapshot, day)) = match split_as_of(name) {
            Some((name, as_of)) => (name, self.resolve_as_of(as_of)?),
            None => (name, (self.snapshot.clone(), None)),
        };
        self.usage.lock().revisions.push(snapshot.id());
        self.open_source_at(&name.to_lowercase(), snapshot, day)
    }

    fn open_source_at(
        &self,
        name: &str,
        snapshot: Snapshot,
        day: Option<Day>,
    ) -> Result<Arc<dyn Source>> {
        let snapshot = read::add_computed_tables(&snapshot);
        if let Some(table) = snapshot.find_table(name).filter(|_| name != CORRECTIONS) {
            let days = match day {
                Some(day) => DayRange::only(day),
                None if table.span().is_none() => DayRange::ALL,
                None => DayRange::only(self.repository.resolve_day(&snapshot, "HEAD")?.day),
            };
            return Ok(Arc::new(RowSource::new(snapshot, table, days)));
        }
        if let Some((INFORMATION_SCHEMA, view)) = name.split_once('.') {
            return self.open_information_schema(view, &snapshot);
        }

        let days = DayRange { from: Day::MIN, to: day.unwrap_or(Day::MAX) };
        let short_name = name.trim_prefix("dolt_");
        Ok(match (short_name, short_name.split_once('_')) {
            ("log", _) => Arc::new(ListSource::for_log(snapshot, days)?),
            ("revisions", _) => Arc::new(ListSource::new("revisions", None, move |_| {
                read::revisions(&snapshot, None)
            })?),
            (CORRECTIONS, _) => Arc::new(ListSource::new(CORRECTIONS, None, move |_| {
                read::corrections(&snapshot, &[], days, &Selection::default())
            })?),
            (_, Some(("history", table))) => {
                let table = get_daily_table(&snapshot, table)?;
                Arc::new(RowSource::new(snapshot, table, days).with_commits())
            }
            (_, Some(("diff", table))) => {
                let table = get_daily_table(&snapshot, table)?;
                Arc::new(DiffSource::new(snapshot, table, days, self.repository.scope()))
            }
            (_, Some(("versions", table))) => {
                let versions = TableVersions::load(&self.repository, &snapshot, table)?;
                self.usage.lock().notes.extend(versions.describe_gaps());
                Arc::new(VersionSource::new(versions, days))
            }
            (_, Some(("hourly", table))) => {
                let stored = get_daily_table(&snapshot, table)?;
                let source = HourlySource::new(snapshot, stored, days);
                let no_hours = || format!("table {table} lacks the columns hour0 to hour23");
                Arc::new(source.ok_or_else(|| Error::Query(no_hours()))?)
            }
            _ => {
                let known_names = list_table_names(&snapshot);
                return Err(daybook_store::Error::unknown("table", name, known_names).into());
            }
        })
    }

    /// The standard's views of tables and columns, with the type names of `DESCRIBE`.
    fn open_information_schema(&self, view: &str, snapshot: &Snapshot) -> Result<Arc<dyn Source>> {
        let text_column = |name: &str| Column::new(name, Kind::Text);
        let mut columns: Vec<_> =
            ["table_catalog", "table_schema", "table_name"].map(text_column).into();
        let identify = |table: &str| [CATALOG_NAME, SCHEMA_NAME, table].map(to_owned_text);
        let (table_names, mut rows) = (list_table_names(snapshot), Vec::<Vec<Value>>::new());
        match view {
            "tables" => {
                columns.push(text_column("table_type"));
                for table in table_names {
                    let table_type =
                        if snapshot.find_table(&table).is_some_and(|it| !it.is_computed()) {
                            "BASE TABLE"
                        } else {
                            "VIEW"
                        };
                    rows.push(identify(&table).into_iter().chain([table_type.into()]).collect());
                }
            }
            "columns" => {
                columns.extend(["column_name", "data_type", "unit"].map(text_column));
                columns.push(Column::new("ordinal_position", Kind::Integer));
                for table in table_names {
                    let versioned =
                        table.strip_prefix("versions_").and_then(|it| snapshot.find_table(it));
                    let schema = match versioned.filter(|_| snapshot.find_table(&table).is_none()) {
                        Some(versioned) => TableVersions::describe(&versioned),
                        None => self.open_source_at(&table, snapshot.clone(), None)?.schema(),
                    };
                    for (description, position) in describe_fields(&schema).zip(1..) {
                        let row = identify(&table).into_iter().chain(description);
                        rows.push(row.chain([Value::Number(position)]).collect());
                    }
                }
            }
            _ => {
                let kind = "view of information_schema";
                return Err(daybook_store::Error::unknown(kind, view, ["tables", "columns"]).into());
            }
        }
        let open = move |_| Results::from_values(&columns, &rows);
        Ok(Arc::new(ListSource::new(INFORMATION_SCHEMA, None, open)?))
    }

    /// Returns the revision and the day that `AS OF` names. `@REV` alone names no day.
    fn resolve_as_of(&self, as_of: &str) -> Result<(Snapshot, Option<Day>)> {
        if let Some(revision) = as_of.strip_prefix('@') {
            return Ok((self.repository.at(revision)?, None));
        }
        let resolved = self.repository.resolve_day(&self.snapshot, as_of)?;
        self.usage.lock().notes.extend(resolved.note(as_of));
        Ok((resolved.snapshot, Some(resolved.day)))
    }
}

/// Returns every name that a query of `snapshot` can read from, sorted.
pub fn list_table_names(snapshot: &Snapshot) -> Vec<String> {
    let mut dolt_names = vec!["log".to_owned()];
    let mut names = vec!["revisions".to_owned(), CORRECTIONS.to_owned()];
    let computed = read::add_computed_tables(snapshot);
    let computed = computed.iter_overlay_tables().filter(|table| table.is_local()).cloned();
    for table in snapshot.tables().into_iter().chain(computed) {
        names.push(table.name().to_owned());
        names.extend((table.name() != CORRECTIONS).then(|| format!("versions_{}", table.name())));
        if table.is_daily() {
            dolt_names.extend(["history", "diff"].map(|view| format!("{view}_{}", table.name())));
            let hourly = HourlySource::new(snapshot.clone(), table.clone(), DayRange::ALL);
            names.extend(hourly.map(|_| format!("hourly_{}", table.name())));
        }
    }
    names.extend(dolt_names.into_iter().flat_map(|name| [format!("dolt_{name}"), name]));
    names.sort();
    names.dedup();
    names
}

/// Returns `column, type, unit` for each column.
pub fn describe_schema(schema: &Schema) -> Result<Results> {
    let columns = ["column", "type", "unit"].map(|name| Column::new(name, Kind::Text));
    Ok(Results::from_values(&columns, &describe_fields(schema).collect::<Vec<_>>())?)
}

fn describe_fields(schema: &Schema) -> impl Iterator<Item = [Value<'static>; 3]> {
    schema.fields().iter().map(|field| {
        let unit = metadata::get_unit(field).map_or(Value::Null, to_owned_text);
        [to_owned_text(field.name()), format_sql_type(field.data_type()).into(), unit]
    })
}

fn to_owned_text(text: &str) -> Value<'static> {
    text.to_owned().into()
}

fn get_daily_table(snapshot: &Snapshot, name: &str) -> Result<Table> {
    let table = snapshot.table(name)?;
    if !table.is_daily() {
        return Err(daybook_results::Error::NotDaily(name.to_owned()).into());
    }
    Ok(table)
}

/// Serves only the tables that the binder has registered.
#[async_trait]
impl SchemaProvider for Catalog {
    fn table_names(&self) -> Vec<String> {
        self.sources.lock().keys().cloned().collect()
    }

    async fn table(&self, name: &str) -> PlanResult<Option<Arc<dyn TableProvider>>> {
        Ok(self.sources.lock().get(name).map(|source| {
            Arc::new(SourceProvider {
                source: source.clone(),
                pushdown: self.pushdown,
                filters_joined_days: self.repository.scope().days == DayRange::ALL,
                hides_field_metadata: self.hides_field_metadata.load(Ordering::Relaxed),
            }) as _
        }))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.sources.lock().contains_key(name)
    }
}
