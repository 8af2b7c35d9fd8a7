//! Aggregates of the number of occurrences of each value: `mode`, `quantile_disc`, and the value
//! of a scalar subquery.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ReversedUDAF, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;

/// The value of the only row, NULL without rows, and an error with several.
pub const SINGLE_VALUE: &str = "single value";
/// `mode(value [, is_descending])`. Of equally frequent values, the first in order is returned.
const MODE: &str = "mode";
/// `quantile_disc(value, fraction [, is_descending])`.
const QUANTILE: &str = "quantile_disc";

pub fn create_functions() -> impl Iterator<Item = AggregateUDF> {
    [SINGLE_VALUE, MODE, QUANTILE].into_iter().map(|name| {
        FrequencyFunction { name, signature: Signature::user_defined(Volatility::Immutable) }.into()
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct FrequencyFunction {
    name: &'static str,
    signature: Signature,
}

impl AggregateUDFImpl for FrequencyFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, argument_types: &[DataType]) -> Result<Vec<DataType>> {
        match (self.name, argument_types) {
            (SINGLE_VALUE | MODE, [_]) | (MODE, [_, DataType::Boolean]) => {
                Ok(argument_types.to_vec())
            }
            (QUANTILE, [_, fraction] | [_, fraction, DataType::Boolean])
                if fraction.is_numeric() =>
            {
                let mut coerced_types = argument_types.to_vec();
                coerced_types[1] = DataType::Float64;
                Ok(coerced_types)
            }
            _ => plan_err!("wrong arguments for {}", self.name),
        }
    }

    fn return_type(&self, argument_types: &[DataType]) -> Result<DataType> {
        Ok(argument_types[0].clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(FrequencyAccumulator::get_state_fields(args.name, args.return_type()))
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let (mut fraction, mut is_descending) = (0.0, false);
        for option in &args.exprs[1..] {
            match option.downcast_ref::<Literal>().map(Literal::value) {
                Some(&ScalarValue::Float64(Some(value @ 0.0..=1.0))) => fraction = value,
                Some(&ScalarValue::Boolean(Some(value))) => is_descending = value,
                _ => {
                    return plan_err!(
                        "the fraction of a percentile must be a constant from 0 to 1"
                    );
                }
            }
        }
        let (name, is_distinct) = (self.name, args.is_distinct);
        let mut accumulator =
            FrequencyAccumulator::new(args.return_type().clone(), move |frequencies| {
                if is_descending {
                    frequencies.reverse();
                }
                if is_distinct {
                    frequencies.iter_mut().for_each(|(_, count)| *count = 1);
                }
                let index = match (name, &*frequencies) {
                    (MODE, _) => {
                        (0..frequencies.len()).rev().max_by_key(|&index| frequencies[index].1)
                    }
                    (QUANTILE, _) => find_quantile(frequencies, fraction),
                    (_, [(_, 1)]) => Some(0),
                    _ => return exec_err!("a scalar subquery returned more than one row"),
                };
                Ok(frequencies[index.unwrap_or_default()].0.clone())
            });
        accumulator.counts_nulls = name == SINGLE_VALUE;
        Ok(Box::new(accumulator))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}

/// Returns the index of the first value whose cumulative share reaches `fraction`.
fn find_quantile(frequencies: &[Frequency], fraction: f64) -> Option<usize> {
    let total_count: i64 = frequencies.iter().map(|(_, count)| count).sum();
    let mut cumulative_count = 0;
    frequencies.iter().position(|(_, count)| {
        cumulative_count += count;
        // 7 / 100 is the float 0.07, but 0.07 * 100 is more than 7.
        cumulative_count as f64 / total_count as f64 >= fraction
    })
}

/// A value and its number of occurrences.
type Frequency<'a> = (&'a ScalarValue, i64);
type Finalizer = Box<dyn Fn(&mut [Frequency]) -> Result<ScalarValue> + Send + Sync>;

pub struct FrequencyAccumulator {
    data_type: DataType,
    counts: HashMap<ScalarValue, i64>,
    counts_nulls: bool,
    /// The bytes that the keys of `counts` own on the heap.
    heap_size: usize,
    finalize: Finalizer,
}

impl FrequencyAccumulator {
    /// `finalize` gets the frequencies in ascending order of value, and never none.
    pub fn new(
        data_type: DataType,
        finalize: impl Fn(&mut [Frequency]) -> Result<ScalarValue> + Send + Sync + 'static,
    ) -> Self {
        let (counts, finalize) = (HashMap::new(), Box::new(finalize));
        FrequencyAccumulator { data_type, counts, counts_nulls: false, heap_size: 0, finalize }
    }

    pub fn get_state_fields(name: &str, data_type: &DataType) -> Vec<FieldRef> {
        let create_field = |(state_name, item_type)| {
            let item = Field::new_list_field(item_type, true);
            Arc::new(Field::new_list(format_state_name(name, state_name), item, true))
        };
        [("values", data_type.clone()), ("counts", DataType::Int64)].map(create_field).into()
    }

    fn add_counts(&mut self, values: &ArrayRef, get_count: impl Fn(usize) -> i64) -> Result<()> {
        for row in 0..values.len() {
            let value = match ScalarValue::try_from_array(values, row)? {
                value if value.is_null() && !self.counts_nulls => continue,
                // Adding zero turns -0 into +0.
                ScalarValue::Float64(Some(float)) => ScalarValue::from(float + 0.0),
                value => value,
            };
            let heap_size = value.size() - size_of::<ScalarValue>();
            match self.counts.entry(value) {
                Entry::Vacant(entry) => {
                    entry.insert(get_count(row));
                    self.heap_size += heap_size;
                }
                Entry::Occupied(entry) if entry.get() + get_count(row) == 0 => {
                    entry.remove();
                    self.heap_size = self.heap_size.saturating_sub(heap_size);
                }
                Entry::Occupied(mut entry) => *entry.get_mut() += get_count(row),
            }
        }
        Ok(())
    }
}

impl fmt::Debug for FrequencyAccumulator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts.fmt(formatter)
    }
}

impl Accumulator for FrequencyAccumulator {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.add_counts(&arguments[0], |_| 1)
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.add_counts(&arguments[0], |_| -1)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        if self.counts.is_empty() {
            return ScalarValue::try_from(&self.data_type);
        }
        let mut frequencies: Vec<_> =
            self.counts.iter().map(|(value, &count)| (value, count)).collect();
        frequencies.sort_unstable_by(|(a, _), (b, _)| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        (self.finalize)(&mut frequencies)
    }

    fn size(&self) -> usize {
        size_of_val(self)
            + self.counts.capacity() * size_of::<(ScalarValue, i64)>()
            + self.heap_size
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let (values, counts): (Vec<_>, Vec<_>) = self
            .counts
            .iter()
            .map(|(value, &count)| (value.clone(), ScalarValue::from(count)))
            .unzip();
        Ok(vec![
            ScalarValue::List(ScalarValue::new_list_nullable(&values, &self.data_type)),
            ScalarValue::List(ScalarValue::new_list_nullable(&counts, &DataType::Int64)),
        ])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let [value_lists, count_lists] = [0, 1].map(|index| states[index].as_list::<i32>().iter());
        for (values, counts) in value_lists.flatten().zip(count_lists.flatten()) {
            self.add_counts(&values, |row| counts.as_primitive::<Int64Type>().value(row))?;
        }
        Ok(())
    }
}
