//! Distributes the file scan over a cluster, with at least one task per year.

use daybook_cluster::{Engine, ResourceLimits, Task, TaskKind};
use daybook_importers::input::{FileSet, ReadSummary};
use daybook_importers::{Error, Input, ReadOptions};
use serde::{Deserialize, Serialize};

use super::report::{RainQuery, RainReport};
use super::scan::{PartialAggregate, build_report};
use crate::Result;

/// The task type that a worker must register to run the scan.
pub const TASK: TaskKind = TaskKind::new::<ScanTask>();

/// The target input size per task. Unlike an import, a scan can split one year, or undated files,
/// across tasks.
const TASK_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct ScanTask {
    files: FileSet,
    query: RainQuery,
    /// The code of the query's country.
    country_code: Option<String>,
    skip_bad_lines: bool,
}

impl Task for ScanTask {
    const KIND: &'static str = "rain";

    type Output = Result<PartialAggregate, Error>;

    fn format_label(&self) -> String {
        self.files.format_label()
    }

    fn run(self, _: &ResourceLimits) -> Self::Output {
        let options = ReadOptions { skip_bad_lines: self.skip_bad_lines, ..ReadOptions::default() };
        let inputs = self.files.open_inputs(&options.progress)?;
        PartialAggregate::from_inputs(inputs, &self.query, self.country_code.as_deref(), &options)
    }
}

/// Like [`scan_files`](super::scan_files), on the workers of `engine`. Every worker must be able to
/// read `inputs`.
pub fn scan_files_on_cluster(
    engine: &dyn Engine,
    inputs: Vec<Input>,
    query: &RainQuery,
    options: &ReadOptions,
) -> Result<(RainReport, ReadSummary)> {
    build_report(inputs, query, options, |inputs, country_code| {
        let years = FileSet::by_year(inputs)?.into_iter();
        let task_files: Vec<FileSet> =
            years.flat_map(|files| files.split_by_size(TASK_BYTES)).collect();
        let make_task = |files: &FileSet| {
            let (files, query, country_code) =
                (files.clone(), query.clone(), country_code.map(String::from));
            Ok::<_, Error>(ScanTask {
                files,
                query,
                country_code,
                skip_bad_lines: options.skip_bad_lines,
            })
        };
        let mut task_results =
            daybook_cluster::submit_tasks(engine, task_files.iter().map(make_task))?;
        let mut aggregate =
            PartialAggregate::from_inputs(Vec::new(), query, country_code, options)?;
        for files in &task_files {
            aggregate = aggregate.merge(task_results.receive(|| options.progress.check())??);
            files.count_as_read(&options.progress);
        }
        Ok(aggregate)
    })
}
