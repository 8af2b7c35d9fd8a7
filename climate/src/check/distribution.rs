//! The checks of values against the station's own climate.

use std::ops::Range;

use chrono::Month as MonthName;

use super::finding::Check;
use super::group::Variable;
use super::rules::{Gap, Outlier, Rules};
use super::series::{EPSILON, Series, select_quantile};

/// With fewer values, a gap between them is no evidence.
const MIN_GAP_SAMPLE_SIZE: usize = 10;
/// A sample of a calendar month that is smaller than this may have only one year's weather, so its
/// gap must be wider. The paper has no such rule.
const MIN_CLIMATE_SAMPLE_SIZE: usize = 63;
const SMALL_SAMPLE_GAP_FACTOR: f64 = 1.25;
const MIN_DISTINCT_VALUES: usize = 20;
const MIN_PERCENTILE_SAMPLE_SIZE: usize = 20;
const MIN_DEVIATION_SAMPLE_DAYS: usize = 100;
/// The mean for a day of the year includes this many days on each side.
const HALF_WINDOW_DAYS: usize = 7;
const YEAR_LEN: usize = 365;
const MEAN_YEAR_LEN: f64 = 365.2425;

pub(super) fn flag_outliers(series: &mut Series, rules: &Rules, variable: &Variable) {
    if let Some(Gap::Relative(factor)) = rules.gap {
        flag_relative_gaps(series, factor, variable);
    }
    for calendar_month in 0..12 {
        let months = series.months.iter().filter(|month| month.calendar_month == calendar_month);
        let ranges = Vec::from_iter(months.map(|month| month.indexes.clone()));
        let Some(name) =
            MonthName::try_from(calendar_month as u8 + 1).ok().filter(|_| !ranges.is_empty())
        else {
            continue;
        };
        let mut sample = Sample { series, ranges: &ranges, name: name.name(), variable };
        if let Some(Gap::Absolute(width)) = rules.gap {
            sample.flag_gaps(width);
        }
        if let Some(Outlier::PercentileMultiple(factor)) = rules.outlier {
            sample.flag_percentile_outliers(factor);
        }
    }
    if let Some(Outlier::Deviations(limit)) = rules.outlier {
        flag_deviations(series, limit, variable);
    }
}

/// Some ranges of a series, such as all its Januaries.
struct Sample<'a> {
    series: &'a mut Series,
    ranges: &'a [Range<usize>],
    /// For messages.
    name: &'a str,
    variable: &'a Variable,
}

impl Sample<'_> {
    fn list_values(&self) -> Vec<f64> {
        let mut values = Vec::new();
        self.ranges.iter().for_each(|range| values.extend(&self.series.values[range.clone()]));
        values.retain(|value: &f64| !value.is_nan());
        values
    }

    fn flag_if(&mut self, is_flagged: impl Fn(f64) -> bool, check: Check, reason: &str) {
        let indexes = self.ranges.iter().cloned().flatten();
        let indexes = Vec::from_iter(indexes.filter(|&it| is_flagged(self.series.values[it])));
        self.series.flag(indexes, check, reason);
    }

    /// Flags the values outside `low..=high`, which are beyond a gap.
    fn flag_outside(&mut self, low: f64, high: f64) {
        let (from, to) = (self.variable.format(low), self.variable.format(high));
        let reason = format!("is far from the station's {} values of {from} to {to}", self.name);
        self.flag_if(|value| value < low || value > high, Check::Gap, &reason);
    }

    /// Flags the values beyond the first gap of `width` on each side of the median.
    fn flag_gaps(&mut self, width: f64) {
        let mut values = self.list_values();
        let day_count = values.len() / self.series.values_per_day;
        let factor =
            if day_count < MIN_CLIMATE_SAMPLE_SIZE { SMALL_SAMPLE_GAP_FACTOR } else { 1.0 };
        let width = width * factor - EPSILON;
        let lowest = values.iter().copied().fold(f64::INFINITY, f64::min);
        if values.len() < MIN_GAP_SAMPLE_SIZE || values.iter().all(|value| value - lowest < width) {
            return;
        }
        values.sort_unstable_by(f64::total_cmp);
        // A stuck sensor can repeat one wrong value on most days. Only zeros repeat naturally.
        values.dedup_by(|value, previous| value == previous && *value != 0.0);
        let median = (values.len() - 1) / 2;
        let (low, high) = extend_to_gaps(&values, median..median + 1, |gap, _| gap >= width);
        if (low, high) != (values[0], values[values.len() - 1]) {
            self.flag_outside(low, high);
        }
    }

    fn flag_percentile_outliers(&mut self, factor: f64) {
        let mut values = self.list_values();
        values.retain(|&value| value > 0.0);
        if values.len() < MIN_PERCENTILE_SAMPLE_SIZE {
            return;
        }
        let percentile = select_quantile(&mut values, 0.95);
        let is_outlier = |value: f64| value >= factor * percentile - EPSILON;
        if values.into_iter().any(is_outlier) {
            let (percentile, name) = (self.variable.format(percentile), self.name);
            let reason = format!(
                "is at least {factor} times {percentile}, the 95th percentile of the station's \
                 nonzero {name} values"
            );
            self.flag_if(is_outlier, Check::Outlier, &reason);
        }
    }
}

/// Extends `core`, a range of `sorted`, on both sides until `is_gap` holds for the next step and
/// the distance covered. Returns its lowest and highest value.
fn extend_to_gaps(
    sorted: &[f64],
    core: Range<usize>,
    is_gap: impl Fn(f64, f64) -> bool,
) -> (f64, f64) {
    let (mut first, mut last) = (core.start, core.end - 1);
    loop {
        let is_near = |step: f64| !is_gap(step, sorted[last] - sorted[first]);
        if last + 1 < sorted.len() && is_near(sorted[last + 1] - sorted[last]) {
            last += 1;
        } else if first > 0 && is_near(sorted[first] - sorted[first - 1]) {
            first -= 1;
        } else {
            return (sorted[first], sorted[last]);
        }
    }
}

/// Distinct values are compared, so that neither frequent zeros nor a frequent code hide a gap.
fn flag_relative_gaps(series: &mut Series, factor: f64, variable: &Variable) {
    let ranges = Vec::from_iter(series.months.iter().map(|month| month.indexes.clone()));
    let mut sample = Sample { series, ranges: &ranges, name: "other", variable };
    let mut values = sample.list_values();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    if values.len() >= MIN_DISTINCT_VALUES {
        let core = values.len() / 4..values.len() * 3 / 4;
        let (low, high) = extend_to_gaps(&values, core, |gap, extent| gap > factor * extent);
        sample.flag_outside(low, high);
    }
}

/// The paper uses the biweight mean and deviation. Here the gap check has removed gross errors, and
/// each value is compared with the others only.
fn flag_deviations(series: &mut Series, limit: f64, variable: &Variable) {
    let values_per_day = series.values_per_day;
    let min_count = (MIN_DEVIATION_SAMPLE_DAYS * values_per_day) as f64;
    if series.months.len() / 12 * (2 * HALF_WINDOW_DAYS + 1) < MIN_DEVIATION_SAMPLE_DAYS {
        return;
    }
    // Only the phase within the year matters, so day 0 is the series' first.
    let get_phase = |index: usize| {
        let years = (index / values_per_day) as f64 / MEAN_YEAR_LEN;
        (years.fract() * YEAR_LEN as f64) as usize
    };
    let values =
        Vec::from_iter(series.iter_present().map(|(it, value)| (it, get_phase(it), value)));
    let add = |a: [f64; 3], b: [f64; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    let mut moments = [[0.0; 3]; YEAR_LEN];
    for &(_, phase, value) in &values {
        moments[phase] = add(moments[phase], [1.0, value, value * value]);
    }
    let windows: [_; YEAR_LEN] = std::array::from_fn(|phase| {
        let phases = phase + YEAR_LEN - HALF_WINDOW_DAYS..=phase + YEAR_LEN + HALF_WINDOW_DAYS;
        phases.map(|phase| moments[phase % YEAR_LEN]).fold([0.0; 3], add)
    });
    for (index, phase, value) in values {
        let [count, sum, square_sum] = add(windows[phase], [-1.0, -value, -value * value]);
        let mean = sum / count;
        let (variance, distance) = (square_sum / count - mean * mean, (value - mean).abs());
        if count >= min_count
            && variance > EPSILON
            && distance * distance >= limit * limit * variance
        {
            let reason = format!(
                "is {:.1} standard deviations from {}, the station's mean for that time of year",
                distance / variance.sqrt(),
                variable.format_rounded(mean)
            );
            series.flag([index], Check::Outlier, &reason);
        }
    }
}
