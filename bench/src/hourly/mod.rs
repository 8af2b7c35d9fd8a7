//! A synthetic year of ISD: a tar archive with one CSV file per station, and the station list.

mod csv;
mod observation;
mod station;
mod weather;

use std::io::{self, Write};

use chrono::{NaiveDate, NaiveTime, TimeDelta};

use crate::random::{OutageProcess, SeededRng};
use csv::{CsvWriter, IsdReport};
use observation::Observation;
use station::HourlyStation;

/// Generates one year. Stations are generated one at a time, so only one file is in memory.
pub struct HourlyGenerator {
    pub seed: u64,
    pub stations: u64,
    pub first_day: NaiveDate,
}

impl HourlyGenerator {
    /// Writes the uncompressed archive, and returns its report count.
    pub fn write_archive(&self, writer: &mut impl Write) -> io::Result<u64> {
        let mut station_indexes: Vec<_> = (0..self.stations).collect();
        // Real archives do not guarantee sorted members.
        SeededRng::new(&[self.seed, 4]).shuffle(&mut station_indexes);
        let mut archive = tar::Builder::new(writer);
        let mut text = Vec::new();
        let mut report_count = 0;
        for station_index in station_indexes {
            let station = HourlyStation::new(self.seed, station_index, self.stations);
            text.clear();
            report_count += self.write_station(&station, station_index, &mut text)?;
            let mut header = tar::Header::new_ustar();
            header.set_mode(0o644);
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, format!("{}.csv", station.id()), text.as_slice())?;
        }
        archive.finish()?;
        Ok(report_count)
    }

    fn write_station(
        &self,
        station: &HourlyStation,
        station_index: u64,
        writer: &mut Vec<u8>,
    ) -> io::Result<u64> {
        let epoch_day = self.first_day.to_epoch_days() as u64;
        let rng = &mut SeededRng::new(&[self.seed, 5, epoch_day, station_index]);
        let regional = SeededRng::new(&[self.seed, 6, epoch_day, station.region]);
        let hours = 24 * if self.first_day.leap_year() { 366 } else { 365 };
        let hourly_weather = weather::simulate(station, hours + 1, regional, rng);

        let outage_fraction =
            if rng.sample_bool(0.15) { rng.sample_uniform(0.1, 0.6) } else { 0.008 };
        let mut station_outages = OutageProcess::new(outage_fraction, 150.0, rng);
        let mut instrument_outages = [(); 4].map(|()| OutageProcess::new(0.006, 12.0, rng));
        let drop_probability = 0.06 * rng.sample_uniform(0.0, 1.0).powi(2);

        let mut csv_writer = CsvWriter::start_file(station, writer)?;
        let year_start = self.first_day.and_time(NaiveTime::MIN);
        let mut report_count = 0;
        for hour in 0..hours {
            if station_outages.step(rng) {
                continue;
            }
            let is_down = instrument_outages.each_mut().map(|instrument| instrument.step(rng));
            let has_low_cloud = hourly_weather[hour as usize].oktas > 5;
            for (minute, kind) in station.schedule_reports(hour % 24, has_low_cloud, rng) {
                if rng.sample_bool(drop_probability) {
                    continue;
                }
                let minute = hour * 60 + minute;
                let weather = weather::interpolate_at_minute(&hourly_weather, minute, rng);
                let mut observation = Observation::new(station, kind, &weather);
                let Observation { temperature, dew_point, wind_speed, pressure, .. } =
                    &mut observation;
                for (value, is_down) in
                    [temperature, dew_point, wind_speed, pressure].into_iter().zip(is_down)
                {
                    value.take_if(|_| is_down);
                }
                let time = year_start + TimeDelta::minutes(minute.into());
                csv_writer.write(&IsdReport { time, kind, weather, observation }, rng, writer)?;
                report_count += 1;
            }
        }
        Ok(report_count)
    }

    /// Writes `isd-history.csv`.
    pub fn write_stations(&self, writer: &mut impl Write) -> io::Result<()> {
        write!(writer, r#""USAF","WBAN","STATION NAME","CTRY","STATE","ICAO","#)?;
        writeln!(writer, r#""LAT","LON","ELEV(M)","BEGIN","END""#)?;
        let year = self.first_day.format("%Y");
        for station_index in 0..self.stations {
            let HourlyStation {
                usaf,
                wban,
                name,
                country,
                call_sign,
                latitude,
                longitude,
                elevation,
                ..
            } = HourlyStation::new(self.seed, station_index, self.stations);
            write!(writer, r#""{usaf}","{wban}","{name}","{country}","","{call_sign}","#)?;
            write!(writer, r#""{latitude:+07.3}","{longitude:+08.3}","{elevation:+07.1}","#)?;
            writeln!(writer, r#""{year}0101","{year}1231""#)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_station_file(seed: u64, station_index: u64) -> String {
        let first_day = NaiveDate::from_yo_opt(2023, 1).unwrap();
        let generator = HourlyGenerator { seed, stations: 100, first_day };
        let mut text = Vec::new();
        generator
            .write_station(&HourlyStation::new(seed, station_index, 100), station_index, &mut text)
            .unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn reports_are_deterministic_per_seed() {
        assert!(generate_station_file(1, 3) == generate_station_file(1, 3));
        assert!(generate_station_file(1, 3) != generate_station_file(2, 3));
    }

    #[test]
    fn every_line_has_header_column_count() {
        let count_separators = |line: &str| -> usize {
            line.split('"').step_by(2).map(|unquoted| unquoted.matches(',').count()).sum()
        };
        for station_index in [0, 1, 2, 68, 69] {
            let text = generate_station_file(1, station_index);
            let header = count_separators(text.lines().next().unwrap());
            assert!(text.lines().count() > 1_000);
            assert!(
                text.lines().all(|line| count_separators(line) == header),
                "station {station_index}"
            );
        }
    }
}
