//! Station files that grow and are rewritten.

use daybook_testkit::Fault;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::synthetic::{HARBOUR, isd_csv, report};
use crate::temp_repository::assert_contains_all;

/// The same lines with one temperature changed, at the same length.
fn rewrite_line(mut lines: Vec<Line>, index: usize) -> Vec<Line> {
    lines[index].1.replace_range(12..16, "55.5");
    lines
}

#[test]
fn update_transfers_under_5_percent_for_new_day_and_nothing_if_unchanged() {
    let mut mirror = Mirror::with_download(60);
    for days in 61..64 {
        mirror.publish(FIELD, &generate_reports("2024-03-01", days));
        mirror.publish(HILL, &generate_reports("2024-03-01", days));
        assert_eq!(mirror.update_and_compare(), (0, 2, 0));
        assert!(mirror.server.bytes_sent() * 20 < mirror.files.values().map(Vec::len).sum());
    }
    let revision = mirror.repo.revision();
    let report = assert_succeeded(mirror.update());
    assert_eq!((report.traffic.unchanged, report.traffic.bytes), (2, 0));
    assert_eq!(mirror.repo.revision(), revision);
}

#[test]
fn truncated_then_completed_file_matches_reference_import() {
    let times = [
        "2024-03-01T22:51",
        "2024-03-01T23:29",
        "2024-03-01T23:30",
        "2024-03-02T00:10",
        "2024-03-02T01:00",
    ];
    let isd = isd_csv(&Vec::from_iter((0..).zip(times).map(|(n, time)| report(time, 50 - n))));
    let lines =
        (0..).zip(times).map(|(n, time)| (time.into(), format!("temperature={n}.5||5|FM15|343")));
    let ghcnh = psv(Header::ByYear10, FIELD, &lines.collect::<Vec<_>>());
    let mut random = StdRng::seed_from_u64(5);
    for (source, path, text) in [
        (Source::Isd, format!("2024/{HARBOUR}.csv"), isd),
        (Source::Ghcnh, format_path(FIELD, "2024"), ghcnh),
    ] {
        let mut mirror = Mirror::new(source);
        let (body, expected) =
            (text.find('\n').unwrap(), TempRepository::from_file(source, &text).state());
        // One repository sees it grow, with cuts on both sides of each line's end.
        let is_near_end =
            |len: usize| text.as_bytes()[len - 1..].iter().take(3).any(|&byte| byte == b'\n');
        for len in (body + 1..=text.len()).filter(|&len| len % 47 == 0 || is_near_end(len)) {
            mirror.put(&path, &text[..len]);
            assert_succeeded(if len == body + 1 {
                mirror.download("2024", &[])
            } else {
                mirror.update()
            });
        }
        assert_eq!(mirror.repo.state(), expected);
        // Other repositories see one truncated version, also within the header, and then all.
        for len in [0, body / 2, body]
            .into_iter()
            .chain((0..5).map(|_| random.random_range(body..text.len())))
        {
            mirror.repo = TempRepository::new(source);
            mirror.put(&path, &text[..len]);
            let has_failed = !mirror.download("2024", &[]).failures.is_empty();
            assert_eq!(has_failed, len <= body);
            mirror.put(&path, &text);
            assert_succeeded(if has_failed {
                mirror.download("2024", &[])
            } else {
                mirror.update()
            });
            assert_eq!(mirror.repo.state(), expected, "cut at {len}");
        }
    }
}

#[test]
fn late_row_at_any_position_replays_its_day() {
    let late = ("2024-03-02T12:00".to_owned(), "temperature=-9.9||1|FM12|223".to_owned());
    for insert_index in [18, 130, 132] {
        let mut mirror = Mirror::with_download(10);
        let mut lines = generate_reports("2024-03-01", 11);
        lines.insert(insert_index, late.clone());
        mirror.publish(FIELD, &lines);
        let report = assert_succeeded(mirror.update());
        assert!(mirror.is_current());
        assert_eq!((report.days.added, report.days.changed), (1, 2));
        assert_eq!(report.replayed_from, "2024-03-02".parse().ok());

        lines.extend(generate_reports("2024-03-12", 1));
        mirror.publish(FIELD, &lines);
        assert_eq!(
            mirror.update_and_compare(),
            if insert_index == 18 { (0, 1, 1) } else { (1, 0, 1) }
        );
    }
}

#[test]
fn update_finds_new_station_and_new_year() {
    let mut mirror = Mirror::new(Source::Ghcnh);
    mirror.publish(FIELD, &generate_reports("2024-12-25", 5));
    mirror.download_options.now = parse_time("2024-12-30");
    assert_succeeded(mirror.download("2024-", &[]));

    mirror.publish(FIELD, &rewrite_line(generate_reports("2024-12-25", 7), 3));
    mirror.publish(COVE, &generate_reports("2024-12-30", 2));
    mirror.download_options.now = parse_time("2024-12-31");
    assert_eq!(assert_succeeded(mirror.update()).traffic.tails, 1);

    // The old year's file has not changed again, but is read in full once more.
    mirror.publish(FIELD, &generate_reports("2025-01-01", 1));
    assert_eq!(mirror.update_and_compare(), (2, 0, 1));
    assert_eq!(mirror.update_and_compare(), (0, 0, 3));
}

#[test]
fn change_before_tail_is_found_after_30_days_at_year_end_or_with_full() {
    for (downloaded, later, full) in [
        ("2024-07-01", "2024-07-31", false),
        ("2024-12-30", "2025-01-01", false),
        ("2024-07-01", "2024-07-01", true),
    ] {
        let mut mirror = Mirror::new(Source::Ghcnh);
        mirror.download_options.now = parse_time(downloaded);
        mirror.publish(FIELD, &generate_reports("2024-03-01", 5));
        assert_succeeded(mirror.download("2024", &[]));
        mirror.publish(FIELD, &rewrite_line(generate_reports("2024-03-01", 6), 3));
        assert_succeeded(mirror.update());
        assert!(!mirror.is_current());
        (mirror.download_options.now, mirror.download_options.full) = (parse_time(later), full);
        assert_eq!(mirror.update_and_compare(), (1, 0, 0));
    }
}

#[test]
fn file_is_read_in_full_unless_only_appended() {
    for (days, index) in [(6, 59), (5, 3)] {
        let mut mirror = Mirror::with_download(5);
        mirror.publish(FIELD, &rewrite_line(generate_reports("2024-03-01", days), index));
        assert_eq!(mirror.update_and_compare(), (1, 0, 1));
    }
    let mut mirror = Mirror::with_download(5);
    mirror.put(
        &format_path(FIELD, "2024"),
        psv(Header::WholeRecord10, FIELD, &generate_reports("2024-03-01", 9)),
    );
    assert_eq!(mirror.update_and_compare(), (1, 0, 1));
}

#[test]
fn update_works_without_ranges_or_validators() {
    for fault in [Fault::IgnoreRange, Fault::WrongRange, Fault::NoEtag, Fault::NoValidators] {
        let mut mirror = Mirror::new(Source::Ghcnh);
        mirror.server.inject_persistent_fault("", fault);
        mirror.publish(FIELD, &generate_reports("2024-03-01", 3));
        assert_succeeded(mirror.download("2024", &[]));
        // These updates are within one second, which Last-Modified cannot resolve.
        for days in [4, 4, 5] {
            mirror.publish(FIELD, &generate_reports("2024-03-01", days));
            mirror.update_and_compare();
        }
    }
}

#[test]
fn bad_line_in_tail_has_file_line_number() {
    let mut mirror = Mirror::with_download(5);
    let mut lines = generate_reports("2024-03-01", 6);
    lines[70].1 = "temperature=warm||5|FM15|343".into();
    mirror.publish(FIELD, &lines);
    assert_contains_all(&mirror.expect_update_failure(), &["GHCNh 2024", FIELD, "line 72", "warm"]);
    mirror.options.reading.skip_bad_lines = true;
    assert_eq!(assert_succeeded(mirror.update()).summary.read.bad_lines, 1);
}
