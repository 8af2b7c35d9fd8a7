//! Quantizes the weather state as a station's instruments and code tables do.

use super::station::{HourlyStation, ReportType, StationType};
use super::weather::WeatherState;
use crate::random::{quantize, quantize_fahrenheit};

pub const UNLIMITED_CEILING: i32 = 22_000;
/// In tenths of a m/s.
pub const KNOT: f64 = 5.144;
pub const MILE: f64 = 1609.34;
pub const HUNDRED_FEET: f64 = 30.48;

/// The values of one report, in ISD's stored units.
#[derive(Default)]
pub struct Observation {
    pub wind_direction: i32,
    pub wind_speed: Option<i32>,
    pub ceiling: Option<i32>,
    pub visibility: Option<i32>,
    pub temperature: Option<i32>,
    pub dew_point: Option<i32>,
    pub pressure: Option<i32>,
}

impl Observation {
    pub fn new(station: &HourlyStation, report_type: ReportType, weather: &WeatherState) -> Self {
        match report_type {
            ReportType::DaySummary => Self::default(),
            ReportType::Synop => Self::from_synop(station, weather),
            _ if station.is_american() => Self::from_american_metar(station, report_type, weather),
            _ => Self::from_metar(weather),
        }
    }

    fn from_synop(station: &HourlyStation, weather: &WeatherState) -> Self {
        let is_automatic = station.kind == StationType::AutomaticSynop;
        let wind_step = match (station.has_high_resolution, is_automatic) {
            (true, true) => 1.0,
            (true, false) => 10.0,
            (false, _) => KNOT,
        };
        let visibility_step = match weather.visibility {
            ..5_000.0 => 100.0,
            ..30_000.0 if is_automatic => 1_000.0,
            ..10_000.0 => 2_000.0,
            _ if is_automatic => 5_000.0,
            _ => 10_000.0,
        };
        let ceiling = match weather.oktas {
            0..=1 => Some(UNLIMITED_CEILING),
            2..=4 => None,
            _ => Some(quantize(
                weather.cloud_base,
                if weather.cloud_base < 900.0 { 30.0 } else { 300.0 },
            )),
        };
        Self {
            wind_direction: quantize(weather.wind_direction, 10.0),
            wind_speed: Some(quantize(weather.wind_speed * 10.0, wind_step)),
            ceiling: ceiling.filter(|_| station.reports_sky),
            visibility: station.reports_sky.then(|| quantize(weather.visibility, visibility_step)),
            temperature: Some(quantize(weather.temperature * 10.0, 1.0)),
            dew_point: Some(quantize(weather.dew_point * 10.0, 1.0)),
            pressure: station.has_barometer.then(|| quantize(weather.pressure * 10.0, 1.0)),
        }
    }

    fn from_metar(weather: &WeatherState) -> Self {
        let visibility_step = if weather.visibility < 5_000.0 { 100.0 } else { 1_000.0 };
        Self {
            wind_direction: quantize(weather.wind_direction, 10.0),
            wind_speed: Some(quantize(weather.wind_speed * 10.0, KNOT)),
            ceiling: (weather.oktas >= 5).then(|| quantize_cloud_base(weather)),
            visibility: Some(quantize(weather.visibility, visibility_step).min(9_999)),
            temperature: Some(quantize(weather.temperature * 10.0, 10.0)),
            dew_point: Some(quantize(weather.dew_point * 10.0, 10.0)),
            pressure: None,
        }
    }

    fn from_american_metar(
        station: &HourlyStation,
        report_type: ReportType,
        weather: &WeatherState,
    ) -> Self {
        let encode_temperature = |celsius: f64| match station.kind {
            StationType::Asos => quantize_fahrenheit(celsius),
            _ => quantize(celsius * 10.0, if station.has_high_resolution { 1.0 } else { 10.0 }),
        };
        let visibility_step = if weather.visibility < 3.0 * MILE { MILE / 4.0 } else { MILE };
        let has_pressure = station.kind == StationType::Asos && report_type == ReportType::Metar;
        let metar = Self::from_metar(weather);
        Self {
            // Speeds below three knots are reported as calm.
            wind_speed: metar.wind_speed.map(|speed| if speed < 15 { 0 } else { speed }),
            ceiling: metar.ceiling.or(Some(UNLIMITED_CEILING)),
            visibility: Some(quantize(weather.visibility.min(10.0 * MILE), visibility_step)),
            temperature: Some(encode_temperature(weather.temperature)),
            dew_point: Some(encode_temperature(weather.dew_point)),
            pressure: has_pressure.then(|| quantize(weather.pressure * 10.0, 1.0)),
            ..metar
        }
    }
}

/// Returns the cloud base in metres, rounded to hundreds of feet, or more coarsely for high cloud.
pub fn quantize_cloud_base(weather: &WeatherState) -> i32 {
    let hundreds = match weather.cloud_base {
        ..1_500.0 => 1.0,
        ..3_000.0 => 5.0,
        _ => 10.0,
    };
    quantize(weather.cloud_base, hundreds * HUNDRED_FEET)
}
