//! Reference implementation of the hourly rules, optimized for readability.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::reports::{CodedValue, Report};

/// One of the core tables.
pub struct Quantity {
    pub table: &'static str,
    /// Its index in [`Report::values`].
    index: usize,
    pub missing: i32,
    pub range: RangeInclusive<i32>,
    divisor: f64,
}

#[rustfmt::skip]
pub const QUANTITIES: [Quantity; 6] = [
    Quantity { table: "air_temp",           index: 0, missing: 9999,   range: -932..=618,   divisor: 10.0 },
    Quantity { table: "dew_point_temp",     index: 1, missing: 9999,   range: -982..=368,   divisor: 10.0 },
    Quantity { table: "sea_level_pressure", index: 2, missing: 99999,  range: 8600..=10900, divisor: 10.0 },
    Quantity { table: "wind_speed",         index: 3, missing: 9999,   range: 0..=900,      divisor: 10.0 },
    Quantity { table: "visibility",         index: 4, missing: 999999, range: 0..=160000,   divisor: 1.0 },
    Quantity { table: "sky_ceiling_height", index: 5, missing: 99999,  range: 0..=22000,    divisor: 1.0 },
];

/// The cells that are not NULL, by column name.
pub type Row = BTreeMap<String, f64>;
/// Rows by day and station.
pub type Table = BTreeMap<(NaiveDate, String), Row>;

/// An accepted value, in real units.
struct Candidate<'a> {
    report: &'a Report,
    hour: NaiveDateTime,
    value: f64,
}

impl Quantity {
    /// Computes the expected table for one import of `reports`.
    pub fn compute_table(&self, reports: &[Report]) -> Table {
        let mut days = BTreeMap::<_, Vec<Candidate>>::new();
        for report in reports {
            let hour = round_to_hour(report.time());
            if hour.year() == report.date.year() && self.accepts(report) {
                let value = f64::from(report.values[self.index].number) / self.divisor;
                let day = days.entry((hour.date(), report.station.clone())).or_default();
                day.push(Candidate { report, hour, value });
            }
        }
        days.into_iter().map(|(key, candidates)| (key, self.compute_row(&candidates))).collect()
    }

    fn accepts(&self, report: &Report) -> bool {
        let CodedValue { number, quality } = report.values[self.index];
        let filler = self.table == "visibility" && [1901, 1902].contains(&report.date.year());
        number != self.missing
            && self.range.contains(&number)
            && !"2367".contains(quality)
            && !filler
    }

    fn compute_row(&self, candidates: &[Candidate]) -> Row {
        let mut row = Row::new();
        for hour in 0..24 {
            let in_hour = candidates.iter().filter(|candidate| candidate.hour.hour() == hour);
            if let Some(first) = in_hour.min_by_key(|candidate| self.precedence(candidate)) {
                row.insert(format!("hour{hour}"), first.value);
            }
        }
        let hours = self.list_measurements(row.values().copied());
        let all = self.list_measurements(candidates.iter().map(|candidate| candidate.value));
        row.insert("data_points".into(), row.len() as f64);
        add_statistics(&mut row, hours, all);
        row
    }

    /// Sort key: the candidate with the lowest key is selected for its hour.
    fn precedence(&self, Candidate { report, hour, .. }: &Candidate) -> impl Ord {
        let special = report.kind == "FM-16" || report.kind == "SAOSP";
        let distance = (report.time() - *hour).abs();
        (special, distance, report.kind != "FM-12", report.time(), report.values[self.index].number)
    }

    /// Excludes unlimited ceilings, which are not heights.
    fn list_measurements(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let unlimited = |value: f64| self.table == "sky_ceiling_height" && value == 22000.0;
        values.filter(|&value| !unlimited(value)).collect()
    }
}

/// Adds the extremes of `all` values, and the mean and the median of `hours`.
pub fn add_statistics(row: &mut Row, mut hours: Vec<f64>, mut all: Vec<f64>) {
    hours.sort_by(f64::total_cmp);
    all.sort_by(f64::total_cmp);
    if !all.is_empty() {
        row.insert("min".into(), all[0]);
        row.insert("max".into(), all[all.len() - 1]);
    }
    if !hours.is_empty() {
        let count = hours.len();
        row.insert("avg".into(), hours.iter().sum::<f64>() / count as f64);
        row.insert("median".into(), (hours[(count - 1) / 2] + hours[count / 2]) / 2.0);
    }
}

pub fn round_to_hour(time: NaiveDateTime) -> NaiveDateTime {
    let floor = time.with_minute(0).unwrap();
    if time.minute() < 30 { floor } else { floor + TimeDelta::hours(1) }
}
