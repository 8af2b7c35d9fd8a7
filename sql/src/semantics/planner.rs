//! Rewrites that change the type of an expression.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawBinaryExpr, RawScalarExpr, RawWindowExpr,
};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast};
use datafusion::sql::sqlparser::ast::BinaryOperator;

use super::TIMESTAMP;
use crate::functions::{CAST, Cast, Operation, TRY_CAST};

/// The window functions that DataFusion gives an unsigned type.
const RANKING_FUNCTIONS: [&str; 4] = ["row_number", "rank", "dense_rank", "ntile"];

#[derive(Debug)]
pub struct DaybookExprPlanner;

impl ExprPlanner for DaybookExprPlanner {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{
            Divide, DuckIntegerDivide, Minus, Modulo, Multiply, MyIntegerDivide, Plus, StringConcat,
        };
        let RawBinaryExpr { op, mut left, mut right } = expr;
        match op {
            DuckIntegerDivide | MyIntegerDivide => {
                let quotient = Operation::IntegerDivide.call(vec![left, right]);
                return Ok(PlannerResult::Planned(quotient));
            }
            Plus | Minus | Multiply | Divide | Modulo | StringConcat => {}
            _ => return Ok(PlannerResult::Original(RawBinaryExpr { op, left, right })),
        }
        let [left_type, right_type] = [&left, &right].map(|operand| get_type(operand, schema));
        if op == Multiply && (is_interval(&left_type) || is_interval(&right_type)) {
            let operands =
                if is_interval(&left_type) { vec![left, right] } else { vec![right, left] };
            return Ok(PlannerResult::Planned(Operation::ScaleInterval.call(operands)));
        }
        if op != StringConcat && left_type.is_numeric() && right_type.is_numeric() {
            if !matches!(op, Plus | Minus) {
                left = keep_parentheses(left);
            }
            right = keep_parentheses(right);
        }
        let convert = |operand: Expr, own_type: &DataType, other: &Expr, other_type: &DataType| {
            let target = match (&op, own_type) {
                (StringConcat, _) if !own_type.is_string() => DataType::Utf8,
                // 7 / 2 is 3.5.
                (Divide, DataType::Float64) => return operand,
                (Divide, _) if is_number(own_type) && is_number(other_type) => DataType::Float64,
                // A date keeps no hours.
                (Plus | Minus, DataType::Date32)
                    if is_interval(other_type) && !is_whole_days(other) =>
                {
                    TIMESTAMP
                }
                (_, DataType::Int8 | DataType::Int16 | DataType::Int32)
                    if other_type.is_integer() =>
                {
                    return cast(operand, DataType::Int64);
                }
                _ => return operand,
            };
            Cast::call(operand, target, false)
        };
        left = convert(left, &left_type, &right, &right_type);
        right = convert(right, &right_type, &left, &left_type);
        Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }))
    }

    fn plan_scalar(
        &self,
        mut call: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        match (call.func.name(), &mut call.args[..]) {
            (name @ (CAST | TRY_CAST), [operand, typed_null]) => {
                let (operand, target) = (std::mem::take(operand), typed_null.get_type(schema)?);
                return Ok(PlannerResult::Planned(Cast::call(operand, target, name == TRY_CAST)));
            }
            ("date_trunc" | "date_bin", [_, time, ..])
                if get_type(time, schema) == DataType::Date32 =>
            {
                *time = cast(std::mem::take(time), TIMESTAMP);
            }
            _ => {}
        }
        Ok(PlannerResult::Original(call))
    }

    fn plan_window(&self, call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        if !RANKING_FUNCTIONS.contains(&call.func_def.name()) {
            return Ok(PlannerResult::Original(call));
        }
        let RawWindowExpr {
            func_def,
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment,
            distinct,
        } = call;
        let params = WindowFunctionParams {
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment,
            distinct,
        };
        let rank = Expr::from(WindowFunction { fun: func_def, params });
        Ok(PlannerResult::Planned(cast(rank, DataType::Int64)))
    }
}

fn keep_parentheses(operand: Expr) -> Expr {
    match operand {
        Expr::BinaryExpr(_) => Operation::Parentheses.call(vec![operand]),
        other => other,
    }
}

/// A type error is reported later, with its context.
fn get_type(expr: &Expr, schema: &DFSchema) -> DataType {
    expr.get_type(schema).unwrap_or(DataType::Null)
}

fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_null()
}

fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Interval(_) | DataType::Duration(_))
}

/// Whether `interval` is known to consist of whole months and days.
fn is_whole_days(interval: &Expr) -> bool {
    match interval {
        Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(interval)), _) => {
            interval.nanoseconds == 0
        }
        Expr::Negative(operand) => is_whole_days(operand),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
            is_whole_days(left) && is_whole_days(right)
        }
        Expr::ScalarFunction(call) if call.name() == Operation::ScaleInterval.name() => {
            is_whole_days(&call.args[0])
        }
        _ => false,
    }
}
