//! Reference implementation of the tables that format 2 added, optimized for readability.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};

use super::rules::{Row, Table, add_statistics, round_to_hour};

pub const ADDED_TABLES: [&str; 6] = [
    "precipitation",
    "wind_direction",
    "wind_gust",
    "station_pressure",
    "altimeter",
    "cloud_cover",
];

#[derive(Clone, Copy, PartialEq)]
pub enum ReportType {
    Synop,
    Routine,
    Special,
    /// A daily or monthly summary, or modelled radiation.
    Summary,
}

/// The accepted values of one report of any source.
#[derive(Clone)]
pub struct Observation {
    pub station: String,
    /// The date as written, which for the time 2400 is the day that ends.
    pub date: NaiveDate,
    pub time: NaiveDateTime,
    pub report_type: ReportType,
    /// By table, in real units. The direction of a calm is 0.
    pub values: BTreeMap<&'static str, f64>,
    pub is_trace: bool,
}

impl Observation {
    /// Adds `value` if it is within the range of `table`.
    pub fn insert(&mut self, table: &'static str, value: Option<f64>) {
        let range = match table {
            "precipitation" => 0.0..=305.0,
            "wind_direction" => 1.0..=360.0,
            "wind_gust" => 0.0..=110.0,
            "station_pressure" => 450.0..=1090.0,
            "altimeter" => 863.5..=1090.4,
            _ => 0.0..=8.0,
        };
        self.values.extend(value.filter(|value| range.contains(value)).map(|value| (table, value)));
    }
}

/// The oktas of one of NOAA's coverage codes.
pub fn to_oktas(code: u32) -> Option<f64> {
    let oktas = [0, 1, 2, 3, 4, 5, 6, 7, 8, 8, -1, 4, 4, 4, 7, 7, 7, 8, 8, 8];
    oktas.get(code as usize).filter(|&&oktas| oktas >= 0).map(|&oktas| oktas.into())
}

/// Each argument has oktas, and whether they are flagged.
pub fn choose_cover(total: Option<(f64, bool)>, layers: &[(f64, bool)]) -> Option<f64> {
    match total {
        Some((oktas, false)) => Some(oktas),
        _ if layers.iter().any(|&(_, is_flagged)| is_flagged) => None,
        _ => layers.iter().map(|&(oktas, _)| oktas).reduce(f64::max),
    }
}

pub fn compute_added_table(name: &str, observations: &[Observation]) -> Table {
    let mut days = BTreeMap::<_, BTreeMap<NaiveDateTime, Vec<&Observation>>>::new();
    for observation in observations {
        let hour = round_to_hour(observation.time);
        if hour.year() == observation.date.year() {
            let day = days.entry((hour.date(), observation.station.clone())).or_default();
            day.entry(hour).or_default().push(observation);
        }
    }
    let rows = days.into_iter().map(|(key, hours)| (key, compute_row(name, &hours)));
    rows.filter(|(_, row)| row["data_points"] > 0.0).collect()
}

fn compute_row(name: &str, hours: &BTreeMap<NaiveDateTime, Vec<&Observation>>) -> Row {
    let mut row = Row::new();
    for (&hour, reports) in hours {
        let value = match name {
            "precipitation" => choose_amount(hour, reports),
            "wind_gust" => iter_values(name, reports).reduce(f64::max),
            "wind_direction" => choose_nearest(name, hour, reports).filter(|&angle| angle > 0.0),
            _ => choose_nearest(name, hour, reports),
        };
        row.extend(value.map(|value| (format!("hour{}", hour.hour()), value)));
    }
    let values = Vec::from_iter(row.values().copied());
    let max = values.iter().copied().fold(0.0, f64::max);
    match name {
        "precipitation" => row.extend([("total".into(), values.iter().sum()), ("max".into(), max)]),
        "wind_gust" => row.extend([("max".into(), max)]),
        "wind_direction" => row.extend(compute_vector_mean(&values).map(|it| ("avg".into(), it))),
        _ => {
            let all = hours.values().flat_map(|reports| iter_values(name, reports));
            add_statistics(&mut row, values.clone(), all.collect());
        }
    }
    row.insert("data_points".into(), values.len() as f64);
    row
}

fn iter_values(name: &str, reports: &[&Observation]) -> impl Iterator<Item = f64> {
    reports.iter().filter_map(move |report| report.values.get(name).copied())
}

fn choose_nearest(name: &str, hour: NaiveDateTime, reports: &[&Observation]) -> Option<f64> {
    let candidates = reports.iter().filter(|report| report.values.contains_key(name));
    let nearest = candidates.min_by_key(|Observation { report_type, time, values, .. }| {
        let (is_special, is_synop) =
            (*report_type == ReportType::Special, *report_type == ReportType::Synop);
        (is_special, (*time - hour).abs(), !is_synop, *time, (values[name] * 10.0).round() as i64)
    });
    nearest.map(|report| report.values[name])
}

fn choose_amount(hour: NaiveDateTime, reports: &[&Observation]) -> Option<f64> {
    let choose = |is_eligible: &dyn Fn(&Observation) -> bool| {
        let amounts = reports.iter().filter(|report| is_eligible(report));
        let amounts = amounts.filter_map(|it| Some((it, *it.values.get("precipitation")?)));
        let chosen = amounts.min_by_key(|(report, amount)| {
            (report.is_trace, (report.time - hour).abs(), -(amount * 10.0).round() as i64)
        });
        chosen.map(|(_, amount)| amount)
    };
    let is_scheduled =
        |it: &Observation| matches!(it.report_type, ReportType::Routine | ReportType::Synop);
    let routine =
        reports.iter().filter(|it| it.report_type == ReportType::Routine && it.time <= hour);
    choose(&|it| is_scheduled(it) && it.time <= hour).or_else(|| {
        match routine.map(|report| report.time).max() {
            Some(end) => choose(&|it| it.report_type == ReportType::Special && it.time <= end),
            None => choose(&is_scheduled),
        }
    })
}

fn compute_vector_mean(angles: &[f64]) -> Option<f64> {
    let east: f64 = angles.iter().map(|angle| angle.to_radians().sin()).sum();
    let north: f64 = angles.iter().map(|angle| angle.to_radians().cos()).sum();
    let tenths = (east.atan2(north).to_degrees() * 10.0).round();
    (east.hypot(north) > 1e-9).then_some(if tenths > 0.0 { tenths } else { tenths + 3600.0 } / 10.0)
}

/// The Magnus formula, from the expected temperatures and dew points.
pub fn compute_humidity_table(temperatures: &Table, dew_points: &Table) -> Table {
    let get_pressure = |celsius: f64| (17.625 * celsius / (243.04 + celsius)).exp();
    let mut table = Table::new();
    for (key, dew_point_row) in dew_points {
        let mut row = Row::new();
        for (column, &dew_point) in dew_point_row.iter().filter(|it| it.0.starts_with("hour")) {
            if let Some(&temperature) = temperatures.get(key).and_then(|row| row.get(column)) {
                let percent = 100.0 * get_pressure(dew_point) / get_pressure(temperature);
                row.insert(column.clone(), (percent.min(100.0) * 10.0).round() / 10.0);
            }
        }
        let values = Vec::from_iter(row.values().copied());
        if !values.is_empty() {
            row.insert("data_points".into(), values.len() as f64);
            add_statistics(&mut row, values.clone(), values);
            table.insert(key.clone(), row);
        }
    }
    table
}
