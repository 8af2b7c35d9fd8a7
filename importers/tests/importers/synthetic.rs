//! Small synthetic files in NOAA's formats.

use std::io::Write;

pub const HARBOUR: &str = "09000199999";
pub const SUMMIT: &str = "99000299999";

pub const ISD_HEADER: &str = r#""STATION","DATE","SOURCE","LATITUDE","LONGITUDE","ELEVATION","NAME","REPORT_TYPE","CALL_SIGN","QUALITY_CONTROL","WND","CIG","VIS","TMP","DEW","SLP","REM""#;

/// An ISD report, whose values are missing unless they are set.
#[derive(Clone, Debug)]
pub struct Report {
    pub station: &'static str,
    /// As `2024-07-01T11:51`.
    pub time: String,
    pub kind: &'static str,
    pub name: &'static str,
    /// In thousandths of a degree.
    pub latitude: i32,
    pub temperature: i32,
    pub quality: char,
    pub wind: i32,
    pub ceiling: i32,
    pub visibility: i32,
}

/// A routine report of a temperature, in tenths.
pub fn report(time: &str, temperature: i32) -> Report {
    Report {
        station: HARBOUR,
        time: time.into(),
        kind: "FM-15",
        name: "MADE UP HARBOUR, NY US",
        latitude: 40_500,
        temperature,
        quality: '1',
        wind: 9999,
        ceiling: 99999,
        visibility: 999_999,
    }
}

pub fn isd_csv(reports: &[Report]) -> String {
    let line = |report: &Report| {
        let Report {
            station,
            time,
            kind,
            name,
            temperature,
            quality,
            wind,
            ceiling,
            visibility,
            ..
        } = report;
        let latitude = f64::from(report.latitude) / 1000.0;
        format!(
            "\"{station}\",\"{time}:00\",\"4\",\"{latitude}\",\"-73.25\",\"12.0\",\"{name}\",\"{kind}\",\
             \"99999\",\"V020\",\"999,9,C,{wind:04},1\",\"{ceiling:05},1,9,N\",\"{visibility:06},1,N,9\",\
             \"{temperature:+05},{quality}\",\"+9999,9\",\"99999,9\",\"MET\"\n"
        )
    };
    format!("{ISD_HEADER}\n{}", reports.iter().map(line).collect::<String>())
}

pub fn isd_raw(reports: &[Report]) -> String {
    let line = |report: &Report| {
        let Report {
            station, kind, latitude, temperature, quality, wind, ceiling, visibility, ..
        } = report;
        let time = report.time.replace(['-', 'T', ':'], "");
        format!(
            "0006{station}{time}4{latitude:+06}-073250{kind}+001299999V0209999C{wind:04}1{ceiling:05}19N\
             {visibility:06}1N9{temperature:+05}{quality}+99999999999REMMET\n"
        )
    };
    reports.iter().map(line).collect()
}

/// A `.dly` line for `key` (station, year, month and element), with the value and three flags of
/// some days.
pub fn dly(key: &str, days: &[(usize, i32, &str)]) -> String {
    let cell = |day| match days.iter().find(|given| given.0 == day) {
        Some((_, value, flags)) => format!("{value:5}{flags}"),
        None => "-9999   ".into(),
    };
    format!("{key}{}\n", (1..=31).map(cell).collect::<String>())
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(path, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, path, bytes).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for &(path, bytes) in members {
        writer.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
