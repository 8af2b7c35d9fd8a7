//! The parameters of a ranking.

use daybook_store::DayRange;

use crate::{StationSelection, Units, Zone};

/// Parameters of [`rank_values`](crate::rank_values).
#[derive(Debug, Clone)]
pub struct TopQuery {
    /// The column to rank. Defaults to `value`; for hourly tables to `max`, or `min` if `lowest`.
    pub column: Option<String>,
    /// The maximum number of entries.
    pub limit: usize,
    /// Whether the lowest values come first.
    pub lowest: bool,
    /// Whether to rank only the most extreme day of each station.
    pub per_station: bool,
    /// The date range to rank.
    pub days: DayRange,
    /// Country filter, by name or FIPS code.
    pub country: Option<String>,
    /// The stations to rank.
    pub stations: StationSelection,
    /// The time zone that defines the days of an hourly table. Defaults to UTC.
    pub zone: Option<Zone>,
    /// The unit system of the result.
    pub units: Units,
}

impl Default for TopQuery {
    fn default() -> Self {
        Self {
            column: None,
            limit: 10,
            lowest: false,
            per_station: false,
            days: DayRange::ALL,
            country: None,
            stations: StationSelection::default(),
            zone: None,
            units: Units::default(),
        }
    }
}
