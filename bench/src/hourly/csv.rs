//! Writes ISD's CSV format. The optional groups and remarks are most of each line. They are
//! derived from the weather, so that line length and decompression cost are realistic.

use std::io::{self, Write};

use chrono::{Datelike, NaiveDateTime, Timelike};

use super::observation::{
    HUNDRED_FEET, KNOT, MILE, Observation, UNLIMITED_CEILING, quantize_cloud_base,
};
use super::station::{HourlyStation, ReportType, StationType};
use super::weather::WeatherState;
use crate::random::SeededRng;

const MANDATORY_COLUMNS: &str = "STATION DATE SOURCE LATITUDE LONGITUDE ELEVATION NAME REPORT_TYPE \
    CALL_SIGN QUALITY_CONTROL WND CIG VIS TMP DEW SLP";

fn get_optional_columns(kind: StationType) -> &'static str {
    match kind {
        StationType::Asos => {
            "AA1 AA2 AA3 AB1 AD1 AE1 AH1 AH2 AH3 AH4 AH5 AH6 AI1 AI2 AI3 AI4 AI5 AI6 AJ1 AK1 AL1 \
             AM1 AN1 AT1 AT2 AT3 AT4 AT5 AU1 AU2 AU3 AW1 AW2 AW3 AX1 AX2 AX3 GA1 GA2 GA3 GD1 GD2 \
             GD3 GE1 GF1 KA1 KA2 KB1 KB2 KB3 KC1 KC2 KD1 KD2 KE1 KG1 KG2 MA1 MD1 MF1 MG1 MH1 MK1 \
             MW1 MW2 OC1 OD1 OE1 OE2 OE3 RH1 RH2 RH3"
        }
        StationType::Awos => {
            "AA1 AT1 AT2 AT3 AU1 AU2 AW1 AW2 GA1 GA2 GA3 GD1 GD2 GD3 GE1 GF1 MA1 MW1 OC1"
        }
        StationType::HalfHourlyAirport | StationType::DaytimeAirport => {
            "GA1 GA2 GA3 GE1 GF1 MA1 MW1 MW2 OC1"
        }
        _ => "AA1 AA2 AJ1 AY1 AY2 GA1 GA2 GA3 GE1 GF1 IA1 KA1 KA2 MA1 MD1 MW1 OC1 OD1",
    }
}

/// Writes one station's file.
pub struct CsvWriter<'a> {
    station: &'a HourlyStation,
    id: String,
    /// The preformatted columns from LATITUDE to NAME, which are constant per station.
    location_columns: String,
    optional: Vec<&'static str>,
    remark: Vec<u8>,
}

/// The contents of one line.
pub struct IsdReport {
    pub time: NaiveDateTime,
    pub kind: ReportType,
    pub weather: WeatherState,
    pub observation: Observation,
}

impl<'a> CsvWriter<'a> {
    /// Writes the header line.
    pub fn start_file(station: &'a HourlyStation, writer: &mut Vec<u8>) -> io::Result<Self> {
        let optional: Vec<_> = get_optional_columns(station.kind).split(' ').collect();
        let columns =
            MANDATORY_COLUMNS.split(' ').chain(optional.iter().copied()).chain(["REM", "EQD"]);
        writeln!(writer, r#""{}""#, columns.collect::<Vec<_>>().join(r#"",""#))?;
        let HourlyStation { latitude, longitude, elevation, name, country, .. } = station;
        let location_columns =
            format!(r#""{latitude:.6}","{longitude:.6}","{elevation:.1}","{name}, {country}""#);
        Ok(Self { station, id: station.id(), location_columns, optional, remark: Vec::new() })
    }

    pub fn write(
        &mut self,
        report: &IsdReport,
        rng: &mut SeededRng,
        writer: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.write_mandatory(report, rng, writer)?;
        for column in &self.optional {
            writer.extend_from_slice(b",\"");
            let start = writer.len();
            self.write_group(column, report, rng, writer)?;
            if writer.len() == start {
                writer.pop();
            } else {
                writer.push(b'"');
            }
        }
        self.remark.clear();
        let tag = match report.kind {
            ReportType::Synop => self.write_synop_remark(report, rng).map(|()| "SYN")?,
            ReportType::DaySummary => return writeln!(writer, ",,"),
            _ => self.write_metar_remark(report, rng).map(|()| "MET")?,
        };
        write!(writer, r#","{tag}{:03}"#, self.remark.len())?;
        writer.extend_from_slice(&self.remark);
        writeln!(writer, "\",")
    }

    fn write_mandatory(
        &self,
        report: &IsdReport,
        rng: &mut SeededRng,
        writer: &mut Vec<u8>,
    ) -> io::Result<()> {
        let IsdReport { time, kind, observation, .. } = report;
        let Self { id, location_columns, .. } = self;
        let is_us_report = self.station.is_american() && *kind != ReportType::Synop;
        let (source, call_sign, control, passed_code) = match is_us_report {
            true => (7, self.station.call_sign.as_str(), "V030", '5'),
            false => (4, "99999", "V020", '1'),
        };
        let kind = match kind {
            ReportType::Synop => "FM-12",
            ReportType::Metar => "FM-15",
            ReportType::Special => "FM-16",
            ReportType::DaySummary => "SOD  ",
        };
        write!(
            writer,
            r#""{id}","{}T{}","{source}",{location_columns},"#,
            time.date(),
            time.time()
        )?;
        write!(writer, r#""{kind}","{call_sign:5}","{control}","#)?;

        let suspect_codes = if is_us_report { ['6', '6', '7', 'A'] } else { ['2', '2', '2', '3'] };
        let mut encode_value = |value: Option<i32>, missing: i32| match value {
            None => (missing, '9'),
            Some(value) if rng.sample_bool(0.001) => (value, rng.choose(&suspect_codes)),
            Some(value) => (value, passed_code),
        };
        let (speed, quality) = encode_value(observation.wind_speed, 9_999);
        match (speed, observation.wind_direction) {
            (9_999, _) => write!(writer, r#""999,9,9,9999,9","#)?,
            (0, _) => write!(writer, r#""999,9,C,0000,{quality}","#)?,
            (_, 0) => write!(writer, r#""999,9,V,{speed:04},{quality}","#)?,
            (_, from) => write!(writer, r#""{from:03},{passed_code},N,{speed:04},{quality}","#)?,
        }
        let (ceiling, quality) = encode_value(observation.ceiling, 99_999);
        let method = if ceiling < UNLIMITED_CEILING { 'M' } else { '9' };
        write!(writer, r#""{ceiling:05},{quality},{method},N","#)?;
        let (visibility, quality) = encode_value(observation.visibility, 999_999);
        write!(
            writer,
            r#""{visibility:06},{quality},{}","#,
            if is_us_report { "N,5" } else { "9,9" }
        )?;
        for degrees in [observation.temperature, observation.dew_point] {
            let (degrees, quality) = encode_value(degrees, 9_999);
            write!(writer, r#""{degrees:+05},{quality}","#)?;
        }
        let (pressure, quality) = encode_value(observation.pressure, 99_999);
        write!(writer, r#""{pressure:05},{quality}""#)
    }

    /// Writes an optional group's text, or nothing if the report lacks it.
    fn write_group(
        &self,
        column: &str,
        IsdReport { time, kind, weather, observation }: &IsdReport,
        rng: &mut SeededRng,
        writer: &mut Vec<u8>,
    ) -> io::Result<()> {
        if *kind == ReportType::DaySummary {
            return match column {
                "AA1" => write!(writer, "24,{:04},9,5", rng.sample_below(4) * rng.sample_below(60)),
                "OE1" | "OE2" => write!(writer, "1,24,{:05},999,9999,4", rng.sample_below(1_500)),
                _ => Ok(()),
            };
        }
        let is_synop = *kind == ReportType::Synop;
        let (reports_sky, oktas) = (self.station.reports_sky, weather.oktas);
        let is_raining = weather.visibility < 9_000.0;
        let base = || quantize_cloud_base(weather);
        let tenths = (weather.temperature * 10.0) as i32;
        let gust = (weather.wind_speed * 15.0) as i32;
        match column {
            "AA1" if is_raining => {
                write!(writer, "01,{:04},9,1", rng.sample_below(6) * rng.sample_below(9))
            }
            "AA1" if self.station.kind == StationType::Asos => write!(writer, "01,0000,9,5"),
            "AY1" | "AY2" if is_synop && reports_sky => write!(writer, "{},1,03,1", oktas / 3),
            "GA1" if reports_sky && oktas > 0 => {
                write!(writer, "{oktas:02},1,+{:05},1,99,9", base())
            }
            "GA2" if reports_sky && oktas > 6 => write!(writer, "08,1,+{:05},1,99,9", base() * 2),
            "GD1" if !is_synop => write!(writer, "{},99,1,+{:05},5,9", oktas / 2, base()),
            "GE1" if reports_sky && oktas > 0 => write!(writer, "9,AGL   ,+99999,+99999"),
            "GF1" if reports_sky => {
                write!(writer, "99,99,9,{oktas:02},1,99,9,{:05},1,99,9,99,9", base())
            }
            "KA1" if is_synop && time.hour() % 6 == 0 => {
                write!(writer, "120,M,{:+05},1", tenths + 12)
            }
            "KA2" if is_synop && time.hour() % 6 == 0 => {
                write!(writer, "120,N,{:+05},1", tenths - 31)
            }
            "MA1" if is_synop => {
                write!(writer, "99999,9,{:05},1", self.compute_station_pressure(weather))
            }
            "MA1" if self.station.is_american() => {
                write!(
                    writer,
                    "{:05},5,{:05},5",
                    (weather.pressure * 10.0) as i32,
                    self.compute_station_pressure(weather)
                )
            }
            "MA1" => write!(writer, "{:04}0,1,99999,9", weather.pressure as i32),
            "MD1" if is_synop && observation.pressure.is_some() => {
                write!(writer, "{},1,{:03},1,+999,9", rng.sample_below(9), rng.sample_below(20))
            }
            "MW1" if reports_sky && is_raining => {
                write!(writer, "{},1", rng.choose(&[10, 51, 61, 61, 63, 80]))
            }
            "OC1" if weather.wind_speed > 7.0 => write!(writer, "{gust:04},1"),
            "OD1" if is_synop && self.station.has_high_resolution => {
                write!(writer, "9,99,{gust:04},1,999")
            }
            _ => Ok(()),
        }
    }

    fn compute_station_pressure(&self, weather: &WeatherState) -> i32 {
        (weather.pressure * 10.0 - 1.15 * self.station.elevation) as i32
    }

    fn write_synop_remark(
        &mut self,
        IsdReport { weather, observation, .. }: &IsdReport,
        rng: &mut SeededRng,
    ) -> io::Result<()> {
        if self.station.kind == StationType::AutomaticSynop && self.station.has_high_resolution {
            return write!(self.remark, "BUFR");
        }
        let signed =
            |tenths: Option<i32>| tenths.map_or(999, |t| if t < 0 { 1_000 - t } else { t });
        write!(
            self.remark,
            "{} 42{:03} {}{:02}{:02} 1{:04} 2{:04} 3{:04} 4{:04} 5{}0{:02}=",
            &self.id[..5],
            observation.visibility.unwrap_or(0) / 1_000,
            weather.oktas,
            observation.wind_direction / 10,
            observation.wind_speed.unwrap_or(0) / 10,
            signed(observation.temperature),
            signed(observation.dew_point),
            self.compute_station_pressure(weather) % 10_000,
            observation.pressure.unwrap_or(0) % 10_000,
            rng.sample_below(9),
            rng.sample_below(20),
        )
    }

    fn write_metar_remark(&mut self, report: &IsdReport, rng: &mut SeededRng) -> io::Result<()> {
        let IsdReport { time, weather, observation, .. } = report;
        let (writer, is_american) = (&mut self.remark, self.station.is_american());
        let (day, hour, minute) = (time.day(), time.hour(), time.minute());
        if is_american {
            let (month, year, local) = (time.month(), time.year() % 100, (hour + 18) % 24);
            write!(
                writer,
                "{month:02}/{day:02}/{year:02} {local:02}:{minute:02}:0{} ",
                rng.sample_below(3)
            )?;
        }
        let knots = (weather.wind_speed * 10.0 / KNOT).round() as i32;
        write!(writer, "METAR {} {day:02}{hour:02}{minute:02}Z ", self.station.call_sign)?;
        write!(writer, "{:03}{knots:02}KT ", observation.wind_direction)?;
        let visibility = observation.visibility.unwrap_or(0);
        match is_american {
            true => write!(writer, "{}SM ", (f64::from(visibility) / MILE).round() as i32)?,
            false => write!(writer, "{visibility:04} ")?,
        }
        let hundreds = (f64::from(quantize_cloud_base(weather)) / HUNDRED_FEET).round() as i32;
        match weather.oktas as usize {
            0 => write!(writer, "CLR ")?,
            oktas => {
                write!(writer, "{}{hundreds:03} ", ["FEW", "SCT", "BKN", "OVC"][(oktas - 1) / 2])?
            }
        }
        let [temperature, dew_point] =
            [observation.temperature, observation.dew_point].map(|t| t.unwrap_or(0).abs());
        write!(writer, "{:02}/{:02} ", temperature / 10, dew_point / 10)?;
        match is_american {
            true => write!(
                writer,
                "A{} RMK AO2 T{temperature:04}{dew_point:04}",
                (weather.pressure * 2.953) as i32
            ),
            false => write!(writer, "Q{:04}=", weather.pressure as i32),
        }
    }
}
