//! Naive decoding of the added variables, from ISD's reports and from GHCNh's files.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::added_rules::{Observation, ReportType, choose_cover, to_oktas};
use super::reports::Report;

fn parse_report_type(text: &str) -> ReportType {
    match text.replace("FM-", "FM").split('-').next().unwrap() {
        "FM12" | "FM94_1" => ReportType::Synop,
        "FM16" | "SAOSP" => ReportType::Special,
        "SOD" | "SOM" | "NSRDB" => ReportType::Summary,
        _ => ReportType::Routine,
    }
}

pub fn decode_isd(report: &Report) -> Observation {
    let mut observation = Observation {
        station: report.station.clone(),
        date: report.date,
        time: report.time(),
        report_type: parse_report_type(&report.kind),
        values: BTreeMap::new(),
        is_trace: false,
    };
    let is_flagged = |quality: &str| "2367".contains(quality);
    let iter_groups = |prefix: &'static str| {
        let groups = report.groups.iter().filter(move |(name, _)| name.starts_with(prefix));
        groups.map(|(_, parts)| parts)
    };
    let read_tenths = |prefix, part: usize| {
        let parts = iter_groups(prefix).find(|parts| !is_flagged(&parts[part + 1]))?;
        Some(parts[part].parse::<f64>().unwrap() / 10.0)
    };
    // The missing codes are all outside the ranges.
    observation.insert("wind_gust", read_tenths("OC1", 0));
    observation.insert("altimeter", read_tenths("MA1", 0));
    observation.insert("station_pressure", read_tenths("MA1", 2));

    let (speed, direction) = (report.values[3], report.direction);
    if speed.number == 0 && !is_flagged(&speed.quality.to_string()) {
        observation.values.insert("wind_direction", 0.0);
    } else if !is_flagged(&direction.quality.to_string()) {
        observation.insert("wind_direction", Some(direction.number.into()));
    }

    let amount = iter_groups("AA").find(|parts| {
        let is_whole_hour = parts[0] == "01" && !"145678IJ".contains(&parts[2]);
        is_whole_hour && parts[1] != "9999" && !is_flagged(&parts[3])
    });
    if let Some(parts) = amount.filter(|_| observation.report_type != ReportType::Summary) {
        observation.insert("precipitation", Some(parts[1].parse::<f64>().unwrap() / 10.0));
        observation.is_trace = parts[1] == "0000" && parts[2] == "2";
    }

    let read_cover = |parts: &Vec<String>, cover: usize, quality: usize| {
        Some((to_oktas(parts[cover].parse().unwrap())?, is_flagged(&parts[quality])))
    };
    let read_class = |parts: &Vec<String>| {
        let oktas = [0.0, 2.0, 4.0, 7.0, 8.0, 8.0].get(parts[0].parse::<usize>().unwrap()).copied();
        Some((oktas?, is_flagged(&parts[2])))
    };
    let mut layers = Vec::from_iter(iter_groups("GA").filter_map(|parts| read_cover(parts, 0, 1)));
    layers.extend(iter_groups("GD").filter_map(|it| read_cover(it, 1, 2).or(read_class(it))));
    let total = iter_groups("GF1").find_map(|parts| read_cover(parts, 0, 2));
    observation.insert("cloud_cover", choose_cover(total, &layers));
    observation
}

/// Returns one observation for each value in each complete line of a pipe-separated file.
pub fn decode_ghcnh(text: &str) -> Vec<Observation> {
    let header = Vec::from_iter(text.lines().next().unwrap().split('|'));
    let lines = text.lines().skip(1).map(|line| Vec::from_iter(line.split('|')));
    let lines = lines.filter(|cells| cells.len() == header.len());
    lines.flat_map(|cells| decode_line(&header.iter().copied().zip(cells).collect())).collect()
}

fn decode_line(line: &BTreeMap<&str, &str>) -> Vec<Observation> {
    let get_code = |name: &str, suffix: &str| line[format!("{name}_{suffix}").as_str()];
    // The real samples have no source with codes of its own but 223, and no failure letters.
    let is_flagged = |name: &str| {
        let bad_codes = if get_code(name, "Source_Code") == "223" { "235" } else { "2367" };
        get_code(name, "Quality_Code").starts_with(|code| bad_codes.contains(code))
    };
    let read_number = |name: &str| line[name].parse::<f64>().ok().filter(|_| !is_flagged(name));
    let read_cover = |name: &str| {
        let code = line.get(name)?.split(';').next()?.rsplit(':').next()?;
        Some((to_oktas(code.parse().ok()?)?, is_flagged(name)))
    };
    let is_layer = |name: &&str| {
        name.starts_with("sky_cover") && name.ends_with(char::is_numeric) && !name.contains("base")
    };
    let layer_names = Vec::from_iter(line.keys().copied().filter(is_layer));
    let layers = Vec::from_iter(layer_names.iter().filter_map(|name| read_cover(name)));
    let total = read_cover("sky_condition");
    let cover_names = ["sky_condition"].into_iter().chain(layer_names);
    let cover_name = cover_names.into_iter().find(|name| read_cover(name).is_some_and(|it| !it.1));

    let mut values = vec![
        ("precipitation", "precipitation", read_number("precipitation")),
        ("wind_gust", "wind_gust", read_number("wind_gust")),
        ("station_pressure", "station_level_pressure", read_number("station_level_pressure")),
        ("altimeter", "altimeter", read_number("altimeter")),
        ("cloud_cover", cover_name.unwrap_or_default(), choose_cover(total, &layers)),
    ];
    values.push(match read_number("wind_speed") {
        Some(0.0) => ("wind_direction", "wind_speed", Some(0.0)),
        _ => ("wind_direction", "wind_direction", read_number("wind_direction")),
    });

    let parse_part = |name: &str| line[name].parse::<u32>().unwrap();
    let [year, month, day, hour, minute] =
        ["Year", "Month", "Day", "Hour", "Minute"].map(parse_part);
    let date = NaiveDate::from_ymd_opt(year as i32, month, day).unwrap();
    let to_observation = |(table, column, value): (&'static str, &str, Option<f64>)| {
        let value = value?;
        let mut observation = Observation {
            station: line.get("STATION").or(line.get("Station_ID"))?.to_string(),
            date,
            time: date.and_hms_opt(hour, minute, 0).unwrap(),
            report_type: parse_report_type(get_code(column, "Report_Type")),
            values: BTreeMap::new(),
            is_trace: get_code("precipitation", "Measurement_Code").starts_with(['T', '2']),
        };
        match column {
            "wind_speed" => drop(observation.values.insert(table, value)),
            _ => observation.insert(table, Some(value)),
        }
        Some(observation)
    };
    values.into_iter().filter_map(to_observation).collect()
}
