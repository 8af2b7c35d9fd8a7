//! The interface that the classic and HDF5-based formats implement.

use std::path::Path;

use super::metadata::FileMetadata;
use super::output::OutputSpec;
use crate::Result;
use crate::value::KeyValue;

/// An open NetCDF file.
pub(super) trait NetCdfFile {
    fn metadata(&self) -> &FileMetadata;

    /// Reads a one-dimensional variable. Returns `None` unless its values are numbers or strings.
    fn read_values(&mut self, variable: usize) -> Result<Option<Vec<KeyValue>>>;

    /// Writes the output `spec` to the empty file at `path`.
    fn write_output(&mut self, spec: &OutputSpec, path: &Path) -> Result<()>;
}
