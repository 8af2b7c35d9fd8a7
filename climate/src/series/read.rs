//! Transposes rows from storage order (by day) to series order (by station).

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};
use daybook_results::{arrays, metadata};
use daybook_store::{Column, Day, DayRange, Kind, Snapshot};

use crate::anomaly::Baseline;
use crate::dense_series::{DenseSeries, OptionalF64};
use crate::plot::MAX_STATIONS;
use crate::sample::{StationIndexer, StationMap, Variable, VariableReader};
use crate::{Result, SamplingOptions, TimeStep, Zone};

/// The maximum number of values in memory per station group: about 80 MB.
const MAX_GROUP_VALUES: i64 = 8 << 20;

/// The execution plan of a series query.
#[derive(Debug)]
pub(super) struct SeriesPlan {
    pub snapshot: Snapshot,
    pub variables: Vec<Arc<Variable>>,
    pub time_step: TimeStep,
    pub sampling: SamplingOptions,
    /// The station ids for each scan of the tables. An empty group selects all stations.
    pub groups: Vec<Vec<String>>,
    /// Set if values are anomalies.
    pub baseline: Option<Baseline>,
    pub is_regional: bool,
}

/// The series of one station.
#[derive(Debug)]
pub(super) struct StationSeries {
    pub station: String,
    /// The range of time steps in the result.
    pub steps: Range<i64>,
    /// One element per variable.
    pub variable_series: Vec<VariableSeries>,
}

/// One variable at one station.
#[derive(Debug, Clone, Default)]
pub(super) struct VariableSeries {
    pub values: DenseSeries<OptionalF64>,
    /// The number of hours or days aggregated into each value. Empty if values are not aggregated.
    pub counts: DenseSeries<u16>,
    /// Whether its anomalies are missing because the base period has too few values.
    pub lacks_baseline: bool,
}

impl VariableSeries {
    pub fn step_range(&self) -> Option<Range<i64>> {
        self.values.step_range()
    }
}

impl SeriesPlan {
    pub fn new(
        snapshot: &Snapshot,
        variables: Vec<Arc<Variable>>,
        time_step: TimeStep,
        sampling: &SamplingOptions,
        is_regional: bool,
    ) -> Self {
        let count_steps = |variable: &Arc<Variable>| {
            let days =
                variable.get_local_day_range().map(|available| available.intersect(sampling.days));
            days.map(|days| time_step.to_step_range(days, variable.zone))
                .map_or(0, |steps| (steps.end - steps.start).max(0))
        };
        let values_per_station: i64 = variables.iter().map(count_steps).sum();
        let group_size =
            ((MAX_GROUP_VALUES / values_per_station.max(1)) as usize).max(MAX_STATIONS);
        let group_size = if is_regional { usize::MAX } else { group_size };
        let mut seen_ids = HashSet::new();
        let stations: Vec<_> =
            sampling.stations.iter().filter(|&id| seen_ids.insert(id)).cloned().collect();
        let mut groups: Vec<_> = stations.chunks(group_size).map(<[_]>::to_vec).collect();
        groups.extend(groups.is_empty().then(Vec::new));
        Self {
            snapshot: snapshot.clone(),
            variables,
            time_step,
            sampling: sampling.clone(),
            groups,
            baseline: None,
            is_regional,
        }
    }

    pub fn zone(&self) -> Zone {
        self.variables[0].zone
    }

    /// Returns the unit of the variable's count column, or `None` if its values are not aggregated.
    pub fn get_count_unit(&self, variable: &Variable) -> Option<&'static str> {
        match self.time_step {
            _ if self.is_regional => Some("stations"),
            TimeStep::Hour => None,
            TimeStep::Day => variable.is_hourly().then_some("hours"),
            TimeStep::Month | TimeStep::Season | TimeStep::Year => Some("days"),
        }
    }

    pub fn read_group(&self, group_index: usize) -> Result<Vec<StationSeries>> {
        let (stations, days) = (&self.groups[group_index], self.sampling.days);
        let mut group = self.read_stations(stations, days)?;
        if let Some(baseline) = &self.baseline {
            let base_days = self.get_base_days(baseline);
            self.variables.iter().try_for_each(|it| it.check_days_fetched(base_days))?;
            let is_read = days.intersect(base_days) == base_days;
            let base_group = (!is_read).then(|| self.read_stations(stations, base_days));
            self.subtract_means(baseline, &mut group, base_group.transpose()?.as_deref());
        }
        Ok(group)
    }

    fn read_stations(&self, stations: &[String], days: DayRange) -> Result<Vec<StationSeries>> {
        let indexer = StationIndexer::new(&self.variables, stations);
        let mut variable_series = StationMap::<Vec<VariableSeries>>::default();
        for (index, variable) in self.variables.iter().enumerate() {
            let reader = VariableReader::new(variable, &indexer, stations, days)?;
            let (round, has_counts) =
                (variable.make_rounder(), self.get_count_unit(variable).is_some());
            self.for_each_value(&reader, variable, |station_index, step, value, count| {
                let variable_series = variable_series.get_or_default(station_index);
                if variable_series.is_empty() {
                    *variable_series = vec![VariableSeries::default(); self.variables.len()];
                }
                variable_series[index].values.set(step, OptionalF64(round(value)));
                if has_counts {
                    variable_series[index].counts.set(step, count);
                }
            })?;
        }
        let entries = indexer.resolve_ids(variable_series).into_iter();
        Ok(entries.map(|(station, all)| self.make_station_series(station, all, days)).collect())
    }

    pub fn make_station_series(
        &self,
        station: String,
        mut variable_series: Vec<VariableSeries>,
        days: DayRange,
    ) -> StationSeries {
        variable_series.resize_with(self.variables.len(), VariableSeries::default);
        let steps = self.resolve_step_range(days, &variable_series).unwrap_or_default();
        for (variable, series) in self.variables.iter().zip(&mut variable_series) {
            if variable.counts_values() {
                // A period without rows has a count too.
                let counts = steps.clone().map(|step| (step, series.counts.get(step).into()));
                series.values = DenseSeries::default();
                counts.for_each(|(step, count)| series.values.set(step, OptionalF64(count)));
            }
        }
        StationSeries { station, steps, variable_series }
    }

    fn for_each_value(
        &self,
        reader: &VariableReader,
        variable: &Variable,
        mut visit: impl FnMut(u32, i64, f64, u16),
    ) -> Result<()> {
        match self.time_step {
            TimeStep::Hour => reader
                .for_each_hour(|station_index, hour, value| visit(station_index, hour, value, 0)),
            TimeStep::Day => reader.for_each_day(|day, daily| {
                let is_unlimited = daily.is_observed && daily.value.is_nan();
                let value = if is_unlimited && variable.has_unlimited_values() {
                    f64::INFINITY
                } else {
                    daily.value
                };
                visit(daily.station_index, day.into(), value, daily.hour_count)
            }),
            time_step => reader.for_each_period(time_step, |station_index, step, period| {
                visit(station_index, step, period.value, period.day_count);
            }),
        }
    }

    /// Returns the requested steps, with unbounded ends replaced by the station's first or last
    /// value.
    fn resolve_step_range(
        &self,
        days: DayRange,
        variable_series: &[VariableSeries],
    ) -> Option<Range<i64>> {
        let requested_steps = self.time_step.to_step_range(days, self.zone());
        let value_ranges = || variable_series.iter().filter_map(VariableSeries::step_range);
        let start = match days.from {
            Day::MIN => value_ranges().map(|steps| steps.start).min()?,
            _ => requested_steps.start,
        };
        let end = match days.to {
            Day::MAX => value_ranges().map(|steps| steps.end).max()?,
            _ => requested_steps.end,
        };
        Some(start..end)
    }

    pub(super) fn make_fields(&self) -> Vec<Field> {
        let time_type = match self.time_step {
            TimeStep::Hour => {
                DataType::Timestamp(TimeUnit::Microsecond, Some(self.zone().to_string().into()))
            }
            _ => DataType::Date32,
        };
        let labels = [("station", DataType::Utf8), ("time", time_type)];
        let mut fields: Vec<_> =
            labels.map(|(name, kind)| metadata::as_label(Field::new(name, kind, false))).into();
        for variable in &self.variables {
            fields.push(arrays::to_field(&variable.make_column(&variable.name)));
            fields.extend(self.get_count_unit(variable).map(|unit| {
                let name = format!("{}_count", variable.name);
                arrays::to_field(&Column::new(name, Kind::Integer).with_unit(unit))
            }));
        }
        fields
    }
}
