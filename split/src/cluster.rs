//! Runs a plan's tasks on a cluster.

use std::path::Path;

use daybook_cluster::{Engine, ResourceLimits, TaskKind};
use daybook_io::CancellationToken;
use daybook_net::{Address, Environment};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, SplitPlan, SplitReport, SplitStorage, SplitTask, TaskResult};

/// The task kind that a worker must register to run splits.
pub const TASK: TaskKind = TaskKind::new::<ClusterTask>();

#[derive(Serialize, Deserialize)]
struct ClusterTask {
    task: SplitTask,
    /// The coordinator's, since a Dataflow worker has a role but no variable that says to use it.
    signing_settings: Vec<(String, String)>,
}

impl daybook_cluster::Task for ClusterTask {
    const KIND: &'static str = "split";

    type Output = TaskResult;

    fn format_label(&self) -> String {
        self.task.input.rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// Uses the worker's own credentials.
    fn run(self, _: &ResourceLimits) -> TaskResult {
        let environment = Environment::current().with_defaults(self.signing_settings);
        self.task.run(&SplitStorage::new(environment))
    }
}

impl SplitPlan {
    /// Like [`SplitPlan::run`], but on the workers of `engine`. Fails only if the cluster fails, or
    /// if `cancellation` is cancelled while waiting for a result.
    pub fn run_on(
        self,
        engine: &dyn Engine,
        cancellation: &CancellationToken,
        on_result: impl Fn(&TaskResult),
    ) -> Result<SplitReport> {
        // A worker's current directory may differ from the coordinator's.
        let current_directory = std::env::current_dir().map_err(Error::with_path("."))?;
        let current_directory =
            format!("{}/", current_directory.display().to_string().trim_end_matches('/'));
        let signing_settings = Environment::current().list_signing_settings();
        let absolute_tasks = self.tasks.iter().map(|task| {
            let task = task.to_absolute(&current_directory);
            Ok::<_, Error>(ClusterTask { task, signing_settings: signing_settings.clone() })
        });
        let mut receiver = daybook_cluster::submit_tasks(engine, absolute_tasks)?;

        let check_cancelled = || cancellation.check().map_err(|_| Error::Cancelled);
        let mut results = self.rejected;
        results.iter().for_each(&on_result);
        for task in self.tasks {
            let mut task_result = receiver.receive(check_cancelled)?;
            if is_relative(task.name_template.prefix()) {
                let TaskResult { written, kept, mismatched, .. } = &mut task_result;
                for name in [written, kept, mismatched].into_iter().flatten() {
                    *name = name.trim_prefix(&current_directory).to_owned();
                }
            }
            task_result.input = task.input;
            on_result(&task_result);
            results.push(task_result);
        }
        Ok(SplitReport::finalize(results))
    }
}

impl SplitTask {
    /// Returns a copy with relative paths prefixed by `base_directory`, which ends with a slash.
    fn to_absolute(&self, base_directory: &str) -> SplitTask {
        let mut task = self.clone();
        if is_relative(&task.input) {
            task.input.insert_str(0, base_directory);
        }
        if is_relative(task.name_template.prefix()) {
            task.name_template.prepend(base_directory);
        }
        task
    }
}

fn is_relative(name: &str) -> bool {
    Address::parse(name).is_none() && Path::new(name).is_relative()
}
