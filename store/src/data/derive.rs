//! Columns that are derived from other columns.

use std::ops::Range;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::{Kind, NULL, float_to_cell};

/// The aggregate function of a derived column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Function {
    /// The inputs' mean, as a float.
    Mean,
    /// Their median, as a decimal with one more digit than they have.
    Median,
    /// The number of non-NULL inputs, the excluded value included, as an integer.
    Count,
    /// A lower bound that started as the least of a larger set, such as every report of a day.
    Lowest,
    /// The corresponding upper bound.
    Highest,
    /// The inputs' sum, in their own type.
    Sum,
    /// The direction of the sum of unit vectors, from whole degrees to tenths above 0 and up to 360.
    CircularMean,
}

/// The sine and the cosine of each whole degree.
static UNIT_VECTORS: LazyLock<[(f64, f64); 360]> =
    LazyLock::new(|| std::array::from_fn(|degrees| (degrees as f64).to_radians().sin_cos()));

impl Function {
    /// Whether the inputs alone decide the result, so that it is never stored.
    pub fn is_exact(self) -> bool {
        !matches!(self, Function::Lowest | Function::Highest)
    }
}

/// How a column is derived from a range of preceding integer or decimal columns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Derivation {
    /// The aggregate function.
    pub function: Function,
    /// The indexes of the input columns, which are all of one kind.
    pub inputs: Range<usize>,
    /// A sentinel value, such as an unlimited ceiling. Only `Count` includes it.
    pub excluded: Option<i64>,
}

impl Derivation {
    /// Whether `cell` is included in the statistics.
    #[inline]
    pub fn counts(&self, cell: i64) -> bool {
        cell != NULL && Some(cell) != self.excluded
    }

    /// The function of each row of `inputs`, whose kind is `kind`.
    pub(crate) fn compute(&self, kind: Kind, inputs: &[&[i64]]) -> Vec<i64> {
        let mut buffer = Vec::with_capacity(inputs.len());
        let compute_one = |row: usize| {
            let cells = inputs.iter().map(|column| column[row]);
            self.compute_row(kind, cells, &mut buffer)
        };
        (0..inputs[0].len()).map(compute_one).collect()
    }

    #[inline]
    pub(super) fn compute_row(
        &self,
        kind: Kind,
        cells: impl Iterator<Item = i64>,
        buffer: &mut Vec<i64>,
    ) -> i64 {
        let is_counted = |cell: &i64| self.counts(*cell);
        let result = match self.function {
            Function::Count => Some(cells.filter(|&cell| cell != NULL).count() as i64),
            Function::Lowest => cells.filter(is_counted).min(),
            Function::Highest => cells.filter(is_counted).max(),
            Function::Sum => {
                let sum = cells.filter(is_counted).map(i128::from).reduce(|sum, cell| sum + cell);
                sum.map(|sum| sum.clamp((NULL + 1).into(), i64::MAX.into()) as i64)
            }
            Function::CircularMean => {
                let vectors = &*UNIT_VECTORS;
                let (east, north) = (cells.filter(is_counted))
                    .map(|cell| vectors[cell.rem_euclid(360) as usize])
                    .fold((0.0, 0.0), |sum, vector| (sum.0 + vector.0, sum.1 + vector.1));
                let tenths = (f64::atan2(east, north).to_degrees() * 10.0).round() as i64;
                (east.hypot(north) >= 1e-9).then(|| (tenths - 1).rem_euclid(3600) + 1)
            }
            Function::Mean => {
                let add = |(sum, count), cell| (sum + cell as f64, count + 1.0);
                let (sum, count) = cells.filter(is_counted).fold((0.0, 0.0), add);
                let unit = 10_i64.pow(kind.scale().unwrap_or(0).into()) as f64;
                // One division, so that the result is the float nearest to the true mean.
                (count > 0.0).then(|| float_to_cell(sum / (count * unit)))
            }
            Function::Median => {
                buffer.clear();
                buffer.extend(cells.filter(is_counted));
                buffer.sort_unstable();
                buffer.get(buffer.len() / 2).map(|&upper| {
                    let sum = upper.saturating_add(buffer[(buffer.len() - 1) / 2]);
                    sum.saturating_mul(5).max(NULL + 1)
                })
            }
        };
        result.unwrap_or(NULL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sum_and_circular_mean_skip_nulls() {
        let compute = |function, cells: &[i64]| {
            let rule = Derivation { function, inputs: 0..cells.len(), excluded: None };
            rule.compute_row(Kind::Integer, cells.iter().copied(), &mut Vec::new())
        };
        assert_eq!(compute(Function::Sum, &[3, NULL, 4]), 7);
        assert_eq!(compute(Function::Sum, &[NULL]), NULL);
        assert_eq!(compute(Function::Sum, &[i64::MAX, 1]), i64::MAX);
        assert_eq!(compute(Function::CircularMean, &[350, NULL, 10]), 3600);
        assert_eq!(compute(Function::CircularMean, &[360, 271]), 3155);
        assert_eq!(compute(Function::CircularMean, &[90, 270]), NULL);
        assert_eq!(compute(Function::CircularMean, &[NULL]), NULL);
    }
}
