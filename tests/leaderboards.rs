//! top and rainiest.

use std::fmt::Write;
use std::process::Command;

use daybook_testkit::{find_program, find_test_data, require_or_skip};

use crate::harness::{CommandOutput, Sandbox, project_path};

const REPORT_TABLES: [&str; 5] =
    ["top_500", "top_by_station", "country_decade_stats", "rainiest_by_decade", "driest_by_decade"];

/// Imports one year of twelve stations. The first, called `name`, reports values ten times too
/// large.
fn import_with_tenfold_station(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let (mut rows, mut station_list) = (String::new(), String::new());
    for station in 0..12 {
        let id = format!("{}0000000{station:02}", ["NC", "AU", "AS"][station % 3]);
        let name = if station == 0 { name } else { "MADE UP" };
        writeln!(
            station_list,
            "{id} {:8.4} {:9.4}   18.0    {name}",
            -20.5 + station as f64,
            164.25
        )
        .unwrap();
        for day in 0..12 * 28 {
            let tenths_mm = (day * 37 + station * 101) % 400 * if station == 0 { 10 } else { 1 };
            writeln!(rows, "{id},1976{:02}{:02},PRCP,{tenths_mm},,,I,", day / 28 + 1, day % 28 + 1)
                .unwrap();
        }
    }
    rows += "AU000000001,19770101,PRCP,20320,,X,I,\nAU000000001,19770102,PRCP,-5,,,I,\n\
             AU000000001,19770103,SNOW,9000,,,I,\n";
    sandbox.write("in/1976.csv", rows);
    sandbox.write("in/ghcnd-stations.txt", station_list);
    sandbox.run("import ghcn in").assert_ok();
    sandbox
}

#[test]
fn top_ranks_unflagged_values_with_names_and_countries() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("top prcp -n 1 -r csv").assert_stdout_has(
        "rank,station,name,country,date,value,latitude,longitude,mflag,qflag,sflag,obs_time\n\
         1,XAC00000002,MADE UP VALLEY,",
    );
    assert_eq!(
        sandbox
            .run("top prcp -n 1 --country xb -r csv")
            .assert_stderr_has("code XB")
            .parse_column("value"),
        ["73.1"]
    );
    assert_eq!(sandbox.run("top prcp --per-station -r csv").parse_rows().len(), 4);
    assert_ne!(sandbox.run("top tmax -n 1 -r csv").parse_column("value"), ["61.2"]);
    assert_eq!(
        sandbox.run("top tmax --column flagged_value -r csv").parse_column("value"),
        ["61.2"]
    );
    sandbox.run("top prcp --country AU").assert_stderr_has("Austria");
    sandbox.run("top prcp --country Astria").assert_error("nearest: Austria");
    sandbox.run("top prcp --column sflag").assert_error("is not numeric");
    sandbox.run("top prpc").assert_error("hint: `daybook tables`");
}

#[test]
fn top_of_hourly_table_matches_sorted_history() {
    let sandbox = Sandbox::with_example("isd");
    let parse_column = |line: &str, column| -> Vec<f64> {
        sandbox.run(line).parse_column(column).iter().map(|cell| cell.parse().unwrap()).collect()
    };
    for (options, column, sign) in
        [("", "max", -1.0), ("--lowest", "min", 1.0), ("--column avg", "avg", -1.0)]
    {
        let mut history_values = parse_column("history air_temp --to 2024-07-05 -r csv", column);
        history_values.sort_by(|a, b| (sign * a).total_cmp(&(sign * b)));
        assert_eq!(
            parse_column(&format!("top air_temp --to 2024-07-05 {options} -r csv"), "value"),
            history_values[..10]
        );
    }
    let stations = sandbox.run("show stations -r csv").parse_rows();
    let country = &stations[0]["country"];
    let ranked_rows =
        sandbox.run(&format!("top air_temp --per-station --country {country} -r csv")).parse_rows();
    assert_eq!(ranked_rows.len(), stations.iter().filter(|row| row["country"] == *country).count());
}

#[test]
fn file_scan_matches_repository_query() {
    let sandbox = import_with_tenfold_station("TENFOLD");
    for filters in ["", "--country Austria --from 1976-03 --to 1977"] {
        let stored = sandbox.run(&format!("rainiest {filters} -r csv"));
        assert_eq!(stored.assert_stderr_has("Rule: ").parse_rows().len(), 500);
        sandbox
            .run(&format!("rainiest {filters} -r csv --out stored"))
            .assert_stdout_eq(&stored.stdout);
        sandbox
            .run(&format!("rainiest {filters} -r csv --scan in"))
            .assert_stdout_eq(&stored.stdout);
        sandbox
            .run(&format!("rainiest {filters} -r csv --scan in --out scanned"))
            .assert_stdout_eq(&stored.stdout);
        for table in REPORT_TABLES {
            let [stored, scanned] = ["stored", "scanned"]
                .map(|directory| sandbox.read(&format!("{directory}/{table}.csv")));
            assert!(stored == scanned && stored.lines().count() > 1, "{table}");
        }
    }
    sandbox.run("rainiest --scan in").assert_stderr_has("Rows: 4,035 seen, 4,032 kept");
    assert_eq!(sandbox.run("rainiest -n 9999 -r csv").parse_rows().len(), 4032);
}

#[test]
fn outsized_share_produces_warning_without_filtering() {
    let sandbox = import_with_tenfold_station("TENFOLD");
    for source in ["", "--scan in"] {
        let ranking = sandbox.run(&format!("rainiest {source} -n 20 --out report -r csv"));
        assert_eq!(
            ranking
                .assert_stderr_has("NC000000000 (TENFOLD) holds 20 of these 20")
                .parse_column("name"),
            ["TENFOLD"; 20]
        );
        let json: serde_json::Value =
            serde_json::from_str(&sandbox.read("report/rainiest-days.json")).unwrap();
        assert_eq!(json["outsized_shares"][0]["rows"], 20);
        assert_eq!(json["days"][19]["country"], "New Caledonia");
        sandbox.run(&format!("rainiest {source}")).assert_stderr_has("holds 3");
        assert!(
            !sandbox
                .run(&format!("rainiest {source} --country AS"))
                .assert_ok()
                .stderr
                .contains("holds")
        );
    }
}

#[test]
fn single_station_produces_no_outsized_share_warning() {
    let sandbox = Sandbox::new();
    let rows: String =
        (10..30).map(|day| format!("AU000000001,197601{day},PRCP,{day},,,I,\n")).collect();
    sandbox.write("1976.csv", rows);
    sandbox.run("import ghcn 1976.csv").assert_ok();
    for line in ["rainiest", "rainiest --scan 1976.csv"] {
        assert!(
            !sandbox.run(line).assert_stderr_has("ghcnd-stations.txt").stderr.contains("holds")
        );
    }
}

#[test]
fn file_scan_rejects_duplicates_and_malformed_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "AU000000001,19760101,PRCP,5,,,I,\nAU000000001,19760102,PRCP,6,,,I,\n");
    sandbox.write("bad.csv", sandbox.read("a.csv") + "AU000000001,19760103,PRCP,wet,,,I,\n");
    assert_eq!(
        sandbox.run("rainiest --scan a.csv a.csv -r csv").parse_column("value"),
        ["0.6", "0.5"]
    );
    sandbox
        .run("rainiest --scan a.csv a.csv --out report")
        .assert_error("duplicate precipitation value");
    sandbox.run("rainiest --scan bad.csv").assert_error("bad.csv, line 3");
    sandbox
        .run("rainiest --scan bad.csv --skip-bad-lines")
        .assert_stderr_has("left out 1 bad line");
    assert_eq!(sandbox.list(""), ["a.csv", "bad.csv"]);
    Sandbox::with_example("isd").run("rainiest").assert_error("hint: ");
}

#[test]
fn station_name_is_escaped_in_csv_and_html() {
    let sandbox = import_with_tenfold_station(r#"=1&"><img src=x></script>"#);
    sandbox.run("rainiest --out report -r csv").assert_stderr_has("put an apostrophe");
    assert!(sandbox.read("report/top_500.csv").contains(r#","'=1&""><img"#));

    let Some(chromium) = find_program("chromium") else { return };
    let mut browser = Command::new(chromium);
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    // Chromium does not start as root with its sandbox on.
    browser.args(
        (CommandOutput::capture(Command::new("id").arg("-u")).stdout == "0\n")
            .then_some("--no-sandbox"),
    );
    browser.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    let page =
        CommandOutput::capture(browser.arg("--dump-dom").arg(sandbox.path("report/map.html")));
    page.assert_stdout_has(r#"<td>=1&amp;"&gt;&lt;img src=x&gt;&lt;/script&gt;</td>"#);
    // The script has run and fitted the viewport to the markers.
    page.assert_stdout_has(r#"style="--pixel: "#);
    assert_eq!(page.stdout.matches(r#"class="marker""#).count(), 12);
}

#[test]
fn october_2017_report_matches_duckdb_for_repository_and_scan() {
    let Some(files) = find_test_data("ghcn/2017-10") else { return };
    let Some(python) = find_program("python3") else { return };
    let has_duckdb =
        CommandOutput::capture(Command::new(&python).args(["-c", "import duckdb"])).code == Some(0);
    let Some(()) = require_or_skip(has_duckdb.then_some(()), "Python's duckdb") else { return };

    let sandbox = Sandbox::new();
    sandbox.run_with("import ghcn", [&files]).assert_ok();
    sandbox.run("rainiest -o listed.csv").assert_ok();
    sandbox
        .run("rainiest --out stored")
        .assert_stdout_has("1  ASN00039084")
        .assert_stdout_has("2017-10-18  340.0");
    sandbox.run_with("rainiest --out scanned --scan", [&files]).assert_stderr_has("2,942,648 seen");
    let mut oracle = Command::new(python);
    oracle
        .arg(project_path("tests/rain_duckdb_oracle.py"))
        .arg(&files)
        .current_dir(sandbox.path(""));
    CommandOutput::capture(&mut oracle).assert_stdout_has("500 days match");
}

#[test]
fn rainiest_rejects_conflicting_values_and_non_ghcn_table() {
    let sandbox = Sandbox::new();
    sandbox.write("old.csv", "XAC00000001,20240101,PRCP,500,,,S,\n");
    sandbox.write("new.csv", "XAC00000001,20240101,PRCP,510,,,S,\n");
    sandbox.run("rainiest --scan old.csv new.csv").assert_error("duplicate precipitation value");
    sandbox.write("own.csv", "station,inches\nnorth,1.5\n");
    sandbox.run("import table prcp own.csv --key station --date 2024-01-01").assert_ok();
    sandbox.run("rainiest").assert_error("no table prcp with the GHCN-Daily schema");
}
