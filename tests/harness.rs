//! Runs the binary in a temporary directory:
//!
//! ```ignore
//! let sandbox = Sandbox::new();
//! sandbox.write("in.csv", "...");
//! sandbox.run("import isd in.csv").assert_ok();
//! sandbox.run("log -n 1 -r csv").assert_stdout_eq("...");
//! sandbox.run("show nothing").assert_error("no table");
//! ```

#![allow(dead_code, reason = "some helpers are unused without the sql feature")]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, SystemTime};

/// Resolves a path relative to the project root, such as `examples/isd`.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(relative)
}

/// A temporary directory, used as the working directory of each command.
pub struct Sandbox {
    directory: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap() }
    }

    /// Creates a sandbox and imports `examples/isd` or `examples/ghcn`.
    #[track_caller]
    pub fn with_example(source: &str) -> Self {
        let (sandbox, files) = (Self::new(), project_path("examples").join(source));
        sandbox.run_with(&format!("import {source}"), [files]).assert_ok();
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    /// Writes a file, creating its parent directories.
    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Sets a file's modification time to `age` ago.
    pub fn backdate(&self, relative: &str, age: Duration) {
        let file = fs::File::options().write(true).open(self.path(relative)).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Returns the sorted entry names of a directory.
    #[track_caller]
    pub fn list(&self, relative: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(relative)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs `daybook` with a line of arguments, which may be quoted as in a shell.
    pub fn run(&self, line: &str) -> CommandOutput {
        CommandOutput::capture(&mut self.command(line))
    }

    /// Like [`Sandbox::run`], with `args` appended verbatim.
    pub fn run_with(
        &self,
        line: &str,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> CommandOutput {
        CommandOutput::capture(self.command(line).args(args))
    }

    /// Builds the command without spawning it, so a test can set its environment or stdin.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_daybook"));
        command.args(shlex::split(line).expect("balanced quotes"));
        command.current_dir(self.directory.path()).stdin(Stdio::null());
        // The default cache is in the home directory, and would hide requests from the tests.
        command.env("DAYBOOK_CACHE_MB", "0");
        command
    }

    /// Returns the id of the head commit.
    #[track_caller]
    pub fn get_head(&self) -> String {
        self.run("log -n 1 -r csv").parse_column("commit_hash").remove(0)
    }
}

/// A command's exit code and output. A failed assertion prints every field.
#[derive(Debug)]
#[must_use = "assert the command's exit code or output"]
pub struct CommandOutput {
    pub command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn capture(command: &mut Command) -> Self {
        Self::from_output(format!("{command:?}"), command.output().unwrap())
    }

    pub fn from_output(command: String, output: Output) -> Self {
        Self {
            command,
            code: output.status.code(),
            stdout: String::from_utf8_lossy_owned(output.stdout),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        }
    }

    #[track_caller]
    fn assert_that(&self, condition: bool, expectation: &str) -> &Self {
        let Self { command, code, stdout, stderr } = self;
        assert!(
            condition,
            "expected {expectation}\n{command}\nexit code {code:?}\n\
             --- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.4000}"
        );
        self
    }

    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        self.assert_that(self.code == Some(0), "success")
    }

    /// Asserts success, and that stdout equals `expected` without its leading newline.
    #[track_caller]
    pub fn assert_stdout_eq(&self, expected: &str) -> &Self {
        let expected = expected.trim_prefix('\n');
        self.assert_ok().assert_that(self.stdout == expected, &format!("this output:\n{expected}"))
    }

    /// Asserts success, and that stdout contains `substring`.
    #[track_caller]
    pub fn assert_stdout_has(&self, substring: &str) -> &Self {
        self.assert_ok()
            .assert_that(self.stdout.contains(substring), &format!("{substring:?} on stdout"))
    }

    /// Asserts success, and that stderr contains `substring`.
    #[track_caller]
    pub fn assert_stderr_has(&self, substring: &str) -> &Self {
        self.assert_ok().assert_exit(0, substring)
    }

    /// Asserts exit code 1, and that stderr contains `substring`.
    #[track_caller]
    pub fn assert_error(&self, substring: &str) -> &Self {
        self.assert_exit(1, substring)
    }

    /// Asserts exit code 2, and that stderr contains `substring`.
    #[track_caller]
    pub fn assert_usage_error(&self, substring: &str) -> &Self {
        self.assert_exit(2, substring)
    }

    #[track_caller]
    fn assert_exit(&self, code: i32, substring: &str) -> &Self {
        let condition = self.code == Some(code) && self.stderr.contains(substring);
        self.assert_that(condition, &format!("exit code {code} and {substring:?} on stderr"))
    }

    /// Parses `-r csv` output into rows keyed by column name.
    #[track_caller]
    pub fn parse_rows(&self) -> Vec<BTreeMap<String, String>> {
        let mut reader = csv::Reader::from_reader(self.assert_ok().stdout.as_bytes());
        reader.deserialize().collect::<Result<_, _>>().unwrap()
    }

    /// Parses one column of `-r csv` output.
    #[track_caller]
    pub fn parse_column(&self, name: &str) -> Vec<String> {
        let cell = |mut row: BTreeMap<_, _>| row.remove(name).expect("a column of that name");
        self.parse_rows().into_iter().map(cell).collect()
    }

    /// Parses `-r json` output.
    #[track_caller]
    pub fn parse_json(&self) -> serde_json::Value {
        serde_json::from_str(&self.assert_ok().stdout).unwrap()
    }
}
