//! Binds the clauses of a `SELECT`.

use std::collections::HashSet;
use std::mem;

use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, GroupByWithModifier, OrderBy, Select, SelectFlavor, SelectItem,
    WildcardAdditionalOptions,
};

use super::queries::get_position;
use super::scope::{ScopeColumn, find_column};
use super::templates::{as_literal, create_number};
use super::{
    Binder, ExprProperties, OutputColumn, QueryOutput, normalize_identifier, reject, reject_present,
};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn bind_select(
        &mut self,
        select: &mut Select,
        order_by: &mut Option<OrderBy>,
    ) -> Result<QueryOutput> {
        let Select {
            select_token: _,
            optimizer_hints,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        if into.is_some() {
            return Err(Error::write_in_query());
        }
        reject_present(&[
            (!optimizer_hints.is_empty(), "an optimizer hint"),
            (select_modifiers.is_some(), "a SELECT modifier"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE without *"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
        ])?;
        match mem::replace(flavor, SelectFlavor::Standard) {
            SelectFlavor::Standard | SelectFlavor::FromFirst => {}
            SelectFlavor::FromFirstNoSelect => {
                projection.push(SelectItem::Wildcard(WildcardAdditionalOptions::default()));
            }
        }
        self.count_relations(1)?;
        let scope = self.bind_from(from)?;
        let (output, _) = self.with_scope(scope, |binder| {
            let items = binder.bind_projection(mem::take(projection))?;
            selection.iter_mut().try_for_each(|expr| binder.bind_root_expr(expr).map(drop))?;
            let group_keys = binder.bind_group_by(group_by, &items)?;
            let is_grouped = !group_keys.is_empty() || having.is_some();
            binder.bind_named_windows(named_window)?;
            binder.get_current_scope().group_keys = is_grouped.then_some(group_keys);
            for condition in having.iter_mut().chain(qualify) {
                binder.bind_root_expr(condition)?;
            }
            binder.bind_order_by(order_by, &items)?;
            match distinct {
                None | Some(Distinct::All | Distinct::Distinct) => {}
                Some(Distinct::On(keys)) => {
                    for key in keys {
                        if let Some(index) =
                            binder.bind_item_reference(key, &items, "DISTINCT ON")?
                        {
                            *key = items[index].expr.clone();
                        }
                    }
                }
            }

            let ExprProperties { has_aggregate, has_window, .. } = binder.properties;
            let is_row_wise = !(is_grouped || has_aggregate || has_window);
            let is_sorted = is_row_wise && binder.get_current_scope().has_sorted_relation;
            let columns = binder.name_items(items, projection);
            Ok(QueryOutput { columns, is_sorted, is_row_wise })
        })?;
        Ok(output)
    }

    /// Returns the select list with its wildcards expanded.
    fn bind_projection(&mut self, projection: Vec<SelectItem>) -> Result<Vec<ScopeColumn>> {
        let mut items = Vec::new();
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(mut expr) => {
                    // A computed column is named as it was written, as in MySQL.
                    let name = match &expr {
                        Expr::Identifier(name) => normalize_identifier(name),
                        Expr::CompoundIdentifier(parts) => {
                            parts.last().map(normalize_identifier).unwrap_or_default()
                        }
                        computed => computed.to_string(),
                    };
                    let properties = self.bind_root_expr(&mut expr)?;
                    items.push(ScopeColumn { name, expr, properties });
                }
                SelectItem::ExprWithAlias { mut expr, alias } => {
                    let properties = self.bind_root_expr(&mut expr)?;
                    let item = ScopeColumn { name: normalize_identifier(&alias), expr, properties };
                    self.get_current_scope().aliases.push(item.clone());
                    items.push(item);
                }
                SelectItem::ExprWithAliases { expr: _, aliases: _ } => {
                    return reject("a list of aliases for one expression");
                }
                SelectItem::Wildcard(options) => items.extend(self.expand_wildcard(None, options)?),
                SelectItem::QualifiedWildcard(qualifier, options) => {
                    items.extend(self.expand_wildcard(Some(qualifier), options)?);
                }
            }
        }
        if items.is_empty() {
            return Err(Error::Query("the select list has no columns".to_owned()));
        }
        Ok(items)
    }

    /// Writes `items` to `projection` under unique names. The user's names become distinct too,
    /// as JSON and Parquet require: a second `max` is `max_1`.
    fn name_items(
        &mut self,
        items: Vec<ScopeColumn>,
        projection: &mut Vec<SelectItem>,
    ) -> Vec<OutputColumn> {
        let mut used_names: HashSet<String> = items.iter().map(|item| item.name.clone()).collect();
        let mut seen_names = HashSet::new();
        let mut columns = Vec::new();
        for ScopeColumn { mut name, expr, properties } in items {
            if !seen_names.insert(name.clone()) {
                let mut candidates = (1..).map(|number| format!("{name}_{number}"));
                name = candidates.find(|name| used_names.insert(name.clone())).unwrap_or_default();
            }
            // No filter is pushed through an aggregate or a window function.
            let is_barrier = properties.has_aggregate || properties.has_window;
            let column = self
                .create_output_column(name, if is_barrier { 1 } else { properties.expanded_size });
            projection.push(SelectItem::ExprWithAlias { expr, alias: column.bound_name.clone() });
            columns.push(column);
        }
        columns
    }

    pub(super) fn create_output_column(
        &mut self,
        name: String,
        expanded_size: usize,
    ) -> OutputColumn {
        OutputColumn { bound_name: self.create_unique_name(&name), name, expanded_size }
    }

    /// Returns the bound grouping expressions.
    fn bind_group_by(
        &mut self,
        group_by: &mut GroupByExpr,
        items: &[ScopeColumn],
    ) -> Result<Vec<Expr>> {
        let (mut keys, modifiers) = match group_by {
            GroupByExpr::Expressions(keys, modifiers) => (mem::take(keys), mem::take(modifiers)),
            GroupByExpr::All(modifiers) => {
                let has_aggregate = items.iter().any(|item| item.properties.has_aggregate);
                let is_key = |&index: &usize| {
                    let properties = items[index].properties;
                    let is_constant = properties.referenced_scopes == 0 && !properties.is_volatile;
                    !(properties.has_aggregate || is_constant && has_aggregate)
                };
                let indexes = (0..items.len()).filter(is_key);
                (indexes.map(|index| create_number(index + 1)).collect(), mem::take(modifiers))
            }
        };
        for modifier in modifiers {
            let sets = keys.into_iter().map(|key| vec![key]).collect();
            keys = vec![match modifier {
                GroupByWithModifier::Rollup => Expr::Rollup(sets),
                GroupByWithModifier::Cube => Expr::Cube(sets),
                GroupByWithModifier::Totals => return reject("WITH TOTALS"),
                GroupByWithModifier::GroupingSets(_) => {
                    return reject("GROUPING SETS without a comma before it");
                }
            }];
        }
        // `GROUP BY (a, b)` is `GROUP BY a, b`, and `GROUP BY ()` is one empty grouping set.
        let flatten = |key| match key {
            Expr::Tuple(parts) if parts.is_empty() => vec![Expr::GroupingSets(vec![parts])],
            Expr::Tuple(parts) => parts,
            other => vec![other],
        };
        keys = keys.into_iter().flat_map(flatten).collect();

        let mut bound_keys = Vec::new();
        for key in &mut keys {
            if let Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) = key {
                for part in sets.iter_mut().flatten() {
                    self.bind_group_key(part, items)?;
                    bound_keys.push(part.clone());
                }
                continue;
            }
            let index = self.bind_group_key(key, items)?;
            bound_keys.push(key.clone());
            // DataFusion would read a constant number as a position.
            match (index, as_literal(key)) {
                (Some(index), Some(_)) => *key = create_number(index + 1),
                (None, Some(constant)) => {
                    return reject(format!("the constant {constant} in GROUP BY"));
                }
                (_, None) => {}
            }
        }
        *group_by = GroupByExpr::Expressions(keys, Vec::new());
        Ok(bound_keys)
    }

    /// Binds `key`, and returns the index of the select item that it refers to, if any.
    fn bind_group_key(&mut self, key: &mut Expr, items: &[ScopeColumn]) -> Result<Option<usize>> {
        let mut index = get_position(key, items.len(), "GROUP BY")?;
        if let Expr::Identifier(identifier) = key {
            let name = normalize_identifier(identifier);
            // An input column takes precedence over an output column, unless it is ambiguous.
            if !matches!(find_column(&self.get_current_scope().columns, &name), Ok(Some(_))) {
                index = find_column(items, &name)?;
            }
        }
        let properties = match index {
            Some(index) => {
                *key = items[index].expr.clone();
                items[index].properties
            }
            None => self.bind_root_expr(key)?,
        };
        reject_present(&[(properties.has_aggregate, "an aggregate in GROUP BY")])?;
        Ok(index)
    }
}
