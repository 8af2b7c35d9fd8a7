//! Reads the arguments of a table function that takes only literals.

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, UnaryOperator, Value};

use super::templates::as_literal;
use crate::{Error, Result};

/// Returns the text of the first argument, and the names and texts of the others.
pub fn read_literal_arguments(
    function: &str,
    arguments: &[FunctionArg],
) -> Result<(String, Vec<(String, String)>)> {
    let read_option = |argument: &FunctionArg| match argument {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
            Some((name.value.to_lowercase(), format_literal(value)?))
        }
        _ => None,
    };
    let literals = match arguments {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(subject)), options @ ..] => {
            format_literal(subject).zip(options.iter().map(read_option).collect())
        }
        _ => None,
    };
    literals.ok_or_else(|| {
        Error::Query(format!(
            "{function} takes a name, and then named literals: {function}('tmean', station => 'ID')"
        ))
    })
}

fn format_literal(expr: &Expr) -> Option<String> {
    if let Expr::UnaryOp { op: UnaryOperator::Minus, expr } = expr {
        return Some(format!("-{}", format_literal(expr)?));
    }
    match as_literal(expr)? {
        Value::SingleQuotedString(text) | Value::Number(text, _) => Some(text.clone()),
        Value::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}
