//! Simulates a year of hourly weather at one location, before quantization.

use std::f64::consts::TAU;

use super::station::HourlyStation;
use crate::random::{Ar1Process, SeededRng, compute_seasonal_temperature, mix_normals};

/// The weather, in °C, hPa, m/s, degrees and metres.
#[derive(Clone, Copy)]
pub struct WeatherState {
    pub temperature: f64,
    pub dew_point: f64,
    pub pressure: f64,
    pub wind_speed: f64,
    pub wind_direction: f64,
    pub visibility: f64,
    /// Cloud cover in eighths. Five or more constitute a ceiling.
    pub oktas: u32,
    pub cloud_base: f64,
}

/// The slowly varying anomalies of a region or a station.
struct WeatherProcesses {
    rng: SeededRng,
    temperature_anomaly: Ar1Process,
    cloud: Ar1Process,
    wind: Ar1Process,
    pressure_trend: Ar1Process,
    pressure: f64,
}

impl WeatherProcesses {
    fn new(mut rng: SeededRng) -> Self {
        Self {
            temperature_anomaly: Ar1Process::new(0.994, &mut rng),
            cloud: Ar1Process::new(0.96, &mut rng),
            wind: Ar1Process::new(0.96, &mut rng),
            pressure_trend: Ar1Process::new(0.93, &mut rng),
            pressure: rng.sample_normal(),
            rng,
        }
    }

    /// Returns the temperature, cloud, wind and pressure anomalies, in standard deviations.
    fn advance_hour(&mut self) -> [f64; 4] {
        let rng = &mut self.rng;
        self.pressure = 0.98 * self.pressure + 0.042 * self.pressure_trend.step(rng);
        [
            self.temperature_anomaly.step(rng),
            self.cloud.step(rng),
            self.wind.step(rng),
            self.pressure,
        ]
    }
}

/// Returns the weather for each of the first `hours` hours of the year.
pub fn simulate(
    station: &HourlyStation,
    hours: u32,
    regional: SeededRng,
    rng: &mut SeededRng,
) -> Vec<WeatherState> {
    let mut regional = WeatherProcesses::new(regional);
    let mut local = WeatherProcesses::new(SeededRng::new(&[rng.sample_below(u32::MAX).into()]));
    let mut humidity = Ar1Process::new(0.97, rng);
    let mut direction = Ar1Process::new(0.97, rng);
    let mut cloud_height = Ar1Process::new(0.93, rng);
    let diurnal_amplitude = rng.sample_uniform(1.5, 6.0);
    let mean_wind_speed = rng.sample_uniform(2.2, 5.5);
    let pressure_std_dev = 3.0 + station.latitude.abs() / 8.0;
    let simulate_hour = |hour: u32| {
        let (regional_anomalies, local_anomalies) = (regional.advance_hour(), local.advance_hour());
        let [temperature_anomaly, cloud, wind, pressure] =
            [0, 1, 2, 3].map(|i| mix_normals(regional_anomalies[i], local_anomalies[i], 0.7));
        let solar_hour = f64::from(hour) + station.longitude / 15.0;
        let diurnal_factor = (TAU * (solar_hour - 15.0) / 24.0).cos();
        let mean = compute_seasonal_temperature(station.latitude, f64::from(hour) / 24.0)
            + 3.5 * temperature_anomaly
            - 0.0065 * station.elevation;
        let amplitude = diurnal_amplitude * (1.0 - 0.3 * cloud).max(0.2);
        let temperature = mean + amplitude * diurnal_factor + 0.25 * rng.sample_normal();
        let dew_point_depression =
            1.5 + amplitude + 1.8 * humidity.step(rng) + 0.2 * rng.sample_normal();
        let cloudiness = cloud + 0.2 * rng.sample_normal();
        let log_cloud_base = 7.2 - 0.5 * cloud + 0.9 * cloud_height.step(rng);
        let wind_factor = 1.0 + 0.5 * wind + 0.2 * diurnal_factor + 0.15 * rng.sample_normal();
        WeatherState {
            temperature,
            dew_point: (mean - dew_point_depression).min(temperature),
            pressure: 1014.0 + pressure_std_dev * pressure + 0.5 * (TAU * solar_hour / 12.0).cos(),
            wind_speed: (mean_wind_speed * wind_factor).max(0.0),
            wind_direction: (240.0 + 90.0 * direction.step(rng)).rem_euclid(360.0),
            visibility: (35_000.0 * (-0.9 * cloudiness.max(0.0).powi(2) - 0.2 * cloudiness).exp())
                .max(100.0),
            oktas: (4.6 + 3.5 * cloudiness).clamp(0.0, 8.0) as u32,
            cloud_base: log_cloud_base.exp().clamp(30.0, 7600.0),
        }
    };
    (0..hours).map(simulate_hour).collect()
}

/// Interpolates `hours` at `minute`, counted from the start of the year, and adds noise.
pub fn interpolate_at_minute(
    hours: &[WeatherState],
    minute: u32,
    rng: &mut SeededRng,
) -> WeatherState {
    let hour = minute as usize / 60;
    let (before, after) = (hours[hour], hours[hour + 1]);
    let fraction = f64::from(minute % 60) / 60.0;
    let interpolate = |field: fn(&WeatherState) -> f64| {
        field(&before) * (1.0 - fraction) + field(&after) * fraction
    };
    WeatherState {
        temperature: interpolate(|weather| weather.temperature) + 0.1 * rng.sample_normal(),
        dew_point: interpolate(|weather| weather.dew_point),
        pressure: interpolate(|weather| weather.pressure) + 0.1 * rng.sample_normal(),
        wind_speed: (interpolate(|weather| weather.wind_speed) + 0.3 * rng.sample_normal())
            .max(0.0),
        ..if rng.sample_bool(fraction) { after } else { before }
    }
}
