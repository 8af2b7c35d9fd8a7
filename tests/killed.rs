//! A process killed at any time leaves the old or the new state, and blocks no later command.

use std::fmt::Write;
use std::process::Stdio;
use std::time::Instant;
use std::{fs, thread};

use daybook_store::Day;
use rand::prelude::*;

use crate::harness::Sandbox;

const KILL_COUNT: u32 = 8;

/// Lists the files in `.daybook`.
pub fn list_files(sandbox: &Sandbox) -> Vec<String> {
    sandbox.list(".daybook")
}

/// Creates a repository of three revisions, and a file that changes and appends days.
fn create_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    let first: Day = "2020-01-01".parse().unwrap();
    for (part, days) in [0..100, 100..110, 110..112, 50..200].into_iter().enumerate() {
        let mut text = String::new();
        for (day, station) in days.flat_map(|day| (0..60).map(move |station| (day, station))) {
            let date = first.plus(day).to_string().replace('-', "");
            let value = (day * station + part as i32) % 97;
            writeln!(text, "XAC{station:08},{date},PRCP,{value},,,7,").unwrap();
        }
        sandbox.write("next.csv", text);
        if part < 3 {
            sandbox.run("import ghcn next.csv").assert_ok();
        }
    }
    sandbox
}

fn copy_sandbox(original: &Sandbox) -> Sandbox {
    let sandbox = Sandbox::new();
    let names = list_files(original).into_iter().map(|name| format!(".daybook/{name}"));
    for name in names.chain(["next.csv".to_owned()]) {
        sandbox.write(&name, fs::read(original.path(&name)).unwrap());
    }
    sandbox
}

/// Verifies the repository, and returns each revision's head commit.
fn get_state(sandbox: &Sandbox) -> Vec<String> {
    sandbox.run("verify").assert_ok();
    sandbox.run("revisions -r csv").parse_column("head_commit")
}

fn assert_atomic_when_killed(line: &str) {
    assert_atomic_when_killed_in(&create_repository(), line);
}

fn assert_atomic_when_killed_in(original: &Sandbox, line: &str) {
    let (completed, old) = (copy_sandbox(original), get_state(original));
    let start = Instant::now();
    completed.run(line).assert_ok();
    let (mut duration, new) = (start.elapsed(), get_state(&completed));

    let (mut rng, mut kill_count) = (StdRng::seed_from_u64(4), 0);
    while kill_count < KILL_COUNT {
        let sandbox = copy_sandbox(original);
        let mut child = sandbox.command(line).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(
            duration.mul_f64((f64::from(kill_count) + rng.random::<f64>()) / f64::from(KILL_COUNT)),
        );
        child.kill().unwrap();
        if child.wait().unwrap().success() {
            duration = duration.mul_f64(0.8);
            continue;
        }
        kill_count += 1;
        let actual = get_state(&sandbox);
        assert!(actual == old || actual == new, "{actual:?}");
        sandbox.run(line).assert_ok();
        sandbox.run("gc").assert_ok();
        assert_eq!(get_state(&sandbox), new);
        let count_index_files =
            |sandbox| list_files(sandbox).iter().filter(|name| name.ends_with(".index")).count();
        assert_eq!(count_index_files(&sandbox), count_index_files(&completed));
        let is_expected = |name: &String| {
            name.ends_with(".pack")
                || name.ends_with(".index")
                || list_files(original).contains(name)
        };
        assert!(list_files(&sandbox).iter().all(is_expected), "{:?}", list_files(&sandbox));
    }
}

#[test]
fn killed_import_leaves_old_or_new_state() {
    assert_atomic_when_killed("import ghcn next.csv --replace");
}

#[test]
fn killed_correction_leaves_old_or_new_state() {
    assert_atomic_when_killed(
        "correct prcp --station XAC00000007 --from 2020 --set value=99 -m Why",
    );
}

#[test]
fn killed_gc_leaves_old_or_new_state() {
    assert_atomic_when_killed("gc");
}

#[test]
fn killed_index_build_leaves_a_valid_repository() {
    let (sandbox, first): (_, Day) = (Sandbox::new(), "2000-01-01".parse().unwrap());
    let mut text = String::new();
    for (day, station) in (0..1500).flat_map(|day| (0..20).map(move |station| (day, station))) {
        let date = first.plus(day).to_string().replace('-', "");
        writeln!(text, "XAC{station:08},{date},PRCP,{},,,7,", day * station % 97).unwrap();
    }
    sandbox.write("next.csv", text);
    for line in ["init", "config index off", "import ghcn next.csv"] {
        sandbox.run(line).assert_ok();
    }
    let has_index = || list_files(&sandbox).iter().any(|name| name.ends_with(".index"));
    assert!(!has_index());
    assert_atomic_when_killed_in(&sandbox, "config index on");
    sandbox.run("config index on").assert_ok();
    assert!(has_index());
}
