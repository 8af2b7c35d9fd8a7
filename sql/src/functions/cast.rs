//! `CAST` with DuckDB's rules.
//!
//! It is a function, because DataFusion moves its own casts to the other side of a comparison
//! even when they lose information, and leaves them out of the names that identify expressions.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Float64Type};
use datafusion::arrow::util::display::FormatOptions;
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

use super::sums::convert_decimal_to_float;

/// The binder calls these with the operand, and a NULL of the target type.
pub const CAST: &str = "cast as";
pub const TRY_CAST: &str = "try_cast as";

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Cast {
    name: String,
    pub target: DataType,
    /// Whether a value that cannot be converted becomes NULL instead of an error.
    is_try: bool,
    signature: Signature,
}

impl Cast {
    pub fn call(operand: Expr, target: DataType, is_try: bool) -> Expr {
        let name = format!("{} {target}", if is_try { TRY_CAST } else { CAST });
        let signature = Signature::any(1, Volatility::Immutable);
        ScalarUDF::from(Cast { name, target, is_try, signature }).call(vec![operand])
    }

    /// The functions that the binder's calls resolve to, until the planner replaces them.
    pub fn create_placeholders() -> [ScalarUDF; 2] {
        [CAST, TRY_CAST].map(|name| {
            let signature = Signature::any(2, Volatility::Immutable);
            Cast { name: name.to_owned(), target: DataType::Null, is_try: false, signature }.into()
        })
    }

    fn convert(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let (source, target) = (array.data_type(), &self.target);
        let format_options = FormatOptions::new()
            .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
            .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:::z"));
        let options = CastOptions { safe: self.is_try, format_options };
        let prepared: ArrayRef = match source {
            _ if source.is_floating() && target.is_integer() => {
                let floats = cast(array, &DataType::Float64)?;
                Arc::new(
                    floats
                        .as_primitive::<Float64Type>()
                        .unary::<_, Float64Type>(f64::round_ties_even),
                )
            }
            // Through the shortest digits, so that 32.2 does not become 32.200000000000003.
            _ if source.is_floating() && target.is_decimal() => {
                let floats = cast(array, &DataType::Float64)?;
                let floats = floats.as_primitive::<Float64Type>().iter();
                Arc::new(floats.map(|float| Some(float?.to_string())).collect::<StringArray>())
            }
            DataType::Decimal128(..) if target.is_integer() => {
                cast(array, &DataType::Decimal128(38, 0))?
            }
            &DataType::Decimal128(_, scale @ 0..) if target.is_floating() => {
                let decimals = array.as_primitive::<Decimal128Type>();
                let floats: Float64Array =
                    decimals.unary(|decimal| convert_decimal_to_float(decimal, scale as usize));
                Arc::new(floats)
            }
            // Arrow does not parse a time without its seconds.
            _ if source.is_string()
                && matches!(target, DataType::Timestamp(..) | DataType::Date32) =>
            {
                let texts = cast(array, &DataType::Utf8)?;
                let texts = texts.as_string::<i32>().iter();
                Arc::new(texts.map(|text| Some(append_seconds(text?))).collect::<StringArray>())
            }
            _ => array.clone(),
        };
        Ok(cast_with_options(&prepared, target, &options)?)
    }
}

pub fn format_sql_type(data_type: &DataType) -> String {
    match data_type {
        DataType::Utf8 | DataType::Utf8View => "text".to_owned(),
        DataType::Int32 => "integer".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision}, {scale})"),
        DataType::Date32 => "date".to_owned(),
        DataType::Timestamp(..) => "timestamp".to_owned(),
        DataType::Interval(_) | DataType::Duration(_) => "interval".to_owned(),
        other => other.to_string().to_lowercase(),
    }
}

fn append_seconds(text: &str) -> String {
    let lacks_seconds = text.len() == "2001-09-11 12:00".len() && text.as_bytes()[13] == b':';
    if lacks_seconds { format!("{text}:00") } else { text.to_owned() }
}

impl ScalarUDFImpl for Cast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.target.clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let (operand, target) = (&call.arg_fields[0], &self.target);
        let source = operand.data_type();
        if source.is_temporal() && target.is_numeric()
            || source.is_numeric() && target.is_temporal()
        {
            let [source, target] = [source, target].map(format_sql_type);
            return plan_err!(
                "cannot cast {source} to {target}: use epoch(), to_timestamp() or make_date()"
            );
        }
        let mut field = Field::new(&self.name, target.clone(), true);
        if source == target || source.is_numeric() && target.is_numeric() {
            field.set_metadata(operand.metadata().clone());
        }
        Ok(Arc::new(field))
    }

    fn is_strict(&self) -> bool {
        true
    }

    /// Exposes the casts that lose nothing, so that conditions on them reach the store.
    fn simplify(
        &self,
        mut operands: Vec<Expr>,
        context: &SimplifyContext,
    ) -> Result<ExprSimplifyResult> {
        Ok(match context.get_data_type(&operands[0])? {
            source if source == self.target => ExprSimplifyResult::Simplified(operands.remove(0)),
            _ => ExprSimplifyResult::Original(operands),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(match &call.args[..] {
            [ColumnarValue::Array(array)] => ColumnarValue::Array(self.convert(array)?),
            [ColumnarValue::Scalar(scalar)] => {
                ScalarValue::try_from_array(&self.convert(&scalar.to_array()?)?, 0)?.into()
            }
            _ => return exec_err!("{} takes one argument", self.name),
        })
    }
}
