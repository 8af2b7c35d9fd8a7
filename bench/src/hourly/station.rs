//! Synthetic ISD stations: location, instruments and reporting schedule.

use crate::random::SeededRng;

/// The number of consecutive stations that share regional weather.
const REGION_SIZE: u64 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum StationType {
    /// A large US airport: hourly just before the hour, with specials and daily summaries.
    Asos,
    /// A small US airfield: three reports an hour, without sea-level pressure.
    Awos,
    /// An airport elsewhere, every half hour, in whole degrees.
    HalfHourlyAirport,
    /// Hourly METAR, and every third hour a SYNOP with the same timestamp.
    AirportWithSynop,
    /// An airfield that closes at night.
    DaytimeAirport,
    /// Hourly SYNOP in tenths, mostly without visibility or cloud.
    AutomaticSynop,
    /// SYNOP every third hour.
    StaffedSynop,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReportType {
    Synop,
    Metar,
    Special,
    DaySummary,
}

pub struct HourlyStation {
    pub usaf: String,
    pub wban: String,
    pub name: String,
    pub country: &'static str,
    pub call_sign: String,
    pub latitude: f64,
    pub longitude: f64,
    pub elevation: f64,
    pub region: u64,
    pub kind: StationType,
    /// The minute past the hour of its first routine METAR.
    pub minute: u32,
    pub has_barometer: bool,
    pub reports_sky: bool,
    /// Whether the station reports tenths where its type also allows whole knots or degrees.
    pub has_high_resolution: bool,
}

impl HourlyStation {
    /// Creates station `index` of `station_count`. Ids increase with `index`.
    pub fn new(seed: u64, index: u64, station_count: u64) -> Self {
        let region = index / REGION_SIZE;
        let region_rng = &mut SeededRng::new(&[seed, 2, region]);
        let rng = &mut SeededRng::new(&[seed, 3, index]);
        let is_american = (66..85).contains(&(index * 100 / station_count));
        // A golden-ratio sequence keeps the proportions of station types stable for small counts.
        let kind = match (is_american, (index as f64 * 0.618_034).fract()) {
            (true, ..0.53) => StationType::Asos,
            (true, _) => StationType::Awos,
            (false, ..0.12) => StationType::HalfHourlyAirport,
            (false, ..0.28) => StationType::AirportWithSynop,
            (false, ..0.36) => StationType::DaytimeAirport,
            (false, ..0.68) => StationType::AutomaticSynop,
            (false, _) => StationType::StaffedSynop,
        };
        let (latitudes, longitudes) = if is_american {
            ((27.0, 48.0), (-122.0, -72.0))
        } else {
            ((-30.0, 68.0), (-9.0, 150.0))
        };
        let spacing = 980_000 / station_count;
        let letters: String =
            (0..3).map(|_| char::from(b'A' + rng.sample_below(26) as u8)).collect();
        Self {
            usaf: format!(
                "{:06}",
                10_000 + index * spacing + rng.sample_below(spacing as u32) as u64
            ),
            wban: format!("{:05}", if is_american { rng.sample_below(95_000) } else { 99_999 }),
            name: format!("MADE UP {letters} {}", rng.choose(&["AIRPORT", "FIELD", "OBSERVATORY"])),
            country: if is_american {
                "US"
            } else {
                region_rng.choose(&["NO", "GM", "RS", "IN", "AS"])
            },
            call_sign: format!("{}{letters}", if is_american { 'K' } else { 'E' }),
            latitude: region_rng.sample_uniform(latitudes.0, latitudes.1)
                + rng.sample_uniform(-1.5, 1.5),
            longitude: region_rng.sample_uniform(longitudes.0, longitudes.1)
                + rng.sample_uniform(-1.5, 1.5),
            elevation: 400.0 * rng.sample_normal().abs(),
            region,
            kind,
            minute: match kind {
                StationType::Asos => 51 + rng.sample_below(6),
                StationType::Awos => 15,
                StationType::HalfHourlyAirport => rng.choose(&[0, 20]),
                _ => 0,
            },
            has_barometer: rng.sample_bool(0.8),
            reports_sky: kind != StationType::AutomaticSynop || rng.sample_bool(0.35),
            has_high_resolution: rng.sample_bool(0.5),
        }
    }

    pub fn id(&self) -> String {
        format!("{}{}", self.usaf, self.wban)
    }

    pub fn is_american(&self) -> bool {
        matches!(self.kind, StationType::Asos | StationType::Awos)
    }

    /// Returns the minute and type of each report in UTC hour `hour`, in time order.
    pub fn schedule_reports(
        &self,
        hour: u32,
        has_low_cloud: bool,
        rng: &mut SeededRng,
    ) -> Vec<(u32, ReportType)> {
        let local_hour = (hour as i32 + (self.longitude / 15.0) as i32).rem_euclid(24);
        let (metar_interval, synop_interval) = match self.kind {
            StationType::Asos => (Some(60), self.has_high_resolution.then_some(6)),
            StationType::Awos => (Some(20), None),
            StationType::HalfHourlyAirport => (Some(30), None),
            StationType::AirportWithSynop => (Some(60), Some(3)),
            StationType::DaytimeAirport => ((6..20).contains(&local_hour).then_some(60), None),
            StationType::AutomaticSynop => (None, Some(1)),
            StationType::StaffedSynop => (None, Some(3)),
        };
        let mut reports = Vec::new();
        if synop_interval.is_some_and(|hours| hour.is_multiple_of(hours)) {
            reports.push((0, ReportType::Synop));
        }
        if let Some(minutes) = metar_interval {
            reports.extend(
                (self.minute..60).step_by(minutes).map(|minute| (minute, ReportType::Metar)),
            );
            let special_rate = if self.kind == StationType::Asos { 0.45 } else { 0.03 };
            while has_low_cloud && rng.sample_bool(special_rate) {
                reports.push((1 + rng.sample_below(58), ReportType::Special));
            }
        }
        if self.is_american() && local_hour == 23 {
            reports.push((59, ReportType::DaySummary));
        }
        reports.sort_by_key(|(minute, _)| *minute);
        reports
    }
}
