//! Recovery of synthetic trends, and the coverage probability of the confidence interval.

use std::f64::consts::TAU;

use chrono::{Datelike, NaiveDate};
use rand::prelude::*;

use super::{GhcnCsvBuilder, STATION, iter_days_between, parse_column};

fn to_decades(day: NaiveDate) -> f64 {
    (f64::from(day.year() - 1990) + f64::from(day.month0()) / 12.0) / 10.0
}

/// Returns the seasonal cycle in tenths of a degree, from -5 °C in January to 25 °C in July.
fn get_seasonal_value(day: NaiveDate) -> f64 {
    100.0 - 150.0 * (f64::from(day.month0()) / 12.0 * TAU).cos()
}

/// Samples approximately normal noise with mean 0 and variance 1.
fn sample_noise(rng: &mut StdRng) -> f64 {
    (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0
}

#[test]
fn trend_recovers_known_slope_with_missing_winters() {
    let (mut rows, mut rng) = (GhcnCsvBuilder::default(), StdRng::seed_from_u64(1));
    for day in iter_days_between("1990-01-01", "2019-12-31") {
        let is_winter = [11, 12, 1, 2, 3].contains(&day.month());
        let signal = get_seasonal_value(day) + 3.0 * to_decades(day);
        // This station's unadjusted annual means would rise by about 4 °C per decade.
        if !is_winter || day.year() < 2005 {
            rows.add(STATION, day, "TMAX", (signal + 20.0 * sample_noise(&mut rng)).round() as i32);
        }
        // This station has winters in the first half of its record and summers in the second, so a
        // fit to deviations from the monthly means would give a quarter of the slope.
        if is_winter == (day.year() < 2005) {
            rows.add("XAC00000002", day, "TMAX", (signal + rng.random::<f64>()).floor() as i32);
        }
        if day.year() > 2014 {
            rows.add("XAC00000003", day, "TMAX", signal as i32);
        }
    }
    let sandbox = rows.import();
    let all_stations = sandbox.run("trend tmax --min-coverage 45 -r csv");
    all_stations
        .assert_stderr_has("2 with a trend, 1 left out")
        .assert_stderr_has("not homogenised");
    assert!(!all_stations.stderr.contains("different years"));
    sandbox.run("trend tmax --min-years 5").assert_stderr_has("cover different years");
    let (slopes, uncertainties) = (
        parse_column(&all_stations, "change_per_decade"),
        parse_column(&all_stations, "uncertainty"),
    );
    assert!(
        (slopes[0] - 0.3).abs() < uncertainties[0] && uncertainties[0] < 0.08,
        "{all_stations:?}"
    );
    assert!((slopes[1] - 0.3).abs() < 0.005, "{all_stations:?}");
    all_stations.assert_stdout_has("1990-01-01,2019-10-01,30,285,79.6,");

    let us_result = sandbox.run(&format!("trend tmax --station {STATION} --units us -r csv"));
    assert!((parse_column(&us_result, "change_per_decade")[0] - 1.8 * slopes[0]).abs() < 2e-3);
    assert!((parse_column(&us_result, "uncertainty")[0] - 1.8 * uncertainties[0]).abs() < 2e-3);

    let sparse = sandbox.run("trend tmax --station XAC00000003 --keep-sparse -r csv");
    sparse
        .assert_stderr_has("XAC00000003 is left out")
        .assert_stdout_has("XAC00000003,,,,,2015-01-01,2019-12-01,5,60,100.0,");
    // Coverage is relative to the requested period, so that stations are comparable.
    sandbox.run("trend tmax --from 1950 --to 2019").assert_stderr_has("0 with a trend, 3 left out");
}

#[test]
fn confidence_interval_covers_true_slope_under_autocorrelation() {
    const STATION_COUNT: usize = 150;
    let (mut rows, mut rng) = (GhcnCsvBuilder::default(), StdRng::seed_from_u64(2));
    let autocorrelations = [0.0, 0.7, 0.9];
    for (station_number, autocorrelation) in
        autocorrelations.iter().flat_map(|p| [*p; STATION_COUNT]).enumerate()
    {
        let (id, mut anomaly) = (format!("XAC{station_number:08}"), sample_noise(&mut rng));
        for month in 0..360 {
            let day =
                NaiveDate::from_ymd_opt(1990 + month / 12, month as u32 % 12 + 1, 15).unwrap();
            anomaly = autocorrelation * anomaly
                + f64::sqrt(1.0 - autocorrelation * autocorrelation) * sample_noise(&mut rng);
            rows.add(
                &id,
                day,
                "TMAX",
                (get_seasonal_value(day) + 3.0 * to_decades(day) + 15.0 * anomaly).round() as i32,
            );
        }
    }
    let trends = rows.import().run("trend tmax --max-missing 30 --max-gap 30 -r csv");
    let (slopes, half_widths) =
        (parse_column(&trends, "change_per_decade"), parse_column(&trends, "uncertainty"));
    assert_eq!(slopes.len(), 3 * STATION_COUNT);
    for (slopes, half_widths) in slopes.chunks(STATION_COUNT).zip(half_widths.chunks(STATION_COUNT))
    {
        // Assuming independent months, the intervals would contain the true slope for only 59% and
        // 35% of the autocorrelated stations.
        let covering_intervals = slopes
            .iter()
            .zip(half_widths)
            .filter(|&(slope, half_width)| (slope - 0.3).abs() < *half_width);
        assert!(covering_intervals.count() >= STATION_COUNT * 9 / 10);
        // The interval must not be much wider than the scatter of the slopes.
        let rms_error = (slopes.iter().map(|slope| (slope - 0.3).powi(2)).sum::<f64>()
            / STATION_COUNT as f64)
            .sqrt();
        let mut half_widths = half_widths.to_vec();
        half_widths.sort_by(f64::total_cmp);
        assert!(
            half_widths[STATION_COUNT / 2] < 1.4 * 1.96 * rms_error,
            "median half-width {}, RMS error {rms_error}",
            half_widths[STATION_COUNT / 2]
        );
    }
}

#[test]
fn constant_series_has_zero_slope_and_uncertainty() {
    let mut rows = GhcnCsvBuilder::default();
    iter_days_between("2000-01-01", "2009-12-31").for_each(|day| rows.add(STATION, day, "SNOW", 0));
    let sandbox = rows.import();
    sandbox
        .run("trend snow -r csv --plot flat.svg --map flat.html")
        .assert_stdout_has("XAC00000001,,0.0,0.0,0.0,");
    sandbox.run("trend snow").assert_stdout_has("mm/month/decade");
}
