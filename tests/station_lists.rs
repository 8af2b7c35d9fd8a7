//! `stations` in NOAA's lists, on disk and on a server on loopback.

use std::time::Duration;

use daybook_testkit::{Fault, FileServer};

use crate::harness::{CommandOutput, Sandbox};

const ISD: &str = "USAF,WBAN,STATION NAME,CTRY,STATE,ICAO,LAT,LON,ELEV(M),BEGIN,END
990010,99999,BY WMO,XA,,,+10.000,+010.000,+0001.0,19500701,20250824
990020,99999,BY ICAO,XA,,XAAA,+20.000,+010.000,+0001.0,20000101,20091231
990030,12345,BY WBAN,XA,,XAAB,+30.000,+010.000,+0001.0,19730101,20250824
990040,99999,NUMBER USED AGAIN,XA,,,+40.000,+010.000,+0001.0,19730101,19991231
990051,99999,BY USAF,XA,,,+50.000,+010.000,+0001.0,19730101,20250824
990060,99999,NO POSITION,XA,,,,,,19730101,20250824
";
const GHCNH: &str = "GHCN_ID,LATITUDE,LONGITUDE,ELEVATION,STATE,NAME,WMO_ID,ICAO
XAN00000001,10.01,10,1,,ONE,99001,
XAI0000XAAA,20,10,1,,TWO,open,
XAW00012345,30.05,10,1,,THREE,,
XAI0000XAAB,30,10,1,,NEARER THAN THREE,,XAAB
XAM00099004,40.1,10,1,,FOUR,99004,
XAA00990051,50,10,1,,FIVE,,
XAM00099005,50,10,1,,BESIDE FIVE,,
XAM00099006,60,10,1,,SIX,,
";
const DAILY: &str = "\
XAC00000001  10.0000   10.0000    8.0    LONG RECORD
XAC00000002  11.0000   10.0000    8.0    SHORT RECORD
XAC00000003  12.0000   10.0000    8.0    RAIN ALONE
";
const INVENTORY: &str = "\
XAC00000001  10.0000   10.0000 TMAX 1900 2024
XAC00000002  11.0000   10.0000 TMAX 2006 2024
XAC00000002  11.0000   10.0000 PRCP 1900 2024
XAC00000003  12.0000   10.0000 PRCP 1900 2024
";

/// A sandbox with an HTTP server for the lists in its `mirror` directory.
struct Mirror {
    sandbox: Sandbox,
    server: FileServer,
}

impl Mirror {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let server = FileServer::start(sandbox.path("mirror"));
        server.put("isd-history.csv", ISD);
        server.put("doc/ghcnh-station-list.csv", GHCNH);
        server.put("ghcnd-stations.txt", DAILY);
        server.put("ghcnd-countries.txt", "XA Made-up Côte\n");
        server.put("ghcnd-inventory.txt", INVENTORY);
        server.put("by_year/1900.csv", "no list");
        Self { sandbox, server }
    }

    fn run_local(&self, options: &str) -> CommandOutput {
        self.sandbox.run(&format!("stations -r csv {options} --source mirror"))
    }

    fn run_remote(&self, options: &str) -> CommandOutput {
        let line = format!("stations -r csv {options} --source {}", self.server.url(""));
        let mut command = self.sandbox.command(&line);
        command
            .env("DAYBOOK_CACHE_DIR", self.sandbox.path("cache"))
            .env("DAYBOOK_NET_RETRIES", "0");
        CommandOutput::capture(&mut command)
    }

    /// Returns the response statuses since the last call.
    fn take_statuses(&self) -> Vec<u16> {
        let statuses = self.server.requests().iter().map(|request| request.status).collect();
        self.server.clear_log();
        statuses
    }
}

#[test]
fn successor_matches_identifier_and_location() {
    let mirror = Mirror::new();
    let output = mirror.run_local("--archive isd");
    let successors = ["XAN00000001", "XAI0000XAAA", "XAW00012345", "", "XAA00990051", ""];
    assert_eq!(output.parse_column("ghcnh"), successors);
    assert_eq!(output.parse_column("ghcnh_km"), ["1.11", "0.0", "5.56", "", "0.0", ""]);
    mirror
        .sandbox
        .run("stations --source mirror/isd-history.csv")
        .assert_stderr_has("without GHCNh's list");
}

#[test]
fn search_covers_all_archives() {
    Mirror::new().run_local("--near 10,10 -n 3 --country 'made-up cote'").assert_stdout_eq(
        "
station,archive,name,country,state,latitude,longitude,elevation,distance_km,first_year,last_year,ghcnh,ghcnh_km
99001099999,isd,\"BY WMO, XA\",Made-up Côte,,10.0,10.0,1.0,0.0,1950,2025,XAN00000001,1.11
XAC00000001,ghcn,LONG RECORD,Made-up Côte,,10.0,10.0,8.0,0.0,,,,
XAN00000001,ghcnh,ONE,Made-up Côte,,10.01,10.0,1.0,1.11,,,,
",
    );
}

#[test]
fn lists_report_upper_bound_of_coverage() {
    let mirror = Mirror::new();
    let tmax = mirror.run_local("--has tmax --from 1991 --to 2020");
    assert_eq!(tmax.assert_stderr_has("at most").parse_column("max_coverage"), ["100.0", "50.0"]);
    assert_eq!(tmax.parse_column("first_year"), ["1900", "2006"]);
    assert_eq!(mirror.run_local("--has tmax --to 2005").parse_column("name"), ["LONG RECORD"]);

    let hourly =
        |options| mirror.run_local(&format!("--has air_temp --from 2000 --to 2019 {options}"));
    assert_eq!(hourly("").parse_rows().len(), 5 + 8);
    assert_eq!(hourly("--min-coverage 90").parse_column("archive"), ["isd"; 4]);

    mirror.run_local("--has tmix").assert_error("nearest: tmax");
    mirror.run_local("--has airtemp").assert_error("nearest: air_temp");
    mirror
        .run_local("--has tmax --archive isd")
        .assert_usage_error("table tmax exists only in GHCN-Daily");
    let no_inventory = mirror.sandbox.run("stations --has tmax --source mirror/ghcnd-stations.txt");
    no_inventory.assert_error("has no ghcnd-inventory.txt");
}

#[test]
fn invalid_lists_are_rejected() {
    let mirror = Mirror::new();
    mirror.sandbox.run("stations --source mirror/by_year").assert_error("has no list");
    mirror.sandbox.run("stations --source mirror/by_year/1900.csv").assert_error("is not a list");
    mirror.server.put("isd-history.csv", ISD.replace("+20.000", "north"));
    mirror.run_local("").assert_error("isd-history.csv, line 3");
}

#[test]
fn cached_lists_are_revalidated_after_one_day() {
    let mirror = Mirror::new();
    let expected = mirror.run_local("").assert_ok().stdout.clone();
    mirror.run_remote("").assert_stdout_eq(&expected);
    assert_eq!(mirror.take_statuses(), [200; 4], "the inventory is not needed");
    mirror.run_remote("").assert_stdout_eq(&expected);
    assert!(mirror.take_statuses().is_empty());

    for name in mirror.sandbox.list("cache/lists") {
        mirror.sandbox.backdate(&format!("cache/lists/{name}"), Duration::from_hours(25));
    }
    mirror.run_remote("").assert_stdout_eq(&expected);
    mirror.run_remote("").assert_stdout_eq(&expected);
    assert_eq!(mirror.take_statuses(), [304; 4]);

    mirror.server.put("ghcnd-stations.txt", DAILY.replace("RAIN ALONE", "RENAMED"));
    mirror.run_remote("--refresh").assert_stdout_has("RENAMED");
}

#[test]
fn server_failure_falls_back_to_cached_lists() {
    let mirror = Mirror::new();
    mirror.server.inject_persistent_fault("", Fault::Status(503));
    mirror.run_remote("").assert_error("503");
    mirror.server.clear_faults();
    mirror.server.inject_persistent_fault("isd-history", Fault::Status(503));
    mirror
        .run_remote("")
        .assert_stderr_has("searched without a list")
        .assert_stdout_has("LONG RECORD");

    for page in ["<html>Moved</html>", ""] {
        mirror.server.put("ghcnd-stations.txt", page);
        mirror
            .run_remote("--archive ghcn --refresh")
            .assert_stderr_has("searched the copy of")
            .assert_stdout_has("LONG RECORD");
    }
    mirror.sandbox.write("a file", "");
    let line = format!("stations --source {}", mirror.server.url("doc/ghcnh-station-list.csv"));
    let mut command = mirror.sandbox.command(&line);
    CommandOutput::capture(command.env("XDG_CACHE_HOME", mirror.sandbox.path("a file")))
        .assert_stdout_has("BESIDE FIVE");
}
