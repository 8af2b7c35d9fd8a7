//! Recognizing a plan that only filters and projects the rows of one table.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, TableSource, ident};
use daybook_results::read::COMMIT_DATE;
use daybook_store::Kind;

use crate::conditions::depends_only_on_row;
use crate::filter::Filter;
use crate::scan::SourceProvider;
use crate::sources::{HourlySource, RowSource, Source, TIME, VALUE};

pub enum StoredRows {
    Daily(RowSource),
    Hourly(HourlySource),
}

impl StoredRows {
    /// Whether `expr` is constant within a day, or for hourly rows within an hour.
    pub fn is_function_of_time(&self, expr: &Expr) -> bool {
        expr.column_refs().iter().all(|column| match self {
            StoredRows::Daily(rows) => rows.is_history && column.name == COMMIT_DATE,
            StoredRows::Hourly(_) => column.name == TIME,
        })
    }

    /// Returns the index in the stored table, and the type, of a column that can be measured.
    pub fn find_column(&self, name: &str) -> Option<(usize, Kind)> {
        match self {
            StoredRows::Daily(rows) => {
                rows.find_column(name).map(|(index, column)| (index, column.kind))
            }
            StoredRows::Hourly(rows) => {
                (name == VALUE).then(|| (rows.first_hour_column, rows.get_value_kind()))
            }
        }
    }
}

/// A plan that only filters and projects the rows of one table.
pub struct ScanPipeline {
    pub rows: StoredRows,
    hides_field_metadata: bool,
    pub filter: Filter,
    /// The conditions that `filter` does not apply exactly, in terms of the table's columns.
    pub conditions: Vec<Expr>,
    /// The plan's columns, in the same terms.
    columns: Vec<Expr>,
}

impl ScanPipeline {
    pub fn from_plan(plan: &LogicalPlan) -> Option<ScanPipeline> {
        match plan {
            LogicalPlan::TableScan(scan) if scan.fetch.is_none() && scan.skip.is_none() => {
                let provider = source_as_provider(&scan.source).ok()?;
                let provider = provider.downcast_ref::<SourceProvider>()?;
                let source: &dyn Any = &*provider.source;
                let rows = match source.downcast_ref::<RowSource>() {
                    Some(rows) if rows.top_k.is_some() || rows.is_by_key => return None,
                    Some(rows) => StoredRows::Daily(rows.clone()),
                    None => {
                        let rows = source.downcast_ref::<HourlySource>()?;
                        rows.top_k.is_none().then(|| StoredRows::Hourly(rows.clone()))?
                    }
                };
                let (filter, residual_conditions) = Filter::split(&scan.filters, &*provider.source);
                let fields = scan.projected_schema.fields().iter();
                Some(ScanPipeline {
                    rows,
                    hides_field_metadata: provider.hides_field_metadata,
                    filter,
                    conditions: residual_conditions,
                    columns: fields.map(|field| ident(field.name())).collect(),
                })
            }
            LogicalPlan::SubqueryAlias(alias) => ScanPipeline::from_plan(&alias.input),
            LogicalPlan::Projection(projection) => {
                let input = ScanPipeline::from_plan(&projection.input)?;
                let columns = input.resolve_all(&projection.expr, projection.input.schema())?;
                Some(ScanPipeline { columns, ..input })
            }
            LogicalPlan::Filter(filter) => {
                let mut input = ScanPipeline::from_plan(&filter.input)?;
                let predicate = input.resolve(&filter.predicate, filter.input.schema())?;
                input.conditions.extend(split_conjunction_owned(predicate));
                Some(input)
            }
            _ => None,
        }
    }

    /// Rewrites `expr` from the plan's columns to the table's, if one row determines its value.
    pub fn resolve(&self, expr: &Expr, schema: &DFSchema) -> Option<Expr> {
        if !depends_only_on_row(expr) {
            return None;
        }
        let resolved = expr.clone().transform_up(|node| match node {
            Expr::Column(column) => {
                Ok(Transformed::yes(self.columns[schema.index_of_column(&column)?].clone()))
            }
            Expr::Alias(alias) => Ok(Transformed::yes(*alias.expr)),
            other => Ok(Transformed::no(other)),
        });
        Some(resolved.ok()?.data)
    }

    pub fn resolve_all(&self, exprs: &[Expr], schema: &DFSchema) -> Option<Vec<Expr>> {
        exprs.iter().map(|expr| self.resolve(expr, schema)).collect()
    }

    pub fn create_table_source(&self, source: Arc<dyn Source>) -> Arc<dyn TableSource> {
        provider_as_source(Arc::new(SourceProvider {
            source,
            pushdown: true,
            filters_joined_days: false,
            hides_field_metadata: self.hides_field_metadata,
        }))
    }
}
