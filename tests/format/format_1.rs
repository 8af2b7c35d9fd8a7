//! Format 1 stays readable and writable, with the same ids.

use std::fs;

use super::reader::{Coverage, hex};
use super::{agreement, copy_fixture, example_1};
use crate::harness::Sandbox;

const HEAD_COMMIT: &str = "b18b6874a2ad3839e952feff37e4a996631aae3cd02f9dd9f9124d77cb043ee2";
const REVISION: &str = "caa74fc18b5a84bb22a941ffe157e903a20811eaa591707c3b581dd9e2055f3d";
const REPOSITORIES: [&str; 2] = ["whole", "partial"];

#[test]
fn format_1_opens_with_same_ids_and_results() {
    let sandbox = copy_fixture(1);
    let run = |line: &str| sandbox.run(&format!("-C whole {line} -r csv"));
    assert_eq!(run("revisions").parse_column("revision").len(), 10);
    assert_eq!(run("tag").parse_column("tag"), ["first", "merged"]);
    let statuses =
        ["prcp", "snow", "tobs"].map(|it| run(&format!("corrections {it}")).parse_column("status"));
    assert_eq!(statuses, [["deleted"], ["waiting"], ["applied"]]);
    run("history tobs --from 2018-09-01 --to 2018-09-01 --columns value --at first")
        .assert_stdout_eq(
            "
station,value,commit_hash,commit_date
XAC00000001,16.2,8c5ff4dbd631f2735581df100d650dfd4821f28a401d4d934f6ec0bab5826191,2018-09-01
",
        );
    run("show tobs 2018-09-01 --columns value")
        .assert_stdout_eq("station,value\nXAC00000001,-1.5\n");
    // These two read the day that is checked out.
    run("show air_temp --station 99000199999 --columns avg,min,max,median,data_points")
        .assert_stdout_eq(
            "station,avg,min,max,median,data_points\n99000199999,6.3625,4.9,7.7,6.25,16\n",
        );
    run("show prcp --station XAC00000001,XAC00000002 --columns obs_time")
        .assert_stdout_eq("station,obs_time\nXAC00000001,0700\n");
    sandbox.run("-C whole remote list").assert_stdout_has("https://example.org/made-up");
    assert_eq!(sandbox.run("-C partial history tobs -r csv").parse_rows().len(), 92);
    sandbox.run("-C partial show prcp").assert_error("kinds, tobs from 2018-08-01 to 2018-10-31");

    for name in REPOSITORIES {
        let latest = sandbox.run(&format!("-C {name} revisions -n 1 -r csv"));
        assert_eq!(
            [latest.parse_column("revision"), latest.parse_column("head_commit")],
            [[REVISION], [HEAD_COMMIT]]
        );
        sandbox.run(&format!("-C {name} verify")).assert_ok();
    }
}

#[test]
fn format_1_is_upgraded_by_the_first_write_and_keeps_its_ids() {
    const NOTICE: &str = "was upgraded to format 2";
    let sandbox = copy_fixture(1);
    let read_format = || fs::read(sandbox.path("whole/.daybook/root")).unwrap()[8];
    let read_past = || {
        let times =
            sandbox.run(&format!("-C whole revisions --at {REVISION} -r csv")).parse_column("time");
        let revision_at =
            |time| sandbox.run(&format!("-C whole revisions -n 1 --at {time} -r csv")).stdout;
        Vec::from_iter(times.iter().map(revision_at))
    };
    let past = read_past();
    for line in
        ["verify", "reflog", "gc --dry-run", "rewind 2018-09-01 --dry-run", "checkout latest"]
    {
        sandbox.run(&format!("-C whole {line}")).assert_ok();
    }
    sandbox.run("clone whole copy").assert_ok();
    assert_eq!(read_format(), 1);

    sandbox.run("-C whole rewind 2018-09-01").assert_stderr_has(NOTICE);
    assert!(!sandbox.run("-C whole revert main").assert_ok().stderr.contains(NOTICE));
    assert_eq!((read_format(), read_past()), (2, past));
    let pinned = sandbox.run("-C whole revisions -n 1 --at main~2 -r csv");
    assert_eq!(
        [pinned.parse_column("revision"), pinned.parse_column("head_commit")],
        [[REVISION], [HEAD_COMMIT]]
    );
    sandbox.run("-C copy pull").assert_ok();
    let [reflog, mirrored] =
        ["whole", "copy"].map(|name| sandbox.run(&format!("-C {name} reflog -r csv")).stdout);
    assert_eq!(reflog, mirrored);
}

#[test]
fn independent_reader_matches_format_1_and_covers_every_feature() {
    let (sandbox, mut coverage) = (copy_fixture(1), Coverage::default());
    for name in REPOSITORIES {
        agreement::assert_matches(&sandbox, name, &mut coverage);
    }
    let features: [&[&str]; 8] = [
        &["Text", "Integer", "Decimal(1)", "Float", "Boolean", "Date", "Timestamp"],
        &["Mean", "Median", "Count", "Lowest", "Highest", "excluded cell"],
        &["unit", "column that clears others", "key of 2 columns", "table without rows"],
        &["rows tree of height 1", "timeline of height 2", "days tree of height 2"],
        &["rows tree of height 4", "node of the greatest size", "part of a timeline out of scope"],
        &["inline link", "link without a hint", "hint", "hint to another pack"],
        &["sparse with exceptions", "sparse without exceptions", "literal series"],
        &["series of differences", "number in a bucket", "number spelled out", "absent parent"],
    ];
    let codecs = [1, 2, 3, 5, 129, 130, 131, 132, 193, 194, 195].map(|it| format!("codec {it}"));
    let methods = (1..=4).map(|method| format!("dense method {method}"));
    let revisions = (0..=2).map(|count| format!("revision with {count} parents"));
    coverage.assert_includes(features.concat());
    coverage.assert_includes(codecs.into_iter().chain(methods).chain(revisions));
    coverage.assert_includes(["dictionary form 1", "override without a method"]);
}

#[test]
fn format_1_can_be_written_to_cloned_and_pulled_into() {
    let sandbox = copy_fixture(1);
    sandbox.write("late.csv", "XAC00000001,20200201,SNOW,40,,,7,\n");
    for line in [
        "clone whole copy",
        "-C whole import ghcn late.csv",
        "-C whole correct prcp --station XAC00000003 --day 2020-01-01 --set value=9 -m Why",
        "-C whole corrections --drop side",
        "-C copy pull",
        "-C partial pull ./whole --all",
        "-C whole gc",
    ] {
        sandbox.run(line).assert_ok();
    }
    let head = sandbox.run("-C whole log -n 1 -r csv").parse_column("commit_hash").remove(0);
    for name in ["whole", "copy", "partial"] {
        sandbox.run(&format!("-C {name} verify")).assert_ok();
        // The pending correction for this day applies again.
        let snow = sandbox.run(&format!("-C {name} history snow -r csv"));
        assert_eq!(
            [snow.parse_column("value"), snow.parse_column("commit_hash")],
            [["60"], [head.as_str()]]
        );
    }
    agreement::assert_matches(&sandbox, "whole", &mut Coverage::default());
}

/// Commit ids also depend on the importers' output, such as their schemas.
#[test]
fn new_repository_matches_specification_and_pinned_commit_ids() {
    let sandbox = Sandbox::new();
    example_1::create_repositories(&sandbox);
    for name in REPOSITORIES {
        let repository = agreement::assert_matches(&sandbox, name, &mut Coverage::default());
        assert_eq!(hex(&repository.get_head_commit()), HEAD_COMMIT);
    }
}
