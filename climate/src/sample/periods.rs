//! Reduces monthly summaries to the values of months, seasons and years.

use std::ops::Range;

use chrono::Datelike;
use daybook_io::par_map_ordered;
use daybook_store::{Day, DayRange};

use super::definitions::{MIN_SPELL_DAYS, Reduction};
use super::months::{MonthSummary, MultiDayTotal};
use super::reader::VariableReader;
use super::station_index::StationMap;
use super::variable::Variable;
use crate::month::Month;
use crate::statistic::{Statistic, StatisticAccumulator};
use crate::{Error, Result, TimeStep};

const PARTS_PER_THREAD: usize = 4;

/// The value of one station in one month, season or year.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PeriodValue {
    /// NaN if the period fails the completeness rules, and infinite if every day is unlimited.
    pub value: f64,
    /// The number of days in the value or, if it is NaN, the number that have data.
    pub day_count: u16,
}

/// The months of one station's current period.
#[derive(Default)]
struct PendingPeriod {
    step: i64,
    /// Empty between periods.
    months: Vec<MonthSummary>,
    /// The number of months by which the station's periods start late. `None` until it is known.
    month_offset: Option<i32>,
    /// The totals that end in this period or later.
    totals: Vec<MultiDayTotal>,
}

impl VariableReader {
    /// Calls `visit` for each station and period that has rows. Each station's periods are in
    /// ascending order. `time_step` must consist of whole months.
    pub fn for_each_period(
        &self,
        time_step: TimeStep,
        mut visit: impl FnMut(u32, i64, PeriodValue),
    ) -> Result<()> {
        self.variable.check_monthly()?;
        let Some(readers) = self.split_by_station()? else {
            return self.reduce_months(time_step, &mut visit);
        };
        let read = move |reader: VariableReader| {
            let mut periods = StationMap::<Vec<_>>::default();
            reader.reduce_months(time_step, &mut |station_index, step, period| {
                periods.get_or_default(station_index).push((step, period));
            })?;
            Ok::<_, Error>((reader.indexer, periods))
        };
        for part in par_map_ordered(readers.into_iter().map(Ok), PARTS_PER_THREAD, read) {
            let (indexer, stations) = part?;
            for (own_index, periods) in stations.into_entries() {
                let station_index = self.indexer.get_or_insert_index(&indexer.get_id(own_index));
                periods.into_iter().for_each(|(step, period)| visit(station_index, step, period));
            }
        }
        Ok(())
    }

    fn reduce_months(
        &self,
        time_step: TimeStep,
        visit: &mut dyn FnMut(u32, i64, PeriodValue),
    ) -> Result<()> {
        let (variable, month_count) = (&*self.variable, time_step.month_count());
        let read_days = variable.stored_days.map_or(self.days, |days| days.intersect(self.days));
        let mut flush = |station_index: u32, period: &mut PendingPeriod| {
            if !period.months.is_empty() {
                let first_month = time_step.first_month(period.step).0;
                let first_month = Month(first_month + period.month_offset.unwrap_or(0));
                period.add_totals(first_month, self.days.from);
                visit(
                    station_index,
                    period.step,
                    reduce(variable, read_days, first_month, &period.months),
                );
                period.months.clear();
            }
        };
        let mut pending = StationMap::<PendingPeriod>::default();
        self.load_thresholds()?.process_chunks(VariableReader::read_months, |chunk| {
            for &(station_index, total) in &chunk.totals {
                pending.get_or_default(station_index).totals.push(total);
            }
            chunk.for_each_summary(|station_index, month, summary| {
                let period = pending.get_or_default(station_index);
                let offset = period.month_offset.get_or_insert_with(|| {
                    let is_southern =
                        || self.get_position(station_index).is_some_and(|it| it.0 < 0.0);
                    if variable.is_annual() && is_southern() { 6 } else { 0 }
                });
                let month = Month(month.0 - *offset);
                let step = time_step.get_month_step(month);
                if period.step != step || period.months.is_empty() {
                    flush(station_index, period);
                    period.step = step;
                    period.months.resize(month_count as usize, MonthSummary::default());
                }
                period.months[(month.0 - time_step.first_month(step).0) as usize] = *summary;
            });
        })?;
        pending.into_entries().for_each(|(index, mut period)| flush(index, &mut period));
        Ok(())
    }
}

impl PendingPeriod {
    /// Adds each total that lies within the period and starts on `first_read_day` or later, unless
    /// one of its days already has a positive amount.
    #[inline]
    fn add_totals(&mut self, first_month: Month, first_read_day: Day) {
        if self.totals.is_empty() {
            return;
        }
        let last_day = Month(first_month.0 + self.months.len() as i32 - 1).days().to;
        let first_day = first_month.first_day().max(first_read_day);
        let locate =
            |day: Day| ((Month::from_day(day).0 - first_month.0) as usize, 1 << day.date().day0());
        let ended_count = self.totals.partition_point(|total| total.days.to <= last_day);
        let totals = self.totals.drain(..ended_count).filter(|total| total.days.from >= first_day);
        for MultiDayTotal { days: DayRange { from, to }, value } in totals {
            let days = (0..=to.number() - from.number()).map(|offset| locate(from.plus(offset)));
            if days.clone().any(|(index, bit)| self.months[index].condition_mask & bit != 0) {
                continue;
            }
            for (index, bit) in days {
                self.months[index].value_mask |= bit;
                self.months[index].condition_mask |= bit;
            }
            self.months[locate(to).0].accumulator.add(Statistic::Sum, value);
        }
    }
}

#[inline]
fn reduce(
    variable: &Variable,
    read_days: DayRange,
    first_month: Month,
    months: &[MonthSummary],
) -> PeriodValue {
    let (statistic, rules, reduction) =
        (variable.statistic(), variable.completeness, variable.reduction());
    let counts_values = variable.counts_values();
    let counts_known_days = variable.derivation.is_some() || statistic == Statistic::Count;
    let mut accumulator = StatisticAccumulator::default();
    let (mut complete_count, mut value_count, mut used_days, mut total_days) = (0, 0, 0, 0);
    for (month, summary) in (first_month.0..).map(Month).zip(months) {
        let (known_mask, value_days) = (summary.get_known_mask(), summary.value_mask.count_ones());
        let day_count = if counts_known_days { known_mask.count_ones() } else { value_days };
        total_days += day_count as u16;
        let missing_mask = ((1 << month.day_count()) - 1) & !known_mask;
        // Days without a peak are not missing, but those that were not read are.
        let is_undercounted = variable.is_peak
            && statistic == Statistic::Count
            && month.days().intersect(read_days) != month.days();
        if known_mask == 0 || is_undercounted || !rules.allows_missing_days(missing_mask, statistic)
        {
            continue;
        }
        let (value, weight) = match (reduction, statistic) {
            (Reduction::DayMean, _) => (summary.accumulator.finish(Statistic::Sum, 1), value_days),
            (_, Statistic::Count) => (summary.condition_mask.count_ones().into(), 1),
            _ => (summary.accumulator.finish(statistic, value_days), 1),
        };
        if !value.is_nan() {
            accumulator.add(statistic, value);
            value_count += weight;
        } else if !variable.has_unlimited_values() {
            continue;
        }
        complete_count += 1;
        used_days += day_count as u16;
    }
    if counts_values {
        return PeriodValue { value: total_days.into(), day_count: total_days };
    }
    if complete_count < rules.get_min_months(months.len() as u32) {
        return PeriodValue { value: f64::NAN, day_count: total_days };
    }
    let get_runs = || find_runs(first_month, months, |summary| summary.condition_mask);
    let get_lengths = || get_runs().into_iter().map(|run| run.end - run.start);
    let value = match reduction {
        Reduction::Statistic(_) if value_count == 0 => f64::INFINITY,
        Reduction::Statistic(_) => accumulator.finish(statistic, value_count),
        Reduction::DayMean => accumulator.finish(Statistic::Mean, value_count),
        Reduction::LongestRun => get_lengths().max().unwrap_or(0).into(),
        Reduction::SpellDays => {
            get_lengths().filter(|&len| len >= MIN_SPELL_DAYS).sum::<u32>().into()
        }
        Reduction::GrowingSeason => get_growing_season(first_month, months, &get_runs()).into(),
    };
    PeriodValue { value, day_count: used_days }
}

/// Returns the runs of set bits in the months' masks, in days since the start of `first_month`.
fn find_runs(
    first_month: Month,
    months: &[MonthSummary],
    get_mask: impl Fn(&MonthSummary) -> u32,
) -> Vec<Range<u32>> {
    let (mut runs, mut month_start) = (Vec::<Range<u32>>::with_capacity(64), 0);
    for (month, summary) in (first_month.0..).map(Month).zip(months) {
        let mut mask = get_mask(summary);
        while mask != 0 {
            let start = mask.trailing_zeros();
            let end = start + (mask >> start).trailing_ones();
            match runs.last_mut() {
                Some(last) if last.end == month_start + start => last.end = month_start + end,
                _ => runs.push(month_start + start..month_start + end),
            }
            mask &= u32::MAX << end;
        }
        month_start += month.day_count();
    }
    runs
}

/// Returns the length in days. A season that has no end lasts to the end of the year.
fn get_growing_season(
    first_month: Month,
    months: &[MonthSummary],
    warm_runs: &[Range<u32>],
) -> u32 {
    let count_days = |month_count| -> u32 {
        (first_month.0..first_month.0 + month_count).map(|month| Month(month).day_count()).sum()
    };
    let find_spell = |runs: &[Range<u32>], earliest: u32| {
        let clipped = runs.iter().map(|run| (run.start.max(earliest), run.end));
        clipped.filter(|(start, end)| start + MIN_SPELL_DAYS <= *end).map(|it| it.0).next()
    };
    let middle = count_days(6);
    let Some(start) = find_spell(warm_runs, 0).filter(|&start| start < middle) else { return 0 };
    let cold_runs = find_runs(first_month, months, |it| it.value_mask & !it.condition_mask);
    find_spell(&cold_runs, middle).unwrap_or(count_days(12)) - start
}
