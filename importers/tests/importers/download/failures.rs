//! Permitted removals, and server failures.

use daybook_store::{Action, Fix, Value};
use daybook_testkit::Fault;

use super::*;
use crate::synthetic::{gzip, isd_csv, report};
use crate::temp_repository::assert_contains_all;

#[test]
fn removing_over_5_percent_of_year_needs_allow_removals() {
    let mut mirror = Mirror::with_download(19);
    // A year of 20 days at two stations in two tables has 80 rows.
    mirror.publish(FIELD, &generate_reports("2024-03-01", 19)[23..]);
    assert_eq!(assert_succeeded(mirror.update()).summary.rows().removed, 4);
    assert!(mirror.is_current());

    mirror.publish(FIELD, &generate_reports("2024-03-01", 17)[23..]);
    assert_contains_all(&mirror.expect_update_failure(), &["4 of the 76 rows of 2024"]);
    mirror.options.allow_removals = true;
    mirror.update_and_compare();
}

#[test]
fn update_keeps_other_stations_and_years() {
    let mut mirror = Mirror::with_download(5);
    let others = [
        psv(Header::Version11, COVE, &generate_reports("2024-03-01", 9)),
        psv(Header::Version11, FIELD, &generate_reports("2023-12-01", 2)),
    ];
    let isd = || vec![stream("isd", isd_csv(&[report("2024-03-04T12:00", 10)]))];
    let add_others = |repo: &TempRepository| {
        others.iter().for_each(|file| drop(repo.import(file)));
        daybook_importers::import(&repo.repository, Source::Isd, isd(), &Options::default())
            .unwrap();
    };
    add_others(&mirror.repo);
    mirror.publish(FIELD, &generate_reports("2024-03-01", 1));
    mirror.options.allow_removals = true;
    assert_eq!(assert_succeeded(mirror.update()).summary.rows().removed, 8);
    let expected = mirror.import_reference(|_| true, &Options::default());
    add_others(&expected);
    assert_eq!(mirror.repo.state(), expected.state());
}

#[test]
fn error_response_fails_and_deletes_nothing() {
    let mut mirror = Mirror::with_download(5);
    mirror.options.allow_removals = true;
    let page =
        || Fault::Page(200, "<!DOCTYPE html>\n<html><body>We have moved</body></html>\n".into());
    for (part, fault, cause) in [
        ("", Fault::Status(404), "has no files for 2024"),
        ("", page(), "has no files for 2024"),
        ("", Fault::Status(403), "403"),
        (FIELD, page(), "HTML"),
        (FIELD, Fault::Page(200, String::new()), "empty"),
        (FIELD, Fault::Page(200, "Try again later\n".into()), "Try again later"),
        (FIELD, Fault::Status(404), "not found"),
    ] {
        mirror.server.inject_persistent_fault(part, fault);
        assert_contains_all(&mirror.expect_update_failure(), &[cause]);
        mirror.server.clear_faults();
    }
    mirror.remove_file(&format_path(FIELD, "2024"));
    let report = assert_succeeded(mirror.update());
    assert_eq!((report.withdrawn_files.len(), report.revisions.len()), (1, 0));
    mirror.remove_file(&format_path(HILL, "2024"));
    assert_contains_all(&mirror.expect_update_failure(), &["has no files for 2024"]);
}

#[test]
fn file_that_unpacks_to_over_512_mib_fails_and_deletes_nothing() {
    let mut mirror = Mirror::with_download(5);
    mirror.put(&format_path(FIELD, "2024"), gzip(vec![0; 1 << 20]).repeat(600));
    assert_contains_all(&mirror.expect_update_failure(), &["over 512 MiB"]);
}

#[test]
fn file_truncated_within_line_removes_no_later_rows() {
    let mut mirror = Mirror::with_download(20);
    let before = mirror.repo.head();
    let whole = mirror.files[&format_path(FIELD, "2024")].clone();
    let line_start = whole[..whole.len() / 2].iter().rposition(|&byte| byte == b'\n').unwrap();
    mirror.put(&format_path(FIELD, "2024"), &whole[..line_start + 20]);
    assert_eq!(assert_succeeded(mirror.update()).truncated_files.len(), 1);
    assert_eq!(mirror.repo.head(), before);
    mirror.put(&format_path(FIELD, "2024"), whole);
    mirror.update_and_compare();
}

#[test]
fn failed_station_is_reported_and_retried_while_others_commit() {
    for stations in [&[][..], &[FIELD, HILL]] {
        let mut mirror = Mirror::new(Source::Ghcnh);
        mirror.publish(FIELD, &generate_reports("2024-03-01", 5));
        mirror.publish(HILL, &generate_reports("2024-03-01", 5));
        mirror.server.inject_persistent_fault(FIELD, Fault::Status(500));
        let report = mirror.download("2024", stations);
        assert_eq!(report.failures.len(), 1);
        assert_contains_all(&format_failures(&report), &["station USW00099901 in 2024", "500"]);
        assert_eq!(
            mirror.repo.state(),
            mirror.import_reference(|path| path.contains(HILL), &Options::default()).state()
        );
        mirror.server.clear_faults();
        assert_eq!(mirror.update_and_compare(), (1, 0, 1));
    }
}

#[test]
fn years_commit_separately_and_rerun_completes_download() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    ["2020-06-01", "2021-06-01", "2023-06-01"]
        .iter()
        .for_each(|first| mirror.publish(FIELD, &generate_reports(first, 2)));
    mirror.server.inject_persistent_fault("2021", Fault::Status(503));
    mirror.options.tag = Some("whole".into());
    let report = mirror.download("2020-2023", &[]);
    assert_eq!((report.revisions.len(), &report.absent_years[..]), (2, &[2022][..]));
    assert_contains_all(&format_failures(&report), &["GHCNh 2021", "503"]);

    mirror.server.clear_faults();
    let report = assert_succeeded(mirror.download("2020-2023", &[]));
    assert_eq!((report.revisions.len(), report.traffic.whole, report.traffic.unchanged), (1, 1, 2));
    assert!(mirror.is_current());
    assert_eq!(mirror.repo.repository.tags().unwrap()["whole"], report.revisions[0]);
}

#[test]
fn download_retries_stalls_disconnects_and_rate_limits() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    mirror.download_options.http = Http::new(Policy {
        read_timeout: Duration::from_millis(700),
        retries: 6,
        ..create_policy()
    })
    .unwrap();
    [FIELD, HILL, COVE]
        .iter()
        .for_each(|station| mirror.publish(station, &generate_reports("2024-03-01", 5)));
    mirror.server.inject_fault("2024/psv/", 1, Fault::Status(503));
    mirror.server.inject_fault(FIELD, 1, Fault::StallAfter(3000));
    mirror.server.inject_fault(HILL, 2, Fault::DisconnectAfter(2000));
    mirror.server.inject_fault(COVE, 1, Fault::RetryAfter(429, "1".into()));
    let started = std::time::Instant::now();
    assert_succeeded(mirror.download("2024", &[]));
    assert!(mirror.is_current() && started.elapsed() >= Duration::from_secs(1));
    let requests = mirror.server.requests();
    assert!(requests.iter().any(|item| item.path.contains(HILL) && item.status == 206));
    assert!(requests.iter().all(|item| item.headers["user-agent"].starts_with("daybook/")));
}

#[test]
fn repeated_outages_skip_remaining_requests() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    mirror.server.inject_persistent_fault("", Fault::Status(503));
    assert_contains_all(
        &format_failures(&mirror.download("1901-2020", &[])),
        &["GHCNh 1904 and later", "skipped"],
    );

    (0..100).for_each(|n| {
        mirror.publish(&format!("USW000999{n:02}"), &generate_reports("2024-03-01", 1))
    });
    mirror.server.clear_faults();
    mirror.server.inject_persistent_fault(".psv", Fault::Status(503));
    assert_eq!(mirror.download("2024", &[]).failures.len(), 100);
    assert!(mirror.server.requests().len() < 100);
    assert_eq!(mirror.repo.revision(), None);
}

#[test]
fn download_without_files_fails_and_records_nothing() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    mirror.publish(FIELD, &generate_reports("2024-03-01", 1));
    assert_contains_all(
        &format_failures(&mirror.download("2020-2021", &[])),
        &["no GHCNh files for 2020-2021"],
    );
    assert_contains_all(
        &format_failures(&mirror.download("2024", &[HILL])),
        &["station USW00099902 in 2024"],
    );
    assert_eq!(mirror.repo.revision(), None);
    assert_eq!(
        assert_succeeded(mirror.download("2024", &[FIELD, HILL])).summary.absent_stations,
        [HILL]
    );
}

#[test]
fn correction_survives_update_that_removes_source_row() {
    let mut mirror = Mirror::with_download(25);
    let frost = Action::Set([(3, Value::Number(-30))].into());
    let fix = Fix::new(DayRange::period("2024-03-25").unwrap(), vec![FIELD.into()], frost);
    let transaction = mirror.repo.repository.begin().unwrap();
    transaction.correct("air_temp", &[fix], "Frost").unwrap();
    transaction.commit("Frost").unwrap();
    mirror.options.allow_removals = true;
    for days in [26, 22] {
        mirror.publish(FIELD, &generate_reports("2024-03-01", days));
        assert_eq!(assert_succeeded(mirror.update()).revisions.len(), 1);
        assert!(
            mirror
                .repo
                .format_filled_cells("air_temp")
                .iter()
                .any(|row| row.contains(" hour2=-3 "))
        );
    }
}
