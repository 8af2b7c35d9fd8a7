//! The hourly tables.

use std::ops::RangeInclusive;

use daybook_store::{Column, Derivation, Function, Kind, Schema};

use crate::Result;

/// The mean number of rows in a leaf of an hourly table. It is part of the commit ids.
const LEAF_SIZE: usize = 256;

/// Column indexes. Column 0 is `station`.
pub(crate) const HOURS: std::ops::Range<usize> = 1..25;

/// What an element measures. It determines how an hour's value is chosen, and the statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// A state at one time, such as a temperature.
    Level,
    /// An angle in degrees.
    Direction,
    /// The largest of a period, which is reported only when it is notable.
    Peak,
    /// A total over one hour.
    Amount,
}

/// A quantity that has an hourly table.
#[derive(Debug)]
pub struct Element {
    /// The table's name.
    pub table: &'static str,
    /// A description of the table.
    pub description: &'static str,
    /// What it measures.
    pub quantity: Quantity,
    /// The unit of its values.
    pub unit: &'static str,
    /// The number of decimal digits in the stored integer.
    pub scale: u8,
    /// The documented range of those integers.
    pub range: RangeInclusive<i32>,
    /// The value that means "unlimited", which statistics exclude.
    pub unlimited: Option<i32>,
}

/// The hourly tables, in the order of [`Report::readings`](crate::hourly::Report::readings).
pub const ELEMENTS: [Element; 12] = [
    Element::new("air_temp", "Air temperature", "°C", 1, -932..=618),
    Element::new("dew_point_temp", "Dew point", "°C", 1, -982..=368),
    Element::new("sea_level_pressure", "Pressure reduced to sea level", "hPa", 1, 8600..=10900),
    Element::new("wind_speed", "Wind speed", "m/s", 1, 0..=900),
    Element {
        unlimited: Some(22000),
        ..Element::new("sky_ceiling_height", "Ceiling; 22000 is unlimited", "m", 0, 0..=22000)
    },
    Element::new("visibility", "Horizontal visibility", "m", 0, 0..=160_000),
    // The upper limit is the world record for one hour.
    Element::new("precipitation", "Precipitation in each hour", "mm", 1, 0..=3050)
        .with_quantity(Quantity::Amount),
    Element::new("wind_direction", "Direction the wind comes from", "°", 0, 1..=360)
        .with_quantity(Quantity::Direction),
    Element::new("wind_gust", "Highest reported gust", "m/s", 1, 0..=1100)
        .with_quantity(Quantity::Peak),
    Element::new("station_pressure", "Pressure at the station", "hPa", 1, 4500..=10900),
    Element::new("altimeter", "Altimeter setting", "hPa", 1, 8635..=10904),
    Element::new("cloud_cover", "Total cloud cover", "oktas", 0, 0..=8),
];

/// The number of leading [`ELEMENTS`] that format 1 has.
pub(crate) const CORE_COUNT: usize = 6;

// Indexes into `ELEMENTS`.
pub(crate) const WIND_SPEED: usize = 3;
/// The index of visibility in [`ELEMENTS`], the only element that exceeds 16 bits.
pub const VISIBILITY: usize = 5;
pub(crate) const PRECIPITATION: usize = 6;
pub(crate) const WIND_DIRECTION: usize = 7;
pub(crate) const WIND_GUST: usize = 8;
pub(crate) const STATION_PRESSURE: usize = 9;
pub(crate) const ALTIMETER: usize = 10;
pub(crate) const CLOUD_COVER: usize = 11;

impl Element {
    const fn new(
        table: &'static str,
        description: &'static str,
        unit: &'static str,
        scale: u8,
        range: RangeInclusive<i32>,
    ) -> Self {
        let quantity = Quantity::Level;
        Element { table, description, quantity, unit, scale, range, unlimited: None }
    }

    const fn with_quantity(self, quantity: Quantity) -> Self {
        Element { quantity, ..self }
    }

    /// The schema of its table.
    pub fn schema(&self) -> Result<Schema> {
        let kind =
            if self.scale == 0 { Kind::Integer } else { Kind::Decimal { scale: self.scale } };
        let rule = |function| Derivation {
            function,
            inputs: HOURS,
            excluded: self.unlimited.map(i64::from),
        };
        let measure = |name: &str, kind| Column::new(name, kind).with_unit(self.unit);
        let mut columns = vec![Column::new("station", Kind::Text)];
        columns.extend((0..24).map(|hour| measure(&format!("hour{hour}"), kind)));
        let finer_kind = Kind::Decimal { scale: self.scale + 1 };
        let max = measure("max", kind).derived(rule(Function::Highest)).summarised();
        columns.extend(match self.quantity {
            Quantity::Level => vec![
                measure("avg", Kind::Float).derived(rule(Function::Mean)),
                measure("min", kind).derived(rule(Function::Lowest)).summarised(),
                max,
                measure("median", finer_kind).derived(rule(Function::Median)),
            ],
            Quantity::Direction => {
                vec![measure("avg", finer_kind).derived(rule(Function::CircularMean))]
            }
            Quantity::Peak => vec![max],
            Quantity::Amount => vec![measure("total", kind).derived(rule(Function::Sum)), max],
        });
        columns.push(Column::new("data_points", Kind::Integer).derived(rule(Function::Count)));
        Ok(Schema::new(columns, 1, LEAF_SIZE)?)
    }
}
