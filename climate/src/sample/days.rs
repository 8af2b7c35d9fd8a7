//! Reads one value per station and day.

use daybook_store::{Day, DayRange, MICROS_PER_DAY, MICROS_PER_HOUR, NULL, Result};

use super::day_sink::{DailyValue, DaySink};
use super::interval::ReadingTimes;
use super::reader::{VariableReader, coalesce};
use super::station_index::StationMap;
use super::variable::{ValueSource, Variable};
use crate::statistic::StatisticAccumulator;

impl VariableReader {
    /// Calls `visit` for each station and day. Each station's days are in ascending order.
    pub fn for_each_day(&self, mut visit: impl FnMut(Day, DailyValue)) -> crate::Result<()> {
        let read = |reader: &VariableReader, days| {
            let mut daily_values = Vec::new();
            reader.read_days(days, &mut daily_values).map(|()| daily_values)
        };
        self.process_chunks(read, |daily_values| {
            daily_values.into_iter().for_each(|(day, daily)| visit(day, daily))
        })
    }

    /// Reads the variable's column, which for a derived variable is its first input.
    pub(super) fn read_input_days(&self, days: DayRange, sink: &mut impl DaySink) -> Result<()> {
        match self.variable.source {
            ValueSource::Hours { first_index, function, extreme_index } => {
                self.aggregate_hours_to_days(days, first_index, function, extreme_index, sink)
            }
            ValueSource::Column { index, flagged_index } => match self.variable.reading_times {
                Some(ReadingTimes { timestamp_index, .. }) => {
                    let columns = [timestamp_index, index].into_iter().chain(flagged_index);
                    self.aggregate_readings_to_days(days, columns, sink)
                }
                None => self.read_column_days(days, index, flagged_index, sink),
            },
        }
    }

    /// Aggregates the rows of each station and day, for a table with a timestamp in its key.
    /// `columns` are the timestamp and then the values.
    fn aggregate_readings_to_days(
        &self,
        days: DayRange,
        columns: impl IntoIterator<Item = usize>,
        sink: &mut impl DaySink,
    ) -> Result<()> {
        let (variable, decode) = (&*self.variable, self.variable.make_decoder());
        let mut pending = StationMap::<DayAccumulator>::default();
        self.scan(days, columns, |rows| {
            let (times, cells) = (&rows.columns[0].values, coalesce(&rows.columns[1..]));
            for (day, row_range) in rows.iter_days() {
                for row in row_range {
                    let value = decode(cells[row]);
                    if value.is_nan() || Some(cells[row]) == variable.unlimited_cell {
                        continue;
                    }
                    let station_index = rows.get_station_index(row);
                    let state = pending.get_or_default(station_index);
                    if state.day != Some(day) {
                        let next = DayAccumulator { day: Some(day), ..DayAccumulator::default() };
                        std::mem::replace(state, next).flush_day(station_index, variable, sink);
                    }
                    state.sums.add(variable.daily_statistic, value);
                    state.value_count += 1;
                    if times[row] != NULL {
                        state.hour_mask |=
                            1 << (times[row].rem_euclid(MICROS_PER_DAY) / MICROS_PER_HOUR);
                    }
                }
            }
        })?;
        for (station_index, state) in pending.into_entries() {
            state.flush_day(station_index, variable, sink);
        }
        Ok(())
    }

    fn read_column_days(
        &self,
        days: DayRange,
        index: usize,
        flagged_index: Option<usize>,
        sink: &mut impl DaySink,
    ) -> Result<()> {
        let decode = self.variable.make_decoder();
        let unlimited = self.variable.unlimited_cell.map_or(f64::NAN, decode);
        let to_daily_value = move |station_index, value: f64| {
            let is_observed = !value.is_nan();
            let value = if value == unlimited { f64::NAN } else { value };
            DailyValue { station_index, value, hour_count: 0, is_observed }
        };
        let columns = [index].into_iter().chain(flagged_index);
        if self.is_in_key_order {
            let to_cell = |cell| to_daily_value(0, decode(cell)).to_cell();
            return self.read_runs(days, columns, &to_cell, sink);
        }
        let mut values = Vec::new();
        self.scan(days, columns, |rows| {
            values.clear();
            values.extend(coalesce(rows.columns).iter().map(|&cell| decode(cell)));
            let station_indices = rows.station_indices;
            for (day, row_range) in rows.iter_days() {
                let day_rows = rows.keys[row_range.clone()].iter().zip(&values[row_range]);
                sink.push_day(
                    day,
                    day_rows.map(|(&key, &it)| to_daily_value(station_indices[key as usize], it)),
                );
            }
        })
    }
}

/// Accumulates one station's rows for one day.
#[derive(Default)]
struct DayAccumulator {
    day: Option<Day>,
    sums: StatisticAccumulator,
    value_count: u32,
    /// One bit per hour of the clock that has a value.
    hour_mask: u64,
}

impl DayAccumulator {
    fn flush_day(self, station_index: u32, variable: &Variable, sink: &mut impl DaySink) {
        let Some(day) = self.day else { return };
        let is_observed = variable.allows_readings(self.value_count, self.hour_mask);
        let value = match is_observed {
            true => self.sums.finish(variable.daily_statistic, self.value_count),
            false => f64::NAN,
        };
        let daily = DailyValue { station_index, value, hour_count: 0, is_observed };
        sink.push_day(day, [daily].into_iter());
    }
}
