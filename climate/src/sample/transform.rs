//! Computes the daily values of a derived variable from those of its inputs.

use std::sync::Arc;

use daybook_store::DayRange;
use multiversion::multiversion;
use rayon::prelude::*;

use super::day_grid::DayGrid;
use super::day_sink::{DayCell, DaySink, StationRun};
use super::definitions::{Input, Transform};
use super::percentiles::{BaseValue, CalendarDay, Thresholds};
use super::reader::VariableReader;
use super::station_index::StationMap;
use super::variable::Derivation;
use crate::Result;
use crate::dense_series::DenseSeries;

const TOTAL_DAYS: usize = 5;
const WINDOW_RADIUS: i32 = TOTAL_DAYS as i32 / 2;
/// Allows for the rounding of an amount of exactly 1 mm in inches.
const WET_DAY_TOLERANCE: f64 = 1e-6;

impl VariableReader {
    /// Passes the variable's values on `days` to `sink`.
    pub(super) fn read_days(
        &self,
        days: DayRange,
        sink: &mut impl DaySink,
    ) -> daybook_store::Result<()> {
        let Some(derivation) = self.variable.derivation.as_ref().filter(|derivation| {
            derivation.second_input.is_some()
                || derivation.definition.transform != Transform::Identity
        }) else {
            return self.read_input_days(days, sink);
        };
        let has_window = derivation.definition.transform == Transform::FiveDayTotal;
        let margin = if has_window { WINDOW_RADIUS } else { 0 };
        let input_days = DayRange { from: days.from.plus(-margin), to: days.to.plus(margin) };
        let (mut grid, mut minima) = (DayGrid::default(), DayGrid::default());
        self.read_input_days(input_days, &mut grid)?;
        if let Some(variable) = &derivation.second_input {
            self.with_variable(variable).read_input_days(days, &mut minima)?;
        }
        let calendar = Calendar::new(days, derivation);
        let (no_cells, no_thresholds) = (Cells::default(), Thresholds::default());
        for (station_index, mut station) in grid.into_entries() {
            if derivation.second_input.is_some() {
                let minima = minima.get(station_index).map_or(&no_cells, |it| &it.cells);
                combine_inputs(&mut station.cells, minima, derivation);
            }
            let thresholds = self.thresholds.get(station_index as usize).unwrap_or(&no_thresholds);
            transform(&mut station.cells, derivation, thresholds, &calendar);
            let (first_step, cells) = station.cells.slice(days.from.into()..i64::from(days.to) + 1);
            let first_day = days.from.plus((first_step - i64::from(days.from)) as i32);
            sink.push_run(StationRun {
                station_index,
                first_day,
                cells,
                hour_counts: &station.hour_counts,
            });
        }
        Ok(())
    }

    /// Returns a reader with each station's percentile thresholds, if the variable has any.
    pub(super) fn load_thresholds(&self) -> Result<VariableReader> {
        let Some(derivation) = &self.variable.derivation else { return Ok(self.clone()) };
        let base_period = derivation.base_period;
        let thresholds = match derivation.definition.transform {
            Transform::Exceedance { sign, is_bootstrapped } => {
                let days = base_period.days();
                let calendar = Calendar::new(days, derivation);
                let add = |values: &mut DenseSeries<BaseValue>, day: i64, value: f64| {
                    if let Some(index) = calendar.get(day).base_index {
                        values.set(index as i64, BaseValue(sign * value as f32));
                    }
                };
                self.reduce_base_period(days, add, |values| {
                    Thresholds::from_calendar_days(&values, base_period, is_bootstrapped)
                })?
            }
            Transform::AboveWetDayQuantile(quantile) => {
                let add = |(wet_amounts, day_count): &mut (Vec<f32>, usize), _: i64, value: f64| {
                    wet_amounts.extend(is_wet(value, derivation).then_some(value as f32));
                    *day_count += 1;
                };
                self.reduce_base_period(base_period.days(), add, |(wet_amounts, day_count)| {
                    Thresholds::from_wet_days(wet_amounts, day_count, base_period, quantile)
                })?
            }
            _ => return Ok(self.clone()),
        };
        let mut reader = self.clone();
        reader.thresholds = thresholds;
        Ok(reader)
    }

    /// Collects each station's input values on `days` with `add`, and converts them with `finish`.
    fn reduce_base_period<S: Default + Send>(
        &self,
        days: DayRange,
        add: impl Fn(&mut S, i64, f64),
        finish: impl Fn(S) -> Thresholds + Sync,
    ) -> Result<Arc<[Thresholds]>> {
        let read = |reader: &VariableReader, days| {
            let mut grid = DayGrid::default();
            reader.read_input_days(days, &mut grid).map(|()| grid)
        };
        let mut stations = StationMap::<S>::default();
        self.with_days(days).process_chunks(read, |grid| {
            for (station_index, station) in grid.into_entries() {
                let state = stations.get_or_default(station_index);
                let values = station.cells.iter().map(|(day, cell)| (day, cell.value()));
                values.filter(|it| !it.1.is_nan()).for_each(|(day, value)| add(state, day, value));
            }
        })?;
        let states = stations.into_vec().into_par_iter();
        Ok(states.map(|state| state.map(&finish).unwrap_or_default()).collect::<Vec<_>>().into())
    }
}

fn is_wet(amount: f64, derivation: &Derivation) -> bool {
    amount >= derivation.limit - WET_DAY_TOLERANCE
}

/// The calendar days of a range, if the variable has percentile thresholds.
struct Calendar {
    first_day: i64,
    days: Vec<CalendarDay>,
}

impl Calendar {
    fn new(days: DayRange, derivation: &Derivation) -> Self {
        let len = if derivation.definition.has_base_period() { days.len() as i32 } else { 0 };
        let to_calendar = |offset| CalendarDay::new(days.from.plus(offset), derivation.base_period);
        Calendar { first_day: days.from.into(), days: (0..len).map(to_calendar).collect() }
    }

    #[inline]
    fn get(&self, day: i64) -> CalendarDay {
        self.days[(day - self.first_day) as usize]
    }
}

type Cells = DenseSeries<DayCell>;

/// Replaces each value. A day for which `map` returns NaN remains observed.
#[inline(always)]
fn map_values(cells: &mut Cells, map: impl Fn(f64) -> f64) {
    for (_, cell) in cells.iter_mut() {
        let value = if cell.value().is_nan() { f64::NAN } else { map(cell.value()) };
        *cell = DayCell::new(value, cell.to_observed());
    }
}

/// `map` gets each day's number, and its value or NaN. A day for which it returns NaN is missing.
#[inline(always)]
fn filter_map_values(cells: &mut Cells, map: impl Fn(i64, f64) -> f64) {
    for (day, cell) in cells.iter_mut() {
        *cell = DayCell::new(map(day, cell.value()), cell.to_missing());
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn combine_inputs(maxima: &mut Cells, minima: &Cells, derivation: &Derivation) {
    let is_range = derivation.definition.input == Input::TemperatureRange;
    let days = maxima.step_range().unwrap_or_default();
    let (start, minima) = minima.slice(days.clone());
    let end = start + minima.len() as i64;
    for (cell, minimum) in maxima.slice_mut(start..end).iter_mut().zip(minima) {
        let (maximum, minimum) = (cell.value(), minimum.value());
        let value = if is_range { maximum - minimum } else { (maximum + minimum) / 2.0 };
        *cell = DayCell::new(value, cell.to_missing());
    }
    for without_minima in [days.start..start.max(days.start), end.min(days.end)..days.end] {
        maxima.slice_mut(without_minima).iter_mut().for_each(|cell| *cell = cell.to_missing());
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn transform(
    cells: &mut Cells,
    derivation: &Derivation,
    thresholds: &Thresholds,
    calendar: &Calendar,
) {
    let get_exceedance = |day, value| thresholds.get_exceedance(calendar.get(day), value);
    match derivation.definition.transform {
        Transform::Identity => {}
        Transform::DegreesBelow(_) => map_values(cells, |it| (derivation.limit - it).max(0.0)),
        Transform::DegreesAbove(_) => map_values(cells, |it| (it - derivation.limit).max(0.0)),
        Transform::WetDayAmount(dry) => {
            map_values(cells, |amount| if is_wet(amount, derivation) { amount } else { dry });
        }
        Transform::FiveDayTotal => {
            let padding = [f64::NAN; WINDOW_RADIUS as usize];
            let amounts = cells.iter().map(|(_, cell)| cell.value());
            let amounts = Vec::from_iter(padding.into_iter().chain(amounts).chain(padding));
            // A day without a complete window still counts as observed.
            for ((_, cell), window) in cells.iter_mut().zip(amounts.array_windows::<TOTAL_DAYS>()) {
                *cell = DayCell::new(window.iter().sum(), cell.to_observed());
            }
        }
        Transform::Exceedance { sign, .. } => filter_map_values(cells, |day, value| {
            100.0 * get_exceedance(day, f64::from(sign) * value)
        }),
        Transform::AboveWetDayQuantile(_) => {
            filter_map_values(cells, |day, value| value * get_exceedance(day, value));
        }
    }
}
