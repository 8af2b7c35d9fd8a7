//! Converts matching stations to result columns.

use daybook_results::{Results, metadata};
use daybook_store::{Column, ColumnVector, Day, DayRange, Kind, NULL, float_to_cell};
use rustc_hash::FxHashMap;

use super::candidate::Candidate;
use super::query::StationQuery;
use crate::{Countries, Result};

/// Builds a search result column by column.
pub(super) struct ResultBuilder<'s, 'a, T> {
    stations: &'s [Candidate<'a, T>],
    columns: Vec<(Column, ColumnVector)>,
}

impl<'s, 'a, T> ResultBuilder<'s, 'a, T> {
    /// Creates a builder that contains the `station` column.
    pub fn new(stations: &'s [Candidate<'a, T>]) -> Self {
        let mut builder = Self { stations, columns: Vec::new() };
        builder.add_text("station", |station| Some(station.id));
        builder
    }

    /// Adds the columns from `name` to `elevation`, and `distance_km` if `query.near` is set.
    pub fn add_details(&mut self, query: &StationQuery, countries: &Countries) {
        self.add_text("name", |station| station.name);
        // Cache the names: the lookup is linear, and there can be 130,000 stations.
        let mut names = FxHashMap::default();
        self.add_text("country", |station| {
            station
                .country
                .map(|code| *names.entry(code).or_insert_with(|| countries.get_name(code)))
        });
        self.add_text("state", |station| station.state);
        let make_float_column = |name, unit| Column::new(name, Kind::Float).with_unit(unit);
        self.add_numbers(make_float_column("latitude", "°N"), |station| {
            Some(float_to_cell(station.position?.0))
        });
        self.add_numbers(make_float_column("longitude", "°E"), |station| {
            Some(float_to_cell(station.position?.1))
        });
        self.add_numbers(make_float_column("elevation", "m"), |station| {
            station.elevation.map(float_to_cell)
        });
        if query.near.is_some() {
            self.add_distance("distance_km", |station| Some(station.distance_km));
        }
    }

    pub fn add_text<'t>(
        &mut self,
        name: &str,
        get_text: impl FnMut(&Candidate<'a, T>) -> Option<&'t str>,
    ) {
        let cells = ColumnVector::texts(self.stations.iter().map(get_text));
        self.columns.push((Column::new(name, Kind::Text), cells));
    }

    pub fn add_numbers(
        &mut self,
        column: Column,
        get_cell: impl Fn(&Candidate<'a, T>) -> Option<i64>,
    ) {
        let cells = self.stations.iter().map(|station| get_cell(station).unwrap_or(NULL));
        self.columns.push((column, ColumnVector::numbers(cells.collect())));
    }

    pub fn add_date(&mut self, name: &str, get_day: impl Fn(&Candidate<'a, T>) -> Option<Day>) {
        self.add_numbers(Column::new(name, Kind::Date), |station| {
            Some(get_day(station)?.number().into())
        });
    }

    /// Adds a distance column rounded to 10 m, which exceeds the precision of most station
    /// positions.
    pub fn add_distance(&mut self, name: &str, get_km: impl Fn(&Candidate<'a, T>) -> Option<f64>) {
        let column = Column::new(name, Kind::Decimal { scale: 2 }).with_unit("km");
        self.add_numbers(column, |station| Some((get_km(station)? * 100.0).round() as i64));
    }

    /// Adds a percentage column. It is rounded down, so that 100 means every day.
    pub fn add_percentage(
        &mut self,
        name: &str,
        day_range: DayRange,
        get_day_count: impl Fn(&Candidate<'a, T>) -> Option<u32>,
    ) {
        let column = Column::new(name, Kind::Decimal { scale: 1 }).with_unit("%");
        self.add_numbers(column, |station| {
            Some(i64::from(get_day_count(station)?) * 1000 / i64::from(day_range.len()))
        });
    }

    pub fn finish(self) -> Result<Results> {
        Ok(Results::from_cells(self.columns)?.map_fields(&["station"], metadata::as_label))
    }
}
