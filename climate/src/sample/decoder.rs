//! Converts stored cells to values in the requested unit.

use daybook_store::{Kind, NULL};

use super::units::UnitConversion;

/// The cells whose converted values are tabulated. They cover air temperatures and most daily
/// amounts in tenths.
pub(super) const TABULATED_CELLS: std::ops::Range<i64> = -1000..2000;

#[derive(Debug)]
pub(crate) struct Decoder {
    pub kind: Kind,
    conversion: UnitConversion,
    /// The values of [`TABULATED_CELLS`]. Empty if there is no conversion.
    table: Vec<f64>,
}

impl Decoder {
    pub fn new(kind: Kind, conversion: UnitConversion) -> Self {
        let mut decoder = Decoder { kind, conversion, table: Vec::new() };
        if conversion != UnitConversion::IDENTITY && kind.scale().is_some() {
            decoder.table = TABULATED_CELLS.map(|cell| decoder.convert(cell)).collect();
        }
        decoder
    }

    /// Returns a function that converts a cell, and maps NULL and non-finite floats to NaN.
    #[inline]
    pub fn make_function(&self) -> impl Fn(i64) -> f64 + Copy {
        let scale_factor = self.kind.scale().map(|scale| 10_f64.powi(scale.into()));
        let plain_scale_factor = scale_factor.filter(|_| self.table.is_empty());
        move |cell| match plain_scale_factor {
            _ if cell == NULL => f64::NAN,
            Some(scale_factor) => cell as f64 / scale_factor,
            None => match self.table.get(cell.wrapping_sub(TABULATED_CELLS.start) as usize) {
                Some(&value) => value,
                None => self.convert(cell),
            },
        }
    }

    fn convert(&self, cell: i64) -> f64 {
        let value = self.kind.to_f64(cell);
        match self.kind.scale() {
            Some(scale) => self.conversion.apply_to_rounded(value, 0.1_f64.powi(scale.into())),
            None if value.is_finite() => self.conversion.apply(value),
            None => f64::NAN,
        }
    }
}
