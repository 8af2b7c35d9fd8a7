//! Binds a query's `WITH`, `ORDER BY` and `LIMIT`, and subqueries in expressions.

use std::mem;

use datafusion::sql::sqlparser::ast::{
    Cte, Distinct, Expr, Fetch, FunctionArgumentClause, FunctionArguments, Ident, LimitClause,
    Offset, OrderBy, OrderByExpr, OrderByKind, Query, SelectItem, SetExpr, SetOperator,
    SetQuantifier, Value, With,
};

use super::nodes::{check_sort_options, get_sort_expr};
use super::scope::{Scope, ScopeColumn, find_column};
use super::tables::apply_column_aliases;
use super::templates::{as_literal, build_expr, create_number, take_expr, wrap_in_query};
use super::{
    Binder, ExprProperties, QueryOutput, normalize_identifier, reject, reject_present,
    reject_with_alternative,
};
use crate::functions::SINGLE_VALUE;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct BoundCte {
    pub name: String,
    pub bound_name: Ident,
    pub output: QueryOutput,
    /// The SELECTs and tables that each reference expands to.
    pub relation_count: usize,
    /// The enclosing scopes whose columns the definition refers to.
    pub referenced_scopes: u128,
    pub is_referenced: bool,
}

impl Binder<'_> {
    pub(super) fn bind_query(&mut self, query: &mut Query) -> Result<QueryOutput> {
        self.bind_query_or_cte(query, None)
    }

    /// `recursive_cte` is set if the body may refer to the CTE that `query` defines.
    fn bind_query_or_cte(
        &mut self,
        query: &mut Query,
        recursive_cte: Option<BoundCte>,
    ) -> Result<QueryOutput> {
        let Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        reject_present(&[
            (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the pipe operator |>"),
        ])?;
        let outer_cte_count = self.ctes.len();
        if let Some(With { with_token: _, recursive, cte_tables }) = with {
            for cte in cte_tables {
                self.bind_cte(cte, *recursive, outer_cte_count)?;
            }
        }
        let mut output = match (&mut **body, recursive_cte) {
            (SetExpr::Select(select), _) => self.bind_select(select, order_by)?,
            (body, recursive_cte) => {
                let output = self.bind_body(body, recursive_cte)?;
                self.bind_order_by_output(order_by, &output)?;
                output
            }
        };
        output.is_sorted |= order_by.is_some();
        if let Some(fetch) = fetch.take() {
            convert_fetch_to_limit(fetch, limit_clause)?;
        }
        if let Some(limit_clause) = limit_clause {
            self.with_scope(Scope::default(), |binder| binder.bind_limit(limit_clause))?;
        }
        self.ctes.truncate(outer_cte_count);
        Ok(output)
    }

    fn bind_cte(&mut self, cte: &mut Cte, is_recursive: bool, first_sibling: usize) -> Result<()> {
        let Cte { alias, query, from, materialized, closing_paren_token: _ } = cte;
        reject_present(&[
            (from.is_some(), "FROM after a CTE's definition"),
            (materialized.is_some(), "MATERIALIZED"),
        ])?;
        let name = normalize_identifier(&alias.name);
        if self.ctes[first_sibling..].iter().any(|sibling| sibling.name == name) {
            return Err(Error::Query(format!("CTE name {name:?} is defined twice")));
        }
        let mut bound = BoundCte {
            bound_name: self.create_unique_name(&name),
            name,
            output: QueryOutput::default(),
            relation_count: 1,
            referenced_scopes: 0,
            is_referenced: false,
        };
        let may_recurse = is_recursive
            && matches!(
                *query.body,
                SetExpr::SetOperation {
                    op: SetOperator::Union,
                    set_quantifier: SetQuantifier::All
                        | SetQuantifier::Distinct
                        | SetQuantifier::None,
                    ..
                }
            );
        let outer_relation_count = mem::take(&mut self.expanded_relation_count);
        let had_recursive_cte = mem::take(&mut self.binding.has_recursive_cte);
        let recursive_cte = may_recurse.then(|| {
            let mut recursive_cte = bound.clone();
            // Only the names are used, to rename the columns of the non-recursive term.
            recursive_cte.output.columns = (alias.columns.iter())
                .map(|column| self.create_output_column(normalize_identifier(&column.name), 1))
                .collect();
            recursive_cte
        });
        let (output, properties) =
            self.isolate_properties(|binder| binder.bind_query_or_cte(query, recursive_cte))?;

        // Under WITH RECURSIVE, DataFusion drops the clauses around a UNION.
        if may_recurse
            && (query.with.is_some() || query.order_by.is_some() || query.limit_clause.is_some())
        {
            if self.binding.has_recursive_cte {
                let construct = "WITH, ORDER BY or LIMIT around the UNION of a recursive CTE";
                return reject_with_alternative(construct, "move it to the outer query");
            }
            **query = wrap_in_query(SetExpr::Query(query.clone()));
        }
        self.binding.has_recursive_cte |= had_recursive_cte;
        bound.output = output;
        apply_column_aliases(&mut bound.output.columns, alias)?;
        bound.referenced_scopes = properties.referenced_scopes;
        bound.relation_count =
            mem::replace(&mut self.expanded_relation_count, outer_relation_count);
        alias.name = bound.bound_name.clone();
        self.ctes.push(bound);
        Ok(())
    }

    fn bind_limit(&mut self, clause: &mut LimitClause) -> Result<()> {
        match clause {
            LimitClause::LimitOffset { limit, offset, limit_by } => {
                reject_present(&[(!limit_by.is_empty(), "LIMIT BY")])?;
                self.bind_exprs(limit)?;
                self.bind_exprs(offset.as_mut().map(|Offset { value, rows: _ }| value))
            }
            LimitClause::OffsetCommaLimit { offset, limit } => self.bind_exprs([offset, limit]),
        }
    }

    /// Binds the `ORDER BY` of a set operation, which sees only the output columns.
    fn bind_order_by_output(
        &mut self,
        order_by: &mut Option<OrderBy>,
        output: &QueryOutput,
    ) -> Result<()> {
        let columns: Vec<_> = (output.columns.iter())
            .map(|column| ScopeColumn {
                name: column.name.clone(),
                expr: Expr::Identifier(column.bound_name.clone()),
                properties: ExprProperties::default(),
            })
            .collect();
        let scope = Scope { columns: columns.clone(), ..Scope::default() };
        self.with_scope(scope, |binder| binder.bind_order_by(order_by, &columns)).map(drop)
    }

    /// Replaces each sort key that is one of `items` with its position.
    pub(super) fn bind_order_by(
        &mut self,
        order_by: &mut Option<OrderBy>,
        items: &[ScopeColumn],
    ) -> Result<()> {
        let Some(OrderBy { kind, interpolate }) = order_by else { return Ok(()) };
        reject_present(&[(interpolate.is_some(), "INTERPOLATE")])?;
        let keys = match kind {
            OrderByKind::All(options) => return check_sort_options(options),
            OrderByKind::Expressions(keys) => keys,
        };
        for key in keys {
            let expr = get_sort_expr(key)?;
            if let Some(index) = self.bind_item_reference(expr, items, "ORDER BY")? {
                *expr = create_number(index + 1);
            }
        }
        Ok(())
    }

    /// Returns the index in `items` that `expr` refers to by position, by name or as an equal
    /// expression. If there is none, `expr` has been bound.
    pub(super) fn bind_item_reference(
        &mut self,
        expr: &mut Expr,
        items: &[ScopeColumn],
        clause: &str,
    ) -> Result<Option<usize>> {
        if let Some(index) = get_position(expr, items.len(), clause)? {
            return Ok(Some(index));
        }
        if let Expr::Identifier(name) = expr
            && let Some(index) = find_column(items, &normalize_identifier(name))?
        {
            return Ok(Some(index));
        }
        self.bind_root_expr(expr)?;
        let index = items.iter().position(|item| item.expr == *expr);
        if index.is_none() && as_literal(expr).is_some() {
            return reject(format!("the constant {expr} in {clause}"));
        }
        Ok(index)
    }

    /// Binds a subquery that gives one value. DataFusion decorrelates only aggregates, so a
    /// correlated subquery without one gets an aggregate with the same meaning.
    pub(super) fn bind_scalar_subquery(&mut self, query: &mut Query) -> Result<()> {
        let (output, properties) = self.isolate_properties(|binder| binder.bind_query(query))?;
        self.properties.merge(properties);
        check_column_count(&output, 1)?;
        let SetExpr::Select(select) = &mut *query.body else { return Ok(()) };
        if properties.referenced_scopes == 0 || !output.is_row_wise {
            return Ok(());
        }
        let SelectItem::ExprWithAlias { expr: item, alias: _ } = &mut select.projection[0] else {
            unreachable!("every bound item has an alias");
        };
        let template = match (&query.limit_clause, &select.distinct) {
            (None, None | Some(Distinct::All)) => format!("\"{SINGLE_VALUE}\"($1)"),
            (None, Some(Distinct::Distinct)) => format!("\"{SINGLE_VALUE}\"(DISTINCT $1)"),
            (
                Some(LimitClause::LimitOffset { limit: Some(limit), offset: None, limit_by: _ }),
                None | Some(Distinct::All | Distinct::Distinct),
            ) if *limit == create_number(1) => "first_value($1)".to_owned(),
            _ => return Ok(()),
        };
        let value = take_expr(item);
        *item = build_expr(&template, std::slice::from_ref(&value));
        if let (Some(order_by), Some(_)) = (query.order_by.take(), query.limit_clause.take())
            && let Expr::Function(function) = item
            && let FunctionArguments::List(arguments) = &mut function.args
        {
            let mut keys = match order_by.kind {
                OrderByKind::Expressions(keys) => keys,
                OrderByKind::All(options) => {
                    vec![OrderByExpr { expr: create_number(1), options, with_fill: None }]
                }
            };
            let positional_keys = keys.iter_mut().filter(|key| key.expr == create_number(1));
            positional_keys.for_each(|key| key.expr = value.clone());
            keys.retain(|key| as_literal(&key.expr).is_none());
            arguments.clauses.push(FunctionArgumentClause::OrderBy(keys));
        }
        select.distinct = None;
        Ok(())
    }
}

pub fn check_column_count(subquery: &QueryOutput, expected_count: usize) -> Result<()> {
    match subquery.columns.len() {
        count if count == expected_count => Ok(()),
        count => Err(Error::Query(format!(
            "a subquery has {count} columns, and {expected_count} expected"
        ))),
    }
}

/// Returns the zero-based index of the select item, if `expr` is a number.
pub fn get_position(expr: &Expr, item_count: usize, clause: &str) -> Result<Option<usize>> {
    let Some(Value::Number(digits, _)) = as_literal(expr) else { return Ok(None) };
    match digits.parse::<usize>() {
        Ok(position) if (1..=item_count).contains(&position) => Ok(Some(position - 1)),
        _ => Err(Error::Query(format!(
            "{clause} {digits} is not a position in the select list, from 1 to {item_count}"
        ))),
    }
}

fn convert_fetch_to_limit(fetch: Fetch, clause: &mut Option<LimitClause>) -> Result<()> {
    let Fetch { with_ties, percent, quantity } = fetch;
    if with_ties {
        return reject_with_alternative("FETCH WITH TIES", "use QUALIFY rank() OVER (...) <= N");
    }
    reject_present(&[(percent, "FETCH PERCENT")])?;
    let empty = LimitClause::LimitOffset { limit: None, offset: None, limit_by: Vec::new() };
    match clause.get_or_insert(empty) {
        LimitClause::LimitOffset { limit: limit @ None, offset: _, limit_by: _ } => {
            *limit = Some(quantity.unwrap_or_else(|| create_number(1)));
            Ok(())
        }
        _ => reject("FETCH together with LIMIT"),
    }
}
