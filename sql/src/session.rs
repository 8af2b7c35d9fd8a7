//! Planning and running statements.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::sql::parser::Statement as DFStatement;
use datafusion::sql::sqlparser::ast;
use daybook_io::CancellationToken;
use daybook_results::{Results, read};
use daybook_store::{Repository, Snapshot};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};

use crate::binder::{self, get_catalog_name};
use crate::catalog::{self, Catalog, describe_schema};
use crate::execution::adapt_plan;
use crate::state::create_state;
use crate::syntax::{StatementKind, create_unknown_statement_error, get_explained_statement};
use crate::{Error, Options, Result, Statement};

/// How long a query may take to notice cancellation.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(50);
const THREAD_STACK_BYTES: usize = 8 << 20;
/// Binding and planning recurse over the syntax tree. Only the pages that they touch are allocated.
const PLANNING_STACK_BYTES: usize = 128 << 20;

/// The result of a statement.
#[derive(Debug)]
pub struct QueryResult {
    /// The rows. Their metadata names their revision, unless they come from several.
    pub results: Results,
    /// Warnings for the user, such as that a commit has been superseded.
    pub notes: Vec<String>,
}

/// Runs statements on one revision of a repository. It blocks, so it is not for async code.
#[derive(Debug)]
pub struct Session {
    repository: Repository,
    snapshot: Snapshot,
    options: Options,
    runtime: Handle,
}

/// Returns the runtime of all sessions that are given none, and starts it on the first call.
fn get_default_runtime() -> Result<Handle> {
    static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
    let mut runtime = RUNTIME.lock();
    let runtime = match &mut *runtime {
        Some(runtime) => runtime,
        none => {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.thread_name("daybook-sql").thread_stack_size(THREAD_STACK_BYTES).enable_time();
            none.insert(builder.build().map_err(Error::Threads)?)
        }
    };
    Ok(runtime.handle().clone())
}

/// A logical plan, before optimization.
struct PlannedQuery {
    state: SessionState,
    plan: LogicalPlan,
    /// `None` for `EXPLAIN`, whose columns keep DataFusion's names.
    column_names: Option<Vec<String>>,
}

impl Session {
    /// Creates a session in which plain table names refer to `snapshot`, on the day checked out.
    pub fn new(repository: Repository, snapshot: Snapshot, options: Options) -> Result<Session> {
        let runtime = options.runtime.clone().map_or_else(get_default_runtime, Ok)?;
        Ok(Session { repository, snapshot, options, runtime })
    }

    /// Every name that a query can read from, sorted.
    pub fn table_names(&self) -> Vec<String> {
        catalog::list_table_names(&self.snapshot)
    }

    /// Parses and runs one statement.
    pub fn query(&self, sql: &str) -> Result<QueryResult> {
        match &Statement::parse_all(sql)?[..] {
            [statement] => self.run(statement),
            all => Err(Error::Syntax(format!("expected one statement, found {}", all.len()))),
        }
    }

    /// Runs a statement up to its first rows. The rest are computed as they are consumed.
    pub fn run(&self, statement: &Statement) -> Result<QueryResult> {
        stacker::grow(PLANNING_STACK_BYTES, || self.run_statement(statement))
    }

    fn run_statement(&self, statement: &Statement) -> Result<QueryResult> {
        let catalog = Catalog::new(&self.repository, &self.snapshot, self.options.pushdown)
            .with_table_functions(self.options.table_functions.clone());
        let catalog = Arc::new(catalog);
        let results = match &statement.0 {
            StatementKind::ShowTables => read::tables(&self.snapshot, None)?,
            StatementKind::DescribeTable(name) => {
                let table = get_catalog_name(name)?;
                catalog.register_table(&table)?;
                describe_schema(&catalog.get_schema(&table))?
            }
            StatementKind::DescribeQuery(query) => {
                let PlannedQuery { state, plan, column_names } =
                    self.plan_query(&catalog, query)?;
                let schema = state.optimize(&plan)?.schema().inner().clone();
                describe_schema(&rename_columns(&schema, column_names.as_deref()))?
            }
            StatementKind::Query(query) => self.execute_query(&catalog, query)?,
        };
        let usage = catalog.take_usage();
        let revision = match usage.revisions.split_first() {
            Some((first, others)) => first.filter(|_| others.iter().all(|other| other == first)),
            None => self.snapshot.id(),
        };
        Ok(QueryResult { results: results.with_revision(revision), notes: usage.notes })
    }

    fn plan_query(&self, catalog: &Arc<Catalog>, statement: &DFStatement) -> Result<PlannedQuery> {
        let mut state = create_state(catalog, &self.options)?;
        let mut statement = statement.clone();
        let is_explain = matches!(statement, DFStatement::Explain(_));
        let ast::Statement::Query(query) = get_explained_statement(&mut statement)? else {
            return Err(create_unknown_statement_error());
        };
        let binding = binder::bind(query, catalog, &state)?;
        if binding.has_recursive_cte {
            // DataFusion requires equal field metadata in the two terms of a recursive CTE.
            catalog.hide_field_metadata();
        }
        for (alias, name) in &binding.table_function_aliases {
            let function = state.table_functions()[name].function().clone();
            state.register_udtf(alias, function);
        }
        let plan = self.runtime.block_on(state.statement_to_plan(statement))?;
        Ok(PlannedQuery {
            state,
            plan,
            column_names: (!is_explain).then_some(binding.column_names),
        })
    }

    fn execute_query(&self, catalog: &Arc<Catalog>, statement: &DFStatement) -> Result<Results> {
        let mut query = self.plan_query(catalog, statement)?;
        if preserves_stored_order(&query.plan) {
            query.state.config_mut().options_mut().execution.target_partitions = 1;
        }
        match self.start_execution(&query) {
            // A hash join cannot spill, and a sort-merge join can.
            Err(Error::OutOfMemory(_)) if has_join(&query.plan) => {
                // With a new pool, because the first attempt may still be releasing its memory.
                query.state = create_state(catalog, &self.options)?;
                query.state.config_mut().options_mut().optimizer.prefer_hash_join = false;
                self.start_execution(&query)
            }
            started => started,
        }
    }

    fn start_execution(&self, query: &PlannedQuery) -> Result<Results> {
        let stream = self.runtime.block_on(async {
            let plan = query.state.create_physical_plan(&query.plan).await?;
            execute_stream(adapt_plan(plan)?, query.state.task_ctx())
        })?;
        let schema = rename_columns(&stream.schema(), query.column_names.as_deref());
        let mut reader = BatchReader {
            stream: Some(stream),
            schema: schema.clone(),
            cancellation: self.options.cancellation.clone(),
            runtime: self.runtime.clone(),
        };
        let first = reader.next().transpose()?;
        let batches = first.map(Ok).into_iter().chain(reader);
        Ok(Results::new(schema, batches.map(|batch| Ok(batch?))))
    }
}

/// Whether `plan` only selects rows and columns. Users expect those in order of day and key.
fn preserves_stored_order(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Limit, Projection, SubqueryAlias, TableScan};
    let reorders = plan.exists(|node| {
        Ok(!matches!(node, TableScan(_) | Filter(_) | Projection(_) | SubqueryAlias(_) | Limit(_)))
    });
    matches!(reorders, Ok(false))
}

/// Whether `plan` has a join, or a subquery that the optimizer may turn into one.
fn has_join(plan: &LogicalPlan) -> bool {
    let mut has_join = false;
    let _ = plan.apply_with_subqueries(|node| {
        has_join |= matches!(node, LogicalPlan::Join(_) | LogicalPlan::Subquery(_));
        Ok(TreeNodeRecursion::Continue)
    });
    has_join
}

fn rename_columns(schema: &Schema, names: Option<&[String]>) -> SchemaRef {
    let fields = schema.fields().iter().enumerate().map(|(index, field)| {
        let name = names.map_or(field.name(), |names| &names[index]);
        field.as_ref().clone().with_name(name).with_nullable(true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The non-empty batches of a query. Dropping it stops the query.
struct BatchReader {
    /// `None` once the query has ended or failed.
    stream: Option<SendableRecordBatchStream>,
    schema: SchemaRef,
    cancellation: CancellationToken,
    runtime: Handle,
}

impl Iterator for BatchReader {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut stream = self.stream.take()?;
        let next = self.runtime.block_on(async {
            while !self.cancellation.is_cancelled() {
                match tokio::time::timeout(CANCEL_POLL_INTERVAL, stream.next()).await {
                    Ok(Some(Ok(batch))) if batch.num_rows() == 0 => {}
                    Ok(next) => return next.map(|batch| Ok(batch?)),
                    Err(_still_running) => {}
                }
            }
            Some(Err(Error::Cancelled))
        })?;
        self.stream = next.is_ok().then_some(stream);
        Some(next.and_then(|batch| {
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            RecordBatch::try_new_with_options(
                self.schema.clone(),
                batch.columns().to_vec(),
                &options,
            )
            .map_err(|cause| Error::Read(cause.into()))
        }))
    }
}
