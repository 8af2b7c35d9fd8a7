//! `spec/identity.md`, "Cells" and "Schemas": cell semantics and computed columns.

use chrono::DateTime;

use super::node::{NULL, Row, Value};
use super::records::{Day, Derived, Function, Kind, Schema};

/// The expected value of a CSV field. Floats are compared by value, not by formatting.
#[derive(Debug)]
pub enum ExpectedField {
    Text(String),
    Float(f64),
}

impl PartialEq<String> for ExpectedField {
    fn eq(&self, field: &String) -> bool {
        match self {
            Self::Text(text) => text == field,
            Self::Float(float) => {
                field.parse().is_ok_and(|it: f64| it.to_bits() == float.to_bits())
            }
        }
    }
}

impl Schema {
    /// Formats a stored row and its computed columns, in real units.
    pub fn format_row(&self, stored: &Row) -> Vec<ExpectedField> {
        let (mut stored, mut row) = (stored.iter().cloned(), Row::new());
        for column in &self.columns {
            row.push(match column.computed() {
                Some(derived) => Value::Cell(self.compute(derived, &row)),
                None => stored.next().unwrap(),
            });
        }
        row.iter()
            .zip(&self.columns)
            .map(|(value, column)| format_value(value, column.kind))
            .collect()
    }

    fn compute(&self, derived: &Derived, row: &Row) -> i64 {
        let inputs = row[derived.inputs.clone()].iter().map(Value::cell).filter(|&it| it != NULL);
        let mut valid_inputs =
            Vec::from_iter(inputs.clone().filter(|&it| Some(it) != derived.excluded));
        let count = valid_inputs.len();
        match derived.function {
            Function::Count => inputs.count() as i64,
            _ if count == 0 => NULL,
            Function::Sum => saturate(valid_inputs.iter().copied().map(i128::from).sum()),
            Function::CircularMean => {
                let angles =
                    || valid_inputs.iter().map(|&cell| (cell.rem_euclid(360) as f64).to_radians());
                let east: f64 = angles().map(f64::sin).sum();
                let north: f64 = angles().map(f64::cos).sum();
                match (east.atan2(north).to_degrees() * 10.0).round() as i64 {
                    _ if east.hypot(north) < 1e-9 => NULL,
                    tenths @ 1.. => tenths,
                    tenths => tenths + 3600,
                }
            }
            Function::Mean => {
                let scale = match self.columns[derived.inputs.start].kind {
                    Kind::Decimal(scale) => scale,
                    _ => 0,
                };
                let sum = valid_inputs.iter().fold(0.0, |sum, &cell| sum + cell as f64);
                let mean = sum / (count as f64 * 10_u64.pow(scale.into()) as f64);
                flip_negative(mean.to_bits().cast_signed())
            }
            _ => {
                valid_inputs.sort_unstable();
                saturate(
                    5 * (i128::from(valid_inputs[(count - 1) / 2])
                        + i128::from(valid_inputs[count / 2])),
                )
            }
        }
    }
}

fn saturate(number: i128) -> i64 {
    number.clamp((-i64::MAX).into(), i64::MAX.into()) as i64
}

/// Converts between a float's bits and its cell, in either direction.
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

pub fn format_day(day: Day) -> String {
    DateTime::from_timestamp(day * 86_400, 0).unwrap().date_naive().to_string()
}

fn format_value(value: &Value, kind: Kind) -> ExpectedField {
    ExpectedField::Text(match (value, kind) {
        (Value::Text(text), _) => text.to_string(),
        (Value::Cell(NULL), _) => String::new(),
        (&Value::Cell(cell), Kind::Text | Kind::Integer) => cell.to_string(),
        (&Value::Cell(cell), Kind::Decimal(scale)) => {
            return ExpectedField::Float(format!("{cell}e-{scale}").parse().unwrap());
        }
        (&Value::Cell(cell), Kind::Float) => {
            return ExpectedField::Float(f64::from_bits(flip_negative(cell).cast_unsigned()));
        }
        (&Value::Cell(cell), Kind::Boolean) => ["false", "true"][cell as usize].to_owned(),
        (&Value::Cell(cell), Kind::Date) => format_day(cell),
        (&Value::Cell(cell), Kind::Timestamp) => {
            DateTime::from_timestamp_micros(cell).unwrap().format("%FT%T%.fZ").to_string()
        }
    })
}
