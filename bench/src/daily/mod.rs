//! Synthetic GHCN-Daily: by-year files of three elements, with station and country lists.

mod network;
mod station;

use std::io::{self, Write};

use chrono::{Datelike, NaiveDate};

use crate::random::SeededRng;
use network::NETWORKS;
pub use station::Elements;
use station::{AnomalyProcess, DailyStation};

/// Stations that are adjacent in space and by id, and have correlated weather.
struct Region {
    weather: AnomalyProcess,
    stations: Vec<DailyStation>,
}

/// A set of stations whose weather state carries over from one year to the next.
pub struct DailyGenerator {
    seed: u64,
    elements: Elements,
    regions: Vec<Region>,
}

impl DailyGenerator {
    /// The stations depend only on `seed` and `station_count`, so separately generated years are
    /// consistent.
    pub fn new(seed: u64, station_count: usize, elements: Elements) -> Self {
        let rng = &mut SeededRng::new(&[seed, 0]);
        let region_size = (station_count / 750).max(2);
        let mut regions = Vec::new();
        let mut cumulative_percent = 0;
        for network in &NETWORKS {
            let first = station_count * cumulative_percent / 100;
            cumulative_percent += network.station_percent;
            let end = station_count * cumulative_percent / 100;
            let mut number = 10_000;
            for start in (first..end).step_by(region_size) {
                let latitude = rng.sample_uniform(network.latitudes.0, network.latitudes.1);
                let longitude = rng.sample_uniform(network.longitudes.0, network.longitudes.1);
                let weather = AnomalyProcess::new(rng);
                let members = (start..end.min(start + region_size)).map(|_| {
                    number += 1 + rng.sample_below(60);
                    let id = format!("{}{number:08}", network.prefix);
                    DailyStation::new(id, network, (latitude, longitude), rng)
                });
                regions.push(Region { weather, stations: members.collect() });
            }
        }
        // Within a day, NOAA's files have stations in runs, but not sorted.
        rng.shuffle(&mut regions);
        Self { seed, elements, regions }
    }

    /// Writes one by-year file, and returns its row count.
    pub fn write_year(&mut self, year: i32, writer: &mut impl Write) -> io::Result<u64> {
        let rng = &mut SeededRng::new(&[self.seed, 1, year as u64]);
        let mut row_count = 0;
        for day in (1..=366).filter_map(|ordinal| NaiveDate::from_yo_opt(year, ordinal)) {
            let date = day.format("%Y%m%d").to_string();
            for region in &mut self.regions {
                let anomaly = region.weather.advance_day(rng);
                for station in &mut region.stations {
                    row_count += station.write_day(
                        &date,
                        day.ordinal(),
                        &anomaly,
                        self.elements,
                        rng,
                        writer,
                    )?;
                }
            }
        }
        Ok(row_count)
    }

    /// Writes `ghcnd-stations.txt`.
    pub fn write_stations(&self, writer: &mut impl Write) -> io::Result<()> {
        let mut stations: Vec<_> = self.regions.iter().flat_map(|r| &r.stations).collect();
        stations.sort_by_key(|station| &station.id);
        for (number, DailyStation { id, latitude, longitude, elevation, .. }) in (1..).zip(stations)
        {
            let name = format!("MADE-UP STATION {number}");
            writeln!(writer, "{id} {latitude:8.4} {longitude:9.4} {elevation:6.1}    {name:44}")?;
        }
        Ok(())
    }
}

/// Writes `ghcnd-countries.txt`.
pub fn write_countries(writer: &mut impl Write) -> io::Result<()> {
    for networks in NETWORKS.chunk_by(|a, b| a.country == b.country) {
        writeln!(writer, "{} {}", &networks[0].prefix[..2], networks[0].country)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn generate_year(seed: u64) -> String {
        let mut text = Vec::new();
        DailyGenerator::new(seed, 100, Elements::All).write_year(2023, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn rows_are_deterministic_per_seed() {
        assert!(generate_year(1) == generate_year(1));
        assert!(generate_year(1) != generate_year(2));
    }

    #[test]
    fn keys_are_unique_and_coverage_and_dry_fraction_are_realistic() {
        let text = generate_year(1);
        let keys: HashSet<_> = text.lines().map(|line| &line[..25]).collect();
        assert_eq!(keys.len(), text.lines().count());
        let coverage = keys.len() as f64 / (100.0 * 3.0 * 365.0);
        assert!((0.86..0.96).contains(&coverage), "{coverage}");
        let dry_fraction =
            text.matches("PRCP,0,").count() as f64 / text.matches("PRCP").count() as f64;
        assert!((0.62..0.74).contains(&dry_fraction), "{dry_fraction}");
    }
}
