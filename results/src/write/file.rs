//! Atomic writes of output files.

use std::fs::{self, File};
use std::path::Path;

use daybook_io::AtomicFileOptions;
use daybook_store::check_outside_repository;

use crate::{Error, Result};

const OUTPUT_FILE_OPTIONS: AtomicFileOptions =
    AtomicFileOptions::new(".daybook-").with_suffix(".part");

/// Replaces `path` with the file that `write_content` writes, only if that succeeds. An existing
/// file keeps its permissions and its symlinks. A pipe or a device is written directly. Fails
/// if `path` is inside a repository.
pub fn write_output_file<T>(
    path: &Path,
    write_content: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    check_output_path(path)?;
    let write_file = || match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {
            OUTPUT_FILE_OPTIONS.write(&path.canonicalize()?, |file| {
                file.set_permissions(metadata.permissions())?;
                write_content(file)
            })
        }
        Ok(_) => write_content(&mut File::options().write(true).open(path)?),
        Err(_) => OUTPUT_FILE_OPTIONS.write(path, write_content),
    };
    write_file().map_err(|error| match error {
        Error::Output(cause) => Error::File { path: path.to_owned(), cause },
        other => other,
    })
}

/// Fails if `path` is inside a repository, where an output could replace its root file or a pack.
pub fn check_output_path(path: &Path) -> Result<()> {
    check_outside_repository(path).map_err(|cause| Error::File { path: path.to_owned(), cause })
}
