//! `import --years` and `update`, against a server on loopback.

use std::process::Stdio;
use std::time::Duration;

use daybook_testkit::{Fault, FileServer};

use crate::harness::{CommandOutput, Sandbox};

const STATION_A: &str = "USW00099901";
const STATION_B: &str = "USW00099902";

/// A sandbox with an HTTP server for its `mirror` directory.
struct Fixture {
    sandbox: Sandbox,
    server: FileServer,
}

impl Fixture {
    /// Publishes and downloads the first `days` of March 2024 for two GHCNh stations.
    fn with_download(days: u32) -> Fixture {
        let fixture = Fixture::new();
        fixture.publish(STATION_A, days);
        fixture.publish(STATION_B, days);
        fixture.download("ghcnh --years 2024-").assert_stdout_has("2 files whole");
        fixture
    }

    fn new() -> Fixture {
        let sandbox = Sandbox::new();
        Fixture { server: FileServer::start(sandbox.path("mirror")), sandbox }
    }

    fn publish(&self, station: &str, days: u32) {
        let mut text = String::from(
            "STATION|DATE|temperature|temperature_Quality_Code|temperature_Report_Type|temperature_Source_Code\n",
        );
        for (day, hour) in (1..=days).flat_map(|day| [(day, 6), (day, 18)]) {
            text += &format!("{station}|2024-03-{day:02}T{hour:02}:00:00|{day}.5|5|FM15|343\n");
        }
        self.server.put(&format!("access/by-year/2024/psv/GHCNh_{station}_2024.psv"), text);
    }

    fn run(&self, line: &str) -> CommandOutput {
        CommandOutput::capture(self.sandbox.command(line).env("DAYBOOK_NET_RETRIES", "0"))
    }

    fn download(&self, arguments: &str) -> CommandOutput {
        self.run(&format!("import {arguments} --source {}", self.server.url("")))
    }

    /// Runs `update`, and asserts that the head commit equals that of a new import of the mirror.
    #[track_caller]
    fn run_update(&self) -> CommandOutput {
        let outcome = self.run("update");
        outcome.assert_ok();
        let expected = Sandbox::new();
        expected.run_with("import ghcnh", [self.sandbox.path("mirror")]).assert_ok();
        assert_eq!(self.sandbox.get_head(), expected.get_head());
        outcome
    }
}

#[test]
fn update_distinguishes_new_days_from_changed_days() {
    let fixture = Fixture::with_download(5);
    fixture
        .run("show sources -r csv")
        .assert_stdout_has(&format!("ghcnh,2024-,all,{}", fixture.server.url("")));
    fixture.run("update").assert_stdout_has("2 unchanged").assert_stdout_has("nothing changed");
    fixture.publish(STATION_A, 7);
    fixture
        .run_update()
        .assert_stdout_has("1 from the end")
        .assert_stdout_has("2 new days, 0 past days changed");
    fixture.publish(STATION_B, 8);
    fixture
        .run_update()
        .assert_stdout_has("1 new day, 2 past days changed, 0 removed; replayed from 2024-03-06");
}

#[test]
fn failed_download_exits_with_1_and_prints_hint() {
    let fixture = Fixture::with_download(5);
    fixture.publish(STATION_A, 6);
    fixture.server.inject_persistent_fault(STATION_B, Fault::Status(500));
    fixture.run("update").assert_error("station USW00099902 in 2024 failed to import");
    fixture.run("show air_temp 2024-03-06 -r csv").assert_stdout_has(STATION_A);
    fixture.server.clear_faults();
    fixture.publish(STATION_A, 2);
    fixture.run("update").assert_error("4 of the 11 rows of 2024").assert_error("--allow-removals");
    fixture.run("update --allow-removals").assert_stdout_has("4 removed");
    fixture.download("ghcnh --years 1990").assert_error("no GHCNh files for 1990");
}

#[test]
fn usage_error_creates_no_files() {
    let fixture = Fixture::new();
    fixture.download("ghcnh").assert_usage_error("--years");
    fixture.download("ghcnh --years 2024-2023").assert_usage_error("after the last");
    fixture.download("ghcnh --years 2024 file.psv").assert_usage_error("cannot be used with");
    fixture.download("ghcnh --years 2024 --station 72503014732").assert_usage_error("USW00014732");
    fixture.download("ghcnh --years 2024 --to 2023").assert_usage_error("none of the days");
    fixture.run("import ghcnh --years 2024 --source mirror").assert_usage_error("http://");
    assert!(fixture.sandbox.list("").is_empty());
    fixture.run("init").assert_ok();
    fixture.run("update").assert_error("records no download");
}

#[test]
fn isd_update_prints_ghcnh_command() {
    let fixture = Fixture::new();
    let report =
        "STATION,DATE,REPORT_TYPE,TMP\n72503014732,2025-08-27T03:51:00,FM-15,\"+0210,5\"\n";
    fixture.server.put("2025/72503014732.csv", report);
    fixture.download("isd --years 2025-").assert_stderr_has("ISD ended");
    fixture
        .run("update")
        .assert_stderr_has("ISD ended")
        .assert_stderr_has("daybook import ghcnh --years 2025- --station USW00014732");
}

#[test]
fn import_accepts_url_as_input() {
    let fixture = Fixture::new();
    fixture.publish(STATION_A, 3);
    let url = fixture.server.url("access/by-year/2024/psv/GHCNh_USW00099901_2024.psv");
    fixture.run(&format!("import ghcnh {url}")).assert_stdout_has("3 added");
}

#[test]
fn killed_update_is_completed_by_next_update() {
    let fixture = Fixture::with_download(2);
    for days in 3..15 {
        fixture.publish(STATION_A, days);
        let mut update = fixture.sandbox.command("update").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(u64::from(days - 3).pow(2)));
        update.kill().unwrap();
        update.wait().unwrap();
        fixture.run_update().assert_ok();
    }
}

#[test]
fn rainiest_scans_years_and_urls() {
    let fixture = Fixture::new();
    fixture.server.put("by_year/2023.csv.gz", format!("{STATION_A},20230101,PRCP,125,,,7,\n"));
    fixture.server.put("by_year/2024.csv.gz", format!("{STATION_B},20240101,PRCP,250,,,7,\n"));
    fixture.server.put(
        "ghcnd-stations.txt",
        format!("{STATION_B}  41.5000  -74.2500  912.0 NY MADE UP HILL\n"),
    );
    let by_years = fixture
        .run(&format!("rainiest --scan --years 2022- --source {} -r csv", fixture.server.url("")));
    assert_eq!(by_years.assert_stdout_has("MADE UP HILL").parse_column("value"), ["25.0", "12.5"]);
    let by_url = fixture
        .run(&format!("rainiest --scan {} -r csv", fixture.server.url("by_year/2023.csv.gz")));
    assert_eq!(by_url.parse_column("station"), [STATION_A]);
}

#[test]
fn update_restores_days_after_revert_rewind_or_switch() {
    let fixture = Fixture::with_download(5);
    fixture.run("branch early").assert_ok();
    fixture.publish(STATION_A, 8);
    fixture.run_update().assert_stdout_has("3 new days");
    for undo_command in ["revert main", "rewind 2024-03-05", "switch early"] {
        fixture.run(undo_command).assert_ok();
        fixture.run_update().assert_stdout_has("3 new days");
    }
}

#[test]
fn clone_updates_before_and_after_pull() {
    let fixture = Fixture::with_download(25);
    fixture.run("clone . copy").assert_ok();
    fixture
        .run("-C copy update")
        .assert_stdout_has("2 files whole")
        .assert_stdout_has("nothing changed");
    fixture.run("rewind 2024-03-20").assert_ok();
    fixture.run("-C copy pull").assert_ok();
    fixture.run("-C copy update").assert_stdout_has("5 new days");
}

#[test]
fn ghcn_file_with_uncertain_units_needs_units_option() {
    let sandbox = Sandbox::new();
    let order = "STATION,DATE,TMAX,TMAX_ATTRIBUTES\nUSW00000001,2024-07-15,96,\",,W\"\n";
    sandbox.write("order.csv", order);
    sandbox.run("import ghcn order.csv").assert_error("--units must be raw, metric or us");
    sandbox.run("import ghcn order.csv --units us").assert_ok();
    assert_eq!(sandbox.run("history tmax -r csv").parse_column("value"), ["35.6"]);
}

#[test]
fn former_canadian_id_finds_renamed_station() {
    let (sandbox, old_id, new_id) = (Sandbox::new(), "CA001012475", "CAN01012475");
    let format_row = |day| format!("{new_id},202401{day:02},PRCP,{day},,,C,\n");
    sandbox.write("2024.csv", String::from_iter((1..=31).map(format_row)));
    sandbox.run("import ghcn 2024.csv").assert_ok();
    sandbox
        .run(&format!("correct prcp --station {old_id} --day 2024-01-02 --set value=9 -m Gauge"))
        .assert_ok();
    for command in [
        "show prcp",
        "history prcp",
        "changes",
        "corrections",
        "stations",
        "series prcp",
        "top prcp",
        "rainiest",
        "rainiest --scan 2024.csv",
    ] {
        sandbox.run(&format!("{command} -r csv --station {old_id}")).assert_stdout_has(new_id);
    }
    sandbox
        .run(&format!("blame prcp --day 2024-01-02 --station {old_id}"))
        .assert_stdout_has("Gauge");

    sandbox.write("own.csv", format!("station,date,depth\n{old_id},2024-01-01,3\n"));
    sandbox.run("import table own own.csv --key station --date-column date").assert_ok();
    sandbox.run(&format!("history own -r csv --station {old_id}")).assert_stdout_has(old_id);
}
