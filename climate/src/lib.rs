//! Climate statistics, computed from a repository or directly from NOAA's files.
//!
//! - [`rank_values`] builds the [`Leaderboard`] of a daily table, using subtree statistics.
//! - [`rain`] builds the report of the rainiest days, with its statistics, files and map.
//! - [`compute_series`], [`compute_normals`] and [`compute_trends`] aggregate tables according to
//!   [`SamplingOptions`], or the variables of [`list_variables`]. [`compute_records`] finds each
//!   calendar day's extremes. Each result provides rows, notes and a [`Figure`].
//! - [`check`] finds the values that are probably wrong.
//! - [`Countries`] resolves country names and FIPS codes.
//! - [`search`] finds stations by name, country, distance and coverage, in a repository or
//!   in NOAA's station lists.
//! - [`map`] draws markers on a world map, as a self-contained HTML page.

mod anomaly;
pub mod check;
mod column_semantics;
mod countries;
mod dense_series;
mod error;
mod leaderboard;
pub mod map;
mod month;
mod normals;
mod plot;
pub mod rain;
mod sample;
pub mod search;
mod series;
mod sources;
mod splice;
mod station_selection;
mod stations;
mod statistic;
mod step;
mod top;
mod trend;
mod validation;
mod year_range;
mod zone;

pub use countries::{Countries, Country};
pub use error::{Error, Result};
pub use leaderboard::{Leaderboard, LeaderboardEntry};
pub use normals::{Normals, NormalsQuery, compute_normals};
pub use plot::{Figure, ImageFormat};
pub use sample::{
    Comparison, CompletenessRules, InputColumn, Quantity, SamplingOptions, Threshold, Units,
    list_multi_day_tables, list_variables,
};
pub use series::{
    Attributes, GridVariable, MonthDay, Records, RecordsQuery, Series, SeriesGrid, SeriesQuery,
    compute_records, compute_series,
};
pub use sources::list_sources;
pub use splice::Splice;
pub use station_selection::StationSelection;
pub use statistic::Statistic;
pub use step::TimeStep;
pub use top::{TopQuery, rank_values};
pub use trend::{TrendQuery, Trends, compute_trends};
pub use year_range::YearRange;
pub use zone::Zone;
