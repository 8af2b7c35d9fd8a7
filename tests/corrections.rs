//! Corrections, the audit trail, rewinds and reverts.

mod check;
mod review;

use std::fmt::Write;

use daybook_store::Day;
use daybook_testkit::find_test_data;

use crate::harness::{Sandbox, project_path};

const VALLEY: &str = "--station XAC00000002";
const CORRECT: &str = "correct prcp --station XAC00000002 --day 2024-01-17";

fn create_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_with("import ghcn --tag first", [project_path("examples/ghcn")]).assert_ok();
    sandbox
        .run("config author 'Desk <desk@example.org>'")
        .assert_stdout_eq("Desk <desk@example.org>\n");
    sandbox
}

fn read_prcp(sandbox: &Sandbox, day: &str) -> Vec<f64> {
    parse_floats(sandbox.run(&format!("show prcp {day} {VALLEY} -r csv")).parse_column("value"))
}

fn parse_floats(cells: Vec<String>) -> Vec<f64> {
    cells.iter().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn correction_is_audited_and_old_revisions_are_unchanged() {
    let sandbox = create_repository();
    let old_head = sandbox.get_head();
    sandbox
        .run(&format!("{CORRECT} --scale 0.1 --dry-run"))
        .assert_stdout_has("38.6")
        .assert_stdout_has("dry run");
    assert_eq!(sandbox.get_head(), old_head);

    sandbox
        .run(&format!("{CORRECT} --scale 0.1 -m Slipped"))
        .assert_stdout_has("44 replayed from 2024-01-17");
    sandbox.run(&format!("{CORRECT} --scale 1/10 -m Again")).assert_error("add --force");
    assert_eq!(read_prcp(&sandbox, "2024-01-17"), [38.6]);
    for day in ["2024-01-17@first", "2024-01-17 --at main~1", &format!("{old_head}~43")] {
        assert_eq!(read_prcp(&sandbox, day), [386.0], "{day}");
    }

    let revisions = sandbox.run("revisions -r csv").parse_rows();
    let latest = ["author", "message", "days_changed", "head_commit"].map(|c| &revisions[0][c]);
    assert_eq!(latest, ["Desk <desk@example.org>", "Slipped", "1", &sandbox.get_head()]);
    let (revision, time) = (&revisions[0]["revision"], &revisions[0]["time"]);
    sandbox.run("corrections -r csv").assert_stdout_eq(&format!(
        "table,date,station,column,source_value,corrected_value,status,revision,time,author,message
prcp,2024-01-17,XAC00000002,value,386.0,38.6,applied,{revision},{time},Desk <desk@example.org>,Slipped\n"
    ));
    let blame = sandbox.run(&format!("blame prcp --day 2024-01-17 {VALLEY} -r csv"));
    assert_eq!(parse_floats(blame.parse_column("value")), [38.6, 386.0]);
    assert_eq!(blame.parse_column("revision")[0], *revision);
    let changes = sandbox.run("changes --columns value -r csv");
    changes.assert_stdout_has(
        "table,date,diff_type,station,from_value,to_value\nprcp,2024-01-17,modified,",
    );
    assert_eq!(parse_floats(changes.parse_column("to_value")), [38.6]);
    sandbox.run("changes --stat -r csv").assert_stdout_eq(
        "table,change,column,count\nprcp,modified rows,,1\nprcp,changed cells,value,1\n",
    );

    sandbox.run("corrections --drop first").assert_error("no correction stems from");
    sandbox.run("corrections --drop main").assert_ok();
    assert_eq!(sandbox.get_head(), old_head);
    sandbox.run("corrections").assert_stderr_has("No corrections");
    sandbox.run("gc").assert_ok();
    sandbox.run("verify").assert_stdout_has("No corruption").assert_stdout_has("3 revisions");
}

#[test]
fn repeated_correction_is_ignored_and_pruned_one_can_be_dropped() {
    let sandbox = create_repository();
    sandbox.run(&format!("{CORRECT} --set value=386 -m Checked")).assert_stdout_has("1 corrected");
    sandbox
        .run(&format!("{CORRECT} --set value=386 -m Checked"))
        .assert_stdout_has("nothing changed");
    sandbox.run(&format!("{CORRECT} --scale 0.5 -m Half")).assert_ok();
    let id = sandbox.run("revisions -r csv").parse_column("revision").remove(0);
    sandbox.run(&format!("{CORRECT} --scale 0.5 --force -m Quarter")).assert_ok();
    assert_eq!(read_prcp(&sandbox, "2024-01-17"), [96.5]);
    let last_id = sandbox.run("revisions -r csv").parse_column("revision").remove(0);

    sandbox.run(&format!("correct prcp {VALLEY} --day 2024-01-18 --delete -m Hose")).assert_ok();
    sandbox.run("gc --keep-since 2100").assert_ok();
    assert_eq!(sandbox.run("corrections -r csv").parse_column("revision")[1], id);
    let blame = sandbox.run(&format!("blame prcp --day 2024-01-17 {VALLEY} -r csv"));
    assert_eq!(blame.parse_column("revision"), [last_id]);
    sandbox.run(&format!("corrections --drop {}", &id[..12])).assert_ok();
    assert_eq!(read_prcp(&sandbox, "2024-01-17"), [193.0]);
}

#[test]
fn import_does_not_override_correction() {
    let sandbox = create_repository();
    sandbox.run(&format!("{CORRECT} --set value=38.6 -m Slipped")).assert_ok();
    sandbox.write("new.csv", "XAC00000002,20240117,PRCP,390,,,7,0700\n");
    sandbox
        .run("import ghcn new.csv")
        .assert_stdout_has("went from 386.0 to 39.0; the correction keeps 38.6");
    sandbox.run("corrections -r csv").assert_stdout_has(",39.0,38.6,applied,");

    // A day whose only row is deleted by a correction can still lose that row at the source.
    let lines =
        ["20240301", "20240302", "20240303"].map(|d| format!("XAC00000002,{d},PRCP,5,,,7,\n"));
    sandbox.write("march.csv", lines.concat());
    sandbox.run("import ghcn march.csv").assert_ok();
    sandbox.run(&format!("correct prcp {VALLEY} --day 2024-03-02 --delete -m Hose")).assert_ok();
    sandbox.write("march.csv", format!("{}{}", lines[0], lines[2]));
    sandbox.run("import ghcn march.csv --replace").assert_stdout_has("1 removed");
    sandbox.run("corrections --drop main~1").assert_ok();
    sandbox.run("show prcp 2024-03-02").assert_error("no commit on 2024-03-02");
}

#[test]
fn scale_corrects_twenty_years_in_one_command() {
    let (sandbox, mut text) = (Sandbox::new(), String::new());
    let first: Day = "1950-01-01".parse().unwrap();
    for number in 0..7305 + 30 {
        let date = first.plus(number).to_string().replace('-', "");
        let factor = if number < 7305 { 10 } else { 1 };
        writeln!(text, "XAC00000001,{date},PRCP,{},,,7,", (number % 500 + 1) * factor).unwrap();
        writeln!(text, "XAC00000002,{date},PRCP,{},,,7,", number % 701).unwrap();
    }
    sandbox.write("rain.csv", text);
    sandbox.run("import ghcn rain.csv").assert_ok();
    let get_max_prcp = || parse_floats(sandbox.run("top prcp -n 1 -r csv").parse_column("value"));
    let before = sandbox.get_head();
    assert_eq!(get_max_prcp(), [500.0]);

    let span = "--station XAC00000001 --from 1950 --to 1969";
    sandbox
        .run(&format!("correct prcp {span} --scale 0.1 -m Unit"))
        .assert_stdout_has("7,305 corrected");
    sandbox.run("import ghcn rain.csv --replace").assert_stdout_has("nothing changed");
    assert_eq!(get_max_prcp(), [70.0]);
    sandbox.run("revert main").assert_ok();
    assert_eq!((sandbox.get_head(), get_max_prcp()), (before, vec![500.0]));
}

#[test]
fn reimport_after_rewind_restores_get_state() {
    let sandbox = create_repository();
    sandbox.run(&format!("{CORRECT} --delete -m Hose")).assert_ok();
    sandbox.run(&format!("correct stations {VALLEY} --set name=Valley -m Shorter")).assert_ok();
    let get_state = || (sandbox.get_head(), sandbox.run("show stations -r csv").parse_rows());
    let before = get_state();

    sandbox.run("checkout 2024-02-01").assert_ok();
    sandbox.run("rewind 2023-12-25").assert_stderr_has("2024-02-01 was checked out and is gone");
    let last_reports = sandbox.run("show stations -r csv").parse_column("last_report");
    assert_eq!(last_reports, ["2023-12-25", "2023-12-25", "2023-12-25", "2023-12-23"]);
    assert_eq!(sandbox.run("corrections -r csv").parse_column("status"), ["waiting", "applied"]);
    sandbox.run("revert main").assert_ok();
    assert_eq!(get_state(), before);

    sandbox.run("rewind 2023-12-25").assert_ok();
    sandbox.run_with("import ghcn", [project_path("examples/ghcn")]).assert_ok();
    assert_eq!(get_state(), before);
    assert_eq!(before.1[1]["name"], "Valley");
}

#[test]
fn revert_of_import_conflicts_if_its_rows_changed_again() {
    let sandbox = Sandbox::new();
    let import = |lines: &[(&str, u32)]| {
        let line = |(day, value): &(_, _)| format!("XAC00000002,202401{day},PRCP,{value},,,7,\n");
        sandbox.write("in.csv", lines.iter().map(line).collect::<String>());
        sandbox.run("import ghcn in.csv").assert_ok();
    };
    import(&[("01", 10), ("09", 10)]);
    import(&[("05", 10)]);
    import(&[("09", 20)]);
    let head = sandbox.get_head();
    sandbox
        .run("revert main~2")
        .assert_error("prcp of XAC00000002 on 2024-01-09: ours has value=2.0");
    assert_eq!(sandbox.get_head(), head);

    sandbox.run("revert main~2 --ours").assert_ok();
    assert_eq!(sandbox.run("log -r csv").parse_column("commit_date"), ["2024-01-09", "2024-01-05"]);
    sandbox.run("show stations -r csv").assert_stdout_has("2024-01-05,2024-01-09");
}

#[test]
fn correcting_an_hour_recomputes_statistics() {
    let sandbox = Sandbox::with_example("isd");
    let row = "air_temp --station 99000199999";
    let show = || sandbox.run(&format!("show {row} 2024-07-02 -r csv")).parse_rows().remove(0);
    let number = |column: &str| show()[column].parse::<f64>().unwrap();
    let (hour, min) = (number("hour7"), number("min"));
    sandbox
        .run(&format!("correct {row} --day 2024-07-02 --set hour3=45 hour4= -m Why"))
        .assert_ok();
    assert_eq!((number("max"), number("data_points")), (45.0, 23.0));
    sandbox.run("revert main").assert_ok();
    sandbox
        .run(&format!("correct {row} --from 2024-07 --offset -2 -m Why"))
        .assert_stdout_has("7 corrected");
    assert_eq!((number("hour7"), number("min")), (hour - 2.0, min - 2.0));
}

#[test]
fn correction_file_gives_one_revision_in_any_csv_dialect() {
    let mut heads = Vec::new();
    for file in [
        "date,station,value,mflag\n2024-01-17,XAC00000002,38.6,\n2023-12-25,XBM00000004,1.5,T\n2024-01-17,XAC00000001,NULL,\n",
        "\u{feff}Fixes\r\n\r\nStation;Date;Value;MFlag\r\nXAC00000002;17.01.2024;38,6;\r\nXBM00000004;25.12.2023;1,5;T\r\n;;;\r\nXAC00000001;17.01.2024;null;\r\n",
    ] {
        let sandbox = create_repository();
        sandbox.write("fixes.csv", file);
        sandbox.run("correct prcp --file fixes.csv -m Logbook").assert_stdout_has("3 corrected");
        assert_eq!(sandbox.run("revisions -r csv").parse_rows().len(), 2);
        assert_eq!(
            sandbox.run("changes -r csv").parse_column("diff_type"),
            ["added", "modified", "modified"]
        );
        heads.push(sandbox.get_head());
    }
    assert_eq!(heads[0], heads[1]);
}

#[test]
fn invalid_corrections_are_rejected_and_change_nothing() {
    let sandbox = create_repository();
    for (options, cause) in [
        ("--station XAC0000002 --day 2024-01-17 --set value=1", "nearest: XAC00000002"),
        ("--station XAC00000002 --day 2042-01-17 --set value=1", "no row for XAC00000002 on 2042"),
        ("--station XBM00000004 --day 2023-12-25 --scale 2", "no row for XBM00000004"),
        ("--station XAC00000002 --day 2024-01-17 --set valu=1", "nearest: value"),
        ("--station XAC00000002 --day 2024-01-17 --set value=1.25", "in steps of 0.1"),
        ("--station XAC00000002 --day 2024-01-17 --scale 2 --columns mflag", "among: value"),
    ] {
        sandbox.run(&format!("correct prcp {options} -m Why")).assert_error(cause);
    }
    for (rows, cause) in [
        (
            "2024-01-17,XAC00000002,1\n2024-01-17,XAC00000002,2",
            "line 3: line 2 sets a different value for the same row",
        ),
        ("2024-01-17,XAC00000002,1\n2024-01-17,NOWHERE,2", "line 3: no station named"),
        ("2024-01-17,XAC00000002,", "line 2: the row sets nothing"),
        ("2024-02-30,XAC00000002,1", "line 2: \"2024-02-30\" is not a day"),
    ] {
        sandbox.write("fixes.csv", format!("date,station,value\n{rows}\n"));
        sandbox.run("correct prcp --file fixes.csv -m Why").assert_error(cause);
    }
    sandbox.run(&format!("correct prcp {VALLEY} --delete -m Why")).assert_usage_error("add --day");
    sandbox.run(&format!("{CORRECT} --delete")).assert_usage_error("--message");
    sandbox
        .run(&format!("{CORRECT} --delete --scale 2 -m Why"))
        .assert_usage_error("cannot be used with");
    sandbox.run("tag first main").assert_ok();
    sandbox.run("tag main").assert_error("already");
    assert_eq!(sandbox.run("revisions -r csv").parse_rows().len(), 1);
}

#[test]
fn verify_names_corrupted_file() {
    let sandbox = create_repository();
    let pack = crate::killed::list_files(&sandbox)
        .into_iter()
        .find(|name| name.ends_with(".pack"))
        .unwrap();
    let path = sandbox.path(".daybook").join(&pack);
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[40] ^= 1;
    std::fs::remove_file(&path).unwrap();
    std::fs::write(path, bytes).unwrap();
    let outcome = sandbox.run("verify");
    assert!(outcome.assert_error("corrupted").stdout.contains(&pack), "{outcome:?}");
}

#[test]
fn changes_lists_differences_between_real_noaa_versions() {
    let Some(directory) = find_test_data("ghcn/vintages/USW00003870") else { return };
    let (old, new) = (directory.join("2012-12-11.dly"), directory.join("2025-03-04.dly"));
    let sandbox = Sandbox::new();
    sandbox.run_with("import ghcn --tag cited", [&old]).assert_stdout_has("261,740 added");
    let cited = sandbox.run("history tmax -r csv").assert_ok().stdout.clone();
    sandbox.run_with("import ghcn --replace", [&new]).assert_ok();

    let (mut numbers, mut flags, mut removed) = (0, 0, 0);
    for row in sandbox.run("changes --from 1800 -r csv").parse_rows() {
        let number =
            |side| row[&format!("{side}_value")].clone() + &row[&format!("{side}_flagged_value")];
        match row["diff_type"].as_str() {
            "removed" => removed += 1,
            "modified" if number("from") != number("to") => numbers += 1,
            "modified" => flags += 1,
            _ => {}
        }
    }
    assert_eq!((numbers, flags, removed), (37, 349, 4));
    sandbox.run("history tmax --at cited -r csv").assert_stdout_eq(&cited);

    let expected = Sandbox::new();
    expected.run_with("import ghcn", [&new]).assert_ok();
    assert_eq!(sandbox.get_head(), expected.get_head());
}
