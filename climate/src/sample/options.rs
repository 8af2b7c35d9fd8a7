//! Options shared by series, normals and trends.

use daybook_store::DayRange;

use super::{InputColumn, Quantity, Threshold, Units};
use crate::validation::check_range;
use crate::{Result, Statistic, YearRange, Zone};

/// Selects the values to read, and how they are aggregated into days, months and years.
#[derive(Debug, Clone, Default)]
pub struct SamplingOptions {
    /// Station ids. Empty selects all stations.
    pub stations: Vec<String>,
    /// The date range, in local days if `zone` is set.
    pub days: DayRange,
    /// The column for tables that are not given as `TABLE.COLUMN`. Defaults to `value`, the hourly
    /// mean, or the only numeric column.
    pub column: Option<String>,
    /// Defaults to the sum for rain and snowfall, the vector mean for directions, and otherwise the
    /// arithmetic mean.
    pub statistic: Option<Statistic>,
    /// Counts the days that meet it.
    pub threshold: Option<Threshold>,
    /// The base temperature of degree days.
    pub base: Option<Quantity>,
    /// The years from which percentiles are computed. Defaults to 1961 to 1990.
    pub base_period: Option<YearRange>,
    /// The columns from which variables are derived, instead of NOAA's tables.
    pub inputs: Vec<InputColumn>,
    /// The time zone that defines the day boundaries of hourly tables. Defaults to UTC, and for
    /// derived variables to each station's local time.
    pub zone: Option<Zone>,
    /// The unit system of the result.
    pub units: Units,
    /// Whether to include values that failed NOAA's quality checks.
    pub include_flagged: bool,
    /// Thresholds for missing data.
    pub completeness: CompletenessRules,
}

/// Thresholds for missing data. A day, month or year that fails them has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CompletenessRules {
    /// The minimum number of observed hours per day, for hourly tables and those with a timestamp
    /// in their key. By default, hours that are observed regularly must instead span the day.
    pub min_hours: Option<u32>,
    /// The maximum number of missing days per month. Defaults to 10 for a mean, and otherwise 0.
    pub max_missing: Option<u32>,
    /// The maximum number of consecutive missing days per month.
    pub max_gap: u32,
    /// The minimum number of months with a value per year.
    pub min_months: u32,
}

impl Default for CompletenessRules {
    fn default() -> Self {
        Self { min_hours: None, max_missing: None, max_gap: 4, min_months: 12 }
    }
}

/// The longest interval between observed hours that span a day: that of synoptic reports.
pub(super) const MAX_HOUR_INTERVAL: u32 = 6;
/// The default of `min_hours` for a total, which lacks the amount of every missing hour.
pub(super) const MIN_HOURS_OF_TOTAL: u32 = 20;

impl CompletenessRules {
    pub(super) fn check(&self) -> Result<()> {
        check_range("the minimum number of hours per day", self.min_hours.unwrap_or(1), 1..=24)?;
        check_range(
            "the maximum number of missing days per month",
            self.max_missing.unwrap_or(0),
            0..=31,
        )?;
        check_range("the maximum number of consecutive missing days", self.max_gap, 0..=31)?;
        check_range("the minimum number of months per year", self.min_months, 1..=12)
    }

    pub(super) fn get_max_missing(&self, statistic: Statistic) -> u32 {
        self.max_missing.unwrap_or(if statistic.is_mean() { 10 } else { 0 })
    }

    /// Returns the number of complete months that a period of `month_count` months needs.
    #[inline]
    pub(crate) fn get_min_months(&self, month_count: u32) -> u32 {
        (self.min_months * month_count).div_ceil(12)
    }

    /// Whether a day of `day_length` hours is complete enough, given one bit per observed hour.
    pub(super) fn allows_hours(&self, hour_mask: u64, day_length: u32) -> bool {
        if let Some(min_hours) = self.min_hours {
            return hour_mask.count_ones() >= min_hours;
        }
        // The end of the day adjoins its start, unless a DST transition has shifted the reports.
        let (mask, bit_count) = match day_length {
            24 => (hour_mask | hour_mask << 24, 48),
            _ => (hour_mask, day_length.min(48)),
        };
        let missing_mask = !mask & ((1 << bit_count) - 1);
        (1..MAX_HOUR_INTERVAL).fold(missing_mask, |runs, _| runs & (runs >> 1)) == 0
    }

    /// Describes the rule for a day, as a phrase that follows "needs".
    pub(super) fn describe_day_rule(&self) -> String {
        match self.min_hours {
            None => format!("a value at least every {MAX_HOUR_INTERVAL} hours"),
            Some(1) => "1 hour".to_owned(),
            Some(hours) => format!("{hours} hours"),
        }
    }

    /// Whether a month is complete enough, given one bit per missing day in `missing_mask`.
    pub(super) fn allows_missing_days(&self, missing_mask: u32, statistic: Statistic) -> bool {
        // Each iteration shortens every run of set bits by one.
        let exceeds_max_gap =
            || (0..self.max_gap).fold(missing_mask, |runs, _| runs & (runs >> 1)) != 0;
        missing_mask == 0
            || (missing_mask.count_ones() <= self.get_max_missing(statistic) && !exceeds_max_gap())
    }

    /// Describes the rule for a month, as a phrase that follows "a month".
    pub(super) fn describe_month_rule(&self, statistic: Statistic) -> String {
        match (self.get_max_missing(statistic), self.max_gap) {
            (0, _) | (_, 0) => "needs every day".to_owned(),
            (1, _) => "may lack 1 day".to_owned(),
            (days, gap) if gap >= days => format!("may lack {days} days"),
            (days, gap) => format!("may lack {days} days, at most {gap} in a row"),
        }
    }
}
