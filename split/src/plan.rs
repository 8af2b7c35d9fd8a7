//! Builds tasks from options, and combines task results into a report.

use std::collections::{BTreeSet, HashSet};

use daybook_net::{Address, redact};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::filter::Filter;
use crate::naming::NameTemplate;
use crate::pattern::GlobPattern;
use crate::storage::{self, SplitStorage};
use crate::{Destination, Error, Result, SplitTask, TaskResult, collisions};

/// The inputs, outputs and options of a split.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitOptions {
    /// A local path, or an `s3://` or `gs://` URL, with `**`, `*`, `?` and `[a-z]`.
    pub input_pattern: String,
    /// The output directory or template.
    pub destination: Destination,
    /// The suffix after the stem in each name, such as `_{shortName}_{level}`. Ignored if the
    /// output template has named fields.
    pub formatting: Option<String>,
    /// Which fields to keep, such as `shortName=u/v,level!=1000`.
    pub filter: Option<String>,
    /// Whether to rewrite outputs that are up to date.
    pub force: bool,
}

/// Tasks with disjoint outputs, which can run in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SplitPlan {
    /// One task per accepted input.
    pub tasks: Vec<SplitTask>,
    /// The rejected inputs, each with its error.
    pub rejected: Vec<TaskResult>,
}

/// The results of all inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitReport {
    /// Sorted by input.
    pub results: Vec<TaskResult>,
}

impl SplitOptions {
    /// Creates options that split by variable, apply no filter, and skip up-to-date outputs.
    pub fn new(input_pattern: impl Into<String>, destination: Destination) -> Self {
        let input_pattern = input_pattern.into();
        Self { input_pattern, destination, formatting: None, filter: None, force: false }
    }

    /// Returns whether [`Self::formatting`] is set but ignored.
    pub fn ignores_formatting(&self) -> bool {
        let Destination::Template(template) = &self.destination else { return false };
        self.formatting.is_some() && NameTemplate::is_complete_name(template)
    }

    /// Returns one task per input, for a dry run. Opens no file, and so detects no collisions.
    pub fn list_tasks(&self, storage: &SplitStorage) -> Result<Vec<SplitTask>> {
        let (Destination::Directory(output) | Destination::Template(output)) = &self.destination;
        validate_location(&self.input_pattern)?;
        validate_location(output)?;
        let filter = self.filter.as_deref().map(Filter::parse).transpose()?.unwrap_or_default();
        let formatting = self.formatting.as_deref().unwrap_or_default();
        let pattern = GlobPattern::new(&self.input_pattern);
        let create_task = |input: String| {
            let name_template =
                NameTemplate::new(&self.destination, formatting, &input, pattern.base_len())?;
            Ok(SplitTask { input, name_template, filter: filter.clone(), force: self.force })
        };
        let mut tasks =
            pattern.find_files(storage)?.into_iter().map(create_task).collect::<Result<_>>()?;
        if let Destination::Directory(directory) = &self.destination {
            let input_directory = storage::resolve_path(pattern.base_directory());
            let output_directory =
                storage::resolve_path(&format!("{}/", directory.trim_end_matches('/')));
            if output_directory != input_directory && output_directory.starts_with(&input_directory)
            {
                exclude_previous_outputs(&mut tasks);
            }
        }
        Ok(tasks)
    }
}

/// If the output directory is inside the input directory, the pattern also matches the outputs of
/// previous runs.
fn exclude_previous_outputs(tasks: &mut Vec<SplitTask>) {
    let prefixes: HashSet<_> =
        tasks.iter().map(|task| storage::resolve_path(task.name_template.prefix())).collect();
    tasks.retain(|task| {
        let input = storage::resolve_path(&task.input);
        !input.char_indices().any(|(end, _)| prefixes.contains(&input[..end]))
    });
}

fn validate_location(location: &str) -> Result<()> {
    if location.is_empty() {
        return Err(Error::Usage("the input pattern and the output path must not be empty".into()));
    }
    if location.contains("://") && Address::parse(location).is_none() {
        let location = redact(location);
        return Err(Error::Usage(format!("{location} is not a local path, s3:// or gs://")));
    }
    Ok(())
}

impl SplitPlan {
    /// Expands the input pattern. Reads an input only if its name template does not rule out a
    /// collision.
    pub fn new(options: &SplitOptions, storage: &SplitStorage) -> Result<Self> {
        let tasks = options.list_tasks(storage)?;
        let errors = collisions::find_collisions(&tasks, storage);
        let mut plan = Self { tasks: Vec::new(), rejected: Vec::new() };
        for (task, error) in tasks.into_iter().zip(errors) {
            match error.map(|error| error.to_string()) {
                None => plan.tasks.push(task),
                error => plan.rejected.push(TaskResult {
                    input: task.input,
                    error,
                    ..TaskResult::default()
                }),
            }
        }
        Ok(plan)
    }

    /// Runs the tasks in parallel, and calls `on_result` as each one completes.
    pub fn run(
        self,
        storage: &SplitStorage,
        on_result: impl Fn(&TaskResult) + Sync,
    ) -> SplitReport {
        let completed = self.tasks.par_iter().with_max_len(1).map(|task| task.run(storage));
        SplitReport::finalize(
            self.rejected.into_par_iter().chain(completed).inspect(&on_result).collect(),
        )
    }
}

impl SplitReport {
    /// Combines the results of a complete run, and removes stale temporary files from its local
    /// output directories.
    pub(crate) fn finalize(results: Vec<TaskResult>) -> Self {
        let written = results.iter().flat_map(|task_result| &task_result.written);
        let local = written.filter(|name| Address::parse(name).is_none());
        let directories: BTreeSet<_> =
            local.map(|name| storage::get_parent_directory(name)).collect();
        directories.into_iter().for_each(storage::remove_stale_temp_files);
        Self::combine(results)
    }

    /// Merges the results of rejected inputs and of tasks, in any order. If a task ran twice,
    /// prefers the result without an error, then the one with fewer skipped outputs.
    pub fn combine(results: impl IntoIterator<Item = TaskResult>) -> Self {
        let mut results: Vec<_> = results.into_iter().collect();
        results.sort_by_cached_key(|result| {
            (result.input.clone(), result.error.is_some(), result.kept.len())
        });
        results.dedup_by(|later, earlier| later.input == earlier.input);
        Self { results }
    }
}
