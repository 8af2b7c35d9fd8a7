//! Format 2 stays readable and writable, with the same ids.

use std::fs;

use super::reader::{Coverage, hex};
use super::{REVISIONS_FILE, agreement, copy_fixture, example_2, get_fixture_path, list_revisions};
use crate::harness::Sandbox;

pub const REPOSITORIES: [&str; 3] = ["whole", "partial", "bucket"];
/// In the order of [`REPOSITORIES`].
const HEAD_COMMITS: [&str; 3] = [
    "169a33ad6972c260e5a0578c568c4312aedb497339016a7aa0ae37e7f9709c94",
    "3391afa93262fbdb2330dde7c0b2b62ed4a2bdf1ce9cdb326b902488f69bd7a2",
    "108ab0074be076b8e095bf5a8fe046f72188c4a7f9de678ee482a9ec6396db80",
];

/// Checks the repositories of [`example_2`] with the independent reader: their commit ids, and that
/// they have everything that format 2 adds.
pub fn assert_repositories_are_complete(sandbox: &Sandbox) {
    let mut coverage = Coverage::default();
    for (name, expected_commit) in REPOSITORIES.into_iter().zip(HEAD_COMMITS) {
        let repository = agreement::assert_matches(sandbox, name, &mut coverage);
        assert_eq!(hex(&repository.get_head_commit()), expected_commit, "{name}");
    }
    let features = ["reflog", "pruned", "index", "patches", "retired"];
    coverage.assert_includes(features.map(|name| format!("feature {name}")));
    let constructs: [&[&str]; 8] = [
        &["Sum", "CircularMean", "literal override", "adjusted override", "nonce"],
        &["grid by key", "grid by leaf", "grid with exceptions", "grid with two steps"],
        &["runs", "dictionary form 2", "index"],
        &["reflog segment", "inherited reflog entries", "mirrored reflog"],
        &["backdated reflog entry", "operation delete", "operation delete tag"],
        &["unnamed revision", "absent parent"],
        &["patch of codec 1", "patch of codec 2", "patch of codec 3"],
        &["patch with 0 bases", "patch with 1 bases"],
    ];
    coverage.assert_includes(constructs.concat());
}

#[test]
fn independent_reader_matches_format_2_and_covers_every_addition() {
    assert_repositories_are_complete(&copy_fixture(2));
}

#[test]
fn new_repositories_match_specification_and_pinned_commit_ids() {
    let sandbox = Sandbox::new();
    example_2::create_repositories(&sandbox);
    assert_repositories_are_complete(&sandbox);
}

#[test]
fn format_2_opens_with_same_ids_and_results() {
    let sandbox = copy_fixture(2);
    let expected_revisions = fs::read_to_string(get_fixture_path(2).join(REVISIONS_FILE)).unwrap();
    assert_eq!(list_revisions(&sandbox, &REPOSITORIES), expected_revisions);
    for name in REPOSITORIES {
        sandbox.run(&format!("-C {name} verify")).assert_ok();
    }

    let run = |line: &str| sandbox.run(&format!("-C whole {line} -r csv"));
    let directions = run("show wind_direction 1970-01-01").parse_column("avg");
    assert_eq!(directions, ["14.2", "114.2", "185.4", "280.9"]);
    let totals = run("show precipitation 1970-01-01").parse_column("total");
    assert_eq!(totals, ["32.3", "29.9", "32.9", "36.9"]);
    assert_eq!(run("reflog").parse_rows().len(), 133);
    assert_eq!(run("reflog side").parse_column("operation"), ["delete", "correct", "branch"]);

    // The station index has all of these days but those near the correction.
    let rows = run("history tmax --station XAC00000001").parse_rows();
    let values = Vec::from_iter(rows[547..550].iter().map(|row| &row["value"]));
    assert_eq!(values, ["26.7", "-1.5", "27.2"]);
    let mut expected_rows = run("history tmax").parse_rows();
    expected_rows.retain(|row| row["station"] == "XAC00000001");
    assert!(rows == expected_rows, "the index differs from the day trees");
}

#[test]
fn format_2_can_be_written_to_cloned_and_pulled_into() {
    const NEW_HEAD_COMMIT: &str =
        "864201a6b8b196f31ab4988429ecc176fb7b86de8dbf2e5a8efd5622a47749fb";
    let sandbox = copy_fixture(2);
    sandbox.write("late.csv", "XAC00000001,19711014,TMAX,100,,,7,\n");
    for line in [
        "clone whole copy",
        "-C whole import ghcn late.csv",
        "-C copy pull",
        "-C partial pull ./whole",
        "-C whole gc",
        "-C bucket import ghcn late.csv",
        "-C bucket gc",
        "-C bucket verify",
    ] {
        sandbox.run(line).assert_ok();
    }
    for name in ["whole", "copy", "partial"] {
        sandbox.run(&format!("-C {name} verify")).assert_ok();
        let head = sandbox.run(&format!("-C {name} log -n 1 -r csv")).parse_column("commit_hash");
        assert_eq!(head, [NEW_HEAD_COMMIT], "{name}");
    }
    agreement::assert_matches(&sandbox, "whole", &mut Coverage::default());
}
