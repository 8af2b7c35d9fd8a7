//! A naive parser of ISD files.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::Path;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use flate2::read::MultiGzDecoder;

/// The first columns of NOAA's CSV files.
pub const HEADER: &str = "STATION,DATE,SOURCE,LATITUDE,LONGITUDE,ELEVATION,NAME,REPORT_TYPE,\
    CALL_SIGN,QUALITY_CONTROL,WND,CIG,VIS,TMP,DEW,SLP";

/// The groups that have stored values, with the widths of their parts.
pub const GROUPS: [(&str, &[usize]); 6] = [
    ("AA", &[2, 4, 1, 1]),
    ("GA", &[2, 1, 6, 1, 2, 1]),
    ("GD", &[1, 2, 1, 6, 1, 1]),
    ("GF", &[2, 2, 1, 2, 1, 2, 1, 5, 1, 2, 1, 2, 1]),
    ("MA", &[5, 1, 5, 1]),
    ("OC", &[4, 1]),
];

/// A number as ISD stores it, and its quality code.
#[derive(Clone, Copy)]
pub struct CodedValue {
    pub number: i32,
    pub quality: char,
}

#[derive(Clone)]
pub struct Report {
    pub station: String,
    /// The date as written, which for the time 2400 is the day that ends.
    pub date: NaiveDate,
    pub hour: u32,
    pub minute: u32,
    pub kind: String,
    /// Temperature, dew point, pressure, wind speed, visibility and ceiling.
    pub values: [CodedValue; 6],
    pub direction: CodedValue,
    /// The parts of each optional group, by its name.
    pub groups: BTreeMap<String, Vec<String>>,
}

impl Report {
    pub fn time(&self) -> NaiveDateTime {
        self.date.and_time(NaiveTime::MIN)
            + TimeDelta::minutes((self.hour * 60 + self.minute).into())
    }
}

/// Reads the reports of a file, or of a directory recursively.
pub fn read(path: &Path) -> Vec<Report> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| read(&entry.unwrap().path()))
            .collect();
    }
    let mut text = String::new();
    let mut file = fs::File::open(path).unwrap();
    match path.extension().is_some_and(|extension| extension == "gz") {
        true => MultiGzDecoder::new(file).read_to_string(&mut text).unwrap(),
        false => file.read_to_string(&mut text).unwrap(),
    };
    if path.ends_with("isd-history.csv") {
        Vec::new()
    } else if path.extension().is_some_and(|extension| extension == "csv") {
        parse_csv(&text)
    } else {
        text.lines().map(parse_fixed_width).collect()
    }
}

fn parse_csv(text: &str) -> Vec<Report> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    let mut lines: Vec<_> = reader.into_records().map(Result::unwrap).collect();
    let header =
        if &lines[0][0] == "STATION" { lines.remove(0) } else { HEADER.split(',').collect() };
    let report = |line: &csv::StringRecord| {
        let cell = |name: &str| &line[header.iter().position(|column| column == name).unwrap()];
        let coded = |name: &str, first_part: usize| {
            let parts: Vec<_> = cell(name).split(',').skip(first_part).collect();
            CodedValue { number: parts[0].parse().unwrap(), quality: parts[1].parse().unwrap() }
        };
        Report {
            station: cell("STATION").into(),
            date: cell("DATE")[..10].parse().unwrap(),
            hour: cell("DATE")[11..13].parse().unwrap(),
            minute: cell("DATE")[14..16].parse().unwrap(),
            kind: cell("REPORT_TYPE").trim().into(),
            values: [("TMP", 0), ("DEW", 0), ("SLP", 0), ("WND", 3), ("VIS", 0), ("CIG", 0)]
                .map(|(name, first_part)| coded(name, first_part)),
            direction: coded("WND", 0),
            groups: (header.iter().zip(line))
                .filter(|(name, cell)| name.len() == 3 && !cell.is_empty())
                .map(|(name, cell)| (name.into(), cell.split(',').map(String::from).collect()))
                .collect(),
        }
    };
    lines.iter().map(report).collect()
}

fn parse_fixed_width(line: &str) -> Report {
    // Positions count from 1 and include both ends, as in NOAA's format document.
    let field = |first: usize, last: usize| &line[first - 1..last];
    let coded = |(first, last)| CodedValue {
        number: field(first, last).parse().unwrap(),
        quality: field(last + 1, last + 1).parse().unwrap(),
    };
    Report {
        station: field(5, 15).into(),
        date: NaiveDate::parse_from_str(field(16, 23), "%Y%m%d").unwrap(),
        hour: field(24, 25).parse().unwrap(),
        minute: field(26, 27).parse().unwrap(),
        kind: field(42, 46).trim().into(),
        values: [(88, 92), (94, 98), (100, 104), (66, 69), (79, 84), (71, 75)].map(coded),
        direction: coded((61, 63)),
        groups: find_groups(&line[105..]),
    }
}

/// Searches for the groups' names, and so does not depend on the widths of other groups.
fn find_groups(text: &str) -> BTreeMap<String, Vec<String>> {
    let end = ["REM", "EQD", "QNN"].iter().filter_map(|name| text.find(name)).min();
    let (text, mut groups) = (&text[..end.unwrap_or(text.len())], BTreeMap::new());
    for (prefix, widths) in GROUPS {
        for start in (0..text.len()).filter(|&start| text[start..].starts_with(prefix)) {
            let mut characters = text[start..].chars();
            let name = String::from_iter(characters.by_ref().take(3));
            let parts = widths.iter().map(|&width| characters.by_ref().take(width).collect());
            if name.ends_with(char::is_numeric) {
                groups.insert(name, parts.collect());
            }
        }
    }
    groups
}
