//! Builds syntax trees from SQL text with numbered parameters.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Query, SetExpr, TableFactor, Value, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::parser::Parser;

use crate::syntax::DaybookDialect;

const VALID_TEMPLATE: &str = "templates are valid SQL";

/// Parses `template`, and replaces `$1`, `$2`, … with `arguments`.
pub fn build_expr(template: &str, arguments: &[Expr]) -> Expr {
    let mut parser = Parser::new(&DaybookDialect).try_with_sql(template).expect(VALID_TEMPLATE);
    let mut expr = parser.parse_expr().expect(VALID_TEMPLATE);
    let _ = expr.visit(&mut ArgumentSubstitution(arguments));
    expr
}

/// Parses `template`, and replaces its one table, `input`, with the subquery `input`.
pub fn build_select(template: &str, input: SetExpr) -> SetExpr {
    let mut query = parse_query(template);
    let SetExpr::Select(select) = &mut *query.body else { unreachable!("{VALID_TEMPLATE}") };
    let relation = &mut select.from[0].relation;
    let TableFactor::Table { alias, .. } = relation else { unreachable!("{VALID_TEMPLATE}") };
    let (subquery, alias) = (Box::new(wrap_in_query(input)), alias.take());
    *relation = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
    *query.body
}

/// Returns a query without clauses around `body`.
pub fn wrap_in_query(body: SetExpr) -> Query {
    Query { body: Box::new(body), ..parse_query("SELECT 1") }
}

/// Moves `body` out, and leaves a placeholder.
pub fn take_body(body: &mut SetExpr) -> SetExpr {
    std::mem::replace(body, *parse_query("SELECT 1").body)
}

/// Moves `expr` out, and leaves a placeholder.
pub fn take_expr(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(Value::Null))
}

pub fn create_number(number: usize) -> Expr {
    Expr::value(Value::Number(number.to_string(), false))
}

pub fn create_string(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

pub fn as_literal(expr: &Expr) -> Option<&Value> {
    if let Expr::Value(literal) = expr { Some(&literal.value) } else { None }
}

pub fn as_string(expr: &Expr) -> Option<&str> {
    if let Value::SingleQuotedString(text) = as_literal(expr)? { Some(text) } else { None }
}

fn parse_query(template: &str) -> Query {
    let mut parser = Parser::new(&DaybookDialect).try_with_sql(template).expect(VALID_TEMPLATE);
    *parser.parse_query().expect(VALID_TEMPLATE)
}

struct ArgumentSubstitution<'a>(&'a [Expr]);

impl VisitorMut for ArgumentSubstitution<'_> {
    type Break = ();

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Some(Value::Placeholder(name)) = as_literal(expr) {
            *expr = self.0[name[1..].parse::<usize>().expect(VALID_TEMPLATE) - 1].clone();
        }
        ControlFlow::Continue(())
    }
}
