//! Summarizes daily values by month.

use chrono::Datelike;
use daybook_store::{Day, DayRange};
use multiversion::multiversion;
use rustc_hash::FxHashMap;

use super::day_sink::{DailyValue, DayCell, DaySink, StationRun};
use super::reader::VariableReader;
use super::threshold::Condition;
use crate::month::Month;
use crate::statistic::{Statistic, StatisticAccumulator};

/// One station's days in one month. The masks have one bit per day.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct MonthSummary {
    pub accumulator: StatisticAccumulator,
    pub value_mask: u32,
    /// Days that were observed but have no value.
    observed_mask: u32,
    /// Days that meet the variable's condition.
    pub condition_mask: u32,
}

/// Set in `observed_mask` if the station has a row without a value. Days use bits 0 to 30.
const HAS_ROWS: u32 = 1 << 31;

impl MonthSummary {
    /// Returns the days that are not missing.
    pub fn get_known_mask(&self) -> u32 {
        (self.value_mask | self.observed_mask) & !HAS_ROWS
    }
}

/// The total of several consecutive days.
#[derive(Debug, Clone, Copy)]
pub(super) struct MultiDayTotal {
    pub days: DayRange,
    pub value: f64,
}

/// The summaries of consecutive months.
pub(super) struct MonthChunk {
    pub first_month: Month,
    /// By month, and then by station index.
    months: Vec<Vec<MonthSummary>>,
    /// The totals that end in these months, with their station indices, in order of their last day.
    pub totals: Vec<(u32, MultiDayTotal)>,
    statistic: Statistic,
    condition: Option<Condition>,
    calm_value: f64,
}

impl MonthChunk {
    /// Calls `visit` for each station and month that has rows, in ascending order of month.
    #[inline]
    pub fn for_each_summary(&self, mut visit: impl FnMut(u32, Month, &MonthSummary)) {
        for (month, summaries) in (self.first_month.0..).map(Month).zip(&self.months) {
            let summaries = (0..).zip(summaries);
            summaries
                .filter(|(_, summary)| summary.value_mask | summary.observed_mask != 0)
                .for_each(|(station_index, summary)| visit(station_index, month, summary));
        }
    }
}

impl DaySink for MonthChunk {
    #[inline]
    fn push_day(&mut self, day: Day, values: impl Iterator<Item = DailyValue>) {
        let date = day.date();
        let month_index = date.year() * 12 + date.month0() as i32 - self.first_month.0;
        let (summaries, day_bit) = (&mut self.months[month_index as usize], 1 << date.day0());
        // Each arm compiles to a loop without branches on the statistic or the condition.
        match (self.statistic, self.condition) {
            (Statistic::Direction, _) => {
                let exclude_calm = |daily: DailyValue| match daily.value == self.calm_value {
                    true => DailyValue { value: f64::NAN, ..daily },
                    false => daily,
                };
                add_day(summaries, day_bit, Statistic::Direction, None, values.map(exclude_calm));
            }
            (Statistic::Min, _) => add_day(summaries, day_bit, Statistic::Min, None, values),
            (Statistic::Max, _) => add_day(summaries, day_bit, Statistic::Max, None, values),
            (_, None) => add_day(summaries, day_bit, Statistic::Sum, None, values),
            (_, condition) => add_day(summaries, day_bit, Statistic::Sum, condition, values),
        }
    }

    fn push_run(&mut self, run: StationRun) {
        if self.statistic == Statistic::Direction {
            return run.push_each_day(self);
        }
        add_run(self, run);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn add_run(chunk: &mut MonthChunk, run: StationRun) {
    let (station_index, mut cells) = (run.station_index as usize, run.cells);
    let (mut month, mut day_index) = (Month::from_day(run.first_day), run.first_day.date().day0());
    while !cells.is_empty() {
        let summaries = &mut chunk.months[(month.0 - chunk.first_month.0) as usize];
        if station_index >= summaries.len() {
            grow_summaries(summaries, station_index + 1);
        }
        let len = cells.len().min((month.day_count() - day_index) as usize);
        let summary = &mut summaries[station_index];
        add_cells(summary, cells, len, day_index, chunk.statistic, chunk.condition);
        (cells, month, day_index) = (&cells[len..], Month(month.0 + 1), 0);
    }
}

#[inline(always)]
fn add_day(
    summaries: &mut Vec<MonthSummary>,
    day_bit: u32,
    statistic: Statistic,
    condition: Option<Condition>,
    values: impl Iterator<Item = DailyValue>,
) {
    let get_condition_bit =
        |value| day_bit * u32::from(condition.is_some_and(|it| it.is_met(value)));
    let mut slice = &mut summaries[..];
    for daily in values {
        let station_index = daily.station_index as usize;
        if station_index >= slice.len() {
            slice = grow_summaries(summaries, station_index + 1);
        }
        let summary = &mut slice[station_index];
        if !daily.value.is_nan() {
            summary.accumulator.add(statistic, daily.value);
            summary.value_mask |= day_bit;
            summary.condition_mask |= get_condition_bit(daily.value);
        } else if daily.is_observed {
            summary.observed_mask |= day_bit;
            // With a condition, such a day has an unlimited ceiling.
            summary.condition_mask |= get_condition_bit(f64::INFINITY);
        } else {
            summary.observed_mask |= HAS_ROWS;
        }
    }
}

/// Like [`add_day`], for the first `len` of `cells`, which start on the month's day `day_index`.
#[inline(always)]
fn add_cells(
    summary: &mut MonthSummary,
    cells: &[DayCell],
    len: usize,
    day_index: u32,
    statistic: Statistic,
    condition: Option<Condition>,
) {
    #[inline(always)]
    fn find_bits(block: &[DayCell; 32], is_set: impl Fn(f64) -> bool) -> u32 {
        (0..32).fold(0, |mask, bit| mask | u64::from(is_set(block[bit].0)) << bit) as u32
    }
    let padded;
    let block = match cells.first_chunk() {
        Some(block) => block,
        None => {
            padded = std::array::from_fn(|index| cells.get(index).copied().unwrap_or_default());
            &padded
        }
    };
    let to_month_mask = |bits: u32| (bits & ((1 << len) - 1)) << day_index;
    let value_mask = to_month_mask(find_bits(block, f64::is_finite));
    let mut known_mask = value_mask;
    summary.value_mask |= value_mask;
    if block.iter().fold(0, |count, cell| count + u64::from(cell.0.is_infinite())) > 0 {
        known_mask = to_month_mask(find_bits(block, |cell| cell > DayCell::MISSING.0));
        let row_mask = to_month_mask(find_bits(block, |cell| !cell.is_nan()));
        summary.observed_mask |=
            (known_mask & !value_mask) | (u32::from(row_mask != known_mask) * HAS_ROWS);
    }
    if let Some(condition) = condition {
        summary.condition_mask |=
            known_mask & to_month_mask(find_bits(block, |it| condition.is_met(it)));
    }
    // The sum has the same order of operations as in `add_day`, and so the same rounding error.
    let values_or = |fallback| {
        cells[..len].iter().map(move |it| if it.0.is_finite() { it.0 } else { fallback })
    };
    let accumulator = &mut summary.accumulator;
    match statistic {
        _ if value_mask == 0 => {}
        Statistic::Count if condition.is_some() => {}
        Statistic::Min => accumulator.add(
            statistic,
            values_or(f64::MAX).fold(f64::MAX, |min, it| if it < min { it } else { min }),
        ),
        Statistic::Max => accumulator.add(
            statistic,
            values_or(f64::MIN).fold(f64::MIN, |max, it| if it > max { it } else { max }),
        ),
        _ => values_or(0.0).for_each(|value| accumulator.add(Statistic::Sum, value)),
    }
}

#[cold]
fn grow_summaries(summaries: &mut Vec<MonthSummary>, station_count: usize) -> &mut [MonthSummary] {
    let len = station_count.next_power_of_two().clamp(8, station_count + 63);
    summaries.resize(len, Default::default());
    summaries
}

impl VariableReader {
    pub(super) fn read_months(&self, days: DayRange) -> daybook_store::Result<MonthChunk> {
        let (first_month, last_month) = (Month::from_day(days.from), Month::from_day(days.to));
        let mut chunk = MonthChunk {
            first_month,
            months: vec![Vec::new(); (last_month.0 - first_month.0 + 1) as usize],
            totals: Vec::new(),
            statistic: self.variable.statistic(),
            condition: self.variable.condition,
            calm_value: self.variable.get_calm_value(),
        };
        self.read_days(days, &mut chunk)?;
        for (station_index, total) in self.read_multi_day_totals(days)? {
            // The month may have no other rows.
            let row =
                DailyValue { station_index, value: f64::NAN, hour_count: 0, is_observed: false };
            chunk.push_day(total.days.to, [row].into_iter());
            chunk.totals.push((station_index, total));
        }
        Ok(chunk)
    }

    /// Reads the totals that end on `days`. A total without a number of days is unusable.
    fn read_multi_day_totals(
        &self,
        days: DayRange,
    ) -> daybook_store::Result<Vec<(u32, MultiDayTotal)>> {
        let Some([totals, day_counts]) = &self.variable.multi_day_totals else {
            return Ok(Vec::new());
        };
        let read = |variable| {
            let mut daily_values = Vec::<(Day, DailyValue)>::new();
            self.with_variable(variable).read_input_days(days, &mut daily_values)?;
            let entries =
                daily_values.into_iter().map(|(day, it)| ((it.station_index, day), it.value));
            Ok::<_, daybook_store::Error>(entries)
        };
        let day_counts: FxHashMap<_, _> = read(day_counts)?.collect();
        let to_total = |((station_index, to), value): ((u32, Day), f64)| {
            let day_count = *day_counts.get(&(station_index, to))?;
            (value >= 0.0 && day_count >= 1.0).then(|| {
                let days = DayRange { from: to.plus(1 - day_count as i32), to };
                (station_index, MultiDayTotal { days, value })
            })
        };
        Ok(read(totals)?.filter_map(to_total).collect())
    }
}
