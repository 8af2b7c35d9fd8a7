//! Files that a server has truncated at a line end.

use super::*;
use crate::removals::iter_truncations;
use crate::synthetic::{self, HARBOUR, SUMMIT, gzip, isd_csv, report, tar};
use crate::temp_repository::assert_contains_all;

#[test]
fn station_file_that_lost_its_last_days_or_hours_needs_allow_removals() {
    let mut mirror = Mirror::with_download(60);
    let lines = generate_reports("2024-03-01", 60);
    // Each of these is under 5% of the year.
    for (lost_line_count, expected) in [(2, "2 rows"), (1, "1 row on 2024-04-30"), (30, "4 rows")] {
        mirror.publish(FIELD, &lines[..lines.len() - lost_line_count]);
        let failure = mirror.expect_update_failure();
        assert_contains_all(&failure, &["air_temp of USW00099901", "wind_speed of", expected]);
    }
    mirror.options.allow_removals = true;
    mirror.update_and_compare();
}

#[test]
fn hours_lost_within_the_last_day_need_allow_removals() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    let lines = generate_reports("2024-03-01", 2);
    mirror.publish(FIELD, &lines[..20]);
    assert_succeeded(mirror.download("2024", &[]));
    mirror.publish(FIELD, &lines[..19]);
    assert_contains_all(&mirror.expect_update_failure(), &["1 row on 2024-03-02"]);
    // A withdrawn report is followed by later ones.
    mirror.publish(FIELD, &[&lines[..18], &lines[19..20]].concat());
    mirror.update_and_compare();
}

#[test]
fn station_file_with_only_a_header_removes_nothing() {
    let mut mirror = Mirror::with_download(3);
    let before = mirror.repo.head();
    mirror.options.allow_removals = true;
    mirror.put(&format_path(FIELD, "2024"), psv(Header::Version11, FIELD, &[]));
    assert_succeeded(mirror.update());
    assert_eq!(mirror.repo.head(), before);
}

#[test]
fn truncated_member_of_a_year_archive_needs_allow_removals() {
    let mut mirror = Mirror::new(Source::Isd);
    let put_archive = |mirror: &mut Mirror, day_count: i32| {
        let create_file = |station, day_count| {
            let create_report = |day| synthetic::Report {
                station,
                ..report(&format!("2020-01-{day:02}T12:00"), day)
            };
            isd_csv(&Vec::from_iter((1..=day_count).map(create_report)))
        };
        let first = create_file(HARBOUR, day_count);
        let second = create_file(SUMMIT, 31);
        let members = [("a.csv", first.as_bytes()), ("b.csv", second.as_bytes())];
        mirror.put("2020.tar.gz", gzip(tar(&members)));
    };
    put_archive(&mut mirror, 20);
    assert_succeeded(mirror.download("2020", &[]));
    put_archive(&mut mirror, 19);
    assert_contains_all(
        &mirror.expect_update_failure(),
        &["air_temp of 09000199999", "on 2020-01-20"],
    );
}

/// The lines of a year's file, as (station, day, element).
fn list_year_rows() -> Vec<(i32, i32, &'static str)> {
    let by_day = |station| (1..=4).flat_map(move |day| ["PRCP", "TMAX"].map(|e| (station, day, e)));
    (1..=3).flat_map(by_day).collect()
}

fn format_year_rows(rows: &[(i32, i32, &str)]) -> String {
    let format_row = |(station, day, element): &(i32, i32, &str)| {
        format!("XAC0000000{station},202401{day:02},{element},1,,,7,\n")
    };
    // Enough rows of another station keep each removal under 5% of the year.
    let padding = (100..600).map(|station| format!("AAC00000{station},20240101,PRCP,1,,,7,\n"));
    padding.chain(rows.iter().map(format_row)).collect()
}

#[test]
fn daily_year_file_truncated_at_any_line_removes_nothing() {
    for order in 0..4 {
        let mut rows = list_year_rows();
        match order {
            0 => {}
            1 => rows.sort_by_key(|&(_, day, _)| day),
            2 => rows.sort_by_key(|&(_, _, element)| element),
            // As in NOAA's files, each day's stations are unsorted, but a few ascend by chance.
            _ => rows.sort_by_key(|&(station, day, _)| (day, station % 2 == 0)),
        }
        let (mut mirror, text) = (Mirror::new(Source::GhcnDaily), format_year_rows(&rows));
        mirror.put("by_year/2024.csv.gz", gzip(&text));
        assert_succeeded(mirror.download("2024", &[]));
        let before = mirror.repo.head();
        for truncated in iter_truncations(&text).skip(499) {
            mirror.put("by_year/2024.csv.gz", gzip(truncated));
            let failures = format_failures(&mirror.update());
            assert!(failures.is_empty() || failures.contains("truncated"), "{failures}");
            assert_eq!(mirror.repo.head(), before, "order {order}, {} bytes", truncated.len());
        }
    }
}

#[test]
fn daily_year_file_may_withdraw_the_last_value_of_a_series_that_ended_early() {
    let (mut mirror, mut rows) = (Mirror::new(Source::GhcnDaily), list_year_rows());
    for last_day in [3, 2] {
        rows.retain(|&(station, day, _)| station != 2 || day <= last_day);
        mirror.put("by_year/2024.csv.gz", gzip(format_year_rows(&rows)));
        assert_succeeded(mirror.download("2024", &[]));
        assert!(mirror.is_current());
    }
}
