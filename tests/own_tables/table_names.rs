//! Renaming and dropping tables, and a user's table that has the name of one of NOAA's.

use crate::harness::Sandbox;

const SITES: &str = "station,name,latitude,longitude,owner\nA,Roof,37.8,-122.2,School\n\
                     XAC00000001,Pier,1.5,2.5,Town\n";
const IMPORT_SITES: &str = "import table stations sites.csv --key station";
const IMPORT_GHCN: &str = "import ghcn ghcn.csv";

fn create_station_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sites.csv", SITES);
    sandbox.write(
        "ghcn.csv",
        "XAC00000001,20240101,TMAX,100,,,X,\nXAC00000002,20240101,PRCP,5,,,X,\n",
    );
    sandbox
}

#[track_caller]
fn assert_stations(sandbox: &Sandbox, expected: &str) {
    let output = sandbox.run("show stations --columns name,last_report,owner -r csv");
    output.assert_stdout_eq(&format!("station,name,last_report,owner\n{expected}"));
}

const ALL_STATIONS: &str =
    "A,Roof,,School\nXAC00000001,Pier,2024-01-01,Town\nXAC00000002,,2024-01-01,\n";

#[test]
fn own_stations_coexist_with_noaa_stations_in_either_order() {
    for commands in [[IMPORT_SITES, IMPORT_GHCN], [IMPORT_GHCN, IMPORT_SITES]] {
        let sandbox = create_station_files();
        for command in commands {
            sandbox.run(command).assert_ok();
        }
        assert_stations(&sandbox, ALL_STATIONS);
        for command in commands {
            sandbox.run(&format!("{command} --replace")).assert_stdout_has("nothing changed");
        }
        assert_eq!(sandbox.run("stations --name roof -r csv").parse_column("station"), ["A"]);
        for table in ["tmax", "prcp"] {
            sandbox.run(&format!("drop table {table}")).assert_ok();
        }
        assert_stations(&sandbox, "A,Roof,,School\nXAC00000001,Pier,,Town\n");
        sandbox.run("verify").assert_ok();
    }
}

#[test]
fn own_stations_survive_a_merge_of_noaa_imports() {
    let sandbox = create_station_files();
    sandbox.write("later.csv", "XAC00000001,20240102,TMAX,100,,,X,\n");
    for command in [
        IMPORT_SITES,
        "branch side",
        IMPORT_GHCN,
        "switch side",
        "import ghcn later.csv",
        "merge main",
    ] {
        sandbox.run(command).assert_ok();
    }
    assert_stations(&sandbox, &ALL_STATIONS.replacen("2024-01-01", "2024-01-02", 1));
}

#[test]
fn incompatible_stations_table_can_be_renamed() {
    let sandbox = create_station_files();
    sandbox.run("import table stations sites.csv --key name").assert_ok();
    sandbox.run(IMPORT_GHCN).assert_error("if it is yours, rename it");
    sandbox.run("rename table stations sites").assert_ok();
    sandbox.run(IMPORT_GHCN).assert_ok();
    for command in ["rename table stations x", "rename table tmax x", "drop table stations"] {
        sandbox.run(command).assert_error("imports keep the table");
    }
}

fn import_corrected_table(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "date,k,v\n2024-01-01,a,1\n2024-01-02,a,-999\n");
    sandbox
        .run(&format!("import table {name} in.csv --key k --date-column date --na -999"))
        .assert_ok();
    sandbox
        .run(&format!("correct {name} --station a --day 2024-01-01 --set v=5 -m Why"))
        .assert_ok();
    sandbox
}

fn list_tables(sandbox: &Sandbox) -> String {
    sandbox.run("tables -r csv").parse_column("table").join(" ")
}

#[test]
fn rename_keeps_rows_corrections_and_options() {
    let sandbox = import_corrected_table("old");
    sandbox.run("rename table old new --dry-run").assert_ok();
    sandbox.run("rename table OLD New").assert_ok();
    assert_eq!(list_tables(&sandbox), "new corrections import_options");
    assert_eq!(sandbox.get_head(), import_corrected_table("new").get_head());
    sandbox.run("import table new in.csv --date-column date").assert_stdout_has("nothing changed");
    assert_eq!(sandbox.run("history old --at main~1 -r csv").parse_column("v"), ["5", ""]);
    for (arguments, cause) in [
        ("old x", "no table"),
        ("new new", "exists"),
        ("new corrections", "keeps that table"),
        ("corrections x", "keeps that table"),
        ("new a/b", "a table name"),
    ] {
        sandbox.run(&format!("rename table {arguments}")).assert_error(cause);
    }
    sandbox.run("corrections --drop main~1").assert_ok();
    assert_eq!(sandbox.run("history new -r csv").parse_column("v"), ["1", ""]);
    for command in ["gc", "verify", "clone . copy", "-C copy verify"] {
        sandbox.run(command).assert_ok();
    }
}

#[test]
fn revert_undoes_a_drop_or_a_rename() {
    for (command, tables) in
        [("drop table t", ""), ("rename table t u", "u corrections import_options")]
    {
        let sandbox = import_corrected_table("t");
        let before = sandbox.get_head();
        sandbox.run(command).assert_ok();
        assert_eq!(list_tables(&sandbox), tables);
        sandbox.run("changes").assert_ok();
        sandbox.run("revert main").assert_ok();
        assert_eq!(
            (sandbox.get_head(), &*list_tables(&sandbox)),
            (before, "t corrections import_options")
        );
        assert_eq!(sandbox.run("corrections -r csv").parse_column("table"), ["t"]);
        sandbox.run("verify").assert_ok();
    }
}

#[track_caller]
fn run_commands(sandbox: &Sandbox, commands: &[&str]) {
    for command in commands {
        sandbox.run(command).assert_ok();
    }
}

/// A corrected table `old`, with a branch `side` that has changed it by `edit`.
fn create_edited_branch(edit: &str) -> Sandbox {
    let sandbox = import_corrected_table("old");
    sandbox.write("later.csv", "date,k,v\n2024-01-02,a,2\n2024-01-03,b,3\n");
    run_commands(&sandbox, &["switch --create side", edit, "switch main"]);
    sandbox
}

const IMPORT_LATER: &str = "import table old later.csv --date-column date";

/// A merge used to leave the other side's changes in a table with the old name.
#[test]
fn merge_applies_changes_to_the_renamed_table() {
    for edit in [
        IMPORT_LATER,
        "correct old --station a --day 2024-01-02 --set v=7 -m Gap",
        "correct old --station a --day 2024-01-02 --delete -m Gap",
        "corrections --drop side",
    ] {
        let expected = create_edited_branch(edit);
        run_commands(&expected, &["merge side", "rename table old new"]);
        let merges: [&[&str]; 3] = [
            &["merge side"],
            &["switch side", "merge main"],
            &["switch side", "rename table old new", "merge main"],
        ];
        for merge in merges {
            let sandbox = create_edited_branch(edit);
            run_commands(&sandbox, &["rename table old interim", "rename table interim new"]);
            run_commands(&sandbox, merge);
            let describe = |sandbox: &Sandbox| {
                let corrected = sandbox.run("corrections -r csv").parse_column("table");
                (sandbox.get_head(), list_tables(sandbox), corrected)
            };
            assert_eq!(describe(&sandbox), describe(&expected), "{edit}, {merge:?}");
            sandbox.run("verify").assert_ok();
        }
    }
}

#[test]
fn merge_rejects_conflicting_table_names() {
    let sandbox = create_edited_branch("rename table old left");
    sandbox.run("rename table old right").assert_ok();
    sandbox.run("merge side").assert_error("renamed to right on our side and to left on theirs");
    sandbox.run("merge side --theirs").assert_ok();
    assert_eq!(sandbox.get_head(), import_corrected_table("left").get_head());

    let sandbox = create_edited_branch("rename table old new");
    run_commands(
        &sandbox,
        &[IMPORT_LATER, "import table new later.csv --key k --date-column date"],
    );
    sandbox.run("merge side").assert_error("another table is named new too");
}

/// Reverting a correction used to change nothing once its table had been renamed.
#[test]
fn revert_follows_a_rename() {
    let sandbox = import_corrected_table("old");
    run_commands(&sandbox, &["rename table old new", "revert main~1"]);
    assert_eq!(sandbox.run("history new -r csv").parse_column("v"), ["1", ""]);
    // The rename itself, after the table has changed.
    run_commands(&sandbox, &["revert main~1", "verify"]);
    assert_eq!(list_tables(&sandbox), "old import_options");
    assert_eq!(sandbox.run("history old -r csv").parse_column("v"), ["1", ""]);
}

#[test]
fn row_history_continues_before_a_rename() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "date,k,v\n2024-01-01,a,1\n");
    run_commands(
        &sandbox,
        &[
            "import table old in.csv --key k --date-column date --revision-time 2024-01-02",
            "correct old --station a --day 2024-01-01 --set v=5 -m Why",
            "rename table old interim",
            "rename table interim new",
        ],
    );
    let list_values = |command: &str| sandbox.run(&format!("{command} -r csv")).parse_column("v");
    assert_eq!(list_values("blame new --station a --day 2024-01-01"), ["5", "1"]);
    assert_eq!(list_values("history new --versions"), ["1", "5"]);
    assert_eq!(list_values("history new --known-after 2d"), ["1"]);
    // The table's last appearance is not the rename.
    run_commands(&sandbox, &["drop table new", "revert main"]);
    assert_eq!(list_values("history new --versions"), ["1", "5", "5"]);
    assert_eq!(list_values("history new --known-after 2d"), ["1"]);
}

/// A merge used to leave a table with only the added rows.
#[test]
fn merge_keeps_or_drops_the_whole_table_that_one_side_dropped() {
    let merges: [(&[&str], _, _); 2] = [
        (&[], "merge side", ["--theirs", "--ours"]),
        (&["switch side"], "merge main", ["--ours", "--theirs"]),
    ];
    for (switch, merge, [keep, drop]) in merges {
        let create_sandbox = || {
            let sandbox = import_corrected_table("old");
            sandbox.write("later.csv", "date,k,v\n2024-01-03,b,3\n");
            let edits = ["switch --create side", IMPORT_LATER, "switch main", "drop table old"];
            run_commands(&sandbox, &[&edits[..], switch].concat());
            sandbox
        };
        let sandbox = create_sandbox();
        sandbox.run(merge).assert_error("table old was dropped on");
        run_commands(&sandbox, &[&format!("{merge} {keep}"), "verify"]);
        assert_eq!(sandbox.run("history old -r csv").parse_column("v"), ["5", "", "3"]);
        assert_eq!(sandbox.run("corrections -r csv").parse_column("table"), ["old"]);

        let sandbox = create_sandbox();
        run_commands(&sandbox, &[&format!("{merge} {drop}"), "verify"]);
        sandbox.run("history old").assert_error("no table");
    }
}

/// Imports one row with `value` on the day of that number.
fn import_value(sandbox: &Sandbox, name: &str, value: u32) {
    sandbox.write("row.csv", format!("date,k,v\n2024-01-{value:02},a,{value}\n"));
    sandbox.run(&format!("import table {name} row.csv --key k --date-column date")).assert_ok();
}

/// Runs `script`, whose steps are separated by `; `. `NAME=VALUE` calls [`import_value`].
#[track_caller]
fn run_script(sandbox: &Sandbox, script: &str) {
    for step in script.split("; ") {
        match step.split_once('=') {
            Some((name, value)) => import_value(sandbox, name, value.parse().unwrap()),
            None => run_commands(sandbox, &[step]),
        }
    }
}

/// The tables `a=1` and `b=2`, after the script `theirs` on `side` and `ours` on `main`.
fn create_diverged_branches(ours: &str, theirs: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    run_script(&sandbox, &format!("a=1; b=2; switch --create side; {theirs}; switch main; {ours}"));
    sandbox
}

/// Each table's values, as `a=1,3 b=2`.
fn format_values(sandbox: &Sandbox) -> String {
    let format_table = |name: &str| {
        let values = sandbox.run(&format!("history {name} -r csv")).parse_column("v");
        format!("{name}={}", values.join(","))
    };
    Vec::from_iter(list_tables(sandbox).split(' ').map(format_table)).join(" ")
}

const REPLACE_A: &str = "drop table a; rename table b a";
const SWAP_NAMES: &str = "rename table a x; rename table b a; rename table x b";

/// A merge used to take a table for the one that had its name before.
#[test]
fn merge_follows_tables_whose_names_are_reused() {
    for (ours, theirs, expected) in [
        (REPLACE_A, "b=3; rename table a z", "a=2,3"),
        (&format!("{REPLACE_A}; b=4"), "b=3", "a=2,3 b=4"),
        (SWAP_NAMES, "a=3", "a=2 b=1,3"),
        ("a=3", SWAP_NAMES, "a=2 b=1,3"),
        ("rename table b c; rename table a b", "a=3; b=4", "b=1,3 c=2,4"),
        ("rename table a u", "drop table a", "b=2"),
    ] {
        let sandbox = create_diverged_branches(ours, theirs);
        run_script(&sandbox, "merge side; verify");
        assert_eq!(format_values(&sandbox), expected, "{ours}, {theirs}");
    }
}

#[test]
fn merge_rejects_new_rows_of_a_replaced_table() {
    for (ours, cause) in [
        (REPLACE_A, "another table is named a too"),
        (&format!("{REPLACE_A}; rename table a c"), "table a was dropped on our side"),
    ] {
        let sandbox = create_diverged_branches(ours, "a=3");
        let before = format_values(&sandbox);
        sandbox.run("merge side").assert_error(cause);
        assert_eq!(format_values(&sandbox), before);
    }
}

#[test]
fn revert_follows_exchanged_names() {
    let sandbox = Sandbox::new();
    run_script(&sandbox, &format!("a=1; b=2; a=3; {SWAP_NAMES}; revert main~3"));
    assert_eq!(format_values(&sandbox), "a=2 b=1");

    let sandbox = create_diverged_branches("a=3", SWAP_NAMES);
    sandbox.run("merge side").assert_ok();
    sandbox.run("revert main").assert_error("revert the merged revisions one at a time");
    run_script(&sandbox, "revert side; revert side~1; revert side~2");
    assert_eq!(format_values(&sandbox), "a=1,3 b=2");
}

/// Reverted rows used to come back if the first of two merge bases had the rename.
#[test]
fn criss_cross_merge_follows_a_rename_in_either_base() {
    for (ours, theirs, import) in
        [("rename table a new", "a=3", "theirs"), ("a=3", "rename table a new", "ours")]
    {
        let sandbox = create_diverged_branches(ours, theirs);
        run_script(&sandbox, "branch ours; merge side; switch side; branch theirs; merge ours");
        run_script(&sandbox, &format!("switch main; revert {import}; merge side"));
        assert_eq!(format_values(&sandbox), "b=2 new=1", "{ours}");
    }
}

#[test]
fn blame_follows_names_that_a_merge_has_exchanged() {
    let sandbox = create_diverged_branches("a=3", SWAP_NAMES);
    sandbox.run("merge side").assert_ok();
    let output = sandbox.run("blame b --station a --day 2024-01-03 -r csv");
    assert_eq!(output.parse_column("v"), ["3"]);
    let list_revisions = |command: &str| sandbox.run(command).parse_column("revision");
    let expected = list_revisions("blame a --at main~1 --station a --day 2024-01-03 -r csv");
    assert_eq!(output.parse_column("revision"), expected);
}

#[test]
fn versions_follow_names_that_a_merge_has_exchanged() {
    // The first merge is a fast-forward.
    for (ours, expected) in [("tag base", &["1"][..]), ("a=3", &["1", "3"])] {
        let sandbox = create_diverged_branches(ours, SWAP_NAMES);
        run_commands(&sandbox, &["merge side", "clone . partial --tables a"]);
        let list_versions = |command: &str| sandbox.run(&format!("{command} --versions -r csv"));
        assert_eq!(list_versions("history a").parse_column("v"), ["2"], "{ours}");
        assert_eq!(list_versions("history b").parse_column("v"), expected, "{ours}");
        let partial = list_versions("-C partial history a");
        partial.assert_stderr_has("not stored here");
        assert_eq!(partial.parse_column("v"), ["2"], "{ours}");
    }
}

#[test]
fn row_history_excludes_a_renamed_table_that_had_the_name() {
    let linear = Sandbox::new();
    run_script(&linear, "a=1; rename table a x; a=3");
    let merged = create_diverged_branches("b=4", "rename table a x; a=3");
    merged.run("merge side").assert_ok();
    for sandbox in [linear, merged] {
        let list_values =
            |command: &str| sandbox.run(&format!("{command} -r csv")).parse_column("v");
        assert_eq!(list_values("history a --versions"), ["3"]);
        assert_eq!(list_values("history x --versions"), ["1"]);
        import_value(&sandbox, "a", 1);
        assert_eq!(list_values("blame a --station a --day 2024-01-01"), ["1"]);
    }
}

#[test]
fn remembered_options_follow_a_rename_in_a_merge_and_a_revert() {
    let sandbox = Sandbox::new();
    let import = |name: &str, day: u32, options: &str| {
        sandbox.write("in.csv", format!("date,k,v\n2024-01-0{day},a,{day}5\n"));
        let command = format!("import table {name} in.csv --key k --date-column date{options}");
        sandbox.run(&command).assert_ok();
    };
    import("old", 1, " --unit v=0.1mm");
    sandbox.run("switch --create side").assert_ok();
    import("old", 2, " --na 45");
    run_script(&sandbox, "switch main; rename table old new; merge side");
    let list_option_tables = || sandbox.run("show import_options -r csv").parse_column("table");
    assert_eq!(list_option_tables(), ["new", "new"]);
    import("new", 3, "");
    sandbox.run("revert main~2").assert_ok();
    assert_eq!(list_option_tables(), ["old", "old"]);
    import("old", 4, "");
    assert_eq!(sandbox.run("history old -r csv").parse_column("v"), ["1.5", "2.5", "3.5", ""]);
}
