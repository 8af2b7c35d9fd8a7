//! Tests the splitter on synthetic files, and against ecCodes and netCDF-C if they are installed.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod archives;
mod eccodes;
mod fixtures;
mod grib;
mod names;
mod netcdf;
mod reruns;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use daybook_split::{Destination, SplitOptions, SplitPlan, SplitReport, SplitStorage};
use tempfile::TempDir;

/// A temporary directory. The paths that its methods take and list are relative to it.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_file(path: &str, content: impl AsRef<[u8]>) -> Self {
        let directory = Self::new();
        directory.write(path, content);
        directory
    }

    fn path(&self, relative_path: &str) -> String {
        format!("{}/{relative_path}", self.0.path().display())
    }

    fn write(&self, relative_path: &str, content: impl AsRef<[u8]>) {
        let path = PathBuf::from(self.path(relative_path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, relative_path: &str) -> Vec<u8> {
        fs::read(self.path(relative_path)).unwrap()
    }

    /// Reads every file under `subdirectory` recursively, including hidden files.
    fn read_files(&self, subdirectory: &str) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(self.path(subdirectory)).into_iter().flatten().map(Result::unwrap)
        {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                let children = self.read_files(&format!("{subdirectory}/{name}")).into_iter();
                files.extend(children.map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
            } else {
                files.insert(name, fs::read(entry.path()).unwrap());
            }
        }
        files
    }

    fn list_files(&self, subdirectory: &str) -> Vec<String> {
        self.read_files(subdirectory).into_keys().collect()
    }

    fn options_with_directory(&self, pattern: &str, subdirectory: &str) -> SplitOptions {
        SplitOptions::new(self.path(pattern), Destination::Directory(self.path(subdirectory)))
    }

    fn options_with_template(&self, pattern: &str, template: &str) -> SplitOptions {
        SplitOptions::new(self.path(pattern), Destination::Template(self.path(template)))
    }
}

fn create_storage() -> SplitStorage {
    SplitStorage::new(Default::default())
}

fn run_plan(options: &SplitOptions) -> SplitReport {
    SplitPlan::new(options, &create_storage()).unwrap().run(&create_storage(), |_| {})
}

/// Asserts success, and returns the numbers of written and skipped outputs.
#[track_caller]
fn run_split(options: &SplitOptions) -> (usize, usize) {
    let report = run_plan(options);
    let failures: Vec<_> = report
        .results
        .iter()
        .filter_map(|result| Some((&result.input, result.error.as_ref()?)))
        .collect();
    assert!(failures.is_empty(), "{failures:#?}");
    count_outputs(&report)
}

/// Returns the numbers of written and of skipped outputs.
fn count_outputs(report: &SplitReport) -> (usize, usize) {
    let counts = report.results.iter().map(|result| (result.written.len(), result.kept.len()));
    counts.fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1))
}

/// Returns the errors of a run, one per line.
fn collect_errors(options: &SplitOptions) -> String {
    run_plan(options)
        .results
        .into_iter()
        .filter_map(|task_result| task_result.error)
        .collect::<Vec<_>>()
        .join("\n")
}

fn with_filter(options: &SplitOptions, filter: &str) -> SplitOptions {
    SplitOptions { filter: Some(filter.into()), ..options.clone() }
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in {text:?}");
}

/// Lists the real NetCDF files if `is_netcdf`, and the real GRIB files otherwise.
fn list_real_files(is_netcdf: bool) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(daybook_testkit::find_test_data("grids")?).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|e| e == "nc") == is_netcdf).collect();
    assert!(!paths.is_empty());
    Some(paths)
}

/// Runs `program`, asserts success, and returns its stdout.
#[track_caller]
fn run_program(program: &Path, arguments: &[&str]) -> String {
    let output = std::process::Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
