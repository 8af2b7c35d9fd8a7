//! Runs a whole import: reads, writes and commits.

use daybook_store::{Outcome, Repository};

use super::cluster::Job;
use super::cluster::files::stage_files;
use super::hourly::resolve_variables;
use super::tables::NoaaTable;
use crate::ingest::input::Input;
use crate::ingest::writer::run_import;
use crate::{Options, Result, Source, Summary};

/// Imports `inputs` atomically as one revision. After a dry run, the outcome has no revision.
pub fn import(
    repository: &Repository,
    source: Source,
    inputs: Vec<Input>,
    options: &Options,
) -> Result<(Summary, Outcome)> {
    run_import(repository, options, |repository, transaction| {
        let options = &match source.info().table_kind {
            NoaaTable::Hourly => resolve_variables(options, transaction.base())?,
            _ => options.clone(),
        };
        Input::add_sizes_to(&inputs, &options.reading.progress);
        let first_name = inputs.first().map(Input::file_name).unwrap_or_default();
        let temp_directory = repository.temp_directory();
        let summary = match &options.cluster {
            None => source.read(inputs, options, &temp_directory)?.write(transaction)?,
            Some(cluster) => {
                let job = Job::start(cluster, repository)?;
                let staged = stage_files(source, inputs, options, &job, transaction)?;
                staged.check_requested()?.write(transaction)?
            }
        };
        let message = match summary.read.files {
            1 => format!("Import {} from {first_name}", source.name()),
            files => format!("Import {} from {files} files", source.name()),
        };
        Ok((summary, message))
    })
}
