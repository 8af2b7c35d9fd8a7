//! Converts a series to anomalies, and reduces those to a regional mean.

use daybook_store::DayRange;
use rustc_hash::FxHashMap;

use super::read::{SeriesPlan, StationSeries, VariableSeries};
use crate::Result;
use crate::anomaly::{Baseline, REGION_ID, RegionalMean};
use crate::dense_series::OptionalF64;

impl SeriesPlan {
    /// Returns the days that the means of `baseline` are computed from.
    pub fn get_base_days(&self, baseline: &Baseline) -> DayRange {
        // A southern growing season ends in the following June.
        let has_late_end = self.variables.iter().any(|variable| variable.is_annual());
        let end = self.time_step.first_day(baseline.steps.end);
        let to = end.plus(if has_late_end { 181 } else { -1 });
        DayRange { from: self.time_step.first_day(baseline.steps.start), to }
    }

    /// Subtracts the means of `baseline` in `base_group`, or if that is `None` in `group` itself.
    pub fn subtract_means(
        &self,
        baseline: &Baseline,
        group: &mut [StationSeries],
        base_group: Option<&[StationSeries]>,
    ) {
        let base_by_station: Option<FxHashMap<_, _>> = base_group.map(|base_group| {
            base_group.iter().map(|series| (&series.station, &series.variable_series)).collect()
        });
        let no_values = VariableSeries::default();
        for StationSeries { station, variable_series, .. } in group {
            for (index, series) in variable_series.iter_mut().enumerate() {
                let base = match &base_by_station {
                    Some(stations) => stations.get(station).map_or(&no_values, |all| &all[index]),
                    None => &*series,
                };
                let means = baseline.compute_means(&base.values);
                series.lacks_baseline = means.iter().all(|mean| mean.is_nan());
                baseline.subtract(&mut series.values, &means);
                let round = self.variables[index].make_rounder();
                series.values.iter_mut().for_each(|(_, it)| *it = OptionalF64(round(it.0)));
            }
        }
    }

    /// Returns the regional mean of the anomalies in `group`, and a note for each variable.
    pub fn reduce_to_region(
        &self,
        group: &[StationSeries],
    ) -> Result<(StationSeries, Vec<String>)> {
        let (mut variable_series, mut notes) = (Vec::new(), Vec::new());
        for index in 0..self.variables.len() {
            let anomalies =
                Vec::from_iter(group.iter().map(|series| {
                    (series.station.as_str(), &series.variable_series[index].values)
                }));
            let RegionalMean { values, station_counts: counts, note } =
                RegionalMean::compute(&self.snapshot, &anomalies)?;
            variable_series.push(VariableSeries { values, counts, lacks_baseline: false });
            notes.push(note);
        }
        notes.dedup();
        Ok((
            self.make_station_series(REGION_ID.to_owned(), variable_series, self.sampling.days),
            notes,
        ))
    }
}
