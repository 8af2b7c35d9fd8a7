//! Arithmetic in which DataFusion's operators wrap around, fail or give a misleading result.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::kernels::numeric::{add, div, mul, rem, sub};
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalUnit};
use datafusion::common::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr_common::datum::apply;

/// Each fails on integer overflow, and returns the type of its first operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    IntegerDivide,
    /// An interval times an integer.
    ScaleInterval,
    /// Returns its operand. DataFusion names an expression without its parentheses, and would
    /// find `sum((a + b) * c)` and `sum(a + b * c)` to be duplicates.
    Parentheses,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Arithmetic {
    operation: Operation,
    signature: Signature,
}

impl Operation {
    pub fn call(self, operands: Vec<Expr>) -> Expr {
        let create_signature =
            |first| Signature::exact(vec![first, DataType::Int64], Volatility::Immutable);
        let signature = match self {
            Operation::IntegerDivide => create_signature(DataType::Int64),
            Operation::ScaleInterval => {
                create_signature(DataType::Interval(IntervalUnit::MonthDayNano))
            }
            _ => Signature::any(operands.len(), Volatility::Immutable),
        };
        ScalarUDF::from(Arithmetic { operation: self, signature }).call(operands)
    }

    pub fn name(self) -> &'static str {
        match self {
            Operation::Add => "add",
            Operation::Subtract => "subtract",
            Operation::Multiply => "multiply",
            Operation::Divide => "divide",
            Operation::Remainder => "remainder",
            Operation::IntegerDivide => "//",
            Operation::ScaleInterval => "interval *",
            Operation::Parentheses => "parentheses",
        }
    }
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        self.operation.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, argument_types: &[DataType]) -> Result<DataType> {
        Ok(argument_types[0].clone())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn simplify(&self, mut operands: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match self.operation {
            Operation::Parentheses => ExprSimplifyResult::Simplified(operands.remove(0)),
            _ => ExprSimplifyResult::Original(operands),
        })
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kernel = match self.operation {
            Operation::Add => add,
            Operation::Subtract => sub,
            Operation::Multiply | Operation::ScaleInterval => mul,
            Operation::Divide | Operation::IntegerDivide => div,
            Operation::Remainder => rem,
            Operation::Parentheses => return Ok(call.args.remove(0)),
        };
        apply(&call.args[0], &call.args[1], |left, right| kernel(left, right).map(normalize_floats))
    }
}

/// Clears the sign bit of zeros and NaNs. Arrow sorts -0 before 0, and `0 / 0`, which is a negative
/// NaN on x86, before every number. In SQL, zeros are equal and NaN is the greatest number.
fn normalize_floats(array: ArrayRef) -> ArrayRef {
    let Some(floats) = array.as_primitive_opt::<Float64Type>() else { return array };
    Arc::new(
        floats.unary::<_, Float64Type>(
            |float| if float.is_nan() { float.abs() } else { float + 0.0 },
        ),
    )
}
