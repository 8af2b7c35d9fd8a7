//! The hourly rules, in both of ISD's formats.

use daybook_importers::Source::Isd;
use daybook_importers::{Options, Replace, Summary};
use daybook_store::DayRange;

use crate::synthetic::{HARBOUR, Report, SUMMIT, isd_csv, isd_raw, report};
use crate::temp_repository::{TempRepository, assert_contains_all, replace_options, stream};

/// Imports the reports as CSV, and checks that the raw form in reverse order gives the same.
fn import_fixture(reports: &[Report]) -> (TempRepository, Summary) {
    let repo = TempRepository::new(Isd);
    let summary = repo.import(isd_csv(reports));
    let reversed: Vec<_> = reports.iter().rev().cloned().collect();
    assert_eq!(TempRepository::from_file(Isd, isd_raw(&reversed)).head(), repo.head());
    (repo, summary)
}

#[test]
fn report_belongs_to_the_nearest_hour_and_that_hours_day() {
    let times = ["2024-07-01T11:29", "2024-07-01T11:30", "2024-07-01T23:51", "2024-07-02T24:00"];
    let (repo, _) = import_fixture(&times.map(|time| report(time, 10)));
    assert_eq!(
        repo.format_filled_cells("air_temp"),
        [
            "2024-07-01 hour11=1 hour12=1 avg=1 min=1 max=1 median=1 data_points=2",
            "2024-07-02 hour0=1 avg=1 min=1 max=1 median=1 data_points=1",
            "2024-07-03 hour0=1 avg=1 min=1 max=1 median=1 data_points=1",
        ]
    );
}

#[test]
fn report_never_moves_into_next_year() {
    let times = ["2023-12-31T23:29", "2023-12-31T23:30", "2023-12-31T24:00"];
    let (repo, summary) = import_fixture(&times.map(|time| report(time, 10)));
    assert_eq!((repo.lines("air_temp").len(), summary.days, summary.left_out.year_end), (1, 1, 2));
}

#[test]
fn invalid_value_is_skipped_and_rest_of_report_stored() {
    let (repo, summary) = import_fixture(&[
        Report { quality: '6', wind: 0, ..report("1902-07-01T01:00", 100) },
        Report { visibility: 0, ..report("1902-07-01T02:00", 619) },
        Report { quality: 'A', ..report("1902-07-01T03:00", -932) },
        Report { visibility: 0, ..report("1903-07-01T03:00", 9999) },
    ]);
    let left_out = summary.left_out;
    assert_eq!((left_out.flagged, left_out.out_of_range, left_out.filler), (1, 1, 1));
    assert_contains_all(
        &repo.format_filled_cells("air_temp").join("\n"),
        &["hour3=-93.2 ", "data_points=1"],
    );
    assert_eq!(
        repo.format_filled_cells("wind_speed"),
        ["1902-07-01 hour1=0 avg=0 min=0 max=0 median=0 data_points=1"]
    );
    assert_eq!(
        repo.format_filled_cells("visibility"),
        ["1903-07-01 hour3=0 avg=0 min=0 max=0 median=0 data_points=1"]
    );
}

#[test]
fn hour_uses_first_report_by_precedence() {
    let of = |kind, time, value| Report { kind, ..report(&format!("2024-07-01T{time}"), value) };
    let by_precedence = [
        of("FM-12", "12:00", 90),
        of("FM-15", "12:00", 70),
        of("FM-15", "12:00", 80),
        of("FM-12", "12:10", 60),
        of("FM-15", "11:50", 50),
        of("FM-15", "12:10", 40),
        of("SAOSP", "12:00", 30),
        of("FM-16", "12:01", 20),
    ];
    for first in 0..by_precedence.len() {
        let row = &import_fixture(&by_precedence[first..]).0.format_filled_cells("air_temp")[0];
        assert_contains_all(
            row,
            &[&format!("hour12={} ", by_precedence[first].temperature / 10), "min=2 "],
        );
    }
}

#[test]
fn extremes_use_all_reports_and_other_statistics_use_hours() {
    let values = [("01:00", 10), ("01:10", 90), ("02:00", 20), ("03:00", 25), ("04:00", 45)];
    let (repo, _) =
        import_fixture(&values.map(|(time, value)| report(&format!("2024-07-01T{time}"), value)));
    assert_contains_all(
        &repo.format_filled_cells("air_temp")[0],
        &["avg=2.5 min=1 max=9 median=2.25 data_points=4"],
    );
}

#[test]
fn unlimited_ceiling_is_counted_but_excluded_from_statistics() {
    let values = [("01T01", 22000), ("01T02", 300), ("02T01", 22000)];
    let (repo, _) =
        import_fixture(&values.map(|(time, ceiling)| Report {
            ceiling,
            ..report(&format!("2024-07-{time}:00"), 9999)
        }));
    assert_eq!(
        repo.format_filled_cells("sky_ceiling_height"),
        [
            "2024-07-01 hour1=22000 hour2=300 avg=300 min=300 max=300 median=300 data_points=2",
            "2024-07-02 hour1=22000 data_points=1",
        ]
    );
    assert!(repo.lines("air_temp").is_empty());
}

/// Hours 1 to 3 of 1 July, with a minimum that no hour shows, and an hour each of 2 and 3 July.
fn create_stored_days() -> TempRepository {
    let values = [
        ("01T01:00", 20),
        ("01T01:10", 10),
        ("01T02:00", 30),
        ("01T03:00", 40),
        ("02T01:00", 50),
        ("03T01:00", 60),
    ];
    TempRepository::from_file(
        Isd,
        isd_csv(&values.map(|(time, value)| report(&format!("2024-07-{time}"), value))),
    )
}

#[test]
fn partial_file_replaces_only_its_own_hours() {
    let repo = create_stored_days();
    repo.import(isd_csv(&[report("2024-07-01T03:00", 34), report("2024-07-01T03:05", 36)]));
    assert_eq!(
        repo.format_filled_cells("air_temp")[0],
        "2024-07-01 hour1=2 hour2=3 hour3=3.4 avg=2.8 min=1 max=3.6 median=3 data_points=3"
    );
}

#[test]
fn newly_flagged_value_clears_its_hour() {
    let repo = create_stored_days();
    let summary =
        repo.import(isd_csv(&[Report { quality: '7', ..report("2024-07-03T01:00", 60) }]));
    assert_eq!((summary.rows().removed, repo.lines("air_temp").len()), (1, 2));
    assert_contains_all(&repo.lines("stations")[0], &["2024-07-01,2024-07-02"]);
}

#[test]
fn file_without_column_keeps_that_table() {
    let repo = create_stored_days();
    let before = repo.lines("air_temp");
    let file =
        format!("STATION,DATE,REPORT_TYPE,SLP\n{HARBOUR},2024-07-01 01:00,FM-15,\"10132,1\"\n");
    for replace in [Replace::Nothing, Replace::BetweenReports] {
        repo.import_with(&file, &Options { replace, ..Options::default() });
        assert_eq!(repo.lines("air_temp"), before);
        assert_eq!(repo.lines("sea_level_pressure").len(), 1);
    }
}

#[test]
fn replacing_removes_between_a_stations_first_and_last_report() {
    let repo = create_stored_days();
    repo.import(isd_csv(&[Report { station: SUMMIT, ..report("2024-07-02T01:00", 70) }]));
    let input = isd_csv(&[report("2024-07-01T02:00", 30), report("2024-07-03T00:00", 55)]);
    assert_eq!(repo.import_with(input, &replace_options()).rows().removed, 1);
    assert_eq!(
        repo.format_filled_cells("air_temp"),
        [
            "2024-07-01 hour1=2 hour2=3 avg=2.5 min=1 max=3 median=2.5 data_points=2",
            "2024-07-02 hour1=7 avg=7 min=7 max=7 median=7 data_points=1",
            "2024-07-03 hour0=5.5 hour1=6 avg=5.75 min=5.5 max=6 median=5.75 data_points=2",
        ]
    );
}

#[test]
fn import_filters_by_station_and_day() {
    let input = isd_csv(&[
        report("2024-06-30T23:51", 10),
        report("2024-07-31T23:51", 20),
        Report { station: SUMMIT, ..report("2024-07-02T01:00", 30) },
    ]);
    let days = DayRange::period("2024-07").unwrap();
    let repo = TempRepository::new(Isd);
    let stations = vec![HARBOUR.into(), "12345699999".into()];
    let summary = repo.import_with(&input, &Options { stations, days, ..Options::default() });
    assert_eq!(
        repo.format_filled_cells("air_temp"),
        ["2024-07-01 hour0=1 avg=1 min=1 max=1 median=1 data_points=1"]
    );
    assert_eq!(
        (summary.left_out.not_asked_for, summary.absent_stations),
        (2, vec!["12345699999".into()])
    );

    let options = Options { stations: vec!["9900029999".into()], ..Options::default() };
    let error = repo.try_import(vec![stream("input", &input)], &options).unwrap_err();
    assert_contains_all(&error.to_string(), &["9900029999", SUMMIT]);
}

#[test]
fn dry_run_counts_and_changes_nothing() {
    let repo = create_stored_days();
    let before = repo.revision();
    let options = Options { dry_run: true, ..Options::default() };
    let input = isd_csv(&[report("2024-07-02T01:00", 51), report("2024-07-04T01:00", 70)]);
    let rows = repo.import_with(input, &options).rows();
    assert_eq!((rows.added, rows.changed, repo.revision()), (1, 1, before));
}

#[test]
fn rejects_malformed_lines_and_other_formats_with_location_and_cause() {
    let repo = create_stored_days();
    let reports = ["01", "02", "03"].map(|hour| report(&format!("2024-08-01T{hour}:00"), 10));
    let (csv, raw) = (isd_csv(&reports), isd_raw(&reports));
    for (file, parts) in [
        (csv.replace("08-01T02", "02-30T02"), ["input, line 3", "2024-02-30"]),
        (csv.replace("+0010,1", "+0x10,1"), ["input, line 2", "TMP is \"+0x10,1\""]),
        (csv[..csv.len() - 3].into(), ["input, line 4", "truncated"]),
        (raw.replace("202408010200", "202408010260"), ["input, line 2", "time \"202408010260\""]),
        (raw[..raw.len() - 3].into(), ["input, line 3", "truncated"]),
        ("STATION,DATE,TEMP,FRSHTT\n1,2024-07-01,70.1,0\n".into(), ["input", "GSOD"]),
        ("STATION,DATE,REPORT_TYPE,HourlyDryBulbTemperature\n".into(), ["input", "LCD"]),
        (
            "2024 07 01 00   211   150 10132   270    31     0 -9999 -9999\n".into(),
            ["input", "ISD-Lite"],
        ),
        ("XAC00000001,20240701,PRCP,0,,,a,\n".into(), ["GHCN-Daily", "import ghcn"]),
        ("<!DOCTYPE html><title>404</title>".into(), ["input", "HTML"]),
        (String::new(), ["input", "empty"]),
    ] {
        assert_contains_all(&repo.expect_error(file), &parts);
    }
}
