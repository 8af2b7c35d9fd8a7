//! The interface between the readers of daily values and their consumers.

use daybook_store::Day;

use crate::dense_series::DenseSeries;

/// The value of one station on one day.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DailyValue {
    pub station_index: u32,
    /// NaN if missing.
    pub value: f64,
    /// The number of hourly values aggregated into `value`.
    pub hour_count: u16,
    /// An observed day can have no value, for example if the ceiling was unlimited in every hour.
    pub is_observed: bool,
}

impl DailyValue {
    #[inline]
    pub(super) fn to_cell(self) -> DayCell {
        DayCell::new(
            self.value,
            if self.is_observed { DayCell::OBSERVED } else { DayCell::MISSING },
        )
    }
}

/// A day's value if that is finite, and otherwise one of the constants.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct DayCell(pub f64);

impl DayCell {
    pub const NO_ROW: DayCell = DayCell(f64::NAN);
    pub const MISSING: DayCell = DayCell(f64::NEG_INFINITY);
    /// The day was observed, but has no value.
    pub const OBSERVED: DayCell = DayCell(f64::INFINITY);

    /// `fallback` stands for NaN.
    #[inline]
    pub fn new(value: f64, fallback: DayCell) -> DayCell {
        if value.is_nan() { fallback } else { DayCell(value) }
    }

    /// NaN if it has none.
    #[inline]
    pub fn value(self) -> f64 {
        if self.0.is_finite() { self.0 } else { f64::NAN }
    }

    /// The same cell, without its value.
    #[inline]
    pub fn to_observed(self) -> DayCell {
        if self.0.is_finite() { DayCell::OBSERVED } else { self }
    }

    /// The same cell, as if it had not been observed.
    #[inline]
    pub fn to_missing(self) -> DayCell {
        if self.0.is_nan() { self } else { DayCell::MISSING }
    }
}

impl Default for DayCell {
    fn default() -> Self {
        DayCell::NO_ROW
    }
}

/// The cells of one station on consecutive days.
#[derive(Clone, Copy)]
pub(super) struct StationRun<'a> {
    pub station_index: u32,
    pub first_day: Day,
    pub cells: &'a [DayCell],
    /// By day number.
    pub hour_counts: &'a DenseSeries<u16>,
}

impl StationRun<'_> {
    pub fn push_each_day(self, sink: &mut (impl DaySink + ?Sized)) {
        for (offset, &cell) in (0..).zip(self.cells).filter(|(_, cell)| !cell.0.is_nan()) {
            let (day, station_index) = (self.first_day.plus(offset), self.station_index);
            let (hour_count, is_observed) =
                (self.hour_counts.get(day.into()), cell != DayCell::MISSING);
            let daily = DailyValue { station_index, value: cell.value(), hour_count, is_observed };
            sink.push_day(day, [daily].into_iter());
        }
    }
}

/// Consumes daily values. Each station's days arrive in order, but stations may be interleaved.
pub(super) trait DaySink {
    /// Adds the values of several stations on one day.
    fn push_day(&mut self, day: Day, values: impl Iterator<Item = DailyValue>);

    fn push_run(&mut self, run: StationRun) {
        run.push_each_day(self);
    }
}

impl DaySink for Vec<(Day, DailyValue)> {
    fn push_day(&mut self, day: Day, values: impl Iterator<Item = DailyValue>) {
        self.extend(values.map(|daily| (day, daily)));
    }
}
