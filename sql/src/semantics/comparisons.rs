//! Gives the operands of a comparison, and the offsets of a window frame, the right type.
//!
//! Left alone, DataFusion drops the time of day from text that it compares with a date, compares
//! times in nanoseconds, takes a number for a count of days or seconds, and converts a float to a
//! decimal.

use std::mem;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{
    Case, Expr, ExprSchemable, Operator, WindowFrameBound, WindowFrameUnits, cast, lit,
};
use daybook_store::MICROS_PER_DAY;

use super::{TIMESTAMP, get_utc_timestamp_type};
use crate::functions::Cast;

#[derive(Debug)]
pub struct ComparisonRewrite;

impl FunctionRewrite for ComparisonRewrite {
    fn name(&self) -> &str {
        "comparisons"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
        let operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary)
                if [Eq, NotEq, Lt, LtEq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom]
                    .contains(&binary.op) =>
            {
                vec![&mut *binary.left, &mut *binary.right]
            }
            Expr::Between(range) => vec![&mut *range.expr, &mut *range.low, &mut *range.high],
            Expr::InList(in_list) => {
                [&mut *in_list.expr].into_iter().chain(&mut in_list.list).collect()
            }
            Expr::Case(Case { expr: Some(tested), when_then_expr: arms, .. }) => {
                [&mut **tested].into_iter().chain(arms.iter_mut().map(|arm| &mut *arm.0)).collect()
            }
            Expr::WindowFunction(window) => {
                check_default_value(window, schema)?;
                let is_changed = align_frame(&mut window.params, schema)?;
                return Ok(Transformed::new_transformed(expr, is_changed));
            }
            _ => return Ok(Transformed::no(expr)),
        };
        let get_type = |operand: &&mut Expr| operand.get_type(schema).unwrap_or(DataType::Null);
        let types: Vec<DataType> = operands.iter().map(get_type).collect();
        if types.iter().any(|data_type| is_timestamp(data_type) || *data_type == DataType::Date32) {
            align_times(operands, &types)?;
        } else if types.iter().any(DataType::is_floating) && types.iter().any(DataType::is_decimal)
        {
            for operand in operands {
                *operand = Cast::call(mem::take(operand), DataType::Float64, false);
            }
        } else {
            return Ok(Transformed::no(expr));
        }
        Ok(Transformed::yes(expr))
    }
}

fn is_timestamp(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(..))
}

/// Converts the operands to dates if all are whole days, and otherwise to microseconds. A date or
/// a time without a zone is in UTC.
fn align_times(operands: Vec<&mut Expr>, types: &[DataType]) -> Result<()> {
    if types.iter().any(DataType::is_numeric) {
        return plan_err!(
            "a date cannot be compared with a number: quote it, as in '2000-01-01', or use year()"
        );
    }
    let literals: Vec<Option<i64>> = operands.iter().map(|operand| parse_time(operand)).collect();
    let are_all_days = types.iter().zip(&literals).all(|(data_type, literal)| match literal {
        Some(micros) => micros % MICROS_PER_DAY == 0,
        None => !is_timestamp(data_type),
    });
    let has_zone =
        types.iter().any(|data_type| matches!(data_type, DataType::Timestamp(_, Some(_))));
    let target = if has_zone { get_utc_timestamp_type() } else { TIMESTAMP };
    for ((operand, data_type), literal) in operands.into_iter().zip(types).zip(literals) {
        *operand = match literal {
            Some(micros) if are_all_days => {
                lit(ScalarValue::Date32(Some((micros / MICROS_PER_DAY) as i32)))
            }
            Some(micros) => {
                lit(ScalarValue::TimestampMicrosecond(Some(micros), None).cast_to(&target)?)
            }
            None if are_all_days || *data_type == target => continue,
            None => cast(mem::take(operand), target.clone()),
        };
    }
    Ok(())
}

/// Returns the microseconds of a string literal such as `'2001-09-11 12:00:00'`.
fn parse_time(expr: &Expr) -> Option<i64> {
    let text = expr.as_literal()?.try_as_str()??;
    // Arrow does not parse a time without its seconds.
    let parse = |text: &str| ScalarValue::from(text).cast_to(&TIMESTAMP).ok();
    match parse(text).or_else(|| parse(&format!("{text}:00")))? {
        ScalarValue::TimestampMicrosecond(micros, _) => micros,
        _ => None,
    }
}

/// In a `RANGE` frame over dates, makes a number a count of days and lets an interval keep its
/// hours. Returns whether it changed anything.
fn align_frame(window: &mut WindowFunctionParams, schema: &DFSchema) -> Result<bool> {
    let (frame, [key]) = (&mut window.window_frame, &mut window.order_by[..]) else {
        return Ok(false);
    };
    if frame.units != WindowFrameUnits::Range {
        return Ok(false);
    }
    let key_type = key.expr.get_type(schema)?;
    let mut has_date_offset = false;
    for bound in [&mut frame.start_bound, &mut frame.end_bound] {
        let (WindowFrameBound::Preceding(ScalarValue::Utf8(Some(offset)))
        | WindowFrameBound::Following(ScalarValue::Utf8(Some(offset)))) = bound
        else {
            continue;
        };
        has_date_offset |= key_type == DataType::Date32;
        if offset.parse::<f64>().is_ok() && key_type.is_temporal() {
            if key_type != DataType::Date32 {
                return plan_err!(
                    "the offset {offset} of a RANGE frame over times must be an INTERVAL"
                );
            }
            offset.push_str(" days");
        }
    }
    if has_date_offset {
        key.expr = cast(mem::take(&mut key.expr), TIMESTAMP);
    }
    Ok(has_date_offset)
}

/// DataFusion would truncate the default of `lag(integer, 1, 0.5)`.
fn check_default_value(window: &WindowFunction, schema: &DFSchema) -> Result<()> {
    if let ("lag" | "lead", [value, _, default]) = (window.fun.name(), &window.params.args[..])
        && value.get_type(schema)?.is_integer()
        && default.get_type(schema)?.is_floating()
    {
        return plan_err!(
            "the default of {} must be an integer, like its value",
            window.fun.name()
        );
    }
    Ok(())
}
