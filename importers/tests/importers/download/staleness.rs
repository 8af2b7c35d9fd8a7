//! Servers whose files lag behind other files, or behind the repository.

use super::daily::{create_daily_mirror, format_prcp};
use super::*;
use crate::synthetic::gzip;
use crate::temp_repository::assert_contains_all;

/// A bucket whose year files have 2022 and 2024, and whose station file has only `station_years`.
fn create_bucket(station_years: &[i32]) -> (Mirror, String) {
    let mut mirror = Mirror::new(Source::GhcnDaily);
    for year in [2022, 2024] {
        mirror.put(
            &format!("csv.gz/by_year/{year}.csv.gz"),
            gzip(format_prcp(&[FIELD], year, 1..=30)),
        );
    }
    let text: String =
        station_years.iter().map(|&year| format_prcp(&[FIELD], year, 1..=30)).collect();
    let path = format!("csv.gz/by_station/{FIELD}.csv.gz");
    mirror.server.put(&path, gzip(text));
    (mirror, path)
}

#[test]
fn stale_station_file_in_bucket_is_replaced_by_year_files() {
    for has_modified_time in [true, false] {
        let (mut mirror, path) = create_bucket(&[2022]);
        if has_modified_time {
            mirror.set_modified(&path, "2022-02-09");
        }
        let report = assert_succeeded(mirror.download("2022-", &[FIELD]));
        assert_contains_all(&report.notes.concat(), &[FIELD, "out of date"]);
        assert!(mirror.is_current());

        mirror.options.allow_removals = true;
        mirror.put("csv.gz/by_year/2024.csv.gz", gzip(format_prcp(&[FIELD], 2024, 1..=31)));
        assert_eq!(assert_succeeded(mirror.update()).summary.rows().removed, 0);
        assert!(mirror.is_current());
    }
}

#[test]
fn station_file_of_closed_station_is_used() {
    let (mirror, _) = create_bucket(&[2022, 2024]);
    let report = assert_succeeded(mirror.download("2022-", &[FIELD]));
    assert_eq!((report.revisions.len(), report.notes.len()), (1, 0));
    assert!(mirror.is_current());
}

#[test]
fn file_modified_before_stored_rows_removes_nothing() {
    let mut mirror = create_daily_mirror();
    assert_succeeded(mirror.download("2024", &[]));
    mirror.put("by_year/2024.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2024, 1..=20)));
    mirror.set_modified("by_year/2024.csv.gz", "2024-01-21");
    let mut hourly = Mirror::with_download(9);
    hourly.publish(FIELD, &generate_reports("2024-03-01", 3));
    hourly.set_modified(&format_path(FIELD, "2024"), "2024-03-04");
    for mut mirror in [mirror, hourly] {
        for allow_removals in [false, true] {
            mirror.options.allow_removals = allow_removals;
            assert_contains_all(&mirror.expect_update_failure(), &["out of date", FIELD]);
        }
    }
}

#[test]
fn mirror_with_older_version_changes_nothing() {
    let mut mirror = create_daily_mirror();
    mirror.server.put("ghcnd-version.txt", format_version("3.35-upd-2024063018"));
    assert_succeeded(mirror.download("2022", &[]));
    mirror.server.put("ghcnd-version.txt", format_version("3.35-upd-2024062818"));
    mirror.put("by_year/2022.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2022, 2..=30)));
    assert_contains_all(&mirror.expect_update_failure(), &["out of date", "2024-06-28"]);
}

#[test]
fn outdated_primary_is_bypassed_or_reported() {
    let (mut mirror, mut primary) = (create_daily_mirror(), Mirror::new(Source::GhcnDaily));
    primary.put("by_year/2024.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2024, 1..=9)));
    primary.put("ghcnd-version.txt", format_version("3.35-upd-2024011018"));
    mirror.download_options.mirrors = create_mirrors(&[primary.server.url("")], &[]);
    let report = mirror.download_subscription(None, "2024-", &[]);
    assert_contains_all(&format_failures(&report), &["out of date", "2024-01-10"]);

    mirror.server.put("ghcnd-version.txt", format_version("3.35-upd-2024063018"));
    let urls = [primary.server.url(""), mirror.server.url("")];
    mirror.download_options.mirrors = create_mirrors(&urls, &[]);
    assert_succeeded(mirror.update());
    let expected = mirror.import_reference(|path| !path.contains("2022"), &Options::default());
    assert_eq!(mirror.repo.state(), expected.state());
}
