//! The station query, and the filters that both search sources share.

use daybook_results::Results;
use daybook_store::{Day, DayRange, float_to_cell};

use super::candidate::Candidate;
use super::center::Center;
use super::identifiers::Identifier;
use super::name::NamePattern;
use super::position::Position;
use crate::{Country, Error, Result};

/// The default limit of a nearest-neighbor query.
const DEFAULT_NEAREST_LIMIT: usize = 10;

/// Station search filters. A station must match all of them; the default matches every station.
#[derive(Debug, Clone, Default)]
pub struct StationQuery {
    /// Station ids. Empty matches all stations.
    pub stations: Vec<String>,
    /// Words that the name must contain, in any order, ignoring case and accents.
    /// Stations that have it as their ICAO code or WMO number also match, and come first.
    pub name: Option<String>,
    /// An ICAO code or a WMO number.
    pub code: Option<String>,
    /// The code of a state or province, in any letter case.
    pub state: Option<String>,
    /// Country filter, by name or FIPS code.
    pub country: Option<String>,
    /// Sorts by distance from this position. If it is `None`, stations are sorted by id.
    pub near: Option<Center>,
    /// The maximum distance from `near`.
    pub within_km: Option<f64>,
    /// The maximum number of stations. Defaults to all, or to 10 if `near` is set without
    /// `within_km`.
    pub limit: Option<usize>,
    /// A daily table in which a station must have a value during `days`.
    pub has: Option<String>,
    /// The date range for `has`. An unbounded end defaults to the table's first or last day.
    pub days: DayRange,
    /// The minimum percentage of `days` that have a value.
    pub min_coverage: Option<f64>,
}

/// The result of a [`StationQuery`].
#[derive(Debug)]
pub struct SearchResult {
    /// One row per station.
    pub results: Results,
    /// The resolved country filter.
    pub country: Option<Country>,
    /// The date range over which coverage was computed.
    pub day_range: Option<DayRange>,
    /// Warnings about missing or stale station lists.
    pub warnings: Vec<String>,
}

impl StationQuery {
    /// Fails with [`Error::InvalidArgument`] if a filter is out of range or lacks a filter that it
    /// depends on.
    pub fn check(&self) -> Result<()> {
        let message = if self.name.as_deref().is_some_and(|name| NamePattern::new(name).is_empty())
        {
            "the name filter contains no letter or digit"
        } else if self.code.as_deref().is_some_and(|code| Identifier::parse_code(code).is_none()) {
            "the code must be an ICAO code such as KORD, or a WMO number such as 72530"
        } else if self.state.as_deref().is_some_and(|state| !(1..=3).contains(&state.trim().len()))
        {
            "the state must be a code, such as IL or ON"
        } else if self.within_km.is_some() && self.near.is_none() {
            "a maximum distance requires a reference position"
        } else if self.within_km.is_some_and(|km| !(0.0..).contains(&km)) {
            "the maximum distance must be at least 0 km"
        } else if self.has.is_none() && (self.days != DayRange::ALL || self.min_coverage.is_some())
        {
            "a date range or minimum coverage requires a table filter"
        } else if self.min_coverage.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            "the minimum coverage must be a percentage from 0 to 100"
        } else {
            return Ok(());
        };
        Err(Error::InvalidArgument(message.to_owned()))
    }

    pub(super) fn resolve_limit(&self) -> usize {
        let is_nearest = self.near.is_some() && self.within_km.is_none();
        self.limit.unwrap_or(if is_nearest { DEFAULT_NEAREST_LIMIT } else { usize::MAX })
    }

    /// Returns `self.days`, with unbounded ends replaced by those of `available_days`.
    pub(super) fn resolve_day_range(&self, available_days: DayRange) -> DayRange {
        let DayRange { from, to } = self.days;
        DayRange {
            from: if from == Day::MIN { available_days.from.min(to) } else { from },
            to: if to == Day::MAX { available_days.to.max(from) } else { to },
        }
    }

    /// Whether `day_count` days out of `day_range` satisfy `min_coverage`.
    pub(super) fn is_covered(&self, day_count: u32, day_range: DayRange) -> bool {
        let percent = f64::from(day_count) * 100.0 / f64::from(day_range.len());
        day_count > 0 && percent >= self.min_coverage.unwrap_or(0.0)
    }

    /// Applies all filters except coverage, and returns the matches in result order. `stations`
    /// must be sorted by id, and `center` is the position of `self.near`.
    pub(super) fn filter_and_sort<'a, T>(
        &self,
        country: Option<&Country>,
        center: Option<Position>,
        stations: impl Iterator<Item = Candidate<'a, T>>,
    ) -> Vec<Candidate<'a, T>> {
        let mut name_pattern = self.name.as_deref().map(NamePattern::new);
        let mut ids: Vec<&str> = self.stations.iter().map(String::as_str).collect();
        ids.sort_unstable();
        let [code, name_code] =
            [&self.code, &self.name].map(|text| text.as_deref().and_then(Identifier::parse_code));
        let has_name_code =
            |station: &Candidate<T>| name_code.is_some_and(|code| station.has_identifier(code));
        let matches = stations.filter(|station| {
            (ids.is_empty() || ids.binary_search(&station.id).is_ok())
                && country.is_none_or(|country| station.country == Some(&country.code))
                && code.is_none_or(|code| station.has_identifier(code))
                && self.state.as_deref().is_none_or(|state| {
                    station.state.is_some_and(|own| own.eq_ignore_ascii_case(state.trim()))
                })
                && name_pattern.as_mut().is_none_or(|name_pattern| {
                    has_name_code(station) || name_pattern.matches(station.name.unwrap_or_default())
                })
        });
        let Some(center) = center else {
            let mut matches = Vec::from_iter(matches);
            matches.sort_by_key(|station| !has_name_code(station));
            return matches;
        };
        let mut nearby: Vec<_> = matches
            .filter_map(|station| {
                let distance_km = center.distance_km_to(station.position?);
                let is_near = self.within_km.is_none_or(|max_km| distance_km <= max_km);
                is_near.then_some(Candidate { distance_km, ..station })
            })
            .collect();
        // A cached-key sort moves each station once, and is stable for equal distances.
        nearby.sort_by_cached_key(|station| float_to_cell(station.distance_km));
        nearby
    }

    /// Fails if a requested id is not in `known_ids`.
    pub(super) fn check_ids<'a>(&self, known_ids: impl Iterator<Item = &'a str>) -> Result<()> {
        if self.stations.is_empty() {
            return Ok(());
        }
        let mut known_ids: Vec<&str> = known_ids.collect();
        known_ids.sort_unstable();
        known_ids.dedup();
        match self.stations.iter().find(|id| known_ids.binary_search(&id.as_str()).is_err()) {
            Some(id) => Err(daybook_store::Error::unknown("station", id, known_ids).into()),
            None => Ok(()),
        }
    }
}
