//! Compares every cell of the hourly tables with a second implementation of their rules, which
//! shares no code with the importer.

mod added_rules;
mod commands;
mod observations;
mod reports;
mod rules;
mod synthetic;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use chrono::Datelike;
use daybook_testkit::find_test_data;
use rand::prelude::*;

use crate::harness::{Sandbox, project_path};
use added_rules::{ADDED_TABLES, compute_added_table, compute_humidity_table};
use reports::Report;
use rules::{QUANTITIES, Row, Table};

fn read_table(sandbox: &Sandbox, name: &str) -> Table {
    let history = sandbox.run(&format!("history {name} -r csv"));
    if history.code != Some(0) {
        // A table that never had a row need not exist.
        history.assert_error("no table");
        return Table::new();
    }
    let mut table = Table::new();
    for mut cells in history.parse_rows() {
        let mut take = |column: &str| cells.remove(column).unwrap();
        let key = (take("commit_date").parse().unwrap(), take("station"));
        take("commit_hash");
        let non_null = cells.into_iter().filter(|(_, cell)| !cell.is_empty());
        let row = non_null.map(|(column, cell)| (column, cell.parse().unwrap())).collect();
        assert!(table.insert(key, row).is_none(), "{name} has a station twice on one day");
    }
    table
}

/// Sums of floats differ in their last digits; real differences are above 0.0001.
fn approx_eq(ours: &Row, theirs: &Row) -> bool {
    ours.keys().eq(theirs.keys())
        && ours.values().zip(theirs.values()).all(|(a, b)| (a - b).abs() < 1e-9)
}

#[track_caller]
fn assert_table(sandbox: &Sandbox, name: &str, expected: &Table, case: &str) {
    let stored = read_table(sandbox, name);
    for key in expected.keys().chain(stored.keys()) {
        let (expected, stored) = (expected.get(key), stored.get(key));
        assert!(
            expected.zip(stored).is_some_and(|(expected, stored)| approx_eq(expected, stored)),
            "{case}: {name} {key:?}\nexpected {expected:?}\n  stored {stored:?}"
        );
    }
}

/// Asserts that the repository contains exactly the tables computed from `reports`; returns them.
#[track_caller]
fn assert_stored(
    sandbox: &Sandbox,
    reports: &[Report],
    case: &str,
) -> BTreeMap<&'static str, Table> {
    let mut tables = BTreeMap::from(QUANTITIES.map(|it| (it.table, it.compute_table(reports))));
    let observations = Vec::from_iter(reports.iter().map(observations::decode_isd));
    tables.extend(ADDED_TABLES.map(|name| (name, compute_added_table(name, &observations))));
    let humidity = compute_humidity_table(&tables["air_temp"], &tables["dew_point_temp"]);
    tables.insert("relative_humidity", humidity);
    tables.iter().for_each(|(name, expected)| assert_table(sandbox, name, expected, case));
    assert!(count_days(&tables) > 0, "{case}: nothing to compare");
    tables
}

#[track_caller]
fn import_and_compare(path: &Path) -> BTreeMap<&'static str, Table> {
    let sandbox = Sandbox::new();
    sandbox.run_with("import isd", [path]).assert_ok();
    assert_stored(&sandbox, &reports::read(path), &path.display().to_string())
}

fn count_days(tables: &BTreeMap<&str, Table>) -> usize {
    let keys = tables.values().flat_map(Table::keys);
    keys.map(|(day, _)| day).collect::<BTreeSet<_>>().len()
}

#[track_caller]
fn assert_cells(table: &Table, station: &str, day: &str, cells: &[(&str, f64)]) {
    let row = &table[&(day.parse().unwrap(), station.into())];
    for (column, value) in cells {
        assert!((row[*column] - value).abs() < 1e-6, "{column} is not {value} in {row:?}");
    }
}

#[test]
fn example_files_match_oracle() {
    let tables = import_and_compare(&project_path("examples/isd"));
    assert_eq!(tables["air_temp"].len(), 4 * 7);
}

#[test]
fn real_csv_files_match_oracle() {
    let Some(directory) = find_test_data("isd/csv") else { return };
    let tables = import_and_compare(&directory);
    assert_eq!(count_days(&tables), 666);
    let rows = ["air_temp", "wind_speed", "sky_ceiling_height"].map(|name| tables[name].len());
    assert_eq!(rows, [1937, 1934, 1358]);
    let hours = [("hour0", 30.0), ("hour3", 29.3), ("hour14", 38.0), ("data_points", 24.0)];
    let statistics = [("min", 29.0), ("max", 38.0), ("median", 34.0), ("avg", 33.379_166_7)];
    assert_cells(&tables["air_temp"], "41024099999", "2023-07-01", &[hours, statistics].concat());
}

#[test]
fn real_fixed_width_files_match_oracle() {
    let Some(directory) = find_test_data("isd/raw") else { return };
    let tables = import_and_compare(&directory);
    assert_eq!(count_days(&tables), 2383);
    assert_eq!(["air_temp", "visibility"].map(|name| tables[name].len()), [5949, 1352]);
    let cells = [("hour0", -13.9), ("hour14", -26.7), ("avg", -22.1)];
    assert_cells(&tables["air_temp"], "72530094846", "2014-01-06", &cells);

    let iter_cells = |table: &str, station: &'static str, year: i32, column: &'static str| {
        let rows = tables[table].iter();
        rows.filter(move |((day, id), _)| day.year() == year && id == station)
            .map(move |it| it.1[column])
    };
    // The totals of the stations' own daily summaries.
    for (station, year, expected) in [("72530094846", 2014, 1011.0), ("72287493134", 2007, 144.0)] {
        let total: f64 = iter_cells("precipitation", station, year, "total").sum();
        assert!((total / expected - 1.0).abs() < 0.1, "{station} has {total} mm in {year}");
    }
    // O'Hare's overcast reports have no total cover, and the mean of the totals is under 3.
    let covers = Vec::from_iter(iter_cells("cloud_cover", "72530094846", 2014, "avg"));
    let mean_cover = covers.iter().sum::<f64>() / covers.len() as f64;
    assert!((5.0..6.5).contains(&mean_cover) && covers.contains(&8.0), "{mean_cover}");
}

#[test]
fn real_early_vintage_matches_oracle() {
    let Some(directory) = find_test_data("isd/vintages") else { return };
    import_and_compare(&directory);
}

#[test]
fn real_ghcnh_files_match_oracle_in_added_tables() {
    let (sandbox, mut observations) = (Sandbox::new(), Vec::new());
    for directory in ["ghcnh/v1.0-por-excerpts", "ghcnh/v1.1-by-year-excerpts"] {
        let Some(directory) = find_test_data(directory) else { return };
        sandbox.run_with("import ghcnh --skip-bad-lines", [&directory]).assert_ok();
        for entry in fs::read_dir(directory).unwrap() {
            let text = fs::read_to_string(entry.unwrap().path()).unwrap();
            observations.extend(observations::decode_ghcnh(&text));
        }
    }
    for name in ADDED_TABLES {
        let expected = compute_added_table(name, &observations);
        assert!(!expected.is_empty(), "{name}");
        assert_table(&sandbox, name, &expected, "GHCNh");
    }
}

#[test]
fn real_resaved_files_match_oracle() {
    let Some(directory) = find_test_data("isd/resaved") else { return };
    for entry in fs::read_dir(directory).unwrap() {
        import_and_compare(&entry.unwrap().path());
    }
}

#[test]
fn random_reports_in_both_formats_match_oracle() {
    for seed in 0..12 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let reports = synthetic::generate_reports(rng);
        let (first, second) = reports.split_at(rng.random_range(1..reports.len()));
        let sandbox = Sandbox::new();
        sandbox.write("first.csv", synthetic::format_csv(first));
        sandbox.write("second", synthetic::format_fixed_width(second));
        sandbox.run("import isd first.csv second").assert_ok();
        assert_stored(&sandbox, &reports, &format!("seed {seed}"));
    }
}

#[test]
fn reimport_of_random_reports_replaces_all_values() {
    for seed in 100..106 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut reports = synthetic::generate_reports(rng);
        let sandbox = Sandbox::new();
        sandbox.write("old", synthetic::format_fixed_width(&reports));
        for report in &mut reports {
            report.values = synthetic::generate_values(rng, report.date);
            report.groups = synthetic::generate_groups(rng);
        }
        sandbox.write("new.csv", synthetic::format_csv(&reports));
        sandbox.run("import isd old").assert_ok();
        sandbox.run("import isd new.csv").assert_ok();
        assert_stored(&sandbox, &reports, &format!("seed {seed}"));
    }
}
