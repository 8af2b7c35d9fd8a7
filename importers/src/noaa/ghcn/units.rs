//! The units of a table's values, which users and NOAA's ordering services may have converted.

use super::Element;
use super::observation::{MISSING, VALUES, parse_value};
use crate::ingest::csv::{Cells, Layout, NumberParser};
use crate::ingest::error::quote_bytes;
use crate::ingest::input::lines;
use crate::{Cause, FileUnits};

/// Why a file is rejected if its units are neither certain nor given.
pub(crate) const UNCERTAIN_UNITS: &str = "the file does not say whether its values are NOAA's \
    tenths, in mm and °C, or in inches and °F";

/// The number of rows that are examined for signs of their units.
pub(super) const SAMPLE_ROWS: usize = 200;

/// What the layout and the first rows of a file show about its units.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnitEvidence {
    /// It is as NOAA publishes it.
    Raw,
    /// It has the columns of NOAA's files and whole numbers, but another program has saved it.
    ProbablyRaw,
    Uncertain,
}

impl UnitEvidence {
    /// The units to read the file in, given those that the user has `requested`.
    pub fn resolve_units(self, requested: Option<FileUnits>) -> Result<FileUnits, Cause> {
        match (self, requested) {
            (UnitEvidence::Uncertain, None) => Err(UNCERTAIN_UNITS.into()),
            (UnitEvidence::Raw, Some(FileUnits::Metric | FileUnits::Us)) => {
                Err("the file is in NOAA's raw units, not in the units given".into())
            }
            (_, requested) => Ok(requested.unwrap_or(FileUnits::Raw)),
        }
    }
}

/// Whether several values in `columns` have a fraction. A single one is a malformed line.
pub(super) fn has_fractions(
    body: &[u8],
    layout: &Layout,
    numbers: NumberParser,
    columns: &[usize],
) -> bool {
    let (mut cells, mut fraction_count) = (Cells::default(), 0);
    for (_, line) in lines(body).take(SAMPLE_ROWS) {
        if layout.split(line, &mut cells) == Ok(true) {
            let values = columns.iter().map(|&column| numbers.parse_float(cells.get(column)));
            fraction_count +=
                values.flatten().flatten().filter(|value| value.fract() != 0.0).count();
        }
    }
    fraction_count > 1
}

/// Parses the values of one file into NOAA's integers.
#[derive(Clone, Copy)]
pub(super) struct ValueParser {
    pub numbers: NumberParser,
    pub units: FileUnits,
}

impl ValueParser {
    /// The value of `element` in `cell`, or [`MISSING`].
    pub fn parse(self, element: Element, cell: &[u8]) -> Result<i32, Cause> {
        if self.units == FileUnits::Raw {
            return parse_value(self.numbers, cell);
        }
        let (scale, Some(unit)) = element.scale_and_unit() else {
            return parse_value(self.numbers, cell);
        };
        let number =
            self.numbers.parse_float(cell).map_err(|cause| format!("the value {cause}"))?;
        let Some(number) = number.filter(|&number| number != f64::from(MISSING)) else {
            return Ok(MISSING);
        };
        if matches!(element.as_str(), "ADPT" | "AWBT" | "ASLP" | "ASTP") {
            return Err(format!(
                "NOAA does not document the unit of {element} in a converted file; remove that \
                 element, or import the station's file in raw units"
            ));
        }
        let metric = match (self.units, unit) {
            (FileUnits::Us, "°C") => (number - 32.0) / 1.8,
            (FileUnits::Us, "mm") => number * 25.4,
            (FileUnits::Us, "cm") => number * 2.54,
            (FileUnits::Us, "km") => number * 1.609_344,
            (FileUnits::Us, "m/s") => number * 0.447_04,
            _ => number,
        };
        let value = (metric * 10_f64.powi(scale.into())).round() as i32;
        // The lowest value of the range is the missing-value marker.
        match VALUES.contains(&value) && value != MISSING {
            true => Ok(value),
            false => Err(format!("the value {} is out of range for {element}", quote_bytes(cell))),
        }
    }
}
