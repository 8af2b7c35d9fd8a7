//! Rewrites that need the final type of each operand, and preserve it.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit};

use crate::functions::{Cast, Operation};

/// The functions that return -0 for some arguments other than -0.
const SIGNED_ZERO_FUNCTIONS: [&str; 5] = ["round", "ceil", "trunc", "power", "log"];

#[derive(Debug)]
pub struct CoercedExprRule;

impl FunctionRewrite for CoercedExprRule {
    fn name(&self) -> &str {
        "coerced_expressions"
    }

    fn rewrite(
        &self,
        expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        use Operator::{Divide, Minus, Modulo, Multiply, Plus};
        let get_type = |operand: &Expr| operand.get_type(schema).unwrap_or(DataType::Null);
        Ok(Transformed::yes(match expr {
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Plus | Minus | Multiply), right })
                if get_type(&right).is_integer() && get_type(&left).is_integer() =>
            {
                let operation = match op {
                    Plus => Operation::Add,
                    Minus => Operation::Subtract,
                    _ => Operation::Multiply,
                };
                operation.call(vec![*left, *right])
            }
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Multiply | Divide | Modulo), right })
                if get_type(&right).is_floating() && get_type(&left).is_floating() =>
            {
                let operation = match op {
                    Multiply => Operation::Multiply,
                    Divide => Operation::Divide,
                    _ => Operation::Remainder,
                };
                operation.call(vec![*left, *right])
            }
            Expr::Literal(ScalarValue::Float64(Some(zero)), _)
                if zero == 0.0 && zero.is_sign_negative() =>
            {
                lit(0.0)
            }
            Expr::ScalarFunction(ref call)
                if SIGNED_ZERO_FUNCTIONS.contains(&call.name())
                    && get_type(&expr) == DataType::Float64 =>
            {
                Operation::Add.call(vec![expr, lit(0.0)])
            }
            Expr::Negative(operand)
                if get_type(&operand).is_integer() || get_type(&operand).is_floating() =>
            {
                let zero = lit(ScalarValue::new_zero(&get_type(&operand))?);
                Operation::Subtract.call(vec![zero, *operand])
            }
            // Every remaining cast is implicit.
            Expr::Cast(cast)
                if is_decimal_conversion(&get_type(&cast.expr), cast.field.data_type()) =>
            {
                Cast::call(*cast.expr, cast.field.data_type().clone(), false)
            }
            Expr::ScalarFunction(call)
                if call.name() == "date_part"
                    && matches!(get_type(&call.args[1]), DataType::Duration(_))
                    && !is_total_of_duration(&call.args[0]) =>
            {
                return plan_err!(
                    "only 'day' and 'epoch' can be extracted from a difference of times: use datediff()"
                );
            }
            other => return Ok(Transformed::no(other)),
        }))
    }
}

fn is_decimal_conversion(source: &DataType, target: &DataType) -> bool {
    source.is_floating() && target.is_decimal() || source.is_decimal() && target.is_floating()
}

/// For smaller units DataFusion gives the whole duration, and DuckDB only the remainder.
fn is_total_of_duration(part: &Expr) -> bool {
    let part = part.as_literal().and_then(|part| part.try_as_str()?).unwrap_or_default();
    ["day", "days", "epoch"].contains(&&*part.to_lowercase())
}
