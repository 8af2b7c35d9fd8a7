//! `stations` in a repository.

use std::process::Command;

use daybook_testkit::{find_program, find_test_data, require_or_skip};

use crate::harness::{CommandOutput, Sandbox, project_path};

const STATION_LIST: &str = "id,latitude,longitude,elevation,state,name
ASN00000001,-33.86,151.21,39,,SYDNEY (OBSERVATORY HILL)
CAN00000001,45.51,-73.56,27,QC,MONTRéAL 1.8 S
CAN00000002,47.62,-52.73,140,NL,ST JOHN'S A
FJM00000001,-16.69,179.87,10,,WEST OF THE LINE
FJM00000002,-16.69,-179.95,10,,EAST OF THE LINE
FJM00000003,-16.69,178.00,10,,FAR WEST
GME00000001,48.16,11.54,515,,MUENCHEN-STADT
GME00000002,48.14,11.71,529,,MUNCHEN-RIEM
GME00000003,50.60,8.65,200,,GIESSEN
GME00000004,50.87,7.16,92,,KLN-BONN
USW00000001,40.78,-73.88,3,NY,LA GUARDIA AP
USW00000002,0,0,-999.9,,NOWHERE
";

/// Imports `STATION_LIST`, with one TMAX value per station on 2020-01-01.
fn import_station_list() -> Sandbox {
    let sandbox = Sandbox::new();
    let format_tmax_row = |line: &str| format!("{},20200101,TMAX,100,,,E,\n", &line[..11]);
    sandbox.write(
        "in/2020.csv",
        STATION_LIST.lines().skip(1).map(format_tmax_row).collect::<String>(),
    );
    sandbox.write("in/stations.csv", STATION_LIST);
    sandbox.run("import ghcn in").assert_ok();
    sandbox
}

#[track_caller]
fn search_names(sandbox: &Sandbox, options: &str) -> Vec<String> {
    sandbox.run(&format!("stations -r csv {options}")).parse_column("name")
}

#[test]
fn name_filter_ignores_case_accents_and_word_order() {
    let sandbox = import_station_list();
    let munich = ["MUENCHEN-STADT", "MUNCHEN-RIEM"];
    for (pattern, expected) in [
        ("München", &munich[..]),
        ("MU\u{308}NCHEN", &munich),
        ("riem münchen", &munich[1..]),
        ("montreal", &["MONTRéAL 1.8 S"]),
        ("MONTRÉAL", &["MONTRéAL 1.8 S"]),
        ("Gießen", &["GIESSEN"]),
        ("Köln", &["KLN-BONN"]),
        ("Ås", &["EAST OF THE LINE"]),
        ("St. Johns", &["ST JOHN'S A"]),
        ("st john’s", &["ST JOHN'S A"]),
        ("LaGuardia", &["LA GUARDIA AP"]),
        ("servat", &["SYDNEY (OBSERVATORY HILL)"]),
        ("stof", &[]),
    ] {
        assert_eq!(search_names(&sandbox, &format!("--name \"{pattern}\"")), expected, "{pattern}");
    }
    sandbox.run("stations --name atlantis").assert_stderr_has("--catalog searches NOAA's lists");
    sandbox.run("stations --country gm").assert_stderr_has("Country: Germany (FIPS code GM)");
    assert_eq!(
        search_names(&sandbox, "--country Fiji --name west"),
        ["WEST OF THE LINE", "FAR WEST"]
    );
}

#[test]
fn distances_are_correct_in_all_hemispheres_and_across_date_line() {
    let sandbox = import_station_list();
    for position in ["-33.86,151.21", "'33.86°S, 151.21°E'", "−33.86,151.21"] {
        sandbox.run(&format!("stations --near {position} -n 1 -r csv")).assert_stdout_eq(
            "
station,name,country,state,latitude,longitude,elevation,distance_km,first_report,last_report
ASN00000001,SYDNEY (OBSERVATORY HILL),Australia,,-33.86,151.21,39.0,0.0,2020-01-01,2020-01-01
",
        );
    }
    for position in ["40.8,-73.9", "40.8n,73.9w", "40.8,286.1"] {
        assert_eq!(search_names(&sandbox, &format!("--near {position} -n 1")), ["LA GUARDIA AP"]);
    }
    // A degree of longitude is 106.51 km there.
    let across_date_line = sandbox.run("stations --near -16.69,179.99 --within 200 -r csv");
    assert_eq!(across_date_line.parse_column("name"), ["EAST OF THE LINE", "WEST OF THE LINE"]);
    assert_eq!(across_date_line.parse_column("distance_km"), ["6.39", "12.78"]);
    let from_pole = sandbox.run("stations --near 90,0 -n 99 -r csv");
    assert_eq!(from_pole.parse_column("distance_km")[0], "4351.06");
    assert!(!from_pole.parse_column("name").contains(&"NOWHERE".into()));
}

#[test]
fn coverage_counts_days_with_value() {
    let sandbox = Sandbox::with_example("ghcn");
    let get_day_counts =
        |options: &str| sandbox.run(&format!("stations -r csv {options}")).parse_column("days");
    // The third station has one flagged value, and the fourth has three missing days.
    assert_eq!(get_day_counts("--has tmax"), ["91", "91", "90", "88"]);
    assert_eq!(get_day_counts("--has TMAX --from 2024 --min-coverage 100%"), ["60", "60", "60"]);
    sandbox
        .run("stations --has tmax --from 2023-12-20 --to 2023-12-25 --name light -r csv")
        .assert_stderr_has("Coverage: of the days from 2023-12-20 to 2023-12-25")
        .assert_stdout_has(",2023-12-20,2023-12-23,4,66.6\n");
    assert_eq!(
        sandbox.run("stations --has tmax --from 2024 --to 2024 -r csv").parse_column("coverage")[0],
        "16.3"
    );
    assert!(get_day_counts("--has tmax --from 2030").is_empty());

    sandbox
        .run("correct tmax --station XAC00000001 --day 2024-01-02 --set value= -m x")
        .assert_ok();
    assert_eq!(get_day_counts("--has tmax --station XAC00000001"), ["90"]);
    assert_eq!(get_day_counts("--has tmax --station XAC00000001 --at main~1"), ["91"]);
    sandbox.run("clone . part --from 2024-02").assert_ok();
    let partial_result = sandbox.run("-C part stations --has tmax -r csv");
    assert_eq!(partial_result.parse_column("coverage"), ["100.0", "100.0", "96.5", "100.0"]);
    sandbox.run("-C part stations --has tmax --from 2023").assert_error("2024-02-01");
}

#[test]
fn nearest_search_skips_many_stations_without_data() {
    let sandbox = Sandbox::new();
    let (mut station_list, mut values) = (String::from("id,latitude,longitude\n"), String::new());
    for station_number in 1..=3000 {
        station_list +=
            &format!("XAC{station_number:08},{},1\n", f64::from(station_number) / 100.0);
        let element = if [2, 40, 2999, 3000].contains(&station_number) { "SNOW" } else { "PRCP" };
        values += &format!("XAC{station_number:08},20200101,{element},1,,,E,\n");
    }
    sandbox.write("in/stations.csv", station_list);
    sandbox.write("in/2020.csv", values);
    sandbox.run("import ghcn in").assert_ok();
    let matches = sandbox.run("stations --near 0,1 -n 3 --has snow -r csv").parse_column("station");
    assert_eq!(matches, ["XAC00000002", "XAC00000040", "XAC00002999"]);
}

#[test]
fn user_table_coverage_counts_each_day_once() {
    let sandbox = Sandbox::new();
    // More rows per day than fit in one part of a scan.
    let rows =
        (1..=2).flat_map(|day| (0..9000).map(move |depth| format!("2020-01-0{day},A,{depth},1\n")));
    let rows = format!("date,plot,depth,wet\n2020-01-04,B,1,1\n{}", rows.collect::<String>());
    sandbox.write("soil.csv", rows);
    sandbox.run("import table soil soil.csv --key plot,depth --date-column date").assert_ok();
    let matches = sandbox.run("stations --has soil -r csv");
    assert_eq!(matches.parse_column("station"), ["A", "B"]);
    assert_eq!(matches.parse_column("coverage"), ["50.0", "25.0"]);
}

#[test]
fn invalid_arguments_fail_with_specific_messages() {
    let sandbox = import_station_list();
    for (options, message) in [
        ("--near 151.2,-33.9", "latitude (the first coordinate)"),
        ("--near 48,1,11,5", "expected LAT,LON"),
        ("--near -33.9S,151.2E", "expected LAT,LON"),
        ("--near inf,0", "from -90 to 90"),
        ("--near 0,0 --within=-1", "at least 0 km"),
        ("--name %", "no letter or digit"),
        ("--from 1991", "--has <TABLE>"),
        ("--has tmax --min-coverage 101", "from 0 to 100"),
        ("--source in --at main", "cannot be used with"),
    ] {
        sandbox.run(&format!("stations {options}")).assert_usage_error(message);
    }
    sandbox.run("stations --has tmx").assert_error("nearest: tmax");
    sandbox.run("stations --has stations").assert_error("reference table");
    sandbox.run("stations --country Germny").assert_error("nearest: Germany");
    sandbox.run("stations --station GME00000009").assert_error("nearest: GME0000000");
}

#[test]
fn search_of_real_files_matches_duckdb() {
    let Some(data) = find_test_data("") else { return };
    let Some(python) = find_program("python3") else { return };
    let has_duckdb =
        CommandOutput::capture(Command::new(&python).args(["-c", "import duckdb"])).code;
    let Some(0) = require_or_skip(has_duckdb.filter(|&code| code == 0), "Python's duckdb") else {
        return;
    };

    let sandbox = Sandbox::new();
    let mut oracle = Command::new(python);
    oracle.arg(project_path("tests/stations_duckdb_oracle.py")).arg(env!("CARGO_BIN_EXE_daybook"));
    CommandOutput::capture(oracle.arg(data).current_dir(sandbox.path("")))
        .assert_stdout_has("7 searches match");
}

#[test]
fn user_table_coverage_excludes_null_values() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "station,date,moist\nA,2024-05-01,1\nA,2024-05-02,\nB,2024-05-02,\n");
    sandbox.run("import table soil in.csv --key station --date-column date").assert_ok();
    assert_eq!(sandbox.run("stations --has soil -r csv").parse_column("days"), ["1"]);
}
