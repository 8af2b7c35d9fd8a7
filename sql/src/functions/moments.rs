//! Variance, covariance and linear regression from central moments.

use bytemuck::{Pod, Zeroable};
use datafusion::arrow::datatypes::Float64Type;

use super::accumulators::Summary;

/// The moments of pairs `(y, x)`, merged by Chan's formulas. Equal values give exactly 0.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    count: f64,
    mean_y: f64,
    mean_x: f64,
    /// Sums of products of deviations from the means.
    syy: f64,
    sxx: f64,
    sxy: f64,
}

/// A statistic, which is `None` where it is undefined.
pub type Formula = fn(&Moments) -> Option<f64>;

/// The names, the number of arguments and the formula of each statistic.
pub const FORMULAS: &[(&[&str], usize, Formula)] = &[
    (&["var_samp", "var", "var_sample", "variance"], 1, |m| divide(m.syy, m.count - 1.0)),
    (&["var_pop", "var_population"], 1, |m| divide(m.syy, m.count)),
    (&["stddev_samp", "stddev"], 1, |m| divide(m.syy, m.count - 1.0).map(f64::sqrt)),
    (&["stddev_pop"], 1, |m| divide(m.syy, m.count).map(f64::sqrt)),
    (&["covar_samp", "covar"], 2, |m| divide(m.sxy, m.count - 1.0)),
    (&["covar_pop"], 2, |m| divide(m.sxy, m.count)),
    (&["corr"], 2, Moments::get_correlation),
    (&["regr_slope"], 2, |m| divide(m.sxy, m.sxx)),
    (&["regr_intercept"], 2, |m| Some(m.mean_y - divide(m.sxy, m.sxx)? * m.mean_x)),
    (&["regr_r2"], 2, |m| (m.sxx != 0.0).then(|| m.get_correlation().map_or(1.0, |r| r * r))),
    (&["regr_avgx"], 2, |m| (m.count > 0.0).then_some(m.mean_x)),
    (&["regr_avgy"], 2, |m| (m.count > 0.0).then_some(m.mean_y)),
    (&["regr_sxx"], 2, |m| (m.count > 0.0).then_some(m.sxx)),
    (&["regr_syy"], 2, |m| (m.count > 0.0).then_some(m.syy)),
    (&["regr_sxy"], 2, |m| (m.count > 0.0).then_some(m.sxy)),
];

fn divide(dividend: f64, divisor: f64) -> Option<f64> {
    (divisor > 0.0 || divisor.is_nan()).then(|| dividend / divisor)
}

impl Moments {
    fn get_correlation(&self) -> Option<f64> {
        divide(self.sxy, self.sxx.sqrt() * self.syy.sqrt()).map(|r| r.clamp(-1.0, 1.0))
    }
}

impl Summary for Moments {
    type Input = Float64Type;

    #[inline]
    fn add(&mut self, y: f64, x: f64) {
        // 0, or NaN if the value is not finite.
        let (syy, sxx) = (y * 0.0 + 0.0, x * 0.0 + 0.0);
        self.merge(&Moments { count: 1.0, mean_y: y, mean_x: x, syy, sxx, sxy: syy + sxx });
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        if other.count == 0.0 {
            return;
        }
        let other_share = other.count / (self.count + other.count);
        let (delta_y, delta_x) = (other.mean_y - self.mean_y, other.mean_x - self.mean_x);
        let weight = self.count * other_share;
        self.count += other.count;
        self.mean_y += delta_y * other_share;
        self.mean_x += delta_x * other_share;
        self.syy += other.syy + weight * delta_y * delta_y;
        self.sxx += other.sxx + weight * delta_x * delta_x;
        self.sxy += other.sxy + weight * delta_y * delta_x;
    }
}
