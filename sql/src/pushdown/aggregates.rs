//! Computing an aggregate from partial aggregates of the store.
//!
//! Groups that are functions of the day use totals for each day, which for counts and extremes come
//! from the statistics alone. Groups by station too use totals for each station and range of days.

use std::sync::Arc;

use datafusion::arrow::array::{Date32Array, RecordBatch};
use datafusion::arrow::compute::partition;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::functions_aggregate::expr_fn::{max, min};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, cast, ident, lit, when,
};
use datafusion::physical_expr::create_physical_expr;
use daybook_results::read::COMMIT_DATE;
use daybook_store::{Bounds, Day, Kind};

use super::PushdownRule;
use super::pipeline::{ScanPipeline, StoredRows};
use crate::filter::Filter;
use crate::functions::{MEAN_OF_SUMS, SUM};
use crate::sources::{
    DailyAggregateSource, FilteredMeasure, KeyAggregateSource, Measure, RowSource, Source,
    get_or_insert_index,
};

impl PushdownRule {
    pub(super) fn push_down_aggregate(&self, aggregate: &Aggregate) -> Option<Result<LogicalPlan>> {
        let (pipeline, schema) =
            (ScanPipeline::from_plan(&aggregate.input)?, aggregate.input.schema());
        let groups = pipeline.resolve_all(&aggregate.group_expr, schema)?;
        let functions = pipeline.resolve_all(&aggregate.aggr_expr, schema)?;
        let (mut by_time, mut others) = (Vec::new(), Vec::new());
        for expr in groups.iter().chain(&pipeline.conditions) {
            if pipeline.rows.is_function_of_time(expr) {
                by_time.push(expr)
            } else {
                others.push(expr)
            }
        }
        let has_filter = |function: &Expr| matches!(function, Expr::AggregateFunction(it) if it.params.filter.is_some());
        let mut stages = AggregateStages::default();
        if !others.is_empty() || functions.iter().any(has_filter) {
            let is_keyed =
                |rows: &&RowSource| others.iter().all(|expr| is_function_of_key(rows, expr));
            stages.keyed_rows = Some(get_keyed_rows(&pipeline).filter(is_keyed)?);
        }
        let mut outputs: Vec<Expr> =
            (0..groups.len()).map(|index| ident(format!("g{index}"))).collect();
        for function in functions {
            let Expr::AggregateFunction(function) = function else { return None };
            outputs.push(stages.add_function(function, &pipeline.rows)?);
        }
        let source = pipeline.create_table_source(stages.select_source(&pipeline, by_time)?);
        let aggregates = stages.aggregates;
        let build = || {
            let mut plan = LogicalPlanBuilder::scan(self.create_scan_name("totals"), source, None)?;
            for condition in pipeline.conditions {
                plan = plan.filter(condition)?;
            }
            let number_exprs = |prefix: char, exprs: Vec<Expr>| {
                exprs
                    .into_iter()
                    .enumerate()
                    .map(move |(index, expr)| expr.alias(format!("{prefix}{index}")))
            };
            let outputs = outputs.into_iter().zip(aggregate.schema.iter());
            let outputs = outputs
                .map(|(expr, (table, field))| expr.alias_qualified(table.cloned(), field.name()));
            plan.aggregate(number_exprs('g', groups), number_exprs('a', aggregates))?
                .project(outputs)?
                .build()
        };
        Some(build())
    }
}

/// Returns the rows of `pipeline`, if they can be totalled by key.
fn get_keyed_rows(pipeline: &ScanPipeline) -> Option<&RowSource> {
    let StoredRows::Daily(rows) = &pipeline.rows else { return None };
    (rows.is_history && rows.table.schema().columns()[0].kind == Kind::Text).then_some(rows)
}

fn is_function_of_key(rows: &RowSource, expr: &Expr) -> bool {
    expr.column_refs().iter().all(|column| column.name == rows.table.schema().columns()[0].name)
}

/// Returns the first day of each range within which `exprs`, all functions of the day, are constant.
/// Gives `None` if totals for those ranges would save too little.
fn find_range_starts(rows: &RowSource, filter: &Filter, exprs: &[&Expr]) -> Option<Vec<Day>> {
    if exprs.is_empty() {
        return Some(vec![Day::MIN]);
    }
    // The scan reports a read error, and the query an expression that fails.
    let partitions = rows.table.partitions(rows.create_query(filter, Vec::new()).days).ok()?;
    let days = Vec::from_iter(partitions.iter().filter_map(|partition| partition.day()));
    let dates = Arc::new(Date32Array::from_iter_values(days.iter().map(|day| day.number())));
    let batch = RecordBatch::try_from_iter([(COMMIT_DATE, dates as _)]).ok()?;
    let schema = DFSchema::try_from(batch.schema()).ok()?;
    let evaluate = |expr: &&Expr| {
        let expr =
            create_physical_expr(expr, &schema, &ExecutionProps::new(), &Default::default())?;
        expr.evaluate(&batch)?.into_array(days.len())
    };
    let ranges =
        partition(&exprs.iter().map(evaluate).collect::<Result<Vec<_>>>().ok()?).ok()?.ranges();
    (2 * ranges.len() <= days.len()).then(|| ranges.iter().map(|range| days[range.start]).collect())
}

/// The measures that the store computes, and the aggregates over those of a group.
#[derive(Default)]
struct AggregateStages<'a> {
    /// Set if the totals are by key and range of days, rather than by day.
    keyed_rows: Option<&'a RowSource>,
    measures: Vec<FilteredMeasure>,
    aggregates: Vec<Expr>,
}

impl AggregateStages<'_> {
    /// Returns the source of the measures. `by_time` are the groups and conditions that are
    /// functions of time.
    fn select_source<'a>(
        &'a self,
        pipeline: &ScanPipeline,
        mut by_time: Vec<&'a Expr>,
    ) -> Option<Arc<dyn Source>> {
        let (filter, measures) = (&pipeline.filter, &self.measures);
        let unfiltered = measures.iter().map(|it| it.measure).collect();
        let rows = match &pipeline.rows {
            StoredRows::Daily(rows) => rows,
            StoredRows::Hourly(rows) => {
                return Some(Arc::new(rows.aggregate_by_hour(filter.clone(), unfiltered)));
            }
        };
        let aggregate_by_key = |by_time: &[&Expr], is_by_key| -> Option<Arc<dyn Source>> {
            let starts = find_range_starts(rows, filter, by_time)?;
            Some(Arc::new(KeyAggregateSource::new(rows, filter, starts, measures, is_by_key)))
        };
        if self.keyed_rows.is_some() {
            return aggregate_by_key(&by_time, rows.prefers_key_order(filter));
        }
        let by_day = DailyAggregateSource::new(rows, filter, unfiltered);
        let is_float_sum = |it: &FilteredMeasure| {
            matches!(it.measure, Measure::Sum(_))
                && it.measure.get_input_kind(&rows.table) == Kind::Float
        };
        // The station index decodes faster than the day trees.
        if get_keyed_rows(pipeline).is_some()
            && !by_day.uses_only_statistics()
            && !measures.iter().any(is_float_sum)
            && rows.prefers_key_order(filter)
        {
            // The argument of `min(commit_date)` must be constant in a range too.
            let arguments = self.aggregates.iter().flat_map(|aggregate| match aggregate {
                Expr::AggregateFunction(function) => &function.params.args[..],
                _ => &[],
            });
            by_time.extend(arguments.filter(|it| pipeline.rows.is_function_of_time(it)));
            if let Some(source) = aggregate_by_key(&by_time, true) {
                return Some(source);
            }
        }
        Some(Arc::new(by_day))
    }

    /// Returns the value of `function`, in terms of the aggregates that this adds.
    fn add_function(&mut self, function: AggregateFunction, rows: &StoredRows) -> Option<Expr> {
        let (name, params) = (function.func.name(), &function.params);
        let [argument] = &params.args[..] else { return None };
        if !params.order_by.is_empty() {
            return None;
        }
        let bounds = match params.filter.as_deref() {
            Some(condition) => convert_to_bounds(condition, self.keyed_rows?)?,
            None => Vec::new(),
        };
        let filter_measure = |measure| FilteredMeasure { measure, bounds: bounds.clone() };
        let ignores_duplicates =
            matches!(name, "min" | "max") || name == "count" && params.distinct;
        let is_in_totals = match self.keyed_rows {
            Some(rows) => is_function_of_key(rows, argument),
            None => rows.is_function_of_time(argument),
        };
        if ignores_duplicates && is_in_totals && params.filter.is_none() {
            return Some(self.add_aggregate(Expr::AggregateFunction(function)));
        }
        if params.distinct {
            return None;
        }
        let column = match argument {
            Expr::Literal(value, _) if name == "count" && !value.is_null() => {
                return self.add_count(filter_measure(Measure::RowCount));
            }
            Expr::Cast(cast) if name == "avg" && *cast.field.data_type() == DataType::Float64 => {
                cast.expr.try_as_col()?
            }
            other => other.try_as_col()?,
        };
        let (index, kind) = rows.find_column(&column.name)?;
        let aggregate = match (name, kind) {
            ("count", _) => return self.add_count(filter_measure(Measure::NonNullCount(index))),
            (_, Kind::Text) => return None,
            ("sum" | "avg", Kind::Float) if self.keyed_rows.is_some() => return None,
            ("min", _) => min(self.add_measure(filter_measure(Measure::Min(index)))),
            ("max", _) => max(self.add_measure(filter_measure(Measure::Max(index)))),
            ("sum", Kind::Decimal { .. } | Kind::Float) => {
                SUM.call(vec![self.add_measure(filter_measure(Measure::Sum(index)))])
            }
            ("avg", Kind::Decimal { .. } | Kind::Float | Kind::Integer) => {
                let count = cast(
                    self.add_measure(filter_measure(Measure::NonNullCount(index))),
                    DataType::Float64,
                );
                MEAN_OF_SUMS
                    .call(vec![self.add_measure(filter_measure(Measure::Sum(index))), count])
            }
            _ => return None,
        };
        Some(self.add_aggregate(aggregate))
    }

    /// A sum over no days is NULL, and a count of no rows is 0.
    fn add_count(&mut self, measure: FilteredMeasure) -> Option<Expr> {
        let sum = SUM.call(vec![self.add_measure(measure)]);
        let count = self.add_aggregate(sum);
        when(count.clone().is_not_null(), count).otherwise(lit(0_i64)).ok()
    }

    fn add_measure(&mut self, measure: FilteredMeasure) -> Expr {
        let index = get_or_insert_index(&mut self.measures, measure);
        ident(self.measures[index].name())
    }

    fn add_aggregate(&mut self, aggregate: Expr) -> Expr {
        ident(format!("a{}", get_or_insert_index(&mut self.aggregates, aggregate)))
    }
}

/// Returns the bounds that are equivalent to `condition`, if there are some.
fn convert_to_bounds(condition: &Expr, rows: &RowSource) -> Option<Vec<Bounds>> {
    let mut filter = Filter::from_condition(condition, rows);
    let bounds = std::mem::take(&mut filter.bounds);
    (!filter.is_inexact && filter.passes_all_rows()).then_some(bounds)
}
