//! NOAA's own ISD files.

use std::fs;

use daybook_importers::Source::Isd;
use daybook_importers::{Options, Summary};
use daybook_testkit::find_test_data;

use crate::temp_repository::{TempRepository, assert_contains_all};

fn import_fixture(paths: &[&str]) -> Option<(TempRepository, Summary)> {
    let paths: Vec<_> = paths.iter().map(|path| find_test_data(path)).collect::<Option<_>>()?;
    let repo = TempRepository::new(Isd);
    let summary = repo.import_paths(&paths, &Options::default());
    Some((repo, summary))
}

fn row(repo: &TempRepository, table: &str, day_and_station: &str) -> String {
    let index = repo.lines(table).iter().position(|line| line.starts_with(day_and_station));
    repo.format_filled_cells(table).swap_remove(index.unwrap())
}

#[test]
fn csv_files_give_expected_rows() {
    let Some((repo, _)) = import_fixture(&["isd/csv"]) else { return };
    assert_eq!(repo.commit_count(), 666);
    let rows =
        ["air_temp", "wind_speed", "sky_ceiling_height"].map(|table| repo.lines(table).len());
    assert_eq!(rows, [1937, 1934, 1358]);
    assert_contains_all(
        &row(&repo, "air_temp", "2023-07-01,41024099999"),
        &[
            "hour0=30 ",
            "hour3=29.3 ",
            "hour14=38 ",
            "avg=33.3791666",
            "min=29 max=38 median=34 data_points=24",
        ],
    );
    assert_contains_all(
        &repo.lines("stations")[0],
        &["00702699999,WXPOD 7026, AF,,,7026.0,AF,,2017-02-10"],
    );
}

#[test]
fn raw_files_and_station_list_give_expected_rows() {
    let Some((repo, summary)) = import_fixture(&["isd/raw", "isd/isd-history.csv"]) else { return };
    assert_eq!(repo.commit_count(), 2383);
    assert_eq!(["air_temp", "visibility"].map(|table| repo.lines(table).len()), [5949, 1352]);
    assert_contains_all(
        &row(&repo, "air_temp", "2014-01-06,72530094846"),
        &["hour0=-13.9 ", "hour14=-26.7 ", "avg=-22.1 "],
    );
    assert_eq!((summary.left_out.filler, summary.listed_stations), (13_130, 29_660));
    assert_contains_all(
        &repo.lines("stations").join("\n"),
        &["72530094846,CHICAGO O'HARE INTERNATIONAL AIRPORT, IL US,"],
    );
}

#[test]
fn final_version_overwrites_earlier_version() {
    let last = "isd/raw/725300-94846-2014.gz";
    let Some(((repo, _), (local, _))) =
        import_fixture(&["isd/vintages"]).zip(import_fixture(&[last]))
    else {
        return;
    };
    let summary = repo.import_paths(&[find_test_data(last).unwrap()], &Options::default());
    assert!(summary.rows().changed > 0);
    assert_eq!(repo.state(), local.state());
}

#[test]
fn every_resaved_file_gives_a_report_for_each_row() {
    let Some(directory) = find_test_data("isd/resaved") else { return };
    for entry in fs::read_dir(directory).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        let repo = TempRepository::new(Isd);
        let summary = repo.import(&text);
        assert_eq!(
            summary.reports,
            text.lines().filter(|line| !line[..10].contains("STATION")).count() as u64
        );
        assert_eq!((summary.restored_ids, repo.lines("stations").len()), (0, 1));
    }
}

#[test]
fn resaved_files_give_the_right_values() {
    let Some((repo, _)) = import_fixture(&["isd/resaved"]) else { return };
    for (table, key, cell) in [
        ("air_temp", "2001-01-08,01116099999", "hour4=1 "),
        ("sea_level_pressure", "2000-01-10,40435099999", "hour6=1016.5 "),
        ("dew_point_temp", "2003-01-01,72228013876", "hour1=12.2 "),
        ("wind_speed", "2014-07-31,72344154921", "hour12=0 "),
        ("sky_ceiling_height", "2014-02-21,72214904899", "hour12=518 "),
    ] {
        assert_contains_all(&row(&repo, table, key), &[cell]);
    }
}

#[test]
fn csv_file_without_its_header_equals_the_raw_file() {
    let Some((csv, summary)) = import_fixture(&["isd/resaved/02907099999-1901-header-removed.csv"])
    else {
        return;
    };
    // Only a header says which optional group a column has.
    assert_contains_all(
        &Vec::from_iter(summary.unstored.unsupported).concat(),
        &["without a header"],
    );
    let Some(path) = find_test_data("isd/raw/1901.gz") else { return };
    let raw = TempRepository::new(Isd);
    let options = crate::hourly_variables::select_variables("core,wind_direction");
    raw.import_paths(&[path], &Options { stations: vec!["02907099999".into()], ..options });
    assert_eq!((csv.commit_count(), csv.head()), (365, raw.head()));
}
