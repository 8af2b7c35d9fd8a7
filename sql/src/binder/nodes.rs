//! Reads the parts of small syntax nodes, and rejects their unsupported forms.

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, ObjectNamePart, OrderByExpr,
    OrderByOptions, OrderBySort,
};

use super::{reject, reject_present};
use crate::Result;

pub fn get_name_parts(name: &ObjectName) -> Result<Vec<&Ident>> {
    (name.0.iter())
        .map(|part| match part {
            ObjectNamePart::Identifier(identifier) => Ok(identifier),
            ObjectNamePart::Function(_) => reject(format!("the computed name {name}")),
        })
        .collect()
}

pub fn get_argument_expr(argument: &mut FunctionArg) -> Result<&mut Expr> {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        FunctionArg::Unnamed(
            FunctionArgExpr::Wildcard
            | FunctionArgExpr::QualifiedWildcard(_)
            | FunctionArgExpr::WildcardWithOptions(_),
        ) => reject("* as an argument, other than in count(*),"),
        FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => reject("a named argument"),
    }
}

/// Checks the options of a sort key, and returns its expression.
pub fn get_sort_expr(key: &mut OrderByExpr) -> Result<&mut Expr> {
    let OrderByExpr { expr, options, with_fill } = key;
    reject_present(&[(with_fill.is_some(), "WITH FILL")])?;
    check_sort_options(options)?;
    Ok(expr)
}

pub fn check_sort_options(OrderByOptions { sort, nulls_first: _ }: &OrderByOptions) -> Result<()> {
    match sort {
        None | Some(OrderBySort::Asc | OrderBySort::Desc) => Ok(()),
        Some(OrderBySort::Using(_)) => reject("ORDER BY USING"),
    }
}
