//! The added hourly tables through every command, and one site across its ids.

use crate::harness::Sandbox;

const OLD_ID: &str = "99999912345";
const ISD_ID: &str = "72990012345";
const GHCNH_ID: &str = "USW00012345";

const ISD_LIST: &str = "USAF,WBAN,STATION NAME,CTRY,STATE,ICAO,LAT,LON,ELEV(M)
729900,12345,MADE UP FIELD,US,IL,KXAA,41.960,-87.930,200
999999,12345,MADE UP FIELD OLD,US,IL,,41.990,-87.930,200
729910,99999,SHAHRE KXAA,US,WI,KXAB,41.970,-87.930,200
729920,12345,SAME WBAN FAR AWAY,US,WI,,45.000,-87.930,200
";

/// A report at 51 minutes past `hour` of 2025, with `hour` as `08-27T03`.
fn format_isd_line(station: &str, hour: &str, tenths: i32, direction: u32) -> String {
    format!(
        "{station},2025-{hour}:51:00,FM-15,\"{direction:03},5,N,0040,5\",\"{tenths:+05},5\",\
         \"+0100,5\",\"01,0005,9,5\",\"07,5,+00300,5,99,9\",\"10132,5,09890,5\",\"0120,5\"\n"
    )
}

/// ISD has 26 August and the first hours of the 27th. GHCNh overlaps it, and continues to the 29th.
fn import_site() -> Sandbox {
    let sandbox = Sandbox::new();
    let iter_hours = |days: std::ops::Range<u32>| {
        days.flat_map(|day| (0..24).map(move |hour| format!("08-{day}T{hour:02}")))
    };
    let mut isd = "STATION,DATE,REPORT_TYPE,WND,TMP,DEW,AA1,GA1,MA1,OC1\n".to_owned();
    for (index, hour) in iter_hours(26..28).take(28).enumerate() {
        isd += &format_isd_line(ISD_ID, &hour, 200, [350, 10][index % 2]);
    }
    for station in [OLD_ID, "72991099999", "72992012345"] {
        isd += &format_isd_line(station, "08-20T11", 300, 90);
    }
    sandbox.write("isd/reports.csv", isd);
    sandbox.write("isd/isd-history.csv", ISD_LIST);

    let variables = [
        ("temperature", "21.0"),
        ("dew_point_temperature", "21.0"),
        ("wind_speed", "3.0"),
        ("wind_direction", "270"),
        ("precipitation", "0.0"),
        ("sky_cover_summation_1", "OVC:08;"),
        ("station_level_pressure", "990.0"),
    ];
    let format_names =
        |name| format!("|{name}|{name}_Quality_Code|{name}_Report_Type|{name}_Source_Code");
    let names = variables.map(|(name, _)| format_names(name)).concat();
    let cells = variables.map(|(_, value)| format!("|{value}|5|FM15|343")).concat();
    let format_line = |hour| format!("\n{GHCNH_ID}|2025-{hour}:51:00|41.961|-87.931{cells}");
    let lines: String = iter_hours(27..30).map(format_line).collect();
    sandbox.write("ghcnh.psv", format!("STATION|DATE|LATITUDE|LONGITUDE{names}{lines}\n"));
    sandbox.run("import isd isd").assert_stdout_has("no table for: cloud heights and types");
    sandbox.run("import ghcnh ghcnh.psv").assert_ok();
    sandbox
}

#[test]
fn spliced_local_time_series_has_eight_variables_across_end_of_isd() {
    let sandbox = import_site();
    let tables = "air_temp,dew_point_temp,relative_humidity,wind_speed,wind_direction,\
                  precipitation,cloud_cover,station_pressure";
    let options = "--by hour --tz America/Chicago --from 2025-08 --to 2025-08 -r csv";
    let output = sandbox.run(&format!("series {tables} --station {ISD_ID} --splice {options}"));
    output.assert_stderr_has(&format!("filled from {GHCNH_ID}, then {OLD_ID}."));
    assert_eq!(output.parse_rows().len(), 31 * 24);
    for (time, cells, source) in [
        ("20T07", "30.0,10.0,28.9,4.0,90.0,0.5,7.0,989.0", OLD_ID),
        ("21T07", ",,,,,,,", ""),
        ("26T23", "20.0,10.0,52.5,4.0,10.0,0.5,7.0,989.0", ISD_ID),
        ("27T00", "21.0,21.0,100.0,3.0,270.0,0.0,8.0,990.0", GHCNH_ID),
    ] {
        output
            .assert_stdout_has(&format!("{ISD_ID},2025-08-{time}:00:00-05:00,{cells},{source}\n"));
    }

    // The id that is named wins in the overlap.
    let read_day = |station: &str| {
        let days = "--from 2025-08-27 --to 2025-08-27 --tz UTC -r csv";
        sandbox.run(&format!("series precipitation --station {station} --splice {days}"))
    };
    read_day(ISD_ID).assert_stdout_has(&format!(",2.5,24,{ISD_ID} {GHCNH_ID}\n"));
    read_day(GHCNH_ID).assert_stdout_has(&format!(",0.5,24,{GHCNH_ID} {ISD_ID}\n"));
    sandbox.run("series air_temp --by month --splice").assert_usage_error("--station");
}

#[test]
fn normals_trend_and_records_read_spliced_daily_tables() {
    let sandbox = Sandbox::new();
    let mut rows = String::new();
    for year in 2001..=2012 {
        let station = if year < 2005 { "USW00012345" } else { "CAW00012345" };
        let first_day = chrono::NaiveDate::from_yo_opt(year, 1).unwrap();
        for day in first_day.iter_days().take(365) {
            rows += &format!("{station},{},TMAX,{},,,E,\n", day.format("%Y%m%d"), year - 2000);
        }
    }
    sandbox.write("in/rows.csv", rows);
    let list =
        "id,latitude,longitude,elevation,name\nUSW00012345,45,-80,1,A\nCAW00012345,45,-80,1,B\n";
    sandbox.write("in/stations.csv", list);
    sandbox.run("import ghcn in").assert_ok();
    let run = |line: &str| sandbox.run(&format!("{line} --station USW00012345 --splice -r csv"));
    let trend = run("trend tmax --min-years 10").parse_rows().remove(0);
    assert_eq!([&trend["years"], &trend["source_station"]], ["12", "USW00012345 CAW00012345"]);
    let normals = run("normals tmax --from 2005 --to 2012").parse_rows().remove(0);
    assert_eq!([&normals["tmax"], &normals["source_station"]], ["0.85", "CAW00012345"]);
    run("records tmax --day 07-01").assert_stdout_has(",1.2,2012,");
}

#[test]
fn daily_series_sums_rain_and_averages_directions_as_vectors() {
    let sandbox = import_site();
    let days = "--from 2025-08-26 --to 2025-08-26 --tz +01:00 -r csv";
    sandbox
        .run(&format!("series precipitation,wind_direction,wind_gust --station {ISD_ID} {days}"))
        .assert_stdout_has(",2025-08-26,11.0,22,360.0,22,12.0,22\n");
    let gusts = sandbox.run(&format!("series wind_gust --station {OLD_ID} --by month -r csv"));
    assert_eq!(gusts.parse_column("wind_gust"), ["12.0"]);
    let line = format!("series wind_gust --station {OLD_ID} --above 5 --by month --to 2025-08-26");
    let counts = sandbox.run(&format!("{line} -r csv")).parse_rows();
    assert!(counts.len() == 1 && counts[0]["wind_gust"].is_empty(), "{counts:?}");
    for table in ["precipitation", "wind_direction", "wind_gust", "relative_humidity"] {
        assert_eq!(sandbox.run(&format!("top {table} -n 2 -r csv")).parse_rows().len(), 2);
        assert_eq!(sandbox.run(&format!("top {table} --lowest -n 2 -r csv")).parse_rows().len(), 2);
    }
}

#[test]
fn relative_humidity_follows_corrections_in_every_read() {
    let sandbox = import_site();
    let old_commit =
        sandbox.run("log --to 2025-08-26 -n 1 -r csv").parse_column("commit_hash").remove(0);
    let row = format!("--station {ISD_ID} --day 2025-08-26");
    sandbox.run(&format!("correct air_temp {row} --set hour5=10 -m Misread")).assert_ok();
    let read_hour = |day: &str| {
        sandbox.run(&format!("show relative_humidity {day} -r csv")).parse_column("hour5")
    };
    assert_eq!([read_hour("2025-08-26"), read_hour(&old_commit)], [["100.0"], ["52.5"]]);
    let changes = sandbox.run("changes --table relative_humidity --columns hour5 -r csv");
    assert_eq!(
        [changes.parse_column("from_hour5"), changes.parse_column("to_hour5")],
        [["52.5"], ["100.0"]]
    );
    let days = "--from 2025-08-26 --to 2025-08-26";
    let versions = sandbox.run(&format!("history relative_humidity --versions {days} -r csv"));
    assert_eq!(versions.parse_column("hour5"), ["52.5", "100.0"]);
    let diff = sandbox.run("diff 2025-08-26 2025-08-27 relative_humidity -r csv");
    assert_eq!(diff.parse_column("diff_type"), ["modified", "added"]);
    let lowest = sandbox.run("top relative_humidity --lowest -n 1 -r csv");
    lowest.assert_stdout_has("28.9").assert_stdout_has("2025-08-20");
    assert_eq!(sandbox.run("stations --has relative_humidity -r csv").parse_rows().len(), 5);
    for command in ["correct relative_humidity --set hour5=1 -m No", "blame relative_humidity"] {
        sandbox
            .run(&format!("{command} {row}"))
            .assert_error("computed from dew_point_temp and air_temp");
    }
    sandbox.run("clone . part --tables air_temp,dew_point_temp").assert_ok();
    sandbox.run("-C part history relative_humidity -r csv").assert_stdout_has("52.5");
    sandbox.run("verify").assert_ok();
}

#[cfg(feature = "sql")]
#[test]
fn sql_reads_added_and_computed_tables() {
    let sandbox = import_site();
    // A dew point without a temperature gives no humidity, and so no row.
    sandbox
        .run(&format!("correct air_temp --station {OLD_ID} --day 2025-08-20 --delete -m Wrong"))
        .assert_ok();
    for (query, expected) in [
        ("SELECT count(*) FROM history_relative_humidity", "8"),
        ("SELECT count(*) FROM history_relative_humidity WHERE max > 99", "4"),
        ("SELECT min FROM history_relative_humidity ORDER BY min LIMIT 1", "28.9"),
        ("SELECT max(hour12) FROM relative_humidity AS OF '2025-08-26'", "52.5"),
        ("SELECT count(*) FROM hourly_relative_humidity WHERE value = 52.5", "28"),
        ("SELECT count(*) FROM diff_relative_humidity WHERE diff_type = 'added'", "4"),
        ("SELECT sum(total) FROM history_precipitation", "15.5"),
        ("SELECT avg FROM wind_direction AS OF '2025-08-28'", "270.0"),
    ] {
        let output = sandbox.run_with("sql -r csv -q", [query]);
        assert_eq!(
            Vec::from_iter(output.parse_rows().remove(0).into_values()),
            [expected],
            "{query}"
        );
    }
}

#[test]
fn user_table_with_added_name_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("own.csv", "site,mm\ngarden,3\n");
    for name in ["wind_direction", "relative_humidity"] {
        sandbox
            .run(&format!("import table {name} own.csv --key site --date 2024-07-01"))
            .assert_ok();
    }
    let examples = crate::harness::project_path("examples/isd");
    sandbox
        .run_with("import isd", [&examples])
        .assert_stdout_has("yours has the name: wind_direction");
    for name in ["wind_direction", "relative_humidity"] {
        sandbox
            .run(&format!("show {name} 2024-07-01 -r csv"))
            .assert_stdout_eq("site,mm\ngarden,3\n");
    }
    let core = sandbox.run_with("import isd --variables core", [&examples]);
    core.assert_stdout_has("not selected by --variables: altimeter, cloud_cover, precipitation");
    sandbox.run("import isd own.csv --variables precipitaton").assert_usage_error("precipitation");
    sandbox.run("import ghcn own.csv --variables all").assert_usage_error("only to ISD and GHCNh");
}

#[test]
fn stations_are_found_by_code_and_state_and_tables_are_described() {
    let sandbox = import_site();
    for source in ["", "--source isd/isd-history.csv"] {
        let search = |options: &str| {
            sandbox.run(&format!("stations {options} -r csv {source}")).parse_column("station")
        };
        assert_eq!(search("--code kxaa"), [ISD_ID]);
        assert_eq!(search("--code 72991"), ["72991099999"]);
        assert_eq!(search("--name KXAB"), ["72991099999"]);
        assert_eq!(search("--name KXAA"), [ISD_ID, "72991099999"]);
        assert_eq!(search("--state il"), [ISD_ID, OLD_ID]);
        assert_eq!(search("--near KXAB --state IL"), [ISD_ID, OLD_ID]);
        assert_eq!(search(&format!("--near {OLD_ID} -n 2")), [OLD_ID, "72991099999"]);
    }
    sandbox.run("stations --near KXZZ").assert_error("KXZZ");
    sandbox.run("stations --state Illinois").assert_usage_error("such as IL");
    let tables = sandbox.run("tables -r csv");
    assert!(tables.parse_column("table").contains(&"relative_humidity".to_owned()));
    assert!(!tables.parse_column("description").contains(&String::new()));
}
