//! Splitting GRIB and NetCDF files.

use daybook_results::check_output_path;
use daybook_split::{Destination, SplitOptions, SplitPlan, SplitStorage, TaskResult};
use serde::{Deserialize, Serialize};

use crate::Severity::Warning;
use crate::Term::Parameter;
use crate::message::message;
use crate::parameters::{check_exclusive, check_required};
use crate::{Context, Message, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SplitRequest {
    pub input_pattern: String,
    pub output_dir: Option<String>,
    pub output_template: Option<String>,
    pub formatting: Option<String>,
    pub filter: Option<String>,
    pub force: bool,
    pub dry_run: bool,
}

/// The result for one input. After a dry run, `written` has its output template.
#[derive(Default, Serialize)]
pub struct SplitInput {
    pub input: String,
    pub written: Vec<String>,
    pub kept: Vec<String>,
    pub warnings: Vec<Message>,
    pub error: Option<String>,
}

impl From<TaskResult> for SplitInput {
    fn from(
        TaskResult { input, written, kept, warnings, mismatched, error }: TaskResult,
    ) -> SplitInput {
        let mismatch_warnings = mismatched.into_iter().map(|name| {
            let cause = " is newer than the input but has different contents; ";
            message![name, cause, Parameter("force"), " replaces it"]
        });
        let warnings = mismatch_warnings.chain(warnings.into_iter().map(Message::from)).collect();
        SplitInput { input, written, kept, warnings, error }
    }
}

impl Context {
    /// Splits each input, even if others fail. `on_input` receives each result when it is ready,
    /// and the total number of inputs.
    pub fn split(
        &self,
        request: SplitRequest,
        on_input: impl Fn(&SplitInput, usize) + Sync,
    ) -> Result<Vec<SplitInput>> {
        let SplitRequest { input_pattern, formatting, filter, force, dry_run, .. } = request;
        let directory = ("output_dir", request.output_dir.is_some());
        let template = ("output_template", request.output_template.is_some());
        check_required(&[directory, template])?;
        check_exclusive(&[directory], &[template])?;
        let destination = match request.output_dir {
            Some(directory) => Destination::Directory(directory),
            None => Destination::Template(request.output_template.unwrap_or_default()),
        };
        let (Destination::Directory(path) | Destination::Template(path)) = &destination;
        if !path.is_empty() && !path.contains("://") {
            check_output_path(path.as_ref())?;
        }
        let options = SplitOptions { input_pattern, destination, formatting, filter, force };
        if options.ignores_formatting() {
            let cause = message![Parameter("output_template"), " has named fields"];
            self.notify(Warning, message![Parameter("formatting"), " is ignored because ", cause]);
        }
        let cancellation = self.cancellation();
        let storage = SplitStorage::from_env().with_cancellation(&cancellation);
        let mut inputs = Vec::new();
        if dry_run {
            for task in options.list_tasks(&storage)? {
                let (input, written) =
                    (task.input().to_owned(), vec![task.format_output_template()?]);
                inputs.push(SplitInput { input, written, ..SplitInput::default() });
            }
        } else {
            let plan = SplitPlan::new(&options, &storage)?;
            let input_count = plan.tasks.len() + plan.rejected.len();
            let on_result = |result: &TaskResult| on_input(&result.clone().into(), input_count);
            let report = match self.engine.as_ref().filter(|_| input_count > 0) {
                Some(engine) => plan.run_on(&**engine, &cancellation, on_result)?,
                None => plan.run(&storage, on_result),
            };
            inputs.extend(report.results.into_iter().map(SplitInput::from));
        }
        if inputs.is_empty() {
            self.notify(Warning, format!("no file matches {}", options.input_pattern));
        }
        Ok(inputs)
    }
}
