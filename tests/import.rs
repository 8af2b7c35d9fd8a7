//! `daybook import isd` and `daybook import ghcn`.

use crate::harness::{Sandbox, project_path};

const RAIN: &str = "XAC00000001,20240701,PRCP,10,,,a,
XAC00000001,20240702,PRCP,20,,,a,
XAC00000001,20240703,PRCP,30,,,a,
XAC00000002,20240703,PRCP,40,,,a,
";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rain.csv", RAIN);
    sandbox
}

#[test]
fn first_import_creates_repository_and_prints_hint() {
    let sandbox = Sandbox::new();
    let import = || sandbox.run_with("-C 'my data' import isd", [project_path("examples/isd")]);
    let first = import();
    first
        .assert_stdout_has("1 value flagged suspect or erroneous")
        .assert_stderr_has("-C 'my data' show air_temp");
    let head = first.stdout.lines().find(|line| line.starts_with("Head")).unwrap();
    assert_eq!(
        import().assert_stdout_has(head).assert_stdout_has("none: nothing changed").stderr,
        ""
    );
}

#[test]
fn dry_run_or_missing_input_creates_no_repository() {
    let sandbox = create_sandbox();
    sandbox
        .run("import ghcn rain.csv --dry-run")
        .assert_stdout_has("4 added, 0 changed")
        .assert_stdout_has("dry run");
    sandbox.run("import ghcn rian.csv").assert_error("cannot read rian.csv");
    assert_eq!(sandbox.list("."), ["rain.csv"]);
}

#[test]
fn failed_import_removes_only_a_newly_created_repository() {
    let sandbox = create_sandbox();
    let failures = ["import isd rain.csv", "import table t rain.csv --key plot"];
    for (line, repository_option) in failures.iter().zip(["", "-C new/data"]) {
        sandbox.run(&format!("{repository_option} {line}")).assert_error("rain.csv");
        assert_eq!(sandbox.list("."), ["rain.csv"]);
    }
    sandbox.run("init").assert_ok();
    sandbox.run(failures[0]).assert_error("rain.csv");
    assert_eq!(sandbox.list("."), [".daybook", "rain.csv"]);
}

#[test]
fn import_filters_by_station_and_day() {
    let options = "--station XAC00000001 --from 2024-07-02 --to 2024 --threads 1 --memory 1k";
    create_sandbox()
        .run(&format!("import ghcn rain.csv {options} -m July --tag v1"))
        .assert_stdout_has("2 days from 2024-07-02 to 2024-07-03, at 1 station")
        .assert_stdout_has("2 values of other stations or days");
    create_sandbox().run("import ghcn rain.csv --memory 512").assert_usage_error("500M");
}

#[test]
fn replace_removes_rows_and_replays_later_commits() {
    let sandbox = create_sandbox();
    sandbox.run("import ghcn rain.csv").assert_ok();
    sandbox.write("rain.csv", RAIN.replace("XAC00000001,20240702,PRCP,20,,,a,\n", ""));
    sandbox.run("import ghcn rain.csv").assert_stdout_has("nothing changed");
    sandbox
        .run("import ghcn rain.csv --replace")
        .assert_stdout_has("1 removed; 1 replayed from 2024-07-02");
}

#[test]
fn malformed_line_fails_import_unless_skipped() {
    let sandbox = create_sandbox();
    sandbox.write("rain.csv", RAIN.replace(",20,", ",twenty,"));
    let import = sandbox.run("import ghcn rain.csv");
    import.assert_error("rain.csv, line 2: the value \"twenty\"").assert_error("--skip-bad-lines");
    sandbox
        .run("import ghcn rain.csv --skip-bad-lines")
        .assert_stdout_has("3 added")
        .assert_stdout_has("1 bad line");
    sandbox.run("import isd rain.csv").assert_error("import ghcn");
}

#[test]
fn file_url_resolves_to_same_directory_for_import_and_read() {
    let sandbox = Sandbox::new();
    let repository_option = format!("-C 'file://{}'", sandbox.path("here").display());
    sandbox
        .run_with(&format!("{repository_option} import ghcn"), [project_path("examples/ghcn")])
        .assert_ok();
    sandbox.run(&format!("{repository_option} tables")).assert_stdout_has("prcp");
    assert_eq!(sandbox.list(""), ["here"]);
}
