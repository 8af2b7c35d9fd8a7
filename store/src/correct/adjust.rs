//! Exact scale and offset adjustments.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::{Error, Function, Kind, NULL, Result, Schema, Value, cell_to_float, float_to_cell};

/// An exact number such as `0.1`, `-32` or `5/9`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ratio {
    numerator: i128,
    /// Above zero.
    denominator: i128,
}

impl Ratio {
    /// The offset that changes nothing.
    pub const ZERO: Ratio = Ratio { numerator: 0, denominator: 1 };
    /// The scale that changes nothing.
    pub const ONE: Ratio = Ratio { numerator: 1, denominator: 1 };

    /// `numerator/denominator`, as the corrections table stores it.
    pub(super) fn to_fraction(self) -> String {
        format!("{}/{}", self.numerator, self.denominator)
    }

    pub(super) fn from_fraction(text: &str) -> Option<Ratio> {
        let (numerator, denominator) = text.split_once('/')?;
        let (numerator, denominator) = (numerator.parse().ok()?, denominator.parse().ok()?);
        (denominator > 0).then_some(Ratio { numerator, denominator })
    }

    /// Whether both are the same number, such as `0.10` and `1/10`.
    fn has_value_of(self, other: Ratio) -> bool {
        let product = self.numerator.checked_mul(other.denominator);
        self == other
            || product.is_some() && product == other.numerator.checked_mul(self.denominator)
    }

    fn from_decimal(text: &str) -> Option<Ratio> {
        let (digits, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let scale = u8::try_from(decimals).ok()?;
        let Value::Number(cell) = Kind::Decimal { scale }.parse(digits).ok()? else { return None };
        let exponent = i32::from(exponent.parse::<i8>().ok()?) - i32::from(scale);
        let power = |exponent: i32| 10_i128.checked_pow(exponent.max(0).unsigned_abs());
        let numerator = i128::from(cell).checked_mul(power(exponent)?)?;
        Some(Ratio { numerator, denominator: power(-exponent)? })
    }
}

impl FromStr for Ratio {
    type Err = Error;

    fn from_str(text: &str) -> Result<Ratio> {
        let parse = || {
            let (dividend, divisor) = text.split_once('/').unwrap_or((text, "1"));
            let (dividend, divisor) =
                (Ratio::from_decimal(dividend)?, Ratio::from_decimal(divisor)?);
            let numerator = dividend.numerator.checked_mul(divisor.denominator)?;
            let denominator = dividend.denominator.checked_mul(divisor.numerator)?;
            (denominator > 0).then_some(Ratio { numerator, denominator })
        };
        parse().ok_or_else(|| Error::invalid_value(text, "a number such as 0.1, -32 or 5/9"))
    }
}

/// Turns each value into `value * scale + offset`, in real units, rounded half away from zero to
/// its column's precision. NULL and a series' excluded value are unchanged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Adjustment {
    /// The factor.
    pub scale: Ratio,
    /// What is added after that.
    pub offset: Ratio,
    /// The columns to change. With none, they are a series, such as the hours of a day, with its
    /// extremes, or else the column called `value`.
    pub columns: Vec<usize>,
}

impl Adjustment {
    /// Whether both have the same scale and offset.
    pub(super) fn has_formula_of(&self, other: &Adjustment) -> bool {
        self.scale.has_value_of(other.scale) && self.offset.has_value_of(other.offset)
    }

    /// The columns that it changes in a table of this schema.
    pub(crate) fn resolve_columns(&self, schema: &Schema) -> Result<Vec<usize>> {
        let all = schema.columns();
        let is_number = |&index: &usize| {
            index >= schema.key_len() && !all[index].is_computed() && all[index].kind.is_number()
        };
        let mut columns = self.columns.clone();
        if columns.is_empty() {
            for (index, rule) in
                all.iter().enumerate().filter_map(|(i, c)| Some((i, c.derived.as_ref()?)))
            {
                columns.extend(
                    rule.inputs.clone().chain((!rule.function.is_exact()).then_some(index)),
                );
            }
            columns.sort_unstable();
            columns.dedup();
        }
        if columns.is_empty() {
            columns.extend(schema.column("value").ok());
        }
        if columns.is_empty() || !columns.iter().all(|index| *index < all.len() && is_number(index))
        {
            let names: Vec<_> =
                (0..all.len()).filter(is_number).map(|i| all[i].name.as_str()).collect();
            return Err(Error::InvalidRequest(match names.is_empty() {
                true => "the table has no column of numbers to scale or offset".to_owned(),
                false => {
                    format!("name the columns to scale or offset, among: {}", names.join(", "))
                }
            }));
        }
        Ok(columns)
    }

    /// The cells of `row` that change, among `columns`.
    pub(crate) fn compute_cells(
        &self,
        schema: &Schema,
        columns: &[usize],
        row: &[Value],
    ) -> Result<BTreeMap<usize, Value<'static>>> {
        let rules = || schema.columns().iter().filter_map(|column| column.derived.as_ref());
        let mut cells = BTreeMap::new();
        for &index in columns {
            let column = &schema.columns()[index];
            let cell = row[self.find_source_column(schema, columns, index)].cell();
            let excluded =
                rules().find(|rule| rule.inputs.contains(&index)).and_then(|r| r.excluded);
            if cell == NULL || Some(cell) == excluded {
                continue;
            }
            let new = self.apply(column.kind, cell).filter(|&new| Some(new) != excluded);
            let new = new.ok_or_else(|| {
                let (name, value) = (&column.name, column.kind.format(&Value::Number(cell)));
                Error::InvalidRequest(format!(
                    "{name} cannot represent the adjusted value of {value}"
                ))
            })?;
            // An omitted extreme would be recomputed from its inputs.
            if new != row[index].cell() || column.derived.is_some() {
                cells.insert(index, Value::Number(new));
            }
        }
        Ok(cells)
    }

    /// The column whose value goes to `index`. A negative scale swaps the extremes.
    fn find_source_column(&self, schema: &Schema, columns: &[usize], index: usize) -> usize {
        let rule = |index: usize| schema.columns()[index].derived.as_ref();
        let Some(own) = rule(index).filter(|_| self.scale.numerator < 0) else { return index };
        let opposite =
            if own.function == Function::Lowest { Function::Highest } else { Function::Lowest };
        let is_opposite = |&other: &usize| {
            rule(other)
                .is_some_and(|other| other.inputs == own.inputs && other.function == opposite)
        };
        columns.iter().copied().find(is_opposite).unwrap_or(index)
    }

    fn apply(&self, kind: Kind, cell: i64) -> Option<i64> {
        let Adjustment { scale, offset, .. } = self;
        let Some(decimals) = kind.scale() else {
            let value = cell_to_float(cell) * scale.numerator as f64 / scale.denominator as f64;
            let value = value + offset.numerator as f64 / offset.denominator as f64;
            // An infinite input may give an infinite result.
            let is_kept = value.is_infinite() && cell_to_float(cell).is_infinite();
            return (value.is_finite() || is_kept).then(|| float_to_cell(value));
        };
        let product = |factors: [i128; 3]| factors.into_iter().try_fold(1, i128::checked_mul);
        let scaled = product([cell.into(), scale.numerator, offset.denominator])?;
        let shift = product([10_i128.pow(decimals.into()), offset.numerator, scale.denominator])?;
        let (dividend, divisor) =
            (scaled.checked_add(shift)?, scale.denominator.checked_mul(offset.denominator)?);
        let rounded =
            dividend.checked_abs()?.checked_add(divisor / 2)? / divisor * dividend.signum();
        i64::try_from(rounded).ok().filter(|&cell| cell != NULL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_exact_and_round_half_away_from_zero() {
        let tenths = Kind::Decimal { scale: 1 };
        let adjust = |value: &str, scale: &str, offset: &str| {
            let (scale, offset) = (scale.parse().unwrap(), offset.parse().unwrap());
            let cell = tenths.parse(value).unwrap().cell();
            let cell = Adjustment { scale, offset, columns: Vec::new() }.apply(tenths, cell);
            cell.map(|cell| tenths.format(&cell.into()))
        };
        assert_eq!(adjust("2.5", "0.1", "0").unwrap(), "0.3");
        assert_eq!(adjust("-2.5", "1e-1", "0").unwrap(), "-0.3");
        assert_eq!(adjust("2.4", "1/10", "0").unwrap(), "0.2");
        // In floats, 4.5 * 0.7 is a little below 3.15.
        assert_eq!(adjust("4.5", "0.7", "0").unwrap(), "3.2");
        assert_eq!(adjust("212", "5/9", "-160/9").unwrap(), "100.0");
        assert_eq!(adjust("0", "1", "-.05").unwrap(), "-0.1");
        assert_eq!(adjust("5", "1e30", "0"), None);
        for bad in ["", "ten", "1/0", "1/-2", "1,5", "NaN", "1e99", "1/2/3"] {
            assert!(bad.parse::<Ratio>().is_err(), "{bad}");
        }
    }
}
