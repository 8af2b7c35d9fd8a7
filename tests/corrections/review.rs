//! Reviewing a colleague's branch before merging it.

use crate::harness::Sandbox;

fn correct_rain(sandbox: &Sandbox, clone: &str, day: u32, value: u32) {
    let row = format!("--station XAC00000002 --day 2024-01-{day:02}");
    sandbox.run(&format!("-C {clone} correct prcp {row} --set value={value} -m Why")).assert_ok();
}

fn list_revisions(sandbox: &Sandbox, clone: &str) -> Vec<String> {
    sandbox.run(&format!("-C {clone} reflog --all -r csv")).parse_column("revision")
}

/// The clones `ann` and `bob` of `hub`. Ann has pushed the branch `checked`, and is back on `main`.
fn create_clones() -> Sandbox {
    let sandbox = Sandbox::with_example("ghcn");
    for line in ["push ./hub", "clone hub ann", "clone hub bob", "-C ann switch --create checked"] {
        sandbox.run(line).assert_ok();
    }
    correct_rain(&sandbox, "ann", 17, 39);
    sandbox.run("-C ann switch main").assert_ok();
    sandbox.run("-C ann push origin checked").assert_stdout_has("of checked to");
    sandbox
}

#[test]
fn fetch_moves_no_local_branch_and_its_revisions_survive_gc() {
    let sandbox = create_clones();
    correct_rain(&sandbox, "bob", 3, 1);
    let revisions = list_revisions(&sandbox, "bob");
    sandbox.run("-C bob changes origin/checked").assert_error("origin/checked");
    sandbox.run("-C bob fetch").assert_stdout_has("origin/checked is now");
    sandbox.run("-C bob fetch origin").assert_stdout_has("No branch has moved");
    for line in ["-C bob gc --keep-since 2100", "-C bob verify", "clone bob copy", "-C copy verify"]
    {
        sandbox.run(line).assert_ok();
    }
    let list_days =
        |names: &str| sandbox.run(&format!("-C bob changes {names} -r csv")).parse_column("date");
    assert_eq!(list_days("main origin/checked"), ["2024-01-03", "2024-01-17"]);
    assert_eq!(list_days("main...origin/checked"), ["2024-01-17"]);
    assert_eq!(list_days("origin/checked..."), ["2024-01-03"]);
    assert_eq!(list_days("origin/main origin/checked~1"), [""; 0]);
    sandbox
        .run("-C bob merge origin/checked --dry-run")
        .assert_stdout_has("Would merge 1 revision into main")
        .assert_stdout_has("1 past day changed: 2024-01-17");
    assert_eq!(list_revisions(&sandbox, "bob"), revisions);

    sandbox.run("-C bob merge origin/checked").assert_stdout_has("Merged 1 revision");
    assert_eq!(list_days("main...origin/checked"), [""; 0]);
    sandbox.run("-C bob push").assert_ok();
    assert_eq!(list_days("main origin/main"), [""; 0]);
    sandbox.run("-C ann fetch").assert_stdout_has("origin/main is now");
    let revisions = list_revisions(&sandbox, "ann");
    sandbox.run("-C ann merge origin/main --dry-run").assert_stdout_has("Would fast-forward main");
    assert_eq!(list_revisions(&sandbox, "ann"), revisions);
    sandbox.run("-C ann pull").assert_stdout_has("Fast-forwarded main");
}

#[test]
fn dry_run_reports_conflicts_and_pull_takes_a_branch() {
    let sandbox = create_clones();
    correct_rain(&sandbox, "bob", 17, 40);
    sandbox.run("-C bob fetch").assert_ok();
    sandbox.run("-C bob merge origin/checked --dry-run").assert_error("XAC00000002");
    sandbox.run("-C bob merge origin/checked --dry-run --theirs").assert_stdout_has("2024-01-17");
    sandbox.run("-C bob pull origin chekced").assert_error("nearest: checked");
    sandbox.run("-C bob push origin chekced").assert_error("chekced");
    sandbox.run("-C bob pull origin checked --theirs").assert_stdout_has("into main");
    let values = sandbox.run("-C bob show prcp 2024-01-17 --station XAC00000002 -r csv");
    assert_eq!(values.parse_column("value"), ["39.0"]);
    sandbox.run("-C bob fetch ./ann").assert_error("add it as a remote");
}

#[test]
fn gc_frees_a_fetched_branch_once_its_remote_is_removed() {
    let sandbox = create_clones();
    sandbox.run("-C bob fetch").assert_ok();
    let id = &sandbox
        .run("-C bob revisions -n 1 --at origin/checked -r csv")
        .parse_column("revision")[0];
    sandbox.run("-C bob remote remove origin").assert_ok();
    sandbox.run("-C bob gc").assert_ok();
    sandbox.run(&format!("-C bob changes {id}")).assert_error(id);
}
