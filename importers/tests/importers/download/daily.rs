//! GHCN-Daily's files by year and by station.

use daybook_importers::ghcn::{Observation, Visitor};
use daybook_importers::{Input, ReadOptions, scan_ghcn};
use daybook_testkit::Fault;

use super::*;
use crate::synthetic::gzip;
use crate::temp_repository::assert_contains_all;

const LIST: &str = "USW00099901  40.5000  -73.2500   12.0 NY MADE UP FIELD\nUSW00099902  41.5000  -74.2500  912.0 NY MADE UP HILL\n";

pub(super) fn format_prcp(
    stations: &[&str],
    year: i32,
    days: std::ops::RangeInclusive<i32>,
) -> String {
    let line = |day| {
        stations.iter().map(move |station| format!("{station},{year}01{day:02},PRCP,{day},,,7,\n"))
    };
    days.flat_map(line).collect()
}

pub(super) fn create_daily_mirror() -> Mirror {
    let mut mirror = Mirror::new(Source::GhcnDaily);
    mirror.put("ghcnd-stations.txt", LIST);
    mirror.put("ghcnd-countries.txt", "US United States\n");
    for year in [2022, 2024] {
        mirror.put(
            &format!("by_year/{year}.csv.gz"),
            gzip(format_prcp(&[FIELD, HILL], year, 1..=30)),
        );
    }
    mirror
}

#[test]
fn years_commit_with_lists_and_are_compared_by_hash() {
    let mut mirror = create_daily_mirror();
    let report = assert_succeeded(mirror.download("2022-", &[]));
    assert_eq!((report.revisions.len(), &report.absent_years[..]), (2, &[2023][..]));
    assert!(mirror.is_current());

    let mut rebuilt = mirror.files["by_year/2022.csv.gz"].clone();
    rebuilt[4..8].copy_from_slice(&1_700_000_000u32.to_le_bytes());
    mirror.put("by_year/2022.csv.gz", rebuilt);
    mirror.put(
        "by_year/2024.csv.gz",
        gzip(format_prcp(&[FIELD, HILL], 2024, 2..=31).replace("PRCP,9,", "PRCP,90,")),
    );
    mirror.put("by_year/2025.csv.gz", gzip(format_prcp(&[FIELD], 2025, 1..=1)));
    let report = assert_succeeded(mirror.update());
    assert_eq!((report.traffic.whole, report.traffic.unchanged), (2, 1));
    assert_eq!((report.days.added, report.days.changed, report.days.removed), (2, 1, 1));
    assert!(mirror.is_current());

    mirror.put("ghcnd-stations.txt", LIST.replace("HILL", "PEAK"));
    assert_eq!(mirror.update_and_compare(), (0, 0, 3));
}

#[test]
fn truncated_gzip_html_page_or_missing_year_deletes_nothing() {
    let mut mirror = create_daily_mirror();
    assert_succeeded(mirror.download("2022-2024", &[]));
    mirror.options.allow_removals = true;
    let shorter = gzip(format_prcp(&[FIELD, HILL], 2024, 1..=20));
    for len in [shorter.len() / 2, shorter.len() - 3, 1, 0] {
        mirror.put("by_year/2024.csv.gz", &shorter[..len]);
        assert_contains_all(&mirror.expect_update_failure(), &["GHCN-Daily 2024", "2024.csv.gz"]);
    }
    mirror.put("by_year/2024.csv.gz", "<html><body>Moved</body></html>");
    assert_contains_all(&mirror.expect_update_failure(), &["no files for 2024"]);
    mirror.remove_file("by_year/2024.csv.gz");
    assert_contains_all(&mirror.expect_update_failure(), &["no files for 2024"]);
}

#[test]
fn interrupted_year_file_download_resumes() {
    let mirror = create_daily_mirror();
    mirror.server.inject_fault("2024.csv.gz", 3, Fault::DisconnectAfter(100));
    assert_succeeded(mirror.download("2022-2024", &[]));
    assert!(mirror.is_current() && mirror.server.requests().iter().any(|item| item.status == 206));
}

#[test]
fn station_download_falls_back_to_year_files() {
    let mut mirror = create_daily_mirror();
    let only_field = Options { stations: vec![FIELD.into()], ..Options::default() };
    let expected = mirror.import_reference(|_| true, &only_field).state();
    assert_succeeded(mirror.download("2022-", &[FIELD]));
    assert_eq!(mirror.repo.state(), expected);

    let record = [2020, 2022, 2024].map(|year| format_prcp(&[FIELD], year, 1..=30)).concat();
    let path = format!("by_station/{FIELD}.csv.gz");
    mirror.put(&path, gzip(&record));
    mirror.repo = TempRepository::new(Source::GhcnDaily);
    assert_succeeded(mirror.download("2022-", &[FIELD]));
    assert_eq!(mirror.repo.state(), expected);
    // Only the first bytes of a year file are read, for its modification time.
    let is_year_file = |item: &&daybook_testkit::LoggedRequest| item.path.contains("by_year");
    assert!(mirror.server.requests().iter().filter(is_year_file).all(|item| item.body_len <= 64));

    mirror.put(&path, &gzip(&record)[..150]);
    assert_contains_all(&mirror.expect_update_failure(), &[FIELD, "truncated"]);
    mirror.put(
        &path,
        gzip(format_prcp(&[FIELD], 2022, 3..=30) + &format_prcp(&[FIELD], 2024, 1..=30)),
    );
    assert_contains_all(&mirror.expect_update_failure(), &["2 of the 30 rows of 2022"]);
}

#[test]
fn scan_streams_years_and_urls_without_repository() {
    struct NoopVisitor;
    impl Visitor for NoopVisitor {
        fn observe(&mut self, _: &Observation, _: u64) {}
    }
    let (mirror, options) = (create_daily_mirror(), ReadOptions::default());
    let scan = |inputs: Vec<Input>| scan_ghcn(inputs, &options, || NoopVisitor);
    let of_years = |years: &str| {
        let address = mirror.server.url("").parse().ok();
        download::list_daily_inputs(
            address,
            years.parse().unwrap(),
            &mirror.download_options,
            &options.progress,
        )
    };
    let scanned = scan(of_years("2020-").unwrap()).unwrap();
    assert_eq!(
        (
            scanned.observations,
            scanned.lists.stations.count_listed(),
            scanned.lists.countries.len()
        ),
        (120, 2, 1)
    );
    assert!(of_years("2023").is_err());

    let at =
        |path| scan(download::list_inputs(&[mirror.server.url(path)], &options.progress).unwrap());
    assert_eq!(at("by_year/2022.csv.gz").unwrap().observations, 60);
    assert_contains_all(
        &at("by_year/2023.csv.gz").err().unwrap().to_string(),
        &["2023.csv.gz", "not found"],
    );
}

/// A second download of fewer days must not unsubscribe the other days.
#[test]
fn narrower_download_keeps_earlier_days_subscribed() {
    let mut mirror = create_daily_mirror();
    assert_succeeded(mirror.download("2024", &[]));
    let (address, years) = (mirror.server.url("").parse().unwrap(), "2024".parse().unwrap());
    let late = DayRange { from: "2024-01-20".parse().unwrap(), to: Day::MAX };
    let narrower = Subscription::new(mirror.source, Some(address), years, &[""; 0], late).unwrap();
    let repository = &mirror.repo.repository;
    assert_succeeded(
        download::download(repository, &narrower, &mirror.options, &mirror.download_options)
            .unwrap(),
    );

    let corrected = format_prcp(&[FIELD, HILL], 2024, 1..=30).replace("PRCP,9,", "PRCP,90,");
    mirror.put("by_year/2024.csv.gz", gzip(corrected));
    assert_eq!(assert_succeeded(mirror.update()).days.changed, 1);
}

#[test]
fn download_of_many_years_ends_with_one_pack() {
    let mut mirror = create_daily_mirror();
    let stations = Vec::from_iter((0..400).map(|number| format!("ZZC{number:08}")));
    let stations = Vec::from_iter(stations.iter().map(String::as_str));
    for year in 2001..=2009 {
        // The current year is much the smallest.
        let rows = if year < 2009 {
            format_prcp(&stations, year, 1..=30)
        } else {
            format_prcp(&[FIELD], year, 1..=1)
        };
        mirror.put(&format!("by_year/{year}.csv.gz"), gzip(rows));
    }
    assert_eq!(assert_succeeded(mirror.download("2001-2009", &[])).revisions.len(), 9);
    let verified = mirror.repo.repository.verify().unwrap();
    assert_eq!((verified.packs, verified.problems.len()), (1, 0));
}

#[test]
fn skipped_line_does_not_delete_its_row() {
    let mut mirror = create_daily_mirror();
    assert_succeeded(mirror.download("2024", &[]));
    let corrupted = format_prcp(&[FIELD, HILL], 2024, 1..=31).replacen("PRCP,9,", "PRCP,nine,", 1);
    mirror.put("by_year/2024.csv.gz", gzip(corrupted));
    mirror.options.reading.skip_bad_lines = true;
    let summary = assert_succeeded(mirror.update()).summary;
    assert_eq!((summary.read.bad_lines, summary.rows().added, summary.rows().removed), (1, 2, 0));
}

#[test]
fn uncommitted_list_is_read_again() {
    let mut mirror = create_daily_mirror();
    assert_succeeded(mirror.download("2024", &[FIELD]));
    mirror.put("ghcnd-countries.txt", "US United States\nZZ Newland\n");
    assert_succeeded(mirror.update());
    mirror.put("by_year/2024.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2024, 1..=31)));
    assert_succeeded(mirror.update());
    assert_eq!(mirror.repo.lines("countries").len(), 2);
}

#[test]
fn update_restores_a_lost_year_after_an_intact_one() {
    let mut mirror = Mirror::new(Source::GhcnDaily);
    // Enough stations that a day is not stored inside its timeline.
    let stations = Vec::from_iter((0..60).map(|number| format!("USW000999{number:02}")));
    let stations = Vec::from_iter(stations.iter().map(String::as_str));
    mirror.put("ghcnd-stations.txt", LIST);
    mirror.put("ghcnd-countries.txt", "US United States\n");
    let directory = mirror.repo.repository.path().unwrap().to_owned();
    let list_packs = || {
        let paths = std::fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path());
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|name| name == "pack")))
    };
    let mut lost_packs = Vec::new();
    for (year, days) in [(2022, 1..=2), (2023, 3..=4), (2024, 5..=6)] {
        mirror.put(&format!("by_year/{year}.csv.gz"), gzip(format_prcp(&stations, year, days)));
        let earlier_packs = list_packs();
        assert_succeeded(mirror.download(&format!("2022-{year}"), &[]));
        let new_packs = list_packs().into_iter().filter(|path| !earlier_packs.contains(path));
        lost_packs.extend(new_packs.filter(|_| year == 2023));
    }
    let revision = mirror.repo.revision();
    lost_packs.iter().for_each(|path| std::fs::remove_file(path).unwrap());
    let repaired =
        daybook_store::Repository::repair(Some(&directory), &Default::default()).unwrap();
    assert!(!repaired.losses.is_empty());

    assert_succeeded(mirror.update());
    assert_eq!(mirror.repo.revision(), revision);
    assert!(mirror.is_current());
}
