//! A [`Source`] as a table, and as a node of a physical plan.

use std::fmt;
use std::iter::once;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, Operator, TableProviderFilterPushDown, TableType, binary_expr, ident, lit,
};
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, DynamicFilterPhysicalExpr, InListExpr, Literal,
};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
    apply_expression_roots,
};
use daybook_io::par_map_ordered;
use daybook_store::DayRange;

use crate::Error;
use crate::conditions::depends_only_on_row;
use crate::filter::Filter;
use crate::sources::{Job, ScanRequest, Source};

/// A `LIMIT` up to this is met by a job or two, so none is prefetched.
const MAX_SMALL_LIMIT: usize = 1024;
const JOBS_AHEAD_PER_THREAD: usize = 4;

#[derive(Debug)]
pub struct SourceProvider {
    pub source: Arc<dyn Source>,
    pub pushdown: bool,
    /// Whether to read only the days on a join's other side. A partial clone would reject those
    /// that it lacks, though the query has not requested them.
    pub filters_joined_days: bool,
    pub hides_field_metadata: bool,
}

#[async_trait]
impl TableProvider for SourceProvider {
    fn schema(&self) -> SchemaRef {
        let schema = self.source.schema();
        if !self.hides_field_metadata {
            return schema;
        }
        let fields = schema.fields().iter();
        let fields = fields.map(|field| Field::new(field.name(), field.data_type().clone(), true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        conditions: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |condition: &&Expr| {
            if !self.pushdown || !depends_only_on_row(condition) {
                return TableProviderFilterPushDown::Unsupported;
            }
            let filter = Filter::from_condition(condition, &*self.source);
            if self.source.filters_exactly() && !filter.is_inexact {
                TableProviderFilterPushDown::Exact
            } else if filter.passes_all_rows() {
                TableProviderFilterPushDown::Unsupported
            } else {
                TableProviderFilterPushDown::Inexact
            }
        };
        Ok(conditions.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        conditions: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table_schema = self.schema();
        let mut columns =
            projection.map_or_else(|| (0..table_schema.fields().len()).collect(), <[_]>::to_vec);
        let output_column_count = columns.len();
        // DataFusion further simplifies a condition that was accepted as exact, possibly into a
        // form that `Filter` does not recognize. The scan is still responsible for it.
        let (filter, residual_conditions) = Filter::split(conditions, &*self.source);
        let residual = conjunction(residual_conditions).filter(|_| self.source.filters_exactly());
        for column in residual.iter().flat_map(Expr::column_refs) {
            let index = table_schema.index_of(&column.name)?;
            if !columns.contains(&index) {
                columns.push(index);
            }
        }
        let schema = Arc::new(table_schema.project(&columns)?);
        let has_small_limit = self.pushdown && limit.is_some_and(|limit| limit <= MAX_SMALL_LIMIT);

        let mut equivalences = EquivalenceProperties::new(schema.clone());
        let sort_columns = self.source.get_sort_columns().into_iter();
        let sort_columns = sort_columns.map_while(|by| Column::new_with_schema(by, &schema).ok());
        equivalences.add_ordering(
            sort_columns.map(|column| PhysicalSortExpr::new_default(Arc::new(column)).nulls_last()),
        );
        let is_shared =
            self.source.is_divisible() && !self.source.prefers_one_partition() && !has_small_limit;
        let partitions = if is_shared { session.config().target_partitions() } else { 1 };
        let properties = PlanProperties::new(
            equivalences,
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let scan = Arc::new(Scan {
            source: self.source.clone(),
            request: ScanRequest { filter, columns, schema, planned: Arc::default() },
            has_small_limit,
            filters_joined_days: self.filters_joined_days,
            properties: Arc::new(properties),
            dynamic_filters: Vec::new(),
            final_request: Arc::default(),
        });
        let Some(residual) = residual else { return Ok(scan) };
        let predicate =
            session.create_physical_expr(residual, &DFSchema::try_from(scan.schema())?)?;
        let output_columns = Some((0..output_column_count).collect());
        Ok(Arc::new(
            FilterExecBuilder::new(predicate, scan).apply_projection(output_columns)?.build()?,
        ))
    }
}

/// Of N partitions, each runs every Nth job. A single one runs its jobs on all cores, in order.
#[derive(Debug, Clone)]
struct Scan {
    source: Arc<dyn Source>,
    request: ScanRequest,
    has_small_limit: bool,
    filters_joined_days: bool,
    properties: Arc<PlanProperties>,
    /// Known only once the query runs, such as the stations on the small side of a join.
    dynamic_filters: Vec<Arc<dyn PhysicalExpr>>,
    /// The request with the dynamic filters. It is made once: all partitions must list the same jobs.
    final_request: Arc<OnceLock<ScanRequest>>,
}

type Batches = Box<dyn Iterator<Item = crate::Result<RecordBatch>> + Send>;

impl Scan {
    fn read_batches(&self, partition: usize) -> crate::Result<Batches> {
        let request = self.final_request.get_or_init(|| {
            let conditions: Vec<Expr> = self.dynamic_filters.iter().map(relax_condition).collect();
            let mut dynamic = Filter::from_conditions(&conditions, &*self.source);
            if !self.filters_joined_days {
                (dynamic.days, dynamic.days_before) = Default::default();
            }
            let filter = self.request.filter.clone().and(dynamic);
            ScanRequest { filter, planned: Arc::default(), ..self.request.clone() }
        });
        let partitions = self.properties.partitioning.partition_count();
        let jobs = self.source.list_jobs(request)?.enumerate();
        let partition_jobs = jobs
            .filter(move |(index, job)| job.is_err() || index % partitions == partition)
            .map(|(_, job)| job);
        let job_outputs: Box<dyn Iterator<Item = _> + Send> =
            if partitions == 1 && self.source.is_divisible() && !self.has_small_limit {
                Box::new(par_map_ordered(partition_jobs, JOBS_AHEAD_PER_THREAD, |job: Job| job()))
            } else {
                Box::new(partition_jobs.map(|job| job?()))
            };
        let empty_batch = RecordBatch::new_empty(request.schema.clone());
        Ok(Box::new(job_outputs.flat_map(move |batches| match batches {
            // Between two batches is where a query can be cancelled.
            Ok(batches) if batches.is_empty() => vec![Ok(empty_batch.clone())],
            Ok(batches) => batches.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(Error::from(error))],
        })))
    }
}

/// Returns a logical condition that is implied by the current value of `condition`.
fn relax_condition(condition: &Arc<dyn PhysicalExpr>) -> Expr {
    let operand = |operand: &Arc<dyn PhysicalExpr>| {
        let column = operand.downcast_ref::<Column>().map(|column| ident(column.name()));
        column.or_else(|| Some(lit(operand.downcast_ref::<Literal>()?.value().clone())))
    };
    let translate = || {
        if let Some(dynamic) = condition.downcast_ref::<DynamicFilterPhysicalExpr>() {
            return Some(relax_condition(&dynamic.current().ok()?));
        }
        if let Some(in_list) = condition.downcast_ref::<InListExpr>() {
            let list = in_list.list().iter().map(operand).collect::<Option<_>>()?;
            return Some(operand(in_list.expr())?.in_list(list, in_list.negated()));
        }
        let binary = condition.downcast_ref::<BinaryExpr>()?;
        let (left, op, right) = (binary.left(), *binary.op(), binary.right());
        Some(match op {
            Operator::And | Operator::Or => {
                binary_expr(relax_condition(left), op, relax_condition(right))
            }
            _ => binary_expr(operand(left)?, op, operand(right)?),
        })
    };
    translate().unwrap_or_else(|| lit(true))
}

impl DisplayAs for Scan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let ScanRequest { filter, schema, .. } = self.final_request.get().unwrap_or(&self.request);
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(f, "Scan: {}, columns=[{}]", self.source.describe(), names.join(", "))?;
        if filter.days != DayRange::ALL {
            write!(f, ", days={}", filter.days)?;
        }
        if !filter.keys.is_all() {
            f.write_str(", some keys")?;
        }
        if !filter.bounds.is_empty() {
            f.write_str(", bounded values")?;
        }
        Ok(())
    }
}

impl ExecutionPlan for Scan {
    fn name(&self) -> &str {
        "Scan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Scan { final_request: Arc::default(), ..Scan::clone(&self) }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.dynamic_filters, visit)
    }

    /// Takes the filters as hints. The parent still applies them.
    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let mut scan = Scan { final_request: Arc::default(), ..self.clone() };
        let conditions = offered.parent_filters.iter().map(|offer| offer.filter.clone());
        scan.dynamic_filters.extend(
            conditions.filter(|condition| {
                condition.downcast_ref::<DynamicFilterPhysicalExpr>().is_some()
            }),
        );
        let propagation = FilterPushdownPropagation::all_unsupported(offered);
        let is_changed = matches!(phase, FilterPushdownPhase::Post)
            && scan.dynamic_filters.len() > self.dynamic_filters.len();
        Ok(if is_changed {
            propagation.with_updated_node(Arc::new(scan) as _)
        } else {
            propagation
        })
    }

    /// A join builds its table from the side with fewer rows.
    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.request.schema);
        let partition_count =
            args.partition().map_or(1, |_| self.properties.partitioning.partition_count());
        if let Some(rows) = self.source.estimate_row_count(&self.request.filter) {
            statistics.num_rows = Precision::Inexact(rows as usize / partition_count);
        }
        Ok(Arc::new(statistics))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        // Nothing starts before the first batch is polled, when a join has read its build side.
        let batches = once(self.clone()).flat_map(move |scan| {
            scan.read_batches(partition).unwrap_or_else(|error| Box::new(once(Err(error))))
        });
        let stream = futures::stream::iter(batches.map(|batch| Ok(batch?)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.request.schema.clone(), stream)))
    }
}
