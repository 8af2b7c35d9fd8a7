//! Deviations from a base period's means, and their area-weighted mean over stations.

use std::collections::BTreeMap;
use std::ops::Range;

use daybook_store::{KeyFilter, Snapshot};

use crate::dense_series::{DenseSeries, OptionalF64};
use crate::{Result, TimeStep, YearRange, stations};

/// The default minimum percentage of a period's years that must have a value.
const DEFAULT_MIN_YEARS_PERCENT: u32 = 80;
/// The side of a grid cell.
const CELL_DEGREES: f64 = 5.0;
/// The station id of a regional mean.
pub(crate) const REGION_ID: &str = "region";

type Values = DenseSeries<OptionalF64>;

pub(crate) fn get_default_min_years(year_count: u32) -> u32 {
    (year_count * DEFAULT_MIN_YEARS_PERCENT).div_ceil(100)
}

/// The period and the completeness rule for the mean of each calendar day, month, season or year.
#[derive(Debug, Clone)]
pub(crate) struct Baseline {
    pub years: YearRange,
    time_step: TimeStep,
    /// The time steps of `years`. The first winter starts in the December before them.
    pub steps: Range<i64>,
    /// By position in the year.
    min_years: Vec<u32>,
}

impl Baseline {
    pub fn new(years: YearRange, time_step: TimeStep, min_years: Option<u32>) -> Self {
        let steps = time_step.get_first_step(years.first)..time_step.get_first_step(years.last + 1);
        let mut year_counts = vec![0; time_step.steps_per_year()];
        steps.clone().for_each(|step| year_counts[time_step.get_index_in_year(step)] += 1);
        let get_min_years = |count: u32| match min_years {
            Some(min_years) => min_years.min(count),
            None => get_default_min_years(count),
        };
        let min_years = year_counts.into_iter().map(get_min_years).collect();
        Baseline { years, time_step, steps, min_years }
    }

    /// Returns 1991 to 2020 if the values of `stations` span those years, and otherwise their last
    /// 30 years.
    pub fn choose_years<'a>(
        time_step: TimeStep,
        stations: impl Iterator<Item = &'a Values>,
    ) -> YearRange {
        let get_steps = |values: &Values| {
            let steps = values.iter().filter(|(_, value)| value.get().is_some()).map(|it| it.0);
            steps.clone().min().zip(steps.max())
        };
        let steps = stations.filter_map(get_steps).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let Some((first, last)) = steps else { return YearRange::STANDARD };
        let [first, last] = [first, last].map(|step| time_step.get_year(step));
        if first <= YearRange::STANDARD.first && last >= YearRange::STANDARD.last {
            return YearRange::STANDARD;
        }
        YearRange { first: first.max(last - 29), last }
    }

    /// Returns the mean at each position in the year, or NaN where too few years have a value.
    pub fn compute_means(&self, values: &Values) -> Vec<f64> {
        let mut sums = vec![(0.0, 0); self.min_years.len()];
        for step in self.steps.clone() {
            if let Some(value) = values.get(step).get() {
                let (sum, count) = &mut sums[self.time_step.get_index_in_year(step)];
                (*sum, *count) = (*sum + value, *count + 1);
            }
        }
        let get_mean = |((sum, count), &min_years): ((f64, u32), _)| {
            if count >= min_years { sum / f64::from(count) } else { f64::NAN }
        };
        sums.into_iter().zip(&self.min_years).map(get_mean).collect()
    }

    /// Subtracts the result of [`Baseline::compute_means`] from `values`.
    pub fn subtract(&self, values: &mut Values, means: &[f64]) {
        for (step, value) in values.iter_mut() {
            value.0 -= means[self.time_step.get_index_in_year(step)];
        }
    }

    pub fn describe(&self) -> String {
        let min_years = self.min_years.iter().max().unwrap_or(&0);
        format!(
            "Anomalies from the means of {}, each of which needs {min_years} years.",
            self.years
        )
    }
}

/// The mean of stations' anomalies.
#[derive(Debug, Default)]
pub(crate) struct RegionalMean {
    pub values: Values,
    pub station_counts: DenseSeries<u16>,
    /// States the weights, and the number of stations that were used.
    pub note: String,
}

impl RegionalMean {
    /// Averages the stations within each grid cell, and then the cells by their area, so that a
    /// dense cluster of stations counts once. If no station has a position, all share one cell.
    pub fn compute(snapshot: &Snapshot, anomalies: &[(&str, &Values)]) -> Result<Self> {
        let has_values = |values: &Values| values.iter().any(|(_, value)| value.get().is_some());
        let usable = Vec::from_iter(anomalies.iter().filter(|(_, values)| has_values(values)));
        let details =
            stations::read_details(snapshot, KeyFilter::of(usable.iter().map(|it| it.0)))?;
        let has_positions = details.values().any(|station| station.position.is_some());
        let mut cells = BTreeMap::<_, Vec<&Values>>::new();
        for &&(id, values) in &usable {
            let position = details.get(id).and_then(|station| station.position);
            if let Some((latitude, longitude)) = position.or((!has_positions).then_some((0.0, 0.0)))
            {
                let to_index = |degrees: f64| (degrees / CELL_DEGREES).floor() as i32;
                let cell = (to_index(latitude.min(89.9)), to_index(longitude.rem_euclid(360.0)));
                cells.entry(cell).or_default().push(values);
            }
        }

        let used_count: usize = cells.values().map(Vec::len).sum();
        let weights = match has_positions {
            true => format!(
                "averaged in {CELL_DEGREES}° cells ({} here) that are weighted by area",
                cells.len()
            ),
            false => "with equal weights, as none has a position".to_owned(),
        };
        let note = format!(
            "Regional mean of the anomalies of {used_count} stations, {weights}. Left out: {} \
             with too little data in the base period, {} without a position.",
            anomalies.len() - usable.len(),
            usable.len() - used_count
        );
        let mut mean = RegionalMean { note, ..RegionalMean::default() };
        let ranges = cells.values().flatten().filter_map(|values| values.step_range());
        for step in ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
        {
            let (mut weighted_sum, mut weight_sum, mut station_count) = (0.0, 0.0, 0);
            for (&(row, _), members) in &cells {
                let values = members.iter().filter_map(|values| values.get(step).get());
                let (sum, count) = values.fold((0.0, 0), |(sum, count), it| (sum + it, count + 1));
                if count > 0 {
                    let weight = ((f64::from(row) + 0.5) * CELL_DEGREES).to_radians().cos();
                    weighted_sum += weight * sum / f64::from(count);
                    (weight_sum, station_count) = (weight_sum + weight, station_count + count);
                }
            }
            mean.values.set(step, OptionalF64(weighted_sum / weight_sum));
            mean.station_counts.set(step, u16::try_from(station_count).unwrap_or(u16::MAX));
        }
        Ok(mean)
    }
}
