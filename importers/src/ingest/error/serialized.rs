//! Serializes a worker's errors, so that the coordinator can report the file and the line.

use std::io;

use serde::{Deserialize, Serialize};

use crate::{Error, SourceLocation};

/// The errors that a task can return. Any other is reduced to its message.
#[derive(Serialize, Deserialize)]
pub(crate) enum SerializedError {
    Read { file: String, cause: SerializedIoError },
    Corrupt { location: SourceLocation, cause: SerializedIoError },
    InvalidFile { file: String, cause: String },
    BadLine { location: SourceLocation, cause: String },
    Conflict { key: String, values: Box<[String; 2]>, locations: Box<[SourceLocation; 2]> },
    SchemaMismatch(String),
    Spill(SerializedIoError),
    Storage { file: String, cause: SerializedIoError },
    StoreRejected(String),
    Other(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SerializedIoError {
    /// An index into [`IO_KINDS`].
    kind: Option<usize>,
    text: String,
}

const IO_KINDS: [io::ErrorKind; 3] =
    [io::ErrorKind::NotFound, io::ErrorKind::PermissionDenied, io::ErrorKind::StorageFull];

impl From<&io::Error> for SerializedIoError {
    fn from(error: &io::Error) -> SerializedIoError {
        let kind = IO_KINDS.iter().position(|&kind| kind == error.kind());
        SerializedIoError { kind, text: error.to_string() }
    }
}

impl From<SerializedIoError> for io::Error {
    fn from(SerializedIoError { kind, text }: SerializedIoError) -> io::Error {
        let kind = kind.and_then(|index| IO_KINDS.get(index).copied());
        io::Error::new(kind.unwrap_or(io::ErrorKind::Other), text)
    }
}

impl From<&Error> for SerializedError {
    fn from(error: &Error) -> SerializedError {
        match error {
            Error::Read { file, cause } => {
                SerializedError::Read { file: file.clone(), cause: cause.into() }
            }
            Error::Corrupt { location, cause } => {
                SerializedError::Corrupt { location: location.clone(), cause: cause.into() }
            }
            Error::InvalidFile { file, cause } => {
                SerializedError::InvalidFile { file: file.clone(), cause: cause.clone() }
            }
            Error::BadLine { location, cause } => {
                SerializedError::BadLine { location: location.clone(), cause: cause.clone() }
            }
            Error::Conflict { key, values, locations } => SerializedError::Conflict {
                key: key.clone(),
                values: values.clone(),
                locations: locations.clone(),
            },
            Error::SchemaMismatch(name) => SerializedError::SchemaMismatch(name.clone()),
            Error::Spill(cause) => SerializedError::Spill(cause.into()),
            Error::Store(daybook_store::Error::Io { file, cause }) => {
                SerializedError::Storage { file: file.clone(), cause: cause.into() }
            }
            Error::Store(daybook_store::Error::InvalidRequest(cause)) => {
                SerializedError::StoreRejected(cause.clone())
            }
            other => SerializedError::Other(other.to_string()),
        }
    }
}

impl From<SerializedError> for Error {
    fn from(serialized: SerializedError) -> Error {
        match serialized {
            SerializedError::Read { file, cause } => Error::Read { file, cause: cause.into() },
            SerializedError::Corrupt { location, cause } => {
                Error::Corrupt { location, cause: cause.into() }
            }
            SerializedError::InvalidFile { file, cause } => Error::InvalidFile { file, cause },
            SerializedError::BadLine { location, cause } => Error::BadLine { location, cause },
            SerializedError::Conflict { key, values, locations } => {
                Error::Conflict { key, values, locations }
            }
            SerializedError::SchemaMismatch(name) => Error::SchemaMismatch(name),
            SerializedError::Spill(cause) => Error::Spill(cause.into()),
            SerializedError::Storage { file, cause } => {
                daybook_store::Error::Io { file, cause: cause.into() }.into()
            }
            SerializedError::StoreRejected(cause) => {
                daybook_store::Error::InvalidRequest(cause).into()
            }
            SerializedError::Other(text) => daybook_cluster::Error::Worker(text).into(),
        }
    }
}

macro_rules! impl_serde_via {
    ($error:ty, $serialized:ty) => {
        impl Serialize for $error {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$serialized>::from(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $error {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$serialized>::deserialize(deserializer).map(Self::from)
            }
        }
    };
}

impl_serde_via!(Error, SerializedError);
pub(crate) use impl_serde_via;
