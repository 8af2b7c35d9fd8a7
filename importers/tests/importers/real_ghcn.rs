//! NOAA's own GHCN-Daily files.

use std::fs;
use std::io::Read;
use std::path::Path;

use daybook_importers::Source::GhcnDaily;
use daybook_importers::{Options, Summary};
use daybook_testkit::find_test_data;
use rand::prelude::*;

use crate::temp_repository::{TempRepository, assert_contains_all, replace_options};

fn import_fixture(path: &str) -> Option<(TempRepository, Summary)> {
    let repo = TempRepository::new(GhcnDaily);
    let summary = repo.import_paths(&[find_test_data(path)?], &Options::default());
    Some((repo, summary))
}

fn read_gzip(path: &Path) -> String {
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(fs::File::open(path).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    text
}

/// Every stored row in NOAA's long format, sorted.
fn export_lines(repo: &TempRepository, summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    for table in summary.daily_tables.keys() {
        let element = table.to_uppercase();
        repo.for_each_row(table, |day, rows, row| {
            let text = |column: usize| rows.columns[column].text(row).unwrap_or_default();
            let value = rows.columns[if text(4).is_empty() { 1 } else { 2 }].values[row];
            let (year, month, day) = day.unwrap().ymd();
            let date = (year as u32 * 10_000 + month * 100 + day).to_string();
            lines.push(
                [text(0), &date, &element, &value.to_string(), text(3), text(4), text(5), text(6)]
                    .join(","),
            );
        });
    }
    lines.sort_unstable();
    lines
}

/// A line as version 3.35 has it, unless it is of a gust that was not reported.
fn convert_canadian_line(line: &str) -> Option<String> {
    let Some(rest) = line.strip_prefix("CA0") else { return Some(line.into()) };
    let mut cells = Vec::from_iter(rest.split(',').map(String::from));
    let value: i32 = cells[3].parse().unwrap();
    cells[3] = match cells[2].as_str() {
        "WSFG" | "WDFG" if value == 0 => return None,
        "WSFG" => (value * 10 + 18) / 36,
        "WDFG" => value * 10,
        _ => value,
    }
    .to_string();
    Some(format!("CAN{}", cells.join(",")))
}

#[test]
fn october_2017_round_trips_in_any_import_order() {
    let Some((repo, summary)) = import_fixture("ghcn/2017-10") else { return };
    assert_eq!(
        (summary.rows().added, repo.commit_count(), summary.daily_tables.len()),
        (2_942_648 - 6407 - 6429, 31, 64)
    );
    assert_eq!(repo.lines("stations").len(), 36_865);

    let parts = fs::read_dir(find_test_data("ghcn/2017-10").unwrap()).unwrap();
    let mut parts: Vec<_> = parts.map(|entry| entry.unwrap().path()).collect();
    parts.sort();
    let text: String = parts.iter().map(|part| read_gzip(part)).collect();
    let mut lines: Vec<_> = text.lines().filter_map(convert_canadian_line).collect();
    lines.sort_unstable();
    assert!(export_lines(&repo, &summary) == lines);

    parts.shuffle(&mut StdRng::seed_from_u64(1));
    let incremental = TempRepository::new(GhcnDaily);
    for part in &parts {
        incremental.import_paths(&[part], &Options { memory: 4 << 20, ..Options::default() });
    }
    assert!(incremental.state() == repo.state());
}

#[test]
fn year_and_station_files_give_a_row_for_each_line() {
    for (path, rows) in [
        ("ghcn/by_year/1872.csv.gz", 134_036),
        ("ghcn/by_year/1800.csv", 1825),
        ("ghcn/by_year/2026-head.csv", 2935),
        ("ghcn/by_station", 164_928),
    ] {
        let Some((_, summary)) = import_fixture(path) else { return };
        assert_eq!(summary.rows().added, rows, "{path}");
    }
}

#[test]
fn flagged_tmax_is_stored_separately() {
    let Some((repo, _)) = import_fixture("ghcn/dly/USC00044997.dly") else { return };
    let lines: Vec<_> =
        repo.lines("tmax").into_iter().filter(|line| line.contains(",517.2,")).collect();
    assert_eq!(lines.len(), 1);
    assert_contains_all(&lines[0], &["USC00044997,,517.2,"]);
}

#[test]
fn wide_format_gives_values_and_station_name() {
    let Some((repo, _)) = import_fixture("ghcn/access") else { return };
    assert_eq!(repo.lines("tavg")[0], "1994-03-23,AEM00041218,21.3,,H,,S,");
    assert_contains_all(
        &repo.lines("stations")[0],
        &["AEM00041218,AL AIN INTERNATIONAL, AE,24.262,55.609,264.9,AE,,1994-03-23"],
    );
}

#[test]
fn rejects_monthly_summary_as_gsom() {
    let Some(path) = find_test_data("ghcn/lookalike/USW00094728-monthly-GSOM.csv") else { return };
    assert_contains_all(
        &TempRepository::new(GhcnDaily).expect_error(fs::read(path).unwrap()),
        &["monthly", "GSOM"],
    );
}

#[test]
fn resaved_files_give_their_rows() {
    for (file, rows, line) in [
        ("1763-1764-joined-pandas.csv", 1462, "ITE00100554,17630101,TMAX,-36,,,E,"),
        ("1913-crlf-7col.csv", 8, "ASN00074079,19150101,TMIN,0,,,a,"),
        ("2016-12-03-spark-quoted.csv.gz", 2223 - 13, "USC00236402,20161203,TMAX,122,,,7,0800"),
        ("2020-02-28-whole-day-pandas.csv", 93_740, "AEM00041194,20200228,TMIN,186,,,S,"),
    ] {
        let Some((repo, summary)) = import_fixture(&format!("ghcn/resaved/{file}")) else { return };
        let lines = export_lines(&repo, &summary);
        assert!(lines.len() == rows && lines.iter().any(|stored| stored == line), "{file}");
        if file.starts_with("2020") {
            assert_eq!(lines.iter().filter(|line| line.ends_with(",0700")).count(), 7495);
        }
    }
}

#[test]
fn replacing_old_version_matches_import_of_new_version() {
    let new = "ghcn/vintages/USW00003870/2025-03-04.dly";
    let Some((repo, old)) = import_fixture("ghcn/vintages/USW00003870/2012-12-11.dly") else {
        return;
    };
    let rows = repo.import_paths(&[find_test_data(new).unwrap()], &replace_options()).rows();
    assert_eq!((old.rows().added, rows.changed, rows.removed), (261_740, 37 + 349, 4));
    assert_eq!(repo.state(), import_fixture(new).unwrap().0.state());
}

#[test]
fn list_directory_import_skips_auxiliary_lists() {
    let Some((repo, summary)) = import_fixture("ghcn/meta") else { return };
    assert_eq!((summary.read.files, summary.read.skipped_files.len()), (4, 2));
    assert!(summary.listed_stations >= 128_024 && repo.lines("stations").is_empty());
    let countries = repo.lines("countries");
    assert!(countries.len() == 219 && countries.contains(&"AU,Austria".into()));
    repo.import("NC000091577,19760117,PRCP,17500,,,I,\n");
    assert_contains_all(&repo.lines("stations")[0], &["NC000091577,KOUMAC (NLLE-CALEDO,-20.567"]);
}
