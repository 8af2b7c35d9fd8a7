//! The added hourly tables, and the selection of tables.

use daybook_importers::Source::{Ghcnh, Isd};
use daybook_importers::{Options, Source};
use daybook_store::Error;
use daybook_testkit::find_test_data;

use crate::synthetic::{HARBOUR, Report, isd_csv, isd_raw, report};
use crate::temp_repository::{TempRepository, assert_contains_all};

pub fn select_variables(names: &str) -> Options {
    Options { variables: Some(names.split(',').map(String::from).collect()), ..Options::default() }
}

/// A raw ISD file. Each line has its time on 1 July 2024, its type, and its groups.
fn format_groups(lines: &[(&str, &'static str, &str)]) -> String {
    let format_line = |&(time, kind, groups): &(&str, &'static str, &str)| {
        let line = isd_raw(&[Report { kind, ..report(&format!("2024-07-01T{time}"), 9999) }]);
        line.replace("REMMET", &format!("ADD{groups}REMMET GA1 AA101099995"))
    };
    lines.iter().map(format_line).collect()
}

#[test]
fn precipitation_takes_one_amount_for_each_hour() {
    let file = format_groups(&[
        // Specials repeat a running total, and one after the routine report starts the next hour.
        ("00:40", "FM-16", "AA101001031"),
        ("00:51", "FM-15", "AA101002595AA206009091"),
        ("00:55", "FM-16", "AA101000331"),
        ("01:20", "FM-16", "AA101005031"),
        // A flagged routine amount falls back to the last special before it.
        ("01:45", "FM-16", "AA101006031"),
        ("01:51", "FM-15", "AA101006596"),
        ("01:58", "FM-16", "AA101000531"),
        // Reports every 20 minutes: the amount at 03:15 belongs to the hour that ends at 03:55.
        ("02:55", "FM-15", ""),
        ("03:15", "FM-15", "AA101000395"),
        ("03:35", "FM-15", "AA101000895"),
        ("03:55", "FM-15", "AA101000021"),
        // The routine report comes after the hour, and a daily summary before it.
        ("05:59", "SOD  ", "AA124030095"),
        ("06:10", "FM-15", "AA101001295"),
        ("09:00", "FM-12", "AA103004031AA212008031"),
        ("10:00", "FM-12", "AA106004031AA201000021"),
        ("11:00", "FM-12", "AA101090041"),
    ]);
    let repo = TempRepository::new(Isd);
    let summary = repo.import(&file);
    assert_eq!(
        repo.format_filled_cells("precipitation"),
        [
            "2024-07-01 hour1=2.5 hour2=6 hour4=0.8 hour6=1.2 hour10=0 total=10.5 max=6 data_points=5"
        ]
    );
    let unsupported = Vec::from_iter(summary.unstored.unsupported);
    assert_eq!(unsupported, ["precipitation over other periods than an hour"]);
}

#[test]
fn unused_amount_does_not_extend_station_span() {
    let unused = format_groups(&[("12:10", "FM-16", "AA101001031")]);
    let repo = TempRepository::from_file(Isd, &unused);
    assert!(repo.lines("stations").is_empty());
    repo.import(unused + &isd_raw(&[report("2024-07-03T12:00", 10)]));
    assert_contains_all(&repo.lines("stations")[0], &["2024-07-03,2024-07-03"]);
}

#[test]
fn groups_are_walked_by_width_and_unknown_type_is_reported() {
    let gust = "GE19MSL   +99999+99999MW1611OC101231";
    let file = format_groups(&[("01:00", "FM-15", gust), ("02:00", "FM-15", "ZZ1OC101501")]);
    let repo = TempRepository::new(Isd);
    let unsupported = Vec::from_iter(repo.import(file).unstored.unsupported).join("; ");
    assert_contains_all(&unsupported, &["weather codes", "unknown type"]);
    assert_eq!(
        repo.format_filled_cells("wind_gust"),
        ["2024-07-01 hour1=12.3 max=12.3 data_points=1"]
    );
}

#[test]
fn malformed_group_is_rejected_unless_only_core_is_selected() {
    let raw = format_groups(&[("01:00", "FM-15", "OC10x231")]);
    let csv = isd_csv(&["01", "02"].map(|hour| report(&format!("2024-07-01T{hour}:00"), 10)));
    let csv = csv.replace("\"REM\"", "\"OC1\"").replacen("MET", "0123,1", 1);
    let repo = TempRepository::new(Isd);
    assert_contains_all(&repo.expect_error(&raw), &["line 1", "OC1", "0x231"]);
    assert_contains_all(&repo.expect_error(&csv), &["line 3", "OC1", "MET"]);
    assert_eq!(repo.import_with(&csv, &select_variables("core")).rows().added, 1);
}

#[test]
fn repository_keeps_its_selection_until_it_is_changed() {
    let format_day = |day: &str, groups: &str| {
        let line = isd_raw(&[Report { wind: 10, ..report(&format!("2024-07-{day}T01:00"), 10) }]);
        line.replace("REMMET", &format!("ADD{groups}"))
    };
    let [plain, with_gust] = [format_day("01", ""), format_day("02", "OC101231AA101000395")];
    let count_rows = |repo: &TempRepository| {
        ["air_temp", "wind_speed", "wind_gust", "precipitation"].map(|it| repo.lines(it).len())
    };
    for (first_options, expected_counts) in [
        (Options::default(), [2, 2, 1, 1]),
        (select_variables("core"), [2, 2, 0, 0]),
        (select_variables("AIR_TEMP, wind_gust"), [2, 0, 1, 0]),
    ] {
        let repo = TempRepository::new(Isd);
        repo.import_with(&plain, &first_options);
        let unselected = repo.import(&with_gust).unstored.unselected;
        assert_eq!(count_rows(&repo), expected_counts);
        assert_eq!(unselected.contains("precipitation"), expected_counts[3] == 0);

        let both = format!("{plain}{with_gust}");
        repo.import_with(&both, &select_variables("all"));
        assert_eq!(repo.state(), TempRepository::from_file(Isd, &both).state());
        assert!(repo.lines("selected_variables").is_empty());
    }
    let result = TempRepository::new(Isd).try_import(Vec::new(), &select_variables("gust"));
    assert!(matches!(result, Err(daybook_importers::Error::Store(Error::Unknown { .. }))));
}

#[test]
fn csv_file_with_only_groups_is_isd() {
    let file = format!(
        "STATION,DATE,REPORT_TYPE,MA1\n{HARBOUR},2024-07-01 01:00,FM-15,\"10132,1,9871,1\"\n"
    );
    let repo = TempRepository::from_file(Isd, file);
    assert_contains_all(&repo.format_filled_cells("station_pressure")[0], &["hour1=987.1 "]);
}

/// The expected ids are those that the release at commit cfcdcab gives.
#[test]
fn core_selection_gives_commit_ids_of_format_1_for_real_files() {
    for (directory, expected) in [
        ("isd/csv", "8b6c9300f83a131df8da09ca23dedd2b7f747a77ac418d509de753bd26a2f5b8"),
        ("isd/raw", "fac02ffcf3908f183eec2816146447f85498cfa011c774ab0d3ffa23c518ec6a"),
        ("isd/resaved", "5df603e20b1284dfc0090611b6f018461a711586c31bcfad47a388da8a6167e5"),
    ] {
        let Some(path) = find_test_data(directory) else { return };
        let repo = TempRepository::new(Isd);
        repo.import_paths(&[path], &select_variables("core"));
        let (_, commit) = repo.repository.head().unwrap().head().unwrap().unwrap();
        assert_eq!(commit.to_string(), expected, "{directory}");
    }
}

/// Imports a GHCNh file whose lines each have a time and one variable's five cells.
fn import_variable(name: &str, lines: &[&str]) -> (TempRepository, u64) {
    let suffixes = ["", "_Measurement_Code", "_Quality_Code", "_Report_Type", "_Source_Code"];
    let columns = suffixes.map(|suffix| format!("{name}{suffix}")).join("|");
    let lines = lines.iter().map(|line| format!("USW00099901|2024-07-01T{line}|\n"));
    let repo = TempRepository::new(Source::Ghcnh);
    let summary = repo.import(format!("STATION|DATE|{columns}|REM\n{}", lines.collect::<String>()));
    (repo, summary.left_out.flagged)
}

#[test]
fn ghcnh_precipitation_excludes_unreliable_sources_and_codes() {
    let (repo, flagged_count) = import_variable(
        "precipitation",
        &[
            "01:00:00|1.5||A|FM15|343",
            "02:00:00|9.5||A|H|382",
            "03:00:00|52.0|||FM94_1|412",
            "04:00:00|-9999|||FM15|343",
            "05:00:00|0.0|T|5|FM15|343",
            "06:00:00|-None|||FM15|413",
            "07:00:00|2.0|||H|382",
        ],
    );
    let expected = "2024-07-01 hour1=1.5 hour5=0 hour7=2 total=3.5 max=2 data_points=3";
    assert_eq!(
        (repo.format_filled_cells("precipitation"), flagged_count),
        (vec![expected.into()], 2)
    );
}

#[test]
fn ghcnh_skips_hour_24_and_ranks_bufr_as_synop() {
    let lines = ["12:00:00|1.0|||FM15|413", "12:00:00|2.0|||FM94_1|412", "24:00:00|0.7|||FM15|413"];
    let (repo, _) = import_variable("temperature", &lines);
    assert_eq!(
        repo.format_filled_cells("air_temp"),
        ["2024-07-01 hour12=2 avg=2 min=1 max=2 median=2 data_points=1"]
    );
}

#[test]
fn ghcnh_api_result_is_rejected_with_missing_columns() {
    let repo = TempRepository::new(Ghcnh);
    let file =
        "\"STATION\",\"DATE\",\"temperature\"\n\"USW00099901\",\"2025-01-01T00:56:00\",\"1.5\"\n";
    assert_contains_all(
        &repo.expect_error(file),
        &["temperature_Quality_Code", "temperature_Source_Code"],
    );
    assert_contains_all(
        &repo.expect_error(file.replace("STATION", "")),
        &["columns STATION, temp"],
    );
}
