//! The reflog, and commands that could change or delete a cited revision.

mod point_in_time;

use crate::harness::Sandbox;

/// Imports one row into table `t`, on a day of January 2020.
fn import_day(sandbox: &Sandbox, day: u32) {
    sandbox.write("row.csv", "k,value\na,1\n");
    sandbox.run(&format!("import table t row.csv --key k --date 2020-01-{day:02}")).assert_ok();
}

#[test]
fn reflog_lists_each_operation_and_finds_a_deleted_tag() {
    let sandbox = Sandbox::new();
    import_day(&sandbox, 1);
    sandbox.run("switch --create side").assert_ok();
    sandbox.run("correct t --station a --day 2020-01-01 --set value=2 -m Why").assert_ok();
    assert_eq!(sandbox.run("reflog -r csv").parse_column("operation"), ["correct", "branch"]);
    assert_eq!(sandbox.run("reflog main -r csv").parse_column("operation"), ["import"]);
    sandbox.run("reflog mian").assert_error("nearest: main");

    for line in ["tag paper", "switch main", "branch --delete side"] {
        sandbox.run(line).assert_ok();
    }
    sandbox.run("tag --delete paper").assert_error("--force");
    sandbox.run("tag --delete paper --force").assert_ok();
    let deletion = sandbox.run("reflog --all -r csv").parse_rows().remove(0);
    assert_eq!([&deletion["name"], &deletion["operation"]], ["paper", "delete tag"]);
    sandbox.run("tag paper").assert_error("--force");
    sandbox.run(&format!("tag paper {}", deletion["revision"])).assert_ok();
    sandbox.run("show t --at paper -r csv").assert_stdout_eq("k,value\na,2\n");
    sandbox.run("tag --delete paper --force").assert_ok();
    sandbox.run("tag paper --force").assert_ok();
}

#[test]
fn keep_since_names_the_remote_that_lacks_revisions() {
    let sandbox = Sandbox::new();
    import_day(&sandbox, 1);
    sandbox.run("push ./hub").assert_ok();
    (2..4).for_each(|day| import_day(&sandbox, day));
    sandbox
        .run("gc --keep-since 2100")
        .assert_stderr_has("kept 2 older revisions")
        .assert_stderr_has("/hub");
    sandbox.run("remote remove ./hub").assert_ok();
    sandbox.run("gc --keep-since 2100").assert_stdout_has("Dropped 2 revisions");
}

/// Root bypasses permissions, so this also checks that no file is created or replaced.
#[cfg(unix)]
#[test]
fn reads_and_dry_runs_work_in_a_read_only_repository() {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    (1..3).for_each(|day| import_day(&sandbox, day));
    sandbox.run("correct t --station a --day 2020-01-01 --set value=2 -m Why").assert_ok();
    sandbox.write("year.csv", "XAC00000001,20200101,PRCP,40,,,7,\n");
    let directory = sandbox.path(".daybook");
    fs::remove_file(directory.join("lock")).unwrap();
    let set_mode =
        |mode| fs::set_permissions(&directory, fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    let files = sandbox.list(".daybook");

    let reads =
        ["status", "history t", "corrections", "reflog", "verify", "push ./hub"].map(String::from);
    let dry_runs = [
        "import table t row.csv --date 2020-01-05",
        "import ghcn year.csv",
        "correct t --station a --day 2020-01-02 --delete",
        "corrections --drop main",
        "revert main",
        "rewind 2020-01-01",
        "gc --keep-since 2100",
    ];
    for line in dry_runs.map(|line| format!("{line} --dry-run")) {
        sandbox.run(&line).assert_ok();
        assert_eq!(sandbox.list(".daybook"), files, "{line}");
    }
    reads.iter().for_each(|line| _ = sandbox.run(line).assert_ok());
    set_mode(0o755);
}
