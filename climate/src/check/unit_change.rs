//! Detects periods whose values are ten times, or a tenth of, those of the rest of a record.
//!
//! A change of unit shifts the logarithms of the nonzero values by 1. The Viterbi algorithm assigns
//! each value to one of three levels, with a penalty for each change of level.

use std::ops::Range;

use super::finding::Check;
use super::rules::Rules;
use super::series::{Series, select_quantile};

const LEVEL_COUNT: usize = 3;
/// A value costs at most 1, so a period needs over twice this many values.
const LEVEL_CHANGE_PENALTY: f64 = 8.0;
/// The number of values whose mean estimates a level.
const BLOCK_LEN: usize = 30;
/// With a shorter record, a wrong period would distort the monthly means.
const MIN_MONTHS_FOR_SEASONS: usize = 60;
/// A noisy period must be too long to be a season.
const MIN_NOISY_DAYS: usize = 300;
/// A shorter period needs this many values on both sides of each end, within `MAX_STEP_ERROR` of an
/// exact step in their logarithms.
const STEP_LEN: usize = 5;
const MAX_STEP_ERROR: f64 = 0.15;
/// The ratios of mean magnitudes that count as tenfold.
const TENFOLD_RATIOS: Range<f64> = 5.0..20.0;
/// By this factor, the shorter part of a record must be nearer the typical magnitude to be correct.
const MIN_PLAUSIBILITY_RATIO: f64 = 1.5;

/// A nonzero value.
struct Sample {
    index: usize,
    magnitude: f64,
    /// The logarithm of `magnitude`, less the mean for its calendar month in a long record.
    logarithm: f64,
}

/// Consecutive samples with one level.
struct Period {
    samples: Range<usize>,
    level: usize,
}

pub(super) fn flag_unit_changes(series: &mut Series, rules: &Rules) {
    let samples = if rules.detects_unit_changes { list_samples(series) } else { Vec::new() };
    if samples.len() < BLOCK_LEN + STEP_LEN {
        return;
    }
    let periods = find_periods(&samples);
    let record = Record { samples: &samples, periods: &periods };
    let mut reference =
        (0..LEVEL_COUNT).max_by_key(|&it| record.iter_level(it).count()).unwrap_or(0);
    if let Some(typical) = rules.typical_magnitude {
        let get_distance = |level| (record.get_mean_magnitude(level) / typical).ln().abs();
        let max_distance = get_distance(reference) - MIN_PLAUSIBILITY_RATIO.ln();
        let mut levels = record.list_tenfold_periods(reference).map(|period| period.level);
        reference = levels.find(|&level| get_distance(level) < max_distance).unwrap_or(reference);
    }
    for period in record.list_tenfold_periods(reference) {
        let samples = &samples[period.samples.clone()];
        let [first, last] = [0, samples.len() - 1].map(|it| series.get_day(samples[it].index));
        let factor = if period.level > reference { "ten times" } else { "a tenth of" };
        let reason = format!("is in a period, {first} to {last}, with {factor} the usual values");
        series.flag(samples.iter().map(|sample| sample.index), Check::UnitChange, &reason);
    }
}

fn list_samples(series: &Series) -> Vec<Sample> {
    let (mut samples, mut calendar_months) = (Vec::new(), Vec::new());
    let mut totals = [(0.0, 0.0); 12];
    for month in &series.months {
        for index in month.indexes.clone() {
            let magnitude = series.values[index].abs();
            if magnitude.is_normal() {
                let (logarithm, total) = (magnitude.log10(), &mut totals[month.calendar_month]);
                *total = (total.0 + logarithm, total.1 + 1.0);
                samples.push(Sample { index, magnitude, logarithm });
                calendar_months.push(month.calendar_month);
            }
        }
    }
    if series.months.len() >= MIN_MONTHS_FOR_SEASONS {
        for (sample, month) in samples.iter_mut().zip(calendar_months) {
            sample.logarithm -= totals[month].0 / totals[month].1;
        }
    }
    samples
}

fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn compute_mean_logarithm(samples: &[Sample]) -> f64 {
    compute_mean(samples.iter().map(|sample| sample.logarithm))
}

/// Of two parts of equal length, each contains one quartile, so one of those is a true level.
fn find_periods(samples: &[Sample]) -> Vec<Period> {
    let mut means = Vec::from_iter(samples.chunks(BLOCK_LEN).map(compute_mean_logarithm));
    let [lower, upper] =
        [0.25, 0.75].map(|it| assign_levels(samples, select_quantile(&mut means, it)));
    let (levels, mut start) = (if lower.0 <= upper.0 { lower.1 } else { upper.1 }, 0);
    let to_period = |run: &[usize]| {
        start += run.len();
        Period { samples: start - run.len()..start, level: run[0] }
    };
    levels.chunk_by(|a, b| a == b).map(to_period).collect()
}

/// Returns the least total cost, and each sample's level for it. Level 1 is at `baseline`.
fn assign_levels(samples: &[Sample], baseline: f64) -> (f64, Vec<usize>) {
    let find_cheapest = |costs: &[f64; LEVEL_COUNT]| {
        let cheaper = usize::from(costs[1] <= costs[0]);
        if costs[2] < costs[cheaper] { 2 } else { cheaper }
    };
    let (mut costs, mut predecessors) = ([0.0; LEVEL_COUNT], Vec::with_capacity(samples.len()));
    for sample in samples {
        let cheapest = find_cheapest(&costs);
        let (change_cost, mut predecessor) = (costs[cheapest] + LEVEL_CHANGE_PENALTY, [0, 1, 2]);
        for level in 0..LEVEL_COUNT {
            if change_cost < costs[level] {
                (costs[level], predecessor[level]) = (change_cost, cheapest as u8);
            }
            let error = sample.logarithm - (baseline + level as f64 - 1.0);
            costs[level] += (error * error).min(1.0);
        }
        predecessors.push(predecessor);
    }
    let (mut level, mut levels) = (find_cheapest(&costs), vec![0; samples.len()]);
    let total_cost = costs[level];
    for (assigned, predecessor) in levels.iter_mut().zip(predecessors).rev() {
        (*assigned, level) = (level, predecessor[level].into());
    }
    (total_cost, levels)
}

struct Record<'a> {
    samples: &'a [Sample],
    periods: &'a [Period],
}

impl Record<'_> {
    fn iter_level(&self, level: usize) -> impl Iterator<Item = &Sample> {
        let periods = self.periods.iter().filter(move |period| period.level == level);
        periods.flat_map(|period| &self.samples[period.samples.clone()])
    }

    fn get_mean_magnitude(&self, level: usize) -> f64 {
        compute_mean(self.iter_level(level).map(|sample| sample.magnitude))
    }

    /// Iterates over the periods that differ from the level `reference` by a change of unit.
    fn list_tenfold_periods(&self, reference: usize) -> impl Iterator<Item = &Period> {
        let reference_mean = self.get_mean_magnitude(reference);
        self.periods.iter().filter(move |period| {
            let samples = &self.samples[period.samples.clone()];
            let ratio = || compute_mean(samples.iter().map(|it| it.magnitude)) / reference_mean;
            period.level != reference
                && TENFOLD_RATIOS.contains(&if period.level > reference {
                    ratio()
                } else {
                    1.0 / ratio()
                })
                && self.has_sudden_ends(period)
        })
    }

    fn has_sudden_ends(&self, period: &Period) -> bool {
        let count_days = |samples: &[Sample]| samples[samples.len() - 1].index - samples[0].index;
        let day_count = count_days(&self.samples[period.samples.clone()]);
        let is_long = period.samples.len() >= BLOCK_LEN
            && day_count.min(count_days(self.samples) - day_count) >= MIN_NOISY_DAYS;
        let is_sudden = |boundary: usize| {
            let (before, after) = self.samples.split_at(boundary);
            let get_sides = |len: usize| {
                [&before[before.len().saturating_sub(len)..], &after[..len.min(after.len())]]
            };
            if is_long {
                // Excludes gradual growth.
                let [before, after] = get_sides(BLOCK_LEN).map(compute_mean_logarithm);
                return (after - before).abs() >= 0.5;
            }
            let [before, after] = get_sides(STEP_LEN);
            let is_step = |a: &Sample, b: &Sample| {
                ((a.magnitude / b.magnitude).log10().abs() - 1.0).abs() <= MAX_STEP_ERROR
            };
            before.iter().all(|a| after.iter().all(|b| is_step(a, b)))
        };
        let boundaries = [period.samples.start, period.samples.end].into_iter();
        boundaries.filter(|it| (1..self.samples.len()).contains(it)).all(is_sudden)
    }
}
