//! The station index, as the commands build and use it.

use std::fmt::Write;
use std::fs;

use daybook_testkit::FileServer;
use rand::prelude::*;

use crate::harness::Sandbox;

const READS: [&str; 4] = [
    "history tmax --station ZZC00000007 -r csv",
    "series tmax --station ZZC00000007,ZZC00000021 --by month -r csv",
    "normals tmax --station ZZC00000007 --from 2000 --to 2004 -r csv",
    "stations --has tmax --station ZZC00000007 -r csv",
];

/// Five years of 24 stations.
fn create_repository() -> Sandbox {
    let (sandbox, mut text) = (Sandbox::new(), String::new());
    let days = chrono::NaiveDate::from_ymd_opt(2000, 1, 1).unwrap().iter_days().take(1827);
    for (number, day) in days.enumerate() {
        for station in (0..24).filter(|station| (station + number) % 41 != 0) {
            let (date, value) = (day.format("%Y%m%d"), number * number * (station + 1) % 307);
            writeln!(text, "ZZC{station:08},{date},TMAX,{value},,,S,").unwrap();
        }
    }
    sandbox.write("rows.csv", text);
    sandbox.run("import ghcn rows.csv").assert_ok();
    sandbox
}

fn list_index_files(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    sandbox.list(directory).into_iter().filter(|name| name.ends_with(".index")).collect()
}

fn run_reads(sandbox: &Sandbox) -> [String; 4] {
    READS.map(|line| sandbox.run(line).assert_ok().stdout.clone())
}

#[test]
fn import_builds_an_index_that_changes_no_result() {
    let sandbox = create_repository();
    sandbox.run("status").assert_stdout_has("Index");
    let files = list_index_files(&sandbox, ".daybook");
    sandbox
        .run("correct tmax --station ZZC00000007 --day 2002-06-01 --set value=44.4 -m Hot")
        .assert_ok();
    assert_eq!((files.len(), list_index_files(&sandbox, ".daybook")), (1, files));
    let results = run_reads(&sandbox);
    assert!(results[0].contains("44.4"));

    sandbox.run("config index off").assert_stdout_eq("off\n");
    sandbox.run("gc").assert_ok();
    assert_eq!(list_index_files(&sandbox, ".daybook"), [""; 0]);
    assert!(run_reads(&sandbox) == results);
    sandbox.run("config index sometimes").assert_usage_error("on or off");
    sandbox.run("config index --unset").assert_stdout_eq("on\n");
    assert_eq!(list_index_files(&sandbox, ".daybook").len(), 1);
}

#[test]
fn statistics_of_all_stations_are_the_same_with_and_without_the_index() {
    let (sandbox, mut text, mut rng) = (Sandbox::new(), String::new(), StdRng::seed_from_u64(3));
    let days = chrono::NaiveDate::from_ymd_opt(1990, 3, 9).unwrap().iter_days().take(4500);
    for (number, day) in days.enumerate() {
        let date = day.format("%Y%m%d");
        for (station, element) in
            (0..26).flat_map(|it| ["TMAX", "TMIN", "PRCP"].map(|name| (it, name)))
        {
            // Stations start late, end early, lack an element, or have gaps of any length.
            let is_absent = match station {
                0 => number < 1000 && element == "TMIN" || number > 4200 && element == "TMAX",
                1 => element == "TMIN",
                2 => (2000..2400).contains(&number),
                _ => rng.random_bool(if station < 8 { 0.03 } else { 0.0005 }),
            };
            let (value, flag) =
                (rng.random_range(-150..350), if rng.random_bool(0.001) { "X" } else { "" });
            let mut write_row = |element: &str, value: i32| {
                writeln!(text, "ZZC{station:08},{date},{element},{value},,{flag},S,").unwrap();
            };
            match element {
                "PRCP" if is_absent && station % 2 == 0 => {
                    write_row("MDPR", 70);
                    write_row("DAPR", 1);
                }
                _ if is_absent => {}
                "PRCP" => write_row(element, value.max(0) * 8),
                _ => write_row(element, value),
            }
        }
    }
    sandbox.write("rows.csv", text);
    sandbox.run("import ghcn rows.csv").assert_ok();
    sandbox
        .run("correct tmax --station ZZC00000009 --day 1995-06-01 --set value=44.4 -m Hot")
        .assert_ok();
    assert_eq!(list_index_files(&sandbox, ".daybook").len(), 3);
    let run_queries = || {
        [
            "series tmax,prcp,tmean,dtr,txx,tnn,frost_days,heating_degree_days,rx5day --by month",
            "series growing_season_length,consecutive_dry_days,sdii,prcp --by year --from 1991-02-03",
            "series tx90p,wsdi,r95p --by year --base-period 1991-1999",
            "series tmax --by season --include-flagged --units us",
            "trend tmin --keep-sparse",
        ]
        .map(|line| sandbox.run(&format!("{line} -r csv")).assert_ok().stdout.clone())
    };
    let results = run_queries();
    sandbox.run("config index off").assert_ok();
    sandbox.run("gc").assert_ok();
    assert_eq!(list_index_files(&sandbox, ".daybook"), [""; 0]);
    assert!(run_queries() == results && results.iter().all(|rows| rows.lines().count() > 20));
}

#[test]
fn repair_rebuilds_a_corrupted_index_and_gc_a_deleted_one() {
    let sandbox = create_repository();
    let (results, name) = (run_reads(&sandbox), list_index_files(&sandbox, ".daybook").remove(0));
    let path = sandbox.path(&format!(".daybook/{name}"));
    let mut bytes = fs::read(&path).unwrap();
    bytes[100..20_000].fill(0);
    fs::write(&path, bytes).unwrap();
    assert!(run_reads(&sandbox) == results);
    assert!(sandbox.run("verify").assert_error("`daybook repair`").stdout.contains(&name));
    sandbox.run("repair").assert_stdout_has("Rebuilt the station index");
    sandbox.run("verify").assert_ok();

    for name in list_index_files(&sandbox, ".daybook") {
        fs::remove_file(sandbox.path(&format!(".daybook/{name}"))).unwrap();
    }
    assert!(run_reads(&sandbox) == results);
    sandbox.run("gc").assert_ok();
    sandbox.run("verify").assert_ok().assert_stdout_has("No corruption");
    assert_eq!(list_index_files(&sandbox, ".daybook").len(), 1);
}

#[test]
fn remote_read_uses_a_pushed_index_and_a_clone_builds_its_own() {
    let sandbox = create_repository();
    sandbox.run("push ./www").assert_ok();
    let (server, expected) = (FileServer::start(sandbox.path("www")), sandbox.run(READS[0]).stdout);
    let revision = sandbox.run("revisions -r csv").parse_column("revision").remove(0);
    let reads_index = |line: String| {
        server.clear_log();
        let output = sandbox.run(&line.replace("URL", &server.url("")));
        assert!(output.assert_ok().stdout == expected || line.starts_with("clone"));
        server.requests().iter().any(|request| request.path.ends_with(".index"))
    };
    assert!(reads_index(format!("-C URL {}", READS[0])));
    assert!(!reads_index(format!("-C URL {} --at {revision}", READS[0])));
    assert!(!reads_index("clone URL copy".to_owned()));
    assert_eq!(list_index_files(&sandbox, "copy/.daybook").len(), 1);
}
