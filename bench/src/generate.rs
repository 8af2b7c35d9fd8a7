//! The `generate` command, which writes the files of a workload.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::NaiveDate;
use clap::{Args, ValueEnum};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{daily, hourly};

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
    /// One ISD year as YEAR.tar.gz: 240 stations, 2.2 M reports
    Hourly,
    /// One GHCN-Daily year as YEAR.csv.gz: 30,000 stations, 30 M rows
    Wide,
    /// Ten such years of a tenth of the stations, which is enough for trends
    Decade,
    /// GHCN-Daily for 1900 to 2024, a file a year: 200 stations, 25 M rows
    Deep,
    /// GHCN-Daily's TMAX in whole °F, wide and deep at once: 6,000 stations, 40 years, 80 M rows
    Archive,
}

/// Write a synthetic workload in NOAA's format, with its station list
#[derive(Args)]
pub struct GenerateArgs {
    workload: Workload,
    /// The output directory, or `-` to write only the observations to standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The number of stations, overriding the workload's default
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=500_000))]
    stations: Option<u64>,
    /// The last year [default: 2023; deep: 2024]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1763..=9999))]
    year: Option<i32>,
    /// The number of years, ending with the last [default: 1; decade: 10; deep: 125; archive: 40]
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..=300))]
    years: Option<i32>,
    /// The gzip level; use 1 to keep up with a reader on a pipe
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u32).range(0..=9))]
    level: u32,
}

type GzipWriter = BufWriter<GzEncoder<Box<dyn Write>>>;

impl GenerateArgs {
    /// Writes the files, and returns their total row count.
    pub fn run(&self) -> Result<u64> {
        if let Some(directory) = self.output_directory() {
            fs::create_dir_all(directory)
                .with_context(|| format!("create {}", directory.display()))?;
        }
        match self.workload {
            Workload::Hourly => {
                self.write_hourly(self.stations.unwrap_or(240), self.get_year_range(2023, 1))
            }
            Workload::Wide => {
                self.write_daily(self.stations.unwrap_or(30_000), self.get_year_range(2023, 1))
            }
            Workload::Decade => {
                self.write_daily(self.stations.unwrap_or(3_000), self.get_year_range(2023, 10))
            }
            Workload::Archive => {
                self.write_daily(self.stations.unwrap_or(6_000), self.get_year_range(2023, 40))
            }
            Workload::Deep => {
                self.write_daily(self.stations.unwrap_or(200), self.get_year_range(2024, 125))
            }
        }
    }

    fn get_year_range(
        &self,
        default_last_year: i32,
        default_year_count: i32,
    ) -> RangeInclusive<i32> {
        let last = self.year.unwrap_or(default_last_year);
        last + 1 - self.years.unwrap_or(default_year_count)..=last
    }

    fn write_hourly(&self, stations: u64, years: RangeInclusive<i32>) -> Result<u64> {
        let mut report_count = 0;
        for year in years {
            let first_day = NaiveDate::from_yo_opt(year, 1).context("no such year")?;
            let generator = hourly::HourlyGenerator { seed: self.seed, stations, first_day };
            self.write_list("isd-history.csv", |writer| generator.write_stations(writer))?;
            report_count += self
                .write_gzip(&format!("{year}.tar.gz"), |writer| generator.write_archive(writer))?;
        }
        Ok(report_count)
    }

    fn write_daily(&self, stations: u64, years: RangeInclusive<i32>) -> Result<u64> {
        let elements = match self.workload {
            Workload::Archive => daily::Elements::FahrenheitMaximum,
            _ => daily::Elements::All,
        };
        let mut generator = daily::DailyGenerator::new(self.seed, stations as usize, elements);
        self.write_list("ghcnd-stations.txt", |writer| generator.write_stations(writer))?;
        self.write_list("ghcnd-countries.txt", daily::write_countries)?;
        years
            .map(|year| {
                self.write_gzip(&format!("{year}.csv.gz"), |writer| {
                    generator.write_year(year, writer)
                })
            })
            .sum()
    }

    fn output_directory(&self) -> Option<&Path> {
        (self.output.as_os_str() != "-").then_some(&self.output)
    }

    fn write_list(
        &self,
        name: &str,
        write_contents: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
    ) -> Result<()> {
        let Some(path) = self.output_directory().map(|directory| directory.join(name)) else {
            return Ok(());
        };
        let mut text = Vec::new();
        write_contents(&mut text)?;
        fs::write(&path, text).with_context(|| format!("write {}", path.display()))
    }

    /// Writes a single gzip member, as NOAA does: multiple members could be decompressed in
    /// parallel.
    fn write_gzip(
        &self,
        name: &str,
        write_contents: impl FnOnce(&mut GzipWriter) -> io::Result<u64>,
    ) -> Result<u64> {
        let write = || -> io::Result<u64> {
            let target: Box<dyn Write> = match self.output_directory() {
                Some(directory) => Box::new(File::create(directory.join(name))?),
                None => Box::new(io::stdout()),
            };
            let encoder = GzEncoder::new(target, Compression::new(self.level));
            let mut gzip_writer = BufWriter::with_capacity(1 << 20, encoder);
            let row_count = write_contents(&mut gzip_writer)?;
            gzip_writer.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.flush()?;
            Ok(row_count)
        };
        write().with_context(|| format!("write {name} to {}", self.output.display()))
    }
}
