//! Reads the 24 columns of an hourly table as an hourly series or as local days.

use std::ops::Range;

use daybook_store::{Day, DayRange, Function, NULL, Result};

use super::day_sink::{DailyValue, DaySink};
use super::reader::VariableReader;
use super::station_index::StationMap;
use super::variable::{ValueSource, Variable};
use crate::Statistic;
use crate::statistic::StatisticAccumulator;

/// Accumulates one station's hourly values for one local day.
#[derive(Default)]
struct HourAccumulator {
    day: Option<Day>,
    /// In hours.
    day_length: u32,
    /// One bit per observed hour, from the start of the day.
    hour_mask: u64,
    /// The number of observed hours that are not unlimited.
    value_count: u16,
    sums: StatisticAccumulator,
    extreme: Option<i64>,
}

fn to_statistic(function: Function) -> Statistic {
    match function {
        Function::Sum => Statistic::Sum,
        Function::CircularMean => Statistic::Direction,
        _ => Statistic::Mean,
    }
}

impl HourAccumulator {
    fn flush_day(
        self,
        station_index: u32,
        variable: &Variable,
        function: Function,
        sink: &mut impl DaySink,
    ) {
        // A row may have no value in one of the local days that it overlaps.
        let Some(day) = self.day.filter(|_| self.hour_mask != 0) else { return };
        let is_observed = variable.completeness.allows_hours(self.hour_mask, self.day_length);
        let value = match function {
            _ if !is_observed => f64::NAN,
            _ if function.is_exact() => {
                self.sums.finish(to_statistic(function), self.value_count.into())
            }
            _ => variable.make_decoder()(self.extreme.unwrap_or(NULL)),
        };
        sink.push_day(
            day,
            [DailyValue { station_index, value, hour_count: self.value_count, is_observed }]
                .into_iter(),
        );
    }
}

impl VariableReader {
    /// Calls `visit` with the station index, the hour since the Unix epoch, and the value of each
    /// non-NULL hour. Each station's hours are in ascending order.
    pub fn for_each_hour(&self, mut visit: impl FnMut(u32, i64, f64)) -> crate::Result<()> {
        let ValueSource::Hours { first_index, .. } = self.variable.source else { return Ok(()) };
        let read = move |reader: &VariableReader, days| {
            let (requested_hours, decode) =
                (reader.variable.to_hour_range(days), reader.variable.make_decoder());
            let mut hourly_values = Vec::new();
            reader.scan(
                reader.variable.to_utc_days(days),
                first_index..first_index + 24,
                |rows| {
                    for (row, day) in rows.batch.row_days().enumerate() {
                        let hours = (i64::from(day) * 24..).zip(rows.columns);
                        let cells = hours.map(|(hour, cells)| (hour, cells.values[row]));
                        let non_null_cells = cells
                            .filter(|(hour, cell)| *cell != NULL && requested_hours.contains(hour));
                        hourly_values.extend(
                            non_null_cells.map(|(hour, cell)| {
                                (rows.get_station_index(row), hour, decode(cell))
                            }),
                        );
                    }
                },
            )?;
            Ok(hourly_values)
        };
        self.process_chunks(read, |hourly_values| {
            hourly_values
                .into_iter()
                .for_each(|(station_index, hour, value)| visit(station_index, hour, value));
        })
    }

    pub(super) fn aggregate_hours_to_days(
        &self,
        days: DayRange,
        first_index: usize,
        function: Function,
        extreme_index: Option<usize>,
        sink: &mut impl DaySink,
    ) -> Result<()> {
        let variable = &*self.variable;
        let (decode, unlimited) = (variable.make_decoder(), variable.unlimited_cell);
        let statistic = to_statistic(function);
        let pick_extreme = if function == Function::Lowest { i64::min } else { i64::max };
        let local_days = i64::from(days.from)..=i64::from(days.to) + 1;
        let day_starts: Vec<_> = local_days.map(|day| variable.zone.get_first_hour(day)).collect();
        let mut pending = StationMap::<HourAccumulator>::default();
        let columns = (first_index..first_index + 24).chain(extreme_index);
        let mut offsets = StationMap::<Option<i64>>::default();
        let (mut overlaps, mut overlaps_midnight) = (Vec::new(), None);
        self.scan(variable.to_utc_days(days), columns, |rows| {
            for (utc_day, row_range) in rows.iter_days() {
                for row in row_range {
                    let station_index = rows.get_station_index(row);
                    let offset = offsets.get_or_default(station_index);
                    let midnight = i64::from(utc_day) * 24
                        + *offset.get_or_insert_with(|| self.get_hour_offset(station_index));
                    if overlaps_midnight.replace(midnight) != Some(midnight) {
                        overlaps.clear();
                        overlaps.extend(split_utc_day(midnight, days.from, &day_starts));
                    }
                    for Overlap { local_day, day_length, first_hour, columns } in &overlaps {
                        let accumulator = pending.get_or_default(station_index);
                        if accumulator.day != Some(*local_day) {
                            let next = HourAccumulator {
                                day: Some(*local_day),
                                day_length: *day_length,
                                ..HourAccumulator::default()
                            };
                            std::mem::replace(accumulator, next).flush_day(
                                station_index,
                                variable,
                                function,
                                sink,
                            );
                        }
                        let cells =
                            rows.columns[columns.clone()].iter().map(|cells| cells.values[row]);
                        for (hour, cell) in (*first_hour..).zip(cells).filter(|it| it.1 != NULL) {
                            accumulator.hour_mask |= 1 << hour;
                            if Some(cell) != unlimited {
                                accumulator.value_count += 1;
                                accumulator.sums.add(statistic, decode(cell));
                                accumulator.extreme =
                                    Some(pick_extreme(accumulator.extreme.unwrap_or(cell), cell));
                            }
                        }
                        if let Some(extremes) = rows.columns.get(24) {
                            accumulator.extreme = Some(extremes.values[row]);
                        }
                    }
                }
            }
        })?;
        pending.into_entries().for_each(|(station_index, accumulator)| {
            accumulator.flush_day(station_index, variable, function, sink)
        });
        Ok(())
    }

    /// Returns the hours by which a station's days start before those of the variable's zone.
    fn get_hour_offset(&self, station_index: u32) -> i64 {
        let position = self.get_position(station_index);
        position.map_or(0, |(_, longitude)| self.variable.zone.get_station_offset(longitude))
    }
}

/// The hours of a UTC day that belong to one local day.
struct Overlap {
    local_day: Day,
    /// In hours.
    day_length: u32,
    /// The number of the local day's hours before `columns`.
    first_hour: u32,
    columns: Range<usize>,
}

/// Returns the local days that overlap the 24 hours from `midnight`. `day_starts` contains the
/// first hour of each local day from `first_day`, and of the day after the last.
fn split_utc_day(
    midnight: i64,
    first_day: Day,
    day_starts: &[i64],
) -> impl Iterator<Item = Overlap> {
    let elapsed_day_count = day_starts[1..].partition_point(|&end| end <= midnight);
    let to_column = move |hour: i64| (hour - midnight).clamp(0, 24) as usize;
    let days = day_starts.array_windows().enumerate().skip(elapsed_day_count);
    days.map(move |(index, &[start, end])| Overlap {
        local_day: first_day.plus(index as i32),
        day_length: (end - start) as u32,
        first_hour: (midnight - start).max(0) as u32,
        columns: to_column(start)..to_column(end),
    })
    .take_while(|overlap| overlap.columns.start < 24)
    .filter(|overlap| !overlap.columns.is_empty())
}
