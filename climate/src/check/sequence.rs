//! The checks of single values, and of their order in time.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use super::finding::Check;
use super::group::Variable;
use super::rules::{Rules, Streak};
use super::series::{EPSILON, Month, Series};

/// Months are compared on the days that they all have.
const COMPARED_DAYS: usize = 28;
const MIN_COMPARED_VALUES: usize = 20;
/// Months with fewer can be equal by chance.
const MIN_DISTINCT_NONZERO_VALUES: usize = 3;
/// More equal months than this are a property of the column, such as a day of the month.
const MAX_COPY_COUNT: usize = 6;
/// In an hourly series, the adjacent values of a spike may be this many hours away.
const MAX_SPIKE_HOURS: usize = 3;

pub(super) fn flag_out_of_range(series: &mut Series, rules: &Rules, variable: &Variable) {
    let (low, high) = rules.range;
    for index in 0..series.values.len() {
        let (relation, limit) = match series.values[index] {
            value if value < low - EPSILON => ("below the lowest", low),
            value if value > high + EPSILON => ("above the highest", high),
            _ => continue,
        };
        let reason = format!("is {relation} possible, {}", variable.format_rounded(limit));
        series.flag([index], Check::Range, &reason);
    }
    let Some(limit) = rules.max_increase else { return };
    for index in 1..series.values.len() {
        let increase = series.values[index] - series.values[index - 1];
        if increase > limit + EPSILON {
            let increase = variable.format_rounded(increase);
            let reason = format!("is one side of an impossible increase of {increase} in a day");
            series.flag([index - 1, index], Check::Range, &reason);
        }
    }
}

pub(super) fn flag_duplicate_months(series: &mut Series, rules: &Rules) {
    if !rules.detects_duplicate_months || series.months.len() < 2 {
        return;
    }
    let get_values = |month: &Month| {
        &series.values[month.indexes.start..][..COMPARED_DAYS * series.values_per_day]
    };
    let hash_month = |month: &Month| {
        let mut hasher = FxHasher::default();
        get_values(month).iter().for_each(|value| hasher.write_u64(value.to_bits()));
        hasher.finish()
    };
    let mut months = Vec::from_iter(series.months.iter().map(|month| (hash_month(month), month)));
    months.sort_by_key(|(hash, _)| *hash);
    let is_equal = |(hash, month): &(u64, &Month), (other_hash, other): &(u64, &Month)| {
        let mut pairs = get_values(month).iter().zip(get_values(other));
        hash == other_hash && pairs.all(|(a, b)| a.to_bits() == b.to_bits())
    };
    let mut duplicates = Vec::new();
    for copies in months.chunk_by(is_equal).filter(|it| (2..=MAX_COPY_COUNT).contains(&it.len())) {
        if is_distinctive(get_values(copies[0].1)) {
            let others = copies.iter().cycle().skip(1).map(|(_, other)| other.indexes.start);
            duplicates.extend(copies.iter().map(|(_, month)| month.indexes.clone()).zip(others));
        }
    }
    for (indexes, other_start) in duplicates {
        let (year, month, _) = series.get_day(other_start).ymd();
        let reason = format!("is in a month with the same values as {year:04}-{month:02}");
        series.flag(indexes, Check::DuplicateMonth, &reason);
    }
}

fn is_distinctive(values: &[f64]) -> bool {
    let mut present = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
    let present_count = present.len();
    present.retain(|&value| value != 0.0);
    present.sort_by(f64::total_cmp);
    present.dedup();
    present_count >= MIN_COMPARED_VALUES && present.len() >= MIN_DISTINCT_NONZERO_VALUES
}

pub(super) fn flag_streaks(series: &mut Series, rules: &Rules) {
    let Some(rule) = rules.streak else { return };
    let (Streak::Any(min_len)
    | Streak::Nonzero(min_len)
    | Streak::SkippingZeros(min_len)
    | Streak::InVariableSeries(min_len)) = rule;
    let is_counted =
        |&(_, value): &(usize, f64)| value != 0.0 || !matches!(rule, Streak::SkippingZeros(_));
    let values = Vec::from_iter(series.iter_present().filter(is_counted));
    let runs = || {
        let runs = values.chunk_by(|a, b| a.1 == b.1);
        runs.filter(|run| run[0].1 != 0.0 || matches!(rule, Streak::Any(_)))
    };
    if let Streak::InVariableSeries(_) = rule {
        let single_count = runs().filter(|run| run.len() == 1).count();
        if single_count < min_len || 2 * single_count < runs().count() {
            return;
        }
    }
    for run in runs().filter(|run| run.len() >= min_len) {
        let [first, last] = [run[0].0, run[run.len() - 1].0].map(|index| series.get_day(index));
        let reason = format!("occurs {} times in a row, from {first} to {last}", run.len());
        series.flag(run.iter().map(|&(index, _)| index), Check::RepeatedValue, &reason);
    }
}

pub(super) fn flag_spikes(series: &mut Series, rules: &Rules, variable: &Variable) {
    let Some(limit) = rules.spike else { return };
    let max_distance = if series.values_per_day > 1 { MAX_SPIKE_HOURS } else { 1 };
    let values = Vec::from_iter(series.iter_present());
    for &[(start, before), (index, value), (end, after)] in values.array_windows() {
        let margin = (value - before.max(after)).max(before.min(after) - value);
        if margin >= limit - EPSILON && (index - start).max(end - index) <= max_distance {
            let [before, after] = [before, after].map(|value| variable.format(value));
            series.flag([index], Check::Spike, &format!("is between {before} and {after} in time"));
        }
    }
}
