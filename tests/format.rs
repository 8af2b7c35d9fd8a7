//! Storage format: the implementation matches `spec/`, and earlier formats stay readable.
//!
//! `format/format-N/` contains repositories that were written by the release that froze format N,
//! from `example_N`. They are never regenerated.

mod agreement;
mod example_1;
mod example_2;
mod format_1;
mod format_2;
mod random;
mod reader;

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Sandbox, project_path};

/// The file of a fixture that has the revision id of each repository's `main`, as `NAME ID` lines.
const REVISIONS_FILE: &str = "revisions.txt";

fn get_fixture_path(format: u32) -> PathBuf {
    project_path(&format!("tests/format/format-{format}"))
}

/// Copies a repository without its locks and the backup of its root file.
fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if !["lock", "settings.lock", "root.backup"].iter().any(|name| file.file_name() == *name) {
            fs::copy(file.path(), to.join(file.file_name())).unwrap();
        }
    }
}

fn copy_fixture(format: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(get_fixture_path(format)).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            let name = entry.file_name().into_string().unwrap();
            copy_files(&entry.path(), &sandbox.path(&name).join(".daybook"));
        }
    }
    sandbox
}

/// Returns the content of [`REVISIONS_FILE`].
fn list_revisions(sandbox: &Sandbox, names: &[&str]) -> String {
    let format_line = |name: &&str| {
        let ids = sandbox.run(&format!("-C {name} revisions -n 1 -r csv")).parse_column("revision");
        format!("{name} {}\n", ids[0])
    };
    names.iter().map(format_line).collect()
}

#[test]
#[ignore = "run once per new format to generate its checked-in fixtures"]
fn generate_fixtures_for_new_format() {
    let (sandbox, directory) = (Sandbox::new(), get_fixture_path(daybook_store::FORMAT));
    assert!(!directory.exists(), "fixtures for this format already exist");
    example_2::create_repositories(&sandbox);
    format_2::assert_repositories_are_complete(&sandbox);
    for name in format_2::REPOSITORIES {
        copy_files(&sandbox.path(name).join(".daybook"), &directory.join(name));
    }
    let revisions = list_revisions(&sandbox, &format_2::REPOSITORIES);
    fs::write(directory.join(REVISIONS_FILE), revisions).unwrap();
}
