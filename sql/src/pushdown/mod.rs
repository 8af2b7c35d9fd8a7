//! An optimizer rule that lets the store compute part of a query: partial aggregates, the top
//! rows for `ORDER BY … LIMIT`, and the order of windows.

mod aggregates;
mod pipeline;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, TableReference};
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Sort, TableScanBuilder, TableSource, Window, ident,
};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use daybook_results::read::COMMIT_DATE;
use daybook_store::Ranking;

use self::pipeline::{ScanPipeline, StoredRows};
use crate::sources::{RowSource, TopK, VALUE};

/// Beyond this, ranking row by row is slower than DataFusion's sort.
const MAX_TOP_K: usize = 10_000;

#[derive(Debug, Default)]
pub struct PushdownRule {
    scan_count: AtomicUsize,
}

impl OptimizerRule for PushdownRule {
    fn name(&self) -> &str {
        "pushdown"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let rewritten = match &plan {
            LogicalPlan::Aggregate(aggregate) => self.push_down_aggregate(aggregate),
            LogicalPlan::Sort(sort) => self.push_down_top_k(sort),
            LogicalPlan::Window(window) => self.push_down_window_order(window),
            _ => None,
        };
        Ok(rewritten.transpose()?.map_or_else(|| Transformed::no(plan), Transformed::yes))
    }
}

impl PushdownRule {
    /// DataFusion compares scans by table name and not by source, so each new source needs a name
    /// of its own. Otherwise two subqueries with different filters are computed only once.
    fn create_scan_name(&self, prefix: &str) -> TableReference {
        TableReference::bare(format!(
            "{prefix} {}",
            self.scan_count.fetch_add(1, Ordering::Relaxed)
        ))
    }

    fn push_down_top_k(&self, sort: &Sort) -> Option<Result<LogicalPlan>> {
        let limit = sort.fetch.filter(|limit| (1..=MAX_TOP_K).contains(limit))?;
        let pipeline = ScanPipeline::from_plan(&sort.input)?;
        let first_key =
            sort.expr.first().filter(|key| !key.nulls_first && pipeline.conditions.is_empty())?;
        let Expr::Column(name) = pipeline.resolve(&first_key.expr, sort.input.schema())? else {
            return None;
        };
        let rank_by = |column| Ranking { column, limit, lowest: first_key.asc, per_key: false };
        let source = pipeline.create_table_source(match &pipeline.rows {
            StoredRows::Daily(rows) => {
                let (column, _) =
                    rows.find_column(&name.name).filter(|(_, column)| column.summarised)?;
                let (mut rows, includes_ties) = (rows.clone(), sort.expr.len() > 1);
                rows.top_k = Some(TopK { ranking: rank_by(column), includes_ties });
                Arc::new(rows)
            }
            StoredRows::Hourly(rows) => {
                let (column, _) =
                    rows.find_bounding_column(first_key.asc).filter(|_| name.name == VALUE)?;
                let mut rows = rows.clone();
                rows.top_k = Some(rank_by(column));
                Arc::new(rows)
            }
        });
        Some(self.replace_source(LogicalPlan::Sort(sort.clone()), "top", &source))
    }

    /// Reads the rows of windows by key and day in that order, so that they need no sort.
    fn push_down_window_order(&self, window: &Window) -> Option<Result<LogicalPlan>> {
        let pipeline = ScanPipeline::from_plan(&window.input)?;
        let StoredRows::Daily(rows @ RowSource { is_history: true, .. }) = &pipeline.rows else {
            return None;
        };
        let is_column = |expr: Expr, name: &str| {
            pipeline.resolve(&expr, window.input.schema()).is_some_and(|it| it == ident(name))
        };
        let is_by_key_and_day = |expr: &Expr| {
            let Expr::WindowFunction(function) = expr.clone().unalias() else { return false };
            let params = function.params;
            matches!((&params.partition_by[..], &params.order_by[..]), ([key], [day])
                if is_column(key.clone(), &rows.table.schema().columns()[0].name)
                    && is_column(day.expr.clone(), COMMIT_DATE) && day.asc && !day.nulls_first)
        };
        if !window.window_expr.iter().all(is_by_key_and_day)
            || !rows.prefers_key_order(&pipeline.filter)
        {
            return None;
        }
        let mut rows = rows.clone();
        rows.is_by_key = true;
        let source = pipeline.create_table_source(Arc::new(rows));
        Some(self.replace_source(LogicalPlan::Window(window.clone()), "by key", &source))
    }

    /// Makes the one scan in `plan` read from `source`.
    fn replace_source(
        &self,
        plan: LogicalPlan,
        prefix: &str,
        source: &Arc<dyn TableSource>,
    ) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up(|plan| {
            let LogicalPlan::TableScan(scan) = plan else { return Ok(Transformed::no(plan)) };
            let (name, filters) = (self.create_scan_name(prefix), unnormalize_cols(scan.filters));
            let new_scan = TableScanBuilder::new(name, source.clone())
                .with_projection(scan.projection)
                .with_filters(filters)
                .build()?;
            let new_scan = LogicalPlanBuilder::from(LogicalPlan::TableScan(new_scan));
            Ok(Transformed::yes(new_scan.alias(scan.table_name)?.build()?))
        });
        Ok(rewritten?.data)
    }
}
