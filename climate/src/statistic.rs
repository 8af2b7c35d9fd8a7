//! Aggregation functions.

use std::str::FromStr;

use crate::validation::parse_choice;
use crate::{Error, Result};

/// The function that aggregates days into months, and months into years.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statistic {
    /// The arithmetic mean.
    Mean,
    /// The total.
    Sum,
    /// The direction of the mean unit vector, in degrees above 0 and up to 360.
    Direction,
    /// The lowest daily value.
    Min,
    /// The highest daily value.
    Max,
    /// The number of days that meet a threshold, or without one that have a value.
    Count,
}

impl Statistic {
    /// The name used in notes and plots.
    pub(crate) fn display_name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Sum => "total",
            Self::Direction => "vector mean",
            Self::Min => "minimum",
            Self::Max => "maximum",
            Self::Count => "count",
        }
    }

    /// Whether missing days leave it unbiased. They can only lower a total or a count, and may have
    /// had the extreme.
    pub(crate) fn is_mean(self) -> bool {
        matches!(self, Self::Mean | Self::Direction)
    }

    /// Whether it grows with the length of the period.
    pub(crate) fn is_additive(self) -> bool {
        matches!(self, Self::Sum | Self::Count)
    }
}

impl FromStr for Statistic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_choice(
            text,
            &[
                (Self::Mean, &["mean", "avg", "average"]),
                (Self::Sum, &["sum", "total"]),
                (Self::Direction, &["direction", "circular"]),
                (Self::Min, &["min", "minimum"]),
                (Self::Max, &["max", "maximum"]),
                (Self::Count, &["count"]),
            ],
        )
    }
}

/// The running sum or extreme of some values, or the sum of their unit vectors.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StatisticAccumulator {
    /// For directions, the sum of the north components. For `Min` and `Max`, the extreme.
    sum: f64,
    /// For directions, the sum of the east components. For `Min` and `Max`, 1 once there is a value.
    east_sum: f64,
}

impl StatisticAccumulator {
    #[inline]
    pub fn add(&mut self, statistic: Statistic, value: f64) {
        match statistic {
            Statistic::Direction => {
                let (east, north) = value.to_radians().sin_cos();
                self.sum += north;
                self.east_sum += east;
            }
            Statistic::Min | Statistic::Max if self.east_sum == 0.0 => {
                (self.sum, self.east_sum) = (value, 1.0);
            }
            Statistic::Min => self.sum = self.sum.min(value),
            Statistic::Max => self.sum = self.sum.max(value),
            Statistic::Mean | Statistic::Sum | Statistic::Count => self.sum += value,
        }
    }

    /// Returns the statistic of the `count` values added, or NaN if `count` is 0 or the directions
    /// cancel out.
    pub fn finish(self, statistic: Statistic, count: u32) -> f64 {
        const EPSILON: f64 = 1e-9;
        match statistic {
            _ if count == 0 => f64::NAN,
            Statistic::Mean => self.sum / f64::from(count),
            Statistic::Sum | Statistic::Count | Statistic::Min | Statistic::Max => self.sum,
            Statistic::Direction if self.sum.hypot(self.east_sum) < EPSILON => f64::NAN,
            Statistic::Direction => match self.east_sum.atan2(self.sum).to_degrees() {
                // As in weather reports, north is 360, because 0 means calm.
                degrees if degrees < EPSILON => (degrees + 360.0).min(360.0),
                degrees => degrees,
            },
        }
    }
}
