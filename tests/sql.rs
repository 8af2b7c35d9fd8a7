//! `daybook sql`: where its statements come from, and the shell.

use std::fs::File;
use std::process::Command;

use crate::harness::{CommandOutput, Sandbox, project_path};

#[test]
fn dolts_queries_run_as_typed() {
    let sandbox = Sandbox::with_example("isd");
    let query = "SELECT * FROM dolt_history_air_temp \
                 WHERE station = '99000199999' AND commit_date >= '2000-01-01'";
    let mut rows = sandbox.run_with("sql -r csv -q", [query]).parse_rows();
    assert!(!rows.is_empty() && rows.iter_mut().all(|row| row.remove("committer").is_some()));
    assert_eq!(rows, sandbox.run("history air_temp --station 99000199999 -r csv").parse_rows());

    let mut stations = sandbox.run("show stations -r csv").parse_rows();
    let ending = stations[0]["name"].rsplit(' ').next().unwrap().to_owned();
    stations.retain(|row| row["name"].ends_with(&ending));
    let query = format!("SELECT * FROM stations WHERE name LIKE '%{ending}'");
    assert_eq!(sandbox.run_with("sql -r csv -q", [query]).parse_rows(), stations);
}

#[test]
fn plain_table_name_follows_checkout() {
    let sandbox = Sandbox::with_example("isd");
    let earlier = sandbox.run("show air_temp HEAD~1 -r csv").assert_ok().stdout.clone();
    sandbox.run("checkout HEAD~1").assert_ok();
    sandbox.run("sql -r csv -q 'SELECT * FROM air_temp'").assert_stdout_eq(&earlier);
}

#[test]
fn corrections_are_listed_as_their_command_lists_them() {
    let sandbox = Sandbox::with_example("isd");
    let station = sandbox.run("show air_temp -r csv").parse_column("station").remove(0);
    let day = sandbox.run("log -n 1 -r csv").parse_column("commit_date").remove(0);
    let correct =
        format!("correct air_temp --station {station} --day {day} --set hour3=1.5 -m Why");
    sandbox.run(&correct).assert_ok();
    let listed = sandbox.run("corrections -r csv").assert_stdout_has("1.5").stdout.clone();
    sandbox.run("sql -r csv -q 'SELECT * FROM corrections'").assert_stdout_eq(&listed);
}

#[test]
fn scripts_are_read_from_file_or_stdin() {
    let sandbox = Sandbox::with_example("isd");
    sandbox.write("two.sql", "-- Two results\r\nSELECT 1 AS a;\r\nSELECT 2 AS b\r\n");
    sandbox.run("sql -r csv -f two.sql").assert_stdout_eq("a\n1\nb\n2\n");
    let script = File::open(sandbox.path("two.sql")).unwrap();
    CommandOutput::capture(sandbox.command("sql -r csv").stdin(script))
        .assert_stdout_eq("a\n1\nb\n2\n");

    sandbox.run("sql -f two.sql -o two.csv").assert_usage_error("holds one result");
    sandbox.run("sql").assert_usage_error("no statement");
    sandbox.write("bad.sql", "SELECT 1;\nSELECT (;");
    let bad = sandbox.run("sql -f bad.sql");
    assert_eq!(bad.assert_error("bad.sql: cannot read the SQL").stdout, "");
    sandbox.run("sql -q 'SELECT * FROM air_tmp'").assert_error("nearest: air_temp");
    sandbox.run("sql -q 'DELETE FROM air_temp'").assert_error("daybook correct --delete");
}

#[test]
fn shell_completes_names_saves_history_and_survives_ctrl_c() {
    let Some(python) = daybook_testkit::find_program("python3") else { return };
    let sandbox = Sandbox::with_example("isd");
    let mut shell_driver = Command::new(python);
    shell_driver.arg(project_path("tests/sql_shell_driver.py")).arg(env!("CARGO_BIN_EXE_daybook"));
    shell_driver.current_dir(sandbox.path("")).env("HOME", sandbox.path("")).env("TERM", "xterm");
    CommandOutput::capture(&mut shell_driver).assert_ok();
    assert!(sandbox.read(".daybook_sql_history").contains("dolt_history_air_temp"));
}

#[test]
fn commit_columns_are_renamed_on_name_conflict() {
    let sandbox = Sandbox::new();
    sandbox.write("builds.csv", "job,committer,commit\nnightly,Desk,abc\n");
    sandbox.run("import table builds builds.csv --key job --date 2024-05-09").assert_ok();
    sandbox
        .run("sql -r csv -q 'SELECT committer FROM history_builds'")
        .assert_stdout_eq("committer\nDesk\n");
    let query = "SELECT to_commit_ FROM diff_builds WHERE to_commit = 'abc'";
    let expected = format!("to_commit_\n{}\n", sandbox.get_head());
    sandbox.run_with("sql -r csv -q", [query]).assert_stdout_eq(&expected);
}
