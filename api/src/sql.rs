//! SQL queries.

use std::sync::Arc;

use daybook_io::CancellationToken;
use daybook_results::Results;
use daybook_sql::{Options, QueryResult, TableFunctions};
pub use daybook_sql::{Statement, is_complete};
use daybook_store::Snapshot;
use serde::Deserialize;

use crate::parameters::{ByteSize, parse_option};
use crate::table_functions::ClimateFunctions;
use crate::{Context, Result, Rows, Session, Severity};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqlRequest {
    /// One statement.
    pub query: String,
    #[serde(deserialize_with = "parse_option")]
    pub memory: Option<ByteSize>,
}

/// Runs the statements of a script on one revision.
pub struct SqlSession {
    session: daybook_sql::Session,
    context: Context,
}

impl SqlSession {
    pub fn list_table_names(&self) -> Vec<String> {
        self.session.table_names()
    }

    pub fn run(&self, statement: &Statement) -> Result<Results> {
        Ok(report_notes(&self.context, self.session.run(statement)?))
    }
}

impl Session {
    pub fn open_sql(&self, memory: Option<ByteSize>) -> Result<SqlSession> {
        let snapshot = self.get_snapshot()?;
        let functions = self.create_table_functions(&snapshot)?;
        let options = create_options(memory, &self.context.cancellation(), functions);
        let session = daybook_sql::Session::new(self.repository.clone(), snapshot, options)?;
        Ok(SqlSession { session, context: self.context.clone() })
    }

    /// Runs a statement up to its first rows.
    pub fn query(&self, SqlRequest { query, memory }: SqlRequest) -> Result<Rows> {
        let (repository, snapshot) = (self.repository.clone(), self.get_snapshot()?);
        let functions = self.create_table_functions(&snapshot)?;
        let start = move |cancellation: &CancellationToken| {
            let options = create_options(memory, cancellation, functions.clone());
            daybook_sql::Session::new(repository.clone(), snapshot.clone(), options)?.query(&query)
        };
        let rows = Rows::from(report_notes(&self.context, start(&self.context.cancellation())?));
        Ok(Rows { restart: Some(Arc::new(move |token| Ok(start(token)?.results))), ..rows })
    }

    fn create_table_functions(&self, snapshot: &Snapshot) -> Result<Arc<dyn TableFunctions>> {
        let session = snapshot.id().into_iter().try_fold(self.clone(), Session::at_id)?;
        Ok(Arc::new(ClimateFunctions(session)))
    }
}

fn create_options(
    memory: Option<ByteSize>,
    cancellation: &CancellationToken,
    functions: Arc<dyn TableFunctions>,
) -> Options {
    let defaults = Options::default();
    let memory = memory.map_or(defaults.memory, |size| size.0);
    Options {
        memory,
        cancellation: cancellation.clone(),
        table_functions: Some(functions),
        ..defaults
    }
}

fn report_notes(context: &Context, QueryResult { results, notes }: QueryResult) -> Results {
    notes.into_iter().for_each(|note| context.notify(Severity::Note, note));
    results
}
