//! init, status, tables, log, checkout, show, diff and history, on the synthetic examples.

use crate::harness::{CommandOutput, Sandbox};

/// Imports two stations' precipitation on 1, 2 and 5 June 1950.
fn create_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "1950.csv",
        "XAC00000001,19500601,PRCP,125,,,0,\nXAC00000002,19500601,PRCP,0,T,,0,\n\
         XAC00000001,19500602,PRCP,30,,,0,\nXAC00000002,19500605,PRCP,7,,,0,0700\n",
    );
    sandbox.run("import ghcn 1950.csv").assert_ok();
    sandbox
}

#[test]
fn reads_succeed_on_empty_repository() {
    let sandbox = Sandbox::new();
    sandbox.run("log").assert_error("no repository").assert_error("hint: name one with -C DIR");
    sandbox.run("init").assert_stderr_has("Created");
    sandbox.run("init").assert_error("already is a repository");
    sandbox.run("status").assert_stdout_has("none yet");
    sandbox.run("log -r csv").assert_stdout_eq("commit_hash,commit_date,rows\n");
    sandbox.run("tables -r json").assert_stdout_eq("[]\n");
    sandbox.run("checkout latest").assert_error("no days yet");
}

#[test]
fn repository_discovery_keeps_other_paths_relative() {
    let sandbox = create_repository();
    sandbox.write("below/keep", "");
    let run_in_subdirectory =
        |line| CommandOutput::capture(sandbox.command(line).current_dir(sandbox.path("below")));
    run_in_subdirectory("log").assert_stdout_has("1950-06-05");
    run_in_subdirectory("-C .. log -o log.csv").assert_stderr_has("Wrote 3 rows");
    assert_eq!(sandbox.list("below"), ["keep", "log.csv"]);
    sandbox.run("log -C below").assert_error("no repository");
}

#[test]
fn status_cites_a_revision_that_stays_readable() {
    let sandbox = create_repository();
    let head = sandbox.get_head();
    let status = sandbox.run("status");
    status.assert_stdout_has(&head).assert_stdout_has("3 days, 1950-06-01 to 1950-06-05");
    let cited = status.stdout.split("--at ").last().unwrap().trim();

    sandbox.write("fix.csv", "XAC00000001,19500601,PRCP,12,,,0,\n");
    sandbox.run("import ghcn fix.csv").assert_ok();
    let value = |options: &str| {
        sandbox
            .run(&format!("show prcp --station XAC00000001 -r csv {options}"))
            .parse_column("value")
    };
    assert_eq!(value("1950-06-01"), ["1.2"]);
    assert_eq!(value(&format!("1950-06-01 --at {cited}")), ["12.5"]);
    assert_eq!(value("1950-06-01@main~1"), ["12.5"]);
    sandbox
        .run(&format!("show prcp {head}"))
        .assert_stderr_has("superseded")
        .assert_stderr_has(cited);
    sandbox
        .run("diff 1950-06-01@main~1 1950-06-01 --stat -r csv")
        .assert_stdout_eq("table,added,modified,removed\nprcp,0,1,0\n");
}

#[test]
fn tables_lists_tables_and_columns() {
    let sandbox = create_repository();
    sandbox
        .run("tables -r csv")
        .assert_stdout_has("\nprcp,daily,1950-06-01,1950-06-05,4,mm,Precipitation\n")
        .assert_stdout_has("\nstations,reference,,,2,");
    sandbox
        .run("tables PRCP -r csv")
        .assert_stdout_has("column,type,unit,role\nstation,text,,key\nvalue,decimal(1),mm,\n");
}

#[test]
fn log_is_newest_first_and_applies_filters() {
    let sandbox = create_repository();
    assert_eq!(sandbox.run("log -r csv").parse_column("rows"), ["1", "1", "2"]);
    assert_eq!(
        sandbox.run("log --to 1950-06-04 -n 1 -r csv").parse_column("commit_date"),
        ["1950-06-02"]
    );
    sandbox
        .run("log --from 1951 --to 1950")
        .assert_usage_error("--from 1951-01-01 is after --to 1950-12-31");
    sandbox.run("log --from June").assert_usage_error("1950-06");
}

#[test]
fn checkout_moves_only_head() {
    let sandbox = create_repository();
    let get_values = || sandbox.run("show prcp -r csv").parse_column("value");
    sandbox
        .run("checkout 1950-06-03")
        .assert_error("the nearest days are 1950-06-02 and 1950-06-05");
    sandbox.run("checkout HEAD~1").assert_stderr_has("HEAD is at 1950-06-02");
    assert_eq!(get_values(), ["3.0"]);
    assert_eq!(sandbox.run("history prcp -r csv").parse_rows().len(), 4);
    sandbox.run("checkout latest").assert_stderr_has("follows");
    sandbox.write("more.csv", "XAC00000001,19500701,PRCP,99,,,0,\n");
    sandbox.run("import ghcn more.csv").assert_ok();
    assert_eq!(get_values(), ["9.9"]);
    sandbox.run("checkout 1950-06-01@main~1").assert_error("-o DIR");
}

#[test]
fn checkout_writes_every_table_of_the_day() {
    let sandbox = Sandbox::with_example("ghcn");
    sandbox.run("checkout 2024-01-17 -o day").assert_ok();
    let tables = sandbox.run("tables -r csv").parse_column("table");
    assert_eq!(sandbox.list("day").len(), tables.len());
    for table in tables {
        sandbox
            .run(&format!("show {table} 2024-01-17 -r csv"))
            .assert_stdout_eq(&sandbox.read(&format!("day/{table}.csv")));
    }
}

#[test]
fn show_and_history_select_stations_columns_and_days() {
    let sandbox = create_repository();
    sandbox.run("show prcp 1950-06-01 --columns mflag,value").assert_stdout_eq(
        "
station      mflag  value
                       mm
-----------  -----  -----
XAC00000001          12.5
XAC00000002  T        0.0
",
    );
    let head = sandbox.get_head();
    sandbox.run("history prcp --station XAC00000002 --from 1950-06-02 -r csv").assert_stdout_eq(
        &format!(
            "station,value,flagged_value,mflag,qflag,sflag,obs_time,commit_hash,commit_date\n\
         XAC00000002,0.7,,,,0,0700,{head},1950-06-05\n"
        ),
    );
    sandbox.run("show prcp --station XAC00000001").assert_stderr_has("no rows on 1950-06-05");
}

#[test]
fn diff_prints_cells_as_table_and_rows_as_csv() {
    let sandbox = create_repository();
    sandbox.run("diff 1950-06-01 HEAD~1 --columns value").assert_stdout_eq(
        "
table  diff_type  station      column  from  to   unit
-----  ---------  -----------  ------  ----  ---  ----
prcp   modified   XAC00000001  value   12.5  3.0  mm
prcp   removed    XAC00000002  value   0.0        mm
",
    );
    sandbox.run("diff 1950-06-02 1950-06-05 prcp --columns value -r csv").assert_stdout_eq(
        "diff_type,station,from_value,to_value\nremoved,XAC00000001,3.0,\nadded,XAC00000002,,0.7\n",
    );
    sandbox.run("diff HEAD HEAD").assert_stderr_has("No differences");
}

#[test]
fn unknown_names_print_suggestions_and_no_stdout() {
    let sandbox = Sandbox::with_example("isd");
    for (line, message) in [
        ("show air_tmp", "nearest: air_temp"),
        ("diff HEAD~1 HEAD airtemp", "hint: `daybook tables`"),
        ("history air_temp --columns medain", "nearest: median"),
        ("history air_temp --station 9900019999", "nearest: 99000199999"),
        ("diff HEAD~1 HEAD --station 9900019999", "nearest: 99000199999"),
        ("history stations", "hint: `daybook show TABLE`"),
        ("log --at nowhere", "nearest: main"),
        ("log -o absent/log.csv", "cannot write absent/log.csv"),
    ] {
        assert_eq!(sandbox.run(line).assert_error(message).stdout, "");
    }
    sandbox.run("log -o log.xlsx").assert_usage_error("names no format");
}

#[test]
fn output_format_follows_extension_and_ids_stay_text() {
    let sandbox = Sandbox::with_example("isd");
    for file in ["a.JSON", "b.parquet", "c.data -r csv"] {
        sandbox.run(&format!("history air_temp -o {file}")).assert_stdout_eq("");
    }
    let json: serde_json::Value = serde_json::from_str(&sandbox.read("a.JSON")).unwrap();
    assert_eq!(json[0]["station"], "99000199999");
    assert_eq!(json[0].as_object().unwrap().len(), 32);
    assert!(std::fs::read(sandbox.path("b.parquet")).unwrap().starts_with(b"PAR1"));
    sandbox.run("history air_temp -r csv").assert_stdout_eq(&sandbox.read("c.data"));
}

#[test]
fn every_format_exits_silently_on_closed_pipe() {
    let sandbox = Sandbox::with_example("ghcn");
    for format in ["table", "csv", "json", "parquet"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = CommandOutput::capture(
            sandbox.command(&format!("history prcp -r {format}")).stdout(writer),
        );
        assert_eq!(outcome.assert_ok().stderr, "");
    }
}
