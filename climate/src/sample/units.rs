//! Units, and conversions between them.

use std::fmt;
use std::str::FromStr;

use crate::validation::parse_choice;
use crate::{Error, Result};

/// The unit system of a result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Units {
    /// As stored, which for NOAA's tables is metric.
    #[default]
    Metric,
    /// °F, inches, feet, miles, miles per hour and inches of mercury.
    Us,
}

impl FromStr for Units {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(text, &[(Self::Metric, &["metric", "si"]), (Self::Us, &["us", "imperial"])])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Dimension {
    Temperature,
    Length,
    Speed,
    Pressure,
}

/// A unit that can be converted to the others of its dimension.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Unit {
    /// The display name, the UDUNITS name, and any other accepted names.
    names: &'static [&'static str],
    dimension: Dimension,
    /// Relative to the other units of the dimension.
    size: f64,
    /// For a temperature, the value at 0 °C.
    zero: f64,
    /// The unit to convert to for [`Units::Us`].
    us_name: Option<&'static str>,
}

const UNITS: [Unit; 15] = {
    use Dimension::{Length, Pressure, Speed};
    [
        Unit::CELSIUS,
        Unit {
            names: &["°F", "degF", "F"], size: 5.0, zero: 32.0, us_name: None, ..Unit::CELSIUS
        },
        Unit { names: &["K", "K"], zero: 273.15, ..Unit::CELSIUS },
        Unit::MILLIMETER,
        Unit::new(&["cm", "cm"], Length, 10.0, Some("in")),
        Unit::new(&["m", "m"], Length, 1e3, Some("ft")),
        Unit::new(&["km", "km"], Length, 1e6, Some("mi")),
        Unit::new(&["in", "inch", "inches"], Length, 25.4, None),
        Unit::new(&["ft", "ft", "feet"], Length, 304.8, None),
        Unit::new(&["mi", "mile", "miles"], Length, 1_609_344.0, None),
        Unit::new(&["m/s", "m s-1"], Speed, 3600.0, Some("mph")),
        Unit::new(&["km/h", "km h-1"], Speed, 1000.0, Some("mph")),
        Unit::new(&["mph", "mile h-1"], Speed, 1609.344, None),
        Unit::new(&["hPa", "hPa"], Pressure, 1.0, Some("inHg")),
        Unit::new(&["inHg", "inch_Hg"], Pressure, 33.863_89, None),
    ]
};

impl Unit {
    pub const CELSIUS: Unit =
        Unit::new(&["°C", "degC", "C"], Dimension::Temperature, 9.0, Some("°F"));
    pub const MILLIMETER: Unit = Unit::new(&["mm", "mm"], Dimension::Length, 1.0, Some("in"));

    const fn new(
        names: &'static [&'static str],
        dimension: Dimension,
        size: f64,
        us_name: Option<&'static str>,
    ) -> Unit {
        Unit { names, dimension, size, zero: 0.0, us_name }
    }

    /// Returns the unit called `name`, ignoring case.
    pub fn find(name: &str) -> Option<Unit> {
        let is_match = |unit: &Unit| unit.names.iter().any(|own| own.eq_ignore_ascii_case(name));
        UNITS.into_iter().find(is_match)
    }

    /// Like [`Unit::find`], with an error that lists the units.
    pub fn parse(name: &str) -> Result<Unit> {
        Unit::find(name.trim()).ok_or_else(|| {
            let names = UNITS.map(Unit::name).join(", ");
            Error::InvalidArgument(format!("{name:?} is not one of the units {names}"))
        })
    }

    pub fn name(self) -> &'static str {
        self.names[0]
    }

    pub fn udunits_name(self) -> &'static str {
        self.names[1]
    }

    /// Returns the US unit for values of `table`, or `None` if this unit is one.
    pub fn to_us(self, table: &str) -> Option<Unit> {
        Unit::find(if table == "visibility" && self.name() == "m" { "mi" } else { self.us_name? })
    }

    /// Returns `None` if `target` has another dimension.
    pub fn get_conversion(self, target: Unit) -> Option<UnitConversion> {
        let factor = self.size / target.size;
        (self.dimension == target.dimension).then_some(UnitConversion {
            factor,
            offset: target.zero - self.zero * factor,
            is_metric_to_us: self.us_name.is_some() && target.us_name.is_none(),
        })
    }
}

/// An affine unit conversion. It is applied when values are read, so differences such as anomalies
/// and trends need no separate conversion.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct UnitConversion {
    factor: f64,
    offset: f64,
    is_metric_to_us: bool,
}

impl UnitConversion {
    pub const IDENTITY: Self = Self { factor: 1.0, offset: 0.0, is_metric_to_us: false };

    #[inline]
    pub fn apply(self, value: f64) -> f64 {
        value * self.factor + self.offset
    }

    /// Converts a `value` that was rounded to a multiple of `resolution`. In a US unit, the result
    /// is the number with the fewest decimals that rounds to `value` again: 32.2 °C is 90 °F.
    pub fn apply_to_rounded(self, value: f64, resolution: f64) -> f64 {
        let exact = self.apply(value);
        if !self.is_metric_to_us {
            return exact;
        }
        let tolerance = resolution * self.factor / 2.0;
        // Halves round away from zero: 0.25 in is 6.4 mm, and not 6.3.
        let center = exact - (tolerance * 1e-6).copysign(value);
        let powers = std::iter::successors(Some(1.0), |power| Some(power * 10.0)).take(20);
        let mut candidates = powers.map(|power: f64| (exact * power).round() / power + 0.0);
        candidates.find(|candidate| (candidate - center).abs() < tolerance).unwrap_or(exact)
    }
}

/// A number with an optional unit. Parses from `18`, `65F`, `-5 °C` or `1in`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantity {
    pub(super) value: f64,
    pub(super) unit: Option<Unit>,
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let normalized = text.trim().replace('−', "-");
        let number = normalized.trim_end_matches(|c: char| !c.is_ascii_digit() && c != '.');
        let value = number.parse().ok().filter(|value: &f64| value.is_finite());
        let value = value.ok_or_else(|| {
            Error::InvalidArgument(format!("{text:?} is not a number such as 30, 90F or 1in"))
        })?;
        let unit = Some(&normalized[number.len()..]).filter(|unit| !unit.is_empty());
        Ok(Quantity { value, unit: unit.map(Unit::parse).transpose()? })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.value)?;
        self.unit.iter().try_for_each(|unit| write!(f, " {}", unit.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn us_observations_survive_storage_in_tenths() {
        let convert = |unit: Unit, tenths: f64| {
            let conversion = unit.get_conversion(unit.to_us("").unwrap()).unwrap();
            conversion.apply_to_rounded(tenths.round() / 10.0, 0.1)
        };
        for degrees in (-130..=135).map(f64::from) {
            assert_eq!(convert(Unit::CELSIUS, (degrees - 32.0) * 50.0 / 9.0), degrees);
        }
        for hundredths in (0..=7000).map(f64::from) {
            assert_eq!(convert(Unit::MILLIMETER, hundredths * 254.0 / 100.0), hundredths / 100.0);
        }
        for tenths in (-900..=600).map(f64::from) {
            let celsius = (convert(Unit::CELSIUS, tenths) - 32.0) / 1.8;
            assert_eq!((celsius * 10.0).round(), tenths);
        }
    }
}
