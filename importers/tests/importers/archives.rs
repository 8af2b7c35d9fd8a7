//! Files, directories and archives, complete and truncated.

use std::assert_matches;
use std::fs;

use daybook_importers::Source::GhcnDaily;
use daybook_importers::{Error, Input, Options, ReadOptions};

use crate::synthetic::{gzip, tar, zip};
use crate::temp_repository::{TempRepository, assert_contains_all, stream};

const FIRST: &[u8] = b"XAC00000001,20240701,PRCP,10,,,a,\n";
const SECOND: &[u8] = b"XAC00000002,20240702,PRCP,20,,,a,\n";

/// Enough lines for several blocks.
fn create_long_file() -> Vec<String> {
    (0..80_000).map(|station| format!("XAC{station:08},20240701,PRCP,10,,,a,\n")).collect()
}

#[test]
fn every_archive_format_gives_same_commit() {
    let both = [FIRST, SECOND].concat();
    let expected = TempRepository::from_file(GhcnDaily, &both).head();
    let members =
        [("a/1.csv", FIRST), ("a/README", b"Prose"), ("a/._1.csv", b"\0"), ("2.gz", &gzip(SECOND))];
    let directory = tempfile::tempdir().unwrap();
    for archive_bytes in [
        gzip(&both),
        [gzip(&both[..40]), gzip(""), gzip(&both[40..])].concat(),
        tar(&members),
        gzip(tar(&members)),
        zip(&members),
        zip(&[("inner.tgz", &gzip(tar(&members)))]),
    ] {
        assert_eq!(TempRepository::from_file(GhcnDaily, &archive_bytes).head(), expected);
        let (path, repo) =
            (directory.path().join("no telling name"), TempRepository::new(GhcnDaily));
        fs::write(&path, archive_bytes).unwrap();
        repo.import_paths(&[path], &Options::default());
        assert_eq!(repo.head(), expected);
    }
}

#[test]
fn directory_import_recurses_and_skips_hidden_files_and_documentation() {
    let directory = tempfile::tempdir().unwrap();
    assert_contains_all(
        &Input::from_paths(&[&directory]).err().unwrap().to_string(),
        &["contains no files"],
    );
    fs::create_dir_all(directory.path().join("deep/er")).unwrap();
    for (path, bytes) in [
        ("1", FIRST),
        ("deep/er/2", SECOND),
        (".DS_Store", b"\0"),
        ("README.md", b"#"),
        ("_SUCCESS", b""),
    ] {
        fs::write(directory.path().join(path), bytes).unwrap();
    }
    let summary = TempRepository::new(GhcnDaily).import_paths(&[&directory], &Options::default());
    assert_eq!((summary.read.files, summary.rows().added), (2, 2));
    assert_eq!(
        Vec::from_iter(summary.read.skipped_files),
        [("documentation".into(), 1), ("empty".into(), 1)]
    );
    assert_contains_all(
        &Input::from_paths(&["no/such/file"]).err().unwrap().to_string(),
        &["no/such/file"],
    );
}

#[test]
fn rejects_archive_truncated_at_any_byte() {
    let repo = TempRepository::from_file(GhcnDaily, "XAC00000001,20240101,PRCP,0,,,a,\n");
    let members = [("1.csv", FIRST), ("2.csv", SECOND)];
    for archive in [gzip(FIRST), gzip(tar(&members)), zip(&members)] {
        for length in 0..archive.len() {
            assert_contains_all(&repo.expect_error(&archive[..length]), &["input"]);
        }
    }
    // Between two members, and within one at the end of a line.
    for length in [1024, 1536 + SECOND.len(), 2048] {
        assert_contains_all(&repo.expect_error(&tar(&members)[..length]), &["input", "truncated"]);
    }
}

#[test]
fn rejects_wrong_gzip_checksum_after_tar_end() {
    let mut archive = gzip(tar(&[("1.csv", FIRST)]));
    let checksum = archive.len() - 8;
    archive[checksum] ^= 1;
    assert_contains_all(&TempRepository::new(GhcnDaily).expect_error(archive), &["corrupt"]);
}

#[test]
fn bad_lines_are_reported_with_member_or_counted_if_skipped() {
    let mut lines = create_long_file();
    lines[0] = "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG,S_FLAG,OBS_TIME\n".into();
    lines[40_000] = "XAC00040000,20240701,PRCP,ten,,,a,\n".into();
    lines[79_999] = "XAC00079999,20240701,PR".into();
    let archive = gzip(tar(&[("2024.csv", lines.concat().as_bytes())]));
    let repo = TempRepository::new(GhcnDaily);
    assert_eq!(
        repo.expect_error(&archive),
        "input, member 2024.csv, line 40001: the value \"ten\" is not a number"
    );

    let reading = ReadOptions { skip_bad_lines: true, ..ReadOptions::default() };
    let summary = repo.import_with(&archive, &Options { reading, ..Options::default() });
    assert_eq!((summary.read.bad_lines, summary.rows().added), (2, 79_997));
    assert_eq!(summary.read.first_bad_line.unwrap().0.line, 40_001);
}

#[test]
fn skip_bad_lines_does_not_accept_truncated_gzip() {
    let archive = gzip(create_long_file().concat());
    let reading = ReadOptions { skip_bad_lines: true, ..ReadOptions::default() };
    let inputs = vec![stream("cut.gz", &archive[..archive.len() / 2])];
    let error = TempRepository::new(GhcnDaily)
        .try_import(inputs, &Options { reading, ..Options::default() });
    assert_matches!(error, Err(Error::Corrupt { location, .. }) if location.line > 30_000);
}

#[test]
fn cancelled_import_commits_nothing() {
    let (repo, options) = (TempRepository::new(GhcnDaily), Options::default());
    options.reading.progress.cancellation.cancel();
    assert_matches!(repo.try_import(vec![stream("input", FIRST)], &options), Err(Error::Cancelled));
    assert!(repo.lines("prcp").is_empty());
}
