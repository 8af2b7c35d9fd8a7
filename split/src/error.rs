//! The crate's error type. The input path is recorded in the [`TaskResult`](crate::TaskResult).

use std::io;
use std::path::Path;

/// The result of planning or splitting.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run cannot be planned, or an input cannot be split.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pattern, template or filter is malformed.
    #[error("{0}")]
    Usage(String),
    /// A pattern without `*` matched nothing.
    #[error("no file matches {0}; for the files in a directory, end the pattern with / or /**")]
    NoMatch(String),
    /// A file or directory cannot be read or written.
    #[error("{path}: {cause}")]
    File {
        /// The path of the file or directory.
        path: String,
        /// The underlying I/O error.
        cause: io::Error,
    },
    /// Reading the input or writing an output failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A bucket cannot be read or written.
    #[error(transparent)]
    Net(#[from] daybook_net::Error),
    /// The input is neither GRIB nor NetCDF.
    #[error("neither GRIB nor NetCDF")]
    UnknownFormat,
    /// The input violates its format's specification.
    #[error("at byte {offset}: {cause}")]
    Corrupted {
        /// The byte offset in the decompressed input.
        offset: u64,
        /// A description of the violation.
        cause: String,
    },
    /// The HDF5 structure of a NetCDF-4 input cannot be read, or its copy written.
    #[error("NetCDF-4: {0}")]
    Hdf5(String),
    /// The input is a zip archive that cannot be read.
    #[error("zip: {0}")]
    Zip(String),
    /// The input uses a feature that cannot be copied losslessly.
    #[error("{0} cannot be split")]
    Unsupported(String),
    /// The name template or the filter refers to a key or dimension that the input lacks.
    #[error("{0}")]
    NoSuchKey(String),
    /// A value in the input would produce a path outside the output directory.
    #[error("{key} is {value:?}, which would name a file outside the output directory")]
    UnsafeName {
        /// The template field.
        key: String,
        /// The field's value in the input.
        value: String,
    },
    /// An output path equals another output path or an input path.
    #[error("{0}")]
    Collision(String),
    /// The input was modified during the split.
    #[error("the input was modified during the split; run again")]
    InputChanged,
    /// The cluster failed.
    #[error(transparent)]
    Cluster(#[from] daybook_cluster::Error),
    /// The caller cancelled the split.
    #[error("the split was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn corrupted(offset: u64, cause: impl Into<String>) -> Self {
        Self::Corrupted { offset, cause: cause.into() }
    }

    /// Returns a `map_err` adapter that attaches `path` to an I/O error.
    pub(crate) fn with_path(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.as_ref().display().to_string(), cause }
    }
}

impl From<zip::result::ZipError> for Error {
    fn from(error: zip::result::ZipError) -> Self {
        Self::Zip(error.to_string())
    }
}

impl From<rust_hdf5::Hdf5Error> for Error {
    fn from(error: rust_hdf5::Hdf5Error) -> Self {
        Self::Hdf5(error.to_string())
    }
}

impl From<hdf5_reader::error::Error> for Error {
    fn from(error: hdf5_reader::error::Error) -> Self {
        Self::Hdf5(error.to_string())
    }
}
