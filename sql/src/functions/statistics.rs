//! `sum`, `avg`, and the variance and regression functions. DataFusion's own wrap around on
//! integer overflow, and accumulate rounding error as a window slides.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, plan_err};
use datafusion::functions_aggregate::average::avg_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature,
    Volatility,
};

use super::accumulators::{AccumulatorFactory, Finalizer};
use super::frequencies::FrequencyAccumulator;
use super::moments::{FORMULAS, Moments};
use super::sums::{DecimalSum, IntegerSum, SumOfSums};

pub static SUM: LazyLock<AggregateUDF> = LazyLock::new(|| create_function(&["sum"], Formula::Sum));
/// The mean of all terms, from rows of a partial sum and the number of its terms.
pub static MEAN_OF_SUMS: LazyLock<AggregateUDF> =
    LazyLock::new(|| create_function(&["mean_of_sums"], Formula::MeanOfSums));

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    Sum,
    Mean,
    MeanOfSums,
    /// An index into [`FORMULAS`].
    Moments(usize),
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Statistic {
    name: &'static str,
    aliases: Vec<String>,
    formula: Formula,
    signature: Signature,
}

pub fn create_functions() -> impl Iterator<Item = AggregateUDF> {
    let moments = (FORMULAS.iter().enumerate())
        .map(|(index, (names, _, _))| create_function(names, Formula::Moments(index)));
    [SUM.clone(), create_function(&["avg", "mean"], Formula::Mean)].into_iter().chain(moments)
}

fn create_function(names: &[&'static str], formula: Formula) -> AggregateUDF {
    let aliases = names[1..].iter().map(ToString::to_string).collect();
    let signature = Signature::user_defined(Volatility::Immutable);
    Statistic { name: names[0], aliases, formula, signature }.into()
}

fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Duration(_) | DataType::Interval(_))
}

/// DataFusion's function, for sums of decimals and for sums and means of intervals.
fn find_builtin(formula: Formula, data_type: &DataType) -> Option<Arc<AggregateUDF>> {
    let is_builtin = is_interval(data_type) || data_type.is_decimal();
    is_builtin.then(|| if formula == Formula::Sum { sum_udaf() } else { avg_udaf() })
}

impl Statistic {
    fn create_factory(&self, return_type: &DataType) -> Box<dyn AccumulatorFactory> {
        match self.formula {
            Formula::Sum if *return_type == DataType::Int64 => {
                Finalizer::create_factory(|&IntegerSum { sum, count }| {
                    let sum = i64::try_from(sum).map_err(|_| {
                        exec_datafusion_err!("integer overflow: the sum {sum} exceeds 64 bits")
                    })?;
                    Ok(ScalarValue::Int64((count > 0).then_some(sum)))
                })
            }
            Formula::Sum => Finalizer::create_factory(|sum: &DecimalSum| Ok(sum.get_sum().into())),
            Formula::Mean => {
                Finalizer::create_factory(|sum: &DecimalSum| Ok(sum.get_mean().into()))
            }
            Formula::MeanOfSums => {
                Finalizer::create_factory(|SumOfSums(sum)| Ok(sum.get_mean().into()))
            }
            Formula::Moments(index) => Finalizer::create_factory(move |moments: &Moments| {
                Ok(FORMULAS[index].2(moments).into())
            }),
        }
    }

    fn create_distinct_accumulator(&self, return_type: &DataType) -> Box<dyn Accumulator> {
        let factory = self.create_factory(return_type);
        Box::new(FrequencyAccumulator::new(return_type.clone(), move |frequencies| {
            let mut accumulator = factory.create_plain();
            let values = frequencies.iter().map(|&(value, _)| value.clone());
            accumulator.update_batch(&[ScalarValue::iter_to_array(values)?])?;
            accumulator.evaluate()
        }))
    }
}

impl AggregateUDFImpl for Statistic {
    fn name(&self) -> &str {
        self.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, argument_types: &[DataType]) -> Result<Vec<DataType>> {
        let expected_count = match self.formula {
            Formula::Sum | Formula::Mean => 1,
            Formula::MeanOfSums => 2,
            Formula::Moments(index) => FORMULAS[index].1,
        };
        if argument_types.len() != expected_count {
            return plan_err!("{} takes {expected_count} arguments", self.name);
        }
        let coerce = |data_type: &DataType| {
            let is_integer =
                data_type.is_integer() || matches!(data_type, DataType::Boolean | DataType::Null);
            match self.formula {
                Formula::Sum if is_integer => Ok(DataType::Int64),
                Formula::Sum if data_type.is_decimal() => Ok(data_type.clone()),
                Formula::Sum | Formula::Mean if is_interval(data_type) => Ok(data_type.clone()),
                _ if is_integer || data_type.is_numeric() => Ok(DataType::Float64),
                _ => plan_err!("{} takes numbers", self.name),
            }
        };
        argument_types.iter().map(coerce).collect()
    }

    fn return_type(&self, argument_types: &[DataType]) -> Result<DataType> {
        let coerced_types = self.coerce_types(argument_types)?;
        match find_builtin(self.formula, &coerced_types[0]) {
            Some(builtin) => builtin.return_type(&coerced_types),
            None => Ok(coerced_types[0].clone()),
        }
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        if let Some(builtin) = find_builtin(self.formula, args.return_type()) {
            return builtin.state_fields(args);
        }
        if args.is_distinct {
            return Ok(FrequencyAccumulator::get_state_fields(args.name, args.return_type()));
        }
        let state_type = self.create_factory(args.return_type()).get_state_type();
        Ok(vec![Arc::new(Field::new(format_state_name(args.name, "summary"), state_type, true))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match find_builtin(self.formula, args.return_type()) {
            Some(builtin) => builtin.accumulator(args),
            None if args.is_distinct => Ok(self.create_distinct_accumulator(args.return_type())),
            None => Ok(self.create_factory(args.return_type()).create_plain()),
        }
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match find_builtin(self.formula, args.return_type()) {
            Some(builtin) => builtin.create_sliding_accumulator(args),
            None if args.is_distinct => Ok(self.create_distinct_accumulator(args.return_type())),
            None => Ok(self.create_factory(args.return_type()).create_sliding()),
        }
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        match find_builtin(self.formula, args.return_type()) {
            Some(builtin) => builtin.groups_accumulator_supported(args),
            None => !args.is_distinct,
        }
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        match find_builtin(self.formula, args.return_type()) {
            Some(builtin) => builtin.create_groups_accumulator(args),
            None => Ok(self.create_factory(args.return_type()).create_grouped()),
        }
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}
