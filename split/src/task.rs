//! The task that splits one input, its result, and its execution context.

use serde::{Deserialize, Serialize};

use crate::filter::Filter;
use crate::naming::{FileFormat, NameTemplate};
use crate::storage::{FileStat, SplitStorage};
use crate::value::KeyValue;
use crate::{Error, Result};

/// Splits one input, on any machine where its paths resolve to the same files.
///
/// Outputs are published atomically and depend only on the input, so a task can run repeatedly,
/// even concurrently.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitTask {
    pub(crate) input: String,
    pub(crate) name_template: NameTemplate,
    pub(crate) filter: Filter,
    pub(crate) force: bool,
}

/// The result of splitting one input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskResult {
    /// The path or URL of the input.
    pub input: String,
    /// The outputs that were written.
    pub written: Vec<String>,
    /// The existing outputs that are up to date.
    pub kept: Vec<String>,
    /// Non-fatal diagnostics.
    pub warnings: Vec<String>,
    /// The existing files that were skipped: they are newer than the input, but are not its outputs.
    pub mismatched: Vec<String>,
    /// The error, if the split failed or is incomplete.
    pub error: Option<String>,
}

/// The state shared by the steps of a running task.
pub(crate) struct TaskContext<'a> {
    pub task: &'a SplitTask,
    pub storage: &'a SplitStorage,
    pub input_stat: FileStat,
    /// The file with the input's messages: the input, or the concatenated members of a zip.
    pub grib_path: &'a str,
}

impl SplitTask {
    /// Returns the path or URL of the input.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// Returns the output name with each field in braces. Opens no file: the format is inferred
    /// from the input's extension.
    pub fn format_output_template(&self) -> Result<String> {
        let name = self.input.trim_end_matches(".gz").trim_end_matches(".bz2").to_ascii_lowercase();
        let is_netcdf =
            [".nc", ".nc4", ".cd", ".cdf"].iter().any(|extension| name.ends_with(extension));
        let format = if is_netcdf { FileFormat::NetCdf } else { FileFormat::Grib };
        self.name_template
            .format_name(format, |field| Ok(KeyValue::from_text(format!("{{{field}}}"))))
    }
}

impl TaskContext<'_> {
    /// Returns the metadata of output `name` if it is non-empty, is not older than the input, and
    /// `force` is not set.
    pub fn stat_if_up_to_date(&self, name: &str) -> Result<Option<FileStat>> {
        if self.task.force {
            return Ok(None);
        }
        let output = self.storage.stat(name)?;
        Ok(output.filter(|output| output.len > 0 && output.modified >= self.input_stat.modified))
    }

    /// Fails if the input was modified: a stale output would otherwise appear up to date.
    pub fn check_input_unchanged(&self) -> Result<()> {
        let is_unchanged = self.storage.stat(&self.task.input)? == Some(self.input_stat);
        if is_unchanged { Ok(()) } else { Err(Error::InputChanged) }
    }
}
