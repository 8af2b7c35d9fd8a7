//! The checks of one station's variables against each other.

use std::collections::BTreeMap;

use daybook_store::Day;

use super::finding::Check;
use super::group::{Group, Relation};
use super::series::{EPSILON, Series};

/// Indexes into a group with [`Relation::Extremes`].
const MAXIMUM: usize = 0;
const MINIMUM: usize = 1;
const OBSERVED: usize = 2;
/// Pairs of a value and one that cannot be lower, each as a variable and a day offset. Consecutive
/// days share the instant of observation.
const ORDERED_PAIRS: [[(usize, i32); 2]; 7] = [
    [(MINIMUM, 0), (MAXIMUM, 0)],
    [(MINIMUM, 1), (MAXIMUM, 0)],
    [(MINIMUM, 0), (MAXIMUM, 1)],
    [(OBSERVED, 0), (MAXIMUM, 0)],
    [(OBSERVED, 0), (MAXIMUM, 1)],
    [(MINIMUM, 0), (OBSERVED, 0)],
    [(MINIMUM, 1), (OBSERVED, 0)],
];

/// Indexes into a group with [`Relation::Snow`].
const SNOWFALL: usize = 0;
const DEPTH: usize = 1;
const PRECIPITATION: usize = 2;
/// An inch, in mm. The paper has 25, but inches that are rounded to mm can differ by 26.
const DEPTH_TOLERANCE: f64 = 26.0;
/// The least snow, in mm, that needs any precipitation.
const MIN_SNOW_WITH_PRECIPITATION: f64 = 100.0;
/// From this much snow on, its ratio to precipitation must be under `MAX_SNOW_RATIO`.
const MIN_SNOW_FOR_RATIO: f64 = 200.0;
const MAX_SNOW_RATIO: f64 = 100.0;

/// A variable and a day.
type Cell = (usize, Day);

/// `record` has a series for each variable of `group`, or is empty.
pub(super) fn flag_inconsistencies(group: &Group, record: &mut [Series]) {
    match group.relation {
        _ if record.is_empty() => {}
        Relation::Single => {}
        Relation::Extremes => {
            if let Some(tolerance) = group.variables[MAXIMUM].rules.order_tolerance {
                flag_disorder(group, record, &ORDERED_PAIRS, tolerance + EPSILON);
            }
            flag_disorder(group, record, &ORDERED_PAIRS[..1], 0.0);
        }
        Relation::Snow => {
            flag_depth_without_snowfall(group, record);
            if record.len() > PRECIPITATION {
                flag_snow_without_precipitation(group, record);
            }
        }
    }
}

fn flag_cell(record: &mut [Series], (variable, day): Cell, reason: &str) {
    let index = record[variable].get_index(day);
    record[variable].flag([index], Check::Consistency, reason);
}

/// Repeatedly flags the values that violate the most `pairs`, so that one wrong value does not
/// implicate all that it is compared with.
fn flag_disorder(
    group: &Group,
    record: &mut [Series],
    pairs: &[[(usize, i32); 2]],
    tolerance: f64,
) {
    let mut violations = Vec::<[Cell; 2]>::new();
    for &[(low, low_offset), (high, high_offset)] in pairs {
        let Some((lows, highs)) = record.get(low).zip(record.get(high)) else { continue };
        let shift = high_offset - low_offset;
        let first_index = highs.get_index(lows.get_day(0)).wrapping_add_signed(shift as isize);
        for (index, value) in lows.values.iter().enumerate() {
            if value - highs.get(first_index.wrapping_add(index)) > tolerance {
                let day = lows.get_day(index);
                violations.push([(low, day), (high, day.plus(shift))]);
            }
        }
    }
    while !violations.is_empty() {
        // For each cell, its violation count and the explanation of its first violation.
        let mut cells = BTreeMap::<Cell, (usize, String)>::new();
        for &[low, high] in &violations {
            for (cell, relation, (other, day)) in [(low, "above", high), (high, "below", low)] {
                let (variable, value) = (&group.variables[other], record[other].get_on(day));
                let explain = || {
                    (
                        0,
                        format!(
                            "is {relation} {} of {day}, {}",
                            variable.name(),
                            variable.format(value)
                        ),
                    )
                };
                cells.entry(cell).or_insert_with(explain).0 += 1;
            }
        }
        let max_count = cells.values().map(|(count, _)| *count).max();
        cells.retain(|_, (count, _)| Some(*count) == max_count);
        cells.iter().for_each(|(&cell, (_, reason))| flag_cell(record, cell, reason));
        violations.retain(|pair| pair.iter().all(|cell| !cells.contains_key(cell)));
    }
}

/// Returns the larger total of `day` and one adjacent day, or NaN if one of the three is missing.
/// The two variables may be observed at different times.
fn sum_adjacent_days(series: &Series, day: Day) -> f64 {
    let [before, value, after] = [-1, 0, 1].map(|offset| series.get_on(day.plus(offset)));
    if (before + after).is_nan() { f64::NAN } else { value + before.max(after) }
}

fn list_depth_increases(depths: &Series) -> Vec<(Day, f64)> {
    let increases = depths.values.array_windows().map(|[before, after]| after - before).zip(1..);
    let increases = increases.filter(|&(increase, _)| increase > 0.0);
    increases.map(|(increase, index)| (depths.get_day(index), increase)).collect()
}

fn flag_depth_without_snowfall(group: &Group, record: &mut [Series]) {
    let mut violations = Vec::new();
    for (day, increase) in list_depth_increases(&record[DEPTH]) {
        let snowfall = sum_adjacent_days(&record[SNOWFALL], day);
        if increase > snowfall + DEPTH_TOLERANCE + EPSILON {
            violations
                .push((day, [increase, snowfall].map(|it| group.variables[DEPTH].format(it))));
        }
    }
    for (day, [increase, snowfall]) in violations {
        let reason = format!(
            "is inconsistent: on {day} the snow depth rose by {increase}, with {snowfall} of snowfall"
        );
        for cell in [(SNOWFALL, day), (DEPTH, day.plus(-1)), (DEPTH, day)] {
            flag_cell(record, cell, &reason);
        }
    }
}

fn flag_snow_without_precipitation(group: &Group, record: &mut [Series]) {
    let snowfalls = record[SNOWFALL].iter_present().filter(|&(_, snow)| snow > 0.0);
    let snowfalls =
        Vec::from_iter(snowfalls.map(|(it, snow)| (record[SNOWFALL].get_day(it), snow)));
    let depth_increases = list_depth_increases(&record[DEPTH]);
    for (variable, amounts, offsets) in
        [(SNOWFALL, snowfalls, &[0][..]), (DEPTH, depth_increases, &[-1, 0])]
    {
        for (day, snow) in amounts {
            let water = sum_adjacent_days(&record[PRECIPITATION], day);
            if snow >= MIN_SNOW_WITH_PRECIPITATION && water == 0.0
                || snow >= MIN_SNOW_FOR_RATIO && snow >= MAX_SNOW_RATIO * water
            {
                let [snow, water] =
                    [snow, water].map(|it| group.variables[variable].format_rounded(it));
                let reason = format!(
                    "is inconsistent: {day} has {snow} of new snow, with {water} of precipitation"
                );
                offsets.iter().for_each(|&it| flag_cell(record, (variable, day.plus(it)), &reason));
                flag_cell(record, (PRECIPITATION, day), &reason);
            }
        }
    }
}
