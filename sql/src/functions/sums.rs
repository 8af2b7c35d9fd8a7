//! Sums that do not depend on the order of their terms.

use bytemuck::{Pod, Zeroable};
use datafusion::arrow::datatypes::{Float64Type, Int64Type};

use super::accumulators::Summary;

/// The decimals of the fixed-point sum: the most that a stored column has.
const SCALE: usize = 18;
/// Distinct decimals with up to 15 digits parse to distinct floats.
const DIGITS_LIMIT: f64 = 1e15;
/// The largest integer below which every integer is a float.
const MAX_EXACT_INTEGER: u128 = 1 << 53;
/// Most data has at most this many decimals, so it is tried first.
const COMMON_SCALE: usize = 6;

const POWERS_OF_TEN: [i64; SCALE + 1] = {
    let (mut powers, mut exponent) = ([1; SCALE + 1], 1);
    while exponent <= SCALE {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A sum of floats. A float that a decimal of up to 15 digits parses to is added as that decimal,
/// exactly, so 0.1 + 0.2 is 0.3. Other floats are added with Neumaier's compensation.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DecimalSum {
    /// In units of `10^-SCALE`.
    fixed_point: i128,
    float: f64,
    compensation: f64,
    count: u64,
    padding: u64,
}

impl DecimalSum {
    #[inline]
    pub fn add_term(&mut self, term: f64, count: u64) {
        self.count += count;
        match convert_to_fixed_point(term) {
            Some(fixed_point) => self.add_fixed_point(fixed_point),
            None => self.add_float(term),
        }
    }

    pub fn get_sum(&self) -> Option<f64> {
        let residual = if self.float.is_finite() { self.compensation } else { 0.0 };
        let decimal = convert_decimal_to_float(self.fixed_point, SCALE);
        (self.count > 0).then_some(self.float + (decimal + residual))
    }

    /// Rounds once where it can, so that the mean of equal decimals is that decimal.
    pub fn get_mean(&self) -> Option<f64> {
        let divisor = u128::from(self.count) * POWERS_OF_TEN[COMMON_SCALE] as u128;
        match reduce_to_common_scale(self.fixed_point, SCALE) {
            Some(sum) if self.float == 0.0 && (1..MAX_EXACT_INTEGER).contains(&divisor) => {
                Some(sum / divisor as f64 + self.compensation / self.count as f64)
            }
            _ => Some(self.get_sum()? / self.count as f64),
        }
    }

    #[inline]
    fn add_fixed_point(&mut self, term: i128) {
        match self.fixed_point.checked_add(term) {
            Some(sum) => self.fixed_point = sum,
            None => self.add_float(convert_decimal_to_float(term, SCALE)),
        }
    }

    fn add_float(&mut self, term: f64) {
        let sum = self.float + term;
        let (larger, smaller) =
            if self.float.abs() >= term.abs() { (self.float, term) } else { (term, self.float) };
        self.compensation += (larger - sum) + smaller;
        self.float = sum;
    }
}

impl Summary for DecimalSum {
    type Input = Float64Type;

    #[inline]
    fn add(&mut self, term: f64, _: f64) {
        self.add_term(term, 1);
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.compensation += other.compensation;
        self.add_fixed_point(other.fixed_point);
        self.add_float(other.float);
    }
}

/// A sum of partial sums, each with the number of its terms as the second argument.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct SumOfSums(pub DecimalSum);

impl Summary for SumOfSums {
    type Input = Float64Type;

    fn add(&mut self, sum: f64, count: f64) {
        self.0.add_term(sum, count as u64);
    }

    fn merge(&mut self, other: &Self) {
        self.0.merge(&other.0);
    }
}

/// A sum of integers that cannot overflow before it is converted to 64 bits.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct IntegerSum {
    pub sum: i128,
    pub count: u128,
}

impl Summary for IntegerSum {
    type Input = Int64Type;

    #[inline]
    fn add(&mut self, term: i64, _: i64) {
        self.merge(&IntegerSum { sum: term.into(), count: 1 });
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.count += other.count;
    }
}

/// Returns the float nearest to `decimal / 10^scale`.
pub fn convert_decimal_to_float(decimal: i128, scale: usize) -> f64 {
    if scale <= SCALE && decimal.unsigned_abs() < MAX_EXACT_INTEGER {
        return decimal as f64 / POWERS_OF_TEN[scale] as f64;
    }
    match reduce_to_common_scale(decimal, scale) {
        Some(reduced) => reduced / POWERS_OF_TEN[COMMON_SCALE] as f64,
        None => format!("{decimal}e-{scale}").parse().expect("the text is a number"),
    }
}

/// Returns `decimal` in units of `10^-COMMON_SCALE`, if a float holds that exactly.
fn reduce_to_common_scale(decimal: i128, scale: usize) -> Option<f64> {
    let divisor = i128::from(*POWERS_OF_TEN.get(scale.checked_sub(COMMON_SCALE)?)?);
    let reduced = decimal / divisor;
    (reduced * divisor == decimal && reduced.unsigned_abs() < MAX_EXACT_INTEGER)
        .then_some(reduced as i64 as f64)
}

/// Returns the decimal of up to 15 digits that parses to `float`, in units of `10^-SCALE`.
#[inline]
fn convert_to_fixed_point(float: f64) -> Option<i128> {
    let fits = |scale: usize| float.abs() * (POWERS_OF_TEN[scale] as f64) < DIGITS_LIMIT;
    let convert = |scale: usize| {
        let power = POWERS_OF_TEN[scale] as f64;
        let digits = (float * power + 0.5_f64.copysign(float)) as i64;
        (digits as f64 / power == float)
            .then(|| i128::from(digits) * i128::from(POWERS_OF_TEN[SCALE - scale]))
    };
    let common = if fits(COMMON_SCALE) { convert(COMMON_SCALE) } else { None };
    common.or_else(|| convert((0..=SCALE).rfind(|&scale| fits(scale))?))
}
