//! Splits NetCDF. Each format parses its header into [`metadata::FileMetadata`], from which
//! [`plan`] derives one [`OutputSpec`] per output; the format then writes each output.

mod classic;
mod classic_header;
pub(crate) mod dataset;
mod file;
mod hdf5_attributes;
mod hdf5_file;
mod hdf5_metadata;
mod hdf5_values;
mod indexing;
mod labels;
mod metadata;
mod output;
mod plan;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tempfile::TempPath;

use self::file::NetCdfFile;
use self::metadata::FileMetadata;
use self::output::OutputSpec;
use crate::storage::{InputStream, copy_to_temp_file};
use crate::task::TaskContext;

use crate::{Error, Result, TaskResult};

/// Both formats need random access, so a remote or compressed input is copied to a temporary file.
pub(crate) struct LocalFile {
    path: PathBuf,
    is_classic: bool,
    temp_path: Option<TempPath>,
}

pub(crate) fn has_netcdf_signature(head: &[u8]) -> bool {
    // An HDF5 file may start with a user block.
    let is_hdf5_at = |start| head.get(start..start + 8) == Some(b"\x89HDF\r\n\x1a\n");
    is_classic(head) || [0, 512, 1024, 2048].into_iter().any(is_hdf5_at)
}

fn is_classic(head: &[u8]) -> bool {
    matches!(head, [b'C', b'D', b'F', 1 | 2 | 5, ..])
}

pub(crate) fn list_output_names(context: &TaskContext, files: &[LocalFile]) -> Result<Vec<String>> {
    Ok(plan_files(context, files)?.into_iter().flatten().map(|spec| spec.name).collect())
}

/// Returns the outputs of each file. Fails if two files have one in common.
fn plan_files(context: &TaskContext, files: &[LocalFile]) -> Result<Vec<Vec<OutputSpec>>> {
    let plan = |file: &LocalFile| plan::plan_outputs(context.task, file.open()?.as_mut());
    let specs: Vec<_> = files.iter().map(plan).collect::<Result<_>>()?;
    let mut names = HashSet::new();
    if let Some(spec) = specs.iter().flatten().find(|spec| !names.insert(&spec.name)) {
        return Err(Error::Collision(format!(
            "output {} would be written from several members of the zip; unpack it first",
            spec.name
        )));
    }
    Ok(specs)
}

pub(crate) fn split(
    context: &TaskContext,
    files: &[LocalFile],
    task_result: &mut TaskResult,
) -> Result<()> {
    let mut planned = files.iter().zip(plan_files(context, files)?);
    planned.try_for_each(|(file, specs)| split_file(context, file, specs, task_result))
}

fn split_file(
    context: &TaskContext,
    file: &LocalFile,
    specs: Vec<OutputSpec>,
    task_result: &mut TaskResult,
) -> Result<()> {
    // A file handle cannot be shared between threads, so each batch of outputs opens its own.
    let batch_len = specs.len().div_ceil(rayon::current_num_threads()).max(1);
    let update_batch = |specs: &[OutputSpec]| match file.open() {
        Ok(mut netcdf_file) => {
            let update = |spec: &OutputSpec| {
                Ok((spec.name.clone(), update_output(context, netcdf_file.as_mut(), spec)?))
            };
            specs.iter().map(update).collect()
        }
        Err(error) => vec![Err(error)],
    };
    let results: Vec<_> = specs.par_chunks(batch_len).flat_map_iter(update_batch).collect();
    for (name, outcome) in results.iter().flatten() {
        let names = match outcome {
            OutputOutcome::Written => &mut task_result.written,
            OutputOutcome::Kept => &mut task_result.kept,
            OutputOutcome::Mismatched => &mut task_result.mismatched,
        };
        names.push(name.clone());
    }
    results.into_iter().try_for_each(|result| result.map(drop))
}

/// The list of a [`TaskResult`] to which an output belongs.
enum OutputOutcome {
    Written,
    Kept,
    Mismatched,
}

/// Writes the output `spec`, unless a newer file exists that is not a truncated copy of it.
fn update_output(
    context: &TaskContext,
    netcdf_file: &mut dyn NetCdfFile,
    spec: &OutputSpec,
) -> Result<OutputOutcome> {
    let is_newer = context.stat_if_up_to_date(&spec.name)?.is_some();
    if is_newer && is_complete_output(context, netcdf_file.metadata(), spec)? {
        return Ok(OutputOutcome::Kept);
    }
    let output = context.storage.create_output(&spec.name)?;
    netcdf_file.write_output(spec, output.temp_file.path()).map_err(|error| match error {
        Error::Io(cause) => Error::with_path(&spec.name)(cause),
        other => other,
    })?;
    if is_newer && !context.storage.is_truncated_copy(&output)? {
        return Ok(OutputOutcome::Mismatched);
    }
    context.check_input_unchanged()?;
    context.storage.publish(output).map(|_| OutputOutcome::Written)
}

/// Whether the existing file `spec.name` is NetCDF, has the length that its header declares, and
/// has the data variables of `spec`. `input` describes the input.
fn is_complete_output(
    context: &TaskContext,
    input: &FileMetadata,
    spec: &OutputSpec,
) -> Result<bool> {
    let stream = context.storage.open(&spec.name)?;
    if !has_netcdf_signature(&stream.head) {
        return Ok(false);
    }
    let file = LocalFile::new(spec.name.as_ref(), stream)?;
    let Ok(existing) = file.open() else { return Ok(false) };
    let names: HashSet<_> = existing.metadata().variables.iter().map(|it| &it.name).collect();
    Ok(spec.variable_set.data.iter().all(|&id| names.contains(&input.variables[id].name)))
}

impl LocalFile {
    /// `stream` was opened from `path`.
    pub fn new(path: &Path, stream: InputStream) -> Result<Self> {
        let is_classic = is_classic(&stream.head);
        let temp_path =
            stream.file.is_none().then(|| copy_to_temp_file(stream.reader)).transpose()?;
        Ok(Self { path: temp_path.as_deref().unwrap_or(path).to_owned(), is_classic, temp_path })
    }

    /// Keeps `temp_path`, from which it was opened, unless it has a decompressed copy.
    pub fn with_temp_path(self, temp_path: TempPath) -> Self {
        Self { temp_path: self.temp_path.or(Some(temp_path)), ..self }
    }

    fn open(&self) -> Result<Box<dyn NetCdfFile>> {
        Ok(match self.is_classic {
            true => Box::new(classic::ClassicFile::open(&self.path)?),
            false => Box::new(hdf5_file::Hdf5File::open(&self.path)?),
        })
    }
}
