//! Server layouts, and the content of the `sources` table.

use std::assert_matches;

use daybook_testkit::Fault;

use super::*;
use crate::synthetic::{self, HARBOUR, SUMMIT, gzip, isd_csv, report, tar};
use crate::temp_repository::assert_contains_all;

fn format_isd_file(station: &'static str) -> String {
    isd_csv(
        &["2023-03-01T12:00", "2023-03-02T12:00"]
            .map(|time| synthetic::Report { station, ..report(time, 10) }),
    )
}

fn create_isd_archive() -> Vec<u8> {
    gzip(tar(&[
        ("a.csv", format_isd_file(HARBOUR).as_bytes()),
        ("b.csv", format_isd_file(SUMMIT).as_bytes()),
    ]))
}

#[test]
fn isd_comes_from_archives_index_pages_or_a_bucket() {
    for (layout_path, is_bucket) in [
        ("archive/csv/2023.tar.gz", false),
        ("2023.tar.gz", false),
        ("access/2023/", false),
        ("2023/", true),
    ] {
        let mut mirror = Mirror::new(Source::Isd);
        mirror.put(
            "isd-history.csv",
            "USAF,WBAN,STATION NAME,CTRY,LAT,LON\n090001,99999,MADE UP,NO,40.5,-73.25\n",
        );
        if layout_path.ends_with('/') {
            [HARBOUR, SUMMIT]
                .iter()
                .for_each(|id| mirror.put(&format!("{layout_path}{id}.csv"), format_isd_file(id)));
        } else {
            mirror.put(layout_path, create_isd_archive());
        }
        if is_bucket {
            mirror.server.emulate_bucket("", 1);
        }
        assert_succeeded(mirror.download("2022-", &[]));
        assert!(mirror.is_current(), "{layout_path}");
        assert_eq!(assert_succeeded(mirror.update()).traffic.bytes, 0);
        // A bucket's listing shows by itself that nothing has changed.
        assert!(
            !is_bucket || mirror.server.requests().iter().all(|item| !item.path.contains(HARBOUR))
        );

        mirror.repo = TempRepository::new(Source::Isd);
        assert_succeeded(mirror.download("2023", &[SUMMIT]));
        let only_summit = Options { stations: vec![SUMMIT.into()], ..Options::default() };
        assert_eq!(mirror.repo.state(), mirror.import_reference(|_| true, &only_summit).state());
        assert!(mirror.server.requests().iter().all(|item| !item.path.contains(HARBOUR)));
    }
}

#[test]
fn missing_station_file_does_not_fetch_year_archive() {
    let mut mirror = Mirror::new(Source::Isd);
    mirror.put("archive/csv/2023.tar.gz", create_isd_archive());
    mirror.put(&format!("access/2023/{HARBOUR}.csv"), format_isd_file(HARBOUR));
    assert_contains_all(&format_failures(&mirror.download("2023", &[SUMMIT])), &[SUMMIT]);
    assert!(mirror.server.requests().iter().all(|item| !item.path.contains("tar.gz")));
}

#[test]
fn ghcnh_falls_back_on_the_latest_archive_of_a_year() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    let archive = |days| {
        gzip(tar(&[(
            "a.psv",
            psv(Header::Version11, FIELD, &generate_reports("2024-03-01", days)).as_bytes(),
        )]))
    };
    mirror.server.put("archive/ghcn-hourly_v1.0.0_d2024_c20240401.tar.gz", archive(1));
    mirror.put("archive/ghcn-hourly_v1.1.0_d2024_c20240601.tar.gz", archive(3));
    assert_succeeded(mirror.download("2024-", &[]));
    assert!(mirror.is_current());
}

#[test]
fn update_follows_redirects_and_records_new_address() {
    let mut mirror = Mirror::with_download(2);
    let old_server = std::mem::replace(&mut mirror.server, FileServer::start(&mirror.directory));
    old_server.inject_persistent_fault("", Fault::RedirectTo(mirror.server.url("")));
    mirror.publish(FIELD, &generate_reports("2024-03-01", 3));
    mirror.update_and_compare();

    let with_password = mirror.server.url("").replace("://", "://me:secret@");
    assert_succeeded(mirror.update_with(UpdateOverrides {
        address: with_password.parse().ok(),
        ..UpdateOverrides::default()
    }));
    assert_eq!(
        mirror.repo.lines("sources"),
        [format!("ghcnh,2024-,all,{},,", mirror.server.url(""))]
    );
    old_server.clear_log();
    assert_eq!(mirror.update_and_compare(), (0, 0, 2));
    assert!(old_server.requests().is_empty());
}

#[test]
fn closed_download_stays_closed_until_it_is_extended() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    ["2022-06-01", "2023-06-01", "2024-06-01"]
        .iter()
        .for_each(|first| mirror.publish(FIELD, &generate_reports(first, 1)));
    assert_succeeded(mirror.download("2022", &[FIELD]));
    assert!(assert_succeeded(mirror.update()).revisions.is_empty());
    assert_succeeded(
        mirror.update_with(UpdateOverrides { to: Some(2023), ..UpdateOverrides::default() }),
    );
    assert_eq!(
        mirror.repo.lines("sources"),
        [format!("ghcnh,2022-2023,{FIELD},{},,", mirror.server.url(""))]
    );
    assert_eq!(
        mirror.repo.state(),
        mirror.import_reference(|path| !path.contains("2024"), &Options::default()).state()
    );
}

#[test]
fn update_without_subscription_continues_stored_stations() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    mirror.repo.import(psv(Header::Version11, FIELD, &generate_reports("2023-06-01", 1)));
    mirror.publish(FIELD, &generate_reports("2023-06-01", 3));
    mirror.publish(FIELD, &generate_reports("2024-06-01", 3));
    mirror.server.put(
        &format_path(HILL, "2024"),
        psv(Header::Version11, HILL, &generate_reports("2024-06-01", 3)),
    );
    assert_succeeded(mirror.update_with(UpdateOverrides {
        address: mirror.server.url("").parse().ok(),
        ..UpdateOverrides::default()
    }));
    assert_eq!(mirror.update_and_compare(), (0, 0, 2));
}

#[test]
fn distinguishes_ghcnh_from_ghcn_daily_stations_by_rows() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    mirror.publish(FIELD, &generate_reports("2024-06-01", 1));
    mirror.repo.import(&mirror.files[&format_path(FIELD, "2024")]);
    let daily = vec![stream("daily", format!("{HILL},20240601,PRCP,5,,,7,\n"))];
    daybook_importers::import(
        &mirror.repo.repository,
        Source::GhcnDaily,
        daily,
        &Options::default(),
    )
    .unwrap();
    let moved = UpdateOverrides {
        address: mirror.server.url("").parse().ok(),
        ..UpdateOverrides::default()
    };
    let error_message = download::update(
        &mirror.repo.repository,
        &moved,
        &mirror.options,
        &mirror.download_options,
    );
    assert_matches!(error_message, Err(download::Error::SeveralArchives));
    assert_succeeded(mirror.update_with(UpdateOverrides { only: Some(Source::Ghcnh), ..moved }));
    assert_eq!(
        mirror.repo.lines("sources"),
        [format!("ghcnh,2024-,{FIELD},{},,", mirror.server.url(""))]
    );
}

#[test]
fn isd_update_reports_successor() {
    let mut mirror = Mirror::new(Source::Isd);
    mirror.put("2023/72503014732.csv", format_isd_file("72503014732"));
    assert_succeeded(mirror.download("2023", &[]));
    let successor = assert_succeeded(mirror.update()).successor.unwrap();
    assert_eq!(
        (successor.years.to_string(), successor.stations),
        ("2023-".into(), vec!["USW00014732".to_owned()])
    );
}

#[test]
fn dry_run_counts_and_changes_nothing() {
    let mut mirror = Mirror::with_download(2);
    mirror.publish(FIELD, &generate_reports("2024-03-01", 3));
    let before = mirror.repo.revision();
    mirror.options.dry_run = true;
    assert_eq!(assert_succeeded(mirror.update()).days.added, 1);
    assert_eq!(mirror.repo.revision(), before);
    mirror.options.dry_run = false;
    assert_eq!(mirror.update_and_compare(), (0, 1, 1));
}
