//! A synthetic GHCN-Daily station and its daily rows.

use std::io::{self, Write};

use super::network::{Network, Units};
use crate::random::{Ar1Process, OutageProcess, SeededRng};
use crate::random::{compute_seasonal_temperature, mix_normals, quantize, quantize_fahrenheit};

/// Values are repeated in proportion to their frequency.
const OBSERVATION_TIMES: [&str; 24] = [
    "0700", "0700", "0700", "0700", "0700", "0700", "0700", "0700", "0800", "0800", "0800", "0800",
    "0800", "0800", "0800", "2400", "2400", "2400", "1700", "0600", "1800", "1600", "0730", "0900",
];
const QUALITY_FLAGS: [&str; 12] = ["I", "I", "I", "I", "D", "D", "D", "Z", "S", "S", "O", "G"];

/// What every station reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Elements {
    /// TMAX, TMIN and PRCP, in the units of its network.
    All,
    /// Only TMAX, read in whole °F.
    FahrenheitMaximum,
}

/// One day's deviation from the climatological mean, in standard deviations.
pub struct Anomaly {
    temperature_anomaly: f64,
    precipitation_anomaly: f64,
}

/// Generates the anomalies of a region or a station.
pub struct AnomalyProcess {
    temperature_anomaly: Ar1Process,
    precipitation_anomaly: Ar1Process,
}

impl AnomalyProcess {
    pub fn new(rng: &mut SeededRng) -> Self {
        Self {
            temperature_anomaly: Ar1Process::new(0.74, rng),
            precipitation_anomaly: Ar1Process::new(0.5, rng),
        }
    }

    pub fn advance_day(&mut self, rng: &mut SeededRng) -> Anomaly {
        Anomaly {
            temperature_anomaly: self.temperature_anomaly.step(rng),
            precipitation_anomaly: self.precipitation_anomaly.step(rng),
        }
    }
}

pub struct DailyStation {
    pub id: String,
    pub latitude: f64,
    pub longitude: f64,
    pub elevation: f64,
    network: &'static Network,
    observation_time: &'static str,
    daily_range: f64,
    /// The precipitation anomaly above which it rains.
    rain_threshold: f64,
    weather: AnomalyProcess,
    short_outages: OutageProcess,
    long_outages: OutageProcess,
}

impl DailyStation {
    /// A station near `centre`, a latitude and longitude.
    pub fn new(
        id: String,
        network: &'static Network,
        centre: (f64, f64),
        rng: &mut SeededRng,
    ) -> Self {
        let outage_fraction = if rng.sample_bool(network.sparse_fraction) {
            rng.sample_uniform(0.1, 0.6)
        } else {
            0.004
        };
        let has_observation_time = rng.sample_bool(network.observation_time_fraction);
        Self {
            id,
            latitude: centre.0 + rng.sample_uniform(-1.0, 1.0),
            longitude: centre.1 + rng.sample_uniform(-1.0, 1.0),
            elevation: 200.0 * rng.sample_normal().abs() + rng.sample_uniform(0.0, 300.0),
            network,
            observation_time: if has_observation_time {
                rng.choose(&OBSERVATION_TIMES)
            } else {
                ""
            },
            daily_range: rng.sample_uniform(9.0, 14.0),
            // The logit approximates the normal quantile function.
            rain_threshold: (1.0 / network.wet_day_fraction - 1.0).ln() / 1.7
                + 0.12 * rng.sample_normal(),
            weather: AnomalyProcess::new(rng),
            short_outages: OutageProcess::new(outage_fraction, 3.0, rng),
            long_outages: OutageProcess::new(0.03, 90.0, rng),
        }
    }

    /// Writes the day's rows, if the station reports, and returns their count. `date` is
    /// `YYYYMMDD`.
    pub fn write_day(
        &mut self,
        date: &str,
        day_of_year: u32,
        regional: &Anomaly,
        elements: Elements,
        rng: &mut SeededRng,
        writer: &mut impl Write,
    ) -> io::Result<u64> {
        let local = self.weather.advance_day(rng);
        if self.short_outages.step(rng) | self.long_outages.step(rng) {
            return Ok(0);
        }
        let precipitation_anomaly =
            mix_normals(regional.precipitation_anomaly, local.precipitation_anomaly, 0.8);
        let mean = compute_seasonal_temperature(self.latitude, day_of_year.into())
            + 3.6 * mix_normals(regional.temperature_anomaly, local.temperature_anomaly, 0.75)
            - 0.0065 * self.elevation;
        let range =
            (self.daily_range - 1.8 * precipitation_anomaly + 1.6 * rng.sample_normal()).max(1.0);
        let flag = self.network.temperature_flag;
        let mut rows = [
            ("TMAX", (self.encode_temperature(mean + range / 2.0), flag), 0.0013),
            ("TMIN", (self.encode_temperature(mean - range / 2.0), flag), 0.0013),
            ("PRCP", self.encode_rain(precipitation_anomaly - self.rain_threshold), 0.0002),
        ];
        let mut element_count = rows.len();
        if elements == Elements::FahrenheitMaximum {
            (rows[0].1.0, element_count) = (quantize_fahrenheit(mean + range / 2.0), 1);
        }
        let mut row_count = 0;
        for (element, (mut value, measurement), failure_rate) in
            rows.into_iter().take(element_count)
        {
            if rng.sample_bool(0.005) {
                continue;
            }
            let quality =
                if rng.sample_bool(failure_rate) { rng.choose(&QUALITY_FLAGS) } else { "" };
            if quality == "G" {
                // Simulates a decimal-point error, like the real flagged outliers that top-k
                // queries must exclude.
                value *= 10;
            }
            let Self { id, observation_time, network: Network { source_flag, .. }, .. } = &self;
            write!(writer, "{id},{date},{element},{value},")?;
            writeln!(writer, "{measurement},{quality},{source_flag},{observation_time}")?;
            row_count += 1;
        }
        Ok(row_count)
    }

    fn encode_temperature(&self, celsius: f64) -> i32 {
        match self.network.units {
            Units::Customary => quantize_fahrenheit(celsius),
            Units::Metric { .. } => quantize(celsius * 10.0, 1.0),
            Units::HalfSteps => quantize(celsius * 10.0, 5.0),
        }
    }

    /// Returns tenths of a mm and the measurement flag, for an anomaly `excess` above the
    /// threshold.
    fn encode_rain(&self, excess: f64) -> (i32, &'static str) {
        let step = match self.network.units {
            Units::Customary if (-0.1..0.0).contains(&excess) => return (0, "T"),
            _ if excess < 0.0 => return (0, self.network.rain_flag),
            Units::Customary => 2.54,
            Units::Metric { rain_step } => rain_step,
            Units::HalfSteps => 5.0,
        };
        // Maps the normal tail to an exponential, then a Weibull variate: median 3.8 mm, 99th
        // percentile 77 mm.
        let exponential_variate = 1.08 * excess + 0.41 * excess * excess;
        (quantize((70.0 * exponential_variate.powf(1.59)).max(step), step), self.network.rain_flag)
    }
}
