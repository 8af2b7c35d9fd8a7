//! Linear regression of monthly anomalies, with a confidence interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::dense_series::{DenseSeries, OptionalF64};
use crate::month::Month;

const MONTHS_PER_DECADE: f64 = 120.0;
/// Upper bound on the autocorrelation: the variance inflation factor diverges at 1.
const MAX_AUTOCORRELATION: f64 = 0.9;
/// A short record often hides its autocorrelation, so the interval assumes one that is this number,
/// divided by the number of years, of the way from the estimate to 1. Calibrated by simulation.
const AUTOCORRELATION_MARGIN_YEARS: f64 = 5.0;

/// A least-squares fit with one intercept per calendar month and a common slope.
///
/// Subtracting each month's mean first and fitting a line afterwards would be biased towards zero
/// whenever the months cover different years, since those means would absorb part of the change.
#[derive(Debug, Clone)]
pub(super) struct TrendFit {
    /// The change per decade.
    pub slope: f64,
    /// The standard error of `slope`, adjusted for autocorrelation.
    pub standard_error: f64,
    /// Half the width of the slope's 95% confidence interval.
    pub uncertainty: f64,
    /// The mean time of all months, in decades.
    mean_time: f64,
    /// The mean squared deviation of the times from their calendar month's mean time.
    time_variance: f64,
}

/// Iterates over the months that have a value.
pub(super) fn iter_monthly_values(
    months: &DenseSeries<OptionalF64>,
) -> impl Iterator<Item = (Month, f64)> + Clone + '_ {
    months.iter().filter_map(|(month, value)| Some((Month(month as i32), value.get()?)))
}

fn to_decades(month: Month) -> f64 {
    f64::from(month.0) / MONTHS_PER_DECADE
}

/// Returns each month's time and value minus the means of its calendar month.
fn center_by_calendar_month(
    months: &DenseSeries<OptionalF64>,
) -> impl Iterator<Item = (Month, f64, f64)> + Clone + '_ {
    let mut sums = [(0.0, 0.0, 0.0); 12];
    for (month, value) in iter_monthly_values(months) {
        let (month_count, time_sum, value_sum) = &mut sums[month.index_in_year()];
        (*month_count, *time_sum, *value_sum) =
            (*month_count + 1.0, *time_sum + to_decades(month), *value_sum + value);
    }
    let means = sums.map(|(month_count, time_sum, value_sum)| {
        (time_sum / month_count, value_sum / month_count)
    });
    iter_monthly_values(months).map(move |(month, value)| {
        let (time, mean_value) = means[month.index_in_year()];
        (month, to_decades(month) - time, value - mean_value)
    })
}

impl TrendFit {
    /// Returns `None` unless the values cover at least three years and outnumber the fitted
    /// parameters.
    pub fn from_months(months: &DenseSeries<OptionalF64>) -> Option<TrendFit> {
        let centered = center_by_calendar_month(months);
        let (
            mut month_count,
            mut calendar_month_mask,
            mut time_sum,
            mut sum_of_squares,
            mut sum_of_products,
        ) = (0, 0_u16, 0.0, 0.0, 0.0);
        for (month, time, value) in centered.clone() {
            (month_count, calendar_month_mask, time_sum) = (
                month_count + 1,
                calendar_month_mask | 1 << month.index_in_year(),
                time_sum + to_decades(month),
            );
            (sum_of_squares, sum_of_products) =
                (sum_of_squares + time * time, sum_of_products + time * value);
        }
        let slope = sum_of_products / sum_of_squares;

        // Annual residuals capture month-to-month autocorrelation of any form, so only the
        // year-to-year autocorrelation needs a model.
        let mut annual_residuals: Vec<(i32, f64, f64)> = Vec::new();
        for (month, time, value) in centered {
            let residual = value - slope * time;
            match annual_residuals.last_mut() {
                Some((year, sum, months_in_year)) if *year == month.year() => {
                    (*sum, *months_in_year) = (*sum + residual, *months_in_year + 1.0)
                }
                _ => annual_residuals.push((month.year(), residual, 1.0)),
            }
        }
        if annual_residuals.len() < 3 || month_count <= calendar_month_mask.count_ones() + 1 {
            return None;
        }
        let scores: Vec<_> = annual_residuals
            .iter()
            .map(|&(year, sum, months_in_year)| (year, sum / months_in_year.sqrt()))
            .collect();
        let residual_sum_of_squares: f64 = scores.iter().map(|(_, score)| score * score).sum();
        let correlation = estimate_autocorrelation(&scores, residual_sum_of_squares);
        let degrees_of_freedom = scores.len() as f64 - 2.0;
        let get_standard_error = |correlation: f64| {
            let variance_inflation = (1.0 + correlation) / (1.0 - correlation);
            (residual_sum_of_squares / degrees_of_freedom / sum_of_squares * variance_inflation)
                .sqrt()
        };
        let standard_error = get_standard_error(correlation);
        let margin = (1.0 - correlation) * AUTOCORRELATION_MARGIN_YEARS / scores.len() as f64;
        let t_distribution = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?;
        let uncertainty = t_distribution.inverse_cdf(0.975)
            * get_standard_error((correlation + margin).min(MAX_AUTOCORRELATION));
        let (mean_time, time_variance) =
            (time_sum / f64::from(month_count), sum_of_squares / f64::from(month_count));
        uncertainty.is_finite().then_some(TrendFit {
            slope,
            standard_error,
            uncertainty,
            mean_time,
            time_variance,
        })
    }

    /// Whether the 95% confidence interval excludes zero.
    pub fn is_significant(&self) -> bool {
        self.slope.abs() > self.uncertainty
    }

    /// Returns the fitted anomaly at `month` and the half-width of its 95% confidence band.
    pub fn predict(&self, month: Month) -> (f64, f64) {
        let time = to_decades(month) - self.mean_time;
        (self.slope * time, self.uncertainty * (self.time_variance + time * time).sqrt())
    }

    /// Returns each month's deviation from its calendar month's fitted value at `mean_time`.
    pub fn iter_anomalies<'a>(
        &'a self,
        months: &'a DenseSeries<OptionalF64>,
    ) -> impl Iterator<Item = (Month, f64)> + 'a {
        center_by_calendar_month(months)
            .map(|(month, time, value)| (month, value - self.slope * time + self.predict(month).0))
    }
}

/// Estimates the lag-1 autocorrelation of the annual residuals.
fn estimate_autocorrelation(scores: &[(i32, f64)], sum_of_squares: f64) -> f64 {
    let consecutive_years =
        scores.array_windows().filter(|[previous, next]| next.0 == previous.0 + 1);
    let (pair_count, sum_of_products) = consecutive_years
        .fold((0.0, 0.0), |(pair_count, sum), [previous, next]| {
            (pair_count + 1.0, sum + previous.1 * next.1)
        });
    if pair_count == 0.0 || sum_of_squares == 0.0 {
        return 0.0;
    }
    let year_count = scores.len() as f64;
    let sample_correlation = (sum_of_products / pair_count) / (sum_of_squares / year_count);
    // Bias correction: detrending a short series lowers its sample autocorrelation.
    (sample_correlation + (2.0 + 4.0 * sample_correlation) / year_count)
        .clamp(0.0, MAX_AUTOCORRELATION)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn interval_covers_true_slope_in_93_percent_of_simulated_records() {
        const RECORD_COUNT: usize = 1500;
        let mut rng = StdRng::seed_from_u64(21);
        let mut sample_noise = || (0..4).map(|_| rng.random::<f64>() - 0.5).sum::<f64>();
        // An AR(1) process that advances every `interval` months.
        for (year_count, interval, correlation) in [
            (10, 12, 0.0),
            (10, 12, 0.3),
            (10, 12, 0.5),
            (10, 1, 0.9),
            (15, 12, 0.5),
            (20, 12, 0.5),
        ] {
            let is_covered = |_: &usize| {
                let (mut months, mut anomaly) = (DenseSeries::default(), 0.0);
                for month in (-120..year_count * 12).step_by(interval) {
                    anomaly = correlation * anomaly + sample_noise();
                    if month >= 0 {
                        months.set(2000 * 12 + month, OptionalF64(anomaly));
                    }
                }
                !TrendFit::from_months(&months).unwrap().is_significant()
            };
            let covered_count = (0..RECORD_COUNT).filter(is_covered).count();
            assert!(
                covered_count * 100 >= RECORD_COUNT * 93,
                "{covered_count} of {RECORD_COUNT} with {year_count} years and AR(1) {correlation}"
            );
        }
    }
}
