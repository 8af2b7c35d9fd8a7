//! Comparing a station with its neighbours.

use daybook_store::{DayRange, Value};
use rayon::prelude::*;

use super::finding::Check;
use super::group::{Group, Variable};
use super::inventory::Inventory;
use super::rules::NeighbourRule;
use super::series::{Flag, Month, Series, select_quantile};
use super::station_list::{StationList, UnitVector};

/// 75 km, as a chord of the unit sphere.
const MAX_DISTANCE: f64 = 75.0 / 6371.0;
/// Those that are loaded. Some of them lack any given month.
const MAX_CANDIDATE_COUNT: usize = 12;
const MIN_NEIGHBOUR_COUNT: usize = 3;
const MAX_NEIGHBOUR_COUNT: usize = 7;
/// The number of days of a month that give the usual difference between two stations.
const MIN_COMMON_DAYS: usize = 15;
/// A residual must also be this many times the root mean square of the month's others.
const MIN_STANDARDIZED_RESIDUAL: f64 = 4.0;

/// By variable and station, the nearest stations whose rows overlap in time, nearest first.
pub(super) struct Neighbours(Vec<Vec<Vec<usize>>>);

impl Neighbours {
    pub fn find(
        group: &Group,
        inventory: &Inventory,
        station_list: &StationList,
        targets: &[usize],
    ) -> Neighbours {
        let stations = &inventory.stations;
        let find_for_variable = |(variable_index, variable): (usize, &Variable)| {
            let locate = |index: usize| -> Option<(usize, UnitVector, DayRange)> {
                let span = variable.rules.neighbours.and(stations[index].spans[variable_index])?;
                let position =
                    station_list.get_position(&variable.table, &stations[index].first_key);
                Some((index, position?, span))
            };
            let mut candidates = Vec::from_iter((0..stations.len()).filter_map(locate));
            candidates.sort_by(|a, b| a.1[2].total_cmp(&b.1[2]));
            let find_nearest = |&target: &usize| {
                let (_, centre, span) = locate(target)?;
                let [start, end] = [centre[2] - MAX_DISTANCE, centre[2] + MAX_DISTANCE]
                    .map(|height| candidates.partition_point(|it| it.1[2] < height));
                let mut nearest = Vec::new();
                for &(index, position, other_span) in &candidates[start..end] {
                    if let Some(distance) = measure_if_near(centre, position)
                        && index != target
                        && !span.intersect(other_span).is_empty()
                    {
                        nearest.push((distance.to_bits(), &stations[index].name, index));
                    }
                }
                nearest.sort_unstable();
                Some((target, nearest.iter().take(MAX_CANDIDATE_COUNT).map(|it| it.2).collect()))
            };
            let found: Vec<_> = targets.par_iter().filter_map(find_nearest).collect();
            let mut by_station = vec![Vec::new(); stations.len()];
            found.into_iter().for_each(|(target, nearest)| by_station[target] = nearest);
            by_station
        };
        Neighbours(group.variables.iter().enumerate().map(find_for_variable).collect())
    }

    pub fn list(&self, station: usize, variable_index: usize) -> &[usize] {
        &self.0[variable_index][station]
    }

    /// Iterates over the neighbours for every variable, with duplicates.
    pub fn list_all(&self, station: usize) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().flat_map(move |by_station| by_station[station].iter().copied())
    }
}

/// Returns the listed stations that can be neighbours of `keys`.
pub(super) fn list_nearby_keys(list: &StationList, keys: &[Value<'static>]) -> Vec<Value<'static>> {
    let centres = Vec::from_iter(keys.iter().filter_map(|key| *list.positions.get(key)?));
    let is_near = |position| centres.iter().any(|&it| measure_if_near(it, position).is_some());
    let nearby = list.positions.iter().filter(|(_, position)| position.is_some_and(is_near));
    nearby.map(|(key, _)| key.clone()).collect()
}

/// Returns the squared distance, if the distance is at most [`MAX_DISTANCE`].
#[inline]
fn measure_if_near(a: UnitVector, b: UnitVector) -> Option<f64> {
    let [x, y, z] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    let square = x * x + y * y + z * z;
    (square <= MAX_DISTANCE * MAX_DISTANCE).then_some(square)
}

/// Returns the values of the daily `series` that its `neighbours` contradict.
pub(super) fn compare(variable: &Variable, series: &Series, neighbours: &[&Series]) -> Vec<Flag> {
    let comparison = Comparison { variable, series, neighbours };
    match variable.rules.neighbours.filter(|_| neighbours.len() >= MIN_NEIGHBOUR_COUNT) {
        Some(NeighbourRule::Residual(limit)) => {
            series.months.iter().flat_map(|month| comparison.find_residuals(month, limit)).collect()
        }
        Some(NeighbourRule::Excess(limit)) => {
            let high_values = series.iter_present().filter(|&(_, value)| value >= limit);
            high_values.filter_map(|(index, _)| comparison.find_excess(index, limit)).collect()
        }
        None => Vec::new(),
    }
}

struct Comparison<'a> {
    variable: &'a Variable,
    series: &'a Series,
    neighbours: &'a [&'a Series],
}

impl Comparison<'_> {
    /// Returns the values of `neighbour` on the day of `index` and the adjacent days, to which
    /// another time of observation can shift an event.
    fn get_window(&self, neighbour: &Series, index: usize) -> impl Iterator<Item = f64> + use<> {
        let day = self.series.get_day(index);
        let values = [-1, 0, 1].map(|offset| neighbour.get_on(day.plus(offset)));
        values.into_iter().filter(|value| !value.is_nan())
    }

    fn create_flag(&self, index: usize, reason: String) -> Flag {
        let value = self.series.values[index];
        Flag { index, value, check: Check::Neighbours, reason: reason.into() }
    }

    fn find_excess(&self, index: usize, limit: f64) -> Option<Flag> {
        let get_maximum = |it: &&Series| self.get_window(it, index).reduce(f64::max);
        let maxima = self.neighbours.iter().filter_map(get_maximum).take(MAX_NEIGHBOUR_COUNT);
        let (count, highest) =
            maxima.fold((0, 0.0), |(count, highest), it| (count + 1, it.max(highest)));
        (count >= MIN_NEIGHBOUR_COUNT && self.series.values[index] - highest >= limit).then(|| {
            let highest = self.variable.format(highest);
            self.create_flag(
                index,
                format!("is far above {count} neighbours, with at most {highest}"),
            )
        })
    }

    /// Estimates each value of `month` from each neighbour's, plus their mean difference in that
    /// month. The paper fits a regression there.
    fn find_residuals(&self, month: &Month, limit: f64) -> Vec<Flag> {
        let (start, values) = (month.indexes.start, &self.series.values[month.indexes.clone()]);
        let (mut offsets, mut residuals) = (Vec::new(), [(0.0, 0); 31]);
        let first_day = self.series.get_day(start);
        for &neighbour in self.neighbours {
            // Series have whole months, so a neighbour has all of this one or none.
            let other_values = neighbour.values.get(neighbour.get_index(first_day)..);
            let pairs = values.iter().zip(other_values.unwrap_or_default());
            let differences = pairs.map(|(value, other)| value - other).enumerate();
            let differences = differences.filter(|(_, difference)| !difference.is_nan());
            let (sum, count) =
                differences.clone().fold((0.0, 0), |(sum, n), it| (sum + it.1, n + 1));
            if count < MIN_COMMON_DAYS {
                continue;
            }
            let offset = sum / count as f64;
            for (day, difference) in differences {
                residuals[day] = (residuals[day].0 + difference - offset, residuals[day].1 + 1);
            }
            offsets.push((neighbour, offset));
            if offsets.len() == MAX_NEIGHBOUR_COUNT {
                break;
            }
        }
        let residuals = residuals.iter().enumerate().filter(|(_, it)| it.1 >= MIN_NEIGHBOUR_COUNT);
        let residuals = residuals.map(|(day, &(sum, count))| (start + day, sum / count as f64));
        let to_flag = |(index, _): (usize, f64)| {
            let others = residuals.clone().filter(|it| it.0 != index);
            let (square_sum, count) =
                others.fold((0.0, 0), |(sum, n), it| (sum + it.1 * it.1, n + 1));
            let noise = (square_sum / f64::from(count)).sqrt();
            let value = self.series.values[index];
            let estimate_from = |&(neighbour, offset): &(&Series, f64)| {
                let estimates = self.get_window(neighbour, index).map(|other| other + offset);
                estimates.min_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs()))
            };
            let mut estimates = Vec::from_iter(offsets.iter().filter_map(estimate_from));
            // The median ignores an error at one neighbour.
            let estimate = select_quantile(&mut estimates, 0.5);
            let residual = (value - estimate).abs();
            (residual >= limit && residual >= MIN_STANDARDIZED_RESIDUAL * noise).then(|| {
                let (estimate, count) = (self.variable.format_rounded(estimate), estimates.len());
                self.create_flag(
                    index,
                    format!("is far from the {estimate} that {count} neighbours imply"),
                )
            })
        };
        residuals.clone().filter(|it| it.1.abs() >= limit).filter_map(to_flag).collect()
    }
}
