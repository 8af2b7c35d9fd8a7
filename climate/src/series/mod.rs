//! Time series in tidy format: one row per station and time step, and one column per table.

mod anomalies;
mod grid;
mod plot;
mod read;
mod records;
mod rows;
mod stripes;

use std::sync::Arc;

use daybook_store::Snapshot;

pub use self::grid::{Attributes, GridVariable, SeriesGrid};
use self::read::{SeriesPlan, StationSeries};
pub use self::records::{MonthDay, Records, RecordsQuery, compute_records};
use crate::anomaly::Baseline;
use crate::sample::Variable;
use crate::validation::check_range;
use crate::{Error, Result, SamplingOptions, Statistic, TimeStep, YearRange, Zone};

/// Parameters of [`compute_series`].
#[derive(Debug, Clone, Default)]
pub struct SeriesQuery {
    /// Daily tables, each as `TABLE` or `TABLE.COLUMN`, or derived variables.
    pub tables: Vec<String>,
    /// The interval between rows. Defaults to a day if every variable has daily values, and
    /// otherwise to a year.
    pub time_step: Option<TimeStep>,
    /// Gives deviations from the means of these years instead of values.
    pub anomaly: Option<YearRange>,
    /// The minimum number of years for each of those means. Defaults to 80% of them.
    pub min_years: Option<u32>,
    /// Whether to reduce the stations' anomalies to their area-weighted mean.
    pub regional_mean: bool,
    /// Stations, date range and aggregation rules. Hourly and daily series require station ids.
    pub sampling: SamplingOptions,
}

/// The result of a [`SeriesQuery`].
#[derive(Debug, Clone)]
pub struct Series {
    plan: Arc<SeriesPlan>,
    /// The first group of stations. The remaining groups are read lazily.
    first_group: Arc<[StationSeries]>,
    /// How a regional mean was computed.
    regional_notes: Vec<String>,
}

/// Resamples tables onto a regular time axis. An unbounded end of the date range defaults to each
/// station's first or last value.
pub fn compute_series(snapshot: &Snapshot, query: &SeriesQuery) -> Result<Series> {
    let SeriesQuery { tables, sampling, regional_mean, .. } = query;
    let reject = |message: String| Err(Error::InvalidArgument(message));
    if tables.is_empty() {
        return reject("a series requires at least one table".to_owned());
    }
    let variables = Variable::find_all(snapshot, tables, sampling)?;
    let is_daily = !regional_mean && variables.iter().all(|variable| variable.has_daily_values());
    let time_step =
        query.time_step.unwrap_or(if is_daily { TimeStep::Day } else { TimeStep::Year });
    check_range(
        "the minimum number of years for a normal",
        query.min_years.unwrap_or(1),
        1..=9999,
    )?;
    let has_anomalies = query.anomaly.is_some() || *regional_mean;
    variables.iter().try_for_each(|variable| check_variable(variable, time_step, has_anomalies))?;
    let has_stations = variables.iter().any(|variable| variable.has_station_key());
    if has_stations
        && sampling.stations.is_empty()
        && matches!(time_step, TimeStep::Hour | TimeStep::Day)
    {
        let message =
            "an hourly or daily series requires station ids; a history query returns all stations";
        return reject(message.to_owned());
    }
    let mut plan = SeriesPlan::new(snapshot, variables, time_step, sampling, *regional_mean);
    let names: Vec<_> = plan.make_fields().into_iter().map(|field| field.name().clone()).collect();
    if let Some((_, name)) =
        names.iter().enumerate().find(|(index, name)| names[..*index].contains(name))
    {
        return reject(format!("the series has a duplicate column name {name}"));
    }
    plan.baseline = query.anomaly.map(|years| Baseline::new(years, time_step, query.min_years));
    let (mut group, mut regional_notes) = (plan.read_group(0)?, Vec::new());
    if *regional_mean {
        if plan.baseline.is_none() {
            let values = group.iter().map(|series| &series.variable_series[0].values);
            let years = Baseline::choose_years(time_step, values);
            let baseline = Baseline::new(years, time_step, query.min_years);
            plan.subtract_means(&baseline, &mut group, None);
            plan.baseline = Some(baseline);
        }
        let (region, notes) = plan.reduce_to_region(&group)?;
        (group, regional_notes) = (vec![region], notes);
    }
    Ok(Series { first_group: group.into(), plan: Arc::new(plan), regional_notes })
}

/// Fails if `variable` has no values, or no anomalies, at `time_step`.
fn check_variable(variable: &Variable, time_step: TimeStep, has_anomalies: bool) -> Result<()> {
    let problem = match time_step {
        _ if variable.is_annual() && time_step != TimeStep::Year => "has only annual values",
        TimeStep::Hour | TimeStep::Day if !variable.has_daily_values() => {
            "is here a statistic of several days, so it needs a step of a month, a season or a year"
        }
        TimeStep::Hour if !variable.has_hourly_values() => {
            "has one value per day, so it has no hourly series"
        }
        TimeStep::Hour if variable.zone == Zone::LOCAL => "needs one time zone for its hours",
        TimeStep::Hour if has_anomalies => "has no anomalies by hour",
        _ if has_anomalies && variable.statistic() == Statistic::Direction => {
            "contains directions, which have no anomalies"
        }
        _ if has_anomalies => return variable.check_is_measurement(),
        _ => return Ok(()),
    };
    Err(Error::InvalidArgument(format!("{} {problem}", variable.name)))
}

impl Series {
    /// The interval between its rows, and the time zone of their days.
    pub fn time_axis(&self) -> (TimeStep, Zone) {
        (self.plan.time_step, self.plan.zone())
    }

    /// Returns the aggregation rules and any warnings, one sentence each.
    pub fn notes(&self) -> Vec<String> {
        let variables = &self.plan.variables;
        let mut notes = self.describe_rules();
        notes.extend(variables.iter().flat_map(|variable| variable.warnings()));
        for (index, variable) in variables.iter().enumerate() {
            let unlimited =
                variable.get_unlimited_value().filter(|_| self.plan.time_step == TimeStep::Hour);
            notes.extend(
                unlimited.map(|value| format!("{}: {value:.0} means unlimited.", variable.name)),
            );
            if self.first_group.is_empty() {
                notes.push(variable.describe_no_data("The table"));
            } else if !self.plan.sampling.stations.is_empty() {
                let empty = self
                    .first_group
                    .iter()
                    .filter(|series| series.variable_series[index].step_range().is_none());
                notes.extend(empty.map(|series| variable.describe_no_data(&series.station)));
            }
            let columns = self.first_group.iter().map(|series| &series.variable_series[index]);
            let count = columns.filter(|column| column.lacks_baseline).count();
            notes.extend((count > 0).then(|| {
                format!(
                    "{}: stations with too few years in the base period: {count}.",
                    variable.name
                )
            }));
        }
        notes
    }

    /// Iterates over the groups of stations, reading each after the first.
    fn iter_groups(&self) -> impl Iterator<Item = Result<Arc<[StationSeries]>>> + use<> {
        let plan = self.plan.clone();
        let remaining = (1..plan.groups.len()).map(move |index| Ok(plan.read_group(index)?.into()));
        std::iter::once(Ok(self.first_group.clone())).chain(remaining)
    }

    /// Returns one sentence per distinct rule, prefixed with the variables to which it applies.
    fn describe_rules(&self) -> Vec<String> {
        let mut rules: Vec<(String, String)> = Vec::new();
        for variable in &self.plan.variables {
            let rule = variable.describe_rules(self.plan.time_step);
            match rules.iter_mut().find(|(_, other)| Some(other) == rule.as_ref()) {
                Some((names, _)) => *names += &format!(", {}", variable.name),
                None => rules.extend(rule.map(|rule| (variable.name.clone(), rule))),
            }
        }
        let rules = rules.into_iter().map(|(names, rule)| format!("{names}: {rule}."));
        let baseline = self.plan.baseline.as_ref().map(Baseline::describe);
        rules.chain(baseline).chain(self.regional_notes.iter().cloned()).collect()
    }
}
