//! Infers the sampling interval of a user's table that has a timestamp in its key.

use daybook_store::{DayRange, Kind, MICROS_PER_DAY, NULL, Query, Result, Rows, Table};
use rustc_hash::FxHashMap;

use super::options::{MAX_HOUR_INTERVAL, MIN_HOURS_OF_TOTAL};

/// The number of days that are sampled: as many as have `TARGET_SAMPLE_ROWS`, within these limits.
const MIN_SAMPLE_DAYS: u64 = 5;
const MAX_SAMPLE_DAYS: u64 = 32;
const TARGET_SAMPLE_ROWS: u64 = 1 << 18;

/// How the rows of one station and day are distributed over that day.
#[derive(Debug, Clone, Copy)]
pub(super) struct ReadingTimes {
    /// The index of the first timestamp column of the key.
    pub timestamp_index: usize,
    /// The number of readings of a complete day, if their interval is regular and at most
    /// [`MAX_HOUR_INTERVAL`] hours.
    pub readings_per_day: Option<u32>,
}

impl ReadingTimes {
    /// Samples evenly spaced days of column `value_index`, whatever a query selects. The interval
    /// is regular if at least half of the sampled values belong to regular station-days. Returns
    /// `None` if the key has no timestamp.
    pub fn infer(table: &Table, value_index: usize) -> Result<Option<Self>> {
        let key_len = table.schema().key_len();
        let mut key_kinds = table.schema().kinds().take(key_len);
        let Some(timestamp_index) = key_kinds.position(|kind| kind == Kind::Timestamp) else {
            return Ok(None);
        };
        let partitions = table.partitions(DayRange::ALL)?;
        let row_count: u64 = partitions.iter().map(|partition| partition.len()).sum();
        let sample_size = TARGET_SAMPLE_ROWS * partitions.len() as u64 / row_count.max(1);
        let sample_size =
            (sample_size.clamp(MIN_SAMPLE_DAYS, MAX_SAMPLE_DAYS) as usize).min(partitions.len());
        let columns = (0..key_len).chain((value_index >= key_len).then_some(value_index));
        let query = Query { columns: Some(columns.collect()), ..Query::default() };

        let (mut value_count, mut regular_value_count, mut frequencies) = (0, 0, Vec::new());
        for position in 0..sample_size {
            let partition = &partitions[(2 * position + 1) * partitions.len() / (2 * sample_size)];
            let rows = partition.read(&query)?;
            for times in group_times(&rows, key_len, timestamp_index, value_index.min(key_len)) {
                value_count += times.len();
                if let Some(readings_per_day) = infer_readings_per_day(&times) {
                    regular_value_count += times.len();
                    frequencies.push(readings_per_day);
                }
            }
        }
        frequencies.sort_unstable();
        let median = frequencies.get(frequencies.len().saturating_sub(1) / 2).copied();
        let readings_per_day = median.filter(|_| 2 * regular_value_count >= value_count);
        Ok(Some(Self { timestamp_index, readings_per_day }))
    }
}

/// Scales [`MIN_HOURS_OF_TOTAL`] to a day of `readings_per_day` readings.
pub(super) fn get_min_readings(readings_per_day: u32) -> u32 {
    (u64::from(readings_per_day) * u64::from(MIN_HOURS_OF_TOTAL)).div_ceil(24) as u32
}

/// Returns each station's ascending timestamps at which column `value_index` is not NULL.
fn group_times(
    rows: &Rows,
    key_len: usize,
    timestamp_index: usize,
    value_index: usize,
) -> impl Iterator<Item = Vec<i64>> + use<> {
    let (mut times_by_station, mut station) = (FxHashMap::<_, Vec<i64>>::default(), Vec::new());
    for (row, &time) in rows.columns[timestamp_index].values.iter().enumerate() {
        let get_cell = |index: usize| rows.columns[index].values[row];
        if get_cell(value_index) == NULL || time == NULL {
            continue;
        }
        station.clear();
        station.extend((0..key_len).filter(|&index| index != timestamp_index).map(get_cell));
        match times_by_station.get_mut(&station) {
            Some(times) => times.push(time),
            None => _ = times_by_station.insert(station.clone(), vec![time]),
        }
    }
    times_by_station.into_values()
}

/// Returns the number of readings of a complete day, if the ascending `times` are nearly such a
/// day, and three quarters of their intervals are within 10% of the median interval.
fn infer_readings_per_day(times: &[i64]) -> Option<u32> {
    let mut intervals = Vec::from_iter(times.array_windows().map(|[start, end]| end - start));
    intervals.sort_unstable();
    let median = *intervals.get(intervals.len() / 2).filter(|&&median| median > 0)?;
    let readings_per_day = u32::try_from((MICROS_PER_DAY + median / 2) / median).ok()?;
    let regular_count = intervals.iter().filter(|&&it| (it - median).abs() <= median / 10).count();
    let is_regular = readings_per_day >= 24 / MAX_HOUR_INTERVAL
        && times.len() >= get_min_readings(readings_per_day) as usize
        && 4 * regular_count >= 3 * intervals.len();
    is_regular.then_some(readings_per_day)
}
