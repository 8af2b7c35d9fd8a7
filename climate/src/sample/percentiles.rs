//! Percentile thresholds from a base period, with the in-base bootstrap of the ETCCDI indices.
//!
//! A calendar day's sample is that day and the two on each side, in every base year. February 29 is
//! in no sample, and uses the threshold of February 28.

use chrono::Datelike;
use daybook_store::Day;

use crate::YearRange;
use crate::dense_series::DenseSeries;

const DAYS_PER_YEAR: usize = 365;
const WINDOW_DAYS: usize = 5;
const QUANTILE: f64 = 0.9;
const MIN_SAMPLE_PERCENT: usize = 70;
/// Replacing one year moves a value's rank relative to the quantile's by less than this.
const MAX_RANK_SHIFT: usize = WINDOW_DAYS + 3;

/// An input value of the base period. NaN represents a missing value.
#[derive(Debug, Clone, Copy)]
pub(super) struct BaseValue(pub f32);

impl Default for BaseValue {
    fn default() -> Self {
        BaseValue(f32::NAN)
    }
}

/// A day's position in a calendar of 365 days.
#[derive(Debug, Clone, Copy)]
pub(super) struct CalendarDay {
    day_of_year: usize,
    /// The number of days since the start of the base period, if the day is in its samples.
    pub base_index: Option<usize>,
}

impl CalendarDay {
    pub fn new(day: Day, base_period: YearRange) -> Self {
        const LEAP_DAY: usize = 59;
        let date = day.date();
        let (ordinal, is_leap_year) = (date.ordinal0() as usize, date.leap_year());
        let day_of_year = ordinal - usize::from(is_leap_year && ordinal >= LEAP_DAY);
        let is_sampled =
            base_period.contains(date.year()) && (!is_leap_year || ordinal != LEAP_DAY);
        let get_index = || (date.year() - base_period.first) as usize * DAYS_PER_YEAR + day_of_year;
        CalendarDay { day_of_year, base_index: is_sampled.then(get_index) }
    }
}

/// One station's thresholds. The default has none.
#[derive(Debug, Default)]
pub(super) struct Thresholds {
    /// One per calendar day, or one for all days. NaN if the base period has too few values.
    limits: Vec<f64>,
    /// For each day of the base period, the number of bootstrap samples whose quantile it exceeds.
    exceedance_counts: Vec<u8>,
    replicate_count: usize,
}

impl Thresholds {
    /// Computes one threshold from the `wet_amounts` among `day_count` values of `base_period`.
    pub fn from_wet_days(
        mut wet_amounts: Vec<f32>,
        day_count: usize,
        base_period: YearRange,
        quantile: f64,
    ) -> Self {
        let base_day_count = base_period.year_count() * DAYS_PER_YEAR;
        if wet_amounts.is_empty() || day_count * 100 < base_day_count * MIN_SAMPLE_PERCENT {
            return Thresholds::default();
        }
        Thresholds {
            limits: vec![sort_for_quantile(&mut wet_amounts, quantile)],
            ..Self::default()
        }
    }

    /// Computes each calendar day's 90th percentile from `values`, by [`CalendarDay::base_index`].
    pub fn from_calendar_days(
        values: &DenseSeries<BaseValue>,
        base_period: YearRange,
        is_bootstrapped: bool,
    ) -> Self {
        let year_count = base_period.year_count();
        let count_len = if is_bootstrapped { year_count * DAYS_PER_YEAR } else { 0 };
        let mut thresholds = Thresholds {
            limits: vec![f64::NAN; DAYS_PER_YEAR],
            exceedance_counts: vec![0; count_len],
            replicate_count: year_count - 1,
        };
        let (mut windows, mut sample) = (Windows::default(), Vec::new());
        for day_of_year in 0..DAYS_PER_YEAR {
            windows.load(values, year_count, day_of_year);
            sample.clear();
            sample.extend(windows.sampled.as_flattened().iter().filter(|value| !value.is_nan()));
            if sample.len() * 100 < year_count * WINDOW_DAYS * MIN_SAMPLE_PERCENT {
                continue;
            }
            thresholds.limits[day_of_year] = sort_for_quantile(&mut sample, QUANTILE);
            if !is_bootstrapped {
                continue;
            }
            let rank = get_descending_rank(sample.len(), QUANTILE) as usize;
            let floor = sample.get(rank + MAX_RANK_SHIFT).copied().unwrap_or(f32::NEG_INFINITY);
            let ceiling = rank.checked_sub(MAX_RANK_SHIFT).map_or(f32::INFINITY, |it| sample[it]);
            for year in 0..year_count {
                let count = match windows.all[year][WINDOW_DAYS / 2] {
                    value if value > ceiling => year_count - 1,
                    value if value > floor => windows.count_exceedances(year, value),
                    _ => 0,
                };
                thresholds.exceedance_counts[year * DAYS_PER_YEAR + day_of_year] = count as u8;
            }
        }
        thresholds
    }

    /// Returns 1 if `value` exceeds the threshold of `day` and otherwise 0, or on a bootstrapped
    /// day the share of thresholds that it exceeds. NaN if the value or the threshold is missing.
    #[inline]
    pub fn get_exceedance(&self, day: CalendarDay, value: f64) -> f64 {
        let limit = self.limits.get(day.day_of_year).or(self.limits.first());
        let limit = limit.copied().unwrap_or(f64::NAN);
        match day.base_index.and_then(|index| self.exceedance_counts.get(index)) {
            _ if value.is_nan() || limit.is_nan() => f64::NAN,
            Some(&count) => f64::from(count) / self.replicate_count as f64,
            None => f64::from(u8::from(is_above(value, limit))),
        }
    }
}

/// The values around one calendar day, by base year.
#[derive(Default)]
struct Windows {
    /// A window that passes an end of the year continues at the other end of the same year.
    all: Vec<[f32; WINDOW_DAYS]>,
    /// Without the days that belong to the window of a day outside the base period.
    sampled: Vec<[f32; WINDOW_DAYS]>,
    /// The year that has such days, and which they are.
    excluded: (usize, [bool; WINDOW_DAYS]),
}

impl Windows {
    fn load(&mut self, values: &DenseSeries<BaseValue>, year_count: usize, center: usize) {
        let days: [usize; WINDOW_DAYS] = std::array::from_fn(|offset| {
            (center + offset + DAYS_PER_YEAR - WINDOW_DAYS / 2) % DAYS_PER_YEAR
        });
        let get_window = |year| days.map(|day| values.get((year * DAYS_PER_YEAR + day) as i64).0);
        self.all.clear();
        self.all.extend((0..year_count).map(get_window));
        let edge_year = if center < WINDOW_DAYS { year_count - 1 } else { 0 };
        self.excluded = (edge_year, days.map(|day| day.abs_diff(center) > WINDOW_DAYS));
        self.sampled.clone_from(&self.all);
        self.sampled[edge_year] = self.get_replacement(edge_year, edge_year);
    }

    /// Returns what `year` contributes to the sample if it has the values of `source_year`.
    fn get_replacement(&self, year: usize, source_year: usize) -> [f32; WINDOW_DAYS] {
        let (edge_year, is_excluded) = self.excluded;
        std::array::from_fn(|offset| match year == edge_year && is_excluded[offset] {
            true => f32::NAN,
            false => self.all[source_year][offset],
        })
    }

    /// Replaces `year` with each other year in turn, and counts the samples whose quantile is below
    /// `value`. That depends only on the rank and the neighbours of `value`, so nothing is sorted.
    fn count_exceedances(&self, year: usize, value: f32) -> usize {
        let other_years = (0..self.all.len()).filter(|&other| other != year);
        let retained = other_years.clone().fold(Neighbors::around(value), |neighbors, other| {
            neighbors.with_values(self.sampled[other])
        });
        other_years
            .filter(|&other| retained.with_values(self.get_replacement(year, other)).is_exceeded())
            .count()
    }
}

/// The position of `value` in a sample.
#[derive(Clone, Copy)]
struct Neighbors {
    value: f32,
    sample_len: usize,
    /// The number of sample values that are at least `value`.
    upper_count: usize,
    upper: f32,
    lower: f32,
}

impl Neighbors {
    fn around(value: f32) -> Self {
        let (upper, lower) = (f32::INFINITY, f32::NEG_INFINITY);
        Neighbors { value, sample_len: 0, upper_count: 0, upper, lower }
    }

    #[inline]
    fn with_values(mut self, values: [f32; WINDOW_DAYS]) -> Self {
        for other in values {
            let (is_upper, is_lower) = (other >= self.value, other < self.value);
            self.sample_len += usize::from(is_upper | is_lower);
            self.upper_count += usize::from(is_upper);
            self.upper = if is_upper & (other < self.upper) { other } else { self.upper };
            self.lower = if is_lower & (other > self.lower) { other } else { self.lower };
        }
        self
    }

    /// Whether `value` is above the sample's quantile.
    fn is_exceeded(self) -> bool {
        let rank = get_descending_rank(self.sample_len, QUANTILE);
        let is_between = self.upper_count == rank as usize + 1;
        self.upper_count <= rank as usize
            || (is_between
                && is_above(self.value.into(), interpolate(self.upper, self.lower, rank)))
    }
}

/// Ignores the rounding error of a `limit` from single-precision values.
#[inline]
fn is_above(value: f64, limit: f64) -> bool {
    value > limit + 3e-7 * limit.abs().max(1.0)
}

/// Returns the zero-based position of the median-unbiased quantile (Hyndman and Fan's type 8) among
/// `len` values in descending order.
fn get_descending_rank(len: usize, quantile: f64) -> f64 {
    let (len, share) = (len as f64, 1.0 - quantile);
    (len * share + (1.0 + share) / 3.0 - 1.0).min(len - 1.0).max(0.0)
}

fn interpolate(upper: f32, lower: f32, rank: f64) -> f64 {
    f64::from(upper) + rank.fract() * (f64::from(lower) - f64::from(upper))
}

/// Returns the quantile of `sample`, and sorts it in descending order up to [`MAX_RANK_SHIFT`]
/// values beyond the quantile.
fn sort_for_quantile(sample: &mut [f32], quantile: f64) -> f64 {
    let descending = |a: &f32, b: &f32| b.total_cmp(a);
    let rank = get_descending_rank(sample.len(), quantile);
    let last_sorted = (rank as usize + MAX_RANK_SHIFT).min(sample.len() - 1);
    sample.select_nth_unstable_by(last_sorted, descending).0.sort_unstable_by(descending);
    interpolate(sample[rank as usize], sample[rank.ceil() as usize], rank)
}
