//! Default mirrors, retired addresses, and the lists and formats that a server has.

use daybook_testkit::Fault;

use super::daily::{create_daily_mirror, format_prcp};
use super::*;
use crate::ghcnh_parquet::convert_to_parquet;
use crate::synthetic::{self, HARBOUR, SUMMIT, gzip, isd_csv, isd_raw};
use crate::temp_repository::assert_contains_all;

fn create_page_fault() -> Fault {
    Fault::Page(
        200,
        "<!DOCTYPE html>\n<html><body><a href=\"/\">We have moved</a></body></html>\n".into(),
    )
}

fn create_isd_reports(station: &'static str, day_count: i32) -> Vec<synthetic::Report> {
    let create_report = |day| synthetic::report(&format!("2023-03-{day:02}T12:00"), day);
    (1..=day_count).map(|day| synthetic::Report { station, ..create_report(day) }).collect()
}

fn format_fixed_width_path(station: &str) -> String {
    format!("data/2023/{}-{}-2023.gz", &station[..6], &station[6..])
}

impl Mirror {
    /// Makes the default mirrors an empty directory at another server, and then this one.
    fn add_primary(&mut self) -> FileServer {
        let primary = FileServer::start(self.directory.path().join("primary"));
        let urls = [primary.url(""), self.server.url("")];
        self.download_options.mirrors = create_mirrors(&urls, &[]);
        primary
    }
}

#[test]
fn retired_address_is_replaced_and_update_matches_fresh_import() {
    let (mut mirror, mut retired) = (Mirror::new(Source::Isd), Mirror::new(Source::Isd));
    for station in [HARBOUR, SUMMIT] {
        retired
            .put(&format!("access/2023/{station}.csv"), isd_csv(&create_isd_reports(station, 2)));
        mirror
            .put(&format_fixed_width_path(station), gzip(isd_raw(&create_isd_reports(station, 3))));
    }
    mirror.server.emulate_bucket("", 1);
    assert_succeeded(mirror.download_from(&retired.server.url(""), "2023-", &[]));

    retired.server.inject_persistent_fault("", create_page_fault());
    retired.server.clear_log();
    mirror.download_options.mirrors =
        create_mirrors(&[mirror.server.url("")], &[retired.server.url("")]);
    assert_succeeded(mirror.update());
    assert_eq!(mirror.repo.head(), mirror.import_reference(|_| true, &Options::default()).head());
    assert_eq!(
        mirror.repo.lines("sources"),
        [format!("isd,2023-,all,{},,", mirror.server.url(""))]
    );
    assert!(retired.server.requests().is_empty());
}

#[test]
fn isd_download_prefers_fixed_width_and_falls_back_to_csv_per_station() {
    for stations in [&[][..], &[HARBOUR, SUMMIT]] {
        let mut mirror = Mirror::new(Source::Isd);
        let reports = create_isd_reports(HARBOUR, 2);
        mirror.put(&format_fixed_width_path(HARBOUR)[5..], gzip(isd_raw(&reports)));
        mirror.server.put(&format!("2023/{HARBOUR}.csv"), isd_csv(&reports));
        mirror.put(&format!("2023/{SUMMIT}.csv"), isd_csv(&create_isd_reports(SUMMIT, 2)));
        assert_succeeded(mirror.download("2023", stations));
        assert!(mirror.is_current() && !mirror.has_requested(&format!("{HARBOUR}.csv")));
        assert!(assert_succeeded(mirror.update()).withdrawn_files.is_empty());
    }
}

#[test]
fn ghcnh_download_prefers_parquet_unless_it_is_absent_or_unreadable() {
    for (stations, is_readable) in
        [(&[][..], true), (&[FIELD, HILL], true), (&[], false), (&[FIELD, HILL], false)]
    {
        let mut mirror = Mirror::new(Source::Ghcnh);
        let reports = generate_reports("2024-03-01", 1);
        mirror.publish(FIELD, &reports);
        mirror.publish(HILL, &reports);
        let parquet =
            convert_to_parquet(&psv(Header::Version11, FIELD, &reports), |_, cells| cells);
        let served = &parquet[..parquet.len() - usize::from(!is_readable)];
        mirror.server.put(&format_path(FIELD, "2024").replace("psv", "parquet"), served);
        let report = assert_succeeded(mirror.download("2024", stations));
        assert!(mirror.is_current() && report.withdrawn_files.is_empty());
        assert_eq!(mirror.has_requested(&format_path(FIELD, "2024")), !is_readable);
        assert_eq!(report.notes.concat().contains("in place of Parquet"), !is_readable);
        assert_eq!(mirror.update_and_compare(), (0, 0, 2));
    }
}

#[test]
fn failed_primary_falls_back_to_next_mirror() {
    for fault in [Fault::Status(404), Fault::Status(403), Fault::Status(503), create_page_fault()] {
        for stations in [&[][..], &[FIELD, HILL]] {
            let mut mirror = create_daily_mirror();
            let primary = mirror.add_primary();
            primary.inject_persistent_fault("", fault.clone());
            mirror.put("by_year/2023.csv.gz", gzip(format_prcp(&[FIELD], 2023, 1..=2)));
            let report = assert_succeeded(mirror.download_subscription(None, "2022-", stations));
            assert!(mirror.is_current(), "{fault:?}");
            assert_contains_all(&report.notes.concat(), &["in place of", &primary.url("")]);
            assert!(mirror.repo.lines("sources")[0].contains(&primary.url("")));
        }
    }
}

#[test]
fn outdated_fallback_changes_no_row_of_a_year_without_a_stored_version() {
    let mut mirror = create_daily_mirror();
    let primary = mirror.add_primary();
    primary.put("by_year/2022.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2022, 1..=30)));
    assert_succeeded(mirror.download_subscription(None, "2022", &[]));
    primary.inject_persistent_fault("", Fault::Status(503));
    mirror.server.put("ghcnd-version.txt", format_version("3.35-upd-2024011018"));
    mirror.put("by_year/2022.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2022, 2..=30)));
    assert_contains_all(&mirror.expect_update_failure(), &["GHCN-Daily 2022", "503"]);
}

#[test]
fn year_that_only_a_failing_primary_may_have_is_a_failure() {
    let mut mirror = create_daily_mirror();
    let primary = mirror.add_primary();
    primary.inject_persistent_fault("", Fault::Status(503));
    let report = mirror.download_subscription(None, "2022-2024", &[]);
    assert_contains_all(&format_failures(&report), &["GHCN-Daily 2023", "503"]);
    assert_eq!((report.failures.len(), report.revisions.len()), (1, 2));
}

#[test]
fn explicit_address_has_no_fallback() {
    let mut mirror = create_daily_mirror();
    let primary = mirror.add_primary();
    let report = mirror.download_from(&primary.url("other"), "2022", &[]);
    assert_contains_all(&format_failures(&report), &["no GHCN-Daily files"]);
    assert!(mirror.server.requests().is_empty());
}

#[test]
fn html_page_with_status_200_counts_as_absent() {
    for stations in [&[][..], &[FIELD, COVE]] {
        let mut mirror = Mirror::new(Source::Ghcnh);
        mirror.publish(FIELD, &generate_reports("2024-03-01", 2));
        for part in ["2023", "2025", COVE, "station-list"] {
            mirror.server.inject_persistent_fault(part, create_page_fault());
        }
        let report = assert_succeeded(mirror.download("2023-", stations));
        assert_eq!((&report.absent_years[..], report.absent_lists.len()), (&[2023][..], 1));
        assert!(mirror.is_current());
    }
}

#[test]
fn malformed_list_line_is_skipped_and_removals_still_apply() {
    let mut mirror = create_daily_mirror();
    assert_succeeded(mirror.download("2022-2024", &[]));
    let list = String::from_utf8(mirror.files["ghcnd-stations.txt"].clone()).unwrap();
    mirror.put("ghcnd-stations.txt", list.replace("HILL", "PEAK"));
    mirror.server.put("ghcnd-stations.txt", list.replace("HILL", "PEAK") + "USW00099903 north\n");
    mirror.put("by_year/2022.csv.gz", gzip(format_prcp(&[FIELD, HILL], 2022, 2..=30)));
    let summary = assert_succeeded(mirror.update()).summary;
    assert_eq!((summary.read.bad_lines, summary.is_replace_suspended), (1, false));
    assert!(mirror.is_current());
}

#[test]
fn unreadable_list_fails_once_and_years_commit() {
    let mirror = create_daily_mirror();
    mirror.server.put("ghcnd-stations.txt", "Try again later\n");
    let report = mirror.download("2022-2024", &[]);
    assert_contains_all(&format_failures(&report), &["ghcnd-stations.txt", "Try again later"]);
    assert_eq!((report.failures.len(), report.revisions.len()), (1, 2));
}

#[test]
fn successor_id_starts_with_listed_country() {
    let mut mirror = Mirror::new(Source::Isd);
    let stations = ["78526011641", "78535011640", "72503014732"];
    let list = "USAF,WBAN,CTRY,STATE\n785260,11641,RQ,PR\n785350,11640,US,VI\n725030,14732,US,NY\n";
    mirror.put("isd-history.csv", list);
    for station in stations {
        mirror.put(&format!("2023/{station}.csv"), isd_csv(&create_isd_reports(station, 1)));
    }
    let successor = assert_succeeded(mirror.download("2023-", &stations)).successor.unwrap();
    assert_eq!(successor.stations, ["RQW00011641", "USW00014732", "VQW00011640"]);
}
