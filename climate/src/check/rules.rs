//! Which checks apply to a column, and with which thresholds.
//!
//! The thresholds for air temperature, precipitation and snow are those of Durre et al. (2010),
//! except where a comment says otherwise. The paper has no other quantities.

use daybook_store::{Column, Table};

use crate::Statistic;
use crate::column_semantics::{is_ghcn, resolve_statistic};

/// The thresholds of each check, in the column's unit. `None` disables a check.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rules {
    /// The lowest and highest possible value.
    pub range: (f64, f64),
    /// The largest possible increase from one day to the next.
    pub max_increase: Option<f64>,
    pub detects_duplicate_months: bool,
    pub streak: Option<Streak>,
    pub gap: Option<Gap>,
    pub outlier: Option<Outlier>,
    /// The least difference from both adjacent values that is a spike.
    pub spike: Option<f64>,
    /// By how much a minimum may exceed the maximum of an adjacent day.
    pub order_tolerance: Option<f64>,
    pub neighbours: Option<NeighbourRule>,
    pub detects_unit_changes: bool,
    /// The usual magnitude of a nonzero value, which decides the correct side of a unit change.
    pub typical_magnitude: Option<f64>,
}

/// The least number of consecutive equal values that is reported.
#[derive(Debug, Clone, Copy)]
pub(super) enum Streak {
    Any(usize),
    /// A zero ends the streak.
    Nonzero(usize),
    /// A zero is skipped, as a missing value is.
    SkippingZeros(usize),
    /// Like `Nonzero`, in a series whose other values usually change. Others may be codes.
    InVariableSeries(usize),
}

/// The least distance between neighbouring sorted values that separates outliers from the rest.
#[derive(Debug, Clone, Copy)]
pub(super) enum Gap {
    /// Among the values of a calendar month.
    Absolute(f64),
    /// As a multiple of the range of the rest, among all values.
    Relative(f64),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Outlier {
    /// This many standard deviations from the mean for the time of year.
    Deviations(f64),
    /// This multiple of the 95th percentile of the calendar month's nonzero values.
    PercentileMultiple(f64),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum NeighbourRule {
    /// This far from the estimate that the neighbours give.
    Residual(f64),
    /// This far above every neighbour's value.
    Excess(f64),
}

const NONE: Rules = Rules {
    range: (f64::NEG_INFINITY, f64::INFINITY),
    max_increase: None,
    detects_duplicate_months: false,
    streak: None,
    gap: None,
    outlier: None,
    spike: None,
    order_tolerance: None,
    neighbours: None,
    detects_unit_changes: false,
    typical_magnitude: None,
};

/// For a daily quantity whose unit or meaning is unknown.
const GENERIC: Rules = Rules {
    detects_duplicate_months: true,
    streak: Some(Streak::InVariableSeries(20)),
    gap: Some(Gap::Relative(5.0)),
    detects_unit_changes: true,
    ..NONE
};

/// In °C.
pub(super) const AIR_TEMPERATURE: Rules = Rules {
    range: (-89.4, 57.7),
    streak: Some(Streak::Any(20)),
    gap: Some(Gap::Absolute(10.0)),
    outlier: Some(Outlier::Deviations(6.0)),
    spike: Some(25.0),
    order_tolerance: Some(1.0),
    neighbours: Some(NeighbourRule::Residual(8.0)),
    typical_magnitude: Some(12.0),
    ..GENERIC
};

/// In mm.
const PRECIPITATION: Rules = Rules {
    range: (0.0, 1828.8),
    streak: Some(Streak::SkippingZeros(20)),
    gap: Some(Gap::Absolute(300.0)),
    outlier: Some(Outlier::PercentileMultiple(9.0)),
    neighbours: Some(NeighbourRule::Excess(269.24)),
    typical_magnitude: Some(6.0),
    ..GENERIC
};

/// The highest gust that has been measured, in m/s.
const MAX_WIND_SPEED: f64 = 113.3;
/// From the summit of Mount Everest to the shore of the Dead Sea, in hPa.
const PRESSURE_RANGE: (f64, f64) = (300.0, 1100.0);
/// Two days. Whole degrees can stay equal for a day at sea.
const HOURLY_STREAK_LEN: usize = 48;

const PRESSURE_WORDS: [&str; 5] = ["pressure", "pres", "slp", "mslp", "altimeter"];
const TEMPERATURE_WORDS: [&str; 9] =
    ["temp", "temperature", "tmax", "tmin", "tavg", "tmean", "tobs", "tx", "tn"];

impl Rules {
    /// Returns the rules for `column`, which is the first hour's if `is_hourly`.
    pub fn select(table: &Table, column: &Column, is_hourly: bool) -> Rules {
        let unit = column.unit.as_deref().unwrap_or_default();
        if is_ghcn(table) {
            return select_ghcn_rules(table.name(), unit);
        }
        let has_word = |words: &[&str]| has_word(table, column, words);
        let statistic = resolve_statistic(table, column, None).ok().and_then(Result::ok);
        let is_amount = statistic == Some(Statistic::Sum);
        let is_speed = has_word(&["wind", "gust", "speed"]) && !has_word(&["u", "v"]);
        let wind_speed = Rules { range: (0.0, MAX_WIND_SPEED), ..GENERIC };
        let pressure = Rules { range: PRESSURE_RANGE, ..GENERIC };
        let (rules, scale, offset) = match unit.to_lowercase().trim_prefix("°").trim_prefix("deg")
        {
            "c" => (AIR_TEMPERATURE, 1.0, 0.0),
            "f" => (AIR_TEMPERATURE, 1.8, 32.0),
            "k" if has_word(&TEMPERATURE_WORDS) => (AIR_TEMPERATURE, 1.0, 273.15),
            "mm" if is_amount => (PRECIPITATION, 1.0, 0.0),
            "cm" if is_amount => (PRECIPITATION, 0.1, 0.0),
            "in" | "inch" | "inches" if is_amount => (PRECIPITATION, 1.0 / 25.4, 0.0),
            _ if is_amount => {
                let Rules { streak, outlier, .. } = PRECIPITATION;
                (Rules { range: (0.0, f64::INFINITY), streak, outlier, ..GENERIC }, 1.0, 0.0)
            }
            "m/s" if is_speed => (wind_speed, 1.0, 0.0),
            "km/h" if is_speed => (wind_speed, 3.6, 0.0),
            "hpa" if !has_word(&["vapour", "vapor", "vp", "vpm"]) && has_word(&PRESSURE_WORDS) => {
                (pressure, 1.0, 0.0)
            }
            "%" if has_word(&["humidity", "rh"]) => (with_range(0.0, 100.0), 1.0, 0.0),
            _ if statistic == Some(Statistic::Direction) && has_word(&["wind", "wd", "wdir"]) => {
                (with_range(0.0, 360.0), 1.0, 0.0)
            }
            _ => (GENERIC, 1.0, 0.0),
        };
        if is_hourly { rules.to_hourly() } else { rules }.convert(scale, offset)
    }

    /// These thresholds are not the paper's, which is about daily values.
    fn to_hourly(self) -> Rules {
        let is_temperature = self.order_tolerance.is_some();
        let is_continuous = is_temperature || self.range == PRESSURE_RANGE;
        Rules {
            range: self.range,
            detects_duplicate_months: is_continuous,
            streak: is_continuous.then_some(Streak::Any(HOURLY_STREAK_LEN)),
            gap: self.gap.filter(|_| is_temperature),
            outlier: self.outlier.filter(|_| is_temperature),
            // In °C or hPa.
            spike: is_continuous.then_some(15.0),
            ..NONE
        }
    }

    /// Converts the thresholds to a unit whose values are `value * scale + offset`.
    fn convert(self, scale: f64, offset: f64) -> Rules {
        let convert_value = |value: f64| value * scale + offset;
        let convert_difference = |difference: f64| difference * scale;
        Rules {
            range: (convert_value(self.range.0), convert_value(self.range.1)),
            max_increase: self.max_increase.map(convert_difference),
            gap: self.gap.map(|gap| match gap {
                Gap::Absolute(width) => Gap::Absolute(width * scale),
                relative => relative,
            }),
            spike: self.spike.map(convert_difference),
            order_tolerance: self.order_tolerance.map(convert_difference),
            neighbours: self.neighbours.map(|rule| match rule {
                NeighbourRule::Residual(limit) => NeighbourRule::Residual(limit * scale),
                NeighbourRule::Excess(limit) => NeighbourRule::Excess(limit * scale),
            }),
            typical_magnitude: self.typical_magnitude.map(convert_value),
            ..self
        }
    }
}

/// Whether `column` is named as a temperature, and declares no unit.
pub(super) fn is_temperature_without_unit(table: &Table, column: &Column) -> bool {
    column.unit.is_none() && has_word(table, column, &TEMPERATURE_WORDS)
}

/// Whether one of `words` is in the name of `column`, or of its table if the column is generic.
fn has_word(table: &Table, column: &Column, words: &[&str]) -> bool {
    let name =
        if ["value", "hour0"].contains(&&*column.name) { table.name() } else { &column.name };
    name.split('_').any(|word| words.contains(&word))
}

fn with_range(low: f64, high: f64) -> Rules {
    Rules { range: (low, high), ..NONE }
}

fn select_ghcn_rules(element: &str, unit: &str) -> Rules {
    let Rules { gap, order_tolerance, range: (coldest, hottest), .. } = AIR_TEMPERATURE;
    match (element, unit) {
        ("tmax" | "tmin" | "tavg", _) => AIR_TEMPERATURE,
        ("tobs", _) => Rules { neighbours: None, ..AIR_TEMPERATURE },
        ("prcp", _) => PRECIPITATION,
        ("snow", _) => Rules {
            detects_duplicate_months: true,
            streak: Some(Streak::Nonzero(10)),
            ..with_range(0.0, 1925.0)
        },
        ("snwd", _) => Rules {
            max_increase: Some(1925.0),
            streak: Some(Streak::Nonzero(90)),
            gap: Some(Gap::Absolute(350.0)),
            ..with_range(0.0, 11_460.0)
        },
        // The water in an evaporation pan.
        ("mnpn" | "mxpn", _) => Rules { gap, order_tolerance, ..with_range(0.0, hottest) },
        // Bare soil gets hotter than the air.
        (_, "°C") => Rules { gap, order_tolerance, ..with_range(coldest, 94.0) },
        (_, "m/s") => with_range(0.0, MAX_WIND_SPEED),
        ("wdmv", _) => with_range(0.0, (MAX_WIND_SPEED * 86.4).round()),
        (_, "hPa") => Rules { range: PRESSURE_RANGE, ..NONE },
        (_, "°") => with_range(0.0, 360.0),
        (_, "%") => with_range(0.0, 100.0),
        (_, "min") => with_range(0.0, 1440.0),
        (_, "HHMM") => with_range(0.0, 2400.0),
        (_, "mm" | "cm" | "km" | "days") => with_range(0.0, f64::INFINITY),
        _ => NONE,
    }
}
