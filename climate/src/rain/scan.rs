//! Computes the report directly from GHCN-Daily files.

use std::collections::{BTreeMap, BTreeSet};

use daybook_importers::ghcn::{Element, Flags, Lists, Observation, Visitor};
use daybook_importers::input::ReadSummary;
use daybook_importers::stations::StationId;
use daybook_importers::{Input, ReadOptions};
use daybook_store::{DayRange, Value};
use serde::{Deserialize, Serialize};

use super::aggregate::RainAggregator;
use super::report::{RainQuery, RainReport, RowCounts};
use crate::top::get_flag_indices;
use crate::{Countries, Error, Leaderboard, Result};

/// Scans files in any GHCN-Daily format in one parallel pass, without a repository. If `inputs`
/// include NOAA's station and country lists, these supply names and positions.
pub fn scan_files(
    inputs: Vec<Input>,
    query: &RainQuery,
    options: &ReadOptions,
) -> Result<(RainReport, ReadSummary)> {
    build_report(inputs, query, options, |inputs, code| {
        Ok(PartialAggregate::from_inputs(inputs, query, code, options)?)
    })
}

/// Builds the report from the result of `aggregate_inputs`, which receives the inputs and the code
/// of the requested country.
pub(super) fn build_report(
    inputs: Vec<Input>,
    query: &RainQuery,
    options: &ReadOptions,
    aggregate_inputs: impl FnOnce(Vec<Input>, Option<&str>) -> Result<PartialAggregate>,
) -> Result<(RainReport, ReadSummary)> {
    if query.stations.circle.is_some() {
        let message =
            "a scan cannot select stations by distance: give their ids, or import the files";
        return Err(Error::InvalidArgument(message.to_owned()));
    }
    // The country filter must be resolved before the first row is read.
    let is_country_list = |input: &Input| input.name().ends_with("countries.txt");
    let (lists, inputs): (Vec<_>, Vec<_>) = inputs.into_iter().partition(is_country_list);
    let mut country_names =
        PartialAggregate::from_inputs(lists, query, None, options)?.lists.countries;
    let country =
        query.country.as_ref().map(|text| Countries::from_names(country_names.clone()).find(text));
    let country = country.transpose()?;

    let code = country.as_ref().map(|country| country.code.as_str());
    let PartialAggregate { visitor, lists, seen_count, read_summary } =
        aggregate_inputs(inputs, code)?;
    let has_multiple_stations = visitor.stations.is_some_and(|(first, other)| first != other);
    let totals = visitor.aggregator.finish()?;
    country_names.extend(lists.countries);

    let mut stations = BTreeMap::new();
    for entry in totals.rainiest.iter().chain(&totals.statistics.max_by_station) {
        if let Some(id) = StationId::ghcn(entry.station.as_bytes()) {
            stations.insert(entry.station.clone(), lists.stations.get_details(id));
        }
    }
    let schema = Element::PRCP.schema()?;
    let leaderboard = Leaderboard {
        column: schema.columns()[schema.column("value")?].clone(),
        flags: get_flag_indices(&schema).map(|index| schema.columns()[index].clone()).collect(),
        entries: totals.rainiest,
        stations,
        countries: Countries::from_names(country_names),
        country: country.clone(),
        revision: None,
        day_note: None,
    };
    let report = RainReport {
        leaderboard,
        query: query.clone(),
        row_counts: Some(RowCounts { seen_count, kept_count: totals.kept_count }),
        statistics: query.include_statistics.then_some(totals.statistics),
        has_multiple_stations,
    };
    Ok((report, read_summary))
}

/// The aggregate of a subset of the input files. It can be merged with that of another subset.
#[derive(Serialize, Deserialize)]
pub(super) struct PartialAggregate {
    visitor: RainVisitor,
    lists: Lists,
    seen_count: u64,
    read_summary: ReadSummary,
}

impl PartialAggregate {
    pub fn from_inputs(
        inputs: Vec<Input>,
        query: &RainQuery,
        country: Option<&str>,
        options: &ReadOptions,
    ) -> daybook_importers::Result<PartialAggregate> {
        let scanned =
            daybook_importers::scan_ghcn(inputs, options, || RainVisitor::new(query, country))?;
        let visitor =
            scanned.visitors.into_iter().fold(RainVisitor::new(query, country), RainVisitor::merge);
        let seen_count = scanned.observations + scanned.missing;
        Ok(PartialAggregate {
            visitor,
            lists: scanned.lists,
            seen_count,
            read_summary: scanned.read,
        })
    }

    pub fn merge(self, other: PartialAggregate) -> PartialAggregate {
        let PartialAggregate { visitor, mut lists, seen_count, mut read_summary } = self;
        lists.merge(other.lists);
        read_summary.merge(other.read_summary);
        PartialAggregate {
            visitor: visitor.merge(other.visitor),
            lists,
            seen_count: seen_count + other.seen_count,
            read_summary,
        }
    }
}

/// Filters and aggregates the precipitation observations of one thread.
#[derive(Serialize, Deserialize)]
struct RainVisitor {
    days: DayRange,
    country: Option<String>,
    /// Empty selects all stations.
    selected_ids: BTreeSet<String>,
    aggregator: RainAggregator,
    /// The first station seen and a different one; both are equal until a second station is seen.
    stations: Option<(StationId, StationId)>,
}

impl RainVisitor {
    fn new(query: &RainQuery, country: Option<&str>) -> Self {
        let aggregator = RainAggregator::new(query.limit, query.include_statistics);
        let selected_ids = query.stations.ids.iter().cloned().collect();
        Self {
            days: query.days,
            country: country.map(String::from),
            selected_ids,
            aggregator,
            stations: None,
        }
    }

    #[inline]
    fn record_station(&mut self, station: StationId) {
        let (first, other) = self.stations.get_or_insert((station, station));
        if first == other {
            *other = station;
        }
    }

    fn merge(mut self, other: Self) -> Self {
        other.stations.into_iter().flat_map(<[_; 2]>::from).for_each(|id| self.record_station(id));
        Self { aggregator: self.aggregator.merge(other.aggregator), ..self }
    }
}

impl Visitor for RainVisitor {
    #[inline]
    fn observe(&mut self, observation: &Observation, _line: u64) {
        let Observation { station, day, element, value, flags } = observation;
        if *element == Element::PRCP
            && flags.qflag().is_none()
            && self.days.contains(*day)
            && self.country.as_deref().is_none_or(|code| station.country() == Some(code))
            && (self.selected_ids.is_empty() || self.selected_ids.contains(station.as_str()))
        {
            self.record_station(*station);
            self.aggregator.add(
                (*value).into(),
                *day,
                || station.as_str(),
                || to_flag_values(*flags),
            );
        }
    }
}

fn to_flag_values(flags: Flags) -> Vec<Value<'static>> {
    let letters = [flags.mflag(), flags.qflag(), flags.sflag()].map(|flag| flag.map(String::from));
    letters.into_iter().chain([flags.obs_time()]).map(Value::from).collect()
}
