//! Runs a task: detects the input format and dispatches to its splitter.

use std::io;
use std::panic::{self, AssertUnwindSafe};

use crate::netcdf::LocalFile;
use crate::storage::{InputStream, SplitStorage};
use crate::task::{SplitTask, TaskContext, TaskResult};
use crate::{Error, Result, archive, grib, netcdf};

enum Content {
    Grib(InputStream),
    /// Several, if the input is a zip.
    NetCdf(Vec<LocalFile>),
}

impl SplitTask {
    /// Writes the outputs that are missing or out of date.
    pub fn run(&self, storage: &SplitStorage) -> TaskResult {
        let mut task_result = TaskResult { input: self.input.clone(), ..TaskResult::default() };
        let result = self.with_input(storage, |context, content, ignored_members| {
            let warn =
                |name| format!("ignored the member {name}, which is neither GRIB nor NetCDF");
            task_result.warnings.extend(ignored_members.iter().map(warn));
            match content {
                Content::Grib(stream) => grib::split(context, stream, &mut task_result),
                Content::NetCdf(files) => netcdf::split(context, &files, &mut task_result),
            }
        });
        task_result.error = result.err().map(|error| error.to_string());
        if task_result.error.is_none()
            && task_result.written.is_empty()
            && task_result.kept.is_empty()
            && task_result.mismatched.is_empty()
        {
            task_result.warnings.push("no fields or variables were selected".into());
        }
        task_result.written.sort();
        task_result.kept.sort();
        task_result.mismatched.sort();
        task_result
    }

    /// Reads the input and returns its output names, without writing.
    pub(crate) fn list_output_names(&self, storage: &SplitStorage) -> Result<Vec<String>> {
        self.with_input(storage, |context, content, _| match content {
            Content::Grib(stream) => grib::list_output_names(context, stream),
            Content::NetCdf(files) => netcdf::list_output_names(context, &files),
        })
    }

    /// `operation` also gets the names of the members of a zip that are neither format.
    fn with_input<T>(
        &self,
        storage: &SplitStorage,
        operation: impl FnOnce(&TaskContext, Content, &[String]) -> Result<T>,
    ) -> Result<T> {
        let input_stat =
            storage.stat(&self.input)?.ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        let stream = storage.open(&self.input)?;
        let context = TaskContext { task: self, storage, input_stat, grib_path: &self.input };
        let run = || {
            if netcdf::has_netcdf_signature(&stream.head) {
                let file = LocalFile::new(self.input.as_ref(), stream)?;
                return operation(&context, Content::NetCdf(vec![file]), &[]);
            }
            if !archive::has_zip_signature(&stream.head) {
                return operation(&context, Content::Grib(stream), &[]);
            }
            let members = archive::extract(storage, stream)?;
            let Some(grib) = &members.grib else {
                return operation(
                    &context,
                    Content::NetCdf(members.netcdf_files),
                    &members.ignored,
                );
            };
            let grib_path = &grib.path().to_string_lossy();
            let content = Content::Grib(storage.open(grib_path)?);
            operation(&TaskContext { grib_path, ..context }, content, &members.ignored)
        };
        // A library panic on a corrupt file must fail only this task.
        panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
            Err(Error::Unsupported("a file that causes a panic in its parser".into()))
        })
    }
}
