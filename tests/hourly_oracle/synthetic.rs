//! Seeded reports concentrated in a few hours, so that every rule determines many cells.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};
use rand::prelude::*;

use super::reports::{CodedValue, HEADER, Report};
use super::rules::{QUANTITIES, Quantity};

const STATIONS: [&str; 3] = ["00000199999", "99000112345", "A0000100001"];
/// Year ends, a leap day, the years of the filler visibility, and both sides of day number 0.
const DAYS: [&str; 12] = [
    "1901-01-01",
    "1902-12-31",
    "1903-01-01",
    "1969-12-31",
    "1970-01-01",
    "2023-02-28",
    "2023-12-30",
    "2023-12-31",
    "2024-01-01",
    "2024-02-28",
    "2024-02-29",
    "2024-12-31",
];
const HOURS: [u32; 8] = [0, 0, 1, 11, 12, 22, 23, 23];
const MINUTES: [u32; 10] = [0, 0, 1, 59, 10, 50, 29, 30, 30, 31];
const REPORT_TYPES: [&str; 10] =
    ["FM-12", "FM-12", "FM-15", "FM-15", "FM-16", "SAOSP", "SAO", "SY-MT", "AUTO", "SOD"];
const GROUP_NAMES: [&str; 9] = ["AA1", "AA2", "GA1", "GA2", "GD1", "GF1", "KA1", "MA1", "OC1"];

/// Generates shuffled reports: one or two for some station-days, and dozens for others.
pub fn generate_reports(rng: &mut StdRng) -> Vec<Report> {
    let mut reports = Vec::new();
    for (station, day) in STATIONS.into_iter().flat_map(|station| DAYS.map(|day| (station, day))) {
        for _ in 0..pick(rng, &[1, 2, 5, 20, 60]) {
            let date = day.parse().unwrap();
            let (hour, minute) = match rng.random_range(0..20) {
                0 => (24, 0),
                1..5 => (rng.random_range(0..24), rng.random_range(0..60)),
                _ => (pick(rng, &HOURS), pick(rng, &MINUTES)),
            };
            let (station, kind) = (station.into(), pick(rng, &REPORT_TYPES).into());
            reports.push(Report {
                station,
                date,
                hour,
                minute,
                kind,
                values: generate_values(rng, date),
                direction: CodedValue {
                    number: pick(rng, &[0, 1, 10, 93, 180, 271, 360, 361, 999]),
                    quality: pick(rng, &['1', '1', '5', '9', '6']),
                },
                groups: generate_groups(rng),
            });
        }
    }
    reports.shuffle(rng);
    reports
}

/// Generates six values: valid, flagged, missing, and at or just outside their range limits.
pub fn generate_values(rng: &mut StdRng, date: NaiveDate) -> [CodedValue; 6] {
    QUANTITIES.each_ref().map(|Quantity { table, missing, range, .. }| {
        let (low, high) = (*range.start(), *range.end());
        let below = if low == 0 { 0 } else { low - 1 };
        let number = match rng.random_range(0..10) {
            _ if *table == "visibility" && date.year() <= 1902 => 0,
            0 => *missing,
            1 => pick(rng, &[low, below, high + 1]),
            2..5 if *table == "sky_ceiling_height" => high,
            // Like a missing code or an unlimited ceiling, but in another field.
            2 => pick(rng, &[high, 9999, 22000, 99999]).clamp(low, high),
            _ => rng.random_range(low..=high),
        };
        CodedValue { number, quality: pick(rng, b"111111555504923672367ACIMPRU").into() }
    })
}

/// Generates about half of the groups, with valid, flagged, missing and impossible values.
pub fn generate_groups(rng: &mut StdRng) -> BTreeMap<String, Vec<String>> {
    const QUALITY: &str = "1|5|5|9|4|2|7";
    const COVER: &str = "00|02|05|07|08|09|10|12|15|19|99|99";
    let mut groups = BTreeMap::new();
    for name in GROUP_NAMES {
        // The choices for each part.
        let parts = match &name[..2] {
            "AA" => {
                format!("01|01|01|06|99,0000|0000|0003|0025|3050|3051|9999,9|9|2|2|3|4|I,{QUALITY}")
            }
            "GA" => format!("{COVER},{QUALITY},+00300,1,99,9"),
            "GD" => format!("0|1|2|3|4|5|6|9,99|99|{COVER},{QUALITY},+00300,1,9"),
            "GF" => format!("{COVER},99,{QUALITY},03,1,99,9,00300,1,99,9,99,9"),
            "KA" => "120,M,+0123,1".into(),
            "MA" => format!("08634|10132|10140|99999,{QUALITY},04499|09871|10900|99999,{QUALITY}"),
            _ => format!("0030|0123|0250|1101|9999,{QUALITY}"),
        };
        if rng.random() {
            let choose = |part: &str| part.split('|').choose(rng).unwrap().to_owned();
            groups.insert(name.to_owned(), parts.split(',').map(choose).collect());
        }
    }
    groups
}

fn pick<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

/// WND, CIG, VIS, TMP, DEW and SLP as formatted in CSV files.
fn format_groups(report: &Report) -> [String; 6] {
    let [temperature, dew, pressure, wind, visibility, ceiling] = report.values;
    // A station without an anemometer reports calm too.
    let wind_type = if [0, 9999].contains(&wind.number) { 'C' } else { 'N' };
    let direction =
        format!("{:03},{},{wind_type}", report.direction.number, report.direction.quality);
    [
        format!("{direction},{:04},{}", wind.number, wind.quality),
        format!("{:05},{},9,N", ceiling.number, ceiling.quality),
        format!("{:06},{},N,1", visibility.number, visibility.quality),
        format!("{:+05},{}", temperature.number, temperature.quality),
        format!("{:+05},{}", dew.number, dew.quality),
        format!("{:05},{}", pressure.number, pressure.quality),
    ]
}

pub fn format_csv(reports: &[Report]) -> String {
    let line = |report: &Report| {
        let Report { station, date, hour, minute, kind, .. } = report;
        let groups = format_groups(report).join("\",\"");
        let time = format!("{date}T{hour:02}:{minute:02}:00");
        let mut start = format!("{station},{time},4,50.5,-30.25,10.0,MADE UP,{kind:5},99999,V020");
        // NOAA's own quoting selects the importer's fast path.
        if minute % 3 != 1 {
            start = format!("\"{}\"", start.replace(',', "\",\""));
        }
        let format_cell = |name| report.groups.get(name).map(|it| format!("\"{}\"", it.join(",")));
        let optional = GROUP_NAMES.map(|name| format_cell(name).unwrap_or_default()).join(",");
        format!("{start},\"{groups}\",{optional},\"a \"\"remark\"\", GA1\"\n")
    };
    format!(
        "{HEADER},{},REM\n{}",
        GROUP_NAMES.join(","),
        reports.iter().map(line).collect::<String>()
    )
}

pub fn format_fixed_width(reports: &[Report]) -> String {
    let line = |report: &Report| {
        let Report { station, date, hour, minute, kind, .. } = report;
        let groups = format_groups(report).concat().replace(',', "");
        let optional = report.groups.iter().map(|(name, parts)| name.clone() + &parts.concat());
        let optional: String = optional.collect();
        let time = format!("{}{hour:02}{minute:02}", date.format("%Y%m%d"));
        format!(
            "0000{station}{time}4+50500-030250{kind:5}+001099999V020{groups}ADD{optional}EQDGA1\n"
        )
    };
    reports.iter().map(line).collect()
}
